"""Which columns of a table play which part, as the options and the columns' kinds decide."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import Any

import numpy as np

from gpudisc.backends.choice import resolve
from gpudisc.backends.compiling import WITH_ROWS, foresee
from gpudisc.errors import InputError, Refusals, keyword, listed, quoted
from gpudisc.inputs.labels.classes import Labels, positive_index
from gpudisc.inputs.schema import MOST_LEVELS, Schema
from gpudisc.models.moments import FEW_LEVELS, MOST_CLASSES, check_size
from gpudisc.tables.parsing.cells import spelling_key
from gpudisc.tables.parsing.kinds import Kind
from gpudisc.tables.parsing.labels import (
    as_natural_type,
    find_label,
    normalize_label,
    typed_labels,
    typed_levels,
)
from gpudisc.tables.parsing.number_formats import is_boolean, looks_numeric
from gpudisc.tables.rows import ColumnRequest, NumberRule, Rows
from gpudisc.tables.table import Table
from gpudisc.workflows.dataset import Column, Dataset
from gpudisc.workflows.journal import Journal
from gpudisc.workflows.options import JobOptions, ModelOptions, split_commas

_LARGE_BYTES = 1 << 25  # from this size up, the backend is loaded while the table is read
_BYTES_PER_CELL = 10


def columns_named(table: Table, values: Sequence[str]) -> list[str]:
    """The columns that an option lists. A name may itself hold a comma."""
    names = [n for v in values for n in ([v] if v in table.names else split_commas([v]))]
    found, refusals = [], Refusals()
    for name in names:
        with refusals.collected():
            found.append(table.find(name))
    refusals.raise_any()
    return list(dict.fromkeys(found))


def _names_in(feature_set: Sequence[str]) -> Sequence[str]:
    return [feature_set] if isinstance(feature_set, str) else feature_set


def _check_names(table: Table, options: JobOptions) -> None:
    """Refuse together all the names that are no column's."""
    refusals, lists = Refusals(), [*map(_names_in, options.features), options.exclude]
    for name in options.target, options.weights, options.counts, options.cluster:
        with refusals.collected():
            if name is not None:
                table.find(name)
    with refusals.collected():
        columns_named(table, [name for names in (*lists, options.categorical) for name in names])
    refusals.raise_any()


def class_named(text: str, classes: np.ndarray, option: str) -> int:
    """The place among `classes` of the label that an option spells."""
    place = find_label(text, classes.tolist())
    if place is None:
        raise InputError(
            f"{keyword(option)} names {quoted(text)}, but the classes are "
            f"{listed(classes.tolist())}. Name one of those."
        )
    return place


def positive_class(classes: np.ndarray, positive: str | None, target: str) -> Any:
    """The label that `positive` names, or else the one that is safe to infer."""
    if positive is None:
        return classes.tolist()[positive_index(classes, None, f"column {quoted(target)}")]
    return classes.tolist()[class_named(positive, classes, "positive")]


