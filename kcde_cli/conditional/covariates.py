"""The x columns as users give them: to fit, and as new rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kcde_cli.arrays import Floats
from kcde_cli.data.variable import Variable, holds_booleans, holds_dates, labels_of
from kcde_cli.errors import InputError, unknown_name

MOST_COLUMNS = 200
# Text with more values than this is likely to be names or mistyped numbers, unless the values are
# mostly words, and have so many rows each on average.
_FEW_LABELS, _ROWS_A_LABEL = 20, 2


def name_of(column: object, default: str) -> str:
    """A pandas column's own name, if it has one."""
    name = getattr(column, "name", None)
    return default if name is None else str(name)


def text_levels(name: str, column: Any, advice: str) -> tuple[Any, ...] | None:
    """The levels of a column of text. None for any other, or if the text is all numbers."""
    levels = labels_of(column) or ()
    words = [level for level in levels if not is_number(level)]
    hardly_repeat = len(levels) * _ROWS_A_LABEL > np.size(column)
    if words and len(levels) > _FEW_LABELS and (hardly_repeat or 2 * len(words) < len(levels)):
        raise InputError(
            f"{Variable(name)} has {len(levels):,} different values in {np.size(column):,} rows, "
            f"and {words[0]!r} is no number. Write numbers as in 1234.5, and missing values as "
            f"None; or, if these are labels, {advice}"
        )
    return levels if words else None


def is_number(text: str) -> bool:
    """Whether Python reads the text as a number."""
    try:
        float(text)
    except ValueError:
        return False
    return True


def _as_array(x: Any) -> NDArray[Any]:
    """Rows that mix text and numbers keep their numbers, which NumPy would turn into text."""
    try:
        array = np.asanyarray(x)
    except ValueError:
        raise InputError("the rows of x differ in length") from None
    return np.asarray(x, dtype=object) if array.dtype.kind == "U" else array


def _has_names(x: Any) -> bool:
    return isinstance(x, Mapping) or hasattr(x, "columns")


def _from_records(x: Any) -> Any:
    """A DataFrame from a list of dicts or an array with named fields. Anything else stays."""
    fields = isinstance(x, np.ndarray) and x.dtype.names
    if fields or (isinstance(x, list | tuple) and x and isinstance(x[0], Mapping)):
        import pandas as pd

        return pd.DataFrame(x)
    return x


def named_columns(x: Any) -> dict[str, Any]:
    """The columns of a table, a dict or an n × d array, by name; or one column."""
    if _has_names(x := _from_records(x)):
        keys = list(getattr(x, "columns", x))
        names = list(map(str, keys))
        for name in {name for name in names if names.count(name) > 1}:
            raise InputError(f"x has two columns named {name!r}")
        return {str(key): x[key] for key in keys}
    if hasattr(x, "iloc") or hasattr(x, "categories"):
        return {name_of(x, "x"): x}
    array = _as_array(x)
    if array.ndim not in (1, 2):
        raise InputError(f"x must be one column or rows × columns, but has shape {array.shape}")
    if array.ndim == 1 or array.shape[1] == 1:
        return {name_of(x, "x"): array.ravel()}
    return {f"x{k}": column for k, column in enumerate(array.T, 1)}


def covariate(name: str, column: Any, alone: bool) -> Variable:
    """What a column holds. True and false are numbers if it is the only x, and else categories."""
    dtype = getattr(column, "dtype", None)
    if dtype is not None and hasattr(dtype, "categories"):
        return Variable(name, "ordered" if dtype.ordered else "category", tuple(dtype.categories))
    if holds_dates(column):
        return Variable(name, "date")
    if not alone and holds_booleans(column):
        return Variable(name, "category", (False, True))
    levels = text_levels(name, column, "make the column a pandas categorical")
    return Variable(name, "category" if levels else "number", levels)


@dataclass(frozen=True)
class NewRows:
    """Values of x at which a fit is asked for.

    Attributes:
        values: k × p, as kcde's numbers. NaN stands for a missing value or an unseen level.
        shape: that in which the user gave the k rows.
        unseen: k × p, the levels that the fit never saw, and None elsewhere.
    """

    values: Floats
    shape: tuple[int, ...]
    unseen: NDArray[Any]

    @staticmethod
    def of(x: Any, variables: Sequence[Variable]) -> "NewRows":
        """From a table or a dict, by column name; or from an array with the columns last."""
        columns = _matched(x, variables)
        pairs = [_encoded(*pair) for pair in zip(variables, columns, strict=True)]
        try:
            values, unseen = (
                np.stack(np.broadcast_arrays(*parts), axis=-1) for parts in zip(*pairs, strict=True)
            )
        except ValueError:
            raise InputError("the columns of x differ in length") from None
        flat = (-1, len(variables))
        return NewRows(values.reshape(flat), values.shape[:-1], unseen.reshape(flat))

    @property
    def blank(self) -> NDArray[np.bool_]:
        """The rows in which every value is missing."""
        return np.asarray((np.isnan(self.values) & ~self.unseen.astype(bool)).all(axis=1))


def _matched(x: Any, variables: Sequence[Variable]) -> list[Any]:
    """The user's column for each variable."""
    names = [variable.name for variable in variables]
    x = x.to_dict() if _is_named_row(x, names) else _from_records(x)
    if _has_names(x):
        columns = named_columns(x)
        unnamed = names in (["x"], [f"x{k + 1}" for k in range(len(names))])
        if unnamed and len(columns) == len(names) and not columns.keys() & set(names):
            return list(columns.values())
        for name in (name for name in names if name not in columns):
            others = [other for other in columns if other not in names]
            hint = f": {unknown_name('column', name, others)}" if others else ""
            raise InputError(f"the new rows have no column {name!r}, which the fit needs{hint}")
        return [columns[name] for name in names]
    if len(names) == 1:
        return [x]
    array = _as_array(x)
    if array.shape[-1:] != (len(names),):
        raise InputError(
            f"each new row needs {len(names)} values ({', '.join(names)}), "
            f"but x has shape {array.shape}"
        )
    return [array[..., k] for k in range(len(names))]


def _is_named_row(x: Any, names: list[str]) -> bool:
    """Whether x is a pandas Series whose index names columns, as that of `table.iloc[0]` does."""
    if not hasattr(x, "iloc") or x.ndim != 1:
        return False
    has_text = x.index.dtype.kind == "O"
    if len(names) == 1:
        return has_text and names[0] in x.index
    return has_text or set(names) <= set(map(str, x.index))


def _encoded(variable: Variable, column: Any) -> tuple[Floats, NDArray[Any]]:
    """A column's numbers, and its unseen levels as text."""
    if variable.levels is None:
        values = variable.encode(column)
        return values, np.full(values.shape, None)
    import pandas as pd

    given = np.asarray(column, dtype=object)
    values, unseen = variable.encode(given.ravel()), np.full(given.size, None)
    new = np.isnan(values) & pd.notna(given.ravel())
    unseen[new] = [repr(level) for level in given.ravel()[new].tolist()]
    return values.reshape(given.shape), unseen.reshape(given.shape)
