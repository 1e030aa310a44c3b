"""Panels of curves along x: centiles, the mean, and probabilities."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from kcde_cli.arrays import Floats
from kcde_cli.report.canvas import INK, series_style, short
from kcde_cli.report.fit import views
from kcde_cli.report.fit.captions import Caption
from kcde_cli.report.fit.fit_summary import QUANTILES
from kcde_cli.report.fit.section import Section

_MOST_LINES = 6  # for atoms
_MOST_GROUPS, _ROWS_A_GROUP = 12, 15
_DOTS = "0.45"  # a grey that leaves the curves to stand out


def draw_centiles(axes: Axes, section: Section) -> Caption:
    """A curve for each quantile. Those equally far from the median share a style."""
    pairs: dict[float, list[float]] = {}
    for share in np.unique(section.asked.quantiles or QUANTILES).tolist():
        pairs.setdefault(round(abs(share - 0.5), 12), []).append(share)
    keys, stepped = [], section.fit.y_type == "count"
    for place, (_, shares) in enumerate(sorted(pairs.items())):
        label = ", ".join(f"{100 * share:g}%" for share in shares)
        style = series_style(place, marker="", stepped=stepped, label=label)
        lines = [section.draw_curve(axes, "quantile", share, **style) for share in shares]
        keys.append(lines[0])
    return Caption("Centiles", _finish(axes, section), keys)


def draw_mean(axes: Axes, section: Section) -> Caption:
    """The mean of y."""
    section.draw_curve(axes, "mean", color=INK)
    return Caption("Mean", _finish(axes, section))


def _finish(axes: Axes, section: Section) -> list[str]:
    """Frame the curves that have been drawn, and put the rows behind them."""
    heights = np.concatenate([np.asarray(line.get_ydata()) for line in axes.lines])
    across = section.widened(np.array([[np.fmin.reduce(heights), np.fmax.reduce(heights)]]))
    remarks = section.draw_rows(axes, across, _DOTS)
    axes.lines[-1].set_zorder(0.5)
    section.frame(axes, across)
    return remarks


def _listed_atoms(section: Section) -> Floats:
    """The values of y whose probabilities get a curve. A named selector lists every count."""
    law = section.fit.law
    return law.atoms[: 0 if law.kind == "count" and not law.density else None]


def has_events(section: Section) -> bool:
    """Whether there are atoms, categories or thresholds whose probabilities stand out."""
    return bool(len(_listed_atoms(section)) or section.asked.exceed)


def draw_chances(axes: Axes, section: Section) -> Caption:
    """The probabilities of atoms and of passing thresholds, and their shares in groups of rows."""
    fit, rows = section.fit, section.rows
    y, every = fit.data.variables[-1], fit.data.y
    atoms = _listed_atoms(section) if has_events(section) else np.unique(every)  # of a plain count
    xs, ys, weights = section.positions[rows], every[rows], fit.data.weights[rows]
    count = int(np.clip(len(rows) // _ROWS_A_GROUP, 2, _MOST_GROUPS))
    edges = xs if section.is_few else xs[np.arange(count) * len(xs) // count] if len(xs) else xs
    starts = np.searchsorted(xs, np.unique(edges))
    middles = xs[starts + np.diff(starts, append=len(xs)) // 2]

    seen = np.bincount(np.searchsorted(atoms, every[np.isin(every, atoms)]), minlength=len(atoms))
    shown = np.sort(atoms[np.argsort(-seen, kind="stable")[:_MOST_LINES]])
    events = [("=", "pmf", v, ys == v) for v in shown]
    events += [(">", "sf", t, ys > t) for t in np.unique(section.asked.exceed)]
    keys = []
    for place, (sign, method, value, happened) in enumerate(events):
        style = series_style(place + 1, linestyle=series_style(place)["linestyle"])
        label = f"{short(y.name, 16, 1)} {sign} " * (not y.levels) + short(y.shown(value), 24, 1)
        keys.append(Line2D([], [], ms=3, label=label, **style))
        section.draw_curve(axes, method, views.y_values(fit, value), **style).set_marker("")
        shares = np.add.reduceat(weights * happened, starts) / np.add.reduceat(weights, starts)
        axes.plot(middles, shares, style["marker"], color=style["color"], ms=3, mew=0, alpha=0.7)

    top = min(1.0, 1.1 * axes.dataLim.y1) or 1.0
    axes.set(ylabel="probability", ylim=(-0.03 * top, 1.03 * top))
    section.frame(axes, None)
    remarks = [f"the {len(shown)} commonest of {len(atoms):,} values"] * (len(shown) < len(atoms))
    return Caption("Probabilities, and observed shares", remarks, keys)
