"""Logistic regression, by Newton's method on standardized columns."""
