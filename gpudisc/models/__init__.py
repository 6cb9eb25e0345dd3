"""Moments, Gaussian and logistic models, saved models and the scikit-learn estimators.

Only `estimators` imports scikit-learn. The rest is used like this.

Rows (`gpudisc.inputs.sources`). A `Source` has one method, `fold(function)`, which makes a pass
and sums `function(batch)`, giving None if there are no rows. The functions and sums all pickle,
and `inputs.blocks.total` adds sums, passing over None::

    source = Data(X, y, sample_weight=None, counts=None)  # array, frame or Arrow record batch
    source = as_source(X, y, sample_weight, counts)  # `Data`, or `Partitions` for Dask collections
    source = Stream(lambda: (Data(...) for batch in file))  # called once for each pass

Fitting. Moments merge with `+`, by label, column name and level::

    moments = moments.summarise(source, pooled=False, backend="auto")  # QDA needs pooled=False
    linear.fit_lda(moments, options.Options(priors, shrinkage, covariance, n_components=...))
    quadratic.fit_qda(moments, options.Options(priors, shrinkage, covariance, pooling))
    logistic.fit_logistic(source, l2, sandwich=<sample_weight given>, backend=..., moments=moments)

A fitted `Model` (`fitted`; an estimator's `model_`) is frozen. It has `name`, `classes`, `counts`,
`means`, `features`, `schema` (`names` and `levels` of the columns that it reads), `warnings` (also
issued while fitting) and `summary()`; LDA adds `scalings`, `explained` and `transform`::

    model.predict_proba(X, backend="auto", dtype="float64", unseen_as_baseline=False)
    model.predict_log_proba, .decision_function, .predict, .mahalanobis  # the same arguments
    model.decide(probabilities)  # places in `classes`, by the threshold if there is one
    model = dataclasses.replace(model.deciding(positive, threshold), extras={...})
    saved.save_model(model, path), saved.load_model(path)

X alone, as blocks of numbers (`gpudisc.inputs.features`)::

    features = as_features(X, schema=None)  # .rows, .names, .refuse_not_finite()
    design = features.read(slice(0, features.rows)).under(model.schema)
    design.block(slice(0, design.rows))  # a float array, not copied if X was one
    scoring.score_rows(X, schema, scorer, "raw", backend=...)  # any `Linear` or `Quadratic`
"""
