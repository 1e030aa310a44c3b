"""A counted sample with a kernel for each column: what a selector is given."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kcde_cli.arrays import Floats, Ints
from kcde_cli.data.sample import Sample
from kcde_cli.discrete.sums import Matrix, assemble
from kcde_cli.discrete.table import CellTable
from kcde_cli.errors import InputError
from kcde_cli.kernels.discrete import DiscreteKernel
from kcde_cli.kernels.support import Support

MAX_VALUES = 3_000  # distinct values in a column, as sums over pairs hold their square
_TARGETS_IN_BLOCK = 128  # a few times the reach of the binomial kernel


@dataclass(frozen=True)
class ColumnKernel:
    """One column's kernel, its observed values y, and the targets x that the kernel reaches."""

    kernel: DiscreteKernel
    support: Support
    values: Ints

    def within_reach(self, low: int, high: int) -> slice:
        """The values whose kernels reach a target from `low` to `high`."""
        first, last = self.kernel.reach(self.values)
        return slice(int(last.searchsorted(low)), int(first.searchsorted(high, side="right")))

    def matrices(self, formula: Callable[[Ints, Ints], Floats]) -> list[Matrix]:
        """Tabulate formula(x, y), which returns a stack of arrays, as targets × values each."""
        x, y = self.support.starts[:, None], self.values
        if len(x) <= _TARGETS_IN_BLOCK or not self.kernel.ordered:
            return list(formula(x, y))
        pieces = []
        for start in range(0, len(x), _TARGETS_IN_BLOCK):
            targets = slice(start, start + _TARGETS_IN_BLOCK)
            values = self.within_reach(*x[targets, 0][[0, -1]])
            stack = formula(x[targets], y[values])
            rows, columns = np.nonzero(stack.any(axis=0))
            pieces.append((stack[:, rows, columns], rows + start, columns + values.start))
        stack, rows, columns = (np.concatenate(p, axis=-1) for p in zip(*pieces, strict=True))
        return [assemble(entries, rows, columns, (len(x), len(y))) for entries in stack]

    def matrix(self, h: float) -> Matrix:
        """K_{x,h}(y), targets × values."""
        return self.matrices(lambda x, y: self.kernel.pmf(x, y, np.asarray(h))[None])[0]


@dataclass(frozen=True)
class Counts:
    """n observations. `table.columns` has the distinct rows, and `table.weights` their shares."""

    table: CellTable
    n: int
    kernels: tuple[DiscreteKernel, ...]
    names: tuple[str, ...]

    @classmethod
    def of(cls, data: Sample, kernels: Sequence[DiscreteKernel]) -> "Counts":
        table = CellTable.count(data.values.T.astype(np.int64), data.weights)
        names = tuple(variable.name for variable in data.variables)
        return cls(replace(table, weights=table.weights / data.n), data.n, tuple(kernels), names)

    def need_two_rows(self) -> None:
        if self.n < 2:
            raise InputError("cross-validation needs at least 2 rows")

    def axis(self, j: int) -> ColumnKernel:
        values, kernel = self.table.values[j], self.kernels[j]
        if len(values) > MAX_VALUES:
            raise InputError(
                f"column {self.names[j]!r} has {len(values):,} distinct values, and the "
                f"{kernel.name} kernel takes at most {MAX_VALUES:,}; "
                + ("the selector 'auto' has no such limit" if kernel.ordered else "group some")
            )
        return ColumnKernel(*kernel.for_column(values), values)

    @cached_property
    def axes(self) -> tuple[ColumnKernel, ...]:
        return tuple(map(self.axis, range(len(self.kernels))))
