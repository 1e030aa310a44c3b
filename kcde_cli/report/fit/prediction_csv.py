"""A user's rows with predictions beside them, as CSV in the dialect of their own file."""

import csv
import io
import re
from collections.abc import Iterable, Mapping
from itertools import count
from typing import Any

from numpy.typing import NDArray

from kcde_cli.data.reading.layout import folded
from kcde_cli.data.reading.new_rows import FileRows
from kcde_cli.report.fit.plain import in_csv

# After a sign, only a name makes a formula. So -3, -1e5, a lone dash and +33 1 23 stay as written.
_FORMULA = re.compile(r"[=@].|[-+](?![\d.,]+[eE][-+]?\d+$).*[^\W\d]", re.DOTALL)


def prediction_csv(rows: FileRows, added: Mapping[str, NDArray[Any]]) -> tuple[str, list[str]]:
    """The text, and notes for the user."""
    theirs = [[name, *column.tolist()] for name, column in rows.cells.items()]
    notes, suffix = [], _free_suffix(rows.cells.columns, added)
    if suffix:
        notes.append(f"the added columns end in {suffix}, as the file has one of their names")
    ours = [[name + suffix, *_cells(values, rows.decimal)] for name, values in added.items()]
    formulas = 0
    texts = [
        one for one, values in zip(ours, added.values(), strict=True) if values.dtype == object
    ]
    for column in [*theirs, *texts]:
        if found := {cell: in_csv(cell) for cell in filter(_FORMULA.match, set(column))}:
            formulas += sum(cell in found for cell in column)
            column[:] = [found.get(cell, cell) for cell in column]
    if formulas:
        notes.append(f"cells that got a leading ', so as not to run as formulas: {formulas:,}")
    text = io.StringIO()
    separator = rows.separator.replace(" ", "\t")  # an empty cell would not show between spaces
    writer = csv.writer(text, delimiter=separator, lineterminator="\n")
    writer.writerows(zip(*theirs, *ours, strict=True))
    return text.getvalue(), notes


def _free_suffix(taken: Iterable[str], names: Iterable[str]) -> str:
    """The first of "", "_2", "_3", … that sets all the names apart from the user's."""
    used = set(map(folded, taken))
    suffixes = (f"_{number}" if number > 1 else "" for number in count(1))
    return next(end for end in suffixes if used.isdisjoint(folded(name + end) for name in names))


def _cells(values: NDArray[Any], decimal: str) -> list[str]:
    """Numbers keep every digit. What is missing is empty."""
    if values.dtype.hasobject:
        return [text or "" for text in values]
    texts = map(repr, values.tolist())
    return [
        "" if text == "nan" else text.removesuffix(".0").replace(".", decimal) for text in texts
    ]
