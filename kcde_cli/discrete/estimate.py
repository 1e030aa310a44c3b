"""An estimate as a sum of product kernels, whose margins, CDF and draws need no full grid."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np

from kcde_cli.arrays import Floats, Ints
from kcde_cli.discrete.sums import (
    MAX_GRID,
    Matrix,
    at_points,
    dense,
    grid_cost,
    on_grid,
    point_cost,
    pointwise,
)
from kcde_cli.discrete.table import CellTable
from kcde_cli.errors import InputError
from kcde_cli.kernels.support import Support
from kcde_cli.numerics.gauss_transform import slabs

_FAR_TAIL = 1e-10  # a run with less than this share of its margin is in no mode or region


@dataclass(frozen=True)
class ProductSum:
    """Σₐ wₐ Πⱼ Mⱼ[xⱼ, yₐⱼ] over a table's rows. Mⱼ is the support's runs × column j's values."""

    table: CellTable
    matrices: Sequence[Matrix]

    def grid(self) -> Floats:
        """The term on every combination of runs."""
        shape = [matrix.shape[0] for matrix in self.matrices]
        if prod(shape) > MAX_GRID:
            raise InputError(
                f"this needs the whole grid of {' × '.join(map(str, shape))} cells, which is too "
                "large; take fewer columns"
            )
        if grid_cost(self.table.shape, shape) < prod(shape) * point_cost(self.table) * len(shape):
            return on_grid(self.table.grid, self.matrices)
        cells = np.indices(shape).reshape(len(shape), -1)
        return at_points(self.table, self.matrices, cells).reshape(shape)


class Estimate:
    """A sum of terms on a common support. Points are d × P arrays of whole numbers."""

    def __init__(self, supports: Sequence[Support], terms: Sequence[ProductSum]) -> None:
        self.supports = tuple(supports)
        self.terms = tuple(terms)

    def at(self, points: Ints) -> Floats:
        """f̂ at each point; 0 outside the support."""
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
            kept.append(np.flatnonzero(masses > _FAR_TAIL * masses.sum()))
        pairs = zip(self.supports, kept, strict=True)
        supports = [Support(s.starts[runs], s.widths[runs]) for s, runs in pairs]
        terms = [
            ProductSum(term.table, [m[runs] for m, runs in zip(term.matrices, kept, strict=True)])
            for term in self.terms
        ]
        return Estimate(supports, terms)

    def expect(self, totals: Sequence[Floats | Ints]) -> Floats:
        """Σₓ f̂(x) Πⱼ gⱼ(xⱼ), for P sets of functions gⱼ, each given by its totals: P × runs."""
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
        for block in slabs(len(result), sum(map(len, self.supports))):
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
            ProductSum(
                CellTable.count(term.table.index[list(kept)], self._row_masses(term, summed)),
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

    def _row_masses(self, term: ProductSum, columns: Sequence[int]) -> Floats:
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
