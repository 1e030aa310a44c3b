"""Highest-density regions and modes, from the density on a fine grid at each x."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from kcde_cli.arrays import Floats
from kcde_cli.conditional.mixture import Bumps, Mixture
from kcde_cli.kernels.continuous import ConditionalKernel

_STEPS = 10  # of the grid, in a standard deviation of the scaled kernel
# In shares of the highest peak: a mode's least height, and its least rise above its surroundings.
_HEIGHT, _PROMINENCE = 0.05, 0.01


@dataclass(frozen=True)
class Curve:
    """The density and its integral at one x. Empty where they are undefined."""

    y: Floats
    pdf: Floats
    cdf: Floats


UNDEFINED = Curve(np.empty(0), np.empty(0), np.empty(0))


def curves(
    mixture: Mixture, kernel: ConditionalKernel, x: Floats, level: float, with_cdf: bool
) -> Iterator[Curve]:
    """A curve for each x, on a grid that covers its highest `level` of the mass."""
    for start in range(0, len(x), 256):
        batch = x[start : start + 256]
        grids = [_grid(mixture.bumps(at), kernel, level) for at in batch]
        sizes = [len(grid) for grid in grids]
        values = mixture.evaluate(np.concatenate(grids), np.repeat(batch, sizes), with_cdf)
        for grid, part in zip(grids, np.split(values, np.cumsum(sizes)[:-1], axis=1), strict=True):
            yield Curve(grid, *part)


def _grid(terms: list[Bumps], kernel: ConditionalKernel, level: float) -> Floats:
    """Even steps around the heaviest bumps, which hold `level`, and nothing in the gaps."""
    narrowest = min(terms, key=lambda bumps: bumps.width)
    origin, step = narrowest.centres[narrowest.weights.argmax()], narrowest.width * kernel.sd
    reach = int(min(kernel.radius / kernel.sd, np.sqrt(-2 * np.log(1 - level)) + 2)) + 1
    pieces = []
    for bumps in terms:
        # Each term's cells are a power of two of the narrowest's, so that their nodes coincide.
        unit = step * 2 ** np.floor(np.log2(bumps.width / narrowest.width))
        cells, place = np.unique(np.floor((bumps.centres - origin) / unit), return_inverse=True)
        mass = np.bincount(place, bumps.weights)
        ordered = np.sort(mass)
        least = ordered[np.searchsorted(np.cumsum(ordered), (1 - level) * mass.sum())]
        cover = int(np.ceil(reach * bumps.width * kernel.sd / unit))
        covered = np.unique(cells[mass >= least, None] + np.arange(-cover, cover + 1))
        pieces.append((covered[:, None] * _STEPS + np.arange(_STEPS)).ravel() * (unit / step))
    return np.unique(origin + np.concatenate(pieces) * step / _STEPS)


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
