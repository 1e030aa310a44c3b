"""The leave-one-out sums for a `ResponseKernel` in y, which is no function of a distance alone."""

from collections.abc import Iterator

import numpy as np

from kcde_cli.arrays import Floats
from kcde_cli.conditional.sums.pairs import PairSums
from kcde_cli.kernels.response import within_reach_of_others

_BLOCK, _MOST_ROWS = 2**22, 256  # numbers and rows in a block
_DECIMALS = 30  # of a kernel's value: products of smaller ones can be subnormal, which is slow


class ResponseSums(PairSums):
    """As for `PairSums`, the sums leave out a factor 1/b."""

    def log_densities(self, a: Floats, b: Floats) -> Floats:
        points, total = self.rows.points, np.zeros((len(a), len(b)))
        counted = within_reach_of_others(points.y, self.rows.y_kernel)
        for rows, densities, *_ in self._estimates(a, b):
            with np.errstate(divide="ignore"):
                logs = np.log(np.where(counted[rows, None, None], densities, 1) * b)
            total += np.einsum("r,rab->ab", points.count[rows], logs)
        return total

    def squares_and_densities(self, a: Floats, b: Floats) -> tuple[Floats, Floats]:
        kernel, (squares, total) = self.rows.y_kernel, np.zeros((2, len(a), len(b)))
        for rows, densities, masses, values, weights in self._estimates(a, b):
            count = self.rows.points.count[rows]
            total += np.einsum("r,rab->ab", count, densities)
            for j, h in enumerate(b):
                nodes, steps = kernel.quadrature(values, h)
                kernels = np.exp(kernel.log_density(nodes, values[:, None], h))
                at_nodes = weights.reshape(-1, len(values)) @ kernels.round(_DECIMALS)
                squares[:, j] += count @ (
                    (at_nodes**2 @ steps).reshape(-1, len(a)) / masses[..., j] ** 2
                )
        return squares * b, total * b

    def _estimates(
        self, a: Floats, b: Floats
    ) -> Iterator[tuple[slice, Floats, Floats, Floats, Floats]]:
        """For blocks of rows: the block; their own densities, and the masses by which those were
        divided (rows × A × B each); the distinct y in reach; and the weight that each row gives
        those (rows × A × values)."""
        points, kernel = self.rows.points, self.rows.y_kernel
        of_rows = [kernel.masses(points.y, h) for h in b]
        for rows, near, shares in self._blocks(a, _BLOCK // max(len(a), len(b)), _MOST_ROWS):
            by_y = np.argsort(points.y[near])
            values, starts = np.unique(points.y[near][by_y], return_index=True)
            weights = self._weights(rows, near.start + by_y, a, shares[:, by_y], single=False)
            weights = np.add.reduceat(weights, starts, axis=2)
            weights /= np.maximum(weights.sum(axis=2, keepdims=True), 1e-300)
            own, back = np.unique(points.y[rows], return_inverse=True)
            in_y = np.exp(kernel.log_density(own[:, None, None], values[:, None], b))
            masses = np.ones((1, 1, len(b)))
            if of_rows[0] is not None:
                masses = weights @ np.array(of_rows).T[near.start + by_y[starts]]
                masses[masses == 0] = 1  # for a row with no neighbour
            yield rows, weights @ in_y[back] / masses, masses, values, weights
