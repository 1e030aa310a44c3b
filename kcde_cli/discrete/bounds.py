"""The bounds that a user gives for columns of counts."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from kcde_cli.data.sample import Sample
from kcde_cli.data.variable import MAX_COUNT
from kcde_cli.errors import InputError, unknown_name
from kcde_cli.kernels.discrete import DiscreteKernel
from kcde_cli.kernels.support import CountBounds
from kcde_cli.kernels.truncated import TruncatedCounts


def with_bounds(
    data: Sample, kernels: Sequence[DiscreteKernel], bounds: Any
) -> list[DiscreteKernel]:
    """The kernels, each truncated to the bounds of its column if `bounds=` gives any."""
    names, result = [variable.name for variable in data.variables], list(kernels)
    if bounds is not None and not isinstance(bounds, Mapping):
        if len(names) > 1:
            raise InputError("bounds must map a column's name to its (low, high)")
        bounds = {names[0]: bounds}
    for name, ends in (bounds or {}).items():
        if name not in names:
            raise InputError(unknown_name("column", name, names))
        j = names.index(name)
        if not kernels[j].ordered:
            raise InputError(f"column {name!r} holds categories, which have levels, not bounds")
        limits, values = _limits(name, ends), data.values[:, j]
        if len(outside := values[values.clip(*limits) != values]):
            side, end = ("lower", limits[0]) if outside[0] < limits[0] else ("upper", limits[1])
            raise InputError(
                f"column {name!r}: the count {outside[0]:.0f} is beyond its {side} bound, {end}"
            )
        result[j] = TruncatedCounts(kernel=kernels[j], limits=limits)
    return result


def _limits(name: str, ends: Any) -> CountBounds:
    """Check a pair. An open lower end is 0, as no count is less."""
    pair = list(ends) if isinstance(ends, list | tuple) or np.ndim(ends) == 1 else []
    if len(pair) != 2:
        raise InputError(f"the bounds of {name!r} must be a pair (low, high), not {ends!r}")
    low = 0 if pair[0] in (None, -np.inf) else pair[0]
    high = None if pair[1] in (None, np.inf) else pair[1]
    for end in (low, low if high is None else high):
        if not (isinstance(end, Real) and 0 <= float(end) <= MAX_COUNT and end % 1 == 0):
            raise InputError(f"a bound of {name!r} must be a count (0, 1, 2, …), not {end!r}")
    if high is not None and low >= high:
        raise InputError(f"the lower bound of {name!r} must be below the upper, not {low}, {high}")
    return int(low), None if high is None else int(high)
