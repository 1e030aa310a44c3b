"""The search for a bandwidth for each column, by following the criterion's slopes.

The criterion can have several valleys, which mostly differ in which columns they smooth away. So
the search starts from several points, and then from large changes to one column.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kcde_cli.arrays import Floats, Ints, evenly
from kcde_cli.conditional.atoms import AtomClasses, apart_from_atoms
from kcde_cli.conditional.criteria import TITLES, Name
from kcde_cli.conditional.plain import kernels_of
from kcde_cli.conditional.ranges import log_shrinkage
from kcde_cli.conditional.several.axes import Axes
from kcde_cli.conditional.several.criteria import ProductCriterion
from kcde_cli.data.leave_out import LeaveOut
from kcde_cli.data.sample import Sample
from kcde_cli.errors import InputError
from kcde_cli.kernels.base import TunableKernel
from kcde_cli.kernels.continuous import ConditionalKernel, Gaussian
from kcde_cli.numerics.descent import is_known
from kcde_cli.selection import CriterionGrid

PILOT_ROWS = 1500  # of more rows, so many find the valley, and all rows then find its floor
MOST_TARGETS = 4000  # rows that are predicted, each from all the others
_SCOUT_TARGETS = 250
_STARTS = [(1, 0.3), (0.5, 0.05), (3, 0.8)]  # the arguments of `Axes.start`
_MOST_TURNS, _MOST_ROUNDS = 10, 4  # changes of one column that are followed in a round; rounds
_SHARPER = 3
_HOPEFUL = 40  # over n: a turn that costs more than this at first is not followed
_NOISE = 3e-6  # of the criterion in single precision
_COARSELY, _ROUGHLY, _FINELY = 1e-5, 1e-6, 1e-9  # gains that end a descent
_WIDEN, _PACES = 1.25, [(1, 1), (1, 0.3), (0.3, 1)]  # of a compact kernel; its powers in y and x
_SHOWN = np.geomspace(1 / 3, 3, 13)

Found = tuple[Floats, float]  # bandwidths, and the loss there


def takes_slopes(data: Sample, common: bool) -> bool:
    """Whether a sample needs this search. The grids of `Tuning` are quicker where they serve."""
    if common and not data.one_number:
        raise InputError("a = b needs one x that holds numbers")
    return not data.one_number or (data.memory > 0 and not common and not data.lags_alone)


@dataclass(frozen=True)
class ProductTuning:
    """A sample's criterion, and the search for its least value. Atoms of y have no say in b."""

    name: Name
    data: Sample
    kernel: ConditionalKernel
    most_targets: int | None = None  # by default MOST_TARGETS

    @cached_property
    def points(self) -> LeaveOut:
        """The rows that choose b."""
        data = self._apart[0]
        # Ties in a discrete y are the data, and no fault of it.
        ties = not data.variables[-1].discrete
        return self._in_time(
            data.leave_out if ties else LeaveOut.one_by_one(data.values, data.weights), data
        )

    @cached_property
    def axes(self) -> Axes:
        return Axes(self.points.values, kernels_of(self.data, self.kernel), self.points.floors)

    def loss(self, h: Floats, with_slopes: bool = True) -> tuple[float, Floats]:
        """The criterion and, if asked for, its slopes in the log bandwidths."""
        value, slopes = self._criterion(h, with_slopes)
        if self._classes:
            classes, criterion = self._classes
            more, more_slopes = criterion(np.append(h[:-1], classes.b), with_slopes)
            value += more / classes.share
            slopes[:-1] += more_slopes[:-1] / classes.share
        return value, slopes

    def value(self, h: Floats) -> float:
        """The criterion alone."""
        return self.loss(h, with_slopes=False)[0]

    def optimum(self, roughly: bool = False) -> Floats:
        """The bandwidths at which the criterion is least."""
        pilot = self.thinned(PILOT_ROWS)
        if pilot is not self:
            start = self.reaching(self.shrunk(pilot.optimum(roughly=True), PILOT_ROWS))
            return self._descend(start, _ROUGHLY)[0]
        starts = [self.axes.start(self.points.effective_size, *one) for one in _STARTS]
        if not self.kernel.has_edge:
            return self._best_valley(self._scouted(starts), _ROUGHLY if roughly else _FINELY)
        # Kinks make many small valleys. The Gaussian kernel has none, and shows where to look.
        smooth = replace(self, kernel=Gaussian()).optimum(roughly=True)
        smooth /= np.where(self.axes.widths, self.kernel.sd, 1)
        is_y = np.arange(len(smooth)) == len(smooth) - 1
        reaching = [self.reaching(smooth, np.where(is_y, *pace)) for pace in _PACES]
        if self.name == "likelihood":  # it has walls, which a start may never get round
            reaching.append(self.reaching(starts[0]))
        best = self._best_valley(list(np.unique(reaching, axis=0)), _ROUGHLY)
        return best if roughly else self.axes.walk(self.value, best, _ROUGHLY * self._unit)[0]

    def thinned(self, rows: int) -> "ProductTuning":
        """The same for at most so many rows, spread evenly over y."""
        if len(self.data.y) <= rows:
            return self
        kept = self.data.standard_order[evenly(len(self.data.y), rows)]
        return replace(self, data=self.data.subset(kept).evened())

    def shrunk(self, h: Floats, rows: int) -> Floats:
        """From the best bandwidths for fewer rows to a guess at those for all."""
        narrow = self.axes.widths & (h < self.axes.spread)
        return np.asarray(h * np.exp(narrow * log_shrinkage(rows, len(self.data.y), narrow.sum())))

    def reaching(self, h: Floats, paces: Floats | float = 1) -> Floats:
        """These bandwidths, each widened at its own pace until the likelihood is not zero."""
        h = self.axes.clip(h)
        while self.kernel.has_edge and self.value(h) == np.inf:
            wider = self.axes.clip(h * _WIDEN ** (paces * self.axes.widths))
            if (wider == h).all():
                break
            h = wider
        return h

    def surface(self, h: Floats) -> CriterionGrid | tuple[CriterionGrid, ...]:
        """The criterion around the bandwidths: over both of two, or else along each in turn."""
        axes, title = self.axes, TITLES[self.name]
        # A flat kernel or a category is shown over the range where its bandwidth matters.
        middle = np.where(axes.widths, np.minimum(h, axes.spread), 0)[:, None]
        ranges = np.where(
            middle, middle * _SHOWN, axes.highest[:, None] * np.linspace(0, 1, len(_SHOWN))
        )
        tried = [np.unique(row) for row in axes.clip(ranges.T).T]
        if self.data.one_number:
            values = [[self.value(np.array([a, b])) for b in tried[1]] for a in tried[0]]
            return CriterionGrid(title, tried[0], tried[1], np.array(values))
        return tuple(
            CriterionGrid(title, row, row, np.array([self.value(np.where(k, at, h)) for at in row]))
            for k, row in zip(np.eye(len(h), dtype=bool), tried, strict=True)
        )

    def described(self, method: str) -> str:
        """The method's name, with its departures from the textbook's."""
        points = self.points
        tied = points.steps[-1] or len(points) < len(self._apart[0].y)
        blocks = f", leaving out {points.memory} times on each side of a row" * bool(points.memory)
        some = f", at {MOST_TARGETS:,} of the rows" * (len(points) > MOST_TARGETS)
        return method + some + blocks + ", corrected for ties" * bool(tied)

    def _best_valley(self, starts: list[Floats], tolerance: float) -> Floats:
        rows = self.points.effective_size
        found: list[Found] = []
        for _ in range(1 + _MOST_ROUNDS):
            before = min((value for _, value in found), default=np.inf)
            for start in starts:
                found.append(self._descend(start, tolerance, [h for h, _ in found]))
            best, least = min(found, key=lambda one: one[1])
            if least > before - _NOISE:
                break
            turns = [(self.value(h) / self._unit, h) for h in self._turns(best)]
            turns = sorted(turns, key=lambda turn: turn[0])[:_MOST_TURNS]
            starts = [h for value, h in turns if value < least + _HOPEFUL / rows]
        return best

    def _scouted(self, starts: list[Floats]) -> list[Floats]:
        """Where the starts lead when few rows are predicted, which is a cheap way to get near."""
        if len(self.points) < 2 * _SCOUT_TARGETS:
            return starts
        scout, ends = replace(self, most_targets=_SCOUT_TARGETS), list[Floats]()
        for start in starts:
            ends.append(scout._descend(start, _COARSELY, ends)[0])
        places = [self.axes.place(end) for end in ends]
        return [end for k, end in enumerate(ends) if not is_known(places[k], places[:k])]

    def _turns(self, h: Floats) -> Iterator[Floats]:
        """The bandwidths with one x column smoothed away, brought back in, or made sharper."""
        axes, sharp = self.axes, self.axes.start(self.points.effective_size, 1, 0.05)
        away = np.where(axes.widths, h > axes.spread, h > axes.start(1, 1, 0.5))
        for k in np.eye(len(h), dtype=bool)[:-1]:
            for turned in [sharp] if away[k] else [axes.highest, h / _SHARPER]:
                yield self.reaching(np.where(k, turned, h), k * 1.0)

    def _descend(self, start: Floats, tolerance: float, known: Sequence[Floats] = ()) -> Found:
        noise = 0 if self.kernel.has_edge else _NOISE  # slopes say little across kinks
        best, value = self.axes.descend(self.loss, start, tolerance, self._unit, known, noise)
        return best, value / self._unit

    @cached_property
    def _unit(self) -> float:
        """LSCV is in the units of a density, and is about this large. A log-likelihood has none."""
        if self.name == "likelihood" or not self.axes.widths[-1]:
            return 1.0
        return float(1 / (2 * self.axes.spread[-1] * self.kernel.sd))

    def _on(self, points: LeaveOut, kernels: Sequence[TunableKernel]) -> ProductCriterion:
        most = self.most_targets or MOST_TARGETS
        return ProductCriterion(self.name, points, kernels, np.float32, most)

    def _in_time(self, points: LeaveOut, data: Sample) -> LeaveOut:
        return points if data.lags_alone else points.in_time(data.time, data.memory)

    @cached_property
    def _apart(self) -> tuple[Sample, Ints]:
        return apart_from_atoms(self.data)

    @cached_property
    def _criterion(self) -> ProductCriterion:
        return self._on(self.points, self.axes.kernels)

    @cached_property
    def _classes(self) -> tuple[AtomClasses, ProductCriterion] | None:
        if self._apart[0] is self.data:
            return None
        classes = AtomClasses.of(self.data, self._apart[1], self.kernel)
        points, kernels = (
            self._in_time(classes.points, self.data),
            [*self.axes.kernels[:-1], self.kernel],
        )
        return classes, self._on(points, kernels)
