"""How much each x column matters to a fitted law, whichever selector made it."""

import numpy as np

from kcde_cli.arrays import Floats, Ints, Mask, generator
from kcde_cli.conditional.law import Law
from kcde_cli.data.sample import Sample
from kcde_cli.kernels.continuous import ConditionalKernel, Gaussian
from kcde_cli.kernels.levels import x_kernel

_ROWS = 200  # at which the law is moved
_LEVELS = np.array([0.1, 0.3, 0.5, 0.7, 0.9])
_NO_EFFECT = 0.02
# A kernel is flat if a row with another value typically keeps this share of its weight. The
# Gaussian does so from 1.2 standard deviations of its column.
_FLAT = 0.5


def _pairs(data: Sample) -> tuple[Floats, Floats]:
    """The x of some rows and, in each column, a different value from another row. All by weight."""
    rng, rows = generator(None), data.subset(data.standard_order)
    x = rows.given[_places(rows.weights, (np.arange(_ROWS) + 0.5) / _ROWS)]
    others, draws = x.copy(), rng.random(_ROWS)
    for k, column in enumerate(rows.given.T):
        values, totals, first = _totals(column, rows.weights)
        own = np.searchsorted(values, x[:, k]).clip(0, len(values) - 1)
        # The values lie end to end on a line, in the order of their first rows, each as long as its
        # share of the weight. A draw falls anywhere on that line but on the row's own value.
        in_line, shares = np.argsort(first), totals / totals.sum()
        own_start = np.cumsum(shares[in_line])[np.argsort(in_line)[own]] - shares[own]
        points = draws * (1 - shares[own])
        points += shares[own] * (points >= own_start)
        others[:, k] = values[in_line[_places(shares[in_line], points)]]
    return x, others


def _places(weights: Floats, points: Floats) -> Ints:
    """Which of the weights, laid end to end from 0 to 1, each point falls on."""
    return np.asarray(np.searchsorted(np.cumsum(weights[:-1]), points * weights.sum(), "right"))


def _totals(column: Floats, weights: Floats) -> tuple[Floats, Floats, Ints]:
    """A column's distinct values, the weight at each, and the first row of each."""
    known = ~np.isnan(column)
    values, first, place = np.unique(column[known], return_index=True, return_inverse=True)
    return values, np.bincount(place, weights[known]).astype(float), first


def effects(data: Sample, law: Law) -> Floats:
    """For each column, the mean change in the law when a row takes a different value there.

    The change is the largest in the CDF at five quantiles, or in the probability of a category.
    """
    x, others = _pairs(data)
    defined = law.reaches(x)
    x, others = x[defined], others[defined]
    rows = x.repeat(len(_LEVELS), axis=0)
    ys = None if law.kind == "category" else law.quantile(np.tile(_LEVELS, len(x)), rows)

    def probabilities(at: Floats) -> Floats:
        if ys is None:
            return law.shares(at)
        return law.cdf(ys, at.repeat(len(_LEVELS), axis=0)).reshape(len(at), -1)

    before, columns = probabilities(x), np.eye(x.shape[1], dtype=bool)
    changes = [np.abs(probabilities(np.where(k, others, x)) - before).max(axis=1) for k in columns]
    # A compact kernel that then reaches no row has changed the law entirely.
    return np.asarray(np.nan_to_num(changes, nan=1).mean(axis=1))


def smoothed_away(
    data: Sample, law: Law, kernel: ConditionalKernel, bandwidth: tuple[float, ...], effect: Floats
) -> Mask:
    """The columns that have no effect or, in the estimator (1.6), whose kernel is all but flat."""
    away = effect < _NO_EFFECT
    if law.local:
        x, others = _pairs(data)
        for k, variable in enumerate(data.variables[:-1]):
            one = x_kernel(variable, Gaussian())
            h = bandwidth[k] * (1 if variable.levels else kernel.sd)
            falls = one.log_density(x[:, k], others[:, k], h) - one.log_density(x[:, k], x[:, k], h)
            away[k] |= falls.mean() >= np.log(_FLAT)
    return np.asarray(away)


def typical(data: Sample) -> Floats:
    """Each x column's weighted median, which is a value that was seen; or its commonest level."""
    found = []
    for variable, column in zip(data.variables[:-1], data.given.T, strict=True):
        values, totals, _ = _totals(column, data.weights)
        middle = np.searchsorted(np.cumsum(totals), totals.sum() / 2)
        found.append(values[totals.argmax() if variable.kind == "category" else middle])
    return np.array(found)
