"""The tables of `kcde compare`."""

import math
from typing import TYPE_CHECKING, Any

from kcde_cli.report.study.estimates import Estimate, seconds
from kcde_cli.report.study.markup import Column, Table, Text
from kcde_cli.results.records import CELL_KEYS, Printed

if TYPE_CHECKING:
    from pandas import DataFrame

_KEY_COLUMNS = [*(Column(key, align="left") for key in CELL_KEYS[:3]), Column("n")]


def verdict_table(rows: "DataFrame", printed: Printed) -> Table:
    """Each printed number beside ours, with the reasons for the known differences."""
    extras = [name for name in ("bound", "long_run") if rows[name].notna().any()]
    body: list[list[Text]] = []
    for row in rows.itertuples():
        ours = Estimate(row.value, row.mcse)
        body.append(
            [
                *(str(getattr(row, key)) for key in [*CELL_KEYS, "quantity", "text"]),
                *(ours.scientific() if "e" in row.text else ours.rounded()),
                *(Estimate(getattr(row, name)).scientific()[0] for name in extras),
                row.verdict + _remark(row),
            ]
        )
    columns = [
        *_KEY_COLUMNS,
        Column("quantity", align="left"),
        *(Column(name.replace("_", " ")) for name in ["printed", "ours", "mcse", *extras]),
        Column("verdict", align="left"),
    ]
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
    return Table(printed.title, columns, body, notes)


def time_table(rows: "DataFrame", printed: Printed) -> Table:
    """The printed times beside ours."""
    body: list[list[Text]] = [
        [*(str(getattr(row, key)) for key in CELL_KEYS), f"{row.seconds:g}", _time(row.ours)]
        for row in rows.itertuples()
    ]
    work = "one replication" if printed.m == 1 else f"{printed.m} replications"
    note = "The printed times are from other hardware, and get no verdict. Ours are CPU time."
    columns = [*_KEY_COLUMNS, Column("printed"), Column("ours")]
    return Table(f"{printed.title}: seconds for {work}", columns, body, [note])


def tally(values: "DataFrame", times: "DataFrame") -> str:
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


def _time(value: float) -> str:
    return "missing" if math.isnan(value) else seconds(value)
