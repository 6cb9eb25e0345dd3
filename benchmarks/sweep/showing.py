"""Printing, `to_dict` and plotting. Every call is given a result that nothing has looked at yet."""

import io
from functools import partial

import numpy as np

import gpudisc as gd
from benchmarks.measuring import Job, Peer
from gpudisc.bench.timing import best_time

RESULTS = {
    "roc": lambda given: given.curve(),
    "roc.gains": lambda given: given.curve().gains(),
    "roc.best": lambda given: given.curve().best(),
    "bootstrap.auc": lambda given: given.curve().bootstrap(50, rng=0).auc(),
    "bootstrap.sensitivity, a band": lambda given: (
        given.curve().bootstrap(50, rng=0).sensitivity(np.linspace(0.01, 0.99, 37))
    ),
    "compare": lambda given: gd.compare(given.ys[0], given.pair),
    "calibration": lambda given: gd.calibration(given.ys[0], given.probability),
    "class_moments": lambda given: gd.class_moments(*given.xy),
    "LDA.summary": lambda given: given.model("LDA").summary(),
    "Logistic.summary": lambda given: given.model("Logistic").summary(),
}
UNDRAWN = "class_moments", "LDA.summary", "Logistic.summary"
INSTANT = 0.1


def _drawn(draw):
    from matplotlib.figure import Figure

    figure = Figure()
    draw(figure.add_subplot())
    figure.savefig(io.BytesIO(), format="png")


def _shown(make, show, given):
    """Making and showing, which may take as long again as making, and an instant."""
    making = best_time(partial(make, given), 0.05)
    return Job(
        lambda: show(make(given)), rates={"making it twice, and an instant": 2 * making + INSTANT}
    )


def _plotted(make, given):
    """Making and drawing, beside the time that matplotlib takes over a single line."""
    making = best_time(partial(make, given), 0.05)
    line = best_time(partial(_drawn, lambda ax: ax.plot(np.arange(1000))), 0.05)
    rates = {"making it twice, and three bare plots": 2 * making + 3 * line}
    return Job(lambda: _drawn(make(given).plot), rates=rates)


def _curve(given):
    def prepare():
        from sklearn.metrics import RocCurveDisplay

        return partial(_drawn, lambda ax: RocCurveDisplay.from_predictions(*given.ys, ax=ax))

    return Job(lambda: _drawn(given.curve().plot), peers=[Peer("scikit-learn", prepare, None)])


def _view(given):
    model = gd.ProjectionPursuit().fit(*(array[:100_000] for array in given.xy))
    return _plotted(lambda _: model, given)


CASES = {
    **{f"print {name}": partial(_shown, make, str) for name, make in RESULTS.items()},
    **{
        f"{name}.to_dict": partial(_shown, make, lambda result: result.to_dict())
        for name, make in RESULTS.items()
    },
    **{
        f"{name}.plot": partial(_plotted, make)
        for name, make in RESULTS.items()
        if name not in UNDRAWN
    },
    "roc.plot": _curve,
    "ProjectionPursuit.plot": _view,
}
