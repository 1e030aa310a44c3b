"""The figures of a study: error and time against n, box plots, and the rate of convergence."""

import math
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from kcde_cli.report.canvas import DARK, INK, LIGHT, WIDTH, label_log_axis, series_style, short
from kcde_cli.results.records import CELL_KEYS, Printed, ResolvedConfig, Results

_Z = 1.96  # standard errors either side, for a 95% interval
_BARS = "bars: 95% Monte Carlo intervals"
_PRINTED: dict[str, Any] = {"linestyle": "", "mfc": "none", "ms": 7.5, "mew": 0.8}
_THEORY: dict[str, Any] = {"color": "0.35", "linestyle": ":"}
# Sizes in inches. Margins are fixed, as matplotlib's own layout makes a report a third slower.
_CHARACTER = 0.068  # the average width of one
_TITLE, _X_LABELS, _Y_LABELS, _EDGE = 0.3, 0.5, 0.72, 0.25  # margins around a panel
_LINE, _HANDLE = 0.17, 0.55  # the height of a line of text; the width of a legend's mark
_HEIGHTS = {1: 3.0, 2: 2.1, 3: 1.4}  # of a panel against n, by the number of columns


class Panels:
    """A panel for each model and kernel, and in it a series for each selector.

    A study of one selector compares its kernels, so they are the series.
    """

    def __init__(self, config: ResolvedConfig) -> None:
        by_kernel = len(config.selectors) == 1 and len(config.kernels) > 1
        series, others = config.selectors, config.kernels
        if by_kernel:
            series, others = others, series
        self._series_column = "kernel" if by_kernel else "selector"
        self._ranks = {part.label: rank for rank, part in enumerate(series)}
        self.names = [part.label + " (a = b)" * part.is_common for part in series]
        self._panel_columns = ["model", "selector" if by_kernel else "kernel"]
        self._keys = [(model.label, other.label) for model in config.models for other in others]
        self._abreast = 1 if len(self._keys) == 1 else 2 if len(self._keys) <= 8 else 3

    def split(self, figure: Figure, table: pd.DataFrame) -> Iterator[tuple[Axes, pd.DataFrame]]:
        """Each panel with its rows, and their series' `rank`. One with no rows says so instead."""
        ranks = table[self._series_column].map(self._ranks)
        table = table.assign(rank=ranks).dropna(subset="rank").astype({"rank": int})
        groups = dict(iter(table.groupby(self._panel_columns)))
        for axes, key in zip(figure.axes, self._keys, strict=True):
            if key in groups:
                yield axes, groups[key]
            else:
                axes.text(0.5, 0.5, "no results", ha="center", transform=axes.transAxes)
                axes.set_xticks([])

    def against_n(self, y_label: str, legend: Sequence[Any]) -> Figure:
        """Panels with n along the bottom."""
        figure = self._figure(
            _HEIGHTS[self._abreast], _Y_LABELS, _Y_LABELS, "sample size n", legend
        )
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
        for place, key in enumerate(self._keys):
            axes = figure.add_subplot(rows, self._abreast, place + 1)
            title = (",\n" if is_long else ", ").join(short(label, letters, 1) for label in key)
            axes.set_title(title, y=1.0)
            if place + self._abreast >= len(self._keys):
                axes.set_xlabel(x_label)
        if legend:
            figure.legend(legend, labels, loc="lower center", ncols=keys_abreast, handlelength=3)
        return figure


def study_figures(
    results: Results, printed: Printed | None, rates: pd.DataFrame
) -> Iterator[tuple[str, Figure]]:
    """Each figure with its name. Only a study with `rates` has the figure of them."""
    config = results.manifest.config
    panels = Panels(config)
    summary, timings = results.summary, results.timings
    errors = summary[summary["quantity"] == "ise"]
    times = timings.assign(value=timings["cpu_seconds"] / timings["replications"], mcse=np.nan)
    if printed:
        theirs = printed.values[printed.values["quantity"] == "ise"]
        errors = errors.merge(theirs[[*CELL_KEYS, "published"]], "left")
        theirs = printed.times.assign(published=printed.times["seconds"] / printed.m)
        times = times.merge(theirs, "left")
    else:
        errors, times = errors.assign(published=np.nan), times.assign(published=np.nan)

    draw = _against_n if len(config.n) > 1 else _at_one_n
    source = f"open marks: as printed in {printed.title}" if printed else ""
    yield "ise", draw(panels, errors, "mean ISE", source)
    yield "time", draw(panels, times, "seconds for one replication", source)
    yield "boxes", _boxes(panels, results.replications, sorted(config.n))
    if len(rates):
        yield "rate", _rates(panels, rates, results.manifest.x_columns)


def _keys(table: pd.DataFrame, source: str) -> list[Line2D]:
    keys = []
    if table["published"].notna().any():
        keys.append(Line2D([], [], color="black", marker="o", label=source, **_PRINTED))
    if table["mcse"].notna().any():
        keys.append(Line2D([], [], color="black", marker="|", ms=8, linestyle="", label=_BARS))
    return keys


def _with_bars(rows: pd.DataFrame) -> pd.DataFrame:
    """Rows that a logarithmic axis can show, with the ends of their intervals."""
    rows = rows[rows["value"] > 0].sort_values("n")
    # The interval of the logarithm, which stays positive when the error is large.
    factor = np.exp(_Z * rows["mcse"] / rows["value"])
    return rows.assign(low=rows["value"] / factor, high=rows["value"] * factor)


