"""A fitted mass function, in the user's own names and levels."""

from collections.abc import Callable, Sequence
from copy import copy
from math import prod
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from kcde_cli.arrays import Floats, Ints, Seed, generator
from kcde_cli.data.sample import Sample
from kcde_cli.data.variable import MAX_COUNT
from kcde_cli.discrete import cells
from kcde_cli.discrete.bands import refits
from kcde_cli.discrete.data import Counts
from kcde_cli.discrete.estimate import Estimate
from kcde_cli.discrete.selectors.local_bayes import LocalEstimate
from kcde_cli.discrete.table import CellTable
from kcde_cli.errors import InputError, unknown_name
from kcde_cli.kernels.discrete import DiscreteKernel
from kcde_cli.numerics.confidence import ANGLE, Refits, check_level
from kcde_cli.selection import Fitted, Selector

# Kept outside the fit, so that they are not saved with it, and go when it does.
_REFITS: "WeakKeyDictionary[MassFit, Refits[Estimate]]" = WeakKeyDictionary()


class MassFit:
    """An estimated mass function, as `fit_pmf` returns it.

    Points are one row of d values or an array of rows; with one column, any array of values.
    The labels of a DataFrame or a row of one are matched to the columns' names.
    Tables are DataFrames indexed by the cell, with its `count`, `observed` share and `estimate`.

    Args:
        data, kernels: the sample, and the kernel of each column.
        fitted: what a selector made of them.
        normalise: whether to scale the estimate to mass 1.
        selector, bounded: that selector, and the kernels cut to any stated bounds, to refit with.

    Attributes:
        n, dropped: the observations used, and those dropped for a missing value.
        columns, kernels: each column's name and kernel.
        levels: a name → its levels, for the columns of categories.
        bounds: a name → the (least, greatest) count that can have mass, for the columns of counts.
            The greatest is None if there is none.
        bandwidth: one h for each column; None for local Bayes and `auto`.
        method: how the smoothing was chosen; it completes "chosen by …".
        mass: the total of the estimate before any normalisation.
        notes: what a reader of the result should know.

    Example:
        >>> fit = kcde.fit_pmf(["yes", "yes", "yes", "no"], bandwidth=0.1)
        >>> fit.pmf(["yes", "no"]).round(2)
        array([0.7, 0.3])
    """

    def __init__(
        self,
        data: Sample,
        kernels: Sequence[DiscreteKernel],
        fitted: Fitted[Estimate],
        normalise: bool,
        selector: Selector | None = None,
        bounded: Sequence[DiscreteKernel] = (),
    ) -> None:
        counts = Counts.of(data, kernels)
        self._variables, self._table, self._estimate = data.variables, counts.table, fitted.estimate
        self.n, self.dropped = data.n, data.dropped
        self.columns, self.kernels = counts.names, counts.kernels
        self.levels = {v.name: v.levels for v in data.variables if v.levels is not None}
        supports = zip(self.columns, fitted.estimate.supports, strict=True)
        self.bounds = {name: s.bounds for name, s in supports if name not in self.levels}
        self.bandwidth = fitted.selection.bandwidth or None
        self.method, self.notes = fitted.selection.method, fitted.selection.notes
        if self.dropped:
            self.notes += (f"rows dropped for a missing value: {self.dropped:,}",)
        self.mass = fitted.estimate.mass
        if not self.mass > 0:
            raise InputError("the estimate has no mass at these bandwidths")
        self._scale = 1 / self.mass if normalise else 1.0
        self._selector, self._bounded = selector, tuple(bounded or kernels)
        self._rng = generator(None)  # a script repeats, yet each call of `sample` draws anew

    def __repr__(self) -> str:
        return f"<mass function of {', '.join(self.columns)} from {self.n:,} rows: {self.method}>"

    def pmf(self, points: Any) -> Floats:
        """The probability of each point: 0 for an impossible one, NaN for a missing one."""
        frame, shape = self._points(points)
        values = self._scale * self._estimate.at(self._encode(frame))
        shaped: Floats = np.where(frame.isna().any(axis=1), np.nan, values).reshape(shape)[()]
        return shaped

    def cdf(self, points: Any) -> Floats:
        """The probability that every count is at most the point's."""
        self._need_counts("cdf", range(len(self.columns)))
        frame, shape = self._points(points)
        limits = frame.apply(pd.to_numeric, errors="coerce").to_numpy(float, na_value=np.nan).T
        floors = np.floor(np.clip(np.nan_to_num(limits), -1, 4 * MAX_COUNT)).astype(np.int64)
        values = self._scale * self._estimate.cdf(floors)
        shaped: Floats = np.where(np.isnan(limits).any(axis=0), np.nan, values).reshape(shape)[()]
        return shaped

    def bands(self, what: str, points: Any, level: float = 0.95) -> tuple[Floats, Floats]:
        """The low and high ends of a confidence interval for "pmf" or "cdf" at each point.

        The first call refits 12 times, and later ones reuse those fits.

        Example:
            >>> fit = kcde.fit_pmf(["yes", "no"], frequencies=[600, 400])
            >>> low, high = fit.bands("pmf", "yes")
            >>> bool(0.53 < low < 0.6 < high < 0.67)
            True
        """
        if what not in ("pmf", "cdf"):
            raise InputError(unknown_name("band", what, ["pmf", "cdf"]))
        return self._band(lambda fit: getattr(fit, what)(points), level)

    def _band(self, value: Callable[["MassFit"], Floats], level: float) -> tuple[Floats, Floats]:
        check_level(level)
        estimate = value(self)
        if self not in _REFITS:
            rows = Sample.of(self._variables, self._table.columns, self._table.weights * self.n)
            _REFITS[self] = refits(rows, self._estimate, self._selector, self._bounded)

        def of_refit(refit: Estimate) -> Floats:
            other = copy(self)
            other._estimate, other._scale = refit, 1.0 if self._scale == 1 else 1 / refit.mass
            return value(other)

        return _REFITS[self].band(estimate, of_refit, level, ANGLE)

    def quantile(self, p: ArrayLike, column: str | None = None) -> Ints:
        """The least count of a column whose normalised marginal CDF reaches p."""
        kept = self._places([] if column is None else [column])
        if len(kept) > 1:
            raise InputError(f"a quantile is of one column; name one of {', '.join(self.columns)}")
        self._need_counts("quantile", kept)
        return cells.quantile(self._estimate.marginal(kept), _probabilities(p))

    def local_bandwidth(self, points: Any) -> Floats:
        """The d bandwidths that the estimate uses at each point, along the last axis."""
        frame, shape = self._points(points)
        if isinstance(self._estimate, LocalEstimate):
            return self._estimate.bandwidths(self._encode(frame)).T.reshape(*shape, -1)
        if self.bandwidth is None:
            raise InputError("this estimate is a blend, and has no bandwidths")
        return np.tile(self.bandwidth, (*shape, 1))

    def sample(self, size: int = 1, rng: Seed = None) -> NDArray[Any]:
        """Draw size × d values from the normalised estimate; with one column, size values."""
        if not isinstance(size, int | np.integer) or size < 0:
            raise InputError(f"size must be a count, not {size!r}")
        codes = self._estimate.sample(size, self._rng if rng is None else generator(rng))
        drawn = {v.name: v.decode(row) for v, row in zip(self._variables, codes, strict=True)}
        rows = np.array(pd.DataFrame(drawn))
        return rows if len(drawn) > 1 else rows[:, 0]

    def table(self, level: float | None = None) -> pd.DataFrame:
        """The cells that were observed or have mass to speak of; see `marginal` for its size."""
        return self.marginal(level=level)

    def marginal(self, *columns: str, level: float | None = None) -> pd.DataFrame:
        """The table of the named columns, summed over the others.

        It is a full grid, in the order of the levels, if that has at most 500,000 cells. If not, it
        keeps to observed cells, the most frequent, and `attrs["complete"]` is false. With a
        `level`, the columns `low` and `high` give each cell's confidence interval, as `bands` does.
        """
        kept = self._places(columns)
        estimate, ordered = self._estimate.marginal(kept), [self.kernels[j].ordered for j in kept]
        found, complete = cells.worth_listing(estimate, self._observed(kept), ordered)
        table = self._tabulate(kept, found)
        if level is not None:
            table["low"], table["high"] = self._band(
                lambda fit: fit._scale * fit._estimate.marginal(kept).at(found), level
            )
        table.attrs["complete"] = complete
        return table

    def modes(self, *columns: str) -> pd.DataFrame:
        """The table of the cells that no neighbour exceeds, the most probable first."""
        kept = self._places(columns)
        ordered = [self.kernels[j].ordered for j in kept]
        return self._tabulate(kept, cells.modes(self._estimate.marginal(kept), ordered))

    def hdr(self, p: float, *columns: str) -> pd.DataFrame:
        """The table of the fewest cells that hold a share p of the mass, most probable first."""
        kept = self._places(columns)
        if np.ndim(p):
            raise InputError(f"hdr takes one probability at a time, not {p!r}")
        share = float(_probabilities(p))
        return self._tabulate(kept, cells.highest(self._estimate.marginal(kept), share))

    def save(self, path: str | Path) -> None:
        """Write the fit, with its cells and counts, to one file that `kcde.load` opens."""
        from kcde_cli.saving.archive import save

        save(self, path)

    def _observed(self, kept: Sequence[int]) -> CellTable:
        return CellTable.count(self._table.columns[list(kept)], self._table.weights)

    def _tabulate(self, kept: Sequence[int], codes: Ints) -> pd.DataFrame:
        labels = [self._variables[j].decode(row) for j, row in zip(kept, codes, strict=True)]
        index = pd.MultiIndex.from_arrays(labels, names=[self.columns[j] for j in kept])
        observed = self._observed(kept)
        shares = pd.Series(observed.weights, pd.MultiIndex.from_arrays(observed.columns))
        shares = shares.reindex(pd.MultiIndex.from_arrays(codes), fill_value=0).to_numpy()
        return pd.DataFrame(
            {
                "count": np.rint(shares * self.n).astype(np.int64),
                "observed": shares,
                "estimate": self._scale * self._estimate.marginal(kept).at(codes),
            },
            index=index if len(kept) > 1 else index.get_level_values(0),
        )

    def _places(self, names: Sequence[str]) -> list[int]:
        for name in names:
            if name not in self.columns:
                raise InputError(unknown_name("column", name, self.columns))
            if names.count(name) > 1:
                raise InputError(f"column {name!r} is named twice")
        return [self.columns.index(name) for name in names or self.columns]

    def _need_counts(self, what: str, places: Sequence[int]) -> None:
        for j in places:
            if self.columns[j] in self.levels:
                raise InputError(f"{self.columns[j]!r} holds categories, which have no {what}")

    def _points(self, points: Any) -> tuple[pd.DataFrame, tuple[int, ...]]:
        """The points as rows, and the shape of an answer."""
        d = len(self.columns)
        if isinstance(points, pd.Series | pd.DataFrame):
            one = isinstance(points, pd.Series)  # such as a row of a DataFrame
            labels = points.index if one else points.columns
            found = labels.to_flat_index().map(str).isin(self.columns)
            if found.any() and (d > 1 or not one):  # with one column, a Series holds many points
                frame = (points.to_frame().T if one else points).loc[:, found].rename(columns=str)
                if sorted(frame.columns) != sorted(self.columns):
                    raise InputError(
                        f"points with labels need each of {', '.join(self.columns)} once"
                    )
                return frame[list(self.columns)], () if one else (len(points),)
        array = points if isinstance(points, np.ndarray) else np.array(points, dtype=object)
        if d == 1 and (array.ndim < 2 or array.shape[-1] != 1):
            array = array[..., None]
        if array.shape[-1:] != (d,):
            raise InputError(f"a point needs {d} values, for {', '.join(self.columns)}")
        shape = array.shape[:-1]
        return pd.DataFrame(array.reshape(prod(shape), d)), shape

    def _encode(self, frame: pd.DataFrame) -> Ints:
        """The points' codes, d × P, with −1 for a value that its column cannot hold."""
        codes = [v.encode(frame.iloc[:, j]) for j, v in enumerate(self._variables)]
        return np.nan_to_num(codes, nan=-1).astype(np.int64)


def _probabilities(p: ArrayLike) -> Floats:
    levels = np.asarray(p, dtype=float)
    if not ((levels >= 0) & (levels <= 1)).all():
        raise InputError(f"a probability must be from 0 to 1, not {p!r}")
    return levels
