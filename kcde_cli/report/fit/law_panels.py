"""Panels that show whole laws of y: a few on one scale, many in a stack, or all as a surface."""

from dataclasses import replace

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm

from kcde_cli.arrays import Floats
from kcde_cli.conditional.fit import ConditionalFit
from kcde_cli.report.canvas import INK, series_style, short
from kcde_cli.report.fit import views
from kcde_cli.report.fit.captions import Caption
from kcde_cli.report.fit.places import Place, across_column
from kcde_cli.report.fit.ruler import Ruler
from kcde_cli.report.fit.section import Section

_RIDGES, _SLICES = 12, 5  # by default
_MOST_BARS = 60  # more counts than this are drawn as an outline
_MOST_MARKS = 30  # likewise in a slice, as a curve
_MOST_LABELS = 25
_MARGIN = 0.04
_TAIL, _REACH = 0.005, 6  # a law is drawn to this quantile, or so many times as far as its quartile
_BULK = (0.025, 0.975)  # the quantiles that a surface shows at least
_CELLS = 150  # of a surface, along y
_BRIGHTEST = 0.995  # the quantile of a surface's cells at which its colours end
_TITLES = {
    "continuous": "Densities, at equal height",
    "count": "Mass functions, at equal height",
    "category": "Mass functions",
}
_BAR = np.array([[-0.4, -0.4, 0.4, 0.4], [0, 1, 1, 0]])  # the corners of one


def draw_slices(axes: Axes, section: Section) -> Caption:
    """The laws at a few x, on a common scale of density or probability."""
    fit, confidence = section.fit, section.asked.confidence
    default = across_column(fit, section.column)[:_SLICES]
    rows, names = section.spread(default)
    if section.varies_alone(section.places or default):
        names = [f"{short(section.along.variable.name, 20, 1)} = {name}" for name in names]
    across, is_smooth = section.across, fit.y_type == "continuous"
    if fit.y_type == "count" and not section.y_style.scale:  # bent, it would crowd the marks
        across = replace(across, knee=0)
    ends = _ends(section, rows)
    # Beside a large atom, the quartiles do not show how far the rest of the law reaches.
    across = across.holding(ends) if is_smooth and len(fit.law.atoms) else across.spanning(ends)
    if fit.y_type == "count":
        across = across.holding(np.array([across.low - 0.45, across.high + 0.45]))
    atoms = fit.law.atoms[: None if is_smooth else 0]
    keys: list[Artist] = []
    for place, (row, name) in enumerate(zip(rows, names, strict=True)):
        at, style = views.new_rows(row), series_style(place)
        regions = [_regions(fit, section.asked.level, row)] if is_smooth else []
        positions, ys = _points(fit, across, *regions)
        arguments = views.y_values(fit, ys), at
        curves = [fit.pdf(*arguments)]
        curves += fit.bands("pdf", *arguments, level=confidence) if confidence else []
        curves = [_without_spike(one * _stretch(fit, across, ys), is_smooth) for one in curves]
        chances = zip(atoms[:2], fit.pmf(atoms[:2], at), strict=True)
        label = short(name, 40, 1) + "".join(f"; P({v:g}) = {p:.2f}" for v, p in chances)
        if is_smooth or len(ys) > _MOST_MARKS:
            keys += axes.plot(positions, curves[0], label=label, **series_style(place, marker=""))
            if confidence:
                axes.fill_between(positions, *curves[1:], color=style["color"], alpha=0.2, lw=0)
            continue
        # Side by side, so that the marks at one value do not hide each other.
        width = 0.8 / len(rows)
        positions = positions + width * (place + 0.5) - 0.4
        keys.append(axes.bar(positions, curves[0], width, color=style["color"])[0])
        keys[-1].set_label(label)
        if confidence:
            axes.vlines(positions, *curves[1:], color="0.6", lw=0.8)
    across.draw(axes, "x", _MARGIN, _MARGIN)
    axes.set(ylabel=_height(fit, across), ylim=(0, None))
    title = "Densities" if is_smooth else "Mass functions"
    return Caption(title + ", without the atoms" * bool(len(atoms)), _marks(names), keys)


