"""Turns a sheet of an .xlsx workbook into CSV text, with a line for each row of the sheet."""

import csv
import datetime
import io
import re
import warnings
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import openpyxl

from kcde_cli.data.reading.layout import PREVIEW_LINES, line_with
from kcde_cli.data.reading.source import MAX_UNPACKED_BYTES, checked_zip, joined_lines
from kcde_cli.errors import InputError, unknown_name

_SMALLEST_TABLE = 3  # rows, the header included; a sheet with fewer is a cover or a note


def sheet_as_csv(
    packed: bytes, name: str | None, wanted: Sequence[str], mark: str
) -> tuple[str, list[str]]:
    """The text of the named sheet, or else of the only one with the `wanted` columns; and notes.

    Cells are set apart by commas. Numbers have the decimal `mark`, and dates are ISO.
    """
    checked_zip(packed)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # they are about styles and extensions
            book = openpyxl.load_workbook(io.BytesIO(packed), read_only=True, data_only=True)
            sheets = {sheet.title: sheet for sheet in book.worksheets}
            title = _likely_sheet(sheets, wanted) if name is None else _named_sheet(sheets, name)
            lines = (_csv_line(row) for row in _rows(sheets[title], mark))
            text = joined_lines(lines, MAX_UNPACKED_BYTES).decode()
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on whatever a damaged part causes
        raise InputError(f"a damaged workbook ({error}). Open it and save it again") from None
    is_guess = name is None and len(sheets) > 1
    return text, [f"read the sheet {title!r}; --sheet chooses another"] if is_guess else []


def _named_sheet(sheets: dict[str, Any], name: str) -> str:
    for title in sheets:
        if title.casefold() == name.casefold():  # as in Excel, where no two differ by case alone
            return title
    raise InputError(unknown_name("sheet", name, sheets))


def _likely_sheet(sheets: dict[str, Any], wanted: Sequence[str]) -> str:
    """The one visible sheet that has the wanted names or, if none are wanted, a table."""
    tops = {}
    for title, sheet in sheets.items():
        rows = islice(_rows(sheet, "."), PREVIEW_LINES if sheet.sheet_state == "visible" else 0)
        if top := {line: row for line, row in enumerate(rows, 1) if any(row)}:
            tops[title] = top
    likely = [
        title
        for title, top in tops.items()
        if (line_with(wanted, top) if wanted else len(top) >= _SMALLEST_TABLE)
    ] or list(tops)
    if not likely:
        raise InputError("the workbook's visible sheets are empty")
    if len(likely) > 1:
        raise InputError(f"choose a sheet with --sheet: {', '.join(map(repr, likely))}")
    return likely[0]


def _rows(sheet: Any, mark: str) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # some programs state too small a range, and rows would be lost
    for row in sheet.iter_rows(values_only=True):
        yield ["" if value is None else _cell_text(value, mark) for value in row]


def _cell_text(value: object, mark: str) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", mark)
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, bool):
        return str(value).upper()
    return re.sub("[\r\n]+", " ", str(value))


def _csv_line(cells: list[str]) -> bytes:
    line = io.StringIO()
    csv.writer(line, lineterminator="\n").writerow(cells)
    return line.getvalue().encode()
