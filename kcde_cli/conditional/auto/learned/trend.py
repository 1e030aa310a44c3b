"""The location and the spread of y as functions of the features.

A plain Gaussian process takes a first look, which shows the far rows and how the spread moves.
With those weights, a rich process finds the location. One forest learns y itself, and another
what the processes left. All are combined by how well they predict rows that they did not see.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kcde_cli.arrays import Floats, generator
from kcde_cli.conditional.auto.learned.covariance import Tuned, tune
from kcde_cli.conditional.auto.learned.features import Examples, Singles
from kcde_cli.conditional.auto.learned.forest import Forest, Grown, grow, waves
from kcde_cli.conditional.auto.learned.process import Doubt, Process, centres_for, regress
from kcde_cli.conditional.auto.learned.spread import LogSpread, typical_size
from kcde_cli.conditional.auto.scales import Scale

# The rows that choose the scale, the plain covariances and the rich one; and the searches' steps.
_SCALE_ROWS, _PLAIN_ROWS, _RICH_ROWS = 300, 700, 2600
_PLAIN_STEPS, _RICH_STEPS, _SIZE_STEPS = 25, 30, 12
_PLAIN_CENTRES, _SIZE_CENTRES, _DOUBT_CENTRES = 700, 300, 300
_BULK = 0.02  # of the rows lie beyond the bulk at each end
_FAR = 3.0  # robust standard deviations: beyond them, a row's weight falls
_OFFSET = 0.3  # of the typical size is added to each error's, before the logarithm
_EVENING = 0.5  # a row weighs as this power of its inverse spread; 2 would trust the spread fully
_MOST_SIZE = 6.0  # times its spread: no row's error counts for more in a forest
_ROUNDS, _Y_LEAF, _ERROR_LEAF = 20, 2, 5  # of the forests' trees, and the least rows in a leaf
_SHAPE_WAVES = np.arange(2, 5)
_HUBER = 1.35  # robust standard deviations: a larger error counts by its size, not its square
_RIDGE = 4.0  # the precision of the prior of a learner's share, for errors of size 1
_LEAST_SHARE = 0.05  # a smaller one is not worth its time
_PLAIN_SHARE = 0.5  # in that prior
_FEW_ROWS, _FOLDS = 15, 5  # with fewer rows a column, the tuning itself is cross-validated


@dataclass(frozen=True)
class Answers:
    """A trend at some rows.

    Attributes:
        guides: rows × 2, the location and the log spread by the processes alone. They tell which
            rows are alike. At the fitted rows they are blurred, so as not to give y away.
        leaves: each forest's sparse rows × leaves, if there are forests.
    """

    location: Floats
    spread: Floats
    guides: Floats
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
        forests: that of y and that of the errors, if x has several columns. The first is None
            if it plays no part.
        in_leaves: for each forest, the means in its leaves.
        shares: how much of each of the `_corrections` is added to the rich process.
    """

    scale: Scale
    centre: float
    unit: float
    first: FirstLook
    rich: Process
    forests: tuple[Forest | None, ...]
    in_leaves: tuple[Floats, ...]
    shares: Floats
    spread: LogSpread

    def without_idle_forest(self) -> "LearnedTrend":
        """Without the forest of y, unless the location needs it."""
        if not self.forests or self.shares[1]:
            return self
        in_leaves = np.empty(0), self.in_leaves[1]
        return replace(self, forests=(None, self.forests[1]), in_leaves=in_leaves)

    def __call__(self, values: Singles) -> Answers:
        signs, location = self.first.signs(values), self.rich(values)[:, 0]
        spread = self.first.spread(signs)
        guides = np.c_[location, np.log(spread)]
        inputs = values, _beside(values, guides)
        leaves: tuple[Any, ...] = tuple(
            one and one.leaves(at) for one, at in zip(self.forests, inputs, strict=False)
        )
        pairs = zip(leaves, self.in_leaves, strict=True)
        near = [location if one is None else one @ means for one, means in pairs]
        location += _corrections(location, signs[1], spread, near) @ self.shares
        spread = self.spread(signs + [np.log(errors[:, 1]) for errors in near[1:]])
        return Answers(self.centre + self.unit * location, self.unit * spread, guides, leaves)


