"""The candidate densities, their cross-validation scores, and their weights in the blend."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from kcde_cli import progress
from kcde_cli.arrays import Floats
from kcde_cli.conditional.auto.blend import Standardiser
from kcde_cli.conditional.auto.cells import SpreadRows
from kcde_cli.conditional.auto.lattice import HeldOut, Nearness
from kcde_cli.conditional.auto.normal_scores import NormalScores
from kcde_cli.conditional.auto.scales import Scale
from kcde_cli.conditional.auto.trends import Trend
from kcde_cli.kernels.continuous import ConditionalKernel

FLAT = 100.0  # an a under which all rows weigh the same, as positions have a spread of about 1
_A = np.append(FLAT, 1.0 / 1.7 ** np.arange(12))
_B = 1.0 / 1.4 ** np.arange(13)  # the first is the fitted law itself
_STARTS = [(0, 0), (0, 3), (3, 3)]  # places in those two
_MOVES = [(1, 0), (-1, 0), (0, 1), (0, -1), (2, 1)]
_FAR_BOUND = 4.5  # a bound at a score beyond this cuts off nothing
_STRAY_SHARE = 1e-3  # of a Cauchy law is added in the scores, so that no one row decides them
# Times √n: the log-likelihood that each peak after the first must gain, and the margin behind the
# leader within which a candidate's neighbours are tried.
_PEAK_COST, _MARGIN = 0.1, 0.4
# Clusters of rows can make a comb predict well. Each peak past a few must gain this much a row.
_FEW_PEAKS, _COMB_COST = 3.0, 0.1
# Prior weights. Many kernel candidates resemble each other, and the fitted law has no such twins.
_LAW_PRIOR, _CURVED_PRIOR = 10.0, 0.5
_LIGHTEST_SET, _LIGHTEST_CANDIDATE = 0.02, 0.01  # of all, and of the heaviest; less is dropped
_MOST_KEPT = 40  # candidates in the final blend
_LEAST_REACH = 4.0  # of the scores that the mean counts in full, unless a row lies further out
_STACKING_ROUNDS = 100
_TREND_ROWS = 5.0  # in stacking, the prior of a set with a trend is worth so many rows

Bandwidths = tuple[float, float]


@dataclass(frozen=True)
class Score:
    """A candidate's leave-one-out log density at each row, and their sum less its costs."""

    rows: Floats
    total: float


class Candidates:
    """The estimates that share a scale and a trend, and differ in their bandwidths."""

    def __init__(
        self,
        rows: SpreadRows,
        near: Nearness,
        scale: Scale,
        trend: Trend,
        bounds: tuple[float, float],
        kernel: ConditionalKernel,
        clump: float = 1.0,
    ) -> None:
        self.clump = clump  # so many rows are worth one independent row
        location, spread = trend.row_location, trend.row_spread
        scores = NormalScores.of(
            (scale.forward(rows.y)[0] - location) / spread, rows.weights, clump
        )
        self.standardiser = way = Standardiser(scale, trend, scores)
        self.z, slope = way.forward(rows.y, location, spread)
        self.unit = float(1 / np.median(slope))  # the typical length in y of a score of 1
        cell = np.array([way.forward(end, location, spread)[0] for end in (rows.low, rows.high)])
        wide = (rows.high - rows.low) * slope > 1e-6
        self._slope = np.divide(cell[1] - cell[0], rows.high - rows.low, out=slope, where=wide)
        ends = way.of_bounds(bounds, location, spread)
        cut = ends if ends[0].max() > -_FAR_BOUND or ends[1].min() < _FAR_BOUND else None
        self._held_out = HeldOut(near, self.z, cell, cut, kernel)
        self._least_a, self._least_b = min(near.least[0], FLAT), near.least[1]
        self._weights, offsets = rows.weights, rows.y - np.median(rows.y)
        width = np.abs(offsets).mean()
        self._stray = _STRAY_SHARE / (np.pi * width * (1 + (offsets / width) ** 2))
        self.scores: dict[tuple[int, int], Score] = {}
        for place in _STARTS:
            self._try(*place)
        self._held_out.forget()

    @property
    def best(self) -> float:
        return max(score.total for score in self.scores.values())

    def explore(self, leader: float) -> None:
        """Try the neighbours of this set's best candidate, and of any that is near the leader."""
        done: set[tuple[int, int]] = set()
        margin = _MARGIN * np.sqrt(len(self.z))
        while True:
            best = self.best
            least = min(best, max(leader, best) - margin)
            open_places = [
                (score.total, place)
                for place, score in self.scores.items()
                if place not in done and score.total >= least
            ]
            if not open_places:
                break
            _, (i, j) = max(open_places)
            done.add((i, j))
            for down_a, down_b in _MOVES:
                self._try(i + down_a, j + down_b)
        self._held_out.forget()

    def score(self, a: float, b: float) -> Score:
        """How well the candidate with these bandwidths predicts the rows that it leaves out."""
        progress.step()
        densities, peaks = self._held_out.densities(a, b)
        logs, n = np.log(densities * self._slope + self._stray), len(densities)
        # The law saw every row, which flatters it by about one for each of its parameters.
        cost = (2 if self.standardiser.scores.is_normal else 4) * (1 + b) / 2 * self.clump
        cost += _PEAK_COST * np.sqrt(n * self.clump) * max(peaks - 1, 0) + _COMB_COST * n * max(
            peaks - _FEW_PEAKS, 0
        )
        return Score(logs.astype(np.float32), float(self._weights @ logs - cost))

    def below(self, shares: dict[Bandwidths, float]) -> Floats:
        """Each row's CDF under these candidates' blend of the other rows."""
        total = sum(share * self._held_out.below(*pair) for pair, share in shares.items())
        self._held_out.forget()
        return np.asarray(total / sum(shares.values())).clip(0, 1)

    def record(self, shares: dict[Bandwidths, float], units: Bandwidths) -> dict[str, Any]:
        """What `Selection.blend` says of this set, with its bandwidths in these units."""
        way, share, (a, b) = self.standardiser, sum(shares.values()), typical([(shares, units)])
        return {
            "share": share,
            "scale": way.scale.name,
            "trend": way.trend.removed,
            "law": "normal" if way.scores.is_normal else "Johnson SU",
            "law_alone": shares.get((FLAT, 1.0), 0) / share,
            "a": a,
            "b": b,
        }

    def _try(self, i: int, j: int) -> None:
        exists = 0 <= i < len(_A) and 0 <= j < len(_B) and (j > 0 or i == 0)
        wide_enough = exists and _A[i] >= self._least_a and _B[j] >= self._least_b
        if wide_enough and (i, j) not in self.scores:
            self.scores[i, j] = self.score(_A[i], _B[j])


