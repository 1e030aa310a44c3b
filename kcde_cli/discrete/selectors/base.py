"""What a selector is, and how a study scores one."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import Field

from kcde_cli.discrete.data import Counts
from kcde_cli.discrete.estimate import Estimate
from kcde_cli.discrete.kernels import DiscreteKernel
from kcde_cli.discrete.models import DiscreteModel
from kcde_cli.errors import InputError
from kcde_cli.parts import Measures, Method, Rows


@dataclass(frozen=True)
class Choice:
    """An estimate, and how it was chosen."""

    estimate: Estimate
    method: str
    bandwidth: tuple[float, ...] | None = None  # one a column, if the estimate has such
    notes: tuple[str, ...] = ()

    @classmethod
    def of_bandwidths(
        cls, data: Counts, bandwidths: float | Sequence[float], method: str
    ) -> "Choice":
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
        return cls(Estimate.with_bandwidths(data, chosen), method, chosen)


class DiscreteMethod(Method):
    """Any way from counts to an estimate."""

    normalise: bool = Field(
        default=False, description="in a study, score the estimate scaled to mass 1"
    )

    @abstractmethod
    def fit(self, data: Counts, rng: np.random.Generator) -> Choice:
        """Estimate the mass function."""

    def replicate(
        self, model: DiscreteModel, kernel: DiscreteKernel, rows: Rows, rng: np.random.Generator
    ) -> Measures:
        columns = np.asarray(rows, dtype=np.int64).reshape(len(rows), -1).T
        choice = self.fit(Counts.of(columns, [kernel] * len(columns), model.columns), rng)
        mass = choice.estimate.mass
        ise = model.ise(choice.estimate, 1 / mass if self.normalise else 1)
        bandwidths = {f"h{j}": h for j, h in enumerate(choice.bandwidth or (), start=1)}
        return {**bandwidths, "ise": ise, "mass": mass}


class DiscreteSelector(DiscreteMethod):
    """Chooses one bandwidth a column. A selector of your own needs only `name` and `select`."""

    @abstractmethod
    def select(self, data: Counts, rng: np.random.Generator) -> Sequence[float]:
        """The bandwidths, in the order of the columns."""

    def describe(self) -> str:
        """Completes "chosen by …"."""
        return f"the selector {self.name}"

    def fit(self, data: Counts, rng: np.random.Generator) -> Choice:
        return Choice.of_bandwidths(data, self.select(data, rng), self.describe())
