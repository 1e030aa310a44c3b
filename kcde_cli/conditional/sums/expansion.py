"""How a kernel is laid on the boxes of `numerics.boxes`, for a range of bandwidths."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from kcde_cli.arrays import Floats
from kcde_cli.kernels.continuous import ConditionalKernel
from kcde_cli.numerics.gauss_transform import transfer


@dataclass(frozen=True)
class Accuracy:
    """Lengths are in standard deviations of the scaled kernel."""

    width: float  # of a box, at the smallest bandwidth
    reach: float  # where the Gaussian is cut
    span: float  # largest ratio of bandwidths that share boxes
    weak: float  # a sum below this many K(0) is not trusted, and is redone pair by pair


FINE = Accuracy(width=3.0, reach=8.0, span=3.0, weak=1e-3)  # a Gaussian to 1e-9
SMOOTH = Accuracy(width=4.4, reach=6.5, span=2.7, weak=0.02)  # a Gaussian to 3e-7
COMPACT = Accuracy(width=2.2, reach=6.5, span=1.9, weak=8.0)  # blurs the kernel's edge a little
COMPACT_FINE = Accuracy(width=0.75, reach=6.5, span=1.9, weak=100.0)
SMOOTH_SCAN = Accuracy(width=7.0, reach=4.2, span=3.4, weak=0.05)
COMPACT_SCAN = Accuracy(width=5.0, reach=4.2, span=3.4, weak=2.0)


@dataclass(frozen=True)
class Expansion:
    """Boxes of one width, which serve a run of bandwidths."""

    kernel: ConditionalKernel
    bandwidths: Floats
    accuracy: Accuracy

    @property
    def width(self) -> float:
        return float(self.accuracy.width * self.kernel.sd * self.bandwidths[0])

    def reach(self, convolved: bool = False) -> int:
        """How many boxes away K, or K∗K, still counts."""
        if self.kernel.smooth:
            radius = self.accuracy.reach * (math.sqrt(2) if convolved else 1)
        else:
            radius = self.kernel.radius * (2 if convolved else 1)
        return math.ceil(radius * float(self.bandwidths[-1]) / self.width - 1e-9)

    def matrices(self, h: float, convolved: bool = False) -> Floats:
        """The expansion of K(d/h), or of K∗K(d/h), on each box within reach."""
        function = self.kernel.convolved_at_square if convolved else self.kernel.at_square
        smooth = self.kernel.smooth
        return transfer(lambda d: function(d * d, h / self.width), self.reach(convolved), smooth)


def expansions(
    kernel: ConditionalKernel, bandwidths: Floats, accuracy: Accuracy
) -> Iterator[tuple[slice, Expansion]]:
    """Cut sorted bandwidths into runs that can share boxes."""
    start = 0
    while start < len(bandwidths):
        run = slice(start, int((bandwidths <= bandwidths[start] * accuracy.span).sum()))
        yield run, Expansion(kernel, bandwidths[run], accuracy)
        start = run.stop
