"""What every kernel can do, whatever kind of column it smooths."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np

from kcde_cli.arrays import Floats
from kcde_cli.parts import Part

_UNDER_GAP = 0.02  # of the median gap between values: a narrower kernel changes nothing more
_MOST_KERNELS = 40_000  # side by side across the data; narrower ones would only cost memory
_FLAT = 100  # times the range of the values: a kernel this wide weighs them all alike


class Kernel(Part):
    """Spreads each observed value of one column over its neighbours, as far as a bandwidth says."""

    # Whether the kernel ends, so that a pair of rows can come into reach as a bandwidth grows.
    # Each such pair puts a kink in a criterion.
    has_edge: ClassVar[bool] = False

    @abstractmethod
    def log_density(self, targets: Floats, observed: Floats, h: Floats | float) -> Floats:
        """The log of the density, or the mass, that an observed value puts at a target.

        The three arguments broadcast.
        """

    def reach_from(self, h: float, nearest: Floats) -> Floats:
        """How far off a value can be and still count, if the nearest one is so far off."""
        return np.full(len(nearest), np.inf)

    def verify(self) -> None:
        """Raise InputError if the kernel cannot be used."""


class TunableKernel(Kernel):
    """A kernel of the conditional estimator. It tells the selectors what its bandwidth means."""

    # The bandwidth is in proportion to this power of the kernel's standard deviation.
    width_power: ClassVar[int] = 1

    @abstractmethod
    def search_range(self, observed: Floats, floor: float) -> Floats:
        """The lowest, the lowest likely, the highest likely and the highest bandwidth.

        `floor` is the least standard deviation that the column's resolution allows.
        """

    def lattice_mass(self, step: float, h: Floats) -> Floats:
        """δ Σₖ K_h(kδ) at each h, for values rounded to steps of δ. By default it is taken as 1.

        Rounded values meet a narrow kernel only at its peak, which would flatter it. A criterion
        divides by this mass to undo that.
        """
        return np.ones(len(h))

    def quadrature(self, observed: Floats, h: float) -> tuple[Floats, Floats]:
        """For a kernel in y: sorted nodes and weights that integrate a product of two over y."""
        raise NotImplementedError(f"{type(self).__name__} has no quadrature")

    def quadrature_reach(self, h: float) -> float:
        """How far from its value a kernel counts in that quadrature."""
        return np.inf

    def masses(self, observed: Floats, h: float) -> Floats | None:
        """For a kernel in y: the integral of each value's kernel, or None if that is always 1.

        An estimate is divided by the weighted mean of these.
        """
        return None


class ResponseKernel(TunableKernel):
    """A kernel in y whose shape changes with the observed value."""

    @abstractmethod
    def quadrature(self, observed: Floats, h: float) -> tuple[Floats, Floats]:
        """Nodes and weights that integrate, or sum, a product of two kernels over y."""


def sd_range(observed: Floats, floor: float) -> Floats:
    """The four ends of `search_range` for a continuous column, as standard deviations."""
    distinct = np.unique(observed)
    if len(distinct) == 1:  # in some of a sample's rows; any bandwidth then gives the same weights
        return np.ones(4)
    gap = float(np.median(np.diff(distinct)))
    spread = float(np.ptp(np.quantile(distinct, [0.05, 0.95])))
    lowest = max(floor, gap * max(_UNDER_GAP, len(distinct) / _MOST_KERNELS))
    return np.array([lowest, gap / 2, spread, _FLAT * float(np.ptp(distinct))])
