"""Minimising a function of one or two variables that is cheap on a grid and dear point by point.

A loss takes one sorted array for each variable and gives its values on their product. It may be
infinite. Every search is deterministic, and stays inside its bounds.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from kcde_cli.arrays import Floats
from kcde_cli.numerics.chebyshev import Window

Loss = Callable[[Sequence[Floats]], Floats]

_MAX_MOVES = 60


@dataclass(frozen=True)
class Bounds:
    low: Floats
    high: Floats

    def clip(self, point: Floats) -> Floats:
        return np.clip(point, self.low, self.high)

    def axes(self, centre: Floats, half: float | Floats, size: int) -> list[Floats]:
        """Even grids on centre ± half, cut to the bounds. An odd size includes the centre."""
        nodes = self.clip(centre + half * np.linspace(-1, 1, size)[:, None])
        return [np.unique(axis) for axis in nodes.T]

    def pressed(self, point: Floats, low: Floats, high: Floats) -> NDArray[np.bool_]:
        """The axes on which the point is at an edge of [low, high] with room beyond it."""
        below = (point <= low + 1e-9) & (low > self.low + 1e-9)
        return below | ((point >= high - 1e-9) & (high < self.high - 1e-9))


@dataclass(frozen=True)
class Found:
    """A node that no neighbour beats."""

    point: Floats
    value: float
    step: Floats  # the distance to its farther neighbour on each axis
    rise: float  # how much worse the worst finite neighbour is
    slope: float  # the same for the gentler side of the steeper axis, so ignoring jumps


def finite_start(loss: Loss, start: Floats, bounds: Bounds) -> Found:
    """The start or, if the loss is infinite there, the first point above it where it is not."""
    point = bounds.clip(start)
    while np.isinf(value := loss(list(point[:, None])).item()) and (point < bounds.high).any():
        point = bounds.clip(point + 0.3)
    return Found(point, value, np.full(len(point), 0.3), 0.0, np.inf)


def local_minima(axes: Sequence[Floats], values: Floats, most: int) -> list[Found]:
    """The best few finite local minima on a grid, best first."""
    patches = sliding_window_view(np.pad(values, 1, mode="edge"), (3,) * values.ndim)
    lowest = patches.min(axis=tuple(range(values.ndim, 2 * values.ndim)))
    places = np.argwhere((values <= lowest) & np.isfinite(values))
    # A plateau counts once.
    _, distinct = np.unique(values[tuple(places.T)], return_index=True)
    found = []
    for place in map(tuple, places[distinct[:most]]):
        near = [axis[max(i - 1, 0) : i + 2] for axis, i in zip(axes, place, strict=True)]
        point = np.array([axis[i] for axis, i in zip(axes, place, strict=True)])
        step = np.array([np.diff(nodes).max(initial=0) for nodes in near])
        rises = patches[place] - values[place]
        lines = [rises] if rises.ndim == 1 else [rises[1], rises[:, 1]]
        sides = [line[(line > 0) & (line < np.inf)] for line in lines]
        slope = max((side.min() for side in sides if len(side)), default=np.inf)
        found.append(Found(point, values[place], step, rises[rises < np.inf].max(), slope))
    return found


def explore(loss: Loss, start: Floats, bounds: Bounds, margin: Callable[[float], float]) -> Floats:
    """Find the right valley, by walking along each axis until the loss is clearly worse.

    A walk goes on over flat or slightly rising ground, up to `margin(best value)`.
    """
    first = finite_start(loss, start, bounds)
    point, best = first.point, first.value
    for _ in range(4):
        origin = point
        for axis in range(len(point)):
            for step in (-0.4, 0.4):
                reached, end = point[axis], (bounds.low if step < 0 else bounds.high)[axis]
                while reached != end:
                    line = np.clip(reached + step * np.arange(1, 5), *sorted((reached, end)))
                    axes = list(point[:, None])
                    axes[axis], reached = np.unique(line), line[-1]
                    values = loss(axes).ravel()
                    if values.min() < best:
                        best, point = values.min(), point.copy()
                        point[axis] = axes[axis][values.argmin()]
                    if values[0 if step < 0 else -1] > best + margin(best):
                        break
                    step *= 2 if step > 0 else 1
        if np.abs(point - origin).max() < 0.5:
            break
    return point


def trace(loss: Loss, start: Floats, bounds: Bounds, margin: float) -> list[Found]:
    """The low points of a smooth valley that winds along the first axis, best first.

    The floor is followed both ways, until it is `margin` above its lowest point.
    """
    floor: dict[float, tuple[float, float]] = {}  # along → the least value across, and where
    for step, end in ((-0.25, bounds.low[0]), (0.25, bounds.high[0])):
        along, across = start[0] - step / 2, start[1]
        for _ in range(_MAX_MOVES):
            line = np.unique(np.clip(along + step * np.arange(1, 5), bounds.low[0], bounds.high[0]))
            low, high = (bounds.clip(np.array([along, across + side]))[1:] for side in (-0.6, 0.6))
            window = Window(low, high, 6)
            places, values = window.minima(loss([line, *window.axes()]))
            if abs((nearest := places[-1 if step < 0 else 0, 0]) - across) > 0.45:
                across = nearest  # the window was beside the floor
                continue
            floor.update(zip(line, zip(values, places[:, 0], strict=True), strict=True))
            along = line[0 if step < 0 else -1]
            value, across = floor[along]
            if along == end or value > min(floor.values())[0] + margin:
                break
            step *= 1.5 if abs(along - start[0]) > 1.5 else 1
    nodes = np.array(sorted(floor))
    lows = local_minima([nodes], np.array([floor[node][0] for node in nodes]), 3)
    return [replace(low, point=np.append(low.point, floor[low.point[0]][1])) for low in lows]


def polish(loss: Loss, start: Floats, bounds: Bounds, half: float = 0.25) -> tuple[Floats, float]:
    """Go to the nearest minimum of a smooth loss, through interpolants on a moving window."""
    point, halves, previous = bounds.clip(start), np.full(len(start), half), np.inf
    for _ in range(_MAX_MOVES):
        window = Window(bounds.clip(point - halves), bounds.clip(point + halves), 6)
        points, values = window.minima(loss(window.axes())[None])
        moved, point = np.abs(points[0] - point), points[0]
        inside = not bounds.pressed(point, window.low, window.high).any()
        # On flat ground, rounding errors alone would keep the window moving.
        if (halves == half).all() and (inside or values[0] > previous - 1e-9 * abs(previous)):
            break
        previous = min(previous, values[0]) if (halves == half).all() else previous
        halves = np.where(moved > 0.99 * halves, np.minimum(2 * halves, 1.2), half)
    return point, float(values[0])


def zoom(
    loss: Loss, candidates: list[Found], bounds: Bounds, size: int, tolerance: float
) -> tuple[Floats, float]:
    """Find the best of many local minima of a rough loss, by finer grids around the contenders.

    A contender is dropped once it trails the best by more than a finer grid is likely to gain.
    """
    most = 4
    for _ in range(_MAX_MOVES):
        best = candidates[0]
        candidates = [found for found in candidates if found.value <= best.value + found.rise / 2]
        # Beside a jump the rise never shrinks, but on a fine grid the other side tells enough.
        left = best.slope if best.step.max() < 5e-3 else max(best.slope, best.rise / 4)
        if left < tolerance or best.step.max() < 1e-6:
            break
        finer: list[Found] = []
        for found in candidates[:most]:
            axes = bounds.axes(found.point, 1.5 * found.step, size)
            low, high = np.array([(axis[0], axis[-1]) for axis in axes]).T
            for new in local_minima(axes, loss(axes), most):
                pressed = bounds.pressed(new.point, low, high)
                if pressed.any() and new.value < found.value - tolerance / 4:  # still moving
                    step = np.where(pressed, np.minimum(2 * found.step, 0.5), found.step)
                    new = replace(new, step=step, slope=np.inf)
                if not any((np.abs(new.point - old.point) < new.step).all() for old in finer):
                    finer.append(new)
        candidates = sorted(finer, key=lambda found: found.value) or [best]
        most = max(most - 1, 1)
    return candidates[0].point, candidates[0].value
