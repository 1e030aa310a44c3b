"""Polynomial interpolation of a smooth function on a window in one or two dimensions."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.polynomial.chebyshev import chebpts2, chebvander

from kcde_cli.arrays import Floats


@cache
def _to_coefficients(size: int) -> Floats:
    return np.asarray(np.linalg.inv(chebvander(chebpts2(size), size - 1)), dtype=float)


def _along_each_axis(matrices: Sequence[Floats], values: Floats) -> Floats:
    """Apply a matrix to each of the last axes. Leading axes, of values or matrices, are batches."""
    if len(matrices) == 1:
        return np.asarray((matrices[0] @ values[..., None])[..., 0])
    return np.asarray(matrices[0] @ values @ matrices[1].swapaxes(-1, -2))


@dataclass(frozen=True)
class Window:
    """A box with `size` Chebyshev nodes on each axis, ends included; or a size for each axis."""

    low: Floats
    high: Floats
    size: int | tuple[int, ...]

    @property
    def sizes(self) -> tuple[int, ...]:
        return self.size if isinstance(self.size, tuple) else (self.size,) * len(self.low)

    def axes(self) -> list[Floats]:
        return [self._from_unit(chebpts2(n)[:, None])[:, i] for i, n in enumerate(self.sizes)]

    def interpolate(self, values: Floats, axes: Sequence[Floats]) -> Floats:
        """From values at the nodes to values on the product of `axes`."""
        ends = zip(axes, self.low, self.high, strict=True)
        return self._at(values, [2 * (axis - low) / (high - low) - 1 for axis, low, high in ends])

    def coarsened(self, values: Floats, axis: int) -> Floats:
        """The interpolant less its highest degree on one axis: a yardstick for its error."""
        size = self.sizes[axis]
        keep = chebvander(chebpts2(size), size - 2) @ _to_coefficients(size)[:-1]
        return np.asarray((values.swapaxes(axis, -1) @ keep.T).swapaxes(axis, -1))

    def error(self, values: Floats) -> float:
        """An estimate of the interpolation error: the size of the highest coefficients."""
        coefficients = _along_each_axis([_to_coefficients(size) for size in self.sizes], values)
        last = [np.linalg.norm(coefficients.take(-1, axis)) for axis in range(values.ndim)]
        before = [np.linalg.norm(coefficients.take(-2, axis)) for axis in range(values.ndim)]
        # The one before guards against a last coefficient that is small by chance.
        return float(sum(last) + sum(before) / 4)

    def minima(self, values: Floats) -> tuple[Floats, Floats]:
        """Where each of a batch of interpolants is least (batch × axes), and its value there."""
        batch, dimension = len(values), len(self.low)
        best, half, steps = np.zeros((batch, dimension)), 1.0, np.linspace(-1, 1, 17)
        for _ in range(7):
            units = (best.T[:, :, None] + half * steps).clip(-1, 1)
            fine = self._at(values, list(units)).reshape(batch, -1)
            places = np.unravel_index(fine.argmin(axis=1), (len(steps),) * dimension)
            best = np.take_along_axis(units, np.array(places)[..., None], axis=2)[..., 0].T
            half /= 4
        return self._from_unit(best), fine.min(axis=1)

    def _from_unit(self, unit: Floats) -> Floats:
        return self.low + (self.high - self.low) * (unit + 1) / 2

    def _at(self, values: Floats, units: Sequence[Floats]) -> Floats:
        matrices = [
            np.cos(np.arccos(unit.clip(-1, 1))[..., None] * np.arange(n)) @ _to_coefficients(n)
            for unit, n in zip(units, self.sizes, strict=True)
        ]
        return _along_each_axis(matrices, values)
