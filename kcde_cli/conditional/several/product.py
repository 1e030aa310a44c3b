"""The weight of each row at each target: a product of one kernel for each column.

For the Gaussian kernel and for categories, a weight's logarithm is −Σₖ θₖ Dₖ. There Dₖ is half a
squared distance between two points that stand for the values in column k, and the precision θₖ
depends on the bandwidth alone. So one matrix product gives all the log weights, and another gives
their slopes in all the bandwidths. Other kernels are multiplied in, one column at a time.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from kcde_cli.arrays import Floats, Mask
from kcde_cli.kernels.base import TunableKernel
from kcde_cli.kernels.continuous import ConditionalKernel, Gaussian
from kcde_cli.kernels.levels import LevelKernel

_MOST_LEVELS = 16  # of a column in the matrix product; with more, comparing them is quicker
_SLOPE_STEP = 1e-6  # in a log bandwidth, for a precision's slope


@dataclass(frozen=True)
class _Digits:
    """What a type of float can bear."""

    most_exponent: float  # in the matrix product, whose terms cancel and so lose digits
    least_exponent: float  # weights are raised to this, as subnormal numbers are slow
    slope_step: float  # in a log bandwidth, for a slope by differences


_DIGITS = {np.float32: _Digits(3e3, -50.0, 1e-3), np.float64: _Digits(1e6, -300.0, 1e-7)}

Slopes = Callable[[Floats], Floats]
LeftOut = tuple[slice, Floats]  # some of the rows, and targets × those: what multiplies each weight


@dataclass(frozen=True)
class PairWeights:
    """The weights of n rows at k targets.

    Attributes:
        values: k × n. A continuous kernel counts as K(u) / K(0), and one for y alone as h × it.
        log_scale: for each target, the log of a factor that was taken out against underflow.
        slopes: from a k × n pull, the sum of pull × ∂ log weight / ∂ log h, for each column's h.
    """

    values: Floats
    log_scale: Floats
    slopes: Slopes

    def times(self, other: "PairWeights") -> "PairWeights":
        """The weights for the columns of both."""
        return PairWeights(
            self.values * other.values,
            self.log_scale + other.log_scale,
            lambda pull: np.append(self.slopes(pull), other.slopes(pull)),
        )


def is_exponential(kernel: TunableKernel) -> bool:
    """Whether the kernel's logarithm is a precision times a distance."""
    return isinstance(kernel, Gaussian | LevelKernel)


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
        widths = np.array([isinstance(kernel, ConditionalKernel) for kernel in kernels])
        # Centred and scaled, so that no origin or unit costs precision.
        self._centre = np.median(rows, axis=0) * widths
        extent = np.abs(rows - self._centre).max(axis=0)
        self._unit = np.where(widths & (extent > 0), extent, 1)
        self._columns = np.ascontiguousarray(((rows - self._centre) / self._unit).T)
        self._exponential = np.array([is_exponential(kernel) for kernel in kernels])
        few = [getattr(kernel, "levels", 0) <= _MOST_LEVELS for kernel in kernels]
        self._in_product = np.flatnonzero(self._exponential & few).tolist()
        self._tables = {
            k: kernel.places()
            for k in self._in_product
            if isinstance(kernel := kernels[k], LevelKernel)
        }
        sizes = [self._tables[k].shape[1] if k in self._tables else 1 for k in self._in_product]
        # coordinates × p: which column each coordinate stands for.
        self._owner = np.eye(len(kernels)).take(self._in_product, axis=0).repeat(sizes, axis=0)
        points = self._points(self._columns.T)
        own = np.zeros(len(rows)) if weights is None else np.log(weights / weights.max())
        half_squares = points**2 @ self._owner / 2
        self._sources = np.vstack([points.T, half_squares.T, np.ones(len(rows)), own]).astype(dtype)
        self._largest = half_squares.max(axis=0)

    def __len__(self) -> int:
        return len(self._columns[0])

    def weigh(self, targets: Floats, h: Floats, left_out: LeftOut | None = None) -> PairWeights:
        """At k × p targets, for one bandwidth a column. A NaN leaves its column's kernel out."""
        known, h = ~np.isnan(targets), h / self._unit
        at = np.where(known, (targets - self._centre) / self._unit, 0)
        precision = self._precisions(h)
        direct = self._exponential.copy()  # the columns whose distances are taken pair by pair
        inside = self._in_product
        direct[inside] = precision[inside] * self._largest[inside] > self._digits.most_exponent
        points, theta = self._points(at), known * precision * ~direct
        half_squares = points**2 @ self._owner / 2
        own_term = -np.vecdot(half_squares, theta)
        left = np.c_[points * (theta @ self._owner.T), -theta, own_term, np.ones(len(at))]
        values = left.astype(self.dtype) @ self._sources
        for k in np.flatnonzero(direct).tolist():
            values -= self._distances(k, at, known) * self.dtype(precision[k])
        if left_out is not None:
            span, shares = left_out
            with np.errstate(divide="ignore"):
                values[:, span] += np.log(shares, dtype=self.dtype)
        top = values.max(axis=1, keepdims=True)
        top[top == -np.inf] = 0
        values -= top
        np.exp(values.clip(self._digits.least_exponent, 0, out=values), out=values)
        if left_out is not None:
            values[:, span] *= shares > 0
        factors = {}
        for k in np.flatnonzero(~self._exponential).tolist():
            factor = self._factor(k, at[:, k], known[:, k])
            factors[k] = factor, factor(h[k])
            values *= factors[k][1]

        def slopes(pull: Floats) -> Floats:
            moments, q = (pull @ self._sources.T).astype(float), points.shape[1]
            in_theta = (points * moments[:, :q]) @ self._owner - moments[:, q:-2]
            in_theta = ((in_theta - half_squares * moments[:, -2:-1]) * known).sum(axis=0)
            for k in np.flatnonzero(direct).tolist():
                in_theta[k] = -np.vdot(pull, self._distances(k, at, known))
            lower = self._precisions(h * np.exp(-_SLOPE_STEP))
            found: Floats = in_theta * (precision - lower) / _SLOPE_STEP
            for k, (factor, now) in factors.items():
                step = _DIGITS[now.dtype.type].slope_step
                change = factor(h[k] * np.exp(-step)) - now
                change /= now + 1e-30
                found[k] = -np.vdot(pull, change) / step
            return found

        return PairWeights(values, top[:, 0].astype(float), slopes)

    def _precisions(self, h: Floats) -> Floats:
        precisions = [
            -np.log(one.ratio(width) + 1e-300) if isinstance(one, LevelKernel) else width**-2
            for one, width in zip(self.kernels, h, strict=True)
        ]
        return np.asarray(precisions * self._exponential)

    def _points(self, rows: Floats) -> Floats:
        """rows × coordinates: what stands for the values in the matrix product."""
        parts = [
            self._tables[k][rows[:, k].astype(np.int64)] if k in self._tables else rows[:, k, None]
            for k in self._in_product
        ]
        return np.hstack([rows[:, :0], *parts])

    def _distances(self, k: int, at: Floats, known: Mask) -> Floats:
        kernel, targets = self.kernels[k], at[:, k, None]
        if isinstance(kernel, LevelKernel):
            distances = kernel.steps(
                targets.astype(self.dtype), self._columns[k].astype(self.dtype)
            )
        else:
            distances = np.square((targets - self._columns[k]).astype(self.dtype)) / 2
        distances[~known[:, k]] = 0
        return distances

    def _factor(self, k: int, targets: Floats, known: Mask) -> Callable[[float], Floats]:
        """From a bandwidth to column k's kernel, as targets × rows."""
        kernel, column = self.kernels[k], self._columns[k]
        if isinstance(kernel, ConditionalKernel):
            d2 = np.subtract(targets[:, None], column, dtype=self.dtype)
            d2 *= d2
            d2[~known] = 0
            return partial(_relative, kernel, d2, kernel.peak)
        # A kernel for y alone. Counts and categories have few values, so each is taken once.
        (distinct, place), (values, back) = (
            np.unique(one, return_inverse=True) for one in (targets, column)
        )
        return lambda h: (h * np.exp(kernel.log_density(distinct[:, None], values, h)))[place].take(
            back, axis=1
        )


def _relative(kernel: ConditionalKernel, d2: Floats, peak: float, h: float) -> Floats:
    values = kernel.at_square(d2, float(h)).astype(d2.dtype, copy=False)
    values *= 1 / peak
    return values
