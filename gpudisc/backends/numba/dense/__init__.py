"""The kernels that read X: class moments, the logistic sums, and scores."""
