"""The two cross-validation criteria on a grid of bandwidths. Lower is better for both."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import Literal

import numpy as np

from kcde_cli.arrays import Floats
from kcde_cli.conditional.sums import expansion
from kcde_cli.conditional.sums.boxes import BoxSums
from kcde_cli.conditional.sums.isolated import Neighbours
from kcde_cli.conditional.sums.pairs import FEW_ROWS, PairSums
from kcde_cli.data.leave_out import LeaveOut
from kcde_cli.kernels.continuous import ConditionalKernel
from kcde_cli.numerics.bands import rows_in_reach
from kcde_cli.numerics.search import Loss
from kcde_cli.numerics.settings import unbuffered

Name = Literal["lscv", "likelihood"]

_FEW_IN_REACH = 64  # of each row: boxes would then be nearly empty
# Up to so many rows, a search with a compact kernel still ends on the exact criterion.
EXACT_ROWS = {"lscv": 1200, "likelihood": 3000}


class Effort(Enum):
    SCAN = "right enough to tell the valleys apart"
    SEARCH = "exact, but for a compact kernel on many rows, whose edge is slightly blurred"
    EXACT = "the formula, to 1e-6"


@dataclass(frozen=True)
class Criterion:
    """With f̂₋ᵢ the estimate (1.6) that leaves row i out, as `points` says:

    - "lscv" is (1/n) Σᵢ [∫ f̂₋ᵢ(y | xᵢ)² dy − 2 f̂₋ᵢ(yᵢ | xᵢ)], the last formula of section 1.3.3.
      A row with no neighbour in x adds nothing.
    - "likelihood" is −(1/n) Σᵢ log f̂₋ᵢ(yᵢ | xᵢ), from (2.2), whose printed weights wrongly keep i
      in their denominator.
    """

    name: Name
    points: LeaveOut
    kernel: ConditionalKernel

    @property
    def n(self) -> float:
        return float(self.points.count.sum())

    @property
    def cheap_grids(self) -> bool:
        """Whether a compact kernel's cost follows a grid's side, and not its area."""
        return self.name == "likelihood" and len(self.points.x) <= EXACT_ROWS[self.name]

    @unbuffered
    def grid(self, a: Floats, b: Floats, effort: Effort = Effort.SEARCH) -> Floats:
        """len(a) × len(b), both sorted."""
        sums, mass = self._sums(a, b, effort), self._lattice_mass(b)
        if self.name == "likelihood":
            return np.asarray(np.log(b * mass) - sums.log_densities(a, b) / self.n)
        squares, densities = sums.squares_and_densities(a, b)
        return (squares - 2 * densities / mass) / (self.n * b)

    def loss(self, effort: Effort = Effort.SEARCH) -> Loss:
        """As a function of (log a, log b) or, on one axis, of log h."""

        def in_logs(axes: Sequence[Floats]) -> Floats:
            a, b = np.exp(axes[0]), np.exp(axes[-1])
            if len(axes) == 2:
                return self.grid(a, b, effort)
            # A few at a time, as only the diagonal is wanted.
            runs = np.array_split(a, -(-len(a) // 5))
            return np.concatenate([self.grid(h, h, effort).diagonal() for h in runs])

        return in_logs

    def _lattice_mass(self, b: Floats) -> Floats:
        mass, kernel, step = np.ones(len(b)), self.kernel, self.points.steps[-1]
        for i in np.flatnonzero(b * kernel.radius < 2000 * step):
            steps = step * np.arange(1, kernel.radius * b[i] / step + 1)
            mass[i] = step / b[i] * (kernel.peak + 2 * kernel.at_square(steps**2, b[i]).sum())
        return mass

    @cached_property
    def _neighbours(self) -> Neighbours:
        return Neighbours(self.points, self.kernel)

    def _sums(self, a: Floats, b: Floats, effort: Effort) -> PairSums | BoxSums:
        scan, x = effort is Effort.SCAN, self.points.x
        exact = effort is Effort.EXACT or (not scan and len(x) <= EXACT_ROWS[self.name])
        few = _FEW_IN_REACH
        if self.name == "likelihood" and self.kernel.smooth and len(x) <= 1200:
            # Pairs cost by a grid's side and boxes by its area. The factor is measured.
            few = max(few, 200 * len(a) * len(b) // (len(a) + len(b) + 3))
        sparse = rows_in_reach(x, self.kernel.radius * a[-1]) <= few
        if len(x) <= FEW_ROWS or sparse or (exact and not self.kernel.smooth):
            single = not (effort is Effort.EXACT or self.kernel.smooth or self.kernel.jumps)
            return PairSums(self.points, self.kernel, self._neighbours, scan, single)
        if self.kernel.smooth:
            accuracy = expansion.SMOOTH_SCAN if scan else expansion.SMOOTH
        else:
            accuracy = expansion.COMPACT_SCAN if scan else expansion.COMPACT
        return BoxSums(self.points, self.kernel, self._neighbours, accuracy)
