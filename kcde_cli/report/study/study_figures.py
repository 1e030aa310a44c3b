"""The figures of a study: error and time against n, box plots, and the rate of convergence."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from kcde_cli.report.canvas import DARK, INK, LIGHT, label_log_axis, series_style, short
from kcde_cli.report.study.panels import Panels
from kcde_cli.report.study.rates import THEORY
from kcde_cli.results.records import CELL_KEYS, Printed, Results

_Z = 1.96
_BARS = "bars: 95% Monte Carlo intervals"
_PRINTED: dict[str, Any] = {"linestyle": "", "mfc": "none", "ms": 7.5, "mew": 0.8}
_THEORY: dict[str, Any] = {"color": "0.35", "linestyle": ":"}


def study_figures(
    results: Results, printed: Printed | None, rates: pd.DataFrame
) -> Iterator[tuple[str, Figure]]:
    """Each figure with its name. Only a study with `rates` has the figure of them."""
    config = results.manifest.config
    panels = Panels(config)
    summary, timings = results.summary, results.timings
    errors = summary[summary["quantity"] == "ise"]
    times = timings.assign(value=timings["cpu_seconds"] / timings["replications"], mcse=np.nan)
    errors, times = errors.assign(printed=np.nan), times.assign(printed=np.nan)
    if printed:
        theirs = printed.values[printed.values["quantity"] == "ise"]
        errors = _beside(errors, theirs, theirs["published"])
        times = _beside(times, printed.times, printed.times["seconds"] / printed.m)

    draw = _against_n if len(config.n) > 1 else _at_one_n
    source = f"open marks: as printed in {printed.title}" if printed else ""
    yield "ise", draw(panels, errors, "mean ISE", source)
    yield "time", draw(panels, times, "seconds for one replication", source)
    yield "boxes", _boxes(panels, results.replications, sorted(config.n))
    if len(rates):
        yield "rate", _rates(panels, rates)


def _beside(ours: pd.DataFrame, cells: pd.DataFrame, values: pd.Series) -> pd.DataFrame:
    theirs = cells[CELL_KEYS].assign(printed=values)
    return ours.drop(columns="printed").merge(theirs, on=CELL_KEYS, how="left")


def _keys(table: pd.DataFrame, source: str) -> list[Line2D]:
    keys = []
    if table["printed"].notna().any():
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
    figure, all_axes = panels.against_n(label, keys + _keys(table, source))
    sizes = np.unique(table["n"])
    for axes, rows in zip(all_axes, panels.split(_with_bars(table)), strict=True):
        if _is_blank(axes, rows):
            continue
        axes.set(xscale="log", yscale="log")
        for rank, series in rows.groupby("rank"):
            style = series_style(rank)
            n, value, low, high, theirs = series[["n", "value", "low", "high", "printed"]].T.values
            axes.plot(n, value, **style)
            axes.plot(*_strokes(n, low, high), color=style["color"], linewidth=0.8)
            axes.plot(n, theirs, **(style | _PRINTED))
        label_log_axis(axes, "y")
        ticks = _apart(sizes, 0.42 / (axes.get_position().width * figure.get_figwidth()))
        axes.set_xticks(ticks, map(str, ticks))
        axes.minorticks_off()
    return figure


def _strokes(at: Any, low: Any, high: Any) -> tuple[Any, Any]:
    """Many parallel strokes as one broken line, which is far quicker to draw than errorbar's."""
    return np.repeat(at, 3), np.column_stack([low, high, np.full(len(at), np.nan)]).ravel()


def _apart(sizes: Any, share: float) -> list[int]:
    """The sizes that keep this share of a logarithmic axis between their labels."""
    kept = [sizes[0]]
    for size in sizes[1:]:
        if np.log(size / kept[-1]) >= share * np.log(sizes[-1] / sizes[0]):
            kept.append(size)
    return kept


def _at_one_n(panels: Panels, table: pd.DataFrame, label: str, source: str) -> Figure:
    figure, all_axes = panels.in_rows(f"{label}, n = {table['n'].max()}", _keys(table, source))
    for axes, rows in zip(all_axes, panels.split(_with_bars(table)), strict=True):
        if _is_blank(axes, rows):
            continue
        axes.set_xscale("log")
        _draw_intervals(axes, rows["rank"], rows["value"], rows["low"], rows["high"])
        axes.plot(rows["printed"], rows["rank"], color="black", marker="o", **_PRINTED)
        label_log_axis(axes, "x")
    return figure


