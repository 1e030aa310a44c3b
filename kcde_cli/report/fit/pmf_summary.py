"""A fitted mass function as numbers: one record for JSON, the same as text, and a CSV table."""

from typing import Any

import numpy as np
import pandas as pd
from tabulate import tabulate

from kcde_cli.discrete.fit import MassFit
from kcde_cli.report.fit.plain import in_csv, on_screen

_SHARES = (0.05, 0.25, 0.5, 0.75, 0.95)
_MOST_ROWS = 40  # a longer table shows only its most probable cells
_LIKELIEST = 25
_MOST_MODES = 4


def summarise(fit: MassFit, normalised: bool) -> dict[str, Any]:
    """How the estimate was made, and each column's modes and, for counts, quantiles."""
    margins = {}
    for name in fit.columns:
        margin: dict[str, Any] = {"modes": fit.modes(name).index.tolist()}
        if name in fit.levels:
            margin["levels"] = list(fit.levels[name])
        else:
            quantiles = fit.quantile(_SHARES, name).tolist()
            margin["quantiles"] = dict(zip(map(str, _SHARES), quantiles, strict=True))
        margins[name] = margin
    return {
        "columns": list(fit.columns),
        "n": fit.n,
        "kernels": [kernel.name for kernel in fit.kernels],
        "bounds": {name: list(ends) for name, ends in fit.bounds.items()},
        "bandwidth": fit.bandwidth,
        "method": fit.method,
        "mass": float(fit.mass),
        "normalised": normalised,
        "margins": margins,
    }


def as_records(cells: pd.DataFrame) -> dict[str, Any]:
    """The table for JSON, and whether it has every cell with mass to speak of."""
    rows = zip(_labels(cells), cells.to_dict("records"), strict=True)
    records = [{"cell": labels, **figures} for labels, figures in rows]
    return {"complete": cells.attrs["complete"], "cells": records}


def _labels(cells: pd.DataFrame) -> list[tuple[Any, ...]]:
    by_column = (cells.index.get_level_values(j).tolist() for j in range(cells.index.nlevels))
    return list(zip(*by_column, strict=True))


def as_text(summary: dict[str, Any], cells: pd.DataFrame) -> str:
    """The summary and the table for a terminal."""
    names = [on_screen(name) for name in summary["columns"]]
    lines = [
        f"Mass function of {', '.join(names)}: {summary['n']:,} observations",
        f"Chosen by {summary['method']}",
    ]
    if abs(summary["mass"] - 1) > 5e-5:
        scaled = "was scaled to 1" if summary["normalised"] else "is left as it is"
        lines.append(f"The estimate's mass of {summary['mass']:.4f} {scaled}")
    if level := summary.get("confidence"):
        lines.append(f"Each cell has a {100 * level:g}% confidence interval, from low to high")
    return "\n\n".join(["\n".join(lines), _columns_table(summary), _cells_table(cells, names)])


def _columns_table(summary: dict[str, Any]) -> str:
    rows = []
    for place, (name, margin) in enumerate(summary["margins"].items()):
        row = {"column": on_screen(name), "kernel": summary["kernels"][place]}
        if summary["bandwidth"]:
            row["h"] = f"{summary['bandwidth'][place]:.4g}"
        if name in summary["bounds"]:
            low, high = summary["bounds"][name]
            row["bounds"] = f"{low} or more" if high is None else f"{low} to {high}"
        modes = [on_screen(mode) for mode in margin["modes"]]
        row["modes"] = ", ".join(modes[:_MOST_MODES] + ["..."] * (len(modes) > _MOST_MODES))
        for share, count in margin.get("quantiles", {}).items():
            row[f"{100 * float(share):g}%"] = str(count)
        rows.append(row)
    return tabulate(rows, "keys", disable_numparse=True)


def _cells_table(cells: pd.DataFrame, names: list[str]) -> str:
    title = ""
    if len(cells) > _MOST_ROWS or not cells.attrs["complete"]:
        kind = "cells" if cells.attrs["complete"] else "of the observed cells"
        likeliest = np.argsort(-cells["estimate"].to_numpy(), kind="stable")[:_LIKELIEST]
        cells = cells.iloc[np.sort(likeliest)]
        title = f"The {len(cells)} most probable {kind} (--grid FILE writes them all):\n"
    style = ".4f" if cells["estimate"].max() >= 0.01 else ".3e"
    rows = [
        [*map(on_screen, labels), f"{count:,}", *(f"{share:{style}}" for share in shares)]
        for labels, (count, *shares) in zip(
            _labels(cells), cells.itertuples(index=False), strict=True
        )
    ]
    headers = [*names, *cells.columns]
    return title + tabulate(rows, headers, disable_numparse=True, stralign="right")


def as_csv(cells: pd.DataFrame) -> str:
    """A row for each cell: its values, count, observed share, estimate and any interval."""
    labels = cells.index.to_frame(index=False)
    for name in labels.select_dtypes(exclude="number"):
        labels[name] = labels[name].map(in_csv)
    # A user's column may itself be called "count".
    figures = [f"cell_{name}" if set(cells) & set(labels) else name for name in cells]
    table = pd.concat([labels, cells.reset_index(drop=True)], axis=1)
    header = [*map(in_csv, labels), *figures]
    return str(table.to_csv(index=False, header=header, lineterminator="\n"))
