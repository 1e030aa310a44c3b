"""The kernel estimate of a normal score z given a position, computed on a lattice.

A row at the score zⱼ spreads as √(1 − b²) zⱼ + b × the kernel. That keeps the variance at 1, and
leads from the rows themselves at b = 0 to the standard normal law at b = 1. That law also has the
weight of one row everywhere, so it takes over where rows are few.

Both bandwidths are standard deviations. After the rows are binned, no cost depends on their number.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from kcde_cli.arrays import Floats, Ints
from kcde_cli.kernels.continuous import ConditionalKernel, Gaussian

_NORMAL = Gaussian()
_LAW_ROWS = 1.0  # the normal law's weight, in rows at the very position
_NODES_A_BANDWIDTH = 2
_COARSEST = 0.2  # step in z
_BINNING = 0.95  # binning and interpolating widen a kernel by a twentieth, which this takes back
_FINE_NODES, _WIDEST_STEP = 3, 0.05  # of the final table, in a bandwidth and in z
_KEPT = 4  # bandwidths of each kind whose arrays are kept for the next candidates
_PEAK = 0.05  # of the highest: a lower peak is not counted
# The corrected estimate's share, its b over the plain one's, and the b above which it is unused.
_CORRECTED, _WIDER, _NEARLY_NORMAL = 0.7, 1.5, 0.6
_MOST_KERNELS = 150  # of the narrowest a, side by side across the positions
_REACH = 6.0  # the table runs to this score at least


@dataclass(frozen=True)
class Nodes:
    """Evenly spaced nodes."""

    first: float
    step: float
    count: int

    @staticmethod
    def over(low: float, high: float, step: float) -> "Nodes":
        """Centred on a range, so that turning an axis round changes nothing."""
        count = int((high - low) / step) + 2
        return Nodes((low + high - step * (count - 1)) / 2, step, count)

    @property
    def values(self) -> Floats:
        return self.first + self.step * np.arange(self.count, dtype=float)

    @property
    def middle(self) -> float:
        return self.first + self.step * (self.count - 1) / 2

    def locate(self, values: Floats) -> tuple[Ints, Floats]:
        """The node below each value, and the share of the way to the next, within the ends."""
        place = ((values - self.first) / self.step).clip(0, self.count - 1)
        below = np.minimum(place.astype(np.int64), self.count - 2)
        return below, place - below


Place = tuple[Ints, Floats]


def read(table: Floats, row: Place, column: Place) -> Floats:
    """Interpolate a table between its four entries around each point."""
    (i, s), (j, t), width = row, column, table.shape[1]
    corner, flat = i * width + j, table.ravel()
    near, far = flat.take(corner), flat.take(corner + width)
    near += t * (flat.take(corner + 1) - near)
    far += t * (flat.take(corner + width + 1) - far)
    return np.asarray(near + s * (far - near))


def _binned(row: Place, column: Place, weights: Floats, shape: tuple[int, int]) -> Floats:
    """Share each row's weight among its four nodes: the reverse of `read`."""
    (i, s), (j, t), width = row, column, shape[1]
    corner, far = i * width + j, weights * s
    corners = np.concatenate([corner, corner + 1, corner + width, corner + width + 1])
    shares = np.concatenate(
        [(weights - far) * (1 - t), (weights - far) * t, far * (1 - t), far * t]
    )
    return np.bincount(corners, shares, shape[0] * width).astype(float).reshape(shape)


def _between(nodes: Nodes, kernel: ConditionalKernel, a: float) -> Floats:
    """The kernel between every two nodes, with a peak of 1."""
    lags = kernel.at_square((nodes.values - nodes.first) ** 2, a / kernel.sd) / kernel.peak
    places = np.arange(nodes.count)
    return np.asarray(np.where(lags > 1e-12, lags, 0)[np.abs(places[:, None] - places)])


def _normalised(heights: Floats, step: float) -> Floats:
    return np.asarray(heights / (step * heights.sum(axis=1, keepdims=True)))


def _recent(kept: dict[float, Any], key: float, compute: Callable[[float], Any]) -> Any:
    """Like functools.lru_cache, which could not be pickled with a fit."""
    kept[key] = kept.pop(key, None) or compute(key)
    if len(kept) > _KEPT:
        del kept[next(iter(kept))]
    return kept[key]


class Nearness(Protocol):
    """Which rows count in each row's estimate, the row itself being left out."""

    @property
    def least(self) -> tuple[float, float]:
        """The least a and b that are worth trying."""

    def sums(self, a: float, source: Place, in_z: Floats) -> tuple[Floats, Place, Floats, Floats]:
        """Sum the rows of `in_z` that lie at each row's `source`, with weights by nearness.

        Gives a table of sums, each row's place in it, the weight that the row itself has there,
        and how much of the data each line of the table stands for.
        """

    def forget(self) -> None:
        """Free the arrays that were kept for further candidates."""


