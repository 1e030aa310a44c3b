"""The leave-one-out sums, pair by pair: exact for any kernel, and the fastest on few rows.

The x factor depends on a alone and the y factor on b alone, so a grid of bandwidths costs little
more than its two edges, and matrix products do the rest.
"""

from dataclasses import dataclass

import numpy as np

from kcde_cli import progress
from kcde_cli.arrays import Floats
from kcde_cli.conditional.sums.isolated import Neighbours
from kcde_cli.data.leave_out import LeaveOut
from kcde_cli.kernels.continuous import ConditionalKernel
from kcde_cli.numerics.bands import band, gaps_within, rows_in_reach, squared_distances
from kcde_cli.numerics.gauss_transform import slabs

FEW_ROWS = 256  # up to here, pairs are faster than boxes at any bandwidth
_UNDERFLOW = 1e-130
_FAINT = -20.0  # under this log-sum, a row's best neighbour may lie beyond the Gaussian's reach


@dataclass(frozen=True)
class PairSums:
    """Both methods give arrays of shape len(a) × len(b), and leave out the factor 1/b."""

    points: LeaveOut
    kernel: ConditionalKernel
    neighbours: Neighbours
    scan: bool  # a scan need not know just how bad a hopeless node is
    single: bool = False  # single precision where it halves the time; right to about 1e-6

    def log_densities(self, a: Floats, b: Floats) -> Floats:
        """Σᵢ log Σⱼ wᵢⱼ K((yᵢ − yⱼ)/b), with wᵢⱼ the leave-one-out weights."""
        progress.step()
        points, kernel, total = self.points, self.kernel, np.zeros((len(a), len(b)))
        pairs = (2**17 if self.single else 2**16) // max(len(a), len(b))
        for rows, near in band(points.x, points.x, self._reach(a), pairs):
            dx2, shares, x_gap = self._x_distances(rows, near)
            dy2 = squared_distances(points.y[rows], points.y[near])
            if kernel.smooth:
                dy2[dx2 == np.inf] = np.inf
            y_gap = self._take_out_gap(dy2)
            kx = kernel.at_square(*self._cast(dx2[:, None], a[:, None]))
            if shares is not None:
                kx *= shares[:, None]
            ky = kernel.at_square(*self._cast(dy2[:, None], b[:, None]))
            sums = (kx @ ky.swapaxes(1, 2)).astype(float)
            with np.errstate(divide="ignore"):
                logs = np.log(sums)
            if kernel.smooth:
                logs -= y_gap[:, None, None] / (2 * b * b)
            if kernel.smooth and not self.scan:
                doubtful = sums < _UNDERFLOW
                if near.stop - near.start < len(points.x):
                    doubtful |= logs < _FAINT
                for i, j in np.argwhere(doubtful.any(axis=0)):
                    lost = np.flatnonzero(doubtful[:, i, j])
                    exact = self.neighbours.log_sums(rows.start + lost, a[i], b[j])
                    logs[lost, i, j] = exact + x_gap[lost] / (2 * a[i] ** 2)
            stake = points.stake[rows]
            total += np.einsum("r,rab->ab", stake, logs)
            weights = (kx @ np.ones(kx.shape[2], kx.dtype)).astype(float)  # faster than a sum
            total -= (stake @ np.log(np.maximum(weights, 1e-300)))[:, None]
        return total

    def squares_and_densities(self, a: Floats, b: Floats) -> tuple[Floats, Floats]:
        """Σᵢ Σⱼₖ wᵢⱼ wᵢₖ K∗K((yⱼ − yₖ)/b), and Σᵢ Σⱼ wᵢⱼ K((yᵢ − yⱼ)/b)."""
        progress.step()
        points, kernel = self.points, self.kernel
        squares, densities = np.zeros((2, len(a), len(b)))
        most = int(np.clip(rows_in_reach(points.x, kernel.radius * a[-1]), 32, 300))
        for rows, near in band(points.x, points.x, self._reach(a), 2**21 // len(a), most):
            dx2, shares, _ = self._x_distances(rows, near)
            by_y = np.argsort(points.y[near])
            # In full precision: LSCV jumps where a row gains its first neighbour.
            weights = kernel.at_square(dx2.take(by_y, axis=1), a[:, None, None])
            if shares is not None:
                weights *= shares[:, by_y]
            root = np.sqrt(points.stake[rows])[:, None]
            weights *= root / np.maximum(weights.sum(axis=2, keepdims=True), 1e-300)
            if self.single:
                weights, root = weights.astype(np.float32), root.astype(np.float32)
            # Products of tiny weights would be subnormal numbers, which are slow.
            if kernel.smooth:
                weights[weights < 1e-30] = 0
            y = points.y[near][by_y]
            dy2 = squared_distances(points.y[rows], y)
            for part in slabs(len(dy2), len(y) * len(b)):
                ky = kernel.at_square(*self._cast(dy2[part], b[:, None, None])) * root[part]
                densities += weights[:, part].reshape(len(a), -1) @ ky.reshape(len(b), -1).T
            squares += self._squares(weights, y, b)
        return squares, densities

    def _squares(self, weights: Floats, y: Floats, b: Floats) -> Floats:
        """With y sorted, only a band of each symmetric matrix WᵀW meets K∗K."""
        total = np.zeros((len(weights), len(b)))
        for rows, near in band(y, y, 2 * self.kernel.radius * b[-1], 2**15, 48):
            after = slice(rows.start, near.stop)
            products = weights[:, :, rows].swapaxes(1, 2) @ weights[:, :, after]
            products[:, :, rows.stop - rows.start :] *= 2
            dy2, widths = self._cast(squared_distances(y[rows], y[after]).ravel(), b[:, None])
            for part in slabs(len(b), 4 * len(dy2)):
                convolved = self.kernel.convolved_at_square(dy2, widths[part])
                total[:, part] += products.reshape(len(total), -1) @ convolved.T
        return total

    def _cast(self, d2: Floats, h: Floats) -> tuple[Floats, Floats]:
        """A kernel's arguments, in the precision asked for."""
        if not self.single:
            return d2, h
        # A hair farther, so that rounding never joins rows that the kernel does not.
        scaled = (d2 * ((1 + 1e-6) / h.max() ** 2)).clip(0, 1e30)
        return scaled.astype(np.float32), (h / h.max()).astype(np.float32)

    def _reach(self, a: Floats) -> float | Floats:
        x, reach = self.points.x, float(self.kernel.radius * a[-1])
        if not self.kernel.smooth:
            return reach
        if len(x) <= FEW_ROWS:
            return np.inf
        return np.hypot(reach, gaps_within(x))

    def _x_distances(self, rows: slice, near: slice) -> tuple[Floats, Floats | None, Floats]:
        """Squared distances, infinite for pairs left out; the shares; what was taken off a row."""
        dx2 = squared_distances(self.points.x[rows], self.points.x[near])
        targets = np.arange(rows.start, rows.stop)
        if self.points.plain:
            shares = None
            dx2[targets - rows.start, targets - near.start] = np.inf
        else:
            shares = self.points.shares(targets[:, None], np.arange(near.start, near.stop))
            dx2[shares == 0] = np.inf
        return dx2, shares, self._take_out_gap(dx2)

    def _take_out_gap(self, d2: Floats) -> Floats:
        """A Gaussian only changes by a factor when a row's least d² is taken off, in place."""
        if not self.kernel.smooth:
            return np.zeros(len(d2))
        gap = d2.min(axis=1)
        gap[gap == np.inf] = 0
        d2 -= gap[:, None]
        return np.asarray(gap)
