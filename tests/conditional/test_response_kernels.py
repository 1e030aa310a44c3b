"""The named selectors with a bounded, count or categorical y, beside the literal formulas."""

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import minimize

import kcde_cli as kcde
from tests.conditional import literal
from tests.discrete.literal import binomial

RNG = np.random.default_rng(0)
X = RNG.random(120)
GRID = np.linspace(0, 1, 801)


def reflected(t, y, b):
    def images(function):
        return function(y) + function(-y) + function(2 - y)

    mass = images(lambda at: stats.norm.cdf(1, at, b) - stats.norm.cdf(0, at, b))
    return images(lambda at: stats.norm.pdf(t, at, b)) / mass


def counts(t, y, b):
    return binomial(t, y, b) / binomial(np.arange(60)[:, None], y, b).sum(axis=0)


# y, the options, the kernel, and the nodes and weights of an integral over y
KINDS = {
    "bounded": (
        RNG.beta(1 + 4 * X, 1),
        {"bounds": (0, 1)},
        reflected,
        (GRID[1:] - 1 / 1600, 1 / 800),
    ),
    "count": (RNG.poisson(1 + 6 * X), {"y_type": "count"}, counts, (np.arange(60), 1)),
    "category": (
        np.digitize(X + RNG.normal(0, 0.3, 120), [0.3, 0.7]),
        {"y_type": "category"},
        lambda t, y, b: np.where(t == y, 1 - b, b / 2),
        (np.arange(3), 1),
    ),
}
each_kind = pytest.mark.parametrize("kind", KINDS)


def criterion(selector, kind, a, b):
    y, _, kernel, (nodes, step) = KINDS[kind]
    weights = literal.kernel("gaussian", (X[:, None] - X) / a) * (1 - np.eye(len(X)))
    weights /= weights.sum(axis=1, keepdims=True)
    own = (weights * kernel(y[:, None], y, b)).sum(axis=1)
    if selector == "mlcv":
        return -np.log(own).mean()
    return step * np.sum((weights @ kernel(nodes[:, None], y, b).T) ** 2) / len(X) - 2 * own.mean()


@each_kind
def test_the_estimate_is_the_formula(kind):
    y, options, kernel, (nodes, step) = KINDS[kind]
    fit = kcde.fit_conditional(X, y, bandwidth=(0.1, 0.4), **options)
    weights = literal.kernel("gaussian", (X - 0.6) / 0.1)
    expected = kernel(nodes[:, None], y, 0.4) @ weights / weights.sum()
    assert fit.pdf(nodes, 0.6) == pytest.approx(expected, rel=1e-6, abs=1e-15)
    assert fit.mean(0.6) == pytest.approx(step * expected @ nodes, rel=1e-5)
    assert fit.cdf(-0.001, 0.6) == 0


@each_kind
@pytest.mark.parametrize("selector", ["lscv", "mlcv"])
def test_no_direct_search_beats_ours(kind, selector):
    y, options, *_ = KINDS[kind]
    ours = kcde.fit_conditional(X, y, selector=selector, **options).bandwidth
    bounds = [(0.02, 2), (1e-4 if kind != "bounded" else 0.01, 0.66)]
    rival = minimize(lambda h: criterion(selector, kind, *h), [0.15, 0.2], bounds=bounds)
    assert criterion(selector, kind, *ours) <= rival.fun + 1e-4


@each_kind
def test_the_posterior_mean_is_that_of_a_literal_grid(kind):
    y, options, *_ = KINDS[kind]
    ours = kcde.fit_conditional(X, y, selector="bayes", **options).selection.posterior
    top = {"bounded": 0.3, "count": 1, "category": 2 / 3}[kind]
    nodes = [(a, b) for a in np.arange(0.01, 0.5, 0.02) for b in top * np.arange(0.0125, 1, 0.025)]
    scales = X.std(ddof=1), y.std(ddof=1) if kind == "bounded" else 1
    logs = np.array(
        [-len(X) * criterion("mlcv", kind, *h) - np.divide(h, scales).sum() for h in nodes]
    )
    expected = np.average(nodes, axis=0, weights=np.exp(logs - logs.max()))
    assert (abs(ours.mean - expected) < 0.1 * ours.sd).all()


