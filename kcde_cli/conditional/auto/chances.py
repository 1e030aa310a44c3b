"""The probability of each atom, as a smooth function of x."""

from dataclasses import dataclass

import numpy as np

from kcde_cli import progress
from kcde_cli.arrays import Floats, Ints
from kcde_cli.conditional.auto.trends import spline_for
from kcde_cli.numerics.splines import Spline

_MOST_KNOTS = 60
_FEWEST_ROWS = 5  # in a class and outside it, for its probability to depend on x
_DOUBT = 0.5  # rows, in all, are taken to be mislabelled, which keeps the log-odds finite
_MOST_ROUNDS, _SETTLED = 30, 0.002  # of Fisher scoring; the largest change in a probability
_LONGEST_STEP = 1.5  # in log-odds: a longer one can overshoot, and the rounds then never settle
_MOST_LOG_ODDS = 15.0


@dataclass(frozen=True)
class LogisticChances:
    """Each class's log-odds against all the others, as a broken line in x."""

    knots: Floats
    log_odds: Floats  # classes × knots
    bandwidth: tuple[float, float]  # those of a Gaussian and a DirDU kernel that would smooth alike

    @staticmethod
    def of(
        x: Floats, classes: Ints, weights: Floats, count: int, clump: float
    ) -> "LogisticChances":
        """By a penalised logistic regression for each of `count` classes, numbered from 0.

        `clump` rows are worth one independent row.
        """
        spline = spline_for(x, _MOST_KNOTS)
        weights = weights * weights.sum() / (weights @ weights) / clump  # they sum to their worth
        fitted = range(1 if count == 2 else count)
        curves, freedoms = zip(
            *(_log_odds(spline, classes == k, weights) for k in fitted), strict=True
        )
        a = float(np.ptp(x) / np.mean(freedoms) / np.sqrt(2 * np.pi))
        knots, curves = zip(*map(spline.continued, curves), strict=True)
        log_odds = np.array([curves[0], -curves[0]] if count == 2 else curves)
        return LogisticChances(knots[0], log_odds, (a, _DOUBT / float(weights.sum())))

    def __call__(self, x: Floats) -> Floats:
        """points × classes, each point's summing to 1."""
        log_odds = np.transpose([np.interp(x[:, 0], self.knots, curve) for curve in self.log_odds])
        chances = _logistic(log_odds)
        return np.asarray(chances / chances.sum(axis=1, keepdims=True))


def _log_odds(spline: Spline, inside: np.ndarray, weights: Floats) -> tuple[Floats, float]:
    """The log-odds at the knots, and the curve's degrees of freedom."""
    total, rows = weights.sum(), weights @ inside
    share = (rows + _DOUBT / 2) / (total + _DOUBT)
    at_knots = np.full(len(spline.knots), np.log(share / (1 - share)))
    if min(rows, total - rows) < _FEWEST_ROWS:
        return at_knots, 1.0
    outcome = inside + (1 - 2 * inside) * _DOUBT / total
    for _ in range(_MOST_ROUNDS):
        progress.step()
        log_odds, before = spline.at_rows(at_knots), _logistic(at_knots)
        chance = _logistic(log_odds)
        variance = chance * (1 - chance)
        # A row that the curve all but rules out would throw the next step far off.
        variance = np.maximum(variance, np.abs(outcome - chance) / _MOST_LOG_ODDS)
        working = log_odds + (outcome - chance) / variance
        target, errors = spline.fit(working, weights * variance, None)
        at_knots += (target - at_knots).clip(-_LONGEST_STEP, _LONGEST_STEP)
        if np.abs(_logistic(at_knots) - before).max() < _SETTLED:
            break
    return at_knots, float(weights * variance @ errors)


def _logistic(log_odds: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-log_odds.clip(-_MOST_LOG_ODDS, _MOST_LOG_ODDS))))
