"""The ROC curve, its statistics and their variances."""
