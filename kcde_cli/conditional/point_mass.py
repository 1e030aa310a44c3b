"""A value of y that many rows share, which would drive b to zero."""

import numpy as np

from kcde_cli.arrays import Floats
from kcde_cli.data.sample import Sample


def point_mass(y: Floats) -> float | None:
    """The value that a quarter of the rows share, if it stands far above the adjacent ones."""
    values, counts = np.unique(y, return_counts=True)
    top = int(counts.argmax())
    beside = np.delete(counts, top)[max(top - 1, 0) : top + 1]
    stands_out = counts[top] >= max(len(y) / 4, 5 * int(beside.max(initial=0)))
    return float(values[top]) if stands_out else None


def off_the_point_mass(data: Sample) -> Sample:
    """The rows that choose the bandwidths: those off the point mass, if they are enough."""
    if (value := point_mass(data.y)) is None:
        return data
    rest = data.subset(data.y != value)
    return rest if rest.n >= 10 and np.ptp(rest.values, axis=0).all() else data
