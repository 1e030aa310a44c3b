"""The location and the spread of y as functions of the features.

A plain Gaussian process takes a first look, which shows the far rows and how the spread moves.
With those weights, a rich process finds the location. One forest learns y itself, and another
what the processes left. All are combined by how well they predict rows that they did not see.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kcde_cli.arrays import Floats
from kcde_cli.conditional.auto.learned.covariance import Tuned, tune
from kcde_cli.conditional.auto.learned.features import Examples, Singles
from kcde_cli.conditional.auto.learned.forest import Forest, Grown, grow
from kcde_cli.conditional.auto.learned.process import Doubt, Process, centres_for, regress
from kcde_cli.conditional.auto.learned.spread import LogSpread, typical_size
from kcde_cli.conditional.auto.scales import Scale

# The rows that choose the scale, the plain covariances and the rich one; and the searches' steps.
_SCALE_ROWS, _PLAIN_ROWS, _RICH_ROWS = 300, 700, 2600
_PLAIN_STEPS, _RICH_STEPS = 15, 30
_PLAIN_CENTRES, _SIZE_CENTRES, _DOUBT_CENTRES = 700, 300, 400
_BULK = 0.02  # of the rows lie beyond the bulk at each end
_FAR = 4.0  # robust standard deviations: beyond them, a row's weight falls
_OFFSET = 0.3  # of the typical size is added to each error's, before the logarithm
_EVENING = 1.0  # a row weighs as this power of its inverse spread; 2 would trust the spread fully
_MOST_SIZE = 6.0  # times its spread: no row's error counts for more in a forest
_ROUNDS, _Y_LEAF, _ERROR_LEAF = 20, 2, 5  # of the forests' trees, and the least rows in a leaf
_SHAPE_WAVES = np.arange(2, 5)
_RIDGE = 4.0  # the precision of the prior of a learner's share, for errors of size 1
_PLAIN_SHARE = 0.5  # in that prior
_OPTIMISM = 1.0  # log-likelihood that held-out rows gain from each parameter that they helped set


@dataclass(frozen=True)
class Answers:
    """A trend at some rows. With each forest's sparse rows × leaves, if there are forests."""

    location: Floats
    spread: Floats
    leaves: tuple[Any, ...] = ()


@dataclass(frozen=True)
class FirstLook:
    """The plain process, the process of its errors' sizes, and the spread that they give."""

    plain: Process
    size: Process
    doubt: Doubt
    spread: LogSpread

    def signs(self, values: Singles) -> list[Floats]:
        """Of the spread. The second is the location."""
        location = self.plain(values)[:, 0]
        return [self.doubt(values), location, self.size(_beside(values, location))[:, 0]]


@dataclass(frozen=True)
class LearnedTrend:
    """It works on (the scale's value − centre) / unit, and answers on the scale itself.

    Attributes:
        in_leaves: for each forest, the means in its leaves.
        shares: how much of each of the `_corrections` is added to the rich process.
    """

    scale: Scale
    centre: float
    unit: float
    first: FirstLook
    rich: Process
    forests: tuple[Forest, ...]
    in_leaves: tuple[Floats, ...]
    shares: Floats
    spread: LogSpread

    def __call__(self, values: Singles) -> Answers:
        signs, location = self.first.signs(values), self.rich(values)[:, 0]
        spread = self.first.spread(signs)
        inputs = values, _beside(values, location, np.log(spread))
        leaves = tuple(one.leaves(at) for one, at in zip(self.forests, inputs, strict=False))
        near = [one @ means for one, means in zip(leaves, self.in_leaves, strict=True)]
        location += _corrections(location, signs[1], spread, near) @ self.shares
        spread = self.spread(signs + [np.log(errors[:, 1]) for errors in near[1:]])
        return Answers(self.centre + self.unit * location, self.unit * spread, leaves)


def learn_trend(
    everything: Examples, y: Floats, scales: list[Scale], scored: int, with_forests: bool
) -> tuple[LearnedTrend, Answers, tuple[Grown, ...]]:
    """The trend on the likeliest scale, its held-out answers at the first rows, and its forests."""
    scale, pilot = _likeliest_scale(everything.head(_SCALE_ROWS), y, scales)
    targets, centre, unit = _standardised(scale.forward(y)[0])
    rows, target = everything.head(scored), targets[:scored]
    first, plain, sized, signs = _first_look(rows, target, pilot)
    spread = first.spread(signs)

    others = first.signs(everything.values[scored:])
    spreads = np.append(spread, first.spread(others))
    precisions = _trust((targets - np.append(signs[1], others[1])) / spreads) / spreads**_EVENING
    precisions /= precisions.mean()
    few = everything.head(_RICH_ROWS)
    tuned = tune(
        few, targets[: len(few), None], _RICH_STEPS, plain, True, 1 / precisions[: len(few)]
    )
    weighted = replace(everything, weights=everything.weights * precisions)
    rich, held_out = regress(
        tuned.covariance, weighted, targets[:, None], centres_for(len(y)), scored
    )
    location, errors = held_out[:, 0], (target - held_out[:, 0]) / spread

    grown: list[Grown] = []
    means = []
    if with_forests:
        left, wider = (
            errors.clip(-_MOST_SIZE, _MOST_SIZE),
            rows.beside(np.c_[location, np.log(spread)]),
        )
        grown = [
            grow(rows, np.c_[target, _waves(target)], _Y_LEAF, _ROUNDS),
            grow(wider, np.c_[left, _waves(left)], _ERROR_LEAF, _ROUNDS),
        ]
        means = [grown[0].means(target), grown[1].means(np.c_[left, np.abs(left) + _OFFSET])]
    in_leaves, near = tuple(one[0] for one in means), [one[1] for one in means]
    corrections = _corrections(location, signs[1], spread, near)
    # The covariances were tuned on the rows that they are now judged on, which flatters them.
    flattery = _OPTIMISM * np.array([one.freedom for one in (plain, tuned)]) / max(len(rows), 1)
    shares = _shares(corrections / spread[:, None], errors, rows, flattery)
    location = location + corrections @ shares
    signs += [np.log(one[:, 1]) for one in near[1:]]
    last = LogSpread.of(signs, target - location, rows)
    held = Answers(centre + unit * location, unit * last(signs))
    widening = min(
        flattery @ [shares[0], 1 - shares[0]] + last.slopes[2] * sized.freedom / len(rows), 1
    )
    last = replace(last, intercept=last.intercept + widening)
    forests = tuple(one.forest for one in grown)
    trend = LearnedTrend(scale, centre, unit, first, rich, forests, in_leaves, shares, last)
    return trend, held, tuple(grown)


