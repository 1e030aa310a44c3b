"""Naming the row that sets a likelihood's bandwidth all by itself."""

import numpy as np

from kcde_cli.arrays import Floats
from kcde_cli.data.sample import Sample
from kcde_cli.kernels.continuous import ConditionalKernel
from kcde_cli.numerics.splines import running_median


def outlier_notes(data: Sample, kernel: ConditionalKernel, a: float, b: float) -> tuple[str, ...]:
    """A note for a far y and, as a compact kernel must reach every row, one for a far x."""
    residuals = data.y - running_median(data.y) if data.n >= 30 else data.y
    found = [(data.y, _stray(residuals, b * kernel.sd, kernel), data.variables[1], "b")]
    if not kernel.smooth:
        found.append((data.x, _stray(data.x, a * kernel.sd, kernel), data.variables[0], "a"))
    return tuple(
        f"{data.row_name(row)} ({name} = {values[row]:g}) is far from the rest, "
        f"and the likelihood widens {bandwidth} to reach it; check that value, or use auto or lscv"
        for values, row, name, bandwidth in found
        if row is not None
    )


def _stray(values: Floats, width: float, kernel: ConditionalKernel) -> int | None:
    """The farthest row, if it is far out and its gap accounts for much of the kernel's width."""
    distance = np.abs(values - np.median(values))
    row, typical = int(distance.argmax()), np.quantile(distance, 0.75)
    # The Gaussian's best b² is about the mean of the squared gaps; a compact kernel spans them.
    gap = np.diff(np.sort(values)).max()
    pull = gap / (np.sqrt(len(values)) if kernel.smooth else kernel.radius / kernel.sd)
    return row if distance[row] > 6 * typical and pull > 0.3 * width else None
