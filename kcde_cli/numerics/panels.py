"""Functions known at the Gauss–Legendre nodes of some panels: their values and integrals."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial import legendre

from kcde_cli.arrays import Floats, Ints

_ORDER = 8  # nodes in a panel
_NODES, _WEIGHTS = legendre.leggauss(_ORDER)
# Legendre coefficients × nodes: of the polynomial through those, and of its integral from −1.
_THROUGH = np.linalg.inv(legendre.legvander(_NODES, _ORDER - 1))
_INTEGRAL = legendre.legint(_THROUGH, lbnd=-1)


def gauss_rule(edges: Floats) -> tuple[Floats, Floats]:
    """The sorted nodes, and their weights, of the panels between sorted edges."""
    half = np.diff(edges)[:, None] / 2
    return (edges[:-1, None] + half * (1 + _NODES)).ravel(), (half * _WEIGHTS).ravel()


@dataclass(frozen=True, eq=False)
class PanelCurves:
    """Several functions, as curves × the nodes of `gauss_rule(edges)`. They are 0 outside."""

    edges: Floats
    heights: Floats

    def at(self, y: Floats, curves: Ints) -> Floats:
        """2 × k: each curve's value at its y, and its integral up to there."""
        inside = y.clip(self.edges[0], self.edges[-1])
        panel = np.searchsorted(self.edges[1:-1], inside)
        half = np.diff(self.edges)[panel] / 2
        basis = legendre.legvander((inside - self.edges[panel]) / half - 1, _ORDER)
        heights = self._by_panel[curves, panel]
        values = np.vecdot(basis[:, :-1] @ _THROUGH, heights) * (inside == y)
        within = half * np.vecdot(basis @ _INTEGRAL, heights) * (y > self.edges[0])
        return np.array([values, self.integrals[curves, panel] + within])

    @cached_property
    def integrals(self) -> Floats:
        """curves × edges: the integral up to each edge."""
        masses = self._by_panel @ _WEIGHTS * np.diff(self.edges) / 2
        return np.pad(np.cumsum(masses, axis=1), [(0, 0), (1, 0)])

    @cached_property
    def mirrored(self) -> "PanelCurves":
        """The same functions of −y."""
        return PanelCurves(-self.edges[::-1], self.heights[:, ::-1].copy())

    @property
    def _by_panel(self) -> Floats:
        return self.heights.reshape(len(self.heights), -1, _ORDER)
