"""Sets up `numerics.search` for the criterion of one numeric x, at any kernel and size."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from kcde_cli.arrays import Floats
from kcde_cli.conditional.atoms import AtomClasses, apart_from_atoms
from kcde_cli.conditional.criteria import TITLES, Criterion, Name
from kcde_cli.conditional.ranges import Ranges, log_shrinkage
from kcde_cli.conditional.sums.choice import Effort
from kcde_cli.data.leave_out import LeaveOut
from kcde_cli.data.sample import Sample
from kcde_cli.errors import InputError
from kcde_cli.kernels.base import TunableKernel
from kcde_cli.kernels.continuous import ConditionalKernel
from kcde_cli.kernels.response import kernel_for
from kcde_cli.numerics import search
from kcde_cli.numerics.search import Landscape, Problem
from kcde_cli.selection import CriterionGrid

# Up to so many rows, the scan covers every likely bandwidth. On more, it starts around the best
# bandwidths of a pilot sample, and grows from there.
_FEW_ROWS, _PILOT_ROWS, _PILOT_SHARE = 256, 100, 0.025
_MOST_SCANNED = 100_000  # rows; so many show the right valley, and all rows then refine it
_STEPS = np.array([0.55, 0.4])  # of the scan, in log a and log b
# Few rows give narrow valleys, and a kernel's edge narrower ones. By (very few rows, has an edge):
_VERY_FEW_ROWS = 60
_FINER_STEP = {(False, False): 0.45, (True, False): 0.35, (False, True): 0.13, (True, True): 0.075}
_WINDING_STEPS = np.array([0.35, 0.2])
_FIRST_HALF = 1.5  # steps on each side of the pilot's bandwidths
# The scan crosses ridges of this height, plus 1/√n for noise. They lie mostly along a, where each
# pattern in the data has a valley of its own.
_RIDGE, _MARGINS = 0.005, np.array([0.8, 0.1])
# Up to _CHEAP_ROWS, a likelihood on A × B bandwidths takes time in proportion to A + B, and not to
# A × B. So its zoom can afford more nodes.
_ZOOM_NODES, _MORE_NODES, _CHEAP_ROWS = 9, 15, 3000
_SMOOTH_ROWS = 1200  # on more, the kinks of LSCV are too slight to matter
_SHOWN, _SHOWN_STEP = 1.1, 1.1 / 7  # the surface runs from a third of each bandwidth to three times


@dataclass(frozen=True)
class Tuning:
    """The search for one sample's bandwidths. Its points are their logs, or one log if `common`."""

    name: Name
    points: LeaveOut
    kernels: tuple[TunableKernel, ...]
    common: bool = False
    roughly: bool = False  # only a starting point is wanted of the scan
    atoms: AtomClasses | None = None

    @staticmethod
    def of(
        name: Name, data: Sample, kernel: ConditionalKernel, common: bool, roughly: bool = False
    ) -> "Tuning":
        """For a whole sample. Any atoms of y have a say in the bandwidth of x alone."""
        in_y = kernel_for(data.y, data.variables[-1], kernel)
        kernels = (kernel, in_y)
        if common and in_y.width_power != 1:
            raise InputError(
                "a = b has no meaning where b is no width, as for a count or a category"
            )
        if data.variables[-1].discrete:  # ties are then the data, and no fault of it
            return Tuning(
                name, LeaveOut.one_by_one(data.values, data.weights), kernels, False, roughly
            )
        rest, atom_of = apart_from_atoms(data)
        points = (_centred(rest) if in_y is kernel else rest).leave_out
        atoms = None if rest is data else AtomClasses.of(data, atom_of, kernel)
        return Tuning(name, points, kernels, common, roughly, atoms)

    @property
    def kernel(self) -> TunableKernel:
        return self.kernels[0]

    @cached_property
    def ranges(self) -> Ranges:
        return Ranges.of(self.points.values, self.kernels, self.common, self.points.floors)

    @cached_property
    def problem(self) -> Problem:
        lscv = self.name == "lscv"
        kinked = self.kernel.has_edge and not (lscv and len(self.points) > _SMOOTH_ROWS)
        cheap = not lscv and len(self.points) <= _CHEAP_ROWS
        return Problem(
            partial(self._loss, Effort.SEARCH),
            partial(self._loss, Effort.SCAN),
            self.ranges.bounds,
            # LSCV is in the units of a density, and a mean log-likelihood has none.
            relative=lscv,
            zoom_nodes=(_MORE_NODES if cheap else _ZOOM_NODES) if kinked else None,
            rivals=4 if len(self.points) <= _SMOOTH_ROWS else 2,
        )

    @cached_property
    def landscape(self) -> Landscape:
        """The criterion on a coarse grid that holds its best valleys."""
        rows, problem, d = len(self.points), self.problem, 2 - self.common
        steps = _STEPS[:d]
        if rows > _MOST_SCANNED:
            fewer, shift = self._thinned(_MOST_SCANNED // 2)
            return Landscape(
                [axis + shift for axis in fewer.landscape.axes], fewer.landscape.values
            )
        if rows <= _FEW_ROWS:
            if not self.roughly:
                steps = np.full(d, _FINER_STEP[rows < _VERY_FEW_ROWS, self.kernel.has_edge])
            if self.name == "likelihood" and not self.roughly:  # its valley is narrow, and winds
                steps = np.minimum(steps, _WINDING_STEPS[:d])
            return search.scan(problem, self.ranges.everywhere(steps), steps, 0 * steps)
        pilot, shift = self._thinned(int(np.clip(rows * _PILOT_SHARE, _PILOT_ROWS, _FEW_ROWS)))
        start = self.ranges.likely.clip(pilot.landscape.dips()[0].vertex + shift)
        first = problem.bounds.around(start, _FIRST_HALF * steps).axes(steps)
        return search.scan(problem, first, steps, _MARGINS[:d] * (_RIDGE + rows**-0.5))

    def optimum(self) -> Floats:
        """The log bandwidths at which the criterion is least."""
        return search.refine(self.problem, self.landscape.dips())

    def bandwidths(self, point: Floats) -> Floats:
        """From a point of the search to a bandwidth for each column."""
        return np.broadcast_to(np.exp(point), len(self.kernels))

    def surface(self, point: Floats) -> CriterionGrid:
        """The criterion around a point of the search, for a user to look at."""
        box = self.problem.bounds.around(point, _SHOWN)
        axes = box.axes(np.full(len(box.low), _SHOWN_STEP))
        values = self.problem.sketch(axes)
        return CriterionGrid(TITLES[self.name], np.exp(axes[0]), np.exp(axes[-1]), values)

    def described(self, method: str) -> str:
        """The method's name, with its departures from the textbook's."""
        tied = ", corrected for ties" if any(self.points.steps) else ""
        return method + (" with a = b" if self.common else "") + tied

    @cached_property
    def _criterion(self) -> Criterion:
        return Criterion(self.name, self.points, self.kernels)

    def _loss(self, effort: Effort, axes: Sequence[Floats]) -> Floats:
        values = self._criterion.in_logs(effort, axes)
        if self.atoms is None:
            return values
        extra = self._classes.grid([np.exp(axes[0]), np.array([self.atoms.b])], effort)
        extra /= self.atoms.share
        return values + (extra if len(axes) > 1 else extra[:, 0])

    @cached_property
    def _classes(self) -> Criterion:
        assert self.atoms is not None
        return Criterion(self.name, self.atoms.points, [self.kernel] * 2)

    def _thinned(self, size: int) -> tuple["Tuning", float]:
        """The search on rows spread evenly over x, and the shift from its optimum to this one's."""
        points, total = self.points, self.points.count.sum()
        rows = np.searchsorted(np.cumsum(points.count), np.linspace(0, total - 1, size), "right")
        if np.ptp(points.y[rows]) == 0:
            rows = np.union1d(rows, [points.y.argmin(), points.y.argmax()])
        repeats = any(points.steps) or not points.plain  # a heavy row is taken more than once
        leave_out = LeaveOut.with_ties if repeats else LeaveOut.one_by_one
        fewer = leave_out(points.values[rows], np.ones(len(rows)))
        return replace(self, points=fewer, roughly=True, atoms=None), log_shrinkage(
            size, total, len(self.kernels)
        )


def _centred(data: Sample) -> Sample:
    """Centred and turned to skew right, so that a column's origin and sign change nothing."""
    centred = data.values - np.median(data.values, axis=0)
    return replace(data, values=centred * np.where(centred.mean(axis=0) < 0, -1, 1))
