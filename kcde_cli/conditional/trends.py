"""Robust estimates of how the location and the scale of y move with x."""

from dataclasses import dataclass, replace

import numpy as np

from kcde_cli import progress
from kcde_cli.arrays import Floats
from kcde_cli.conditional.mixture import Trend
from kcde_cli.conditional.ties import Points
from kcde_cli.numerics.splines import Smooth, Spline, running_median

_FEWEST_ROWS = 15  # for a trend to be worth fitting


@dataclass(frozen=True)
class Detrended:
    """The rows in the variables of a trend, each row's from a fit that left it out."""

    removed: str  # what was taken out of y, in words
    trend: Trend
    points: Points  # a row's stake carries 1/scale, so that losses are in the units of y
    scales: Floats


def independent_rows(points: Points) -> float:
    """The number of rows, less the copies that rounding does not explain."""
    n = points.count.sum()
    return float(n / max(1.0, points.count @ (points.count - points.own) / n))


def detrended(points: Points, fit_trends: bool) -> list[Detrended]:
    """The rows as they are, less their mean, and less their mean and scale."""
    fitter = _Fitter(points)
    centre = np.full(len(fitter.spline.knots), np.median(points.y))
    versions = [fitter.version("nothing", centre, points.y - centre[0])]
    if not fit_trends or len(points.x) < _FEWEST_ROWS:
        return versions
    # Both orders of the rows that share an x, so that a change of sign changes nothing.
    other = np.lexsort((-points.y, points.x))
    start = (running_median(points.y) + running_median(points.y[other])[np.argsort(other)]) / 2
    mean, errors = fitter.mean(start, np.ones(len(start)), rounds=5)
    versions.append(fitter.version("the mean", mean.at_knots, errors))
    log_scale = np.full(len(errors), np.log(fitter.spread(errors) * 0.8))
    log_scale = fitter.log_scale(errors, log_scale)[0].fitted
    mean, errors = fitter.mean(mean.fitted, np.exp(log_scale), rounds=2)
    smooth, left_out = fitter.log_scale(errors, log_scale)
    scales = np.exp(smooth.at_knots), np.exp(left_out)
    return [*versions, fitter.version("the mean and the spread", mean.at_knots, errors, *scales)]


class _Fitter:
    def __init__(self, points: Points) -> None:
        self._points, self._n = points, independent_rows(points)
        self.spline = Spline(points.x, int(np.clip(min(self._n / 4, 1.7 * self._n**0.6), 2, 200)))
        self._least_scale = max(points.floors[1], 1e-9 * _median_size(points.y - points.y[0]))
        # Half x, half its rank: sparse tails get a wider kernel, and gaps still keep rows apart.
        knots, x, count = self.spline.knots, points.x, points.count
        distinct, place = np.unique(x, return_inverse=True)
        totals = np.bincount(place, count)
        ranks = np.interp(knots, distinct, np.cumsum(totals) - totals / 2) / count.sum()
        sd = np.sqrt(np.cov(x, aweights=count, ddof=0))
        self._position = ((knots - np.median(x)) / sd + np.sqrt(12) * (ranks - 0.5)) / 2

    def spread(self, errors: Floats) -> float:
        """A robust standard deviation."""
        return max(_median_size(errors) / 0.6745, self._least_scale)

    def mean(self, start: Floats, scales: Floats, rounds: int) -> tuple[Smooth, Floats]:
        """By reweighting, in which a far row counts for next to nothing. Also the rows' errors."""
        y, fitted, scales = self._points.y, start, scales / np.median(scales)
        centre, smooth = np.median(y), None
        for _ in range(rounds):
            errors = (y - fitted) / scales
            weights = 1 / (1 + (errors / (3 * self.spread(errors))) ** 2) / scales**2
            smooth, left_out = self._smooth(y - centre, weights, smooth)
            fitted = smooth.fitted + centre
        return replace(
            smooth, at_knots=smooth.at_knots + centre, fitted=fitted
        ), y - centre - left_out

    def log_scale(self, errors: Floats, start: Floats) -> tuple[Smooth, Floats]:
        """log E|error| by Fisher scoring, with a cap on what one row can add."""
        sizes, centre = np.maximum(np.abs(errors), self._least_scale / 2), np.median(start)
        for _ in range(2):
            working = start + np.minimum(sizes / np.exp(start), 5) - 1
            smooth, left_out = self._smooth(working - centre, np.ones(len(sizes)))
            start = smooth.fitted + centre
        return replace(smooth, at_knots=smooth.at_knots + centre, fitted=start), left_out + centre

    def version(
        self,
        removed: str,
        location: Floats,
        errors: Floats,
        knot_scales: Floats | float = 1.0,
        row_scales: Floats | float = 1.0,
    ) -> Detrended:
        """With residuals of spread 1."""
        points, typical = self._points, np.median(row_scales)
        unit = self.spread(errors * typical / row_scales) / typical
        scale = np.maximum(unit * knot_scales + 0 * location, self._least_scale)
        scales = np.maximum(unit * row_scales + 0 * errors, self._least_scale)
        x, stake = self.spline.at_rows(self._position), points.count / scales
        rows = Points(x, errors / scales, points.count, points.own, stake, np.arange(len(x)))
        rows = replace(rows, y_step=points.y_step / float(np.median(scales)))
        trend = Trend(self.spline.knots, self._position, location, scale)
        return Detrended(removed, trend, rows, scales)

    def _smooth(
        self, values: Floats, weights: Floats, pilot: Smooth | None = None
    ) -> tuple[Smooth, Floats]:
        """The fit, and its value at each row had that row and its copies been left out."""
        progress.step()
        points = self._points
        smooth = self.spline.fit(values, weights * points.count, self._n, pilot)
        leverage = (np.maximum(points.count - points.own, 1) * weights * smooth.variance).clip(
            0, 0.9
        )
        return smooth, values - (values - smooth.fitted) / (1 - leverage)


def _median_size(errors: Floats) -> float:
    sizes = np.abs(errors)
    return float(np.median(sizes) or sizes.mean())
