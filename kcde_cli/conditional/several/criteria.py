"""The criteria of `conditional.criteria` for a product kernel, with their slopes.

Rows are taken a block at a time, so no n × n array is held. On many rows, only some are predicted,
each from all the others. The time then grows as n, and not as n².
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kcde_cli import progress
from kcde_cli.arrays import Floats, Ints, evenly
from kcde_cli.conditional.criteria import Name
from kcde_cli.conditional.several.product import LeftOut, PairWeights, ProductKernel, Targets
from kcde_cli.data.leave_out import LeaveOut
from kcde_cli.data.order import standard_order
from kcde_cli.kernels.base import TunableKernel
from kcde_cli.kernels.continuous import ConditionalKernel
from kcde_cli.kernels.levels import LevelKernel
from kcde_cli.kernels.response import OnValues, within_reach_of_others
from kcde_cli.numerics.gauss_transform import slabs
from kcde_cli.numerics.settings import unbuffered

_BLOCK_PAIRS, _FEWEST_TARGETS = 170_000, 16  # of a block; the first fits in the processor's cache
_FEW_ROWS = 2000
_FEWEST_ROWS = 64  # in a run of rows that share quadrature nodes
_FAINT = 1e-9  # of a kernel's peak: lower values become 0, as their products would be slow
_STEP = 1e-7  # in log b, for slopes by differences


@dataclass(frozen=True)
class _Block:
    rows: Ints
    shares: Floats  # of each row in the criterion; all blocks' sum to 1
    in_x: Targets
    in_y: Targets  # of all columns, if y is in the matrix product
    left_out: LeftOut | None  # kept only if the rows are few


class ProductCriterion:
    """LSCV or the mean negative log-likelihood. Lower is better.

    Args:
        points: the rows, in any order.
        kernels: one for each column.
        dtype: as for `ProductKernel`.
        most_targets: how many rows are predicted, at most.
        exact: take LSCV's integral from K∗K, in n³ steps and with no slopes, and not by quadrature.
    """

    def __init__(
        self,
        name: Name,
        points: LeaveOut,
        kernels: Sequence[TunableKernel],
        dtype: Any = np.float64,
        most_targets: int | None = None,
        exact: bool = False,
    ) -> None:
        self.name, self._kernel, self._exact = name, kernels[-1], exact
        order = standard_order(points.values, [_is_for_labels(kernel) for kernel in kernels])
        by_y = np.argsort(points.y[order], kind="stable")
        self._points = points = points.subset(order[by_y])
        self._x = ProductKernel(kernels[:-1], points.given, points.count, dtype)
        # An outlier's kernel in y would underflow, unless it is taken in logs with those in x.
        self._joint = name == "likelihood" and not self._kernel.has_edge
        columns = slice(0 if self._joint else -1, None)
        own = points.count if self._joint else None
        self._y = ProductKernel(kernels[columns], points.values[:, columns], own, dtype)
        targets = np.argsort(by_y)  # every row, in the standard order
        if name == "likelihood":
            targets = targets[within_reach_of_others(points.y, self._kernel)[targets]]
        targets = np.sort(targets[evenly(len(targets), most_targets or len(targets))])
        size, total = max(_FEWEST_TARGETS, _BLOCK_PAIRS // len(points)), points.count[targets].sum()
        self._blocks = [
            _Block(
                rows,
                points.count[rows] / total,
                self._x.targets(points.given[rows]),
                self._y.targets(points.values[rows, columns]),
                self._left_out(rows) if len(points) <= _FEW_ROWS else None,
            )
            for rows in np.array_split(targets, -(-len(targets) // size))
        ]

    @unbuffered
    def __call__(self, h: Floats, with_slopes: bool = True) -> tuple[float, Floats]:
        """The criterion and, if asked for, its slopes in the log bandwidths."""
        progress.step()
        b, step = float(h[-1]), self._points.steps[-1]
        # What the kernel in y is divided by, beyond what `PairWeights` has, at b and just above.
        near = b * np.exp([0, _STEP])
        log_unit = np.log(
            near * self._kernel.lattice_mass(step, near) / getattr(self._kernel, "peak", 1)
        )
        unit_slope = np.append(np.zeros(len(h) - 1), np.diff(log_unit) / _STEP)
        sums = self._likelihood if self.name == "likelihood" else self._lscv
        value, slopes = 0.0, np.zeros(len(h))
        for part, part_slopes in sums(h, log_unit[0], unit_slope, with_slopes):
            value, slopes = value + part, slopes + part_slopes
            if value == np.inf:
                return value, np.zeros(len(h))
        return value, slopes

    def _weights(
        self, h: Floats, masses: Floats | None
    ) -> Iterator[tuple[_Block, PairWeights, PairWeights]]:
        """For each block, the weights in x, and those times the kernel in y.

        The first have each row's mass in y as a factor, so that their sum scales the estimate to
        mass 1. Their slopes therefore end with one in b.
        """
        for block in self._blocks:
            left_out = block.left_out or self._left_out(block.rows)
            in_x = self._x.weigh(block.in_x, h[:-1], left_out)
            if self._joint:
                in_both = self._y.weigh(block.in_y, h, left_out)
            else:
                in_both = in_x.times(self._y.weigh(block.in_y, h[-1:]))
            yield block, _with_masses(in_x, masses), in_both

    def _masses(self, b: float, with_slopes: bool) -> Floats | None:
        """Each row's mass in y at b and, for slopes, just above; None if it is always 1."""
        found = [
            self._kernel.masses(self._points.y, h)
            for h in b * np.exp([0, _STEP][: 1 + with_slopes])
        ]
        return None if found[0] is None else np.array(found)

    def _left_out(self, rows: Ints) -> LeftOut:
        points, first, stop = self._points, rows[0], rows[-1] + 1
        if points.memory:
            first, stop = 0, len(points)
        elif points.tie_weight < 1:
            first = np.searchsorted(points.y, points.y[first], side="left")
            stop = np.searchsorted(points.y, points.y[stop - 1], side="right")
        shares = points.shares(rows[:, None], np.arange(first, stop))
        return slice(first, stop), (shares / points.count[first:stop]).astype(self._x.dtype)

    def _likelihood(
        self, h: Floats, log_unit: float, unit_slope: Floats, with_slopes: bool
    ) -> Iterator[tuple[float, Floats | float]]:
        yield log_unit, unit_slope
        for block, in_x, in_both in self._weights(h, self._masses(float(h[-1]), with_slopes)):
            weights, joint = _totals(in_x.values), _totals(in_both.values)
            if not joint.all():
                yield np.inf, 0
            logs = np.log(weights / joint) + in_x.log_scale - in_both.log_scale
            slopes: Floats | float = 0
            if with_slopes:
                slopes = in_x.slopes(in_x.values, block.shares / weights)
                slopes -= in_both.slopes(in_both.values, block.shares / joint)
            yield float(block.shares @ logs), slopes

    def _lscv(
        self, h: Floats, log_unit: float, unit_slope: Floats, with_slopes: bool
    ) -> Iterator[tuple[float, Floats | float]]:
        y, b = self._points.y, float(h[-1])
        masses, dtype = self._masses(b, with_slopes), self._x.dtype
        nodes = None if self._exact else _Nodes(self._kernel, y, b, masses, dtype, with_slopes)
        for block, in_x, in_both in self._weights(h, masses):
            totals = _totals(in_x.values)
            per_weight = np.divide(1, totals, out=np.zeros(len(totals)), where=totals > 0)
            to_density = per_weight * np.exp(in_both.log_scale - in_x.log_scale - log_unit)
            densities = _totals(in_both.values) * to_density
            if nodes is None:
                assert isinstance(self._kernel, ConditionalKernel)
                squares = _exact_squares(in_x.values * per_weight[:, None], self._kernel, y, b)
            else:
                heights, *changes = nodes.sums(in_x.values) * per_weight[:, None]
                squares = heights**2 @ nodes.steps
            value = float(block.shares @ (squares - 2 * densities))
            if nodes is None or not with_slopes:
                yield value, 0
                continue
            # A row's weight moves ∫ f̂² by twice its kernel's overlap with f̂, less that of f̂ itself.
            # Times b, it has no unit that single precision could not hold.
            pull = nodes.overlaps(b * heights * nodes.steps, 2 * b * (squares - densities))
            pull *= in_x.values
            in_b = 2 * block.shares @ (heights * changes[0] @ nodes.steps)
            slopes = in_x.slopes(pull, block.shares * per_weight / b)
            slopes[-1] += in_b
            slopes -= 2 * in_both.slopes(in_both.values, block.shares * to_density)
            yield value, slopes + 2 * (block.shares @ densities) * unit_slope


