"""The product-kernel estimator and its criteria, against literal formulas, statsmodels and np."""

import json
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import ndtr

import kcde_cli as kcde
from kcde_cli.conditional.columns import sample_of
from kcde_cli.conditional.plain import kernels_of
from kcde_cli.conditional.registry import KERNELS
from kcde_cli.conditional.several import search
from kcde_cli.conditional.several.criteria import ProductCriterion
from tests.conditional import literal, mixed_samples

pytestmark = pytest.mark.filterwarnings("ignore::kcde_cli.errors.EstimateWarning")

NP = json.loads((Path(__file__).parents[1] / "data" / "np_several.json").read_text())
X, Y = mixed_samples.draw("branches", 150)
NEW, NEW_Y = mixed_samples.draw("branches", 20, seed=1)
H = np.array([0.3, 1.5, 0.3, 0.6, 1.1])
WEIGHTS = np.random.default_rng(0).gamma(2, size=150)


def criterion(selector, x, y, h, kernel="gaussian"):
    if selector == "lscv":
        return kcde.lscv_criterion(x, y, h, kernel)
    return -kcde.log_likelihood(x, y, h, kernel) / len(y)


@pytest.mark.parametrize("selector", ["lscv", "mlcv"])
@pytest.mark.parametrize("kernel", literal.KERNELS)
def test_criteria_are_the_formulas(kernel, selector):
    h = H * [2, 2, 1, 1, 2]
    expected = literal.product_criterion(selector, kernel, X, Y, h)
    assert criterion(selector, X, Y, h, kernel) == pytest.approx(expected, rel=1e-6)


def test_many_levels_a_far_origin_and_a_far_row_keep_the_formula():
    rng = np.random.default_rng(1)
    x = pd.DataFrame({"u": 1e9 + rng.normal(size=200), "v": rng.normal(size=200)})
    x["g"] = pd.Categorical(rng.integers(40, size=200))
    x["o"] = pd.Categorical(rng.integers(30, size=200), ordered=True)
    x.loc[:1, "v"] += 1e7
    y, h = rng.normal(size=200), [0.5, 0.7, 0.6, 0.8, 0.4]
    for selector in ("lscv", "mlcv"):
        expected = literal.product_criterion(selector, "gaussian", x, y, h)
        assert criterion(selector, x, y, h) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("kernel", literal.KERNELS)
def test_the_estimate_is_the_weighted_product_formula(kernel):
    fit = kcde.fit_conditional(X, Y, kernel, bandwidth=H, weights=WEIGHTS)
    w = literal.product_weights(kernel, NEW, X, H[:-1]) * WEIGHTS
    w /= w.sum(axis=1, keepdims=True)
    grid = np.linspace(Y.min() - 9, Y.max() + 9, 4001)
    pdf = literal.kernel(kernel, (grid[:, None] - Y.values) / H[-1]) @ w.T / H[-1]
    assert fit.pdf(grid[::4, None], NEW) == pytest.approx(pdf[::4], rel=1e-6, abs=1e-12)
    assert fit.mean(NEW) == pytest.approx(w @ Y)
    cdf = (np.cumsum(pdf, axis=0) - pdf / 2) * (grid[1] - grid[0])
    assert fit.cdf(grid[::200, None], NEW) == pytest.approx(cdf[::200], abs=2e-3)
    assert fit.cdf(fit.quantile(0.3, NEW), NEW) == pytest.approx(0.3)
    if kernel == "gaussian":
        tail = np.vecdot(w, ndtr((Y.values - 14) / H[-1]))
        assert fit.sf(14, NEW) == pytest.approx(tail, rel=1e-6, abs=0)
        logs = np.logaddexp.reduce(np.log(w) - ((90 - Y.values) / H[-1]) ** 2 / 2, axis=1)
        assert fit.logpdf(90, NEW) == pytest.approx(logs - np.log(H[-1] * np.sqrt(2 * np.pi)))


def test_statsmodels_agrees():
    from statsmodels.nonparametric.kernel_density import KDEMultivariateConditional

    x, new, h = X.drop(columns="o1"), NEW.drop(columns="o1"), H[[0, 1, 2, 4]]
    order = np.roll(h, 1)  # it puts y first
    peer = KDEMultivariateConditional([Y], x.to_numpy(float), "c", "ccu", bw=order, rng=0)
    fit, points = kcde.fit_conditional(x, Y, bandwidth=h), (NEW_Y.values, new.to_numpy(float))
    assert fit.pdf(NEW_Y, new) == pytest.approx(peer.pdf(*points), rel=1e-6)
    assert fit.cdf(NEW_Y, new) == pytest.approx(peer.cdf(*points), rel=1e-6)
    assert kcde.log_likelihood(x, Y, h) == pytest.approx(-peer.loo_likelihood(order, np.log))
    assert kcde.lscv_criterion(x, Y, h) == pytest.approx(peer.imse(order), rel=1e-6)


