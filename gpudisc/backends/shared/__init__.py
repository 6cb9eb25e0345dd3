"""The types that cross the seam, and the definitions that every backend follows."""
