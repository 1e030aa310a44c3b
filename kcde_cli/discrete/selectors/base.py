"""What a selector of a mass function is."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
from pydantic import Field

from kcde_cli.data.sample import Sample
from kcde_cli.discrete.data import Counts
from kcde_cli.discrete.estimate import Estimate
from kcde_cli.errors import InputError
from kcde_cli.kernels.discrete import DiscreteKernel
from kcde_cli.selection import Fitted, Selection, Selector


def at_bandwidths(
    data: Counts, bandwidths: float | Sequence[float], method: str
) -> Fitted[Estimate]:
    """The estimate (1) at one bandwidth for each column, or one for all."""
    d = len(data.axes)
    try:
        chosen = tuple(np.broadcast_to(np.asarray(bandwidths, dtype=float), d).tolist())
    except (TypeError, ValueError):
        raise InputError(
            f"give one bandwidth, or one for each of the {d} columns, not {bandwidths!r}"
        ) from None
    for h, axis, name in zip(chosen, data.axes, data.names, strict=True):
        top = max(1, axis.kernel.bounds()[1])
        if not 0 <= h <= top:
            raise InputError(f"the bandwidth of {name!r} must be from 0 to {top:g}, not {h:g}")
    return Fitted(Estimate.with_bandwidths(data, chosen), Selection(b=chosen, method=method))


class DiscreteMethod(Selector):
    """Any way from counts to an estimate."""

    normalise: bool = Field(
        default=False, description="in a study, score the estimate scaled to mass 1"
    )

    def fit(
        self, data: Sample, kernels: Sequence[DiscreteKernel], rng: np.random.Generator
    ) -> Fitted[Estimate]:
        names = [variable.name for variable in data.variables]
        counts = Counts.of(data.values.T.astype(np.int64), kernels, names, data.weights)
        return self.smooth(counts, rng)

    @abstractmethod
    def smooth(self, data: Counts, rng: np.random.Generator) -> Fitted[Estimate]:
        """Estimate the mass function."""


class DiscreteSelector(DiscreteMethod):
    """Chooses one bandwidth a column. A selector of your own needs only `name` and `select`."""

    @abstractmethod
    def select(self, data: Counts, rng: np.random.Generator) -> Sequence[float]:
        """The bandwidths, in the order of the columns."""

    def describe(self) -> str:
        """Completes "chosen by …"."""
        return f"the selector {self.name}"

    def smooth(self, data: Counts, rng: np.random.Generator) -> Fitted[Estimate]:
        return at_bandwidths(data, self.select(data, rng), self.describe())
