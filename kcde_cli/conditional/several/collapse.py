"""Noticing bandwidths so narrow that the estimate at a row is its nearest neighbour's kernel.

With few rows for each column, cross-validation can tune so many bandwidths that this neighbour
happens to have nearly the right y. The criterion is then at its best, and new rows fare badly.
"""

import numpy as np

from kcde_cli.arrays import evenly
from kcde_cli.conditional.several.product import ProductKernel
from kcde_cli.data.sample import Sample
from kcde_cli.kernels.continuous import ConditionalKernel
from kcde_cli.kernels.levels import x_kernel

_AMPLE_ROWS = 100  # for each column
_TARGETS = 101
_MOST_SHARE = 0.8  # of the weight, that the nearest other row may typically have


def collapse_notes(
    data: Sample, kernel: ConditionalKernel, bandwidth: tuple[float, ...]
) -> tuple[str, ...]:
    """A note if one other row has nearly all the weight, at half the rows or more."""
    rows, columns = data.given.shape
    if columns == 1 or rows > _AMPLE_ROWS * columns:
        return ()
    kernels = [x_kernel(variable, kernel) for variable in data.variables[:-1]]
    product, targets = (
        ProductKernel(kernels, data.given),
        data.standard_order[evenly(rows, _TARGETS)],
    )
    others = (slice(None), 1.0 * (targets[:, None] != np.arange(rows)))
    at = product.targets(data.given[targets])
    weights = product.weigh(at, np.array(bandwidth[:-1]), others).values
    note = (
        "at these bandwidths most estimates rest on a single row, and are likely to be overfitted; "
        f"{rows:,} rows are few for {columns} columns, so use fewer columns, or the selector auto"
    )
    collapsed = weights.max(axis=1) >= _MOST_SHARE * weights.sum(axis=1)
    return (note,) * bool(collapsed.mean() >= 0.5)
