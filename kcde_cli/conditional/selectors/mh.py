"""The thesis's selector: the posterior mean by Metropolis–Hastings, section 2.2.4."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from pydantic import Field, model_validator

from kcde_cli.arrays import Floats
from kcde_cli.conditional.outliers import outlier_notes
from kcde_cli.conditional.selectors.bayes import BayesianSelector
from kcde_cli.conditional.several.posterior import ProductPosterior
from kcde_cli.conditional.several.search import ProductTuning, takes_slopes
from kcde_cli.conditional.tuning import Tuning
from kcde_cli.data.sample import Sample
from kcde_cli.inner_parts import ByName, spread_options
from kcde_cli.kernels.continuous import ConditionalKernel
from kcde_cli.numerics.importance import Approximation
from kcde_cli.numerics.metropolis import Guide, Point, Sampler, effective_size, split_rhat
from kcde_cli.numerics.proposals import Proposal, TruncatedNormal
from kcde_cli.numerics.tabulation import DensityTable
from kcde_cli.selection import Chain, Posterior, Selection

_MOST_RHAT, _LEAST_ESS = 1.05, 100
_MOST_ERRORS = 5  # Monte Carlo standard errors between the chains' mean and the table's
_FLATTENING = 1 / 4  # a normal density to this power has twice the standard deviation
_ACCEPTANCE = {1: 0.44, 2: 0.35, 3: 0.25}  # best for a random walk in 1, 2 and more dimensions
_ITERATIONS = 10_000
_TRIES = (5000, 20_000)  # the same where each step is dear: the second is run only if needed
_PILOT_SIZE = 250  # effective draws that shape the guide of a chain

Chains = Annotated[int, Field(ge=1, le=1000, description="chains, from scattered starts")]
ExtraSteps = Annotated[bool, Field(description="add steps that can cross between modes")]
Tabulated = Annotated[bool, Field(description="for one x, read the posterior from a table")]
Run = tuple[Tuning | ProductTuning, Posterior, Chain, tuple[str, ...]]  # the last are notes


class MH(BayesianSelector):
    """The posterior mean, by Metropolis–Hastings.

    Args:
        common, y_kernel, prior, prior_scale, prior_shape, prior_sigma: as for `Bayes`.
        proposal: "truncated-normal", "log-normal", "independence", or a `Proposal` of your own.
            `proposal_spread` sets its option `spread`, and so on.
        iterations: the steps in all, shared among the chains. By default there are 10,000. With
            several x there are 5,000, and then 20,000 if those have not converged.
        burn_in: how many of them are dropped; by default a fifth.
        chains: the number of chains, which start from scattered points.
        target_acceptance: the share of steps that the burn-in tunes the chains to accept.
        extra_steps: add steps that can cross between modes: wide ones for one x, and for several,
            draws from a law like the posterior.
        tabulated: for one x, read the posterior from a table, so that a step costs the same for
            any n. Otherwise each step computes the likelihood.

    Example:
        >>> x, y = np.random.default_rng(1).normal(size=(2, 50))
        >>> fit = kcde.fit_conditional(x, y, selector=kcde.MH(iterations=2000), rng=1)
        >>> fit.selection.chain.draws.shape
        (4, 500, 2)
    """

    name = "mh"
    proposal: Annotated[Proposal, ByName()] = Field(
        default=TruncatedNormal.name, validate_default=True, description="one of the proposals"
    )
    iterations: int | None = Field(
        default=None,
        ge=10,
        le=5_000_000,
        description="steps in all, shared among the chains; 10,000, or as needed for several x",
    )
    burn_in: int | None = Field(
        default=None, ge=0, description="how many of them are dropped; by default a fifth"
    )
    chains: Chains = 4
    target_acceptance: float | None = Field(
        default=None,
        ge=0.1,
        le=0.9,
        description="τ of rule (2.5); 0.35, 0.44 when a = b, 0.25 for several x",
    )
    extra_steps: ExtraSteps = True
    tabulated: Tabulated = True

    @model_validator(mode="before")
    @classmethod
    def _options_of_the_proposal(cls, options: Any) -> Any:
        return spread_options(options, "proposal", Proposal, TruncatedNormal.name)

    @property
    def _lengths(self) -> tuple[int, int]:
        """Each chain's steps and burn-in."""
        iterations = self.iterations or _ITERATIONS
        burn_in = iterations // 5 if self.burn_in is None else self.burn_in
        return iterations // self.chains, burn_in // self.chains

    @model_validator(mode="after")
    def _draws_remain(self) -> "MH":
        if self._lengths[0] - self._lengths[1] < 4:
            raise ValueError("iterations less burn_in must leave each chain at least 4 steps")
        return self

    def select(
        self, data: Sample, kernel: ConditionalKernel, rng: np.random.Generator
    ) -> Selection:
        run = self._guided if takes_slopes(data, self.common) else self._on_table
        tuning, posterior, chain, notes = run(data, kernel, rng)
        notes += outlier_notes(data, kernel, posterior.mean)
        if not chain.converged:
            notes += (
                f"the chains have not converged (R-hat {chain.rhat:.2f}, effective size "
                f"{chain.ess:.0f}): raise the iterations, or use the selector bayes",
            )
        method = tuning.described("the posterior mean, by Metropolis–Hastings")
        return Selection.conditional(
            posterior.mean, method, posterior=posterior, chain=chain, notes=notes
        )

    def _on_table(self, data: Sample, kernel: ConditionalKernel, rng: np.random.Generator) -> Run:
        law, table = self.posterior(data, kernel)
        expected, sds, _ = zip(*map(table.summary, range(len(table.axes))), strict=True)
        log_density = table.reader() if self.tabulated else law.log_density
        starts = _scattered(table, self.chains, rng)
        draws, acceptance = self._run(log_density, starts, expected, sds, rng)
        posterior, chain = summarised(draws[..., [0, -1]], self._lengths[1], acceptance)
        # R-hat cannot see a mode that every chain missed, but the table can.
        if (np.abs(posterior.mean - expected) > _MOST_ERRORS * chain.mcse).any():
            chain = replace(chain, converged=False)
        return law.tuning, posterior, chain, ()

    def _guided(self, data: Sample, kernel: ConditionalKernel, rng: np.random.Generator) -> Run:
        """Each step that may be accepted computes the likelihood itself."""
        law = self.product_posterior(data, kernel)
        pilot = law.draws(_PILOT_SIZE)
        h, flattened = law.bandwidths(pilot.points), pilot.weights**_FLATTENING
        starts = rng.choice(h, self.chains, p=flattened / flattened.sum())
        rough = Posterior.of(h, flattened / flattened.sum())
        moments = rough.mean.tolist(), rough.sd.clip(1e-6 * starts[0]).tolist()
        free = self.iterations is None and self.burn_in is None and self.extra_steps
        near = pilot.law
        for iterations in _TRIES if free else [self.iterations]:
            one = self.model_copy(update={"iterations": iterations})
            guide = _guide(law, near, rng) if self.extra_steps else None
            draws, acceptance = one._run(law.log_density, starts, *moments, rng, guide)
            posterior, chain = summarised(law.on_all_rows(draws), one._lengths[1], acceptance)
            if chain.converged:
                break
            # The chains may have found a part of the posterior that the guide had missed.
            seen = law.coordinates(draws.reshape(-1, draws.shape[2]))
            near = near.adapted(seen, np.full(len(seen), 1 / len(seen)))
        return law.whole, posterior, chain, law.notes

    def _run(
        self,
        log_density: Callable[[Point], float],
        starts: Floats,
        means: Point,
        sds: Point,
        rng: np.random.Generator,
        guide: Guide | None = None,
    ) -> tuple[Floats, float]:
        """The draws, as chains × steps × bandwidths, and the acceptance rate."""
        target = self.target_acceptance or _ACCEPTANCE[min(len(sds), 3)]
        sampler = Sampler(log_density, means, sds, self.proposal, target, self.extra_steps, guide)
        runs = [sampler.run(start, *self._lengths, rng) for start in starts.tolist()]
        return np.array([run[0] for run in runs]), float(np.mean([run[1] for run in runs]))


