"""Which part of the data to show when the user does not say, and how to ask a fit for it."""

import math
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np

from kcde_cli.arrays import Floats
from kcde_cli.conditional.covariates import NewRows
from kcde_cli.conditional.fit import ConditionalFit
from kcde_cli.data.variable import Variable

_NAMED_VALUES = 8
_FEW_VALUES, _ROWS_A_VALUE = 25, 3  # such an x is shown only at its own values


def new_rows(codes: Floats) -> NewRows:
    """Rows of kcde's own numbers, with the columns last, in the form that a fit's methods take."""
    flat = codes.reshape(-1, codes.shape[-1])
    return NewRows(flat, codes.shape[:-1], np.full(flat.shape, None))


def y_values(fit: ConditionalFit, codes: Any) -> Any:
    """Values of y as a fit's methods take them: labels in place of their codes."""
    y = fit.data.variables[-1]
    return y.decode(np.asarray(codes)) if y.levels else codes


def exact(variable: Variable, code: float) -> str:
    """A label, a date, or a number with all of its digits."""
    return variable.shown(code) if variable.levels or variable.kind == "date" else f"{code:z.15g}"


def brief(variable: Variable, code: float) -> str:
    """The same, but a number is cut to six digits, or to its whole part."""
    if math.isnan(code):
        return "missing"
    if variable.levels or variable.kind == "date":
        return variable.shown(code)
    return exact(variable, round(code) if abs(code) >= 1e5 else float(f"{code:.6g}"))


def listed_values(
    fit: ConditionalFit, values: Mapping[int, float], cut: Callable[[str], str] = str
) -> str:
    """Values of x columns, as in "age = 40, sex = f". Of many, it names those that matter most."""
    xs, order = fit.data.variables, [k for k in by_effect(fit) if k in values]
    pairs = [
        f"{cut(xs[k].name)} = {cut(brief(xs[k], values[k]))}" for k in sorted(order[:_NAMED_VALUES])
    ]
    return ", ".join(pairs + [f"and {len(order) - len(pairs)} more"] * (len(pairs) < len(order)))


def seen(fit: ConditionalFit, k: int) -> Floats:
    """The values that the rows have in an x column, sorted."""
    column = fit.data.given[:, k]
    return np.sort(column[~np.isnan(column)])


def by_effect(fit: ConditionalFit) -> list[int]:
    """The positions of the x columns, with those that matter most first."""
    if len(fit.columns) == 1:
        return [0]
    return sorted(range(len(fit.columns)), key=lambda k: -fit.effects[fit.columns[k]])


def main_column(fit: ConditionalFit, taken: Collection[int | None] = ()) -> int:
    """The x to follow: the number or date that matters most, of those that are not `taken`."""
    xs, away = fit.data.variables, fit.smoothed_away if len(fit.columns) > 1 else ()
    return min(by_effect(fit), key=lambda k: (k in taken, xs[k].name in away, bool(xs[k].levels)))


def levels_to_show(fit: ConditionalFit, k: int, most: int) -> Floats:
    """The codes of a category's commonest levels, or of an ordered one's from end to end."""
    codes, rows = np.unique(seen(fit, k), return_counts=True)
    if fit.data.variables[k].kind == "ordered":
        return np.unique(codes[np.linspace(0, len(codes) - 1, most).round().astype(int)])
    return np.sort(codes[np.argsort(-rows, kind="stable")[:most]])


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


def quartiles_and_tails(fit: ConditionalFit, k: int) -> Floats:
    """Up to five round values of an x column: its quartiles, and one far into each tail."""
    x = seen(fit, k)
    quartiles = np.quantile(x, [0.25, 0.5, 0.75], method="nearest")
    return rounded(np.append(quartiles, central_range(x, 0.01)), fit, k)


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


def rounded(points: Floats, fit: ConditionalFit, k: int) -> Floats:
    """Observed values of x, with no more digits than keep them apart, and near and in the data."""
    x, points = seen(fit, k), np.unique(points)
    finest = np.fmin(fit.bandwidth[k] or np.nan, np.ptp(x) / 20)
    gaps = np.diff(points, prepend=-np.inf, append=np.inf)
    steps = np.minimum(np.minimum(gaps[1:], gaps[:-1]) / 2, finest)
    if steps.max() < 10 * steps.min():  # on an even scale, all get the same digits
        steps[:] = steps.min()
    if has_few_values(x):  # then readers know them, and only endless digits are cut
        steps /= 1000
    found = []
    for point, step in zip(points.tolist(), steps, strict=True):
        choices = (round(point, digits - math.floor(math.log10(step))) for digits in range(4))
        if fit.data.variables[k].kind == "date":
            choices = (day for day in [math.floor(point), math.ceil(point)] if step >= 1)
        found.append(next((c for c in choices if x[0] <= c <= x[-1]), point))
    return np.array([point + 0.0 for point in found])  # no −0
