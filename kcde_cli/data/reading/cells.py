"""Turns the cells of a user's column into numbers or labels, and guesses nothing."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from kcde_cli.data.reading.layout import folded
from kcde_cli.errors import InputError

_MISSING_LABELS = {"NA", "N/A", "n/a", "#N/A", "NaN", "nan", "<NA>", "NULL"}
_MISSING_NUMBERS = {"", ".", "none", "-nan", "n.a.", "nat", *map(str.casefold, _MISSING_LABELS)}
_OTHER_MARK = {".": ",", ",": "."}
_SHOWN = 40  # characters of a cell in a message
_SPACERS = " \xa0\u202f\u2009'’"  # these only ever group digits


def _number(mark: str) -> str:
    """The pattern of a number with this decimal mark, whose digits may be grouped in threes."""
    whole = rf"(?:[1-9]\d{{0,2}}(?:[{_OTHER_MARK[mark]}{_SPACERS}]\d{{3}})+|\d*)"
    return rf"[-+−]?(?=[{mark}]?\d){whole}(?:[{mark}]\d*)?(?:[eE][-+−]?\d+)?"


_NUMBER = {mark: re.compile(_number(mark)) for mark in ".,"}
_AMBIGUOUS = re.compile(r"[-+−]?[1-9]\d{0,2}([.,])\d{3}")  # as 1,234
_GROUPED = re.compile(r"\d[.,]\d{3}[.,]\d")  # as 1,234.5 or 1,234,567
_SUMMARY = re.compile(
    r"(grand |sub-?|sous-)?(totals?|totale|totaux|sum|somme|summe|gesamt|all|ensemble"
    r"|mean|average|moyenne|mittelwert)( general)? ?:?"
)
_DITTO_MARKS = {'"', "''", "”", "″", "〃"}
_SAMPLED_CELLS = 2000  # enough to tell numbers, dates and labels apart
_LONGEST_NUMBER = 20  # digits, within a label
_HEADING_ROWS = 3  # the most rows of titles and names that start a second table


@dataclass(frozen=True)
class TextColumn:
    """A column's text, with the line of each cell."""

    name: str
    cells: list[str]
    lines: pd.Index

    def error(self, row: int, problem: str) -> InputError:
        """An error that names the line, the column and the cell."""
        shown = self.cells[row][:_SHOWN]
        return InputError(f"line {self.lines[row]}, column {self.name!r}: {shown!r} {problem}")

    def unreadable(self, row: int, problem: str, hint: str = "") -> InputError:
        """The error for a cell that holds no value. It advises --missing only where that is safe.

        Dropping the rows of `<0.1` or `12 kg` would bias the fit, and dropping the heading of a
        second table would pool the tables.
        """
        cell = self.cells[row]
        if is_summary_word(cell):
            return self.error(row, "starts a row of totals or means. Delete its line")
        is_worded = any(map(str.isalpha, cell)) and not cell.startswith("#")  # as #DIV/0!
        if is_worded and (start := self.start_of_block(row)):
            return self.error(
                row,
                f"{problem}, and follows a blank line. If a second table starts on line {start}, "
                "give each table a file of its own",
            )
        if (
            row == 0
            and is_worded
            and not any(map(str.isdigit, cell))
            and cell not in self.cells[1:]
        ):
            return self.error(
                row,
                f"{problem}. If its line holds the columns' names, add --header-line "
                f"{self.lines[row]}. If it holds units or no value, name the cell with --missing",
            )
        if cell in _DITTO_MARKS or (any(map(str.isdigit, cell)) and not cell.startswith("#")):
            return self.error(row, f"{problem}.{hint} Otherwise mend it" if hint else problem)
        return self.error(row, f"{problem}.{hint} If it means no value, name it with --missing")

    def start_of_block(self, row: int) -> int | None:
        """The line after a blank one just above this row, if no number stands between them."""
        for first in range(row, max(row - _HEADING_ROWS, 0), -1):
            if is_number(self.cells[first]):
                return None
            # Blank lines mean nothing where the first rows have one between them too.
            if self.lines[first] - self.lines[first - 1] > max(self.lines[1] - self.lines[0], 1):
                return int(self.lines[first])
        return None

    def sample(self, missing: Sequence[str]) -> list[str]:
        """Some cells that hold a value, from all along the column."""
        spread = self.cells[:: 1 + len(self.cells) // _SAMPLED_CELLS]
        if all(cell in missing or is_missing_number(cell) for cell in spread):
            spread = list(dict.fromkeys(self.cells))[:_SAMPLED_CELLS]
        return [cell for cell in spread if cell not in missing and not is_missing_number(cell)]


def is_missing_number(cell: str) -> bool:
    """Whether a cell is empty, or one of the usual words for a missing number or date."""
    return cell.casefold() in _MISSING_NUMBERS


def is_summary_word(cell: str) -> bool:
    """Whether a cell is a word such as "Total" or "Mean"."""
    return _SUMMARY.fullmatch(folded(cell)) is not None


def is_total_word(cell: str) -> bool:
    """Whether a cell is "Total" or the like, which unlike "All" or "Average" is hardly a level."""
    return "total" in cell.casefold() and is_summary_word(cell)


def is_number(cell: str) -> bool:
    """Whether a cell is a number with either decimal mark."""
    return any(pattern.fullmatch(cell) for pattern in _NUMBER.values())


def mostly_numbers(cells: Sequence[str]) -> bool:
    """Whether most of the cells that hold something are numbers."""
    present = [cell for cell in cells if not is_missing_number(cell)]
    return 2 * sum(map(is_number, present)) > len(present)


def proven_marks(cells: Iterable[str]) -> Iterator[str]:
    """The decimal mark of each cell that is a number with one mark only, as 1.5 but not 1.500."""
    for cell in cells:
        point, comma = (_NUMBER[mark].fullmatch(cell) for mark in ".,")
        if bool(point) != bool(comma):
            yield "." if point else ","


def read_numbers(
    column: TextColumn,
    stated_mark: str | None,
    usual_mark: str | None,
    missing: Sequence[str],
    hint: str,
) -> pd.Series:
    """Floats by line, NaN where a value is missing.

    The decimal mark is the stated one, else the one that the column proves, else the file's usual
    one. The other mark groups thousands only where that is stated, or shown as in 1,234.5.
    `hint` is added to the message about a cell that is no number.
    """
    cells = ["" if cell in missing else cell for cell in column.cells] if missing else column.cells
    text = "\n".join(cells)
    mark = stated_mark or usual_mark
    if not stated_mark and any(sign != mark and sign in text for sign in ".,"):
        mark = next(proven_marks(cells), mark)
        if not _GROUPED.search(text):
            _refuse_ambiguous(column, cells, mark)
    mark = mark or "."

    plain = str.maketrans(mark + "−", ".-", _OTHER_MARK[mark] + _SPACERS)
    unusual = _OTHER_MARK[mark] + _SPACERS + "−_"  # float() would take 1_000
    if any(sign in text for sign in unusual):
        spelt = [cell.translate(plain) if _NUMBER[mark].fullmatch(cell) else "" for cell in cells]
    else:
        spelt = cells if mark == "." else [cell.replace(",", ".") for cell in cells]
    try:
        values = np.fromiter(map(float, spelt), float, len(spelt))  # quicker, where all are numbers
    except ValueError:
        values = np.fromiter(map(_float_or_nan, spelt), float, len(spelt))

    for row in np.flatnonzero(~np.isfinite(values)).tolist():
        if np.isinf(values[row]):
            raise column.error(row, "is not a finite number")
        if is_number(cells[row]):
            raise column.error(row, f"has another decimal mark than {mark!r}")
        if not is_missing_number(cells[row]):
            if not mostly_numbers(column.sample(missing)) and len(cells) > _HEADING_ROWS:
                raise column.error(row, "is not a number, and nor are most cells of its column")
            raise column.unreadable(row, "is not a number", hint)
    if codes := [_float_or_nan(code.replace(",", ".")) for code in missing]:
        values[np.isin(values, codes)] = np.nan  # -999 also stands for -999.0
    if np.isnan(values).all():
        raise InputError(f"column {column.name!r} has no values")
    return pd.Series(values, index=column.lines, name=column.name)


def _refuse_ambiguous(column: TextColumn, cells: list[str], mark: str | None) -> None:
    """Raise at the first number such as 1,234 whose sign is not known to be the decimal mark."""
    for row, cell in enumerate(cells):
        if (found := _AMBIGUOUS.fullmatch(cell)) and found[1] != mark:
            raise column.error(
                row,
                f"could be {cell.replace(',', '.')} or {cell.replace(found[1], '')}. "
                "State the decimal mark with --decimal point or --decimal comma",
            )


def _float_or_nan(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return math.nan


def clean_label(text: str) -> str:
    """A label with one spelling of its accents and spaces."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def absent_labels(missing: Sequence[str]) -> set[str]:
    """The cells that are no label. Stated words for missing replace the usual ones."""
    return {"", *(missing or _MISSING_LABELS)}


def read_labels(column: TextColumn, missing: Sequence[str], exact: bool) -> pd.Series:
    """Labels by line, None where missing.

    Unless `exact`, two labels that look like one category typed in two ways are an error.
    """
    absent = absent_labels(missing)
    counts = Counter(column.cells)
    labels = {cell: None if cell in absent else clean_label(cell) for cell in counts}
    commonest: dict[str, str] = {}
    for cell, _ in counts.most_common():
        if exact or (label := labels[cell]) is None:
            continue
        if label in _DITTO_MARKS:
            raise column.error(column.cells.index(cell), "is a ditto mark; write the label out")
        if cell == column.cells[-1] and counts[cell] == 1 and is_total_word(label):
            raise column.error(
                len(column.cells) - 1,
                "starts a row of totals. Delete its line, or add --labels COL if it is a category",
            )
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


def in_natural_order(labels: pd.Series) -> list[str]:
    """The distinct labels, sorted so that "2" comes before "10"."""

    def padded(label: str) -> tuple[str, str]:
        return re.sub(r"\d+", lambda digits: digits[0].zfill(_LONGEST_NUMBER), label), label

    return sorted(labels.dropna().unique(), key=padded)


def with_levels(
    column: TextColumn, values: pd.Series, levels: Sequence[Any], option: str
) -> pd.Series:
    """A column's values as a categorical, with the levels that `option` has stated."""
    if len(set(levels)) < len(levels):
        raise InputError(f"the levels of {column.name!r} name one level twice")
    if (unknown := (values.notna() & ~values.isin(levels)).to_numpy()).any():
        raise column.error(int(unknown.argmax()), f"is not among the column's {option}")
    return values.astype(pd.CategoricalDtype(levels))
