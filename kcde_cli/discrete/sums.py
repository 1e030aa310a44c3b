"""Sums of product kernels over a table: Σₐ wₐ Πⱼ Mⱼ[xⱼ, yₐⱼ], with one matrix Mⱼ a column.

Each sum goes the cheaper of two ways. Where the rows fill much of the grid of their columns'
values, it is one matrix product a column. Elsewhere it runs over the rows, a block at a time.
"""

from collections.abc import Iterator, Sequence
from math import prod
from typing import Any

import numpy as np

from kcde_cli import progress
from kcde_cli.arrays import Floats, Ints
from kcde_cli.discrete.table import Table, distinct

Matrix = Any  # a NumPy array, or a SciPy sparse array where that would be large and mostly zero

MAX_GRID = 16_000_000  # cells of an array held whole
BLOCK = 2**17  # numbers in a block: it should stay in the cache
MATMUL_GAIN = 12  # multiplications in a matrix product for the price of one done elementwise
_SET_UP = 30_000  # the calls that a sum over rows starts with cost about this many operations


def assemble(entries: Floats, rows: Ints, columns: Ints, shape: tuple[int, int]) -> Matrix:
    """The matrix with the given entries, and zero elsewhere."""
    if prod(shape) > max(2**20, 4 * len(entries)):
        from scipy.sparse import csr_array

        return csr_array((entries, (rows, columns)), shape=shape)
    matrix = np.zeros(shape)
    matrix[rows, columns] = entries
    return matrix


def dense(matrix: Matrix) -> Floats:
    array: Floats = matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
    return array


def blocks(size: int, width: int) -> Iterator[slice]:
    """Cut `size` items that need `width` numbers each into blocks."""
    length = max(BLOCK // width, 4)
    return (slice(start, start + length) for start in range(0, size, length))


def on_grid(grid: Floats, matrices: Sequence[Matrix | None]) -> Floats:
    """The sum at every combination of the matrices' rows. None leaves a column as it is."""
    shape = [u if m is None else m.shape[0] for u, m in zip(grid.shape, matrices, strict=True)]
    for size, matrix in zip(grid.shape, matrices, strict=True):
        # Each turn moves the first axis to the end, so that d turns restore the order.
        turned = grid.reshape(size, -1).T
        grid = turned if matrix is None else turned @ matrix.T
    return grid.reshape(shape)


def grid_cost(sources: Sequence[int], targets: Sequence[int]) -> float:
    """The work of `on_grid`, in elementwise operations; infinite if it needs too much memory."""
    sizes = [prod(targets[:j]) * prod(sources[j:]) for j in range(len(sources) + 1)]
    if max(sizes) > MAX_GRID:
        return np.inf
    return sum(size * (2 + u / MATMUL_GAIN) for size, u in zip(sizes[1:], sources, strict=True))


def point_cost(table: Table) -> float:
    """The work of `pointwise` for one point."""
    return min(len(table) * len(table.shape), _point_cost_on_grid(table))


def _point_cost_on_grid(table: Table) -> float:
    size = table.grid_size
    return size / MATMUL_GAIN + 2 * size / table.shape[0] if size <= MAX_GRID else np.inf


def pointwise(table: Table, factors: Sequence[Floats]) -> Floats:
    """Σₐ wₐ Πⱼ Fⱼ[p, yₐⱼ] for each point p. Fⱼ has a row a point and a column a value."""
    sums = np.empty(len(factors[0]))
    if point_cost(table) == _point_cost_on_grid(table):
        grid = table.grid.reshape(table.shape[0], -1)
        for block in blocks(len(sums), grid.shape[1]):
            partial = factors[0][block] @ grid
            for factor in factors[1:]:
                partial = partial.reshape(len(partial), factor.shape[1], -1)
                partial = np.einsum("pur,pu->pr", partial, factor[block])
            sums[block] = partial[:, 0]
        return sums
    for block in blocks(len(sums), len(table)):
        products = factors[0][block].T.take(table.index[0], axis=0)
        for factor, index in zip(factors[1:], table.index[1:], strict=True):
            products *= factor[block].T.take(index, axis=0)
        sums[block] = table.weights @ products
    return sums


def at_points(table: Table, matrices: Sequence[Matrix], points: Ints) -> Floats:
    """The sum at each of the points (d × P), which are given as rows of the matrices."""
    used, places = zip(*map(distinct, points), strict=True)
    if grid_cost(table.shape, list(map(len, used))) < points.shape[1] * point_cost(table):
        grid = on_grid(table.grid, [m[rows] for m, rows in zip(matrices, used, strict=True)])
        return np.asarray(grid[places])
    sums = np.empty(points.shape[1])
    for block in blocks(len(sums), sum(table.shape)):
        factors = [dense(m[rows[block]]) for m, rows in zip(matrices, points, strict=True)]
        sums[block] = pointwise(table, factors)
    return sums


def pairs_cost(table: Table) -> float:
    """The work of a sum over all pairs of rows."""
    return min(grid_cost(table.shape, table.shape), _pair_cost_by_rows(table))


def _pair_cost_by_rows(table: Table) -> float:
    return _SET_UP + len(table) ** 2 * len(table.shape)


def pair_weights(table: Table, matrices: Sequence[Floats], j: int) -> Floats:
    """A, such that Σ A ∘ Mⱼ = Σₐ Σ_b wₐ w_b Πₖ Mₖ[yₐₖ, y_bₖ] whatever Mⱼ is. All are square."""
    size = table.shape[j]
    if len(table.shape) == 2:
        cells = assemble(
            table.weights, table.index[j], table.index[1 - j], (size, table.shape[1 - j])
        )
        return np.asarray(cells @ (cells @ matrices[1 - j]).T).T
    if len(table.shape) == 1 or grid_cost(table.shape, table.shape) <= _pair_cost_by_rows(table):
        smoothed = on_grid(table.grid, [None if k == j else m for k, m in enumerate(matrices)])
        left, right = (g.swapaxes(0, j).reshape(size, -1) for g in (table.grid, smoothed))
        return left @ right.T
    progress.step()
    order = np.argsort(table.index[j], kind="stable")
    index, weights = table.index[:, order], table.weights[order]
    starts = np.searchsorted(index[j], np.arange(size))
    factors = _merged([(m, index[k]) for k, m in enumerate(matrices) if k != j], len(table) // 16)
    others = [(matrix.take(rows, axis=1), rows) for matrix, rows in factors]
    result = np.zeros((size, size))
    for block in blocks(len(table), len(table)):
        products = np.outer(weights[block], weights)
        for columns, rows in others:
            products *= columns[rows[block]]
        np.add.at(result, index[j, block], np.add.reduceat(products, starts, axis=1))
    return result


def _merged(factors: Sequence[tuple[Floats, Ints]], most: int) -> list[tuple[Floats, Ints]]:
    """Join columns of few values into columns of up to `most`, as each costs a pass over pairs."""
    merged = [factors[0]]
    for matrix, rows in factors[1:]:
        left, places = merged[-1]
        if len(left) * len(matrix) <= most:
            merged[-1] = np.asarray(np.kron(left, matrix), float), places * len(matrix) + rows
        else:
            merged.append((matrix, rows))
    return merged
