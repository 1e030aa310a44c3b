"""Each prior and proposal of `bayes` and `mh`, beside a literal quadrature."""

from functools import cache
from itertools import product

import numpy as np
import pytest
from pydantic import ValidationError
from scipy import stats

import kcde_cli as kcde
from kcde_cli.conditional.selectors.mh import ThesisMH

N = 30
X, Z, NOISE = np.random.default_rng(4).normal(size=(3, N))
COLUMNS = {"related": [X, X + NOISE], "unrelated": [X, NOISE], "several": [X, Z, X + NOISE]}


class HalfNormal(kcde.Prior):
    name = "own-half-normal"
    width: float = 1.0

    def log_pdf(self, t):
        return -((t / self.width) ** 2) / 2


class Boxed(kcde.Proposal):
    name = "own-box"

    def propose(self, h, gamma, mean, sd, u):
        return h + gamma * sd * (2 * u - 1), 0.0


# The options, and the same law from SciPy for a column with this sd.
PRIORS = {
    "gamma": ({"prior_shape": 2}, lambda sd: stats.gamma(2, scale=sd)),
    "inverse-gamma": ({}, lambda sd: stats.invgamma(1, scale=sd / 10)),
    "log-normal": ({"prior_sigma": 0.5}, lambda sd: stats.lognorm(0.5, scale=sd)),
    "half-cauchy": ({"prior_scale": 0.3}, lambda sd: stats.halfcauchy(scale=0.3)),
    "own-half-normal": ({"prior_width": 0.4}, lambda sd: stats.halfnorm(scale=0.4 * sd)),
}


@cache
def literal_likelihood(case):
    """On midpoints in the logs, up to three times each column's range."""
    columns = COLUMNS[case]
    axes = [3 * np.ptp(one) * np.exp(-np.arange(0.1, 6, 0.2)) for one in columns]
    *in_x, in_y = (
        stats.norm.pdf(one[:, None] - one, scale=h[:, None, None]) * (1 - np.eye(N)) + 1e-100
        for one, h in zip(columns, axes, strict=True)
    )
    weights = in_x[0] if len(in_x) == 1 else in_x[0][:, None] * in_x[1]
    weights /= weights.sum(axis=-1, keepdims=True)
    return axes, np.log(np.einsum("...ij,bij->...bi", weights, in_y, optimize=True)).sum(axis=-1)


def literal_moments(case, prior):
    axes, logs = literal_likelihood(case)
    grids = np.meshgrid(*axes, indexing="ij")
    for h, column in zip(grids, COLUMNS[case], strict=True):
        logs = logs + PRIORS[prior][1](column.std(ddof=1)).logpdf(h) + np.log(h)
    weights, nodes = np.exp(logs - logs.max()).ravel(), np.reshape(grids, (len(axes), -1))
    variances = np.cov(nodes, aweights=weights, ddof=0).diagonal()
    return np.average(nodes, 1, weights), np.sqrt(variances)


def selection(case, selector):
    *x, y = COLUMNS[case]
    return kcde.fit_conditional(np.transpose(x), y, selector=selector).selection


@pytest.mark.parametrize(
    ("case", "prior"),
    [*product(["related", "unrelated"], PRIORS), ("several", "half-cauchy")],
)
def test_each_prior_gives_the_literal_posterior(case, prior):
    """Where x is unrelated to y, the mean under a heavy tail exists only as the prior is cut."""
    (mean, sd), options = literal_moments(case, prior), {"prior": prior, **PRIORS[prior][0]}
    bayes = selection(case, kcde.Bayes(**options)).posterior
    assert (abs(bayes.mean - mean) < (0.16 if case == "several" else 0.03) * sd).all()
    mh = selection(case, kcde.MH(iterations=1200 if case == "several" else 6000, **options))
    assert (abs(mh.posterior.mean - mean) < 4 * mh.chain.mcse).all()
    assert (mh.chain.mcse < 0.2 * sd).all()


@pytest.mark.parametrize(
    ("case", "sampler"),
    [
        ("related", kcde.MH(proposal="log-normal", prior_shape=2)),
        ("related", kcde.MH(proposal="independence", proposal_spread=1.4, prior_shape=2)),
        ("related", kcde.MH(proposal=Boxed(), prior_shape=2)),
        ("related", ThesisMH(iterations=1500, prior_shape=2)),
        ("several", kcde.MH(iterations=1000, proposal="independence", prior_shape=2)),
        ("several", ThesisMH(iterations=2000, proposal="log-normal", prior_shape=2)),
    ],
)
def test_each_sampler_gives_the_literal_posterior(case, sampler):
    (mean, sd), mh = literal_moments(case, "gamma"), selection(case, sampler)
    assert (abs(mh.posterior.mean - mean) < 4 * mh.chain.mcse).all()
    assert (mh.chain.mcse < 0.2 * sd).all()


def test_the_independence_sampler_does_not_stick_in_the_tail_towards_a_narrow_kernel():
    """On few rows the likelihood levels off as a falls, and some chains start out there."""
    sampler = kcde.MH(proposal="independence", extra_steps=False, iterations=4000)
    for seed in range(8):
        x, y = kcde.model("model-3.5").sample(25, np.random.default_rng([3, seed])).T
        assert kcde.fit_conditional(x, y, selector=sampler).selection.chain.converged


def test_a_prior_is_spelled_in_any_of_three_ways_and_recorded_by_name():
    flat = kcde.Bayes(prior="own-half-normal", prior_width=2)
    assert flat == kcde.Bayes(prior={"name": "own-half-normal", "width": 2})
    assert flat == kcde.Bayes(prior=HalfNormal(width=2)) == kcde.Bayes(**flat.model_dump())
    assert flat.model_dump()["prior"] == {"name": "own-half-normal", "scale": None, "width": 2}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prior": "gama"}, "'gamma'"),
        ({"prior": "half-cauchy", "prior_shape": 2}, "half-cauchy has no option"),
        ({"prior_shape": -1}, "greater than 0"),
        ({"proposal": "gamma"}, "unknown proposal"),
        ({"prior_scale": (1, 2), "common": True}, "one number each"),
    ],
)
def test_a_wrong_option_is_named(options, message):
    with pytest.raises(ValidationError, match=message):
        kcde.MH(**options)


def test_a_saved_fit_needs_a_prior_of_ones_own_only_to_fit_again(tmp_path):
    fit = kcde.fit_conditional(*COLUMNS["related"], selector=kcde.Bayes(prior=HalfNormal(width=2)))
    fit.save(path := tmp_path / "fit.kcde")
    assert kcde.load(path).mean(0) == fit.mean(0)
    with pytest.raises(kcde.InputError, match="your own"):
        kcde.load(path).refit(fit.data)
    assert kcde.load(path, selector=kcde.Bayes()).refit(fit.data).bandwidth == fit.bandwidth


def test_a_faulty_prior_and_a_taken_name_are_refused():
    class Faulty(kcde.Prior):
        def log_pdf(self, t):
            return np.where(t < 1, 0, np.nan)

    with pytest.raises(kcde.InputError, match="finite number"):
        selection("related", kcde.Bayes(prior=Faulty()))
    with pytest.raises(kcde.InputError, match="name 'gamma' is taken"):

        class Namesake(HalfNormal):
            name = "gamma"
