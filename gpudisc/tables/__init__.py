"""Reading files as batches of rows, and writing them.

A `Reader` (formats/) gives one file's cells as Arrow or fastexcel read them. A `ColumnParser`
(parsing/) turns those cells into numbers and labels. A `Table` (table.py) joins the files of a
pattern or folder, and gives their rows all at once or in batches.
"""
