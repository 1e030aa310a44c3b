"""Picking cells out of an estimate: those to list, its modes, its quantiles, its highest region."""

from collections.abc import Sequence
from math import prod

import numpy as np

from kcde_cli.arrays import Floats, Ints
from kcde_cli.discrete.estimate import Estimate
from kcde_cli.discrete.sums import grid_cost
from kcde_cli.discrete.table import CellTable
from kcde_cli.errors import InputError
from kcde_cli.kernels.support import cell_sizes

MAX_LISTED = 500_000  # cells of a table
MAX_REGION = 2_000_000  # cells of a highest-probability region
# Counts below this share of their margin's peak are listed only if observed. The second share
# applies where the first makes the table too long.
VISIBLE = (1e-4, 3e-3)
LOWEST_MODE = 0.05  # of the highest
_LISTING_WORK = 3e8  # elementwise operations: about a second
_ROUNDING = 1e-13  # a cumulative probability this close to a level has reached it


def worth_listing(
    estimate: Estimate, observed: CellTable, ordered: Sequence[bool]
) -> tuple[Ints, bool]:
    """Cells (d × P) for a table, and whether they are all the visible ones."""
    margins = [estimate.marginal([j]).grid() for j in range(len(estimate.supports))]
    for visible in VISIBLE:
        floors = visible * np.array([margin.max() for margin in margins]) * ordered  # 0 for levels
        runs = [np.flatnonzero(m >= floor) for m, floor in zip(margins, floors, strict=True)]
        columns = list(zip(estimate.supports, runs, observed.values, strict=True))
        if prod(int(support.widths[r].sum()) for support, r, _ in columns) <= MAX_LISTED:
            axes = [np.union1d(support.counts(r), seen) for support, r, seen in columns]
            if prod(map(len, axes)) <= MAX_LISTED:
                return np.array([g.ravel() for g in np.meshgrid(*axes, indexing="ij")]), True
    size = MAX_LISTED
    if grid_cost(observed.shape, observed.shape) > _LISTING_WORK:
        size = int(np.clip(_LISTING_WORK / estimate.point_cost(), 100, size))
    commonest = np.argsort(-observed.weights, kind="stable")[:size]
    return observed.columns[:, np.sort(commonest)], False


def quantile(margin: Estimate, p: Floats) -> Ints:
    """The least count at which the normalised CDF of one column reaches p."""
    [support], values = margin.supports, margin.grid()
    masses = values * support.widths
    running = masses.cumsum()
    wanted = np.maximum(p - _ROUNDING, _ROUNDING) * running[-1]
    runs = running.searchsorted(wanted)
    steps = np.ceil((wanted - running[runs] + masses[runs]) / values[runs]).astype(np.int64)
    return np.asarray(support.starts[runs] + np.clip(steps, 1, support.widths[runs]) - 1)[()]


def modes(estimate: Estimate, ordered: Sequence[bool]) -> Ints:
    """Cells that no neighbour exceeds. A count's neighbours are ±1; a level's are all others."""
    from scipy.ndimage import maximum_filter, minimum_filter

    estimate = estimate.trimmed()
    values = estimate.grid()
    window = np.where(ordered, 3, 2 * np.array(values.shape))
    highest, lowest = maximum_filter(values, window), minimum_filter(values, window)
    # A flat stretch of tail is no mode, though no neighbour exceeds it.
    peaks = (values >= highest) & ((values > lowest * (1 + 1e-9)) | (values == values.max()))
    found = np.array(np.nonzero(peaks & (values >= LOWEST_MODE * values.max())))
    found = found[:, np.argsort(-values[tuple(found)], kind="stable")]
    pairs = zip(estimate.supports, found, strict=True)
    return np.array([s.starts[runs] + (s.widths[runs] - 1) // 2 for s, runs in pairs])


def highest(estimate: Estimate, share: float) -> Ints:
    """The fewest cells that hold a share of the mass, the most probable first."""
    estimate = estimate.trimmed()
    values = estimate.grid()
    widths = cell_sizes(estimate.supports)
    order = np.argsort(-values, axis=None, kind="stable")
    running = (values * widths).ravel()[order].cumsum()
    wanted = (share - _ROUNDING) * running[-1]
    order = order[: running.searchsorted(wanted) + 1]
    if widths.ravel()[order].sum() > MAX_REGION:
        raise InputError(f"this region has more than {MAX_REGION:,} cells; take fewer columns")
    runs = np.array(np.unravel_index(order, values.shape))
    cells = np.empty_like(runs)
    for j, support in enumerate(estimate.supports):  # list the counts in each run
        repeats, counts = support.widths[runs[j]], support.counts(runs[j])
        runs, cells = runs.repeat(repeats, axis=1), cells.repeat(repeats, axis=1)
        cells[j] = counts
    return cells[:, : values[tuple(runs)].cumsum().searchsorted(wanted) + 1]
