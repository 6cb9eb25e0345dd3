"""Columns of labels as small integer codes, and the classes that they stand for."""
