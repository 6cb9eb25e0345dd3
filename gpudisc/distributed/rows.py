"""Labels, scores and decisions in Dask collections, checked and counted a chunk at a time.

Some faults, such as a third class, show only in the whole data. To find them, each chunk returns
one summary row for each class, and the checks for data in memory run on those rows.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from gpudisc.backends.shared.ordering import PlacementSums
from gpudisc.distributed import sample_sort
from gpudisc.distributed.chunks import Chunk, Chunks
from gpudisc.errors import InputError, listed
from gpudisc.inputs.arrays import check_length, to_host
from gpudisc.inputs.labels.classes import MAX_CLASSES, Labels, as_decisions, binary, encode
from gpudisc.inputs.sample import Sample, as_counts, as_sample, as_weights, binary_sample
from gpudisc.inputs.scores import as_scores, read_threshold
from gpudisc.metrics.classification.proportions import Tally, cell_sums


def _labels(chunk: Chunk, name: str = "y") -> Labels:
    labels = encode(chunk.values[name], name, chunk.rows)
    return Labels(labels.classes, to_host(labels.codes))


def _scores(chunk: Chunk, name: str) -> np.ndarray:
    """The score values. Their ranks within one chunk would mean nothing in another."""
    scores = as_scores(chunk.values[name], name, chunk.rows).complete()
    values = to_host(scores.values)
    return values if scores.levels is None else scores.levels[values]


def _grades(chunk: Chunk, name: str) -> tuple[Any, ...] | None:
    """The ordered categories whose places are the chunk's scores, if it has any."""
    dtype = getattr(chunk.values[name], "dtype", None)
    if not getattr(dtype, "ordered", False):
        return None
    grades = dtype.categories  # type: ignore[union-attr]
    return None if grades.dtype.kind in "iuf" and grades.is_monotonic_increasing else tuple(grades)


def _check_one_order(name: str, grades: list[tuple[Any, ...] | None]) -> None:
    first, *others = dict.fromkeys(grades)
    if others:
        a, b = (listed(order) if order else "numbers" for order in (first, others[0]))
        raise InputError(
            f"The ordered categories of {name} are {a} in one partition and {b} in another, so "
            "they have no one order. Give them all, from lowest to highest, with "
            ".astype(pandas.CategoricalDtype([...], ordered=True))."
        )


def _sample(chunk: Chunk, codes: np.ndarray, unit: float = 1.0) -> Sample:
    """The chunk's rows of positive weight, which may be none."""
    sampling = to_host(as_weights(chunk.values.get("sample_weight"), "sample_weight", chunk.rows))
    counts = to_host(as_counts(chunk.values.get("counts"), chunk.rows))
    columns = [codes, counts, None if sampling is None else sampling / unit]
    positive = [column > 0 for column in columns[1:] if column is not None]
    kept = None if all(map(np.all, positive)) else np.logical_and.reduce(positive).nonzero()[0]
    if kept is not None:
        columns = [None if column is None else column[kept] for column in columns]
    return Sample(np.arange(2), columns[0], chunk.rows, kept, columns[1], columns[2], unit)


def _class_summary(sample: Sample, size: int) -> tuple[np.ndarray, np.ndarray]:
    """For each code, the greatest sampling weight and the total count."""
    counts = cell_sums(sample.codes, sample.counts, size) if len(sample.codes) else np.zeros(size)
    greatest = np.ones(size) if sample.sampling is None else np.zeros(size)
    if sample.sampling is not None:
        np.maximum.at(greatest, sample.codes, sample.sampling)
    return greatest, counts


def _tallied(sample: Sample, size: int) -> np.ndarray:
    """A `Tally` as an array (3, size), which adds up."""
    if not len(sample.codes):
        return np.zeros((3, size))
    tally = Tally.of(sample.codes, size, sample)
    return np.array([tally.rows, tally.weights, tally.squares])


def _tally(sums: np.ndarray, sample: Sample) -> Tally:
    return Tally.of_counts(sums[0]) if sample.sampling is None else Tally(*sums)


def _chunks(inputs: dict[str, Any], sample_weight: Any, counts: Any, cluster: Any) -> Chunks:
    if cluster is not None:
        raise InputError(
            "cluster is not offered on Dask collections, as it needs each cluster's rows together. "
            "If the rows fit on one machine, call .compute() on the frame that holds them."
        )
    for name, value in inputs.items():
        if value is None:
            raise InputError(f"{name} is None. Give one value for each row.")
    return Chunks(inputs | {"sample_weight": sample_weight, "counts": counts})


