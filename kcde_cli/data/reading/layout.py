"""Finds the separator and the header of a user's table from its first lines.

The sniffers of csv, CleverCSV and DuckDB are not used. They misjudge spaces, single columns, or
commas within names and numbers, and they cannot use the names that the user asks for.
"""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from kcde_cli.errors import InputError

# In order of preference: a comma may be a decimal mark, and a space part of a name.
SEPARATORS = ("\t", ";", "|", ",", " ")
ONE_COLUMN = "\x1f"  # a separator that text does not hold
MAX_COLUMNS = 16_384  # as in a spreadsheet
PREVIEW_LINES = 500  # the layout is found from these
_TITLE_ROWS = 10  # the most rows of titles that may be as wide as the table
_NUMERIC = re.compile(r"[-+−]?[.,]?\d[\d.,:/ -]*([eE][-+]?\d+)?")  # dates and times too

Rows = dict[int, list[str]]  # the cells of each row that is not blank, by its first line


@dataclass(frozen=True)
class Layout:
    """Where the table is. `names` has an entry for each column, empty for an unnamed one."""

    separator: str
    names: list[str]
    header_line: int  # 0 if there is none
    preview: list[list[str]]  # the first data rows, as wide as `names`

    def cells(self, place: int) -> list[str]:
        """The first cells of a column."""
        return [row[place] for row in self.preview]

    @property
    def first_column(self) -> int:
        """The place of the first column that has a name or values. A sheet may have a margin."""
        used = (place for place, name in enumerate(self.names) if name or any(self.cells(place)))
        return next(used, 0)


def folded(name: str) -> str:
    """What remains of a name without letter case, accents, a comment sign and extra spaces."""
    letters = unicodedata.normalize("NFKD", name.casefold().removeprefix("# "))
    return " ".join("".join(c for c in letters if not unicodedata.combining(c)).split())


def is_comment(cells: Sequence[str]) -> bool:
    """Whether a row is a comment or a code fence."""
    return cells[0].startswith(("# ", "```"))


