"""Who is left out with each row, so that cross-validation survives rounding, heaps and copies.

Ties that rounding explains are information, and stay. Ties beyond that would drive the bandwidths
to zero, and are weighted down to what the adjacent values of y suggest. Without ties, this is
the textbook's leave-one-out.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kcde_cli.arrays import Floats, Ints
from kcde_cli.conditional.kernels import ConditionalKernel
from kcde_cli.conditional.sums.bands import gaps_within


@dataclass(frozen=True)
class Points:
    """Distinct rows, sorted by x, with the weight that each has in the others' estimates."""

    x: Floats
    y: Floats
    count: Floats  # copies of the row
    own: Floats  # weight kept at the row's own place once it and its copies are left out
    stake: Floats  # weight of the row's own loss in a criterion
    level: Ints  # rank of its y among the distinct ones
    tie_weight: float = 1.0  # of a row with the same y and another x
    x_step: float = 0.0  # resolution of the values; 0 without ties
    y_step: float = 0.0

    @staticmethod
    def textbook(x: Floats, y: Floats) -> "Points":
        """Leave out one row at a time, whatever the ties. x is sorted."""
        return Points(x, y, np.ones(len(x)), np.zeros(len(x)), np.ones(len(x)), np.arange(len(x)))

    @staticmethod
    def corrected(x: Floats, y: Floats) -> "Points":
        xs, x_rank, x_step = distinct_values(x)
        ys, y_rank, y_step = distinct_values(y)
        stride = len(ys) + 1  # so that key ± 1 is the same x and the adjacent y, or no row
        keys, count = np.unique(x_rank * stride + y_rank, return_counts=True)
        level = keys % stride
        adjacent = np.diff(keys) == 1
        same_x = np.append(adjacent * count[1:], 0) + np.append(0, adjacent * count[:-1])
        totals = np.pad(np.bincount(level, count), 1)
        tied = totals[level + 1] - count
        other_x = (totals[level] + totals[level + 2] - same_x) * (tied > 0)
        tie_weight = min(1.0, count @ other_x / (2 * count @ tied)) if tied.any() else 1.0
        copy_weight = min(1.0, 2 * count @ (count - 1) / (count @ same_x)) if same_x.any() else 0.0
        own = copy_weight * same_x / 2
        x, y, copies = xs[keys // stride], ys[level], count.astype(float)
        return Points(x, y, copies, own, copies, level, tie_weight, x_step, y_step)

    def without_heaps(self) -> "Points":
        """With each heap's rows weighted down to about what the adjacent values of y hold."""
        totals = np.bincount(self.level, self.count)
        padded = np.pad(totals, 1, mode="reflect")
        usual = (padded[:-2] + padded[2:]) / 2
        kept = np.where(totals > 2 * usual + 3 * totals.min(), usual / totals, 1.0)[self.level]
        count = self.count * kept
        return replace(self, count=count, own=self.own * kept, stake=count, tie_weight=1.0)

    def thinned(self, most: int) -> "Points":
        """At most so many rows, spread evenly over x."""
        rows = np.unique(
            np.linspace(0, len(self.x) - 1, min(most, len(self.x))).round().astype(int)
        )
        arrays = ("x", "y", "count", "own", "stake", "level")
        return replace(self, **{name: getattr(self, name)[rows] for name in arrays})

    @cached_property
    def independent_rows(self) -> float:
        """The number of rows, less the copies that rounding does not explain."""
        n = self.count.sum()
        return float(n / max(1.0, self.count @ (self.count - self.own) / n))

    @cached_property
    def plain(self) -> bool:
        """Whether every other row has weight 1."""
        return self.tie_weight == 1 and bool((self.count == 1).all()) and not self.own.any()

    def shares(self, targets: Ints, sources: Ints) -> Floats:
        """The weight of each source in each target's estimate. The indices broadcast."""
        tied = self.level[targets] == self.level[sources]
        others = self.count[sources] * np.where(tied, self.tie_weight, 1.0)
        return np.where(targets == sources, self.own[targets], others)

    @property
    def floors(self) -> tuple[float, float]:
        """The least standard deviations of the scaled kernels that the resolution allows.

        That of x lets a compact kernel bridge the steps, yet keeps distinct levels apart.
        """
        return 0.3 * self.x_step, 0.5 * self.y_step

    def lattice_mass(self, kernel: ConditionalKernel, b: Floats) -> Floats:
        """δ Σₖ K_b(kδ): the kernel's mass as seen from values that are δ apart."""
        mass = np.ones(len(b))
        for i in np.flatnonzero(b * kernel.radius < 2000 * self.y_step):
            steps = self.y_step * np.arange(1, kernel.radius * b[i] / self.y_step + 1)
            mass[i] = (
                self.y_step / b[i] * (kernel.peak + 2 * kernel.at_square(steps**2, b[i]).sum())
            )
        return mass


def distinct_values(values: Floats) -> tuple[Floats, Ints, float]:
    """The distinct values, each row's rank among them, and their resolution (0 without ties).

    Values that differ by rounding error alone, as 0.1 + 0.2 and 0.3 do, are the same.
    """
    exact, rank = np.unique(values, return_inverse=True)
    noise = 1e-11 * np.ptp(np.quantile(exact, [0.25, 0.75], method="nearest"))
    new = np.append(True, np.diff(exact) > noise + 4 * np.spacing(np.abs(exact[1:])))
    distinct, rank = exact[new], (np.cumsum(new) - 1)[rank]
    if len(distinct) in (1, len(values)):
        return distinct, rank, 0.0
    nearest = gaps_within(distinct)
    # The second median keeps a lone heap, far from all else, from passing for a coarse scale.
    step = min(np.median(nearest[np.bincount(rank) > 1]), np.median(nearest))
    return distinct, rank, float(step)


def point_mass(y: Floats) -> float | None:
    """The value that a quarter of the rows share, if it stands far above the adjacent ones."""
    values, counts = np.unique(y, return_counts=True)
    top = int(counts.argmax())
    beside = np.delete(counts, top)[max(top - 1, 0) : top + 1]
    stands_out = counts[top] >= max(len(y) / 4, 5 * int(beside.max(initial=0)))
    return float(values[top]) if stands_out else None
