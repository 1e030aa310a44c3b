"""Least-squares cross-validation of one bandwidth a column: Belaid et al., section 4."""

from collections.abc import Sequence

import numpy as np

from kcde_cli import progress
from kcde_cli.arrays import Floats
from kcde_cli.discrete.data import Axis, Counts
from kcde_cli.discrete.selectors.base import DiscreteSelector
from kcde_cli.discrete.sums import pair_weights, pairs_cost
from kcde_cli.errors import InputError
from kcde_cli.numerics.chebyshev import Window

MAX_WORK = 3e10  # in elementwise operations
_SWEEPS = 100
_REMEMBERED = 8  # sweeps
_SETTLED = 1e-8  # a sweep that gains less than this share of the criterion is the last

Factors = tuple[Floats, Floats]  # Σₓ K_x(y) K_x(y′) and K_y(y′), each values × values


class DiscreteLSCV(DiscreteSelector):
    """Least-squares cross-validation, with one bandwidth for each column."""

    name = "lscv"

    def describe(self) -> str:
        return "least-squares cross-validation"

    def select(self, data: Counts, rng: np.random.Generator) -> Sequence[float]:
        """The criterion is smooth in each h, so its values at Chebyshev nodes determine it.

        One or two columns are searched globally. More are searched one at a time, in sweeps.
        """
        _refuse_if_too_large(data)
        lines = [_Line(axis, _window([axis]).axes()[0]) for axis in data.axes]
        if len(lines) > 2:
            return _descend(data, lines)
        factors = [lines[0].factors(0)] * len(lines)  # the first is not read
        values = []
        for node in range(len(lines[1].nodes) if lines[1:] else 1):
            factors[-1] = lines[-1].factors(node)
            values.append(lines[0].criterion(data, factors, 0))
            progress.step()
        surface = np.transpose(values).reshape([len(line.nodes) for line in lines])
        return _minimise(surface, data.axes)[0]

    @staticmethod
    def criterion(data: Counts, bandwidths: Sequence[float]) -> float:
        """Σₓ f̂(x)² − 2/(n(n − 1)) Σᵢ Σ_{l≠i} Πⱼ K_{Xᵢⱼ,hⱼ}(X_lⱼ), with x over the whole support."""
        _refuse_if_too_large(data)
        lines = [_Line(axis, np.array([h])) for axis, h in zip(data.axes, bandwidths, strict=True)]
        return float(lines[0].criterion(data, [line.factors(0) for line in lines], 0)[0])


class _Line:
    """One column's kernel at several bandwidths, in blocks of nodes × targets × values."""

    def __init__(self, axis: Axis, nodes: Floats) -> None:
        self.nodes, self.size = nodes, len(axis.values)
        self.blocks = []
        own = axis.support.locate(axis.values)
        for targets, values in axis.blocks():
            x, y = axis.support.starts[targets, None], axis.values[values]
            # With √width on each run, plain products add up over all of its counts.
            # An observed value is a run of one, so its own row is unchanged.
            root = np.sqrt(axis.support.widths[targets, None])
            kernel = axis.kernel.pmf(x, y, nodes[:, None, None]) * root
            seen = slice(*own.searchsorted([targets.start, targets.stop]))
            self.blocks.append((values, kernel, seen, kernel[:, own[seen] - targets.start]))

    def factors(self, node: int) -> Factors:
        overlap, between = np.zeros((2, self.size, self.size))
        for values, kernel, seen, at_seen in self.blocks:
            overlap[values, values] += kernel[node].T @ kernel[node]
            between[seen, values] = at_seen[node]
        return overlap, between

    def criterion(self, data: Counts, factors: Sequence[Factors], j: int) -> Floats:
        """The criterion at each node for this column, the j-th, given the others' factors."""
        table, n = data.table, data.n
        overlaps, betweens = zip(*factors, strict=True)
        squares, crosses = pair_weights(table, overlaps, j), pair_weights(table, betweens, j)
        own = table.weights  # each row paired with itself, which is left out
        for k, between in enumerate(betweens):
            own = own if k == j else own * between.diagonal()[table.index[k]]
        crosses.flat[:: self.size + 1] -= np.bincount(table.index[j], own) / n
        total = np.zeros(len(self.nodes))
        for values, kernel, seen, at_seen in self.blocks:
            total += np.einsum("hxy,hxy->h", kernel @ squares[values, values], kernel)
            total -= 2 * n / (n - 1) * np.einsum("hxy,xy->h", at_seen, crosses[seen, values])
        return total


def _descend(data: Counts, lines: Sequence[_Line]) -> list[float]:
    """Minimise over each bandwidth in turn."""
    low, high = np.array([axis.kernel.bounds() for axis in data.axes]).T
    bandwidths, value = 0.9 * low + 0.1 * high, np.inf

    def factors_of(j: int) -> Factors:
        return _Line(data.axes[j], bandwidths[[j]]).factors(0)

    starts, ends = [], []
    for _ in range(_SWEEPS):
        before, factors = value, list(map(factors_of, range(len(lines))))
        starts.append(bandwidths.copy())
        for j, line in enumerate(lines):
            [bandwidths[j]], value = _minimise(line.criterion(data, factors, j), [data.axes[j]])
            factors[j] = factors_of(j)
            progress.step()
        if before - value <= _SETTLED * abs(value):
            break
        ends.append(bandwidths.copy())
        leap = _leap(np.array(starts[-_REMEMBERED:]), np.array(ends[-_REMEMBERED:]))
        for share in (1, 0.5, 0.25, 0.1) if leap.any() else ():
            trial = (bandwidths + share * leap).clip(low, high)
            if (lower := DiscreteLSCV.criterion(data, trial.tolist())) < value:
                bandwidths, value = trial, lower
                break
    return list(map(float, bandwidths))


def _leap(starts: Floats, ends: Floats) -> Floats:
    """Anderson's step from the last sweep's end to where the sweeps are heading.

    With many dependent columns, sweeps alone creep along a valley of the criterion.
    """
    moves = ends - starts
    mixture = np.linalg.lstsq(np.diff(moves, axis=0).T, moves[-1])[0]
    return np.asarray(-mixture @ np.diff(ends, axis=0))


def _window(axes: Sequence[Axis]) -> Window:
    low, high = np.array([axis.kernel.bounds() for axis in axes], dtype=float).T
    return Window(low, high, max(axis.kernel.degree for axis in axes) + 1)


def _minimise(surface: Floats, axes: Sequence[Axis]) -> tuple[list[float], float]:
    """The lowest point of the polynomial through the values at each column's nodes."""
    window = _window(axes)
    for j, (axis, nodes) in enumerate(zip(axes, window.axes(), strict=True)):
        if surface.shape[j] < len(nodes):  # kernels of two degrees
            finer = _window([axis]).interpolate(surface.swapaxes(j, -1), [nodes])
            surface = finer.swapaxes(j, -1)
    points, values = window.minima(surface[None])
    return points[0].clip(window.low, window.high).tolist(), float(values[0])


def _refuse_if_too_large(data: Counts) -> None:
    data.need_two_rows()
    # A sweep sums over pairs for each of the d columns, and settling can take about d sweeps.
    if len(data.axes) > 2 and pairs_cost(data.table) * len(data.axes) ** 2 > MAX_WORK:
        raise InputError(
            f"lscv cannot sum over the pairs of {len(data.table):,} distinct rows in "
            f"{len(data.axes)} columns; use the selector 'auto', or fewer columns"
        )
