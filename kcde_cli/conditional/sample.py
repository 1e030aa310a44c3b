"""A sample of (x, y), checked and in an order that does not depend on the user's."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kcde_cli.arrays import Floats
from kcde_cli.conditional.ties import point_mass
from kcde_cli.errors import InputError

MAX_ROWS = 2_000_000
_LARGEST = 1e60  # fourth powers of ratios of such numbers still fit in a float


@dataclass(frozen=True)
class Sample:
    """Rows sorted by x, then y."""

    x: Floats
    y: Floats
    labels: NDArray[Any]  # what the user calls each row
    label_name: str = "row"
    names: tuple[str, str] = ("x", "y")
    dropped: int = 0

    @property
    def n(self) -> int:
        return len(self.x)

    @cached_property
    def point_mass(self) -> float | None:
        return point_mass(self.y)

    @cached_property
    def continuous(self) -> "Sample":
        """The rows that choose the bandwidths: those off the point mass, if they are enough."""
        if self.point_mass is None:
            return self
        rest = self.subset(self.y != self.point_mass)
        return rest if rest.n >= 10 and np.ptp(rest.x) > 0 and np.ptp(rest.y) > 0 else self

    @property
    def notes(self) -> tuple[str, ...]:
        notes = []
        if self.dropped:
            notes.append(
                f"dropped {self.dropped:,} row{'s' * (self.dropped > 1)} with a missing value"
            )
        if self.point_mass is not None:
            notes.append(
                f"{np.mean(self.y == self.point_mass):.0%} of {self.names[1]} equals "
                f"{self.point_mass:g}: a density shows such a point mass as a bump of width b"
            )
        return tuple(notes)

    def subset(self, rows: NDArray[Any]) -> "Sample":
        return replace(self, x=self.x[rows], y=self.y[rows], labels=self.labels[rows])

    @staticmethod
    def of(x: ArrayLike, y: ArrayLike) -> "Sample":
        """From lists, arrays or pandas columns. Rows with a missing value are dropped."""
        names = (_name(x, "x"), _name(y, "y"))
        xs, ys = _numbers(x, names[0]), _numbers(y, names[1])
        if len(xs) != len(ys):
            raise InputError(f"{names[0]} has {len(xs)} values and {names[1]} has {len(ys)}")
        if len(xs) > MAX_ROWS:
            raise InputError(f"{len(xs):,} rows are more than the limit of {MAX_ROWS:,}")
        indexes = [column.index for column in (x, y) if hasattr(column, "iloc")]  # type: ignore[union-attr]
        if len(indexes) == 2 and _same_labels_reordered(*indexes):
            raise InputError(f"{names[0]} and {names[1]} have their index in different orders")
        index: Any = indexes[0] if indexes else np.arange(1, len(xs) + 1)
        complete = np.flatnonzero(~(np.isnan(xs) | np.isnan(ys)))
        order = complete[np.lexsort((ys[complete], xs[complete]))]
        label_name = str(getattr(index, "name", None) or ("index" if indexes else "row"))
        labels = np.asarray(index)[order]
        sample = Sample(xs[order], ys[order], labels, label_name, names, len(xs) - len(order))
        sample._check()
        return sample

    def _check(self) -> None:
        if self.n < 3:
            raise InputError(f"a fit needs at least 3 complete rows, and there are {self.n}")
        for name, values in zip(self.names, (self.x, self.y), strict=True):
            worst = np.abs(values).argmax()
            if abs(values[worst]) > _LARGEST:
                raise InputError(
                    f"{name} is {values[worst]:g} at {self.label_name} {self.labels[worst]}; "
                    f"values must be finite and within ±{_LARGEST:g}"
                )
            if np.ptp(values) <= 16 * np.spacing(abs(values[worst])):
                raise InputError(f"{name} is constant: every value is {values[0]:g}")
            if np.ptp(values) < 1 / _LARGEST:
                raise InputError(f"{name} varies by less than {1 / _LARGEST:g}; change its unit")


def _name(column: object, default: str) -> str:
    name = getattr(column, "name", None)
    return default if name is None else f"column {str(name)!r}"


def _same_labels_reordered(first: Any, second: Any) -> bool:
    """Pairing by position would then be wrong. Shifted indexes, as in a lag, are fine."""
    return not first.equals(second) and bool(first.sort_values().equals(second.sort_values()))


def _numbers(column: Any, name: str) -> Floats:
    try:
        if np.asarray(column).dtype.kind in "mMc":
            raise TypeError("it holds dates, durations or complex numbers")
        if hasattr(column, "iloc"):
            column = column.to_numpy(dtype=float, na_value=np.nan)
        values = np.ma.filled(np.asanyarray(column, dtype=float), np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold real numbers: {error}") from None
    if values.ndim != 1 and values.shape[1:] != (1,):
        raise InputError(f"{name} must be one column of numbers, but has shape {values.shape}")
    return np.asarray(values).ravel()
