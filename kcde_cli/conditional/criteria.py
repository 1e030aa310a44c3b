"""The two cross-validation criteria for one numeric x, on a grid of bandwidths. Lower is better."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from kcde_cli.arrays import Floats
from kcde_cli.conditional.sums import choice
from kcde_cli.conditional.sums.choice import Effort
from kcde_cli.conditional.sums.isolated import Neighbours
from kcde_cli.conditional.sums.pairs import PairSums
from kcde_cli.conditional.sums.response import ResponseSums
from kcde_cli.conditional.sums.transform import TransformSums
from kcde_cli.data.leave_out import LeaveOut
from kcde_cli.kernels.base import Kernel
from kcde_cli.kernels.response import ResponseKernel
from kcde_cli.numerics.settings import unbuffered

Name = Literal["lscv", "likelihood"]
TITLES = {"lscv": "LSCV", "likelihood": "mean negative log-likelihood"}

_DIAGONAL_RUN = 5  # a = b needs only a grid's diagonal, so its bandwidths go a few at a time


class Criterion:
    """How well the estimate f̂₋ᵢ, made without row i, predicts that row.

    - "lscv" is (1/n) Σᵢ [∫ f̂₋ᵢ(y | xᵢ)² dy − 2 f̂₋ᵢ(yᵢ | xᵢ)], the last formula of the thesis's
      section 1.3.3. A row with no neighbour in x adds nothing.
    - "likelihood" is −(1/n) Σᵢ log f̂₋ᵢ(yᵢ | xᵢ), from its (2.2). The printed weights keep row i
      in their denominator, and these do not.
    """

    def __init__(self, name: Name, points: LeaveOut, kernels: Sequence[Kernel]) -> None:
        self.name, self._rows = name, Neighbours(points, kernels)

    @unbuffered
    def grid(self, axes: Sequence[Floats], effort: Effort = Effort.SEARCH) -> Floats:
        """At every pair of bandwidths in `axes`: the sorted values of a, and those of b."""
        rows, (a, b) = self._rows, axes
        accuracy = choice.for_criterion(self.name, rows.points.x, rows.kernels, a, b, effort)
        by_pairs = ResponseSums if isinstance(rows.y_kernel, ResponseKernel) else PairSums
        sums = TransformSums(rows, accuracy) if accuracy else by_pairs(rows, effort)
        n, mass = rows.points.count.sum(), rows.y_kernel.lattice_mass(rows.points.steps[-1], b)
        if self.name == "likelihood":
            values = np.log(b * mass) - sums.log_densities(a, b) / n
        else:
            squares, densities = sums.squares_and_densities(a, b)
            values = (squares - 2 * densities / mass) / (n * b)
        return np.asarray(values)

    def in_logs(self, effort: Effort, axes: Sequence[Floats]) -> Floats:
        """The same from log bandwidths. A single axis stands for a = b."""
        if len(axes) > 1:
            return self.grid([np.exp(axis) for axis in axes], effort)
        runs = -(-len(axes[0]) // _DIAGONAL_RUN)
        grids = (self.grid([h, h], effort) for h in np.array_split(np.exp(axes[0]), runs))
        return np.concatenate([grid.diagonal() for grid in grids])
