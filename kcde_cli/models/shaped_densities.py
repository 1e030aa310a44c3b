"""Models whose y has an atom or a bound, or is a count. x is uniform on [0, 1]."""

import numpy as np
import scipy

from kcde_cli.arrays import Floats, Rows
from kcde_cli.models.conditional import ConditionalModel


class Claims(ConditionalModel):
    """y is 0 with a chance that falls from 0.73 to 0.12, and otherwise Gamma(2) of scale 1 + 2x."""

    name = "claims"
    atoms = (0,)

    def sample(self, n: int, rng: np.random.Generator) -> Rows:
        x = rng.random(n)
        return np.column_stack([x, rng.gamma(2, 1 + 2 * x) * (rng.random(n) >= self.pmf(0 * x, x))])

    def pmf(self, y: Floats, x: Floats) -> Floats:
        return np.asarray(1 / (1 + np.exp(3 * x - 1)))

    def pdf(self, y: Floats, x: Floats) -> Floats:
        return np.asarray((1 - self.pmf(0 * x, x)) * scipy.stats.gamma.pdf(y, 2, scale=1 + 2 * x))


class Waiting(ConditionalModel):
    """y is exponential with mean 0.5 + 2x, so its density is highest at its bound of 0."""

    name = "waiting"

    def sample(self, n: int, rng: np.random.Generator) -> Rows:
        x = rng.random(n)
        return np.column_stack([x, rng.exponential(0.5 + 2 * x)])

    def pdf(self, y: Floats, x: Floats) -> Floats:
        return np.asarray(scipy.stats.expon.pdf(y, scale=0.5 + 2 * x))


class CountRegression(ConditionalModel):
    """y is negative binomial, with size 3 and mean exp(0.5 + 2x)."""

    name = "count-regression"
    atoms = range(120)  # less than 1e-9 lies beyond

    def _law(self, x: Floats) -> tuple[int, Floats]:
        return 3, 3 / (3 + np.exp(0.5 + 2 * x))

    def sample(self, n: int, rng: np.random.Generator) -> Rows:
        x = rng.random(n)
        return np.column_stack([x, rng.negative_binomial(*self._law(x))])

    def pmf(self, y: Floats, x: Floats) -> Floats:
        return np.asarray(scipy.stats.nbinom.pmf(y, *self._law(x)))
