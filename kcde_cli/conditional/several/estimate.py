"""The estimator (1.6) with a product kernel in x. At each x it is a mixture of kernels in y."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from kcde_cli.arrays import Floats, Ints, Mask
from kcde_cli.conditional.mixtures import first_reaching, log_mixture, places
from kcde_cli.conditional.several.product import ProductKernel
from kcde_cli.kernels.base import TunableKernel
from kcde_cli.kernels.continuous import ConditionalKernel, Gaussian
from kcde_cli.numerics.bands import band

_FAR = 1e4  # ranges of x. Farther out nothing changes, and squared distances would lose digits
_BATCH_PAIRS, _BLOCK_PAIRS = 2**22, 2**17
_FEWEST_ROWS = 8  # in a block of weights, for a matrix product to pay
_LATTICE_STEP = 0.5  # times b: the Gaussian kernel is then rebuilt to 1e-8
_TAIL = 1e-5  # of the kernel's peak: a lower density is taken again, in logs, if its log is wanted


@dataclass(frozen=True, eq=False)
class ProductEstimator:
    """A `law.RowwiseDensity`, whose values are NaN where no row is within reach.

    Attributes:
        rows: n × (p + 1), sorted by the last column, which is y.
        weights: each row's own weight.
        kernels, bandwidth: one for each column.
    """

    rows: Floats
    weights: Floats
    kernels: Sequence[TunableKernel]
    bandwidth: Floats

    bounds: ClassVar[tuple[float, float]] = (-np.inf, np.inf)

    @property
    def batch_rows(self) -> int:
        return max(_FEWEST_ROWS, _BATCH_PAIRS // len(self._levels[0]))

    def given(self, x: Floats) -> "Mixture":
        kernel = self.kernels[-1]
        assert isinstance(kernel, ConditionalKernel)
        return Mixture(self.level_shares(x), self._levels[0], kernel, float(self.bandwidth[-1]))

    def reaches(self, x: Floats) -> Mask:
        if not any(kernel.has_edge for kernel in self.kernels[:-1]):
            return np.ones(len(x), dtype=bool)
        return np.concatenate([x[:0, 0] > 0, *(block.any(axis=1) for _, block in self._blocks(x))])

    def level_shares(self, x: Floats) -> Floats:
        """k × the distinct values of y: the total weight of the rows at each."""
        values, starts = self._levels
        shares = np.empty((len(x), len(values)))
        for part, block in self._blocks(x):
            block = np.add.reduceat(block, starts, axis=1) if len(starts) < len(block.T) else block
            with np.errstate(divide="ignore", invalid="ignore"):
                np.multiply(block, 1 / block.sum(axis=1, keepdims=True), out=shares[part])
        return shares

    def _blocks(self, x: Floats) -> Iterator[tuple[slice, Floats]]:
        x, size = x.clip(*self._limits), max(_FEWEST_ROWS, _BLOCK_PAIRS // len(self.rows))
        product = self._product
        for start in range(0, len(x), size):
            part = slice(start, start + size)
            yield part, product.weigh(product.targets(x[part]), self.bandwidth[:-1]).values

    @cached_property
    def _limits(self) -> tuple[Floats, Floats]:
        low, high = self.rows[:, :-1].min(axis=0), self.rows[:, :-1].max(axis=0)
        far = _FAR * (high - low + self.bandwidth[:-1])
        return low - far, high + far

    @cached_property
    def _product(self) -> ProductKernel:
        return ProductKernel(self.kernels[:-1], self.rows[:, :-1], self.weights)

    @cached_property
    def _levels(self) -> tuple[Floats, Ints]:
        return np.unique(self.rows[:, -1], return_index=True)


@dataclass(frozen=True, eq=False)
class Mixture:
    """A `law.Density` whose x is a row of `shares`: Σⱼ shareⱼ K((y − centreⱼ)/b) / b.

    Attributes:
        shares: rows × centres, each row summing to 1.
        centres: sorted.
    """

    shares: Floats
    centres: Floats
    kernel: ConditionalKernel
    b: float

    bounds: ClassVar[tuple[float, float]] = (-np.inf, np.inf)

    def evaluate(self, y: Floats, x: Floats, with_cdf: bool) -> Floats:
        few = len(y) * len(self.centres) <= _BLOCK_PAIRS
        return (self if few else self._compressed)._summed(y, places(x), with_cdf, few)

    def log_density(self, y: Floats, x: Floats) -> Floats:
        density = self.evaluate(y, x, with_cdf=False)[0]
        faint = (density * self.b < _TAIL) & (not self.kernel.has_edge)

        def log_kernels(points: Ints) -> Floats:
            return self.kernel.log_density(y[points, None], self.centres, self.b)

        return log_mixture(density, faint, self.shares, x, log_kernels)

    def survival(self, y: Floats, x: Floats) -> Floats:
        return np.asarray(self._upside_down.evaluate(-y, x, with_cdf=True)[1])

    def mean(self, x: Floats) -> Floats:
        return self.averages(self.centres, x)

    def averages(self, values: Floats, x: Floats) -> Floats:
        """Σⱼ shareⱼ vⱼ, for one value at each centre."""
        return np.asarray((self.shares @ values)[places(x)])

    def guess(self, p: Floats, x: Floats) -> tuple[Floats, Floats]:
        """The quantiles of the centres, and the kernel's width."""
        mixture = self._compressed
        found = first_reaching(mixture._below[:, 1:], p, x)
        return mixture.centres[found], np.full(len(p), self.b * self.kernel.sd)

    def reaches(self, x: Floats) -> Mask:
        return np.asarray(~np.isnan(self.shares[places(x), 0]))

    def _summed(self, y: Floats, rows: Ints, with_cdf: bool, all_centres: bool) -> Floats:
        """In bands of y. Centres below a band add their whole share to the CDF."""
        values, order, b = np.empty((2, len(y))), np.argsort(y), self.b
        reach = np.inf if all_centres else self.kernel.radius * b
        y = y.clip(self.centres[0] - 1e3 * b, self.centres[-1] + 1e3 * b)
        for part, close in band(y[order], self.centres, reach, _BLOCK_PAIRS // 4, 1024):
            here = order[part]
            dy, shares = y[here, None] - self.centres[close], self.shares[rows[here], close]
            values[:, here] = 0 * self.shares[rows[here], 0]  # NaN shows even if no centre is close
            values[0, here] += np.vecdot(shares, self.kernel.at_square(dy * dy, b)) / b
            if with_cdf:
                below = self._below[rows[here], close.start] if close.start else 0
                values[1, here] += below + np.vecdot(shares, self.kernel.cdf(dy / b))
        return values

    @cached_property
    def _below(self) -> Floats:
        return np.pad(np.cumsum(self.shares, axis=1), [(0, 0), (1, 0)])

    @cached_property
    def _upside_down(self) -> "Mixture":
        return replace(self, shares=self.shares[:, ::-1].copy(), centres=-self.centres[::-1])

    @cached_property
    def _compressed(self) -> "Mixture":
        """The same density from fewer centres, if the kernel is Gaussian.

        That kernel is a sum of narrower ones on a lattice, which all centres can share.
        """
        if not isinstance(self.kernel, Gaussian):
            return self
        step, narrow = _LATTICE_STEP * self.b, self.b / np.sqrt(2)
        reach, origin = self.kernel.radius * narrow, self.centres[0]
        offsets = np.arange(-np.ceil(reach / step), reach / step + 2)
        nodes = origin + step * np.unique(
            np.unique((self.centres - origin) // step)[:, None] + offsets
        )
        if 2 * len(nodes) > len(self.centres):
            return self
        shares = np.zeros((len(self.shares), len(nodes)))
        for part, close in band(self.centres, nodes, reach, _BLOCK_PAIRS, 512):
            spread = self.kernel.log_density(nodes[close], self.centres[part, None], narrow)
            shares[:, close] += self.shares[:, part] @ (step * np.exp(spread.clip(-100)))
        return Mixture(shares / shares.sum(axis=1, keepdims=True), nodes, self.kernel, narrow)
