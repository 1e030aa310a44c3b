"""The estimate with each target's own posterior mean bandwidths: Belaid et al., section 3."""

from functools import partial
from math import prod

import numpy as np

from kcde_cli import progress
from kcde_cli.arrays import Floats, Ints
from kcde_cli.discrete.data import Counts
from kcde_cli.discrete.estimate import Estimate, Term
from kcde_cli.discrete.sums import assemble, at_points, grid_cost, point_cost, pointwise
from kcde_cli.discrete.table import Table

MAX_CELLS = 2_000_000  # visited one by one to find the mass
MAX_WORK = 3e9  # for that, in elementwise operations
NEGLIGIBLE = 1e-13  # the total mass of the cells that are passed over, at most
_POINTS_IN_BLOCK = 2048
_TILE = 32  # points are evaluated by neighbourhoods of this many targets a side


class LocalEstimate(Estimate):
    """f̂(x) of (1) at ĥ(x), the mean of the posterior (9) under independent Beta(α, β) priors.

    With each column's prior moments, ĥⱼ(x) = Σᵢ E[hKⱼ] Πₖ≠ⱼ E[Kₖ] / Σᵢ Πₖ E[Kₖ]. The denominator
    is a product estimate, the `guide`. As ĥⱼ depends on all of x, f̂ is not a product, and its sums
    run over a list of cells: all that have any mass or, if they are too many, an importance
    sample from the guide. The value at a point is exact either way.
    """

    def __init__(self, data: Counts, alpha: float, beta: float, rng: np.random.Generator) -> None:
        self.data = data
        self.prior_mean = alpha / (alpha + beta)
        self.moments = [
            axis.matrices(partial(axis.kernel.prior_moments, alpha=alpha, beta=beta))
            for axis in data.axes
        ]
        self.supports = tuple(axis.support for axis in data.axes)
        self.guide = Estimate(self.supports, [Term(data.table, [m[0] for m in self.moments])])
        self.mass_error = 0.0  # the standard error of `mass`
        runs, values, masses = self._every_cell() or self._sampled_cells(rng)
        self._sum_of_squares = float(values @ masses)
        cells = Table.count(runs, masses)
        spreads = [
            assemble(1 / s.widths[used], used, np.arange(len(used)), (len(s), len(used)))
            for s, used in zip(self.supports, cells.values, strict=True)
        ]
        super().__init__(self.supports, [Term(cells, spreads)])

    def sum_of_squares(self) -> float:
        return self._sum_of_squares

    def bandwidths(self, points: Ints) -> Floats:
        """ĥ at each point, d × P. It is the prior mean where no observation reaches."""
        runs = self._locate(points)
        inside = (runs >= 0).all(axis=0)
        result = np.full(points.shape, self.prior_mean)
        if inside.any():
            result[:, inside] = self._posterior(runs[:, inside])[1]
        return result

    def _posterior(self, runs: Ints) -> tuple[Floats, Floats]:
        """The guide (P) and ĥ (d × P)."""
        guide, *tilted = (
            at_points(self.data.table, [m[k == j] for k, m in enumerate(self.moments)], runs)
            for j in range(-1, len(runs))
        )
        prior = np.full(runs.shape, self.prior_mean)
        return guide, np.divide(tilted, guide, out=prior, where=guide > 0)

    def _at_runs(self, runs: Ints) -> Floats:
        return self._evaluate(runs, self._posterior(runs)[1])

    def _evaluate(self, runs: Ints, bandwidths: Floats) -> Floats:
        axes, values = self.data.axes, np.zeros(runs.shape[1])
        order = np.lexsort(runs // _TILE)
        for start in range(0, len(order), _POINTS_IN_BLOCK):
            block = order[start : start + _POINTS_IN_BLOCK]
            x = [s.starts[run[block]] for s, run in zip(self.supports, runs, strict=True)]
            table = self.data.table if len(block) == len(order) else self._rows_reaching(x)
            if len(table):
                factors = [
                    axis.kernel.pmf(x[j][:, None], table.values[j], bandwidths[j, block, None])
                    for j, axis in enumerate(axes)
                ]
                values[block] = pointwise(table, factors)
            progress.step()
        return values

    def _rows_reaching(self, x: list[Ints]) -> Table:
        table = self.data.table
        near = np.ones(len(table), dtype=bool)
        for axis, targets, index in zip(self.data.axes, x, table.index, strict=True):
            reach = axis.within_reach(targets.min(), targets.max())
            near &= (reach.start <= index) & (index < reach.stop)
        return table if near.all() else Table.count(table.columns[:, near], table.weights[near])

    def _every_cell(self) -> tuple[Ints, Floats, Floats] | None:
        """The runs, the estimate and its mass in each cell; None if that is too much work."""
        table = self.data.table
        if np.isinf(grid_cost(table.shape, list(map(len, self.supports)))):
            return None
        masses = self.guide.grid() * prod(np.ix_(*(s.widths * 1.0 for s in self.supports)))
        kept = masses > NEGLIGIBLE / masses.size
        cells = np.count_nonzero(kept)
        # In two columns a cell costs only its neighbourhood, however large the table.
        if cells > MAX_CELLS or (len(table.shape) > 2 and cells * point_cost(table) > MAX_WORK):
            return None
        runs = np.array(kept.nonzero())
        values = self._at_runs(runs)
        widths = prod(s.widths[run] * 1.0 for s, run in zip(self.supports, runs, strict=True))
        return runs, values, values * widths

    def _sampled_cells(self, rng: np.random.Generator) -> tuple[Ints, Floats, Floats]:
        work = point_cost(self.data.table) * (len(self.supports) + 2)
        draws = int(np.clip(MAX_WORK / 2 / work, 1_000, 100_000))
        runs = self._locate(self.guide.sample(draws, rng))
        guide, bandwidths = self._posterior(runs)
        values = self._evaluate(runs, bandwidths)
        masses = self.guide.mass * values / guide
        self.mass_error = float(masses.std(ddof=1) / np.sqrt(draws))
        return runs, values, masses / draws
