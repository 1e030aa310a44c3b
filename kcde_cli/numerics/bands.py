"""Walking the band of pairs that are near each other in x, in blocks of bounded size."""

from collections.abc import Iterator

import numpy as np

from kcde_cli.arrays import Floats, Ints


def within_reach(targets: Floats, sources: Floats, reach: float | Floats) -> tuple[Ints, Ints]:
    """Where each target's run of the sorted sources starts and stops. Rounding loses none."""
    reach = reach * (1 + 1e-9)
    first = np.searchsorted(sources, targets - reach, side="left")
    return first, np.searchsorted(sources, targets + reach, side="right")


def band(
    targets: Floats, sources: Floats, reach: float | Floats, pairs: int, most_rows: int = 64
) -> Iterator[tuple[slice, slice]]:
    """Blocks (targets, sources) of about `pairs` pairs that cover all those within reach.

    Both arrays are sorted. Few rows in a block keep it close to the band.
    """
    first, last = within_reach(targets, sources, reach)
    start = 0
    while start < len(targets):
        ahead = slice(start, start + most_rows)
        low, high = np.minimum.accumulate(first[ahead]), np.maximum.accumulate(last[ahead])
        rows = max(1, int(((high - low) * np.arange(1, len(low) + 1) <= pairs).sum()))
        yield slice(start, start + rows), slice(int(low[rows - 1]), int(high[rows - 1]))
        start += rows


def rows_in_reach(x: Floats, reach: float) -> float:
    """How many of the sorted x are within reach of one of them, on average."""
    first, last = within_reach(x[:: 1 + len(x) // 500], x, reach)
    return float(np.mean(last - first))


def gaps_within(values: Floats) -> Floats:
    """Each sorted value's distance from the nearest other."""
    gaps = np.diff(values, prepend=-np.inf, append=np.inf)
    return np.minimum(gaps[:-1], gaps[1:])


def gap_to_nearest(targets: Floats, sources: Floats) -> Floats:
    """Each target's distance from the nearest of at least two sorted sources."""
    after = np.searchsorted(sources, targets).clip(1, len(sources) - 1)
    return np.asarray(
        np.minimum(np.abs(sources[after] - targets), np.abs(sources[after - 1] - targets))
    )


def squared_distances(targets: Floats, sources: Floats) -> Floats:
    """targets × sources."""
    differences = targets[:, None] - sources
    return np.square(differences, out=differences)
