"""Which part of the data to show when the user does not say."""

import math
from dataclasses import replace

import numpy as np

from kcde_cli.arrays import Floats
from kcde_cli.conditional.fit import ConditionalFit
from kcde_cli.data.variable import Variable

_FEW_VALUES, _ROWS_A_VALUE = 25, 3  # such an x is shown only at its own values


def in_codes(fit: ConditionalFit) -> ConditionalFit:
    """The same fit, but it takes and gives kcde's own numbers for dates and labels."""
    return replace(fit, data=replace(fit.data, variables=(Variable("x"), Variable("y"))))


def exact(variable: Variable, code: float) -> str:
    """A label, a date, or a number with all of its digits."""
    return variable.shown(code) if variable.levels or variable.kind == "date" else f"{code:z.15g}"


def has_few_values(x: Floats) -> bool:
    """Whether x takes a few values again and again, as years of schooling do."""
    return len(np.unique(x)) <= min(_FEW_VALUES, len(x) / _ROWS_A_VALUE)


def frame(values: Floats, slack: float = 0) -> tuple[float, float]:
    """The range of the values, without outliers so far out that they would flatten a plot.

    Values within `slack` of the bulk are never outliers.
    """
    low, high = central_range(values, 0.04)
    reach = max(2 * (high - low), slack)
    kept = values[(values >= low - reach) & (values <= high + reach)] if reach else values
    return float(kept.min()), float(kept.max())


def quartiles_and_tails(fit: ConditionalFit) -> Floats:
    """Up to five round values: the quartiles of x, and one far into each tail."""
    quartiles = np.quantile(fit.data.x, [0.25, 0.5, 0.75], method="nearest")
    return rounded(np.append(quartiles, central_range(fit.data.x, 0.01)), fit)


def nearest(values: Floats, targets: Floats) -> Floats:
    """The value that is nearest to each target."""
    distinct = np.unique(values)
    return distinct[np.searchsorted(distinct[:-1] / 2 + distinct[1:] / 2, targets)]


def central_range(values: Floats, tail: float) -> tuple[float, float]:
    """The range without a share `tail` at each end, or without a few values in a small sample."""
    size = len(values)
    cut = max(int(tail * size), min(3, size // 8))
    low, high = np.partition(values, [cut, size - 1 - cut])[[cut, size - 1 - cut]]
    return float(low), float(high)


def rounded(points: Floats, fit: ConditionalFit) -> Floats:
    """Observed values of x, with no more digits than keep them apart, and near and in the data."""
    x, points = fit.data.x, np.unique(points)
    gaps = np.diff(points, prepend=-np.inf, append=np.inf)
    steps = np.minimum(np.minimum(gaps[1:], gaps[:-1]) / 2, min(fit.bandwidth[0], np.ptp(x) / 20))
    if steps.max() < 10 * steps.min():  # on an even scale, all get the same digits
        steps[:] = steps.min()
    if has_few_values(x):  # then readers know them, and only endless digits are cut
        steps /= 1000
    found = []
    for point, step in zip(points.tolist(), steps, strict=True):
        choices = (round(point, digits - math.floor(math.log10(step))) for digits in range(4))
        if fit.data.variables[0].kind == "date":
            choices = (day for day in [math.floor(point), math.ceil(point)] if step >= 1)
        found.append(next((c for c in choices if x[0] <= c <= x[-1]), point))
    return np.array([point + 0.0 for point in found])  # no −0
