"""Random streams, hashed from names, so that no cell's numbers depend on any other cell."""

import numpy as np

from kcde_cli.arrays import Rows
from kcde_cli.fingerprint import digest
from kcde_cli.models.base import Model

MAX_SEED = 2**64 - 1


def stream(seed: int, replication: int, *names: str | int) -> np.random.Generator:
    """The generator that these names have in this replication."""
    # Always four 32-bit words: keys of varying length could run into one another.
    words = np.frombuffer(bytes.fromhex(digest(*names)), "<u4").tolist()
    sequence = np.random.SeedSequence(seed, spawn_key=(*words, replication))
    return np.random.Generator(np.random.PCG64(sequence))


def draw_sample(model: Model, n: int, seed: int, replication: int) -> Rows:
    """A replication's sample, which every kernel and selector sees.

    The model's options are not hashed: variants of a model share their random numbers, which
    sharpens a comparison between them.
    """
    return model.sample(n, stream(seed, replication, "sample", model.name, n))
