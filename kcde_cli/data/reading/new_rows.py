"""Reads rows at which to predict, with each column of the kind that it had in the fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from kcde_cli.data.reading.cells import TextColumn, absent_labels, clean_label, is_number
from kcde_cli.data.reading.data_file import DataFile, Dialect, naming
from kcde_cli.data.reading.layout import folded
from kcde_cli.data.variable import Variable


@dataclass(frozen=True)
class FileRows:
    """A file's rows in their order, by line. Only blank lines, comments and footnotes are left out.

    Attributes:
        cells: every column as text, under the file's own names, which may be empty or repeat.
        values: the columns that were asked for, under the variables' names, as a fit takes them.
        separator: the sign between the file's cells; a comma for a workbook or a lone column.
        decimal: the file's decimal mark.
        notes: what the user should know of the file.
    """

    cells: pd.DataFrame
    values: pd.DataFrame
    separator: str
    decimal: str
    notes: list[str]


def read_new_rows(
    source: str, needed: Sequence[Variable], dialect: Dialect, optional: Sequence[Variable] = ()
) -> FileRows:
    """Read the `needed` columns, and those of the `optional` ones that the file has.

    A column may be empty. A label that the fit has not seen is kept as it is written.
    """
    with naming(source):
        file = DataFile(source, [variable.name for variable in needed], dialect)
        names = file.layout.names
        present = [one for one in optional if folded(one.name) in map(folded, names)]
        places = {variable: file.place(variable.name) for variable in [*needed, *present]}
        texts = file.columns(range(len(names)), may_be_empty=True)
        values = {one.name: _values(file, texts[place], one) for one, place in places.items()}
    kept, lines = [text for text in texts if text.name or any(text.cells)], texts[0].lines
    cells = pd.DataFrame(dict(enumerate(text.cells for text in kept)), lines, dtype=object)
    separator = file.layout.separator
    return FileRows(
        cells.set_axis([text.name for text in kept], axis=1),
        pd.DataFrame(values, lines),
        separator if separator.isprintable() or separator == "\t" else ",",
        dialect.decimal or file.usual_mark or ("," if separator == ";" else "."),
        file.notes,
    )


def _values(file: DataFile, column: TextColumn, variable: Variable) -> pd.Series:
    if variable.levels is not None:
        absent = absent_labels(file.dialect.missing)
        labels = {cell: level_named(cell, variable) for cell in set(column.cells)}
        labels |= {c: None if c in absent else c for c, level in labels.items() if level is None}
        return pd.Series([labels[cell] for cell in column.cells], column.lines, dtype=object)
    is_date = variable.kind == "date"
    if not column.sample(file.dialect.missing):
        return pd.Series(np.nan, column.lines, "datetime64[us]" if is_date else float)
    return file.dates(column) if is_date else file.numbers(column)


def level_named(text: str, variable: Variable) -> Any:
    """The level of a category that a text stands for, or None.

    Labels must be as the fit has them. A level that is a number or a truth value may be spelt in
    any way: 2.0 for 2, and TRUE for True.
    """
    levels, label = variable.levels or (), clean_label(text)
    if label in levels:
        return label
    for level in levels:
        if isinstance(level, bool | np.bool_):
            is_same = label.casefold() in (str(level).casefold(), str(level)[0].casefold())
        elif isinstance(level, int | float | np.number):
            is_same = is_number(label) and pd.to_numeric(label.replace(",", "."), "coerce") == level
        else:
            is_same = clean_label(str(level)) == label
        if is_same:
            return level
    return None
