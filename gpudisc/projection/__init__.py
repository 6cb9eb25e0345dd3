"""Projection pursuit: the directions that tell classes apart where Fisher's does not.

After Aivazyan, Buchstaber, Enyukov and Meshalkin, Applied Statistics: Classification and
Dimensionality Reduction (1989), section 19.4. Only `estimator` imports scikit-learn::

    data = labelled.Labelled.read(X, y)
    result = pursuit.pursue(data, options.Options(index="overlap"), rng=0, backend="auto")
    result.components, result.index_values, result.transform(X), result.plot()
"""
