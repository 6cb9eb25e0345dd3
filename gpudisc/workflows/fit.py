"""The job of `fit`: one model fitted to a table of any length, a batch at a time."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from gpudisc.errors import InputError, Message, Refusals, keyword, listed, quoted, warn
from gpudisc.inputs.sources import Batch, BatchSource
from gpudisc.models.covariance import Leak
from gpudisc.models.discriminant.lda import fit_lda
from gpudisc.models.discriminant.qda import fit_qda
from gpudisc.models.logistic.fit import fit_logistic
from gpudisc.models.moments import ClassSums, summarise
from gpudisc.models.options import Options, Treatment
from gpudisc.models.scoring import Model
from gpudisc.tables.table import Table
from gpudisc.workflows.dataset import Batches
from gpudisc.workflows.journal import Journal
from gpudisc.workflows.options import ModelOptions
from gpudisc.workflows.regularisation import loosened, regularisation_note, regularised_qda
from gpudisc.workflows.roles import (
    Roles,
    class_named,
    note_gaps,
    note_left_out,
    note_reading,
    positive_class,
)
from gpudisc.workflows.screening import TOO_MANY_LEVELS, useless_columns, with_second_look

_CACHED_BYTES = 1 << 28  # a table under this size is read once, however many passes a fit makes
_COLUMNS_OF_A_RULE = 3  # fewer that tell the class exactly are taken for a leak


def fit(table: Table, options: ModelOptions, journal: Journal, client: Any = None) -> Model:
    """The model, with its threshold if there is a positive class.

    With a Dask `client`, its workers read the table's files.
    """
    kind, *others = options.model_names() or ["lda"]
    if others or len(options.features) > 1:
        raise InputError(
            f"fit saves one model. Give one {keyword('model')} and one list of "
            f"{keyword('features')}."
        )
    if unused := options.unused_by([kind]):
        raise InputError(f"{unused[0]} Leave it out, or change {keyword('model')}.")
    roles = Roles.assign(table, options).with_features(options, journal)
    with journal.step("fit") as advance:

        def summed(roles: Roles) -> tuple[BatchSource, ClassSums]:
            source: BatchSource = Batches(TableBatches(roles, advance, cache=kind == "logistic"))
            if client:
                from gpudisc.distributed.files import Files

                source = Files(client, roles, advance)
            return source, summarise(
                source, kind != "qda", options.backend, treatment=treatment(options)
            )

        check = partial(check_options, options=replace(options, target=roles.target))
        roles, (source, moments) = with_second_look(summed, roles, check, journal)
        check(moments.classes)
        # LDA and logistic regression ignore a constant column, which saves a pass.
        useless = useless_columns(moments, roles.is_default)
        if useless and (kind == "qda" or TOO_MANY_LEVELS in useless.values()):
            note_left_out(useless, journal)
            source, moments = summed(roles := roles.without(useless))
        model = fit_model(kind, source, moments, options)
    note_reading(table, journal)
    note_gaps(table.tally.gaps, journal)
    note_model(kind, model, journal)
    sizes = moments.sums.weight
    positive = chosen_positive(
        moments.classes, sizes, replace(options, target=roles.target), journal
    )
    if positive is not None:
        model = model.deciding(positive, options.probability)
    # `score` must read cells alike, or it would take -999 for a number and 45.2 for 45.2%.
    reading = table.reading.for_model(list(roles.numbers), roles.target)
    return replace(model, extras=model.extras | {"target": roles.target} | reading)


def fit_model(kind: str, source: BatchSource, moments: ClassSums, options: ModelOptions) -> Model:
    """That kind of model of the rows in `source`, whose moments are known."""
    try:
        return _fit(kind, source, moments, options)
    except Leak as leak:
        # Levels of many columns can tell the class by a true rule, as those of mushrooms do.
        schema = moments.coded.schema
        columns = {schema.keys[place][0] for place in leak.combination}
        if len(columns) < _COLUMNS_OF_A_RULE or not all(schema.levels[j] for j in columns):
            raise
    model = _fit(kind, source, loosened(moments), replace(options, l2=options.l2 or 1.0))
    message = Message(
        f"The levels of {listed(schema.column_names[j] for j in sorted(columns))} together tell "
        "the class of every training row, so the fit is slightly regularised. Check that none "
        "was derived from the target."
    )
    warn(message)
    return replace(model, warnings=(*model.warnings, message))


def _fit(kind: str, source: BatchSource, moments: ClassSums, options: ModelOptions) -> Model:
    if kind == "logistic":
        weighted, backend = options.weights is not None, options.backend
        return fit_logistic(source, options.l2, sandwich=weighted, backend=backend, moments=moments)
    options_at = partial(discriminant_options, options)
    if kind == "lda":
        return fit_lda(moments, options_at(moments.classes, 0.0, options.shrinkage))
    try:
        return fit_qda(moments, options_at(moments.classes, options.pooling, options.shrinkage))
    except InputError:
        if None not in (options.pooling, options.shrinkage):
            raise
    return regularised_qda(
        source, moments, options_at, options.pooling, options.shrinkage, options.backend
    )


def discriminant_options(
    options: ModelOptions, classes: np.ndarray, pooling: float | None, shrinkage: Any
) -> Options:
    return Options(class_priors(options, classes), shrinkage or 0.0, pooling=pooling or 0.0)


def treatment(options: ModelOptions) -> Treatment:
    """What the commands' models do with gaps and rare levels."""
    return Treatment("indicator", options.rare)


