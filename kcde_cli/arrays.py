"""Array types, and the seed that fits use when given none."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]
Rows = NDArray[Any]  # what a model draws: n rows × d columns
Seed = int | np.random.Generator | None

DEFAULT_SEED = 2018


def generator(rng: Seed) -> np.random.Generator:
    """Turn an `rng=` argument into a generator. None repeats, as it stands for a fixed seed."""
    return np.random.default_rng(DEFAULT_SEED if rng is None else rng)


def evenly(n: int, most: int) -> Ints:
    """At most so many of n places, evenly spaced."""
    return np.linspace(0, n - 1, min(n, most)).round().astype(np.int64)
