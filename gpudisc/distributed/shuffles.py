"""What needs rows regrouped by Dask's own shuffle: groups of rows, and pairs of scores.

A table of groups shuffles each group into one partition, and works on it as on local rows. A
comparison shuffles the rows into the ranges of each score in turn, where they gain that score's
influences, so that in the end each row has them all.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd

from gpudisc.backends.shared.ordering import PlacementSums
from gpudisc.backends.shared.segments import Wanted
from gpudisc.distributed import sample_sort
from gpudisc.distributed.chunks import Chunk
from gpudisc.distributed.curve import columns_of
from gpudisc.distributed.rows import DaskRows
from gpudisc.errors import quoted
from gpudisc.inputs.arrays import to_host
from gpudisc.inputs.groups import as_groups, key_name, name_of
from gpudisc.inputs.labels.classes import encode
from gpudisc.inputs.sample import Sample
from gpudisc.inputs.score_columns import ScoreColumns
from gpudisc.metrics.roc import groups as grouped
from gpudisc.metrics.roc.delong import variance_of
from gpudisc.metrics.roc.groups import GroupFigures
from gpudisc.metrics.roc.ranked import directions
from gpudisc.metrics.roc.segmented import Segmented
from gpudisc.threads import alone


def _partition(columns: Callable[[Chunk], dict[str, np.ndarray]], chunk: Chunk) -> pd.DataFrame:
    return pd.DataFrame(columns(chunk), copy=False)


def _frame(rows: DaskRows) -> dd.DataFrame:
    """The checked rows as one Dask frame, with the columns of `DaskRows.columns`."""
    graph = rows.chunks.graph.branch()
    keys = rows.chunks.map(graph, "frame", partial(_partition, rows.columns()))
    keys = [keys[number] for number in rows.occupied]
    meta = pd.DataFrame({name: pd.Series(values)[:0] for name, values in rows.examples.items()})
    return dd.from_graph(graph.layers(keys[0][0]), meta, [None] * (len(keys) + 1), keys, "rows")


def _partitions(rows: DaskRows) -> int:
    """How many a shuffle makes: two for each range, as its cost grows with their square."""
    return 2 * max(map(len, rows.cuts.values())) + 1


def _each(function: Callable[[pd.DataFrame], Any], frame: dd.DataFrame) -> list[Any]:
    """`function` of each partition that has rows."""

    def wrapped(part: pd.DataFrame) -> pd.Series:
        return pd.Series([(alone(function, part),)] if len(part) else [], dtype=object)

    # Results are no frames, which Dask would otherwise convert to text on their way.
    with dask.config.set({"dataframe.convert-string": False}):
        return [found for (found,) in frame.map_partitions(wrapped, meta=(None, object)).compute()]


def _sample(part: pd.DataFrame, classes: np.ndarray) -> Sample:
    """A partition's rows, with those of no weight, whose groups must be listed too."""
    counts, sampling = (
        part[name].to_numpy() if name in part else None for name in ("counts", "sample_weight")
    )
    sample = Sample(classes, part["y"].to_numpy(), len(part), None, counts, sampling)
    if "cluster" not in part:
        return sample
    clusters = encode(part["cluster"])
    return replace(
        sample, clusters=clusters.codes.astype(np.int32), n_clusters=len(clusters.classes)
    )


def group_figures(
    y: Any,
    scores: Any,
    keys: Mapping[str, Any],
    direction: Any,
    curve: bool,
    backend: str,
    positive: Any,
    weighting: Mapping[str, Any],
) -> tuple[Sequence[Any], np.ndarray, dict[str, np.ndarray], GroupFigures]:
    """The scores' names, the classes, and each group's keys and figures."""
    named = columns_of(scores)
    inputs = {f"score {quoted(n)}": c for n, c in named.items()} if named else {"scores": scores}
    names = list(named or [name_of(scores, "score")])
    lower = directions(direction, names).values()
    ways = {name: "lower" if low else "higher" for name, low in zip(inputs, lower, strict=True)}
    by = {key_name(name, keys): column for name, column in keys.items()}
    sample_weight, counts, cluster = weighting.values()
    if not by:  # one group cannot be shuffled, so it is cut into ranges as `roc` cuts it
        rows = DaskRows.checked(y, inputs, positive, sample_weight, counts, cluster)
        return names, rows.whole.classes, {}, _of_all_rows(rows, ways, curve, backend)
    labels = by if cluster is None else by | {"cluster": cluster}
    rows = DaskRows.checked(y, inputs, positive, sample_weight, counts, None, labels)
    of_partition = partial(_of_groups, rows.whole.classes, list(by), ways, curve, backend)
    frame = _frame(rows).shuffle(list(by), npartitions=_partitions(rows))
    parts, figures = zip(*_each(of_partition, frame), strict=True)
    found = {name: np.concatenate(own) for name, *own in zip(keys, *parts, strict=True)}
    groups = as_groups(found, len(next(iter(found.values()))), like=keys)
    in_order = GroupFigures.joined(figures).take(to_host(groups.codes).argsort())
    return names, rows.whole.classes, groups.keys, in_order


