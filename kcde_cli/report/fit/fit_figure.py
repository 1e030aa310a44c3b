"""The picture of a conditional fit: which panels it has, and what they share."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from kcde_cli.conditional.fit import ConditionalFit
from kcde_cli.report.canvas import DARK, LIGHT, WIDTH
from kcde_cli.report.fit import views
from kcde_cli.report.fit.chance_panel import draw_chances
from kcde_cli.report.fit.region_panel import draw_regions
from kcde_cli.report.fit.ridge_panel import draw_ridges
from kcde_cli.report.fit.ruler import Ruler
from kcde_cli.report.fit.selection_figure import draw_chain, draw_surface

_RIDGES = 12


def fit_figure(
    fit: ConditionalFit, level: float, at: Sequence[float] = (), exceed: Sequence[float] = ()
) -> Figure:
    """All the panels that the fit has evidence for. The laws are at `at`, if it is given."""
    (x, y), coded = fit.data.variables, views.in_codes(fit)
    chain, surface = fit.selection.chain, fit.selection.surface
    # A named selector lists every count as an atom, and the ridges show those.
    atoms = fit.law.atoms[: 0 if fit.y_type == "count" and not fit.law.density else None]
    left = ["regions"] * (fit.y_type != "category") + ["chances"] * bool(len(atoms) or exceed)
    left += ["surface"] * (surface is not None and chain is None)
    panels, heights = [[name, "ridges"] for name in left], [3.6, 2, 2][: len(left)]
    if chain is not None:
        panels, heights = [*panels, ["a", "posterior"], ["b", "posterior"]], [*heights, 1.2, 1.2]
    figure = Figure(figsize=(WIDTH, sum(heights)), layout="constrained")
    axes = figure.subplot_mosaic(panels, height_ratios=heights, width_ratios=[1.15, 1])  # type: ignore[arg-type]

    shades = dict(zip(sorted({level, 0.5}, reverse=True), [LIGHT, DARK], strict=False))
    along = Ruler.of(x, coded.x)
    if "regions" in axes:
        across = draw_regions(axes["regions"], coded, along, Ruler.of_y(fit), shades)
    else:
        across = Ruler(y, -0.6, len(atoms) - 0.4)
    if "chances" in axes:
        draw_chances(axes["chances"], coded, along, y, atoms, exceed)
    xs = np.unique(at) if len(at) else views.rounded(along.spread(coded.x, _RIDGES), fit)
    draw_ridges(axes["ridges"], coded, x, xs, across, shades)
    if chain is not None:
        draw_chain(axes["a"], axes["b"], axes["posterior"], chain, fit.bandwidth, (x.name, y.name))
    elif surface is not None:
        draw_surface(axes["surface"], surface, fit.bandwidth, (x.name, y.name))
    return figure
