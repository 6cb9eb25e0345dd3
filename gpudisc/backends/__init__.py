"""The few operations that touch every row, and the choice of who runs them."""