def _of_groups(
    classes: np.ndarray,
    by: list[str],
    ways: dict[str, str],
    curve: bool,
    backend: str,
    part: pd.DataFrame,
) -> tuple[list[np.ndarray], GroupFigures]:
    groups = as_groups({name: part[name] for name in by}, len(part))
    rows = Segmented(_sample(part, classes), groups.codes, len(groups))
    scores = ScoreColumns.of({name: part[name] for name in ways}, "scores", len(part))
    return list(groups.keys.values()), grouped.group_figures(rows, scores, ways, curve, backend)[0]


def _of_all_rows(rows: DaskRows, ways: dict[str, str], curve: bool, backend: str) -> GroupFigures:
    lower = {name: way == "lower" for name, way in ways.items()}
    slots = dict(zip(ways, rows.slots(lower, backend), strict=True))
    sums = [sample_sort.joined(slots[name], lower[name]) for name in ways]
    of_curve = rows.curves(slots, lower, backend) if curve else np.empty((len(ways), 0))
    return GroupFigures.of_curves(sums, [variance_of(own) for own in sums], np.transpose(of_curve))


def influence_products(
    rows: DaskRows,
    slots: Mapping[str, Mapping[int, PlacementSums]],
    lower: Mapping[str, bool],
    backend: str,
) -> np.ndarray:
    """By class, Σ c w² times the products of the scores' influences, and of their differences.

    The shape is (2 classes, 2 kinds, scores, scores), with (u − v)² as the second kind.
    """
    frame = _frame(rows)
    for name, own in slots.items():
        cuts = rows.cuts[name]
        frame = frame.map_partitions(partial(_addressed, name, cuts), meta=frame._meta.assign(to=0))
        frame = frame.shuffle("to", npartitions=_partitions(rows))
        place = partial(alone, _placed, name, cuts, own, lower[name], backend)
        frame = frame.map_partitions(
            place, meta=frame._meta.drop(columns="to").astype({name: float})
        )
    return np.sum(_each(partial(_products, list(slots)), frame), axis=0)


def _addressed(name: str, cuts: np.ndarray, part: pd.DataFrame) -> pd.DataFrame:
    """Each range is sent to one place. A tie at a cut needs no ranking, and may be too large."""
    slots = sample_sort.slots_of(part[name].to_numpy(), cuts)
    return part.assign(to=np.where(slots % 2, np.arange(len(part)), slots // 2))


def _placed(
    name: str,
    cuts: np.ndarray,
    sums: Mapping[int, PlacementSums],
    lower: bool,
    backend: str,
    part: pd.DataFrame,
) -> pd.DataFrame:
    """The partition with the score's influences in place of the score."""
    if not len(part):
        return part.drop(columns="to").astype({name: float})
    sample, slots = _sample(part, np.arange(2)), sample_sort.slots_of(part[name].to_numpy(), cuts)
    rows = Segmented(sample, slots.astype(np.int32), 2 * len(cuts) + 1)
    scores, way = ScoreColumns.of(part[name], name, len(part)), "lower" if lower else "higher"
    ((_, ranked),) = rows.ranked(scores, way, Wanted(placements=True), backend)
    weights = sample_sort.slot_weights(sums, rows.n_segments)
    below, other = sample_sort.weight_before(weights, lower), 1 - sample.codes
    within = np.where(slots % 2, weights[slots, other] / 2, to_host(ranked.placements)[0])
    whole = sample_sort.joined(sums, lower)
    totals = np.array([whole.negative.weight, whole.positive.weight])
    centres = np.array([totals.prod() - whole.wins, whole.wins]) / totals
    influences = (below[slots, other] + within - centres[sample.codes]) / totals.prod()
    return part.drop(columns="to").assign(**{name: influences})


def _products(names: list[str], part: pd.DataFrame) -> np.ndarray:
    sample, found = _sample(part, np.arange(2)), []
    for rows, squares in zip(sample.members, sample.by_class(sample.squares), strict=True):
        columns = part[names].to_numpy().T[:, rows] * (1 if squares is None else np.sqrt(squares))
        found.append([columns @ columns.T, [np.square(columns - u).sum(axis=1) for u in columns]])
    return np.array(found)
