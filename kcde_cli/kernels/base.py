"""What every kernel can do, whatever kind of column it smooths."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np

from kcde_cli.arrays import Floats
from kcde_cli.parts import Part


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
