"""The panels of a study's figures, and the axis on which they show a measure."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, Literal

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from kcde_cli.report.canvas import WIDTH, label_log_axis, series_style, short, short_apart
from kcde_cli.results.records import MeasureRecord, ResolvedConfig

Z = 1.96  # standard errors either side, for a 95% interval
DOTTED: dict[str, Any] = {"color": "0.35", "linestyle": ":"}
# Sizes in inches. Margins are fixed, as matplotlib's own layout makes a report a third slower.
_CHARACTER = 0.068  # the average width of one
_TITLE, _X_LABELS, _Y_LABELS, _EDGE = 0.3, 0.5, 0.72, 0.25  # margins around a panel
_LINE, _HANDLE = 0.17, 0.55  # the height of a line of text; the width of a legend's mark
_HEIGHTS = {1: 3.0, 2: 2.1, 3: 1.4}  # of a panel against n, by the number of columns


class Panels:
    """A panel for each of `keys`, the values of a table's `columns`, and in it some series.

    `series` has the name to show for each value of the column `series_column`.
    """

    def __init__(
        self,
        series_column: str,
        series: dict[str, str],
        columns: list[str],
        keys: Sequence[tuple[str, ...]],
    ) -> None:
        self._series_column, self._panel_columns, self._keys = series_column, columns, keys
        self._ranks = {label: rank for rank, label in enumerate(series)}
        self.names = list(series.values())
        self._abreast = 1 if len(keys) == 1 else 2 if len(keys) <= 8 else 3
        self.letters = int((WIDTH / self._abreast - _Y_LABELS) / _CHARACTER)  # across a panel

    @staticmethod
    def of(config: ResolvedConfig) -> "Panels":
        """By model and kernel. The series are the selectors or, if there is one, the kernels."""
        by_kernel = len(config.selectors) == 1 and len(config.kernels) > 1
        series, others, kinds = config.selectors, config.kernels, ["selector", "kernel"]
        if by_kernel:
            series, others, kinds = others, series, kinds[::-1]
        names = {part.label: part.label + " (a = b)" * part.is_common for part in series}
        keys = [(model.label, other.label) for model in config.models for other in others]
        return Panels(kinds[0], names, ["model", kinds[1]], keys)

    def split(self, figure: Figure, table: pd.DataFrame) -> Iterator[tuple[Axes, pd.DataFrame]]:
        """Each panel with its finite rows, and their series' `rank`. It says what it lacks."""
        ranks = table[self._series_column].map(self._ranks)
        table = table.assign(rank=ranks).dropna(subset="rank").astype({"rank": int})
        groups = dict(iter(table.groupby(self._panel_columns)))
        for axes, key in zip(figure.axes, self._keys, strict=True):
            rows = groups.get(key, table[:0])
            infinite = np.isinf(rows["value"]) if "value" in rows else np.zeros(len(rows), bool)
            if infinite.any():
                names = ", ".join(self.names[rank] for rank in sorted(set(rows["rank"][infinite])))
                words = short(f"infinite, so not drawn: {names}", self.letters, 3)
                axes.text(0.02, 0.98, words, va="top", size=7, transform=axes.transAxes)
            if not infinite.all():
                yield axes, rows[~infinite]
            else:
                nothing = "∞" if len(rows) else "no results"
                axes.text(0.5, 0.5, nothing, ha="center", transform=axes.transAxes)
                axes.set_xticks([])
                axes.tick_params(left=False, labelleft=axes.yaxis_inverted())

    def against(self, x_label: str, y_label: str, legend: Sequence[Any]) -> Figure:
        """Panels for curves."""
        figure = self._figure(_HEIGHTS[self._abreast], _Y_LABELS, _Y_LABELS, x_label, legend)
        for axes in figure.axes[:: self._abreast]:
            axes.set_ylabel(y_label)
        return figure

    def in_rows(self, x_label: str, legend: Sequence[Any], row_height: float = 0.2) -> Figure:
        """Panels with a named row for each series, the first on top."""
        rows, names = len(self.names), [short(name, 26, 1) for name in self.names]
        left = _EDGE + _CHARACTER * max(map(len, names))
        figure = self._figure(row_height * (rows + 1), left, _EDGE, x_label, legend)
        for axes in figure.axes:
            axes.set(yticks=[], ylim=(rows - 0.4, -0.6))
            for rank in range(0, rows, 2):
                axes.axhspan(rank - 0.5, rank + 0.5, color="0.955", linewidth=0, zorder=0)
        for axes in figure.axes[:: self._abreast]:
            axes.set_yticks(range(rows), names)
        return figure

    def _figure(
        self, height: float, left: float, gap: float, x_label: str, legend: Sequence[Any]
    ) -> Figure:
        """Empty panels with titles, and the legend below them. The sizes are in inches."""
        rows, labels = math.ceil(len(self._keys) / self._abreast), [k.get_label() for k in legend]
        widths = sorted((_HANDLE + _CHARACTER * len(label) for label in labels), reverse=True)
        keys_abreast = sum(total <= WIDTH for total in accumulate(widths)) or 1
        width = (WIDTH - left - _EDGE + gap) / self._abreast - gap
        letters = int(width / _CHARACTER)
        is_long = any(len(", ".join(key)) > letters for key in self._keys)
        top = _TITLE + _LINE * is_long
        bottom = _X_LABELS + _LINE * math.ceil(len(labels) / keys_abreast)
        total = bottom + rows * (top + height + _TITLE) - _TITLE
        figure = Figure(figsize=(WIDTH, total))
        figure.subplots_adjust(left / WIDTH, bottom / total, 1 - _EDGE / WIDTH, 1 - top / total)
        figure.subplots_adjust(wspace=gap / width, hspace=(top + _TITLE) / height)
        halves = zip(*((key[0], ", ".join(key[1:])) for key in self._keys), strict=True)
        lines = [short_apart(half, letters) for half in halves]
        for place in range(len(self._keys)):
            axes = figure.add_subplot(rows, self._abreast, place + 1)
            title = (",\n" if is_long else ", ").join(line[place] for line in lines)
            axes.set_title(title, y=1.0)
            if place + self._abreast >= len(self._keys):
                axes.set_xlabel(x_label)
        if legend:
            figure.legend(legend, labels, loc="lower center", ncols=keys_abreast, handlelength=3)
        return figure


