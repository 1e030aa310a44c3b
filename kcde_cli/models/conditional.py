"""What a conditional model is, and the two models of the thesis."""

from abc import abstractmethod
from typing import Annotated

import numpy as np
from pydantic import AfterValidator, Field

from kcde_cli.arrays import Floats, Rows
from kcde_cli.conditional.columns import sample_of
from kcde_cli.data.sample import Sample
from kcde_cli.errors import InputError
from kcde_cli.models.base import Model


def _checked_grid(grid: tuple[float, float, int]) -> tuple[float, float, int]:
    if not (grid[0] < grid[1] and 2 <= grid[2] <= 5000):
        raise ValueError("give [first, last, points], with first < last and 2 to 5000 points")
    return grid


YGrid = Annotated[
    tuple[float, float, int],
    AfterValidator(_checked_grid),
    Field(description="first value, last value and number of points of the ISE's grid in y"),
]


class ConditionalModel(Model):
    """A joint law of (x, y) whose conditional density is known.

    A model of your own sets `name` and a default `y_grid`, and defines `sample` and `pdf`. Any
    annotated attribute becomes an option.

    Args:
        y_grid: the first value, the last value and the number of points at which the ISE is summed.

    Example:
        >>> class Shifted(kcde.ConditionalModel):
        ...     name = "shifted"
        ...     def sample(self, n, rng):
        ...         return rng.random((n, 2)).cumsum(axis=1)
        ...     def pdf(self, y, x):
        ...         return 1.0 * ((x < y) & (y < x + 1))
        >>> Shifted(y_grid=(0, 2, 201)).check(np.random.default_rng(1))
    """

    y_grid: YGrid

    @property
    def columns(self) -> tuple[str, ...]:
        return ("x", "y")

    @abstractmethod
    def pdf(self, y: Floats, x: Floats) -> Floats:
        """f(y | x). The arguments broadcast."""

    def as_data(self, rows: Rows) -> Sample:
        return sample_of(*np.transpose(rows))

    def x_pdf(self, x: Floats) -> Floats:
        """The density of x. Only the oracle `amise` needs it, with `x_range`."""
        raise NotImplementedError

    def x_range(self, k: float) -> tuple[float, float]:
        """The support of x or, if that is unbounded, its mean ± k standard deviations."""
        raise InputError(f"amise needs the law of x: give {self.name!r} `x_pdf` and `x_range`")

    def check_options(self) -> None:
        """Raise InputError unless a sum over `y_grid` stands for an integral over y."""
        x = np.asarray(self.sample(200, np.random.default_rng(0)), dtype=float)[:, :1]
        grid, step = np.linspace(*self.y_grid, retstep=True)
        mass = step * np.broadcast_to(self.pdf(grid[None, :], x), (len(x), len(grid))).sum(axis=1)
        if np.median(np.abs(mass - 1)) > 0.25:
            raise InputError(
                f"the density of {self.name!r} sums to about {np.median(mass):.2g} over its y_grid "
                f"{list(self.y_grid)}, not to 1: move the grid, widen it or give it more points"
            )

    def check(self, rng: np.random.Generator) -> None:
        n = 2000
        rows = np.asarray(self.sample(n, rng), dtype=float)
        if rows.shape != (n, 2) or not np.isfinite(rows).all():
            raise InputError(f"model {self.name!r}: sample(n, rng) must give n × 2 finite numbers")
        x, y = rows.T
        # The sample's own values make the grid fine where the mass is, even with heavy tails.
        beyond = np.ptp(y) * np.geomspace(1e-4, 100, 200)
        even = np.linspace(y.min(), y.max(), 1000)
        grid = np.unique(np.concatenate([y, even, y.min() - beyond, y.max() + beyond]))
        density = np.broadcast_to(self.pdf(grid[None, :], x[:, None]), (n, len(grid)))
        if not (density >= 0).all():
            raise InputError(f"model {self.name!r}: its pdf gives negative values or NaN")
        cells = (density[:, 1:] + density[:, :-1]) / 2 * np.diff(grid)
        mass = cells.sum(axis=1)
        # A few x are spared: where the density is very narrow, the quadrature is what fails.
        row = np.argsort(np.abs(mass - 1))[int(0.95 * n)]
        if abs(mass[row] - 1) > 0.02:
            raise InputError(
                f"model {self.name!r}: its pdf integrates to {mass[row]:.3g} at x = {x[row]:.3g}, "
                "not to 1"
            )
        # F(y | x) is uniform whatever x is, so test each half of x and the whole.
        levels = (cells * (grid[1:] <= y[:, None])).sum(axis=1)[np.argsort(x)]
        for part in (levels, levels[: n // 2], levels[n // 2 :]):
            distance = np.abs(np.sort(part) - (np.arange(len(part)) + 0.5) / len(part)).max()
            if distance * np.sqrt(len(part)) > 2.5:  # Kolmogorov's test at the level 1e-5
                raise InputError(
                    f"model {self.name!r}: its sampler does not follow its pdf "
                    f"(their distribution functions differ by {distance:.2f})"
                )


def normal_pdf(value: Floats, mean: float | Floats, sd: float | Floats) -> Floats:
    """The density of N(mean, sd²)."""
    return np.asarray(np.exp(-0.5 * ((value - mean) / sd) ** 2) / (sd * np.sqrt(2 * np.pi)))


class Model35(ConditionalModel):
    """The thesis's (3.5): y = 10 + 5x + normal noise, with normal x.

    It writes N(10, 9) and N(0, 100), whose second parameters are variances.
    """

    name = "model-3.5"
    intercept: float = Field(default=10.0, description="mean of y at x = 0")
    slope: float = Field(default=5.0, description="slope of the mean of y")
    noise_sd: float = Field(default=10.0, gt=0, description="standard deviation of y given x")
    x_mean: float = Field(default=10.0, description="mean of x")
    x_sd: float = Field(default=3.0, gt=0, description="standard deviation of x")
    y_grid: YGrid = (-10.0, 130.0, 25)

    def sample(self, n: int, rng: np.random.Generator) -> Rows:
        x = rng.normal(self.x_mean, self.x_sd, n)
        return np.column_stack([x, rng.normal(self.intercept + self.slope * x, self.noise_sd)])

    def pdf(self, y: Floats, x: Floats) -> Floats:
        return normal_pdf(y, self.intercept + self.slope * x, self.noise_sd)

    def x_pdf(self, x: Floats) -> Floats:
        return normal_pdf(x, self.x_mean, self.x_sd)

    def x_range(self, k: float) -> tuple[float, float]:
        return self.x_mean - k * self.x_sd, self.x_mean + k * self.x_sd


class Model36(ConditionalModel):
    """The thesis's (3.6): y = 2 sin(πx) + normal noise about x or about 0, with x on [0, 2].

    The two branches are equally likely; the printed 0.05 is a misprint of 0.5.
    """

    name = "model-3.6"
    amplitude: float = Field(default=2.0, description="amplitude of the sine")
    weight: float = Field(default=0.5, ge=0, le=1, description="chance of the branch about x")
    noise_sd: float = Field(default=0.3, gt=0, description="standard deviation of each branch")
    y_grid: YGrid = (-3.5, 4.0, 61)

    def sample(self, n: int, rng: np.random.Generator) -> Rows:
        x = rng.uniform(0, 2, n)
        centre = self.amplitude * np.sin(np.pi * x) + x * (rng.random(n) < self.weight)
        return np.column_stack([x, rng.normal(centre, self.noise_sd)])

    def pdf(self, y: Floats, x: Floats) -> Floats:
        noise = y - self.amplitude * np.sin(np.pi * x)
        about_x, about_0 = normal_pdf(noise, x, self.noise_sd), normal_pdf(noise, 0, self.noise_sd)
        return self.weight * about_x + (1 - self.weight) * about_0

    def x_pdf(self, x: Floats) -> Floats:
        return np.full_like(x, 0.5)

    def x_range(self, k: float) -> tuple[float, float]:
        return 0.0, 2.0
