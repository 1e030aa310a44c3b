"""The posterior of the bandwidths, (2.3) and (2.4), and its mean by quadrature."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import Field, model_validator

from kcde_cli.arrays import Floats
from kcde_cli.conditional.outliers import outlier_notes
from kcde_cli.conditional.selectors.base import Common, ConditionalSelector, described
from kcde_cli.conditional.tuning import Tuning
from kcde_cli.data.sample import Sample
from kcde_cli.kernels.continuous import ConditionalKernel
from kcde_cli.numerics.search import Bounds, finite_start
from kcde_cli.numerics.tabulation import Table, tabulate
from kcde_cli.selection import Posterior, Selection

Positive = Annotated[float, Field(gt=0)]


class GammaPrior(ConditionalSelector):
    """The selectors that put independent Gamma priors on a and b, or one on h."""

    common: Common = False
    prior_shape: Positive | tuple[Positive, Positive] = Field(
        default=1.0, description="α of the Gamma prior: one number, or a's and b's"
    )
    prior_scale: Positive | tuple[Positive, Positive] | None = Field(
        default=None, description="β likewise; by default each variable's standard deviation"
    )

    @model_validator(mode="after")
    def _one_prior_for_h(self) -> "GammaPrior":
        if self.common and (np.ndim(self.prior_shape) or np.ndim(self.prior_scale or 0)):
            raise ValueError("with a = b, prior_shape and prior_scale take one number each")
        return self

    def posterior(self, data: Sample, kernel: ConditionalKernel) -> tuple[Tuning, Table]:
        """The likelihood (2.2) times the prior, tabulated."""
        tuning = Tuning("likelihood", data.x, data.y, kernel, self.common)
        dimension, sds = 1 if self.common else 2, np.std([data.x, data.y], axis=1, ddof=1)
        default = np.sqrt(sds.prod()) if self.common else sds
        shapes = np.broadcast_to(self.prior_shape, dimension)
        scales = np.broadcast_to(self.prior_scale or default, dimension)
        likelihood = tuning.criterion.loss()

        def energy(axes: Sequence[Floats]) -> Floats:
            logs = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
            prior = (np.exp(logs) / scales - shapes * logs).sum(axis=-1)
            return np.asarray(data.n * likelihood(axes) + prior)

        # A search need not go as far as a prior's tails do, except that ties still set a floor.
        bounds = tuning.ranges.bounds
        tied = np.array(tuning.criterion.points.floors[-dimension:]) > 0
        low = np.where(tied | (data.n > 50), bounds.low, bounds.low - 5)
        bounds = Bounds(low, np.maximum(bounds.high, np.log(scales * (3 * shapes + 30))))
        likely = np.minimum(tuning.valley(), np.log(scales * (shapes + 3)))
        start = finite_start(energy, likely, bounds).point
        rough = 100 if self.common else 40 if tuning.criterion.cheap_grids else 24
        # The posterior is wider in log a than in log b.
        half = np.array([6.5, 3.5][-dimension:]) * data.n ** (-1 / 4)
        return tuning, tabulate(energy, start, half, bounds, None if kernel.smooth else rough)


class Bayes(GammaPrior):
    """The posterior mean under Gamma priors, by quadrature."""

    name = "bayes"

    def select(
        self, data: Sample, kernel: ConditionalKernel, rng: np.random.Generator
    ) -> Selection:
        tuning, table = self.posterior(data, kernel)
        summaries = (table.summary(0), table.summary(len(table.axes) - 1))
        posterior = Posterior(*map(np.array, zip(*summaries, strict=True)))
        a, b = posterior.mean.tolist()
        return Selection(
            a,
            b,
            described("the posterior mean, by quadrature", tuning),
            tuning.surface(np.log(posterior.mean[: len(table.axes)])),
            posterior,
            notes=outlier_notes(data, kernel, a, b),
        )