def reach_of(z: Floats) -> tuple[float, float]:
    """The least and the greatest score that the mean counts in full."""
    return float(min(z.min(), -_LEAST_REACH)), float(max(z.max(), _LEAST_REACH))


def typical(sets: list[tuple[dict[Bandwidths, float], Bandwidths]]) -> Bandwidths:
    """The weighted mean bandwidths of the candidates, other than the fitted laws if any is."""
    rows = [
        (weight * (1e-300 if b == 1 else 1) + 1e-310, a * x_unit, b * y_unit)
        for shares, (x_unit, y_unit) in sets
        for (a, b), weight in shares.items()
    ]
    weights, a, b = np.transpose(rows)
    weights /= weights.sum()
    return float(1 / (weights @ (1 / a))), float(np.exp(weights @ np.log(b)))


def weigh(sets: list[Candidates], weights: Floats) -> list[dict[Bandwidths, float]]:
    """The weight of each set's candidates, by their bandwidths. All of them sum to 1.

    A weight is a prior times exp(−D / √(1 + πV/8)). D is the candidate's log-likelihood behind the
    best, and V the variance of that difference over samples. Without V this would be Bayes' rule,
    which trusts noisy differences too much.
    """
    for one in sorted(sets, key=lambda one: -one.best):
        one.explore(max(other.best for other in sets))
    best = max((score for one in sets for score in one.scores.values()), key=lambda s: s.total)
    clump = sets[0].clump
    repeats = clump * weights @ weights / weights.sum()  # of a row, on average
    found = []
    for one in sets:
        logs, prior = {}, np.log(_CURVED_PRIOR if one.standardiser.scale.curved else 1)
        for (i, j), score in one.scores.items():
            differences = (score.rows - best.rows).astype(float)
            variance = weights**2 @ (differences - weights @ differences / weights.sum()) ** 2
            behind = (best.total - score.total) / np.sqrt(repeats**2 + np.pi * clump * variance / 8)
            logs[_A[i], _B[j]] = prior + np.log(_LAW_PRIOR if j == 0 else 1) - behind
        found.append(logs)
    return _normalised([{key: float(np.exp(log)) for key, log in logs.items()} for logs in found])


def stack(sets: list[Candidates], weights: Floats) -> list[dict[Bandwidths, float]]:
    """The same for sets that err in different ways, so that their mixture can beat the best.

    `weigh` blends each set alone. Those blends get the shares under which the rows left out are
    likeliest, found by the EM algorithm.
    """
    alone = [weigh([one], weights)[0] for one in sets]
    logs = np.array(
        [
            np.logaddexp.reduce(
                [s.rows + np.log(shares[_A[i], _B[j]] + 1e-300) for (i, j), s in one.scores.items()]
            )
            for one, shares in zip(sets, alone, strict=True)
        ]
    )
    densities, mixed = np.exp(logs - logs.max(axis=0)), np.full(len(sets), 1 / len(sets))
    worth = weights * weights.sum() / (weights @ weights)
    prior = [_TREND_ROWS * (one.standardiser.trend.removed != "nothing") for one in sets]
    for _ in range(_STACKING_ROUNDS):
        mixed = mixed * (densities @ (worth / (mixed @ densities))) + prior
        mixed /= mixed.sum()
    return [
        {key: float(share * weight) for key, weight in shares.items()}
        for share, shares in zip(mixed, alone, strict=True)
    ]


def _normalised(sets: list[dict[Bandwidths, float]]) -> list[dict[Bandwidths, float]]:
    total = sum(sum(one.values()) for one in sets)
    return [{key: weight / total for key, weight in one.items()} for one in sets]


def without_traces(sets: list[dict[Bandwidths, float]]) -> list[dict[Bandwidths, float]]:
    """The weights less those that would cost time and change nothing."""
    heavy = [one if sum(one.values()) >= _LIGHTEST_SET else {} for one in sets]
    ranked = sorted((weight for one in heavy for weight in one.values()), reverse=True)
    least = max(_LIGHTEST_CANDIDATE * ranked[0], ranked[:_MOST_KEPT][-1])
    return _normalised([{key: w for key, w in one.items() if w >= least} for one in heavy])
