"""Models of a series, in which x is the value just before y."""

from abc import abstractmethod
from typing import Any

import numpy as np
from pydantic import Field

from kcde_cli.arrays import Floats, Rows
from kcde_cli.models.conditional import ConditionalModel, normal_pdf

_BURN_IN = 500  # steps from 0, after which even a correlation of 0.99 has forgotten the start


class _Series(ConditionalModel):
    """Each value is normal given the one before. The rows are n steps of a stationary path."""

    dependent: bool = Field(
        default=True, description="false takes each row from a path of its own, as a control"
    )

    @abstractmethod
    def mean_and_sd(self, x: Any) -> tuple[Any, Any]:
        """Of the value that follows x, which is a number or an array."""

    def _after(self, x: Any, noise: Any) -> Any:
        mean, sd = self.mean_and_sd(x)
        return mean + sd * noise

    def sample(self, n: int, rng: np.random.Generator) -> Rows:
        if self.dependent:
            path = [0.0]
            for noise in rng.normal(size=_BURN_IN + n).tolist():
                path.append(self._after(path[-1], noise))
            return np.column_stack([path[_BURN_IN:-1], path[_BURN_IN + 1 :]])
        x = np.zeros(n)
        for _ in range(_BURN_IN):
            x = self._after(x, rng.normal(size=n))
        return np.column_stack([x, self._after(x, rng.normal(size=n))])

    def pdf(self, y: Floats, x: Floats) -> Floats:
        return normal_pdf(y, *self.mean_and_sd(np.asarray(x)))


class LinearAR(_Series):
    """A series with y = rho x + normal noise, where x is the value before."""

    name = "ar-linear"
    rho: float = Field(default=0.7, ge=-0.99, le=0.99, description="correlation of x and y")
    noise_sd: float = Field(default=1.0, gt=0, description="standard deviation of y given x")

    def mean_and_sd(self, x: Any) -> tuple[Any, Any]:
        return self.rho * x, self.noise_sd


class NonlinearAR(_Series):
    """A series with y = gain x / (1 + x²) + normal noise, which lingers on either side of 0."""

    name = "ar-nonlinear"
    gain: float = Field(default=4.0, description="slope of the mean of y at x = 0")
    noise_sd: float = Field(default=1.0, gt=0, description="standard deviation of y given x")

    def mean_and_sd(self, x: Any) -> tuple[Any, Any]:
        return self.gain * x / (1 + x * x), self.noise_sd


class ARCH(_Series):
    """A series whose y is normal, with mean 0 and variance omega + alpha x²."""

    name = "arch"
    omega: float = Field(default=0.5, gt=0, description="variance of y at x = 0")
    alpha: float = Field(default=0.5, ge=0, lt=1, description="how the variance grows with x²")

    def mean_and_sd(self, x: Any) -> tuple[Any, Any]:
        return 0 * x, (self.omega + self.alpha * x * x) ** 0.5
