"""Files to batches of rows, and back.

A `Source` (delimited.py, parquet.py, workbook.py) gives one file's cells as the library read
them. A `Table` (table.py) joins sources, tells what each column holds (kinds.py), and turns cells
into numbers (numerals.py) and labels (levels.py), whole or a batch at a time. output.py writes.
"""