def _against_n(panels: Panels, table: pd.DataFrame, label: str, source: str) -> Figure:
    keys = [
        Line2D([], [], label=short(name, 40, 1), **series_style(rank))
        for rank, name in enumerate(panels.names)
    ]
    figure = panels.against_n(label, keys + _keys(table, source))
    for axes, rows in panels.split(figure, _with_bars(table)):
        axes.set(xscale="log", yscale="log")
        for rank, series in rows.groupby("rank"):
            style, n = series_style(rank), series["n"].to_numpy()
            axes.plot(n, series["value"].to_numpy(), **style)
            axes.vlines(n, series["low"], series["high"], color=style["color"], linewidth=0.8)
            axes.plot(n, series["published"].to_numpy(), **(style | _PRINTED))
        label_log_axis(axes, "y")
        label_log_axis(axes, "x")
    return figure


def _at_one_n(panels: Panels, table: pd.DataFrame, label: str, source: str) -> Figure:
    figure = panels.in_rows(f"{label}, n = {table['n'].max()}", _keys(table, source))
    for axes, rows in panels.split(figure, _with_bars(table)):
        axes.set_xscale("log")
        axes.hlines(rows["rank"], rows["low"], rows["high"], color=INK)
        axes.plot(rows["value"], rows["rank"], "o", color=INK)
        axes.plot(rows["published"], rows["rank"], color="black", marker="o", **_PRINTED)
        label_log_axis(axes, "x")
    return figure


def _boxes(panels: Panels, replications: pd.DataFrame, sizes: list[int]) -> Figure:
    """Boxes at the smallest, the middle and the largest n."""
    sizes = sorted({sizes[0], sizes[len(sizes) // 2], sizes[-1]})
    shades = dict(zip(sizes, ["white", LIGHT, DARK][-len(sizes) :], strict=True))
    keys: list[Any] = [Patch(fc=shade, ec=INK, label=f"n = {n}") for n, shade in shades.items()]
    keys.append(Line2D([], [], color=INK, marker=".", label="5% to 95%; dots: extremes"))
    row_height = 0.1 + 0.09 * len(sizes) + 0.5 / len(panels.names)
    figure = panels.in_rows("ISE of one replication", keys, row_height)
    usable = replications[(replications["ise"] > 0) & replications["n"].isin(sizes)]
    step = 0.84 / len(sizes)
    for axes, rows in panels.split(figure, usable):
        axes.set_xscale("log")
        axes.use_sticky_edges = False
        boxes = rows.groupby(["rank", "n"])["ise"].quantile([0, 0.05, 0.25, 0.5, 0.75, 0.95, 1])
        boxes = boxes.unstack()
        least, low, first, median, third, high, most = boxes.to_numpy().T
        rank, n = np.array(boxes.index.tolist()).T
        centre = rank + step * (np.searchsorted(sizes, n) - (len(sizes) - 1) / 2)
        fills, half = [shades[size] for size in n], 0.38 * step
        axes.hlines(centre, low, high, color=INK, linewidth=0.7, zorder=0.5)
        axes.barh(centre, third - first, 2 * half, first, color=fills, ec=INK, lw=0.6)
        axes.vlines(median, centre - half, centre + half, color="black")
        axes.plot([*least, *most], [*centre, *centre], ".", color=INK, ms=2.5)
        label_log_axis(axes, "x")
    return figure


def _rates(panels: Panels, rates: pd.DataFrame, x_columns: dict[str, dict[str, str]]) -> Figure:
    # The product kernel at its best bandwidths, if the density has two derivatives and every
    # numeric x matters. Columns of labels do not change the rate.
    numeric = {model: list(kinds.values()).count("number") for model, kinds in x_columns.items()}
    theory = -4 / (5 + rates["model"].map(numeric).fillna(1))
    law = "−4/(5 + q), for q numeric x" if x_columns else "−2/3"
    keys = [
        Line2D([], [], color=INK, marker="o", label="fitted, with its 95% Monte Carlo interval"),
        Line2D([], [], label=f"theory: r = {law}", **_THEORY),
    ]
    figure = panels.in_rows("r in mean ISE ∝ nʳ", keys, 0.2 + 0.3 / len(panels.names))
    reach = _Z * rates["mcse"].fillna(0)
    rates = rates.assign(low=rates["rate"] - reach, high=rates["rate"] + reach, theory=theory)
    low, high = min(rates["low"].min(), theory.min()), max(rates["high"].max(), theory.max() + 0.1)
    for axes, rows in panels.split(figure, rates):
        axes.hlines(rows["rank"], rows["low"], rows["high"], color=INK)
        axes.plot(rows["rate"], rows["rank"], "o", color=INK)
        axes.axvline(rows["theory"].iloc[0], **_THEORY)
        # Leave room right of every interval, to print the rates there.
        axes.set_xlim(low - 0.08 * (high - low), high + 0.35 * (high - low))
        for rank, rate in zip(rows["rank"], rows["rate"], strict=True):
            figures = f"{rate:.2f}".replace("-", "−")
            axes.text(
                0.99, rank, figures, ha="right", va="center", transform=axes.get_yaxis_transform()
            )
        axes.locator_params(axis="x", nbins=4)
    return figure