def learn_trend(
    everything: Examples, y: Floats, scales: list[Scale], scored: int, with_forests: bool
) -> tuple[LearnedTrend, Answers, tuple[Grown, ...]]:
    """The trend on the likeliest scale, its held-out answers at the first rows, and its forests."""
    scale, pilot = _likeliest_scale(everything[:_SCALE_ROWS], y, scales)
    targets, centre, unit = _standardised(scale.forward(y)[0])
    rows, target = everything[:scored], targets[:scored]
    noise = generator(None).normal(size=(3, len(rows)))
    first, plain, sized, signs, log_spread = _first_look(rows, target, pilot, noise[1:])
    spread, others = first.spread(signs), first.signs(everything.values[scored:])
    spreads, looks = np.append(spread, first.spread(others)), np.append(signs[1], others[1])
    precisions = _trust((targets - looks) / spreads) / spreads**_EVENING
    rich, tuned, location = _rich(everything, targets, precisions, plain, scored)
    errors = (target - location) / spread
    blur = rich.blur(rows, target, location) * spread * errors.clip(-_MOST_SIZE, _MOST_SIZE).std()
    guides = np.c_[location + blur * noise[0], log_spread]

    grown, means = [], []
    if with_forests:
        left = errors.clip(-_MOST_SIZE, _MOST_SIZE)
        grown = [
            grow(rows, np.c_[target, waves(target, _SHAPE_WAVES)], _Y_LEAF, _ROUNDS),
            grow(rows.beside(guides), np.c_[left, waves(left, _SHAPE_WAVES)], _ERROR_LEAF, _ROUNDS),
        ]
        means = [grown[0].means(target), grown[1].means(np.c_[left, np.abs(left) + _OFFSET])]
    in_leaves, near = tuple(one[0] for one in means), [one[1] for one in means]
    corrections = _corrections(location, signs[1], spread, near)
    shares = _shares(corrections / spread[:, None], errors, rows, plain.freedom, tuned.freedom)
    location = location + corrections @ shares
    signs += [np.log(one[:, 1]) for one in near[1:]]
    last = LogSpread.of(signs, target - location, rows)
    held_out = Answers(centre + unit * location, unit * last(signs), guides)

    # The held-out rows still helped to set the covariances, the shares and the slopes. Each such
    # parameter shrinks their errors by about 1 / n, so new rows get a spread that is wider.
    freedom = np.array([plain.freedom, tuned.freedom, sized.freedom])
    widening = min(freedom @ [shares[0], 1 - shares[0], last.slopes[2]] / len(rows), 1)
    if len(rows) < _FEW_ROWS * (rows.owner.max() + 2):
        widening = max(widening, _measured_widening(rows[:_SCALE_ROWS], target, pilot))
    widening += (len(shares) + len(signs)) / 2 / len(rows)
    last = replace(last, intercept=float(last.intercept + widening))
    forests = tuple(one.forest for one in grown)
    trend = LearnedTrend(scale, centre, unit, first, rich, forests, in_leaves, shares, last)
    return trend, held_out, tuple(grown)


def _rich(
    rows: Examples, target: Floats, precisions: Floats, plain: Tuned, scored: int
) -> tuple[Process, Tuned, Floats]:
    """The rich process, its covariance, and its held-out location at the first rows."""
    column, noise = target[:, None], (precisions.mean() / precisions)[:_RICH_ROWS]
    steps = _RICH_STEPS * (2 if len(rows) <= _PLAIN_ROWS else 1)
    tuned = tune(rows[:_RICH_ROWS], column[:_RICH_ROWS], steps, plain, rich=True, noise=noise)
    weighted = replace(rows, weights=rows.weights * precisions)
    rich, held_out = regress(tuned.covariance, weighted, column, centres_for(len(rows)), scored)
    return rich, tuned, held_out[:, 0]


def _likeliest_scale(rows: Examples, y: Floats, scales: list[Scale]) -> tuple[Scale, Tuned]:
    found = []
    for scale in scales:
        value, slope = scale.forward(y)
        target, _, unit = _standardised(value)
        tuned = tune(rows, target[: len(rows), None], _PLAIN_STEPS)
        found.append((tuned.loss - np.log(slope[: len(rows)] / unit).sum(), scale, tuned))
    return min(found, key=lambda one: one[0])[1:]


