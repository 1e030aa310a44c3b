"""Sets a study's summary beside a printed table, and gives each printed number a verdict."""

import math
from decimal import Decimal
from typing import Any

import pandas as pd

from kcde_cli.models.base import Model
from kcde_cli.results.printed_tables import TIMES
from kcde_cli.results.records import CELL_KEYS, Printed, Results
from kcde_cli.study.design import rebuilt

STANDARD_ERRORS = 4
_MOST_UNMATCHED = 10  # that are named
COLUMNS = [
    *CELL_KEYS,
    *("quantity", "published", "value", "mcse", "verdict"),
    *("used", "bound", "long_run", "reason", "passed"),
]


def compare_values(results: Results, printed: Printed) -> pd.DataFrame:
    """A row for each printed number, with COLUMNS and its printed `text`.

    Cells are paired by their labels alone, so a study that departs from the printed design is
    judged by its numbers like any other. `passed` is true for a match, except that a known
    difference passes only while it agrees with its long-run value.
    """
    rows = printed.values.merge(results.summary, "left", on=[*CELL_KEYS, "quantity"])
    rows["used"] = rows["used"].fillna(0).astype(int)
    models = {label: entry.part for label, entry in rebuilt(results, "models").items()}
    rows["bound"] = [_bound(models.get(row.model), row) for row in rows.itertuples()]
    rows["verdict"] = [_verdict(row, printed.m) for row in rows.itertuples()]
    rows["passed"] = [_has_passed(row) for row in rows.itertuples()]
    return rows[[*COLUMNS, "text"]]


def compare_times(results: Results, printed: Printed) -> pd.DataFrame:
    """The printed `seconds`, and `ours` for as many replications; NaN if a cell has no result."""
    summary = results.summary
    usable = summary.loc[(summary["quantity"] == "ise") & (summary["used"] > 0), CELL_KEYS]
    rows = printed.times.merge(results.timings.merge(usable), "left", on=CELL_KEYS)
    return rows.assign(ours=rows["cpu_seconds"] / rows["replications"] * printed.m)


def unmatched_rows(results: Results) -> list[str]:
    """What a user's printed table names, and the study does not have."""
    config = results.manifest.config
    if not config.own_table:
        return []
    from kcde_cli.results.own_table import mismatches

    known = config.axes | {"quantity": [*results.summary["quantity"].unique(), *TIMES]}
    found = [f"{config.printed}, {fault}" for fault in mismatches(config.own_table, known)]
    left = len(found) - _MOST_UNMATCHED
    return found[:_MOST_UNMATCHED] + [f"{left} more of its values are not in the study."] * (
        left > 0
    )


def allowance(text: str, mcse: float, used: int, printed_m: int) -> float:
    """How far from a printed number a correct result may lie.

    Half a unit of the last printed digit + 4 √(se² + se_printed²), where se_printed is our
    standard error rescaled to the source's number of replications.
    """
    rounding = 0.5 * 10.0 ** int(Decimal(text).as_tuple().exponent)
    return rounding + STANDARD_ERRORS * mcse * math.sqrt(1 + used / printed_m)


def _verdict(row: Any, printed_m: int) -> str:
    if math.isinf(row.value):
        return "differs"
    if not math.isfinite(row.value + row.mcse):
        return "missing"
    if abs(row.value - row.published) <= allowance(row.text, row.mcse, row.used, printed_m):
        return "match"
    return "below-bound" if row.published < row.bound else "differs"


def _has_passed(row: Any) -> bool:
    if row.verdict == "missing" or math.isnan(row.long_run):
        return bool(row.verdict == "match")
    # The spread is the long run's: a fault that made our result noisy must not excuse itself.
    error = row.long_run_mcse * math.sqrt(1 + row.long_run_m / row.used)
    return bool(abs(row.value - row.long_run) <= STANDARD_ERRORS * error)


def _bound(model: Model | None, row: Any) -> float:
    bound = model.ise_bound(row.n) if model and row.quantity == "ise" else None
    return math.nan if bound is None else bound
