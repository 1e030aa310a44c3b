"""The result of a check, as text for a terminal and as JSON."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd
from tabulate import tabulate

from kcde_cli.conditional.checking.checkup import Checkup
from kcde_cli.report.fit.plain import on_screen

_WIDTH = 80
_TITLES = {"crps": "CRPS", "brier": "Brier score", "log_score": "log score"}


def check_summary(checkup: Checkup, table: pd.DataFrame) -> dict[str, Any]:
    """Plain data. A figure that is not defined is None."""
    *given, y = checkup.data.variables
    records = table.reset_index().astype(object)
    *selectors, baseline = records.where(records.notna(), None).to_dict("records")
    return {
        "x": [variable.name for variable in given],
        "y": y.name,
        "n": checkup.data.n,
        "folds": checkup.folds,
        "in_time": checkup.data.time is not None,
        "selectors": selectors,
        "baseline": baseline,
        "advice": table.attrs["advice"],
    }


def check_text(checkup: Checkup, table: pd.DataFrame) -> str:
    """What was tested, the tables, and the verdicts."""
    scores = [name for name in _TITLES if name in table]
    coverages = [name for name in table if name.endswith(("_50", "_90"))]
    first = on_screen(table.index[0])
    sets = "central interval, or the highest-density region"
    if len(checkup.labels):
        sets = "region of the likeliest labels"
    parts = [
        _heading(checkup),
        "Scores ± their standard errors; lower is better\n"
        + _table(table, {_TITLES[name]: name for name in scores}),
        f"The same less those of {first}, row by row\n"
        + _table(table[1:], {_TITLES[name]: f"{name}_difference" for name in scores}),
        f"Percent of new rows in the {sets}\n"
        + _table(table, {"{1}% {0}".format(*name.split("_")): name for name in coverages}, 100),
        *(
            _paragraph(f"{name}: {row.verdict.upper()}. {row.reason}")
            for name, row in table[:-1].iterrows()
        ),
        _paragraph(f"Verdict: {table.attrs['advice']}"),
    ]
    return "\n\n".join(parts)


def _heading(checkup: Checkup) -> str:
    data, folds = checkup.data, checkup.folds
    *given, y = (variable.name for variable in data.variables)
    how = "a fit to the other rows" if data.time is None else "a fit to earlier rows"
    return _paragraph(
        f"Check of {y} given {', '.join(given)}: {len(checkup.rows):,} of {data.n:,} rows were "
        f"tested in {folds} fold{'s' * (folds > 1)}, each on {how}."
    )


def _paragraph(text: str) -> str:
    return textwrap.fill(on_screen(text), _WIDTH, break_on_hyphens=False)


def _table(table: pd.DataFrame, columns: dict[str, str], factor: float = 1) -> str:
    cells = [_with_errors(factor * table[c], factor * table[f"{c}_se"]) for c in columns.values()]
    rows = zip(map(on_screen, table.index), *cells, strict=True)
    align = ["left"] + ["right"] * len(columns)
    return tabulate(rows, ["", *columns], disable_numparse=True, colalign=align)


def _with_errors(values: Any, errors: Any) -> list[str]:
    """To the place of the second digit of the median error."""
    known = errors[errors > 0]
    places = 1 - int(np.floor(np.log10(np.median(known)))) if len(known) else 1
    form = f".{max(places, 0)}f" if -6 < places < 7 else ".3g"
    return [f"{v:{form}} ± {e:{form}}" for v, e in zip(values, errors, strict=True)]
