"""Highest-density regions and modes, from the density on a grid that adapts to it at each x."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from kcde_cli.arrays import Floats

_FIRST_NODES = 129
# A step is halved while it holds more than the first share of the mass, or while a straight line
# through the density misses its mass by more than the second share.
_MOST_MASS, _MOST_ERROR = 1 / 64, 1e-5
_MOST_HALVINGS = 45
# In shares of the highest peak: a mode's least height, and its least rise above its surroundings.
_HEIGHT, _PROMINENCE = 0.05, 0.01


@dataclass(frozen=True)
class Curve:
    """The density and its integral at one x. Empty where they are undefined."""

    y: Floats
    pdf: Floats
    cdf: Floats


UNDEFINED = Curve(np.empty(0), np.empty(0), np.empty(0))


def curves(evaluate: Callable[[Floats, Floats], Floats], x: Floats, ends: Floats) -> list[Curve]:
    """A curve for each x between its two `ends`. `evaluate(y, x)` gives the density and the CDF."""
    y = np.linspace(ends[:, 0], ends[:, 1], _FIRST_NODES, axis=1).ravel()
    owner = np.repeat(np.arange(len(x)), _FIRST_NODES)
    values = evaluate(y, x[owner])
    for _ in range(_MOST_HALVINGS):
        mass, line = np.diff(values[1]), np.diff(y) * (values[0, 1:] + values[0, :-1]) / 2
        coarse = (mass > _MOST_MASS) | (np.abs(mass - line) > _MOST_ERROR)
        left = np.flatnonzero(coarse & (np.diff(owner) == 0))
        if not len(left):
            break
        middles = (y[left] + y[left + 1]) / 2
        values = np.insert(values, left + 1, evaluate(middles, x[owner[left]]), axis=1)
        y, owner = np.insert(y, left + 1, middles), np.insert(owner, left + 1, owner[left])
    parts = np.split(np.vstack([y, values]), np.flatnonzero(np.diff(owner)) + 1, axis=1)
    return [Curve(*part) for part in parts]


def highest_density(curve: Curve, level: float) -> Floats:
    """k × 2: the ordered intervals where the density tops a threshold and that hold `level`."""
    if not len(curve.y):
        return np.empty((0, 2))
    y, cdf = curve.y, curve.cdf
    # A faint tilt lets the threshold cut through the flat tops that a box kernel makes.
    pdf = curve.pdf * (1 - 1e-7 * np.abs(cdf - 0.5))
    pdf[[0, -1]] = 0

    def cut(threshold: float) -> tuple[Floats, float]:
        left = np.flatnonzero(np.diff(pdf > threshold))
        before, after = pdf[left], pdf[left + 1]
        t = (threshold - before) / (after - before)
        share = t * (before + threshold) / (before + after)  # of the step's mass
        below = cdf[left] + share * (cdf[left + 1] - cdf[left])
        return y[left] + t * (y[left + 1] - y[left]), float(below[1::2].sum() - below[::2].sum())

    low, high = 0.0, float(pdf.max())
    for _ in range(52):
        ends, mass = cut((low + high) / 2)
        if abs(mass - level) < 1e-6 * min(level, 1 - level):
            return ends.reshape(-1, 2)
        low, high = ((low + high) / 2, high) if mass > level else (low, (low + high) / 2)
    return cut(low)[0].reshape(-1, 2)


def modes(curve: Curve) -> Floats:
    """The local maxima, highest first, without the ripples that single rows make."""
    y, pdf = curve.y, curve.pdf
    if not len(y):
        return np.empty(0)
    least = _PROMINENCE * pdf.max()
    steps = np.diff(pdf)
    changes = np.flatnonzero(np.abs(steps) > 1e-12 * pdf.max())
    turns = np.flatnonzero((steps[changes[:-1]] > 0) & (steps[changes[1:]] < 0))
    found = []
    for first, last in zip(changes[turns] + 1, changes[turns + 1], strict=True):
        height = pdf[first]
        if height < _HEIGHT * pdf.max():
            continue
        # Of two equal peaks, the first counts as the higher.
        left = np.flatnonzero(pdf[:first] >= height).max(initial=-1)
        right = last + 1 + np.flatnonzero(pdf[last + 1 :] > height).min(initial=len(y))
        if height - max(pdf[left + 1 : first + 1].min(), pdf[last:right].min()) >= least:
            # Where the slope, linear between the two flanks, is zero.
            flanks = np.array([first - 1, last])
            slopes, at = (
                steps[flanks] / (y[flanks + 1] - y[flanks]),
                (y[flanks] + y[flanks + 1]) / 2,
            )
            share = slopes[0] / (slopes[0] - slopes[1]) if first == last else 0.5
            found.append((-height, at[0] + share * (at[1] - at[0])))
    return np.array([mode for _, mode in sorted(found)])
