"""The jobs on scores, each with its peers."""

from functools import partial
from operator import attrgetter

import numpy as np

import gpudisc as gd
from benchmarks.measuring import Job, Peer, agree
from gpudisc.inputs.arrays import namespace, on_device
from gpudisc.threads import thread_count

PEER_DRAWS = 4e6  # a peer is given fewer replicates, and its time is scaled up
RAPIDSTATS_ROWS = 100_000  # on fewer, its bootstrap can crash the process


def rapidstats_auc(y, *scores):
    def prepare():
        from rapidstats.metrics import roc_auc

        return lambda: [roc_auc(y, score) for score in scores]

    return Peer("rapidstats", prepare, np.squeeze, "bare AUC" + "s" * (len(scores) > 1))


def scikit_learn(name, *arguments, answer=np.squeeze, **options):
    """A function of `sklearn.metrics`."""

    def prepare():
        from sklearn import metrics

        return partial(getattr(metrics, name), *arguments, **options)

    return Peer("scikit-learn", prepare, answer)


def one_sort(score):
    xp = namespace(score)
    return Peer("one sort", lambda: partial(xp.sort, score), None, compiles=on_device(score))


def plain_bootstrap(y, score, replicates, same_answer=True):
    """Beyond its replicates, a peer's call takes the AUC once, on one thread: we allow for that."""
    small = len(y) < RAPIDSTATS_ROWS
    threads = 1 if small else thread_count()
    theirs = threads * int(np.clip(PEER_DRAWS / len(y), 3, 20))

    def rapidstats():
        from rapidstats import Bootstrap

        return lambda: Bootstrap(theirs, seed=0).roc_auc(y, score)[1]

    def loop():
        from sklearn.metrics import roc_auc_score

        samples = [slice(None), *np.random.default_rng(0).integers(len(y), size=(theirs, len(y)))]
        return lambda: [roc_auc_score(y[rows], score[rows]) for rows in samples][:1]

    times = (replicates + threads) / (theirs + threads)
    how = {"answer": np.squeeze if same_answer else None, "times": times}
    if small:
        return Peer("scikit-learn", loop, variant="in a loop", **how)
    return Peer("rapidstats", rapidstats, **how)


def _cost(score):
    place = "device" if on_device(score) else "host"
    return {"traffic": len(score) * (getattr(score.dtype, "itemsize", 8) + 1), "place": place}


def auc(y, score, backend="auto"):
    call = partial(gd.auc, y, score, backend=backend)
    return Job(call, peers=[rapidstats_auc(y, score), one_sort(score)], **_cost(score))


def delong(y, score, backend="auto"):
    return Job(
        lambda: gd.roc(y, score, backend=backend).delong(),
        lambda estimate: estimate.value,
        [rapidstats_auc(y, score), one_sort(score)],
        **_cost(score),
    )


def interval(y, score, backend="auto"):
    curve = partial(gd.roc, y, score, backend=backend)
    textbook = Peer("our DeLong interval", lambda: lambda: curve().delong(), attrgetter("value"))
    return Job(lambda: curve().interval(), attrgetter("value"), [textbook], **_cost(score))


def rival(score):
    """A second score of the same rows, a little worse."""
    return score + namespace(score).roll(score, 1) / 2


def paired(y, score, backend="auto"):
    scores = {"a": score, "b": rival(score)}

    def call():
        comparison = gd.compare(y, scores, backend=backend)
        return comparison, comparison.pair("a", "b")

    return Job(call, lambda result: result[0].aucs, [rapidstats_auc(y, *scores.values())])


def near_delong(replicates, se):
    """A check that a bootstrap's standard error is DeLong's, to five times its own noise."""
    return lambda estimate: agree(estimate.se / se, 1, 2.5 / np.sqrt(2 * replicates), "DeLong")


def bootstrap(y, score, replicates, backend="auto", **design):
    """The whole job, with its sort. A `design` of weights or clusters has no peer's answer."""

    def curve():
        return gd.roc(y, score, backend=backend, **design)

    peer = plain_bootstrap(y, score, replicates, same_answer=not design)
    return Job(
        lambda: curve().bootstrap(replicates, rng=0).auc(),
        lambda estimate: estimate.value,
        [peer],
        near_delong(replicates, curve().delong().se),
    )


def paired_bootstrap(y, score, replicates):
    scores = {"a": score, "b": rival(score)}
    return Job(
        lambda: gd.compare(y, scores).bootstrap(replicates, rng=0).pair("a", "b"),
        peers=[plain_bootstrap(y, score, replicates, same_answer=False)],
        check=near_delong(replicates, gd.compare(y, scores).pair("a", "b").se),
    )


def statistic(y, score, replicates, name, **options):
    """Another statistic's bootstrap, beside that of the AUC and checked against NumPy's backend."""
    draws = gd.roc(y, score).bootstrap(replicates, rng=0)

    def check(estimate):
        plain = gd.roc(y, score, backend="numpy").bootstrap(2, rng=0)
        expected = getattr(plain, name)(**options | {"method": "percentile"})
        agree(estimate.replicates[:2], expected.replicates, 1e-9, "numpy")

    peer = Peer("our AUC bootstrap", lambda: draws.auc, None, compiles=True)
    return Job(partial(getattr(draws, name), **options), peers=[peer], check=check)
