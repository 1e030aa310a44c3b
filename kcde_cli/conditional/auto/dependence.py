"""How far rows in time depend on each other, for one number as x.

Noise that lasts looks like a trend to a smoother that leaves out single rows. So the rows are
counted at their worth, and the candidates are scored with blocks of time left out.
"""

from dataclasses import dataclass

import numpy as np

from kcde_cli.arrays import Floats, Ints
from kcde_cli.conditional.auto.trends import spline_for
from kcde_cli.data.sample import Sample

_FEWEST_CLUMPS = 8  # the rows are worth at least so many independent ones
_LEAST_CLUMP = 1.2  # less is taken as no dependence
_BLOCK, _FOLDS = 3.0, 5  # a block's length in clumps; every fifth block is left out together


@dataclass(frozen=True)
class Dependence:
    """The default is none.

    Attributes:
        clump: how many rows are worth one independent row, for a smooth function of x.
        folds: for each row of the sample, which blocks are left out with it.
    """

    clump: float = 1.0
    folds: Ints | None = None

    @staticmethod
    def of(data: Sample) -> "Dependence":
        """From the first-order autocorrelations of x and of the noise about a spline in x."""
        if data.time is None or not data.memory or not np.ptp(data.x):
            return Dependence()
        time = np.unique(data.time, return_inverse=True)[1]
        x = np.bincount(time, _ranks(data.x)) / np.bincount(time)
        if len(x) < _FEWEST_CLUMPS or not x.any():
            return Dependence()
        low, high = np.quantile(data.y, [0.01, 0.99])  # so that no outlier decides
        noise = spline_for(data.x).persistence(data.y.clip(low, high), time)
        both = noise * (1 - np.mean(np.diff(x) ** 2) / np.mean(x**2) / 2)
        clump = min((1 + both) / (1 - both), len(x) / _FEWEST_CLUMPS)
        if clump < _LEAST_CLUMP:
            return Dependence()
        length = min(_BLOCK * clump, len(x) / _FOLDS)
        return Dependence(float(clump), (time // length).astype(np.int64) % _FOLDS)


def _ranks(x: Floats) -> Floats:
    """Centred, for sorted x."""
    return np.asarray(np.searchsorted(x, x) + np.searchsorted(x, x, "right") - len(x), float)
