"""Moments, Gaussian and logistic models, saved models and the scikit-learn estimators."""