class ThesisMH(MH):
    """The sampler as the thesis prints it: one chain, no extra steps and no table."""

    name = "mh-thesis"
    chains: Chains = 1
    extra_steps: ExtraSteps = False
    tabulated: Tabulated = False


def _guide(law: ProductPosterior, near: Approximation, rng: np.random.Generator) -> Guide:
    """From a law of the posterior's coordinates to one of the bandwidths."""
    return Guide(
        lambda h: law.log_density(h, lambda at: near.log_density(at[None]).item()),
        lambda: law.bandwidths(near.draw(1, rng)[0]).tolist(),
    )


def _scattered(table: DensityTable, count: int, rng: np.random.Generator) -> Floats:
    """Starts about twice as spread out as the posterior, and inside its support."""
    weights = table.density**_FLATTENING
    for axis in range(weights.ndim):
        weights.swapaxes(0, axis)[[0, -1]] = 0
    places = rng.choice(weights.size, count, p=weights.ravel() / weights.sum())
    indices = np.unravel_index(places, weights.shape)
    return np.column_stack([axis[i] for axis, i in zip(table.axes, indices, strict=True)])


def summarised(draws: Floats, burn_in: int, acceptance: float) -> tuple[Posterior, Chain]:
    """From chains × steps × bandwidths."""
    kept = np.moveaxis(draws[:, burn_in:], 2, 0)
    flat = kept.reshape(len(kept), -1)
    sd, sizes = flat.std(axis=1, ddof=1), np.array([effective_size(one) for one in kept])
    rhat, ess = max(split_rhat(one) for one in kept), float(sizes.min())
    converged = rhat < _MOST_RHAT and ess >= _LEAST_ESS
    return (
        Posterior(flat.mean(axis=1), sd, np.quantile(flat, [0.025, 0.975], axis=1).T),
        Chain(draws, burn_in, acceptance, rhat, ess, sd / np.sqrt(sizes), converged),
    )