def _first_look(
    rows: Examples, target: Floats, pilot: Tuned, noise: Floats
) -> tuple[FirstLook, Tuned, Tuned, list[Floats], Floats]:
    """With its two covariances, its held-out signs at the rows, and their log spread as a guide.

    `noise` is 2 × rows of standard normal draws, which blur the held-out features.
    """
    n, few, column = len(rows), rows[:_PLAIN_ROWS], target[:, None]
    trust = _trust(target - regress(pilot.covariance, rows, column, _SCALE_ROWS, n)[1][:, 0])
    tuned = tune(few, column[: len(few)], _PLAIN_STEPS, pilot, noise=1 / trust[: len(few)])
    weighted = replace(rows, weights=rows.weights * trust)
    plain, location = regress(tuned.covariance, weighted, column, _PLAIN_CENTRES, n)

    errors = column - location
    blur = plain.blur(rows, target, location[:, 0]) * typical_size(errors) / 0.6745
    wider = rows.beside(location + (blur * noise[0])[:, None])
    logs = _standardised(np.log(np.abs(errors) + _OFFSET * typical_size(errors)))[0]
    sized = tune(wider[:_PLAIN_ROWS], logs[:_PLAIN_ROWS], _SIZE_STEPS)
    size, row_size = regress(sized.covariance, wider, logs, _SIZE_CENTRES, n)
    doubt = Doubt(tuned.covariance, rows.values[:_DOUBT_CENTRES])
    signs = [doubt(rows.values, rows.groups), location[:, 0], row_size[:, 0]]
    first = FirstLook(plain, size, doubt, LogSpread.of(signs, errors[:, 0], rows))
    blur = size.blur(wider, logs[:, 0], signs[2]) * np.std(logs - row_size)
    guide = first.spread([signs[0], np.asarray(wider.values[:, -1]), signs[2] + blur * noise[1]])
    return first, tuned, sized, signs, np.log(guide)


def _measured_widening(rows: Examples, target: Floats, tuned: Tuned) -> float:
    """The log of how much the held-out errors grow when a row has no say in the tuning either."""
    n, folds = len(rows), rows.folds(_FOLDS, generator(None))
    column, fresh = target[:n, None], np.empty(n)
    for fold in np.unique(folds):
        covariance = tune(rows[folds != fold], column[folds != fold], _PLAIN_STEPS).covariance
        fresh[folds == fold] = regress(covariance, rows, column, n, n)[1][folds == fold, 0]
    flattered = regress(tuned.covariance, rows, column, n, n)[1][:, 0]
    sizes = np.abs(target[:n] - [fresh, flattered]).mean(axis=1) + 1e-9
    return float(np.log(sizes[0] / sizes[1]))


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


def _corrections(rich: Floats, plain: Floats, spread: Floats, near: list[Floats]) -> Floats:
    """rows × learners: what the plain process and any forests would add to the rich one."""
    return np.column_stack(
        [plain - rich, *([near[0] - rich, spread * near[1][:, 0]] if near else [])]
    )


def _shares(
    corrections: Floats, errors: Floats, rows: Examples, plain: float, rich: float
) -> Floats:
    """How much of each correction to take, by robust least squares.

    The two processes are charged for the numbers of parameters that they tuned, `plain` and `rich`.
    """
    from scipy.optimize import lsq_linear

    count, unit = corrections.shape[1], typical_size(errors) / 0.6745
    # A forest cannot follow a trend past the last date.
    most = np.array([1, 1e-9 if rows.dated else 1, 1.5])[:count]
    shares, prior = np.zeros(count), np.array([_PLAIN_SHARE, 0, 0])[:count]
    for _ in range(3):
        sizes = np.abs(errors - corrections @ shares) / unit
        weights = rows.worth / np.maximum(sizes / _HUBER, 1) / unit**2
        gram = corrections.T * weights @ corrections + _RIDGE * np.eye(count)
        charges = np.array([rich - plain, rich, 0])[:count]
        right = corrections.T * weights @ errors + _RIDGE * prior + charges
        root = np.linalg.cholesky(gram)
        shares = lsq_linear(root.T, np.linalg.solve(root, right), (0, most), "bvls").x
    return np.where(shares < _LEAST_SHARE, 0, shares)
