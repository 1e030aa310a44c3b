"""Reads columns of counts or categories, with a row for each observation or for each cell."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from kcde_cli.errors import InputError
from kcde_cli.files.cells import Column, is_missing_number, is_number, read_labels
from kcde_cli.files.data import DataFile, Dialect, naming
from kcde_cli.files.layout import folded

# Names that can only head frequencies, and names that raw counts have as well.
_FREQUENCY = re.compile(r"(freq|frequency|frequencies|frequences?|effectifs?)\b.*")
_COUNT = re.compile(r"n|n_?i|nb|nombre|counts?|occurrences|observed")
_ROW_LABEL = re.compile(r"id|.*[_ .]id|index|rows?|rownames|obs|unnamed: 0")
_MARGIN = {"total", "totals", "totaux", "sum", "somme", "all", "ensemble"}


@dataclass(frozen=True)
class Request:
    """What the user says of the columns."""

    columns: Sequence[str] = ()  # by default, all
    frequency: str | None = None
    raw: bool = False  # no column holds frequencies
    labels: Sequence[str] = ()  # columns to take as text, exactly as written


@dataclass(frozen=True)
class Counts:
    """Rows by line: floats or labels, NaN or None where missing."""

    rows: pd.DataFrame
    frequencies: pd.Series | None
    notes: list[str]


def read_counts(source: str, request: Request, dialect: Dialect) -> Counts:
    """Read the columns of `kcde pmf`, and the frequencies if the file is a table of them."""
    with naming(source):
        stated = [request.frequency] if request.frequency else []
        file = DataFile(source, [*request.columns, *stated], dialect)
        chosen = [file.place(name) for name in request.columns]
        exact = [file.place(name) for name in request.labels]
        frequency = file.place(request.frequency) if request.frequency else None
        if frequency is None and not request.raw:
            frequency = _evident_frequency(file, chosen)
        places = [place for place in chosen or _variables(file) if place != frequency]
        names = [file.layout.names[place] for place in places]
        if not places:
            raise InputError("no column is left to estimate; name one with --column")
        if len(set(names)) < len(names):
            raise InputError(f"column {max(names, key=names.count)!r} is there twice")

        columns = file.columns(places if frequency is None else [*places, frequency])
        frequencies = None if frequency is None else _frequencies(file, columns.pop(), columns)
        if not (chosen or stated) and dialect.header_line is None:
            _refuse_data_as_names(file, columns)
        values = [
            _values(file, column, place in exact)
            for place, column in zip(places, columns, strict=True)
        ]
        if not chosen:
            unused = set(range(len(file.layout.names))) - {*places, frequency}
            for name in filter(None, (file.layout.names[place] for place in sorted(unused))):
                file.notes.append(f"column {name!r} only names the rows, and was left out")
        return Counts(pd.concat(values, axis=1), frequencies, file.notes)


def _variables(file: DataFile) -> list[int]:
    """The named columns, other than identifiers of the rows."""
    preview = file.layout.preview
    return [
        place
        for place, name in enumerate(file.layout.names)
        if name
        and not (
            _ROW_LABEL.fullmatch(folded(name))
            and len({row[place] for row in preview}) == len(preview)
        )
    ]


def _evident_frequency(file: DataFile, chosen: list[int]) -> int | None:
    """The column of frequencies, if there is one. A file that may have one is an error."""
    names, variables, rows = file.layout.names, _variables(file), file.layout.preview
    numeric = [place for place in variables if _is_numbers([row[place] for row in rows])]
    sure = [place for place in numeric if _FREQUENCY.fullmatch(folded(names[place]))]
    named = sure or [place for place in numeric if _COUNT.fullmatch(folded(names[place]))]
    if not numeric:
        return None
    place = named[0] if named else numeric[-1]
    # R and pandas write the cells of a one-way table as unnamed row names.
    unnamed_keys = not names[0] and not _is_numbers([row[0] for row in rows]) and not chosen
    keys = [0] * unnamed_keys + [other for other in variables if other != place]
    if not keys or chosen == [place]:
        return None

    def cells(places: list[int]) -> list[tuple[str, ...]]:
        return [tuple(row[key] for key in places) for row in rows]

    def listed_once(places: list[int]) -> bool:
        return len(set(cells(places))) == len(rows)

    if named and listed_once(keys) and not unnamed_keys:
        if sure or not chosen or set(chosen) == set(keys):
            file.notes.append(
                f"read as a frequency table, with the frequencies in {names[place]!r}. "
                "Add --raw if each row is one observation"
            )
            return place
    elif not sure:
        # Without a telling name, a table shows in cells that are text, or that follow in order.
        text = [key for key in keys if key not in numeric]
        if not any(
            listed_once(group)
            and (group is text or _is_enumeration(cells(group)))
            and set(group) & set(chosen or group)
            for group in (text, keys, keys[:1])
        ):
            return None
    raise InputError(
        f"this may be a frequency table. Give --frequency {names[place]!r} if that column counts "
        "observations, or --raw if each row is one observation. A table needs named columns and "
        "a row for each cell"
    )


def _is_enumeration(cells: list[tuple[str, ...]]) -> bool:
    """Whether the rows tabulate: most differ from the one above by one label or one unit."""

    def distance(above: str, below: str) -> float:
        if is_number(above) and is_number(below):
            whole = [cell.removesuffix(".0") for cell in (above, below)]
            counts = all(cell.isdecimal() and len(cell) < 16 for cell in whole)
            return abs(int(whole[0]) - int(whole[1])) if counts else 2
        return above != below

    steps = [sum(map(distance, *pair)) for pair in pairwise(cells)]
    return len(steps) > 0 and 2 * steps.count(1) >= len(steps)


def _is_numbers(cells: Sequence[str]) -> bool:
    """Whether most of the cells that hold something are numbers."""
    present = [cell for cell in cells if not is_missing_number(cell)]
    return 2 * sum(map(is_number, present)) > len(present)


def _values(file: DataFile, column: Column, exact: bool) -> pd.Series:
    spread = column.cells[:: 1 + len(column.cells) // 2000]
    if exact or not _is_numbers([cell for cell in spread if cell not in file.dialect.missing]):
        return read_labels(column, file.dialect.missing, exact)
    try:
        return file.numbers(column)
    except InputError as error:
        raise InputError(f"{error}. If these are categories, add --labels COL") from None


def _frequencies(file: DataFile, column: Column, keys: list[Column]) -> pd.Series:
    values = file.numbers(column)
    for row in np.flatnonzero((values < 0) | (values % 1 > 0))[:1]:
        raise column.error(row, "is not a frequency, which is a whole number of observations")
    for key in keys:
        margins = {cell for cell in set(key.cells) if cell.casefold() in _MARGIN}
        is_margin = np.array([cell in margins for cell in key.cells])
        if margins and values[is_margin].sum() == values[~is_margin].sum():
            raise key.error(int(is_margin.argmax()), "is the sum of other rows; delete its line")
    return values


def _refuse_data_as_names(file: DataFile, columns: list[Column]) -> None:
    """A first row whose cells all come again below it is no header."""
    if all(column.name in column.cells for column in columns):
        line, column = file.layout.header_line, columns[0]
        raise column.error(
            column.cells.index(column.name),
            f"is also the column's name, on line {line}. Add --no-header if that line is data, "
            "or delete the header where it is repeated",
        )
