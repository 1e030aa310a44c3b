"""Models that are awkward in different ways, on which `auto` is judged."""

import math
from abc import abstractmethod
from typing import Any

import numpy as np

from kcde_cli.arrays import Floats, Rows
from kcde_cli.models.conditional import ConditionalModel, Model35, Model36, YGrid, normal_pdf
from kcde_cli.parts import Registry


class _UniformX(ConditionalModel):
    """x is uniform on [0, 1] unless a model says otherwise."""

    def draw_x(self, n: int, rng: np.random.Generator) -> Floats:
        return rng.random(n)

    @abstractmethod
    def draw_y(self, x: Floats, rng: np.random.Generator) -> Floats: ...

    def sample(self, n: int, rng: np.random.Generator) -> Rows:
        x = self.draw_x(n, rng)
        return np.column_stack([x, self.draw_y(x, rng)])


class _Normal(_UniformX):
    @abstractmethod
    def mean_and_sd(self, x: Floats) -> tuple[Floats, Floats | float]: ...

    def draw_y(self, x: Floats, rng: np.random.Generator) -> Floats:
        return np.asarray(rng.normal(*self.mean_and_sd(x)))

    def pdf(self, y: Floats, x: Floats) -> Floats:
        return normal_pdf(y, *self.mean_and_sd(x))


class _TwoNormals(_UniformX):
    @abstractmethod
    def branches(self, x: Floats) -> tuple[Floats | float, Floats, Floats, float]:
        """The chance of the first branch, the two means, and their sd."""

    def draw_y(self, x: Floats, rng: np.random.Generator) -> Floats:
        chance, first, second, sd = self.branches(x)
        return rng.normal(np.where(rng.random(len(x)) < chance, first, second), sd)

    def pdf(self, y: Floats, x: Floats) -> Floats:
        chance, first, second, sd = self.branches(x)
        return chance * normal_pdf(y, first, sd) + (1 - chance) * normal_pdf(y, second, sd)


class _Gamma(_UniformX):
    @abstractmethod
    def start_shape_scale(self, x: Floats) -> tuple[Floats, Floats, float]: ...

    def draw_y(self, x: Floats, rng: np.random.Generator) -> Floats:
        start, shape, scale = self.start_shape_scale(x)
        return start + rng.gamma(shape, scale)

    def pdf(self, y: Floats, x: Floats) -> Floats:
        start, shape, scale = self.start_shape_scale(x)
        z = np.maximum((y - start) / scale, 1e-300)
        return np.asarray(np.exp((shape - 1) * np.log(z) - z - _log_gamma(shape)) / scale)


_log_gamma = np.vectorize(math.lgamma)


class Widening(_Normal):
    """y = 2x + normal noise whose sd grows from 0.2 to 1."""

    name = "widening"
    y_grid: YGrid = (-2.0, 5.5, 101)

    def mean_and_sd(self, x: Floats) -> tuple[Floats, Floats]:
        return 2 * x, 0.2 + 0.8 * x


class Unrelated(_Normal):
    """y is standard normal whatever x is."""

    name = "unrelated"
    y_grid: YGrid = (-4.5, 4.5, 91)

    def mean_and_sd(self, x: Floats) -> tuple[Floats, float]:
        return 0 * x, 1.0


class Jump(_Normal):
    """The mean x jumps by 2 at x = 0.5; normal noise of sd 0.5."""

    name = "jump"
    y_grid: YGrid = (-2.0, 5.0, 91)

    def mean_and_sd(self, x: Floats) -> tuple[Floats, float]:
        return x + 2 * (x > 0.5), 0.5


class Chirp(_Normal):
    """The mean sin(4πx²) oscillates ever faster; normal noise of sd 0.3."""

    name = "chirp"
    y_grid: YGrid = (-2.3, 2.3, 93)

    def mean_and_sd(self, x: Floats) -> tuple[Floats, float]:
        return np.sin(4 * np.pi * x**2), 0.3


