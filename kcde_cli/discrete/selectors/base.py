"""What a selector of a mass function is."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import Field

from kcde_cli.data.sample import Sample
from kcde_cli.discrete.data import Counts
from kcde_cli.discrete.estimate import Estimate, ProductSum
from kcde_cli.errors import InputError
from kcde_cli.kernels.discrete import DiscreteKernel
from kcde_cli.selection import Fitted, Selection, Selector


class DiscreteMethod(Selector):
    """A selector that works on the counted rows, whether or not it chooses bandwidths."""

    normalise: bool = Field(
        default=False, description="in a study, score the estimate scaled to mass 1"
    )

    def fit(
        self, data: Sample, kernels: Sequence[DiscreteKernel], rng: np.random.Generator
    ) -> Fitted[Estimate]:
        return self.smooth(Counts.of(data, kernels), rng)

    @abstractmethod
    def smooth(self, data: Counts, rng: np.random.Generator) -> Fitted[Estimate]:
        """Estimate the mass function."""


class DiscreteSelector(DiscreteMethod):
    """Chooses one bandwidth for each column. A selector of your own needs `name` and `select`.

    Args:
        normalise: in a study, score the estimate scaled to mass 1.

    Example:
        >>> class Shrinking(kcde.DiscreteSelector):
        ...     name = "shrinking"
        ...     def select(self, data, rng):
        ...         return [1 / data.n for column in data.table.columns]
        >>> kcde.fit_pmf([0, 1, 1, 3], selector=Shrinking()).bandwidth
        (0.25,)
    """

    @abstractmethod
    def select(self, data: Counts, rng: np.random.Generator) -> Sequence[float]:
        """The bandwidths, in the order of the columns."""

    def describe(self) -> str:
        """Completes "chosen by …"."""
        return f"the selector {self.name}"

    def smooth(self, data: Counts, rng: np.random.Generator) -> Fitted[Estimate]:
        """f̂(x) = (1/n) Σᵢ Πⱼ K(xⱼ, hⱼ; Xᵢⱼ) at the selected bandwidths: Belaid et al. (1)."""
        d, selected = len(data.axes), self.select(data, rng)
        try:
            chosen = tuple(np.broadcast_to(np.asarray(selected, dtype=float), d).tolist())
        except (TypeError, ValueError):
            raise InputError(
                f"give one bandwidth, or one for each of the {d} columns, not {selected!r}"
            ) from None
        for h, axis, name in zip(chosen, data.axes, data.names, strict=True):
            top = max(1, axis.kernel.bounds()[1])
            if not 0 <= h <= top:
                raise InputError(f"the bandwidth of {name!r} must be from 0 to {top:g}, not {h:g}")
        term = ProductSum(data.table, [a.matrix(h) for a, h in zip(data.axes, chosen, strict=True)])
        estimate = Estimate([axis.support for axis in data.axes], [term])
        return Fitted(estimate, Selection(b=chosen, method=self.describe()))


class GivenBandwidths(DiscreteSelector):
    """The user's own bandwidths: one for all columns, or one for each."""

    h: Any

    def select(self, data: Counts, rng: np.random.Generator) -> Any:
        return self.h

    def describe(self) -> str:
        return "the user"
