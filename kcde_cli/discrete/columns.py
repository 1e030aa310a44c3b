"""From a user's rows to a Sample of counts and categories, with a kernel for each column."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from kcde_cli.arrays import Floats
from kcde_cli.data.sample import MIN_ROWS, Sample
from kcde_cli.data.variable import MAX_COUNT, Variable
from kcde_cli.discrete.registry import KERNELS
from kcde_cli.errors import InputError, unknown_name
from kcde_cli.kernels.discrete import DirDU, DiscreteKernel

MAX_COLUMNS = 50
_NUMERIC = {"integer", "floating", "mixed-integer-float", "decimal"}


def read_sample(
    rows: Any, kernel: Any, frequencies: Any, levels: Any
) -> tuple[Sample, list[DiscreteKernel]]:
    """Check and encode these arguments of `fit_pmf`."""
    frame = _as_frame(rows)
    names = list(frame.columns)
    weights = np.ones(len(frame)) if frequencies is None else _weights(frequencies, len(frame))
    _check_pairing(rows, frame.index, frequencies)
    complete = frame.notna().all(axis=1).to_numpy() & ~np.isnan(weights)
    if (n := weights[complete].sum()) < MIN_ROWS:
        raise InputError(f"a fit needs at least {MIN_ROWS} complete rows, not {n:.0f}")
    if not 1 <= (d := len(names)) <= MAX_COLUMNS:
        raise InputError(f"a fit takes 1 to {MAX_COLUMNS} columns, not {d:,}")
    choices = kernel if isinstance(kernel, list | tuple) else [kernel] * d
    if len(choices) != d:
        raise InputError(f"give one kernel, or one for each of the {d} columns, not {len(choices)}")

    declared, codes = _declared_levels(levels, names), np.full((d, len(frame)), np.nan)
    read = []
    for name, choice, column in zip(names, choices, codes, strict=True):
        values = frame[name][complete]
        read.append(_variable(values, choice, declared.get(name)))
        column[complete] = _encode(read[-1][0], values)
    variables, kernels = zip(*read, strict=True)
    return Sample.of(variables, codes, weights), list(kernels)


def _as_frame(rows: Any) -> pd.DataFrame:
    """A table of the rows. Columns without names are called x1, x2, …"""
    if isinstance(rows, pd.Series):
        rows = rows.to_frame()
    if isinstance(rows, list | tuple) and len({_length(row) for row in rows}) > 1:
        raise InputError("the rows differ in length")
    try:
        frame = pd.DataFrame(rows)
    except (TypeError, ValueError) as error:
        raise InputError(f"the rows must be n values or an n × d table: {error}") from None
    unnamed = list(frame.columns) == list(range(frame.shape[1]))
    names = [f"x{name + 1}" if unnamed else str(name) for name in frame.columns]
    if len(set(names)) < len(names):
        raise InputError(f"two columns have the same name, among {', '.join(names)}")
    return frame.set_axis(names, axis=1)


def _length(row: Any) -> int:
    return len(row) if isinstance(row, (list, tuple, np.ndarray)) else -1


def _weights(frequencies: Any, rows: int) -> Floats:
    """How often each row was seen; NaN where that is missing."""
    if np.shape(frequencies) != (rows,):
        raise InputError(f"give one frequency for each of the {rows} rows")
    given = pd.Series(frequencies)
    numbers = Variable("frequency", "count").encode(given)
    wrong = np.isnan(numbers) & given.notna().to_numpy()
    if wrong.any():
        raise InputError(f"a frequency must be a count (0, 1, 2, …), not {_first(given, wrong)!r}")
    if np.nansum(numbers) > MAX_COUNT:
        raise InputError(f"the frequencies add up to more than {MAX_COUNT:,}")
    return numbers


def _check_pairing(rows: Any, index: pd.Index, frequencies: Any) -> None:
    """Refuse to pair rows and frequencies by position where their labels say otherwise."""
    parts = rows.values() if isinstance(rows, Mapping) else [rows]
    labelled = any(isinstance(part, pd.Series | pd.DataFrame) for part in parts)
    if not (labelled and isinstance(frequencies, pd.Series)) or index.equals(frequencies.index):
        return
    if index.to_flat_index().isin(frequencies.index.to_flat_index()).any():
        raise InputError(
            "the rows and the frequencies have their index in different orders; give "
            "frequencies.loc[rows.index] to pair by label, or frequencies.to_numpy() by position"
        )


def _declared_levels(levels: Any, names: Sequence[str]) -> dict[str, tuple[Any, ...]]:
    """Check `levels=`: a mapping from columns' names, or the levels of the only column."""
    if levels is None:
        return {}
    if not isinstance(levels, Mapping):
        if len(names) > 1:
            raise InputError("levels must map a column's name to its levels")
        levels = {names[0]: levels}
    declared = {}
    for name, given in levels.items():
        if name not in names:
            raise InputError(unknown_name("column", name, names))
        if isinstance(given, str) or not isinstance(given, Iterable):
            raise InputError(f"the levels of {name!r} must be a list, not {given!r}")
        declared[name] = tuple(given)
        if len(set(declared[name])) < len(declared[name]):
            raise InputError(f"the levels of {name!r} name one level twice")
    return declared


def _variable(
    values: pd.Series, choice: Any, levels: tuple[Any, ...] | None
) -> tuple[Variable, DiscreteKernel]:
    """Decide whether a column holds counts or categories, and which kernel it gets."""
    name = str(values.name)
    numeric = pd.api.types.infer_dtype(values) in _NUMERIC and levels is None
    default = "binomial" if numeric else "dirdu"
    kernel = KERNELS.resolve(default if choice is None else choice)
    option = kernel.levels if isinstance(kernel, DirDU) else None
    if kernel.ordered and levels is not None:
        raise InputError(f"column {name!r} has levels, so it needs dirdu, not {kernel.name}")
    if kernel.ordered or (numeric and option not in (None, "observed")):
        return Variable(name, "count"), kernel
    levels = _levels_seen(values) if levels is None else levels
    if len(levels) < 2:
        raise InputError(
            f"column {name!r} has the one level {_first(values, values.notna())!r}; "
            "declare all its levels, or leave it out"
        )
    if isinstance(option, int) and option != len(levels):
        raise InputError(
            f"column {name!r} has {len(levels)} levels, not {option}; declare them by name"
        )
    if isinstance(kernel, DirDU):
        kernel = DirDU(levels=len(levels))
    return Variable(name, "category", levels), kernel


def _encode(variable: Variable, values: pd.Series) -> Floats:
    """The codes of values of which none is missing."""
    codes = variable.encode(values)
    if (wrong := np.isnan(codes)).any():
        problem = "is not a count (0, 1, 2, … up to 1e15); for categories, use the kernel dirdu"
        if variable.levels is not None:
            problem = "is not among its declared levels"
        raise InputError(f"column {variable.name!r}: {_first(values, wrong)!r} {problem}")
    return codes


def _levels_seen(values: pd.Series) -> tuple[Any, ...]:
    if isinstance(values.dtype, pd.CategoricalDtype):
        return tuple(values.cat.categories.tolist())
    seen = values.drop_duplicates().tolist()
    return tuple(sorted(seen, key=lambda v: (0, v) if isinstance(v, Real) else (1, str(v))))


def _first(values: pd.Series, where: Any) -> Any:
    return values[where].iloc[:1].tolist()[0]
