"""Figures that need no display, and reports made by the command line."""

import shlex

import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from gpudisc.cli import run


@pytest.fixture
def ax():
    """An Axes, which must draw once the test is over."""
    figure = Figure(layout="constrained")
    canvas = FigureCanvasAgg(figure)
    yield figure.add_subplot()
    canvas.draw()


@pytest.fixture(scope="session")
def report(tmp_path_factory):
    """A function from a frame and a command, which is given the frame's file, to the report."""

    def written(frame, command):
        folder = tmp_path_factory.mktemp("report")
        frame.to_csv(folder / "data.csv", index=False)
        name, *options = shlex.split(command)
        page = folder / "report.html"
        assert run([name, str(folder / "data.csv"), *options, "--report", str(page)]) == 0
        return page

    return written