def _draw_intervals(axes: Axes, rank: Any, value: Any, low: Any, high: Any) -> None:
    axes.plot(*_strokes(rank.to_numpy(), low, high)[::-1], color=INK)
    axes.plot(value, rank, "o", color=INK)


def _is_blank(axes: Axes, rows: pd.DataFrame) -> bool:
    if rows.empty:
        axes.text(0.5, 0.5, "no results", ha="center", va="center", transform=axes.transAxes)
        axes.set_xticks([])
    return bool(rows.empty)


def _boxes(panels: Panels, replications: pd.DataFrame, sizes: list[int]) -> Figure:
    """Boxes at the smallest, the middle and the largest n."""
    sizes = sorted({sizes[0], sizes[len(sizes) // 2], sizes[-1]})
    shades = dict(zip(sizes, ["white", LIGHT, DARK][-len(sizes) :], strict=True))
    keys: list[Any] = [Patch(fc=shade, ec=INK, label=f"n = {n}") for n, shade in shades.items()]
    keys.append(Line2D([], [], color=INK, marker=".", label="5% to 95%; dots: extremes"))
    row_height = 0.1 + 0.09 * len(sizes) + 0.5 / len(panels.names)
    figure, all_axes = panels.in_rows("ISE of one replication", keys, row_height)
    usable = replications[(replications["ise"] > 0) & replications["n"].isin(sizes)]
    step = 0.84 / len(sizes)
    for axes, rows in zip(all_axes, panels.split(usable), strict=True):
        if _is_blank(axes, rows):
            continue
        axes.set_xscale("log")
        boxes = rows.groupby(["rank", "n"])["ise"].quantile([0, 0.05, 0.25, 0.5, 0.75, 0.95, 1])
        boxes = boxes.unstack()
        least, low, first, median, third, high, most = boxes.to_numpy().T
        rank, n = np.array(boxes.index.tolist()).T
        centre = rank + step * (np.searchsorted(sizes, n) - (len(sizes) - 1) / 2)
        below, above = centre - 0.38 * step, centre + 0.38 * step
        corners = np.array([[first, below], [third, below], [third, above], [first, above]])
        fills = [shades[size] for size in n]
        axes.plot(*_strokes(centre, low, high)[::-1], color=INK, linewidth=0.7, zorder=1)
        axes.add_collection(
            PolyCollection(list(corners.transpose(2, 0, 1)), fc=fills, ec=INK, lw=0.6, zorder=2)
        )
        axes.plot(*_strokes(median, below, above), color="black", zorder=3, solid_capstyle="butt")
        axes.plot([*least, *most], [*centre, *centre], ".", color=INK, ms=2.5)
        label_log_axis(axes, "x")
    return figure


def _rates(panels: Panels, rates: pd.DataFrame) -> Figure:
    keys = [
        Line2D([], [], color=INK, marker="o", label="fitted, with its 95% Monte Carlo interval"),
        Line2D([], [], label="theory: r = −2/3", **_THEORY),
    ]
    figure, all_axes = panels.in_rows("r in mean ISE ∝ nʳ", keys, 0.2 + 0.3 / len(panels.names))
    reach = _Z * rates["mcse"].fillna(0)
    rates = rates.assign(low=rates["rate"] - reach, high=rates["rate"] + reach)
    low, high = min(rates["low"].min(), THEORY), max(rates["high"].max(), THEORY + 0.1)
    for axes, rows in zip(all_axes, panels.split(rates), strict=True):
        if _is_blank(axes, rows):
            continue
        _draw_intervals(axes, rows["rank"], rows["rate"], rows["low"], rows["high"])
        axes.axvline(THEORY, **_THEORY)
        # The figures stand in a column of their own, right of every interval.
        axes.set_xlim(low - 0.08 * (high - low), high + 0.35 * (high - low))
        for rank, rate in zip(rows["rank"], rows["rate"], strict=True):
            figures = f"{rate:.2f}".replace("-", "−")
            axes.text(
                0.99, rank, figures, ha="right", va="center", transform=axes.get_yaxis_transform()
            )
        axes.locator_params(axis="x", nbins=4)
    return figure
