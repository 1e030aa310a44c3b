"""Kernels for a y that is bounded, a count or a category."""

import numpy as np

from kcde_cli.arrays import Floats, Mask
from kcde_cli.data.variable import Variable
from kcde_cli.errors import InputError
from kcde_cli.kernels.base import ResponseKernel as ResponseKernel
from kcde_cli.kernels.base import TunableKernel
from kcde_cli.kernels.continuous import ConditionalKernel
from kcde_cli.kernels.discrete import Binomial, DirDU, DiscreteKernel
from kcde_cli.kernels.for_y import SmoothedY
from kcde_cli.kernels.placed import Placed

MOST_VALUES = 3000  # of a discrete y, as a table holds the kernel between every two
_SHARES = np.array([1e-4, 1e-2, 0.999, 0.999])  # a discrete `search_range`, over the greatest h


class Reflected(ResponseKernel):
    """A continuous kernel whose mass beyond a bound is folded back inside."""

    base: ConditionalKernel
    low: float
    high: float

    model_config = TunableKernel.model_config | {"allow_inf_nan": True}

    def images(self, observed: Floats) -> list[Floats]:
        """The values, and their mirror images in each bound."""
        return [
            observed,
            *(2 * end - observed for end in (self.low, self.high) if np.isfinite(end)),
        ]

    def mass(self, observed: Floats, h: Floats | float) -> Floats:
        """That of the images within the bounds. It is 1, unless the kernel spans both bounds."""
        cdf = self.base.cdf
        inside = (
            cdf((self.high - at) / h) - cdf((self.low - at) / h) for at in self.images(observed)
        )
        return np.asarray(sum(inside))

    def log_density(self, targets: Floats, observed: Floats, h: Floats | float) -> Floats:
        total = sum(self.base.at_square((targets - at) ** 2, h) for at in self.images(observed))
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(total / (h * self.mass(observed, h))))

    def quadrature(self, observed: Floats, h: float) -> tuple[Floats, Floats]:
        return self.base.quadrature(observed, h, self.low, self.high)

    def quadrature_reach(self, h: float) -> float:
        return self.base.quadrature_reach(h)

    def search_range(self, observed: Floats, floor: float) -> Floats:
        return self.base.search_range(observed, floor)

    def lattice_mass(self, step: float, h: Floats) -> Floats:
        return self.base.lattice_mass(step, h)

    def means(self, observed: Floats, h: float) -> Floats:
        """The mean of each value's kernel."""
        total = np.zeros(len(observed))
        for at in self.images(observed):
            ends = np.array([self.low - at, self.high - at]) / h
            total += np.diff(at * self.base.cdf(ends) + h * self.base.first_moment(ends), axis=0)[0]
        return total / self.mass(observed, h)


class OnValues(ResponseKernel):
    """One of the paper's discrete kernels, on a set of values and scaled to mass 1 there."""

    base: DiscreteKernel
    values: tuple[float, ...]  # sorted

    width_power = 2  # h is the mass that moves to other values, and so acts as a variance

    def log_density(self, targets: Floats, observed: Floats, h: Floats | float) -> Floats:
        codes = self._codes(np.array(self.values)).reshape(
            -1, *[1] * np.broadcast(observed, h).ndim
        )
        mass = np.exp(self.base.log_density(codes, self._codes(observed), h)).sum(axis=0)
        logs = self.base.log_density(self._codes(targets), self._codes(observed), h)
        return np.asarray(logs - np.log(mass))

    def quadrature(self, observed: Floats, h: float) -> tuple[Floats, Floats]:
        return np.array(self.values), np.ones(len(self.values))

    def search_range(self, observed: Floats, floor: float) -> Floats:
        return np.asarray(_SHARES * self.base.bounds()[1])

    def _codes(self, values: Floats) -> Floats:
        return values if self.base.ordered else np.searchsorted(self.values, values).astype(float)


def kernel_for(y: Floats, variable: Variable, kernel: ConditionalKernel) -> TunableKernel:
    """The kernel in y that the variable's stated kind and bounds ask for, or else `kernel`."""
    if isinstance(variable, SmoothedY):
        return Placed.of(variable, kernel)
    low, high = variable.bounds or (-np.inf, np.inf)
    if not variable.discrete:
        return (
            Reflected(base=kernel, low=low, high=high) if np.isfinite([low, high]).any() else kernel
        )
    seen = np.unique(y)
    if len(seen) > MOST_VALUES:
        raise InputError(
            f"{variable} has {len(seen):,} distinct values, and a discrete kernel takes at most "
            f"{MOST_VALUES:,}; use the selector auto"
        )
    if variable.kind == "category":
        levels = np.arange(len(variable.levels), dtype=float) if variable.levels else seen
        return OnValues(base=DirDU(levels=len(levels)), values=tuple(levels))
    reached = Binomial().for_column(seen.astype(np.int64))[1].starts
    return OnValues(
        base=Binomial(), values=tuple(reached[(low <= reached) & (reached <= high)] * 1.0)
    )


def within_reach_of_others(y: Floats, kernel: TunableKernel) -> Mask:
    """The rows that a likelihood can count.

    The binomial kernel reaches only a few counts below its own, at any bandwidth. A count that no
    other row reaches would make the likelihood zero everywhere.
    """
    if not isinstance(kernel, OnValues):
        return np.ones(len(y), dtype=bool)
    values, place, rows = np.unique(y, return_inverse=True, return_counts=True)
    reached = kernel.log_density(values[:, None], values, 0.5) > -np.inf
    countable = (reached @ rows > 1)[place]
    if not countable.any():
        raise InputError(
            "the counts lie too far apart for the binomial kernel; use the selector auto"
        )
    return np.asarray(countable)
