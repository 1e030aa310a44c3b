"""The coordinates in which the bandwidths of several columns are searched."""

from collections.abc import Callable, Sequence

import numpy as np

from kcde_cli.arrays import Floats
from kcde_cli.conditional.ranges import Ranges
from kcde_cli.kernels.base import TunableKernel
from kcde_cli.kernels.levels import LevelKernel
from kcde_cli.numerics.descent import Sloped, descend, is_known, walk

_WIDER = 100  # than one x's greatest bandwidth: many columns' small effects would add up
_FLAT = 2.0  # spreads: the search takes wider kernels by their precision, and not its logarithm
_SMALL_RATIO = 0.1  # over the number of levels: likewise for a category's smaller ratios
_SMALL_SHARE = 0.01  # and for the smaller bandwidths of a discrete y
_SDS = 3.3  # in the central 90% of a normal law
_LONGEST_FALL = 2.0  # in log b
_STALLED = 100  # tolerances: a descent that ends on a greater squared slope has stalled
_FIRST_SHARE = 0.2  # of the greatest bandwidth of a discrete y


class Axes:
    """The coordinates of the search. They are like logs, but end at h = 0 or ∞ with a slope.

    In a log bandwidth the criterion flattens towards such an end, and a search would only creep
    there. So each coordinate is log(r + a small number), where r is a width's precision 1/h², or
    a category's ratio of weights.

    Args:
        values: rows × columns, the last being y.
        kernels, floors: as for `Ranges.of`.
    """

    def __init__(
        self, values: Floats, kernels: Sequence[TunableKernel], floors: Floats | None = None
    ) -> None:
        self.kernels, ranges = kernels, Ranges.of(values, kernels, False, floors)
        self.widths = np.array([kernel.width_power == 1 for kernel in kernels])
        self._levelled = {k: one for k, one in enumerate(kernels) if isinstance(one, LevelKernel)}
        self.lowest = np.exp(ranges.bounds.low)
        self.highest = np.exp(ranges.bounds.high) * np.where(self.widths, _WIDER, 1)
        # For a width, the bandwidth whose kernel has the column's own spread. Else the greatest.
        self.spread = np.exp(ranges.likely.high) / np.where(self.widths, _SDS, 1)
        self._small = np.where(self.widths, (_FLAT * self.spread) ** -2, _SMALL_SHARE)
        if self.widths[-1]:  # the criterion never flattens in b, so that coordinate is a plain log
            self._small[-1] = self.highest[-1] ** -2
        for k, kernel in self._levelled.items():
            self._small[k] = _SMALL_RATIO / kernel.levels
        self._low, self._high = np.sort([self.place(self.lowest), self.place(self.highest)], axis=0)

    def start(self, rows: float, width: float = 1, ratio: float = 0.3) -> Floats:
        """The textbook rule's bandwidths times `width`, and the categories' at this ratio."""
        rate = rows ** (-1 / (4 + self.widths.sum()))
        h = self.spread * np.where(self.widths, width * rate, _FIRST_SHARE)
        for k, kernel in self._levelled.items():
            h[k] = kernel.at_ratio(ratio)
        return self.clip(h)

    def clip(self, h: Floats) -> Floats:
        return h.clip(self.lowest, self.highest)

    def place(self, h: Floats) -> Floats:
        """From bandwidths to coordinates."""
        return np.asarray(np.log1p(self._r(h) / self._small) / 2)

    def bandwidths(self, place: Floats) -> Floats:
        """And back."""
        r = self._small * np.expm1(2 * place)
        h = np.where(self.widths, r**-0.5, r)
        for k, kernel in self._levelled.items():
            h[k] = kernel.at_ratio(r[k])
        return self.clip(h)

    def descend(
        self,
        loss: Sloped,
        start: Floats,
        tolerance: float = 1e-8,
        unit: float = 1.0,
        known: Sequence[Floats] = (),
        noise: float = 0.0,
    ) -> tuple[Floats, float]:
        """The bandwidths at the bottom of the valley that `start` is in, and the loss there.

        `loss` takes bandwidths, and gives slopes in their logs. The rest is as for `descend`.
        """
        steepest: dict[bytes, float] = {}  # at each place tried: the steepest slope in a log

        def in_coordinates(place: Floats) -> tuple[float, Floats]:
            value, slopes = loss(h := self.bandwidths(place))
            powers = np.where(self.widths, -2.0, 1.0)  # ∂ log r / ∂ log h
            for k, kernel in self._levelled.items():
                powers[k] = kernel.ratio_slope(h[k])
            free = np.where(slopes > 0, h > self.lowest * 1.001, h < self.highest / 1.001)
            steepest[place.tobytes()] = np.abs(slopes * free).max() / unit
            return value, slopes * 2 * (1 + self._small / self._r(h)) / powers

        place, seen = self.place(self.clip(start)), [self.place(h) for h in known]
        high, limit = self._high.copy(), -np.inf
        # LSCV is slow at a tiny b, so b may fall only so far before a descent starts afresh.
        while limit <= place[-1] + 1e-9 and limit < self._high[-1]:
            high[-1] = limit = min(place[-1] + _LONGEST_FALL, self._high[-1])
            place, value = descend(
                in_coordinates, place, self._low, high, tolerance, unit, seen, noise
            )
        h = self.bandwidths(place)
        stalled = steepest.get(place.tobytes(), 0) ** 2 >= _STALLED * tolerance
        if not (noise and stalled) or is_known(place, seen):
            return h, value
        # It stalled, as it does where a few lone rows make a tiny ratio matter. Logs suit that.
        ends = np.log([self.lowest, self.highest])
        logs, value = descend(
            lambda at: loss(np.exp(at)), np.log(h), ends[0], ends[1], tolerance, unit, noise=noise
        )
        return self.clip(np.exp(logs)), value

    def walk(
        self, loss: Callable[[Floats], float], start: Floats, tolerance: float
    ) -> tuple[Floats, float]:
        """The same with no slopes, for a loss with kinks and jumps."""
        first, low, high = self.place(start), self._low, self._high
        place, value = walk(lambda at: loss(self.bandwidths(at)), first, low, high, tolerance)
        return self.bandwidths(place), value

    def _r(self, h: Floats) -> Floats:
        r = np.where(self.widths, h**-2.0, h)
        for k, kernel in self._levelled.items():
            r[k] = kernel.ratio(h[k])
        return r
