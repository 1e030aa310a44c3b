"""The location and the spread of y as functions of the features.

A Gaussian process finds the location, and a second one the spread of its errors. One forest learns
y itself, and another what the processes left. Their answers are combined by how well they predict
rows that they did not see.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kcde_cli.arrays import Floats
from kcde_cli.conditional.auto.learned.features import Examples, Singles
from kcde_cli.conditional.auto.learned.forest import Forest, Grown, grow
from kcde_cli.conditional.auto.learned.process import Doubt, Process, Tuned, regress, tune
from kcde_cli.conditional.auto.scales import Scale

_PILOT_ROWS, _TUNING_ROWS, _SPREAD_ROWS, _DOUBT_ROWS = 300, 1200, 600, 500
_STEPS = 20
_BULK = 0.02  # of the rows lie beyond the bulk at each end
_FAR = 4.0  # robust standard deviations: beyond them, a row's weight falls
_MOST_SIZE = 6.0  # times the usual size of an error: no row adds more to the spread
_ROUNDS, _LEAF_ROWS = 20, 5
_OFFSET, _EVENING, _FOREST_WAVES, _RIDGE, _FREEDOM, _DOUBT_SLOPE = 0.3, 1.0, 3, 2.0, 8.0, 0.5


@dataclass(frozen=True)
class Answers:
    """A trend at some rows. With each forest's sparse rows × leaves, if there are forests."""

    location: Floats
    spread: Floats
    leaves: tuple[Any, ...] = ()


@dataclass(frozen=True)
class LearnedTrend:
    """It works on (the scale's value − centre) / unit, and answers on the scale itself."""

    scale: Scale
    centre: float
    unit: float
    location: Process
    doubt: Doubt
    size: Process
    first_spread: "LogSpread"
    forests: tuple[Forest, ...]
    in_leaves: tuple[Floats, ...]
    stacking: Floats
    last_spread: "LogSpread"

    def __call__(self, values: Singles) -> Answers:
        location, doubt = self.location(values)[:, 0], self.doubt(values)
        wider = np.column_stack([values, location]).astype(np.float32)
        signs = [location, doubt, self.size(wider)[:, 0]]
        spread = self.first_spread(signs)
        leaves: tuple[Any, ...] = ()
        if self.forests:
            widest = np.column_stack([wider, np.log(spread)]).astype(np.float32)
            leaves = self.forests[0].leaves(values), self.forests[1].leaves(widest)
            direct, left = (one @ means for one, means in zip(leaves, self.in_leaves, strict=True))
            location = location + _corrections(location, spread, direct, left) @ self.stacking
            spread = self.last_spread([*signs, np.log(left[:, 1])])
        return Answers(self.centre + self.unit * location, self.unit * spread, leaves)


def learn_trend(
    examples: Examples, y: Floats, scales: list[Scale], scored: int, with_forests: bool
) -> tuple[LearnedTrend, Answers, tuple[Grown, ...]]:
    """The trend on the likeliest scale, its held-out answers at the first rows, and its forests."""
    scale, pilot = _likeliest_scale(examples.head(_PILOT_ROWS), y, scales)
    target, centre, unit = _standardised(scale.forward(y)[0])
    few = examples.head(_TUNING_ROWS)
    errors = (
        target[: len(few)]
        - regress(pilot.covariance, few, target[: len(few), None], scored)[1][:, 0]
    )
    tuned = tune(few, target[: len(few), None], _STEPS, pilot, 1 / _trust(errors))
    rows, own = examples.head(scored), target[:scored]
    process, held_out = regress(tuned.covariance, rows, own[:, None], scored)
    location = held_out[:, 0]

    doubt, row_doubt = Doubt.of(tuned.covariance, rows, _DOUBT_ROWS)
    wider = rows.beside(location[:, None])
    sizes = np.abs(own - location)
    logs = _standardised(np.log(sizes + _OFFSET * _typical(sizes)))[0][:, None]
    covariance = tune(wider.head(_SPREAD_ROWS), logs[:_SPREAD_ROWS], _STEPS).covariance
    size, row_size = regress(covariance, wider, logs, scored, share=0.25)
    signs = [location, row_doubt, row_size[:, 0]]
    first_spread = LogSpread.of(signs, sizes, rows.weights)
    spread = first_spread(signs)

    precisions = _trust((own - location) / spread) * spread**-_EVENING
    precisions *= rows.weights
    process, held_out = regress(
        tuned.covariance, replace(rows, weights=precisions), own[:, None], scored
    )
    signs[0] = location = held_out[:, 0]
    wider = rows.beside(location[:, None])
    last_spread = first_spread = LogSpread.of(signs, np.abs(own - location), rows.weights)
    spread = first_spread(signs)

    grown: tuple[Grown, ...] = ()
    in_leaves: tuple[Floats, ...] = ()
    stacking = np.empty(0)
    if with_forests:
        left = ((own - location) / spread).clip(-_MOST_SIZE, _MOST_SIZE)
        widest = wider.beside(np.log(spread)[:, None])
        grown = (
            grow(rows, np.c_[own, _waves(own)], 2, _ROUNDS),
            grow(widest, np.c_[left, _waves(left)], _LEAF_ROWS, _ROUNDS),
        )
        in_leaves, (direct, near) = zip(
            grown[0].means(own), grown[1].means(np.c_[left, np.abs(left) + 0.1]), strict=True
        )
        corrections = _corrections(location, spread, direct, near)
        stacking = _stacking(corrections / spread[:, None], (own - location) / spread, rows.weights)
        location = location + corrections @ stacking
        signs.append(np.log(near[:, 1]))
        last_spread = LogSpread.of(signs, np.abs(own - location), rows.weights)
        spread = last_spread(signs)
    forests = tuple(one.forest for one in grown)
    trend = LearnedTrend(
        scale,
        centre,
        unit,
        process,
        doubt,
        size,
        first_spread,
        forests,
        in_leaves,
        stacking,
        last_spread,
    )
    return trend, Answers(centre + unit * location, unit * spread), grown


