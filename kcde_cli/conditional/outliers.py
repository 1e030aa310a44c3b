"""Naming the row that sets a likelihood's bandwidth all by itself."""

import numpy as np

from kcde_cli.arrays import Floats
from kcde_cli.conditional.atoms import apart_from_atoms
from kcde_cli.data.sample import Sample
from kcde_cli.kernels.continuous import ConditionalKernel
from kcde_cli.kernels.placed import Placed
from kcde_cli.kernels.response import kernel_for
from kcde_cli.numerics.splines import running_median

_FEWEST_ROWS = 30  # for a running median to follow the trend, and not the noise
_FAR = 6  # times the upper quartile of the distances from the median
_NOTABLE_PULL = 0.3  # of the kernel's width


def outlier_notes(data: Sample, kernel: ConditionalKernel, bandwidth: Floats) -> tuple[str, ...]:
    """A note for a far y and, as a compact kernel must reach every row, one for a far x."""
    if data.variables[-1].discrete:
        return ()
    data = apart_from_atoms(data)[0]
    trend = data.one_number and data.n >= _FEWEST_ROWS
    suspects = {-1: data.y - running_median(data.y) if trend else data.y}
    if kernel.has_edge:
        suspects |= {
            k: x for k, x in enumerate(data.given.T) if not data.variables[k].levels and np.ptp(x)
        }
    widths, in_y = bandwidth * kernel.sd, kernel_for(data.y, data.variables[-1], kernel)
    if isinstance(in_y, Placed):
        widths[-1] *= in_y.widening(data.y[_distances(suspects[-1]).argmax()], bandwidth[-1])
    return tuple(
        f"{data.row_name(row)} ({data.variables[k]} = {data.values[row, k]:g}) is far from the "
        f"rest, and the likelihood widens {'ab'[k < 0]} to reach it; check that value, or use "
        "auto or lscv"
        for k, values in suspects.items()
        if (row := _stray(values, widths[k], kernel)) is not None
    )


def _distances(values: Floats) -> Floats:
    return np.asarray(np.abs(values - np.median(values)))


def _stray(values: Floats, width: float, kernel: ConditionalKernel) -> int | None:
    """The farthest row, if it is far out and its gap accounts for much of the kernel's width."""
    distance = _distances(values)
    row, typical = int(distance.argmax()), np.quantile(distance, 0.75)
    # A compact kernel must span the gap. The Gaussian's best b² is about the mean squared gap.
    gap = np.diff(np.sort(values)).max()
    pull = gap / (kernel.radius / kernel.sd if kernel.has_edge else np.sqrt(len(values)))
    return row if distance[row] > _FAR * typical and pull > _NOTABLE_PULL * width else None
