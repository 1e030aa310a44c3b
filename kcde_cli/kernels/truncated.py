"""A kernel for counts that lie between known bounds."""

from dataclasses import replace

import numpy as np

from kcde_cli.arrays import Floats, Ints
from kcde_cli.kernels.discrete import DiscreteKernel
from kcde_cli.kernels.support import CountBounds, Support

# At h = 1 the binomial kernel of the upper bound has no mass inside; its limit is used instead.
_BELOW_ONE = 1 - 1e-9


class TruncatedCounts(DiscreteKernel):
    """Another kernel of counts, given that the observation lies within `limits`.

    K(x, h; y) is divided by the share of K(x, h; ·) that is within them, and targets outside
    them get nothing. Without that division the estimate would sag at each bound.
    """

    name = "truncated"
    kernel: DiscreteKernel
    limits: CountBounds

    def pmf(self, x: Ints, y: Ints, h: Floats) -> Floats:
        x, h = np.asarray(x), np.where(h == 1, _BELOW_ONE, h)
        # The observations that reach x are no farther from it than the targets that x reaches.
        first, last = self.kernel.reach(x)
        spread = int(np.maximum(x - first, last - x).max()) + 1
        near = x[..., None] + np.arange(-spread, spread + 1)
        masses = self.kernel.pmf(x[..., None], near.clip(0), h[..., None]) * (near >= 0)
        inside = (masses * self._holds(near)).sum(axis=-1)
        scale = np.divide(masses.sum(axis=-1), inside, out=np.zeros_like(inside), where=inside > 0)
        return np.asarray(self.kernel.pmf(x, y, h) * scale * (self._holds(x) & self._holds(y)))

    def bounds(self) -> tuple[float, float]:
        return self.kernel.bounds()

    def reach(self, y: Ints) -> tuple[Ints, Ints]:
        first, last = self.kernel.reach(y)
        return first.clip(*self.limits), last.clip(*self.limits)

    def for_column(self, values: Ints) -> tuple[DiscreteKernel, Support]:
        return self, replace(super().for_column(values)[1], bounds=self.limits)

    def _holds(self, counts: Ints) -> Ints:
        return np.asarray(np.clip(counts, *self.limits) == counts)
