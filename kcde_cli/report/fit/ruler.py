"""The axis of one column in a plot: its range, its scale and its ticks."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from kcde_cli.arrays import Floats
from kcde_cli.conditional.fit import ConditionalFit
from kcde_cli.data.variable import Variable
from kcde_cli.report.canvas import short
from kcde_cli.report.fit import views

# A log scale is taken if the middle half of the values would get less than this share of a plain
# axis, and gets this many times more.
_CRAMPED, _GAIN = 0.125, 1.5
_CHARACTERS, _LINES = 38, 11  # of ticks' labels, that fit along the bottom and up the side
_COLUMN_BUDGET = 30_000_000  # rows × columns, as each column may cost a pass over the rows


@dataclass(frozen=True)
class Ruler:
    """With a `knee`, the scale is arsinh(value / knee): a log scale that can pass through 0."""

    variable: Variable
    low: float
    high: float
    knee: float = 0
    is_whole: bool = False

    @staticmethod
    def of(variable: Variable, values: Floats) -> "Ruler":
        """An axis for these values, without far outliers."""
        is_whole = bool((values % 1 == 0).all())
        plain = Ruler(variable, *views.frame(values), is_whole=is_whole)
        if variable.kind == "date" or views.has_few_values(values):
            return plain
        has_both_signs = np.quantile(values, 0.05) < 0 < np.quantile(values, 0.95)
        knee = float(np.quantile(np.abs(values[values != 0]), 0.5 if has_both_signs else 0.1))
        low, high = views.frame(np.arcsinh(values / knee))
        ends = views.nearest(values, knee * np.sinh([low, high]))
        bent = Ruler(variable, ends[0], ends[1], knee, is_whole)
        quartiles = np.quantile(values[values != 0], [0.25, 0.75])
        share, gained = (np.ptp(one.place(quartiles)) for one in (plain, bent))
        return bent if share < _CRAMPED and gained > _GAIN * share else plain

    @staticmethod
    def of_y(fit: ConditionalFit) -> "Ruler":
        """Atoms have no say in the scale, as most rows may be at one."""
        y, variable = fit.data.y, fit.data.variables[-1]
        rest = y[~np.isin(y, fit.law.atoms)]
        is_varied = len(np.unique(rest)) > 1
        return Ruler.of(variable, rest if is_varied else y)

    def place(self, values: Any) -> Floats:
        """Where values lie, from 0 at the low end to 1 at the high end."""
        low, high = self._bent(self.low), self._bent(self.high)
        return np.asarray((self._bent(values) - low) / (high - low))

    def value(self, places: Any) -> Floats:
        """The inverse of `place`."""
        low, high = self._bent(self.low), self._bent(self.high)
        bent = low + np.asarray(places) * (high - low)
        return np.asarray(self.knee * np.sinh(bent) if self.knee else bent)

    def holding(self, values: Floats) -> "Ruler":
        """The same, but long enough for these values."""
        ends = np.append(values, [self.low, self.high])
        return replace(self, low=np.nanmin(ends), high=np.nanmax(ends))

    def spread(self, x: Floats, count: int) -> Floats:
        """Up to `count` of the values, evenly from one tail to the other."""
        distinct = np.unique(x.clip(self.low, self.high))
        if len(distinct) <= count:
            return distinct
        ends = self.place(np.array(views.central_range(x, 0.005))).clip(0, 1)
        return views.nearest(x, self.value(np.linspace(ends[0], ends[1], count)))

    def columns(self, fit: ConditionalFit) -> tuple[Floats, Floats]:
        """Even steps along x, and the same with NaN where no row is near enough to draw there."""
        places = np.linspace(0, 1, int(np.clip(_COLUMN_BUDGET // fit.n, 50, 140)))
        xs = self.value(places).clip(self.low, self.high)
        nearest = views.nearest(fit.x, xs)
        gaps = np.abs(self.place(nearest) - places)
        reached = (np.abs(nearest - xs) <= 3 * fit.bandwidth[0]) | (not fit.law.local)
        return xs, np.where((gaps <= places[1]) | (reached & (gaps <= 1 / 10)), xs, np.nan)

    def draw(self, axes: Axes, which: Literal["x", "y"], before: float, after: float) -> None:
        """Set an axis up, with margins that are shares of its length."""
        axis = axes.xaxis if which == "x" else axes.yaxis
        if self.knee:
            scale = axes.set_xscale if which == "x" else axes.set_yscale
            scale("asinh", linear_width=self.knee)
            axis.set_ticks(*self._log_ticks(which))
            axis.set_ticks([], minor=True)
        elif self.variable.kind == "date":
            locator = dates.AutoDateLocator(minticks=3, maxticks=6)  # type: ignore[no-untyped-call]
            axis.set_major_locator(locator)
            axis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
        else:  # fewer ticks along the bottom when their labels are long
            size = max(abs(self.low), abs(self.high), 1)
            digits = np.log10(size / min((self.high - self.low) / 6, 1)) * (which == "x")
            most, least = (7, 2) if digits < 3 else (5, 3) if digits < 7 else (2, 2)
            axis.set_major_locator(
                MaxNLocator(most, steps=[1, 2, 5], integer=self.is_whole, min_n_ticks=least)
            )
        axes.set(**{f"{which}lim": self.value([-before, 1 + after])})
        axis.set_label_text(short(self.variable.name) + " (log scale)" * bool(self.knee))

    def _bent(self, values: Any) -> Any:
        return np.arcsinh(values / self.knee) if self.knee else values

    def _log_ticks(self, which: str) -> tuple[list[float], list[str]]:
        """Round numbers, the roundest first, for as long as they have room."""
        top = np.log10(max(abs(self.low), abs(self.high)))
        decades = 10.0 ** np.arange(np.floor(top), np.floor(np.log10(self.knee)) - 1, -1)
        ticks: dict[float, str] = {}
        for tick in [0, *np.outer([1, -1, 3, -3], decades).ravel()]:
            label = f"{tick:.0f}" if 1 <= abs(tick) < 1e7 else f"{tick:g}"
            room = (len(label) + 1.5) / _CHARACTERS if which == "x" else 1 / _LINES
            gaps = np.abs(self.place(np.array(list(ticks))) - self.place(tick))
            if -0.03 <= self.place(tick) <= 1.03 and (gaps >= room).all():
                ticks[tick] = label
        return list(ticks), list(ticks.values())
