"""The jobs on many curves at once, each with its peers."""

import warnings
from functools import partial

import numpy as np

import gpudisc as gd
from benchmarks import curves
from benchmarks.measuring import Job, Peer, scaled
from gpudisc.inputs.arrays import namespace, to_host


def keys(rows, groups, kind="even"):
    """Each row's group, in no order. Of "skewed" ones the k-th has 1/k of the first's rows."""
    rng, groups = np.random.default_rng(1), max(scaled(groups, 10), 2)
    if kind == "skewed":
        return (groups ** rng.random(rows)).astype(np.int64)
    numbers = rng.integers(groups, size=rows)
    if kind == "one large":
        return numbers * (rng.random(rows) < 0.1)
    if kind == "text":
        import polars as pl

        return pl.Series([f"merchant {k:07}" for k in range(groups)]).gather(numbers)
    return numbers


def polars_rank_sum(y, score, by):
    """The Mann-Whitney statistic of each group as one expression, which gives no interval."""

    def prepare():
        import polars as pl

        frame, positive = pl.DataFrame({"y": y, "score": score, "by": by}), pl.col("y")
        m, n = positive.sum().cast(float), (~positive).sum().cast(float)
        rank_sum = (pl.col("score").rank() * positive).sum()
        auc = ((rank_sum - m * (m + 1) / 2) / (m * n)).alias("auc")
        return lambda: frame.group_by("by").agg(auc)

    return Peer(
        "polars", prepare, lambda found: np.nan_to_num(found.sort("by")["auc"]), "bare rank sum"
    )


def tabled(y, score, by, **options):
    with warnings.catch_warnings(action="ignore"):  # of the small groups that have one class
        return gd.roc_table(y, score, by, **options)


def _aucs(table):
    return np.nan_to_num(table["auc"])


def groups(y, score, count, kind="even"):
    by = keys(len(y), count, kind)
    peers = [polars_rank_sum(y.astype(bool), score, by)]
    return Job(partial(tabled, y, score, by), _aucs, peers)


def _columns(rows, count):
    rng = np.random.default_rng(0)
    y = np.arange(rows) % 3 == 0
    return y, rng.normal(size=(rows, scaled(count, 100))) + y[:, None] / 4


def columns(rows, count, frame=False):
    y, X = _columns(rows, count)

    def prepare():
        from scipy.stats import mannwhitneyu

        return lambda: mannwhitneyu(X[y], X[~y]).statistic / (y.sum() * (~y).sum())

    given = __import__("pandas").DataFrame(X).add_prefix("x") if frame else X
    # Its first call in a process is several times slower than the next, so that never counts.
    peer = Peer("SciPy", prepare, variant="mannwhitneyu", compiles=True)
    return Job(partial(gd.auc, y, given), peers=[peer])


def paired(y, score, replicates, statistic, **options):
    draws = gd.compare(y, {"a": score, "b": curves.rival(score)}).bootstrap(replicates, rng=0)
    peer = Peer(
        "our paired AUC bootstrap", lambda: partial(draws.pair, "a", "b"), None, compiles=True
    )
    return Job(partial(draws.pair, "a", "b", statistic=statistic, **options), peers=[peer])


def _beside_the_cpu(call, answer, *arrays):
    on_host = partial(call, *map(to_host, arrays), backend="numba")
    peer = Peer("numba", lambda: on_host, answer, "on host data", compiles=True)
    return Job(partial(call, *arrays), answer, [peer])


def groups_on_device(y, score, count):
    by = namespace(y).asarray(keys(len(y), count))
    return _beside_the_cpu(tabled, _aucs, y, score, by)


def columns_on_device(rows, count):
    import cupy

    return _beside_the_cpu(gd.auc, np.asarray, *map(cupy.asarray, _columns(rows, count)))
