"""ROC curves, their intervals and tests, and confusion statistics."""
