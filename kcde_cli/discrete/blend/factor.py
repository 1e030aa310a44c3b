"""Margins made dependent through one normal factor z: nearly a Gaussian copula.

Given z the columns are independent, and a count's score s has likelihood N(z; a s, 1 − a²), where
a is the column's loading. On a grid of z this law is a sum of products.
"""

from collections.abc import Sequence

import numpy as np

from kcde_cli.arrays import Floats
from kcde_cli.discrete.blend.margins import CountMargin, Margin
from kcde_cli.discrete.blend.scale import moments
from kcde_cli.discrete.table import CellTable

NODES = np.linspace(-4, 4, 41)  # the factor's values
MAX_LOADING = 0.99  # beyond it, the nodes are too far apart
_FARTHEST = 5  # score: a row farther out would have no node near it


def one_factor(
    table: CellTable, margins: Sequence[Margin], n: int
) -> tuple[Floats, list[Floats]] | None:
    """The nodes' weights, and each column's law at each node (runs × nodes).

    None if the counts are no more correlated than chance makes them. Categories have no loading.
    """
    scores = [_scores(margin) for margin in margins]
    rows = np.array([s[runs] for s, runs in zip(scores, table.columns, strict=True)])
    correlations = rows * table.weights @ rows.T
    counted = np.count_nonzero(correlations.diagonal())
    np.fill_diagonal(correlations, 0)
    strengths, directions = np.linalg.eigh(correlations)
    strength, direction, chance = strengths[-1], directions[:, -1], 2 * (counted - 1) / n
    if counted < 2 or strength**2 <= chance:
        return None
    # The leading eigenvector, shrunk by the strength that chance alone would give it. The divisor
    # restores the diagonal, exactly so for two columns or for equal correlations.
    loadings = direction * np.sqrt((strength - chance / strength) / (1 - (direction**4).sum()))
    joints = []
    for margin, s, a in zip(margins, scores, loadings.clip(-MAX_LOADING, MAX_LOADING), strict=True):
        given = np.exp(-np.minimum((NODES - a * s[:, None]) ** 2 / (2 - 2 * a**2), 100))
        joints.append(given * (margin.laws[-1] / given.sum(axis=1))[:, None])
    totals = [joint.sum(axis=0) for joint in joints]
    return np.mean(totals, axis=0), [j / total for j, total in zip(joints, totals, strict=True)]


def _scores(margin: Margin) -> Floats:
    """Each run's score, of mean 0 and variance 1 in the sample. An outlier's is 0."""
    if not isinstance(margin, CountMargin):
        return np.zeros(len(margin.support))
    scores, inside = margin.scale.scores, margin.scale.inside
    shares = margin.shares * inside[margin.seen]
    mean, spread = moments(scores[margin.seen], shares / shares.sum())
    standard = np.where(inside & (spread > 1e-9), (scores - mean) / max(spread, 1e-9), 0)
    return np.asarray(standard.clip(-_FARTHEST, _FARTHEST))