def _is_for_labels(kernel: TunableKernel) -> bool:
    if isinstance(kernel, OnValues):
        return not kernel.base.ordered
    return isinstance(kernel, LevelKernel)


def _with_masses(in_x: PairWeights, masses: Floats | None) -> PairWeights:
    def slopes(pull: Floats, rows: Floats) -> Floats:
        in_b = 0 if masses is None else rows @ pull @ np.log(masses[-1] / masses[0]) / _STEP
        return np.append(in_x.slopes(pull, rows), in_b)

    if masses is not None:
        np.multiply(in_x.values, masses[0], out=in_x.values)
    return PairWeights(in_x.values, in_x.log_scale, slopes)


def _totals(weights: Floats) -> Floats:
    return np.asarray(weights @ np.ones(weights.shape[1], weights.dtype), dtype=float)


def _exact_squares(weights: Floats, kernel: ConditionalKernel, y: Floats, b: float) -> Floats:
    """Σⱼₖ wⱼ wₖ K∗K((yⱼ − yₖ)/b) / b for each row of weights."""
    parts = (
        np.vecdot(
            weights[:, part], weights @ kernel.convolved_at_square((y[:, None] - y[part]) ** 2, b)
        )
        for part in slabs(len(y), len(y))
    )
    return np.asarray(sum(parts) / b)