@pytest.mark.parametrize("name", ["likelihood", "lscv"])
@pytest.mark.parametrize(
    ("kernel", "y", "options"),
    [
        ("gaussian", Y.round(), {}),
        ("triweight", Y, {}),
        ("gaussian", Y.abs(), {"bounds": (0, None)}),
        ("gaussian", (3 * Y.abs()).round(), {"y_type": "count"}),
        ("gaussian", np.where(Y > 0, "up", "down"), {}),
    ],
)
def test_the_slopes_are_those_of_the_criterion(name, kernel, y, options):
    data = sample_of(X, y, weights=WEIGHTS, **options)
    loss = ProductCriterion(name, data.leave_out, kernels_of(data, KERNELS.resolve(kernel)))
    h = H * [3, 3, 1, 1, 0.3 if data.variables[-1].discrete else 3]
    changes = [loss(h * (1 + 1e-5 * k))[0] - loss(h * (1 - 1e-5 * k))[0] for k in np.eye(5)]
    assert loss(h)[1] == pytest.approx(np.array(changes) / 2e-5, rel=2e-3, abs=1e-6)


@pytest.mark.parametrize(("selector", "method"), [("mlcv", "cv.ml"), ("lscv", "cv.ls")])
@pytest.mark.parametrize("name", [name for name in NP if name != "about"])
def test_our_optimum_is_that_of_np_or_better(name, selector, method):
    x, y = mixed_samples.five_columns() if name == "mixed_n1000" else mixed_samples.draw(name)
    ours = criterion(selector, x, y, kcde.fit_conditional(x, y, selector=selector).bandwidth)
    theirs = criterion(selector, x, y, NP[name][method])
    assert ours <= theirs + 1e-6 * abs(theirs)


@pytest.mark.parametrize(
    ("selector", "kernel"), [("lscv", "gaussian"), ("mlcv", "gaussian"), ("mlcv", "biweight")]
)
def test_with_weights_no_direct_search_nearby_beats_ours(selector, kernel):
    x, y = mixed_samples.draw("spread", 150)
    ours = np.array(kcde.fit_conditional(x, y, kernel, selector, weights=WEIGHTS).bandwidth)

    def loss(logs):
        with np.errstate(divide="ignore"):
            h = np.minimum(ours * np.exp(logs), [np.inf, np.inf, 1, np.inf])
            return literal.product_criterion(selector, kernel, x, y, h, WEIGHTS)

    start = {"initial_simplex": 0.05 * np.eye(5, 4), "maxfev": 80}
    rival = minimize(loss, np.zeros(4), method="Nelder-Mead", options=start)
    assert loss(np.zeros(4)) <= rival.fun + (1e-6 if kernel == "gaussian" else 1e-4)


@pytest.mark.parametrize("selector", ["lscv", "mlcv", "rule-normal"])
def test_codes_and_orders_and_units_change_nothing(selector):
    x, y = mixed_samples.draw("groups", 150)
    fit = kcde.fit_conditional(x, y, selector=selector)
    other = x.assign(g1=x.g1.map({0: "z", 1: "a", 2: "m"}).astype(str), n1=5 - 1000 * x.n1)
    rows = np.random.default_rng(0).permutation(150)
    again = kcde.fit_conditional(other.iloc[rows, ::-1], y.iloc[rows] / 7, selector=selector)
    assert again.cdf(y / 7, other) == pytest.approx(fit.cdf(y, x), abs=2e-4)


@pytest.mark.parametrize("selector", ["lscv", "mlcv", "bayes", "mh", "rule-normal"])
@pytest.mark.parametrize("columns", [["u1"], ["u1", "g1"]])
def test_only_the_ratios_of_weights_count(selector, columns):
    x, y, weights = X[columns][:60], Y[:60], WEIGHTS[:60]
    chooser = kcde.MH(iterations=200) if selector == "mh" else selector
    fit = kcde.fit_conditional(x[5:], y[5:], selector=chooser, weights=weights[5:])
    scaled = 1024 * weights * (np.arange(60) >= 5)
    again = kcde.fit_conditional(x, y, selector=chooser, weights=scaled)
    assert (again.n, again.bandwidth, again.notes) == (55, fit.bandwidth, fit.notes)
    assert fit.bandwidth != kcde.fit_conditional(x[5:], y[5:], selector=chooser).bandwidth


