"""The blend of joint laws that share the smoothed margins and differ in their dependence."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from kcde_cli import progress
from kcde_cli.arrays import Floats
from kcde_cli.discrete.blend import weights
from kcde_cli.discrete.blend.factor import NODES, one_factor
from kcde_cli.discrete.blend.margins import (
    CAUTION,
    RAW,
    WIDTHS,
    CategoryMargin,
    Margin,
    Transitions,
    try_widths,
)
from kcde_cli.discrete.estimate import ProductSum
from kcde_cli.discrete.sums import at_points, pairs_cost, point_cost
from kcde_cli.discrete.table import CellTable
from kcde_cli.kernels.support import cell_sizes

MAX_SQUARED = 2_000_000  # cells over which the squared error is summed; fewer for a small table
WORK = 1e8  # elementwise operations for one candidate's cross-validation
MIN_HELD_OUT = 500  # rows to validate on, at least
_FLOOR = 0.1  # share of the independent law added to a candidate, to keep its logarithm finite
# The log-likelihood that a column must add to count as dependent. One level would either miss
# weak dependence or keep irrelevant columns, so there are two, and the blend weighs both results.
_EVIDENCE = (0.5, 2.5)
_WIDEST = 2 * WIDTHS[0]  # for three columns or more. Being the least noisy, it also ranks them.
INDEPENDENT = "independent margins"


@dataclass(frozen=True)
class JointCandidate:
    term: ProductSum  # its matrices hold masses on runs
    held_out: Floats  # its mass at each held-out row, fitted without that row


def product_of(margins: Sequence[Margin]) -> ProductSum:
    """The law of independent columns with these margins."""
    one_row = CellTable.count(np.zeros((len(margins), 1), dtype=np.int64))
    return ProductSum(one_row, [margin.laws[-1, :, None] for margin in margins])


class JointBlend:
    """Candidates for the joint law of a table of runs, each with its leave-one-out values."""

    def __init__(
        self, table: CellTable, margins: Sequence[Margin], n: int, rng: np.random.Generator
    ) -> None:
        self.table, self.margins = table, margins
        cells = prod(len(margin.support) for margin in margins)
        self.squared = cells <= min(MAX_SQUARED, 100_000 + 2_000 * len(table))
        self.sources, self.n, self.rows = table, n, table
        if not self.squared and pairs_cost(table) > 2 * WORK:
            if point_cost(table) > WORK / MIN_HELD_OUT:
                self.sources, self.n = _subsample(table, n, WORK / MIN_HELD_OUT / len(margins), rng)
            self.rows, _ = _subsample(self.sources, self.n, WORK / point_cost(self.sources), rng)

        self.independent = self._per_row([margin.held_out for margin in margins])
        self.candidates = {INDEPENDENT: JointCandidate(product_of(margins), self.independent)}
        self._add_factor(n)
        self._add_smoothed(set())
        for loose in self._loose_columns() if len(margins) > 2 else []:
            self._add_smoothed(loose)

    def blend(self) -> dict[str, float]:
        """Weights by least-squares cross-validation or, on too large a grid, by likelihood."""
        held_out = np.array([candidate.held_out for candidate in self.candidates.values()])
        if self.squared:
            grids = np.array([candidate.term.grid() for candidate in self.candidates.values()])
            values = CAUTION * held_out - (CAUTION - 1) * grids[(slice(None), *self.rows.columns)]
            sizes = cell_sizes([margin.support for margin in self.margins])
            cross = values @ (self.rows.weights / sizes[tuple(self.rows.columns)])
            flat = grids.reshape(len(grids), -1)
            found = weights.least_squares(flat / sizes.ravel() @ flat.T, cross)
        else:
            found = weights.likelihood(held_out + 1e-300, self.rows.weights)
        return dict(zip(self.candidates, found.tolist(), strict=True))

    def _add_factor(self, n: int) -> None:
        if factor := one_factor(self.table, self.margins, n):
            masses, laws = factor
            term = ProductSum(CellTable.count([np.arange(len(NODES))] * len(laws), masses), laws)
            # Leaving a row out changes the margins; its effect on the loadings is ignored.
            changes = self._per_row([m.held_out / m.laws[-1, m.seen] for m in self.margins])
            held_out = at_points(term.table, laws, self.rows.columns) * changes
            self.candidates["margins joined by a common factor"] = JointCandidate(term, held_out)

    def _add_smoothed(self, loose: set[int]) -> None:
        """The frequencies and product kernels, with the `loose` columns taken as independent."""
        suffix = f" on {len(self.margins) - len(loose)} of the columns" if loose else ""
        raw = [m.redrawn() if j in loose else m.kept() for j, m in enumerate(self.margins)]
        self.candidates[RAW + suffix] = self._smoothed(raw)

        def loss(width: float) -> float:
            candidate = self._smoothed(self._moves(width, loose))
            self.candidates[f"a kernel of width {width:.2g}{suffix}"] = candidate
            return self._loss(candidate)

        widths = WIDTHS if len(self.margins) - len(loose) == 2 else (_WIDEST, *WIDTHS)
        try_widths(loss, min(margin.step for margin in self.margins), widths)

    def _moves(self, width: float, loose: set[int]) -> list[Transitions]:
        tied = [margin for j, margin in enumerate(self.margins) if j not in loose]
        # Redrawing the only category would add nothing to the independent candidate.
        keep = sum(isinstance(margin, CategoryMargin) for margin in tied) == 1
        return [
            margin.redrawn()
            if j in loose
            else margin.kept()
            if keep and isinstance(margin, CategoryMargin)
            else margin.moves(width)
            for j, margin in enumerate(self.margins)
        ]

    def _loose_columns(self) -> list[set[int]]:
        """Sets of columns that may be independent of all the others. Each leaves two or more.

        The columns are ranked by the likelihood with that column alone independent. A set is the
        first k of them, where k has the best likelihood after a reward for each column.
        """
        d = len(self.margins)
        moves, redrawn = self._moves(_WIDEST, set()), [m.redrawn() for m in self.margins]

        def loss(loose: Sequence[int]) -> float:
            chosen = [redrawn[j] if j in loose else moves[j] for j in range(d)]
            return self._loss(self._smoothed(chosen))

        order, sizes = sorted(range(d), key=lambda j: loss([j])), np.arange(1, d - 1)
        losses = self.n * np.array([loss(order[:k]) for k in sizes])
        best = {sizes[(losses - reward * sizes).argmin()] for reward in _EVIDENCE}
        return [set(order[:k]) for k in sorted(best)]

    def _loss(self, candidate: JointCandidate) -> float:
        """Minus the mean leave-one-out log-likelihood."""
        floor = _FLOOR * self.independent + 1e-300
        return -float(self.rows.weights @ np.log(candidate.held_out + floor))

    def _smoothed(self, moves: Sequence[Transitions]) -> JointCandidate:
        """The product-kernel estimate f̂. Without row i, it is (n f̂ − i's own term) / (n − 1)."""
        matrices = [move.held_out for move in moves]
        sums = at_points(self.sources, matrices, self.rows.index)
        own = self._per_row([matrix.diagonal() for matrix in matrices])
        progress.step()
        others = self.n * sums - own
        # For a row with no neighbour, the difference is rounding error.
        held_out = np.where(others > 1e-12 * own, others, 0) / (self.n - 1)
        return JointCandidate(ProductSum(self.table, [move.full for move in moves]), held_out)

    def _per_row(self, factors: Sequence[Floats]) -> Floats:
        """Πⱼ factorⱼ at each held-out row, from one value for each observed run."""
        return np.asarray(prod(f[i] for f, i in zip(factors, self.rows.index, strict=True)))


def _subsample(
    table: CellTable, n: int, size: float, rng: np.random.Generator
) -> tuple[CellTable, int]:
    """Keep about `size` of the n observations. The table keeps all its columns' values."""
    counts = rng.binomial(np.rint(n * table.weights).astype(np.int64), min(size / n, 1))
    kept, total = counts > 0, int(counts.sum())
    return CellTable(table.values, table.index[:, kept], counts[kept] / total), total
