"""A law that is easy to draw from and close to a given density, and importance sampling with it.

Each variable is bent so that the density along its axis through the mode becomes standard normal.
That takes care of skewness and long tails. The bent variables are then taken as jointly normal.
Some draws come from a broad Student law instead, to find any mass that lies off the axes, as
it does for two variables that can stand in for each other.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kcde_cli.arrays import Floats
from kcde_cli.numerics.descent import Sloped

_SCORES = np.concatenate([[-60], np.linspace(-3.5, 3.5, 29), [60]])  # at which an axis is bent
_DEPTH = 4.2  # an axis is followed until the density has fallen as a normal one does at this score
_STRIDE, _MOST_STRIDES = 1.0, 30  # in that score, from one point of an axis to the next
_FIRST_STEP, _LEAST_STEP, _LONGEST_STEP = 0.1, 2e-3, 1.5
_NODES = 1000  # to which an axis is interpolated
_CURVATURES = (0.25, 4.0)  # the least and the greatest in any direction of the bent variables
_BROAD_SHARE, _FREEDOM = 0.2, 4  # of the draws come from a Student law with so many degrees
_BROADER = 2  # times the spread along the axes: that of the Student law, before it adapts
_ROUND = 100  # pairs of draws, after which the law is adapted


@dataclass(frozen=True, eq=False)
class _Ellipse:
    """The centre and the covariance of a normal or a Student law."""

    mean: Floats
    covariance: Floats

    def offsets(self, count: int, rng: np.random.Generator) -> Floats:
        return np.asarray(rng.standard_normal((count, len(self.mean))) @ self._root.T)

    def squares(self, points: Floats) -> Floats:
        """The points' squared Mahalanobis distances."""
        return np.asarray(np.square((points - self.mean) @ self._inverse_root.T).sum(axis=1))

    def adapted(self, points: Floats, weights: Floats) -> "_Ellipse":
        """Moved towards the weighted points, the more so the more they are worth."""
        size, d = 1 / (weights @ weights), len(self.mean)
        mean = self.mean + (weights @ points - self.mean) * size / (size + 5 * d)
        observed = (points - mean).T * weights @ (points - mean)
        trust = size / (size + 2 * d * d + 20)
        return _Ellipse(mean, trust * observed + (1 - trust) * self.covariance)

    @cached_property
    def log_size(self) -> float:
        return float(np.log(self._root.diagonal()).sum())

    @cached_property
    def _root(self) -> Floats:
        return np.asarray(np.linalg.cholesky(self.covariance))

    @cached_property
    def _inverse_root(self) -> Floats:
        return np.asarray(np.linalg.inv(self._root))


@dataclass(frozen=True, eq=False)
class Approximation:
    """A law of d variables.

    Attributes:
        knots: d × scores, each variable's value at each of the normal scores.
        normal: the law of the scores.
        broad: the Student law, of the variables themselves.
    """

    knots: Floats
    normal: _Ellipse
    broad: _Ellipse

    @staticmethod
    def about(mode: Floats, energy: Sloped, value: Callable[[Floats], float]) -> "Approximation":
        """From minus the log-density: `energy` with its slopes, and `value` without."""
        least, d = value(mode), len(mode)
        knots = np.array([_bent_axis(value, mode, least, axis) for axis in np.eye(d)])
        # How the slope in one variable changes with another tells how the two are correlated.
        below, above = _unbent(np.array([-np.ones(d), np.ones(d)]), knots)
        half, axes = (above - below) / 2, np.eye(d, dtype=bool)
        pairs = [[energy(np.where(axis, end, mode)) for end in (below, above)] for axis in axes]
        usable = [max(low[0], high[0]) < np.inf for low, high in pairs]
        changes = np.array([(high[1] - low[1]) * half / 2 for low, high in pairs])
        curvature = np.where(axes, 1, (changes + changes.T) / 2 * np.outer(usable, usable))
        sizes, directions = np.linalg.eigh(curvature)
        covariance = directions / sizes.clip(*_CURVATURES) @ directions.T
        broad = _Ellipse((above + below) / 2, _BROADER**2 * covariance * np.outer(half, half))
        return Approximation(knots, _Ellipse(np.zeros(d), covariance), broad)

    def draw(self, pairs: int, rng: np.random.Generator) -> Floats:
        """Twice so many draws. The second half mirrors the first, which steadies their mean."""
        near, signs = self.normal.offsets(pairs, rng), np.array([1, -1])[:, None, None]
        far = self.broad.offsets(pairs, rng) / np.sqrt(
            rng.chisquare(_FREEDOM, (pairs, 1)) / _FREEDOM
        )
        usual = _unbent(self.normal.mean + signs * near, self.knots)
        broad = rng.random((pairs, 1)) < _BROAD_SHARE
        return np.where(broad, self.broad.mean + signs * far, usual).reshape(2 * pairs, -1)

    def log_density(self, points: Floats) -> Floats:
        """At k × d points, up to a constant that depends on d alone."""
        (scores, slopes), half = self.scores(points), len(self.knots) / 2
        usual = np.log(slopes).sum(axis=1) - self.normal.squares(scores) / 2 - self.normal.log_size
        k = _FREEDOM / 2
        broad = math.lgamma(k + half) - math.lgamma(k) - half * math.log(k) - self.broad.log_size
        tail = (k + half) * np.log1p(self.broad.squares(points) / _FREEDOM)
        shares = math.log(1 - _BROAD_SHARE), math.log(_BROAD_SHARE)
        return np.asarray(np.logaddexp(shares[0] + usual, shares[1] + broad - tail))

    def scores(self, points: Floats) -> tuple[Floats, Floats]:
        """k × d each: the points' normal scores, and the slopes of those."""
        piece = (self.knots[:, 1:-1] <= points[..., None]).sum(axis=2)
        rows = np.arange(len(self.knots))
        slopes = self._slopes[rows, piece]
        return _SCORES[piece] + (points - self.knots[rows, piece]) * slopes, slopes

    def adapted(self, points: Floats, weights: Floats) -> "Approximation":
        """Moved towards the weighted points."""
        normal = self.normal.adapted(self.scores(points)[0], weights)
        return replace(self, normal=normal, broad=self.broad.adapted(points, weights))

    @cached_property
    def _slopes(self) -> Floats:
        return np.diff(_SCORES) / np.diff(self.knots)


