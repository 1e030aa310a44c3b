"""The scales on which y may be smoothed: itself, a root, a logarithm or a logit."""

from dataclasses import dataclass

import numpy as np

from kcde_cli.arrays import Floats

_OFFSET = 0.02  # a scale's origin lies beyond the bound by this quantile of the distances from it
_CURVED = 1.5  # with a smaller ratio of the distances from a bound, all the scales are alike
_NEAR = 0.25  # of the way between two bounds: if no row is nearer to one, a logit adds nothing


@dataclass(frozen=True)
class PowerScale:
    """A Box–Cox power of (y − origin) / unit. A negative unit measures down from an upper bound.

    Beyond one unit, which is past all the data, it goes on as a straight line. So neither a far
    tail nor an extrapolated trend grows exponentially.
    """

    name: str = "its own scale"
    power: float = 1.0
    origin: float = 0.0
    unit: float = 1.0

    @property
    def curved(self) -> bool:
        return self.power != 1

    def forward(self, y: Floats) -> tuple[Floats, Floats]:
        """The scale's value, and its slope."""
        if not self.curved:
            return y, np.ones(len(y))
        distance = (y - self.origin) / self.unit
        near = distance.clip(1e-300, 1)
        curved = (near**self.power - 1) / self.power if self.power else np.log(near)
        value = np.sign(self.unit) * (curved + np.maximum(distance - 1, 0))
        return value, near ** (self.power - 1) / abs(self.unit)

    def inverse(self, value: Floats) -> Floats:
        """The y at which the scale has this value."""
        if not self.curved:
            return value
        value = value * np.sign(self.unit)
        curved = np.minimum(value, 0)
        power = self.power
        near = np.maximum(1 + power * curved, 0) ** (1 / power) if power else np.exp(curved)
        return np.asarray(self.origin + self.unit * (near + value - curved))


@dataclass(frozen=True)
class LogitScale:
    """log((y − low) / (high − y)), with the methods of `PowerScale`."""

    low: float
    high: float
    name: str = "a logit scale"
    curved: bool = True

    def forward(self, y: Floats) -> tuple[Floats, Floats]:
        above, below = y - self.low, self.high - y
        return np.log(above / below), 1 / above + 1 / below

    def inverse(self, value: Floats) -> Floats:
        return np.asarray(self.low + (self.high - self.low) * (1 + np.tanh(value / 2)) / 2)


Scale = PowerScale | LogitScale


def scales_for(y: Floats, bounds: tuple[float, float], least_offset: float) -> list[Scale]:
    """y itself, and the scales that stretch it near the bounds that it comes close to."""
    scales: list[Scale] = [PowerScale()]
    origins = []
    for bound, side in zip(bounds, (1, -1), strict=True):
        if np.isfinite(bound):
            distances = side * (y - bound)
            offset = max(np.quantile(distances[distances > 0], _OFFSET), least_offset)
            origins.append(bound - side * offset)
    nearest = np.array([y.min() - bounds[0], bounds[1] - y.max()])
    if len(origins) == 2 and (nearest < _NEAR * (bounds[1] - bounds[0])).all():
        scales.append(LogitScale(origins[0], origins[1]))
    if origins:
        origin = min(origins, key=lambda origin: abs(np.median(y) - origin))
        distances = y - origin
        farthest = distances[np.abs(distances).argmax()]
        if abs(farthest) > _CURVED * np.abs(distances).min():
            scales.append(PowerScale("a square-root scale", 0.5, origin, 2 * farthest))
            scales.append(PowerScale("a log scale", 0, origin, 2 * farthest))
    return scales
