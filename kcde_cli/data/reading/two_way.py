"""Reads a two-way table: a row for each level of one variable, a column for each of the other."""

import re

import numpy as np
import pandas as pd

from kcde_cli.data.reading.cells import TextColumn, is_summary_word, is_total_word, mostly_numbers
from kcde_cli.data.reading.data_file import DataFile
from kcde_cli.data.reading.frequencies import read_frequencies
from kcde_cli.errors import InputError


def read_two_way(file: DataFile) -> tuple[list[TextColumn], pd.Series]:
    """The levels of the two variables in each cell of the table, and the cell's frequency.

    The corner names the variable of the rows, or both as in `hair\\eye`. An empty cell is 0.
    """
    names, first = file.layout.names, file.layout.first_column
    places = [
        place
        for place in range(first + 1, len(names))
        if names[place] or mostly_numbers(file.layout.cells(place))
    ]
    if len(places) < 2:
        raise InputError("--wide needs a column of levels, then two or more columns of frequencies")
    levels, *columns = file.columns([first, *places])
    given = np.column_stack([read_frequencies(file, column) for column in columns])
    counts = np.nan_to_num(given)
    heads = TextColumn(
        "", [column.name for column in columns], pd.Index([file.layout.header_line] * len(places))
    )
    rows = _inner(levels, counts, "row", file.notes)
    kept = _inner(heads, counts.T, "column", file.notes)
    rows = [row for row in rows if not np.isnan(given[row]).all()]  # a heading is no level
    _refuse_false_levels(levels, rows, "row")
    _refuse_false_levels(heads, kept, "column")

    row_name, column_name = [*re.split(r"\s*[\\/]\s*", names[first], maxsplit=1), ""][:2]
    row_name = row_name or "row"
    if not column_name or column_name == row_name:
        column_name = "column" if row_name != "column" else "row"
    variables = [
        TextColumn(name, [source.cells[place] for place in picked], source.lines[picked])
        for name, source, picked in [
            (row_name, levels, np.repeat(rows, len(kept))),
            (column_name, heads, np.tile(kept, len(rows))),
        ]
    ]
    return variables, pd.Series(counts[np.ix_(rows, kept)].ravel())


def _inner(levels: TextColumn, counts: np.ndarray, kind: str, notes: list[str]) -> list[int]:
    """The places of the rows of `counts`, less a first or last one that is the sum of the rest."""
    places = list(range(len(counts)))
    for margin in (places[-1], places[0]):
        label, line = levels.cells[margin], levels.lines[margin]
        if (2 * counts[margin] != counts.sum(axis=0)).any():
            if is_total_word(label):
                raise InputError(f"line {line}: {label!r} is not the sum of the others; delete it")
            continue
        if not label or is_summary_word(label):
            notes.append(
                f"the {kind} of totals{f' called {label!r}' if label else ''} was left out"
            )
            return [place for place in places if place != margin]
        if len(places) > 2:  # of two equal rows, each is the sum of the rest
            raise InputError(
                f"line {line}: the frequencies of {label!r} are the sums of the "
                "others. Delete them or, if they are data, move them to the middle of the table"
            )
    return places


def _refuse_false_levels(levels: TextColumn, places: list[int], kind: str) -> None:
    """Raise at a row or a column whose frequencies would be lost, pooled or counted twice."""
    seen = set()
    for place in places:
        label = levels.cells[place]
        if not label:
            problem = f"a {kind} of frequencies has no name. Name it or delete it"
        elif is_total_word(label):
            problem = f"the {kind} {label!r} is inside the table. Keep only the levels' frequencies"
        elif label in seen:
            problem = f"a second {kind} is called {label!r}. Give each table a file of its own"
        else:
            seen.add(label)
            continue
        raise InputError(f"line {levels.lines[place]}: {problem}")
