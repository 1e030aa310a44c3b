"""The estimate with a Bayes bandwidth for each cell: Belaid et al., section 3."""

from functools import partial
from math import prod

import numpy as np
from pydantic import Field

from kcde_cli import progress
from kcde_cli.arrays import Floats, Ints
from kcde_cli.discrete.data import Counts
from kcde_cli.discrete.estimate import Estimate, ProductSum
from kcde_cli.discrete.selectors.base import DiscreteMethod
from kcde_cli.discrete.sums import assemble, at_points, grid_cost, pointwise
from kcde_cli.discrete.table import CellTable
from kcde_cli.errors import InputError
from kcde_cli.kernels.support import cell_sizes
from kcde_cli.selection import Fitted, Selection

MAX_CELLS = 2_000_000  # visited one by one
MAX_WORK = 6e9  # for that, in elementwise operations: some seconds
NEGLIGIBLE = 1e-13  # the total mass of the cells that are passed over, at most
_DRAWS = (200, 100_000)  # the fewest and the most cells in a random sample
_KERNEL_COST = 20  # elementwise operations for one value of a kernel
_POINTS_IN_BLOCK = 2048  # enough to hide Python's overhead
_TILE = 32  # points are sorted into squares of this side, so that few rows reach each block


class LocalBayes(DiscreteMethod):
    """For each cell, the posterior mean of its own bandwidths under a Beta prior.

    Args:
        alpha, beta: the prior of each bandwidth is Beta(alpha, beta).
        normalise: in a study, score the estimate scaled to mass 1.

    Example:
        >>> fit = kcde.fit_pmf([0, 1, 1, 3], selector=kcde.LocalBayes(beta=30))
        >>> fit.local_bandwidth(1).round(3)
        array([0.016])
    """

    name = "local-bayes"
    alpha: float = Field(default=0.5, gt=0, description="the prior of each h is Beta(alpha, beta)")
    beta: float = Field(default=15.0, gt=0, description="the prior's second parameter")

    def smooth(self, data: Counts, rng: np.random.Generator) -> Fitted[Estimate]:
        estimate = LocalEstimate(data, self.alpha, self.beta, rng)
        method = f"local Bayes, for each cell, with a Beta({self.alpha:g}, {self.beta:g}) prior"
        note = (
            "the cells are too many to sum, so the total mass "
            f"({estimate.mass:.6f} ± {estimate.mass_error:.1g}), the margins and the CDF are "
            "corrected from a random sample of cells"
        )
        return Fitted(estimate, Selection(method=method, notes=(note,) if estimate.sampled else ()))


