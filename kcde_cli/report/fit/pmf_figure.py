"""The picture of a fitted mass function: the estimate beside the observed frequencies."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from kcde_cli.arrays import Floats
from kcde_cli.discrete.fit import MassFit
from kcde_cli.report.canvas import DARK, INK, LIGHT, WIDTH, label_log_axis, short
from kcde_cli.report.fit import views

_MOST_MARGINS = 12
_MOST_LEVELS = 24
_MOST_BINS = 60
_SLANTED: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}


@dataclass(frozen=True)
class Bins:
    """The part of a column that is drawn: some of its levels, or counts in equal runs."""

    name: str
    edges: Floats
    levels: list[Any] | None = None

    @property
    def width(self) -> float:
        return float(self.edges[1] - self.edges[0])

    def positions(self, table: pd.DataFrame) -> Any:
        """Where each cell lies on the axis; a level that is not drawn lies off it."""
        values = table.index.get_level_values(self.name)
        return (
            values.to_numpy() if self.levels is None else pd.Index(self.levels).get_indexer(values)
        )

    def label(self, axis: Axis, inches: float) -> None:
        """Name the column and its values on an axis of this length."""
        runs = f"\n(in bins of {self.width:,.0f})" if self.width > 1 else ""
        axis.set_label_text(short(self.name, int(16 * inches)) + runs)
        if self.levels is None:
            digits = len(f"{self.edges[-1]:.0f}")
            ticks = max(3, int(inches / (0.15 + 0.08 * digits)))
            axis.set_major_locator(MaxNLocator(ticks, integer=True, steps=[1, 2, 5, 10]))
            return
        names = [short(level, 16, 1) for level in self.levels]
        room = inches / len(names)
        turned = axis.axis_name == "x" and 0.08 * max(map(len, names)) > room  # type: ignore[attr-defined]
        size = min(8.5, 62 * room)
        axis.set_ticks(range(len(names)), names, fontsize=size, **(_SLANTED if turned else {}))


def pmf_figure(fit: MassFit, cells: pd.DataFrame, confidence: float | None = None) -> Figure:
    """Each column's margin. Two columns also get maps of their cells, and more a scatter plot."""
    margins = {name: fit.marginal(name, level=confidence) for name in fit.columns[:_MOST_MARGINS]}
    bins = [_bins(fit, name, margin) for name, margin in margins.items()]
    mapped = len(bins) == 2 and cells.attrs["complete"]
    count = len(bins) + (2 if mapped else len(bins) > 1)
    across = 1 if count == 1 else 2 if count <= 4 else 3
    down = math.ceil(count / across)
    figure = Figure(
        figsize=(WIDTH, 0.3 + down * {1: 3.2, 2: 2.7, 3: 2}[across]), layout="constrained"
    )
    panels = [figure.add_subplot(down, across, place + 1) for place in range(count)]
    inches = 0.72 * WIDTH / across

    if mapped:
        _draw_maps(panels[:2], cells, bins, inches)
    elif len(bins) > 1:
        _draw_cells(panels[-1], cells)
    for axes, margin, column in zip(panels[2 * mapped :], margins.values(), bins, strict=False):
        _draw_margin(axes, margin, column, fit.n)
        column.label(axes.xaxis, inches)
    keys = [
        Patch(facecolor=LIGHT, edgecolor=DARK, label="observed"),
        Line2D([], [], color=INK, marker="o", linestyle="", label="estimate"),
    ]
    interval = f"{100 * (confidence or 0):g}% confidence interval"
    if any(len(axes.collections) for axes in panels[2 * mapped :]):
        keys.append(Line2D([], [], color=INK, marker="|", ms=9, ls="", label=interval))
    cut = f"The first {len(bins)} of {len(fit.columns)} columns" * (len(bins) < len(fit.columns))
    figure.legend(handles=keys, loc="outside lower center", ncols=3, title=cut)
    return figure


