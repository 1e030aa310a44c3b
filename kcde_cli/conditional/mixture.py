"""A conditional density as a weighted sum of kernel estimates, each on a scale of its own.

The sources' estimator is one such term with no trend. `auto` blends several.
"""

from dataclasses import dataclass

import numpy as np

from kcde_cli.arrays import Floats
from kcde_cli.conditional.estimator import Estimator
from kcde_cli.numerics.settings import on_one_thread


@dataclass(frozen=True, eq=False)
class Trend:
    """A change of variables, (x, y) → (position(x), (y − location(x)) / scale(x)).

    The three functions are linear between knots, and constant beyond.
    """

    knots: Floats
    position: Floats
    location: Floats
    scale: Floats

    def __call__(self, x: Floats) -> tuple[Floats, Floats, Floats]:
        curves = (self.position, self.location, self.scale)
        position, location, scale = (np.interp(x, self.knots, curve) for curve in curves)
        return position, location, scale


@dataclass(frozen=True)
class Term:
    """An estimate in the variables of a trend, or in the data's own."""

    estimator: Estimator
    trend: Trend | None = None
    weight: float = 1.0

    def variables(self, x: Floats) -> tuple[Floats, Floats, Floats]:
        """Position, location and scale."""
        position, *others = self.trend(x) if self.trend else (x, np.zeros(len(x)), np.ones(len(x)))
        return position[:, None], others[0], others[1]


@dataclass(frozen=True)
class Mixture:
    terms: tuple[Term, ...]

    def reaches(self, x: Floats) -> np.ndarray:
        """Whether every term has a row within reach of each x."""
        return np.asarray(
            np.all([t.estimator.reaches(t.variables(x)[0]) for t in self.terms], axis=0)
        )

    @on_one_thread
    def evaluate(self, y: Floats, x: Floats, with_cdf: bool) -> Floats:
        """2 × len(y): the density and, if asked for, the distribution function."""
        values = np.zeros((2, len(x)))
        for term in self.terms:
            position, location, scale = term.variables(x)
            part = term.estimator.evaluate((y - location) / scale, position, with_cdf)
            part[0] /= scale
            values += term.weight * part
        return values

    @on_one_thread
    def log_density(self, y: Floats, x: Floats) -> Floats:
        """The log of the density, which keeps its digits in the far tails."""
        logs = []
        for term in self.terms:
            position, location, scale = term.variables(x)
            own = term.estimator.log_density((y - location) / scale, position)
            logs.append(own + np.log(term.weight / scale))
        return np.asarray(np.logaddexp.reduce(logs))

    @on_one_thread
    def mean(self, x: Floats) -> Floats:
        means = np.zeros(len(x))
        for term in self.terms:
            position, location, scale = term.variables(x)
            means += term.weight * (location + scale * term.estimator.mean(position))
        return means