def _gathered(chunks: Chunks, name: str, function: Any) -> list[Any]:
    """The fields that `function` gives for each chunk, field by field."""
    found = chunks.fold(name, function) or []
    check_length(len(found), "y", None)
    return list(zip(*found, strict=True))


def _survey(names: list[str], keys: list[str], chunk: Chunk) -> list[tuple[Any, ...]]:
    labels = _labels(chunk)
    if len(labels.classes) > MAX_CLASSES:
        binary(chunk.values["y"])
    sample = _sample(chunk, labels.codes)
    probes = {n: sample_sort.probe(sample.select(_scores(chunk, n)), chunk.number) for n in names}
    summary = _class_summary(sample, len(labels.classes))
    grades = {name: _grades(chunk, name) for name in names}
    examples = {name: _labels(chunk, name).classes[:1] for name in keys}
    examples |= {name: scores[:0] for name, scores in probes.items()}
    return [(labels.classes, *summary, chunk.number, len(sample.codes), probes, grades, examples)]


def _positive(chunk: Chunk, whole: Sample) -> np.ndarray:
    labels, positive = _labels(chunk), whole.classes.tolist()[1]
    seen = labels.classes.tolist()
    mask = labels.codes == (seen.index(positive) if positive in seen else len(seen))
    return mask.view(np.uint8)


def _binary_sample(chunk: Chunk, whole: Sample) -> Sample:
    return _sample(chunk, _positive(chunk, whole), whole.unit)


def _columns(whole: Sample, types: Mapping[str, Any], scores: list[str], chunk: Chunk) -> Any:
    columns = {"y": _positive(chunk, whole)}
    for name in list(types)[1:]:
        if name in scores:
            columns[name] = _scores(chunk, name)
        elif name in ("sample_weight", "counts"):
            unit = whole.unit if name == "sample_weight" else 1
            columns[name] = to_host(as_weights(chunk.values[name], name, chunk.rows)) / unit
        else:
            labels = _labels(chunk, name)
            columns[name] = labels.classes[labels.codes]
    return columns


def _piece(whole: Sample, name: str, chunk: Chunk) -> sample_sort.Piece:
    sample = _binary_sample(chunk, whole)
    columns = sample.select(_scores(chunk, name)), sample.counts, sample.sampling
    return tuple(zip(*map(sample.by_class, columns), strict=True))


def _at_or_beyond(scores: np.ndarray, threshold: Any, lower: bool) -> np.ndarray:
    """Which scores are flagged by an exact threshold, which need not fit their type."""
    if scores.dtype.kind == "O":
        return scores <= threshold if lower else scores >= threshold
    if scores.dtype.kind == "f":
        most = float(np.finfo(scores.dtype).max)
        outside = np.inf if threshold > 0 else -np.inf
        near = scores.dtype.type(threshold if -most <= threshold <= most else outside)
    else:
        limits = np.iinfo(scores.dtype)
        near = scores.dtype.type(int(min(max(threshold, limits.min), limits.max)))
    if lower:
        return scores <= near if near.item() <= threshold else scores < near
    return scores >= near if near.item() >= threshold else scores > near


def _decided(whole: Sample, name: str, threshold: Any, lower: bool, chunk: Chunk) -> np.ndarray:
    sample = _binary_sample(chunk, whole)
    scores = _scores(chunk, name)
    float_type = as_scores(chunk.values[name], name, chunk.rows).float_type
    limit = read_threshold(threshold, float_type, scores.item(0))
    cells = 2 * sample.codes + _at_or_beyond(sample.select(scores), limit, lower)
    return _tallied(
        Sample(whole.classes, cells, chunk.rows, None, sample.counts, sample.sampling), 4
    )


