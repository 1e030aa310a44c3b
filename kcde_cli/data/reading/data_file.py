"""Reads a user's table, from a file or standard input, as people and spreadsheets save it."""

import io
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from operator import itemgetter

import numpy as np
import pandas as pd

from kcde_cli.data.reading import strays
from kcde_cli.data.reading.cells import (
    TextColumn,
    is_number,
    mostly_numbers,
    proven_marks,
    read_numbers,
)
from kcde_cli.data.reading.dates import holds_dates, read_dates, serials_as_dates
from kcde_cli.data.reading.layout import (
    PREVIEW_LINES,
    filled_width,
    find_layout,
    folded,
    is_comment,
    is_numeric,
    split_rows,
)
from kcde_cli.data.reading.source import TAR, ZIP, read_bytes
from kcde_cli.data.reading.text import UNICODE, decoded
from kcde_cli.data.sample import MAX_ROWS
from kcde_cli.errors import InputError, unknown_name

_PREVIEW_CHARACTERS = 2_000_000  # a very wide table is laid out from fewer lines
_FOOT_ROWS = 10  # totals and notes below a table are sought in these
_EXCEL_HINT = re.compile(r'"?sep=(.)"? *(?=[\r\n])', re.IGNORECASE)
_BELOW_THOUSAND = re.compile(r"[-+−]?\d{1,3}")


@dataclass(frozen=True)
class Dialect:
    """What the user says of the file. Whatever is None is found from its content."""

    separator: str | None = None
    decimal: str | None = None
    header_line: int | None = None  # 0: there is no header
    missing: tuple[str, ...] = ()
    keep: tuple[float, ...] = ()  # numbers that look like codes for no value, and are data
    dates: str | None = None  # day-first, month-first, year-first or none
    encoding: str | None = None
    sheet: str | None = None


