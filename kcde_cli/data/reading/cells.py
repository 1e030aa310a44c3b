"""Turns the cells of a user's column into numbers or labels, and guesses nothing."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from kcde_cli.arrays import Floats
from kcde_cli.data.reading.layout import folded
from kcde_cli.errors import InputError

_MISSING_LABELS = {"NA", "N/A", "n/a", "#N/A", "NaN", "nan", "<NA>", "NULL"}
_MISSING_NUMBERS = {"", ".", "none", "-nan", "n.a.", *map(str.casefold, _MISSING_LABELS)}
_OTHER_MARK = {".": ",", ",": "."}
_SPACERS = " \xa0\u202f\u2009'’"  # these only ever group digits


def _number(mark: str) -> str:
    """The pattern of a number with this decimal mark, whose digits may be grouped in threes."""
    whole = rf"(?:[1-9]\d{{0,2}}(?:[{_OTHER_MARK[mark]}{_SPACERS}]\d{{3}})+|\d*)"
    return rf"[-+−]?(?=[{mark}]?\d){whole}(?:[{mark}]\d*)?(?:[eE][-+−]?\d+)?"


_NUMBER = {mark: re.compile(_number(mark)) for mark in ".,"}
# A line that is a number with this decimal mark and not with the other, as 1.5 but not 1.500.
_PROOF = {
    mark: re.compile(rf"^(?={_number(mark)}$)(?!{_number(other)}$).*", re.MULTILINE)
    for mark, other in _OTHER_MARK.items()
}
_GROUPED = re.compile(r"\d[.,]\d{3}[.,]\d")


@dataclass(frozen=True)
class Column:
    """A column's text, with the line of each cell."""

    name: str
    cells: list[str]
    lines: pd.Index

    def error(self, row: int, problem: str) -> InputError:
        """An error that names the line, the column and the cell."""
        cell = self.cells[row]
        shown = cell if len(cell) <= 40 else cell[:40] + "..."
        return InputError(f"line {self.lines[row]}, column {self.name!r}: {shown!r} {problem}")


def is_number(cell: str) -> bool:
    """Whether a cell is a number with either decimal mark."""
    return any(pattern.fullmatch(cell) for pattern in _NUMBER.values())


def _is_missing_number(cell: str) -> bool:
    return cell.casefold() in _MISSING_NUMBERS


def mostly_numbers(cells: Sequence[str]) -> bool:
    """Whether most of the cells that hold something are numbers."""
    present = [cell for cell in cells if not _is_missing_number(cell)]
    return 2 * sum(map(is_number, present)) > len(present)


def decimal_mark_of(cells: Sequence[str]) -> str | None:
    """The decimal mark that these cells prove, if they prove one and only one."""
    text = "\n".join(cells)
    proven = [mark for mark in ".," if mark in text and _PROOF[mark].search(text)]
    if not proven and _GROUPED.search(text):  # as in 1,234,567
        proven = [mark for mark in ".," if _PROOF[mark].search(text)]
    return proven[0] if len(proven) == 1 else None


def read_numbers(
    column: Column, stated_mark: str | None, usual_mark: str | None, missing: Sequence[str]
) -> pd.Series:
    """Floats by line, NaN where a value is missing.

    The decimal mark is the stated one, else the one that the column proves, else the file's usual
    one. The other mark groups thousands only where that is stated, or shown as in 1,234.5.
    """
    cells = column.cells
    if missing:
        cells = ["" if cell in missing else cell for cell in cells]
    text = "\n".join(cells)
    mark = stated_mark or decimal_mark_of(cells) or usual_mark
    doubtful = ".," if mark is None else _OTHER_MARK[mark]
    if not stated_mark and any(sign in text for sign in doubtful):
        _refuse_doubtful(column, cells, doubtful, mark is not None and bool(_GROUPED.search(text)))
    mark = mark or "."

    unusual = _OTHER_MARK[mark] + _SPACERS + "−_"  # float() would take 1_000
    if any(sign in text for sign in unusual):
        plain = str.maketrans(mark + "−", ".-", _OTHER_MARK[mark] + _SPACERS)
        matches = _NUMBER[mark].fullmatch
        spelt = [cell.translate(plain) if matches(cell) else "" for cell in cells]
    else:
        spelt = cells if mark == "." else [cell.replace(",", ".") for cell in cells]
    values = np.fromiter(map(_float_or_nan, spelt), float, len(spelt))

    for row in np.flatnonzero(~np.isfinite(values)).tolist():
        if np.isinf(values[row]):
            raise column.error(row, "is not a finite number")
        if is_number(cells[row]):
            raise column.error(row, f"is not a number with the decimal mark {mark!r}")
        if not _is_missing_number(cells[row]):
            raise column.error(
                row, "is not a number. Mend it, or name it with --missing if it means no value"
            )
    if np.isnan(values).all():
        raise InputError(f"column {column.name!r} has no values")
    if codes := [_float_or_nan(code.replace(",", ".")) for code in missing]:
        values[np.isin(values, codes)] = np.nan  # -999 also stands for -999.0
    _refuse_total(column, np.nan_to_num(values))
    return pd.Series(values, index=column.lines, name=column.name)


def _refuse_total(column: Column, values: Floats) -> None:
    """Raise at a spreadsheet's sum at the foot of a column.

    An observation hardly ever equals the sum of ten or more others of one sign by chance.
    """
    for row in range(max(len(values) - 3, 0), len(values)):
        signs = np.sign(values[:row])
        is_sum = math.isclose(values[row], values[:row].sum(), rel_tol=1e-5)
        if is_sum and abs(signs.sum()) == np.count_nonzero(signs) >= 10:
            raise column.error(
                row, "is the sum of the rows above. Delete its line, or move it up if it is data"
            )


def _refuse_doubtful(column: Column, cells: list[str], signs: str, groups: bool) -> None:
    """Raise at the first number whose point or comma could be read in two ways."""
    for row, cell in enumerate(cells):
        if not any(sign in cell for sign in signs) or not is_number(cell):
            continue
        if decimal_mark_of([cell]) is None and not groups:
            raise column.error(
                row,
                f"could be {cell.replace(',', '.')} or {re.sub('[.,]', '', cell)}. "
                "State the decimal mark with --decimal point or --decimal comma",
            )
        if not groups:
            raise column.error(row, "has another decimal mark than other numbers of its column")


def _float_or_nan(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return math.nan


def clean_label(text: str) -> str:
    """A label with one spelling of its accents and spaces."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def read_labels(column: Column, missing: Sequence[str], exact: bool) -> pd.Series:
    """Labels by line, None where missing. Stated words for missing replace the usual ones.

    Unless `exact`, two labels that look like one category typed in two ways are an error.
    """
    absent = {"", *(missing or _MISSING_LABELS)}
    counts = Counter(column.cells)
    labels = {cell: None if cell in absent else clean_label(cell) for cell in counts}
    commonest: dict[str, str] = {}
    for cell, _ in counts.most_common():
        if exact or (label := labels[cell]) is None:
            continue
        visible = "".join(filter(str.isprintable, label)).rstrip(".")
        twin = commonest.setdefault(folded(visible), label)
        if twin != label:
            raise column.error(
                column.cells.index(cell),
                f"looks like {twin!r}. Spell them alike, or keep them apart with --labels COL",
            )
    if not any(labels.values()):
        raise InputError(f"column {column.name!r} has no values")
    return pd.Series(
        [labels[cell] for cell in column.cells], index=column.lines, name=column.name, dtype=object
    )