def test_many_rows_get_bandwidths_from_some_of_them_and_a_note():
    rng = np.random.default_rng(1)
    x = rng.random(6000)
    fit = kcde.fit_conditional(x, rng.exponential(1 + x), selector="mlcv", bounds=(0, None))
    assert "chosen on 2,000 of the rows" in fit.notes[0]
    assert fit.pdf(1, 0.5) == pytest.approx(stats.expon.pdf(1, scale=1.5), rel=0.1)


@pytest.mark.parametrize("selector", ["bayes", "mh"])
@pytest.mark.parametrize(
    ("options", "rates"),
    [({"bounds": (0, None)}, [1 / 6, 1 / 6]), ({"y_type": "count"}, [1 / 5, 2 / 5])],
)
def test_a_posterior_is_scaled_with_its_bandwidths(monkeypatch, selector, options, rates):
    monkeypatch.setattr("kcde_cli.conditional.selectors.base._MOST_ROWS", 100)
    rng = np.random.default_rng(1)
    x = np.sort(rng.random(991))
    y = (rng.poisson if "y_type" in options else rng.exponential)(1 + 4 * x)
    whole, part = (
        kcde.fit_conditional(x[::step], y[::step], selector=selector, **options).selection
        for step in (1, 10)
    )
    factors = (100 / 991) ** np.array(rates)
    assert whole.bandwidth == pytest.approx(factors * part.bandwidth)
    assert whole.posterior.mean == pytest.approx(whole.bandwidth)
    assert whole.posterior.sd == pytest.approx(factors * part.posterior.sd)
    assert pytest.approx(factors * part.posterior.interval.T) == whole.posterior.interval.T
    if chain := whole.chain:
        assert chain.draws[:, chain.burn_in :].mean(axis=(0, 1)) == pytest.approx(whole.bandwidth)
        assert chain.mcse == pytest.approx(factors * part.chain.mcse)


def test_the_criteria_of_labels_use_the_kernel_of_a_category():
    labels = np.array(["low", "mid", "high"])[KINDS["category"][0]]
    lscv, mlcv = (criterion(name, "category", 0.1, 0.3) for name in ("lscv", "mlcv"))
    assert kcde.lscv_criterion(X, labels, (0.1, 0.3)) == pytest.approx(lscv)
    assert kcde.log_likelihood(X, labels, (0.1, 0.3)) == pytest.approx(-len(X) * mlcv)
    with pytest.raises(kcde.InputError, match="b must be under 1"):
        kcde.lscv_criterion(X, labels, (1, 1))


@pytest.mark.parametrize(("censored", "seen"), [(0.05, 500), (0.15, 500), (0.4, 300)])
def test_a_plug_in_gets_all_rows_but_those_of_a_large_atom(censored, seen):
    class Size(kcde.ConditionalSelector):
        name = "size"

        def select(self, data, kernel, rng):
            return kcde.Selection(data.n, len(data.y))

    x, y = np.random.default_rng(1).normal(size=(2, 500))
    y = np.maximum(y, np.sort(y)[round(500 * censored) - 1])
    assert kcde.fit_conditional(x, y, selector=Size()).bandwidth == (seen, seen)


def test_a_rule_is_not_swayed_by_a_small_atom():
    y = np.where(np.arange(120) < 12, -999, KINDS["bounded"][0])
    whole, rest = (kcde.fit_conditional(X[k:], y[k:], selector="rule-normal") for k in (0, 12))
    assert whole.bandwidth == pytest.approx(rest.bandwidth)


@pytest.mark.parametrize("selector", ["lscv", "mlcv", "bayes", "mh"])
def test_a_point_mass_has_its_say_in_a(selector):
    """Only the chance of a zero depends on x."""
    rng = np.random.default_rng(2)
    x = rng.random(600)
    y = rng.normal(20, 2, 600) * (rng.random(600) < np.where(x < 0.5, 0.1, 0.9))
    fit = kcde.fit_conditional(x, y, selector=selector)
    assert fit.cdf(10, [0.3, 0.7]) == pytest.approx([0.9, 0.1], abs=0.08)
    assert 0.3 < fit.bandwidth[1] < 2
