"""A density of one or two positive variables, tabulated where it has its mass.

The density may be dear to evaluate and may drop to zero abruptly. The table is what quadrature
integrates, and what a Markov chain reads at each step.
"""

import math
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from kcde_cli.arrays import Floats
from kcde_cli.numerics.chebyshev import Window
from kcde_cli.numerics.search import Limits, Loss

_DEPTH = 12.0  # the table ends where the log-density is this far under its peak
_TOLERANCE = 0.015  # share of the mass that the interpolant's highest degree may move
_FIRST_NODES, _MOST_NODES = 9, 33  # on an axis, at which a smooth density is computed
_TABLE_NODES = 161  # on an axis, to which it is then interpolated
_ENCLOSING_NODES = 7  # on an axis, while the extent of the mass is being found
# A rough density's nodes go evenly, by its mass, and by its steepness, in these proportions.
_SPACING = (1, 5, 4)


@dataclass(frozen=True)
class DensityTable:
    """Values at the nodes of a grid. The density is multilinear between them, and zero outside."""

    axes: list[Floats]
    density: Floats

    def summary(self, axis: int) -> tuple[float, float, Floats]:
        """One variable's mean, standard deviation and central 95% interval."""
        nodes, density = self.axes[axis], self.density
        if density.ndim == 2:
            density = np.asarray(np.trapezoid(density, self.axes[1 - axis], axis=1 - axis))
        density = density / np.trapezoid(density, nodes)
        mean = np.trapezoid(nodes * density, nodes)
        sd = np.sqrt(np.trapezoid((nodes - mean) ** 2 * density, nodes))
        cdf = np.append(0, np.cumsum(np.diff(nodes) * (density[1:] + density[:-1]) / 2))
        return float(mean), float(sd), np.interp([0.025, 0.975], cdf, nodes)

    def reader(self) -> Callable[[Sequence[float]], float]:
        """The log-density at one point. In plain Python, which beats NumPy on single numbers."""
        # One variable is read as two, with a density that is constant in the second.
        density = self.density if self.density.ndim == 2 else np.c_[self.density, self.density]
        us, rows = self.axes[0].tolist(), density.tolist()
        vs = self.axes[1].tolist() if len(self.axes) == 2 else [us[0], us[-1]]

        def log_density(point: Sequence[float]) -> float:
            u, v = point[0], point[-1]
            if not (us[0] <= u < us[-1] and vs[0] <= v < vs[-1]):
                return -math.inf
            i, j = bisect_right(us, u), bisect_right(vs, v)
            s, t = (us[i] - u) / (us[i] - us[i - 1]), (vs[j] - v) / (vs[j] - vs[j - 1])
            below, above = rows[i - 1], rows[i]
            value = s * (t * below[j - 1] + (1 - t) * below[j])
            value += (1 - s) * (t * above[j - 1] + (1 - t) * above[j])
            return math.log(value) if value > 0 else -math.inf

        return log_density


