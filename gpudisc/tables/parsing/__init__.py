"""Cells turned into column names, numbers, labels and dates."""
