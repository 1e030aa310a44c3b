"""Finding the least value of a criterion, for any kernel and any n."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kcde_cli.arrays import Floats
from kcde_cli.conditional.criteria import FEW_ROWS, Criterion, Effort, Name
from kcde_cli.conditional.kernels import ConditionalKernel
from kcde_cli.conditional.ranges import Ranges
from kcde_cli.conditional.selection import Surface
from kcde_cli.conditional.ties import Points
from kcde_cli.numerics.search import explore, finite_start, local_minima, polish, zoom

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
        points = Points.corrected(_standardised(self.x), _standardised(self.y))
        return Criterion(self.name, points, self.kernel)

    @cached_property
    def ranges(self) -> Ranges:
        return Ranges.of(self.x, self.y, self.kernel, self.common, self.criterion.points.floors)

    def optimum(self) -> Floats:
        criterion, bounds = self.criterion, self.ranges.bounds
        loss = criterion.loss()
        if len(criterion.points.x) <= FEW_ROWS:
            axes = self.ranges.scan_axes(0.45 if self.kernel.smooth else 0.13)
            found = local_minima(axes, criterion.loss(Effort.SCAN)(axes), 6)
            starts = [spot.point for spot in found if spot.value - spot.rise / 4 <= found[0].value]
        else:
            starts, found = [self.valley()], []
        if self.kernel.smooth:
            return min((polish(loss, start, bounds) for start in starts), key=lambda o: o[1])[0]
        if not criterion.is_exact(Effort.SEARCH) and self.name == "lscv":
            return polish(loss, starts[0], bounds)[0]
        found = found or [finite_start(loss, starts[0], bounds)]
        tolerance = 2e-5 * self._unit(found[0].value)
        return zoom(loss, found, bounds, 11, tolerance)[0]

    def valley(self) -> Floats:
        """A point near the optimum: from a scan of everything on few rows, then from walks."""
        rows, scan = len(self.criterion.points.x), self.criterion.loss(Effort.SCAN)
        if rows <= FEW_ROWS:
            axes = self.ranges.scan_axes(0.6)
            return local_minima(axes, scan(axes), 1)[0].point
        fewer = self._thinned(_MANY_ROWS if rows > 2 * _MANY_ROWS else 100)
        start = fewer.valley() - np.log(len(self.x) / len(fewer.x)) / 6
        if rows > 2 * _MANY_ROWS and self.kernel.smooth:
            return self.ranges.bounds.clip(start)
        margin = 0.005 + 0.7 / np.sqrt(rows)
        return explore(scan, start, self.ranges.bounds, lambda best: margin * self._unit(best))

    def surface(self, best: Floats) -> Surface:
        """The criterion from a third of the bandwidths to three times them."""
        axes = self.ranges.bounds.axes(best, 1.1, 15)
        values = self.criterion.loss(Effort.SCAN)(axes)
        title = "LSCV" if self.name == "lscv" else "mean negative log-likelihood"
        return Surface(title, np.exp(axes[0]), np.exp(axes[-1]), values)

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
