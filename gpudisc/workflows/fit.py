"""The job of `fit`: one model fitted to a table of any length, a batch at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from typing import Any

import numpy as np

from gpudisc.errors import InputError, keyword, listed
from gpudisc.inputs.sources import Batch, BatchSource
from gpudisc.models.discriminant.lda import fit_lda
from gpudisc.models.discriminant.qda import fit_qda
from gpudisc.models.logistic.fit import fit_logistic
from gpudisc.models.moments import ClassSums, summarise
from gpudisc.models.options import Options
from gpudisc.models.scoring import Model
from gpudisc.tables.table import Table
from gpudisc.workflows.dataset import Batches
from gpudisc.workflows.journal import Journal
from gpudisc.workflows.options import ModelOptions
from gpudisc.workflows.roles import Roles, class_named, note_reading, positive_class

_CACHED_BYTES = 1 << 28  # a table under this size is read once, however many passes a fit makes


def fit(table: Table, options: ModelOptions, journal: Journal, client: Any = None) -> Model:
    """The model, with its threshold if the positive class is named or can be inferred.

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
        source: BatchSource = Batches(TableBatches(roles, advance, cache=kind == "logistic"))
        if client:
            from gpudisc.distributed.files import Files

            source = Files(client, roles, advance)
        moments = summarise(source, kind != "qda", options.backend)
        positive = None
        is_needed = options.positive is not None or options.threshold is not None
        with nullcontext() if is_needed else suppress(InputError):
            positive = positive_class(moments.classes, options.positive, roles.target)
        model = fit_model(kind, source, moments, options)
    note_reading(table, journal)
    if positive is not None:
        model = model.deciding(positive, options.probability)
    # `score` must read cells alike, or it would take -999 for a number and 45.2 for 45.2%.
    reading = table.reading.for_model(list(roles.numbers), roles.target)
    return replace(model, extras={"target": roles.target} | reading)


def fit_model(kind: str, source: BatchSource, moments: ClassSums, options: ModelOptions) -> Model:
    """That kind of model of the rows in `source`, whose moments are known."""
    if kind == "logistic":
        weighted, backend = options.weights is not None, options.backend
        return fit_logistic(source, options.l2, sandwich=weighted, backend=backend, moments=moments)
    priors = class_priors(options, moments.classes)
    if kind == "lda":
        return fit_lda(moments, Options(priors, options.shrinkage))
    return fit_qda(moments, Options(priors, options.shrinkage, pooling=options.pooling))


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
