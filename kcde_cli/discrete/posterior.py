"""Each target's own bandwidths, and the estimate at them: Belaid et al., section 3."""

from functools import partial

import numpy as np

from kcde_cli import progress
from kcde_cli.arrays import Floats, Ints
from kcde_cli.discrete.data import Counts
from kcde_cli.discrete.estimate import Estimate, Term
from kcde_cli.discrete.sums import at_points, pointwise
from kcde_cli.discrete.table import Table

_POINTS_IN_BLOCK = 2048
_TILE = 32  # points are evaluated by neighbourhoods of this many targets a side


class Posterior:
    """The posterior (9) under independent Beta(α, β) priors. Targets are given as runs, d × P.

    With each column's prior moments, its mean is ĥⱼ(x) = Σᵢ E[hKⱼ] Πₖ≠ⱼ E[Kₖ] / Σᵢ Πₖ E[Kₖ]. The
    denominator is a product estimate close to the local one: the `guide`.
    """

    def __init__(self, data: Counts, alpha: float, beta: float) -> None:
        self.data = data
        self.prior_mean = alpha / (alpha + beta)
        self.moments = [
            axis.matrices(partial(axis.kernel.prior_moments, alpha=alpha, beta=beta))
            for axis in data.axes
        ]
        supports = [axis.support for axis in data.axes]
        self.guide = Estimate(supports, [Term(data.table, [m[0] for m in self.moments])])

    def estimate(self, runs: Ints) -> tuple[Floats, Floats]:
        """f̂(x) of (1) at ĥ(x), and the guide."""
        guide, bandwidths = self.mean(runs)
        return self._evaluate(runs, bandwidths), guide

    def mean(self, runs: Ints) -> tuple[Floats, Floats]:
        """The guide (P) and ĥ (d × P)."""
        guide, *tilted = (
            at_points(self.data.table, [m[k == j] for k, m in enumerate(self.moments)], runs)
            for j in range(-1, len(runs))
        )
        prior = np.full(runs.shape, self.prior_mean)
        return guide, np.divide(tilted, guide, out=prior, where=guide > 0)

    def _evaluate(self, runs: Ints, bandwidths: Floats) -> Floats:
        axes, values = self.data.axes, np.zeros(runs.shape[1])
        order = np.lexsort(runs // _TILE)
        for start in range(0, len(order), _POINTS_IN_BLOCK):
            block = order[start : start + _POINTS_IN_BLOCK]
            x = [s.starts[run[block]] for s, run in zip(self.guide.supports, runs, strict=True)]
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
            reach = axis.within_reach(int(targets.min()), int(targets.max()))
            near &= (reach.start <= index) & (index < reach.stop)
        return table if near.all() else Table.count(table.columns[:, near], table.weights[near])
