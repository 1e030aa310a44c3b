"""The law of y given x: atoms with probabilities of their own, and a density for the rest."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial, wraps
from typing import Any, Protocol, TypeVar, cast

import numpy as np

from kcde_cli.arrays import Floats, Ints, Mask, distinct_rows
from kcde_cli.conditional import mixtures
from kcde_cli.data.variable import Kind
from kcde_cli.numerics.roots import invert

_LEAST_P = 1e-13  # a CDF has no digits left below it
_CHANCE_ROWS = 20_000  # in a batch, where y has atoms alone


class Density(Protocol):
    """A continuous law given x. Its methods take k values of y, and k × p of x."""

    @property
    def bounds(self) -> tuple[float, float]:
        """Where it ends; infinite if it does not."""

    def evaluate(self, y: Floats, x: Floats, with_cdf: bool) -> Floats:
        """2 × k: the density and, if asked for, the CDF."""

    def log_density(self, y: Floats, x: Floats) -> Floats:
        """The log of the density, which keeps its digits in the far tails."""

    def survival(self, y: Floats, x: Floats) -> Floats:
        """1 − the CDF, likewise."""

    def mean(self, x: Floats) -> Floats:
        """The mean."""

    def guess(self, p: Floats, x: Floats) -> tuple[Floats, Floats]:
        """A value near each quantile, and a length over which the density changes there."""

    def reaches(self, x: Floats) -> Mask:
        """Where it is defined."""


class RowwiseDensity(Protocol):
    """A density whose work on a row of x is dear, and so is done once for all values of y.

    A NaN in x stands for a value that is not known, on which the density is not to depend.
    """

    @property
    def bounds(self) -> tuple[float, float]:
        """Where it ends; infinite if it does not."""

    @property
    def batch_rows(self) -> int:
        """The most rows that `given` can take in reasonable memory."""

    def given(self, x: Floats) -> Density:
        """The density at these rows. As x, its methods take k × 1 places among them, as floats."""

    def reaches(self, x: Floats) -> Mask:
        """Where it is defined."""


Method = TypeVar("Method", bound=Callable[..., Floats])


def _in_batches(method: Method) -> Method:
    """Run a method of `Law`, whose last argument is x, on one batch of rows at a time."""

    @wraps(method)
    def batched(law: "Law", *arguments: Floats) -> Floats:
        *others, x = arguments
        values = np.empty(len(x))
        for points, local, at in law.batches(x):
            values[points] = method(local, *(other[points] for other in others), at)
        return values

    return cast(Method, batched)


def _rows_at(table: Floats, x: Floats) -> Floats:
    return table[mixtures.places(x)]


@dataclass(frozen=True)
class Law:
    """Its methods take flat arrays with no missing value, as those of `Density` do.

    Attributes:
        density: the `Density` or `RowwiseDensity` of y when it is no atom; None if it always is.
        kind: for a "count", the density is that of a value which is then rounded.
        bounds: the least and the greatest that y can be.
        atoms: sorted.
        chances: from x to k × (atoms + 1): the probability of each atom, and then of the rest.
        local: whether it is made only of the rows that the kernel reaches, with no trend or tail.
    """

    density: Any
    kind: Kind = "continuous"
    bounds: tuple[float, float] = (-np.inf, np.inf)
    atoms: Floats = field(default_factory=lambda: np.empty(0))
    chances: Callable[[Floats], Floats] | None = None
    local: bool = True

    def batches(
        self, x: Floats, rows: Ints | None = None
    ) -> Iterator[tuple[Ints | slice, "Law", Floats]]:
        """Some of the points at a time, with a law that has a `Density`, and their x for that law.

        The points are the rows of x, or those that `rows` picks, with repeats.
        """
        if not hasattr(self.density, "given") and (self.density or x.shape[1] == 1):
            yield slice(None), self, x if rows is None else x[rows]
            return
        distinct, back = distinct_rows(x)
        back = back if rows is None else back[rows]
        size = self.density.batch_rows if self.density else _CHANCE_ROWS
        order = np.argsort(back, kind="stable")
        starts = np.arange(0, len(distinct), size)
        parts = np.split(order, np.searchsorted(back[order], starts[1:]))
        for start, points in zip(starts, parts, strict=False):
            batch = distinct[start : start + size]
            density = self.density and self.density.given(batch)
            chances = self.chances and partial(_rows_at, self.chances(batch))
            places = (back[points, None] - start).astype(float)
            yield points, replace(self, density=density, chances=chances), places

    def reaches(self, x: Floats) -> Mask:
        """Where the law is defined."""
        return self.density.reaches(x) if self.density else ~np.isnan(self.shares(x)[:, 0])

    def shares(self, x: Floats) -> Floats:
        """k × (atoms + 1): the probability of each atom, and then of the rest."""
        if self.chances is None:
            return np.ones((len(x), 1))
        distinct, back = distinct_rows(x)
        chances = self.chances(distinct)
        return np.pad(chances, [(0, 0), (0, len(self.atoms) + 1 - chances.shape[1])])[back]

    @_in_batches
    def pmf(self, y: Floats, x: Floats) -> Floats:
        """The probability of exactly y."""
        shares = self.shares(x)
        is_atom = np.isclose(y[:, None], self.atoms, rtol=1e-12, atol=0)
        mass = np.vecdot(shares[:, :-1], is_atom)
        if self.kind == "count" and self.density:
            whole = np.flatnonzero(y == np.floor(y))
            at, there = y[whole], x[whole]
            low, high = (self.density.evaluate(at + side, there, True)[1] for side in (-0.5, 0.5))
            cells, far = high - low, low > 1 - 1e-6  # where the CDF has few digits left
            above = [self.density.survival(at[far] + side, there[far]) for side in (-0.5, 0.5)]
            cells[far] = above[0] - above[1]
            mass[whole] += shares[whole, -1] * np.maximum(cells, 0)
        return np.asarray(mass)

    @_in_batches
    def pdf(self, y: Floats, x: Floats) -> Floats:
        """The density of the rest, times its share. For a discrete y, the probability."""
        if self.kind != "continuous":
            return self.pmf(y, x)
        return np.asarray(self.shares(x)[:, -1] * self.density.evaluate(y, x, False)[0])

    @_in_batches
    def log_pdf(self, y: Floats, x: Floats) -> Floats:
        """The log of `pdf`."""
        with np.errstate(divide="ignore"):
            if self.kind != "continuous":
                return np.log(self.pmf(y, x))
            return np.asarray(np.log(self.shares(x)[:, -1]) + self.density.log_density(y, x))

    @_in_batches
    def cdf(self, y: Floats, x: Floats) -> Floats:
        """The probability of at most y."""
        rest = self.density.evaluate(self._edge(y), x, True)[1] if self.density else 0 * x[:, 0]
        return np.asarray(
            np.vecdot(self.shares(x), np.c_[y[:, None] >= self.atoms, rest]).clip(0, 1)
        )

    @_in_batches
    def sf(self, y: Floats, x: Floats) -> Floats:
        """The probability of more than y."""
        rest = self.density.survival(self._edge(y), x) if self.density else 0 * x[:, 0]
        return np.asarray(
            np.vecdot(self.shares(x), np.c_[y[:, None] < self.atoms, rest]).clip(0, 1)
        )

    @_in_batches
    def mean(self, x: Floats) -> Floats:
        """The mean of the whole law."""
        shares = self.shares(x)
        means = shares[:, :-1] @ self.atoms
        if self.density:
            rest = (
                self.density.mean(x, whole=True) if self.kind == "count" else self.density.mean(x)
            )
            means += shares[:, -1] * rest
        return np.asarray(means)

    @_in_batches
    def quantile(self, p: Floats, x: Floats) -> Floats:
        """The least y at which the CDF reaches p."""
        shares, p = self.shares(x), p.clip(_LEAST_P, 1 - _LEAST_P)
        own, rest = shares[:, :-1], shares[:, -1]
        passed = np.cumsum(shares, axis=1) - shares  # the mass of the atoms before each
        before = passed[:, :-1].copy()  # all the mass below each atom
        for k, atom in enumerate(self.atoms if self.density else []):
            under = np.full(len(x), atom - (self.kind == "count") / 2)
            before[:, k] += rest * self.density.evaluate(under, x, True)[1]
        # The number of atoms that lie wholly below the quantile; the next may be the quantile.
        count, rows = (before + own < p[:, None]).sum(axis=1), np.arange(len(p))
        on_atom = np.c_[before, np.full(len(p), np.inf)][rows, count] < p
        quantiles = np.append(self.atoms, self.atoms[-1:].sum())[count]
        if self.density and (off := ~on_atom).any():
            within = (p - passed[rows, count])[off] / rest[off]
            found = self.density_quantile(within.clip(_LEAST_P, 1 - _LEAST_P), x[off])
            quantiles[off] = np.ceil(found - 0.5 - 1e-9) + 0.0 if self.kind == "count" else found
        return np.asarray(quantiles.clip(*self.bounds))

    @_in_batches
    def density_quantile(self, p: Floats, x: Floats) -> Floats:
        """The same for the density alone."""

        def slope_and_value(y: Floats, problems: Ints) -> Floats:
            values: Floats = self.density.evaluate(y, x[problems], True)
            return values

        return invert(slope_and_value, p, *self.density.guess(p, x))

    def _edge(self, y: Floats) -> Floats:
        """The value of the density's variable below which y, or less, is recorded."""
        return np.floor(y) + 0.5 if self.kind == "count" else y