class DataFile:
    """A table whose header is known, and whose columns are read on demand.

    The header is sought by the `wanted` names. In a `two_way` table it may be a row of numbers.
    """

    def __init__(
        self, source: str, wanted: Sequence[str], dialect: Dialect, two_way: bool = False
    ) -> None:
        self.dialect = dialect
        self.notes: list[str] = []
        self._guessed_encoding = ""
        self._is_header_guessed = not wanted and dialect.header_line is None
        self._comments: list[int] = []  # their lines
        self._suspects: dict[int, list[str]] = {}  # the rows that may be totals, by their place
        text, separator = self._text_and_separator(read_bytes(source), wanted)
        if not text or text.isspace():
            raise InputError("the file is empty")
        self._content = text.encode(errors="replace")

        head = list(islice(lines := self._lines(), dialect.header_line or 0))
        head += lines.readlines(_PREVIEW_CHARACTERS)[:PREVIEW_LINES]
        self.layout = find_layout(head, wanted, separator, dialect.header_line, two_way)
        if any(line.strip(" ,\t\r\n") for line in head[: max(self.layout.header_line - 1, 0)]):
            self.notes.append(
                f"the columns' names are on line {self.layout.header_line}; "
                "what stands above it was skipped"
            )

    def _text_and_separator(self, raw: bytes, wanted: Sequence[str]) -> tuple[str, str | None]:
        """The file as text, and its separator if the file or the user states one."""
        dialect = self.dialect
        self._is_workbook = raw.startswith(ZIP)
        if self._is_workbook:
            from kcde_cli.data.reading.workbook import sheet_as_csv  # openpyxl is slow to import

            text, self.notes = sheet_as_csv(raw, dialect.sheet, wanted, dialect.decimal or ".")
            return text, ","
        if TAR.match(raw):
            raise InputError("a tar archive. Unpack the table first")
        if dialect.sheet is not None:
            raise InputError("--sheet is for .xlsx workbooks, and this is none")
        remedy = "If it is a table in plain text, name its encoding with --encoding"
        text, encoding = decoded(raw, remedy, dialect.encoding)
        if not dialect.encoding and encoding.lower() not in UNICODE:
            self._guessed_encoding = (
                f"the text was read as {encoding}; if its letters are wrong, give --encoding, "
                "which is cp1252 for Windows in Western Europe"
            )
            self.notes.append(self._guessed_encoding)
        if hint := _EXCEL_HINT.match(text):
            return text[hint.end() :], dialect.separator or hint[1]
        return text, dialect.separator

    def place(self, name: str, names: Sequence[str] | None = None) -> int:
        """The position of a name in the header, or among `names`.

        Letter case and accents count only where they must.
        """
        names = names or self.layout.names
        places = [place for place, other in enumerate(names) if other == name] or [
            place for place, other in enumerate(names) if other and folded(other) == folded(name)
        ]
        if len(places) > 1:
            listed = " and ".join(str(place + 1) for place in places)
            raise InputError(f"columns {listed} are both named {name!r}; rename one")
        if not places:
            problem = unknown_name("column", name, filter(None, names))
            line = self.layout.header_line
            facts = [f"the header is line {line}" if line else "", self._guessed_encoding]
            raise InputError(problem + "".join(f" ({fact})" for fact in facts if fact))
        return places[0]

    def columns(self, places: Sequence[int], may_be_empty: bool = False) -> list[TextColumn]:
        """The cells of these columns, in every row that is not blank, a comment or a footnote."""
        pick = itemgetter(*places, places[0])  # one more, so that it always gives a tuple
        cells: list[str] = []  # row after row, which is quicker than a list for each column
        lines: list[int] = []
        foot: deque[list[str]] = deque(maxlen=_FOOT_ROWS)
        header, width = self.layout.header_line, len(self.layout.names)
        subtotal: dict[int, list[str]] = {}  # the first row that is called a total
        is_seeking = self._mentions_a_total()
        for line, last, row in split_rows(self._lines(), self.layout.separator):
            # Most rows pass this quick test. An empty first cell does not.
            if not (len(row) == width and line == last > header and row[0][:1] not in "#`\t\xa0"):
                if line <= header or not self._is_data(row, line, last):
                    continue
                row += [""] * (width - len(row))
            if is_seeking and strays.is_called_total(row):
                subtotal[len(lines)], is_seeking = row, False
            lines.append(line)
            foot.append(row)
            cells += pick(row)
        if len(lines) > MAX_ROWS:
            raise InputError(f"more than {MAX_ROWS:,} rows, which is the limit; fit a sample")
        if self._comments:
            count, first = len(self._comments), self._comments[0]
            self.notes.append(f"comment lines skipped: {count:,}, from line {first}")
        if not lines or not self.layout.preview:
            raise InputError(f"no data below the header on line {self.layout.header_line}")

        last_rows = dict(enumerate(foot, len(lines) - len(foot)))
        end = self._start_of_footnotes(last_rows, lines)
        self._suspects = {0: self.layout.preview[0]} | {
            place: row for place, row in (subtotal | last_rows).items() if place < end
        }
        index = pd.Index(np.fromiter(lines, np.int64, end), name="line")
        step = len(places) + 1
        columns = [
            TextColumn(
                self.layout.names[place], list(map(str.strip, cells[j : end * step : step])), index
            )
            for j, place in enumerate(places)
        ]
        for column in columns if self._is_workbook and not may_be_empty else []:
            if not any(column.cells):
                raise InputError(
                    f"column {column.name!r} has no values. If it has formulas that were never "
                    "calculated, open the workbook in a spreadsheet program and save it"
                )
        self._refuse_repeated_header(columns)
        return columns

    def numbers(self, column: TextColumn, hint: str = "", may_hold_codes: bool = True) -> pd.Series:
        """A column as floats by line, NaN where a value is missing.

        `hint` is added to the message about a cell that is no number.
        """
        dialect = self.dialect
        values = read_numbers(column, dialect.decimal, self.usual_mark, dialect.missing, hint)
        if may_hold_codes:
            strays.refuse_missing_code(column, values, dialect.keep)
        return values

    def numbers_or_dates(self, column: TextColumn, hint: str = "") -> pd.Series:
        """A column by line: datetime64 if it holds dates, and floats otherwise."""
        order = self.dialect.dates
        if order == "none":
            return self.numbers(column, hint)
        if holds_dates(column, self.dialect.missing, order):
            return self.dates(column)
        values, notes = serials_as_dates(self.numbers(column, hint))
        self.notes += notes
        return values

    def dates(self, column: TextColumn) -> pd.Series:
        """A column that must hold dates, by line."""
        order, missing = self.dialect.dates, self.dialect.missing
        is_plain = mostly_numbers(column.sample(missing)) and not holds_dates(
            column, missing, order
        )
        if is_plain and (found := serials_as_dates(self.numbers(column))[0]).dtype.kind == "M":
            return found
        dates, notes = read_dates(column, None if order == "none" else order, missing)
        self.notes += notes
        return dates

    def refuse_idle_date_order(
        self, texts: Sequence[TextColumn], values: Iterable[pd.Series]
    ) -> None:
        """Raise if --dates gives an order and no `values` are dates. `texts` could have been."""
        order = self.dialect.dates
        if order not in (None, "none") and not any(one.dtype.kind == "M" for one in values):
            if len(texts) == 1:
                self.dates(texts[0])  # its error names a cell
            raise InputError(f"--dates {order} is given, but no x holds dates")

    def refuse_summary_rows(self, texts: Sequence[TextColumn], values: Sequence[pd.Series]) -> None:
        """Raise at a row of totals or means, given the columns that were read and their values."""
        numeric = [pair for pair in zip(texts, values, strict=True) if pair[1].dtype.kind in "fi"]
        strays.refuse_summary_rows(numeric, self._suspects, self.layout.preview)

    @cached_property
    def usual_mark(self) -> str | None:
        """The decimal mark of a column that does not prove its own; None if it is in doubt."""
        cells = [cell for row in self.layout.preview for cell in row]
        marks = set(proven_marks(cells))
        if len(marks) == 1:
            return marks.pop()
        # Beside 950, 1.292 may be in thousands. Where commas part the cells, points are decimal.
        may_group = not marks and any(map(_BELOW_THOUSAND.fullmatch, cells))
        separator = self.layout.separator
        return None if separator == ";" or (separator != "," and may_group) else "."

    def _mentions_a_total(self) -> bool:
        """Whether the word stands outside the header. This spares most files a search by row."""
        header = "".join(self.layout.names).encode()
        return any(self._content.count(word) > header.count(word) for word in (b"otal", b"OTAL"))

    def _lines(self) -> io.TextIOWrapper:
        # StringIO would hold four bytes for each character.
        return io.TextIOWrapper(io.BytesIO(self._content), encoding="utf-8", newline="")

    def _is_data(self, row: list[str], line: int, last_line: int) -> bool:
        """False for a blank row or a comment. A row that does not fit the header is an error."""
        if row and is_comment(row) and line == last_line:
            self._comments.append(line)
            return False
        if line < last_line or 0 < len(row) < len(self.layout.names):
            self._refuse_stray_quote(row, line)
        if is_data := bool("".join(row).strip()):
            self._refuse_misfit(row, line)
        return is_data

    def _refuse_stray_quote(self, row: list[str], line: int) -> None:
        """Raise if two lone quotes, such as ditto marks, have joined cells or rows into one."""
        separator = self.layout.separator
        is_joined = separator in row or _spans_rows(row, separator, len(self.layout.names))
        if is_joined and not self._is_workbook:
            raise InputError(
                f"line {line} has a quote that is not closed where its cell ends. If it is a "
                "ditto mark, write the value out"
            )

    def _refuse_misfit(self, row: list[str], line: int) -> None:
        """Raise if a row's cells may not stand under their names. In a workbook they always do."""
        separator, names = self.layout.separator, self.layout.names
        if self._is_workbook or (len(row) <= len(names) and separator != " "):
            return
        filled = filled_width(row)
        # Between spaces, an empty cell leaves no trace of its place.
        is_short = separator == " " and any(names[filled:])
        # A separator at the end of each line leaves an unnamed column, where a cell could spill.
        is_long = len(row) > len(names) and not any(names[filled - 1 :])
        if is_short or is_long:
            hint = ". Does a number or a text hold a comma without quotes around it?"
            raise InputError(
                f"line {line} has {filled if is_short else len(row)} cells, but the table has "
                f"{len(names)} columns{hint if separator == ',' else ''}"
            )

    def _start_of_footnotes(self, last_rows: dict[int, list[str]], lines: list[int]) -> int:
        """The number of rows above the footnotes: words alone on their lines, after a blank one."""
        end, first = len(lines), self.layout.first_column
        if sum(map(bool, self.layout.names)) > 1:
            for place, row in reversed(last_rows.items()):
                is_words = any(map(str.isalpha, row[first])) and not is_number(row[first].strip())
                if place < 2 or filled_width(row) != first + 1 or not is_words:
                    break
                if lines[place] - lines[place - 1] > lines[1] - lines[0]:
                    end = place
        if end < len(lines):
            self.notes.append(f"the text below the table was skipped, from line {lines[end]}")
        return end

    def _refuse_repeated_header(self, columns: list[TextColumn]) -> None:
        """Raise where a second table has the same names, or where the names may be data."""
        header = self.layout.header_line
        worded = [column for column in columns if column.name and not is_number(column.name)]
        if not header or not worded or not all(c.name in c.cells for c in worded):
            return
        column, row = worded[0], worded[0].cells.index(worded[0].name)
        start = column.start_of_block(row)
        if self._is_header_guessed and not start:
            raise column.error(
                row,
                f"is also the column's name. If line {header} is data, add --no-header. If a "
                f"second table starts here, give it a file of its own. If {column.name!r} is "
                f"both a name and a label, add --header-line {header}",
            )
        # One column of labels may have its own name among them.
        if all(c.cells[row] == c.name for c in columns) and (start or len(columns) > 1):
            raise InputError(
                f"a second table starts on line {start or column.lines[row]}: the columns' names "
                "come again. Give each table a file of its own or, if they are parts of one "
                "table, delete the second heading"
            )


@contextmanager
def naming(source: str) -> Iterator[None]:
    """Start the message of any InputError with the file's name."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{'standard input' if source == '-' else source}: {error}") from None


def _spans_rows(row: list[str], separator: str, width: int) -> bool:
    """Whether, without its quotes, a row would be whole rows: three, or two with numbers alike."""
    first, *others = (line.split(separator) for line in re.split("[\r\n]", separator.join(row)))
    shapes = [list(map(is_numeric, cells)) for cells in others if len(cells) >= width]
    shape = list(map(is_numeric, first))
    return len(first) >= width and (len(shapes) > 1 or shape in shapes)
