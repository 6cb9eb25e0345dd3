"""Logistic regression, by Newton's method on standardized columns.

`fit` runs the steps in order: `standardization`, `start`, and then `newton` under the
checks of `separation`. `likelihood` makes the passes over the rows.
"""