def _likeliest_scale(examples: Examples, y: Floats, scales: list[Scale]) -> tuple[Scale, Tuned]:
    found = []
    for scale in scales:
        value, slope = scale.forward(y)
        target, _, unit = _standardised(value)
        tuned = tune(examples, target[: len(examples), None], _STEPS)
        found.append((tuned.loss - np.log(slope[: len(examples)] / unit).sum(), scale, tuned))
    return min(found, key=lambda one: one[0])[1:]


def _standardised(values: Floats) -> tuple[Floats, float, float]:
    """With mean 0 and sd 1 once wild values are brought in; and that mean and sd."""
    low, high = np.quantile(values, [_BULK, 1 - _BULK], method="nearest")
    values = values.clip(2 * low - high, 2 * high - low) if high > low else values
    centre, unit = float(values.mean()), float(values.std()) or 1.0
    return (values - centre) / unit, centre, unit


def _typical(sizes: Floats) -> float:
    return max(float(np.median(sizes)), 1e-9)


def _trust(errors: Floats) -> Floats:
    """A weight that is 1 for an ordinary error, and falls as a far one's inverse square."""
    far = _FAR * _typical(np.abs(errors)) / 0.6745
    return np.asarray((far / np.maximum(np.abs(errors), far)) ** 2)


def _waves(values: Floats) -> Floats:
    """Cosines of the ranks. Trees that part these find changes of shape, and not only of mean."""
    ranks = np.searchsorted(np.sort(values), values) / len(values)
    return np.cos(np.pi * ranks[:, None] * np.arange(2, 2 + _FOREST_WAVES))


def _corrections(location: Floats, spread: Floats, direct: Floats, left: Floats) -> Floats:
    return np.column_stack([direct - location, spread * left[:, 0]])


def _stacking(corrections: Floats, errors: Floats, weights: Floats) -> Floats:
    """How much of each correction to take, by robust least squares with no negative share."""
    from scipy.optimize import nnls

    shares = np.zeros(corrections.shape[1])
    for _ in range(3):
        sizes = np.abs(errors - corrections @ shares)
        roots = np.sqrt(weights / np.maximum(sizes / (2 * _typical(sizes)), 1))
        ridge = _RIDGE * np.eye(len(shares))
        matrix = np.vstack([corrections * roots[:, None], ridge])
        shares = nnls(matrix, np.append(errors * roots, 0 * shares))[0]
    return np.minimum(shares, [1, 1.5])


@dataclass(frozen=True)
class LogSpread:
    """A spread whose logarithm is linear in some signs of it, each held to the range it had."""

    ends: Floats
    slopes: Floats
    intercept: float

    @staticmethod
    def of(signs: list[Floats], sizes: Floats, weights: Floats) -> "LogSpread":
        """By the likelihood of a law with heavy tails, and a prior that keeps the slopes small."""
        from scipy.optimize import minimize

        table = np.column_stack(signs)
        centres, worth = table.mean(axis=0), weights * weights.sum() / (weights @ weights)
        squares = (sizes / _typical(sizes)) ** 2
        centred = np.c_[np.ones(len(table)), table - centres]
        prior_mean = np.array([0, 0, _DOUBT_SLOPE, 0.5, 0])[: centred.shape[1]]
        prior = np.array([0, 25, 8, 8, 8])[: centred.shape[1]]
        freedom = _FREEDOM

        def loss(slopes: Floats) -> tuple[float, Floats]:
            logs, off = centred @ slopes, slopes - prior_mean
            ratios = squares * np.exp(-2 * logs.clip(-30, 30)) / freedom
            value = worth @ (logs + (freedom + 1) / 2 * np.log1p(ratios)) + prior @ off**2 / 2
            slope = (worth * (1 - (freedom + 1) * ratios / (1 + ratios))) @ centred + prior * off
            return value / len(logs), slope / len(logs)

        limits = [(None, None)] * 2 + [(0, None)] * (len(signs) - 1)
        found = minimize(loss, prior_mean, jac=True, method="L-BFGS-B", bounds=limits).x
        ends = np.array([table.min(axis=0), table.max(axis=0)])
        ends[1, 1] = np.inf  # the doubt may go on growing beyond the data
        return LogSpread(ends, found[1:], found[0] + np.log(_typical(sizes)) - centres @ found[1:])

    def __call__(self, signs: list[Floats]) -> Floats:
        logs = self.intercept + np.column_stack(signs).clip(*self.ends) @ self.slopes
        return np.asarray(np.exp(logs))
