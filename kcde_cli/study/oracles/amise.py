"""The asymptotic optimum of section 1.3.1."""

from functools import lru_cache

import numpy as np
from pydantic import Field

from kcde_cli.arrays import Rows
from kcde_cli.conditional.asymptotics import Amise
from kcde_cli.conditional.selectors.base import Common
from kcde_cli.errors import InputError
from kcde_cli.kernels.continuous import ConditionalKernel
from kcde_cli.models.conditional import ConditionalModel
from kcde_cli.study.aise import Aise
from kcde_cli.study.oracles.base import Measures, Oracle


class AmiseOracle(Oracle):
    """Oracle: the bandwidths of least asymptotic MISE, which needs the true density."""

    name = "amise"
    common: Common = False
    k: float = Field(default=3.0, gt=0, le=8, description="an unbounded x is cut at ± k sd")

    def check(self, model: ConditionalModel, n: int) -> None:
        if not model.one_number:
            raise InputError(f"amise is for one numeric x, unlike {model.name!r}; use grid-aise")
        if len(model.atoms):
            raise InputError(f"amise needs a smooth density, and {model.name!r} has atoms")
        model.x_range(self.k)

    def replicate(
        self,
        model: ConditionalModel,
        kernel: ConditionalKernel,
        rows: Rows,
        rng: np.random.Generator,
    ) -> Measures:
        a, b = of_model(model, self.k).optimum(kernel, len(rows), self.common)
        return Aise(model, rows).at(kernel, a, b)


@lru_cache(maxsize=64)
def of_model(model: ConditionalModel, k: float) -> Amise:
    """The constants of a model's asymptotic error, by quadrature and central differences."""
    low, high = model.x_range(k)
    nodes, weights = np.polynomial.legendre.leggauss(100)
    x, dx = (low + (high - low) * (nodes + 1) / 2)[:, None], (high - low) * 5e-5
    drawn = np.asarray(model.sample(2000, np.random.default_rng(0)))[:, 1]
    first, last = model.y_grid[:2] if model.y_grid else np.quantile(drawn, [0.005, 0.995])
    y, dy = np.linspace(2 * first - last, 2 * last - first, 9001, retstep=True)
    before, f, after = (model.pdf(y[None, :], x + step) + 0 * x for step in (-dx, 0, dx))
    marginal = model.x_pdf(x)
    score = (model.x_pdf(x + dx) - model.x_pdf(x - dx)) / (2 * dx * marginal)
    in_x = (score * (after - before) / dx + (after - 2 * f + before) / dx**2)[:, 1:-1]
    in_y = np.diff(f, 2) / dy**2
    measure = weights * marginal[:, 0] * (high - low) / 2 * dy
    c3, c4, c5 = (measure @ g.sum(axis=1) for g in (in_x**2 / 4, in_y**2 / 4, in_x * in_y / 2))
    return Amise(high - low, float(c3), float(c4), float(c5))
