"""Models unlike the paper's, on which `auto` is measured."""

from math import lgamma, log
from typing import Any

import numpy as np
from pydantic import Field

from kcde_cli.arrays import Floats, Ints, Rows
from kcde_cli.models.discrete import (
    F1,
    F2,
    DiscreteModel,
    Means,
    PoissonProduct,
    ProductModel,
    log_factorial,
    poisson,
)
from kcde_cli.parts import Registry


def _negative_binomial(counts: Ints, mean: float, size: float) -> Floats:
    rising = np.array([lgamma(k + size) for k in range(int(counts.max()) + 1)]) - lgamma(size)
    logs = size * log(size / (size + mean)) + counts * log(mean / (size + mean))
    return np.asarray(np.exp(rising[counts] - log_factorial(counts) + logs))


class Overdispersed(ProductModel):
    """Independent negative binomial columns, of variance mean + mean²/size."""

    name = "overdispersed"
    mean: float = Field(default=5, gt=0, le=1000, description="each column's mean")
    size: float = Field(default=2, ge=0.1, description="the smaller, the longer the tail")

    def laws(self) -> tuple[Ints, Floats]:
        counts = np.arange(int(30 + 3 * self.mean + 40 * self.mean / self.size))
        return counts, _negative_binomial(counts, self.mean, self.size)


class ZeroInflated(ProductModel):
    """Independent Poisson columns with extra zeros."""

    name = "zero-inflated"
    mean: float = Field(default=5, gt=0, le=1e4, description="the Poisson mean")
    zeros: float = Field(default=0.3, ge=0, lt=1, description="the chance of an extra zero")

    def laws(self) -> tuple[Ints, Floats]:
        counts = np.arange(int(40 + 2 * self.mean))
        return counts, (1 - self.zeros) * poisson(counts, self.mean) + self.zeros * (counts == 0)


class LargeCounts(PoissonProduct):
    """Independent Poisson(200) columns."""

    name = "large-counts"
    means: Means = (200.0,)


class BoundedCounts(ProductModel):
    """Independent binomial columns: underdispersed, with mass at their upper bound."""

    name = "bounded"
    trials: int = Field(default=10, ge=1, le=10**5, description="the largest count")
    p: float = Field(default=0.75, gt=0, lt=1, description="the chance of a success")

    def laws(self) -> tuple[Ints, Floats]:
        counts = np.arange(self.trials + 1)
        rest = self.trials - counts
        ways = lgamma(self.trials + 1) - log_factorial(counts) - log_factorial(rest)
        return counts, np.exp(ways + counts * log(self.p) + rest * log(1 - self.p))


class Heaped(ProductModel):
    """Independent Poisson columns, some of whose counts are rounded to a multiple of 5."""

    name = "heaped"
    mean: float = Field(default=12, gt=0, le=1e4, description="the Poisson mean")
    rounded: float = Field(default=0.3, ge=0, le=1, description="the chance of rounding")

    def laws(self) -> tuple[Ints, Floats]:
        counts = np.arange(int(40 + 2 * self.mean))
        exact = poisson(counts, self.mean)
        heaps = np.bincount((counts + 2) // 5 * 5, exact, len(counts))[: len(counts)]
        return counts, (1 - self.rounded) * exact + self.rounded * heaps


class Dependent(ProductModel):
    """Poisson columns with a common Poisson part; the correlation is shared / (shared + own)."""

    name = "dependent"
    shared: float = Field(default=3, gt=0, le=100, description="the mean of the common part")
    own: float = Field(default=2, gt=0, le=100, description="the mean of each column's own part")

    def laws(self) -> tuple[Ints, Floats]:
        counts = np.arange(int(30 + 2 * (self.shared + self.own)))
        rest = counts - counts[:, None]
        given_shared = poisson(counts, self.own)[np.abs(rest)] * (rest >= 0)
        return counts, poisson(counts, self.shared)[:, None] * given_shared


class Clusters(ProductModel):
    """An even mixture of clusters, in each of which the columns are Poisson with one mean."""

    name = "clusters"
    means: Means = (2.0, 9.0)

    def laws(self) -> tuple[Ints, Floats]:
        counts = np.arange(int(30 + 2 * max(self.means)))
        return counts, np.array([poisson(counts, m) / len(self.means) for m in self.means])


class Frailty(DiscreteModel):
    """Poisson columns with one Gamma mean: skewed and dependent, like repeated event counts."""

    name = "frailty"
    mean: float = Field(default=4, gt=0, le=100, description="each column's mean")
    size: float = Field(default=2, ge=0.1, description="the Gamma law's shape")
    dimension: int = Field(default=2, ge=1, le=3, description="the number of columns")

    def sample(self, n: int, rng: np.random.Generator) -> Rows:
        means = rng.gamma(self.size, self.mean / self.size, (n, 1))
        return rng.poisson(means, (n, self.dimension))

    def pmf(self, points: Ints) -> Floats:
        total, d = points.sum(axis=-1), self.dimension
        split = log_factorial(total) - log_factorial(points).sum(axis=-1) - total * log(d)
        return np.asarray(_negative_binomial(total, d * self.mean, self.size) * np.exp(split))


class Competing(DiscreteModel):
    """Two cells of a multinomial law: bounded, and negatively dependent."""

    name = "competing"
    trials: int = Field(default=15, ge=1, le=10**4, description="the number of trials")
    p: float = Field(default=0.4, gt=0, lt=0.5, description="the chance of each of the two cells")

    def sample(self, n: int, rng: np.random.Generator) -> Rows:
        return rng.multinomial(self.trials, [self.p, self.p, 1 - 2 * self.p], n)[:, :2]

    def pmf(self, points: Ints) -> Floats:
        total = points.sum(axis=-1)
        rest = np.maximum(self.trials - total, 0)
        ways = lgamma(self.trials + 1) - log_factorial(points).sum(axis=-1) - log_factorial(rest)
        logs = ways + total * log(self.p) + rest * log(1 - 2 * self.p)
        return np.asarray(np.exp(logs) * (total <= self.trials))


MODELS: Registry[Any] = Registry(
    "model",
    DiscreteModel,
    [
        *(F1, F2, Overdispersed, ZeroInflated, LargeCounts, BoundedCounts, Heaped),
        *(Dependent, Clusters, Frailty, Competing),
    ],
)
