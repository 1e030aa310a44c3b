"""Least-squares cross-validation of one bandwidth for each column: Belaid et al., section 4."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from kcde_cli import progress
from kcde_cli.arrays import Floats
from kcde_cli.discrete.data import ColumnKernel, Counts
from kcde_cli.discrete.selectors.base import DiscreteSelector
from kcde_cli.discrete.sums import Matrix, dense, over_pairs, over_pairs_with_slopes, pairs_cost
from kcde_cli.errors import InputError
from kcde_cli.numerics.chebyshev import Window
from kcde_cli.numerics.descent import descend

MAX_WORK = 3e10  # elementwise operations: some minutes
_SETTLED = 1e-11  # a step that gains a smaller share of the criterion is the last
_STARTS = (0.03, 0.1, 0.3, 0.6)  # shares of each bandwidth's range; the best starts the descent
_STEP = 1e-7  # of a difference quotient in h: near the square root of the rounding error


class DiscreteLSCV(DiscreteSelector):
    """Least-squares cross-validation, with one bandwidth for each column.

    The search is global for one or two columns, and goes downhill by L-BFGS-B for more.

    Args:
        normalise: in a study, score the estimate scaled to mass 1.

    Example:
        >>> fit = kcde.fit_pmf(list("aaaaaabbbc"), selector=kcde.DiscreteLSCV())
        >>> round(fit.bandwidth[0], 2)
        0.32
    """

    name = "lscv"

    def describe(self) -> str:
        return "least-squares cross-validation"

    def select(self, data: Counts, rng: np.random.Generator) -> Sequence[float]:
        _refuse_if_too_large(data)
        low, high = np.array([axis.kernel.bounds() for axis in data.axes], dtype=float).T
        if len(low) > 2:
            starts = [low + share * (high - low) for share in _STARTS]
            start = min(starts, key=lambda h: _with_slopes(data, h)[0])
            unit = abs(_with_slopes(data, start)[0]) or 1.0
            return list(descend(partial(_with_slopes, data), start, low, high, _SETTLED, unit)[0])
        # The criterion is close to a polynomial in h, which its values at Chebyshev nodes fix.
        window = Window(low, high, max(axis.kernel.degree for axis in data.axes) + 1)
        points, _ = window.minima(_on_nodes(data, window.axes())[None])
        return list(points[0].clip(low, high))

    @staticmethod
    def criterion(data: Counts, bandwidths: Sequence[float]) -> float:
        """Σₓ f̂(x)² − (2/n) Σᵢ f̂₋ᵢ(Xᵢ), where f̂₋ᵢ is the estimate without observation i.

        Args:
            data: the counted sample, as `select` receives it.
            bandwidths: one for each column.
        """
        _refuse_if_too_large(data)
        return _with_slopes(data, np.asarray(bandwidths, dtype=float))[0]


def _factors(axis: ColumnKernel, nodes: Floats) -> tuple[list[Matrix], list[Matrix]]:
    """Σₓ Kₓ(y) Kₓ(y′) and K_y(y′) at each bandwidth, for all observed values y and y′."""
    kernels = axis.matrices(lambda x, y: axis.kernel.pmf(x, y, nodes[:, None, None]))
    observed = axis.support.locate(axis.values)
    progress.step()
    return [(k.T * axis.support.widths) @ k for k in kernels], [k[observed] for k in kernels]


def _combine(squares: Floats, pairs: Floats, own: Floats, n: int) -> Floats:
    """The criterion, from Σf̂², the mean kernel over all pairs, and that of rows with themselves."""
    return squares - 2 * (n * pairs - own) / (n - 1)


def _on_nodes(data: Counts, nodes: Sequence[Floats]) -> Floats:
    """The criterion of one or two columns, at every combination of their nodes."""
    table = data.table
    overlaps, kernels = zip(*map(_factors, data.axes, nodes), strict=True)
    diagonals = [np.array([k.diagonal() for k in stack]) for stack in kernels]
    own = diagonals[0] @ table.grid
    own = own @ diagonals[1].T if len(nodes) == 2 else own
    return _combine(over_pairs(table, overlaps), over_pairs(table, kernels), own, data.n)


def _with_slopes(data: Counts, bandwidths: Floats) -> tuple[float, Floats]:
    """The criterion and its gradient."""
    table, columns = data.table, []
    for axis, h in zip(data.axes, bandwidths, strict=True):
        step = _STEP if h + _STEP < axis.kernel.bounds()[1] else -_STEP
        both = _factors(axis, np.array([h, h + step]))
        columns.append([np.array([dense(at), dense(near - at) / step]) for at, near in both])
    overlaps, kernels = zip(*columns, strict=True)
    # Each row paired with itself: d × (the kernel, its derivative) × rows.
    diagonals = np.array([k[:, i, i] for k, i in zip(kernels, table.index, strict=True)])
    d = np.arange(len(kernels))
    own = np.array([diagonals[d, 1 * (d == j)].prod(axis=0) for j in (-1, *d)]) @ table.weights
    squares, pairs = (over_pairs_with_slopes(table, stacks) for stacks in (overlaps, kernels))
    result = _combine(squares, pairs, own, data.n)
    return float(result[0]), result[1:]


def _refuse_if_too_large(data: Counts) -> None:
    data.need_two_rows()
    # The number of steps downhill grows with d, and so can the cost of each step's gradient.
    if len(data.axes) > 2 and pairs_cost(data.table) * len(data.axes) ** 2 > MAX_WORK:
        raise InputError(
            f"lscv cannot sum over the pairs of {len(data.table):,} distinct rows in "
            f"{len(data.axes)} columns; use the selector 'auto', or fewer columns"
        )
