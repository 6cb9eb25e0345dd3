"""A model fitted to a table a batch at a time."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from gpudisc.cli.dataset import Batches
from gpudisc.cli.fitting import Recipe
from gpudisc.cli.roles import Roles, note_reading, positive_class
from gpudisc.cli.terminal import Journal, show, show_json
from gpudisc.errors import InputError
from gpudisc.inputs.sources import Batch, Source
from gpudisc.models.moments import summarise
from gpudisc.models.scoring import Model
from gpudisc.text import printable

_KEPT_BYTES = 1 << 28  # a table under this size is read once, however many passes a fit makes


class Passes:
    """The batches of a table, as often as they are asked for."""

    def __init__(self, roles: Roles, advance: Callable[[float], None], again: bool) -> None:
        self.roles, self.advance = roles, advance
        self.room = _KEPT_BYTES if again else 0
        self.kept: list[Batch] = []

    def __call__(self) -> Iterator[Batch]:
        if self.kept:
            yield from self.kept
            return
        roles, kept = self.roles, list[Batch]()
        for rows in filter(len, roles.table.batches(roles.request())):
            roles.check_classes(rows, roles.table)
            batch = roles.dataset(rows).batch(roles.feature_sets[0])
            self.room -= 8 * len(rows) * (len(rows.numbers) + len(rows.labels))
            kept = [*kept, batch] if self.room > 0 else []
            self.advance(rows.progress)
            yield batch
        self.kept = kept


def fit_stream(
    name: str,
    roles: Roles,
    recipe: Recipe,
    positive: str | None,
    threshold: float | None,
    journal: Journal,
    spread: Callable[[Callable[[float], None]], Source] | None = None,
) -> Model:
    """The model `name`, deciding for the positive class wherever that is named or plain.

    `spread` makes the source of rows, given what shows its progress, if workers are to read them.
    """
    with journal.step("fit") as advance:
        here = Batches(Passes(roles, advance, again=name == "logistic"))
        source = spread(advance) if spread else here
        moments = summarise(source, name != "qda", recipe.backend)
        label = None
        if positive is not None or threshold is not None:
            label = positive_class(moments.classes, positive, roles.target)
        else:
            with suppress(InputError):
                label = positive_class(moments.classes, None, roles.target)
        model = recipe.fit(name, source, moments, roles.weights is not None)
    note_reading(roles.table, journal)
    return (
        model if label is None else model.deciding(label, 0.5 if threshold is None else threshold)
    )


def decision_rule(model: Model) -> str:
    """How a model turns probabilities into a class, in words."""
    if model.threshold is None:
        return "predicts the most probable class"
    return f"predicts {model.positive} from a probability of {model.threshold:.15g} up"


def show_fitted(model: Model, path: Path, journal: Journal, as_json: bool) -> None:
    """What `fit` prints."""
    summary = model.summary()
    if as_json:
        facts = {"model": model.name.lower(), "output": str(path), "features": model.schema.names}
        rule = {"positive": model.positive, "threshold": model.threshold}
        told = {"summary": summary, "notes": journal.notes, "seconds": journal.seconds}
        return show_json(facts | rule | told)
    text = str(replace(summary, warnings=()))  # type: ignore[type-var]
    lines = [
        *(f"Note: {note}" for note in journal.notes),
        f"Saved to {path}: it {decision_rule(model)}.",
    ]
    show(f"{text}\n\n" + "\n".join(map(printable, lines)))
