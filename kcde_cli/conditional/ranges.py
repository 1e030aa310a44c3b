"""Where bandwidths are looked for. All is in logs, and follows the data's own units."""

from dataclasses import dataclass

import numpy as np

from kcde_cli.arrays import Floats
from kcde_cli.kernels.continuous import ConditionalKernel
from kcde_cli.numerics.search import Bounds


@dataclass(frozen=True)
class Ranges:
    """Hard bounds on (log a, log b), or on log h, and the likely part of them."""

    bounds: Bounds
    likely: Bounds

    @staticmethod
    def of(
        x: Floats,
        y: Floats,
        kernel: ConditionalKernel,
        common: bool,
        floors: Floats | tuple[float, float] = (0.0, 0.0),
    ) -> "Ranges":
        """From well under the gaps between values, to where the kernel is flat over them all."""
        ends = np.log([_lengths(x, floors[0]), _lengths(y, floors[1])]) - np.log(kernel.sd)
        if common:
            # h is also b, so it keeps b's floor.
            ends = np.array([[ends[1, 0], *ends[:, 1:2].min(axis=0), *ends[:, 2:].max(axis=0)]])
        lowest, low, high, highest = np.maximum.accumulate(ends, axis=1).T
        return Ranges(Bounds(lowest, highest), Bounds(low, high))

    def scan_axes(self, step: float) -> list[Floats]:
        """Nodes `step` apart on the likely part, and a few more up to the upper bound."""
        ends = zip(self.likely.low, self.likely.high, self.bounds.high, strict=True)
        return [
            np.append(np.arange(low, high, max(step, (high - low) / 90)), np.linspace(high, top, 5))
            for low, high, top in ends
        ]


def _lengths(values: Floats, floor: float) -> tuple[float, float, float, float]:
    distinct = np.unique(values)
    gap = float(np.median(np.diff(distinct)))
    spread = float(np.ptp(np.quantile(distinct, [0.05, 0.95])))
    # At large n, a bandwidth under the gaps would only cost memory.
    lowest = max(floor, gap * max(0.02, len(distinct) / 40_000))
    return lowest, gap / 2, spread, 100 * float(np.ptp(distinct))
