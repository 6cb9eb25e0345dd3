"""Scores sorted by a sample sort on the thread pool, and the placements that follow."""
