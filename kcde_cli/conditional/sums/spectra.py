"""Squared errors of the Gaussian estimator (1.6), as sums over frequencies in y.

By Parseval, ∫ g(y)² dy = (1/2π) ∫ |ĝ(t)|² dt. A bump at v has the transform exp(itv) times that of
its shape, so the weighted mean of exp(itvⱼ) is all that is needed of the rows, whatever b is. Rows
that are close in x are merged first, which makes the time linear in n.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from kcde_cli.arrays import Floats, Ints
from kcde_cli.data.leave_out import LeaveOut
from kcde_cli.numerics.bands import band, squared_distances
from kcde_cli.numerics.gauss_transform import slabs

_HIGHEST = 4.5  # over the narrowest sd: the squared transform is 2e-9 there
# With this many frequencies, y repeats after 180 of those sds. Rows that are farther apart then
# overlap by chance, which matters only at bandwidths far from the best.
_MOST_FREQUENCIES = 128
_FEW_ROWS = 300  # are never merged
_CELLS_IN_A = 12  # merged rows span at most a over this, which changes the best a by under 0.1%
_REACH = 6.5  # times a
_BLOCK_PAIRS, _BLOCK_ROWS = 2**17, 128


def frequencies(sd: float, span: float) -> tuple[Floats, Floats]:
    """Nodes t ≥ 0 and their weights in ∫ g², for a g of this span, made of bumps of this sd."""
    step = max(2 * np.pi / span, _HIGHEST / sd / _MOST_FREQUENCIES)
    t = np.arange(0, _HIGHEST / sd, step)
    return t, np.where(t > 0, 2, 1) * step / (2 * np.pi)


@dataclass(frozen=True)
class Smoothed:
    """For a block of cells, with ψ = Σⱼ wⱼ(x) exp(itvⱼ) and e the mean of exp(itv) in the cell.

    Attributes:
        shares: each cell's share of all rows.
        own: the weight of a row in the estimate at its own x.
        squared_weights: Σⱼ wⱼ(x)².
        power, cross, cell_power: cells × frequencies: |ψ|², the real part of ψ ē, and |e|².
    """

    shares: Floats
    own: Floats
    squared_weights: Floats
    power: Floats
    cross: Floats
    cell_power: Floats


@dataclass(frozen=True)
class MergedRows:
    """Cells: runs of rows that are close in x.

    Attributes:
        sums: for each, the sums over its rows of their weight w, and of w times: x, the weight that
            moves with the row's own y, and the real and imaginary part of exp(itv) at each t.
    """

    sums: Floats

    @staticmethod
    def of(points: LeaveOut, values: Floats, t: Floats, least_a: float) -> "MergedRows":
        """From the rows, and a value v for each. Copies beyond rounding's share move as one."""
        x, moving, parts = points.x - np.median(points.x), points.count - points.own, []
        for rows in slabs(len(points), 2 * len(t)):
            waves = np.exp(1j * np.outer(values[rows], t)).view(float)
            terms = np.c_[np.ones(len(waves)), x[rows], moving[rows], waves]
            terms *= points.count[rows, None]
            few = len(points) <= _FEW_ROWS
            parts.append(terms if few else np.add.reduceat(terms, _starts(x[rows], least_a)))
        return MergedRows(np.vstack(parts))

    def merged(self, a: float) -> "MergedRows":
        """As few cells as will do for this bandwidth and wider ones."""
        if len(self.sums) <= _FEW_ROWS:
            return self
        return MergedRows(np.add.reduceat(self.sums, _starts(self.sums[:, 1] / self.sums[:, 0], a)))

    def smoothed(self, a: float) -> Iterator[Smoothed]:
        """The estimate at each cell's x."""
        count, waves = self.sums[:, 0], self.sums[:, 3:]
        x, moving = self.sums[:, 1] / count / a, self.sums[:, 2]
        for rows, near in band(x, x, _REACH, _BLOCK_PAIRS, _BLOCK_ROWS):
            kernels = np.exp(-squared_distances(x[rows], x[near]).clip(0, 200) / 2)
            total = kernels @ count[near]
            psi = (kernels @ waves[near] / total[:, None]).view(complex)
            e = (waves[rows] / count[rows, None]).view(complex)
            yield Smoothed(
                count[rows] / count.sum(),
                moving[rows] / count[rows] / total,
                np.square(kernels) @ moving[near] / total**2,
                *((u * v.conj()).real for u, v in [(psi, psi), (psi, e), (e, e)]),
            )


def _starts(x: Floats, a: float) -> Ints:
    return np.flatnonzero(np.diff(x // (a / _CELLS_IN_A), prepend=-np.inf))
