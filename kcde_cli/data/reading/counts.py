"""Reads columns of counts or categories, with a row for each observation or for each cell."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from kcde_cli.data.reading.cells import (
    TextColumn,
    clean_label,
    in_natural_order,
    mostly_numbers,
    read_labels,
    with_levels,
)
from kcde_cli.data.reading.data_file import DataFile
from kcde_cli.data.reading.frequencies import (
    evident_frequency,
    name_row_labels,
    read_frequencies,
    refuse_margins,
)
from kcde_cli.data.reading.layout import folded
from kcde_cli.data.reading.two_way import read_two_way
from kcde_cli.data.variable import is_count
from kcde_cli.errors import InputError

_ROW_LABEL = re.compile(r"id|.*[_ .]id|index|rows?|rownames|obs|unnamed: 0")


@dataclass(frozen=True)
class Categories:
    """What the user says of categories."""

    labels: Sequence[str]  # the columns to take as text, exactly as written
    levels: Mapping[str, Sequence[str]]  # by column
    codes: bool  # numbers may be codes of categories, and so need not be counts


def read_counts(
    file: DataFile, columns: Sequence[str], frequency: str | None, raw: bool, categories: Categories
) -> tuple[pd.DataFrame, pd.Series | None]:
    """The rows by line, and their frequencies if the file is a table of them.

    `columns` are by default all that vary. `frequency` names the column of frequencies, and `raw`
    says that there is none.
    """
    name_row_labels(file)
    chosen = [file.place(name) for name in columns]
    counted = file.place(frequency) if frequency else None
    if counted is None and not raw:
        counted = evident_frequency(file, _variables(file), chosen)
    places = [place for place in chosen or _variables(file) if place != counted]
    names = [file.layout.names[place] for place in places]
    if not places:
        raise InputError("no column is left to estimate; name one with --column")
    if len(set(names)) < len(names):
        raise InputError(f"column {Counter(names).most_common(1)[0][0]!r} is there twice")

    texts = file.columns(places if counted is None else [*places, counted])
    keys, frequencies = texts[: len(places)], None
    if counted is not None:
        frequencies = read_frequencies(file, texts[-1])
        refuse_margins(keys, frequencies)
        file.refuse_summary_rows(texts[-1:], [frequencies])
    values = _all_values(file, keys, file.layout.names, categories)
    file.refuse_summary_rows(keys, values)
    if not chosen:
        unused = set(range(len(file.layout.names))) - {*places, counted}
        for name in filter(None, (file.layout.names[place] for place in sorted(unused))):
            file.notes.append(f"column {name!r} only names the rows, and was left out")
        values = _varying(values, file.notes)
    return pd.concat(values, axis=1), frequencies


def read_wide_counts(file: DataFile, categories: Categories) -> tuple[pd.DataFrame, pd.Series]:
    """A row for each cell of a two-way table, and the cells' frequencies."""
    keys, frequencies = read_two_way(file)
    values = _all_values(file, keys, [key.name for key in keys], categories)
    return pd.concat([column.reset_index(drop=True) for column in values], axis=1), frequencies


def _all_values(
    file: DataFile, columns: list[TextColumn], names: list[str], categories: Categories
) -> list[pd.Series]:
    """The values of each column. `names` are all those that an option may refer to."""
    exact = [names[file.place(name, names)] for name in categories.labels]
    levels = {names[file.place(name, names)]: listed for name, listed in categories.levels.items()}
    return [
        _values(file, column, column.name in exact, levels.get(column.name, ()), categories.codes)
        for column in columns
    ]


def _variables(file: DataFile) -> list[int]:
    """The named columns, other than identifiers of the rows."""
    return [
        place
        for place, name in enumerate(file.layout.names)
        if name
        and not (
            _ROW_LABEL.fullmatch(folded(name))
            and len(set(file.layout.cells(place))) == len(file.layout.preview)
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
    present = column.sample(file.dialect.missing)
    known: list[Any] = [clean_label(level) for level in levels]
    if exact or not mostly_numbers(present) or not all(level.isdecimal() for level in known):
        values = read_labels(column, file.dialect.missing, exact or bool(known))
        if exact and not known:
            known = in_natural_order(values)
    else:
        values = file.numbers(column, " If the column holds categories, add --labels COL.")
        known = [int(level) for level in known]
        no_count = ~is_count(values.fillna(0))
        if not no_count.any():
            values = values.astype("Int64")
        elif not codes:
            raise column.error(
                int(no_count.argmax()),
                "is not a count (0, 1, 2, ...). Leave the column out with --column, "
                "or take it as categories with --labels COL",
            )
    return with_levels(column, values, known, "--levels") if known else values
