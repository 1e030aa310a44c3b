"""Splits of a sample that keep dependent rows together: blocks of time, or copies of a row."""

from dataclasses import replace

import numpy as np

from kcde_cli.arrays import Floats, Ints
from kcde_cli.data.leave_out import distinct_values
from kcde_cli.data.sample import Sample

_FEWEST_CELLS = 20  # fewer distinct rows make a frequency table, whose repeats are no copies
_EXCESS = 5  # times the odds of a tie by chance: from there on, equal rows are copies
# Equal rows are a heap, such as (0, 0), and not copies, if they are over this share of all rows,
# and over this multiple of the median number of equal rows.
_HEAP_SHARE, _HEAP_MULTIPLE = 0.05, 10
# Single blocks of a dependent series leave a standard error a fifth too small. So up to _JOINED
# neighbours make one unit, as long as that leaves _FEWEST_BLOCKS units.
_JOINED, _FEWEST_BLOCKS = 3, 12


def units(data: Sample, rng: np.random.Generator) -> Ints:
    """Each row's unit, numbered from 0 along time or along x. Units are taken as independent."""
    # Lags take up what y remembers, and leave errors that hardly depend on each other.
    memory = 0 if data.series else data.memory
    blocks = replace(data, memory=memory).blocks
    if blocks is None:
        # Rows that share an x are sorted by y. In that order, neighbours would be too alike.
        unit = copies(data)
        first = np.unique(unit, return_index=True)[1]
        order = np.lexsort([rng.random(len(first)), _runs(data.given)[first]])
        return np.argsort(order)[unit]
    joined = np.clip((blocks.max() + 1) // _FEWEST_BLOCKS, 1, _JOINED if memory else 1)
    return np.asarray(blocks // joined)


def copies(data: Sample) -> Ints:
    """A number for each row of a sorted sample, which its copies share.

    Equal rows also arise by chance, if x and y are both rounded or discrete. Those are separate
    observations: holding them all out together would leave a hole where they are to be predicted.
    """
    row = _runs(data.values)
    if _FEWEST_CELLS <= row[-1] + 1 < data.n:
        ordered = data.variables[-1].kind != "category"
        seen, by_chance = _tie_rates(_runs(data.given), data.y, ordered)
        if seen * (1 - by_chance) > _EXCESS * by_chance * (1 - seen):
            sizes = np.bincount(row)
            heap = sizes > max(_HEAP_SHARE * data.n, _HEAP_MULTIPLE * np.median(sizes))
            return np.append(0, np.cumsum((np.diff(row) > 0) | heap[row[1:]]))
    return np.arange(data.n)


def _runs(values: Floats) -> Ints:
    """Number the runs of equal rows. A missing value equals another."""
    values = np.nan_to_num(values, nan=np.inf)
    return np.append(0, (values[1:] != values[:-1]).any(axis=1).cumsum())


def _tie_rates(x_rank: Ints, y: Floats, ordered: bool) -> tuple[float, float]:
    """How often two rows with the same x have the same y, and how often chance would have it so.

    Chance is judged by the rows at the next x with that y, and by those at that x with the next y.
    Each distinct row counts once, so that one large heap does not make all ties look like copies.
    """
    distinct, level, step = distinct_values(y)
    stride = len(distinct)
    keys, count = np.unique(x_rank * stride + level, return_counts=True)
    at_x = np.append(np.bincount(x_rank), 1)
    here, following = at_x[keys // stride], at_x[keys // stride + 1]

    def rows_at(wanted: Ints) -> Ints:
        place = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
        return np.asarray(count[place] * (keys[place] == wanted))

    pairs = np.sum(here - 1)
    next_x = (here - 1) @ (rows_at(keys + stride) / following)
    one_step = np.isclose(np.diff(distinct, append=np.inf), step, rtol=1e-6, atol=0) & ordered
    next_y = rows_at(keys + 1) @ one_step[keys % stride]
    return float(np.sum(count - 1) / pairs), float(min(max(next_x, next_y) / pairs, 1))


def shuffled_runs(count: int, length: int, rng: np.random.Generator) -> Ints:
    """`count` numbers, in runs that each hold 0 to `length` − 1 in a random order."""
    runs = np.tile(np.arange(length), (-(-count // length), 1))
    return rng.permuted(runs, axis=1).ravel()[:count]


def halves(unit: Ints, count: int, rng: np.random.Generator) -> list[Ints]:
    """The rows of `count` half-samples, each with one of every two neighbouring units.

    Every half thus spans the sample, and every unit is in half of them. No row is repeated, as it
    would be in a bootstrap, where a selector would take the repeats for ties.
    """
    pairs = int(unit.max()) // 2 + 1
    sides = (shuffled_runs(pairs * count, count, rng) % 2).reshape(pairs, count)
    return [np.flatnonzero(side[unit // 2] == unit % 2) for side in sides.T]
