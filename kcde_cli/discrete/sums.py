"""Sums of product kernels over a table of rows.

With rows yₐ, weights wₐ and a matrix Mⱼ for each column, the sum at x is Σₐ wₐ Πⱼ Mⱼ[xⱼ, yₐⱼ].
Where the rows fill much of the grid of their columns' values, that is one matrix product for each
column. Elsewhere it is cheaper to go row by row. Costs are counted in elementwise operations.
"""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from kcde_cli.arrays import Floats, Ints
from kcde_cli.discrete.table import CellTable, distinct
from kcde_cli.numerics.gauss_transform import slabs

Matrix = Any  # a NumPy array, or a SciPy sparse array where that would be large and mostly zero

MAX_GRID = 16_000_000  # cells of an array held whole: 128 MB
_ALWAYS_DENSE = 2**20  # entries; a smaller matrix gains too little to pay for importing SciPy
_MATMUL_GAIN = 12  # multiplications in a matrix product for the price of one done elementwise


def assemble(entries: Floats, rows: Ints, columns: Ints, shape: tuple[int, int]) -> Matrix:
    """The matrix with the given entries, and zero elsewhere."""
    if prod(shape) > max(_ALWAYS_DENSE, 4 * len(entries)):
        from scipy.sparse import csr_array

        return csr_array((entries, (rows, columns)), shape=shape)
    matrix = np.zeros(shape)
    matrix[rows, columns] = entries
    return matrix


def dense(matrix: Matrix) -> Floats:
    array: Floats = matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
    return array


def on_grid(grid: Floats, matrices: Sequence[Matrix]) -> Floats:
    """The sum at every combination of the matrices' rows, given the weights as a full grid."""
    for size, matrix in zip(grid.shape, matrices, strict=True):
        # Each turn moves the first axis to the end, so that d turns restore the order.
        grid = grid.reshape(size, -1).T @ matrix.T
    return grid.reshape([matrix.shape[0] for matrix in matrices])


def grid_cost(sources: Sequence[int], targets: Sequence[int]) -> float:
    """The cost of `on_grid` from one shape to another; infinite if it needs too much memory."""
    sizes = [prod(targets[:j]) * prod(sources[j:]) for j in range(len(sources) + 1)]
    if max(sizes) > MAX_GRID:
        return np.inf
    return sum(size * (2 + u / _MATMUL_GAIN) for size, u in zip(sizes[1:], sources, strict=True))


def point_cost(table: CellTable) -> float:
    """The cost of `pointwise` for one point."""
    size = prod(table.shape)
    by_grid = size / _MATMUL_GAIN + 2 * size / table.shape[0] if size <= MAX_GRID else np.inf
    return min(table.index.size, by_grid)


def pairs_cost(table: CellTable) -> float:
    """The cost of a sum over all pairs of rows."""
    return min(grid_cost(table.shape, table.shape), len(table) * table.index.size)


def pointwise(table: CellTable, factors: Sequence[Floats]) -> Floats:
    """Σₐ wₐ Πⱼ Fⱼ[p, yₐⱼ] for each point p. Fⱼ is points × the values of column j."""
    sums = np.empty(len(factors[0]))
    if point_cost(table) < table.index.size:
        grid = table.grid.reshape(table.shape[0], -1)
        for block in slabs(len(sums), grid.shape[1]):
            partial = factors[0][block] @ grid
            for factor in factors[1:]:
                partial = partial.reshape(len(partial), factor.shape[1], -1)
                partial = np.einsum("pur,pu->pr", partial, factor[block])
            sums[block] = partial[:, 0]
        return sums
    for block in slabs(len(sums), len(table)):
        products = factors[0][block].T.take(table.index[0], axis=0)
        for factor, index in zip(factors[1:], table.index[1:], strict=True):
            products *= factor[block].T.take(index, axis=0)
        sums[block] = table.weights @ products
    return sums


def at_points(table: CellTable, matrices: Sequence[Matrix], points: Ints) -> Floats:
    """The sum at each of the points (d × P), which are given as rows of the matrices."""
    used, places = zip(*map(distinct, points), strict=True)
    if grid_cost(table.shape, list(map(len, used))) < points.shape[1] * point_cost(table):
        grid = on_grid(table.grid, [m[rows] for m, rows in zip(matrices, used, strict=True)])
        return np.asarray(grid[places])
    sums = np.empty(points.shape[1])
    for block in slabs(len(sums), sum(table.shape)):
        factors = [dense(m[rows[block]]) for m, rows in zip(matrices, points, strict=True)]
        sums[block] = pointwise(table, factors)
    return sums


def over_pairs(table: CellTable, stacks: Sequence[Sequence[Matrix]]) -> Floats:
    """Σₐ Σ_b wₐ w_b Πⱼ Mⱼ[yₐⱼ, y_bⱼ] in one or two columns, for several matrices Mⱼ in each.

    The result has an axis for each column. With the weights as a matrix W, the sum in two
    columns is that of the entries of (M₁ᵀ W) ∘ (W M₂ᵀ).
    """
    if len(stacks) == 1:
        return np.array([table.weights @ matrix @ table.weights for matrix in stacks[0]])
    rows, columns = table.shape
    weights = assemble(table.weights, table.index[0], table.index[1], (rows, columns))
    sums = np.zeros([len(stack) for stack in stacks])
    for block in slabs(rows, columns):
        left = np.array([dense(m.T[block] @ weights).ravel() for m in stacks[0]])
        right = np.array([dense(weights[block] @ m.T).ravel() for m in stacks[1]])
        sums += left @ right.T
    return sums


def over_pairs_with_slopes(table: CellTable, stacks: Sequence[Floats]) -> Floats:
    """The same sum in any number of columns, followed by its derivative in each bandwidth.

    Each column's stack holds Mⱼ and its derivative Mⱼ′, which is 0 wherever Mⱼ is.
    """
    sums = np.zeros(len(stacks) + 1)
    if pairs_cost(table) == grid_cost(table.shape, table.shape):
        for j in range(len(sums)):
            matrices = [stack[int(k == j)] for k, stack in enumerate(stacks, 1)]
            sums[j] = np.vdot(table.grid, on_grid(table.grid, matrices))
        return sums
    ratios = [np.divide(slope, m, out=np.zeros_like(m), where=m != 0) for m, slope in stacks]
    for block in slabs(len(table), len(table)):
        products = np.outer(table.weights, table.weights[block])
        for stack, index in zip(stacks, table.index, strict=True):
            products *= stack[0][index[block]].T.take(index, axis=0)
        sums[0] += products.sum()
        for j, (ratio, index) in enumerate(zip(ratios, table.index, strict=True), 1):
            sums[j] += np.vdot(products, ratio[index[block]].T.take(index, axis=0))
    return sums
