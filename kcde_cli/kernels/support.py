"""The counts on which one column of an estimate lives."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from kcde_cli.arrays import Floats, Ints

CountBounds = tuple[int, int | None]  # the least and the greatest possible count, if there is one


@dataclass(frozen=True)
class Support:
    """Sorted, disjoint runs of whole numbers, on each of which the estimate is constant.

    Most runs are single counts. Gaps and long runs keep memory in step with the data when a
    count lies far out.
    """

    starts: Ints
    widths: Ints
    bounds: CountBounds = (0, None)  # known limits of the column, within which the runs lie

    @classmethod
    def of(cls, counts: Ints) -> "Support":
        """The sorted counts, each a run of its own."""
        return cls(counts, np.ones_like(counts))

    @classmethod
    def between(cls, edges: Ints) -> "Support":
        """Everything from the least edge to just below the greatest, cut before each edge."""
        edges = np.unique(edges)
        return cls(edges[:-1], np.diff(edges))

    def __len__(self) -> int:
        return len(self.starts)

    def locate(self, counts: Ints) -> Ints:
        """Each count's run, or −1 if it has none."""
        runs = self.starts.searchsorted(counts, side="right") - 1
        return np.where(counts - self.starts[runs] < self.widths[runs], runs, -1)

    def totals(self, counts: Ints, masses: Floats) -> Floats:
        """Add up masses (rows × counts) over each run, giving rows × runs."""
        runs = self.locate(counts) + 1
        return np.array([np.bincount(runs, row, len(self) + 1)[1:] for row in masses])

    def counts(self, runs: Ints) -> Ints:
        """Every count in the given runs."""
        return expand(self.starts[runs], self.widths[runs])


def cell_sizes(supports: Sequence[Support]) -> Floats:
    """The number of points in each cell of the grid of runs."""
    return np.asarray(prod(np.ix_(*(support.widths * 1.0 for support in supports))))


def expand(starts: Ints, widths: Ints) -> Ints:
    """The ranges of the given starts and widths, one after another."""
    return np.asarray(
        np.repeat(starts - widths.cumsum() + widths, widths) + np.arange(widths.sum())
    )
