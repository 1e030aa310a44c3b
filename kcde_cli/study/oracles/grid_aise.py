"""The oracle of Tables 3.1 and 3.2: the bandwidths that minimise the true loss, (3.3) and (3.4)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import Field

from kcde_cli.arrays import Floats, Rows
from kcde_cli.conditional.ranges import Ranges, log_shrinkage
from kcde_cli.conditional.selectors.base import Common
from kcde_cli.errors import InputError
from kcde_cli.kernels.continuous import ConditionalKernel
from kcde_cli.models.conditional import ConditionalModel
from kcde_cli.numerics.chebyshev import Window
from kcde_cli.numerics.search import Dip, Loss, Problem, refine, scan
from kcde_cli.study.aise import Aise
from kcde_cli.study.oracles import several
from kcde_cli.study.oracles.base import Grid, Measures, Oracle, Pooled, Pooling

_HALF = 0.45  # of a window, in log bandwidth
_SIZES = (8, 16, 32)  # nodes on an axis, raised while the interpolant is not accurate
_RESAMPLES = 400
_PILOT_ROWS, _SCAN_STEP = 100, 0.7  # the loss is smooth enough for a rough start
# Where the kernel has an edge, the loss has kinks, and is minimised to this share of it.
_ZOOM_NODES, _KINKED_TOLERANCE = 9, 2e-3
_SMOOTH_TOLERANCE = 1e-4


class GridAise(Oracle):
    """Oracle: the bandwidths of least AISE, which needs the true density."""

    name = "grid-aise"
    common: Common = False
    pooled: bool = Field(
        default=True, description="one optimum of the mean over all samples, or each sample's own"
    )

    def check(self, model: ConditionalModel, n: int) -> None:
        if type(model).pdf is ConditionalModel.pdf:
            raise InputError(f"grid-aise needs a density, and {model.name!r} has only atoms")
        if not model.one_number and self.common:
            raise InputError(f"a = b needs one numeric x, unlike that of {model.name!r}")
        if not model.one_number and n > several.MAX_ROWS:
            raise InputError(f"with several x, grid-aise takes n up to {several.MAX_ROWS:,}")

    def pooling(self, model: ConditionalModel, kernel: ConditionalKernel, n: int) -> Pooling | None:
        if self.pooled and not model.one_number:
            return several.PooledProductAise(model, kernel, n)
        return _PooledAise(model, kernel, n, self.common) if self.pooled else None

    def replicate(
        self,
        model: ConditionalModel,
        kernel: ConditionalKernel,
        rows: Rows,
        rng: np.random.Generator,
    ) -> Measures:
        if not model.one_number:
            return several.own_optimum(model, kernel, rows)
        loss, bounds = _loss(model, kernel, [rows]), _ranges(rows, kernel, self.common).bounds
        nodes = _ZOOM_NODES if kernel.has_edge else None
        problem = Problem(loss, loss, bounds, zoom_nodes=nodes, tolerance=_KINKED_TOLERANCE)
        start = bounds.clip(_rough_optimum(model, kernel, rows, self.common))
        best = np.exp(refine(problem, [Dip(start, np.inf, np.full(len(start), _HALF), 0, start)]))
        return Aise(model, rows).at(kernel, best[0], best[-1])


def _loss(
    model: ConditionalModel, kernel: ConditionalKernel, samples: Sequence[Rows], sketch: bool = True
) -> Loss:
    """The mean AISE of the samples, in log bandwidths."""
    losses = [Aise(model, rows, sketch) for rows in samples]

    def mean(axes: Sequence[Floats]) -> Floats:
        b = np.exp(axes[1]) if len(axes) == 2 else None
        return np.asarray(np.mean([one.surface(kernel, np.exp(axes[0]), b) for one in losses], 0))

    return mean


def _rough_optimum(
    model: ConditionalModel, kernel: ConditionalKernel, rows: Rows, common: bool
) -> Floats:
    """Scan the whole range on a few rows, and carry the result over to all of them."""
    few = rows[:_PILOT_ROWS]
    loss, ranges = _loss(model, kernel, [few]), _ranges(few, kernel, common)
    steps = np.full(len(ranges.likely.low), _SCAN_STEP)
    landscape = scan(
        Problem(loss, loss, ranges.bounds), ranges.likely.axes(steps), steps, 0 * steps
    )
    return landscape.dips()[0].vertex + log_shrinkage(len(few), len(rows))


def _ranges(rows: Rows, kernel: ConditionalKernel, common: bool) -> Ranges:
    return Ranges.of(rows, [kernel] * rows.shape[1], common)


@dataclass(frozen=True)
class _PooledAise(Pooling):
    """Each sample gives its loss at Chebyshev nodes in log bandwidth, and the mean is interpolated.

    A grid is (nodes on an axis, *the window's centre, *the bandwidths that count as infinite).
    """

    model: ConditionalModel
    kernel: ConditionalKernel
    n: int
    common: bool

    def first_grid(self) -> Grid:
        rng = np.random.default_rng(self.n)
        samples = [self.model.sample(self.n, rng) for _ in range(int(np.clip(400 // self.n, 1, 8)))]
        bounds = _ranges(samples[0], self.kernel, self.common).bounds
        loss = _loss(self.model, self.kernel, samples)
        centre = bounds.clip(_rough_optimum(self.model, self.kernel, samples[0], self.common))
        for _ in range(20):
            window = Window(centre - 1.5 * _HALF, centre + 1.5 * _HALF, 5)
            previous, centre = centre, bounds.clip(window.minima(loss(window.axes())[None])[0][0])
            if np.abs(centre - previous).max() < 1.4 * _HALF:
                break
        return (_SIZES[0], *centre.round(2).tolist(), *bounds.high.round(2).tolist())

    def surface(self, rows: Rows, grid: Grid) -> Floats:
        return _loss(self.model, self.kernel, [rows], sketch=False)(_window(grid).axes()).ravel()

    def pool(self, grid: Grid, surfaces: Floats) -> Pooled | Grid:
        window, (centre, infinite) = _window(grid), np.reshape(grid[1:], (2, -1))
        surfaces = surfaces.reshape(-1, *window.sizes)
        mean = surfaces.mean(axis=0)
        (best,), (least,) = window.minima(mean[None])
        # Moves are whole steps, so that runs with other m meet the same grids again.
        steps = np.trunc((best - centre) / (0.8 * _HALF)) * ((best < infinite) | (best < centre))
        if steps.any():
            # Where the loss hardly depends on a bandwidth, its optimum may be far away.
            spread = [np.ptp(mean, axis=axis).min() for axis in range(mean.ndim)]
            steps *= np.where((np.array(spread) < 0.01 * least) & (steps > 0), 4, 1)
            return (grid[0], *(centre + _HALF * steps).round(2).tolist(), *infinite.tolist())
        kinked = self.kernel.has_edge
        accurate = window.error(mean) < least * (
            2 * _KINKED_TOLERANCE if kinked else _SMOOTH_TOLERANCE
        )
        accurate &= not self.kernel.jumps  # no polynomial follows a jump, whatever it estimates
        if not accurate and grid[0] < _SIZES[-1]:
            return (2 * grid[0], *grid[1:])
        return _outcome(window, surfaces, interpolated=accurate or not kinked)


def _window(grid: Grid) -> Window:
    centre = np.reshape(grid[1:], (2, -1))[0]
    return Window(centre - _HALF, centre + _HALF, int(grid[0]))


def _outcome(window: Window, surfaces: Floats, interpolated: bool) -> Pooled:
    """The optimum of the mean surface, with standard errors from resampling the replications."""
    m, flat = len(surfaces), surfaces.reshape(len(surfaces), -1)
    rng = np.random.default_rng(m)
    resampled = (np.bincount(rng.integers(m, size=m), minlength=m) for _ in range(_RESAMPLES))
    means = np.array([flat.sum(axis=0), *(counts @ flat for counts in resampled)]) / m
    if interpolated:
        points, _ = window.minima(means.reshape(-1, *surfaces.shape[1:]))
        losses = window.interpolate(surfaces, list(points[0][:, None])).ravel()
    else:  # too rough to interpolate: the best node, whose loss is exact
        nodes = np.stack(np.meshgrid(*window.axes(), indexing="ij"), axis=-1)
        points = nodes.reshape(flat.shape[1], -1)[means.argmin(axis=1)]
        losses = flat[:, means[0].argmin()]
    bandwidths = np.exp(points[:, [0, -1]])
    values = [*bandwidths[0].tolist(), float(losses.mean())]
    spreads = np.append(bandwidths[1:].std(axis=0) * np.sqrt(m), losses.std())
    errors = (spreads / np.sqrt(m - 1) if m > 1 else np.full(3, np.nan)).tolist()
    return Pooled(
        dict(zip(("a", "b", "ise"), zip(values, errors, strict=True), strict=True)),
        [{"a": values[0], "b": values[1], "ise": loss} for loss in losses.tolist()],
    )
