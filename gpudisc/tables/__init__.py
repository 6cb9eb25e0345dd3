"""Files to batches of rows, and back."""
