"""The search for the least value of a loss in one or two variables. It has two steps.

1. `scan` lays a coarse grid, and extends it until the loss is clearly higher on every side.
2. `refine` looks closely at each low point of that grid, and keeps the best.

A loss takes one sorted array for each variable, and gives its values at all their combinations,
which costs far less than so many single points. It may be infinite. Nothing here is random.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from kcde_cli.arrays import Floats
from kcde_cli.numerics.chebyshev import Window

Loss = Callable[[Sequence[Floats]], Floats]

_STRIP = 2  # nodes that a scan adds to one side at a time
_SPANS = 4  # a step upwards is at least the grid's width over this
_MOST_DIPS = 6  # that are kept of one grid
_MOST_ROUNDS = 60  # a safeguard: searches end long before
_POLISH_NODES, _POLISH_HALF = 6, 0.25  # so many nodes on ± this give a smooth loss to about 1e-6
_CENTRAL = 0.75  # of that half: a minimum farther out is taken again from a window around it
_WIDEST_HALF = 1.2  # of a window that moves over flat ground
_AT_EDGE = 0.99  # of a window's half: a minimum so far out lies beyond it, so the window widens
_ROUNDING = 1e-9  # a smaller relative change in the loss is rounding error
_ZOOM_HALF = 1.5  # a finer grid spans this many steps of the last on each side
_SKETCH_STEP = 0.2  # a grid that refines steps above this can do with the sketch of the loss
_FLAT = 2e-5  # units: a zoom does not walk on for a smaller gain
_FINEST_STEP = 2e-4  # of a zoom beside a jump, where the rise never shrinks


@dataclass(frozen=True)
class Limits:
    """A range for each variable."""

    low: Floats
    high: Floats

    def clip(self, point: Floats) -> Floats:
        """The nearest point within the limits."""
        return np.clip(point, self.low, self.high)

    def axes(self, steps: Floats) -> list[Floats]:
        """Even nodes from end to end, about `steps` apart."""
        ends = zip(self.low, self.high, steps, strict=True)
        return [np.linspace(low, high, round((high - low) / step) + 1) for low, high, step in ends]

    def around(self, centre: Floats, half: float | Floats) -> "Limits":
        """The part of the ranges within `half` of a point."""
        return Limits(self.clip(centre - half), self.clip(centre + half))


@dataclass(frozen=True)
class Problem:
    """A loss, and what the search needs to know of it.

    Attributes:
        loss: the function to minimise.
        sketch: a quicker version of it, which need only tell its valleys apart.
        bounds: where the minimum must lie.
        relative: whether margins and tolerances are shares of the loss, and not amounts of it.
        zoom_nodes: for a loss with kinks or jumps, the nodes on a side of each finer grid. None
            for a smooth loss.
        tolerance: a zoom ends once it can gain less than this many units.
        rivals: how many low points of the scan are looked at closely, at most.
    """

    loss: Loss
    sketch: Loss
    bounds: Limits
    relative: bool = True
    zoom_nodes: int | None = None
    tolerance: float = 2e-5
    rivals: int = 4

    def unit(self, value: float) -> float:
        """What a margin or a tolerance of 1 amounts to, near this value of the loss."""
        return abs(value) if self.relative else 1.0


@dataclass(frozen=True)
class Dip:
    """A node of a grid that none of its neighbours beats."""

    point: Floats
    value: float
    step: Floats  # the distance to its farther neighbour on each axis
    rise: float  # how much higher the highest finite neighbour is
    vertex: Floats  # on each axis, the low point of the parabola through it and its neighbours


@dataclass(frozen=True)
class Landscape:
    """A loss on a grid."""

    axes: list[Floats]
    values: Floats

    def dips(self) -> list[Dip]:
        """The lowest few finite local minima, lowest first. A plateau counts once."""
        values, d = self.values, self.values.ndim
        patches = sliding_window_view(np.pad(values, 1, mode="edge"), (3,) * d)
        places = np.argwhere((values <= patches.min(tuple(range(d, 2 * d)))) & (values < np.inf))
        _, distinct = np.unique(values[tuple(places.T)], return_index=True)
        found = []
        for place in map(tuple, places[distinct[:_MOST_DIPS]]):
            nodes, rises = list(zip(self.axes, place, strict=True)), patches[place] - values[place]
            point = np.array([axis[i] for axis, i in nodes])
            step = np.array(
                [np.diff(axis[max(i - 1, 0) : i + 2]).max(initial=0) for axis, i in nodes]
            )
            below, _, above = np.transpose([rises] if d == 1 else [rises[:, 1], rises[1]])
            with np.errstate(invalid="ignore"):
                vertex = point + np.nan_to_num(step * (below - above) / (below + above) / 2)
            found.append(Dip(point, values[place], step, rises[rises < np.inf].max(), vertex))
        return found


def scan(problem: Problem, axes: list[Floats], steps: Floats, margins: Floats) -> Landscape:
    """Start from a grid, and extend each side that comes within a margin of the best value.

    There is a step and a margin, in the problem's units, for each axis.
    """
    axes, values, growing = list(axes), problem.sketch(axes), True
    while growing:
        growing = False
        for axis, upper in np.ndindex(len(axes), 2):
            side, best = -upper, values.min()  # the index of the first node, or of the last
            edge, node = values.take(side, axis).min(), axes[axis][side]
            low, high = problem.bounds.low[axis], problem.bounds.high[axis]
            # A likelihood is infinite only for want of reach, which smaller values cannot mend.
            promising = (
                edge <= best + margins[axis] * problem.unit(best) if best < np.inf else upper
            )
            if node == (high if upper else low) or not promising:
                continue
            # The loss flattens as a variable grows, so the steps upwards grow too.
            step = (
                max(float(steps[axis]), float(np.ptp(axes[axis])) / _SPANS)
                if upper
                else -steps[axis]
            )
            new = np.unique((node + step * np.arange(1.0, _STRIP + 1)).clip(low, high))
            strip = problem.sketch([*axes[:axis], new, *axes[axis + 1 :]])
            place = np.full(len(new), upper * len(axes[axis]))
            axes[axis] = np.insert(axes[axis], place, new)
            values, growing = np.insert(values, place, strip, axis), True
    return Landscape(axes, values)


def refine(problem: Problem, dips: list[Dip]) -> Floats:
    """The lowest point near any of the dips that could hold it."""
    if problem.zoom_nodes:
        return _zoom(problem, dips, problem.zoom_nodes)
    # Between nodes, a parabola falls at most a quarter of its rise below the lowest.
    polished = [_polish(problem, dip.vertex) for dip in _rivals(dips, 1 / 4)[: problem.rivals]]
    return min(polished, key=lambda found: found[1])[0]


def _rivals(dips: list[Dip], share: float) -> list[Dip]:
    """The lowest dip, and those that would beat it if they fell by a share of their rise."""
    hopeful = sorted(dips[1:], key=lambda dip: dip.value - share * dip.rise)
    return [dips[0], *(dip for dip in hopeful if dip.value - share * dip.rise <= dips[0].value)]


def _polish(problem: Problem, point: Floats) -> tuple[Floats, float]:
    """Go to the minimum of a polynomial through a small grid, and move the grid if need be."""
    halves, previous = np.full(len(point), _POLISH_HALF), np.inf
    for _ in range(_MOST_ROUNDS):
        point = problem.bounds.clip(point)
        box = problem.bounds.around(point, halves)
        window = Window(box.low, box.high, _POLISH_NODES)
        (found,), (value,) = window.minima(problem.loss(window.axes())[None])
        moved, point = np.abs(found - point) / halves, found
        if (halves == _POLISH_HALF).all():
            # On flat ground, rounding errors alone would keep the window moving.
            stalled = value > previous or np.isclose(value, previous, rtol=_ROUNDING, atol=0)
            if moved.max() < _CENTRAL or stalled:
                break
            previous = value
        halves = np.where(moved > _AT_EDGE, np.minimum(2 * halves, _WIDEST_HALF), _POLISH_HALF)
    return point, float(value)


def _zoom(problem: Problem, dips: list[Dip], nodes: int) -> Floats:
    """Lay a finer grid on each rival, again and again. Kinks hide more than a parabola does."""
    for round_number in range(_MOST_ROUNDS):
        loss = problem.sketch if dips[0].step.min() > _SKETCH_STEP else problem.loss
        finer: list[Dip] = []
        for dip in _rivals(dips, 1 / 2)[: max(problem.rivals - round_number, 1)]:
            offsets = _ZOOM_HALF * dip.step * np.linspace(-1, 1, nodes)[:, None]
            axes = [np.unique(axis) for axis in problem.bounds.clip(dip.point + offsets).T]
            for new in Landscape(axes, loss(axes)).dips():
                at_edge = np.isclose(abs(new.point - dip.point), offsets[-1]).any()
                if at_edge and new.value < dip.value - _FLAT * problem.unit(new.value):
                    new = replace(new, step=dip.step)  # still on its way, so no finer yet
                if not any((np.abs(new.point - old.point) < new.step).all() for old in finer):
                    finer.append(new)
        dips = sorted(finer, key=lambda dip: dip.value) or dips[:1]
        enough = problem.tolerance * problem.unit(dips[0].value)
        if dips[0].rise / 4 < enough or dips[0].step.max() < _FINEST_STEP:
            break
    return dips[0].point
