"""Projection indices, which measure how well a direction separates the classes."""
