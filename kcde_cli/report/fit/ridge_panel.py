"""The panel that stacks the laws of y at several x: curves for densities, and bars for masses."""

import numpy as np
from matplotlib.axes import Axes

from kcde_cli.arrays import Floats
from kcde_cli.conditional.fit import ConditionalFit
from kcde_cli.data.variable import Variable
from kcde_cli.report.canvas import INK, series_style, short
from kcde_cli.report.fit import views
from kcde_cli.report.fit.ruler import Ruler

_MOST_BARS = 60  # more counts than this are drawn as an outline
_MOST_LABELS = 25
_MARGIN = 0.04
_TITLES = {
    "continuous": "Densities, at equal height",
    "count": "Mass functions, at equal height",
    "category": "Mass functions",
}
_BAR = np.array([[-0.4, -0.4, 0.4, 0.4], [0, 1, 1, 0]])  # the corners of one


def draw_ridges(
    axes: Axes,
    fit: ConditionalFit,
    x: Variable,
    xs: Floats,
    across: Ruler,
    shades: dict[float, str],
) -> None:
    """Draw a fit that is in codes. Categories stand at 0, 1, 2, …"""
    regions = {level: fit.hdr(level, xs) for level in shades}
    is_continuous, is_category = fit.y_type == "continuous", fit.y_type == "category"
    atoms = fit.law.atoms[: None if is_continuous else 0]
    height = 1.2 if len(xs) > 6 and is_continuous and not len(atoms) else 0.9
    # Categories share one scale, as their bars can be compared from one x to the next.
    tallest = np.nanmax(fit.pmf(fit.atoms, xs[:, None]), initial=0) if is_category else 0
    across = across if is_category else across.holding(_bulk(fit, xs))

    for row, at in enumerate(xs):
        layer = len(xs) - row  # the nearer ridge hides the one behind it
        if not len(regions[max(shades)][row]):
            axes.text(float(across.value(0.5)), row + 0.1, "undefined", ha="center", color="0.4")
            continue
        here = [regions[level][row] for level in shades]
        places, ys, heights = (_curve if is_continuous else _masses)(fit, at, across, here)
        # Beside atoms, the height of each part is its probability.
        chances = fit.pmf(atoms, at)
        curve = row + height * (1 - chances.sum()) * heights / (tallest or heights.max() or 1)
        axes.fill_between(places, row, curve, color="white", linewidth=0, zorder=layer)
        for region, shade in zip(here, shades.values(), strict=True):
            within = ((ys[:, None] >= region[:, 0]) & (ys[:, None] <= region[:, 1])).any(axis=1)
            axes.fill_between(places, row, curve, within.tolist(), color=shade, lw=0, zorder=layer)
        axes.plot(
            places, curve, color=INK, linewidth=0.8 if is_continuous else 0.5, zorder=layer + 0.5
        )
        colours = [series_style(k + 1)["color"] for k in range(len(atoms))]
        axes.vlines(atoms, row, row + height * chances, colours, lw=2.5, zorder=layer + 0.7)

    labelled = range(0, len(xs), 1 + len(xs) // _MOST_LABELS)
    marked = [views.exact(x, xs[row]) + "*" * bool(fit.caveat(xs[row])) for row in labelled]
    axes.set_yticks(labelled, marked)
    axes.set(ylim=(-0.15, len(xs) - 0.9 + height), ylabel=short(x.name))
    across.draw(axes, "x", _MARGIN, _MARGIN)
    if is_category:
        ticks = range(0, len(fit.atoms), 1 + len(fit.atoms) // _MOST_LABELS)
        labels = [short(across.variable.shown(fit.atoms[k]), 16, 1) for k in ticks]
        is_long = len(labels) * (1 + max(map(len, labels))) > 34
        axes.set_xticks(ticks, labels, rotation=90 * is_long)
    has_bars = (np.abs(across.place(atoms) - 0.5) <= 0.5 + _MARGIN).any()
    title = "Densities, and atoms as bars" if has_bars else _TITLES[fit.y_type]
    axes.set_title(title + "\n(* outside the data)" * any(label[-1] == "*" for label in marked))


def _bulk(fit: ConditionalFit, xs: Floats) -> Floats:
    """The ends of each law, which may lie beyond the data. The quartiles keep outliers off."""
    low, first, median, third, high = fit.quantile([0.01, 0.25, 0.5, 0.75, 0.99], xs[:, None]).T
    return np.array([low, high]).clip(median - 4 * (median - first), median + 4 * (third - median))


def _curve(
    fit: ConditionalFit, x: float, across: Ruler, regions: list[Floats]
) -> tuple[Floats, Floats, Floats]:
    """Places on the axis, their values of y, and the density for each length of the axis."""
    # A density far narrower than the axis needs points of its own.
    close = [np.linspace(1.5 * a - 0.5 * b, 1.5 * b - 0.5 * a, 61) for a, b in regions[0][:20]]
    everywhere = across.value(np.linspace(-_MARGIN, 1 + _MARGIN, 300))
    ys = np.unique(np.concatenate([everywhere, *close, *map(np.ravel, regions)]))
    ys = ys[(ys >= everywhere[0]) & (ys <= everywhere[-1])]
    heights = fit.pdf(ys, x) * (np.hypot(ys, across.knee) if across.knee else 1)
    # A density may have no limit at a bound, so the tip of a spike is cut.
    return ys, ys, heights.clip(0, np.sort(heights[np.isfinite(heights)])[-2] or np.inf)


def _masses(
    fit: ConditionalFit, x: float, across: Ruler, regions: list[Floats]
) -> tuple[Floats, Floats, Floats]:
    """The same for the corners of a bar at each value, or for an outline of many counts."""
    if fit.y_type == "category":
        ys, places = fit.atoms, np.arange(len(fit.atoms), dtype=float)
    else:
        steps = across.value(np.linspace(0, 1, 300)).round()
        ys = places = np.unique(np.concatenate([steps, *map(np.ravel, regions)]))
    heights = fit.pmf(ys, x) * (np.hypot(ys, across.knee) if across.knee else 1)
    if fit.y_type == "count" and across.high - across.low > _MOST_BARS:
        return np.add.outer(ys, [-0.5, 0.5]).ravel(), ys.repeat(2), heights.repeat(2)
    return np.add.outer(places, _BAR[0]).ravel(), ys.repeat(4), np.outer(heights, _BAR[1]).ravel()
