"""Finding the least value of a criterion, for any kernel and any n."""

from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter

import numpy as np

from kcde_cli.arrays import Floats
from kcde_cli.conditional.criteria import EXACT_ROWS, Criterion, Effort, Name
from kcde_cli.conditional.ranges import Ranges
from kcde_cli.conditional.sums.pairs import FEW_ROWS
from kcde_cli.data.leave_out import LeaveOut
from kcde_cli.kernels.continuous import ConditionalKernel
from kcde_cli.numerics.search import Found, explore, finite_start, local_minima, polish, trace, zoom
from kcde_cli.selection import CriterionGrid

_RIDGE = 30.0  # the highest ridge between two optima that is crossed, in log-likelihood
_MANY_ROWS = 2**16  # valleys are told apart on at most this many


@dataclass(frozen=True)
class Tuning:
    """The search for one sample's bandwidths. Points are (log a, log b), or (log h,)."""

    name: Name
    x: Floats
    y: Floats
    kernel: ConditionalKernel
    common: bool = False

    @cached_property
    def criterion(self) -> Criterion:
        points = LeaveOut.with_ties(
            np.c_[_standardised(self.x), _standardised(self.y)], np.ones(len(self.x))
        )
        return Criterion(self.name, points, self.kernel)

    @cached_property
    def ranges(self) -> Ranges:
        return Ranges.of(self.x, self.y, self.kernel, self.common, self.criterion.points.floors)

    def optimum(self) -> Floats:
        loss, bounds = self.criterion.loss(), self.ranges.bounds
        if self._winding:
            return self._polished(self._traced(), 0.14)
        if self.kernel.smooth and self._rows <= FEW_ROWS:
            return self._polished(self._scanned(0.3 if self._rows < 60 else 0.45), 0.25)
        # On many rows, LSCV is all but smooth with any kernel.
        if self.kernel.smooth or (self.name == "lscv" and self._rows > EXACT_ROWS["lscv"]):
            return polish(loss, self.valley(), bounds)[0]
        if self._rows <= FEW_ROWS:
            found = self._scanned(0.07 if self._rows < 60 else 0.13)
        else:
            found = self._near(self._walked(), 0.7 if self.name == "lscv" else 1.2)
        size = 15 if self.criterion.cheap_grids else 9
        return zoom(loss, found, bounds, size, 2e-5 * self._unit(found[0].value))[0]

    def valley(self) -> Floats:
        """A point near the optimum."""
        return self._traced()[0].point if self._winding else self._first_valley()

    def _first_valley(self) -> Floats:
        if self._rows <= FEW_ROWS:
            return self._scanned(0.6 if self.kernel.smooth else 0.3)[0].point
        if self.kernel.smooth or self.name == "lscv":
            return self._walked()
        # The wall of zero likelihood has steps, in whose corners a walk along the axes stops.
        return self._near(self._walked(), 1.2)[0].point

    @property
    def _rows(self) -> int:
        return len(self.criterion.points.x)

    @property
    def _winding(self) -> bool:
        """Each isolated row favours the ratio a/b that suits one of its neighbours, so a smooth
        likelihood has several optima along one valley. Among very many rows they weigh nothing."""
        smooth_likelihood = self.kernel.smooth and self.name == "likelihood"
        return smooth_likelihood and not self.common and self._rows <= 2 * _MANY_ROWS

    def _traced(self) -> list[Found]:
        scan = self.criterion.loss(Effort.SCAN)
        return trace(scan, self._first_valley(), self.ranges.bounds, _RIDGE / self._rows)

    def _polished(self, found: list[Found], half: float) -> Floats:
        """The best of the minima that a finer grid could put first."""
        loss, bounds = self.criterion.loss(), self.ranges.bounds
        close = [spot.point for spot in found if spot.value - spot.rise / 4 <= found[0].value]
        return min((polish(loss, point, bounds, half) for point in close), key=itemgetter(1))[0]

    def _scanned(self, step: float) -> list[Found]:
        """The best local minima over the whole range."""
        axes = self.ranges.scan_axes(step)
        return local_minima(axes, self.criterion.loss(Effort.SCAN)(axes), 6)

    def _near(self, start: Floats, half: float) -> list[Found]:
        """The best local minima around a start."""
        loss, bounds = self.criterion.loss(), self.ranges.bounds
        axes = bounds.axes(start, half, 15)
        dear = self.name == "lscv" and self._rows > 600  # pair by pair, its cost is then cubic
        scan = self.criterion.loss(Effort.SCAN) if dear else loss
        return local_minima(axes, scan(axes), 6) or [finite_start(loss, start, bounds)]

    def _walked(self) -> Floats:
        """From the valley of fewer rows, carried over by the rate n^(−1/6)."""
        many = self._rows > 2 * _MANY_ROWS
        fewer = self._thinned(_MANY_ROWS if many else 100)
        start = fewer._first_valley() - np.log(len(self.x) / len(fewer.x)) / 6
        if many and self.kernel.smooth:
            return self.ranges.bounds.clip(start)
        scan, margin = self.criterion.loss(Effort.SCAN), 0.005 + 0.7 / np.sqrt(self._rows)
        return explore(scan, start, self.ranges.bounds, lambda best: margin * self._unit(best))

    def surface(self, best: Floats) -> CriterionGrid:
        """The criterion from a third of the bandwidths to three times them."""
        axes = self.ranges.bounds.axes(best, 1.1, 15)
        values = self.criterion.loss(Effort.SCAN)(axes)
        title = "LSCV" if self.name == "lscv" else "mean negative log-likelihood"
        return CriterionGrid(title, np.exp(axes[0]), np.exp(axes[-1]), values)

    def _unit(self, value: float) -> float:
        """LSCV has the units of a density; a log-likelihood has none."""
        return abs(value) if self.name == "lscv" else 1.0

    def _thinned(self, size: int) -> "Tuning":
        """Rows spread evenly over x, with the extremes of y so that neither is constant."""
        points = self.criterion.points
        ranks = np.linspace(0, len(self.x) - 1, size)
        rows = np.searchsorted(np.cumsum(points.count), ranks, side="right")
        if np.ptp(points.y[rows]) == 0:
            rows = np.append(rows, [points.y.argmin(), points.y.argmax()])
        return Tuning(self.name, points.x[rows], points.y[rows], self.kernel, self.common)


def _standardised(values: Floats) -> Floats:
    """Centred, and skewed to the right, so that a shift or a change of sign changes no step."""
    centred = values - np.median(values)
    return centred if centred.mean() >= 0 else -centred
