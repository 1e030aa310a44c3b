"""The posterior of many bandwidths, for which a table would have too many nodes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kcde_cli.arrays import Floats, generator
from kcde_cli.conditional.priors import JointPrior
from kcde_cli.conditional.several.search import PILOT_ROWS, ProductTuning
from kcde_cli.numerics.descent import descend
from kcde_cli.numerics.importance import Approximation, WeightedDraws, importance_sample

_MOST_DRAWS = 4000
_STEP = 1e-5  # for the prior's slopes
# Of a bounded bandwidth's greatest: the search for the mode starts between these.
_LEAST_SHARE, _MOST_SHARE = 1e-4, 0.9
# Gains a row that end the search for a mode. That of all rows need only be well within the
# posterior of fewer.
_SETTLED, _SHIFT_SETTLED = 1e-7, 3e-6
_FARTHEST = 30.0  # a coordinate beyond this has no mass


@dataclass(frozen=True)
class ProductPosterior:
    """The likelihood (2.2) times the prior.

    Its coordinates are the log of each width, and the log-odds of each other bandwidth's share of
    its greatest. A width at which the prior is cut has a greatest too. Of many rows, it is the
    posterior of some, with its mode moved to that of all.
    """

    whole: ProductTuning
    prior: JointPrior

    @cached_property
    def tuning(self) -> ProductTuning:
        return self.whole.thinned(PILOT_ROWS)

    @property
    def notes(self) -> tuple[str, ...]:
        note = (
            f"the posterior is that of {PILOT_ROWS:,} of the rows, moved to the mode of them all, "
            "so its intervals are wider than all rows would give"
        )
        return (note,) * (self.tuning is not self.whole)

    def bandwidths(self, points: Floats) -> Floats:
        """From coordinates, along the last axis."""
        odds = np.exp(points.clip(-10 * _FARTHEST, 10 * _FARTHEST))
        return np.asarray(odds * self._unit / (1 + odds * self._bounded))

    def coordinates(self, h: Floats) -> Floats:
        """And back."""
        share = h / self._unit
        return np.asarray(np.log(share / (1 - share * self._bounded)))

    def on_all_rows(self, h: Floats) -> Floats:
        """From bandwidths of this posterior to those for the whole sample."""
        if self.tuning is self.whole:
            return h
        return self.bandwidths(self.coordinates(h) + self._shift)

    def energy(self, point: Floats, with_slopes: bool = True) -> tuple[float, Floats]:
        """Minus the log-density of the coordinates, and its slopes."""
        return self._energy(self.tuning, point, with_slopes)

    def value(self, point: Floats) -> float:
        """The energy alone."""
        return self.energy(point, with_slopes=False)[0]

    def draws(self, least_size: float) -> WeightedDraws:
        """Importance sampling, in the coordinates. The draws are the same at every call."""
        law = Approximation.about(self._mode, self.energy, self.value)
        return importance_sample(self.value, law, least_size, _MOST_DRAWS, generator(None))

    def log_density(
        self, h: Sequence[float], other: Callable[[Floats], float] | None = None
    ) -> float:
        """Of the bandwidths themselves: the posterior's, or from an `other` of the coordinates."""
        given = np.array(h)
        slopes = given * (1 - given / self._unit * self._bounded)  # ∂h / ∂ coordinate
        if slopes.min() <= 0:
            return -np.inf
        point = self.coordinates(given)
        return float((other(point) if other else -self.value(point)) - np.log(slopes).sum())

    def _energy(
        self, tuning: ProductTuning, point: Floats, with_slopes: bool
    ) -> tuple[float, Floats]:
        h, n = self.bandwidths(point), tuning.points.effective_size
        if np.abs(point).max() > _FARTHEST or (h < self._floors).any():
            return np.inf, 0 * point
        loss, slopes = tuning.loss(h, with_slopes)
        steps = _STEP * np.eye(len(h) + 1, len(h), -1)[: None if with_slopes else 1]
        near = self.bandwidths(point + steps)
        log_slopes = 1 - near / self._unit * self._bounded  # ∂ log h / ∂ coordinate
        log_prior = self.prior.log_density(np.log(near)) + np.log(log_slopes).sum(axis=1)
        if with_slopes:
            slopes = n * slopes * log_slopes[0] - (log_prior[1:] - log_prior[0]) / _STEP
        return float(n * loss - log_prior[0]), slopes

    @cached_property
    def _bounded(self) -> Floats:
        return np.where(self.whole.axes.widths, float(self.prior.is_cut), 1.0)

    @cached_property
    def _unit(self) -> Floats:
        axes = self.whole.axes
        of_widths = self.prior.ends if self.prior.is_cut else axes.spread
        return np.where(axes.widths, of_widths, axes.highest)

    @cached_property
    def _floors(self) -> Floats:
        """A rounded column keeps the least bandwidth that its resolution allows."""
        axes = self.tuning.axes
        return np.asarray(axes.lowest * axes.widths * (self.tuning.points.floors > 0))

    @cached_property
    def _mode(self) -> Floats:
        best, axes = self.tuning.optimum(roughly=True), self.tuning.axes
        least = _LEAST_SHARE * self._unit * ~axes.widths
        greatest = np.where(axes.widths, 2 * axes.spread, _MOST_SHARE * self._unit)
        return self._downhill(self.tuning, best.clip(least, greatest))

    @cached_property
    def _shift(self) -> Floats:
        start = self.whole.shrunk(self.bandwidths(self._mode), PILOT_ROWS)
        return self._downhill(self.whole, start) - self._mode

    def _downhill(self, tuning: ProductTuning, h: Floats) -> Floats:
        n, far = tuning.points.effective_size, np.full(len(h), _FARTHEST)

        def per_row(point: Floats) -> tuple[float, Floats]:
            value, slopes = self._energy(tuning, point, True)
            return value / n, slopes / n

        low = (
            self.coordinates(np.maximum(self._floors, self._unit * np.exp(-_FARTHEST))).clip(-far)
            + 1e-9
        )
        start = np.minimum(
            tuning.reaching(h), np.where(self._bounded, self._unit, np.inf) * (1 - _STEP)
        )
        tolerance = _SETTLED if tuning is self.tuning else _SHIFT_SETTLED
        return descend(per_row, self.coordinates(start), low, far, tolerance)[0]
