"""Weighted means over the tested rows, and how sure they are."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from kcde_cli.arrays import Floats, Ints, Mask


@dataclass(frozen=True)
class Averager:
    """Rows in one batch may depend on each other. Different batches are independent."""

    weights: Floats
    batches: Ints

    @property
    def freedom(self) -> int:
        """The degrees of freedom of a standard error."""
        return int(self.batches.max())

    def size(self, rows: Mask | slice = slice(None)) -> float:
        """How many rows of equal weight some rows are worth, were they independent (Kish)."""
        weights = self.weights[rows]
        return float(weights.sum() ** 2 / (weights @ weights))

    def mean(self, values: Any, rows: Mask | slice = slice(None)) -> float:
        """The mean over some rows."""
        return float(np.average(values[rows], weights=self.weights[rows]))

    def error(self, values: Any) -> float:
        """The standard error of the mean over all rows; NaN with a single batch."""
        if not self.freedom:
            return np.nan
        totals = np.bincount(self.batches, self._terms(values))
        return float(np.sqrt(totals @ totals * len(totals) / self.freedom))

    def inflation(self, values: Any) -> float:
        """By how many times dependence raises the variance of the mean; at least 1."""
        alone = float(np.square(self._terms(values)).sum())
        independent = self.freedom + 1 == len(self.weights)
        return 1.0 if independent or not alone else max(1.0, self.error(values) ** 2 / alone)

    def _terms(self, values: Any) -> Floats:
        return np.asarray(self.weights * (values - self.mean(values)) / self.weights.sum())