@dataclass(frozen=True)
class Scale:
    """An axis: logarithmic for a loss, and otherwise plain, with a line at any `target`."""

    label: str
    is_log: bool = True
    target: float | None = None

    @staticmethod
    def of(measure: MeasureRecord, values: pd.Series) -> "Scale":
        """For the means of a measure. A plug-in's may be negative after all."""
        is_log = measure.target is None and not (values < 0).any() and not (values == 0).all()
        return Scale(f"mean {measure.title}", is_log, measure.target)

    def with_bars(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The rows that the axis can show, with the ends of their intervals."""
        rows = rows[(rows["value"] > 0) | (not self.is_log)].sort_values("n")
        value, reach = rows["value"], Z * rows["mcse"]
        if not self.is_log:
            return rows.assign(low=value - reach, high=value + reach)
        # The interval of the logarithm, which stays positive when the error is large.
        return rows.assign(low=value / np.exp(reach / value), high=value * np.exp(reach / value))

    def apply(self, axes: Axes, which: Literal["x", "y"]) -> None:
        """Finish an axis on which all has been drawn."""
        if self.target is not None:
            (axes.axvline if which == "x" else axes.axhline)(self.target, **DOTTED)
        if self.is_log:
            axes.set(**{f"{which}scale": "log"})
            label_log_axis(axes, which)


def series_keys(panels: Panels, table: pd.DataFrame) -> list[Line2D]:
    """The legend of curves with bars."""
    keys = [
        Line2D([], [], label=short(name, 40, 1), **series_style(rank))
        for rank, name in enumerate(panels.names)
    ]
    return keys + bars_key(table)


def bars_key(table: pd.DataFrame) -> list[Line2D]:
    """The legend's entry for the bars, if there are any."""
    label = "bars: 95% Monte Carlo intervals"
    key = Line2D([], [], color="black", marker="|", ms=8, linestyle="", label=label)
    return [key] if table["mcse"].notna().any() else []
