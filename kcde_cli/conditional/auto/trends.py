"""Robust estimates of how the location and the spread of y move with x."""

from dataclasses import dataclass, replace

import numpy as np

from kcde_cli import progress
from kcde_cli.arrays import Floats
from kcde_cli.conditional.auto.scales import Scale
from kcde_cli.numerics.splines import Spline, running_median

_FEWEST_ROWS, _FEWEST_FOR_SPREAD = 5, 15  # for a trend in the location, and in the spread too
_MOST_KNOTS = 200
_FAR = 3  # robust standard deviations: a row so far from the trend counts half
_MOST_SIZE = 5  # times the usual size of an error: no row adds more to the spread
_MOST_LEVERAGE = 0.9


@dataclass(frozen=True)
class Trend:
    """A location and a spread of y, as broken lines in x.

    Attributes:
        removed: what it takes out of y, in words.
        knots, location, spread: the lines' corners.
        row_location, row_spread: their values at each row, had that row been left out.
    """

    removed: str
    knots: Floats
    location: Floats
    spread: Floats
    row_location: Floats
    row_spread: Floats

    def at(self, x: Floats) -> tuple[Floats, Floats]:
        """The location and the spread."""
        return np.interp(x, self.knots, self.location), np.interp(x, self.knots, self.spread)

    def within(self, scale: Scale, bounds: tuple[float, float]) -> "Trend":
        """The same, with its location `kept_inside`."""
        # More knots beyond the data, so that the line can bend where it meets that limit.
        knots, steps = self.knots, np.geomspace(1e-3, 1, 25)[:-1, None]
        knots = np.union1d(knots, knots[[1, -2]] + steps * (knots[[0, -1]] - knots[[1, -2]]))
        location, spread = self.at(knots)
        location = kept_inside(location, spread, scale, bounds)
        rows = kept_inside(self.row_location, self.row_spread, scale, bounds)
        return replace(self, knots=knots, location=location, spread=spread, row_location=rows)


def kept_inside(
    location: Floats, spread: Floats, scale: Scale, bounds: tuple[float, float]
) -> Floats:
    """A location, kept from running so far past a bound that no mass would be left inside."""
    low, high = (end if np.isinf(end) else scale.forward(np.array([end]))[0][0] for end in bounds)
    return location.clip(low - spread, high + spread)


@dataclass(frozen=True)
class _Curve:
    at_knots: Floats
    at_rows: Floats
    left_out: Floats  # at each row, had that row been left out


def spline_for(x: Floats, most_knots: int = _MOST_KNOTS) -> Spline:
    """With enough knots that the penalty, and not their number, sets the smoothness."""
    return Spline(x, int(np.clip(min(len(x) / 4, 1.7 * len(x) ** 0.6), 2, most_knots)))


def positions(spline: Spline, x: Floats, weights: Floats) -> Floats:
    """Where each knot lies for a kernel in x: half by its value, and half by its rank.

    Sparse tails thus get a wider kernel, while a gap still keeps two clusters apart. The positions
    of the rows have a spread of about 1.
    """
    distinct, place = np.unique(x, return_inverse=True)
    totals = np.bincount(place, weights)
    ranks = np.interp(spline.knots, distinct, np.cumsum(totals) - totals / 2) / totals.sum()
    # Wide gaps count by their logarithm, or each lone row of a long tail would stand apart.
    usual = np.median(spline.gaps)
    spaced = np.append(0, np.cumsum(np.arcsinh(spline.gaps / usual)))
    sd = np.sqrt(np.cov(spline.at_rows(spaced), aweights=weights, ddof=0))
    position = (spaced / sd + np.sqrt(12) * ranks) / 2
    return np.asarray(position - (position[0] + position[-1]) / 2)