@pytest.mark.parametrize("selector", ["lscv", "mlcv"])
def test_one_x_with_weights_minimises_the_weighted_formula(selector):
    x, y = mixed_samples.draw("one-idle", 400)
    weights = np.random.default_rng(2).gamma(1, size=400)
    ours = np.array(kcde.fit_conditional(x.n1, y, selector=selector, weights=weights).bandwidth)
    steps = [[1, 1], [0.97, 1], [1.03, 1], [1, 0.97], [1, 1.03]]
    near = [
        literal.product_criterion(selector, "gaussian", x[["n1"]], y, ours * k, weights)
        for k in steps
    ]
    assert np.argmin(near) == 0


@pytest.mark.parametrize("selector", ["lscv", "mlcv", "bayes"])
def test_each_kind_of_y_follows_its_law(selector):
    rng = np.random.default_rng(3)
    x = pd.DataFrame({"u": rng.random(300), "g": rng.choice(["a", "b"], 300)})
    rate, at = 1 + 3 * x.u * (x.g == "b"), {"u": [0.8, 0.8], "g": ["a", "b"]}

    def fit(y, **options):
        return kcde.fit_conditional(x, y, selector=selector, **options)

    counts = fit(rng.poisson(rate), y_type="count")
    assert counts.mean(at) == pytest.approx([1, 3.4], abs=0.7)
    assert counts.pmf(np.arange(40)[:, None], at).sum(axis=0) == pytest.approx(1)
    labels = fit(np.where(rng.random(300) < rate / 4, "yes", "no"))
    assert labels.pmf("yes", at) == pytest.approx([0.25, 0.85], abs=0.2)
    positive = fit(rng.exponential(rate), bounds=(0, None))
    assert positive.cdf([0, 0], at) == pytest.approx(0)
    assert positive.mean(at) == pytest.approx([1, 3.4], rel=0.4)
    with_zeros = fit(np.where(rng.random(300) < rate / 5, 0, rng.normal(5, 1, 300)))
    assert with_zeros.bandwidth[-1] > 0.2
    assert with_zeros.cdf(2, at) == pytest.approx([0.2, 0.68], abs=0.15)


def test_one_category_gives_each_level_its_own_law():
    rng = np.random.default_rng(4)
    level = rng.choice(["low", "high"], 200)
    fit = kcde.fit_conditional(level, 5 * (level == "high") + rng.normal(size=200), selector="mlcv")
    assert fit.mean(["low", "high"]) == pytest.approx([0, 5], abs=0.3)
    assert len(fit.selection.profiles) == 2


def test_copied_rows_do_not_shrink_the_bandwidths():
    once = kcde.fit_conditional(X, Y, selector="mlcv")
    twice = kcde.fit_conditional(pd.concat([X, X]), pd.concat([Y, Y]), selector="mlcv")
    assert twice.cdf(NEW_Y, NEW) == pytest.approx(once.cdf(NEW_Y, NEW), abs=0.02)


def test_some_rows_as_targets_lose_little_and_need_no_square_array(monkeypatch):
    x, y = mixed_samples.draw("groups", 2500)
    monkeypatch.setattr(search, "PILOT_ROWS", 300)
    monkeypatch.setattr(search, "MOST_TARGETS", 800)
    tracemalloc.start()
    fit = kcde.fit_conditional(x, y, selector="mlcv")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2500**2 and "800 of the rows" in fit.selection.method
    monkeypatch.setattr(search, "MOST_TARGETS", 2500)
    best = kcde.fit_conditional(x, y, selector="mlcv").bandwidth
    assert criterion("mlcv", x, y, fit.bandwidth) < criterion("mlcv", x, y, best) + 0.005


def test_the_reference_rule_is_near_the_best_for_a_normal_linear_model():
    def draw(n, rng):
        x = pd.DataFrame(rng.normal(size=(n, 3)) @ np.tri(3).T, columns=["a", "b", "idle"])
        x["g"] = pd.Categorical(rng.integers(3, size=n), categories=range(3))
        mean = x.a - x.b / 2 + x.g.astype(int)
        return x, mean.values, mean + rng.normal(size=n)

    rng, grid = np.random.default_rng(5), np.linspace(-8, 10, 60)[:, None]
    (x, _, y), (new, mean, _) = draw(400, rng), draw(300, rng)
    rule = np.array(kcde.fit_conditional(x, y, selector="rule-normal").bandwidth)

    def ise(h):
        fit = kcde.fit_conditional(x, y, bandwidth=np.minimum(h, [9e9, 9e9, 9e9, 2 / 3, 9e9]))
        return np.mean((fit.pdf(grid, new) - literal.kernel("gaussian", grid - mean)) ** 2)

    assert ise(rule) < 1.1 * min(
        ise(rule * (1 + step * k)) for k in np.eye(5) for step in (-0.4, 0.6)
    )


