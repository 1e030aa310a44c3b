"""Where bandwidths are looked for. Everything is in logs, and follows the data's own units."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kcde_cli.arrays import Floats
from kcde_cli.kernels.base import TunableKernel
from kcde_cli.numerics.search import Limits

_FLAT_NODES = 5  # are enough from the likely part up to the upper bound


@dataclass(frozen=True)
class Ranges:
    """The hard bounds on the log bandwidths, and the part of them where optima usually lie."""

    bounds: Limits
    likely: Limits

    @staticmethod
    def of(
        values: Floats,
        kernels: Sequence[TunableKernel],
        common: bool,
        floors: Floats | None = None,
    ) -> "Ranges":
        """For the columns of `values`, or for one bandwidth that is `common` to them.

        `floors` are the least standard deviations that the scaled kernels may have.
        """
        floors = np.zeros(len(kernels)) if floors is None else floors
        columns = zip(kernels, values.T, floors, strict=True)
        ends = np.log([kernel.search_range(column, floor) for kernel, column, floor in columns])
        if common:  # that bandwidth is also b, so it keeps b's floor
            ends = np.array([[ends[-1, 0], ends[:, 1].min(), *ends[:, 2:].max(axis=0)]])
        lowest, low, high, highest = np.maximum.accumulate(ends, axis=1).T
        return Ranges(Limits(lowest, highest), Limits(low, high))

    def everywhere(self, steps: Floats) -> list[Floats]:
        """Nodes `steps` apart on the likely part, and a few more up to the upper bounds."""
        likely, tops = self.likely.axes(steps), self.bounds.high
        ends = zip(likely, tops, strict=True)
        return [np.union1d(axis, np.linspace(axis[-1], top, _FLAT_NODES)) for axis, top in ends]


def log_shrinkage(fewer: float, more: float, columns: int = 2) -> float:
    """How the best log bandwidths change with more rows: they go as n^(−1/(4 + columns))."""
    return float(np.log(fewer / more) / (4 + columns))
