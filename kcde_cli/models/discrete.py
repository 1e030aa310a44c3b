"""Known mass functions: the base of all models, and the paper's products of Poisson mixtures."""

from abc import abstractmethod
from functools import cached_property
from math import lgamma, prod
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from kcde_cli.arrays import Floats, Ints, Rows
from kcde_cli.data.sample import Sample
from kcde_cli.data.variable import Variable
from kcde_cli.discrete.estimate import Estimate
from kcde_cli.discrete.sums import MAX_GRID
from kcde_cli.discrete.table import CellTable, distinct
from kcde_cli.errors import InputError
from kcde_cli.models.base import Model

_DRAWS = 20_000  # to find where a model lives, and to check its sampler
_GROUPS = 50  # of cells, in the χ² test of a sampler
_CRITICAL = 130  # of that χ²: a right sampler exceeds it less than once in 10⁸ times


class DiscreteModel(Model):
    """A law on ℕᵈ. A model of your own needs only `name`, `sample` and `pmf`.

    Args:
        **options: a value for any annotated attribute of the subclass.

    Example:
        >>> class Die(kcde.DiscreteModel):
        ...     name = "die"
        ...     def sample(self, n, rng):
        ...         return rng.integers(1, 7, (n, 1))
        ...     def pmf(self, points):
        ...         return np.isin(points[:, 0], range(1, 7)) / 6
        >>> Die().check(np.random.default_rng(0))
    """

    @abstractmethod
    def sample(self, n: int, rng: np.random.Generator) -> Rows:
        """Draw n × d counts."""

    @abstractmethod
    def pmf(self, points: Ints) -> Floats:
        """The probability of each row of P × d counts."""

    @cached_property
    def columns(self) -> tuple[str, ...]:
        d = np.size(self.sample(2, np.random.default_rng(0))) // 2
        return tuple(f"x{j + 1}" for j in range(d))

    def as_data(self, rows: Rows) -> Sample:
        variables = [Variable(name, "count") for name in self.columns]
        return Sample.of(variables, np.reshape(rows, (len(rows), -1)).T)

    def inner_products(self, estimate: Estimate) -> tuple[float, float]:
        """Σ f̂f and Σ f² over all of ℕᵈ, where f is this law."""
        cells, masses = self.mass_points
        return float(masses @ estimate.at(cells)), float(masses @ masses)

    @cached_property
    def mass_points(self) -> tuple[Ints, Floats]:
        """The cells (d × P) with mass in a box well beyond a large sample, and their masses."""
        draws = self._draws(np.random.default_rng(0))
        margins = np.ptp(draws, axis=1) // 2 + 5
        lows = np.maximum(draws.min(axis=1) - margins, 0)
        shape = (draws.max(axis=1) + margins + 1 - lows).tolist()
        if prod(shape) > MAX_GRID:
            raise InputError(
                f"model {self.name} spreads over {prod(shape):,} cells; the limit is {MAX_GRID:,}"
            )
        cells = np.indices(shape).reshape(len(shape), -1) + lows[:, None]
        masses = np.asarray(self.pmf(cells.T), dtype=float).ravel()
        if len(masses) != cells.shape[1] or not (masses >= 0).all():
            raise InputError(f"model {self.name}: pmf must give a probability for each row")
        return cells[:, masses > 1e-15], masses[masses > 1e-15]

    def _draws(self, rng: np.random.Generator) -> Ints:
        rows = np.asarray(self.sample(_DRAWS, rng))
        if rows.shape[:1] != (_DRAWS,) or not ((rows >= 0) & (rows % 1 == 0)).all():
            raise InputError(f"model {self.name}: sample(n, rng) must give n rows of counts")
        return rows.reshape(_DRAWS, -1).T.astype(np.int64)

    def check(self, rng: np.random.Generator) -> None:
        """The masses must sum to 1, and a sample must pass a χ² test."""
        cells, masses = self.mass_points
        if abs(masses.sum() - 1) > 1e-3:
            raise InputError(f"model {self.name}: its pmf sums to {masses.sum():.4g}, not 1")
        draws = self._draws(rng)
        both = np.concatenate([cells, draws], axis=1)
        expected = CellTable.count(both, np.append(masses * _DRAWS, np.zeros(_DRAWS))).weights
        observed = CellTable.count(both, np.append(np.zeros(len(masses)), np.ones(_DRAWS))).weights
        # Cells are pooled two ways: by position, which shows a shift, and by probability, which
        # shows a wrong shape or dependence.
        for order in (np.arange(len(expected)), np.argsort(expected, kind="stable")):
            groups = (expected[order].cumsum() // (_DRAWS / _GROUPS)).astype(int)
            e, o = (np.bincount(groups, counts[order]) for counts in (expected, observed))
            if ((o - e) ** 2 / (e + 10)).sum() > _CRITICAL:
                raise InputError(f"model {self.name}: its samples do not follow its pmf")


def log_factorial(counts: Ints) -> Floats:
    values, places = distinct(counts.ravel())
    return np.array([lgamma(k + 1) for k in values.tolist()])[places.reshape(counts.shape)]


def poisson(counts: Ints, mean: float) -> Floats:
    return np.asarray(np.exp(counts * np.log(mean) - mean - log_factorial(counts)))


class ProductModel(DiscreteModel):
    """Columns that are independent, with one law, given a hidden class; there may be just one.

    With class weights wₖ and laws gₖ, f(x) = Σₖ wₖ Πⱼ gₖ(xⱼ). Sums over x then factor into sums
    over one column, so any dimension costs little.
    """

    dimension: int = Field(default=2, ge=1, le=100, description="the number of columns")

    @abstractmethod
    def laws(self) -> tuple[Ints, Floats]:
        """Consecutive counts that hold all of a column's mass, and wₖgₖ there: classes × counts."""

    @cached_property
    def _classes(self) -> tuple[Ints, Floats, Floats]:
        """The counts, w and g."""
        counts, masses = self.laws()
        masses = np.array([law for law in np.atleast_2d(masses) if law.any()])
        weights = masses.sum(axis=1)
        return counts, weights / weights.sum(), masses / weights[:, None]

    def sample(self, n: int, rng: np.random.Generator) -> Rows:
        counts, weights, laws = self._classes
        chosen = rng.choice(len(weights), n, p=weights) if len(weights) > 1 else np.zeros(n, int)
        rows = np.empty((n, self.dimension), dtype=np.int64)
        for k, size in zip(*np.unique(chosen, return_counts=True), strict=True):
            rows[chosen == k] = rng.choice(counts, (size, self.dimension), p=laws[k])
        return rows

    def pmf(self, points: Ints) -> Floats:
        counts, weights, laws = self._classes
        parts = (np.interp(points, counts, law, left=0, right=0).prod(axis=-1) for law in laws)
        return np.asarray(sum(w * part for w, part in zip(weights, parts, strict=True)))

    def inner_products(self, estimate: Estimate) -> tuple[float, float]:
        counts, weights, laws = self._classes
        overlap = weights @ estimate.expect([s.totals(counts, laws) for s in estimate.supports])
        return float(overlap), float(weights @ (laws @ laws.T) ** self.dimension @ weights)

    def check(self, rng: np.random.Generator) -> None:
        """The sampler draws from the laws themselves, so only their mass can be wrong."""
        if abs((mass := self.laws()[1].sum()) - 1) > 1e-6:
            raise InputError(f"model {self.name}: its pmf sums to {mass:.7g}, not 1")


Means = Annotated[
    tuple[Annotated[float, Field(gt=0, le=1e6)], ...],
    Field(min_length=1, description="the means of the Poisson laws that each column mixes"),
]


class PoissonProduct(ProductModel):
    """Independent columns, each a mixture of Poisson laws."""

    means: Means
    weights: tuple[Annotated[float, Field(gt=0)], ...] | None = Field(
        default=None, description="the mixture's weights, scaled to sum to 1; equal by default"
    )

    @model_validator(mode="after")
    def _one_weight_a_mean(self) -> Self:
        if self.weights is not None and len(self.weights) != len(self.means):
            raise ValueError(f"{len(self.means)} means need {len(self.means)} weights")
        return self

    def _components(self) -> tuple[Ints, Floats]:
        """Counts, and each weighted component's masses there."""
        low, high = min(self.means), max(self.means)
        counts = np.arange(max(int(low - 9 * low**0.5), 0), int(high + 9 * high**0.5) + 15)
        weights = np.array(self.weights or [1.0] * len(self.means))
        laws = np.array([poisson(counts, mean) for mean in self.means])
        return counts, laws * weights[:, None] / weights.sum()

    def laws(self) -> tuple[Ints, Floats]:
        counts, components = self._components()
        return counts, components.sum(axis=0)

    def ise_bound(self, n: int) -> float:
        """Σₓ ∇f(x)ᵀ I⁻¹ ∇f(x) / n, the unknowns being each column's Poisson means.

        The information I is block-diagonal, so this is d (Σg²)ᵈ⁻¹ times the bound for one margin g.
        """
        counts, components = self._components()
        masses = components.sum(axis=0)
        gradient = components * (counts / np.array(self.means)[:, None] - 1)
        information = (gradient / np.maximum(masses, 1e-300)) @ gradient.T
        one = np.trace(np.linalg.pinv(information) @ gradient @ gradient.T)
        return float(self.dimension * one * (masses @ masses) ** (self.dimension - 1) / n)


class F1(PoissonProduct):
    """Independent Poisson(4) columns."""

    name = "F1"
    means: Means = (4.0,)


class F2(PoissonProduct):
    """Independent columns, each an even mixture of Poisson(5) and Poisson(12)."""

    name = "F2"
    means: Means = (5.0, 12.0)