class ClusteredX(_Normal):
    """x falls in three clusters; the mean is 2 sin x, with normal noise of sd 0.5."""

    name = "clustered-x"
    y_grid: YGrid = (-4.0, 4.0, 91)

    def draw_x(self, n: int, rng: np.random.Generator) -> Floats:
        return rng.normal(rng.choice([0.0, 3.5, 11.0], n), 0.4)

    def mean_and_sd(self, x: Floats) -> tuple[Floats, float]:
        return 2 * np.sin(x), 0.5


class SkewedX(_Normal):
    """x is log-normal; the mean is 2 log(1 + x), with normal noise of sd 0.5."""

    name = "skewed-x"
    y_grid: YGrid = (-2.0, 9.0, 111)

    def draw_x(self, n: int, rng: np.random.Generator) -> Floats:
        return rng.lognormal(0, 1, n)

    def mean_and_sd(self, x: Floats) -> tuple[Floats, float]:
        return 2 * np.log1p(x), 0.5


class Branches(_TwoNormals):
    """Two equally likely branches ±2x diverge, each with sd 0.4."""

    name = "branches"
    y_grid: YGrid = (-3.6, 3.6, 97)

    def branches(self, x: Floats) -> tuple[float, Floats, Floats, float]:
        return 0.5, 2 * x, -2 * x, 0.4


class Switching(_TwoNormals):
    """Two fixed modes ±1.5 of sd 0.5, the upper one with chance x."""

    name = "switching"
    y_grid: YGrid = (-3.6, 3.6, 91)

    def branches(self, x: Floats) -> tuple[Floats, Floats, Floats, float]:
        return x, 0 * x + 1.5, 0 * x - 1.5, 0.5


class SkewedNoise(_Gamma):
    """y = sin(2πx) + Gamma noise of shape 2 and scale 0.5."""

    name = "skewed-noise"
    y_grid: YGrid = (-1.5, 6.0, 126)

    def start_shape_scale(self, x: Floats) -> tuple[Floats, Floats, float]:
        return np.sin(2 * np.pi * x), 0 * x + 2, 0.5


class ChangingShape(_Gamma):
    """y is Gamma, with a shape that grows from 1.5 to 7.5."""

    name = "changing-shape"
    y_grid: YGrid = (-2.0, 20.0, 147)

    def start_shape_scale(self, x: Floats) -> tuple[Floats, Floats, float]:
        return 0 * x, 1.5 + 6 * x, 1.0


class HeavyNoise(_UniformX):
    """y = 4x² + Student noise with 3 degrees of freedom, halved."""

    name = "heavy-noise"
    y_grid: YGrid = (-4.0, 8.0, 121)

    def draw_y(self, x: Floats, rng: np.random.Generator) -> Floats:
        return 4 * x**2 + rng.standard_t(3, len(x)) / 2

    def pdf(self, y: Floats, x: Floats) -> Floats:
        return np.asarray(4 / (np.pi * np.sqrt(3)) / (1 + (2 * (y - 4 * x**2)) ** 2 / 3) ** 2)


class Bounded(_UniformX):
    """y is Beta(2 + 4x, 6 − 4x), so its skew changes side."""

    name = "bounded"
    y_grid: YGrid = (-0.2, 1.2, 113)

    def draw_y(self, x: Floats, rng: np.random.Generator) -> Floats:
        return rng.beta(2 + 4 * x, 6 - 4 * x)

    def pdf(self, y: Floats, x: Floats) -> Floats:
        first, second, y = 2 + 4 * x, 6 - 4 * x, np.clip(y, 0, 1)
        constant = np.exp(math.lgamma(8) - _log_gamma(first) - _log_gamma(second))
        return np.asarray(constant * y ** (first - 1) * (1 - y) ** (second - 1))


MODELS: Registry[Any] = Registry(
    "model",
    ConditionalModel,
    [
        *(Model35, Model36, Widening, Unrelated, Jump, Chirp, ClusteredX, SkewedX, Branches),
        *(Switching, SkewedNoise, ChangingShape, HeavyNoise, Bounded),
    ],
)
