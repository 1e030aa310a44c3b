"""The x columns as the numbers that the learners take, whatever their order, units and codes.

Folds and trees are drawn at random, so a result would change with the order of rows, columns or
levels. All three are therefore ordered by keys that are hashed from the data themselves.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kcde_cli.arrays import Floats, Ints, Mask
from kcde_cli.data.sample import Sample
from kcde_cli.data.variable import Variable

Singles = NDArray[np.float32]
Keys = NDArray[np.uint64]

_GRID = 2.0**20  # features are rounded to its inverse, which removes the rounding errors of units
_BULK = 0.02  # of the rows lie beyond the bulk at each end
_RANK_KNOTS = 13  # few, so that a smooth function of x stays smooth in its rank
_FEW_LEVELS = 12  # each of so few levels is a feature of its own
_MOST_LEVELS = 600  # the rarer ones are taken as one
_SEASONS = (365.2425, 7.0, 1.0)  # in days
_FEWEST_SEASONS = 1.5  # that the dates must span, or a season could not be told from a trend


@dataclass(frozen=True)
class NumberFeatures:
    """A number as its standardised value and its smoothed rank; a date also as its seasons.

    The value stops at `ends`, which lie as far beyond the bulk as the bulk is wide. So a wild x
    has no great lever on the trend. A missing value is the median, with a mark if any row had one.
    """

    centre: float
    unit: float
    ends: tuple[float, float]
    knots: Floats
    ranks: Floats
    periods: tuple[float, ...]
    takes_missing: bool

    @staticmethod
    def of(x: Floats, is_date: bool) -> "NumberFeatures":
        known = np.sort(x[~np.isnan(x)])
        low, centre, high = np.quantile(known, [_BULK, 0.5, 1 - _BULK]) if len(known) else [0.0] * 3
        if low == high and len(known):
            low, high = known[[0, -1]]
        ends = (2 * low - high, 2 * high - low)
        unit = float(known.clip(*ends).std()) if high > low else 1.0
        knots = ranks = np.empty(0)
        periods: tuple[float, ...] = ()
        if len(gaps := np.diff(np.unique(known))) > 1 and is_date:
            step, span = np.median(gaps), high - low
            periods = tuple(p for p in _SEASONS if 3 * step < p < span / _FEWEST_SEASONS)
        elif len(gaps) > 1:
            knots, first = np.unique(
                np.quantile(known.clip(*ends), np.linspace(0, 1, _RANK_KNOTS)), return_index=True
            )
            middles = (first + np.append(first[1:], _RANK_KNOTS) - 1) / 2
            ranks = (middles / (_RANK_KNOTS - 1) - 0.5) * np.sqrt(12)
        return NumberFeatures(centre, unit, ends, knots, ranks, periods, len(known) < len(x))

    def __call__(self, x: Floats) -> list[Floats]:
        missing = np.isnan(x)
        x = np.where(missing, self.centre, x)
        found = [(x.clip(*self.ends) - self.centre) / self.unit]
        if len(self.knots):
            found.append(np.sign(self.unit) * np.interp(x, self.knots, self.ranks))
        for period in self.periods:
            angle = 2 * np.pi * (x - self.centre) / period
            found += [np.cos(angle), np.sign(self.unit) * np.sin(angle)]
        return [np.rint(one * _GRID) / _GRID for one in [*found, *[missing] * self.takes_missing]]

    def unknown(self, x: Floats) -> Mask:
        return np.isnan(x) & (not self.takes_missing)


@dataclass(frozen=True)
class LevelFeatures:
    """A category as a mark for each level or, if they are many, as the level's place.

    Attributes:
        places: of each code, and last of a missing value; −1 if no row has it.
    """

    places: Ints

    @property
    def count(self) -> int:
        return int(self.places.max()) + 1

    def __call__(self, x: Floats) -> list[Floats]:
        place = self._place(x)
        if self.count > _FEW_LEVELS:
            return [place.astype(float)]
        return [1.0 * (place == level) for level in range(1 if self.count == 2 else self.count)]

    def unknown(self, x: Floats) -> Mask:
        return np.asarray(self._place(x) < 0)

    def _place(self, x: Floats) -> Ints:
        return self.places[np.nan_to_num(x, nan=-1).astype(np.int64)]


@dataclass(frozen=True)
class Features:
    """The features of all the columns.

    Attributes:
        columns: how each x column becomes features, in the user's order.
        used: the places of those that are used, in the learners' order. A copy is not used.
        twin: for each column, the place in `used` of itself or of the column that it copies.
        owner: for each feature, the place in `used` of its column.
        levels: for each feature, the number of levels if it is a level's place, or else 0.
    """

    columns: tuple[NumberFeatures | LevelFeatures, ...]
    used: Ints
    twin: Ints
    owner: Ints
    levels: Ints

    @staticmethod
    def of(data: Sample) -> tuple["Features", Ints]:
        """The features, and a number for each distinct x, which orders them as if at random."""
        pairs = list(zip(data.values.T, data.variables, strict=True))
        row_keys = _combined(_unsigned_keys(*pair) for pair in pairs)
        # Levels that are equally common differ by their rows.
        coded = (_codes(x) for x, variable in pairs if variable.kind == "category")
        row_keys = _combined([row_keys, *(_sums(codes, row_keys)[codes] for codes in coded)])
        columns = [_column(x, variable, row_keys) for x, variable in pairs[:-1]]

        def cells(j: int) -> Keys:
            features = columns[j](pairs[j][0])
            return _mixed(sum(np.pi**k * one for k, one in enumerate(features)) * _GRID)

        keys = np.array([(cells(j) * row_keys).sum() for j in range(len(columns))])
        _, used, twin = np.unique(keys, return_index=True, return_inverse=True)
        x_keys = sum(_mixed(cells(j) + keys[j]) for j in used)
        sizes = [len(columns[j](pairs[j][0][:1])) for j in used]
        counts = np.array([getattr(columns[j], "count", 0) for j in used])
        owner, levels = np.arange(len(used)).repeat(sizes), counts * (counts > _FEW_LEVELS)
        features = Features(tuple(columns), used, twin, owner, levels[owner])
        return features, np.unique(x_keys, return_inverse=True)[1]

    def __call__(self, x: Floats) -> Singles:
        """rows × features."""
        found = np.empty((len(x), len(self.owner)), np.float32)
        for place, j in enumerate(self.used):
            found[:, self.owner == place] = np.transpose(self.columns[j](x[:, j]))
        return found

    def unknown(self, x: Floats) -> Mask:
        """rows × features: those of a value that is missing or a level, where no row was so."""
        return np.transpose([self.columns[j].unknown(x[:, j]) for j in self.used])[:, self.owner]


def _column(x: Floats, variable: Variable, row_keys: Keys) -> NumberFeatures | LevelFeatures:
    if variable.kind == "category":
        codes = _codes(x)
        rows, keys = np.bincount(codes), _sums(codes, row_keys)
        rank = np.argsort(np.lexsort([keys, -rows]))
        # Levels with one row each, such as names, can show nothing of their own.
        last = min(_MOST_LEVELS - 1, max((rows > 1).sum(), _FEW_LEVELS - 1))
        places = np.full(len(variable.levels or ()) + 1, -1)
        places[: len(rows)] = np.where(rows > 0, np.minimum(rank, last), -1)
        return LevelFeatures(np.roll(places, -1))
    column = NumberFeatures.of(x, variable.kind == "date")
    steps = (column(x)[0] * _GRID).astype(np.int64)
    # The keys choose the column's direction, so that its sign changes nothing.
    turned = steps @ (row_keys.view(np.int64) >> 48) < 0
    return replace(column, unit=-column.unit) if turned else column


def _codes(x: Floats) -> Ints:
    """From 1, with 0 for a missing value."""
    return np.asarray(np.nan_to_num(x + 1), np.int64)


def _unsigned_keys(x: Floats, variable: Variable) -> Keys:
    """A key for each value that a change of units, sign or codes leaves as it is."""
    if variable.kind == "category":
        return _mixed(np.bincount(_codes(x))[_codes(x)])
    return _mixed(np.abs(NumberFeatures.of(x, False)(x)[0]) * _GRID)


def _combined(columns: Iterable[Keys]) -> Keys:
    """One key for each row, whatever the order of the columns and however often each comes."""
    return _mixed(sum({keys.tobytes(): keys for keys in columns}.values()))


def _sums(codes: Ints, keys: Keys) -> Keys:
    sums = np.zeros(codes.max() + 1, np.uint64)
    np.add.at(sums, codes, keys)
    return sums


def _mixed(numbers: Any) -> Keys:
    """A hash of each whole number."""
    from pandas.util import hash_array

    return np.asarray(hash_array(numbers.astype(np.int64) + 1))


@dataclass(frozen=True)
class Examples:
    """The rows that a learner is given. They are in random order, so the first few stand for all.

    Attributes:
        values: rows × features.
        owner, levels: as in `Features`.
        weights: with a mean of 1.
        groups: rows with the same number are held out together.
        dated: whether a date is among the features, so that new rows may lie beyond them.
    """

    values: Singles
    owner: Ints
    levels: Ints
    weights: Floats
    groups: Ints
    dated: bool = False

    def __len__(self) -> int:
        return len(self.values)

    @property
    def worth(self) -> Floats:
        """The weights, scaled to sum to the number of equal rows that they are worth."""
        return np.asarray(self.weights * self.weights.sum() / (self.weights @ self.weights))

    def __getitem__(self, rows: slice | Mask) -> "Examples":
        weights = self.weights[rows] / self.weights[rows].mean()
        return replace(self, values=self.values[rows], weights=weights, groups=self.groups[rows])

    def beside(self, extra: Floats) -> "Examples":
        """With further features, each as a column of its own."""
        owner = np.append(self.owner, self.owner.max() + 1 + np.arange(extra.shape[1]))
        values = np.hstack([self.values, extra], dtype=np.float32)
        return replace(
            self, values=values, owner=owner, levels=np.pad(self.levels, (0, extra.shape[1]))
        )

    def folds(self, count: int, rng: np.random.Generator) -> Ints:
        """Each row's fold, from 0. A group stays in one."""
        _, group = np.unique(self.groups, return_inverse=True)
        return np.asarray(rng.permutation(group.max() + 1)[group] % count)
