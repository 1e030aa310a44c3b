"""The tables of `kcde compare`."""

import math
from typing import Any

import pandas as pd

from kcde_cli.report.study.estimates import SummaryValue, seconds
from kcde_cli.report.study.markup import ReportTable, Row
from kcde_cli.results.records import CELL_KEYS, Printed


def verdict_table(rows: pd.DataFrame, printed: Printed) -> ReportTable:
    """Each printed number beside ours, with the reasons for the known differences."""
    extras = [name for name in ("bound", "long_run") if rows[name].notna().any()]
    body = []
    for row in rows.itertuples():
        ours = SummaryValue(row.value, row.mcse)
        cells = _keys(row) | {"quantity": row.quantity, "printed": row.text}
        cells["ours"], cells["mcse"] = ours.scientific() if "e" in row.text else ours.rounded()
        for name in extras:
            cells[name.replace("_", " ")] = SummaryValue(getattr(row, name)).scientific()[0]
        body.append(cells | {"verdict": row.verdict + _remark(row)})
    notes = [f"[{name}] {printed.reasons[name]}" for name in rows["reason"].dropna().unique()]
    if "bound" in extras:
        notes.append(
            "The bound is Cramér-Rao's: the least mean ISE of an unbiased estimator that is told "
            "the true family. A kernel estimate is biased, so it is a yardstick and not a proof."
        )
    if rows["used"].between(1, printed.m - 1).any():
        notes.append(
            f"Some cells have fewer usable replications than the source's {printed.m}. They have "
            "large errors, so a match says less; one replication gives no error, and no verdict."
        )
    return ReportTable(printed.title, body, notes)


def time_table(rows: pd.DataFrame, printed: Printed) -> ReportTable:
    """The printed times beside ours."""
    body = []
    for row in rows.itertuples():
        ours = "missing" if math.isnan(row.ours) else seconds(row.ours)
        body.append(_keys(row) | {"printed": f"{row.seconds:g}", "ours": ours})
    work = "one replication" if printed.m == 1 else f"{printed.m} replications"
    note = "The printed times are from other hardware, and get no verdict. Ours are CPU time."
    return ReportTable(f"{printed.title}: seconds for {work}", body, [note])


def tally(values: pd.DataFrame, times: pd.DataFrame) -> str:
    """A comparison in one line."""
    matches, passed = values["verdict"] == "match", values["passed"].astype(bool)
    missing = values["verdict"] == "missing"
    parts = [f"{matches.sum()} of {len(values)} numbers match"] if len(values) else []
    counts = {
        "known differences": (passed & ~matches).sum(),
        "UNEXPLAINED": (~passed & ~missing).sum(),
        "MISSING": missing.sum(),
        "times shown": times["ours"].notna().sum(),
        "times MISSING": times["ours"].isna().sum(),
    }
    return ", ".join(parts + [f"{count} {what}" for what, count in counts.items() if count])


def _remark(row: Any) -> str:
    if math.isnan(row.long_run) or row.verdict == "missing":
        return ""
    return f" [{row.reason}]" if row.passed else ", and OFF its long-run value"


def _keys(row: Any) -> Row:
    return {key: str(getattr(row, key)) for key in CELL_KEYS}
