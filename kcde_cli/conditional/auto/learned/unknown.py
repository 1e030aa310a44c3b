"""New rows with a value that is not known: other rows lend theirs, and the answers are pooled."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from kcde_cli.arrays import Floats, evenly
from kcde_cli.conditional.auto.learned.features import Features, Singles
from kcde_cli.numerics.gauss_transform import slabs

LENDERS = 1000  # rows of the sample are kept for this
_NEAR_SHARE, _BORROWED = 0.1, 16  # of them are near enough; and so many of those lend to a row


@dataclass(frozen=True)
class Filler:
    """Turns new rows into features."""

    features: Features
    lenders: Singles

    def __call__(self, x: Floats) -> tuple[Singles, Any]:
        """Rows of features, several where a value is unknown; and the sparse mean over those."""
        from scipy.sparse import csr_array

        values, unknown = self.features(x), self.features.unknown(x)
        lacking = np.flatnonzero(unknown.any(axis=1))
        near = min(len(self.lenders), max(2 * _BORROWED, int(_NEAR_SHARE * len(self.lenders))))
        taken = evenly(2 * near - 1, 2 * min(near, _BORROWED) + 1)[1::2] // 2
        copies = np.where(unknown.any(axis=1), len(taken), 1)
        starts, filled = np.append(0, np.cumsum(copies)), values.repeat(copies, axis=0)
        lenders = self.lenders.astype(float)
        for part in slabs(len(lacking), len(lenders)):
            rows = lacking[part]
            # The place of a level among many is no distance.
            counted = ~unknown[rows] & (self.features.levels == 0)
            distances = counted @ lenders.T**2 - 2 * (counted * values[rows]) @ lenders.T
            nearest = np.argsort(distances.round(9), axis=1, kind="stable")[:, :near]
            # Evenly spaced among the values on offer, which is steadier than a draw.
            offered = np.take_along_axis(unknown[rows] @ lenders.T**3, nearest, axis=1)
            chosen = np.take_along_axis(nearest, offered.argsort(kind="stable")[:, taken], axis=1)
            filled[starts[rows, None] + np.arange(len(taken))] = np.where(
                unknown[rows, None], self.lenders[chosen], values[rows, None]
            )
        entries = (1 / copies).repeat(copies), np.arange(len(filled)), starts
        return filled, csr_array(entries, (len(x), len(filled)))
