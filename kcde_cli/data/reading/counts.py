"""Reads columns of counts or categories, with a row for each observation or for each cell."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from kcde_cli.data.reading.cells import (
    TextColumn,
    clean_label,
    is_number,
    mostly_numbers,
    read_labels,
)
from kcde_cli.data.reading.data_file import DataFile
from kcde_cli.data.reading.frequencies import evident_frequency, name_row_labels, read_frequencies
from kcde_cli.data.reading.layout import folded
from kcde_cli.errors import InputError

_ROW_LABEL = re.compile(r"id|.*[_ .]id|index|rows?|rownames|obs|unnamed: 0")
_SAMPLED_CELLS = 2000  # enough to tell a column of numbers from one of labels
_LARGEST_COUNT = 2**53  # floats hold every whole number up to this


def read_counts(
    file: DataFile,
    columns: Sequence[str],
    frequency: str | None,
    raw: bool,
    labels: Sequence[str],
    levels: Mapping[str, Sequence[str]],
    codes: bool,
) -> tuple[pd.DataFrame, pd.Series | None]:
    """The rows by line, and their frequencies if the file is a table of them.

    The arguments are the options of `kcde pmf`. With `codes`, numbers may be codes of categories,
    and so need not be counts.
    """
    name_row_labels(file)
    chosen = [file.place(name) for name in columns]
    exact = [file.place(name) for name in labels]
    declared = {file.place(name): listed for name, listed in levels.items()}
    counted = file.place(frequency) if frequency else None
    if counted is None and not raw:
        counted = evident_frequency(file, _variables(file), chosen)
    places = [place for place in chosen or _variables(file) if place != counted]
    names = [file.layout.names[place] for place in places]
    if not places:
        raise InputError("no column is left to estimate; name one with --column")
    if len(set(names)) < len(names):
        raise InputError(f"column {max(names, key=names.count)!r} is there twice")

    texts = file.columns(places if counted is None else [*places, counted])
    frequencies = None if counted is None else read_frequencies(file, texts.pop(), texts)
    if not (chosen or frequency) and file.dialect.header_line is None:
        _refuse_data_as_names(file, texts)
    values = [
        _values(file, column, place in exact, declared.get(place, ()), codes)
        for place, column in zip(places, texts, strict=True)
    ]
    if not chosen:
        unused = set(range(len(file.layout.names))) - {*places, counted}
        for name in filter(None, (file.layout.names[place] for place in sorted(unused))):
            file.notes.append(f"column {name!r} only names the rows, and was left out")
        values = _varying(values, file.notes)
    return pd.concat(values, axis=1), frequencies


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


def _varying(columns: list[pd.Series], notes: list[str]) -> list[pd.Series]:
    """Leave out constant columns, unless they have declared levels or are all there is."""
    constant = [c.name for c in columns if c.dtype != "category" and c.nunique() == 1]
    if len(constant) == len(columns):
        return columns
    notes += [f"column {name!r} is constant, and was left out" for name in constant]
    return [column for column in columns if column.name not in constant]


def _values(
    file: DataFile, column: TextColumn, exact: bool, levels: Sequence[str], codes: bool
) -> pd.Series:
    """Counts or codes as numbers, other columns as labels; with `levels`, as a categorical."""
    spread = column.cells[:: 1 + len(column.cells) // _SAMPLED_CELLS]
    present = [cell for cell in spread if cell not in file.dialect.missing]
    known: list[Any] = [clean_label(level) for level in levels]
    if exact or not mostly_numbers(present) or not all(level.isdecimal() for level in known):
        values = read_labels(column, file.dialect.missing, exact or bool(known))
        if exact and not known:
            known = sorted(values.dropna().unique(), key=_natural_order)
    else:
        try:
            values = file.numbers(column)
        except InputError as error:
            raise InputError(f"{error}. For categories, add --labels COL") from None
        known = [int(level) for level in known]
        no_count = ((values < 0) | (values % 1 > 0) | (values > _LARGEST_COUNT)).to_numpy()
        if not no_count.any():
            values = values.astype("Int64")
        elif not codes:
            raise column.error(
                int(no_count.argmax()),
                "is not a count (0, 1, 2, ...). Leave the column out with --column, "
                "or take it as categories with --labels COL",
            )
    if not known:
        return values
    if len(set(known)) < len(known):
        raise InputError(f"the levels of {column.name!r} name one level twice")
    if (unknown := (values.notna() & ~values.isin(known)).to_numpy()).any():
        raise column.error(int(unknown.argmax()), "is not among the column's --levels")
    return values.astype(pd.CategoricalDtype(known))


def _natural_order(label: str) -> str:
    """A sort key that puts "2" before "10", by padding each number with zeros."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(len(str(_LARGEST_COUNT))), label)


def _refuse_data_as_names(file: DataFile, columns: list[TextColumn]) -> None:
    """A first row is no header if each of its cells is a number or comes again below it."""
    worded = [column for column in columns if not is_number(column.name)]
    if worded and all(column.name in column.cells for column in worded):
        line, column = file.layout.header_line, worded[0]
        raise column.error(
            column.cells.index(column.name),
            f"is also the column's name. Add --no-header if line {line} is data, "
            f"or --header-line {line} if it is the header and stands only there",
        )
