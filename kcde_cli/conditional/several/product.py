"""The weight of each row at each target: a product of one kernel for each column.

For the Gaussian kernel and for categories, a weight's logarithm is −Σₖ θₖ Dₖ. The precision θₖ
depends on the bandwidth alone, and the distance Dₖ is a sum of a few products, each of a number
for the target and one for the row. So one matrix product gives all the log weights, and another
gives their slopes in all the bandwidths. Other kernels are brought in a column at a time.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, cast

import numpy as np

from kcde_cli.arrays import Floats, Mask
from kcde_cli.kernels.base import TunableKernel
from kcde_cli.kernels.continuous import ConditionalKernel, Gaussian
from kcde_cli.kernels.levels import LevelKernel

_FAINT = 12.0  # a target whose greatest log weight is farther from 0 has its weights rescaled
_MOST_LEVELS = 24  # of a column in the matrix product; with more, comparing them is quicker


@dataclass(frozen=True)
class _Digits:
    """What a type of float can bear."""

    most_exponent: float  # in the matrix product, whose terms cancel and so lose digits
    least_exponent: float  # weights are raised to this, as subnormal numbers are slow
    slope_step: float  # in a log bandwidth, for a slope by differences


_DIGITS = {np.float32: _Digits(3e3, -50.0, 1e-3), np.float64: _Digits(1e6, -300.0, 1e-7)}

LeftOut = tuple[slice, Floats]  # some of the rows, and targets × those: what multiplies each weight


@dataclass(frozen=True)
class Targets:
    """k points at which rows are weighed, as `ProductKernel.targets` prepares them."""

    scaled: Floats  # k × p
    known: Mask  # k × p
    terms: Floats  # their side of the matrix product


@dataclass(frozen=True)
class PairWeights:
    """The weights of n rows at k targets.

    Attributes:
        values: k × n. A continuous kernel counts as K(u) / K(0), and one for y alone as h × it.
        log_scale: for each target, the log of a factor that was taken out against underflow.
        slopes: from a k × n pull, the sum of pull × ∂ log weight / ∂ log h, for each column's h.
            Its second argument has a factor for each of the pull's rows.
    """

    values: Floats
    log_scale: Floats
    slopes: Callable[[Floats, Floats], Floats]

    def log_greatest(self) -> Floats:
        """The log of each target's greatest weight."""
        return np.asarray(np.log(self.values.max(axis=1)) + self.log_scale)

    def times(self, other: "PairWeights") -> "PairWeights":
        """The weights for the columns of both."""
        return PairWeights(
            np.multiply(self.values, other.values, out=other.values),
            self.log_scale + other.log_scale,
            lambda *pull: np.append(self.slopes(*pull), other.slopes(*pull)),
        )


