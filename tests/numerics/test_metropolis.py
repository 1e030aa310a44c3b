import math

import numpy as np
import pytest

from kcde_cli.numerics.metropolis import Sampler, effective_size, split_rhat
from kcde_cli.numerics.proposals import Proposal

each_proposal = pytest.mark.parametrize("name", ["truncated-normal", "log-normal", "independence"])


class WithoutHastings(Proposal):
    inner: Proposal

    def propose(self, *arguments):
        return self.inner.propose(*arguments)[0], 0.0


def errors_from_gamma_law(proposal):
    """In standard errors. Gamma(2, 1) has enough mass near zero for the truncation to matter."""
    sampler = Sampler(lambda h: math.log(h[0]) - h[0], [2.3], [1.3], proposal, 0.44)
    draws, acceptance = sampler.run([1.0], 24_000, 2000, np.random.default_rng(0))
    kept = draws[2000:].T
    known = [(kept, 2), (kept < 0.5, 1 - 1.5 * math.exp(-0.5)), (kept > 4, 5 * math.exp(-4))]
    return acceptance, max(
        abs(v.mean() - truth) / (v.std() + 1e-9) * math.sqrt(effective_size(v * 1.0))
        for v, truth in known
    )


@each_proposal
def test_the_chain_recovers_a_gamma_law(name):
    acceptance, errors = errors_from_gamma_law(Proposal.chosen(name))
    assert errors < 3.5
    assert acceptance > 0.7 if name == "independence" else abs(acceptance - 0.44) < 0.04


@each_proposal
def test_it_does_not_without_the_hastings_term(name):
    assert errors_from_gamma_law(WithoutHastings(inner=Proposal.chosen(name)))[1] > 6


def test_with_no_wide_steps_every_step_follows_the_thesis_rule():
    sizes = []

    class Alternating(Proposal):
        def propose(self, h, gamma, mean, sd, u):
            sizes.append(gamma)
            return (h if len(sizes) % 2 else -1.0), 0.0

    Sampler(lambda h: 0.0, [1], [1], Alternating(), 0.44, False).run(
        [1.0], 6, 3, np.random.default_rng(0)
    )
    factors = [1, 1 + 1 / (21 * 0.44), 1 - 1 / (22 * 0.56), 1 + 1 / (23 * 0.44), 1, 1]
    assert sizes == pytest.approx(2.4 * np.cumprod(factors))


def test_effective_size_of_an_autoregression():
    draws = np.random.default_rng(0).normal(size=(4, 20_000))
    for step in range(1, draws.shape[1]):
        draws[:, step] += 0.8 * draws[:, step - 1]
    assert effective_size(draws) == pytest.approx(draws.size * 0.2 / 1.8, rel=0.1)
    assert split_rhat(draws) < 1.01


def test_stuck_drifting_and_separated_chains_are_seen():
    noise = np.random.default_rng(0).normal(size=(4, 500))
    assert split_rhat(np.full((4, 500), 0.3)) == np.inf
    assert effective_size(np.full((4, 500), 0.3)) == 1
    assert split_rhat(noise * [[1], [1], [1], [0]]) == np.inf
    assert split_rhat(noise + np.linspace(0, 3, 500)) > 1.1
    assert split_rhat(noise + np.arange(4)[:, None]) > 1.1