class Line:
    """A `Nearness` by a kernel in one number, the position. A row's fold is left out with it."""

    def __init__(
        self,
        position: Floats,
        weights: Floats,
        kernel: ConditionalKernel,
        folds: Ints | None = None,
        least: tuple[float, float] = (0.0, 0.0),
    ) -> None:
        self._position, self._weights, self._kernel, self._folds = position, weights, kernel, folds
        gap = float(np.median(np.diff(np.unique(position))))
        self.least = max(0.3 * gap, float(np.ptp(position)) / _MOST_KERNELS, least[0]), least[1]
        self._sides: dict[float, Any] = {}

    def sums(self, a: float, source: Place, in_z: Floats) -> tuple[Floats, Place, Floats, Floats]:
        in_x, place, own_weight = _recent(self._sides, a, self._side)
        if self._folds is None:
            counts = _binned(place, source, self._weights, (len(in_x), len(in_z)))
            return in_x @ counts @ in_z, place, own_weight, counts.sum(axis=1)
        # The table has a run of lines for each fold, made of the other folds' rows.
        place, lines = (
            (place[0] + len(in_x) * self._folds, place[1]),
            len(in_x) * (self._folds.max() + 1),
        )
        counts = _binned(place, source, self._weights, (lines, len(in_z)))
        by_fold = counts.reshape(-1, len(in_x), len(in_z))
        table = (in_x @ (by_fold.sum(axis=0) - by_fold) @ in_z).reshape(lines, -1)
        return table, place, 0 * own_weight, counts.sum(axis=1)

    def forget(self) -> None:
        self._sides = {}

    def _side(self, a: float) -> tuple[Floats, Place, Floats]:
        nodes = Nodes.over(self._position.min(), self._position.max(), a / _NODES_A_BANDWIDTH)
        in_x, place = _between(nodes, self._kernel, _BINNING * a), nodes.locate(self._position)
        return in_x, place, self._weights * read(in_x, place, place)


class HeldOut:
    """Each row's density under the estimate from the other rows, at any pair of bandwidths.

    Args:
        near, z: the rows.
        cell: 2 × rows, the scores of the ends of each row's interval.
        bounds: 2 × rows, the scores of the bounds of y, or None if no mass comes near them.
    """

    def __init__(
        self,
        near: Nearness,
        z: Floats,
        cell: Floats,
        bounds: Floats | None,
        kernel: ConditionalKernel,
    ) -> None:
        self._near, self._z = near, z
        self._cell, self._bounds, self._kernel = cell, bounds, kernel
        self._z_sides: dict[float, Any] = {}

    def densities(self, a: float, b: float) -> tuple[Floats, float]:
        """The mean density of z over each row's interval, and the mean number of peaks."""
        (low, high, *ends), table, shares = self._sums(a, b)
        width = self._z_sides[b][-1]
        inside = ends[0] if self._bounds is None else np.maximum(ends[1] - ends[0], 1e-12)
        heights = np.diff(table)
        middle, least = heights[:, 1:-1], _PEAK * heights.max(axis=1, keepdims=True)
        peaks = (middle > np.maximum(heights[:, :-2], least)) & (middle >= heights[:, 2:])
        mean_peaks = np.average(peaks.sum(axis=1), weights=shares)
        return np.maximum(high - low, 0) / width / inside, float(mean_peaks)

    def below(self, a: float, b: float) -> Floats:
        """The CDF at the middle of each row's interval."""
        low, high, *ends = self._sums(a, b)[0]
        floor = 0 if self._bounds is None else ends[0]
        return np.asarray(((low + high) / 2 - floor) / np.maximum(ends[-1] - floor, 1e-12))

    def _sums(self, a: float, b: float) -> tuple[Floats, Floats, Floats]:
        """The mass below each row's targets; then lines of the table, and their shares."""
        in_z, source, targets, own, law, _ = _recent(self._z_sides, b, self._z_side)
        table, place, own_weight, shares = self._near.sums(a, source, in_z)
        masses = read(table, place, targets) - own_weight * own + _LAW_ROWS * law
        return masses, table[: len(shares)], shares

    def forget(self) -> None:
        """Free the arrays that were kept for further candidates."""
        self._near.forget()
        self._z_sides = {}

    def _z_side(self, b: float) -> tuple[Floats, Place, Place, Floats, Floats, Floats]:
        """The kernel's CDF between nodes, and what does not depend on a of the rows' targets."""
        step, centres = min(b / _NODES_A_BANDWIDTH, _COARSEST), np.sqrt(1 - b * b) * self._z
        nodes = Nodes.over(min(self._z.min(), -1) - 4 * b, max(self._z.max(), 1) + 4 * b, step)
        places, sd = (
            np.arange(nodes.count),
            np.sqrt(b * b - (1 - _BINNING**2) * (_NODES_A_BANDWIDTH * step) ** 2),
        )
        lags = self._kernel.cdf(np.arange(-nodes.count, nodes.count) * step * self._kernel.sd / sd)
        in_z = lags[places - places[:, None] + nodes.count]
        # An interval is at least a step wide, so that a difference of the CDF gives a density.
        middle, half = self._cell.mean(axis=0), np.maximum(np.ptp(self._cell, axis=0), step) / 2
        ends = np.full((1, len(middle)), np.inf) if self._bounds is None else self._bounds
        scores = np.vstack([middle - half, middle + half, ends])
        source, targets = nodes.locate(centres), nodes.locate(scores)
        return in_z, source, targets, read(in_z, source, targets), _NORMAL.cdf(scores), 2 * half


