"""Models that are awkward in different ways, on which `auto` is judged."""

from abc import abstractmethod
from itertools import chain
from typing import Any

import numpy as np
import scipy  # which loads scipy.stats on first use: that is slow, and the thesis's models skip it
from pydantic import Field

from kcde_cli.arrays import Floats, Rows
from kcde_cli.models.autoregressive import ARCH, LinearAR, NonlinearAR
from kcde_cli.models.conditional import ConditionalModel, Model35, Model36
from kcde_cli.models.laws import Law, TwoNormals
from kcde_cli.models.several_x import HELD_OUT, TUNING
from kcde_cli.models.shaped_densities import Claims, CountRegression, Waiting
from kcde_cli.parts import Registry


class _ByLaw(ConditionalModel):
    """x is uniform on [0, 1] unless a model says otherwise, and y follows `law(x)`."""

    def draw_x(self, n: int, rng: np.random.Generator) -> Floats:
        return rng.random(n)

    @abstractmethod
    def law(self, x: Floats) -> Law: ...

    def sample(self, n: int, rng: np.random.Generator) -> Rows:
        x = self.draw_x(n, rng)
        return np.column_stack([x, self.law(x).rvs(n, rng)])

    def pdf(self, y: Floats, x: Floats) -> Floats:
        return np.asarray(self.law(x).pdf(y))


class Widening(_ByLaw):
    """y = 2x + normal noise whose sd grows from 0.2 to 1."""

    name = "widening"

    def law(self, x: Floats) -> Law:
        return scipy.stats.norm(2 * x, 0.2 + 0.8 * x)


class Unrelated(_ByLaw):
    """y is standard normal whatever x is."""

    name = "unrelated"

    def law(self, x: Floats) -> Law:
        return scipy.stats.norm(0 * x, 1.0)


class Jump(_ByLaw):
    """The mean x jumps by 2 at x = 0.5; normal noise of sd 0.5."""

    name = "jump"

    def law(self, x: Floats) -> Law:
        return scipy.stats.norm(x + 2 * (x > 0.5), 0.5)


class Chirp(_ByLaw):
    """The mean sin(4πx²) oscillates ever faster; normal noise of sd 0.3."""

    name = "chirp"

    def law(self, x: Floats) -> Law:
        return scipy.stats.norm(np.sin(4 * np.pi * x**2), 0.3)


class ClusteredX(_ByLaw):
    """x falls in three clusters; the mean is 2 sin x, with normal noise of sd 0.5."""

    name = "clustered-x"

    def draw_x(self, n: int, rng: np.random.Generator) -> Floats:
        return rng.normal(rng.choice([0.0, 3.5, 11.0], n), 0.4)

    def law(self, x: Floats) -> Law:
        return scipy.stats.norm(2 * np.sin(x), 0.5)


class SkewedX(_ByLaw):
    """x is log-normal; the mean is 2 log(1 + x), with normal noise of sd 0.5."""

    name = "skewed-x"

    def draw_x(self, n: int, rng: np.random.Generator) -> Floats:
        return rng.lognormal(0, 1, n)

    def law(self, x: Floats) -> Law:
        return scipy.stats.norm(2 * np.log1p(x), 0.5)


class Branches(_ByLaw):
    """Two equally likely branches ±2x diverge, each with sd 0.4."""

    name = "branches"

    def law(self, x: Floats) -> Law:
        return TwoNormals(0.5, 2 * x, -2 * x, 0.4)


class Switching(_ByLaw):
    """Two fixed modes ±1.5 of sd 0.5, the upper one with chance x."""

    name = "switching"

    def law(self, x: Floats) -> Law:
        return TwoNormals(x, 1.5, -1.5, 0.5)


class SkewedNoise(_ByLaw):
    """y = sin(2πx) + Gamma noise of shape 2 and scale 0.5."""

    name = "skewed-noise"

    def law(self, x: Floats) -> Law:
        return scipy.stats.gamma(2, np.sin(2 * np.pi * x), 0.5)


class ChangingShape(_ByLaw):
    """y is Gamma, with a shape that grows from 1.5 to 7.5."""

    name = "changing-shape"

    def law(self, x: Floats) -> Law:
        return scipy.stats.gamma(1.5 + 6 * x)


class HeavyNoise(_ByLaw):
    """y = 4x² + Student noise with 3 degrees of freedom, halved."""

    name = "heavy-noise"

    def law(self, x: Floats) -> Law:
        return scipy.stats.t(3, 4 * x**2, 0.5)


class Bounded(_ByLaw):
    """y is Beta(2 + 4x, 6 − 4x), so its skew changes side."""

    name = "bounded"

    def law(self, x: Floats) -> Law:
        return scipy.stats.beta(2 + 4 * x, 6 - 4 * x)


class Positive(_ByLaw):
    """y is Gamma with mean 0.5 + 2x. Selectors are told that it is positive."""

    name = "positive"
    y_bounds = (0, np.inf)
    shape: float = Field(default=1.0, gt=0, description="at 1 the density is highest at 0")

    def law(self, x: Floats) -> Law:
        return scipy.stats.gamma(self.shape, 0, (0.5 + 2 * x) / self.shape)


class Proportion(_ByLaw):
    """y is Beta with mean 0.25 + 0.5x. Selectors are told that it lies in [0, 1]."""

    name = "proportion"
    y_bounds = (0, 1)
    precision: float = Field(
        default=4.0, gt=0, description="sum of the two shapes; a low one puts mass at the bounds"
    )

    def law(self, x: Floats) -> Law:
        mean = 0.25 + 0.5 * x
        return scipy.stats.beta(self.precision * mean, self.precision * (1 - mean))


MODELS: Registry[Any] = Registry(
    "model",
    ConditionalModel,
    [
        *(Model35, Model36, Widening, Unrelated, Jump, Chirp, ClusteredX, SkewedX, Branches),
        *(Switching, SkewedNoise, ChangingShape, HeavyNoise, Bounded),
        *(Claims, Waiting, CountRegression, Positive, Proportion, LinearAR, NonlinearAR, ARCH),
        *chain(*zip(TUNING, HELD_OUT, strict=True)),
    ],
)
