"""Mends the tails of a blend, so that its 90% intervals hold 90% of the rows left out.

A mixture of unlike estimates is wider than it need be, and the likelihood hardly minds. Where a
term's CDF is u, its density is multiplied by 1 + stress × ((2u − 1)⁶ − 1/7).
"""

import numpy as np

from kcde_cli.arrays import Floats
from kcde_cli.conditional.auto.lattice import ScoreTable

_LEVEL = 0.9
_STRESSES = np.linspace(-0.9, 0.9, 37)


def stress_for(below: Floats, shares: list[float], weights: Floats) -> float:
    """The least stress that covers to within a standard error. `below` is terms × rows of CDFs."""
    centred = 2 * below - 1
    plain, change = shares @ centred, shares @ (centred**7 - centred) / 7
    covered = (np.abs(plain + _STRESSES[:, None] * change) <= _LEVEL) @ weights / weights.sum()
    error = np.sqrt(_LEVEL * (1 - _LEVEL) * (weights @ weights)) / weights.sum()
    misses = np.maximum(np.abs(covered - _LEVEL), error)
    return float(_STRESSES[np.lexsort([np.abs(_STRESSES), misses])[0]].round(2))


def stressed(table: ScoreTable, stress: float) -> ScoreTable:
    """The table with that stress."""
    if not stress:
        return table
    square = np.square(2 * table.cdf - 1)
    factor = stress * square * square * square + (1 - stress / 7)
    return ScoreTable.of(table.along, table.nodes, table.density * factor)
