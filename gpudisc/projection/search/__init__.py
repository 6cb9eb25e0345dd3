"""The search for the directions with the best index."""
