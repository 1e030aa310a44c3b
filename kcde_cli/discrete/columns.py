"""Users' rows as columns of whole numbers: counts as they are, categories by their codes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kcde_cli.arrays import Floats, Ints
from kcde_cli.data.variable import MAX_COUNT
from kcde_cli.errors import InputError, unknown_name
from kcde_cli.kernels.discrete import Binomial, DirDU, DiscreteKernel

_NUMERIC = {"integer", "floating", "mixed-integer-float", "decimal"}


@dataclass(frozen=True)
class Column:
    name: str
    kernel: DiscreteKernel
    levels: tuple[Any, ...] | None = None  # of categories, in the order of their codes

    def encode(self, values: pd.Series) -> Ints:
        """The code of each value; −1 for one that the column cannot hold."""
        if self.levels is not None:
            places, found = pd.factorize(values, use_na_sentinel=False)
            codes = {level: code for code, level in enumerate(self.levels)}
            return np.asarray(np.take([codes.get(value, -1) for value in found], places), np.int64)
        numbers = _numbers(values)
        return np.where(_is_count(numbers), numbers, -1).astype(np.int64)

    def decode(self, codes: Ints) -> NDArray[Any]:
        return codes if self.levels is None else np.asarray(pd.Series(self.levels))[codes]


def as_frame(rows: Any) -> pd.DataFrame:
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


def as_frequencies(frequencies: Any, rows: int) -> Floats:
    """How often each row was seen; NaN where that is missing."""
    if np.shape(frequencies) != (rows,):
        raise InputError(f"give one frequency for each of the {rows} rows")
    given = pd.Series(frequencies)
    numbers = _numbers(given)
    wrong = ~_is_count(numbers) & given.notna().to_numpy()
    if wrong.any():
        raise InputError(f"a frequency must be a count (0, 1, 2, …), not {_first(given, wrong)!r}")
    if np.nansum(numbers) > MAX_COUNT:
        raise InputError(f"the frequencies add up to more than {MAX_COUNT:,}")
    return numbers


def declared_levels(levels: Any, names: Sequence[str]) -> dict[str, tuple[Any, ...]]:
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


def read_column(
    values: pd.Series, kernel: DiscreteKernel | None, levels: tuple[Any, ...] | None
) -> tuple[Column, Ints]:
    """Decide whether a column holds counts or categories, and encode it. None is missing."""
    name = str(values.name)
    numeric = pd.api.types.infer_dtype(values) in _NUMERIC
    kernel = kernel or (Binomial() if numeric and levels is None else DirDU())
    option = kernel.levels if isinstance(kernel, DirDU) else None
    if kernel.ordered and levels is not None:
        raise InputError(f"column {name!r} has levels, so it needs dirdu, not {kernel.name}")
    if kernel.ordered or (numeric and levels is None and option not in (None, "observed")):
        column = Column(name, kernel)
        problem = "is not a count (0, 1, 2, … up to 1e15); for categories, use the kernel dirdu"
    else:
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
        column, problem = Column(name, kernel, levels), "is not among its declared levels"
    codes = column.encode(values)
    if (codes < 0).any():
        raise InputError(f"column {name!r}: {_first(values, codes < 0)!r} {problem}")
    return column, codes


def _levels_seen(values: pd.Series) -> tuple[Any, ...]:
    if isinstance(values.dtype, pd.CategoricalDtype):
        return tuple(values.cat.categories.tolist())
    seen = values.drop_duplicates().tolist()
    return tuple(sorted(seen, key=lambda v: (0, v) if isinstance(v, Real) else (1, str(v))))


def _numbers(values: pd.Series) -> Floats:
    if values.dtype.kind in "mMc":  # dates and complex numbers would convert, wrongly
        return np.full(len(values), np.nan)
    return np.asarray(pd.to_numeric(values, errors="coerce").to_numpy(float, na_value=np.nan))


def _is_count(numbers: Floats) -> NDArray[np.bool_]:
    return np.asarray((numbers >= 0) & (numbers <= MAX_COUNT) & (np.floor(numbers) == numbers))


def _first(values: pd.Series, where: Any) -> Any:
    return values[where].iloc[:1].tolist()[0]
