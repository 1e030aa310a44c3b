"""The posterior of the bandwidths, the thesis's (2.3) and (2.4), and its mean by quadrature."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from kcde_cli.arrays import Floats
from kcde_cli.conditional.outliers import outlier_notes
from kcde_cli.conditional.priors import GammaPrior, JointPrior, Prior
from kcde_cli.conditional.selectors.base import Common, ConditionalSelector
from kcde_cli.conditional.several.posterior import ProductPosterior
from kcde_cli.conditional.several.search import ProductTuning, takes_slopes
from kcde_cli.conditional.tuning import Tuning
from kcde_cli.data.sample import Sample
from kcde_cli.inner_parts import ByName, spread_options
from kcde_cli.kernels.continuous import ConditionalKernel
from kcde_cli.numerics.search import Limits
from kcde_cli.numerics.tabulation import DensityTable, tabulate
from kcde_cli.selection import Posterior, Selection

# On few rows the posterior keeps the prior's mass near 0, this far below a search's log bounds.
_FEW_ROWS, _FURTHER_DOWN = 50, 5
_FIRST_HALF = np.array([6.5, 3.5])  # times n^(−1/4): the usual extent in log a and in log b
_KINKED_NODES = {1: 100, 2: 40}  # on each axis of the table, where the kernel has an edge
_MANY_ROWS, _FEWER_NODES = 3000, 24  # nodes are dear on more rows
_ENOUGH, _TOO_FEW = 600, 100  # effective draws of importance sampling


@dataclass(frozen=True)
class GridPosterior:
    """The likelihood (2.2) times the prior, for one numeric x. Its variables are a and b, or h."""

    tuning: Tuning
    prior: JointPrior

    def energy(self, axes: Sequence[Floats]) -> Floats:
        """Minus the log-density of the log bandwidths, on a grid of them."""
        logs = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
        return self._n * self.tuning.problem.loss(axes) - self.prior.log_density(logs)

    def log_density(self, h: Sequence[float]) -> float:
        """Of the bandwidths themselves, at one point, from the rows and not from the table."""
        logs = np.log(h)
        if (self._bounds.clip(logs) != logs).any():
            return -np.inf
        return float(-self.energy(list(logs[:, None])).item() - logs.sum())

    def table(self) -> DensityTable:
        """The density, where it has its mass."""
        scanned, kernel, d = self.tuning.landscape, self.tuning.kernel, len(self.prior.scales)
        nodes = np.stack(np.meshgrid(*scanned.axes, indexing="ij"), axis=-1).reshape(-1, d)
        start = nodes[np.argmin(self._n * scanned.values.ravel() - self.prior.log_density(nodes))]
        size = _FEWER_NODES if d > 1 and len(self.tuning.points) > _MANY_ROWS else _KINKED_NODES[d]
        size *= 2 if getattr(kernel, "jumps", False) else 1  # a step needs more nodes than a kink
        half, bounds = _FIRST_HALF[-d:] * self._n ** (-1 / 4), self._bounds
        return tabulate(
            self.energy, bounds.clip(start), half, bounds, size if kernel.has_edge else None
        )

    @property
    def _n(self) -> float:
        return self.tuning.points.effective_size

    @cached_property
    def _bounds(self) -> Limits:
        searched, ends = self.tuning.ranges.bounds, np.log(self.prior.ends)
        has_floor = (self.tuning.points.floors[-len(ends) :] > 0) | (self._n > _FEW_ROWS)
        low = np.where(has_floor, searched.low, searched.low - _FURTHER_DOWN)
        high = ends if self.prior.is_cut else np.maximum(searched.high, ends)
        if self.tuning.kernels[-1].width_power != 1:  # a discrete kernel is not defined beyond
            high[-1] = searched.high[-1]
        return Limits(low, high)


class BayesianSelector(ConditionalSelector):
    """What `bayes` and `mh` share: the prior, and the posterior."""

    handles_atoms = True
    sums_pairs = True
    common: Common = False
    prior: Annotated[Prior, ByName()] = Field(
        default=GammaPrior.name,
        validate_default=True,
        description="one of the priors; prior_shape sets its shape",
    )

    @model_validator(mode="before")
    @classmethod
    def _options_of_the_prior(cls, options: Any) -> Any:
        return spread_options(options, "prior", Prior, GammaPrior.name)

    @model_validator(mode="after")
    def _one_prior_for_h(self) -> Self:
        if self.common and any(isinstance(value, tuple) for _, value in self.prior):
            raise ValueError("with a = b, the prior's options take one number each")
        return self

    def check_sample(self, data: Sample) -> None:
        super().check_sample(data)
        self.prior.check(1 if self.common else len(data.variables))

    def product_posterior(self, data: Sample, kernel: ConditionalKernel) -> ProductPosterior:
        """The posterior where no table serves."""
        tuning = ProductTuning("likelihood", data, kernel)
        return ProductPosterior(tuning, self.prior.on(data, self.common))

    def posterior(
        self, data: Sample, kernel: ConditionalKernel
    ) -> tuple[GridPosterior, DensityTable]:
        """The posterior for one numeric x, and its table."""
        tuning = Tuning.of("likelihood", data, kernel, self.common, roughly=True)
        law = GridPosterior(tuning, self.prior.on(data, self.common))
        return law, law.table()


class Bayes(BayesianSelector):
    """The posterior mean, by quadrature, or by importance sampling for several x.

    Args:
        common: use one bandwidth for both directions, a = b.
        y_kernel: as for `ConditionalSelector`.
        prior: "gamma", "inverse-gamma", "log-normal", "half-cauchy", or a `Prior` of your own.
        prior_scale, prior_shape, prior_sigma: the prior's options, each one number, a's and b's,
            or one for each column.

    Example:
        >>> x, y = np.random.default_rng(1).normal(size=(2, 50))
        >>> fit = kcde.fit_conditional(x, y, selector=kcde.Bayes(prior_shape=2))
        >>> fit.selection.posterior.interval.shape
        (2, 2)
    """

    name = "bayes"

    def select(
        self, data: Sample, kernel: ConditionalKernel, rng: np.random.Generator
    ) -> Selection:
        if takes_slopes(data, self.common):
            return self._sampled(data, kernel)
        law, table = self.posterior(data, kernel)
        tuning, summaries = law.tuning, (table.summary(0), table.summary(len(table.axes) - 1))
        posterior = Posterior(*map(np.array, zip(*summaries, strict=True)))
        return Selection.conditional(
            posterior.mean,
            tuning.described("the posterior mean, by quadrature"),
            draw_surface=partial(tuning.surface, np.log(posterior.mean[: len(table.axes)])),
            posterior=posterior,
            notes=outlier_notes(data, kernel, posterior.mean),
        )

    def _sampled(self, data: Sample, kernel: ConditionalKernel) -> Selection:
        law = self.product_posterior(data, kernel)
        draws = law.draws(_ENOUGH)
        posterior = Posterior.of(law.on_all_rows(law.bandwidths(draws.points)), draws.weights)
        notes = law.notes + outlier_notes(data, kernel, posterior.mean)
        if draws.effective_size < _TOO_FEW:
            notes += (
                f"the posterior's draws are worth only {draws.effective_size:.0f} independent "
                "ones, so its mean and intervals are rough",
            )
        return Selection.conditional(
            posterior.mean,
            law.whole.described("the posterior mean, by importance sampling"),
            draw_surface=partial(law.whole.surface, posterior.mean),
            posterior=posterior,
            notes=notes,
        )
