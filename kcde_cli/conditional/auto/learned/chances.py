"""The probability of each atom, as learned from the features."""

from dataclasses import dataclass

import numpy as np

from kcde_cli.arrays import Floats, Ints, generator
from kcde_cli.conditional.auto.learned.covariance import tune
from kcde_cli.conditional.auto.learned.features import Examples
from kcde_cli.conditional.auto.learned.forest import Forest, grow
from kcde_cli.conditional.auto.learned.process import Process, centres_for, regress
from kcde_cli.conditional.auto.learned.unknown import Filler

_TUNING_ROWS, _STEPS, _SCORED_ROWS, _ROUNDS, _LEAF_ROWS = 800, 30, 20_000, 20, 3
_MOST_CELLS = 50_000  # new rows × classes that are worked on at once
_MOST_TARGETS = 8  # with more classes, random mixtures of them choose the splits and the covariance
_FLOOR = 0.03  # of the classes' overall shares is added to a learner's, before the logarithm
_MISLABELLED = 0.5  # rows, in all, which keeps every probability above 0


@dataclass(frozen=True)
class LearnedChances:
    """Log-odds that are a weighted sum of those of a Gaussian process and of a forest.

    Attributes:
        shares: of each class in the sample.
        process: of the classes' marks, less those shares.
        in_leaves: a sparse leaves × classes, by rows: each leaf's shares.
        stacking: the weights of the `_signs`.
        doubt: the share of all probability that does not depend on x.
    """

    filler: Filler
    shares: Floats
    process: Process
    forest: Forest | None
    in_leaves: tuple[Floats, Ints, Ints] | None
    stacking: Floats
    doubt: float

    @staticmethod
    def of(filler: Filler, examples: Examples, classes: Ints, count: int) -> "LearnedChances":
        """For `count` classes, numbered from 0."""
        from scipy.sparse import csr_array

        totals = np.bincount(classes, examples.worth, count) + _MISLABELLED / count
        shares, marks = totals / totals.sum(), classes[:, None] == np.arange(count)
        # Classes in the order that they first come, so that their codes change nothing.
        seen = classes[np.sort(np.unique(classes, return_index=True)[1])]
        targets = (marks - shares)[:, seen[:1] if len(seen) == 2 else seen]
        if len(seen) > _MOST_TARGETS:
            targets = targets @ generator(None).normal(size=(len(seen), _MOST_TARGETS))
        targets /= targets.std() or 1
        tuned = tune(examples[:_TUNING_ROWS], targets[:_TUNING_ROWS], _STEPS)
        rows, centres = examples[:_SCORED_ROWS], centres_for(len(examples))
        process, smooth = regress(tuned.covariance, examples, marks - shares, centres, len(rows))
        forest, in_leaves, near = None, None, None
        if examples.owner.any():
            grown = grow(rows, targets[: len(rows)], _LEAF_ROWS, _ROUNDS)
            table, near = grown.means(csr_array(marks[: len(rows)], dtype=float))
            forest, near = grown.forest, near.toarray()
            in_leaves = table.data, table.indices, table.indptr
        stacking = _stacking(_signs(shares, smooth, near), shares, classes[: len(rows)], rows.worth)
        doubt = float(_MISLABELLED / totals.sum())
        return LearnedChances(filler, shares, process, forest, in_leaves, stacking, doubt)

    def __call__(self, x: Floats) -> Floats:
        """points × classes, each point's summing to 1."""
        size = max(_MOST_CELLS // len(self.shares), 1)
        return np.vstack([self._at(part) for part in np.split(x, range(size, len(x), size))])

    def _at(self, x: Floats) -> Floats:
        from scipy.sparse import csr_array
        from scipy.special import softmax

        (values, mean), near = self.filler(x), None
        if self.forest and self.in_leaves:
            table = csr_array(self.in_leaves, (len(self.in_leaves[2]) - 1, len(self.shares)))
            near = (self.forest.leaves(values) @ table).toarray()
        signs = _signs(self.shares, self.process(values), near)
        chances = mean @ softmax(np.log(self.shares) + signs @ self.stacking, axis=1)
        return np.asarray((1 - self.doubt) * chances + self.doubt * self.shares)


def _signs(shares: Floats, smooth: Floats, near: Floats | None) -> Floats:
    """rows × classes × signs: what each learner would add to the log of a class's share."""
    chances = [np.maximum(shares + smooth, 0), *([] if near is None else [near])]
    logs = [np.log(one / shares + _FLOOR) for one in chances]
    return np.stack([*logs, smooth], axis=-1)


def _stacking(signs: Floats, shares: Floats, classes: Ints, worth: Floats) -> Floats:
    """The likeliest weights of the signs, near a prior that averages the learners."""
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    rows, count = np.arange(len(classes)), signs.shape[-1]
    prior_mean = np.append(np.full(count - 1, 1 / (count - 1)), 0)
    prior = np.append(np.full(count - 1, 4.0), 0.25)

    def loss(weights: Floats) -> tuple[float, Floats]:
        logs, off = log_softmax(np.log(shares) + signs @ weights, axis=1), weights - prior_mean
        expected = np.einsum("ik,iks->is", np.exp(logs), signs)
        value = prior @ off**2 / 2 - worth @ logs[rows, classes]
        return value / len(rows), (prior * off + worth @ (expected - signs[rows, classes])) / len(
            rows
        )

    limits = [(0, None)] * count
    return np.asarray(minimize(loss, prior_mean, jac=True, method="L-BFGS-B", bounds=limits).x)
