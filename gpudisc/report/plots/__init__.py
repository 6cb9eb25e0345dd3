"""Pictures of results and models. Each draws on `ax`, or on a new figure, and returns the Axes."""

# ruff: noqa: F401
from gpudisc.report.plots.curves import band, comparison, roc
from gpudisc.report.plots.groups import roc_table
from gpudisc.report.plots.models import model
from gpudisc.report.plots.projections import projection
from gpudisc.report.plots.summaries import calibration, confusion, gains, replicates
