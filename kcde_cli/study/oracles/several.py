"""The oracle `grid-aise` for several x, where a grid would have too many nodes.

One sample's optimum is found by following the loss downhill. The optimum of the mean over all
samples is found by Newton's method, from losses that the replications compute apart.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from kcde_cli.arrays import Floats, Rows
from kcde_cli.conditional.plain import kernels_of
from kcde_cli.conditional.several.axes import Axes
from kcde_cli.kernels.continuous import ConditionalKernel, Gaussian
from kcde_cli.models.conditional import ConditionalModel
from kcde_cli.numerics.descent import descend
from kcde_cli.study.oracles.base import Grid, Measures, Pooled, Pooling, named_bandwidths
from kcde_cli.study.product_aise import AiseSketch, aise_at, with_all_levels

MAX_ROWS = 50_000  # as a sketch holds a kernel for every row and node
_STARTS = [(1, 0.3), (0.4, 0.05)]  # the arguments of `Axes.start`
_SMOOTH_GAIN, _KINKED_GAIN = 1e-5, 3e-4  # of the loss: a step that gains less ends a search
_PILOT_ROWS, _MOST_PILOTS = 1000, 4  # in all of the samples that give the pooled search its start
# Between the points that fix a quadratic, in the coordinates of `Axes`: for a smooth loss, one with
# kinks, and one with jumps. A Newton step that is shorter than this is the last.
_STEPS = (0.04, 0.15, 0.3)
_REACH, _SHRINK, _MOST_ROUNDS = 0.8, 0.8, 9  # of Newton's first step; of each next one; rounds
_FOUND = -1  # in place of a round's number, once only the exact losses are left to compute
_RESAMPLES = 200


def own_optimum(model: ConditionalModel, kernel: ConditionalKernel, rows: Rows) -> Measures:
    """The bandwidths of least loss for one sample, and that loss."""
    rows = np.asarray(rows, dtype=float)
    h = _optimum(model, kernel, [rows])
    return named_bandwidths(h) | {"ise": aise_at(model, rows, kernel, h)}


def _axes(model: ConditionalModel, kernel: ConditionalKernel, rows: Floats) -> Axes:
    return Axes(rows, kernels_of(with_all_levels(model, rows), kernel))


def _optimum(
    model: ConditionalModel, kernel: ConditionalKernel, samples: Sequence[Floats]
) -> Floats:
    """For the mean loss of these samples. Other kernels start from the Gaussian one's optimum."""
    axes = _axes(model, kernel, samples[0])

    def downhill(start: Floats) -> tuple[Floats, float]:
        sketches = [AiseSketch(model, rows, kernel, start) for rows in samples]
        unit = sum(one.value(start) for one in sketches)

        def with_slopes(h: Floats) -> tuple[float, Floats]:
            values, slopes = zip(*(one.with_slopes(h) for one in sketches), strict=True)
            return sum(values), np.sum(slopes, axis=0)

        if isinstance(kernel, Gaussian):
            return axes.descend(with_slopes, start, _SMOOTH_GAIN, unit)
        return axes.walk(lambda h: sum(s.value(h) for s in sketches), start, _KINKED_GAIN * unit)

    if isinstance(kernel, Gaussian):
        ends = [downhill(axes.start(len(samples[0]), *start)) for start in _STARTS]
        start = min(ends, key=lambda end: end[1])[0]  # and once more, on nodes that suit its b
    else:
        start = _optimum(model, Gaussian(), samples) / np.where(axes.widths, kernel.sd, 1)
    return downhill(axes.clip(start))[0]