@dataclass(frozen=True)
class Roles:
    """Columns, in the table's own spelling. Make one with `assign`."""

    table: Table
    target: str
    weights: str | None
    counts: str | None
    cluster: str | None
    categorical: list[str]
    feature_sets: tuple[tuple[str, ...], ...] = ()
    numbers: Mapping[str, NumberRule] = field(default_factory=dict)  # features and scores
    levels: Sequence[str] = ()  # the other features
    keeps_gaps: bool = False  # whether features may have missing cells, and rows lack a target
    is_default: bool = False  # whether the features are all that can serve, and not a user's list

    @classmethod
    def assign(cls, table: Table, options: JobOptions) -> "Roles":
        """The roles that the options name; `with_features` or `with_scores` completes them."""
        _check_names(table, options)
        target = table.find(options.target)
        named = options.weights, options.counts, options.cluster
        weights, counts, cluster = (None if name is None else table.find(name) for name in named)
        if target in (weights, counts, cluster):
            raise InputError(f"{quoted(target)} is the target. Give it no other part.")
        declared = [name for name in table.names if name != target and table.is_categorical(name)]
        labels = [*columns_named(table, options.categorical), *declared]
        roles = cls(table, target, weights, counts, cluster, labels)
        roles = replace(roles, keeps_gaps=isinstance(options, ModelOptions))
        roles._check_target()
        return roles

    def _check_target(self) -> None:
        """Refuse an identifier or a measurement, reading no more of the table than it takes."""
        cells = self.table.sample(self.target)
        few = len(set(map(normalize_label, cells))) <= max(FEW_LEVELS, len(cells) / 2)
        if few or self.target in self.categorical:
            return
        values, size = set[str](), 0
        for rows in self.table.batches(ColumnRequest(groups=[self.target])):
            values.update(rows.labels[self.target].classes)
            size += len(rows)
            if size >= 2 * MOST_CLASSES:
                break
        if len(values) > (MOST_CLASSES if self.counts else min(MOST_CLASSES, size / 2)):
            raise InputError(
                f"The target {quoted(self.target)} has {len(values):,} values in {size:,} "
                f"rows, such as {listed(sorted(values)[:3])}. Name a column of classes."
            )

    def with_scores(self, scores: Sequence[str]) -> "Roles":
        return replace(
            self, numbers=dict.fromkeys(self._checked(scores, "score"), NumberRule.SCORE)
        )

    def with_features(self, options: JobOptions, journal: Journal) -> "Roles":
        """These roles with the features that are named, or else with all that can serve."""
        excluded = columns_named(self.table, options.exclude)
        chosen = [columns_named(self.table, _names_in(names)) for names in options.features]
        chosen = chosen or [self._default_features(excluded, journal)]
        feature_sets = [
            tuple(self._checked([name for name in names if name not in excluded], "features"))
            for names in chosen
        ]
        used = dict.fromkeys(name for names in feature_sets for name in names)
        # Too many columns are refused before they are read, since reading them is slow.
        narrowest = min(feature_sets, key=len)
        check_size(Schema(narrowest, (None,) * len(narrowest)), np.empty(0), 1)
        kinds = {name: self._kind(name) for name in used}
        refusals = Refusals()
        refusals.errors += [
            InputError(
                f"Column {quoted(name)} holds {kind.value}. Leave it out, or turn it into numbers."
            )
            for name, kind in kinds.items()
            if kind in (Kind.DATE, Kind.OTHER)
        ]
        refusals.raise_any()
        texts = Kind.TEXT, Kind.IDENTIFIER
        roles = replace(
            self,
            feature_sets=tuple(dict.fromkeys(feature_sets)),
            numbers={name: NumberRule.FINITE for name in used if kinds[name] not in texts},
            levels=[name for name in used if kinds[name] in texts],
            is_default=not options.features,
        )
        return roles.with_mixed([name for name in used if kinds[name] is Kind.MIXED], journal)

    def with_mixed(self, names: Sequence[str], journal: Journal) -> "Roles":
        """These roles, with those columns of numbers and other values as levels."""
        if not names:
            return self
        journal.note(f"Taken as levels, having {Kind.MIXED.value}: {listed(names, 50)}.")
        numbers = {name: rule for name, rule in self.numbers.items() if name not in names}
        return replace(self, numbers=numbers, levels=[*self.levels, *names])

    def without(self, names: Collection[str]) -> "Roles":
        """These roles without those features."""
        return replace(
            self,
            feature_sets=tuple(
                tuple(n for n in one if n not in names) for one in self.feature_sets
            ),
            numbers={name: rule for name, rule in self.numbers.items() if name not in names},
            levels=[name for name in self.levels if name not in names],
        )

    def _checked(self, names: Sequence[str], option: str) -> Sequence[str]:
        option = keyword(option)
        if self.target in names:
            raise InputError(f"{option} lists the target, {quoted(self.target)}. Leave it out.")
        if not names:
            raise InputError(f"No column of {self.table.pattern} is left to use. Give {option}.")
        return names

    def _default_features(self, excluded: Sequence[str], journal: Journal) -> list[str]:
        named = {self.target, self.weights, self.counts, self.cluster, *excluded}
        features, left_out = [], dict[str, str]()
        for name in (name for name in self.table.names if name not in named):
            kind = self._kind(name)
            if self.table.is_index(name):
                left_out[name] = "the saved frame's index"
            elif self.table.is_unnamed(name):
                if kind is not Kind.NOTHING:
                    left_out[name] = "no name in the header"
            elif kind in (Kind.NUMBER, Kind.TEXT, Kind.MIXED):
                features.append(self.table.find(name))
            else:
                left_out[name] = kind.value
        note_left_out(left_out, journal)
        return features

    def _kind(self, name: str) -> Kind:
        return Kind.TEXT if name in self.categorical else self.table.kind(name)

    @property
    def names(self) -> dict[str, Any]:
        """The table and its columns, as the fields of a `Setting`."""
        fields = "target", "feature_sets", "weights", "counts", "cluster"
        return {"file": self.table.pattern} | {name: getattr(self, name) for name in fields}

    def request(self, numbers: Sequence[str] = (), labels: Sequence[str] = ()) -> ColumnRequest:
        """What to read: these roles' columns, and any others."""
        rules = dict.fromkeys(numbers, NumberRule.SCORE) | dict(self.numbers)
        weighting = (self.weights, NumberRule.WEIGHT), (self.counts, NumberRule.COUNT)
        rules |= {name: rule for name, rule in weighting if name is not None}
        checked, exact = [self.target, *labels], self.categorical
        # A column with a second part, such as the one to split on, must be complete.
        parts = {*numbers, *labels, self.weights, self.counts, self.cluster}
        features = [name for name in (*self.numbers, *self.levels) if name not in parts]
        return ColumnRequest(
            rules,
            labels=[name for name in checked if name not in exact],
            levels=[name for name in self.levels if name not in exact],
            groups=[name for name in (*checked, *self.levels) if name in exact]
            + ([self.cluster] if self.cluster else []),
            gaps=features if self.keeps_gaps else (),
            target=self.target,
            skip_unlabelled=self.keeps_gaps,
        )

    def read(
        self, request: ColumnRequest, backend: str, journal: Journal, other: Table | None = None
    ) -> Rows:
        """All the rows of the table, or of an `other` with the same columns."""
        table = other or self.table
        table.spellings = self.table.spellings
        size = table.size
        with journal.step("read"), ThreadPoolExecutor(1) as thread:
            if size > _LARGE_BYTES:  # its errors are dropped, as the real work meets them again
                thread.submit(_warm_up, backend, size / _BYTES_PER_CELL / len(table.names))
            rows = table.read(request)
        self.check_classes(rows, table)
        note_reading(table, journal)
        return rows

    def check_classes(self, rows: Rows, table: Table) -> None:
        """Refuse a word among classes that are otherwise numbers, or a lone 9 among 0s and 1s."""
        if not self._has_numeric_classes:
            return
        labels = rows.labels[self.target]
        stray = np.array([not (looks_numeric(c) or is_boolean(c)) for c in labels.classes], bool)
        if len(labels.classes) > 2 and len(rows) > FEW_LEVELS and self.counts is None:
            lone = np.bincount(labels.codes) == 1
            # The first rows count too, since a short batch may hold a real class only once.
            first = Counter(map(normalize_label, self.table.sample(self.target)))
            usual = {*labels.classes[~lone], *(label for label in first if first[label] > 1)}
            if usual in ({"0", "1"}, {"-1", "1"}):
                stray |= lone & ~np.isin(labels.classes, ["0", "2"])  # those may be a third class
        if stray.any():
            row = int(stray[labels.codes].argmax())
            raise InputError(
                f"The target {quoted(self.target)} has {quoted(labels.classes[labels.codes[row]])} "
                f"at {table.locate(rows, row, self.target)}, unlike its other classes. Correct "
                f"it, or give {keyword('categorical', self.target)}."
            )

    @property
    def _has_numeric_classes(self) -> bool:
        return self._kind(self.target) in (Kind.NUMBER, Kind.MIXED)

    def dataset(self, rows: Rows) -> Dataset:
        """Those rows as features, classes, weights and clusters."""
        labels = rows.labels[self.target]
        # The first rows decide the type, so that it is the same in every batch.
        first = as_natural_type(sorted(set(map(normalize_label, self.table.sample(self.target)))))
        columns: dict[str, Column] = {name: rows.numbers[name] for name in self.numbers}
        for name in self.levels:  # numbers stay numbers, so that the model can score their frame
            levels = rows.labels[name]
            columns[name] = typed_levels(levels) if self.table.stores_numbers(name) else levels
        order = [name for names in self.feature_sets for name in names] or list(columns)
        return Dataset(
            {name: columns[name] for name in order},
            typed_labels(labels) if self._has_numeric_classes and first.dtype != object else labels,
            rows.numbers[self.weights] if self.weights else None,
            rows.numbers[self.counts] if self.counts else None,
            rows.labels[self.cluster].codes if self.cluster else None,
        )


