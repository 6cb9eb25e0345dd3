"""Tests of differences between curves."""
