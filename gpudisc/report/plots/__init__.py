"""Pictures of results and models. Each function takes `(result, ax=None)` and returns the Axes."""

from gpudisc.report.plots.projections import projection

__all__ = ["projection"]
