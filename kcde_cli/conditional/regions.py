"""Highest-density regions and modes, from the density on a grid that adapts to it at each x."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from kcde_cli.arrays import Floats, Mask
from kcde_cli.conditional.law import Law

_MOST_COUNTS = 3000  # are taken one by one; a wider law of counts is as good as continuous
_TAIL = 0.005  # of the mass, or of what a region leaves out, is not looked at on either side
_NEAR_BOUND = 0.1  # of a curve's length
_FAINT_ATOM = 0.1  # of what a region leaves out: a less likely atom would only clutter it
_FAINT_REST = 0.01  # where the atoms leave less probability, the density's peaks are no modes
_FIRST_NODES = 129
# A step is halved while it holds more than the first share of the mass, or while a straight line
# through the density misses its mass by more than the second share.
_MOST_MASS, _MOST_ERROR = 1 / 64, 1e-5
_MOST_HALVINGS = 45
# In shares of the highest peak: a mode's least height, and its least rise above its surroundings.
_HEIGHT, _PROMINENCE = 0.05, 0.01
_MASS = 0.02  # the least share of the mass under a mode's hill


@dataclass(frozen=True)
class Curve:
    """The density and its integral at one x."""

    y: Floats
    pdf: Floats
    cdf: Floats


def _curves(law: Law, x: Floats, tail: float) -> list[Curve]:
    """The curve of the law's density at each x, less a `tail` at either end."""
    ends, evaluate = _ends(law, x, tail), partial(law.density.evaluate, with_cdf=True)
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
    y, cdf = curve.y, curve.cdf
    # A faint tilt lets the threshold cut through the flat tops that a box kernel makes.
    pdf = curve.pdf * (1 - 1e-7 * np.abs(cdf - 0.5))
    # Each end is doubled with a density of 0, so that an interval can start at a bound.
    y, cdf, pdf = np.pad(y, 1, mode="edge"), np.pad(cdf, 1, mode="edge"), np.pad(pdf, 1)

    def cut(threshold: float) -> tuple[Floats, float]:
        left = np.flatnonzero(np.diff(pdf > threshold))
        before, after = pdf[left], pdf[left + 1]
        t = (threshold - before) / (after - before)
        share = t * (before + threshold) / (before + after)  # of the step's mass
        below = cdf[left] + share * (cdf[left + 1] - cdf[left])
        return y[left] + t * (y[left + 1] - y[left]), float(below[1::2].sum() - below[::2].sum())

    low, high = 0.0, float(pdf.max())
    for _ in range(100):
        ends, mass = cut((low + high) / 2)
        if abs(mass - level) < 1e-6 * min(level, 1 - level):
            return ends.reshape(-1, 2)
        low, high = ((low + high) / 2, high) if mass > level else (low, (low + high) / 2)
    return cut(low)[0].reshape(-1, 2)


def peaks(y: Floats, heights: Floats) -> Floats:
    """The local maxima of a curve, highest first, without the ripples that single rows make."""
    y, heights, top = np.pad(y, 1, mode="edge"), np.pad(heights, 1), heights.max()
    steps = np.diff(heights)
    changes = np.flatnonzero(np.abs(steps) > 1e-12 * top)
    turns = np.flatnonzero((steps[changes[:-1]] > 0) & (steps[changes[1:]] < 0))
    found = []
    for first, last in zip(changes[turns] + 1, changes[turns + 1], strict=True):
        height = heights[first]
        if height < _HEIGHT * top:
            continue
        # Of two equal peaks, the first counts as the higher.
        left = np.flatnonzero(heights[:first] >= height).max(initial=-1)
        right = last + 1 + np.flatnonzero(heights[last + 1 :] > height).min(initial=len(y))
        dip = max(heights[left + 1 : first + 1].min(), heights[last:right].min())
        # Its hill runs down to the lowest point before higher ground, on each side.
        start = left + 1 + heights[left + 1 : first + 1].argmin()
        stop = last + 1 + heights[last:right].argmin()
        mass = np.trapezoid(heights[start:stop], y[start:stop])
        if height - dip >= _PROMINENCE * top and mass >= _MASS * np.trapezoid(heights, y):
            place, flanks = (y[first] + y[last]) / 2, np.array([first - 1, last])
            if first == last and (widths := y[flanks + 1] - y[flanks]).all():
                # Where the slope, linear between the two flanks, is zero.
                slopes, at = steps[flanks] / widths, y[flanks] + widths / 2
                place = at[0] + slopes[0] / (slopes[0] - slopes[1]) * (at[1] - at[0])
            found.append((-height, place))
    return np.array([place for _, place in sorted(found)])


