"""Groups of rows along one column, in each of which a fit should hold as it does overall."""

from dataclasses import dataclass

import numpy as np

from kcde_cli.arrays import Floats, Mask
from kcde_cli.data.variable import Variable

_ROWS_A_GROUP = 80
_MOST_LEVELS = 10  # the commonest of a category


@dataclass(frozen=True)
class RowGroup:
    """Some rows, their median value of a column, and words for them, as in "x is 1 to 2"."""

    rows: Mask
    place: float
    words: str


def groups_along(variable: Variable, values: Floats, most: int) -> list[RowGroup]:
    """The levels of a category; else from 2 to `most` ranges, with about as many rows each."""
    known = values[~np.isnan(values)]
    if not len(known):
        return []
    if variable.kind == "category":
        codes, counts = np.unique(known, return_counts=True)
        kept = np.sort(codes[np.argsort(-counts, kind="stable")[:_MOST_LEVELS]])
        masks = [values == code for code in kept]
    else:
        count, ordered = np.clip(len(known) // _ROWS_A_GROUP, 2, most), np.sort(known)
        # By the middle rank of equal values, so that they stay together.
        ranks = np.searchsorted(ordered, values) + np.searchsorted(ordered, values, side="right")
        group = np.where(np.isnan(values), -1, ranks * count // (2 * len(known)))
        masks = [group == k for k in np.unique(group[group >= 0])]
    return [_group(variable, values[rows], rows) for rows in masks]


def _group(variable: Variable, values: Floats, rows: Mask) -> RowGroup:
    ends = [values.min(), values.max()]
    if variable.levels is None and variable.kind != "date" and ends[0] < ends[1]:
        digits = 2 - int(np.floor(np.log10(ends[1] - ends[0])))
        ends = [round(end, digits) for end in ends]
    span = " to ".join(dict.fromkeys(map(variable.shown, ends)))
    place = float(np.quantile(values, 0.5, method="lower"))
    return RowGroup(rows, place, f"{variable.name} is {span}")