class LocalEstimate(Estimate):
    """f̂(x) of (1) at ĥ(x), the mean of the posterior (9) under independent Beta(α, β) priors.

    With E the prior mean and i an observation, ĥⱼ(x) = Σᵢ E[hKⱼ] Πₖ≠ⱼ E[Kₖ] / Σᵢ Πₖ E[Kₖ]. The
    denominator, `guide`, is a product estimate close to f̂.

    As ĥⱼ depends on all of x, f̂ is no sum of products, and its mass and margins need a list of
    its cells. Where those are too many, they come from the guide, corrected by importance sampling.
    The value at a point is always exact.
    """

    def __init__(self, data: Counts, alpha: float, beta: float, rng: np.random.Generator) -> None:
        self.data, self.prior_mean = data, alpha / (alpha + beta)
        self.moments = [
            axis.matrices(partial(axis.kernel.prior_moments, alpha=alpha, beta=beta))
            for axis in data.axes
        ]
        self.supports = tuple(axis.support for axis in data.axes)
        self.guide = Estimate(self.supports, [ProductSum(data.table, [m[0] for m in self.moments])])
        self.sampled = False
        self.mass_error = 0.0  # the standard error of `mass`
        super().__init__(self.supports, self._every_cell() or self._sampled_cells(rng))

    def bandwidths(self, points: Ints) -> Floats:
        """ĥ at each point, d × P. It is the prior mean where no observation reaches."""
        runs = self._locate(points)
        return np.where((runs >= 0).all(axis=0), self._bandwidths(runs.clip(0)), self.prior_mean)

    def sum_of_squares(self) -> float:
        return self._squares + (self.guide.sum_of_squares() if self.sampled else 0)

    def point_cost(self) -> float:
        """d + 2 sums over the rows, and the kernels at each of the columns' values."""
        shape = self.data.table.shape
        return self.guide.point_cost() * (len(shape) + 2) + _KERNEL_COST * sum(shape)

    def trimmed(self) -> Estimate:
        if self.sampled:
            raise InputError("local Bayes cannot visit every cell here; take fewer columns")
        return super().trimmed()

    def sample(self, size: int, rng: np.random.Generator) -> Ints:
        if not self.sampled:
            return super().sample(size, rng)
        points = np.empty((len(self.supports), 0), dtype=np.int64)
        while (missing := size - points.shape[1]) > 0:  # by rejection from the guide
            drawn = self.guide.sample(missing, rng)
            accepted = rng.uniform(0, self._largest_ratio * self.guide.at(drawn)) < self.at(drawn)
            points = np.hstack([points, drawn[:, accepted]])
        return points

    def _bandwidths(self, runs: Ints) -> Floats:
        guide, *numerators = (
            at_points(self.data.table, [m[k == j] for k, m in enumerate(self.moments)], runs)
            for j in range(-1, len(runs))
        )
        prior = np.full(runs.shape, self.prior_mean)
        return np.asarray(np.divide(numerators, guide, out=prior, where=guide > 0))

    def _at_runs(self, runs: Ints) -> Floats:
        bandwidths, values = self._bandwidths(runs), np.zeros(runs.shape[1])
        order = np.lexsort(runs // _TILE)
        for start in range(0, len(order), _POINTS_IN_BLOCK):
            block = order[start : start + _POINTS_IN_BLOCK]
            x = [s.starts[run[block]] for s, run in zip(self.supports, runs, strict=True)]
            table = self.data.table if len(block) == len(order) else self._rows_reaching(x)
            if len(table):
                factors = [
                    axis.kernel.pmf(x[j][:, None], table.values[j], bandwidths[j, block, None])
                    for j, axis in enumerate(self.data.axes)
                ]
                values[block] = pointwise(table, factors)
            progress.step()
        return values

    def _rows_reaching(self, x: list[Ints]) -> CellTable:
        """The rows whose kernels reach the smallest box that holds the points."""
        table = self.data.table
        near = np.ones(len(table), dtype=bool)
        for axis, targets, index in zip(self.data.axes, x, table.index, strict=True):
            reach = axis.within_reach(int(targets.min()), int(targets.max()))
            near &= (reach.start <= index) & (index < reach.stop)
        return table if near.all() else CellTable.count(table.columns[:, near], table.weights[near])

    def _every_cell(self) -> list[ProductSum] | None:
        """f̂ as a list of all its cells; None if they are too many."""
        if np.isinf(grid_cost(self.data.table.shape, list(map(len, self.supports)))):
            return None
        masses = self.guide.grid() * cell_sizes(self.supports)
        kept = masses > NEGLIGIBLE / masses.size
        cells = np.count_nonzero(kept)
        # In two columns a cell costs only the rows near it, however large the table.
        if cells > MAX_CELLS or (masses.ndim > 2 and cells * self.point_cost() > MAX_WORK):
            return None
        runs = np.array(np.nonzero(kept))
        values = self._at_runs(runs)
        sizes = prod(s.widths[run] * 1.0 for s, run in zip(self.supports, runs, strict=True))
        self._squares = float(values @ (values * sizes))
        return [self._list_of_cells(runs, values * sizes)]

    def _sampled_cells(self, rng: np.random.Generator) -> list[ProductSum]:
        """The guide g, and f̂ − g at cells drawn from g, each weighted by 1 / (draws × g)."""
        draws = int(np.clip(MAX_WORK / self.point_cost(), *_DRAWS))
        points = self.guide.sample(draws, rng)
        values, guide = self.at(points), self.guide.at(points)
        differences = (values / guide - 1) * self.guide.mass / draws
        self.sampled, self._largest_ratio = True, float((values / guide).max())
        self.mass_error = float(differences.std() * np.sqrt(draws))
        self._squares = float(differences @ (values + guide))  # Σ (f̂² − g²)
        return [*self.guide.terms, self._list_of_cells(self._locate(points), differences)]

    def _list_of_cells(self, runs: Ints, masses: Floats) -> ProductSum:
        """The term that spreads each mass evenly over its own cell of runs."""
        cells = CellTable.count(runs, masses)
        spreads = [
            assemble(1 / s.widths[used], used, np.arange(len(used)), (len(s), len(used)))
            for s, used in zip(self.supports, cells.values, strict=True)
        ]
        return ProductSum(cells, spreads)
