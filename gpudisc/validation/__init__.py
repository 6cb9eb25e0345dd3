"""Honest figures for a model, by refitting it: folds, permutations and bootstrap replicates."""
