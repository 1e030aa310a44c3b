"""The picture of a conditional fit: regions, stacked densities, and how (a, b) was chosen."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from kcde_cli import progress
from kcde_cli.arrays import Floats, generator
from kcde_cli.conditional.fit import ConditionalFit
from kcde_cli.report.canvas import DARK, INK, LIGHT, WIDTH, short
from kcde_cli.report.fit import views
from kcde_cli.report.fit.selection_figure import draw_chain, draw_surface

_MOST_POINTS = 4000  # more would hide the regions
_RIDGES = 12


def fit_figure(
    fit: ConditionalFit, names: tuple[str, str], level: float, at: Sequence[float]
) -> Figure:
    """All the panels that the fit has evidence for. The densities are at `at`, if it is given."""
    chain, surface = fit.selection.chain, fit.selection.surface
    if chain is not None:
        panels = [["regions", "ridges"], ["a", "posterior"], ["b", "posterior"]]
        heights = [3.4, 1.2, 1.2]
    elif surface is not None:
        panels, heights = [["regions", "ridges"], ["surface", "ridges"]], [3.4, 2.4]
    else:
        panels, heights = [["regions", "ridges"]], [3.6]
    figure = Figure(figsize=(WIDTH, sum(heights)), layout="constrained")
    axes = figure.subplot_mosaic(panels, height_ratios=heights, width_ratios=[1.15, 1])  # type: ignore[arg-type]

    shades = dict(zip(sorted({level, 0.5}, reverse=True), [LIGHT, DARK], strict=False))
    _draw_regions(axes["regions"], fit, shades)
    axes["regions"].set(xlabel=short(names[0]), ylabel=short(names[1]))
    xs = np.unique(at) if len(at) else views.evenly_spread(fit.x, fit.bandwidth[0], _RIDGES)
    _draw_ridges(axes["ridges"], fit, xs, shades)
    axes["ridges"].set(xlabel=short(names[1]), ylabel=short(names[0]))
    if chain is not None:
        draw_chain(axes["a"], axes["b"], axes["posterior"], chain, fit.bandwidth, names)
    elif surface is not None:
        draw_surface(axes["surface"], surface, fit.bandwidth, names)
    return figure


def _draw_regions(axes: Axes, fit: ConditionalFit, shades: dict[float, str]) -> None:
    (left, right), (bottom, top) = views.frame(fit.x), views.frame(fit.y)
    # Each column may cost a pass over the rows, so a large sample gets fewer.
    xs = np.linspace(left, right, int(np.clip(30_000_000 // fit.n, 50, 140)))
    half_step = (xs[1] - xs[0]) / 2
    # Far from every row, a Gaussian kernel still gives an estimate, but not one worth drawing.
    reach = np.clip(3 * fit.bandwidth[0], 2 * half_step, (right - left) / 8)
    near = np.abs(views.nearest(fit.x, xs) - xs) <= reach
    shown = []
    for level, shade in shades.items():
        found = _regions(fit, level, xs[near])
        regions = [next(found) if is_near else np.empty((0, 2)) for is_near in near]
        shown += regions
        _fill_bands(axes, xs, regions, half_step, shade)

    inside = np.flatnonzero((fit.x >= left) & (fit.x <= right) & (fit.y >= bottom) & (fit.y <= top))
    drawn = generator(None).permutation(inside)[:_MOST_POINTS]
    size = float(np.clip(45 / np.sqrt(len(drawn)), 1.1, 3))
    axes.plot(fit.x[drawn], fit.y[drawn], "o", color="black", ms=size, mew=0, alpha=0.55)
    median = np.full(len(xs), np.nan)
    median[near] = fit.quantile(0.5, xs[near])
    (line,) = axes.plot(xs, median, color=INK, label="median")

    low, high = _y_range(fit, shown)
    axes.set_ylim(low - 0.03 * (high - low), high + 0.14 * (high - low))  # room for the legend
    axes.set_title("Data and highest-density regions" + _left_out(fit.n, len(inside), len(drawn)))
    keys = [Patch(color=shade, label=f"{100 * level:g}%") for level, shade in shades.items()]
    axes.legend(handles=[*keys, line], loc="upper left", ncols=3, borderaxespad=0.1)
    _space_ticks(axes)


def _regions(fit: ConditionalFit, level: float, xs: Floats) -> Iterator[Floats]:
    for start in range(0, len(xs), 10):
        progress.step()
        yield from fit.hdr(level, xs[start : start + 10])


def _y_range(fit: ConditionalFit, regions: list[Floats]) -> tuple[float, float]:
    """The frame of the data, widened by the regions that reach into it."""
    bottom, top = views.frame(fit.y)
    intervals = np.concatenate([[[bottom, top]], *regions])
    touching = intervals[(intervals[:, 0] <= top) & (intervals[:, 1] >= bottom)]
    margin = max(0.25 * (top - bottom), 3 * fit.bandwidth[1])
    return max(touching.min(), bottom - margin), min(touching.max(), top + margin)


def _space_ticks(axes: Axes) -> None:
    """Fewer ticks along the bottom when their labels are long."""
    low, high = axes.get_xlim()
    digits = np.log10(max(abs(low), abs(high), 1) / min((high - low) / 6, 1))
    axes.locator_params(axis="x", nbins=6 if digits < 3 else 4 if digits < 6 else 2)


def _left_out(rows: int, inside: int, drawn: int) -> str:
    remarks = [f"{drawn:,} of {rows:,} rows drawn"] if drawn < inside else []
    if inside < rows:
        remarks.append(f"{rows - inside:,} off the axes")
    return f"\n({'; '.join(remarks)})" if remarks else ""


def _fill_bands(
    axes: Axes, xs: Floats, regions: list[Floats], half_step: float, shade: str
) -> None:
    """Join the intervals of neighbouring columns for as long as they continue each other."""
    breaks = [not _continues(*pair) for pair in pairwise(regions)]
    for run in np.split(np.arange(len(xs)), np.flatnonzero(breaks) + 1):
        along = np.concatenate([[xs[run[0]] - half_step], xs[run], [xs[run[-1]] + half_step]])
        intervals = np.array([regions[column] for column in [run[0], *run, run[-1]]])
        for band in range(intervals.shape[1]):
            axes.fill_between(along, *intervals[:, band].T, color=shade, linewidth=0.3)


def _continues(left: Floats, right: Floats) -> bool:
    if len(left) != len(right):
        return False
    # If none overlaps its neighbour, they are thin and steep; if only some do, one has been born.
    overlaps = np.maximum(left[:, 0], right[:, 0]) <= np.minimum(left[:, 1], right[:, 1])
    return bool(overlaps.all() or not overlaps.any())


def _draw_ridges(axes: Axes, fit: ConditionalFit, xs: Floats, shades: dict[float, str]) -> None:
    regions = {level: fit.hdr(level, xs) for level in shades}
    low, high = _y_range(fit, regions[max(shades)])
    everywhere = np.linspace(low - 0.06 * (high - low), high + 0.06 * (high - low), 300)
    height = 1.2 if len(xs) > 6 else 0.9

    for row, x in enumerate(xs):
        layer = len(xs) - row  # the nearer ridge hides the one behind it
        widest = regions[max(shades)][row]
        if not len(widest):
            axes.text((low + high) / 2, row + 0.1, "undefined", ha="center", color="0.4")
            continue
        # A density far narrower than the axis needs points of its own.
        close = [np.linspace(1.5 * a - 0.5 * b, 1.5 * b - 0.5 * a, 61) for a, b in widest[:20]]
        edges = [regions[level][row].ravel() for level in shades]
        ys = np.unique(np.concatenate([everywhere, *close, *edges]))
        density = fit.pdf(ys, x)
        curve = row + height * density / density.max()
        axes.fill_between(ys, row, curve, color="white", linewidth=0, zorder=layer)
        for level, shade in shades.items():
            start, stop = regions[level][row].T
            within = ((ys[:, None] >= start) & (ys[:, None] <= stop)).any(axis=1)
            axes.fill_between(ys, row, curve, within.tolist(), color=shade, lw=0, zorder=layer)
        axes.plot(ys, curve, color=INK, linewidth=0.8, zorder=layer + 0.5)

    labelled = range(0, len(xs), 1 + len(xs) // 25)
    axes.set_yticks(labelled, [f"{xs[row]:.12g}" for row in labelled])
    axes.set(xlim=everywhere[[0, -1]], ylim=(-0.15, len(xs) - 0.9 + height))
    axes.set_title("Densities, at equal height")
    _space_ticks(axes)
