"""The summary of a conditional fit as text and tables, for a terminal."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from tabulate import tabulate

from kcde_cli.arrays import Floats, Ints
from kcde_cli.conditional.effects import typical
from kcde_cli.conditional.fit import ConditionalFit
from kcde_cli.report.fit import views
from kcde_cli.report.fit.fit_heading import WIDTH, heading, paragraph
from kcde_cli.report.fit.fit_summary import QUANTILES
from kcde_cli.report.fit.places import NEXT, Place, next_values, rows_at
from kcde_cli.report.fit.plain import on_screen

_SET_WIDTH = 20  # characters
_MOST_VALUES = 12  # whose probabilities are printed
_SMALL = 0.001  # a lesser probability is printed with an exponent
_Row = dict[str, Any]


def as_text(fit: ConditionalFit, summary: dict[str, Any], places: Sequence[Place]) -> str:
    """What was fitted and how, and then the tables. `places` are those of the summary."""
    x = on_screen(fit.columns[0]) if len(fit.columns) == 1 else "at"
    y, rows = on_screen(summary["y"]), summary["at"]
    names = [
        on_screen(place.label(fit)) + "*" * bool(row["caveat"])
        for place, row in zip(places, rows, strict=True)
    ]
    number = _writer(fit, rows_at(fit, places))
    centres, shapes = [], []
    for k, (name, row) in enumerate(zip(names, rows, strict=True)):
        write = partial(number, k)
        for title, line in _lines(name, row):
            centres.append([title, *map(write, [line["mean"], *line["quantiles"].values()])])
        regions = [_region(region, write, fit.y_type) for region in row["hdr"].values()]
        shapes.append([name, _listed(list(map(write, row["modes"])), 3), *regions])
    quantiles = [f"{100 * float(share):g}%" for share in rows[0]["quantiles"]]
    kind = "highest density" if fit.y_type == "continuous" else "most probable"
    masses = [f"{100 * float(mass):g}% {kind}" for mass in rows[0]["hdr"]]
    lines = [line for pair in zip(names, rows, strict=True) for line in _lines(*pair)]
    parts = [
        *heading(fit, summary),
        paragraph(" ".join(_legend(fit, places, rows[0]))),
        _probabilities(lines, rows, x, y, fit.y_type),
        _table([[x, "mean", *quantiles], *centres]) if quantiles else "",
        tabulate(shapes, [x, "modes", *masses], disable_numparse=True, colalign=["right"]),
        "* outside the data, or far from every row" * any(row["caveat"] for row in rows),
    ]
    return "\n\n".join(filter(None, parts))


def _lines(name: str, row: _Row) -> list[tuple[str, _Row]]:
    """A place's line of a table and, if it has bands, one for each of their ends."""

    def end(band: Any, side: int) -> Any:
        if isinstance(band, dict):
            return {key: end(inner, side) for key, inner in band.items() if key != "level"}
        return band and band[side]

    ends = enumerate(["low", "high"] if "bands" in row else [])
    return [(name, row), *((title, end(row["bands"], side)) for side, title in ends)]


def _legend(fit: ConditionalFit, places: Sequence[Place], row: _Row) -> list[str]:
    """Sentences on how to read the tables' rows."""
    sentences, variables = [], fit.data.variables
    if any(place.is_next for place in places):
        values = views.listed_values(fit, next_values(fit))
        sentences.append(f'"{NEXT}" forecasts the next {variables[-1].name}, at {values}.')
    named = [{*place.given, *(next_values(fit) if place.is_next else ())} for place in places]
    held = [k for k in range(len(fit.columns)) if any(k not in own for own in named)]
    if held:
        values = views.listed_values(fit, dict(zip(held, typical(fit.data)[held], strict=True)))
        sentences.append(f"Where a row does not name them, columns are held at {values}.")
    if "bands" in row:
        sentences.append(
            f'"low" and "high" are the ends of a {100 * row["bands"]["level"]:g}% confidence '
            "interval for the estimate before them."
        )
    return sentences


def _probabilities(
    lines: list[tuple[str, _Row]], rows: list[_Row], x: str, y: str, y_type: str
) -> str:
    """The likeliest atoms, the thresholds and the densities, in the narrower of two layouts."""

    def figures(kind: str, key: str) -> list[float]:
        return [math.nan if line[kind][key] is None else line[kind][key] for _, line in lines]

    values = list(rows[0]["pmf"])
    masses = np.array([list(row["pmf"].values()) for row in rows], dtype=float).T
    peaks = np.nan_to_num(masses).max(axis=1)
    likeliest = np.sort(np.argsort(-peaks, kind="stable")[:_MOST_VALUES])
    shown = [k for k in likeliest if y_type != "count" or peaks[k] >= _SMALL]
    events = [
        [f"P({y} = {on_screen(values[k])})", *map(_chance, figures("pmf", values[k]))]
        for k in shown
    ]
    if 0 < len(shown) < len(values):
        rest = np.full((len(rows), len(lines) // len(rows)), np.nan)  # it has no band
        rest[:, 0] = (1 - masses[shown].sum(axis=0)).round(12).clip(0)
        events.append(["P(any other)", *map(_chance, rest.ravel())])
    for limit in rows[0]["exceed"]:
        events.append([f"P({y} > {limit})", *map(_chance, figures("exceed", limit))])
    for value in rows[0].get("density", ()):
        heights = ["-" if math.isnan(f) else f"{f:#.3g}" for f in figures("density", value)]
        events.append([f"density at {value}", *heights])
    if not events:
        return ""
    cells = [[x, *(title for title, _ in lines)], *events]
    wide, tall = _table([list(line) for line in zip(*cells, strict=True)]), _table(cells)
    return wide if wide.index("\n") <= max(WIDTH, tall.index("\n")) else tall


def _chance(p: float) -> str:
    """Three decimals, but never 0.000 or 1.000 for what is only near them."""
    if math.isnan(p):
        return "-"
    return f"{p:.1e}" if 0 < p < _SMALL else ">0.999" if 1 - _SMALL < p < 1 else f"{p:.3f}"


def _table(lines: list[list[str]]) -> str:
    return tabulate(lines[1:], lines[0], disable_numparse=True, stralign="right")


def _writer(fit: ConditionalFit, rows: Floats) -> Callable[[int, Any], str]:
    """From a row's place and a value of y to its text.

    A value gets two digits of the distance between the quantiles around it, as a skewed law has
    no one scale. Atoms, bounds and counts are exact.
    """
    y = fit.data.variables[-1]
    if y.levels:
        return lambda _, label: "-" if label is None else on_screen(label)
    fixed = np.append(fit.law.atoms, [end for end in fit.bounds if math.isfinite(end)])
    quantiles = fit.quantile(QUANTILES, views.new_rows(rows[:, None]))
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
