"""The kernels for many fits."""
