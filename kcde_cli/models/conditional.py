"""What a conditional model is, and the two models of the thesis."""

from collections.abc import Callable, Sequence
from typing import Annotated, ClassVar

import numpy as np
from pydantic import AfterValidator, Field, field_serializer

from kcde_cli.arrays import Floats, Rows
from kcde_cli.conditional.columns import sample_of
from kcde_cli.data.sample import Sample
from kcde_cli.data.variable import Variable
from kcde_cli.errors import InputError
from kcde_cli.models.base import Model
from kcde_cli.models.quadrature import Rule, edges_around, integrate
from kcde_cli.models.x_columns import XColumns, checked_rows, variables_of

_PANEL = 4  # over a density's height: the width of a panel that shows its peak


def _checked_grid(grid: tuple[float, float, int]) -> tuple[float, float, int]:
    if not (grid[0] < grid[1] and 2 <= grid[2] <= 5000):
        raise ValueError("give [first, last, points], with first < last and 2 to 5000 points")
    return grid


YGrid = Annotated[tuple[float, float, int], AfterValidator(_checked_grid)]


class ConditionalModel(Model):
    """A joint law of (x, y) whose conditional density is known.

    A model of your own sets `name`, and defines `sample` and `pdf`. If some values of y have a
    probability of their own, it lists them as `atoms`, such as `(0,)` or `range(200)`, and defines
    `pmf`. With `y_bounds`, such as `(0, np.inf)`, selectors are told where y lies. Any annotated
    attribute becomes an option.

    A model with several x, or with labels, declares them as `x_columns`, such as
    `{"dose": "number", "sex": ("category", "f", "m"), "stage": ("ordered", "I", "II", "III")}`.
    Its rows hold a label as its place among the levels, from 0. With several x, the last axis of
    the x that `pdf` and `pmf` get runs over the columns: `x[..., 0]` broadcasts with y.

    Args:
        y_grid: the first value, the last value and the number of points at which the ISE is summed.
            Unless it is passed, the ISE is an integral over all of y, whatever its default is.

    Example:
        >>> class Shifted(kcde.ConditionalModel):
        ...     name = "shifted"
        ...     def sample(self, n, rng):
        ...         return rng.random((n, 2)).cumsum(axis=1)
        ...     def pdf(self, y, x):
        ...         return 1.0 * ((x < y) & (y < x + 1))
        >>> Shifted().check(np.random.default_rng(1))
    """

    atoms: ClassVar[Sequence[float]] = ()
    y_bounds: ClassVar[tuple[float, float] | None] = None
    x_columns: ClassVar[XColumns] = {"x": "number"}
    y_grid: YGrid | None = Field(
        default=None, description="sum the ISE over [first, last, points], and not over all of y"
    )

    @field_serializer("y_grid")
    def _if_asked(self, grid: YGrid | None) -> YGrid | None:
        """The manifest and the digests record the grid that the loss uses, so never a default."""
        return grid if "y_grid" in self.model_fields_set else None

    def asked_grid(self) -> Rule | None:
        """The grid that the loss is summed over, if there is one."""
        if not (grid := self._if_asked(self.y_grid)):
            return None
        nodes, step = np.linspace(*grid, retstep=True)
        return Rule(nodes, np.full(len(nodes), step))

    @property
    def columns(self) -> tuple[str, ...]:
        return (*(variable.name for variable in self.x_variables), "y")

    @property
    def x_variables(self) -> tuple[Variable, ...]:
        return variables_of(self.x_columns, self.name)

    @property
    def one_number(self) -> bool:
        """Whether x is a single numeric column, as in the thesis."""
        return [variable.kind for variable in self.x_variables] == ["number"]

    def x_and_y(self, rows: Rows) -> tuple[Floats, Floats]:
        """The x and the y of drawn rows, as `pdf` takes them."""
        rows = np.asarray(rows, dtype=float)
        return rows[:, 0] if rows.shape[1] == 2 else rows[:, :-1], rows[:, -1]

    def pdf(self, y: Floats, x: Floats) -> Floats:
        """f(y | x), whose mass is what the atoms leave. The arguments broadcast."""
        if not len(self.atoms):
            raise InputError(f"model {self.name!r} must define pdf, or `atoms` and pmf")
        return np.zeros(np.broadcast(y, x if len(self.x_columns) == 1 else x[..., 0]).shape)

    def pmf(self, y: Floats, x: Floats) -> Floats:
        """P(y | x). The arguments broadcast, and it need only be right where y is an atom."""
        raise InputError(f"model {self.name!r} has `atoms`, so it must define pmf")

    def probability(self, y: Floats, x: Floats) -> Floats:
        """P(y | x) for any y."""
        return np.where(np.isin(y, self.atoms), self.pmf(y, x) if len(self.atoms) else 0, 0.0)

    def edges(self, y: Floats, x: Floats) -> Floats:
        """Panels that show the density's peaks, found from rows that were drawn from it."""
        heights, typical = self._heights(y, x), self._heights(*self._pilot[::-1])
        # A row in a tail has a low density, though the peak beside it is as narrow as any.
        least = np.median(typical[typical > 0]) if typical.any() else 0
        y, widths = y[heights > 0], _PANEL / np.maximum(heights[heights > 0], least)
        return np.union1d(*(edges_around(y + side * widths, widths) for side in (-0.5, 0.5)))

    def _heights(self, y: Floats, x: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return np.nan_to_num(np.broadcast_to(self.pdf(y, x), y.shape), posinf=0)

    def pilot_rows(self) -> Rows:
        """A fixed sample, for what must be known of the model before a study."""
        return self.sample(200, np.random.default_rng(0))

    @property
    def _pilot(self) -> tuple[Floats, Floats]:
        return self.x_and_y(self.pilot_rows())

    def as_data(self, rows: Rows) -> Sample:
        if self.one_number:  # this spares a study's workers the import of pandas
            return sample_of(*self.x_and_y(rows), self.y_bounds)
        table = Model.table(self, rows)
        return sample_of(table.drop(columns="y"), table["y"], self.y_bounds)

    def x_pdf(self, x: Floats) -> Floats:
        """The density of x. Only the oracle `amise` needs it, with `x_range`."""
        raise NotImplementedError

    def x_range(self, k: float) -> tuple[float, float]:
        """The support of x or, if that is unbounded, its mean ± k standard deviations."""
        raise InputError(f"amise needs the law of x: give {self.name!r} `x_pdf` and `x_range`")

    def check_options(self) -> None:
        """Raise InputError unless the ISE is finite, or a sum over `y_grid` stands for it."""
        x, y = self._pilot
        if not (grid := self.asked_grid()):
            if len(edges := self.edges(y, x)):
                integrate(lambda at: np.square(on_grid(self.pdf, at, x)).sum(axis=0), edges)
            return
        mass = on_grid(self.pdf, grid.nodes, x) @ grid.weights
        mass += on_grid(self.probability, np.unique(self.atoms), x).sum(axis=1)
        if np.median(np.abs(mass - 1)) > 0.25:
            raise InputError(
                f"the density of {self.name!r} sums to about {np.median(mass):.2g} over its y_grid "
                f"{list(self.y_grid or ())}, not to 1: leave the grid out, move it, widen it or "
                "give it more points"
            )

    def check(self, rng: np.random.Generator) -> None:
        n = 2000
        rows = checked_rows(self.sample(n, rng), n, self.x_variables, self.name)
        x, y = self.x_and_y(rows)
        if self.y_bounds:
            self.as_data(rows)  # which refuses a y beyond them
        # The sample's own values make the grid fine where the mass is, even with heavy tails.
        beyond = np.ptp(y) * np.geomspace(1e-8, 100, 300)
        even = np.linspace(y.min(), y.max(), 1000)
        grid = np.unique(np.concatenate([y, even, y.min() - beyond, y.max() + beyond]))
        middles, atoms = (grid[1:] + grid[:-1]) / 2, np.unique(self.atoms)
        cells = on_grid(self.pdf, middles, x) * np.diff(grid)
        chances = on_grid(self.probability, atoms, x)
        for method, values in (("pdf", cells), ("pmf", chances)):
            if not (values >= 0).all():
                raise InputError(f"model {self.name!r}: its {method} gives negative values or NaN")
        mass = cells.sum(axis=1) + chances.sum(axis=1)
        law = "pdf with the pmf of its atoms" if len(atoms) else "pdf"
        # A few x are spared: where the density is very narrow, the quadrature is what fails.
        row = np.argsort(np.abs(mass - 1))[int(0.95 * n)]
        if abs(mass[row] - 1) > 0.02:
            raise InputError(
                f"model {self.name!r}: its {law} integrates to {mass[row]:.3g} at "
                f"x = {', '.join(f'{value:.3g}' for value in rows[row, :-1])}, not to 1"
            )
        # F(y | x) is uniform whatever x is, so test each half of each x, and the whole.
        # At an atom, that takes a random share of the atom's own probability.
        below = (atoms < y[:, None]) + (atoms == y[:, None]) * rng.random((n, 1))
        levels = np.vecdot(cells, grid[1:] <= y[:, None]) + np.vecdot(chances, below)
        halves = levels[np.argsort(rows[:, :-1].T)].reshape(-1, n // 2)
        for part in (levels, *halves):
            distance = np.abs(np.sort(part) - (np.arange(len(part)) + 0.5) / len(part)).max()
            if distance * np.sqrt(len(part)) > 2.5:  # Kolmogorov's test at the level 1e-5
                raise InputError(
                    f"model {self.name!r}: its sampler does not follow its {law} "
                    f"(their distribution functions differ by {distance:.2f})"
                )


def on_grid(function: Callable[[Floats, Floats], Floats], y: Floats, x: Floats) -> Floats:
    """A model's pdf or pmf, as x × y. A pole counts as 0: one point is nothing to an integral."""
    with np.errstate(all="ignore"):
        values = function(y[None, :], x[:, None])
    return np.broadcast_to(np.where(values == np.inf, 0.0, values), (len(x), len(y)))


def normal_pdf(value: Floats, mean: float | Floats, sd: float | Floats) -> Floats:
    """The density of N(mean, sd²)."""
    squares = np.minimum(((value - mean) / sd) ** 2, 600)  # numbers that underflow are slow
    return np.asarray(np.exp(-0.5 * squares) / (sd * np.sqrt(2 * np.pi)))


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
