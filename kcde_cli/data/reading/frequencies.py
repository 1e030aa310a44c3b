"""Tells a frequency table from raw rows, and reads its frequencies."""

import re

import numpy as np
import pandas as pd

from kcde_cli.data.reading.cells import TextColumn, is_summary_word, mostly_numbers
from kcde_cli.data.reading.data_file import DataFile
from kcde_cli.data.reading.layout import folded, is_numeric
from kcde_cli.data.variable import is_count
from kcde_cli.errors import InputError

# Names that can only head frequencies, and names that raw counts have as well.
_FREQUENCY = re.compile(r"(freq|frequency|frequencies|frequences?|effectifs?)\b.*")
_COUNT = re.compile(r"n|n_?i|nb|nombre|counts?|occurrences|observed")
# Names of what a count is observed at or on. Beside them, it may well be the variable itself.
_OCCASION = re.compile(
    r"year|quarter|month|week|day|date|hour|time|t|period|annee|trimestre|mois|semaine|jour|heure"
    r"|periode|name|nom|patient|subject|sujet|sample|plot|quadrat|trial|run|batch|lot"
)
_YEAR = re.compile(r"(?<!\d)(19|20)\d\d(?!\d)")  # as in a date, or in 2019Q1
_NOT_WHOLE = re.compile(r"-\d.*|\d*[.,](?!\d{3}$|0+$)\d+")
_LONGEST_SCALE = 12  # 1, 2, ..., n beyond this is more likely a numbering of the rows
_FAR_FROM_ZERO = 100  # a table of ages or sizes may start below this


def name_row_labels(file: DataFile) -> None:
    """R and pandas write the cells of a one-way table as unnamed row names. Call them V1."""
    names, first = file.layout.names, file.layout.first_column
    labels = file.layout.cells(first)
    one_way = not names[first] and sum(map(bool, names)) == 1
    if one_way and (_FREQUENCY.fullmatch(folded(max(names))) or not mostly_numbers(labels)):
        names[first] = "V1" * any(labels)


def evident_frequency(file: DataFile, variables: list[int], chosen: list[int]) -> int | None:
    """The column of frequencies if nothing else makes sense, or None if the rows are raw.

    A file that could be either is an error, which names the options that settle it.
    """
    layout, names = file.layout, file.layout.names
    numeric = [place for place in variables if mostly_numbers(layout.cells(place))]
    sure = [place for place in numeric if _FREQUENCY.fullmatch(folded(names[place]))]
    named = sure or [place for place in numeric if _COUNT.fullmatch(folded(names[place]))]
    if not numeric:
        return None
    place = named[0] if named else numeric[-1]
    # In a two-way table, the rows may be the levels of a variable without a name.
    first = layout.first_column
    unnamed_keys = not names[first] and not mostly_numbers(layout.cells(first)) and not chosen
    keys = [first] * unnamed_keys + [other for other in variables if other != place]
    if not keys or chosen == [place]:
        return None

    if named and _listed_once(file, keys) and not unnamed_keys:
        is_asked_for = sure or not chosen or set(chosen) == set(keys)
        if is_asked_for and len(named) == 1 and _are_cells(file, keys, bool(sure)):
            file.notes.append(
                f"read as a frequency table, with the frequencies in {names[place]!r}. "
                "Add --raw if each row is one observation"
            )
            return place
    elif not sure:
        # Without a telling name, a table shows in cells that are text, or that count upwards.
        tabulated = [key for key in keys if key not in numeric or _counts_up(layout.cells(key))]
        tabulated = [key for key in tabulated if _listed_once(file, [key])][:1] or tabulated
        whole = [p for p in numeric if p not in tabulated and _are_whole(layout.cells(p))]
        if not (whole and _listed_once(file, tabulated) and set(tabulated) & set(chosen or keys)):
            return None
        named = named or whole
    raise InputError(_question(file, numeric, named))


def _question(file: DataFile, numeric: list[int], likely: list[int]) -> str:
    """What to ask of a file that may be a table. `likely` may be the column of frequencies."""
    names, first = file.layout.names, file.layout.first_column
    rest = [place for place in range(first + 1, len(names)) if names[place]]
    wide = "--wide if each column after the first is a level of a second variable"
    raw = "--raw if each row is one observation, with --column for the columns to estimate"
    could_be_wide = len(rest) > 1 and set(rest) <= set(numeric) and _listed_once(file, [first])
    if could_be_wide and (not names[first] or is_numeric(names[rest[0]])):
        return f"this may be a two-way table. Give {wide}, or {raw}"
    name = names[likely[0]] if len(likely) == 1 else "COL"
    quoted = name if name.isidentifier() else f'"{name}"'
    frequency = f"--frequency {quoted} if that column says how often each row was seen"
    choices = [frequency, wide] if could_be_wide else [frequency]
    return f"this may be a frequency table. Give {'; '.join(choices)}; or {raw}"


def _listed_once(file: DataFile, places: list[int]) -> bool:
    rows = file.layout.preview
    return len({tuple(row[place] for place in places) for row in rows}) == len(rows)


def _are_cells(file: DataFile, keys: list[int], surely_frequencies: bool) -> bool:
    """Whether these columns hold the values of variables, and do not just identify the rows."""
    for key in keys:
        cells = file.layout.cells(key)
        if len(keys) > 1 and _listed_once(file, [key]):
            return False  # a table of several variables repeats the values of each
        is_occasion = _OCCASION.fullmatch(folded(file.layout.names[key])) or _YEAR.search(cells[0])
        if is_occasion and not surely_frequencies:
            return False
        if not mostly_numbers(cells):
            continue
        values = np.unique(pd.to_numeric(pd.Series(cells), errors="coerce").dropna())
        # Years and serial numbers lie far from 0 for their range, and amounts far from each other.
        if len(keys) == 1 and len(values) > 1:
            is_numbering = len(values) > _LONGEST_SCALE and _counts_up(cells) and values[0] == 1
            is_far = values[0] > max(np.ptp(values), _FAR_FROM_ZERO)
            is_sparse = np.median(np.diff(values)) > _LONGEST_SCALE
            if is_far or is_sparse or (is_numbering and not surely_frequencies):
                return False
    return True


def _are_whole(cells: list[str]) -> bool:
    """Whether no cell is a negative number or has decimals. Three digits may be thousands."""
    return not any(_NOT_WHOLE.fullmatch(cell) for cell in cells)


def _counts_up(cells: list[str]) -> bool:
    """Whether at least half of the changes down a column are steps of 1."""
    steps = pd.to_numeric(pd.Series(cells), errors="coerce").diff()
    return bool((steps == 1).any() and 2 * (steps == 1).sum() >= (steps[1:] != 0).sum())


def read_frequencies(file: DataFile, column: TextColumn) -> pd.Series:
    """How often each row was seen."""
    values = file.numbers(column, may_hold_codes=False)
    for row in np.flatnonzero(~is_count(values.fillna(0)))[:1]:
        raise column.error(int(row), "is not a frequency, which is a whole number of observations")
    return values


def refuse_margins(keys: list[TextColumn], frequencies: pd.Series) -> None:
    """Raise at rows of totals anywhere in a table, as they would count everything twice."""
    for key in keys:
        margins = set(filter(is_summary_word, set(key.cells)))
        is_margin = np.array([cell in margins for cell in key.cells])
        if margins and frequencies[is_margin].sum() == frequencies[~is_margin].sum():
            raise key.error(int(is_margin.argmax()), "is the sum of other rows; delete its line")
