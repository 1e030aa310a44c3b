"""The panel of probabilities along x: of atoms, of categories, and of passing a threshold."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from kcde_cli.arrays import Floats
from kcde_cli.conditional.fit import ConditionalFit
from kcde_cli.data.variable import Variable
from kcde_cli.report.canvas import series_style, short
from kcde_cli.report.fit import views
from kcde_cli.report.fit.ruler import Ruler

_MOST_LINES = 6  # for atoms
_MOST_GROUPS, _ROWS_A_GROUP = 12, 15


def draw_chances(
    axes: Axes,
    fit: ConditionalFit,
    along: Ruler,
    y: Variable,
    atoms: Floats,
    exceed: Sequence[float],
) -> None:
    """Draw a fit that is in codes, with the observed shares in groups of neighbouring rows."""
    xs, near = along.columns(fit)
    if views.has_few_values(fit.x):
        xs = near = edges = np.unique(fit.x)
    else:
        count = int(np.clip(fit.n // _ROWS_A_GROUP, 2, _MOST_GROUPS))
        edges = np.unique(np.quantile(fit.x, np.arange(count) / count, method="nearest"))
    starts = np.searchsorted(fit.x, edges)
    sizes = np.diff(starts, append=fit.n)
    middles = fit.x[starts + sizes // 2]

    rows = np.bincount(np.searchsorted(atoms, fit.y[np.isin(fit.y, atoms)]), minlength=len(atoms))
    shown = np.sort(atoms[np.argsort(-rows, kind="stable")[:_MOST_LINES]])
    events = [(f"= {y.shown(v)}", fit.pmf(v, near), fit.y == v) for v in shown]
    events += [(f"> {y.shown(t)}", fit.sf(t, near), fit.y > t) for t in np.unique(exceed)]
    for place, (name, chances, happened) in enumerate(events, 1):
        colour, marker = series_style(place)["color"], series_style(place)["marker"]
        dash, label = (
            series_style(place - 1)["linestyle"],
            f"{short(y.name, 16, 1)} {short(name, 20, 1)}",
        )
        axes.plot([], [], color=colour, marker=marker, linestyle=dash, ms=3, label=label)
        axes.plot(xs, chances, color=colour, linestyle=dash)
        shares = np.add.reduceat(happened, starts, dtype=float) / sizes
        axes.plot(middles, shares, marker, color=colour, ms=3, mew=0, alpha=0.7)

    top = min(1.0, 1.1 * axes.dataLim.y1) or 1.0
    legend_rows = (len(events) + 1) // 2
    room = legend_rows * (0.08 if fit.y_type == "category" else 0.16)
    axes.set(ylabel="probability", ylim=(-0.03 * top, (1.05 + room) * top))
    axes.set_yticks([tick for tick in axes.get_yticks() if 0 <= round(tick, 9) <= top])
    along.draw(axes, "x", 0.035, 0.035)
    left_out = f"\n(the {len(shown)} commonest of {len(atoms):,} values)" * (
        len(shown) < len(atoms)
    )
    axes.set_title("Probabilities, and observed shares" + left_out)
    axes.legend(loc="upper left", ncols=2, borderaxespad=0.1, columnspacing=1).set_in_layout(False)