def regions(law: Law, level: float, x: Floats) -> list[Floats]:
    """At each x, the shortest set that holds `level`, as ordered intervals.

    An atom has no length, so the likelier atoms come first, as [v, v]. For a discrete y, the set
    has the fewest values, and consecutive counts are joined.
    """
    tail = (1 - level) * _TAIL
    if _is_listed(law, x, tail):
        return [
            _runs(v[_likeliest(p, level)], law.kind == "count") for v, p in _masses(law, x, tail)
        ]
    found = []
    for curve, shares in zip(_curves(law, x, tail), law.shares(x), strict=True):
        own = np.where(shares[:-1] >= _FAINT_ATOM * (1 - level), shares[:-1], 0)
        taken = _likeliest(own, level) & (own > 0)
        points, left = law.atoms[taken], (level - own[taken].sum()) / shares[-1]
        intervals = (
            highest_density(curve, min(left, 1 - 2 * tail)) if left > 0 else np.empty((0, 2))
        )
        ends = _recorded(law, intervals).ravel()
        within = (np.searchsorted(ends, points) % 2 == 1) & ~np.isin(points, ends)
        # An interval that holds an atom is cut in two there.
        found.append(np.sort(np.append(ends, points.repeat(2 + 2 * within))).reshape(-1, 2))
    return found


def modes(law: Law, x: Floats) -> list[Floats]:
    """At each x, the peaks of the density or of the counts' masses; or the likeliest level."""
    if law.kind == "category":
        return [values[p >= p.max() * (1 - 1e-9)] for values, p in _masses(law, x, _TAIL)]
    if _is_listed(law, x, _TAIL):
        return [peaks(values, p).round() for values, p in _masses(law, x, _TAIL)]
    pairs = zip(_curves(law, x, _TAIL), law.shares(x)[:, -1], strict=True)
    found = [peaks(c.y, c.pdf) if rest >= _FAINT_REST else np.empty(0) for c, rest in pairs]
    return [_recorded(law, one) for one in found]


def _is_listed(law: Law, x: Floats, tail: float) -> bool:
    """Whether y has few enough values to take them one by one."""
    if law.density is None or law.kind != "count":
        return law.density is None
    return bool(np.diff(_ends(law, x, tail)).max() <= _MOST_COUNTS)


def _recorded(law: Law, values: Floats) -> Floats:
    """Values of the density's variable, as values of y."""
    return np.floor(values + 0.5).clip(*law.bounds) if law.kind == "count" else values


def _ends(law: Law, x: Floats, tail: float) -> Floats:
    """k × 2: where the density leaves a `tail` out, or its bounds if those are hardly farther."""
    p = np.tile([tail, 1 - tail], len(x))
    ends = law.density_quantile(p, x.repeat(2, axis=0)).reshape(-1, 2)
    near = np.abs(ends - law.density.bounds) < _NEAR_BOUND * np.diff(ends)
    return np.where(near, law.density.bounds, ends)


def _masses(law: Law, x: Floats, tail: float) -> Iterator[tuple[Floats, Floats]]:
    """At each x, the values of a discrete y, less its far tails, and their probabilities."""
    if law.density is None:
        yield from ((law.atoms, shares[:-1]) for shares in law.shares(x))
        return
    for at, (low, high) in zip(x, _recorded(law, _ends(law, x, tail)), strict=True):
        values = np.union1d(np.arange(low, high + 1), law.atoms) + 0.0
        yield values, law.pmf(values, np.tile(at, (len(values), 1)))


def _likeliest(masses: Floats, level: float) -> Mask:
    """The fewest entries whose masses reach `level`, or all if they do not."""
    order, taken = np.argsort(-masses, kind="stable"), np.zeros(len(masses), dtype=bool)
    taken[order[: np.searchsorted(np.cumsum(masses[order]), level - 1e-12) + 1]] = True
    return taken


def _runs(values: Floats, joined: bool) -> Floats:
    """Sorted values as intervals."""
    breaks = np.diff(values) > (1 if joined else 0)
    return np.column_stack([values[np.append(True, breaks)], values[np.append(breaks, True)]])
