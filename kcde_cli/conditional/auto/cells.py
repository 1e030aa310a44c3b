"""Each recorded y as the interval of true values that it stands for.

A count or a rounded value stands for its step, and a heap for a wider stretch. Spreading the rows
over their intervals leaves no ties, so everything that follows treats y as continuous.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from kcde_cli.arrays import Floats, Ints
from kcde_cli.data.leave_out import LeaveOut
from kcde_cli.data.sample import Sample

_GOLDEN = (np.sqrt(5) - 1) / 2  # its multiples, less their whole part, fill (0, 1) most evenly
_AROUND = 3  # values on each side, which show the usual gap and the usual number of rows
_HEAP = 2  # times the usual number of rows, beyond chance


@dataclass(frozen=True)
class SpreadRows:
    """Rows sorted by x, each with its interval from `low` to `high` and a point `y` in it.

    `source` is each row's place in the sample that it came from.
    """

    x: Floats
    y: Floats
    low: Floats
    high: Floats
    weights: Floats
    source: Ints

    def __len__(self) -> int:
        return len(self.x)

    def subset(self, rows: Ints) -> "SpreadRows":
        return replace(self, **{name: column[rows] for name, column in vars(self).items()})


def spread_out(
    data: Sample, whole: bool, bounds: tuple[float, float], by_chance: bool = True
) -> SpreadRows:
    """Spread the sorted rows of one x over their intervals, those of counts if y is `whole`.

    Copies that chance explains become rows of their own, as those of counts do if they came
    `by_chance`. Other copies stay one heavier row, so that cross-validation leaves them out
    together. A weight makes no copies.
    """
    points = weighted = data.leave_out
    if (data.weights != 1).any():
        points = LeaveOut.with_ties(data.values, np.ones(len(data.y)))
    at_level = np.bincount(points.level, points.count).astype(float)
    values = np.empty(len(at_level))
    values[points.level] = points.y
    half = np.full(len(values), 0.5) if whole else _half_widths(values, at_level)
    pieces = copies = points.count.astype(np.int64)
    if not (whole and by_chance):
        pieces = np.minimum(copies // np.gcd.reduce(copies), _explained(points))
    if pieces.sum() == 1:
        pieces = 2 * pieces
    x, level = points.x.repeat(pieces), points.level.repeat(pieces)
    weights = (weighted.count / pieces).repeat(pieces)
    skipped = np.append(0, np.cumsum(copies - pieces)[:-1])
    source = np.minimum(np.arange(len(x)) + skipped.repeat(pieces), len(data.y) - 1)
    # The rows of one value take turns in the order of x, so each stretch of x covers the interval.
    turn = np.argsort(np.argsort(level, kind="stable"), kind="stable")
    low, high = ((values + side * half).clip(*bounds)[level] for side in (-1, 1))
    y = low + (high - low) * ((0.5 + turn * _GOLDEN) % 1)
    rows = SpreadRows(x, y, low, high, weights / weights.mean(), source)
    if x[0] == x[-1]:  # two halves alike, at made-up x, give a density that does not depend on x
        by_y = np.argsort(y)
        rows = replace(
            rows.subset(np.append(by_y[::2], by_y[1::2])), x=np.sort(np.arange(len(x)) % 2.0)
        )
    return rows


def _explained(points: LeaveOut) -> Ints:
    """How many copies of each row chance or rounding can explain."""
    # A row can recur by chance if its x also comes with other y, and its y with other x.
    _, x_rank, at_x = np.unique(points.x, return_inverse=True, return_counts=True)
    by_chance = np.minimum(at_x[x_rank], np.bincount(points.level)[points.level]) ** 2
    return np.asarray(np.maximum(by_chance, 1 + points.own // 1), np.int64)


def _half_widths(values: Floats, rows: Floats) -> Floats:
    """Half of each value's interval: 0 if it is seen once, else half a gap, or more for a heap."""
    tied = np.flatnonzero(rows > rows.min() if rows.max() > 2 * rows.min() else rows > 1)
    half = np.zeros(len(values))
    gaps = sliding_window_view(np.pad(np.diff(values), _AROUND, mode="symmetric"), 2 * _AROUND)
    half[tied] = np.median(gaps[tied], axis=1) / 2
    around = sliding_window_view(np.pad(rows, _AROUND, mode="reflect"), 2 * _AROUND + 1)
    usual, ordinary = np.median(around[tied], axis=1), rows.copy()
    is_heap = rows[tied] > _HEAP * usual + 2 * np.sqrt(usual)
    heaps, excess = tied[is_heap], (rows[tied] - usual)[is_heap]
    ordinary[heaps] = usual[is_heap]
    # A heap reaches as far as it takes to pass as many ordinary rows as it has in excess.
    middles = np.cumsum(ordinary) - ordinary / 2
    below, above = (np.interp(middles[heaps] + side * excess, middles, values) for side in (-1, 1))
    half[heaps] = np.maximum(half[heaps], np.minimum(values[heaps] - below, above - values[heaps]))
    return half
