"""Reads a user's CSV of a paper's numbers, and says which of its rows a study lacks."""

import math
import re
from collections.abc import Mapping, Sequence
from decimal import Decimal
from pathlib import Path

from kcde_cli.data.reading.cells import TextColumn, is_missing_number
from kcde_cli.data.reading.data_file import DataFile, Dialect, naming
from kcde_cli.data.reading.layout import folded
from kcde_cli.errors import InputError, unknown_name
from kcde_cli.fingerprint import files_digest
from kcde_cli.results.records import CELL_KEYS, OwnRow, OwnTable

MAX_BYTES = 5_000_000
_NOT_PRINTED = ("-", "–", "—")
_SIZE = re.compile(r"([1-9]\d{0,2}(?:[.,'’\s]\d{3}){1,2}|[1-9]\d{0,8})(?:[.,]0+)?")
_NUMBER_FORM = "Write a number alone, as 0.0029 or 1.250e0, or leave the cell empty"
_FORM = "It needs the columns model, kernel, selector, n, quantity and published"


def read_own_table(path: Path, m: int, known: Mapping[str, Sequence[str]]) -> OwnTable:
    """`known` has the study's values of each key, and its usual quantities.

    A key of which the study has one value needs no column. Letter case and accents in a label
    count only where they must.
    """
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path.name} is over {MAX_BYTES // 10**6} MB, the limit for a table")
    with naming(path.name):
        dialect = Dialect(missing=_NOT_PRINTED)
        file = DataFile(str(path.resolve()), ["quantity", "published"], dialect)
        present = set(map(folded, file.layout.names))
        keys = [key for key in CELL_KEYS if key in present or len(known[key]) != 1]
        names = [*keys, "quantity", "published"]
        try:
            places = list(map(file.place, names))
        except InputError as error:
            raise InputError(f"{error}. {_FORM}") from None
        columns = dict(zip(names, file.columns(places), strict=True))
        published = columns.pop("published")
        values = _numbers(file, published)
        rows: dict[tuple[str | int, ...], OwnRow] = {}
        for i, value in enumerate(values):
            if math.isnan(value):
                continue
            cell = {key: known[key][0] for key in CELL_KEYS if key not in keys}
            cell |= {key: _label(one, i, known[key]) for key, one in columns.items() if key != "n"}
            size = _size(columns["n"], i) if "n" in keys else cell["n"]
            row = OwnRow.model_validate(
                cell
                | {"n": size, "line": published.lines[i]}
                | {"published": _as_printed(published.cells[i], value)}
            )
            first = rows.setdefault((row.model, row.kernel, row.selector, row.n, row.quantity), row)
            if first is not row:
                raise InputError(f"lines {first.line} and {row.line} give the same number's place")
        if not rows:
            raise InputError("the column `published` has no numbers")
    return OwnTable(m=m, digest=files_digest([path]), rows=list(rows.values()))


def mismatches(table: OwnTable, known: Mapping[str, Sequence[str]]) -> list[str]:
    """Each value in the table that the study lacks, with its lines and the nearest that it has."""
    lines: dict[tuple[str, str], list[int]] = {}
    for row in table.rows:
        for key, choices in known.items():
            if (value := str(getattr(row, key))) not in choices:
                lines.setdefault((key, value), []).append(row.line)
    return [
        f"line {first}{f' and {len(others)} more' if others else ''}: "
        + (f"the study has no n = {value}" if key == "n" else unknown_name(key, value, known[key]))
        for (key, value), (first, *others) in lines.items()
    ]


def _numbers(file: DataFile, column: TextColumn) -> list[float]:
    try:
        return list(file.numbers(column, may_hold_codes=False))
    except InputError as error:  # whose advice may be an option that only `kcde fit` has
        problem = ". ".join(part for part in str(error).split(". ") if " --" not in part)
        raise InputError(f"{problem or error}. {_NUMBER_FORM}") from None


def _size(column: TextColumn, row: int) -> int:
    """No n has decimals, so 1,000 and 1.000 are both a thousand."""
    if not (match := _SIZE.fullmatch(column.cells[row])):
        raise column.error(row, "is no sample size. Write n out in every row")
    return int(re.sub(r"\D", "", match[1]))


def _label(column: TextColumn, row: int, choices: Sequence[str]) -> str:
    cell = column.cells[row]
    if cell in choices:
        return cell
    if is_missing_number(cell) or not re.match(r"[^=+@-]", cell):  # nor a spreadsheet's formula
        raise column.error(row, f"names no {column.name}. Write it out in every row")
    if not (cell := " ".join(cell.split())).isprintable():
        raise column.error(row, "has a character that cannot be printed")
    alike = [choice for choice in choices if folded(choice) == folded(cell)]
    return alike[0] if len(alike) == 1 else cell


def _as_printed(cell: str, value: float) -> str:
    """The number with a decimal point, and with the digits that it was written with."""
    mantissa, _, power = cell.lower().replace("−", "-").partition("e")
    digits = int(re.sub(r"\D", "", mantissa) or 0)
    if not math.isfinite(value) or len(cell) > 40:
        raise InputError(f"{cell[:40]!r} is no number that can be compared")
    if digits and value:
        last = round(math.log10(abs(value) / digits))
    else:
        last = int(power or 0) - len(re.split("[.,]", mantissa + ".")[1])
    return format(Decimal(-digits if value < 0 else digits).scaleb(last), "e" if power else "f")
