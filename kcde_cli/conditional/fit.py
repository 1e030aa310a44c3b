"""A fitted conditional law, as users hold it."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kcde_cli.arrays import Floats, Mask, Seed, generator
from kcde_cli.conditional import regions
from kcde_cli.conditional.law import Law
from kcde_cli.data.sample import Sample
from kcde_cli.data.variable import Variable
from kcde_cli.errors import EstimateWarning, InputError
from kcde_cli.kernels.continuous import ConditionalKernel
from kcde_cli.numerics.bands import gap_to_nearest
from kcde_cli.numerics.settings import on_one_thread
from kcde_cli.selection import Selection

_WIDE_GAP = 0.1  # an x this share of the range away from every row is an extrapolation
_CHANCE_ROWS = 40  # fewer rows leave wider gaps by chance
_LISTED = 1 - 1e-3  # a count's atoms run to this quantile at every x, and at least to the largest
_MOST_ATOMS = 10**6
_PROBABILITY = Variable("p")
_BATCH = 256  # values of x whose curves are held at once


@dataclass(frozen=True, repr=False, eq=False)
class ConditionalFit:
    """An estimate of the law of y given x, as `fit_conditional` returns it.

    The methods' arguments broadcast, and a missing value gives NaN. Where a compact kernel reaches
    no row the estimate is undefined: numbers are NaN, and regions and modes are empty. That, and
    extrapolation, give an EstimateWarning with the reason.

    Example:
        >>> fit = kcde.fit_conditional([0, 1, 2], [0, 10, 20], bandwidth=(0.1, 1))
        >>> fit.hdr(0.95, x=1).round(2)
        array([[ 8.04, 11.96]])
    """

    data: Sample
    kernel: ConditionalKernel
    selection: Selection
    law: Law
    # A script repeats, yet each call of `sample` draws anew.
    _rng: np.random.Generator = field(default_factory=lambda: generator(None), init=False)

    def __repr__(self) -> str:
        start = f"n = {self.n}, {self.kernel.name}"
        widths = "".join(f"{k} = {h:.4g}, " for k, h in zip("ab", self.bandwidth, strict=True))
        return f"<ConditionalFit: {start}, {widths}by {self.selection.method}>"

    @property
    def n(self) -> int:
        """The number of rows that were fitted."""
        return self.data.n

    @property
    def x(self) -> NDArray[Any]:
        """The x of those rows, sorted."""
        return self.data.variables[0].decode(self.data.x)

    @property
    def y(self) -> NDArray[Any]:
        """Their y, in the same order."""
        return self._y.decode(self.data.y)

    @property
    def y_type(self) -> str:
        """How y was taken: as "continuous", a "count" or a "category"."""
        return self.law.kind

    @property
    def bandwidth(self) -> tuple[float, ...]:
        """(a, b), for x and for y. That of a date is in days."""
        return self.selection.bandwidth

    @property
    def bounds(self) -> tuple[float, float]:
        """The least and the greatest that y can be. An open end is infinite."""
        return float(self.law.bounds[0]), float(self.law.bounds[1])

    @cached_property
    def atoms(self) -> NDArray[Any]:
        """The sorted values of y that have a probability of their own.

        For a count they are the whole numbers, up to where next to no probability is left.
        """
        law = self.law
        if law.kind != "count" or law.density is None:
            return self._y.decode(law.atoms)
        at = np.quantile(self.data.x, np.linspace(0, 1, 21))[:, None]
        top = max(law.quantile(np.full(21, _LISTED), at).max(), self.data.y.max())
        low, high = np.add(law.density.bounds, [0.5, -0.5])
        counts = np.arange(low, min(top, high, low + _MOST_ATOMS) + 1)
        return self._y.decode(np.union1d(counts, law.atoms))

    @property
    def notes(self) -> tuple[str, ...]:
        """What the user should know about the data or the choice."""
        dropped = self.data.dropped
        missing = f"dropped {dropped:,} row{'s' * (dropped > 1)} with a missing value"
        return (*[missing] * bool(dropped), *self.selection.notes)

    def pdf(self, y: ArrayLike, x: ArrayLike) -> Any:
        """The density of y. With the atoms' probabilities it sums to 1.

        For a count or a category it equals `pmf`.
        """
        return self._each(self.law.pdf, self._ys(y), x)

    def logpdf(self, y: ArrayLike, x: ArrayLike) -> Any:
        """The log of `pdf`, which stays finite far into a tail."""
        return self._each(self.law.log_pdf, self._ys(y), x)

    def pmf(self, y: ArrayLike, x: ArrayLike) -> Any:
        """The probability of exactly y, which is 0 except at an atom."""
        return self._each(self.law.pmf, self._ys(y), x)

    def cdf(self, y: ArrayLike, x: ArrayLike) -> Any:
        """The probability of at most y."""
        self._need_numbers("CDF")
        return self._each(self.law.cdf, self._ys(y), x)

    def sf(self, y: ArrayLike, x: ArrayLike) -> Any:
        """The probability of more than y."""
        self._need_numbers("probability of exceeding a value")
        return self._each(self.law.sf, self._ys(y), x)

    def quantile(self, p: ArrayLike, x: ArrayLike) -> Any:
        """The least y at which the CDF reaches p."""
        self._need_numbers("quantiles")
        levels = _PROBABILITY.encode(p)
        if np.any((levels < 0) | (levels > 1)):
            raise InputError("the probability of a quantile must be between 0 and 1")
        found = self._each(self.law.quantile, levels, x)
        if self.kernel.has_edge and self.law.local:  # then the law ends where rows do
            return found
        ends = np.where(levels == 0, self.bounds[0], self.bounds[1])
        return np.where(((levels == 0) | (levels == 1)) & ~np.isnan(found), ends, found)[()]

    def mean(self, x: ArrayLike) -> Any:
        """The mean of y."""
        self._need_numbers("mean")
        return self._each(self.law.mean, x)

    def hdr(self, level: float, x: ArrayLike) -> Any:
        """The shortest set that holds `level`: k × 2 ordered intervals, or a list for many x.

        An atom or a level v appears as [v, v].
        """
        if np.ndim(level) or not 0 < level < 1:
            raise InputError(
                f"the level of a region must be one number between 0 and 1, not {level}"
            )
        return self._at_each_x(partial(regions.regions, self.law, level), x, np.empty((0, 2)))

    def modes(self, x: ArrayLike) -> Any:
        """The peaks of `pdf`, highest first; a list of them for many x."""
        return self._at_each_x(partial(regions.modes, self.law), x, np.empty(0))

    def sample(
        self, x: ArrayLike, size: int | tuple[int, ...] | None = None, rng: Seed = None
    ) -> Any:
        """Draws of y. As in NumPy, `size` is the shape of the result: x's by default."""
        try:
            shape = np.broadcast_to(
                np.empty(np.shape(x)), np.shape(x) if size is None else size
            ).shape
        except ValueError:
            raise InputError(
                f"x of shape {np.shape(x)} does not broadcast to size {size}; "
                "for k draws at each x, give size=(k, len(x))"
            ) from None
        source = self._rng if rng is None else generator(rng)
        return self._labelled(np.asarray(self._each(self.law.quantile, source.random(shape), x)))[
            ()
        ]

    def caveat(self, x: Any) -> str | None:
        """Why the estimate at x is undefined or should not be trusted, if so."""
        return self._caveat(float(self._xs(x)))

    def _caveat(self, x: float) -> str | None:
        at, (first, last) = np.array([x]), self.data.x[[0, -1]]
        shown = self.data.variables[0].shown
        if np.isnan(x) or (self._defined(at)[0] and not self._doubtful(at)[0]):
            return None
        if not self._defined(at)[0]:
            return (
                f"the estimate is undefined at x = {shown(x)}: the {self.kernel.name} kernel "
                "reaches no row from there; the Gaussian kernel has no such gaps"
            )
        if first < x < last:
            return f"x = {shown(x)} is an extrapolation: it lies in a wide gap between rows"
        return (
            f"x = {shown(x)} is an extrapolation: the data run from {shown(first)} to {shown(last)}"
        )

    @property
    def _y(self) -> Variable:
        return self.data.variables[-1]

    def _xs(self, x: ArrayLike) -> Floats:
        return self.data.variables[0].encode_shaped(x)

    def _ys(self, y: ArrayLike) -> Floats:
        """As numbers. A label that was never seen is an error, and not a silent 0."""
        return (self._y if self._y.levels else Variable("y")).encode_shaped(y)

    def _labelled(self, values: Floats) -> NDArray[Any]:
        if self._y.levels is None:
            return values
        return np.where(np.isnan(values), np.array(None), self._y.decode(np.nan_to_num(values)))

    def _need_numbers(self, what: str) -> None:
        if self._y.levels is not None:
            raise InputError(f"{self._y} holds labels, which have no {what}; use pmf")

    def _far(self, x: Floats) -> Mask:
        """Which x are far from every row."""
        rows = self.data.x
        inside = (rows[0] < x) & (x < rows[-1])
        wide = _WIDE_GAP * (rows[-1] - rows[0]) * np.where(inside, max(1, _CHANCE_ROWS / self.n), 1)
        return np.asarray(gap_to_nearest(x, rows) > wide)

    def _doubtful(self, x: Floats) -> Mask:
        return np.asarray(self._far(x) | (x < self.data.x[0]) | (x > self.data.x[-1]))

    def _defined(self, x: Floats) -> Mask:
        """A trend would bridge any gap, but a compact kernel is a wish to stay near the rows."""
        if not self.kernel.has_edge:
            return np.ones(len(x), dtype=bool)
        return self.law.reaches(x[:, None]) if self.law.local else ~self._far(x)

    def _warn(self, x: Floats) -> Mask:
        """Warn of the first doubtful x, and say where the estimate is defined."""
        defined = self._defined(x)
        for doubtful in np.append(x[~defined], x[self._doubtful(x)])[:1]:
            warnings.warn(str(self._caveat(doubtful)), EstimateWarning, stacklevel=5)
        return defined

    @on_one_thread
    def _at_each_x(
        self, find: Callable[[Floats], list[Floats]], x: ArrayLike, empty: Floats
    ) -> Any:
        """Call a function of the whole law at each x."""
        at = self._xs(x).ravel()
        known = np.flatnonzero(~np.isnan(at))
        known, found = known[self._warn(at[known])], [empty] * len(at)
        for start in range(0, len(known), _BATCH):
            batch = known[start : start + _BATCH]
            for place, values in zip(batch, find(at[batch, None]), strict=True):
                found[place] = self._labelled(values)
        return found if np.ndim(x) else found[0]

    @on_one_thread
    def _each(self, function: Callable[..., Floats], *arguments: Any) -> Any:
        """Call a function of flat arrays, the last being x, where no argument is missing."""
        arrays = [*arguments[:-1], self._xs(arguments[-1])]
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
        known[known] = self._warn(arrays[-1][known])
        if known.any():
            *others, x = (array[known] for array in arrays)
            values[known] = function(*others, x[:, None])
        return values[()]