def _warm_up(backend: str, rows: float) -> None:
    """Load what an analysis of that many rows needs. Reading leaves the interpreter idle."""
    from gpudisc.metrics.roc.curve import auc

    if backend != "auto" or foresee(backend, "rank", rows, WITH_ROWS):
        scores = np.arange(4.0)
        auc([0, 1, 0, 1], scores, backend=resolve(backend, "rank", rows, scores))
    import_module("scipy.special")


def note_left_out(reasons: Mapping[str, str], journal: Journal) -> None:
    """Note the columns that are not features, with one sentence for each reason."""
    for reason in dict.fromkeys(reasons.values()):
        names = [name for name in reasons if reasons[name] == reason]
        journal.note(f"Not used as a feature, having {reason}: {listed(names, 50)}.")


def note_reading(table: Table, journal: Journal) -> None:
    """Note what the latest reading of `table` left out or assumed."""
    journal.note(*table.notes)
    tally = table.tally
    # A column with so many labels is no feature.
    diverse = {name for name, labels in table.spellings.items() if len(labels) > MOST_LEVELS}
    commonest = (key for key, _ in tally.respelled.most_common())
    if respelled := [key for key in commonest if spelling_key(key[0]) not in diverse]:
        pairs = [f"{quoted(own)} as {quoted(usual)} in {quoted(n)}" for n, own, usual in respelled]
        journal.note(
            "Labels that differ only in letter case or a final full stop were read as one: "
            f"{_first(pairs, 8)}."
        )
    if table.dropped:
        rows = "1 row" if table.dropped == 1 else f"{table.dropped:,} rows"
        lost = [
            f"{tally.lost[label]:,} of the {size:,} of class {quoted(label)}"
            for label, size in sorted(tally.classes.items())
        ]
        if len(tally.missing) == 1 and not tally.lost:
            cell, columns = listed(tally.missing), ""
        else:
            cell, columns = "cell", f" Missing cells: {_by_column(tally.missing)}."
        journal.note(
            f"{rows} of {table.pattern} with a missing {cell} could not be used"
            f"{f': {_first(lost)}' * bool(tally.lost)}.{columns}"
        )


