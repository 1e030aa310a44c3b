"""Values that R's np and hdrcde, and statsmodels, give on two simulated samples."""

import json
from pathlib import Path

import numpy as np
import pytest
from statsmodels.nonparametric.kernel_density import KDEMultivariateConditional

import kcde_cli as kcde
from kcde_cli.conditional import asymptotics
from kcde_cli.study.oracles.amise import of_model
from tests.conditional import samples
from tests.families import CONDITIONAL as FAMILY

DATA = Path(__file__).parents[1] / "data"
PEERS = json.loads((DATA / "conditional_peers.json").read_text(encoding="utf-8"))
each_sample = pytest.mark.parametrize("sample", PEERS)
both_kernels = pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
CRITERIA = {"lscv": kcde.lscv_criterion, "loglik": kcde.log_likelihood}


def columns(sample):
    return np.loadtxt(DATA / f"{sample}.csv", delimiter=",", skiprows=1).T


@each_sample
@both_kernels
def test_estimates(sample, kernel):
    peer, xs = PEERS[sample][kernel], np.array(PEERS[sample]["xs"])[:, None]
    fit = kcde.fit_conditional(*columns(sample), kernel, bandwidth=(peer["a"], peer["b"]))
    ys, quantiles = PEERS[sample]["ys"], peer["quantiles"]
    np.testing.assert_allclose(fit.pdf(ys, xs), peer["density"]["np_0.60-20"], rtol=1e-8)
    np.testing.assert_allclose(fit.cdf(ys, xs), peer["cdf"]["np_0.60-20"], atol=1e-8)
    np.testing.assert_allclose(
        fit.quantile(quantiles["tau"], xs), quantiles["np_0.70-4"], atol=2e-3 * peer["b"]
    )


@each_sample
def test_regions_and_modes_are_near_hdrcde_s_approximate_ones(sample):
    peer = PEERS[sample]["gaussian"]
    fit = kcde.fit_conditional(*columns(sample), bandwidth=(peer["a"], peer["b"]))
    hdr, close = peer["hdr_hdrcde_3.5.0_approx"], 0.25 * peer["b"]
    for level, intervals in hdr["intervals"].items():
        np.testing.assert_allclose(fit.hdr(int(level[:2]) / 100, hdr["x"]), intervals, atol=close)
    np.testing.assert_allclose(np.sort(fit.modes(hdr["x"])), hdr["modes"], atol=close)


@each_sample
@both_kernels
@pytest.mark.parametrize("criterion", CRITERIA)
def test_criteria(sample, kernel, criterion):
    for point in PEERS[sample][kernel]["fixed"]:
        ours = CRITERIA[criterion](*columns(sample), (point["a"], point["b"]), kernel)
        assert list(point[criterion].values()) == pytest.approx(
            [ours] * len(point[criterion]), 1e-7
        )


@each_sample
@both_kernels
@pytest.mark.parametrize(("selector", "criterion"), [("lscv", "lscv"), ("mlcv", "loglik")])
def test_optimum_is_at_least_as_good_as_every_peer_s(sample, kernel, selector, criterion):
    sign, slack = 1 if selector == "lscv" else -1, 1e-6 if kernel == "gaussian" else 1e-4
    bandwidth = kcde.fit_conditional(*columns(sample), kernel, selector).bandwidth
    ours = sign * CRITERIA[criterion](*columns(sample), bandwidth, kernel)
    for peer in PEERS[sample][kernel]["selected"][criterion].values():
        assert ours <= sign * peer["brute_objective"] + slack * abs(ours)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("n", [60, 300])
def test_criteria_equal_statsmodels_live(n):
    x, y = samples.draw("normal", n)
    peer = KDEMultivariateConditional([y], [x], "c", "c", bw=[6.0, 0.9])
    assert kcde.lscv_criterion(x, y, (0.9, 6.0)) == pytest.approx(peer.imse(peer.bw), rel=1e-6)
    expected = -peer.loo_likelihood(peer.bw, np.log)
    assert kcde.log_likelihood(x, y, (0.9, 6.0)) == pytest.approx(expected, rel=1e-6)


@each_sample
def test_reference_rules(sample):
    rules = PEERS[sample]["rules_hdrcde_3.5.0"] | PEERS[sample]["derived_normal"]
    for key, selector in [
        ("uniform_const_sd", "rule-uniform"),
        ("k2", kcde.RuleNormal(k=2)),
        ("k3", "rule-normal"),
    ]:
        ours = kcde.fit_conditional(*columns(sample), selector=selector).bandwidth
        assert ours == pytest.approx((rules[key]["a"], rules[key]["b"]), rel=1e-7)
    # hdrcde fits p + qx in another way, so the formula is checked on its own estimates.
    peer, x = rules["uniform_linear_sd"], columns(sample)[0]
    ends = peer["p"] + peer["q"] * np.array([x.min(), x.max()])
    amise = asymptotics.uniform_reference(peer["v"], *ends, np.ptp(x))
    ours = amise.optimum(FAMILY.kernels["gaussian"](), len(x), common=False)
    assert ours == pytest.approx((peer["a"], peer["b"]), rel=1e-7)


def test_the_rule_with_a_linear_sd_recovers_a_widening_model():
    x, y = FAMILY.models["widening"]().sample(20_000, np.random.default_rng(0)).T
    truth = asymptotics.uniform_reference(2, 0.2, 1.0, 1.0)
    ours = kcde.fit_conditional(x, y, selector=kcde.RuleUniform(linear_sd=True)).bandwidth
    assert ours == pytest.approx(truth.optimum(FAMILY.kernels["gaussian"](), len(x), False), 0.03)


@pytest.mark.parametrize(
    ("model", "expected"), [("model-3.5", (0.8895, 5.388)), ("model-3.6", (0.0409, 0.218))]
)
def test_asymptotic_optimum(model, expected):
    amise = of_model(FAMILY.models[model](), 3)
    ours = amise.optimum(FAMILY.kernels["gaussian"](), 100, common=False)
    assert ours == pytest.approx(expected, rel=2e-3)


def test_closed_form_constants_equal_quadrature_for_a_widening_model():
    class Widening(FAMILY.models["widening"]):
        def x_pdf(self, x):
            return 1 + 0 * x

        def x_range(self, k):
            return 0.0, 1.0

    closed = asymptotics.uniform_reference(2, 0.2, 1.0, 1.0)
    assert vars(closed) == pytest.approx(vars(of_model(Widening(), 3)), rel=1e-3)
