"""The weight of each row in the estimate at a value of one numeric x."""

import numpy as np

from kcde_cli.arrays import Floats
from kcde_cli.kernels.continuous import ConditionalKernel
from kcde_cli.numerics.bands import squared_distances


def row_weights(
    kernel: ConditionalKernel,
    targets: Floats,
    sources: Floats,
    a: Floats,
    shares: Floats,
    single: bool = False,
) -> Floats:
    """The weights as targets × bandwidths × sources, each target's up to a factor of its own.

    Args:
        targets, sources: values of x.
        a: the bandwidths.
        shares: what multiplies each pair's weight, as targets × sources or as sources.
        single: whether single precision will do.
    """
    d2 = squared_distances(targets, sources)
    np.copyto(d2, np.inf, where=shares == 0)
    kernel.take_out_nearest(d2)
    weights = kernel.at_square(*in_precision(d2[:, None], a[:, None], single))
    if shares.dtype != bool:
        weights *= shares[..., None, :]
    return weights


def in_precision(d2: Floats, h: Floats, single: bool) -> tuple[Floats, Floats]:
    """A kernel's squared distances and bandwidths, in single precision if that is asked for."""
    if not single:
        return d2, h
    # A hair farther, so that rounding never joins rows that the kernel does not.
    scaled = (d2 * ((1 + 1e-6) / h.max() ** 2)).clip(0, 1e30)
    return scaled.astype(np.float32), (h / h.max()).astype(np.float32)
