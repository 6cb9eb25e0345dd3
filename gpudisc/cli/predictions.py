"""The rows that `score` writes."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from gpudisc.cli.dataset import Column, design_of, scored
from gpudisc.cli.streaming import decision_rule
from gpudisc.cli.terminal import Journal, show, show_json
from gpudisc.errors import InputError, listed, quoted
from gpudisc.inputs.labels.classes import Labels
from gpudisc.models.scoring import Model
from gpudisc.tables.parsing.labels import compact, find_label
from gpudisc.tables.rows import Demand, Request, Rows
from gpudisc.tables.table import Table
from gpudisc.text import printable, table


def input_names(model: Model) -> list[str]:
    """The columns that a model reads; x0, x1 and so on if it was fitted to an array."""
    return list(model.schema.names or model.features)


class Scoring:
    """A model applied to a table, which counts its predictions as it goes."""

    def __init__(self, model: Model, table: Table, kept: list[str], backend: str) -> None:
        self.model, self.table, self.kept, self.backend = model, table, kept, backend
        self.classes = model.classes.tolist()
        self.inputs = {name: table.find(name) for name in input_names(model)}
        self.levels = dict(zip(self.inputs, model.schema.levels, strict=True))
        self.places: dict[tuple[str, str], int | None] = {}
        self.request = Request(
            {own: Demand.FINITE for name, own in self.inputs.items() if not self.levels[name]},
            groups=[own for name, own in self.inputs.items() if self.levels[name]],
            kept=kept,
            every_row=True,
        )
        self.names = ["predicted", *(f"p_{label}" for label in self.classes)]
        self.names += ["log_odds"] * (len(self.classes) == 2)
        if clash := [name for name in kept if name in self.names]:
            raise InputError(f"The output has its own {listed(clash)}. Leave that out of --keep.")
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
        probabilities = scored(model, design, "proba", self.backend)
        values = list(probabilities.T)
        if len(self.classes) == 2:
            log_odds = scored(model, design, "log_odds", self.backend)
            values.append(-log_odds if model.positive == self.classes[0] else log_odds)
        return model.decide(probabilities), values

    def _column(self, rows: Rows, name: str) -> Column:
        own, known = self.inputs[name], self.levels[name]
        if not known:
            return rows.numbers[own]
        found: Labels = rows.labels[own]
        for code, text in enumerate(found.classes):
            if (name, text) not in self.places:
                self.places[name, text] = find_label(text, known)
            if self.places[name, text] is None:
                place = self.table.locate(rows, int((found.codes == code).argmax()), own)
                raise InputError(
                    f"Column {quoted(own)} has {quoted(text)} at {place}, and the model knows only "
                    f"{listed(known)}. Recode it, or fit again with such rows."
                )
        places = np.array([self.places[name, text] for text in found.classes], np.int32)
        return compact(known, places[found.codes])


def show_scored(scoring: Scoring, path: Path, journal: Journal, as_json: bool) -> None:
    """What `score` prints."""
    model, unscored = scoring.model, scoring.table.dropped
    rows = int(scoring.predicted.sum()) + unscored
    predicted = dict(zip(map(str, scoring.classes), scoring.predicted.tolist(), strict=True))
    if as_json:
        facts: dict[str, Any] = {"output": str(path), "rows": rows, "unscored": unscored}
        rule = {"positive": model.positive, "threshold": model.threshold, "predicted": predicted}
        return show_json(facts | rule | {"notes": journal.notes, "seconds": journal.seconds})
    lines = [f"Wrote {rows:,} row{'s' * (rows != 1)} to {path}. The model {decision_rule(model)}."]
    lines += [f"Note: {note}" for note in journal.notes]
    counts = table(predicted.items(), ["predicted", "rows"])
    show(f"{counts}\n\n" + "\n".join(map(printable, lines)))
