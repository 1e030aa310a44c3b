"""Which rows are left out with each row, so that cross-validation survives ties.

Rounding makes equal values by chance. Those ties are information, and stay. Ties beyond that, from
heaps or copied rows, would drive the bandwidths to zero. They are weighted down to what the next
values of y, above and below, suggest. Without ties, all this is the textbook's leave-one-out.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from kcde_cli.arrays import Floats, Ints
from kcde_cli.numerics.bands import gaps_within

# The least standard deviation of a scaled kernel, in steps of the column's resolution. That of x
# lets a compact kernel reach the next value, yet keeps distinct values apart.
_X_FLOOR, _Y_FLOOR = 0.3, 0.5
_ROUNDING_ERROR = 1e-11  # of the interquartile range: values that are closer count as equal
_CLEAR = 1000  # times that, between such values and all others


@dataclass(frozen=True)
class LeaveOut:
    """The m distinct rows of a sample, sorted, and the share of each in the others' estimates.

    Attributes:
        values: m × d, the last column being y.
        count: the total weight of each row's copies, and so of its loss in a criterion.
        own: the part of `count` that stays in the row's own estimate, as rounding explains it.
        level: the rank of its y among the distinct values of y.
        steps: each column's resolution; 0 for a column with no ties.
        tie_weight: the share that a row has in the estimate of one with the same y and another x.
        first: each row's first copy in the sample, if copies were looked for.
        time, memory: a row has no share in the estimate of one within `memory` of its time.
    """

    values: Floats
    count: Floats
    own: Floats
    level: Ints
    steps: tuple[float, ...]
    tie_weight: float = 1.0
    first: Ints | None = None
    time: Ints | None = None
    memory: int = 0

    @staticmethod
    def one_by_one(values: Floats, weights: Floats) -> "LeaveOut":
        """Leave out one of the sorted rows at a time, whatever the ties."""
        rows, columns = values.shape
        return LeaveOut(values, weights, np.zeros(rows), np.arange(rows), (0.0,) * columns)

    @staticmethod
    def with_ties(values: Floats, weights: Floats) -> "LeaveOut":
        """Leave out each row with its copies, and discount the ties that rounding cannot explain.

        Pairs with equal y get the share min(1, A / 2T). T counts those pairs, and A counts the
        pairs that the same rows make with the rows at the next y above or below.
        """
        distinct, ranks, steps = zip(*map(distinct_values, values.T), strict=True)
        x_rank = ranks[0]  # among the distinct combinations of the x columns
        for rank in ranks[1:-1]:
            x_rank = np.unique(x_rank * len(values) + rank, return_inverse=True)[1]
        # One whole number for each distinct row, such that key ± 1 is the same x and the next y.
        # The spare level keeps the last y of one x from being next to the first y of another.
        stride = len(distinct[-1]) + 1
        keys, example, place, copies = np.unique(
            x_rank * stride + ranks[-1], return_index=True, return_inverse=True, return_counts=True
        )
        level = keys % stride

        # For each distinct row, count the rows at the next y above or below, and at its own y.
        adjacent = np.diff(keys) == 1
        next_at_same_x = np.append(adjacent * copies[1:], 0) + np.append(0, adjacent * copies[:-1])
        at_level = np.pad(np.bincount(level, copies), 1)  # no rows lie beyond either end
        below, same, above = at_level[level], at_level[level + 1], at_level[level + 2]
        tied = same - copies
        next_at_other_x = (below + above - next_at_same_x) * (tied > 0)
        tie_weight = _share(copies @ next_at_other_x / 2, copies @ tied)
        # In place of its copies, a row keeps the mean number of rows just above and below it.
        explained = next_at_same_x / 2
        explained *= _share(copies @ (copies - 1), copies @ explained)

        rows = np.array(
            [column[rank[example]] for column, rank in zip(distinct, ranks, strict=True)]
        )
        count = np.bincount(place, weights).astype(float)
        own = explained * count / copies
        return LeaveOut(rows.T, count, own, level, steps, tie_weight, example)

    def in_time(self, time: Ints | None, memory: int) -> "LeaveOut":
        """Leave out a block of time around each row. `time` is that of the sample's rows."""
        if time is None or not memory:
            return self
        return replace(self, time=time if self.first is None else time[self.first], memory=memory)

    def subset(self, rows: Ints) -> "LeaveOut":
        """Some of the distinct rows, in the order asked for."""
        names = ("values", "count", "own", "level", "first", "time")
        parts = {name: getattr(self, name) for name in names}
        return replace(self, **{name: v[rows] for name, v in parts.items() if v is not None})

    def __len__(self) -> int:
        return len(self.values)

    @property
    def given(self) -> Floats:
        """The x columns, m × p."""
        return self.values[:, :-1]

    @property
    def x(self) -> Floats:
        """The first x column, by which the rows are sorted."""
        return self.values[:, 0]

    @property
    def y(self) -> Floats:
        return self.values[:, -1]

    @property
    def floors(self) -> Floats:
        """For each column, the least standard deviation of a kernel that its resolution allows."""
        return np.array([*(_X_FLOOR * step for step in self.steps[:-1]), _Y_FLOOR * self.steps[-1]])

    @cached_property
    def effective_size(self) -> float:
        """Kish's (Σw)² / Σw², in which copies that rounding does not explain make one heavy row."""
        total = self.count.sum()
        return float(total / max(1.0, self.count @ (self.count - self.own) / total))

    @cached_property
    def plain(self) -> bool:
        """Whether every other row has a share of 1."""
        return self.tie_weight == 1 and bool((self.count == 1).all()) and not self.own.any()

    def shares(self, targets: Ints, sources: Ints) -> Floats:
        """The weight of each source row in each target row's estimate. The indices broadcast."""
        if self.time is not None:
            apart = np.abs(self.time[targets] - self.time[sources]) > self.memory
            return np.asarray(apart * self._shares(targets, sources))
        return self._shares(targets, sources)

    def _shares(self, targets: Ints, sources: Ints) -> Floats:
        if self.plain:
            return np.asarray(targets != sources)
        tied = self.level[targets] == self.level[sources]
        others = self.count[sources] * np.where(tied, self.tie_weight, 1.0)
        return np.where(targets == sources, self.own[targets], others)


def _share(part: Any, whole: Any) -> float:
    return min(1.0, float(part / whole)) if whole else 1.0


def distinct_values(values: Floats) -> tuple[Floats, Ints, float]:
    """The distinct values, each row's rank among them, and their resolution (0 without ties).

    Values that differ by rounding error alone, as 0.1 + 0.2 and 0.3 do, are the same.
    """
    exact, rank = np.unique(values, return_inverse=True)
    noise = _ROUNDING_ERROR * np.ptp(np.quantile(exact, [0.25, 0.75], method="nearest"))
    gaps = np.diff(exact)
    # A run of close values is one value only if it stands clear of the next. Tiny p-values do not.
    breaks = np.pad(gaps[gaps > noise], 1, constant_values=np.inf)
    clear = (np.minimum(breaks[:-1], breaks[1:]) > _CLEAR * noise)[np.cumsum(gaps > noise)]
    new = np.append(True, gaps > noise * clear + 4 * np.spacing(np.abs(exact[1:])))
    distinct, rank = exact[new], (np.cumsum(new) - 1)[rank]
    if len(distinct) in (1, len(values)):
        return distinct, rank, 0.0
    nearest = gaps_within(distinct)
    # The second median keeps a lone heap, far from all else, from passing for a coarse scale.
    step = min(np.median(nearest[np.bincount(rank) > 1]), np.median(nearest))
    return distinct, rank, float(step)
