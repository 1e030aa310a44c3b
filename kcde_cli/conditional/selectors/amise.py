"""The asymptotic optimum of section 1.3.1."""

import numpy as np
from pydantic import Field

from kcde_cli.conditional.asymptotics import of_model
from kcde_cli.conditional.kernels import ConditionalKernel
from kcde_cli.conditional.models import ConditionalModel
from kcde_cli.conditional.selectors.base import Common, ConditionalMethod, scored
from kcde_cli.parts import Measures, Rows


class AmiseOracle(ConditionalMethod):
    """Oracle: the bandwidths of least asymptotic MISE, which needs the true density."""

    name = "amise"
    common: Common = False
    k: float = Field(default=3.0, gt=0, le=8, description="an unbounded x is cut at ± k sd")

    def check(self, model: ConditionalModel, kernel: ConditionalKernel) -> None:
        super().check(model, kernel)
        model.x_range(self.k)

    def replicate(
        self,
        model: ConditionalModel,
        kernel: ConditionalKernel,
        rows: Rows,
        rng: np.random.Generator,
    ) -> Measures:
        a, b = of_model(model, self.k).optimum(kernel, len(rows), self.common)
        return scored(model, kernel, rows, a, b)
