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


def distinct_rows(x: Floats) -> tuple[Floats, Ints]:
    """Rows that stand for all, and each row's place among them, so that repeats cost nothing."""
    # Rows are compared as bytes, as np.unique along an axis is slow and keeps every NaN apart.
    as_bytes = f"V{x.itemsize * x.shape[1]}"
    keys = (x if x.shape[1] == 1 else np.ascontiguousarray(x).view(as_bytes))[:, 0]
    _, first, back = np.unique(keys, return_index=True, return_inverse=True)
    return x[first], back
