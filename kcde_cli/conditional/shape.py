"""What kind of response y is: its atoms, its bounds, and whether it counts."""

from dataclasses import dataclass

import numpy as np

from kcde_cli.arrays import Floats, Mask
from kcde_cli.data.leave_out import distinct_values
from kcde_cli.data.variable import Kind, Variable, is_count

_FEWEST_ROWS = 5  # at one value, for it to be an atom
_NEIGHBOURS = 3  # on each side: an atom has several times the rows of any of these values
# An atom's least multiple of that, and its least share of the rows. Zero and the ends of the data
# are where atoms are expected. Elsewhere, a value that stands out is more likely a heap.
_EXPECTED, _ELSEWHERE = (3, 0.01), (5, 0.1)
# A value is no heap if it has this many times the rows of the next commonest, or this share of all.
_LONE, _DOMINANT = 3, 0.25
_POPULAR, _MOST = 0.05, 0.6  # a value's share of the rows, and the share of all such values
# At most so many codes at an end. The gap to them is wider than the next few values span.
_MOST_CODES, _BESIDE_CODES = 3, 7
_FEWEST_OTHERS = 2  # rows that a density needs
_FEW_VALUES, _ROWS_A_VALUE = 7, 10  # so few values, so often repeated, are all that y can be
_SMALL_COUNT, _SMALL_SHARE = 10, 0.05  # counts start small, and rounded measurements do not
_SHORT_SCALE = 25  # whole numbers, so few and with common ends, are counts wherever they start
_TIED = 0.75  # counts repeat: they have at most this many distinct values a row
_COMMON_END, _END_RATIO = 10, 0.25  # rows at the last count, and their ratio to those next to it
_FEWEST_HEAVY = 3  # rows at that count, for their weights to make it common
_NEAR_100 = 98  # the top hundredth of a percentage passes this


@dataclass(frozen=True)
class Shape:
    """The parts of y's law.

    Attributes:
        kind: "continuous", "count" or "category".
        atoms: the sorted values that have a probability of their own.
        atom_of: for each row, the place of its atom, or −1 if it belongs to the rest.
        bounds: those of the rest. An end with no bound is infinite.
    """

    kind: Kind
    atoms: Floats
    atom_of: np.ndarray
    bounds: tuple[float, float]


def shape_of(y: Floats, variable: Variable, weights: Floats | None = None) -> Shape:
    """Find the shape from the values. What the variable states of its kind or bounds stands.

    The `weights` have a mean of 1. They can only make an end count common, and so a bound.
    """
    values, rank, _ = distinct_values(y)
    rows = np.bincount(rank)
    code = _codes(values, rows)
    kind = _kind(values[~code], rows[~code]) if variable.kind == "number" else variable.kind
    atom = np.ones(len(values), bool) if kind == "category" else _atoms(values, rows, code)
    if rows[~atom].sum() < _FEWEST_OTHERS and kind != "category":
        atom[:] = kind == "continuous" and variable.kind == "number"
    elif kind == "continuous" and (~atom).sum() == 1:  # one value cannot show a density
        atom[:] = variable.kind == "number"
    if kind == "category" and variable.levels:  # a level may be declared, and never seen
        levels = np.arange(len(variable.levels), dtype=float)
        return Shape(kind, levels, y.astype(np.int64), (0, levels[-1]))
    place = np.where(atom, np.cumsum(atom) - 1, -1)[rank]
    if atom.all():
        return Shape("category", values, place, (values[0], values[-1]))
    if kind == "count":
        rows = np.where(rows < _FEWEST_HEAVY, rows, np.maximum(rows, np.bincount(rank, weights)))
    return Shape(kind, values[atom], place, _bounds(values, rows, atom, kind, variable.bounds))


def _codes(values: Floats, rows: np.ndarray) -> Mask:
    """The few common values at an end that lie apart from the rest, as 99 does from 1 to 5."""
    code, common = np.zeros(len(values), bool), rows >= max(_FEWEST_ROWS, _EXPECTED[1] * rows.sum())
    for inward in (slice(None), slice(None, None, -1)):
        for count in range(1, min(_MOST_CODES, len(values) - _NEIGHBOURS) + 1):
            gaps = np.abs(np.diff(values[inward][count - 1 :][:_BESIDE_CODES]))
            if common[inward][:count].all() and gaps[0] > gaps[1:].sum():
                code[inward][:count] = True
    # So does a lone negative value beside whole numbers that are mostly small, and thus counts.
    if len(values) > _NEIGHBOURS and values[0] < 0 and is_count(values[1:]).all():
        typical = np.median(values[2:].repeat(rows[2:]))
        code[0] |= _common_ends(rows)[0] and typical <= _SMALL_COUNT
    return code if (~code).sum() >= _NEIGHBOURS else np.zeros(len(values), bool)


