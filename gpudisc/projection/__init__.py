"""Projection pursuit: the directions that tell classes apart where Fisher's does not.

After Aivazyan, Buchstaber, Enyukov and Meshalkin, Applied Statistics: Classification and
Dimensionality Reduction (1989), section 19.4. `indices` measures how well a direction separates
the classes, and `search` finds the best directions. Only `estimator` imports scikit-learn::

    result = pursue(LabelledRows.read(X, y), SearchOptions(index="overlap"), rng=0)
    result.components, result.index_values, result.transform(X), result.plot()
"""
