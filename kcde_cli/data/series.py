"""Rows in time: earlier values of y as x, and how long y remembers its past."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kcde_cli.arrays import Floats, Ints
from kcde_cli.data.variable import Variable
from kcde_cli.errors import InputError

_FEWEST_DAYS = 15  # with no weekend among them, for the series to be one of working days
_FEWEST_TIMES = 30  # that can show a dependence
_LONGEST = 1 / 12  # of the series: no more is left out on each side of a row
# The roughness of independent noise is the same at every lag. At twice the lag, it must rise by
# this share, and by so many standard errors (each about 1.5 / √n), to show a dependence.
_RISE, _ERRORS = 0.1, 2.5 * 1.5
_TREND = 3  # a steeper rise is a trend's: that of a random walk is 2, and of a smooth curve 16


@dataclass(frozen=True)
class Timeline:
    """How a fit's lagged columns are made from y.

    Attributes:
        y: the column that is lagged.
        lags: how many steps back each column looks.
        time: the column that orders the rows. None if their own order does.
        step: the usual time from one row to the next.
        working_days: whether Monday follows Friday.
        upcoming: the lagged columns' values one step after the last y, as kcde's numbers.
    """

    y: Variable
    lags: tuple[int, ...]
    time: Variable | None
    step: float = 1.0
    working_days: bool = False
    upcoming: tuple[float, ...] = ()

    @staticmethod
    def of(y: Variable, ys: Floats, lags: Any, time: Variable | None, times: Floats) -> "Timeline":
        """From y and the times, as kcde's numbers."""
        wanted = np.atleast_1d(lags)
        if wanted.dtype.kind not in "iu" or (wanted < 1).any() or len(set(wanted)) < len(wanted):
            raise InputError(f"lags must be different whole numbers from 1, not {lags!r}")
        line, seen = Timeline(y, tuple(wanted.tolist()), time), np.unique(times[~np.isnan(times)])
        if len(gaps := np.diff(seen)):
            usual = np.quantile(gaps, 0.5, method="lower")
            step = float(gaps[np.rint(gaps / usual) == 1].mean())  # months differ in length
            daily = time is not None and time.kind == "date" and round(step, 1) == 1
            working = daily and len(seen) >= _FEWEST_DAYS and np.is_busday(_days(seen)).all()
            line = replace(line, step=step, working_days=bool(working))
        steps = line._steps(times)
        last = steps[~np.isnan(ys + steps)].max(initial=0)
        upcoming = [_at(last + 1 - np.array([lag]), steps, ys).item() for lag in line.lags]
        return replace(line, upcoming=tuple(upcoming))

    @property
    def variables(self) -> tuple[Variable, ...]:
        """The lagged columns."""
        kind: Any = "category" if self.y.levels else "number"
        return tuple(Variable(f"{self.y.name}_lag{k}", kind, self.y.levels) for k in self.lags)

    def earlier(self, ys: Floats, times: Floats) -> list[Floats]:
        """The lagged columns, with NaN where the series has no value that many steps back."""
        steps = self._steps(times)
        return [_at(steps - lag, steps, ys) for lag in self.lags]

    def columns(self, y: Any, time: Any = None) -> dict[str, NDArray[Any]]:
        """The lagged columns of new rows by name, from their y and their times as users hold them.

        They can be given to a fit's methods, together with any other x columns.
        """
        ys = (self.y if self.y.levels else Variable(self.y.name)).encode(y)
        dated = self.time is not None and time is not None
        times = np.arange(len(ys), dtype=float) * self.step
        if self.time and dated:
            times = self.time.encode(time)
        line = self if dated else replace(self, working_days=False)
        lagged = zip(self.variables, line.earlier(ys, times), strict=True)
        return {variable.name: variable.decode_missing(values) for variable, values in lagged}

    def _steps(self, times: Floats) -> Floats:
        """Each time as a whole number of steps from the first."""
        known = ~np.isnan(times)
        seen, place, rows = np.unique(times[known], return_inverse=True, return_counts=True)
        if self.time and (rows > 1).any():
            raise InputError(
                f"{self.time} is {self.time.shown(seen[rows.argmax()])} in {rows.max()} rows, so "
                "the value before is not defined; lags need one series, with one row at each time"
            )
        gaps = np.rint(np.diff(seen) / self.step)
        if self.working_days:
            gaps = np.busday_count(_days(seen[:-1]), _days(seen[1:]))
        steps = np.full(len(times), np.nan)
        steps[known] = np.append(0, np.cumsum(np.maximum(gaps, 1)))[place]
        return steps


def _days(times: Floats) -> NDArray[Any]:
    return np.floor(times).astype("datetime64[D]")


def _at(wanted: Floats, steps: Floats, ys: Floats) -> Floats:
    """y at each wanted step, or NaN."""
    order = np.argsort(steps)
    rows = order[np.searchsorted(steps[order], wanted).clip(0, len(steps) - 1)]
    return np.where(steps[rows] == wanted, ys[rows], np.nan)


def memory_of(time: Ints, y: Floats) -> int:
    """Over how many times the noise in y stays alike; 0 if it shows no dependence.

    The roughness at lag k is the mean size of y(t − k) − 2 y(t) + y(t + k), which a smooth trend
    hardly adds to. It rises with k for as long as values k apart are correlated.
    """
    ranks = np.searchsorted(np.sort(y), y).astype(float)  # so that no outlier decides
    series = np.bincount(time, ranks) / np.bincount(time)
    if len(series) < _FEWEST_TIMES:
        return 0

    def roughness(k: int) -> float:
        return float(np.mean((series[2 * k :] - 2 * series[k:-k] + series[: -2 * k]) ** 2))

    def rises(k: int) -> bool:
        least = 1 + max(_RISE, _ERRORS / np.sqrt(len(series)))
        here, twice, further = (roughness(times * k) for times in (1, 2, 4))
        if twice / _TREND < here and further > _TREND * twice:  # a trend comes out of the noise
            return False
        # Chance can hide the rise in one doubling, so the next counts too.
        return twice > least * here or further > least**2 * here

    lag = 1
    while lag < _LONGEST * len(series) and rises(lag):
        lag *= 2
    return 0 if lag == 1 else min(lag, round(_LONGEST * len(series)))
