"""A fitted conditional density, as users hold it."""

import warnings
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kcde_cli.arrays import Floats, Ints, Seed, generator
from kcde_cli.conditional import regions
from kcde_cli.conditional.mixture import Mixture
from kcde_cli.conditional.point_mass import point_mass
from kcde_cli.data.sample import Sample
from kcde_cli.errors import EstimateWarning, InputError
from kcde_cli.kernels.continuous import ConditionalKernel
from kcde_cli.numerics.bands import gap_to_nearest
from kcde_cli.numerics.roots import invert
from kcde_cli.selection import Selection

_FAR = 0.1  # an x this share of the range away from every row is an extrapolation
_LEAST_P = 1e-13  # the CDF has no digits left below it


@dataclass(frozen=True, repr=False, eq=False)
class ConditionalFit:
    """An estimate of f(y | x). Arguments broadcast, and NaN gives NaN.

    Where a compact kernel reaches no row the estimate is undefined: numbers are NaN, and regions
    and modes are empty. That, and extrapolation, give an EstimateWarning with the reason.

    Example:
        >>> fit = kcde.fit_conditional([0, 1, 2], [0, 10, 20], bandwidth=(0.1, 1))
        >>> fit.hdr(0.95, x=1).round(2)
        array([[ 8.04, 11.96]])
    """

    data: Sample
    kernel: ConditionalKernel
    selection: Selection
    mixture: Mixture
    # A script repeats, yet each call of `sample` draws anew.
    _rng: np.random.Generator = field(default_factory=lambda: generator(None), init=False)

    def __repr__(self) -> str:
        (a, b), start = self.bandwidth, f"n = {self.n}, {self.kernel.name}"
        return f"<ConditionalFit: {start}, a = {a:.4g}, b = {b:.4g}, by {self.selection.method}>"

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
    def bandwidth(self) -> Any:
        """(a, b), for x and for y."""
        return self.selection.bandwidth

    @property
    def notes(self) -> tuple[str, ...]:
        """What the user should know about the data or the choice."""
        notes, dropped = [], self.data.dropped
        if dropped:
            notes.append(f"dropped {dropped:,} row{'s' * (dropped > 1)} with a missing value")
        if (value := point_mass(self.y)) is not None:
            notes.append(
                f"{np.mean(self.y == value):.0%} of {self.data.variables[-1]} equals "
                f"{value:g}: a density shows such a point mass as a bump of width b"
            )
        return (*notes, *self.selection.notes)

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
        if np.ndim(level) or not 0 < level < 1:
            raise InputError(
                f"the level of a region must be one number between 0 and 1, not {level}"
            )
        find = partial(regions.highest_density, level=level)
        return self._from_curves(find, x, (1 - level) / 1000)

    def modes(self, x: ArrayLike) -> Any:
        """The peaks of the density, highest first; a list of them for many x."""
        return self._from_curves(regions.modes, x, 1e-5)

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
        source = self._rng if rng is None else generator(rng)
        return self._each(self._quantile, source.uniform(_LEAST_P, 1, at.shape), at)

    def caveat(self, x: float) -> str | None:
        """Why the estimate at x is undefined or should not be trusted, if so."""
        at, first, last = np.array([x]), self.x[0], self.x[-1]
        if not self._defined(at)[0]:
            return (
                f"the estimate is undefined at x = {x:g}: the {self.kernel.name} kernel reaches no "
                "row from there; the Gaussian kernel has no such gaps"
            )
        if not self._far(at)[0]:
            return None
        if first < x < last:
            return f"x = {x:g} is an extrapolation: it lies in a wide gap between rows"
        return f"x = {x:g} is an extrapolation: the data run from {first:g} to {last:g}"

    def _far(self, x: Floats) -> Any:
        inside = (self.x[0] < x) & (x < self.x[-1])
        chance_gaps = np.where(inside, max(1, 40 / self.n), 1)  # few rows leave gaps by chance
        return gap_to_nearest(x, self.x) > _FAR * np.ptp(self.x[[0, -1]]) * chance_gaps

    def _defined(self, x: Floats) -> Any:
        """A trend would bridge any gap, but a compact kernel is a wish to stay near the rows."""
        bridged = self.kernel.has_edge and self.mixture.terms[0].trend is not None
        return self.mixture.reaches(x) & ~(bridged & self._far(x))

    def _warn(self, x: Floats, depth: int) -> Any:
        """Warn of the first doubtful x, and say where the estimate is defined."""
        defined = self._defined(x)
        doubtful = np.append(x[~defined], x[self._far(x)])
        if len(doubtful):
            warnings.warn(str(self.caveat(doubtful[0])), EstimateWarning, stacklevel=depth)
        return defined

    def _from_curves(self, find: Any, x: ArrayLike, tail: float) -> Any:
        """Call a function of the density at each x, less a `tail` of its mass at either end."""
        at = _numbers(x).ravel()
        defined = ~np.isnan(at)
        defined[defined] = self._warn(at[defined], depth=4)
        ends = self._quantile(np.tile([tail, 1 - tail], defined.sum()), at[defined].repeat(2))
        evaluate = partial(self.mixture.evaluate, with_cdf=True)
        curves = iter(regions.curves(evaluate, at[defined], ends.reshape(-1, 2)))
        found = [find(next(curves) if known else regions.UNDEFINED) for known in defined]
        return found if np.ndim(x) else found[0]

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
        # An array even for one point, as a scalar could not be assigned to.
        known = np.array(~np.isnan(np.stack(arrays)).any(axis=0))
        values = np.full(known.shape, np.nan)
        known[known] = self._warn(arrays[-1][known], depth=4)
        if known.any():
            values[known] = function(*(array[known] for array in arrays))
        return values[()]

    def _quantile(self, p: Floats, x: Floats) -> Floats:
        quantiles = np.where(p < 0.5, -np.inf, np.inf)
        inner = ((p > 0) & (p < 1)) | self.kernel.has_edge
        p, x = p[inner].clip(_LEAST_P, 1 - _LEAST_P), x[inner]

        def slope_and_value(y: Floats, problems: Ints) -> Floats:
            return self.mixture.evaluate(y, x[problems], True)

        # Start from the quantile of the rows that are next to x.
        k = min(self.n, 24)
        first = (np.searchsorted(self.x, x) - k // 2).clip(0, self.n - k)
        nearby = np.sort(self.y[first[:, None] + np.arange(k)], axis=1)
        start = nearby[np.arange(len(p)), (p * k).astype(int)]
        quantiles[inner] = invert(slope_and_value, p, start, self.bandwidth[1] * self.kernel.sd)
        return quantiles


def _numbers(values: ArrayLike) -> Floats:
    try:
        return np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"expected numbers: {error}") from None
