"""Which part of the data to show when the user does not say."""

import math

import numpy as np

from kcde_cli.arrays import Floats


def frame(values: Floats, slack: float = 0) -> tuple[float, float]:
    """The range of the values, without outliers so far out that they would flatten a plot.

    Values within `slack` of the bulk are never outliers.
    """
    low, high = _central_range(values, 0.04)
    reach = max(2 * (high - low), slack)
    kept = values[(values >= low - reach) & (values <= high + reach)] if reach else values
    return float(kept.min()), float(kept.max())


def quartiles_and_tails(x: Floats, bandwidth: float) -> Floats:
    """Up to five round values: the quartiles of x, and one far into each tail."""
    quartiles = np.quantile(x, [0.25, 0.5, 0.75], method="nearest")
    return _rounded(np.append(quartiles, _central_range(x, 0.01)), bandwidth)


def evenly_spread(x: Floats, bandwidth: float, count: int) -> Floats:
    """Up to `count` round values from one tail of x to the other, none of them in a gap."""
    low, high = np.clip(_central_range(x, 0.005), *frame(x))
    targets = np.linspace(low, high, count)
    return _rounded(nearest(x, targets), bandwidth)


def nearest(values: Floats, targets: Floats) -> Floats:
    """The value that is nearest to each target."""
    distinct = np.unique(values)
    return distinct[np.searchsorted(distinct[:-1] / 2 + distinct[1:] / 2, targets)]


def _central_range(values: Floats, tail: float) -> tuple[float, float]:
    """The range without a share `tail` at each end, or without a few values in a small sample."""
    size = len(values)
    cut = max(int(tail * size), min(3, size // 8))
    low, high = np.partition(values, [cut, size - 1 - cut])[[cut, size - 1 - cut]]
    return float(low), float(high)


def _rounded(points: Floats, bandwidth: float) -> Floats:
    """Observed values with no more digits than keep them apart and near the data."""
    points = np.unique(points)
    step = min(bandwidth, np.diff(points).min(initial=bandwidth) / 2)
    digits = -math.floor(math.log10(step))
    return np.array([round(point, digits) + 0.0 for point in points.tolist()])
