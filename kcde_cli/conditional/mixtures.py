"""What is shared by the densities that hold, for each row of x, a share for each kernel in y."""

from collections.abc import Callable

import numpy as np

from kcde_cli.arrays import Floats, Ints, Mask
from kcde_cli.numerics.gauss_transform import slabs


def places(x: Floats) -> Ints:
    """The rows that x stands for, once a `law.RowwiseDensity` is given them."""
    return x[:, 0].astype(np.int64)


def log_mixture(
    density: Floats, faint: Mask, shares: Floats, x: Floats, log_kernels: Callable[[Ints], Floats]
) -> Floats:
    """The log of a density, summed again in logs at the points where it is `faint`.

    `log_kernels` gives points × kernels, for some of the points.
    """
    redo = np.flatnonzero(faint)
    with np.errstate(divide="ignore"):
        logs: Floats = np.log(density)
        for points in (redo[part] for part in slabs(len(redo), shares.shape[1])):
            terms = log_kernels(points) + np.log(shares[places(x[points])])
            logs[points] = np.logaddexp.reduce(terms, axis=1)
    return logs


def first_reaching(cumulated: Floats, p: Floats, x: Floats) -> Ints:
    """For each point, the first column at which its row of cumulated shares reaches p."""
    rows, count = places(x), cumulated.shape[1]
    # Each row is raised above the last, so that one search serves all.
    raised = np.nan_to_num(cumulated) + 2 * np.arange(len(cumulated))[:, None]
    return np.asarray(
        (np.searchsorted(raised.ravel(), p + 2 * rows) - count * rows).clip(0, count - 1)
    )
