"""Adaptive integration over the whole line, for functions that are costly but take many points."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kcde_cli.arrays import Floats
from kcde_cli.errors import InputError

# Lobatto's rule on [0, 1]. It has nodes at both ends, so no jump can hide beside an edge.
_POINTS = 8
_LEGENDRE = np.polynomial.Legendre.basis(_POINTS - 1)
_NODES = (1 + np.r_[-1, _LEGENDRE.deriv().roots(), 1]) / 2
_WEIGHTS = 1 / (_POINTS * (_POINTS - 1) * _LEGENDRE(2 * _NODES - 1) ** 2)
_TAIL = 1  # spans of the edges. A squared density has nothing left beyond
_MOST_HALVINGS, _MOST_PANELS, _FINEST = 80, 100_000, 1e-14


class Rule(NamedTuple):
    """An integral, as a weighted sum over sorted nodes."""

    nodes: Floats
    weights: Floats


def edges_around(points: Floats, widths: Floats | float) -> Floats:
    """The ends of a panel about each point. Widths are rounded to powers of 2, so panels nest."""
    steps = 2 ** np.round(np.log2(widths))
    cells = np.floor(points / steps)
    return np.union1d(cells * steps, (cells + 1) * steps)


def integrate(
    function: Callable[[Floats], Floats], edges: Floats, tolerance: float = 2e-3
) -> tuple[float, Rule]:
    """The integral of a function ≥ 0, and a rule that serves for others like it."""
    total, panels = fitted_panels(function, edges, tolerance)
    nodes, back = np.unique(_nodes(panels).ravel(), return_inverse=True)
    weights = np.bincount(back, (np.diff(panels) * _WEIGHTS).ravel())
    return total, Rule(nodes, weights.astype(float))


def fitted_panels(
    function: Callable[[Floats], Floats], edges: Floats, tolerance: float
) -> tuple[float, Floats]:
    """The integral of a function ≥ 0, and the ends of panels on which it is smooth.

    A panel is halved until that changes nothing. The first ones, between the sorted `edges`, must
    be narrow enough to show every peak. Panels err independently, so each gets 1/√panels of the
    relative `tolerance`.
    """

    def areas(*batches: Floats) -> list[Floats]:
        panels = np.concatenate(batches)
        nodes, back = np.unique(_nodes(panels).ravel(), return_inverse=True)
        found = function(nodes)[back].reshape(-1, _POINTS) @ _WEIGHTS * np.diff(panels)[:, 0]
        return np.split(found, np.cumsum([len(batch) for batch in batches[:-1]]))

    far = 2 ** np.ceil(np.log2(_TAIL * np.ptp(edges)))
    edges = np.r_[edges[0] - far, edges, edges[-1] + far]
    panels = np.c_[edges[:-1], edges[1:]]
    whole, parts = areas(panels, _halves(panels))
    done, total = np.empty((0, 2)), 0.0
    for _ in range(_MOST_HALVINGS):
        count, finer = len(done) + len(panels), parts.reshape(-1, 2).sum(axis=1)
        rough = np.abs(finer - whole) > tolerance * (total + finer.sum()) / np.sqrt(count)
        done, total = np.r_[done, panels[~rough]], total + float(finer[~rough].sum())
        if not rough.any():
            return total, done
        panels, whole = _halves(panels[rough]), parts[rough.repeat(2)]
        if count > _MOST_PANELS or (np.diff(panels) < _FINEST * np.abs(panels)).any():
            break
        (parts,) = areas(_halves(panels))
    raise InputError(
        f"the squared density has no finite integral near y = {panels[whole.argmax(), 0]:.3g}, "
        "or is too steep there to find it: give the model a y_grid to sum the loss over"
    )


def _nodes(panels: Floats) -> Floats:
    return np.asarray(panels[:, :1] * (1 - _NODES) + panels[:, 1:] * _NODES)


def _halves(panels: Floats) -> Floats:
    middle = panels.mean(axis=1)
    return np.column_stack([panels[:, 0], middle, middle, panels[:, 1]]).reshape(-1, 2)
