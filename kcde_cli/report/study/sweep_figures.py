"""A measure against an option that the config sweeps."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from kcde_cli.report.canvas import label_log_axis, series_style, short_apart
from kcde_cli.report.study.panels import Panels, Scale, series_keys
from kcde_cli.results.records import CELL_KEYS, PartRecord, Results, swept_label

_MOST_PANELS = 24  # beyond these, only the largest n is drawn
_LOG_SPAN = 10  # values that differ by this factor get a logarithmic axis
_DODGE = 0.3  # of the gap between two named values, over which the series are spread


def sweep_figures(results: Results) -> Iterator[tuple[str, Figure]]:
    """For each swept option, a figure of each measure, with its name."""
    config = results.manifest.config
    axes = zip(CELL_KEYS, (config.models, config.kernels, config.selectors), strict=False)
    for axis, parts in axes:
        for option in dict.fromkeys(option for part in parts for option in part.sweep):
            for measure in config.measures:
                rows = results.summary[results.summary["quantity"] == measure.label]
                scale = Scale.of(measure, rows["value"])
                yield (
                    f"{measure.label} by {option}",
                    _figure(results, rows, axis, parts, option, scale),
                )


def _figure(
    results: Results,
    rows: pd.DataFrame,
    axis: str,
    parts: list[PartRecord],
    option: str,
    scale: Scale,
) -> Figure:
    """A series for each selector. One that is not swept, beside one that is, is a level line."""
    config = results.manifest.config
    settings = {part.label: part.sweep.get(option) for part in parts}
    rest = {
        part.label: swept_label(part.stem, {k: v for k, v in part.sweep.items() if k != option})
        for part in parts
        if axis == "selector" or option in part.sweep
    }
    unswept = {label for label in rest if settings[label] is None}
    # `bayes` may stand beside a sweep of `bayes`, and the two are different series.
    rest |= {k: f"{v} by {option}" for k, v in rest.items() if v in unswept and k not in unswept}
    labels = config.axes | {axis: list(dict.fromkeys(rest.values()))}
    keys = list(product(labels["model"], labels["kernel"], (f"n = {n}" for n in config.n)))
    if len(keys) > _MOST_PANELS:
        keys = [key for key in keys if key[2] == f"n = {max(config.n)}"]
    rows = rows.assign(setting=rows[axis].map(settings), size="n = " + rows["n"].astype(str))
    rows = rows.assign(**{axis: rows[axis].map(rest)})
    series = {label: label for label in labels["selector"]}
    panels = Panels("selector", series, ["model", "kernel", "size"], keys)
    figure = panels.against(option, scale.label, series_keys(panels, rows))
    values = list(dict.fromkeys(filter(None, settings.values())))
    numbers = pd.to_numeric(pd.Series(values), errors="coerce").to_numpy(float)
    is_named = not np.isfinite(numbers).all()
    places = dict(zip(values, np.arange(len(values)) if is_named else numbers, strict=True))
    for panel, found in panels.split(figure, scale.with_bars(rows)):
        for rank, one in found.assign(x=found["setting"].map(places)).groupby("rank"):
            style, one = series_style(rank), one.sort_values("x")
            if one["x"].isna().all():
                panel.axhline(one["value"].iloc[0], **series_style(rank, marker=""))
                panel.axhspan(*one[["low", "high"]].iloc[0], color=style["color"], alpha=0.08, lw=0)
                continue
            x = one["x"] + is_named * _DODGE * ((rank + 0.5) / len(series) - 0.5)
            panel.plot(x, one["value"], **style)
            panel.vlines(x, one["low"], one["high"], color=style["color"], linewidth=0.8)
        scale.apply(panel, "y")
        _label_values(panel, values, None if is_named else numbers, panels.letters)
    return figure


def _label_values(axes: Axes, values: list[str], numbers: np.ndarray | None, letters: int) -> None:
    if numbers is None:
        axes.set_xticks(range(len(values)), short_apart(values, max(letters // len(values) + 3, 6)))
        axes.set_xlim(-0.5, len(values) - 0.5)
        axes.tick_params(axis="x", labelsize=7)
    elif numbers.max() >= _LOG_SPAN * numbers.min() > 0:
        axes.set_xscale("log")
        label_log_axis(axes, "x")
