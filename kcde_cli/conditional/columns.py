"""From a user's x and y to a checked, sorted sample."""

from dataclasses import replace
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from kcde_cli.arrays import Floats
from kcde_cli.data.sample import MAX_ROWS, MIN_ROWS, Sample
from kcde_cli.data.variable import Kind, Variable, holds_dates, is_count, labels_of
from kcde_cli.errors import InputError, unknown_name

MOST_LEVELS = 1000
Y_TYPES = ("continuous", "count", "category")
# Text with more values than this is likely to be names or mistyped numbers, unless the values are
# mostly words, and have so many rows each on average.
_FEW_LABELS, _ROWS_A_LABEL = 20, 2
_LARGEST = 1e60  # fourth powers of ratios of such numbers still fit in a float


def sample_of(x: ArrayLike, y: ArrayLike, bounds: Any = None, y_type: str | None = None) -> Sample:
    """From lists, arrays or pandas columns. Rows with a missing value are dropped."""
    variables = [
        Variable(_name(x, "x"), "date" if holds_dates(x) else "number"),
        _response(y, y_type),
    ]
    variables[1] = replace(variables[1], bounds=_stated(bounds, variables[1]))
    xs, ys = _column(variables[0], x), _column(variables[1], y)
    if len(xs) != len(ys):
        raise InputError(f"{variables[0]} has {len(xs)} values and {variables[1]} has {len(ys)}")
    if len(xs) > MAX_ROWS:
        raise InputError(f"{len(xs):,} rows are more than the limit of {MAX_ROWS:,}")
    indexes = [column.index for column in (x, y) if hasattr(column, "iloc")]  # type: ignore[union-attr]
    if len(indexes) == 2 and _same_labels_reordered(*indexes):
        raise InputError(f"{variables[0]} and {variables[1]} have their index in different orders")
    data = Sample.of(variables, [xs, ys], labels=indexes[0] if indexes else None).sorted()
    _check(data)
    _check_response(data)
    return data


def _name(column: object, default: str) -> str:
    name = getattr(column, "name", None)
    return default if name is None else str(name)


def _response(y: Any, y_type: str | None) -> Variable:
    """Text is a category, unless it is all numbers. Numbers stay so, even as codes of levels."""
    if y_type is not None and y_type not in Y_TYPES:
        raise InputError(unknown_name("y type", y_type, Y_TYPES))
    name, levels = _name(y, "y"), labels_of(y)
    if levels is not None and y_type == "category":
        return Variable(name, "category", levels)
    words = [level for level in levels or () if not _is_number(level)]
    if levels is None or not words:
        return Variable(name, cast(Kind, y_type or "number"))
    if y_type is not None:
        raise InputError(
            f"{Variable(name)} holds labels such as {words[0]!r}, so it is no {y_type} y"
        )
    hardly_repeat = len(levels) * _ROWS_A_LABEL > np.size(y)
    mostly_numbers = 2 * len(words) < len(levels)
    if len(levels) > _FEW_LABELS and (hardly_repeat or mostly_numbers):
        raise InputError(
            f"{Variable(name)} has {len(levels):,} different values in {np.size(y):,} rows, and "
            f"{words[0]!r} is no number. Write numbers as in 1234.5, and missing values as None; "
            'or, if these are labels, give y_type="category"'
        )
    return Variable(name, "category", levels)


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def _stated(bounds: Any, variable: Variable) -> tuple[float, float] | None:
    if bounds is None:
        return None
    if variable.kind == "category":
        raise InputError("a category has no bounds")
    try:
        low, high = (
            end if given is None else float(given)
            for given, end in zip(bounds, (-np.inf, np.inf), strict=True)
        )
    except (TypeError, ValueError):
        raise InputError(f"bounds must be two numbers or None, not {bounds!r}") from None
    if not low < high:
        raise InputError(f"the lower bound must be under the upper one, not ({low:g}, {high:g})")
    return low, high


def _column(variable: Variable, given: ArrayLike) -> Floats:
    plain = variable if variable.levels or variable.kind == "date" else Variable(variable.name)
    values = plain.encode_shaped(given)
    if values.ndim != 1 and values.shape[1:] != (1,):
        raise InputError(f"{variable} must be one column of numbers, but has shape {values.shape}")
    return values.ravel()


def _same_labels_reordered(first: Any, second: Any) -> bool:
    """Pairing by position would then be wrong. Shifted indexes, as in a lag, are fine."""
    return not first.equals(second) and bool(first.sort_values().equals(second.sort_values()))


def _check(data: Sample) -> None:
    if data.n < MIN_ROWS:
        raise InputError(f"a fit needs at least {MIN_ROWS} complete rows, and there are {data.n}")
    for variable, values in zip(data.variables, data.values.T, strict=True):
        worst = int(np.abs(values).argmax())
        if abs(values[worst]) > _LARGEST:
            raise InputError(
                f"{variable} is {values[worst]:g} at {data.row_name(worst)}; "
                f"values must be finite and within ±{_LARGEST:g}"
            )
        if np.ptp(values) <= 16 * np.spacing(abs(values[worst])):  # rounding errors alone
            raise InputError(f"{variable} is constant: every value is {variable.shown(values[0])}")
        if np.ptp(values) < 1 / _LARGEST:
            raise InputError(f"{variable} varies by less than {1 / _LARGEST:g}; change its unit")


def _check_response(data: Sample) -> None:
    """y must be what the user says that it is."""
    variable, (low, high) = data.variables[-1], data.variables[-1].bounds or (-np.inf, np.inf)
    faults = {f"outside its bounds [{low:g}, {high:g}]": (data.y < low) | (data.y > high)}
    if variable.kind == "count":
        faults["no count (0, 1, 2, …)"] = ~is_count(data.y)
    for fault, rows in faults.items():
        if rows.any():
            row = int(np.flatnonzero(rows)[data.order[rows].argmin()])
            raise InputError(
                f"{variable} is {data.y[row]:g} at {data.row_name(row)}, which is {fault}"
            )
    if variable.kind == "category" and (count := len(np.unique(data.y))) > MOST_LEVELS:
        raise InputError(f"{variable} has {count:,} categories, and the limit is {MOST_LEVELS:,}")