@dataclass(frozen=True)
class PooledProductAise(Pooling):
    """Each sample gives its loss around a point, and a quadratic through the means gives the next.

    A grid is (the round, *the point), and the last one (_FOUND, *the bandwidths, *their errors).
    """

    model: ConditionalModel
    kernel: ConditionalKernel
    n: int

    def first_grid(self) -> Grid:
        return (0, *self._axes.place(_optimum(self.model, self.kernel, self._pilots)).tolist())

    def surface(self, rows: Rows, grid: Grid) -> Floats:
        rows, point = np.asarray(rows, dtype=float), np.array(grid[1:])
        if grid[0] == _FOUND:
            return np.array([aise_at(self.model, rows, self.kernel, np.split(point, 2)[0])])
        sketch = AiseSketch(self.model, rows, self.kernel, self._axes.bandwidths(point))
        return np.array(
            [sketch.value(self._axes.bandwidths(point + s)) for s in self._steps(point)]
        )

    def pool(self, grid: Grid, surfaces: Floats) -> Pooled | Grid:
        point, m = np.array(grid[1:]), len(surfaces)
        if grid[0] == _FOUND:
            found, errors = map(named_bandwidths, np.split(point, 2))
            estimates = {name: (found[name], errors[name]) for name in found}
            return Pooled(estimates, [found | {"ise": loss} for loss in surfaces[:, 0].tolist()])
        reach = _REACH * _SHRINK ** grid[0]
        best, gain = self._newton(point, surfaces.mean(axis=0), reach)
        is_close = np.abs(best - point).max() < self._step or gain < _SMOOTH_GAIN
        if not is_close and grid[0] + 1 < _MOST_ROUNDS:
            return (grid[0] + 1, *best.tolist())
        draws = np.random.default_rng(m).multinomial(m, np.full(m, 1 / m), _RESAMPLES) / m
        again = [self._newton(point, shares @ surfaces, _REACH)[0] for shares in draws]
        h = self._axes.bandwidths(best)
        spread = np.std([self._axes.bandwidths(one) - h for one in again], axis=0)  # 0 at a bound
        errors_of_h = spread * (np.sqrt(m / (m - 1)) if m > 1 else np.nan)
        return (_FOUND, *h.tolist(), *errors_of_h.tolist())

    def _newton(self, point: Floats, losses: Floats, reach: float) -> tuple[Floats, float]:
        """The quadratic through the losses: its lowest point in reach, and the share gained."""
        steps, (first, second) = self._steps(point), np.triu_indices(len(point))
        terms = np.c_[np.ones(len(steps)), steps, steps[:, first] * steps[:, second]]
        _, slopes, products = np.split(
            np.linalg.solve(terms, losses / losses[0]), [1, len(point) + 1]
        )
        bends = np.zeros((len(point), len(point)))
        bends[first, second] = products
        bends += bends.T

        def quadratic(step: Floats) -> tuple[float, Floats]:
            return float(step @ (slopes + bends @ step / 2)), slopes + bends @ step

        low, high = (self._ends - point).clip(-reach, reach)
        step, change = descend(quadratic, 0 * point, low, high, 1e-10)
        return point + step, -change

    def _steps(self, point: Floats) -> Floats:
        """To as many places as fix a quadratic: none, two along each axis, one along each pair."""
        low, high = self._ends
        size = np.minimum(self._step, (high - low) / 4)
        first = np.where(point + size > high, -size, size)
        second = np.where((point - first).clip(low, high) == point - first, -first, 2 * first)
        pairs = map(sum, combinations(np.diag(first), 2))
        return np.array([0 * point, *np.diag(first), *np.diag(second), *pairs])

    @property
    def _step(self) -> float:
        return _STEPS[self.kernel.has_edge + self.kernel.jumps]

    @cached_property
    def _pilots(self) -> list[Floats]:
        rng, count = np.random.default_rng(self.n), np.clip(_PILOT_ROWS // self.n, 1, _MOST_PILOTS)
        return [np.asarray(self.model.sample(self.n, rng), dtype=float) for _ in range(count)]

    @cached_property
    def _axes(self) -> Axes:
        return _axes(self.model, self.kernel, self._pilots[0])

    @cached_property
    def _ends(self) -> Floats:
        return np.sort([self._axes.place(h) for h in (self._axes.lowest, self._axes.highest)], 0)
