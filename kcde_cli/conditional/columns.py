"""From a user's x and y to a checked, sorted sample."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kcde_cli.arrays import Floats
from kcde_cli.data.sample import Sample
from kcde_cli.data.variable import Variable
from kcde_cli.errors import InputError

MAX_ROWS = 2_000_000
MIN_ROWS = 3
_LARGEST = 1e60  # fourth powers of ratios of such numbers still fit in a float


def sample_of(x: ArrayLike, y: ArrayLike) -> Sample:
    """From lists, arrays or pandas columns. Rows with a missing value are dropped."""
    variables = [_variable(x, "x"), _variable(y, "y")]
    xs, ys = map(_column, variables, (x, y))
    if len(xs) != len(ys):
        raise InputError(f"{variables[0]} has {len(xs)} values and {variables[1]} has {len(ys)}")
    if len(xs) > MAX_ROWS:
        raise InputError(f"{len(xs):,} rows are more than the limit of {MAX_ROWS:,}")
    indexes = [column.index for column in (x, y) if hasattr(column, "iloc")]  # type: ignore[union-attr]
    if len(indexes) == 2 and _same_labels_reordered(*indexes):
        raise InputError(f"{variables[0]} and {variables[1]} have their index in different orders")
    data = Sample.of(variables, [xs, ys], labels=indexes[0] if indexes else None).sorted()
    _check(data)
    return data


def _variable(column: object, default: str) -> Variable:
    name = getattr(column, "name", None)
    return Variable(default if name is None else str(name))


def _column(variable: Variable, given: ArrayLike) -> Floats:
    values = variable.encode(given)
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
            raise InputError(f"{variable} is constant: every value is {values[0]:g}")
        if np.ptp(values) < 1 / _LARGEST:
            raise InputError(f"{variable} varies by less than {1 / _LARGEST:g}; change its unit")
