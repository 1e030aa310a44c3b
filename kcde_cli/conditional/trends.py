"""Robust estimates of how the location and the scale of y move with x."""

from dataclasses import dataclass, replace

import numpy as np

from kcde_cli import progress
from kcde_cli.arrays import Floats
from kcde_cli.conditional.mixture import Trend
from kcde_cli.data.leave_out import LeaveOut
from kcde_cli.numerics.splines import Spline, running_median

_FEWEST_ROWS = 15  # for a trend to be worth fitting


@dataclass(frozen=True)
class Detrended:
    """The rows in the variables of a trend, each row's from a fit that left it out."""

    removed: str  # what was taken out of y, in words
    trend: Trend
    points: LeaveOut  # a row's stake carries 1/scale, so that losses are in the units of y
    typical_scale: float

    @property
    def prior(self) -> float:
        """Having no trend is as likely as having one of the two."""
        return 0.5 if self.removed == "nothing" else 0.25


@dataclass(frozen=True)
class _Curve:
    at_knots: Floats
    at_rows: Floats
    left_out: Floats  # at each row, had that row and its copies been left out


def detrended(points: LeaveOut, fit_trends: bool) -> list[Detrended]:
    """The rows as they are, less their mean, and less their mean and scale."""
    fitter = _Fitter(points)
    no_mean, no_scale = fitter.constant(np.median(points.y)), fitter.constant(0.0)
    if not fit_trends or len(points.x) < _FEWEST_ROWS:
        return [fitter.version("nothing", no_mean, no_scale)]
    # Both orders of the rows that share an x, so that a change of sign changes nothing.
    other = np.lexsort((-points.y, points.x))
    start = (running_median(points.y) + running_median(points.y[other])[np.argsort(other)]) / 2
    mean = fitter.mean(start, no_scale, rounds=3)
    even_scale = fitter.constant(np.log(0.8 * fitter.spread(points.y - mean.left_out)))
    log_scale = fitter.log_scale(mean, even_scale)
    # Knowing the scale, the mean no longer takes a noisy stretch for a jump.
    mean = fitter.mean(mean.at_rows, log_scale, rounds=4)
    log_scale = fitter.log_scale(mean, log_scale)
    return [
        fitter.version("nothing", no_mean, no_scale),
        fitter.version("the mean", mean, no_scale),
        fitter.version("the mean and spread", mean, log_scale),
    ]


class _Fitter:
    def __init__(self, points: LeaveOut) -> None:
        self._points, n = points, points.effective_size
        self._spline = Spline(points.x, int(np.clip(min(n / 4, 1.7 * n**0.6), 2, 200)))
        noise = 1e-9 * _median_size(points.y - np.median(points.y))
        self._least_scale = max(points.floors[1], noise)
        # Half x, half its rank: sparse tails get a wider kernel, and gaps still keep rows apart.
        knots, x, count = self._spline.knots, points.x, points.count
        distinct, place = np.unique(x, return_inverse=True)
        totals = np.bincount(place, count)
        ranks = np.interp(knots, distinct, np.cumsum(totals) - totals / 2) / count.sum()
        spaced = np.append(0, np.cumsum(self._spline.gaps))
        sd = np.sqrt(np.cov(self._spline.at_rows(spaced), aweights=count, ddof=0))
        position = (spaced / sd + np.sqrt(12) * ranks) / 2
        self._position = position - np.median(position)

    def constant(self, value: float | np.floating) -> _Curve:
        at_rows = np.full(len(self._points.x), value)
        return _Curve(np.full(len(self._position), value), at_rows, at_rows)

    def spread(self, errors: Floats) -> float:
        """A robust standard deviation."""
        return max(_median_size(errors) / 0.6745, self._least_scale)

    def mean(self, start: Floats, log_scale: _Curve, rounds: int) -> _Curve:
        """By reweighting, in which a far row counts for next to nothing."""
        y, scales = self._points.y, _relative(log_scale.at_rows, log_scale)
        curve = replace(self.constant(0.0), at_rows=start)
        for _ in range(rounds):
            errors = (y - curve.at_rows) / scales
            weights = 1 / (1 + (errors / (3 * self.spread(errors))) ** 2) / scales**2
            curve = self._smooth(y, weights, pilot=curve.at_knots)
        return curve

    def log_scale(self, mean: _Curve, curve: _Curve) -> _Curve:
        """log E|error| by Fisher scoring from `curve`, with a cap on what one row can add."""
        sizes = np.maximum(np.abs(self._points.y - mean.left_out), self._least_scale / 2)
        for _ in range(2):
            working = curve.at_rows + np.minimum(sizes / np.exp(curve.at_rows), 5) - 1
            curve = self._smooth(working, np.ones(len(sizes)))
        return curve

    def version(self, removed: str, mean: _Curve, log_scale: _Curve) -> Detrended:
        """With residuals of spread 1."""
        points, errors = self._points, self._points.y - mean.left_out
        unit = self.spread(errors / _relative(log_scale.left_out, log_scale))
        at_knots, scales = (
            np.maximum(unit * _relative(logs, log_scale), self._least_scale)
            for logs in (log_scale.at_knots, log_scale.left_out)
        )
        x, stake = self._spline.at_rows(self._position), points.count / scales
        rows = LeaveOut(
            np.array([x, errors / scales]).T,
            points.count,
            points.own,
            stake,
            np.arange(len(x)),
            (0.0, points.steps[-1] / unit),
        )
        trend = Trend(self._spline.knots, self._position, mean.at_knots, at_knots)
        return Detrended(removed, trend, rows, unit)

    def _smooth(self, values: Floats, weights: Floats, pilot: Floats | None = None) -> _Curve:
        progress.step()
        points, centre = self._points, np.median(values)
        at_knots, variance = self._spline.fit(
            values - centre, weights * points.count, points.effective_size, pilot
        )
        at_rows = self._spline.at_rows(at_knots + centre)
        leverage = (np.maximum(points.count - points.own, 1) * weights * variance).clip(0, 0.9)
        return _Curve(at_knots + centre, at_rows, values - (values - at_rows) / (1 - leverage))


def _relative(logs: Floats, log_scale: _Curve) -> Floats:
    """Scales as multiples of the median one."""
    return np.asarray(np.exp(logs - np.median(log_scale.at_rows)))


def _median_size(errors: Floats) -> float:
    sizes = np.abs(errors)
    return float(np.median(sizes) or sizes.mean())
