"""Bootstrap intervals for the statistics of a curve."""
