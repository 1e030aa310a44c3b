"""The support of a column of counts, and the square-root scale on which it is smoothed."""

from dataclasses import replace

import numpy as np

from kcde_cli.arrays import Floats, Ints, Mask
from kcde_cli.kernels.support import CountBounds, Support

OFFSET = 1  # the scale is √(x + 1): with less, 0 lies so far from 1 that it is hardly smoothed
FENCE = 1.5  # a count is an outlier this many times q₉₀ − q₁₀ beyond those quantiles
MAX_SINGLE = 1024  # a wider range of counts is cut into runs
# Such a range has runs of three kinds, and under 2,000 in all:
_EVEN = 512  # evenly spaced on the square-root scale, where most of the data lie
_BY_RANK = 256  # between quantiles; and as many again for heaps
_WIDENING = 64  # in each tail


class CountScale:
    """The runs of a column's estimate, and their places on the square-root scale.

    offsets: each run's middle, less the median count.
    inside: whether the run is within the fences. Outliers set neither the spread nor the reference.
    scores: the places, standardised. Beyond the fences they grow only logarithmically.
    step: the distance in scores between neighbouring runs, where the upper counts lie.
    """

    def __init__(self, values: Ints, shares: Floats, n: int, bounds: CountBounds) -> None:
        low, self.median, high = _quantiles(values, shares, np.array([0.1, 0.5, 0.9]))
        self._root = np.sqrt(self.median + OFFSET)
        ends = self._to_root(np.array([low, high]) - self.median)
        fences = ends + FENCE * max(ends[1] - ends[0], 1.5 / self._root) * np.array([-1, 1])
        roots = self._to_root(values - self.median)
        kept = (fences[0] <= roots) & (roots <= fences[1])
        self.support = replace(self._runs(values, shares, n, kept, bounds), bounds=bounds)

        self.offsets = self.support.starts - self.median + (self.support.widths - 1) / 2
        places = self._to_root(self.offsets)
        clipped = places.clip(*fences)
        self.inside = places == clipped
        self.inside[self.support.locate(values[kept])] = True
        centre, spread = moments(roots[kept], shares[kept] / shares[kept].sum())
        spread = max(spread, 0.1 / self._root)
        beyond = (places - clipped) / spread
        self.scores = (clipped - centre) / spread + np.sign(beyond) * np.log1p(np.abs(beyond))
        self.step = float(np.diff(self.scores).take(self.support.locate(high), mode="clip"))

    def _to_root(self, offsets: Floats | Ints) -> Floats:
        """√(x + 1) − √(median + 1), in a form that keeps its digits for huge counts."""
        return np.asarray(offsets / (np.sqrt(offsets + self.median + OFFSET) + self._root))

    def _runs(
        self, values: Ints, shares: Floats, n: int, kept: Mask, bounds: CountBounds
    ) -> Support:
        """Single counts if they are few; else short runs where the data are, long elsewhere."""
        bulk = values[kept]
        room = int(3 + 2 * moments(bulk - self.median, shares[kept] / shares[kept].sum())[1])
        first, end = np.clip([values[0] - room, values[-1] + room], *bounds) + np.array([0, 1])
        if end - first <= MAX_SINGLE and kept.all():
            return Support.of(np.arange(first, end))
        low, high = max(bulk[0] - room, first), min(bulk[-1] + room + 1, end)
        even = np.arange(low, min(high, low + MAX_SINGLE) + 1)
        if even[-1] < high:
            ends = self._to_root(np.array([low, high]) - self.median)
            roots = np.linspace(ends[0], ends[1], _EVEN)
            even = self.median + np.rint(roots * (2 * self._root + roots)).astype(np.int64)
        below, above = (_widening(gap) for gap in (low - first, end - high))
        quantiles = _quantiles(values, shares, np.arange(1, _BY_RANK) / _BY_RANK)
        edges = np.concatenate([even, quantiles, low - below, high + above, [first, end]])
        runs = Support.between(edges.clip(first, end))
        # A heap is a count seen far more often than its run explains. It gets a run of its own.
        places, seen = runs.locate(values), n * shares
        expected = (np.bincount(places, seen)[places] - seen) / np.maximum(
            runs.widths[places] - 1, 1
        )
        excess = np.sqrt(seen) - np.sqrt(expected + 1)  # 2 is four Poisson standard errors
        heaps = values[np.argsort(-excess)[: min(np.count_nonzero(excess > 2), _BY_RANK)]]
        return Support.between(np.concatenate([runs.starts, [end], heaps, heaps + 1]))


def moments(values: Floats | Ints, shares: Floats) -> tuple[float, float]:
    """The mean and the standard deviation."""
    mean = float(shares @ values)
    return mean, float(np.sqrt(shares @ (values - mean) ** 2))


def _quantiles(values: Ints, shares: Floats, levels: Floats) -> Ints:
    return values[shares.cumsum().searchsorted(levels - 1e-12)]


def _widening(gap: int) -> Ints:
    """Distances up to `gap` that grow by a constant factor."""
    return np.geomspace(1, max(gap, 1), _WIDENING).astype(np.int64)