class ProductKernel:
    """Some rows, with a kernel for each of their columns.

    Args:
        kernels: p of them.
        rows: n × p.
        weights: each row's own weight, if it has one.
        dtype: np.float32 is twice as fast as np.float64, and right to about 1e-5.
    """

    def __init__(
        self,
        kernels: Sequence[TunableKernel],
        rows: Floats,
        weights: Floats | None = None,
        dtype: Any = np.float64,
    ) -> None:
        self.kernels, self.dtype, self._digits = kernels, dtype, _DIGITS[dtype]
        self._levelled = {k: one for k, one in enumerate(kernels) if isinstance(one, LevelKernel)}
        self._gaussian = np.array([isinstance(one, Gaussian) for one in kernels])
        widths = np.array([isinstance(one, ConditionalKernel) for one in kernels])
        # Centred and scaled, so that no origin or unit costs precision.
        self._centre = np.median(rows, axis=0) * widths
        extent = np.abs(rows - self._centre).max(axis=0)
        self._unit = np.where(widths & (extent > 0), extent, 1)
        self._columns = np.ascontiguousarray(((rows - self._centre) / self._unit).T)
        many = [k for k, one in self._levelled.items() if one.levels > _MOST_LEVELS]
        self._many = np.isin(np.arange(len(kernels)), many)
        self._compact = np.flatnonzero(widths & ~self._gaussian).tolist()
        # A kernel for y alone is taken once for each distinct value, as counts have few.
        self._tabled = {
            k: np.unique(self._columns[k], return_inverse=True)
            for k in np.flatnonzero(~widths).tolist()
            if k not in self._levelled
        }
        own = np.zeros(len(rows)) if weights is None else np.log(weights / weights.max())
        terms = [self._terms(k, column, False) for k, column in enumerate(self._columns)]
        self._sources = np.vstack([*terms, own], dtype=dtype)
        # The column of each term. The rows' own weights come last, as if in one more column.
        self._owner = np.arange(len(kernels) + 1).repeat([*map(len, terms), 1])

    def __len__(self) -> int:
        return len(self._columns[0])

    def targets(self, x: Floats) -> Targets:
        """From k × p values. A NaN leaves its column's kernel out."""
        known = ~np.isnan(x)
        scaled = np.where(known, (x - self._centre) / self._unit, 0)
        terms = [self._terms(k, column, True) * known[:, k] for k, column in enumerate(scaled.T)]
        return Targets(scaled, known, np.vstack([*terms, np.ones(len(x))]).T.copy())

    def weigh(self, at: Targets, h: Floats, left_out: LeftOut | None = None) -> PairWeights:
        """For one bandwidth a column."""
        h = h / self._unit
        precision = np.where(self._gaussian, np.maximum(h, 1e-150) ** -2, 0)
        for k, kernel in self._levelled.items():
            precision[k] = kernel.precision(h[k])
        # The columns whose distances are taken pair by pair.
        direct = self._many | (self._gaussian & (precision > self._digits.most_exponent))
        distances = {k: self._distances(k, at) for k in np.flatnonzero(direct).tolist()}
        theta = np.append(-precision * ~direct, 1)[self._owner]
        values = (at.terms * theta).astype(self.dtype) @ self._sources
        for k, distance in distances.items():
            values -= distance * self.dtype(precision[k])
        tables = {k: self._log_table(k, at) for k in self._tabled}
        for k, table in tables.items():
            values += table(h[k], False)
        span, shares = left_out or (slice(0, 0), values[:, :0])
        np.copyto(values[:, span], -np.inf, where=shares == 0)
        reached = values > -np.inf if tables else None
        log_scale = self._exponentiate(values)
        values[:, span] *= shares
        if reached is not None:
            values *= reached
        squares = {k: self._squares(k, at) for k in self._compact}
        heights = {k: self._height(k, d2, h[k]) for k, d2 in squares.items()}
        for height in heights.values():
            values *= height

        def slopes(pull: Floats, rows: Floats) -> Floats:
            pulled = np.bincount(self._owner, rows @ (at.terms * (pull @ self._sources.T)))[:-1]
            for k, distance in distances.items():
                pulled[k] = rows @ np.vecdot(pull, distance)
            found: Floats = 2 * precision * pulled
            for k, kernel in self._levelled.items():
                found[k] = pulled[k] * kernel.ratio_slope(h[k])
            for k, table in tables.items():
                found[k] = rows @ np.vecdot(pull, table(h[k], True))
            for k, height in heights.items():
                step = self._digits.slope_step
                change = self._height(k, squares[k], h[k] * np.exp(-step))
                change -= height
                change /= height + 1e-30
                found[k] = -(rows @ np.vecdot(pull, change)) / step
            return found

        return PairWeights(values, log_scale, slopes)

    def _exponentiate(self, logs: Floats) -> Floats:
        """In place. Gives what was first taken off each row, so that it does not underflow."""
        top = logs.max(axis=1)
        log_scale = np.where((np.abs(top) > _FAINT) & (top > -np.inf), top, 0)
        faint = np.flatnonzero(log_scale)
        logs[faint] -= log_scale[faint, None]
        np.exp(logs.clip(self._digits.least_exponent, _FAINT, out=logs), out=logs)
        return log_scale.astype(float)

    def _terms(self, k: int, values: Floats, of_targets: bool) -> Floats:
        """terms × values: one side of column k's distance."""
        if self._gaussian[k]:  # (t − x)² / 2 = t²/2 × 1 − t × x + 1 × x²/2
            ones, half_square = np.ones(len(values)), values**2 / 2
            return np.array(
                [half_square, -values, ones] if of_targets else [ones, values, half_square]
            )
        if k not in self._levelled or self._many[k]:
            return np.empty((0, len(values)))
        levels = np.arange(self._levelled[k].levels, dtype=float)[:, None]
        return self._levelled[k].steps(values, levels) if of_targets else values == levels

    def _distances(self, k: int, at: Targets) -> Floats:
        targets, column = at.scaled[:, k, None], self._columns[k]
        if k in self._levelled:
            distances = self._levelled[k].steps(*(v.astype(self.dtype) for v in (targets, column)))
        else:
            distances = ((targets - column) * np.sqrt(0.5)).astype(self.dtype, copy=False)
            distances *= distances
        distances[~at.known[:, k]] = 0
        return distances

    def _squares(self, k: int, at: Targets) -> Floats:
        targets, column = at.scaled[:, k, None], self._columns[k]
        d2: Floats = targets.astype(self.dtype) - column.astype(self.dtype)
        d2 *= d2
        d2[~at.known[:, k]] = 0
        return d2

    def _height(self, k: int, d2: Floats, h: float) -> Floats:
        return cast(ConditionalKernel, self.kernels[k]).relative_at_square(d2, h)

    def _log_table(self, k: int, at: Targets) -> Callable[[float, bool], Floats]:
        """From a bandwidth to targets × rows: the log of h × the kernel, or its slope in log h."""
        values, back = self._tabled[k]
        distinct, place = np.unique(at.scaled[:, k], return_inverse=True)

        @cache
        def logs(h: float) -> Floats:
            return np.asarray(self.kernels[k].log_density(distinct[:, None], values, h) + np.log(h))

        def table(h: float, slope: bool) -> Floats:
            small, step = logs(h), _DIGITS[np.float64].slope_step
            if slope:
                with np.errstate(invalid="ignore"):
                    small = np.nan_to_num(
                        (small - logs(h * np.exp(-step))) / step, posinf=0, neginf=0
                    )
            return np.asarray(small.astype(self.dtype).take(back, axis=1)[place])

        return table
