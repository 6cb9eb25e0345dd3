"""Projection indices and their search."""
