"""An estimate as a sum of product kernels, from which everything follows without a full grid."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np

from kcde_cli.arrays import Floats, Ints
from kcde_cli.discrete.data import Counts
from kcde_cli.discrete.sums import (
    MATMUL_GAIN,
    MAX_GRID,
    Matrix,
    at_points,
    blocks,
    dense,
    grid_cost,
    on_grid,
    point_cost,
    pointwise,
)
from kcde_cli.discrete.table import Table
from kcde_cli.errors import InputError
from kcde_cli.kernels.support import Support


@dataclass(frozen=True)
class Term:
    """Σₐ wₐ Πⱼ Mⱼ[xⱼ, yₐⱼ]. Mⱼ has a row for each run of the support and a column a value."""

    table: Table
    matrices: Sequence[Matrix]

    def grid(self) -> Floats:
        """The term on every combination of runs."""
        table, shape = self.table, [matrix.shape[0] for matrix in self.matrices]
        partial = prod(shape[:-1]) * len(table)
        fits = max(partial, prod(shape), shape[-1] * len(table)) <= MAX_GRID
        if fits and partial * (2 + shape[-1] / MATMUL_GAIN) < grid_cost(table.shape, shape):
            products = table.weights[None]  # few rows: add up their outer products
            *first, last = (dense(m[:, i]) for m, i in zip(self.matrices, table.index, strict=True))
            for factor in first:
                products = (products[:, None] * factor).reshape(-1, len(table))
            return np.asarray((products @ last.T).reshape(shape))
        if np.isinf(grid_cost(table.shape, shape)):
            raise InputError(
                f"this needs the whole grid of {' × '.join(map(str, shape))} cells, which is too "
                "large; take fewer columns"
            )
        return on_grid(table.grid, self.matrices)


class Estimate:
    """A sum of terms on a common support. Points are d × P arrays of whole numbers."""

    def __init__(self, supports: Sequence[Support], terms: Sequence[Term]) -> None:
        self.supports = tuple(supports)
        self.terms = tuple(terms)

    @staticmethod
    def with_bandwidths(data: Counts, bandwidths: Sequence[float]) -> "Estimate":
        """f̂(x) = (1/n) Σᵢ Πⱼ K_{xⱼ,hⱼ}(Xᵢⱼ), Belaid et al. (1)."""
        matrices = [axis.matrix(h) for axis, h in zip(data.axes, bandwidths, strict=True)]
        return Estimate([axis.support for axis in data.axes], [Term(data.table, matrices)])

    def at(self, points: Ints) -> Floats:
        runs = self._locate(points)
        inside = (runs >= 0).all(axis=0)
        values = np.zeros(points.shape[1])
        if inside.any():
            values[inside] = self._at_runs(runs[:, inside])
        return np.maximum(values, 0)

    def point_cost(self) -> float:
        """The work of `at` for one point, in elementwise operations."""
        return sum(point_cost(term.table) for term in self.terms)

    def _locate(self, points: Ints) -> Ints:
        return np.array([s.locate(x) for s, x in zip(self.supports, points, strict=True)])

    def _at_runs(self, runs: Ints) -> Floats:
        return np.asarray(sum(at_points(t.table, t.matrices, runs) for t in self.terms))

    def grid(self) -> Floats:
        """The estimate on every combination of runs."""
        return np.asarray(sum(term.grid() for term in self.terms)).clip(0)

    def trimmed(self) -> "Estimate":
        """The estimate without the far tails of its columns, which would only swell a grid."""
        kept = []
        for j, support in enumerate(self.supports):
            masses = self.marginal([j]).grid() * support.widths
            kept.append(np.flatnonzero(masses > 1e-10 * masses.sum()))
        pairs = zip(self.supports, kept, strict=True)
        return Estimate(
            [Support(s.starts[runs], s.widths[runs]) for s, runs in pairs],
            [
                Term(term.table, [m[runs] for m, runs in zip(term.matrices, kept, strict=True)])
                for term in self.terms
            ],
        )

    def expect(self, totals: Sequence[Floats | Ints]) -> Floats:
        """Σₓ f̂(x) Πⱼ gⱼ(xⱼ), given gⱼ's total on each run. Each is P × runs, for P such sums."""
        return np.asarray(
            sum(
                pointwise(term.table, [g @ m for g, m in zip(totals, term.matrices, strict=True)])
                for term in self.terms
            )
        )

    @cached_property
    def mass(self) -> float:
        return float(self.expect([support.widths[None] for support in self.supports])[0])

    def cdf(self, points: Ints) -> Floats:
        result = np.empty(points.shape[1])
        for block in blocks(len(result), sum(map(len, self.supports))):
            pairs = zip(self.supports, points[:, block, None], strict=True)
            result[block] = self.expect([np.clip(x + 1 - s.starts, 0, s.widths) for s, x in pairs])
        return result

    def sum_of_squares(self) -> float:
        """Σₓ f̂(x)², over pairs of rows."""
        total = 0.0
        for i, left in enumerate(self.terms):
            for k, right in enumerate(self.terms[: i + 1]):
                columns = zip(self.supports, left.matrices, right.matrices, strict=True)
                overlaps = [dense((a.T * s.widths) @ b) for s, a, b in columns]
                inner = left.table.weights @ at_points(right.table, overlaps, left.table.index)
                total += float(inner) * (1 if i == k else 2)
        return total

    def marginal(self, kept: Sequence[int]) -> "Estimate":
        """Sum over the other columns."""
        if list(kept) == list(range(len(self.supports))):
            return self
        summed = [j for j in range(len(self.supports)) if j not in kept]
        terms = [
            Term(
                Table.count(term.table.index[list(kept)], self._row_masses(term, summed)),
                [term.matrices[j] for j in kept],
            )
            for term in self.terms
        ]
        return Estimate([self.supports[j] for j in kept], terms)

    def sample(self, size: int, rng: np.random.Generator) -> Ints:
        """Draw from the normalised estimate: a row, then each column from that row's kernel."""
        masses = [self._row_masses(term, range(len(self.supports))) for term in self.terms]
        shares = np.array([mass.sum() for mass in masses])
        chosen = rng.choice(len(shares), size, p=shares / shares.sum())
        points = np.empty((len(self.supports), size), dtype=np.int64)
        for k, (term, mass) in enumerate(zip(self.terms, masses, strict=True)):
            places = np.flatnonzero(chosen == k)
            rows = rng.choice(len(mass), len(places), p=mass / mass.sum())
            for j, support in enumerate(self.supports):
                points[j, places] = _draw(support, term.matrices[j], term.table.index[j, rows], rng)
        return points

    def _row_masses(self, term: Term, columns: Sequence[int]) -> Floats:
        weights = term.table.weights
        for j in columns:
            weights = weights * (self.supports[j].widths @ term.matrices[j])[term.table.index[j]]
        return weights


def _draw(support: Support, matrix: Matrix, sources: Ints, rng: np.random.Generator) -> Ints:
    """One count from each of the given columns of the matrix."""
    from scipy.sparse import csc_array

    entries = csc_array(matrix)
    running = np.cumsum(np.append(0, entries.data * support.widths[entries.indices]))
    first, end = entries.indptr[sources], entries.indptr[sources + 1]
    found = running.searchsorted(rng.uniform(running[first], running[end]), side="right") - 1
    runs = entries.indices[np.minimum(found, end - 1)]
    return np.asarray(support.starts[runs] + rng.integers(support.widths[runs]))
