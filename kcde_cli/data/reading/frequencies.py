"""Tells a frequency table from raw rows, and reads its frequencies."""

import re

import numpy as np
import pandas as pd

from kcde_cli.data.reading.cells import TextColumn, mostly_numbers
from kcde_cli.data.reading.data_file import DataFile
from kcde_cli.data.reading.layout import folded
from kcde_cli.errors import InputError

# Names that can only head frequencies, and names that raw counts have as well.
_FREQUENCY = re.compile(r"(freq|frequency|frequencies|frequences?|effectifs?)\b.*")
_COUNT = re.compile(r"n|n_?i|nb|nombre|counts?|occurrences|observed")
_MARGIN = {"total", "totals", "totaux", "sum", "somme", "all", "ensemble"}


def name_row_labels(file: DataFile) -> None:
    """R and pandas write the cells of a one-way table as unnamed row names. Call them V1."""
    names, labels = file.layout.names, [row[0] for row in file.layout.preview]
    one_way = not names[0] and sum(map(bool, names)) == 1
    if one_way and (_FREQUENCY.fullmatch(folded(max(names))) or not mostly_numbers(labels)):
        names[0] = "V1" * any(labels)


def evident_frequency(file: DataFile, variables: list[int], chosen: list[int]) -> int | None:
    """The column of frequencies, if there is one. A file that may have one is an error."""
    names, rows = file.layout.names, file.layout.preview
    numeric = [place for place in variables if mostly_numbers([row[place] for row in rows])]
    sure = [place for place in numeric if _FREQUENCY.fullmatch(folded(names[place]))]
    named = sure or [place for place in numeric if _COUNT.fullmatch(folded(names[place]))]
    if not numeric:
        return None
    place = named[0] if named else numeric[-1]
    # As in a two-way table, whose rows are the levels of a variable without a name.
    unnamed_keys = not names[0] and not mostly_numbers([row[0] for row in rows]) and not chosen
    keys = [0] * unnamed_keys + [other for other in variables if other != place]
    if not keys or chosen == [place]:
        return None

    def listed_once(places: list[int]) -> bool:
        return len({tuple(row[key] for key in places) for row in rows}) == len(rows)

    if named and listed_once(keys) and not unnamed_keys:
        if sure or not chosen or set(chosen) == set(keys):
            file.notes.append(
                f"read as a frequency table, with the frequencies in {names[place]!r}. "
                "Add --raw if each row is one observation"
            )
            return place
    elif not sure:
        # Without a telling name, a table shows in cells that are text, or that count upwards.
        tabulated = [k for k in keys if k not in numeric or _counts_up([row[k] for row in rows])]
        if not (listed_once(tabulated) and set(tabulated) & set(chosen or keys)):
            return None
    raise InputError(
        f"this may be a frequency table. Give --frequency {names[place]!r} if that column counts "
        "observations, or --raw if each row is one observation. A table needs named columns and "
        "a row for each cell"
    )


def _counts_up(cells: list[str]) -> bool:
    """Whether at least half of the changes down a column are steps of 1."""
    steps = pd.to_numeric(pd.Series(cells), errors="coerce").diff()
    return bool((steps == 1).any() and 2 * (steps == 1).sum() >= (steps[1:] != 0).sum())


def read_frequencies(file: DataFile, column: TextColumn, keys: list[TextColumn]) -> pd.Series:
    """How often each row was seen. A row of totals would count everything twice."""
    values = file.numbers(column)
    for row in np.flatnonzero((values < 0) | (values % 1 > 0))[:1]:
        raise column.error(int(row), "is not a frequency, which is a whole number of observations")
    for key in keys:
        margins = {cell for cell in set(key.cells) if cell.casefold() in _MARGIN}
        is_margin = np.array([cell in margins for cell in key.cells])
        if margins and values[is_margin].sum() == values[~is_margin].sum():
            raise key.error(int(is_margin.argmax()), "is the sum of other rows; delete its line")
    return values
