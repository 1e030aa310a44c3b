"""The posterior of the bandwidths, the thesis's (2.3) and (2.4), and its mean by quadrature."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from kcde_cli.arrays import Floats
from kcde_cli.conditional.atoms import apart_from_atoms
from kcde_cli.conditional.outliers import outlier_notes
from kcde_cli.conditional.priors import GammaPrior, Prior
from kcde_cli.conditional.selectors.base import Common, ConditionalSelector
from kcde_cli.conditional.several.posterior import ProductPosterior
from kcde_cli.conditional.several.search import ProductTuning, takes_slopes
from kcde_cli.conditional.tuning import Tuning
from kcde_cli.data.sample import Sample
from kcde_cli.errors import InputError
from kcde_cli.kernels.continuous import ConditionalKernel
from kcde_cli.numerics.search import Limits
from kcde_cli.numerics.tabulation import DensityTable, tabulate
from kcde_cli.selection import Posterior, Selection

Positive = Annotated[float, Field(gt=0)]

# On few rows the posterior keeps the prior's mass near 0, this far below a search's log bounds.
_FEW_ROWS, _FURTHER_DOWN = 50, 5
_FIRST_HALF = np.array([6.5, 3.5])  # times n^(−1/4): the usual extent in log a and in log b
_KINKED_NODES = {1: 100, 2: 40}  # on each axis of the table, where the kernel has an edge
_MANY_ROWS, _FEWER_NODES = 3000, 24  # nodes are dear on more rows
_ENOUGH, _TOO_FEW = 600, 100  # effective draws of importance sampling


class BayesianSelector(ConditionalSelector):
    """What `bayes` and `mh` share: the prior's options, and a table of the posterior."""

    handles_atoms = True
    sums_pairs = True
    common: Common = False
    prior_shape: Positive | tuple[Positive, ...] = Field(
        default=1.0,
        description="α of the Gamma prior: one number, a's and b's, or one for each column",
    )
    prior_scale: Positive | tuple[Positive, ...] | None = Field(
        default=None, description="β likewise; by default each variable's standard deviation"
    )

    @model_validator(mode="after")
    def _one_prior_for_h(self) -> Self:
        if self.common and (np.ndim(self.prior_shape) or np.ndim(self.prior_scale or 0)):
            raise ValueError("with a = b, prior_shape and prior_scale take one number each")
        return self

    def prior(self, data: Sample) -> Prior:
        """The prior that the options ask for, in the units of this sample."""
        sds = apart_from_atoms(data)[0].sds()
        # A discrete kernel's bandwidth is at most 1. A column may be constant beside the atoms.
        sds[[variable.discrete for variable in data.variables] | (sds == 0)] = 1
        usual = np.exp(np.log(sds).mean(keepdims=True)) if self.common else sds
        shapes = _for_each(self.prior_shape, len(usual))
        return GammaPrior(shapes, _for_each(self.prior_scale or usual, len(usual)))

    def product_posterior(self, data: Sample, kernel: ConditionalKernel) -> ProductPosterior:
        """The same posterior where no table serves."""
        return ProductPosterior(ProductTuning("likelihood", data, kernel), self.prior(data))

    def posterior(self, data: Sample, kernel: ConditionalKernel) -> tuple[Tuning, DensityTable]:
        """The likelihood (2.2) times the prior, tabulated where it has its mass."""
        tuning = Tuning.of("likelihood", data, kernel, self.common, roughly=True)
        prior = self.prior(data)
        n, bounds = tuning.points.effective_size, tuning.ranges.bounds
        d = len(bounds.low)

        def energy(axes: Sequence[Floats]) -> Floats:
            logs = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
            return n * tuning.problem.loss(axes) - prior.log_density(logs)

        has_floor = (tuning.points.floors[-d:] > 0) | (n > _FEW_ROWS)
        low = np.where(has_floor, bounds.low, bounds.low - _FURTHER_DOWN)
        high = np.maximum(bounds.high, prior.log_limit)
        if data.variables[-1].discrete:  # its kernel is not defined beyond
            high[-1] = bounds.high[-1]
        bounds = Limits(low, high)
        scanned = tuning.landscape
        nodes = np.stack(np.meshgrid(*scanned.axes, indexing="ij"), axis=-1).reshape(-1, d)
        start = nodes[np.argmin(n * scanned.values.ravel() - prior.log_density(nodes))]
        size = _FEWER_NODES if d > 1 and len(tuning.points) > _MANY_ROWS else _KINKED_NODES[d]
        size *= 2 if kernel.jumps else 1  # a step needs more nodes than a kink
        half = _FIRST_HALF[-d:] * n ** (-1 / 4)
        return tuning, tabulate(energy, start, half, bounds, size if kernel.has_edge else None)


def _for_each(given: float | Sequence[float] | Floats, columns: int) -> Floats:
    """A prior's option for each column. The first of a pair serves every x."""
    values = np.atleast_1d(np.array(given, dtype=float))
    if len(values) not in (1, 2, columns):
        raise InputError(f"a prior's option takes 1, 2 or {columns} numbers, not {len(values)}")
    return np.pad(values, (columns - len(values), 0), mode="edge")


class Bayes(BayesianSelector):
    """The posterior mean under Gamma priors, by quadrature, or importance sampling for several x.

    Args:
        common: use one bandwidth for both directions, a = b.
        prior_shape: the shape of the Gamma priors: one number, a's and b's, or one for each column.
        prior_scale: their scale, likewise. By default it is each column's standard deviation.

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
        tuning, table = self.posterior(data, kernel)
        summaries = (table.summary(0), table.summary(len(table.axes) - 1))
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
