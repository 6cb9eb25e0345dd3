"""The confusion matrix, calibration, and the gains table."""