def note_gaps(gaps: Counter[str], journal: Journal) -> None:
    """Note the missing cells that each feature has."""
    if gaps:
        journal.note(
            "Missing numbers take the training mean and an indicator, and missing text is a level: "
            f"{_by_column(gaps, 12)}."
        )


def _by_column(counts: Counter[str], most: int = 30) -> str:
    return _first([f"{count:,} in {quoted(name)}" for name, count in counts.most_common()], most)


def _first(items: Sequence[str], most: int = 30) -> str:
    return ", ".join(items[:most]) + f", and {len(items) - most:,} more" * (len(items) > most)


def check_class_count(labels: Labels, target: str, where: str = "") -> None:
    """Refuse rows that are all of one class, or of more than a model can have."""
    check_size(Schema((), ()), labels.classes, 1)
    if len(labels.classes) < 2:
        raise InputError(
            f"The target {quoted(target)} has only one class{where}, "
            f"{listed(labels.classes.tolist())}. At least two are needed."
        )


def scores_named(
    table: Table, scores: Sequence[str], lower: Sequence[str]
) -> tuple[list[str], list[str]]:
    """The columns of the scores, and those of them on which low values are positive."""
    names, reversed_names = columns_named(table, scores), columns_named(table, lower)
    if odd := [name for name in reversed_names if name not in names]:
        raise InputError(
            f"{keyword('lower')} names {listed(odd)}, which {keyword('score')} does not. "
            "List it in both."
        )
    return names, reversed_names
