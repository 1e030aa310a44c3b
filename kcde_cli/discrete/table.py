"""A sample as its distinct rows and their frequencies. After counting, no cost depends on n."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kcde_cli.arrays import Floats, Ints


def distinct(numbers: Ints) -> tuple[Ints, Ints]:
    """The sorted distinct values, and each number's place among them."""
    low, high = (int(numbers.min()), int(numbers.max())) if len(numbers) else (0, 2**62)
    if high - low > 4 * len(numbers) + 256:  # sorting is then cheaper than counting
        return np.unique(numbers, return_inverse=True)
    shifted = numbers - low
    seen = np.bincount(shifted) > 0
    return seen.nonzero()[0] + low, (seen.cumsum() - 1)[shifted]


@dataclass(frozen=True)
class CellTable:
    """m distinct rows of d whole numbers, in lexicographic order, each with a weight."""

    values: tuple[Ints, ...]  # each column's distinct values, sorted
    index: Ints  # d × m: each row's place in `values`
    weights: Floats  # m

    @classmethod
    def count(cls, columns: Sequence[Ints] | Ints, weights: Floats | None = None) -> "CellTable":
        """Merge the equal rows of d columns, adding their weights (by default 1 each)."""
        values, places = zip(*map(distinct, columns), strict=True)
        row = places[0]
        for found, place in zip(values[1:], places[1:], strict=True):
            row = distinct(row * len(found) + place)[1]
        totals = np.bincount(row, weights).astype(float)
        example = np.empty(len(totals), dtype=np.int64)
        example[row] = np.arange(len(row))
        return cls(values, np.array([place[example] for place in places]), totals)

    def __len__(self) -> int:
        return len(self.weights)

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.values))

    @cached_property
    def columns(self) -> Ints:
        """The rows themselves, d × m."""
        return np.array([v[i] for v, i in zip(self.values, self.index, strict=True)])

    @cached_property
    def grid(self) -> Floats:
        """The weights as an array of `shape`."""
        grid = np.zeros(self.shape)
        grid[tuple(self.index)] = self.weights
        return grid

    def margin(self, j: int) -> Floats:
        """The total weight of each of column j's values."""
        return np.bincount(self.index[j], self.weights).astype(float, copy=False)
