"""From a sample whose x is not one number to the rows that the learners take."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from kcde_cli.arrays import Ints, Mask, generator
from kcde_cli.conditional.auto.cells import spread_out
from kcde_cli.conditional.auto.learned.chances import LearnedChances
from kcde_cli.conditional.auto.learned.covariance import Covariance
from kcde_cli.conditional.auto.learned.density import fit_learned
from kcde_cli.conditional.auto.learned.features import Examples, Features, NumberFeatures
from kcde_cli.conditional.auto.learned.unknown import LENDERS, Filler
from kcde_cli.data.sample import Sample
from kcde_cli.data.variable import Variable
from kcde_cli.kernels.continuous import ConditionalKernel
from kcde_cli.numerics.settings import one_thread
from kcde_cli.selection import Fitted, Selection

_MOST_WORK, _FEWEST_ROWS = 5_000_000, 5000  # rows × classes that fit the atoms' probabilities
_CHANCE = 0.1  # if chance explains this share of the repeats of x, they are taken as no copies


@contextmanager
def _scipy_on_one_thread() -> Iterator[None]:
    """SciPy has a BLAS of its own, which a limit reaches only once it is loaded."""
    import scipy.linalg  # noqa: F401

    with one_thread():
        yield


class LearnedSteps:
    """The two steps of `auto` that depend on x: the atoms' chances, and the density of the rest."""

    def __init__(self, data: Sample) -> None:
        self._features, ids = Features.of(data)
        order = np.lexsort([data.weights, data.y, ids])
        self._data, self._ids = data.subset(order), ids[order]
        self._order, self._by_chance = order, _repeats_by_chance(self._data, self._ids)
        lenders = self._features(self._data.given[_shuffled(self._ids)[:LENDERS]])
        self._filler = Filler(self._features, lenders)

    @_scipy_on_one_thread()
    def chances(self, classes: Ints, count: int) -> Fitted[Any]:
        """Of `count` classes, numbered from 0."""
        classes = classes[self._order]
        # Within one x, the classes come in an order that their codes do not change.
        keys = np.bincount(classes, self._ids + 1.0, count)[classes]
        rows = np.lexsort([keys, self._ids])
        groups = np.arange(len(rows)) if self._by_chance else self._ids[rows]
        taken = _shuffled(groups)[: max(_MOST_WORK // count, _FEWEST_ROWS)]
        rows, groups = rows[taken], groups[taken]
        examples = self._design(rows, self._data.weights[rows], groups)
        chances = LearnedChances.of(self._filler, examples, classes[rows], count)
        method = "a Gaussian process" + " and a forest" * bool(chances.forest)
        a = self._lengths(chances.process.covariance)
        return Fitted(chances, Selection(a, chances.doubt, method))

    @_scipy_on_one_thread()
    def density(
        self, rest: Mask, whole: bool, bounds: tuple[float, float], kernel: ConditionalKernel
    ) -> Fitted[Any]:
        """Of the rows that are the `rest`."""
        places = np.flatnonzero(rest[self._order])
        columns = [self._ids[places], self._data.y[places]]
        numbered = Sample.of([Variable("x"), Variable("y")], columns, self._data.weights[places])
        rows = spread_out(numbered, whole, bounds, self._by_chance)
        rows = rows.subset(_shuffled(np.arange(len(rows))))
        examples = self._design(places[rows.source], rows.weights, np.arange(len(rows)))
        fitted = fit_learned(self._filler, examples, rows, bounds, whole, kernel)
        a = self._lengths(fitted.estimate.trend.rich.covariance)
        return Fitted(fitted.estimate, replace(fitted.selection, a=a))

    def _design(self, rows: Ints, weights: Any, groups: Ints) -> Examples:
        features, blocks = self._features, self._data.blocks
        if blocks is not None and np.ptp(blocks[rows]):
            groups = blocks[rows]
        values = features(self._data.given[rows])
        weights, dated = weights / weights.mean(), _holds_time(self._data)
        return Examples(values, features.owner, features.levels, weights, groups, dated)

    def _lengths(self, covariance: Covariance) -> Any:
        """For each x column, the bandwidth of a kernel that falls as the Matérn term does."""
        features, found = self._features, []
        for column, place, variable in zip(
            features.columns, features.twin, self._data.variables, strict=False
        ):
            inverses = covariance.inverse_lengths[features.owner == place]
            if isinstance(column, NumberFeatures):  # its value and its rank both have an sd near 1
                length = abs(column.unit) / np.hypot.reduce(inverses[: 1 + bool(len(column.knots))])
                found.append(_correlation(1 / length) if variable.kind == "ordered" else length)
            else:
                apart = np.sqrt(np.mean(inverses**2) * (1 if column.count == 2 else 2))
                others = (column.count - 1) * _correlation(apart)
                found.append(others / (1 + others))
        return float(found[0]) if len(found) == 1 else tuple(map(float, found))


def _correlation(distance: float) -> float:
    """That of the Matérn 3/2 term."""
    return float((1 + distance) * np.exp(-distance))


def _holds_time(data: Sample) -> bool:
    """Whether an x is a date, or a number that rises with the rows' time."""
    numbers = [j for j, variable in enumerate(data.variables[:-1]) if not variable.discrete]
    if data.time is not None and numbers:
        steps = np.diff(data.given[:, numbers][np.argsort(data.time)], axis=0)
        if ((steps >= 0).all(axis=0) & steps.any(axis=0)).any():
            return True
    return any(variable.kind == "date" for variable in data.variables)


def _shuffled(groups: Ints) -> Ints:
    """The rows in a fixed random order, in which those of a group stay side by side."""
    return np.argsort(generator(None).permutation(groups.max() + 1)[groups], kind="stable")


def _repeats_by_chance(data: Sample, ids: Ints) -> bool:
    """Whether rows with the same x and y are separate observations, as in a table of categories.

    They are if the same x often comes with another y too, or if the columns have so few values
    that an x must recur. Otherwise they are copies.
    """
    rows, n = np.bincount(ids), len(ids)
    repeats = rows @ (rows - 1.0)
    mixed = np.unique(ids[1:][(np.diff(ids) == 0) & (np.diff(data.y) != 0)])
    if not repeats or rows[mixed].sum() >= _CHANCE * rows[rows > 1].sum():
        return True
    shares = (np.unique(column, return_counts=True)[1] / n for column in data.given.T)
    return bool(n * n * np.prod([one @ one for one in shares]) >= _CHANCE * repeats)