def test_a_far_y_widens_b_only_as_far_as_the_likelihood_asks():
    y = np.append(Y[:-1], 1e6)
    b = kcde.fit_conditional(X, y, selector="mlcv").bandwidth[-1]
    assert b == pytest.approx(1e6 / np.sqrt(150), rel=0.02)  # the root of the mean squared gap


@pytest.mark.parametrize("columns", [["u1"], ["u1", "g1"]])
def test_a_count_that_no_other_row_reaches_does_not_stop_the_search(columns):
    y = np.random.default_rng(6).poisson(1 + 5 * X.u1)
    usual = kcde.fit_conditional(X[columns], y, selector="mlcv", y_type="count")
    far = kcde.fit_conditional(X[columns], np.append(y[:-1], 90), selector="mlcv", y_type="count")
    assert far.bandwidth[0] == pytest.approx(usual.bandwidth[0], rel=0.3)


def test_a_rare_level_that_matters_is_not_called_smoothed_away():
    x = X[["u1"]].assign(rare=np.arange(150) < 4)
    fit = kcde.fit_conditional(x, Y + 9 * x.rare, selector="mlcv")
    assert "rare" not in fit.smoothed_away and fit.effects["rare"] > 0.5


@pytest.mark.parametrize("labels", [False, True])
def test_the_rows_that_stand_for_all_follow_no_code_or_order(monkeypatch, labels):
    monkeypatch.setattr(search, "PILOT_ROWS", 150)
    monkeypatch.setattr(search, "MOST_TARGETS", 200)
    rng = np.random.default_rng(2)
    x = pd.DataFrame({name: rng.integers(3, size=500) for name in ("g", "h", "u", "v")})
    y = ((x.g + (x.h == 1) + x.u + rng.normal(size=500)) // 2).clip(0, 2).astype(int)
    y, other_y = (y.map(dict(enumerate(codes))) if labels else y for codes in ("abc", "cab"))
    other = x.assign(g=x.g.map(dict(enumerate("zam"))), h=x.h.map(dict(enumerate("qrp"))))
    x = x.astype({"g": "category", "h": "category"})
    fit = kcde.fit_conditional(x, y, selector="mlcv")
    again = kcde.fit_conditional(other.iloc[::-1, ::-1], other_y[::-1], selector="mlcv")
    assert again.pdf(other_y, other) == pytest.approx(fit.pdf(y, x), abs=2e-3)
    assert again.effects == pytest.approx(fit.effects, abs=1e-3)


def test_the_reference_rule_follows_no_order_where_a_category_is_kept_apart():
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"a": rng.normal(size=200), "g": rng.choice(["u", "v", "w"], 200)})
    x = x.assign(b=rng.random(200) < 0.5, c=rng.integers(5, size=200))
    y = x.a + (x.g == "u") + x.b + rng.normal(size=200) / 2
    fit, again = (kcde.fit_conditional(t, y, selector="rule-normal") for t in (x, x.iloc[:, ::-1]))
    assert again.cdf(y, x) == pytest.approx(fit.cdf(y, x), abs=1e-4)


def test_the_reference_rule_smooths_away_many_idle_columns_and_levels():
    rng = np.random.default_rng(1)
    x = pd.DataFrame(rng.normal(size=(500, 50))).assign(g=pd.Categorical(np.arange(500) % 50))
    fit = kcde.fit_conditional(x, x[0] + rng.normal(size=500), selector="rule-normal")
    assert 0.1 < fit.bandwidth[0] < 0.6 and fit.smoothed_away == fit.columns[1:]


def test_bandwidths_that_leave_one_neighbour_get_a_note():
    x, y = mixed_samples.draw("groups", 100)
    numbers = x.select_dtypes("number").assign(other=np.random.default_rng(0).normal(size=100))
    for share, notes in [(0.01, 1), (1, 0)]:
        fit = kcde.fit_conditional(numbers, y, bandwidth=[*share * numbers.std(), 1])
        assert sum("rest on a single row" in note for note in fit.notes) == notes
