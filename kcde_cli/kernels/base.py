"""What every kernel can do, whatever kind of column it smooths."""

from abc import abstractmethod

from kcde_cli.arrays import Floats
from kcde_cli.parts import Part


class Kernel(Part):
    """Spreads each observed value of one column over its neighbours, as far as a bandwidth says."""

    @abstractmethod
    def log_density(self, targets: Floats, observed: Floats, h: Floats | float) -> Floats:
        """The log of the density, or the mass, that an observed value puts at a target.

        The three arguments broadcast.
        """

    def verify(self) -> None:
        """Raise InputError if the kernel cannot be used."""
