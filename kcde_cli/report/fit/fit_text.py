"""The summary of a conditional fit as text and tables, for a terminal."""

import math
import textwrap
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from tabulate import tabulate

from kcde_cli.arrays import Floats, Ints
from kcde_cli.conditional.fit import ConditionalFit
from kcde_cli.report.fit import views
from kcde_cli.report.fit.fit_summary import QUANTILES
from kcde_cli.report.fit.plain import on_screen

_WIDTH, _SET_WIDTH = 80, 20  # characters
_MOST_VALUES = 12  # whose probabilities are printed
_SMALL = 0.001  # a lesser probability is printed with an exponent
_Row = dict[str, Any]


def as_text(fit: ConditionalFit, summary: dict[str, Any]) -> str:
    """What was fitted and how, and then the tables."""
    x, y, rows = on_screen(summary["x"]), on_screen(summary["y"]), summary["at"]
    places = [
        (row["x"] if isinstance(row["x"], str) else f"{row['x']:.15g}") + "*" * bool(row["caveat"])
        for row in rows
    ]
    number = _writer(fit, rows)
    centres, shapes = [], []
    for k, (place, row) in enumerate(zip(places, rows, strict=True)):
        write = partial(number, k)
        centres.append([place, *map(write, [row["mean"], *row["quantiles"].values()])])
        regions = [_region(region, write, fit.y_type) for region in row["hdr"].values()]
        shapes.append([place, _listed(list(map(write, row["modes"])), 3), *regions])
    quantiles = [f"{100 * float(share):g}%" for share in rows[0]["quantiles"]]
    kind = "highest density" if fit.y_type == "continuous" else "most probable"
    masses = [f"{100 * float(mass):g}% {kind}" for mass in rows[0]["hdr"]]
    parts = [
        *_heading(fit, summary, x, y),
        _probabilities(rows, places, x, y, fit.y_type),
        _table([[x, "mean", *quantiles], *centres]) if quantiles else "",
        tabulate(shapes, [x, "modes", *masses], disable_numparse=True, colalign=["right"]),
        "* outside the data, or far from every row" * any(row["caveat"] for row in rows),
    ]
    return "\n\n".join(filter(None, parts))


def _heading(fit: ConditionalFit, summary: dict[str, Any], x: str, y: str) -> list[str]:
    (a, b), unit = fit.bandwidth, " days" * (fit.data.variables[0].kind == "date")
    smooths_y = fit.law.local or fit.y_type != "category"
    what = "Density" if fit.y_type == "continuous" else "Mass function"
    lines = [
        f"{what} of {y} given {x}: {fit.n:,} rows, {fit.kernel.name} kernel",
        f"Bandwidths: a = {a:.4g}{unit} for {x}" + f", b = {b:.4g} for {y}" * smooths_y,
        _support(fit, y),
    ]
    for name, law in summary.get("posterior", {}).items():
        low, high = law["interval"]
        lines.append(
            f"Posterior of {name}: mean {law['mean']:.4g}, sd {law['sd']:.2g}, "
            f"95% credible interval [{low:.4g}, {high:.4g}]"
        )
    if chain := summary.get("chain"):
        lines.append(
            f"Chains: {chain['chains']} of {chain['steps']:,} steps, "
            f"acceptance {chain['acceptance']:.2f}, R-hat {chain['rhat'] or math.inf:.3f}, "
            f"effective size {chain['ess'] or 0:,.0f}; "
            + ("converged" if chain["converged"] else "NOT converged")
        )
    method = on_screen(f"Chosen by {summary['method']}.")
    return ["\n".join(lines), textwrap.fill(method, _WIDTH, break_on_hyphens=False)]


def _support(fit: ConditionalFit, name: str) -> str:
    """The values that y can take, and who says so."""
    y = fit.data.variables[-1]
    if fit.y_type == "category":
        return f"Values: {len(fit.atoms):,} categories"
    low, high = (views.exact(y, end) if math.isfinite(end) else "" for end in fit.bounds)
    ends = (
        f"{low} <= {name} <= {high}"
        if low and high
        else f"{name} >= {low}"
        if low
        else f"{name} <= {high}"
        if high
        else "none"
    )
    source = " (as given)" if y.bounds else " (found from the data)" * bool(low or high)
    if fit.law.density is None:  # a named selector lists the counts that it reaches
        source = " (the reach of the kernel in y)"
    return f"Bounds: {ends}{source}" + "; whole numbers" * (fit.y_type == "count")


