"""What selectors and oracles have in common."""

from abc import abstractmethod
from typing import Annotated

import numpy as np
from pydantic import Field

from kcde_cli.conditional.aise import Aise
from kcde_cli.conditional.fit import ConditionalFit
from kcde_cli.conditional.kernels import ConditionalKernel
from kcde_cli.conditional.models import ConditionalModel
from kcde_cli.conditional.sample import Sample
from kcde_cli.conditional.selection import Selection
from kcde_cli.conditional.tuning import Tuning
from kcde_cli.parts import Measures, Method, Rows

Common = Annotated[bool, Field(description="one bandwidth for both directions, a = b")]


class ConditionalMethod(Method):
    """A selector or an oracle of the conditional family."""

    def check(self, model: ConditionalModel, kernel: ConditionalKernel) -> None:
        kernel.verify()
        model.check_grid()


class ConditionalSelector(ConditionalMethod):
    """Chooses bandwidths from the data alone."""

    @abstractmethod
    def select(
        self, data: Sample, kernel: ConditionalKernel, rng: np.random.Generator
    ) -> Selection:
        """Choose (a, b) for the sample `data.x`, `data.y`."""

    def fit(
        self, data: Sample, kernel: ConditionalKernel, rng: np.random.Generator
    ) -> ConditionalFit:
        """The estimate. A point mass would drive b to zero, so it has no say in the choice."""
        return ConditionalFit.plain(data, kernel, self.select(data.continuous, kernel, rng))

    def replicate(
        self,
        model: ConditionalModel,
        kernel: ConditionalKernel,
        rows: Rows,
        rng: np.random.Generator,
    ) -> Measures:
        fit = self.fit(Sample.of(*rows.T), kernel, rng)
        measures = scored(model, kernel, rows, *fit.bandwidth)
        if chain := fit.selection.chain:
            measures |= {"acceptance": chain.acceptance, "rhat": chain.rhat, "ess": chain.ess}
            measures["converged"] = float(chain.converged)
        return measures


def described(method: str, tuning: Tuning) -> str:
    """Name the method, and its departures from the textbook's."""
    points = tuning.criterion.points
    tied = ", corrected for ties" if points.y_step or points.x_step else ""
    return method + (" with a = b" if tuning.common else "") + tied


def scored(
    model: ConditionalModel, kernel: ConditionalKernel, rows: Rows, a: float, b: float
) -> Measures:
    """The bandwidths, with the loss of the estimator (1.6) that uses them."""
    ise = Aise(model, rows).surface(kernel, np.array([a]), np.array([b])).item()
    return {"a": float(a), "b": float(b), "ise": ise}
