"""Sums Σⱼ wⱼ f(xᵢ − xⱼ) g(yᵢ − yⱼ) in time linear in n, for even functions of short reach.

The plane is cut into cells. On a pair of cells, f(x − x′) is replaced by its least-squares
polynomial in x and x′, so a cell acts only through the Legendre moments of its rows, and moments
move between neighbours by small matrix products. This is the fast Gauss transform, for any f.

Only occupied cells are kept, so outliers and clusters cost little, and the moments do not depend
on f or g, so nearby bandwidths share them.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.polynomial.legendre import leggauss, legvander

from kcde_cli.arrays import Floats, Ints

TERMS = 16  # polynomials in a box
_SLAB = 2**17  # numbers in a temporary that should stay in the cache


def slabs(count: int, numbers_each: int) -> Iterator[slice]:
    """Cut `count` items into runs whose temporaries stay small."""
    step = max(1, _SLAB // max(1, numbers_each))
    return (slice(start, start + step) for start in range(0, count, step))


def _run_sums(blocks: Floats, starts: Ints) -> Floats:
    """np.add.reduceat, which is slow on many short runs of wide blocks. Overwrites `blocks`."""
    if blocks.size < 2**15:
        return np.add.reduceat(blocks, starts)
    sizes = np.diff(starts, append=len(blocks))
    rank, stride = np.arange(len(blocks)) - np.repeat(starts, sizes), 1
    while stride < sizes.max():  # pairs, then pairs of pairs
        givers = np.flatnonzero(rank % (2 * stride) == stride)
        blocks[givers - stride] += blocks[givers]
        stride *= 2
    return blocks[starts]


@dataclass(frozen=True)
class Axis:
    """One coordinate of the rows, cut into boxes."""

    boxes: Floats  # sorted numbers of the occupied boxes; floats, as an outlier's may be huge
    index: Ints  # each row's place in `boxes`
    offset: Floats  # each row's position inside its box, in [−1, 1]
    terms: int

    @staticmethod
    def cut(values: Floats, width: float) -> "Axis":
        scaled = values / width
        box = np.floor(scaled)
        boxes, index = np.unique(box, return_inverse=True)
        return Axis(boxes, index, 2 * (scaled - box) - 1, TERMS)

    @staticmethod
    def groups(index: Ints) -> "Axis":
        """An axis along which rows only meet those of their own group."""
        return Axis(np.arange(index.max() + 1.0), index, np.zeros(len(index)), 1)

    def around(self, centres: Floats, reach: int) -> Ints:
        """The places of the boxes −reach … reach away from each centre; −1 for empty ones."""
        steps = np.arange(-reach, reach + 1)
        found = np.searchsorted(self.boxes, centres[:, None] + steps).clip(max=len(self.boxes) - 1)
        return np.where(self.boxes[found] - centres[:, None] == steps, found, -1)


@dataclass(frozen=True)
class Sites:
    """A sorted set of cells. A cell is where an x box (its column) meets a y box (its row)."""

    x: Axis
    y: Axis
    keys: Ints

    @property
    def column(self) -> Ints:
        return self.keys // len(self.y.boxes)

    @property
    def row(self) -> Ints:
        return self.keys % len(self.y.boxes)

    def find(self, column: Ints, row: Ints) -> Ints:
        """The places of the given cells; −1 for those not in the set."""
        keys = column * len(self.y.boxes) + row
        found = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
        return np.where((column >= 0) & (row >= 0) & (self.keys[found] == keys), found, -1)

    def column_sums(self, values: Floats) -> Floats:
        """From a value for each cell to their sum for each x box."""
        sums, column = np.zeros((len(self.x.boxes), *values.shape[1:])), self.column
        starts = np.flatnonzero(np.diff(column, prepend=-1))
        sums[column[starts]] = _run_sums(values.copy(), starts)
        return sums

    def sums_below(self, values: Floats, targets: "Sites", reach: int) -> Floats:
        """For each target, the sum of the values of its column's cells that are beyond reach."""
        running = np.cumsum(np.concatenate([0 * values[:1], values]), axis=0)
        foot = targets.column * len(self.y.boxes)
        limit = foot + np.searchsorted(self.y.boxes, targets.y.boxes[targets.row] - reach)
        return np.asarray(
            running[np.searchsorted(self.keys, limit)] - running[np.searchsorted(self.keys, foot)]
        )

    def beside(self, onto: Axis, reach: int) -> tuple["Sites", Ints]:
        """The cells in the columns of `onto` that these reach along x, and their sources."""
        columns = onto.around(self.x.boxes, reach)[self.column]
        keys = (columns * len(self.y.boxes) + self.row[:, None])[columns >= 0]
        reached = Sites(onto, self.y, np.unique(keys))
        sources = self.x.around(onto.boxes, reach)[reached.column]
        return reached, self.find(sources, reached.row[:, None])

    def above_and_below(self, targets: "Sites", reach: int) -> Ints:
        """For each target, the cells within reach along y. Both sets share their x axis."""
        rows = self.y.around(targets.y.boxes, reach)[targets.row]
        return self.find(targets.column[:, None], rows)