def _likeliest_scale(rows: Examples, y: Floats, scales: list[Scale]) -> tuple[Scale, Tuned]:
    found = []
    for scale in scales:
        value, slope = scale.forward(y)
        target, _, unit = _standardised(value)
        tuned = tune(rows, target[: len(rows), None], _PLAIN_STEPS)
        found.append((tuned.loss - np.log(slope[: len(rows)] / unit).sum(), scale, tuned))
    return min(found, key=lambda one: one[0])[1:]


def _first_look(
    rows: Examples, target: Floats, pilot: Tuned
) -> tuple[FirstLook, Tuned, Tuned, list[Floats]]:
    """With its two covariances, and its held-out signs at the rows."""
    n, few, column = len(rows), rows.head(_PLAIN_ROWS), target[:, None]
    trust = _trust(target - regress(pilot.covariance, rows, column, _SCALE_ROWS, n)[1][:, 0])
    tuned = tune(few, column[: len(few)], _PLAIN_STEPS, pilot, noise=1 / trust[: len(few)])
    weighted = replace(rows, weights=rows.weights * trust)
    plain, location = regress(tuned.covariance, weighted, column, _PLAIN_CENTRES, n)

    errors, wider = column - location, rows.beside(location)
    logs = _standardised(np.log(np.abs(errors) + _OFFSET * typical_size(errors)))[0]
    sized = tune(wider.head(_PLAIN_ROWS), logs[:_PLAIN_ROWS], _PLAIN_STEPS)
    size, row_size = regress(sized.covariance, wider, logs, _SIZE_CENTRES, n)
    doubt = Doubt(tuned.covariance, rows.values[:_DOUBT_CENTRES])
    signs = [doubt(rows.values, rows.groups), location[:, 0], row_size[:, 0]]
    first = FirstLook(plain, size, doubt, LogSpread.of(signs, errors[:, 0], rows))
    return first, tuned, sized, signs


def _beside(values: Singles, *columns: Floats) -> Singles:
    return np.column_stack([values, *columns]).astype(np.float32)


def _standardised(values: Floats) -> tuple[Floats, float, float]:
    """With mean 0 and sd 1 once wild values are brought in; and that mean and sd."""
    low, high = np.quantile(values, [_BULK, 1 - _BULK], method="nearest")
    values = values.clip(2 * low - high, 2 * high - low) if high > low else values
    centre, unit = float(values.mean()), float(values.std()) or 1.0
    return (values - centre) / unit, centre, unit


def _trust(errors: Floats) -> Floats:
    """A weight that is 1 for an ordinary error, and falls as a far one's inverse square."""
    far = _FAR * typical_size(errors) / 0.6745
    return np.asarray((far / np.maximum(np.abs(errors), far)) ** 2)


def _waves(values: Floats) -> Floats:
    """Cosines of the ranks. Trees that part these find changes of shape, and not only of mean."""
    ranks = np.searchsorted(np.sort(values), values) / len(values)
    return np.asarray(np.cos(np.pi * ranks[:, None] * _SHAPE_WAVES))


def _corrections(rich: Floats, plain: Floats, spread: Floats, near: list[Floats]) -> Floats:
    """rows × learners: what the plain process and any forests would add to the rich one."""
    return np.column_stack(
        [plain - rich, *([near[0] - rich, spread * near[1][:, 0]] if near else [])]
    )


def _shares(corrections: Floats, errors: Floats, rows: Examples, flattery: Floats) -> Floats:
    """How much of each correction to take, by robust least squares."""
    from scipy.optimize import lsq_linear

    count, unit = corrections.shape[1], typical_size(errors) / 0.6745
    # A forest cannot follow a trend past the last date.
    most = np.array([1, 1e-9 if rows.dated else 1, 1.5])[:count]
    shares, prior = np.zeros(count), np.array([_PLAIN_SHARE, 0, 0])[:count]
    for _ in range(3):
        sizes = np.abs(errors - corrections @ shares) / unit
        weights = rows.worth / np.maximum(sizes / 1.35, 1) / unit**2
        gram = corrections.T * weights @ corrections + _RIDGE * np.eye(count)
        charges = len(rows) * np.array([flattery[1] - flattery[0], flattery[1], 0])[:count]
        right = corrections.T * weights @ errors + _RIDGE * prior + _CHARGE * charges
        root = np.linalg.cholesky(gram)
        shares = lsq_linear(root.T, np.linalg.solve(root, right), (0, most), "bvls").x
    return shares


_CHARGE = 1.0
