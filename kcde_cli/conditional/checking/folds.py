"""Which rows are fitted, and which then test that fit."""

from dataclasses import dataclass

import numpy as np

from kcde_cli.arrays import Floats, Ints
from kcde_cli.data.resampling import shuffled_runs, units
from kcde_cli.data.sample import Sample

_FIRST_SHARE = 1 / 3  # of a series is only fitted, and never tested
_MOST_BATCHES = 30  # of consecutive blocks, between which the standard errors are measured


@dataclass(frozen=True)
class Folds:
    """The splits of a sample, and its tested rows in the order of those splits.

    Attributes:
        splits: for each fold, the rows to fit and the rows to test.
        weights: that of each tested row, which stands for all its copies.
        batches: for each tested row, a number that it shares with the rows it may depend on.
    """

    splits: list[tuple[Ints, Ints]]
    weights: Floats
    batches: Ints

    @staticmethod
    def of(data: Sample, count: int, most: int, rng: np.random.Generator) -> "Folds":
        """At most `count` folds, which test at most `most` rows in all."""
        if data.time is None:
            return _at_random(data, count, most, rng)
        return _in_time(data.time, units(data, rng), data.weights, count, most, rng)

    @property
    def tested(self) -> Ints:
        """The tested rows of all folds."""
        return np.concatenate([tested for _, tested in self.splits])


def _at_random(data: Sample, count: int, most: int, rng: np.random.Generator) -> Folds:
    """Each fold is spread along x. Once enough rows are tested, the other folds are not fitted."""
    unit = units(data, rng)
    first = np.unique(unit, return_index=True)[1]
    fold, splits = shuffled_runs(len(first), min(count, len(first)), rng), []
    for k in range(fold.max() + 1):
        if len(tested := _some(first[fold == k], most, rng)):
            splits.append((np.flatnonzero(fold[unit] != k), tested))
            most -= len(tested)
    rows = np.concatenate([tested for _, tested in splits])
    return Folds(splits, np.bincount(unit, data.weights)[unit[rows]], np.arange(len(rows)))


def _in_time(
    time: Ints, blocks: Ints, weights: Floats, count: int, most: int, rng: np.random.Generator
) -> Folds:
    """A rolling origin: each stretch of time tests a fit to all the rows before it."""
    origins = np.quantile(time, np.linspace(_FIRST_SHARE, 1, count + 1)[:-1], method="lower")
    stretch = np.searchsorted(np.unique(origins), time)  # 0 up to the first origin
    later = _some(np.flatnonzero(stretch > 0), most, rng)
    splits = [
        (np.flatnonzero(stretch < k), later[stretch[later] == k]) for k in np.unique(stretch[later])
    ]
    rows = later[np.argsort(stretch[later], kind="stable")]
    seen, block = np.unique(blocks[rows], return_inverse=True)
    return Folds(splits, weights[rows], block * min(len(seen), _MOST_BATCHES) // max(len(seen), 1))


def _some(rows: Ints, most: int, rng: np.random.Generator) -> Ints:
    return rows if len(rows) <= most else np.sort(rng.choice(rows, most, replace=False))