def split_rows(lines: Iterable[str], separator: str) -> Iterator[tuple[int, int, list[str]]]:
    """The first line, the last line and the cells of each row."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line, is_spaced = 1, separator == " "
    try:
        for cells in reader:
            if is_spaced and cells[:1] == ["#"]:
                cells[:2] = ["# " + "".join(cells[1:2])]
            last = reader.line_num
            yield line, last, cells
            line = last + 1
    except csv.Error:
        raise InputError(
            f"line {line} has a quote that is not closed, or a cell of enormous length"
        ) from None


def find_layout(
    lines: Sequence[str],
    wanted: Sequence[str],
    separator: str | None,
    header_line: int | None,
    two_way: bool,
) -> Layout:
    """Lay out the table that starts with `lines`.

    The header is the row that holds the `wanted` names, or else the first row that is not a
    title. `separator` and `header_line` (0 for no header) overrule the search. In a `two_way`
    table, the names may all be numbers.
    """
    separator = separator or max(
        (ONE_COLUMN, *SEPARATORS), key=lambda choice: _merit(lines, choice, wanted)
    )
    rows = _rows(lines, separator)
    table = {line: cells for line, cells in rows.items() if not is_comment(cells)}
    if not table:
        raise InputError("the file does not start with a table")
    if header_line is None:
        header_line = line_with(wanted, rows) or _likely_header(rows, table, two_way)
    body = {line: cells for line, cells in table.items() if line > header_line}
    if header_line == 0:
        names = [f"V{place + 1}" for place in range(max(map(filled_width, body.values())))]
    elif header_line in rows:
        # NumPy's savetxt writes the header as a comment.
        names = [" ".join(cell.removeprefix("# ").split()) for cell in rows[header_line]]
        # Between commas, an extra cell could be the decimals of a number. R quotes its row names.
        if body and (separator != "," or lines[min(body) - 1].startswith('"')):
            names = [""] * _has_row_names(names, body) + names
    else:
        raise InputError(f"--header-line {header_line}: no row starts on that line")
    preview = [(cells + [""] * len(names))[: len(names)] for cells in body.values()]
    return Layout(separator, names, header_line, preview)


def filled_width(cells: Sequence[str]) -> int:
    """The number of cells up to the last that is not empty."""
    return max((place + 1 for place, cell in enumerate(cells) if cell.strip()), default=0)


def is_numeric(cell: str) -> bool:
    """Whether a cell looks like a number, a date or a time."""
    return _NUMERIC.fullmatch(cell) is not None


def _rows(lines: Sequence[str], separator: str) -> Rows:
    split = []
    with suppress(InputError):  # with the right separator, the reading of the data reports it
        for line, _, cells in split_rows(lines, separator):
            split.append((line, cells))
            if len(cells) > MAX_COLUMNS:
                break
    if split and len(split[-1][1]) > MAX_COLUMNS:
        raise InputError(f"line {line} has more than {MAX_COLUMNS:,} cells, which is the limit")
    rows = {line: list(map(str.strip, cells)) for line, cells in split}
    return {line: cells for line, cells in rows.items() if any(cells)}


def _merit(lines: Sequence[str], separator: str, wanted: Sequence[str]) -> tuple[bool, int]:
    """Whether the separator sets the wanted names apart, and how many rows it splits alike."""
    rows = _rows(lines, separator)
    named = bool(line_with(wanted, rows))
    if separator == ONE_COLUMN or not rows:
        return named, len(rows) // 2  # a real separator must split more than half of the rows
    if separator == " " and not named:
        # Spaces separate numbers and quoted text, but not the words of a label.
        cells = [cell for row in list(rows.values())[1:] for cell in row if cell]
        if 2 * sum(map(is_numeric, cells)) <= len(cells) and '" "' not in "".join(lines):
            return False, 0
    width, alike = Counter(map(len, rows.values())).most_common(1)[0]
    return named, alike if width > 1 else 0


def line_with(names: Sequence[str], rows: Rows) -> int | None:
    """The line of the first row that has all these names, if any are given."""
    keys = set(map(folded, names))
    return next((line for line in rows if keys and keys <= set(map(folded, rows[line]))), None)


def _likely_header(rows: Rows, table: Rows, two_way: bool) -> int:
    """The header's line, when no wanted name points to it. `table` is `rows` less the comments."""
    usual = Counter(map(filled_width, table.values())).most_common(1)[0][0]
    seen = Counter(pair for cells in table.values() for pair in enumerate(cells))

    def is_full(cells: list[str]) -> bool:
        # R and pandas leave the column of row names unnamed.
        return sum(map(bool, cells)) >= max(usual - 1, min(usual, 2) - (not cells[0]))

    def repeats(line: int) -> bool:
        return any(cell and seen[place, cell] > 1 for place, cell in enumerate(table[line]))

    def could_be_names(line: int) -> bool:
        return not repeats(line) and not any(map(is_numeric, table[line]))

    full = [line for line, cells in table.items() if is_full(cells)] or list(table)
    header = full[0]
    # Rows as wide as the table are titles too, if a blank line parts them from a row of names
    # that stands out from the data below it.
    for above, line, below in zip(full[:_TITLE_ROWS], full[1:], full[2:], strict=False):
        if repeats(above) or line > above + 1:
            if not repeats(above) and could_be_names(line) and not could_be_names(below):
                header = line
            break

    cells, comment = table[header], rows.get(header - 1, [""])
    if is_comment(comment) and len(comment) == len(cells) and any(map(is_numeric, cells)):
        return header if two_way else header - 1
    if all(map(is_numeric, filter(None, cells))) and not two_way:
        raise InputError(
            f"line {header} holds numbers where the columns' names should be. Add --no-header "
            f"to call the columns V1, V2, ..., or --header-line {header} if these are their names"
            + ("" if cells[0] else ". `kcde pmf --wide` reads a two-way table")
        )
    return header


def _has_row_names(names: list[str], body: Rows) -> bool:
    """Whether this is R's write.table, whose header has no cell above the row names."""
    labels = {cells[0] for cells in body.values()}
    return (
        set(map(filled_width, body.values())) == {filled_width(names) + 1}
        and len(labels) == len(body)
        and all(label.isdigit() or not is_numeric(label) for label in labels)
    )
