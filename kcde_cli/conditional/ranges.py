"""Where bandwidths are looked for. Everything is in logs, and follows the data's own units."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kcde_cli.arrays import Floats
from kcde_cli.kernels.response import OnValues, Reflected
from kcde_cli.numerics.search import Limits

_UNDER_GAP = 0.02  # of the median gap between values: a narrower kernel changes nothing more
_MOST_KERNELS = 40_000  # side by side across the data; narrower ones would only cost memory
_DISCRETE = np.array(
    [1e-4, 1e-2, 0.999, 0.999]
)  # the four ends, as shares of a discrete kernel's greatest h
_FLAT = 100  # times the range of the values: a kernel this wide weighs them all alike
_FLAT_NODES = 5  # are enough from the likely part up to there


@dataclass(frozen=True)
class Ranges:
    """The hard bounds on the log bandwidths, and the part of them where optima usually lie."""

    bounds: Limits
    likely: Limits

    @staticmethod
    def of(
        values: Floats,
        kernels: Sequence[Any],
        common: bool,
        floors: Floats | None = None,
    ) -> "Ranges":
        """For the columns of `values`, or for one bandwidth that is `common` to them.

        `floors` are the least standard deviations that the scaled kernels may have.
        """
        floors = np.zeros(len(kernels)) if floors is None else floors
        ends = np.log(list(map(_bandwidths, kernels, values.T, floors)))
        if common:  # that bandwidth is also b, so it keeps b's floor
            ends = np.array([[ends[-1, 0], ends[:, 1].min(), *ends[:, 2:].max(axis=0)]])
        lowest, low, high, highest = np.maximum.accumulate(ends, axis=1).T
        return Ranges(Limits(lowest, highest), Limits(low, high))

    def everywhere(self, variables: list[int], steps: Floats) -> list[Floats]:
        """Nodes `steps` apart on the likely part, and a few more up to the upper bounds."""
        likely, tops = self.likely.select(variables).axes(steps), self.bounds.high[variables]
        ends = zip(likely, tops, strict=True)
        return [np.union1d(axis, np.linspace(axis[-1], top, _FLAT_NODES)) for axis, top in ends]


def log_shrinkage(fewer: float, more: float, columns: int = 2) -> float:
    """How the best log bandwidths change with more rows: they go as n^(−1/(4 + columns))."""
    return float(np.log(fewer / more) / (4 + columns))


def _bandwidths(kernel: Any, values: Floats, floor: float) -> Floats:
    """The lowest, the lowest likely, the highest likely and the highest bandwidth of a column."""
    if isinstance(kernel, OnValues):
        return np.asarray(_DISCRETE * kernel.base.bounds()[1])
    sd = (kernel.base if isinstance(kernel, Reflected) else kernel).sd
    distinct = np.unique(values)
    gap = float(np.median(np.diff(distinct)))
    spread = float(np.ptp(np.quantile(distinct, [0.05, 0.95])))
    lowest = max(floor, gap * max(_UNDER_GAP, len(distinct) / _MOST_KERNELS))
    return np.asarray(np.array([lowest, gap / 2, spread, _FLAT * float(np.ptp(distinct))]) / sd)
