"""The rows that an estimate is made from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kcde_cli.arrays import Floats, Ints, Mask
from kcde_cli.data.leave_out import LeaveOut
from kcde_cli.data.order import standard_order
from kcde_cli.data.series import Timeline
from kcde_cli.data.variable import Variable

MIN_ROWS, MAX_ROWS = 3, 2_000_000


@dataclass(frozen=True, eq=False)
class Sample:
    """Complete rows of typed columns. For a conditional density, the last column is y.

    Attributes:
        variables: what each of the d columns holds.
        values: rows × d.
        weights: how much each row counts. For a mass function they are frequencies. For a
            conditional law their mean is 1.
        order: each row's place, from 0, among the rows as the user gave them.
        labels: the user's own names for those rows, such as a pandas index, if they have any.
        dropped: how many observations were left out for a missing value.
        time: each row's rank among the distinct times, if the rows lie in time.
        memory: over how many of those times the rows depend on each other.
        series: how the last x columns were made from earlier values of y, if they were.
        notes: what else the user should know of the rows.
    """

    variables: tuple[Variable, ...]
    values: Floats
    weights: Floats
    order: Ints
    labels: Any = None
    dropped: int = 0
    time: Ints | None = None
    memory: int = 0
    series: Timeline | None = None
    notes: tuple[str, ...] = ()

    @staticmethod
    def of(
        variables: Sequence[Variable],
        columns: Sequence[NDArray[Any]] | NDArray[Any],
        weights: Floats | None = None,
        labels: Any = None,
    ) -> "Sample":
        """From d encoded columns. Rows with a NaN, or with a weight of 0, are left out."""
        values = np.array(columns, dtype=float).T
        weights = np.ones(len(values)) if weights is None else weights
        missing = np.isnan(values).any(axis=1) | np.isnan(weights)
        dropped = int(np.nan_to_num(weights[missing], nan=1).sum())
        whole = Sample(tuple(variables), values, weights, np.arange(len(values)), labels, dropped)
        kept = ~missing & (weights > 0)
        return whole if kept.all() else whole.subset(kept)

    @property
    def n(self) -> int:
        """The number of observations."""
        return round(float(self.weights.sum()))

    @property
    def one_number(self) -> bool:
        """Whether there is one x, of numbers or dates, as in the thesis."""
        return len(self.variables) == 2 and not self.variables[0].discrete

    @property
    def lags_alone(self) -> bool:
        """Whether x is y's own past alone, with no times. Leaving out one row is then sound."""
        series = self.series
        return series is not None and not series.time and len(series.lags) == self.given.shape[1]

    @property
    def blocks(self) -> Ints | None:
        """Each row's block of consecutive times. They are long enough to be nearly independent."""
        if self.time is None:
            return None
        length = max(2 * self.memory, round((np.ptp(self.time) + 1) ** (1 / 3)))
        return np.unique((self.time - self.time.min()) // length, return_inverse=True)[1]

    @property
    def given(self) -> Floats:
        """The p columns that y is conditioned on, as rows × p."""
        return self.values[:, :-1]

    @property
    def x(self) -> Floats:
        """The same columns, as a plain vector if there is only one."""
        return self.values[:, 0] if len(self.variables) == 2 else self.given

    @property
    def y(self) -> Floats:
        """The column whose law is estimated."""
        return self.values[:, -1]

    @cached_property
    def leave_out(self) -> LeaveOut:
        """The rows as cross-validation uses them."""
        return LeaveOut.with_ties(self.values, self.weights)

    @cached_property
    def standard_order(self) -> Ints:
        """The rows by y, whatever the order of the columns and the codes of their levels."""
        labelled = [variable.kind in ("category", "ordered") for variable in self.variables]
        return standard_order(self.values, labelled)

    @property
    def effective_size(self) -> float:
        """How many independent rows the sample is worth. Rules and posteriors take this as n."""
        return self.leave_out.effective_size

    def sds(self) -> Floats:
        """Each column's weighted standard deviation."""
        shares = self.weights / self.weights.sum()
        squares = shares @ (self.values - shares @ self.values) ** 2
        return np.asarray(np.sqrt(squares / max(1 - shares @ shares, 1e-300)))

    def subset(self, rows: Ints | Mask) -> "Sample":
        """Some of the rows, in the order asked for."""
        values = np.asfortranarray(self.values[rows])  # each column stays in one piece
        weights, time = self.weights[rows], None if self.time is None else self.time[rows]
        return replace(self, values=values, weights=weights, order=self.order[rows], time=time)

    def evened(self) -> "Sample":
        """Without the rows of weight 0, and with the other weights scaled to a mean of 1."""
        kept = self if self.weights.all() else self.subset(self.weights > 0)
        relative = kept.weights / kept.weights.max(initial=0)  # equal weights become exactly 1
        return replace(kept, weights=relative / (relative.mean() if len(relative) else 1))

    def sorted(self) -> "Sample":
        """Sorted by the first column, then the next, so that no result depends on the order."""
        return self.subset(np.lexsort([self.weights, *self.values.T[::-1]]))

    def row_name(self, row: int) -> str:
        """What the user calls one of the rows, as in "line 19"."""
        if self.labels is None:
            return f"row {self.order[row] + 1}"
        return f"{self.labels.name or 'index'} {self.labels[self.order[row]]}"
