"""The figures of a study: error and time against n, box plots, and the rate of convergence."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from kcde_cli.report.canvas import DARK, INK, LIGHT, label_log_axis, series_style
from kcde_cli.report.study.panels import DOTTED, Panels, Scale, Z, bars_key, series_keys
from kcde_cli.report.study.sweep_figures import sweep_figures
from kcde_cli.results.records import CELL_KEYS, MeasureRecord, Printed, Results

_PRINTED: dict[str, Any] = {"linestyle": "", "mfc": "none", "ms": 7.5, "mew": 0.8}


def study_figures(
    results: Results, printed: Printed | None, rates: pd.DataFrame
) -> Iterator[tuple[str, Figure]]:
    """Each figure with its name. Only a study with `rates` has the figure of them."""
    config = results.manifest.config
    panels, summary, timings = Panels.of(config), results.summary, results.timings
    draw = _against_n if len(config.n) > 1 else _at_one_n
    source = f"open marks: as printed in {printed.title}" if printed else ""

    def of_measure(measure: MeasureRecord) -> Figure:
        means = summary[summary["quantity"] == measure.label]
        theirs = printed.values[[*CELL_KEYS, "quantity", "published"]] if printed else None
        return draw(panels, _beside(means, theirs), Scale.of(measure, means["value"]), source)

    ise, *further = config.recorded_measures
    yield "ise", of_measure(ise)
    times = timings.assign(value=timings["cpu_seconds"] / timings["replications"], mcse=np.nan)
    theirs = (
        printed.times.assign(published=printed.times["seconds"] / printed.m) if printed else None
    )
    yield "time", draw(panels, _beside(times, theirs), Scale("seconds for one replication"), source)
    yield "boxes", _boxes(panels, results.replications, sorted(config.n))
    if len(rates):
        yield "rate", _rates(panels, rates, results.manifest.x_columns)
    for measure in further:
        yield measure.label, of_measure(measure)
    yield from sweep_figures(results)


def _beside(ours: pd.DataFrame, theirs: pd.DataFrame | None) -> pd.DataFrame:
    return ours.assign(published=np.nan) if theirs is None else ours.merge(theirs, "left")


def _printed_key(table: pd.DataFrame, source: str) -> list[Line2D]:
    key = Line2D([], [], color="black", marker="o", label=source, **_PRINTED)
    return [key] if table["published"].notna().any() else []


def _against_n(panels: Panels, table: pd.DataFrame, scale: Scale, source: str) -> Figure:
    keys = series_keys(panels, table) + _printed_key(table, source)
    figure = panels.against("sample size n", scale.label, keys)
    for axes, rows in panels.split(figure, scale.with_bars(table)):
        axes.set_xscale("log")
        for rank, series in rows.groupby("rank"):
            style, n = series_style(rank), series["n"].to_numpy()
            axes.plot(n, series["value"].to_numpy(), **style)
            axes.vlines(n, series["low"], series["high"], color=style["color"], linewidth=0.8)
            axes.plot(n, series["published"].to_numpy(), **(style | _PRINTED))
        scale.apply(axes, "y")
        label_log_axis(axes, "x")
    return figure


def _at_one_n(panels: Panels, table: pd.DataFrame, scale: Scale, source: str) -> Figure:
    keys = _printed_key(table, source) + bars_key(table)
    figure = panels.in_rows(f"{scale.label}, n = {table['n'].max()}", keys)
    for axes, rows in panels.split(figure, scale.with_bars(table)):
        axes.hlines(rows["rank"], rows["low"], rows["high"], color=INK)
        axes.plot(rows["value"], rows["rank"], "o", color=INK)
        axes.plot(rows["published"], rows["rank"], color="black", marker="o", **_PRINTED)
        scale.apply(axes, "x")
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
        Line2D([], [], label=f"theory: r = {law}", **DOTTED),
    ]
    figure = panels.in_rows("r in mean ISE ∝ nʳ", keys, 0.2 + 0.3 / len(panels.names))
    reach = Z * rates["mcse"].fillna(0)
    rates = rates.assign(low=rates["rate"] - reach, high=rates["rate"] + reach, theory=theory)
    low, high = min(rates["low"].min(), theory.min()), max(rates["high"].max(), theory.max() + 0.1)
    for axes, rows in panels.split(figure, rates):
        axes.hlines(rows["rank"], rows["low"], rows["high"], color=INK)
        axes.plot(rows["rate"], rows["rank"], "o", color=INK)
        axes.axvline(rows["theory"].iloc[0], **DOTTED)
        # Leave room right of every interval, to print the rates there.
        axes.set_xlim(low - 0.08 * (high - low), high + 0.35 * (high - low))
        for rank, rate in zip(rows["rank"], rows["rate"], strict=True):
            figures = f"{rate:.2f}".replace("-", "−")
            axes.text(
                0.99, rank, figures, ha="right", va="center", transform=axes.get_yaxis_transform()
            )
        axes.locator_params(axis="x", nbins=4)
    return figure