def draw_stack(axes: Axes, section: Section) -> Caption:
    """Laws one behind another, shaded by their highest-density regions; atoms are bars."""
    fit, k, along, shades = section.fit, section.column, section.along, section.shades
    default = across_column(fit, k)
    if not along.labels:
        xs = views.rounded(along.spread(views.seen(fit, k), _RIDGES), fit, k)
        default = [Place({k: x}) for x in xs.tolist()]
    rows, names = section.spread(default)
    is_alone = section.varies_alone(section.places or default)
    order = np.unique(rows[:, k], return_index=True)[1] if is_alone else np.arange(len(rows))
    rows, names = rows[order], [names[row] for row in order]

    is_smooth, across = fit.y_type == "continuous", section.across.holding(_ends(section, rows))
    atoms = fit.law.atoms[: None if is_smooth else 0]
    height = 1.2 if len(rows) > 6 and is_smooth and not len(atoms) else 0.9
    tallest = 0  # categories share one scale, as their bars can be compared from one x to the next
    if across.labels:
        tallest = np.nanmax(fit.pmf(fit.atoms, views.new_rows(rows[:, None])), initial=0)
    for base, row in enumerate(rows):
        layer, at = len(rows) - base, views.new_rows(row)  # the nearer ridge hides the one behind
        regions = [_regions(fit, level, row) for level in shades]
        if not len(regions[0]):
            axes.text(float(across.value(0.5)), base + 0.1, "undefined", ha="center", color="0.4")
            continue
        places, ys = _points(fit, across, *regions)
        heights = fit.pdf(views.y_values(fit, ys), at) * across.stretch(ys)
        heights = _without_spike(heights, is_smooth)
        if not is_smooth:
            places, ys, heights = _bars(places, ys, heights, across)
        # Beside atoms, the height of each part is its probability.
        chances = fit.pmf(atoms, at) if len(atoms) else atoms
        curve = base + height * (1 - chances.sum()) * heights / (tallest or heights.max() or 1)
        axes.fill_between(places, base, curve, color="white", linewidth=0, zorder=layer)
        for region, shade in zip(regions, shades.values(), strict=True):
            within = ((ys[:, None] >= region[:, 0]) & (ys[:, None] <= region[:, 1])).any(axis=1)
            axes.fill_between(places, base, curve, within.tolist(), color=shade, lw=0, zorder=layer)
        axes.plot(places, curve, color=INK, linewidth=0.8 if is_smooth else 0.5, zorder=layer + 0.5)
        colours = [series_style(atom + 1)["color"] for atom in range(len(atoms))]
        axes.vlines(atoms, base, base + height * chances, colours, lw=2.5, zorder=layer + 0.7)

    labelled = range(0, len(rows), 1 + len(rows) // _MOST_LABELS)
    axes.set_yticks(labelled, [short(names[row], 20, 3) for row in labelled])
    axes.set(ylim=(-0.15, len(rows) - 0.9 + height), ylabel=along.name * is_alone)
    across.draw(axes, "x", _MARGIN, _MARGIN)
    has_bars = (np.abs(across.place(atoms) - 0.5) <= 0.5 + _MARGIN).any()
    title = "Densities, and atoms as bars" if has_bars else _TITLES[fit.y_type]
    return Caption(title, _marks(names))


def draw_surface(axes: Axes, section: Section) -> Caption:
    """The density or the mass function at every x, as colour."""
    fit, across = section.fit, section.across
    is_smooth = fit.y_type == "continuous"
    if not across.labels:
        across = section.widened(fit.quantile(_BULK, section.at(section.near[:, None])))
    if is_smooth or (not across.labels and across.high - across.low > _CELLS):
        edges = across.value(np.linspace(-0.03, 1.03, _CELLS + 1))
        ys = (edges[1:] + edges[:-1]) / 2
        ys = ys if is_smooth else ys.round()
    else:
        positions, ys = _points(fit, across)
        edges = np.append(positions - 0.5, positions[-1] + 0.5)
        across = across.holding(edges)
    heights = fit.pdf(views.y_values(fit, ys), section.at(section.near[:, None]))
    heights *= _stretch(fit, across, ys)
    xs = np.append(section.sides[:, 0], section.sides[-1, 1])
    if section.is_few:  # a strip at each value, and nothing between the strips
        xs, heights = section.sides.ravel(), heights.repeat(2, axis=0)[:-1]
        heights[1::2] = np.nan
    # On a square-root scale, a wide law stays visible beside a narrow one.
    top = np.quantile(np.append(heights[heights > 0], 0), _BRIGHTEST if is_smooth else 1)
    mesh = axes.pcolormesh(
        xs, edges, heights.T, cmap="bone_r", norm=PowerNorm(0.5, 0, top or 1), rasterized=True
    )
    section.frame(axes, across)
    mesh.set_label(_height(fit, across))
    title = "Density" if is_smooth else "Mass function"
    return Caption(title + ", without the atoms" * bool(is_smooth and len(fit.law.atoms)))


def _marks(names: list[str]) -> list[str]:
    return ["* outside the data"] * any(name.endswith("*") for name in names)


def _stretch(fit: ConditionalFit, across: Ruler, ys: Floats) -> Floats | float:
    """On a log axis a density is that of the logarithm, so that areas stay probabilities."""
    return across.stretch(ys) if fit.y_type == "continuous" else 1.0


def _height(fit: ConditionalFit, across: Ruler) -> str:
    is_bent = across.is_log or bool(across.knee)
    return (
        "density" + " on the log scale" * is_bent if fit.y_type == "continuous" else "probability"
    )


def _regions(fit: ConditionalFit, level: float, row: Floats) -> Floats:
    """The highest-density region at one row, in kcde's numbers."""
    y, region = fit.data.variables[-1], fit.hdr(level, views.new_rows(row))
    return np.asarray(y.encode_shaped(region) if y.levels and len(region) else region)


def _ends(section: Section, rows: Floats) -> Floats:
    """The ends of each law, which may lie beyond the data. The quartiles keep outliers off."""
    if section.across.labels:
        return np.empty(0)
    shares = np.array([_TAIL, 0.25, 0.5, 0.75, 1 - _TAIL])
    low, first, median, third, high = section.fit.quantile(shares, views.new_rows(rows[:, None])).T
    return np.array([low, high]).clip(
        median - _REACH * (median - first), median + _REACH * (third - median)
    )


def _points(fit: ConditionalFit, across: Ruler, *regions: Floats) -> tuple[Floats, Floats]:
    """Places on the axis of y at which to draw a law with these regions, and their values of y."""
    if across.labels:
        return np.arange(len(across.labels), dtype=float), fit.law.atoms
    ends = list(map(np.ravel, regions))
    if fit.y_type == "count":
        ys = np.unique(np.concatenate([across.value(np.linspace(0, 1, 300)).round(), *ends]))
        return ys, ys
    # A density far narrower than the axis needs points of its own.
    close = [np.linspace(1.5 * a - 0.5 * b, 1.5 * b - 0.5 * a, 61) for a, b in regions[0][:20]]
    everywhere = across.value(np.linspace(-_MARGIN, 1 + _MARGIN, 300))
    ys = np.unique(np.concatenate([everywhere, *close, *ends]))
    ys = ys[(ys >= everywhere[0]) & (ys <= everywhere[-1])]
    return ys, ys


def _without_spike(heights: Floats, is_density: bool) -> Floats:
    """A density may have no limit at a bound, so the tip of a spike is cut."""
    second = np.sort(heights[np.isfinite(heights)])[-2:-1]
    return heights.clip(0, second[0]) if is_density and second.any() else heights


def _bars(
    places: Floats, ys: Floats, heights: Floats, across: Ruler
) -> tuple[Floats, Floats, Floats]:
    """The corners of a bar at each value, or an outline of many counts."""
    if not across.labels and across.high - across.low > _MOST_BARS:
        return np.add.outer(ys, [-0.5, 0.5]).ravel(), ys.repeat(2), heights.repeat(2)
    return np.add.outer(places, _BAR[0]).ravel(), ys.repeat(4), np.outer(heights, _BAR[1]).ravel()
