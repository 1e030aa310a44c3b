"""The default: smooth what a trend leaves of y, and average by cross-validation.

A candidate is a trend (none, the mean, or the mean and the spread) with an estimate of what is
left: (1.6) at some (a, b), or a normal density. Each gets a weight that grows exponentially with
its LSCV score. docs/auto.md explains the choices.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from kcde_cli.arrays import Floats
from kcde_cli.conditional.criteria import Criterion
from kcde_cli.conditional.estimator import Estimator
from kcde_cli.conditional.mixture import Mixture, Term
from kcde_cli.conditional.point_mass import off_the_point_mass, point_mass
from kcde_cli.conditional.ranges import log_shrinkage
from kcde_cli.conditional.selectors.base import ConditionalSelector
from kcde_cli.conditional.sums.choice import Effort
from kcde_cli.conditional.trends import Detrended, detrended
from kcde_cli.data.leave_out import LeaveOut
from kcde_cli.data.sample import Sample
from kcde_cli.kernels.continuous import ConditionalKernel, Gaussian
from kcde_cli.selection import CriterionGrid, Fitted, Selection

_FLAT = 100.0  # an a under which all rows weigh the same; positions have a spread of about 1
_A_STEP, _B_STEP = 1.8, 1.45
_TEMPERATURE = 2.0
_NORMAL_PRIOR = 12.0  # against 1 for a kernel candidate, of which several resemble each other
_LEAST_LOG_WEIGHT = np.log(0.02)  # a lighter term is not worth its time
_MOST_ROWS = 100_000  # that score the candidates


class Auto(ConditionalSelector):
    """The default: a cross-validated blend of estimates that follow y's mean and spread.

    It has no options.

    Example:
        >>> x, y = np.random.default_rng(1).normal(size=(2, 50))
        >>> kcde.fit_conditional(x, y, selector=kcde.Auto()).n
        50
    """

    name = "auto"

    def select(
        self, data: Sample, kernel: ConditionalKernel, rng: np.random.Generator
    ) -> Selection:
        return self.fit(data, [kernel], rng).selection

    def fit(
        self, data: Sample, kernels: Sequence[ConditionalKernel], rng: np.random.Generator
    ) -> Fitted[Mixture]:
        kernel = kernels[0]
        # A trend would smear a point mass along its curve.
        continuous = point_mass(data.y) is None
        points = off_the_point_mass(data).leave_out.without_heaps()
        n = points.effective_size
        scores = [_Scores(version, n, points.floors) for version in detrended(points, continuous)]
        for one in reversed(scores):
            while one.extend(leader=max(other.best for other in scores)):
                pass
        parts = _weighted(scores, with_normal=continuous and not kernel.has_edge)
        kept = _shares([part for part in _shares(parts) if part.log_weight > _LEAST_LOG_WEIGHT])
        mixture = Mixture(tuple(part.term(data, kernel) for part in kept))
        return Fitted(mixture, _selection(parts, _in_words(kept), kernel))


class _Scores:
    """Minus the LSCV of one trend's candidates, in the units of a density of y."""

    def __init__(self, version: Detrended, n: float, floors: Floats) -> None:
        self.version, points = version, version.points.thinned(_MOST_ROWS)
        self.n = n * points.count.sum() / version.points.count.sum()
        self.shrink = np.exp(log_shrinkage(self.n, n))  # carries bandwidths from these rows to all
        self._criterion = Criterion("lscv", points, [Gaussian()] * 2)
        gap = float(np.median(np.diff(np.unique(points.x))))
        self._least_a = max(0.3 * gap, 1e-4)
        self._least_b = max(floors[1] / version.typical_scale / self.shrink, 1e-4)
        self.a = np.unique(np.maximum([_FLAT, *1.0 / _A_STEP ** np.arange(3)], self._least_a))
        rule = 1.4 * np.exp(log_shrinkage(1, self.n))
        self.b = np.unique(np.maximum(rule / _B_STEP ** np.arange(4), self._least_b))
        self.values = self._scores(self.a, self.b)
        self.normal, self.normal_score = _normal(points)

    @property
    def best(self) -> float:
        return float(self.values.max())

    def extend(self, leader: float) -> bool:
        """Add smaller bandwidths past an edge that holds the best score or has some weight."""
        if self.best < leader / 2:
            return False
        notable = min(self.best, leader - 2 * _TEMPERATURE * abs(leader) / self.n)
        edges = (self.values[0].max(), self.values[:, 0].max())
        open_a = edges[0] >= notable and self.a[0] > self._least_a
        open_b = edges[1] >= notable and self.b[0] > self._least_b
        if open_a and not (open_b and edges[1] >= edges[0]):
            more = np.unique(np.maximum(self.a[0] / _A_STEP ** np.arange(1, 3), self._least_a))
            self.values = np.vstack([self._scores(more, self.b), self.values])
            self.a = np.append(more, self.a)
        elif open_b:
            more = np.unique(np.maximum(self.b[0] / _B_STEP ** np.arange(1, 5), self._least_b))
            self.values = np.hstack([self._scores(self.a, more), self.values])
            self.b = np.append(more, self.b)
        return bool(open_a or open_b)

    def _scores(self, a: Floats, b: Floats) -> Floats:
        return -self._criterion.grid([a, b], Effort.SCAN)


