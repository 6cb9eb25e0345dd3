"""The job of `score`: a saved model applied to a table of any length, a batch at a time."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from gpudisc.errors import InputError, keyword, listed, quoted
from gpudisc.inputs.labels.classes import Labels
from gpudisc.inputs.schema import MISSING, RARE
from gpudisc.models.scoring import Model
from gpudisc.tables.formats.output import writing
from gpudisc.tables.options import ReadOptions
from gpudisc.tables.parsing.labels import drop_unused_classes, find_label
from gpudisc.tables.rows import ColumnRequest, NumberRule, Rows
from gpudisc.tables.table import Table
from gpudisc.workflows.dataset import Column, design_of, score_design
from gpudisc.workflows.journal import Journal
from gpudisc.workflows.roles import columns_named, note_reading


def score(
    model: Model,
    table: Table,
    output: Path,
    journal: Journal,
    *,
    keep: Sequence[str] = (),
    fill_missing: bool = False,
    backend: str = "auto",
    client: Any = None,
) -> dict[Any, int]:
    """Write a row of scores for each row of `table`, and count the predictions of each class.

    `fill_missing` accepts gaps and levels that the model never met. With a Dask `client`, its
    workers score the table's files.
    """
    scoring = Scoring(
        model.lenient if fill_missing else model, table, columns_named(table, keep), backend
    )
    with journal.step("score") as advance, writing(output) as write:
        if client:
            from gpudisc.distributed.files import score_files

            score_files(client, scoring, output, write, advance)
        else:
            for rows in table.batches(scoring.request):
                write(scoring.output(rows))
                advance(rows.progress)
    note_reading(table, journal)
    places = {own: place for place, own in enumerate(scoring.inputs.values())}
    if filled := [own for own in table.tally.gaps if not model.schema.takes_gaps(places[own])]:
        journal.note(f"Gaps were filled in {listed(filled, 20)}, which had none in training.")
    if unseen := [f"{rows:,} in {quoted(own)}" for own, rows in table.tally.unseen.most_common(20)]:
        journal.note(
            "Cells with a level that the model never met were scored as their column's rare "
            f"level, or else its first: {', '.join(unseen)}."
        )
    return dict(zip(scoring.classes, scoring.predicted.tolist(), strict=True))


def open_for_model(model: Model, pattern: str, reading: ReadOptions) -> Table:
    """A table to score, whose cells are read as those of the model's training data were."""
    if isinstance(marks := model.extras.get("missing"), list):
        given = [""] if reading.missing == () else reading.missing or []
        reading = replace(reading, missing=(*map(str, marks or [""]), *given))
    return Table(pattern, reading.as_in_model(model.extras), input_names(model))


def input_names(model: Model) -> list[str]:
    """The columns that a model reads; x0, x1 and so on if it was fitted to an array."""
    return model.schema.column_names


class Scoring:
    """A model applied to a table, which counts its predictions as it goes."""

    def __init__(self, model: Model, table: Table, kept: list[str], backend: str) -> None:
        self.model, self.table, self.kept, self.backend = model, table, kept, backend
        self.classes = model.classes.tolist()
        self.inputs = {name: table.find(name) for name in input_names(model)}
        self.levels = dict(zip(self.inputs, model.schema.levels, strict=True))
        self.place_of = cache(lambda name, text: find_label(text, self.levels[name] or ()))
        self.request = ColumnRequest(
            {own: NumberRule.FINITE for name, own in self.inputs.items() if not self.levels[name]},
            groups=[own for name, own in self.inputs.items() if self.levels[name]],
            kept=kept,
            every_row=True,
            gaps=[own for j, own in enumerate(self.inputs.values()) if model.schema.takes_gaps(j)],
        )
        self.names = ["predicted", *(f"p_{label}" for label in self.classes)]
        self.names += ["log_odds"] * (len(self.classes) == 2)
        if clash := [name for name in kept if name in self.names]:
            raise InputError(
                f"The output has its own {listed(clash)}. Leave that out of {keyword('keep')}."
            )
        self.predicted = np.zeros(len(self.classes), np.int64)

    def output(self, rows: Rows) -> pa.Table:
        """One row for each of `rows`; its scores are null if it had a missing cell."""
        codes, values = self._predict(rows)
        self.predicted += np.bincount(codes, minlength=len(self.classes))
        scores = pa.table([pa.array(self.classes).take(codes), *values], self.names)
        if rows.complete is not None:
            scores = scores.take(pa.array(rows.complete.cumsum() - 1, mask=~rows.complete))
        kept = rows.kept.columns if rows.kept is not None else []
        return pa.table([*kept, *scores.columns], [*self.kept, *self.names])

    def _predict(self, rows: Rows) -> tuple[np.ndarray, list[np.ndarray]]:
        model = self.model
        if not len(rows):
            return np.empty(0, int), [np.empty(0)] * (len(self.names) - 1)
        design = design_of({name: self._column(rows, name) for name in self.inputs}, len(rows))
        design = replace(design, schema=replace(design.schema, names=model.schema.names))
        probabilities = score_design(model, design, "proba", self.backend)
        values = list(probabilities.T)
        if len(self.classes) == 2:
            log_odds = score_design(model, design, "log_odds", self.backend)
            values.append(-log_odds if model.positive == self.classes[0] else log_odds)
        return model.decide(probabilities), values

    def _column(self, rows: Rows, name: str) -> Column:
        own, known = self.inputs[name], self.levels[name]
        if not known:
            return rows.numbers[own]
        found: Labels = rows.labels[own]
        places = [
            (len(known) - 1 if known[-1] is MISSING else None)
            if text is MISSING
            else self.place_of(name, text)
            for text in found.classes
        ]
        if None in places and not self.model.schema.lenient:
            code = places.index(None)
            place = self.table.locate(rows, int((found.codes == code).argmax()), own)
            raise InputError(
                f"Column {quoted(own)} has {quoted(found.classes[code])} at {place}, and the model "
                f"knows only {listed(known)}. Recode it, fit again with such rows, or give "
                f"{keyword('fill_missing', True)}."
            )
        new = [p is None and t is not MISSING for p, t in zip(places, found.classes, strict=True)]
        if any(new):
            self.table.tally.unseen[own] += int(np.array(new)[found.codes].sum())
        # A model that accepts new levels scores them all as it does RARE.
        codes = np.array([len(known) if place is None else place for place in places], np.int32)
        return drop_unused_classes([*known, RARE], codes[found.codes])
