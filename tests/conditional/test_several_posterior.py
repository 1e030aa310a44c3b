"""The posterior of many bandwidths: `bayes`, `mh` and a literal chain agree."""

import numpy as np
import pytest

import kcde_cli as kcde
from kcde_cli.conditional.selectors import mh as mh_module
from kcde_cli.conditional.several import posterior
from kcde_cli.numerics.importance import Approximation, importance_sample
from kcde_cli.numerics.metropolis import Guide, Sampler, effective_size
from kcde_cli.numerics.proposals import TruncatedNormal
from tests.conditional import literal, mixed_samples


def test_importance_sampling_finds_the_moments_of_a_skewed_law():
    # u is the log of a Gamma(2) variable, and v given u is normal with mean u / 2.
    def energy(point):
        u, v = point
        value = np.exp(u) - 2 * u + (v - u / 2) ** 2 / 2
        return value, np.array([np.exp(u) - 2 - (v - u / 2) / 2, v - u / 2])

    def value(point):
        return energy(point)[0]

    law = Approximation.about(np.log(2) * np.array([1, 0.5]), energy, value)
    draws = importance_sample(value, law, 3000, 9000, np.random.default_rng(0))
    assert draws.weights @ np.exp(draws.points[:, 0]) == pytest.approx(2, abs=0.06)
    assert draws.weights @ draws.points[:, 1] == pytest.approx((1 - np.euler_gamma) / 2, abs=0.04)


def test_a_poor_guide_does_not_change_the_chains_law():
    rng = np.random.default_rng(1)
    guide = Guide(lambda h: -h[0], lambda: [rng.exponential()])  # its mean is 1
    sampler = Sampler(
        lambda h: 2 * np.log(h[0]) - 1.5 * h[0], [1], [1], TruncatedNormal(), 0.3, guide=guide
    )
    gamma = sampler.run([1], 30_000, 2000, rng)
    assert (gamma[0].mean(), gamma[0].var()) == pytest.approx((2, 4 / 3), rel=0.08)


def test_mh_agrees_with_bayes_on_five_columns():
    x, y = (part[:200] for part in mixed_samples.five_columns())
    mh = kcde.fit_conditional(x, y, selector=kcde.MH(iterations=4000)).selection
    bayes = kcde.fit_conditional(x, y, selector="bayes").selection.posterior
    errors = np.hypot(mh.chain.mcse, bayes.sd / np.sqrt(600))
    assert mh.chain.converged and mh.chain.draws.shape == (4, 1000, 6)
    assert (np.abs(mh.posterior.mean - bayes.mean) < 4 * errors).all()
    assert mh.posterior.sd == pytest.approx(bayes.sd, rel=0.3)


def test_both_agree_with_a_literal_chain():
    x, y = mixed_samples.draw("groups", 30)
    x, rng = x[["n1", "g1"]], np.random.default_rng(2)
    scales, d2 = np.array([x.n1.std(), 1, y.std()]), np.subtract.outer(*[x.n1.values] * 2) ** 2
    same, dy = np.equal.outer(*[x.g1.cat.codes.values] * 2), np.subtract.outer(*[y.values] * 2)

    def log_posterior(h):  # of the logs, for many chains at once
        a, g, b = h.T[..., None, None]
        w = (
            np.exp(-d2 / (2 * a * a)) * np.where(same, 1 - g, g / 2).clip(0) * (1 - np.eye(30))
            + 1e-300
        )
        densities = (w * literal.kernel("gaussian", dy / b) / b).sum(axis=2) / w.sum(axis=2)
        logs = np.log(densities + 1e-300).sum(axis=1) + (np.log(h) - h / scales).sum(axis=1)
        return np.where(h[:, 1] < 2 / 3, logs, -np.inf)

    h, draws = np.full((16, 3), 0.4), []
    current = log_posterior(h)
    for _ in range(1200):
        proposed = h * np.exp(rng.normal(size=h.shape) * [0.4, 1.2, 0.25])
        accept = np.log(rng.random(16)) < (candidate := log_posterior(proposed)) - current
        h, current = np.where(accept[:, None], proposed, h), np.where(accept, candidate, current)
        draws.append(h)
    kept = np.array(draws[200:]).T
    mean, sd = kept.mean(axis=(1, 2)), kept.std(axis=(1, 2))
    error = sd * np.sqrt([1 / effective_size(one) + 1 / 400 for one in kept])
    for selector in ("bayes", kcde.MH(iterations=5000)):
        ours = kcde.fit_conditional(x, y, selector=selector).selection.posterior
        assert (np.abs(ours.mean - mean) < 4 * error).all()
        assert ours.sd == pytest.approx(sd, rel=0.25)


def test_on_many_rows_the_posterior_is_moved_to_the_mode_of_all(monkeypatch):
    x, y = mixed_samples.draw("plane", 600)
    whole = kcde.fit_conditional(x, y, selector="bayes")
    monkeypatch.setattr(posterior, "PILOT_ROWS", 150)
    moved = kcde.fit_conditional(x, y, selector="bayes")
    gaps = np.abs(np.subtract(moved.bandwidth, whole.bandwidth))
    assert (gaps < moved.selection.posterior.sd).all()
    assert "150 of the rows" in moved.notes[0]


@pytest.mark.parametrize("selector", ["lscv", "mlcv", "rule-normal"])
def test_an_irrelevant_column_is_mostly_smoothed_away(selector):
    samples = (mixed_samples.draw("one-idle", 500, seed) for seed in range(5))
    away = [kcde.fit_conditional(x, y, selector=selector).smoothed_away for x, y in samples]
    assert sum("n2" in names for names in away) >= 3
    assert selector == "rule-normal" or not any("n1" in names for names in away)


def test_by_default_mh_runs_longer_only_if_it_has_not_converged(monkeypatch):
    x, y = mixed_samples.draw("plane", 40)
    monkeypatch.setattr(mh_module, "_TRIES", (80, 2000, 4000))  # 64 draws cannot be worth 100
    chain = kcde.fit_conditional(x, y, selector="mh").selection.chain
    assert chain.converged and chain.draws.shape == (4, 500, 3)
