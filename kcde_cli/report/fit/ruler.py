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
from kcde_cli.errors import InputError
from kcde_cli.report.canvas import label_log_axis, short, short_apart
from kcde_cli.report.fit import views

# A log scale is taken if the middle half of the values would get less than this share of a plain
# axis, and gets this many times more.
_CRAMPED, _GAIN = 0.125, 1.5
_CHARACTER, _LINE = 0.08, 0.25  # inches that a tick's label needs: for each character, and upwards
_MOST_LABELS = 25
_LOG_REACH = 30  # a log axis is not stretched to values this many times below its low end
SCALES = ("linear", "log")


@dataclass(frozen=True)
class Ruler:
    """With a `knee`, the scale is arsinh(value / knee): a log scale that can pass through 0.

    With `labels`, it has categories at 0, 1, 2, … A `title` replaces the variable's name.
    """

    variable: Variable
    low: float
    high: float
    knee: float = 0
    is_whole: bool = False
    is_log: bool = False
    labels: tuple[str, ...] = ()
    title: str | None = None

    @staticmethod
    def of(variable: Variable, values: Floats, scale: str | None = None) -> "Ruler":
        """An axis for these values, without far outliers. By default a skewed one is bent."""
        if scale == "log" and (variable.kind == "date" or variable.levels):
            raise InputError(f"{variable} holds no numbers, so it has no log scale")
        if variable.levels:
            return Ruler.of_levels(variable, np.unique(values))
        is_whole = bool((values % 1 == 0).all())
        plain = Ruler(variable, *views.frame(values), is_whole=is_whole)
        if scale == "log" and values.min() > 0:
            low, high = views.nearest(values, np.exp(views.frame(np.log(values))))
            return Ruler(variable, low, high, is_whole=is_whole, is_log=True)
        is_plain = variable.kind == "date" or views.has_few_values(values)
        if scale == "linear" or (is_plain and not scale):
            return plain
        has_both_signs = np.quantile(values, 0.05) < 0 < np.quantile(values, 0.95)
        knee = float(np.quantile(np.abs(values[values != 0]), 0.5 if has_both_signs else 0.1))
        low, high = views.frame(np.arcsinh(values / knee))
        ends = views.nearest(values, knee * np.sinh([low, high]))
        bent = Ruler(variable, ends[0], ends[1], knee, is_whole)
        quartiles = np.quantile(values[values != 0], [0.25, 0.75])
        share, gained = (np.ptp(one.place(quartiles)) for one in (plain, bent))
        return bent if scale or (share < _CRAMPED and gained > _GAIN * share) else plain

    @staticmethod
    def of_levels(variable: Variable, codes: Floats) -> "Ruler":
        """An axis with these categories side by side."""
        labels = tuple(variable.shown(code) for code in codes)
        return Ruler(variable, -0.5, len(labels) - 0.5, labels=labels)

    @staticmethod
    def of_y(fit: ConditionalFit, scale: str | None = None) -> "Ruler":
        """Atoms have no say in the scale, as most rows may be at one."""
        y, variable = fit.data.y, fit.data.variables[-1]
        if fit.y_type == "category":
            return Ruler.of_levels(variable, fit.law.atoms)
        rest = y[~np.isin(y, fit.law.atoms)]
        is_varied = len(np.unique(rest)) > 1
        # A plain log scale would have no place for an atom at 0.
        return Ruler.of(variable, rest if is_varied and scale != "log" else y, scale)

    @property
    def name(self) -> str:
        """The axis's label."""
        own = short(self.variable.name, 60, 1) + " (log scale)" * bool(self.knee or self.is_log)
        return own if self.title is None else self.title

    def place(self, values: Any) -> Floats:
        """Where values lie, from 0 at the low end to 1 at the high end."""
        low, high = self._bent(self.low), self._bent(self.high)
        return np.asarray((self._bent(values) - low) / (high - low))

    def value(self, places: Any) -> Floats:
        """The inverse of `place`."""
        low, high = self._bent(self.low), self._bent(self.high)
        bent = low + np.asarray(places) * (high - low)
        return np.asarray(
            np.exp(bent) if self.is_log else self.knee * np.sinh(bent) if self.knee else bent
        )

    def stretch(self, values: Floats) -> Any:
        """What turns a density at these values into one for each length of the axis."""
        return np.hypot(values, self.knee) if self.knee or self.is_log else 1

    def holding(self, values: Floats) -> "Ruler":
        """The same, but long enough for these values."""
        return self.spanning(np.append(values, [self.low, self.high]))

    def spanning(self, values: Floats) -> "Ruler":
        """The same scale, from the least of these values to the greatest, if they differ."""
        ends = np.unique(values[values > (self.low / _LOG_REACH if self.is_log else -np.inf)])
        return replace(self, low=ends[0], high=ends[-1]) if len(ends) > 1 else self

    def spread(self, x: Floats, count: int) -> Floats:
        """Up to `count` of the values, evenly from one tail to the other."""
        distinct = np.unique(x.clip(self.low, self.high))
        if len(distinct) <= count:
            return distinct
        ends = self.place(np.array(views.central_range(x, 0.005))).clip(0, 1)
        return views.nearest(x, self.value(np.linspace(ends[0], ends[1], count)))

    def draw(self, axes: Axes, which: Literal["x", "y"], before: float, after: float) -> None:
        """Set an axis up, with margins that are shares of its length."""
        axis = axes.xaxis if which == "x" else axes.yaxis
        scale = axes.set_xscale if which == "x" else axes.set_yscale
        inches = axes.bbox.size["xy".index(which)] / axes.figure.dpi
        if self.labels:
            ticks = range(0, len(self.labels), 1 + (len(self.labels) - 1) // _MOST_LABELS)
            axis.set_ticks(ticks, short_apart([self.labels[k] for k in ticks], 16))
        elif self.is_log:
            scale("log")
        elif self.knee:
            scale("asinh", linear_width=self.knee)
            axis.set_ticks(*self._log_ticks(which, inches))
            axis.set_ticks([], minor=True)
        elif self.variable.kind == "date":
            locator = dates.AutoDateLocator(minticks=2, maxticks=6 if inches > 2 else 4)  # type: ignore[no-untyped-call]
            axis.set_major_locator(locator)
            axis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
        else:  # fewer ticks along the bottom when their labels are long
            size = max(abs(self.low), abs(self.high), 1)
            digits = np.log10(size / min((self.high - self.low) / 6, 1)) * (which == "x")
            most = round(np.clip(inches / (_CHARACTER * (digits + 2.2)), 2, 7))
            axis.set_major_locator(
                MaxNLocator(most, steps=[1, 2, 5], integer=self.is_whole, min_n_ticks=2)
            )
        axes.set(**{f"{which}lim": self.value([-before, 1 + after])})
        if self.is_log:
            label_log_axis(axes, which)
        axis.set_label_text(self.name)

    def _bent(self, values: Any) -> Any:
        if self.is_log:
            return np.log(np.maximum(values, np.finfo(float).tiny))
        return np.arcsinh(values / self.knee) if self.knee else values

    def _log_ticks(self, which: str, inches: float) -> tuple[list[float], list[str]]:
        """Round numbers, the roundest first, for as long as they have room."""
        top = np.log10(max(abs(self.low), abs(self.high)))
        decades = 10.0 ** np.arange(np.floor(top), np.floor(np.log10(self.knee)) - 1, -1)
        ticks: dict[float, str] = {}
        for tick in [0, *np.outer([1, -1, 3, -3], decades).ravel()]:
            label = f"{tick:.0f}" if 1 <= abs(tick) < 1e7 else f"{tick:g}"
            room = ((len(label) + 1.5) * _CHARACTER if which == "x" else _LINE) / inches
            gaps = np.abs(self.place(np.array(list(ticks))) - self.place(tick))
            if -0.03 <= self.place(tick) <= 1.03 and (gaps >= room).all():
                ticks[tick] = label
        return list(ticks), list(ticks.values())
