"""The estimator (1.6): f̂(y | x) = Σⱼ wⱼ(x) K((y − yⱼ)/b) / b, with wⱼ(x) ∝ K((x − xⱼ)/a)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kcde_cli.arrays import Floats
from kcde_cli.conditional.sums.expansion import COMPACT_FINE, FINE, Accuracy, Expansion
from kcde_cli.kernels.continuous import ConditionalKernel
from kcde_cli.numerics.bands import (
    band,
    gap_to_nearest,
    rows_in_reach,
    squared_distances,
    within_reach,
)
from kcde_cli.numerics.gauss_transform import Axis, Cells, Sites, move, transfer
from kcde_cli.numerics.settings import unbuffered

# Up to so many pairs of a point and a row, sums are taken pair by pair, to the last digit.
_FEW_PAIRS = 10**6
_FEW_COMPACT_PAIRS = 3 * 10**8  # boxes blur a compact kernel's edge, so they come later


@dataclass(frozen=True, eq=False)
class Estimator:
    """Methods take flat arrays of finite numbers, and give NaN where no row is within reach."""

    x: Floats  # sorted
    y: Floats
    kernel: ConditionalKernel
    a: float
    b: float

    def evaluate(self, y: Floats, x: Floats, with_cdf: bool) -> Floats:
        """2 × len(y): the density and, if asked for, the distribution function."""
        beyond = 5 * self.kernel.radius * self.b
        y, x = y.clip(self.y.min() - beyond, self.y.max() + beyond), self._not_too_far(x)
        if not self._boxes_pay(x):
            return self._by_pairs(y, x, with_cdf)
        values, weights = self._by_boxes(y, x, with_cdf)
        redo = values[0] * self.b * weights < self._accuracy.weak * self.kernel.peak**2
        if self._boxes_pay(x[redo]):  # then tails keep their small absolute error
            redo = weights < self._accuracy.weak
        values[:, redo] = self._by_pairs(y[redo], x[redo], with_cdf)
        return values

    def mean(self, x: Floats) -> Floats:
        """Σⱼ wⱼ(x) yⱼ."""
        x, back = np.unique(self._not_too_far(x), return_inverse=True)
        means, redo = np.empty(len(x)), np.arange(len(x))
        if self._boxes_pay(x):
            cells, reached, moved = self._moved_to(x, Axis.groups(np.zeros(len(x), np.int64)))
            # In a box, y is its centre plus half its width times the first polynomial.
            centres = reached.y.boxes[reached.row, None, None] + 0.5
            totals = self._in_y.width * (centres * moved[..., :1] + moved[..., 1:2] / 2)
            weights, sums = (_column_totals(cells, reached, m) for m in (moved[..., :1], totals))
            means = self._centre[1] + sums / np.maximum(weights, self._accuracy.weak)
            redo = np.flatnonzero(weights <= self._accuracy.weak)
        for rows, near in band(x[redo], self.x, self._reach(x[redo]), 2**17):
            weights = self._weights(x[redo[rows]], near)
            means[redo[rows]] = weights @ self.y[near] if weights.size else np.nan
        return means[back]

    def draw(self, x: Floats, rng: np.random.Generator) -> Floats:
        """One y at each x, all of which some row reaches: a row by its weight, plus noise."""
        x, centres = self._not_too_far(x), np.empty(len(x))
        kernel, left = self.kernel, np.arange(len(x))
        first, last = within_reach(x, self.x, self._reach(x))
        nearest = gap_to_nearest(x, self.x) ** 2 * kernel.smooth
        top = kernel.pdf(np.linspace(0, kernel.radius, 1001)).max()
        # Rejection needs no sum over the rows. It goes on for as long as it makes headway.
        while len(left):
            rows = rng.integers(first[left], last[left])
            heights = kernel.at_square((x[left] - self.x[rows]) ** 2 - nearest[left], self.a)
            accepted = heights > top * rng.random(len(left))
            centres[left], left = self.y[rows], left[~accepted]
            if accepted.mean() < 0.005:
                break
        left = left[np.argsort(x[left])]
        distinct, starts = np.unique(x[left], return_index=True)
        for at, places in zip(distinct, np.split(left, starts)[1:], strict=True):
            ys, weights = self.bumps(at)
            centres[places] = rng.choice(ys, len(places), p=weights / weights.sum())
        return centres + self.b * kernel.draw(len(x), rng)

    def bumps(self, x: float) -> tuple[Floats, Floats]:
        """The yⱼ that count at one x, and their weights."""
        at = self._not_too_far(np.array([x]))
        ((_, near),) = band(at, self.x, self._reach(at), 0)
        (weights,) = self._weights(at, near)
        return self.y[near][weights > 1e-16], weights[weights > 1e-16]

    def reaches(self, x: Floats) -> np.ndarray:
        """Whether any row has weight at each x."""
        if self.kernel.smooth:
            return np.ones(len(x), dtype=bool)
        return self.kernel.at_square(gap_to_nearest(self._not_too_far(x), self.x) ** 2, self.a) > 0

    def _boxes_pay(self, x: Floats) -> bool:
        if self.kernel.smooth:
            return len(x) * len(self.x) > _FEW_PAIRS and len(self.x) > 60
        # A kernel that jumps at its edge would be blurred too much.
        if len(x) * len(self.x) <= _FEW_COMPACT_PAIRS or self.kernel.jumps:
            return False
        near = rows_in_reach(self.x, self.kernel.radius * self.a)
        return near > 2000 and len(x) * near > _FEW_COMPACT_PAIRS

    @property
    def _accuracy(self) -> Accuracy:
        return FINE if self.kernel.smooth else COMPACT_FINE

    def _not_too_far(self, x: Floats) -> Floats:
        """Far out, the nearest row has all the weight, and squares would only lose digits."""
        far = 1e4 * (np.ptp(self.x[[0, -1]]) + self.a)
        return x.clip(self.x[0] - far, self.x[-1] + far)

    def _reach(self, x: Floats, radius: float | None = None) -> Floats:
        reach = np.full(len(x), (radius or self.kernel.radius) * self.a)
        return np.hypot(reach, gap_to_nearest(x, self.x)) if self.kernel.smooth else reach

    def _weights(self, x: Floats, near: slice | np.ndarray) -> Floats:
        d2 = squared_distances(x, self.x[near])
        if self.kernel.smooth:
            d2 -= d2.min(axis=1, keepdims=True)
        weights = self.kernel.at_square(d2, self.a)
        with np.errstate(divide="ignore", invalid="ignore"):
            weights *= 1 / weights.sum(axis=1, keepdims=True)
        return weights

    @unbuffered
    def _by_pairs(self, y: Floats, x: Floats, with_cdf: bool) -> Floats:
        """In strips of x, then bands of y: rows below a band add to the CDF with their weight."""
        kernel, values, by_x = self.kernel, np.full((2, len(x)), np.nan), np.argsort(x)
        radius = 26.0 if kernel.smooth and not self._boxes_pay(x) else kernel.radius
        for strip, near in band(x[by_x], self.x, self._reach(x[by_x], radius), 2**25, 2048):
            if near.start == near.stop:
                continue
            targets = by_x[strip][np.argsort(y[by_x[strip]])]
            sources = near.start + np.argsort(self.y[near])
            ys, most = self.y[sources], max(8, 2**16 // len(sources))
            for rows, close in band(y[targets], ys, radius * self.b, 2**17, most):
                here = targets[rows]
                distinct, back = np.unique(x[here], return_inverse=True)
                weights = self._weights(distinct, sources)
                # NaN weights must show even where no y is close.
                below = weights[:, : close.start].sum(axis=1)[back] + 0 * weights[back, 0]
                dy, weights = y[here, None] - ys[close], weights[back, close]
                density = np.vecdot(weights, kernel.at_square(dy * dy, self.b)) / self.b
                values[0, here] = density + 0 * below
                if with_cdf:
                    values[1, here] = below + np.vecdot(weights, kernel.cdf(dy / self.b))
        return values

    @cached_property
    def _in_y(self) -> Expansion:
        return Expansion(self.kernel, np.array([self.b]), self._accuracy)

    @cached_property
    def _in_x(self) -> Expansion:
        return Expansion(self.kernel, np.array([self.a]), self._accuracy)

    @cached_property
    def _centre(self) -> tuple[float, float]:
        return float(np.median(self.x)), float(np.median(self.y))

    @cached_property
    def _moments(self) -> tuple[Sites, Floats]:
        x_axis = Axis.cut(self.x - self._centre[0], self._in_x.width)
        cells = Cells(x_axis, Axis.cut(self.y - self._centre[1], self._in_y.width))
        return cells.sites, cells.moments(np.ones(len(self.x)))

    def _moved_to(self, x: Floats, y_axis: Axis) -> tuple[Cells, Sites, Floats]:
        cells = Cells(Axis.cut(x - self._centre[0], self._in_x.width), y_axis)
        sites, moments = self._moments
        reached, sources = sites.beside(cells.sites.x, self._in_x.reach())
        return cells, reached, move(moments, sources, self._in_x.matrices(self.a))

    def _by_boxes(self, y: Floats, x: Floats, with_cdf: bool) -> tuple[Floats, Floats]:
        """The two values, and the sum of the unnormalised weights."""
        in_y, values = self._in_y, np.zeros((2, len(x)))
        cells, reached, moved = self._moved_to(x, Axis.cut(y - self._centre[1], in_y.width))
        if not len(moved):
            return values, np.zeros(len(x))
        weights = _column_totals(cells, reached, moved[..., :1])
        sources, across = reached.above_and_below(cells.sites, in_y.reach()), moved.swapaxes(1, 2)
        values[0] = cells.evaluate(move(across, sources, in_y.matrices(self.b)).swapaxes(1, 2))
        if with_cdf:
            steps = transfer(
                lambda d: self.kernel.cdf(d * in_y.width / self.b), in_y.reach(), self.kernel.smooth
            )
            coefficients = move(across, sources, steps).swapaxes(1, 2)
            coefficients[..., 0] += reached.sums_below(moved[..., 0], cells.sites, in_y.reach())
            values[1] = cells.evaluate(coefficients)
        values /= np.maximum(weights, self._accuracy.weak) * [[self.b], [1.0]]
        return values.clip(0, [[np.inf], [1.0]]), weights


def _column_totals(cells: Cells, reached: Sites, coefficients: Floats) -> Floats:
    return cells.evaluate(reached.column_sums(coefficients)[cells.sites.column])