class _Nodes:
    """Each sorted row's kernel in y, scaled to mass b, at the nodes of a quadrature.

    A run of rows is held only at the nodes that it reaches, so memory grows as n.
    """

    def __init__(
        self,
        kernel: TunableKernel,
        y: Floats,
        b: float,
        masses: Floats | None,
        dtype: Any,
        with_slopes: bool,
    ) -> None:
        nodes, steps = kernel.quadrature(y, b)
        self.steps, self._dtype, self._layers = steps / (b * b), dtype, 1 + with_slopes
        reach, start = kernel.quadrature_reach(b), 0
        # Each run's rows and nodes, and a table of rows × (the kernels, and then their slopes).
        self._runs: list[tuple[slice, slice, Floats]] = []
        while start < len(y):
            stop = max(int(np.searchsorted(y, y[start] + reach, "right")), start + _FEWEST_ROWS)
            values, first, back = np.unique(y[start:stop], return_index=True, return_inverse=True)
            scales = np.full((2, 1, 1), b) if masses is None else b / masses[:, start + first, None]
            near = slice(*np.searchsorted(nodes, [values[0] - reach, values[-1] + reach]))
            here, *above = (
                scale * np.exp(kernel.log_density(nodes[near], values[:, None], h).clip(-300))
                for h, scale in zip(b * np.exp([0, _STEP][: self._layers]), scales, strict=False)
            )
            counts = here >= _FAINT * here.max(initial=0)
            layers = [here * counts, *((one - here) / _STEP * counts for one in above)]
            self._runs.append((slice(start, stop), near, np.hstack(layers, dtype=dtype)[back]))
            start = stop

    def sums(self, weights: Floats) -> Floats:
        """layers × targets × nodes: the weighted sums of the kernels, and of their slopes."""
        sums = np.zeros((len(weights), self._layers, len(self.steps)))
        for rows, near, table in self._runs:
            sums[..., near] += (weights[:, rows] @ table).reshape(len(weights), self._layers, -1)
        return sums.swapaxes(0, 1)

    def overlaps(self, functions: Floats, less: Floats) -> Floats:
        """targets × rows: twice the sum of a function times the row's kernel, less a number."""
        doubled = (2 * functions).astype(self._dtype)
        found = np.empty((len(functions), sum(len(run[2]) for run in self._runs)), self._dtype)
        for rows, near, table in self._runs:
            np.matmul(doubled[:, near], table[:, : near.stop - near.start].T, out=found[:, rows])
        found -= less[:, None].astype(self._dtype)
        return found