def _normal(points: LeaveOut) -> tuple[tuple[float, float], float]:
    """The mean and sd of the residuals, with far ones reined in, and that density's score."""
    n, reined = points.count.sum(), points.y.clip(-4, 4)
    mean = points.count @ reined / n
    variance = max(points.count @ (reined - mean) ** 2 / n, 1e-12)
    share = np.maximum(points.count - points.own, 1) / n  # of the rows left out
    means = mean - (reined - mean) * share / (1 - share)
    variances = (variance - share * (reined - mean) ** 2 / (1 - share)) / (1 - share)
    sds = np.sqrt(np.maximum(variances, variance / 4))
    scores = 2 * Gaussian().pdf((points.y - means) / sds) / sds - 1 / (2 * np.sqrt(np.pi) * sds)
    return (float(mean), float(np.sqrt(variance))), float(points.stake @ scores / n)


@dataclass(frozen=True)
class _Part:
    """A term of the blend, with bandwidths in the trend's variables."""

    version: Detrended
    log_weight: float
    a: float
    b: float
    normal_mean: float | None = None

    def term(self, data: Sample, kernel: ConditionalKernel) -> Term:
        trend = self.version.trend
        if self.normal_mean is not None:  # a normal density is one bump, the same at every x
            x, y = np.array([0.0, 1.0]), np.full(2, self.normal_mean)
        else:
            x, location, scale = trend(data.x)
            y = (data.y - location) / scale
        estimator = Estimator(
            np.array([x, y]).T,
            np.ones(len(x)),
            [kernel] * 2,
            np.array([self.a, self.b]) / kernel.sd,
        )
        return Term(estimator, trend, float(np.exp(self.log_weight)))


def _weighted(scores: list[_Scores], with_normal: bool) -> list[_Part]:
    """A trend's kernel candidates merge into one term, at their mean bandwidths."""
    best = max(max(one.best, one.normal_score if with_normal else -np.inf) for one in scores)
    sharpness, parts = scores[0].n / (_TEMPERATURE * abs(best)), []
    for one in scores:
        weights = np.exp(sharpness * (one.values - one.best))
        a = weights.sum() / (weights.sum(axis=1) @ (1 / one.a))
        b = np.exp(weights.sum(axis=0) @ np.log(one.b) / weights.sum())
        log_weight = sharpness * one.best + np.log(weights.sum())
        own = [_Part(one.version, log_weight, a * one.shrink, b * one.shrink)]
        if with_normal:
            (mean, sd), log_weight = one.normal, sharpness * one.normal_score
            own.append(_Part(one.version, log_weight + np.log(_NORMAL_PRIOR), _FLAT, sd, mean))
        # Two trends' scores differ by more noise than two bandwidths' do, so they count half.
        shift = np.log(one.version.prior) - np.logaddexp.reduce([p.log_weight for p in own]) / 2
        parts += [replace(part, log_weight=part.log_weight + shift) for part in own]
    return parts


def _shares(parts: list[_Part]) -> list[_Part]:
    """With weights that sum to 1, heaviest first."""
    total = float(np.logaddexp.reduce([part.log_weight for part in parts]))
    scaled = (replace(part, log_weight=part.log_weight - total) for part in parts)
    return sorted(scaled, key=lambda part: -part.log_weight)


def _in_words(parts: list[_Part]) -> str:
    def listed(words: list[str]) -> str:
        shares = dict.fromkeys(words, 0.0)
        for word, part in zip(words, parts, strict=True):
            shares[word] += np.exp(part.log_weight)
        if len(shares) == 1:
            return words[0]
        return " or ".join(f"{word} ({share:.0%})" for word, share in shares.items())

    removed = listed([part.version.removed for part in parts])
    shapes = listed(["a kernel" if p.normal_mean is None else "a normal law" for p in parts])
    return f"auto, which takes out {removed} and fits the rest by {shapes}"


def _selection(parts: list[_Part], method: str, kernel: ConditionalKernel) -> Selection:
    """The kernel terms' typical bandwidths, in the data's units."""
    parts = _shares([part for part in parts if part.normal_mean is None])
    leader, weights = parts[0].version, np.exp([part.log_weight for part in parts])
    x_unit = np.median(np.diff(leader.trend.knots) / np.diff(leader.trend.position)) / kernel.sd
    a = 1 / (weights @ [1 / part.a for part in parts])
    b = np.exp(weights @ np.log([part.b * part.version.typical_scale for part in parts]))
    surface = partial(_surface, leader, a, b, x_unit, kernel.sd)
    return Selection(float(a * x_unit), float(b / kernel.sd), method, surface)


def _surface(
    version: Detrended, a: float, b: float, a_unit: float, kernel_sd: float
) -> CriterionGrid:
    """The LSCV of the leading trend's kernel candidates, in the data's units."""
    scale = version.typical_scale
    a_axis, b_axis = np.geomspace(min(a / 4, 0.1), 3 * a, 14), b * np.geomspace(0.3, 3.3, 14)
    criterion = Criterion("lscv", version.points.thinned(_MOST_ROWS), [Gaussian()] * 2)
    values = criterion.grid([a_axis, b_axis / scale], Effort.SCAN)
    title = f"LSCV with {version.removed} taken out"
    return CriterionGrid(title, a_axis * a_unit, b_axis / kernel_sd, values)
