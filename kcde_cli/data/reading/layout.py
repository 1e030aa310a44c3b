"""Finds the separator and the header of a user's table from its first lines."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from kcde_cli.errors import InputError

# In order of preference: a comma may be a decimal mark, and a space part of a name.
SEPARATORS = ("\t", ";", "|", ",", " ")
ONE_COLUMN = "\x1f"  # a separator that text does not hold
_HEADER_WITHIN = 100  # lines
_NUMERIC = re.compile(r"[-+−]?[.,]?\d[\d.,:/ -]*([eE][-+]?\d+)?")  # dates and times too


@dataclass(frozen=True)
class Record:
    """The cells of a row, without the spaces around them and the empty ones at its end."""

    first_line: int
    last_line: int
    cells: list[str]
    width: int  # before the empty cells were dropped


@dataclass(frozen=True)
class Layout:
    """Where the table is. `names` has an entry for each column, empty for an unnamed one."""

    separator: str
    names: list[str]
    header_line: int  # 0 if there is none
    lines_before_data: int
    preview: list[list[str]]  # the first data rows, as wide as `names`


def folded(name: str) -> str:
    """What remains of a name without letter case, accents, a comment sign and extra spaces."""
    letters = unicodedata.normalize("NFKD", name.casefold().removeprefix("# "))
    return " ".join("".join(c for c in letters if not unicodedata.combining(c)).split())


def is_remark(cells: Sequence[str]) -> bool:
    """Whether a row is a comment or a code fence."""
    return bool(cells) and cells[0].startswith(("# ", "```"))


def find_layout(
    lines: Sequence[str], wanted: Sequence[str], separator: str | None, header_line: int | None
) -> Layout:
    """Lay out the table that starts with `lines`.

    The header is the row that holds the `wanted` names, or else the first row that is not a
    title. `separator` and `header_line` (0 for no header) overrule the search.
    """
    if hint := re.fullmatch(r'"?sep=(.)"?\s*', lines[0], re.IGNORECASE):  # written for Excel
        separator, lines = separator or hint[1], ["\n", *lines[1:]]
    separator = separator or max(
        (ONE_COLUMN, *SEPARATORS), key=lambda choice: _merit(lines, choice, wanted)
    )
    records = _records(lines, separator)
    rows = [record for record in records if not is_remark(record.cells)]
    if not rows:
        raise InputError("the file does not start with a table")
    if header_line == 0:
        width = max(len(row.cells) for row in rows)
        names = [f"V{place + 1}" for place in range(width)]
        return Layout(separator, names, 0, rows[0].first_line - 1, _padded(rows, width))

    if header_line is None:
        header = _holding(records, wanted) or _unasked_header(records, rows)
    elif on_line := [record for record in records if record.first_line == header_line]:
        header = on_line[0]
    else:
        raise InputError(f"--header-line {header_line}: no row starts on that line")
    body = [row for row in rows if row.first_line > header.last_line]
    names = _names(header)
    if _has_row_names(names, body, separator, lines):
        names = ["", *names]
    names += [""] * (header.width - len(names))
    return Layout(separator, names, header.first_line, header.last_line, _padded(body, len(names)))


def _records(lines: Sequence[str], separator: str) -> list[Record]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    records, previous = [], 0
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if separator == " " and cells[:1] == ["#"] and cells[1:]:
                cells = row = [f"# {cells[1]}", *cells[2:]]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                records.append(Record(previous + 1, reader.line_num, cells, len(row)))
            previous = reader.line_num
    except csv.Error:
        pass  # an endless cell, which the reading of the whole file reports with its line
    return records


def _padded(rows: list[Record], width: int) -> list[list[str]]:
    return [(row.cells + [""] * width)[:width] for row in rows]


def _names(header: Record) -> list[str]:
    # NumPy's savetxt writes the header as a comment.
    return [" ".join(cell.removeprefix("# ").split()) for cell in header.cells]


def _merit(lines: Sequence[str], separator: str, wanted: Sequence[str]) -> tuple[bool, int]:
    """Whether the separator sets the wanted names apart, and how many rows it splits alike."""
    records = _records(lines, separator)
    named = _holding(records, wanted) is not None
    if separator == ONE_COLUMN or not records:
        return named, len(records) // 2
    if separator == " " and not named:
        # Spaces separate numbers and quoted text, but not the words of a label.
        cells = [cell for record in records[1:] for cell in record.cells]
        if 2 * sum(map(_is_numeric, cells)) <= len(cells) and '" "' not in "".join(lines):
            return False, 0
    width, alike = Counter(record.width for record in records).most_common(1)[0]
    return named, alike if width > 1 else 0


def _is_numeric(cell: str) -> bool:
    return _NUMERIC.fullmatch(cell) is not None


def _holding(records: list[Record], wanted: Sequence[str]) -> Record | None:
    """The first row with all the wanted names."""
    keys = set(map(folded, wanted))
    near_top = records[:_HEADER_WITHIN] if keys else []
    return next((row for row in near_top if keys <= set(map(folded, _names(row)))), None)


def _first_below_titles(rows: list[Record]) -> Record:
    usual = Counter(len(row.cells) for row in rows).most_common(1)[0][0]
    seen = Counter((place, cell) for row in rows for place, cell in enumerate(row.cells))

    def could_be_names(row: Record) -> bool:
        return not any(
            _is_numeric(cell) or seen[place, cell] > 1
            for place, cell in enumerate(row.cells)
            if cell
        )

    def is_full(row: Record) -> bool:
        # R and pandas leave the column of row names unnamed.
        return sum(map(bool, row.cells)) >= max(usual - 1, min(usual, 2) - (not row.cells[0]))

    header = next((row for row in rows if is_full(row)), rows[0])
    # Lines as wide as the table are titles too, if a blank line parts them from a row of names
    # that stands out from the data below it.
    for above, row, below in zip(rows[:10], rows[1:], rows[2:], strict=False):
        if any(seen[place, cell] > 1 for place, cell in enumerate(above.cells) if cell):
            break
        if row.first_line > max(above.last_line + 1, header.first_line):
            if is_full(row) and could_be_names(row) and not could_be_names(below):
                header = row
            break
    return header


def _unasked_header(records: list[Record], rows: list[Record]) -> Record:
    """The header, when no wanted name points to it. `rows` are the records less the comments."""
    header = _first_below_titles(rows)
    above = records[max(records.index(header) - 1, 0)]
    commented = above.cells[0].startswith("# ") and len(above.cells) == len(header.cells)
    if commented and any(map(_is_numeric, header.cells)):
        return above
    if all(_is_numeric(cell) for cell in header.cells if cell):
        raise InputError(
            f"line {header.first_line} holds numbers where the columns' names should be. Add "
            f"--no-header to call the columns V1, V2, ..., or --header-line {header.first_line} "
            "if these are their names"
        )
    return header


def _has_row_names(
    names: list[str], body: list[Record], separator: str, lines: Sequence[str]
) -> bool:
    """Whether this is R's write.table, whose header has no cell above the row names."""
    if not body or any(len(row.cells) != len(names) + 1 for row in body):
        return False
    labels = {row.cells[0] for row in body}
    # Between commas, the extra cell could be the decimals of a number; R quotes its row names.
    sure = separator != "," or lines[body[0].first_line - 1].startswith('"')
    return (
        sure
        and len(labels) == len(body)
        and all(label.isdigit() or not _is_numeric(label) for label in labels)
    )
