"""An order of the rows that depends on what they hold, and not on how a table writes it.

Where only some rows are used, they are taken evenly from this order. The same rows are then taken
whatever the order of the columns, their units, or the codes of their levels.
"""

from collections.abc import Sequence

import numpy as np

from kcde_cli.arrays import Floats, Ints

_SCRAMBLE = 10  # cos(this × a standard score) seldom gives two values, or two sums, the same mark
_ROUNDS = 2  # the second tells apart levels that differ only in the levels that they go with
_DECIMALS = 9  # beyond these, marks differ by the order in which they were summed


def standard_order(values: Floats, labelled: Sequence[bool]) -> Ints:
    """By y, which is the last column, and then by a mark that is a sum over all the columns.

    The codes of a `labelled` column are not used. A level's mark comes from its share of the rows,
    and from the marks of those rows.
    """
    if not labelled[-1] and len(np.unique(values[:, -1])) == len(values):
        return np.argsort(values[:, -1])
    numbers = values[:, ~np.array(labelled)]
    scores = (numbers - np.nanmean(numbers, axis=0)) / (np.nanstd(numbers, axis=0) + 1e-300)
    marks = np.nansum(np.cos(_SCRAMBLE * scores), axis=1)
    groups = [np.unique(column, return_inverse=True, return_counts=True)[1:] for column in values.T]
    for _ in range(_ROUNDS):
        of_values = [
            (np.bincount(place, marks) / counts + counts / len(values))[place]
            for place, counts in groups
        ]
        marks = marks + sum(np.cos(_SCRAMBLE * one) for one in of_values)
    y = of_values[-1].round(_DECIMALS) if labelled[-1] else values[:, -1]
    return np.lexsort([marks.round(_DECIMALS), y])
