"""The AUC of some of a sample's rows, as a term in a mean of AUCs."""

from collections.abc import Sequence

from gpudisc.backends.choice import choose
from gpudisc.inputs.arrays import Array, beside, namespace
from gpudisc.inputs.sample import Sample
from gpudisc.metrics.delong import influences


def subset_influence(
    sample: Sample, scores: Array, rows: Sequence[Array], lower: bool, backend: str
) -> tuple[float, list[Array]]:
    """The AUC of `rows[1]` against `rows[0]`, and their influences on it. No score is NaN."""
    xp, split = namespace(sample.codes), len(rows[0])
    both = xp.concatenate(list(rows))
    positive = xp.zeros_like(both, dtype=bool)
    positive[split:] = True
    weights = None if sample.weights is None else sample.weights.take(both)
    ranker = choose(backend, "rank", len(scores), scores)
    ordering = ranker.rank(scores[beside(both, scores)], positive, lower, True)
    placed = beside(ranker.placements(ordering, weights), both)
    parts = [None, None] if weights is None else [weights[:split], weights[split:]]
    return influences([placed[:split], placed[split:]], parts)
