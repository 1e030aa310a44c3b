import math

import numpy as np
import pytest

from kcde_cli.numerics.metropolis import effective_size, run_chain, split_rhat, truncated_normal


def standard_errors_from_gamma_mean(propose):
    """Gamma(1.2, 1) has much of its mass near zero, where the truncation matters."""
    draws, acceptance = run_chain(
        lambda h: 0.2 * math.log(h[0]) - h[0], [1.0], [1.0], 40_000, 2000, 0.44,
        np.random.default_rng(0), propose,
    )  # fmt: skip
    assert acceptance == pytest.approx(0.44, abs=0.04)
    kept = draws[2000:].T
    return abs(kept.mean() - 1.2) / (kept.std() / math.sqrt(effective_size(kept)))


def test_the_chain_recovers_a_gamma_law():
    assert standard_errors_from_gamma_mean(truncated_normal) < 3.5


def test_it_does_not_without_the_hastings_term():
    assert standard_errors_from_gamma_mean(lambda *args: (truncated_normal(*args)[0], 0.0)) > 6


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