def _kind(values: Floats, rows: np.ndarray) -> Kind:
    n = rows.sum()
    if len(values) == 2 and n > 3:
        return "category"
    if is_count(values).all() and len(values) <= _TIED * n:
        small = rows[(values > 0) & (values <= _SMALL_COUNT)].sum()
        short_scale = values[-1] - values[0] < _SHORT_SCALE and all(_common_ends(rows))
        if short_scale or small >= _SMALL_SHARE * rows[values > 0].sum():
            return "count"
    # A value seen once shows that there are others still to be seen.
    few = len(values) <= _FEW_VALUES and rows.min() > 1 and n >= _ROWS_A_VALUE * len(values)
    rounded = np.allclose(np.diff(values), values[1] - values[0]) and not all(_common_ends(rows))
    return "category" if few and not rounded else "continuous"


def _common_ends(rows: np.ndarray) -> list[bool]:
    """Whether each end value is so common that, were the scale to go on, some row would show it."""
    beside = rows[[1, -2]] if len(rows) > 1 else np.zeros(2)
    return list(rows[[0, -1]] >= np.maximum(_COMMON_END, _END_RATIO * beside))


def _atoms(values: Floats, rows: np.ndarray, code: Mask) -> Mask:
    """The codes, and the values that far more rows share than rounding explains."""
    atom, n = code.copy(), rows.sum()
    # A few values that hold most rows are fixed prices or the like, unless rounding made them.
    popular = rows >= max(_POPULAR * n, 2 * _FEWEST_ROWS)
    gaps = np.diff(values[popular & (values != 0)])
    if len(gaps) > 1 and rows[popular].sum() >= _MOST * n and not _on_lattice(gaps):
        usual = np.median(rows[~popular]) if not popular.all() else 0
        atom |= popular & (np.median(rows[popular]) >= _EXPECTED[0] * usual)
    while (~atom).sum() > 1:  # an atom may hide the next, as a code of −1 does zero
        left = np.flatnonzero(~atom)
        counts = rows[left]
        around = np.lib.stride_tricks.sliding_window_view(
            np.pad(counts, _NEIGHBOURS), 2 * _NEIGHBOURS + 1
        )
        ratio = counts / np.delete(around, _NEIGHBOURS, axis=1).max(axis=1)
        expected = (values[left] == 0) | np.isin(left, left[[0, -1]])
        # Two atoms side by side at an end hide each other, so the inner one may go first.
        expected[[1, -2]] |= counts[[0, -1]] >= max(_FEWEST_ROWS, _EXPECTED[1] * n)
        for inner, outward in ((1, slice(2, 2 + _NEIGHBOURS)), (-2, slice(-2 - _NEIGHBOURS, -2))):
            if expected[inner] and len(counts) > 2 * _NEIGHBOURS:
                ratio[inner] = counts[inner] / counts[outward].max()
        found = expected & (ratio >= _EXPECTED[0]) & (counts >= _EXPECTED[1] * n)
        # Heaps come in families, at round numbers. An atom stands alone, or dominates.
        alone = (counts >= _LONE * np.sort(counts * ~expected)[-2]) | (counts >= _DOMINANT * n)
        found |= alone & (ratio >= _ELSEWHERE[0]) & (counts >= _ELSEWHERE[1] * n)
        found &= counts >= _FEWEST_ROWS
        if not found.any():
            break
        atom[left[found]] = True
    return atom


def _on_lattice(gaps: Floats) -> bool:
    """Whether values with these gaps fill at least half of an evenly spaced set."""
    steps = gaps / gaps.min()
    return bool(np.allclose(steps, steps.round()) and steps.mean() <= 2)


def _bounds(
    values: Floats, rows: np.ndarray, atom: Mask, kind: Kind, stated: tuple[float, float] | None
) -> tuple[float, float]:
    """For a count, the least and the greatest that the rest can be."""
    rest, counts = values[~atom], rows[~atom]
    if stated is not None:
        return (max(np.ceil(stated[0]), 0), np.floor(stated[1])) if kind == "count" else stated
    step, (low_end, high_end) = int(kind == "count"), _common_ends(counts)
    lows = [-np.inf, *(values[atom & (values < rest[0])] + step)]
    highs = [np.inf, *(values[atom & (values > rest[-1])] - step)]
    if kind == "count":
        lows.append(rest[0] if low_end else 0)
        highs.append(rest[-1] if high_end else np.inf)
    elif rest[0] >= 0:
        percentage = values[-1] <= 100 and np.quantile(rest.repeat(counts), 0.99) >= _NEAR_100
        lows.append(0)
        highs.append(1 if values[-1] <= 1 else 100 if percentage else np.inf)
    elif rest[-1] <= 0:
        highs.append(0)
    return float(max(lows)), float(min(highs))
