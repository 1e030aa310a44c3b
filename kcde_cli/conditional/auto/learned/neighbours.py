"""The kernel estimate of a normal score z among the rows that a forest finds near."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from kcde_cli.arrays import Floats, Ints
from kcde_cli.conditional.auto.candidates import FLAT, Bandwidths
from kcde_cli.conditional.auto.lattice import Nodes, Place, ScoreTable, kernels_at, score_nodes
from kcde_cli.conditional.auto.learned.forest import Grown, Nodes32, renumbered, waves
from kcde_cli.kernels.continuous import ConditionalKernel, Gaussian

_WORTH = 50.0  # the neighbours weigh as so many rows, against the one of the fitted law
# Times √n: the choices of the most rows in a leaf. The small leaves that suit a mean are mostly
# too noisy for a density, and give it a bump at the y of the nearest row.
_LEAF_ROWS = np.array([0, 0.4, 1.5])
_JUDGED_WAVES = np.arange(1, 13)
LEAST_B = 0.045
_DENSE = 0.1  # of a table's entries are not 0
_PEAK_ROWS = 500  # whose estimates' peaks are counted


@dataclass(frozen=True)
class LeafMates:
    """A `lattice.Nearness` by a pruned forest. It has no a to choose."""

    grown: Grown
    merged: Nodes32
    least: Bandwidths = (FLAT, LEAST_B)

    @staticmethod
    def of(grown: Grown, residuals: Floats, weights: Floats) -> "LeafMates":
        """Pruned so as to predict best the law of these residuals, at rows left out."""
        cosines = waves(residuals, _JUDGED_WAVES)

        def loss(near: LeafMates) -> float:
            return float((weights @ (cosines - near.grown.means(cosines)[1]) ** 2).sum())

        sizes = _LEAF_ROWS * np.sqrt(len(residuals))
        return min((LeafMates(*grown.pruned(rows)) for rows in sizes), key=loss)

    def sums(self, a: float, source: Place, in_z: Floats) -> tuple[Floats, Place, Floats, Floats]:
        counts = self.grown.means(_binned(source, len(in_z)))[1].toarray()
        n = len(counts)
        place = Nodes(0, 1, n).locate(np.arange(n, dtype=float))
        return counts @ (_WORTH * in_z), place, np.zeros(n), np.ones(min(n, _PEAK_ROWS))

    def forget(self) -> None:
        """Nothing is kept."""


@dataclass(frozen=True)
class LeafScores:
    """The scores of each leaf's rows, binned, and the density that each bin stands for.

    Attributes:
        merged: for each leaf of the whole forest, its number in the pruned one.
        shares, bins, starts: the sparse leaves × bins, by rows.
        heights: bins × nodes.
    """

    merged: Nodes32
    shares: Floats
    bins: Ints
    starts: Ints
    nodes: Nodes
    heights: Floats

    @staticmethod
    def of(
        near: LeafMates, z: Floats, shares: dict[Bandwidths, float], kernel: ConditionalKernel
    ) -> "LeafScores":
        least_b = min(b for _, b in shares)
        bins, nodes = Nodes.over(z.min(), z.max(), least_b / 2), score_nodes(z, 1.5 * least_b)
        law, heights = Gaussian().pdf(nodes.values), np.zeros((bins.count, nodes.count))
        for (_, b), share in shares.items():
            bumps = kernels_at(np.sqrt(1 - b * b) * bins.values, b, nodes, kernel) if b < 1 else law
            heights += share * (_WORTH * bumps + law)
        table = near.grown.members @ _binned(bins.locate(z), bins.count)
        return LeafScores(
            near.merged, table.data.astype(np.float32), table.indices, table.indptr, nodes, heights
        )

    @cached_property
    def _in_leaves(self) -> Any:
        """leaves × bins, as a dense array if that is the faster."""
        from scipy.sparse import csr_array

        shape = len(self.starts) - 1, len(self.heights)
        table = csr_array((self.shares, self.bins, self.starts), shape)
        return table.toarray() if table.nnz > _DENSE * shape[0] * shape[1] else table

    def table(self, leaves: Any, mean: Any) -> ScoreTable:
        """From a sparse rows × leaves, the table whose positions are the rows of `mean`."""
        counts = renumbered(leaves, self.merged).astype(np.float32) @ self._in_leaves
        counts = counts if isinstance(counts, np.ndarray) else counts.toarray()
        counts = mean @ counts
        counts = np.vstack([counts, counts[-1:]])  # a table needs two positions
        return ScoreTable.of(Nodes(0, 1, len(counts)), self.nodes, counts @ self.heights)


def _binned(place: Place, count: int) -> Any:
    """A sparse rows × nodes, which shares each row between its two nodes."""
    from scipy.sparse import csr_array

    below, share = place
    entries = np.c_[1 - share, share].ravel(), np.c_[below, below + 1].ravel().astype(np.int32)
    starts = 2 * np.arange(len(below) + 1, dtype=np.int32)
    return csr_array((*entries, starts), (len(below), count))
