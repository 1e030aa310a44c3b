"""The thesis's estimator (1.6): f̂(y | x) = Σⱼ wⱼ(x) K((y − yⱼ)/b) / b.

The weights wⱼ(x) sum to 1, and are in proportion to K((x − xⱼ)/a). This is for one numeric x;
`several/estimate.py` has the rest.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from kcde_cli.arrays import Floats, Ints, Mask, distinct_rows
from kcde_cli.conditional.sums import choice
from kcde_cli.conditional.sums.choice import Accuracy
from kcde_cli.conditional.sums.transform import TransformValues
from kcde_cli.conditional.sums.weights import row_weights
from kcde_cli.kernels.continuous import ConditionalKernel
from kcde_cli.numerics.bands import band, gap_to_nearest
from kcde_cli.numerics.gauss_transform import slabs
from kcde_cli.numerics.settings import unbuffered

_FAR = 1e4  # ranges of x. Farther out nothing changes, and squared distances would lose digits
_TAIL = 1e-5  # of the kernel's peak: a lower density is taken again, in logs, if its log is wanted
_NEXT_ROWS = 24  # give a first guess at a quantile
_WIDE = 3  # on few points, sums go this many times a kernel's usual reach, to get the far tails
_STRIP_PAIRS, _STRIP_POINTS, _BLOCK_PAIRS = 2**25, 2048, 2**17


@dataclass(frozen=True, eq=False)
class Estimator:
    """A `law.Density`, whose methods give NaN where no row is within reach.

    Attributes:
        rows: n × 2, sorted by x. The second column is y.
        weights: each row's own weight.
        bandwidth: (a, b).
    """

    rows: Floats
    weights: Floats
    kernel: ConditionalKernel
    bandwidth: Floats
    _transforms: dict[Accuracy, TransformValues] = field(default_factory=dict, init=False)

    bounds: ClassVar[tuple[float, float]] = (-np.inf, np.inf)

    @property
    def centres(self) -> Floats:
        """Where the kernels in y lie."""
        return self.rows[:, 1]

    @property
    def b(self) -> float:
        return float(self.bandwidth[1])

    def log_density(self, y: Floats, x: Floats) -> Floats:
        """log f̂(y | x), which keeps its digits however far out y is."""
        density, kernel = self.evaluate(y, x, with_cdf=False)[0], self.kernel
        with np.errstate(divide="ignore"):
            logs: Floats = np.log(density)
        faint = np.flatnonzero((density * self.b < _TAIL) & (not kernel.has_edge))
        for part in slabs(len(faint), len(self.rows)):
            at, h = self._not_too_far(x[faint[part]]), self.bandwidth
            in_x = kernel.log_density(at, self.rows[:, 0], h[0]) + np.log(self.weights)
            in_x -= in_x.max(axis=1, keepdims=True)
            in_both = in_x + kernel.log_density(y[faint[part], None], self.rows[:, -1], h[-1])
            logs[faint[part]] = _log_sum(in_both) - _log_sum(in_x)
        return logs

    def evaluate(self, y: Floats, x: Floats, with_cdf: bool) -> Floats:
        """2 × k: the density and, if asked for, the distribution function."""
        kernel, b, ys = self.kernel, self.b, self.rows[:, -1]
        beyond = 2 * _WIDE * kernel.radius * b
        y, x = y.clip(ys.min() - beyond, ys.max() + beyond), self._not_too_far(x)
        if not (accuracy := self._accuracy(len(x))):
            return self._by_pairs(y, x, with_cdf)
        values, weights = self._transform(accuracy).evaluate(y, x[:, 0], with_cdf)
        redo = values[0] * b * weights < accuracy.weak * kernel.peak**2
        if self._accuracy(redo.sum()):  # too many, so the tails keep their small absolute error
            redo = weights < accuracy.weak
        values[:, redo] = self._by_pairs(y[redo], x[redo], with_cdf)
        return values

    def level_shares(self, x: Floats) -> Floats:
        """k × the distinct values of y: the total weight of the rows at each."""
        values, level = np.unique(self.rows[:, -1], return_inverse=True)
        x, shares = self._not_too_far(x), np.full((len(x), len(values)), np.nan)
        order = np.argsort(x[:, 0])
        for rows, near in band(x[order, 0], self.rows[:, 0], self._reach(x[order]), _BLOCK_PAIRS):
            if near.stop > near.start:
                weights = self._weights(x[order[rows]], near)
                shares[order[rows]] = [np.bincount(level[near], w, len(values)) for w in weights]
        return shares

    def mean(self, x: Floats) -> Floats:
        """Σⱼ wⱼ(x) yⱼ."""
        x, means, redo = self._not_too_far(x), np.empty(len(x)), np.argsort(x[:, 0])
        if accuracy := self._accuracy(len(x)):
            means, weights = self._transform(accuracy).mean(x[:, 0])
            redo = redo[weights[redo] <= accuracy.weak]
        for rows, near in band(x[redo, 0], self.rows[:, 0], self._reach(x[redo]), _BLOCK_PAIRS):
            weights = self._weights(x[redo[rows]], near)
            means[redo[rows]] = weights @ self.rows[near, -1] if weights.size else np.nan
        return means

    def survival(self, y: Floats, x: Floats) -> Floats:
        """The chance of more than y, which keeps its digits when it is small."""
        return np.asarray(self._upside_down.evaluate(-y, x, with_cdf=True)[1])

    def guess(self, p: Floats, x: Floats) -> tuple[Floats, Floats]:
        """The quantiles of the rows that are next to x, and the kernel's width."""
        n, k = len(self.rows), min(len(self.rows), _NEXT_ROWS)
        first = (np.searchsorted(self.rows[:, 0], x[:, 0]) - k // 2).clip(0, n - k)
        nearby = np.sort(self.rows[first[:, None] + np.arange(k), -1], axis=1)
        width = self.b * self.kernel.sd
        return nearby[np.arange(len(p)), (p * k).astype(int)], np.full(len(p), width)

    def averages(self, values: Floats, x: Floats) -> Floats:
        """Σⱼ wⱼ(x) vⱼ, for one value of each row."""
        return replace(self, rows=np.array([*self.rows.T[:-1], values]).T).mean(x)

    @cached_property
    def _upside_down(self) -> "Estimator":
        return replace(self, rows=np.asfortranarray(np.c_[self.rows[:, :-1], -self.rows[:, -1]]))

    def reaches(self, x: Floats) -> Mask:
        """Whether any row has weight at each x."""
        gaps = gap_to_nearest(self._not_too_far(x)[:, 0], self.rows[:, 0])
        return self.kernel.log_at_square(gaps**2, self.bandwidth[0]) > -np.inf

    def _accuracy(self, points: int) -> Accuracy | None:
        return choice.for_values(points, self.rows[:, 0], self.kernel, self.bandwidth[0])

    def _transform(self, accuracy: Accuracy) -> TransformValues:
        if accuracy not in self._transforms:
            parts = self.rows, self.weights, self.kernel, self.bandwidth, accuracy
            self._transforms[accuracy] = TransformValues(*parts)
        return self._transforms[accuracy]

    def _not_too_far(self, x: Floats) -> Floats:
        low, high = self._corners
        far = _FAR * (high - low + self.bandwidth[:-1])
        return np.asarray(x.clip(low - far, high + far))

    @cached_property
    def _corners(self) -> tuple[Floats, Floats]:
        return self.rows[:, :-1].min(axis=0), self.rows[:, :-1].max(axis=0)

    def _reach(self, x: Floats, times: float = 1) -> Floats:
        nearest = gap_to_nearest(x[:, 0], self.rows[:, 0])
        return self.kernel.reach_from(times * self.bandwidth[0], nearest)

    def _weights(self, x: Floats, near: slice | Ints) -> Floats:
        """points × rows, each point's summing to 1."""
        sources, a = self.rows[near, 0], self.bandwidth[:1]
        weights = row_weights(self.kernel, x[:, 0], sources, a, self.weights[near])[:, 0]
        with np.errstate(divide="ignore", invalid="ignore"):
            weights *= 1 / weights.sum(axis=1, keepdims=True)
        return weights

    @unbuffered
    def _by_pairs(self, y: Floats, x: Floats, with_cdf: bool) -> Floats:
        """In strips of x, then bands of y. Rows below a band add their whole weight to the CDF."""
        kernel, b, values = self.kernel, self.b, np.full((2, len(x)), np.nan)
        times = 1 if kernel.has_edge or self._accuracy(len(x)) else _WIDE
        by_x = np.argsort(x[:, 0])
        far = self._reach(x[by_x], times)
        for strip, near in band(x[by_x, 0], self.rows[:, 0], far, _STRIP_PAIRS, _STRIP_POINTS):
            if near.start == near.stop:
                continue
            targets = by_x[strip][np.argsort(y[by_x[strip]])]
            sources = near.start + np.argsort(self.rows[near, -1])
            ys, most = self.rows[sources, -1], max(8, _BLOCK_PAIRS // 2 // len(sources))
            for rows, close in band(y[targets], ys, times * kernel.radius * b, _BLOCK_PAIRS, most):
                here = targets[rows]
                distinct, back = distinct_rows(x[here])
                weights = self._weights(distinct, sources)
                # NaN weights must show even where no y is close.
                below = weights[:, : close.start].sum(axis=1)[back] + 0 * weights[back, 0]
                dy, weights = y[here, None] - ys[close], weights[back, close]
                values[0, here] = np.vecdot(weights, kernel.at_square(dy * dy, b)) / b + 0 * below
                if with_cdf:
                    values[1, here] = below + np.vecdot(weights, kernel.cdf(dy / b))
        return values


def _log_sum(logs: Floats) -> Floats:
    """log Σ exp along each row."""
    top = np.nan_to_num(logs.max(axis=1))
    with np.errstate(divide="ignore"):
        return np.asarray(top + np.log(np.exp((logs - top[:, None]).clip(-100)).sum(axis=1)))
