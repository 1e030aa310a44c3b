"""Reads a user's table, from a file or standard input, as people and spreadsheets save it."""

import io
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from kcde_cli.data.reading.cells import TextColumn, proven_marks, read_numbers
from kcde_cli.data.reading.layout import (
    filled_width,
    find_layout,
    folded,
    is_comment,
    is_numeric,
    split_rows,
)
from kcde_cli.data.reading.text import NOT_TEXT, decoded
from kcde_cli.errors import InputError, unknown_name

MAX_BYTES = 500_000_000
MAX_ROWS = 2_000_000
_PREVIEW_LINES = 500  # the layout is found from these
_EXCEL_HINT = re.compile(r'"?sep=(.)"? *(?=[\r\n])', re.IGNORECASE)


@dataclass(frozen=True)
class Dialect:
    """What the user says of the file. Whatever is None is found from its content."""

    separator: str | None = None
    decimal: str | None = None
    header_line: int | None = None  # 0: there is no header
    missing: tuple[str, ...] = ()


class DataFile:
    """A table whose header is known, and whose columns are read on demand."""

    def __init__(self, source: str, wanted: Sequence[str], dialect: Dialect) -> None:
        self.dialect = dialect
        self._text, separator = _read_text(source), dialect.separator
        if hint := _EXCEL_HINT.match(self._text):
            self._text, separator = self._text[hint.end() :], separator or hint[1]
        head = list(islice(_lines(self._text), _PREVIEW_LINES + (dialect.header_line or 0)))
        self.layout = find_layout(head, wanted, separator, dialect.header_line)
        self.notes: list[str] = []
        if any(line.strip() for line in head[: max(self.layout.header_line - 1, 0)]):
            self.notes.append(
                f"the columns' names are on line {self.layout.header_line}; "
                "what stands above it was skipped"
            )

    def place(self, name: str) -> int:
        """The position of a column. Letter case and accents count only where they must."""
        names = self.layout.names
        places = [place for place, other in enumerate(names) if other == name] or [
            place for place, other in enumerate(names) if other and folded(other) == folded(name)
        ]
        if len(places) > 1:
            listed = " and ".join(str(place + 1) for place in places)
            raise InputError(f"columns {listed} are both named {name!r}; rename one")
        if not places:
            problem = unknown_name("column", name, filter(None, names))
            line = self.layout.header_line
            raise InputError(problem + (f" (the header is line {line})" if line else ""))
        return places[0]

    def columns(self, places: Sequence[int]) -> list[TextColumn]:
        """The cells of these columns, in every row that is not blank."""
        cells: list[list[str]] = [[] for _ in places]
        keepers = [(kept.append, place) for kept, place in zip(cells, places, strict=True)]
        lines: list[int] = []
        for line, row in islice(self._rows(), MAX_ROWS + 1):
            lines.append(line)
            for keep, place in keepers:
                keep(row[place].strip())
        if len(lines) > MAX_ROWS:
            raise InputError(f"more than {MAX_ROWS:,} rows, which is the limit; fit a sample")
        if not lines:
            raise InputError(f"no data below the header on line {self.layout.header_line}")
        index = pd.Index(np.array(lines), name="line")
        return [
            TextColumn(self.layout.names[place], kept, index)
            for kept, place in zip(cells, places, strict=True)
        ]

    def numbers(self, column: TextColumn) -> pd.Series:
        """A column as floats by line, NaN where a value is missing."""
        marks = set(proven_marks(cell for row in self.layout.preview for cell in row))
        usual = marks.pop() if len(marks) == 1 else None if self.layout.separator == ";" else "."
        return read_numbers(column, self.dialect.decimal, usual, self.dialect.missing)

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each data row with its first line, at least as wide as the header."""
        header, width = self.layout.header_line, len(self.layout.names)
        comments = []
        for line, last, row in split_rows(_lines(self._text), self.layout.separator):
            # Most rows pass this quick test. An empty first cell does not.
            if len(row) == width and line == last > header and row[0][:1] not in "#`\t\xa0":
                yield line, row
            elif line > header and filled_width(row):
                if is_comment(row):
                    comments.append(line)
                else:
                    self._check_row(row, line)
                    yield line, row + [""] * (width - len(row))
        if comments:
            self.notes.append(f"comment lines skipped: {len(comments):,}, from line {comments[0]}")

    def _check_row(self, row: list[str], line: int) -> None:
        """Raise if a row does not fit the header, or if an open quote has taken in other rows."""
        separator, names, filled = self.layout.separator, self.layout.names, filled_width(row)
        if _spans_rows(row, separator, len(names)):
            raise InputError(f"line {line} has a quote that is not closed where its cell ends")
        # Between spaces, an empty cell leaves no trace of its place.
        is_short = separator == " " and any(names[filled:])
        # A separator at the end of each line leaves an unnamed column, where a cell could spill.
        if is_short or (len(row) > len(names) and not any(names[filled - 1 :])):
            hint = ". Does a number or a text hold a comma without quotes around it?"
            raise InputError(
                f"line {line} has {filled if is_short else len(row)} cells, but the table has "
                f"{len(names)} columns{hint if separator == ',' else ''}"
            )


@contextmanager
def naming(source: str) -> Iterator[None]:
    """Start the message of any InputError with the file's name."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{'standard input' if source == '-' else source}: {error}") from None


def read_pairs(
    source: str, x: str, y: str, dialect: Dialect
) -> tuple[pd.Series, pd.Series, list[str]]:
    """Two columns of numbers by line, NaN where missing, and notes for the user."""
    with naming(source):
        file = DataFile(source, [x, y], dialect)
        places = [file.place(x), file.place(y)]
        if places[0] == places[1]:
            raise InputError(f"--x and --y are the same column, {x!r}")
        first, second = map(file.numbers, file.columns(places))
        return first, second, file.notes


def _spans_rows(row: list[str], separator: str, width: int) -> bool:
    """Whether, without its quotes, a row would be several whole rows with numbers alike."""
    first, *others = (line.split(separator) for line in re.split("[\r\n]", separator.join(row)))
    numeric = [place for place, cell in enumerate(first[:width]) if is_numeric(cell)]
    return len(first) >= width and any(
        not numeric or any(is_numeric(other[place]) for place in numeric)
        for other in others
        if len(other) >= width
    )


def _read_text(source: str) -> str:
    try:
        with nullcontext(sys.stdin.buffer) if source == "-" else Path(source).open("rb") as stream:
            raw = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from None
    if len(raw) > MAX_BYTES:
        raise InputError(
            f"larger than {MAX_BYTES // 10**6} MB, which is the limit; keep only the columns to fit"
        )
    if (text := decoded(raw)) is None or "\0" in text[:10]:
        raise InputError(f"{NOT_TEXT}. Save a workbook as CSV, and unpack a compressed file")
    if not text or text.isspace():
        raise InputError("the file is empty")
    return text


def _lines(text: str) -> Iterator[str]:
    # StringIO would hold four bytes for each character.
    return io.TextIOWrapper(io.BytesIO(text.encode()), encoding="utf-8", newline="")