def _unbent(scores: Floats, knots: Floats) -> Floats:
    """From normal scores to the variables, which lie along the last axis."""
    return np.stack([np.interp(scores[..., k], _SCORES, one) for k, one in enumerate(knots)], -1)


def _bent_axis(
    value: Callable[[Floats], float], mode: Floats, least: float, axis: Floats
) -> Floats:
    """One variable's value at each of the scores, from the density along its axis."""
    from scipy.special import ndtr

    # On this scale a normal density's flanks are straight, so few points are enough.
    depths = {0.0: 0.0}
    for side in (-1, 1):
        offset, step = 0.0, _FIRST_STEP
        for _ in range(_MOST_STRIDES):
            trial = offset + side * step
            rise = 2 * (value(mode + trial * axis) - least)
            depth = float(np.sign(rise) * np.sqrt(abs(rise)))
            change = abs(depth - depths[offset])
            if change > 3 * _STRIDE and step > _LEAST_STEP:  # too steep to interpolate
                step /= 4
                continue
            depths[offset := trial] = min(depth, 2 * _DEPTH)
            if depth > _DEPTH:
                break
            step = min(step * _STRIDE / max(change, _STRIDE / 3), _LONGEST_STEP)
    offsets = sorted(depths)
    nodes = np.interp(np.linspace(0, len(offsets) - 1, _NODES), range(len(offsets)), offsets)
    depth_at = np.interp(nodes, offsets, [depths[offset] for offset in offsets])
    energies = depth_at * np.abs(depth_at) / 2
    density = np.exp(energies.min() - energies)
    below = np.append(0, np.cumsum((density[1:] + density[:-1]) * np.diff(nodes)))
    inner = np.interp(ndtr(_SCORES[1:-1]), below / below[-1], nodes)
    # Beyond the last knots the bend goes on straight, and no steeper than on average.
    slopes = np.diff(inner) / np.diff(_SCORES[1:-1])
    ends = inner[[0, -1]] + np.maximum(slopes[[0, -1]], slopes.mean()) * (
        _SCORES[[0, -1]] - _SCORES[[1, -2]]
    )
    return np.asarray(mode @ axis + np.concatenate([ends[:1], inner, ends[1:]]))


@dataclass(frozen=True)
class WeightedDraws:
    """k × d points, their weights, which sum to 1, and the law that was last drawn from."""

    points: Floats
    weights: Floats
    law: Approximation

    @property
    def effective_size(self) -> float:
        return float(1 / (self.weights @ self.weights))


def importance_sample(
    value: Callable[[Floats], float],
    law: Approximation,
    least_size: float,
    most_draws: int,
    rng: np.random.Generator,
) -> WeightedDraws:
    """Draw in rounds, and adapt the law after each, until the draws are worth `least_size`.

    `value` is minus the log-density. Each draw is weighed against the mean of all rounds' laws,
    after Cornuet, Marin, Mira and Robert (2012).
    """
    laws: list[Approximation] = []
    points, energies, log_total = np.empty((0, len(law.knots))), np.empty(0), np.empty(0)
    while True:
        new = law.draw(_ROUND, rng)
        earlier = np.logaddexp.reduce(
            [np.full(len(new), -np.inf), *(one.log_density(new) for one in laws)]
        )
        laws.append(law)
        points, energies = (
            np.vstack([points, new]),
            np.append(energies, [value(one) for one in new]),
        )
        log_total = np.logaddexp(np.append(log_total, earlier), law.log_density(points))
        logs = -energies - log_total
        if logs.max() == -np.inf:  # every draw fell where the density is 0
            law = replace(law, normal=_Ellipse(law.normal.mean, law.normal.covariance / 4))
            continue
        weights = np.exp(logs - logs.max())
        weights /= weights.sum()
        law = law.adapted(points, weights)
        draws = WeightedDraws(points, weights, law)
        if draws.effective_size >= least_size or len(points) >= most_draws:
            return draws