def tabulate(
    energy: Loss, start: Floats, half: Floats, bounds: Limits, nodes: int | None
) -> DensityTable:
    """Tabulate the density of one or two positive variables.

    Args:
        energy: minus the log-density of the variables' logs, up to a constant.
        start, half: a first guess at the centre and the half-width of the mass, in logs.
        bounds: the logs beyond which the density is taken as 0.
        nodes: for a density with kinks, the nodes on each axis. None for a smooth one, which is
            interpolated from far fewer.
    """
    low, high, axes, values = _enclose(energy, start, half, bounds)
    if nodes is None:
        window, values = _resolved(energy, Window(low, high, _FIRST_NODES))
        axes = list(np.linspace(low, high, _TABLE_NODES).T)
        values = window.interpolate(values, axes)
    else:
        for size in (nodes * 3 // 5, nodes):  # a first pass shows where the nodes are needed
            axes = [_respaced(axes, values, axis, size) for axis in range(len(axes))]
            values = energy(axes)
    logs = -values - sum(np.meshgrid(*axes, indexing="ij"))  # from the logs to the variables
    return DensityTable([np.exp(axis) for axis in axes], np.exp(logs - logs.max()))


def _resolved(energy: Loss, window: Window) -> tuple[Window, Floats]:
    """Double the nodes of the more doubtful axis until the interpolant can be trusted."""
    values = energy(window.axes())
    while True:
        sizes = enumerate(window.sizes)
        doubts = [_doubt(window, values, axis) * (size < _MOST_NODES) for axis, size in sizes]
        if sum(doubts) < _TOLERANCE:
            return window, values
        axis = int(np.argmax(doubts))
        finer = tuple(2 * n - 1 if i == axis else n for i, n in enumerate(window.sizes))
        window = Window(window.low, window.high, finer)  # a new node between every two
        new = [nodes[1::2] if i == axis else nodes for i, nodes in enumerate(window.axes())]
        values = np.insert(values, np.arange(1, values.shape[axis]), energy(new), axis)


def _doubt(window: Window, values: Floats, axis: int) -> float:
    """The share of the mass that moves if the interpolant loses its top degree on one axis."""
    axes = list(np.linspace(window.low, window.high, 41).T)
    energies = [window.interpolate(v, axes) for v in (values, window.coarsened(values, axis))]
    full, coarse = (np.exp(energy.min() - energy) for energy in energies)
    return float(np.abs(full / full.sum() - coarse / coarse.sum()).sum() / 2)


def _enclose(
    energy: Loss, start: Floats, half: Floats, bounds: Limits
) -> tuple[Floats, Floats, list[Floats], Floats]:
    """Grow and trim a grid until it holds the mass. Gives the ends of the mass, and the grid."""
    low, high = bounds.clip(start - half), bounds.clip(start + half)
    for _ in range(60):
        axes = list(np.linspace(low, high, _ENCLOSING_NODES).T)
        values, width = energy(axes), high - low
        ends = np.transpose([_ends(axes[axis], values, axis) for axis in range(len(axes))])
        new_low, new_high = bounds.clip(ends)
        grows = (new_low < low - 1e-9) | (new_high > high + 1e-9)
        if not grows.any() and (new_high - new_low > width / 2).all():
            break
        # A margin, so that the next grid is unlikely to have to grow again.
        margin = (new_high - new_low) / 12
        low, high = bounds.clip(new_low - margin), bounds.clip(new_high + margin)
    return new_low, new_high, axes, values


def _ends(nodes: Floats, values: Floats, axis: int) -> tuple[float, float]:
    """Where the density along one axis falls to its cut-off; beyond the nodes if it has yet to."""
    profile = np.moveaxis(values, axis, 0).reshape(len(nodes), -1).min(axis=1)
    # On this scale a normal density's flanks are straight, and the cut-off is 1.
    depth, step = np.sqrt((profile - profile.min()) / _DEPTH), nodes[1] - nodes[0]
    first, last = np.flatnonzero(depth <= 1)[[0, -1]]

    def steps_out(inside: int, outside: int) -> float:
        """How many steps past the last node inside the cut-off the mass is likely to go on."""
        if not 0 <= outside < len(nodes):
            return 3.0 if depth[inside] < 0.5 else 1.0
        if depth[outside] > 3:  # too steep to interpolate
            return 1.0
        return min(1.0, 0.15 + (1 - depth[inside]) / (depth[outside] - depth[inside]))

    below, above = steps_out(first, first - 1), steps_out(last, last + 1)
    return nodes[first] - step * below, nodes[last] + step * above


def _respaced(axes: Sequence[Floats], values: Floats, axis: int, size: int) -> Floats:
    """New nodes for one axis: many where the density is high or steep."""
    nodes = axes[axis]
    density = np.moveaxis(np.exp(values.min() - values), axis, 0).reshape(len(nodes), -1)
    across = np.gradient(axes[1 - axis]) if len(axes) == 2 else np.ones(1)
    mass = np.maximum(density[1:], density[:-1]) @ across * np.diff(nodes)
    change = np.abs(np.diff(density, axis=0)) @ across
    shares = [np.diff(nodes), np.sqrt(mass * np.diff(nodes)), change]
    need = sum(
        w * share / max(share.sum(), 1e-300) for w, share in zip(_SPACING, shares, strict=True)
    )
    cumulated = np.append(0, np.cumsum(need))
    return np.asarray(np.interp(np.linspace(0, cumulated[-1], size), cumulated, nodes))