def score_nodes(z: Floats, least_b: float) -> Nodes:
    """The nodes of a `ScoreTable` of these scores."""
    step = min(least_b / _FINE_NODES, _WIDEST_STEP)
    return Nodes.over(min(z.min() - 1, -_REACH), max(z.max() + 1, _REACH), step)


def kernels_at(centres: Floats, sd: float, nodes: Nodes, kernel: ConditionalKernel) -> Floats:
    """centres × nodes: the kernel's density."""
    heights = kernel.at_square((nodes.values - centres[:, None]) ** 2, sd / kernel.sd)
    return _normalised(np.where(heights > 1e-30, heights, 0), nodes.step)  # tiny numbers are slow


@dataclass(frozen=True)
class ScoreTable:
    """The density of z given a position: a weighted mean of estimates at several bandwidths.

    It is linear between nodes in both directions, and its CDF is the exact integral of that.
    """

    along: Nodes
    nodes: Nodes
    density: Floats

    @staticmethod
    def of(along: Nodes, nodes: Nodes, heights: Floats) -> "ScoreTable":
        """From a multiple of the density at each position and score."""
        totals = (heights.sum(axis=1) - (heights[:, 0] + heights[:, -1]) / 2) * nodes.step
        return ScoreTable(along, nodes, heights / totals[:, None])

    @cached_property
    def cdf(self) -> Floats:
        """At the nodes. It is not a field, which halves the size of a saved fit."""
        cdf = np.zeros(self.density.shape)
        np.add(self.density[:, 1:], self.density[:, :-1], out=cdf[:, 1:])
        np.cumsum(cdf, axis=1, out=cdf)
        cdf /= cdf[:, -1:].copy()
        return cdf

    @staticmethod
    def smoothed(
        position: Floats,
        z: Floats,
        weights: Floats,
        shares: dict[tuple[float, float], float],
        kernel: ConditionalKernel,
    ) -> "ScoreTable":
        """From the rows, and the share of each pair of bandwidths."""
        least_a, least_b = np.min(list(shares), axis=0)
        along = Nodes.over(position.min(), position.max(), least_a / _FINE_NODES)
        nodes = score_nodes(z, least_b)
        shape, scores, step = (along.count, nodes.count), nodes.values, nodes.step
        counts = _binned(along.locate(position), nodes.locate(z), weights, shape)
        used, density, law = counts.any(axis=0), np.zeros(shape), _LAW_ROWS * _NORMAL.pdf(scores)
        counts, occupied = counts[:, used][counts.any(axis=1)], counts.any(axis=1)
        for b in {b for _, b in shares}:
            plain = kernels_at(np.sqrt(1 - b * b) * scores[used], b, nodes, kernel)
            wider = kernels_at(scores[used], _WIDER * b, nodes, kernel)
            for a in (a for a, other in shares if other == b):
                in_x = _between(along, kernel, a)[:, occupied]
                share = _CORRECTED * (b < _NEARLY_NORMAL)
                estimate = _normalised(in_x @ (counts @ plain) + law, step) if b < 1 else law
                if share:
                    # A kernel flattens peaks. So a wider estimate is multiplied by an estimate of
                    # the truth's ratio to it, after Jones, Linton and Nielsen (1995).
                    pilot = _normalised(in_x @ (counts @ wider) + law, step) + 1e-30
                    ratio = in_x @ (counts / pilot[np.ix_(occupied, used)] @ wider) + _LAW_ROWS
                    estimate = (1 - share) * estimate + share * _normalised(pilot * ratio, step)
                density += shares[a, b] * estimate
        return ScoreTable.of(along, nodes, density)

    def evaluate(self, z: Floats, position: Floats) -> tuple[Floats, Floats]:
        """The density and the CDF. The two arguments broadcast."""
        row, (j, t) = self.along.locate(position), self.nodes.locate(z)
        at_node = (j, 0 * t)
        left, density = read(self.density, row, at_node), read(self.density, row, (j, t))
        cdf = read(self.cdf, row, at_node) + t * self.nodes.step * (left + density) / 2
        return np.where(
            np.abs(z - self.nodes.middle) <= self.nodes.middle - self.nodes.first, density, 0
        ), cdf
