"""The one place that decides how a kernel sum is taken: pair by pair, or by a fast method.

Pairs are exact for any kernel, but their time grows as n². The fast transform takes time in
proportion to n. The limits here are where it was measured to become the quicker of the two.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

from kcde_cli.arrays import Floats
from kcde_cli.kernels.base import Kernel
from kcde_cli.kernels.continuous import ConditionalKernel
from kcde_cli.numerics.bands import rows_in_reach


class Effort(Enum):
    """How exact a criterion has to be."""

    SCAN = "right enough to tell the valleys apart"
    SEARCH = "exact, but for a compact kernel on many rows, whose edge is slightly blurred"
    EXACT = "the formula, to 1e-6"


@dataclass(frozen=True)
class Accuracy:
    """The settings of the fast transform. Lengths are in standard deviations of the kernel."""

    width: float  # of a box, at the smallest bandwidth
    reach: float  # where a kernel with no edge is cut
    span: float  # the largest ratio of bandwidths that share boxes
    weak: float  # a sum below this many K(0) is not trusted, and is redone pair by pair
    blurs: bool = False  # whether the kernel has an edge, which polynomials can only blur


# For a scan, for a search, and for the values of a fit.
_GAUSSIAN = (Accuracy(7.0, 4.2, 3.4, 0.05), Accuracy(4.4, 6.5, 2.7, 0.02), Accuracy(3, 8, 3, 1e-3))
_COMPACT = (
    Accuracy(5.0, 4.2, 3.4, 2.0, blurs=True),
    Accuracy(2.2, 6.5, 1.9, 8.0, blurs=True),
    Accuracy(0.75, 6.5, 1.9, 100.0, blurs=True),
)
FEW_ROWS = 256  # up to here, pairs are quicker at any bandwidth
_FEW_IN_REACH = 64  # of each row: boxes would then be nearly empty
_FEW_IN_COMPACT_REACH = 256  # the same for a compact kernel's likelihood, whose boxes are small
_EXACT_ROWS = {"lscv": 1200, "likelihood": 3000}  # up to here, a search does not blur an edge
# On a grid of A × B bandwidths, a likelihood by pairs takes time in proportion to A + B + _SET_UP,
# and by the transform to A × B. Up to _GRID_ROWS rows, that can decide which is quicker.
_SET_UP = 3  # the work that all bandwidths share, counted in bandwidths
_ROWS_PER_NODE = 200  # rows in reach that cost as much by pairs as one node does by the transform
_GRID_ROWS = 1200
# Pairs of a point and a row. Boxes blur a compact kernel's edge, so they come later for those.
_FEW_PAIRS, _FEW_COMPACT_PAIRS, _CROWDED = 10**6, 3 * 10**8, 2000
_MOST_LATTICE_NODES = 1000


def for_criterion(
    name: str, x: Floats, kernels: Sequence[Kernel], a: Floats, b: Floats, effort: Effort
) -> Accuracy | None:
    """How to transform the sorted rows for a grid of bandwidths a × b; None to sum by pairs."""
    if len(x) <= FEW_ROWS or not (kernel := _transformable(kernels)):
        return None
    scan, few = effort is Effort.SCAN, _FEW_IN_REACH
    if kernel.has_edge and (effort is Effort.EXACT or (not scan and len(x) <= _EXACT_ROWS[name])):
        return None
    if name == "likelihood" and len(x) <= _GRID_ROWS:
        few = max(few, _ROWS_PER_NODE * len(a) * len(b) // (len(a) + len(b) + _SET_UP))
    elif name == "likelihood" and kernel.has_edge:
        few = _FEW_IN_COMPACT_REACH
    if rows_in_reach(x, kernel.radius * a.max()) <= few:
        return None
    return (_COMPACT if kernel.has_edge else _GAUSSIAN)[0 if scan else 1]


def for_values(points: int, x: Floats, kernel: ConditionalKernel, a: float) -> Accuracy | None:
    """The same for evaluating a fit at so many points."""
    if len(x) <= _FEW_IN_REACH:
        return None
    if not kernel.has_edge:
        return _GAUSSIAN[2] if points * len(x) > _FEW_PAIRS else None
    if points * len(x) <= _FEW_COMPACT_PAIRS or kernel.jumps:  # a jump would be blurred too much
        return None
    near = rows_in_reach(x, kernel.radius * a)
    return _COMPACT[2] if near > _CROWDED and points * near > _FEW_COMPACT_PAIRS else None


def lattice_pays(kernel: ConditionalKernel, nodes: int, rows: int) -> bool:
    """Whether a study's loss should factor the Gaussian weights through so many lattice nodes."""
    return not kernel.has_edge and nodes < min(2 * rows / 3, _MOST_LATTICE_NODES)


def _transformable(kernels: Sequence[Kernel]) -> ConditionalKernel | None:
    """The kernel, if x and y share a continuous one."""
    in_x, in_y = kernels
    return in_x if isinstance(in_x, ConditionalKernel) and in_y == in_x else None