def _probabilities(rows: list[_Row], places: list[str], x: str, y: str, y_type: str) -> str:
    """The likeliest atoms and each threshold, as columns or as rows, whichever is narrower."""
    values = list(rows[0]["pmf"])
    masses = np.array([list(row["pmf"].values()) for row in rows], dtype=float).T
    peaks = np.nan_to_num(masses).max(axis=1)
    likeliest = np.sort(np.argsort(-peaks, kind="stable")[:_MOST_VALUES])
    shown = [k for k in likeliest if y_type != "count" or peaks[k] >= _SMALL]
    events = [(f"P({y} = {on_screen(values[k])})", masses[k]) for k in shown]
    if 0 < len(shown) < len(values):
        events.append(("P(any other)", (1 - masses[shown].sum(axis=0)).round(12).clip(0)))
    for limit in rows[0]["exceed"]:
        events.append((f"P({y} > {limit})", np.array([r["exceed"][limit] for r in rows], float)))
    if not events:
        return ""
    lines = [[x, *places], *([name, *map(_chance, chances)] for name, chances in events)]
    wide, tall = _table([list(line) for line in zip(*lines, strict=True)]), _table(lines)
    return wide if wide.index("\n") <= max(_WIDTH, tall.index("\n")) else tall


def _chance(p: float) -> str:
    """Three decimals, but never 0.000 or 1.000 for what is only near them."""
    if math.isnan(p):
        return "-"
    return f"{p:.1e}" if 0 < p < _SMALL else ">0.999" if 1 - _SMALL < p < 1 else f"{p:.3f}"


def _table(lines: list[list[str]]) -> str:
    return tabulate(lines[1:], lines[0], disable_numparse=True, stralign="right")


def _writer(fit: ConditionalFit, rows: list[_Row]) -> Callable[[int, Any], str]:
    """From a row's place and a value of y to its text.

    A value gets two digits of the distance between the quantiles around it, as a skewed law has
    no one scale. Atoms, bounds and counts are exact.
    """
    y = fit.data.variables[-1]
    if y.levels:
        return lambda _, label: "-" if label is None else on_screen(label)
    fixed = np.append(fit.law.atoms, [end for end in fit.bounds if math.isfinite(end)])
    quantiles = fit.quantile(QUANTILES, np.array([row["x"] for row in rows])[:, None])
    marks = [np.setdiff1d(row[~np.isnan(row)], fixed) for row in quantiles]
    # Of counts, only the mean has decimals, and it lies between the marks.
    decimals = [_decimals(row, fixed) + (fit.y_type == "count") for row in marks]
    # Columns line up, or else each row does, where that takes at most one digit more.
    every = np.concatenate(decimals)
    for row in filter(len, decimals):
        for group in (every, row):
            if np.ptp(group) <= 1:
                row[:] = group.max()
    all_at_atoms = 2 - math.floor(math.log10(fit.data.y.std()))

    def number(row: int, value: float | None) -> str:
        if value is None:
            return "-"
        if value in fixed or (fit.y_type == "count" and value % 1 == 0):
            return views.exact(y, value)
        nearest = np.argsort(np.abs(marks[row] - value))[:1]
        places = int(next(iter(decimals[row][nearest]), all_at_atoms))
        if abs(places) > 8 or abs(value) >= 1e13:
            digits = math.floor(math.log10(abs(value) or 10.0**-places)) + places
            return f"{value:.{min(max(digits, 0), 16)}e}"
        return f"{value:z.{max(places, 0)}f}"

    return number


def _decimals(marks: Floats, fixed: Floats) -> Ints:
    """For two digits of the distance from each mark to the next mark, atom or bound."""
    distances = np.abs(marks[:, None] - np.append(marks, fixed))
    nearest = distances.min(axis=1, where=distances > 0, initial=np.inf)
    return np.asarray(1 - np.floor(np.log10(np.where(nearest < np.inf, nearest, 1))), np.int64)


def _region(region: list[list[Any]], write: Callable[[Any], str], y_type: str) -> str:
    """Intervals as [1, 2], and single values as {0}."""
    if y_type == "category" and region:
        items = [write(value) + "," for value, _ in region]
        return (
            "{"
            + _listed(items, 1 + _SET_WIDTH // (1 + max(map(len, items)))).removesuffix(",")
            + "}"
        )
    return _listed(
        [f"{{{write(a)}}}" if a == b else f"[{write(a)}, {write(b)}]" for a, b in region], 2
    )


def _listed(items: list[str], abreast: int) -> str:
    """Modes or intervals, on a few short lines. JSON has them all."""
    lines = [" ".join(items[start : start + abreast]) for start in range(0, len(items), abreast)]
    if len(lines) > 3:
        lines[2:] = [f"and {len(items) - 2 * abreast} more"]
    return "\n".join(lines) or "-"
