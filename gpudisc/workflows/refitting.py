"""`evaluate`'s models refitted in batches, for its folds and for its estimate of optimism."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from gpudisc.inputs.arrays import Array, to_device_of
from gpudisc.inputs.features import as_features
from gpudisc.models.moments import summarise
from gpudisc.models.scoring import Model
from gpudisc.validation.refits import Learner, Refits
from gpudisc.validation.rows import Rows
from gpudisc.workflows.dataset import Dataset, features_of
from gpudisc.workflows.fit import discriminant_options, fit_model, treatment
from gpudisc.workflows.options import ModelOptions
from gpudisc.workflows.screening import useless_columns


@dataclass(frozen=True, kw_only=True)
class CommandRefits(Refits):
    """Refits whose single fit is the command's: it drops constant columns and regularises QDA."""

    data: Dataset
    options: ModelOptions
    events: set[str] = field(default_factory=set)  # "regularised" and "unconverged", in any fit

    def fitted(self, problem: int, rows: Array, labels: Array, counts: Array | None) -> Model:
        rows, counts = (to_device_of(self.data.labels.codes, own) for own in (rows, counts))
        train, kind = replace(self.data.take(rows), counts=counts), self.learner.name.lower()
        features = list(train.columns)
        while True:
            source = train.source(features)
            moments = summarise(
                source, kind != "qda", self.rows.backend, treatment=self.rows.treatment
            )
            if not (constant := useless_columns(moments, False)):
                break
            features = [name for name in features if name not in constant]
        model = fit_model(kind, source, moments, self.options)
        if "regularised" in model.extras:
            self.events.add("regularised")
        if not getattr(model, "converged", True):
            self.events.add("unconverged")
        return model


@contextmanager
def refits_of(
    model: Model, data: Dataset, options: ModelOptions, fits: int
) -> Iterator[CommandRefits]:
    """For about so many `fits` of that kind of model, with its columns, to the rows of `data`."""
    data = replace(data, columns={name: data.columns[name] for name in model.schema.column_names})
    classes, design = data.labels.classes, data.design(list(data.columns))
    learner = Learner("Logistic", l2=options.l2, treatment=treatment(options))
    if model.name != "Logistic":
        given = discriminant_options(options, classes, options.pooling, options.shrinkage)
        learner = Learner(model.name, given, treatment=learner.treatment)
    rows = Rows(
        features=as_features(features_of(design), gaps=True),
        stack=None,
        classes=classes,
        labels=data.labels.codes,
        sampling=data.weights,
        counts=data.counts,
        clusters=data.clusters,
        treatment=learner.treatment,
        backend=options.backend,
    )
    with Refits.planned(learner, rows, fits) as planned:
        yield CommandRefits(**vars(planned), data=data, options=options)
