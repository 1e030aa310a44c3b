"""The leave-one-out sums, pair by pair: exact for any kernel, and the quickest on few rows.

The x factor depends on a alone and the y factor on b alone. So a grid of bandwidths costs little
more than its two sides, and matrix products do the rest.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from kcde_cli import progress
from kcde_cli.arrays import Floats
from kcde_cli.conditional.sums.choice import FEW_ROWS, Effort
from kcde_cli.conditional.sums.isolated import Neighbours
from kcde_cli.conditional.sums.weights import in_precision, row_weights
from kcde_cli.numerics.bands import band, gaps_within, rows_in_reach, squared_distances
from kcde_cli.numerics.gauss_transform import slabs

_UNDERFLOW = 1e-130  # a smaller sum may be made of kernels that were raised to their floor
_LOG_FAINT = -20.0  # under this, a row's best neighbour may lie beyond the band that was summed
_TINY = 1e-300  # stands for 0 under a division or a logarithm
# Numbers in the arrays of one block of rows, so that they stay in the processor's cache.
_LIKELIHOOD_BLOCK, _LSCV_BLOCK, _SQUARES_BLOCK = 2**16, 2**21, 2**15


@dataclass(frozen=True)
class PairSums:
    """With wᵢⱼ the leave-one-out weights, each row of which sums to 1.

    The methods take A bandwidths for x and B for y, and give A × B sums over the rows i, each
    times its count. They leave out the factor 1/b.
    """

    rows: Neighbours
    effort: Effort

    def log_densities(self, a: Floats, b: Floats) -> Floats:
        """Σᵢ log Σⱼ wᵢⱼ K((yᵢ − yⱼ)/b)."""
        points, kernel, total = self.rows.points, self.rows.kernels[-1], np.zeros((len(a), len(b)))
        pairs = _LIKELIHOOD_BLOCK * (1 + self._single) // max(len(a), len(b))
        for rows, near, shares in self._blocks(a, pairs, 64):
            in_x = self._weights(rows, near, a, shares, self._single)
            dy2 = squared_distances(points.y[rows], points.y[near])
            np.copyto(dy2, np.inf, where=shares == 0)
            nearest = kernel.take_out_nearest(dy2)
            in_y = kernel.at_square(*in_precision(dy2[:, None], b[:, None], self._single))
            sums = (in_x @ in_y.swapaxes(1, 2)).astype(float)
            weights = (in_x @ np.ones(in_x.shape[2], in_x.dtype)).astype(float)  # quicker than sum
            with np.errstate(divide="ignore"):
                logs = np.log(sums / np.maximum(weights, _TINY)[..., None])
            logs -= nearest[:, None, None] / (2 * b * b)
            if not kernel.has_edge and self.effort is not Effort.SCAN:
                banded = near.stop - near.start < len(points)
                doubtful = (sums < _UNDERFLOW) | (banded & (logs < _LOG_FAINT))
                for i, j in np.argwhere(doubtful.any(axis=0)):
                    lost = np.flatnonzero(doubtful[:, i, j])
                    logs[lost, i, j] = self.rows.log_densities(rows.start + lost, a[i], b[j])
            total += np.einsum("r,rab->ab", points.count[rows], logs)
        return total

    def squares_and_densities(self, a: Floats, b: Floats) -> tuple[Floats, Floats]:
        """Σᵢ Σⱼₖ wᵢⱼ wᵢₖ K∗K((yⱼ − yₖ)/b), and Σᵢ Σⱼ wᵢⱼ K((yᵢ − yⱼ)/b)."""
        points, kernel = self.rows.points, self.rows.kernels[-1]
        squares, densities = np.zeros((2, len(a), len(b)))
        most = int(np.clip(rows_in_reach(points.x, kernel.radius * a[-1]), 32, 300))
        for rows, near, shares in self._blocks(a, _LSCV_BLOCK // len(a), most):
            by_y = np.argsort(points.y[near])
            # In full precision, as LSCV jumps where a row gains its first neighbour.
            weights = self._weights(rows, near.start + by_y, a, shares[:, by_y], single=False)
            root = np.sqrt(points.count[rows])[:, None, None]
            weights *= root / np.maximum(weights.sum(axis=2, keepdims=True), _TINY)
            if not kernel.has_edge:
                weights[weights < 1e-30] = 0  # their products would be slow subnormal numbers
            weights = weights.swapaxes(0, 1).astype("f4" if self._single else "f8", copy=False)
            y = points.y[near][by_y]
            dy2 = squared_distances(points.y[rows], y)
            for part in slabs(len(dy2), len(y) * len(b)):
                in_y = kernel.at_square(*in_precision(dy2[part], b[:, None, None], self._single))
                in_y *= root[part, 0]
                densities += weights[:, part].reshape(len(a), -1) @ in_y.reshape(len(b), -1).T
            squares += self._squares(weights, y, b)
        return squares, densities

    def _squares(self, weights: Floats, y: Floats, b: Floats) -> Floats:
        """Σ (WᵀW ∘ K∗K) for each a and b. It is symmetric and, with y sorted, zero off a band."""
        kernel, total = self.rows.kernels[-1], np.zeros((len(weights), len(b)))
        for rows, near in band(y, y, 2 * kernel.radius * b[-1], _SQUARES_BLOCK, 48):
            after = slice(rows.start, near.stop)
            products = weights[:, :, rows].swapaxes(1, 2) @ weights[:, :, after]
            products[:, :, rows.stop - rows.start :] *= 2
            dy2 = squared_distances(y[rows], y[after]).ravel()
            dy2, widths = in_precision(dy2, b[:, None], self._single)
            for part in slabs(len(b), 4 * len(dy2)):
                convolved = kernel.convolved_at_square(dy2, widths[part])
                total[:, part] += products.reshape(len(total), -1) @ convolved.T
        return total

    @property
    def _single(self) -> bool:
        """Single precision halves a search's time, if the kernel falls to 0 without a jump."""
        kernel = self.rows.kernels[-1]
        return kernel.has_edge and self.effort is not Effort.EXACT and not self.rows.jumps

    def _blocks(self, a: Floats, pairs: int, most: int) -> Iterator[tuple[slice, slice, Floats]]:
        """Blocks of rows, with the rows that can count for them, and the shares of those."""
        progress.step()
        points = self.rows.points
        nearest = gaps_within(points.x) if len(points) > FEW_ROWS else np.full(len(points), np.inf)
        far = self.rows.kernels[0].reach_from(a[-1], nearest)
        for rows, near in band(points.x, points.x, far, pairs, most):
            targets, sources = np.arange(rows.start, rows.stop), np.arange(near.start, near.stop)
            yield rows, near, points.shares(targets[:, None], sources)

    def _weights(
        self, rows: slice, near: slice | np.ndarray, a: Floats, shares: Floats, single: bool
    ) -> Floats:
        x = self.rows.points.x
        return row_weights(self.rows.kernels[0], x[rows], x[near], a, shares, single)
