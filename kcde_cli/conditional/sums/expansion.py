"""How a kernel is laid on the boxes of `numerics.gauss_transform`, for a range of bandwidths."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from kcde_cli.arrays import Floats
from kcde_cli.conditional.sums.choice import Accuracy
from kcde_cli.kernels.continuous import ConditionalKernel
from kcde_cli.numerics.gauss_transform import transfer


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
        edge, cut = self.kernel.radius, self.accuracy.reach * self.kernel.sd
        radius = min(2 * edge, math.sqrt(2) * cut) if convolved else min(edge, cut)
        return math.ceil(radius * float(self.bandwidths[-1]) / self.width - 1e-9)

    def matrices(self, h: float, convolved: bool = False) -> Floats:
        """The expansion of K(d/h), or of K∗K(d/h), on each box within reach."""
        function = self.kernel.convolved_at_square if convolved else self.kernel.at_square
        smooth = not self.accuracy.blurs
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