@dataclass(frozen=True)
class DaskRows:
    """Rows of two classes with their scores, after one pass that checked them."""

    chunks: Chunks
    whole: Sample  # the chunks' summary rows, which give the classes and the scale of the weights
    filled: list[int]  # the chunks with any weight
    cuts: dict[str, np.ndarray]
    occupied: list[int]  # the chunks with any rows
    examples: dict[str, np.ndarray]  # of the type of each of `columns`

    @classmethod
    def checked(
        cls,
        y: Any,
        scores: dict[str, Any],
        positive: Any,
        sample_weight: Any,
        counts: Any,
        cluster: Any,
        keys: Mapping[str, Any] | None = None,
    ) -> "DaskRows":
        """`keys` are further columns of labels, by the names that messages give them."""
        keys = keys or {}
        chunks = _chunks({"y": y, **scores, **keys}, sample_weight, counts, cluster)
        *summary, numbers, rows, probes, grades, examples = _gathered(
            chunks, "survey", partial(_survey, list(scores), list(keys))
        )
        for name in scores:
            _check_one_order(name, [of_chunk[name] for of_chunk in grades])
        labels, greatest, totals = map(np.concatenate, summary)
        sampling = None if sample_weight is None else greatest
        whole = binary_sample(labels, positive, sampling, totals, None)
        filled = np.flatnonzero(rows).tolist()
        weighted, sizes = sample_weight is not None or counts is not None, [rows[k] for k in filled]
        cuts = {
            name: sample_sort.cuts_between([probes[k][name] for k in filled], sizes, weighted)
            for name in scores
        }
        weights = {"sample_weight": sample_weight, "counts": counts}
        types = {"y": np.empty(0, np.uint8), **examples[0]}
        types |= {name: np.empty(0) for name, given in weights.items() if given is not None}
        return cls(chunks, whole, [numbers[k] for k in filled], cuts, list(numbers), types)

    def columns(self) -> Callable[[Chunk], dict[str, np.ndarray]]:
        """What gives a chunk's checked columns as arrays, with "y" 1 for a positive."""
        return partial(_columns, self.whole, self.examples, list(self.cuts))

    def _by_slot(self, of_range: Mapping[str, Callable[..., Any]]) -> list[dict[int, Any]]:
        graph, found = self.chunks.graph.branch(), []
        for name, function in of_range.items():
            pieces = self.chunks.map(graph, "classes", partial(_piece, self.whole, name))
            filled = [pieces[number] for number in self.filled]
            found.append(sample_sort.by_slot(graph, filled, self.cuts[name], function))
        return graph.compute(found)

    def slots(self, lower: Mapping[str, bool], backend: str) -> list[dict[int, PlacementSums]]:
        """For each score, the placement sums of each of its slots, in one more pass."""
        return self._by_slot(
            {n: partial(sample_sort.sums_of, low, backend) for n, low in lower.items()}
        )

    def curves(
        self,
        slots: Mapping[str, Mapping[int, PlacementSums]],
        lower: Mapping[str, bool],
        backend: str,
    ) -> list[tuple[float, float]]:
        """The KS and average precision of each score whose `slots` are given, in one more pass."""
        weights = {
            n: sample_sort.slot_weights(own, 2 * len(self.cuts[n]) + 1) for n, own in slots.items()
        }
        tasks = {n: partial(sample_sort.curve_of, w, lower[n], backend) for n, w in weights.items()}
        found = zip(tasks, self._by_slot(tasks), strict=True)
        return [sample_sort.joined_curve(parts, weights[n], lower[n]) for n, parts in found]

    def tally(self, name: str, threshold: Any, lower: bool) -> Tally:
        """TN, FP, FN and TP at a threshold, in one more pass."""
        count = partial(_decided, self.whole, name, threshold, lower)
        return _tally(self.chunks.fold("count", count), self.whole)


def _pairs(chunk: Chunk) -> list[tuple[np.ndarray, ...]]:
    """Each pair of a true and a predicted label that occurs, with its tally."""
    truth, called = _labels(chunk), _labels(chunk, "predicted")
    if max(len(truth.classes), k := len(called.classes)) > MAX_CLASSES:
        as_decisions(chunk.values["y"], chunk.values["predicted"], None)
    cells = encode(truth.codes.astype(np.int32) * k + called.codes)
    greatest, counts = _class_summary(_sample(chunk, cells.codes), len(cells.classes))
    # Each chunk scales its weights before squaring them, since the overall scale is not yet known.
    unit = greatest.max() or 1.0
    sums = _tallied(_sample(chunk, cells.codes, unit), len(cells.classes))
    labels = truth.classes[cells.classes // k], called.classes[cells.classes % k]
    return [(*labels, greatest, counts, np.full(len(counts), unit), sums.T)]


def tally_of_decisions(
    y: Any, predicted: Any, positive: Any, sample_weight: Any, counts: Any, cluster: Any
) -> tuple[Tally, Sample]:
    """The cells of the confusion matrix, and a sample with its classes and unit."""
    chunks = _chunks({"y": y, "predicted": predicted}, sample_weight, counts, cluster)
    fields = map(np.concatenate, _gathered(chunks, "count", _pairs))
    truth, called, greatest, totals, units, sums = fields
    classes, cells = as_decisions(truth, called, positive)
    whole = as_sample(classes, cells, None if sample_weight is None else greatest, totals, None)
    scale = np.where(totals > 0, units, 0) / whole.unit
    columns = (sums[:, power] * scale**power for power in range(3))
    size = len(classes) ** 2
    return _tally(np.array([cell_sums(cells, column, size) for column in columns]), whole), whole
