"""Timing the backends side by side: what `gpudisc bench` runs, and the workloads it runs on."""
