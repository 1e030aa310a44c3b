"""A density of one or two positive variables, tabulated where it has its mass.

The density may be dear to evaluate and may fall to zero at a wall. The table is what quadrature
integrates, and what a Markov chain reads at each step.
"""

import math
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from kcde_cli.arrays import Floats
from kcde_cli.numerics.chebyshev import Window
from kcde_cli.numerics.search import Bounds, Loss

_DEPTH = 13.0  # the table ends where the log-density is this far under its peak
_TOLERANCE = 0.02  # of a smooth log-density's interpolant, by a cautious estimate


@dataclass(frozen=True)
class Table:
    """Values at the nodes of a grid. The density is multilinear between them, and zero outside."""

    axes: list[Floats]
    density: Floats

    def marginal(self, axis: int) -> tuple[Floats, Floats]:
        """The nodes of one variable, and its normalised density there."""
        density = self.density
        if density.ndim == 2:
            density = np.trapezoid(density, self.axes[1 - axis], axis=1 - axis)
        return self.axes[axis], density / np.trapezoid(density, self.axes[axis])

    def summary(self, axis: int) -> tuple[float, float, Floats]:
        """One variable's mean, standard deviation and central 95% interval."""
        nodes, density = self.marginal(axis)
        mean = np.trapezoid(nodes * density, nodes)
        sd = np.sqrt(np.trapezoid((nodes - mean) ** 2 * density, nodes))
        cdf = np.append(0, np.cumsum(np.diff(nodes) * (density[1:] + density[:-1]) / 2))
        return float(mean), float(sd), np.interp([0.025, 0.975], cdf, nodes)

    def reader(self) -> Callable[[Sequence[float]], float]:
        """The log-density at one point. In plain Python, which beats NumPy on single numbers."""
        axes, flat = [axis.tolist() for axis in self.axes], self.density.ravel().tolist()

        def log_density(point: Sequence[float]) -> float:
            corners = [(0, 1.0)]
            for nodes, value in zip(axes, point, strict=True):
                i = bisect_right(nodes, value) - 1
                if not 0 <= i < len(nodes) - 1:
                    return -math.inf
                t = (value - nodes[i]) / (nodes[i + 1] - nodes[i])
                sides = ((i, 1 - t), (i + 1, t))
                corners = [(k * len(nodes) + j, w * v) for k, w in corners for j, v in sides]
            density = sum(flat[k] * weight for k, weight in corners)
            return math.log(density) if density > 0 else -math.inf

        return log_density


def tabulate(energy: Loss, start: Floats, half: float, bounds: Bounds, smooth: bool) -> Table:
    """Tabulate exp(−energy), the density of the variables' logs, from start ± half outwards."""
    window, values = _enclose(energy, start, half, bounds)
    if smooth:
        while window.error(values) > _TOLERANCE and window.size < 30:
            window = Window(window.low, window.high, window.size * 3 // 2)
            values = energy(window.axes())
        axes = list(np.linspace(window.low, window.high, 161).T)
        values = window.interpolate(values, axes)
    else:
        axes = window.axes()
        for size in (24, 40) if len(start) == 2 else (40, 100):
            axes = [_respaced(axes, values, axis, size) for axis in range(len(axes))]
            values = energy(axes)
    log_jacobian = sum(np.meshgrid(*axes, indexing="ij"))
    logs = -values - log_jacobian
    return Table([np.exp(axis) for axis in axes], np.exp(logs - logs.max()))


def _enclose(energy: Loss, start: Floats, half: float, bounds: Bounds) -> tuple[Window, Floats]:
    """Grow and trim a window until it just holds the mass."""
    low, high = bounds.clip(start - half), bounds.clip(start + half)
    for _ in range(60):
        window = Window(low.copy(), high.copy(), 8)
        values, settled = energy(window.axes()), True
        heavy = values <= values.min() + _DEPTH
        for axis, nodes in enumerate(window.axes()):
            used = np.flatnonzero(np.moveaxis(heavy, axis, 0).reshape(len(nodes), -1).any(axis=1))
            width = nodes[-1] - nodes[0]
            padded = np.concatenate([[nodes[0] - width / 2], nodes, [nodes[-1] + width / 2]])
            ends = padded[[used[0], used[-1] + 2]].clip(bounds.low[axis], bounds.high[axis])
            grows = ends[0] < nodes[0] - 1e-9 or ends[1] > nodes[-1] + 1e-9
            if grows or ends[1] - ends[0] < 0.6 * width:
                low[axis], high[axis], settled = *ends, False
        if settled:
            break
    return window, values


def _respaced(axes: Sequence[Floats], values: Floats, axis: int, size: int) -> Floats:
    """New nodes for one axis: many where the density is high or steep, as it is at a wall."""
    nodes = axes[axis]
    density = np.moveaxis(np.exp(values.min() - values), axis, 0).reshape(len(nodes), -1)
    across = np.gradient(axes[1 - axis]) if len(axes) == 2 else np.ones(1)
    mass = np.maximum(density[1:], density[:-1]) @ across * np.diff(nodes)
    change = np.abs(np.diff(density, axis=0)) @ across
    shares = [np.diff(nodes), np.sqrt(mass * np.diff(nodes)), change]
    need = sum(
        w * share / max(share.sum(), 1e-300) for w, share in zip((1, 5, 4), shares, strict=True)
    )
    cumulated = np.append(0, np.cumsum(need))
    return np.interp(np.linspace(0, cumulated[-1], size), cumulated, nodes)
