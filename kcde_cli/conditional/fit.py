"""A fitted conditional density, as users hold it."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kcde_cli.arrays import Floats, Ints, Seed, generator
from kcde_cli.conditional import regions
from kcde_cli.conditional.estimator import Estimator
from kcde_cli.conditional.kernels import ConditionalKernel
from kcde_cli.conditional.mixture import Mixture, Term
from kcde_cli.conditional.sample import Sample
from kcde_cli.conditional.selection import Selection
from kcde_cli.errors import EstimateWarning, InputError
from kcde_cli.numerics.roots import invert

_MARGIN = 0.1  # share of the range of x beyond which an estimate is called an extrapolation


@dataclass(frozen=True, repr=False, eq=False)
class ConditionalFit:
    """An estimate of f(y | x). Arguments broadcast, and NaN gives NaN.

    Where a compact kernel reaches no row the estimate is undefined: numbers are NaN, and regions
    and modes are empty. That, and extrapolation, give an EstimateWarning with the reason.
    """

    data: Sample
    kernel: ConditionalKernel
    selection: Selection
    mixture: Mixture

    @staticmethod
    def plain(data: Sample, kernel: ConditionalKernel, selection: Selection) -> "ConditionalFit":
        """The sources' estimator (1.6) at the selection's bandwidths."""
        if not all(0 < h < np.inf for h in (selection.a, selection.b)):
            raise InputError(
                f"bandwidths must be positive and finite, not ({selection.a:g}, {selection.b:g})"
            )
        estimator = Estimator(data.x, data.y, kernel, selection.a, selection.b)
        return ConditionalFit(data, kernel, selection, Mixture((Term(estimator),)))

    def __repr__(self) -> str:
        a, b = self.bandwidth
        chosen = self.selection.method
        return f"<ConditionalFit: n = {self.n}, {self.kernel.name}, a = {a:.4g}, b = {b:.4g}; {chosen}>"

    @property
    def n(self) -> int:
        return self.data.n

    @property
    def x(self) -> Floats:
        """The rows that were fitted, sorted by x."""
        return self.data.x

    @property
    def y(self) -> Floats:
        return self.data.y

    @property
    def bandwidth(self) -> tuple[float, float]:
        """(a, b), for x and for y."""
        return float(self.selection.a), float(self.selection.b)

    @property
    def notes(self) -> tuple[str, ...]:
        """What the user should know about the data or the choice."""
        return self.data.notes + self.selection.notes

    def pdf(self, y: ArrayLike, x: ArrayLike) -> Any:
        """f̂(y | x)."""
        return self._each(lambda y, x: self.mixture.evaluate(y, x, False)[0], y, x)

    def cdf(self, y: ArrayLike, x: ArrayLike) -> Any:
        """The chance of at most y, given x."""
        return self._each(lambda y, x: self.mixture.evaluate(y, x, True)[1].clip(0, 1), y, x)

    def quantile(self, p: ArrayLike, x: ArrayLike) -> Any:
        """The y at which the CDF reaches p."""
        if np.any((_numbers(p) < 0) | (_numbers(p) > 1)):
            raise InputError("the probability of a quantile must be between 0 and 1")
        return self._each(self._quantile, p, x)

    def mean(self, x: ArrayLike) -> Any:
        """The mean of y given x."""
        return self._each(self.mixture.mean, x)

    def hdr(self, level: float, x: ArrayLike) -> Any:
        """The shortest set that holds `level`: k × 2 ordered intervals, or a list for many x."""
        if not 0 < level < 1:
            raise InputError(f"the level of a region must be between 0 and 1, not {level}")
        curves = regions.curves(self.mixture, self.kernel, self._given(x), (1 - level) / 50, True)
        found = [regions.highest_density(curve, level) for curve in curves]
        return found if np.ndim(x) else found[0]

    def modes(self, x: ArrayLike) -> Any:
        """The peaks of the density, highest first; a list of them for many x."""
        curves = regions.curves(self.mixture, self.kernel, self._given(x), 1e-3, False)
        found = [regions.modes(curve) for curve in curves]
        return found if np.ndim(x) else found[0]

    def sample(
        self, x: ArrayLike, size: int | tuple[int, ...] | None = None, rng: Seed = None
    ) -> Any:
        """Draws of y given x. As in NumPy, `size` is the shape of the result: x's by default."""
        try:
            at = np.broadcast_to(_numbers(x), np.shape(x) if size is None else size)
        except ValueError:
            raise InputError(
                f"x of shape {np.shape(x)} does not broadcast to size {size}; "
                "for k draws at each x, give size=(k, len(x))"
            ) from None
        return self._each(lambda x: self._draw(x, generator(rng)), at)

    def caveat(self, x: float) -> str | None:
        """Why the estimate at x is undefined or should not be trusted, if so."""
        if self._undefined(np.array([x]))[0]:
            return (
                f"the estimate is undefined at x = {x:g}: the {self.kernel.name} kernel reaches no "
                "row from there; a Gaussian kernel or a larger a would"
            )
        if self._outside(np.array([x]))[0]:
            return (
                f"x = {x:g} is an extrapolation: the data run from {self.x[0]:g} to {self.x[-1]:g}"
            )
        return None

    def _outside(self, x: Floats) -> Any:
        margin = _MARGIN * (self.x[-1] - self.x[0])
        return (x < self.x[0] - margin) | (x > self.x[-1] + margin)

    def _undefined(self, x: Floats) -> Any:
        return np.any([~term.estimator.reaches(x) for term in self.mixture.terms], axis=0)

    def _given(self, x: ArrayLike, depth: int = 3) -> Floats:
        at = _numbers(x).ravel()
        if np.isnan(at).any():
            raise InputError("x must be a number, not NaN")
        doubtful = np.append(at[self._undefined(at)], at[self._outside(at)])
        if len(doubtful):
            warnings.warn(str(self.caveat(doubtful[0])), EstimateWarning, stacklevel=depth)
        return at

    def _each(self, function: Any, *arguments: ArrayLike) -> Any:
        """Call a function of flat arrays, the last being x, where no argument is missing."""
        arrays = [_numbers(argument) for argument in arguments]
        try:
            arrays = list(np.broadcast_arrays(*arrays))
        except ValueError:
            shapes = " and ".join(str(array.shape) for array in arrays)
            raise InputError(
                f"shapes {shapes} do not broadcast; for a grid, give x[:, None]"
            ) from None
        known, values = ~np.isnan(arrays).any(axis=0), np.full(arrays[0].shape, np.nan)
        if known.any():
            *others, x = (array[known] for array in arrays)
            values[known] = function(*others, self._given(x, depth=4))
        return values[()]

    def _quantile(self, p: Floats, x: Floats) -> Floats:
        quantiles, inner = np.where(p < 0.5, -np.inf, np.inf), (p > 0) & (p < 1)
        if not self.kernel.smooth:
            for i in np.flatnonzero(~inner):
                side, terms = np.sign(quantiles[i]), self.mixture.bumps(x[i])
                ends = [(side * t.centres).max() + self.kernel.radius * t.width for t in terms]
                quantiles[i] = side * max(ends, default=np.nan)
        p, x = p[inner], x[inner]

        def slope_and_value(y: Floats, problems: Ints) -> Floats:
            return self.mixture.evaluate(y, x[problems], True)

        # Start from the quantile of the rows that are next to x.
        k = min(self.n, 24)
        first = (np.searchsorted(self.x, x) - k // 2).clip(0, self.n - k)
        nearby = np.sort(self.y[first[:, None] + np.arange(k)], axis=1)
        start = nearby[np.arange(len(p)), (p * k).astype(int)]
        quantiles[inner] = invert(slope_and_value, p, start, self.selection.b * self.kernel.sd)
        return quantiles

    def _draw(self, x: Floats, rng: np.random.Generator) -> Floats:
        distinct, place = np.unique(x, return_inverse=True)
        if len(distinct) > 200:  # the weights of so many x cost more than inverting the CDF
            return self._quantile(rng.uniform(1e-12, 1, len(x)), x)
        draws = np.full(len(x), np.nan)
        for i, at in enumerate(distinct):
            if terms := self.mixture.bumps(at):
                weights = np.concatenate([bumps.weights for bumps in terms])
                centres = np.concatenate([bumps.centres for bumps in terms])
                widths = np.concatenate([np.full(len(t.centres), t.width) for t in terms])
                picks = rng.choice(len(weights), (place == i).sum(), p=weights / weights.sum())
                draws[place == i] = centres[picks] + widths[picks] * self.kernel.draw(
                    len(picks), rng
                )
        return draws


def _numbers(values: ArrayLike) -> Floats:
    try:
        return np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"expected numbers: {error}") from None
