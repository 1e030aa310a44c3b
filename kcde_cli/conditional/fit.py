"""A fitted conditional law, as users hold it."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kcde_cli.arrays import Floats, Mask, Seed, evenly, generator
from kcde_cli.conditional import effects, regions
from kcde_cli.conditional.bands import bands
from kcde_cli.conditional.caveats import Caveats
from kcde_cli.conditional.covariates import NewRows
from kcde_cli.conditional.law import Law
from kcde_cli.conditional.several.collapse import collapse_notes
from kcde_cli.data.sample import Sample
from kcde_cli.data.series import Timeline
from kcde_cli.data.variable import Variable
from kcde_cli.errors import EstimateWarning, InputError
from kcde_cli.kernels.continuous import ConditionalKernel
from kcde_cli.numerics.settings import on_one_thread
from kcde_cli.selection import Selection, Selector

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

    With several x columns, x is a DataFrame or a dict that has those columns, or an array with
    them along its last axis. Its k rows broadcast like k values of one x. A column whose value is
    missing, or is a level that the fit never saw, is left out of that row's estimate. That
    gives a warning too.

    Example:
        >>> fit = kcde.fit_conditional([0, 1, 2], [0, 10, 20], bandwidth=(0.1, 1))
        >>> fit.hdr(0.95, x=1).round(2)
        array([[ 8.04, 11.96]])
    """

    data: Sample
    kernel: ConditionalKernel
    selection: Selection
    law: Law
    selector: Selector | None = None
    # A script repeats, yet each call of `sample` draws anew.
    _rng: np.random.Generator = field(default_factory=lambda: generator(None), init=False)

    @staticmethod
    def of(
        data: Sample, kernel: ConditionalKernel, selector: Selector, rng: Seed
    ) -> "ConditionalFit":
        """Run a selector on a checked, sorted sample."""
        fitted = selector.fit(data, [kernel] * len(data.variables), generator(rng))
        return ConditionalFit(data, kernel, fitted.selection, fitted.estimate, selector)

    def __repr__(self) -> str:
        *a, b = (f"{h:.4g}" for h in self.bandwidth)
        widths = f"a = {a[0] if len(a) == 1 else '(' + ', '.join(a) + ')'}, b = {b}"
        start = f"n = {self.n}, {self.kernel.name}"
        return f"<ConditionalFit: {start}, {widths}, by {self.selection.method}>"

    @property
    def n(self) -> int:
        """The number of rows that were fitted."""
        return self.data.n

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the x columns."""
        return tuple(variable.name for variable in self.data.variables[:-1])

    @property
    def x(self) -> Any:
        """The x of the fitted rows, sorted: an array for one column, and else a DataFrame."""
        if len(self.columns) == 1:
            return self.data.variables[0].decode(self.data.x)
        import pandas as pd

        columns = zip(self.data.variables, self.data.given.T, strict=False)
        return pd.DataFrame({one.name: one.decode_missing(values) for one, values in columns})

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
        """One for each x column, and then b for y. That of a date is in days."""
        return self.selection.bandwidth

    @cached_property
    @on_one_thread
    def effects(self) -> dict[str, float]:
        """How much each x column matters, from 0 to 1.

        It is the mean, over rows, of the largest change in a probability of y when that column
        takes a different value, from another row.
        """
        return dict(zip(self.columns, effects.effects(self.data, self.law).tolist(), strict=True))

    @property
    def smoothed_away(self) -> tuple[str, ...]:
        """The x columns that play next to no part in the estimate."""
        sizes = np.array(list(self.effects.values()))
        away = effects.smoothed_away(self.data, self.law, self.kernel, self.bandwidth, sizes)
        return tuple(name for name, gone in zip(self.columns, away, strict=True) if gone)

    @property
    def typical(self) -> dict[str, Any]:
        """Each x column's median, or its commonest level. It serves as a new row."""
        columns = zip(self.data.variables, effects.typical(self.data)[:, None], strict=False)
        return {one.name: one.decode_missing(value)[0] for one, value in columns}

    @property
    def series(self) -> Timeline | None:
        """How the lagged x columns are made, if there are any."""
        return self.data.series

    @property
    def upcoming(self) -> dict[str, Any]:
        """The lagged columns one step after the last y: the x at which to forecast the next."""
        if self.series is None:
            raise InputError("this fit has no lags; give lags=[1] to forecast a series")
        lagged = zip(self.series.variables, np.array(self.series.upcoming)[:, None], strict=True)
        return {one.name: one.decode_missing(value)[0] for one, value in lagged}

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
        at = self.data.given[np.append(evenly(len(self.data.y), 21), self.data.y.argmax())]
        top = max(law.quantile(np.full(len(at), _LISTED), at).max(), self.data.y.max())
        low, high = np.add(law.density.bounds, [0.5, -0.5])
        counts = np.arange(low, min(top, high, low + _MOST_ATOMS) + 1)
        return self._y.decode(np.union1d(counts, law.atoms))

    @property
    def notes(self) -> tuple[str, ...]:
        """What the user should know about the data or the choice."""
        dropped = self.data.dropped
        missing = f"dropped {dropped:,} row{'s' * (dropped > 1)} with a missing value"
        narrow = collapse_notes(self.data, self.kernel, self.bandwidth) if self.law.local else ()
        return (*[missing] * bool(dropped), *self.data.notes, *self.selection.notes, *narrow)

    def pdf(self, y: ArrayLike, x: Any) -> Any:
        """The density of y. With the atoms' probabilities it sums to 1.

        For a count or a category it equals `pmf`.
        """
        return self._each(Law.pdf, self._ys(y), x)

    def logpdf(self, y: ArrayLike, x: Any) -> Any:
        """The log of `pdf`, which stays finite far into a tail."""
        return self._each(Law.log_pdf, self._ys(y), x)

    def pmf(self, y: ArrayLike, x: Any) -> Any:
        """The probability of exactly y, which is 0 except at an atom."""
        return self._each(Law.pmf, self._ys(y), x)

    def cdf(self, y: ArrayLike, x: Any) -> Any:
        """The probability of at most y."""
        self._need_numbers("CDF")
        return self._each(Law.cdf, self._ys(y), x)

    def sf(self, y: ArrayLike, x: Any) -> Any:
        """The probability of more than y."""
        self._need_numbers("probability of exceeding a value")
        return self._each(Law.sf, self._ys(y), x)

    def quantile(self, p: ArrayLike, x: Any) -> Any:
        """The least y at which the CDF reaches p."""
        self._need_numbers("quantiles")
        levels = _PROBABILITY.encode(p)
        if np.any((levels < 0) | (levels > 1)):
            raise InputError("the probability of a quantile must be between 0 and 1")
        found = self._each(Law.quantile, levels, x)
        if self.kernel.has_edge and self.law.local:  # then the law ends where rows do
            return found
        ends = np.where(levels == 0, self.bounds[0], self.bounds[1])
        return np.where(((levels == 0) | (levels == 1)) & ~np.isnan(found), ends, found)[()]

    def mean(self, x: Any) -> Any:
        """The mean of y."""
        self._need_numbers("mean")
        return self._each(Law.mean, x)

    def bands(
        self, what: str, *arguments: Any, level: float = 0.95, **named: Any
    ) -> tuple[Any, Any]:
        """The low and high ends of a pointwise confidence band, which allows for smoothing bias.

        The first call refits 12 times, and later ones reuse those fits.

        Args:
            what: "mean", "quantile", "cdf", "sf", "pdf" or "pmf".
            arguments, named: those of that method.
            level: the share of points at which the band is to hold the true value.

        Example:
            >>> x, noise = np.random.default_rng(1).normal(size=(2, 200))
            >>> fit = kcde.fit_conditional(x, 2 * x + noise, bandwidth=(0.15, 0.4))
            >>> low, high = fit.bands("quantile", 0.5, x=1)
            >>> bool(1 < low < 2 < high < 3)
            True
        """
        return bands(self, what, level, *arguments, **named)

    def hdr(self, level: float, x: Any) -> Any:
        """The shortest set that holds `level`: k × 2 ordered intervals, or a list for many x.

        An atom or a level v appears as [v, v].
        """
        if np.ndim(level) or not 0 < level < 1:
            raise InputError(
                f"the level of a region must be one number between 0 and 1, not {level}"
            )
        return self._at_each_x(lambda law, at: regions.regions(law, level, at), x, np.empty((0, 2)))

    def modes(self, x: Any) -> Any:
        """The peaks of `pdf`, highest first; a list of them for many x."""
        return self._at_each_x(regions.modes, x, np.empty(0))

    def sample(self, x: Any, size: int | tuple[int, ...] | None = None, rng: Seed = None) -> Any:
        """Draws of y. As in NumPy, `size` is the shape of the result: x's by default."""
        rows = self._rows(x)
        try:
            shape = np.broadcast_to(
                np.empty(rows.shape), rows.shape if size is None else size
            ).shape
        except ValueError:
            raise InputError(
                f"x of shape {rows.shape} does not broadcast to size {size}; "
                "for k draws at each x, give size=(k, len(x))"
            ) from None
        source = self._rng if rng is None else generator(rng)
        return self._labelled(np.asarray(self._each(Law.quantile, source.random(shape), rows)))[()]

    def plot(self, kind: str = "regions", ax: Any = None, **options: Any) -> Any:
        """Draw one figure with matplotlib, and return its axes, or a list of them for many panels.

        Args:
            kind: regions, centiles, mean, probabilities, slices, stack, surface, effects,
                criterion, traces or posterior.
            ax: the axes to draw on, or one for each panel. By default a new figure is made.
            along, by: with several x, the column along the axis, and a category with a panel for
                each level. By default those that matter most.
            at: the x of the slices; or a dict of values at which to hold other columns.
            quantiles, exceed, level: the centiles, the thresholds, and the outer region's mass.
            bands: True for 95% confidence bands, or their level.
            xlabel, ylabel, xscale, yscale: the label of the x or the y column, and "linear" or
                "log" for its scale, on whichever axis it lies.
            title: in place of kcde's. "" leaves the figure bare.

        Example:
            >>> fit = kcde.fit_conditional([1, 2, 3, 4], [1, 3, 2, 5], bandwidth=(1, 1))
            >>> fit.plot("centiles", quantiles=[0.1, 0.5, 0.9], ylabel="height").get_ylabel()
            'height'
        """
        from kcde_cli.plotting import plot

        return plot(self, kind, ax, **options)

    def caveat(self, x: Any) -> str | None:
        """Why the estimate at one x is undefined or should not be trusted, if so."""
        texts = self.caveats(x)
        if texts.size != 1:
            raise InputError(f"caveat takes one x, and not {texts.size}; use caveats")
        return cast(str | None, texts.item())

    @on_one_thread
    def caveats(self, x: Any) -> NDArray[Any]:
        """The same at each x, as an array of text or None."""
        rows = self._rows(x)
        return self._caveats.of(rows)[1].reshape(rows.shape)

    @on_one_thread
    def refit(self, data: Sample, rng: Seed = None) -> "ConditionalFit":
        """Fit other rows of the same columns, such as `data.subset(rows)`, in the same way."""
        if self.selector is None:
            raise InputError("this fit does not say how it was selected; fit it again")
        return ConditionalFit.of(data.evened().sorted(), self.kernel, self.selector, rng)

    def save(self, path: str | Path) -> None:
        """Write the fit, with its rows, to one file of plain data that `kcde.load` opens."""
        from kcde_cli.saving.archive import save

        save(self, path)

    @cached_property
    def _caveats(self) -> Caveats:
        return Caveats(self.data, self.kernel, self.law)

    @property
    def _y(self) -> Variable:
        return self.data.variables[-1]

    def _rows(self, x: Any) -> NewRows:
        return x if isinstance(x, NewRows) else NewRows.of(x, self.data.variables[:-1])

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

    def _answerable(self, rows: NewRows) -> Mask:
        """Warn of one doubtful row, and say at which the estimate is defined."""
        undefined, texts = self._caveats.of(rows, most=1)
        for text in texts[texts.astype(bool)][:1]:
            warnings.warn(text, EstimateWarning, stacklevel=5)
        return ~undefined & ~rows.blank

    @on_one_thread
    def _at_each_x(self, find: Callable[[Law, Floats], list[Floats]], x: Any, empty: Floats) -> Any:
        """Call a function of the whole law at each x."""
        rows = self._rows(x)
        known, found = np.flatnonzero(self._answerable(rows)), [empty] * len(rows.values)
        for start in range(0, len(known), _BATCH):
            batch = known[start : start + _BATCH]
            for points, law, at in self.law.batches(rows.values[batch]):
                for place, values in zip(batch[points], find(law, at), strict=True):
                    found[place] = self._labelled(values)
        return found if rows.shape else found[0]

    @on_one_thread
    def _each(self, method: Callable[..., Floats], *arguments: Any) -> Any:
        """Call a method of `Law`, whose last argument is x, where no argument is missing."""
        rows = self._rows(arguments[-1])
        arrays = [*arguments[:-1], np.arange(len(rows.values)).reshape(rows.shape)]
        try:
            *others, row = np.broadcast_arrays(*arrays)
        except ValueError:
            shapes = " and ".join(str(array.shape) for array in arrays)
            grid = "x" if len(self.data.variables) == 2 else "the other argument"
            raise InputError(
                f"shapes {shapes} do not broadcast; for a grid, give {grid}[:, None]"
            ) from None
        answerable = self._answerable(rows)
        # An array even for one point, as a scalar could not be assigned to.
        known = np.array(answerable[row] & ~np.isnan([row, *others]).any(axis=0))
        values = np.full(known.shape, np.nan)
        if known.any():
            others, found = [array[known] for array in others], np.empty(known.sum())
            places = (np.cumsum(answerable) - 1)[row[known]]
            for points, law, at in self.law.batches(rows.values[answerable], places):
                found[points] = method(law, *(array[points] for array in others), at)
            values[known] = found
        return values[()]
