"""Refuses numbers that are no observations: totals, means and codes for a missing value."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from kcde_cli.data.reading.cells import TextColumn, is_summary_word

# How many values must add up to a row before chance is ruled out: in one column, or in each of two.
_TERMS_IN_ONE, _TERMS_IN_TWO = 10, 3
_UNLABELLED_FOOT = 3  # rows; a total may have a mean or a note below it
_SUM_ROUNDING = 1e-5  # relative
_LABELLED_ROUNDING = 0.05  # relative; a mean is often shown with two digits
_NINES = [10.0**digits - step for digits in range(2, 10) for step in (1, 0.1, 0.01, 0.001)]
_CODES = [*_NINES, *np.negative([*_NINES, 9, 9.9, 9.99, 9.999])]  # as 99, -999 or -99.99
_CODE_GAP = 2  # standard deviations between a code and the nearest other value
_VALUES_BESIDE_CODE = 5  # fewer do not show what is usual
_TOTAL = re.compile(r"total\b", re.IGNORECASE)


def is_called_total(row: list[str]) -> bool:
    """Whether a row has a label such as "Subtotal" or "North total"."""
    return _TOTAL.search(" ".join(row)) is not None


@np.errstate(over="ignore", invalid="ignore")
def refuse_summary_rows(
    columns: Sequence[tuple[TextColumn, pd.Series]],
    suspects: Mapping[int, list[str]],
    preview: list[list[str]],
) -> None:
    """Raise at a row of sums or means.

    `columns` pairs each column's text with its numbers. `suspects` has all the cells of the rows
    to test, by their place among the rows, and `preview` those of the table's first rows.
    """
    for row, cells in suspects.items():
        is_labelled = any(
            is_summary_word(cell) and Counter(other[place] for other in preview)[cell] <= 1
            for place, cell in enumerate(cells[: len(preview[0])])
        )
        is_named_sum, sums = is_labelled or is_called_total(cells), 0
        for column, numbers in columns:
            if not (is_named_sum or row >= len(numbers) - _UNLABELLED_FOOT):
                break
            values = numbers.to_numpy(float, na_value=np.nan)
            value, others = values[row], values[:row] if row else values[1:]
            others = others[~np.isnan(others)]
            terms = int(np.count_nonzero(others))
            if terms < 2 or not value:
                continue
            is_sum = math.isclose(value, others.sum(), rel_tol=_SUM_ROUNDING)
            sums += is_sum and terms >= _TERMS_IN_TWO
            is_long = terms >= _TERMS_IN_ONE and not others.min() < 0 < others.max()
            if (is_sum and (is_long or is_named_sum)) or sums > 1:
                what = "sum"
            elif is_labelled and math.isclose(value, others.mean(), rel_tol=_LABELLED_ROUNDING):
                what = "mean"
            else:
                continue
            raise column.error(
                row,
                f"is the {what} of the other rows. Delete its line or, if it is data, move it "
                "elsewhere in the table",
            )


@np.errstate(over="ignore", invalid="ignore")
def refuse_missing_code(column: TextColumn, numbers: pd.Series, kept: Sequence[float]) -> None:
    """Raise at a run of nines that lies far from all other values, or alone below zero.

    `kept` are the codes that the user has said are data.
    """
    values = numbers.to_numpy(float, na_value=np.nan)
    for extreme in (np.nanmin(values), np.nanmax(values)):
        if extreme in kept or not np.isclose(extreme, _CODES, rtol=1e-14).any():
            continue
        is_code = np.isin(values.round(3), np.round(_CODES, 3))
        others = values[~is_code & ~np.isnan(values)]
        if len(others) < _VALUES_BESIDE_CODE:
            continue
        gap = max(others.min() - extreme, extreme - others.max())
        if gap > _CODE_GAP * others.std() or extreme < 0 <= others.min():
            row = int(np.argmax(values == extreme))
            code = np.format_float_positional(extreme, trim="-")
            raise column.error(
                row,
                f"looks like a code for no value, as the rest lie from {others.min():g} to "
                f"{others.max():g}. Add --missing {code} if it is one, or --keep {code} if it is "
                "data",
            )
