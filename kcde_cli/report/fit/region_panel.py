"""The panel that shows the rows on their highest-density regions."""

from itertools import pairwise

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.patches import Patch

from kcde_cli import progress
from kcde_cli.arrays import Floats, generator
from kcde_cli.conditional.fit import ConditionalFit
from kcde_cli.report.canvas import INK
from kcde_cli.report.fit import views
from kcde_cli.report.fit.ruler import Ruler

_MOST_POINTS = 4000  # more would hide the regions
_ATOM = 0.012  # half the thickness of an atom's band, as a share of the axis
_MARGIN = 0.25  # of the data's frame: the farthest that a region may widen it
_FAR_ATOM = 6  # frames; one that is farther away, as a code may be, would flatten the plot
_BATCH = 10


def draw_regions(
    axes: Axes, fit: ConditionalFit, along: Ruler, across: Ruler, shades: dict[float, str]
) -> Ruler:
    """Draw a fit that is in codes, and return the axis of y, widened to hold the regions."""
    is_few, is_count = views.has_few_values(fit.x), fit.y_type == "count"
    if is_few:  # a bar at each value
        xs = near = np.unique(fit.x.clip(along.low, along.high))
        half = float(np.clip(0.4 * np.diff(along.place(xs)).min(), 0.008, 0.12))
    else:
        xs, near = along.columns(fit)
        half = 0.5 / (len(xs) - 1)
    sides = along.value(along.place(xs)[:, None] + [-half, half])
    regions = {level: _regions(fit, level, near) for level in shades}
    across = _widened(across, fit, np.concatenate(regions[max(shades)]))

    for level, shade in shades.items():
        found = [region + is_count * np.array([-0.5, 0.5]) for region in regions[level]]
        intervals = [region[region[:, 0] < region[:, 1]] for region in found]
        atoms = [across.place(region[region[:, 0] == region[:, 1]]) for region in found]
        shapes = [
            *_bands(xs, sides, intervals, is_joined=not (is_few or is_count)),
            *_bands(
                xs, sides, [across.value(at + np.array([-_ATOM, _ATOM])) for at in atoms], False
            ),
        ]
        axes.add_collection(PolyCollection(shapes, color=shade, linewidth=0.3))

    places = np.array([along.place(fit.x), across.place(fit.y)])
    inside = np.flatnonzero((np.abs(places - 0.5) <= 0.5 + 1e-9).all(axis=0))
    rng = generator(None)
    drawn = rng.permutation(inside)[:_MOST_POINTS]
    # Rows that share a value are shaken apart.
    shake = rng.uniform(-1, 1, (2, len(drawn)))
    x = along.value(places[0, drawn] + is_few * 0.7 * half * shake[0])
    y = fit.y[drawn] + is_count * 0.3 * shake[1]
    size, alpha = np.clip(np.array([45, 18]) / np.sqrt(len(drawn) or 1), [1.1, 0.3], [3, 0.55])
    axes.plot(x, y, "o", color="black", ms=size, mew=0, alpha=alpha)

    median = fit.quantile(0.5, near)
    if is_few:
        xs, median = np.c_[sides, np.full(len(xs), np.nan)].ravel(), median.repeat(3)
    style = "steps-mid" if is_count and not is_few else "default"
    (line,) = axes.plot(xs, median, color=INK, label="median", drawstyle=style)

    along.draw(axes, "x", 0.03 + half, 0.03 + half)
    across.draw(axes, "y", 0.03, 0.14)  # room for the legend
    title = "Data and most probable counts" if is_count else "Data and highest-density regions"
    axes.set_title(title + _left_out(fit.n, len(inside), len(drawn)))
    keys = [Patch(color=shade, label=f"{100 * level:g}%") for level, shade in shades.items()]
    axes.legend(handles=[*keys, line], loc="upper left", ncols=3, borderaxespad=0.1)
    return across


def _regions(fit: ConditionalFit, level: float, xs: Floats) -> list[Floats]:
    found = []
    for start in range(0, len(xs), _BATCH):
        progress.step()
        found += fit.hdr(level, xs[start : start + _BATCH])
    return found


def _widened(across: Ruler, fit: ConditionalFit, intervals: Floats) -> Ruler:
    """The frame of the data, with the regions that reach into it and the atoms that are near."""
    ends = np.array([across.low, across.high])
    touching = intervals[(intervals[:, 0] <= ends[1]) & (intervals[:, 1] >= ends[0])]
    # A sparse sample under a wide kernel has regions that are wider than its rows.
    least = ends + fit.law.local * 3 * fit.bandwidth[1] * np.array([-1, 1])
    limits = np.append(across.value([-_MARGIN, 1 + _MARGIN]), least)
    atoms = np.intersect1d(fit.law.atoms, fit.y)[: None if fit.law.density else 0]
    near = atoms[(np.abs(across.place(atoms) - 0.5) < _FAR_ATOM) | (atoms == np.median(fit.y))]
    shown = np.concatenate([ends, touching.clip(limits.min(), limits.max()).ravel(), near])
    return across.holding(shown[:, None] + (fit.y_type == "count") * np.array([-0.5, 0.5]))


def _left_out(rows: int, inside: int, drawn: int) -> str:
    remarks = [f"{drawn:,} of {rows:,} rows drawn"] if drawn < inside else []
    if inside < rows:
        remarks.append(f"{rows - inside:,} off the axes")
    return f"\n({'; '.join(remarks)})" if remarks else ""


def _bands(xs: Floats, sides: Floats, regions: list[Floats], is_joined: bool) -> list[Floats]:
    """Polygons that join the intervals of neighbouring columns while they continue each other."""
    breaks = [not (is_joined and _continues(*pair)) for pair in pairwise(regions)]
    polygons = []
    for run in np.split(np.arange(len(xs)), np.flatnonzero(breaks) + 1):
        along = np.concatenate([sides[run[0], :1], xs[run], sides[run[-1], 1:]])
        intervals = np.array([regions[column] for column in [run[0], *run, run[-1]]])
        for low, high in intervals.transpose(1, 2, 0):
            polygons.append(np.c_[np.append(along, along[::-1]), np.append(low, high[::-1])])
    return polygons


def _continues(left: Floats, right: Floats) -> bool:
    if len(left) != len(right):
        return False
    # If none overlaps its neighbour, they are thin and steep; if only some do, one has been born.
    overlaps = np.maximum(left[:, 0], right[:, 0]) <= np.minimum(left[:, 1], right[:, 1])
    return bool(overlaps.all() or not overlaps.any())