def note_model(name: str, model: Model, journal: Journal) -> None:
    """Note the levels that a fit merged, and how it was regularised."""
    schema, merged = model.schema, Counter(column for column, _ in model.schema.merged)
    # A lone rare level only changes its name.
    if columns := [schema.column_names[j] for j in sorted(merged) if merged[j] > 1]:
        journal.note(
            f"Levels with under {model.parameters['rare']} training rows are merged into one, in "
            f"{listed(columns, 20)}."
        )
    if "regularised" in model.extras:
        journal.note(regularisation_note(name, model))


def check_options(classes: np.ndarray, options: ModelOptions) -> None:
    """Refuse, together, the options that do not suit those classes."""
    refusals = Refusals()
    with refusals.collected():
        chosen_positive(classes, np.ones(len(classes)), options, Journal())
    with refusals.collected():
        class_priors(options, classes)
    refusals.raise_any()


def chosen_positive(
    classes: np.ndarray, sizes: np.ndarray, options: ModelOptions, journal: Journal
) -> Any:
    """The positive class, or None if several classes are compared with each other.

    Of two whose labels do not tell, it is the rarer by `sizes`, unless a threshold depends on it.
    """
    decides = options.threshold is not None or getattr(options, "costs", None)
    if len(classes) != 2 and options.positive is None:
        if decides and len(classes) > 2:
            raise InputError(
                f"A threshold or cost is for one of the classes {listed(classes.tolist())}. "
                f"Name it with {keyword('positive')}."
            )
        return None
    with nullcontext() if decides or options.positive is not None else suppress(InputError):
        return positive_class(classes, options.positive, options.target)
    label = classes.tolist()[int(sizes[1] <= sizes[0])]
    which = "second of two equal classes" if sizes[0] == sizes[1] else "rarer class"
    journal.note(f"The labels do not tell which is positive, so the {which} is: {quoted(label)}.")
    return label


def class_priors(options: ModelOptions, classes: np.ndarray) -> Sequence[float] | None:
    """The priors that were given, in the order of `classes`."""
    priors = options.priors
    if isinstance(priors, str):
        return [1 / len(classes)] * len(classes)
    if isinstance(priors, Mapping):
        places = {class_named(label, classes, "priors"): p for label, p in priors.items()}
        priors = [places[place] for place in sorted(places)]
    if priors is not None and len(priors) != len(classes):
        raise InputError(
            f"{keyword('priors')} needs one number for each of {listed(classes.tolist())}."
        )
    return priors


class TableBatches:
    """Each call gives all the batches of a table. With `cache`, a small table is read only once."""

    def __init__(self, roles: Roles, advance: Callable[[float], None], cache: bool) -> None:
        self.roles, self.advance = roles, advance
        self.room = _CACHED_BYTES if cache else 0
        self.cached: list[Batch] = []

    def __call__(self) -> Iterator[Batch]:
        if self.cached:
            yield from self.cached
            return
        roles, cached = self.roles, list[Batch]()
        for rows in filter(len, roles.table.batches(roles.request())):
            roles.check_classes(rows, roles.table)
            batch = roles.dataset(rows).batch(roles.feature_sets[0])
            self.room -= 8 * len(rows) * (len(rows.numbers) + len(rows.labels))
            cached = [*cached, batch] if self.room > 0 else []
            self.advance(rows.progress)
            yield batch
        self.cached = cached
