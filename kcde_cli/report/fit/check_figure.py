"""The picture of a check: the PIT of each selector, and its coverage along x."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from kcde_cli.arrays import Floats
from kcde_cli.conditional.checking.checkup import Checkup
from kcde_cli.conditional.checking.verdict import Event, centre_events, coverage_events
from kcde_cli.report.canvas import DARK, INK, LIGHT, WIDTH, series_style, short
from kcde_cli.report.fit.ruler import Ruler

_ACROSS = 3  # panels, at most
_MOST_COLUMNS, _MOST_GROUPS = 6, 8
_ROWS_A_BAR, _FEWEST_BARS, _MOST_BARS = 30, 5, 20
_CHANCE = 0.95  # of the values of a right fit lie within the shading


def check_figure(checkup: Checkup, table: pd.DataFrame, figure: Figure | None = None) -> Figure:
    """Draw on an empty figure, or a new one. Of many x, it shows those that stray most."""
    outcomes = table["verdict"][checkup.selectors].to_dict()
    events = {
        name: [_wide_coverage(checkup, name), centre_events(checkup, name)[0]] for name in outcomes
    }
    columns = range(len(checkup.data.variables) - 1)
    strays = [_stray(checkup, k, [e for two in events.values() for e in two]) for k in columns]
    shown = [int(k) for k in np.sort(np.argsort(strays)[-_MOST_COLUMNS:]) if strays[k] >= 0]
    lines = [-(-count // _ACROSS) for count in (len(outcomes), len(shown))]
    heights = [1.9 * lines[0], 3.5 * lines[1]]
    figure = figure or Figure(layout="constrained")
    figure.set_size_inches(WIDTH, sum(heights))
    parts = figure.add_gridspec(2, 1, height_ratios=heights)
    top, bottom = figure.add_subfigure(parts[0]), figure.add_subfigure(parts[1])

    for place, (name, outcome) in enumerate(outcomes.items()):
        axes = top.add_subplot(lines[0], -(-len(outcomes) // lines[0]), place + 1)
        _draw_pit(axes, checkup, name)
        axes.set_title(f"{short(name, 20, 1)}: {outcome}")
    top.supxlabel(
        "the probability of the labels that were likelier than the true one"
        if len(checkup.labels)
        else "PIT: the predicted probability of a lower y, randomised at ties",
        size="medium",
    )
    grid = bottom.add_gridspec(2 * lines[1], -(-len(shown) // lines[1]))
    for place, column in enumerate(shown):
        line, across = divmod(place, grid.ncols)
        for k in range(2):
            axes = bottom.add_subplot(grid[2 * line + k, across])
            _draw_along(axes, checkup, column, {name: two[k] for name, two in events.items()})
            if across:
                axes.set_ylabel("")
            if not k:
                axes.set_xlabel("")
                axes.tick_params(labelbottom=False)
                axes.xaxis.get_offset_text().set_visible(False)
    handles, names = axes.get_legend_handles_labels()
    bottom.legend(handles, names, loc="outside lower center", ncols=min(len(names), 4))
    return figure


def _wide_coverage(checkup: Checkup, name: str) -> Event:
    events = coverage_events(checkup, name)
    return events.get("interval_90", events["region_90"])


def _stray(checkup: Checkup, column: int, events: list[Event]) -> float:
    averager, groups = checkup.averager, checkup.groups(column, _MOST_GROUPS)
    gaps = [
        averager.mean(e.happened - e.expected, g.rows) ** 2 * averager.size(g.rows)
        for e in events
        for g in groups
    ]
    return max(gaps, default=-1)  # a column may be missing in all the tested rows


def _by_chance(p: Floats | float, size: Floats | float) -> Floats:
    """2 × k: the range of a share that has the probability p, among so many rows."""
    from scipy.stats import binom

    rows = np.maximum(np.round(size), 1)
    return np.asarray(binom.interval(_CHANCE, rows, np.clip(p, 0, 1)) / rows)


def _draw_pit(axes: Axes, checkup: Checkup, name: str) -> None:
    scores, averager = checkup.scores[name], checkup.averager
    values = (scores.region if len(checkup.labels) else scores.pit).clip(0, 1)
    bars = int(np.clip(len(values) // _ROWS_A_BAR, _FEWEST_BARS, _MOST_BARS))
    heights, edges = np.histogram(values, bars, (0, 1), weights=averager.weights, density=True)
    size = averager.size() / averager.inflation(values < edges[1])
    axes.stairs(heights, edges, fill=True, color=DARK)
    axes.axhline(1, color=INK, linewidth=0.8)
    for end in bars * _by_chance(1 / bars, size):
        axes.axhline(end, color=INK, linewidth=0.6, linestyle=":")
    axes.set(xlim=(0, 1), ylim=(0, max(1.5, axes.get_ylim()[1])))
    if axes.get_subplotspec().is_first_col():  # type: ignore[union-attr]
        axes.set_ylabel("density (flat if right)")


def _draw_along(axes: Axes, checkup: Checkup, column: int, events: dict[str, Event]) -> None:
    """How far the share of rows in each group is from the probability that each fit gave it."""
    variable, averager = checkup.data.variables[column], checkup.averager
    groups, first = checkup.groups(column, _MOST_GROUPS), next(iter(events.values()))
    values = checkup.data.values[checkup.rows, column]
    at = np.array([k if variable.levels else g.place for k, g in enumerate(groups)], dtype=float)
    sizes = np.array([averager.size(g.rows) for g in groups])
    sizes /= averager.inflation(first.happened - first.expected)
    expected = np.array([averager.mean(first.expected, g.rows) for g in groups])
    varies = bool(np.ptp(first.expected))  # as a label's probability does; the excess is then shown
    shift = expected * varies
    low, high = _by_chance(expected, sizes) - shift
    ends = np.array([values[group.rows].max() for group in groups])
    starts = np.array([values[group.rows].min() for group in groups])
    edges = np.r_[starts[:1], (ends[:-1] + starts[1:]) / 2, ends[-1:]]
    edges = np.arange(len(at) + 1) - 0.5 if variable.levels else edges
    axes.use_sticky_edges = False
    axes.stairs(high, edges, baseline=low, fill=True, color=LIGHT, label="95% range if right")
    axes.axhline(0 if varies else first.expected[0], color=INK, linewidth=0.6)
    for place, (name, event) in enumerate(events.items()):
        shares = [averager.mean(event.happened - event.expected * varies, g.rows) for g in groups]
        style = series_style(place)
        if variable.kind == "category":
            style["linestyle"] = ""
        axes.plot(at, shares, label=short(name, 20, 1), **style)
    if variable.levels:
        labels = [short(variable.shown(g.place), 10, 1) for g in groups]
        axes.set_xticks(at, labels, rotation=90 * (sum(map(len, labels)) > 20))
        axes.set(xlabel=short(variable.name), xlim=(-0.6, len(at) - 0.4))
    elif len(groups) > 1:
        Ruler.of(variable, values[~np.isnan(values)]).holding(at).draw(axes, "x", 0.03, 0.03)
    else:
        axes.set_xlabel(short(variable.name))
    axes.yaxis.set_major_formatter(
        FuncFormatter(lambda share, _: f"{round(100 * share, 6) + 0:g}%")
    )
    axes.set_ylabel(short(f"{'excess of ' * varies}rows that {first.words}", 20, 3))
