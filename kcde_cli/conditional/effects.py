"""How much each x column matters to a fitted law, whichever selector made it."""

import numpy as np

from kcde_cli.arrays import Floats, Mask, generator
from kcde_cli.conditional.law import Law
from kcde_cli.data.sample import Sample
from kcde_cli.kernels.continuous import ConditionalKernel
from kcde_cli.kernels.levels import x_kernel

_ROWS = 200  # at which the law is moved
_LEVELS = np.array([0.1, 0.3, 0.5, 0.7, 0.9])
_NO_EFFECT = 0.02
# A kernel is flat if, alone, it leaves this share of the rows' effective number. The Gaussian does
# so at about 1.2 standard deviations of a normal column.
_FLAT = 0.8


def _pairs(data: Sample) -> tuple[Floats, Floats]:
    """The x of some rows, and of as many others. They are drawn by weight, in the order of y."""
    by_y = np.argsort(data.y, kind="stable")
    chances = data.weights[by_y] / data.weights.sum()
    first, second = data.given[by_y[generator(None).choice(len(by_y), (2, _ROWS), p=chances)]]
    return first, second


def effects(data: Sample, law: Law) -> Floats:
    """For each column, the mean change in the law when a row takes another row's value there.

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
            logs = x_kernel(variable, kernel).log_density(x[:, k, None], others[:, k], bandwidth[k])
            weights = np.exp(logs - logs.max())
            away[k] |= weights.mean() ** 2 >= _FLAT * np.mean(weights**2)
    return np.asarray(away)


def typical(data: Sample) -> Floats:
    """Each x column's weighted median, which is a value that was seen; or its commonest level."""
    found = []
    for variable, column in zip(data.variables[:-1], data.given.T, strict=True):
        known = ~np.isnan(column)
        values, place = np.unique(column[known], return_inverse=True)
        totals = np.bincount(place, data.weights[known])
        middle = np.searchsorted(np.cumsum(totals), totals.sum() / 2)
        found.append(values[totals.argmax() if variable.kind == "category" else middle])
    return np.array(found)
