"""The laws of y that the shipped models are written in."""

from typing import Any, NamedTuple

import numpy as np

from kcde_cli.arrays import Floats
from kcde_cli.models.conditional import normal_pdf

Law = Any  # a frozen distribution of scipy.stats, or anything with its `rvs` and `pdf`


class TwoNormals(NamedTuple):
    """The chance of the first branch, the two means, and their sd."""

    chance: Floats | float
    first: Floats | float
    second: Floats | float
    sd: float

    def rvs(self, n: int, rng: np.random.Generator) -> Floats:
        return rng.normal(np.where(rng.random(n) < self.chance, self.first, self.second), self.sd)

    def pdf(self, y: Floats) -> Floats:
        first, second = normal_pdf(y, self.first, self.sd), normal_pdf(y, self.second, self.sd)
        return self.chance * first + (1 - self.chance) * second
