"""Picking cells out of an estimate: those to list, its modes, its quantiles, its highest region."""

from collections.abc import Sequence
from math import prod

import numpy as np

from kcde_cli.arrays import Floats, Ints
from kcde_cli.discrete.estimate import Estimate
from kcde_cli.discrete.sums import grid_cost, point_cost
from kcde_cli.discrete.table import Table
from kcde_cli.errors import InputError

MAX_LISTED = 250_000
MAX_REGION = 2_000_000
VISIBLE = 1e-4  # of a margin's peak; counts below it are listed only if observed
_LISTING_WORK = 3e8  # elementwise operations


def worth_listing(estimate: Estimate, observed: Table) -> tuple[Ints, bool]:
    """Cells (d × P) for a table, and whether they are all the visible ones."""
    axes = []
    for j, support in enumerate(estimate.supports):
        margin = estimate.marginal([j]).grid()
        runs = np.flatnonzero(margin >= VISIBLE * margin.max())
        if support.widths[runs].sum() <= MAX_LISTED:
            axes.append(np.union1d(support.counts(runs), observed.values[j]))
    if len(axes) == len(estimate.supports) and prod(map(len, axes)) <= MAX_LISTED:
        return _combinations(axes), True
    size = MAX_LISTED
    if grid_cost(observed.shape, observed.shape) > _LISTING_WORK:
        work = sum(point_cost(term.table) for term in estimate.terms)
        size = int(np.clip(_LISTING_WORK / work, 100, size))
    commonest = np.argsort(-observed.weights, kind="stable")[:size]
    return observed.columns[:, np.sort(commonest)], False


def quantile(margin: Estimate, p: Floats) -> Ints:
    """The least count at which the normalised CDF of one column reaches p."""
    [support], values = margin.supports, margin.grid()
    masses = values * support.widths
    running = masses.cumsum()
    # The slack keeps rounding from stepping past a count where the CDF equals p.
    wanted = np.maximum(p - 1e-13, 1e-13) * running[-1]
    runs = running.searchsorted(wanted)
    steps = np.ceil((wanted - running[runs] + masses[runs]) / values[runs]).astype(np.int64)
    return np.asarray(support.starts[runs] + np.clip(steps, 1, support.widths[runs]) - 1)[()]


def modes(estimate: Estimate, ordered: Sequence[bool]) -> Ints:
    """Cells that no neighbour exceeds. Counts neighbour those within 1; levels, all the others."""
    from scipy.ndimage import maximum_filter1d

    values = highest = estimate.grid()
    for j, counts in enumerate(ordered):
        highest = maximum_filter1d(highest, 3, j) if counts else highest.max(j, keepdims=True)
    found = np.array(np.nonzero((values >= highest) & (values >= VISIBLE * values.max())))
    found = found[:, np.argsort(-values[tuple(found)], kind="stable")]
    pairs = zip(estimate.supports, found, strict=True)
    return np.array([s.starts[runs] + (s.widths[runs] - 1) // 2 for s, runs in pairs])


def highest(estimate: Estimate, share: float) -> Ints:
    """The fewest cells that hold a share of the mass, the most probable first."""
    values = estimate.grid()
    widths = prod(np.ix_(*(support.widths * 1.0 for support in estimate.supports)))
    order = np.argsort(-values, axis=None, kind="stable")
    running = (values * widths).ravel()[order].cumsum()
    wanted = (share - 1e-13) * running[-1]
    order = order[: running.searchsorted(wanted) + 1]
    if np.ravel(widths)[order].sum() > MAX_REGION:
        raise InputError(f"this region has more than {MAX_REGION:,} cells; take fewer columns")
    runs = np.array(np.unravel_index(order, values.shape))
    cells = np.empty_like(runs)
    for j, support in enumerate(estimate.supports):  # open each run into its counts
        repeats, counts = support.widths[runs[j]], support.counts(runs[j])
        runs, cells = runs.repeat(repeats, axis=1), cells.repeat(repeats, axis=1)
        cells[j] = counts
    return cells[:, : values[tuple(runs)].cumsum().searchsorted(wanted) + 1]


def _combinations(axes: Sequence[Ints]) -> Ints:
    return np.array([grid.ravel() for grid in np.meshgrid(*axes, indexing="ij")])
