"""The panel that shows the rows on their highest-density regions."""

from itertools import pairwise

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.patches import Patch

from kcde_cli import progress
from kcde_cli.arrays import Floats
from kcde_cli.report.canvas import INK
from kcde_cli.report.fit.captions import Caption
from kcde_cli.report.fit.section import Section

_ATOM = 0.012  # half the thickness of an atom's band, as a share of the axis
_BATCH = 10


def draw_regions(axes: Axes, section: Section) -> Caption:
    """The regions of each level, the rows and the median."""
    fit, shades, xs, sides = section.fit, section.shades, section.xs, section.sides
    is_count = fit.y_type == "count"
    regions = {level: _regions(section, level) for level in shades}
    across = section.widened(np.concatenate(regions[max(shades)]))

    for level, shade in shades.items():
        found = [region + is_count * np.array([-0.5, 0.5]) for region in regions[level]]
        intervals = [region[region[:, 0] < region[:, 1]] for region in found]
        atoms = [across.place(region[region[:, 0] == region[:, 1]]) for region in found]
        shapes = [
            *_bands(xs, sides, intervals, is_joined=not (section.is_few or is_count)),
            *_bands(
                xs, sides, [across.value(at + np.array([-_ATOM, _ATOM])) for at in atoms], False
            ),
        ]
        axes.add_collection(PolyCollection(shapes, color=shade, linewidth=0.3))

    remarks = section.draw_rows(axes, across)
    line = section.draw_curve(
        axes, "quantile", 0.5, stepped=is_count, dashes=section.is_few, color=INK, label="median"
    )
    section.frame(axes, across)
    keys = [Patch(color=shade, label=f"{100 * level:g}%") for level, shade in shades.items()]
    title = "Data and most probable counts" if is_count else "Data and highest-density regions"
    return Caption(title, remarks, [*keys, line])


def _regions(section: Section, level: float) -> list[Floats]:
    found = []
    for start in range(0, len(section.near), _BATCH):
        progress.step()
        found += section.fit.hdr(level, section.at(section.near[start : start + _BATCH]))
    return found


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
