"""One column of a user's data: what kind of values it holds, and how they become numbers."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from kcde_cli.arrays import Floats, Mask
from kcde_cli.errors import InputError

MAX_COUNT = 10**15  # floats hold every whole number up to here

Kind = Literal["continuous", "count", "category"]


@dataclass(frozen=True)
class Variable:
    """A named, typed column.

    Inside kcde every column is an array of floats. A category is its level's place in `levels`.
    """

    name: str
    kind: Kind = "continuous"
    levels: tuple[Any, ...] | None = None

    def __str__(self) -> str:
        """What a message calls the column."""
        return self.name if self.name in ("x", "y") else f"column {self.name!r}"

    def encode(self, values: Any) -> Floats:
        """The values as floats, with NaN for one that is missing or that the column cannot hold."""
        if self.kind == "continuous":
            return self._real_numbers(values)
        import pandas as pd  # here, as a study's workers never need it

        values = pd.Series(values)
        if self.levels is not None:
            places, found = pd.factorize(values, use_na_sentinel=False)
            codes = {level: float(code) for code, level in enumerate(self.levels)}
            return np.asarray(np.take([codes.get(v, np.nan) for v in found], places), float)
        if values.dtype.kind in "mMc":  # dates and complex numbers would convert, wrongly
            return np.full(len(values), np.nan)
        numbers = pd.to_numeric(values, errors="coerce").to_numpy(float, na_value=np.nan)
        return np.where(is_count(numbers), numbers, np.nan)

    def decode(self, codes: NDArray[Any]) -> NDArray[Any]:
        """From kcde's numbers back to the user's values."""
        if self.levels is None:
            return codes if self.kind == "continuous" else codes.astype(np.int64)
        import pandas as pd

        return np.asarray(pd.Series(self.levels))[codes.astype(np.int64)]

    def _real_numbers(self, values: Any) -> Floats:
        try:
            if np.asarray(values).dtype.kind in "mMc":
                raise TypeError("it holds dates, durations or complex numbers")
            if hasattr(values, "iloc"):
                values = values.to_numpy(dtype=float, na_value=np.nan)
            return np.asarray(np.ma.filled(np.asanyarray(values, dtype=float), np.nan))
        except (TypeError, ValueError) as error:
            raise InputError(f"{self} must hold real numbers: {error}") from None


def is_count(numbers: Floats) -> Mask:
    """Which numbers are whole, and from 0 to MAX_COUNT."""
    return np.asarray((numbers >= 0) & (numbers <= MAX_COUNT) & (np.floor(numbers) == numbers))