def _bins(fit: MassFit, name: str, margin: pd.DataFrame) -> Bins:
    if name in fit.levels:
        commonest = np.argsort(-margin["observed"].to_numpy(), kind="stable")[:_MOST_LEVELS]
        levels = margin.index[np.sort(commonest)].tolist()
        return Bins(name, np.arange(len(levels) + 1, dtype=np.float64) - 0.5, levels)
    # Both the data, less far outliers, and the tails of the estimate near them.
    seen = margin[margin["count"] > 0]
    size = min(fit.n, 100_000)
    ranks = seen["count"].cumsum().searchsorted(np.linspace(1, seen["count"].sum(), size))
    low, high = views.frame(seen.index.to_numpy(float)[ranks], slack=20)
    reach = 3 + (high - low) / 4
    tails = np.clip(fit.quantile([0.002, 0.998], name), low - reach, high + reach)
    low, high = math.floor(min(low, tails[0])), math.ceil(max(high, tails[1]))
    width = math.ceil((high - low + 1) / _MOST_BINS)
    return Bins(name, low - 0.5 + width * np.arange(math.ceil((high - low + 1) / width) + 1))


def _draw_margin(axes: Axes, margin: pd.DataFrame, bins: Bins, n: int) -> None:
    positions = bins.positions(margin)
    counts, observed, estimate, listed = (
        np.histogram(positions, bins.edges, weights=weights)[0].astype(float)
        for weights in [margin["count"], margin["observed"], margin["estimate"], None]
    )
    if not margin.attrs["complete"]:  # the cells listed stand for their bin
        estimate = np.where(listed > 0, estimate * bins.width / np.maximum(listed, 1), np.nan)
    centres = bins.edges[:-1] + bins.width / 2
    axes.bar(centres, observed, 0.8 * bins.width, color=LIGHT, edgecolor=DARK, linewidth=0.5)
    joined = 0.6 if bins.levels is None else 0
    size = 4 if len(centres) <= 25 else 2.5
    axes.plot(centres, estimate, "o-", color=INK, linewidth=joined, markersize=size)
    if "low" in margin and bins.width == 1:  # the ends of intervals do not add up over a bin
        drawn = (positions > bins.edges[0]) & (positions < bins.edges[-1])
        axes.vlines(positions[drawn], margin["low"][drawn], margin["high"][drawn], INK, lw=0.8)
    axes.set_ylabel("probability")
    axes.set_ylim(bottom=0)
    if unseen := n - int(counts.sum()):
        axes.set_title(f"({unseen:,} of {n:,} not on this axis)", fontsize=7.5)


def _draw_maps(panels: list[Axes], cells: pd.DataFrame, bins: list[Bins], inches: float) -> None:
    first, second = bins
    positions = [column.positions(cells) for column in bins]
    maps = {
        kind: np.histogram2d(*positions, [first.edges, second.edges], weights=cells[kind])[0]  # type: ignore[call-overload]
        for kind in ("observed", "estimate")
    }
    # On a square-root scale, the rare cells where the two differ most stay visible.
    scale = PowerNorm(0.5, 0, max(shares.max() for shares in maps.values()))
    for axes, (kind, shares) in zip(panels, maps.items(), strict=True):
        mesh = axes.pcolormesh(
            first.edges, second.edges, shares.T, cmap="bone_r", norm=scale, rasterized=True
        )
        axes.set_title(kind.capitalize())
        axes.spines[:].set_visible(True)
        first.label(axes.xaxis, inches)
        second.label(axes.yaxis, 0.8 * inches)
    axes.figure.colorbar(mesh, ax=axes, label="probability")


def _draw_cells(axes: Axes, cells: pd.DataFrame) -> None:
    seen = cells[(cells["count"] > 0) & (cells["estimate"] > 0)]
    seen = seen[:: 1 + len(seen) // 4000]
    axes.set(xscale="log", yscale="log", xlabel="observed", ylabel="estimate")
    axes.plot(seen["observed"], seen["estimate"], "o", color=INK, ms=2.5, mew=0, alpha=0.5)
    ends = [seen["observed"].min() / 2, seen["observed"].max() * 2]
    axes.plot(ends, ends, color="0.4", linestyle=":")
    axes.set_title("Observed cells, jointly")
    label_log_axis(axes, "x")
    label_log_axis(axes, "y")
