"""The weight of each row in the estimate at a point: a product of one kernel for each x column."""

from collections.abc import Sequence

import numpy as np

from kcde_cli.arrays import Floats
from kcde_cli.kernels.base import Kernel
from kcde_cli.kernels.continuous import ConditionalKernel
from kcde_cli.numerics.bands import squared_distances

_LOG_NEGLIGIBLE = -340.0  # products of smaller weights would be subnormal numbers, which are slow


def reach(kernels: Sequence[Kernel], a: float, nearest: Floats) -> Floats:
    """How far along the first column a row can be and still count, given the nearest row.

    With several columns, the nearest row along the first may be far off along another.
    """
    return kernels[0].reach_from(a, nearest if len(kernels) == 1 else nearest + np.inf)


def log_product(kernels: Sequence[Kernel], targets: Floats, sources: Floats, h: Floats) -> Floats:
    """Σₖ log Kₖ. The last axis of each array is the column, and the others broadcast."""
    terms = (
        k.log_density(targets[..., j], sources[..., j], h[..., j]) for j, k in enumerate(kernels)
    )
    return np.asarray(sum(terms))


def row_weights(
    kernels: Sequence[Kernel],
    targets: Floats,
    sources: Floats,
    a: Floats,
    shares: Floats | None = None,
    single: bool = False,
) -> Floats:
    """The weights as targets × bandwidths × sources, each target's up to a factor of its own.

    Args:
        kernels: one for each of the p columns.
        targets, sources: rows × p.
        a: bandwidths × p.
        shares: what multiplies each pair's weight, as targets × sources or as sources.
        single: whether single precision will do.
    """
    first = kernels[0]
    if len(kernels) == 1 and isinstance(first, ConditionalKernel):  # no logs needed
        d2 = squared_distances(targets[:, 0], sources[:, 0])
        if shares is not None:
            np.copyto(d2, np.inf, where=shares == 0)
        first.take_out_nearest(d2)
        weights = first.at_square(*in_precision(d2[:, None], a, single))
    else:
        logs = log_product(kernels, targets[:, None, None], sources, a[:, None])
        if shares is not None:
            np.copyto(logs, -np.inf, where=shares[..., None, :] == 0)
        logs -= np.nan_to_num(logs.max(axis=2, keepdims=True))
        weights = np.exp(logs, out=np.zeros_like(logs), where=logs > _LOG_NEGLIGIBLE)
    if shares is not None and shares.dtype != bool:
        weights *= shares[..., None, :]
    return weights


def in_precision(d2: Floats, h: Floats, single: bool) -> tuple[Floats, Floats]:
    """A kernel's squared distances and bandwidths, in single precision if that is asked for."""
    if not single:
        return d2, h
    # A hair farther, so that rounding never joins rows that the kernel does not.
    scaled = (d2 * ((1 + 1e-6) / h.max() ** 2)).clip(0, 1e30)
    return scaled.astype(np.float32), (h / h.max()).astype(np.float32)