def trends(spline: Spline, x: Floats, y: Floats, weights: Floats, clump: float) -> list[Trend]:
    """No trend, a trend in the location, and one in the location and the spread.

    `clump` rows are worth one independent row.
    """
    fitter = _Fitter(spline, y, weights, clump)
    even = fitter.constant(0.0)
    flat = fitter.trend("nothing", fitter.constant(np.median(y)), even)
    if len(x) < _FEWEST_ROWS:
        return [flat]
    # Rows that share an x are sorted by y, so both their orders are used.
    other = np.lexsort((-np.arange(len(x)), x))
    start = (running_median(y) + running_median(y[other])[np.argsort(other)]) / 2
    location = fitter.location(start, even, rounds=3)
    if len(x) < _FEWEST_FOR_SPREAD:
        return [flat, fitter.trend("the location", location, even)]
    usual = fitter.constant(np.log(0.8 * fitter.robust_sd(y - location.left_out)))  # E|error|
    log_spread = fitter.log_spread(location, usual)
    # Knowing the spread, the location no longer takes a noisy stretch for a jump.
    location = fitter.location(location.at_rows, log_spread, rounds=4)
    log_spread = fitter.log_spread(location, log_spread)
    return [
        flat,
        fitter.trend("the location", location, even),
        fitter.trend("the location and the spread", location, log_spread),
    ]


class _Fitter:
    def __init__(self, spline: Spline, y: Floats, weights: Floats, clump: float) -> None:
        self._spline, self._y, self._weights, self._clump = spline, y, weights, clump
        self._size = weights.sum() ** 2 / (weights @ weights) / clump
        self._least_spread = 1e-9 * _median_size(y - np.median(y))  # for an exact relation

    def constant(self, value: float | np.floating) -> _Curve:
        at_rows = np.full(len(self._y), value)
        return _Curve(np.full(len(self._spline.knots), value), at_rows, at_rows)

    def robust_sd(self, errors: Floats) -> float:
        return max(_median_size(errors) / 0.6745, self._least_spread)

    def location(self, start: Floats, log_spread: _Curve, rounds: int) -> _Curve:
        """By reweighting, in which a far row counts for next to nothing."""
        y, spreads = self._y, _relative(log_spread.at_rows, log_spread)
        curve = replace(self.constant(0.0), at_rows=start)
        for _ in range(rounds):
            errors = (y - curve.at_rows) / spreads
            weights = 1 / (1 + (errors / (_FAR * self.robust_sd(errors))) ** 2) / spreads**2
            curve = self._smooth(y, weights, pilot=curve.at_knots)
        return curve

    def log_spread(self, location: _Curve, curve: _Curve) -> _Curve:
        """log E|error|, by Fisher scoring from `curve`."""
        sizes = np.maximum(np.abs(self._y - location.left_out), self._least_spread / 2)
        for _ in range(2):
            working = curve.at_rows + np.minimum(sizes / np.exp(curve.at_rows), _MOST_SIZE) - 1
            curve = self._smooth(working, np.ones(len(sizes)))
        return curve

    def trend(self, removed: str, location: _Curve, log_spread: _Curve) -> Trend:
        """With residuals whose robust standard deviation is 1."""
        errors = self._y - location.left_out
        unit = self.robust_sd(errors / _relative(log_spread.left_out, log_spread))
        at_knots, at_rows = (
            np.maximum(unit * _relative(logs, log_spread), self._least_spread)
            for logs in (log_spread.at_knots, log_spread.left_out)
        )
        knots, continued = self._spline.continued(location.at_knots)
        # Beyond the data, the spread grows by half the gap to a line that has the overall slope.
        overall = np.diff(continued[[1, -2]]) / np.diff(knots[[1, -2]])
        straight = continued[[1, -2]] + overall * (knots[[0, -1]] - knots[[1, -2]])
        spread = np.pad(at_knots, 1, mode="edge")
        spread[[0, -1]] += np.abs(continued[[0, -1]] - straight) / 2
        return Trend(removed, knots, continued, spread, location.left_out, at_rows)

    def _smooth(self, values: Floats, weights: Floats, pilot: Floats | None = None) -> _Curve:
        progress.step()
        centre, weights = np.median(values), weights * self._weights
        at_knots, variance = self._spline.fit(values - centre, weights, self._size, pilot)
        at_rows = self._spline.at_rows(at_knots + centre)
        leverage = (self._clump * weights * variance).clip(0, _MOST_LEVERAGE)
        return _Curve(at_knots + centre, at_rows, values - (values - at_rows) / (1 - leverage))


def _relative(logs: Floats, log_spread: _Curve) -> Floats:
    """Spreads as multiples of the median one."""
    return np.asarray(np.exp(logs - np.median(log_spread.at_rows)))


def _median_size(errors: Floats) -> float:
    sizes = np.abs(errors)
    return float(np.median(sizes) or sizes.mean())
