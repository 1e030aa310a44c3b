"""One column of a user's data: what kind of values it holds, and how they become numbers."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from kcde_cli.arrays import Floats, Mask
from kcde_cli.errors import InputError, unknown_name

MAX_COUNT = 10**15  # floats hold every whole number up to here
_MS_A_DAY = 86_400_000

# A y that is a "number" is one of the next three, and it is left to the estimator to say which.
Kind = Literal["number", "continuous", "count", "category", "ordered", "date"]


@dataclass(frozen=True)
class Variable:
    """A named, typed column.

    Inside kcde every column is an array of floats. A category is its level's place in `levels`,
    and a date is the days since 1970, in UTC if it has a time zone.
    """

    name: str
    kind: Kind = "number"
    levels: tuple[Any, ...] | None = None
    bounds: tuple[float, float] | None = None  # if the user states them; an open end is infinite

    def __str__(self) -> str:
        """What a message calls the column."""
        return self.name if self.name in ("x", "y") else f"column {self.name!r}"

    @property
    def discrete(self) -> bool:
        """Whether the column is stated to be a count or a category, ordered or not."""
        return self.kind in ("count", "category", "ordered")

    def encode(self, values: Any) -> Floats:
        """The values as floats, with NaN for one that is missing or that the column cannot hold."""
        if self.kind in ("number", "continuous"):
            return self._real_numbers(values)
        import pandas as pd  # here, as a study's workers never need it

        if self.kind == "date":
            return self._days(values)
        values = pd.Series(values)
        if self.levels is not None:
            places, found = pd.factorize(values, use_na_sentinel=False)
            codes = {level: float(code) for code, level in enumerate(self.levels)}
            return np.asarray(np.take([codes.get(v, np.nan) for v in found], places), float)
        if values.dtype.kind in "mMc":  # dates and complex numbers would convert, wrongly
            return np.full(len(values), np.nan)
        numbers = pd.to_numeric(values, errors="coerce").to_numpy(float, na_value=np.nan)
        return np.where(is_count(numbers), numbers, np.nan)

    def encode_shaped(self, values: Any) -> Floats:
        """The same for an array of any shape, or one value. An unknown level is an error."""
        if self.levels is None:
            return self.encode(values)
        import pandas as pd

        given = np.asarray(values, dtype=object)
        codes = self.encode(given.ravel())
        for unknown in given.ravel()[np.isnan(codes) & pd.notna(given.ravel())][:1]:
            raise InputError(unknown_name(f"level of {self}", unknown, map(str, self.levels)))
        return codes.reshape(given.shape)

    def shown(self, code: float) -> str:
        """One value, as a message or a table gives it."""
        if self.kind == "date":
            return str(np.datetime_as_string(self.decode(np.array(code)), unit="auto"))
        return f"{code:.10g}" if self.levels is None else str(self.levels[int(code)])

    def decode(self, codes: NDArray[Any]) -> NDArray[Any]:
        """From kcde's numbers back to the user's values."""
        if self.kind == "date":
            return np.asarray(np.rint(codes * _MS_A_DAY).astype("datetime64[ms]"))
        if self.levels is None:
            return codes.astype(np.int64) if self.kind == "count" else codes
        import pandas as pd

        return np.asarray(pd.Series(self.levels))[codes.astype(np.int64)]

    def decode_missing(self, codes: Floats) -> NDArray[Any]:
        """The same where some may be NaN. A missing level becomes None."""
        if self.levels is None:
            return self.decode(codes) if self.kind == "date" else codes
        labels = np.array([*self.levels, None], dtype=object)
        return np.asarray(labels[np.nan_to_num(codes, nan=-1).astype(np.int64)], dtype=object)

    def _days(self, values: Any) -> Floats:
        import pandas as pd

        given = np.asarray(values)
        try:
            if given.dtype.kind in "biuf" and not np.isnan(given).all():
                raise TypeError("it is given plain numbers")
            flat = pd.Index(given.ravel())
            dates = (
                flat.to_timestamp()
                if isinstance(flat, pd.PeriodIndex)
                else pd.to_datetime(flat, format="ISO8601", utc=True)
            )
        except (TypeError, ValueError) as error:
            cause = str(error).partition(". You might")[0]
            raise InputError(f"{self} takes dates, such as 2020-01-31: {cause}") from None
        ticks = dates.tz_localize(None).to_numpy("datetime64[ms]")
        return np.where(np.isnat(ticks), np.nan, ticks.astype(np.int64) / _MS_A_DAY).reshape(
            given.shape
        )

    def _real_numbers(self, values: Any) -> Floats:
        try:
            if (kind := np.asarray(values).dtype.kind) in "mMc":
                raise TypeError("it holds dates, durations or complex numbers")
            if hasattr(values, "iloc"):
                values = values.to_numpy(dtype=float, na_value=np.nan)
            elif kind == "O":  # pandas' NA is no float
                import pandas as pd

                given: NDArray[Any] = np.ma.array(values, dtype=object).filled(np.nan)
                values = np.where(pd.isna(given), np.nan, given)
            return np.asarray(np.ma.filled(np.asanyarray(values, dtype=float), np.nan))
        except (TypeError, ValueError) as error:
            raise InputError(f"{self} must hold real numbers: {error}") from None


def is_count(numbers: Floats) -> Mask:
    """Which numbers are whole, and from 0 to MAX_COUNT."""
    return np.asarray((numbers >= 0) & (numbers <= MAX_COUNT) & (np.floor(numbers) == numbers))


def holds_dates(values: Any) -> bool:
    """Whether a column holds NumPy's, pandas' or Python's dates."""
    given = np.asarray(values)
    if given.dtype != object:
        return bool(given.dtype.kind == "M")
    from pandas.api.types import infer_dtype

    return infer_dtype(given.ravel()) in ("datetime", "datetime64", "date", "period")


def holds_booleans(values: Any) -> bool:
    """Whether a column holds only true and false, apart from missing values."""
    given = np.asarray(values)
    if given.dtype != object:
        return bool(given.dtype == bool)
    import pandas as pd

    return bool(pd.api.types.infer_dtype(given[pd.notna(given)]) == "boolean")


def labels_of(values: Any) -> tuple[Any, ...] | None:
    """The levels of a column of text, in a pandas categorical's order or sorted; else None."""
    given = np.asarray(values)
    if given.dtype.kind not in "OU":
        return None
    import pandas as pd

    if pd.api.types.infer_dtype(given[pd.notna(given)]) != "string":
        return None
    return tuple(
        pd.Categorical(
            values if hasattr(values, "dtype") and given.ndim == 1 else given.ravel()
        ).categories.tolist()
    )
