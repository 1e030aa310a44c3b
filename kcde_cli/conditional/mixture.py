"""A conditional density as a weighted sum of kernel estimates, each on a scale of its own.

The sources' estimator is one such term with no trend. `auto` blends several.
"""

from dataclasses import dataclass

import numpy as np

from kcde_cli.arrays import Floats
from kcde_cli.conditional.estimator import Estimator


@dataclass(frozen=True, eq=False)
class Trend:
    """The location and scale of y as functions of x: linear between knots, constant beyond."""

    knots: Floats
    location: Floats
    scale: Floats

    def __call__(self, x: Floats) -> tuple[Floats, Floats]:
        return np.interp(x, self.knots, self.location), np.interp(x, self.knots, self.scale)


NO_TREND = Trend(np.zeros(1), np.zeros(1), np.ones(1))


@dataclass(frozen=True)
class Term:
    """An estimate of the density of (y − location(x)) / scale(x)."""

    estimator: Estimator
    trend: Trend = NO_TREND
    weight: float = 1.0


@dataclass(frozen=True)
class Bumps:
    """The density at one x, as Σ weight · K((y − centre)/width) / width."""

    centres: Floats
    weights: Floats
    width: float


@dataclass(frozen=True)
class Mixture:
    terms: tuple[Term, ...]

    def evaluate(self, y: Floats, x: Floats, with_cdf: bool) -> Floats:
        """2 × len(y): the density and, if asked for, the distribution function."""
        values = np.zeros((2, len(x)))
        for term in self.terms:
            location, scale = term.trend(x)
            part = term.estimator.evaluate((y - location) / scale, x, with_cdf)
            part[0] /= scale
            values += term.weight * part
        return values

    def mean(self, x: Floats) -> Floats:
        means = np.zeros(len(x))
        for term in self.terms:
            location, scale = term.trend(x)
            means += term.weight * (location + scale * term.estimator.mean(x))
        return means

    def bumps(self, x: float) -> list[Bumps]:
        """One for each term; none where the density is undefined."""
        found = []
        for term in self.terms:
            (location,), (scale,) = term.trend(np.array([x]))
            centres, weights = term.estimator.bumps(x)
            if not len(centres):
                return []
            found.append(
                Bumps(location + scale * centres, term.weight * weights, scale * term.estimator.b)
            )
        return found