class Cells:
    """The rows, grouped by the cell that they lie in.

    A cell's rows fill packs of one size, padded with zeros, so one matrix product serves them all.
    """

    def __init__(self, x: Axis, y: Axis) -> None:
        key = x.index * len(y.boxes) + y.index
        order = np.argsort(key, kind="stable")
        starts = np.flatnonzero(np.diff(key[order], prepend=-1))
        sizes = np.diff(starts, append=len(key))
        self.sites = Sites(x, y, key[order[starts]])
        self.depth = int(np.clip(sizes.mean() / 2, 4, 256))
        packs = -(-sizes // self.depth)
        self._first_pack = np.cumsum(packs) - packs
        self.cell_of_pack = np.repeat(np.arange(len(sizes)), packs)
        self._slot = np.empty(len(key), dtype=np.int64)
        shift = np.repeat(self._first_pack * self.depth - starts, sizes)
        self._slot[order] = np.arange(len(key)) + shift
        # packs × depth × terms
        self.x_basis = np.asarray(legvander(self.pack(x.offset), x.terms - 1), dtype=float)
        self.y_basis = np.asarray(legvander(self.pack(y.offset), y.terms - 1), dtype=float)

    def pack(self, values: Floats) -> Floats:
        """From the order of the rows to packs × depth, padded with zeros."""
        packed = np.zeros(len(self.cell_of_pack) * self.depth)
        packed[self._slot] = values
        return packed.reshape(-1, self.depth)

    def products(self, left: Floats, weights: Floats, right: Floats) -> Floats:
        """Σ weight · left ⊗ right over each cell's rows. `left` and `right` are packed."""
        packed = self.pack(weights)[..., None]
        sums = np.empty((len(packed), left.shape[2], right.shape[2]))
        for part in slabs(len(packed), self.depth * TERMS):
            np.matmul((left[part] * packed[part]).swapaxes(1, 2), right[part], out=sums[part])
        return _run_sums(sums, self._first_pack)

    def moments(self, weights: Floats) -> Floats:
        """cells × x terms × y terms."""
        return self.products(self.x_basis, weights, self.y_basis)

    def forms(self, left: Floats, matrices: Floats, right: Floats) -> Floats:
        """leftᵀ M right for each row, with its cell's M, or with one M for all."""
        values = np.empty(left.shape[:2])
        for part in slabs(len(values), (self.depth + TERMS) * TERMS):
            matrix = matrices if matrices.ndim == 2 else matrices[self.cell_of_pack[part]]
            half = matrix @ right[part].swapaxes(1, 2)
            np.einsum("ktr,ktr->kr", left[part].swapaxes(1, 2), half, out=values[part])
        return values.take(self._slot)

    def evaluate(self, coefficients: Floats) -> Floats:
        """Each cell's polynomial at its rows. With one y term, it is a polynomial in x alone."""
        return self.forms(self.x_basis, coefficients, self.y_basis[..., : coefficients.shape[2]])

    def column_totals(self, sites: Sites, coefficients: Floats) -> Floats:
        """At each row, the sum over all y of the polynomials of the sites in its column."""
        return self.evaluate(sites.column_sums(coefficients[..., :1])[self.sites.column])


@cache
def _projection(nodes: int) -> tuple[Floats, Floats]:
    """Gauss nodes in units of a box, and the matrix from values there to Legendre coefficients."""
    t, weights = leggauss(nodes)
    return t / 2, (legvander(t, TERMS - 1) * weights[:, None] * (np.arange(TERMS) + 0.5)).T


def transfer(function: Callable[[Floats], Floats], reach: int, smooth: bool) -> Floats:
    """Expand function(target − source), in box widths, on the boxes −reach … reach away.

    The shape is (2 reach + 1) × target terms × source terms. Kinks and jumps take more nodes.
    """
    t, project = _projection(TERMS + 2 if smooth else 4 * TERMS)
    values = function(t[:, None] - t - np.arange(-reach, reach + 1)[:, None, None])
    return np.asarray(project @ values @ project.T)


def _gather(blocks: Floats, places: Ints) -> Floats:
    gathered = blocks.take(places, axis=0, mode="wrap")
    gathered[places < 0] = 0
    return gathered


def move(blocks: Floats, sources: Ints, matrices: Floats) -> Floats:
    """Pass each cell the moments of its neighbours along one axis.

    It gives Σ over the offsets δ of matrices[δ] @ blocks[sources[:, δ]].
    """
    side_by_side = np.concatenate(list(matrices), axis=1)
    moved = np.empty((len(sources), len(side_by_side), blocks.shape[2]))
    for part in slabs(len(sources), side_by_side.shape[1] * blocks.shape[2]):
        stacked = _gather(blocks, sources[part]).reshape(-1, side_by_side.shape[1], blocks.shape[2])
        np.matmul(side_by_side, stacked, out=moved[part])
    return moved


def correlate(left: Floats, right: Floats, neighbours: Ints) -> Floats:
    """For each offset δ, Σ over cells of leftᵀ right[neighbours[:, δ]].

    Multiplied by the matrices of `transfer` and summed, it is a sum of f over pairs of rows.
    """
    sums = np.zeros((neighbours.shape[1], TERMS, TERMS))
    for total, places in zip(sums, neighbours.T, strict=True):
        present = np.flatnonzero(places >= 0)
        for part in slabs(len(present), TERMS * TERMS):
            cells = present[part]
            total += left[cells].reshape(-1, TERMS).T @ right[places[cells]].reshape(-1, TERMS)
    return sums
