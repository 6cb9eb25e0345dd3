"""Class moments, discriminant and logistic models, saved models and the estimators.

Only `estimators` imports scikit-learn. The other modules take their rows from a `BatchSource`
(see `gpudisc.inputs.sources`), whose `fold(function)` makes one pass and adds up the results::

    source = as_source(X, y, sample_weight, counts)  # in memory, or on Dask
    moments = summarise(source, pooled=False)  # QDA needs pooled=False
    fit_lda(moments, Options(priors, shrinkage))
    fit_qda(moments, Options(priors, shrinkage, pooling=pooling))
    fit_logistic(source, l2, moments=moments)

Each fit gives a frozen `scoring.Model`, which an estimator keeps as `model_`, and which
`saved.save_model` writes as JSON.
"""
