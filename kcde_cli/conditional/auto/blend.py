"""The density that `auto` ends with: a weighted sum of terms, each cut to the bounds of y."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kcde_cli.arrays import Floats, Mask
from kcde_cli.conditional.auto.lattice import ScoreTable
from kcde_cli.conditional.auto.normal_scores import NormalScores
from kcde_cli.conditional.auto.scales import Scale
from kcde_cli.conditional.auto.trends import Trend
from kcde_cli.kernels.continuous import Gaussian
from kcde_cli.numerics.gauss_transform import slabs

_NORMAL = Gaussian()
_TAIL_SHARE = 2e-4  # of the mass is kept for values unlike any that were seen
_TAIL_SD = 2.0  # of asinh((y − centre) / width) in that part: a tail that no row is too far for
_MEAN_STEP = 0.051  # in the scores, between the nodes that give the mean
_LARGEST = 1e150  # its square still fits in a float


@dataclass(frozen=True)
class Standardiser:
    """The way from y to a normal score: a scale, then a trend, then a law of the residuals."""

    scale: Scale
    trend: Trend
    scores: NormalScores

    def forward(self, y: Floats, location: Floats, spread: Floats) -> tuple[Floats, Floats]:
        """The scores, and their slopes in y."""
        value, slope = self.scale.forward(y)
        z, z_slope = self.scores.forward((value - location) / spread)
        return z, z_slope * slope / spread

    def inverse(self, z: Floats, location: Floats, spread: Floats) -> Floats:
        """The y that has these scores."""
        return self.scale.inverse(location + spread * self.scores.inverse(z))

    def of_bounds(self, bounds: tuple[float, float], location: Floats, spread: Floats) -> Floats:
        """2 × points: the scores of the two bounds."""
        ends = (np.full(len(location), bound) for bound in bounds)
        return np.array(
            [e if np.isinf(e[0]) else self.forward(e, location, spread)[0] for e in ends]
        )


@dataclass(frozen=True)
class Term:
    """A table of the scores' density, with its weight in the blend.

    `knots` and `positions` make the broken line from x to the position that the table takes.
    """

    standardiser: Standardiser
    table: ScoreTable
    knots: Floats
    positions: Floats
    weight: float
    reach: tuple[float, float]  # the least and the greatest score that the mean counts


@dataclass(frozen=True)
class Blend:
    """A `law.Density`. Beside its terms, it has a very wide tail that does not depend on x.

    Attributes:
        terms: the heaviest first.
        bounds: those of y, which may be infinite.
        centre, width: a typical y, and a typical distance from it.
    """

    terms: tuple[Term, ...]
    bounds: tuple[float, float]
    centre: float
    width: float

    @staticmethod
    def around(terms: Sequence[Term], bounds: tuple[float, float], y: Floats) -> "Blend":
        """With the wide tail about these values of y."""
        centre = float(np.median(y))
        return Blend(tuple(terms), bounds, centre, float(np.abs(y - centre).mean()))

    def evaluate(self, y: Floats, x: Floats, with_cdf: bool = True) -> Floats:
        inside = self._inside(y)
        log_tail, below = self._tail(inside)
        values: Floats = self._terms(inside, x[:, 0]) + _TAIL_SHARE * np.array(
            [np.exp(log_tail), below]
        )
        values[0, inside != y] = 0
        return values

    def log_density(self, y: Floats, x: Floats) -> Floats:
        inside = self._inside(y)
        with np.errstate(divide="ignore"):
            terms = np.log(self._terms(inside, x[:, 0])[0])
        logs = np.logaddexp(terms, np.log(_TAIL_SHARE) + self._tail(inside)[0])
        return np.where(inside == y, logs, -np.inf)

    def survival(self, y: Floats, x: Floats) -> Floats:
        inside = self._inside(y)
        terms = 1 - _TAIL_SHARE - self._terms(inside, x[:, 0])[1]
        z, (low, high) = self._tail_scores(inside), self._tail_scores(np.array(self.bounds))
        tail = (_NORMAL.cdf(-z) - _NORMAL.cdf(-high)) / (_NORMAL.cdf(high) - _NORMAL.cdf(low))
        return np.asarray(np.where(terms > 1e-14, terms, 0) + _TAIL_SHARE * tail)

    def mean(self, x: Floats, whole: bool = False) -> Floats:
        """The mean of y or, if `whole`, of y rounded to a whole number.

        The farthest tails rest on no row, and could outweigh all else. So the wide tail is left
        out, and each term's scores count as no larger than its `reach`.
        """
        distinct, back = np.unique(x[:, 0], return_inverse=True)
        means = np.zeros(len(distinct))
        for term in self.terms:
            way, table = term.standardiser, term.table
            stride = max(int(_MEAN_STEP / table.nodes.step), 1)
            residuals = way.scores.inverse(table.nodes.values[::stride].clip(*term.reach))
            cdfs = np.ascontiguousarray(table.cdf[:, ::stride])
            position, location, spread, ends = self._at(term, distinct)
            low, high = table.evaluate(ends.clip(-1e3, 1e3), position)[1]
            line, onward = table.along.locate(position)
            for part in slabs(len(distinct), len(residuals)):
                ys = way.scale.inverse(location[part, None] + spread[part, None] * residuals)
                cdf = cdfs[line[part]]
                cdf += onward[part, None] * (cdfs[line[part] + 1] - cdf)
                cdf = cdf.clip(low[part, None], high[part, None])
                means[part] += term.weight * _mean(ys.clip(*self.bounds), cdf, whole)
        return means[back]

    def guess(self, p: Floats, x: Floats) -> tuple[Floats, Floats]:
        from scipy.special import ndtri

        way, (_, location, spread, _) = self.terms[0].standardiser, self._at(self.terms[0], x[:, 0])
        z = ndtri(p).clip(-3, 3) + np.array([[-0.25], [0], [0.25]])
        below, start, above = way.inverse(z, location, spread)
        return start.clip(*self.bounds), np.maximum(above - below, 1e-9 * self.width)

    def reaches(self, x: Floats) -> Mask:
        return np.ones(len(x), dtype=bool)

    def _inside(self, y: Floats) -> Floats:
        return y.clip(*self.bounds).clip(-_LARGEST, _LARGEST)

    def _at(self, term: Term, x: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """The position, the location, the spread, and the scores of the bounds."""
        way = term.standardiser
        location, spread = way.trend.at(x)
        ends = way.of_bounds(self.bounds, location, spread)
        return np.interp(x, term.knots, term.positions), location, spread, ends

    def _terms(self, y: Floats, x: Floats) -> Floats:
        """The terms' part of the density and of the CDF, for y within the bounds."""
        values = np.zeros((2, len(y)))
        for part in slabs(len(y), 8):
            distinct, back = np.unique(x[part], return_inverse=True)
            for term in self.terms:
                position, location, spread, ends = self._at(term, distinct)
                low, high = term.table.evaluate(ends.clip(-1e3, 1e3), position)[1]
                z, slope = term.standardiser.forward(y[part], location[back], spread[back])
                density, cdf = term.table.evaluate(z, position[back])
                share = ((1 - _TAIL_SHARE) * term.weight / (high - low))[back]
                values[:, part] += share * [density * slope, cdf - low[back]]
        return values

    def _tail_scores(self, y: Floats) -> Floats:
        return np.asarray(np.arcsinh((y - self.centre) / self.width) / _TAIL_SD)

    def _tail(self, y: Floats) -> tuple[Floats, Floats]:
        """The wide tail's log-density and CDF."""
        z, (low, high) = self._tail_scores(y), _NORMAL.cdf(self._tail_scores(np.array(self.bounds)))
        stretch = _TAIL_SD * np.hypot(y - self.centre, self.width) * (high - low)
        return _NORMAL.log_at_square(z * z, 1) - np.log(stretch), (_NORMAL.cdf(z) - low) / (
            high - low
        )


def _mean(ys: Floats, cdf: Floats, whole: bool) -> Floats:
    """From a CDF at nodes along the last axis, with y taken as even between them."""
    middles = (ys[..., 1:] + ys[..., :-1]) / 2
    if whole:  # the integral of round(y) − y is −(y − round(y))² / 2
        change = np.diff((ys - ys.round()) ** 2) / np.maximum(2 * np.diff(ys), 1e-300)
        middles -= change.clip(-0.5, 0.5)
    return np.asarray(np.vecdot(middles, np.diff(cdf)) / (cdf[..., -1] - cdf[..., 0]))
