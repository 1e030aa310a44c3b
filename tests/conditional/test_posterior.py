import numpy as np
import pytest
from scipy.stats import qmc

import kcde_cli as kcde
from kcde_cli.conditional.selectors.mh import summarised
from kcde_cli.numerics.metropolis import Sampler
from kcde_cli.numerics.proposals import TruncatedNormal
from kcde_cli.numerics.tabulation import DensityTable
from tests.conditional import literal, samples

KERNELS = ["gaussian", "epanechnikov", "box"]


def literal_log_posterior(name, x, y, shape=1.0):
    def log_posterior(h):
        prior = np.sum((shape - 1) * np.log(h) - h / np.std([x, y], axis=1, ddof=1))
        return literal.dense_log_likelihood(name, x, y, *h) + prior

    return log_posterior


@pytest.mark.parametrize("name", KERNELS)
def test_mh_agrees_with_a_chain_on_the_literal_likelihood(name):
    x, y = samples.draw("normal", 40)
    ours = kcde.fit_conditional(x, y, name, kcde.MH(iterations=30_000)).selection
    rng, log_posterior = np.random.default_rng(1), literal_log_posterior(name, x, y)
    sampler = Sampler(log_posterior, (2, 15), ours.posterior.sd, TruncatedNormal(), 0.35)
    draws, rate = sampler.run((2, 15), 12_000, 1000, rng)
    posterior, chain = summarised(draws[None], 1000, rate)
    assert ours.chain.converged
    assert (
        abs(ours.posterior.mean - posterior.mean) < 4 * np.hypot(chain.mcse, ours.chain.mcse)
    ).all()


@pytest.mark.parametrize("name", KERNELS)
def test_bayes_equals_a_literal_quadrature(name):
    x, y = samples.draw("normal", 25)
    ours = kcde.fit_conditional(x, y, name, kcde.Bayes(prior_shape=2)).selection.posterior
    # Scattered nodes, as a grid's rows would all meet a compact kernel's wall at one offset.
    nodes = [0.05, 2] * np.array([500, 25]) ** qmc.Sobol(2, scramble=False).random_base2(14)
    logs = np.array(list(map(literal_log_posterior(name, x, y, shape=2), nodes)))
    weights = np.exp(logs - logs.max()) * nodes.prod(axis=1)
    assert (abs(ours.mean - weights @ nodes / weights.sum()) < 0.06 * ours.sd).all()
    variance = np.cov(nodes.T, aweights=weights, ddof=0).diagonal()
    assert ours.sd == pytest.approx(np.sqrt(variance), rel=0.1)


@pytest.mark.parametrize("name", [*KERNELS, "triangular"])
@pytest.mark.parametrize(("n", "common"), [(60, True), (400, False)])
def test_mh_agrees_with_bayes(name, n, common):
    x, y = samples.draw("normal", n, seed=2)
    mh = kcde.fit_conditional(x, y, name, kcde.MH(common=common)).selection
    bayes = kcde.fit_conditional(x, y, name, kcde.Bayes(common=common)).selection.posterior
    assert (abs(mh.posterior.mean - bayes.mean) < 4 * mh.chain.mcse).all()
    assert (abs(mh.posterior.interval - bayes.interval) < bayes.sd[:, None]).all()
    if name != "box":  # whose modes differ in width, so that the rate depends on where γ adapted
        assert mh.chain.acceptance == pytest.approx(0.44 if common else 0.35, abs=0.07)
    assert mh.chain.draws.shape == (4, 2500, 2)


def test_a_strong_prior_wins():
    prior = kcde.Bayes(prior_shape=1e5, prior_scale=(3e-5, 20e-5))
    fit = kcde.fit_conditional(*samples.draw("normal", 50), selector=prior)
    assert fit.bandwidth == pytest.approx((3, 20), rel=0.01)


def test_a_short_chain_is_not_called_converged():
    fit = kcde.fit_conditional(*samples.draw("normal", 50), selector=kcde.MH(iterations=100))
    assert not fit.selection.chain.converged
    assert "not converged" in fit.notes[0]


class TwoFarModes(kcde.MH):
    def posterior(self, data, kernel):
        bump = np.linspace(-1e-4, 1e-4, 21)
        nodes, heights = np.append(1 + bump, 5 + bump), np.tile(1 - (bump / 1e-4) ** 2, 2)
        table = DensityTable([nodes, nodes], np.outer(heights, heights).clip(0))
        return super().posterior(data, kernel)[0], table


def test_a_chain_that_misses_part_of_the_posterior_is_not_called_converged():
    """It stays in one mode, and there looks well mixed by R-hat and its effective size."""
    selector = TwoFarModes(chains=1, iterations=40_000, burn_in=30_000)
    chain = kcde.fit_conditional(*samples.draw("normal", 30), selector=selector).selection.chain
    assert chain.rhat < 1.05 and chain.ess > 100
    assert not chain.converged


def test_the_seed_decides_the_chain():
    x, y = samples.draw("normal", 30)
    fits = [kcde.fit_conditional(x, y, selector="mh", rng=seed).bandwidth for seed in (1, 1, 2)]
    assert fits[0] == fits[1] != fits[2]
