"""The loss over all of y, against SciPy's quadrature of the literal estimator."""

import tracemalloc
from functools import partial

import numpy as np
import pytest
from scipy import stats
from scipy.integrate import fixed_quad

import kcde_cli as kcde
from kcde_cli.models.conditional import Model35
from kcde_cli.study import aise
from kcde_cli.study.aise import Aise
from kcde_cli.study.design import Entry
from kcde_cli.study.families import check_cell
from kcde_cli.study.oracles.amise import AmiseOracle
from kcde_cli.study.oracles.grid_aise import GridAise
from tests.conditional.test_grid_aise import draw, pool
from tests.families import CONDITIONAL as FAMILY

GAUSSIAN = FAMILY.kernels["gaussian"]()


def plug_in(law):
    class Mine(kcde.ConditionalModel):
        name = "mine"
        y_grid: tuple[float, float, int] = (0.0, 8.0, 41)  # it stops at the bound

        def sample(self, n, rng):
            x = rng.random(n)
            return np.column_stack([x, law(x).rvs(n, rng)])

        def pdf(self, y, x):
            return law(x).pdf(y)

    return Mine


MODELS = {
    "wide": Model35(noise_sd=40),
    "narrow": Model35(noise_sd=0.2),
    "branches": FAMILY.models["model-3.6"](),
    "cauchy": plug_in(lambda x: stats.cauchy(x))(),
    "jump": plug_in(lambda x: stats.expon(0, 1 + x))(),
    "moving jump": plug_in(lambda x: stats.uniform(x))(),
    "pole": plug_in(lambda x: stats.gamma(0.7, 0, 1 + x))(),
    "pole at 0.3": plug_in(lambda x: stats.gamma(0.7, 0.3, 1 + x))(),
    "atom": FAMILY.models["claims"](),
    "count": FAMILY.models["count-regression"](),
}


def true_loss(model, rows, density, chances=None, kinks=()):
    """`density` and `chances` give the estimate at some y, as rows × y."""
    x, y = rows[:, :1], rows[:, 1]
    scales = np.geomspace(1e-13, 1e5, 150)
    poles = [[0], [0.3]] + np.r_[scales, -scales]
    even = np.linspace(*np.quantile(y, [0, 1]), 500)
    breaks = np.unique(np.concatenate([*poles, *x, *(x + 1), even, np.ravel(kinks)]))

    def squared(t):
        at = (breaks[:-1, None] + np.diff(breaks)[:, None] * t).ravel()
        return np.mean((density(at) - model.pdf(at, x)) ** 2, axis=0).reshape(-1, len(t))

    loss = fixed_quad(squared, 0, 1, n=6)[0] @ np.diff(breaks)
    if len(atoms := np.array(model.atoms, float)):
        errors = (chances(atoms) if chances else 0) - model.pmf(atoms, x)
        loss += np.mean(errors**2, axis=0).sum()
    return loss


def kernel_loss(model, rows, kernel, a, b):
    x, y = rows[:, :1], rows[:, 1:]
    weights = kernel.at_square((x - x.T) ** 2, a)
    weights /= b * weights.sum(axis=1, keepdims=True)
    kinks = y + kernel.radius * b * np.linspace(-1, 1, 9)
    return true_loss(
        model, rows, lambda at: weights @ kernel.at_square((at - y) ** 2, b), None, kinks
    )


@pytest.mark.parametrize("case", MODELS)
@pytest.mark.parametrize(
    ("name", "share"), [("gaussian", 0.3), ("gaussian", 0.01), ("epanechnikov", 3), ("box", 0.3)]
)
def test_the_loss_of_given_bandwidths_is_the_true_integral(case, name, share):
    model, kernel = MODELS[case], FAMILY.kernels[name]()
    (rows,) = draw(model, 25, 1)
    a, b = stats.iqr(rows, axis=0) * [0.2, share]
    loss, expected = Aise(model, rows), kernel_loss(model, rows, kernel, a, b)
    assert loss.at(kernel, a, b)["ise"] == pytest.approx(expected, rel=0.01)
    surface = loss.surface(kernel, a * np.array([1, 2]), b * np.array([0.1, 0.6, 1, 9]))
    assert surface[0, 2] == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("sd", [0.01, 10, 400])
@pytest.mark.parametrize("n", [3, 40])
def test_normal_laws_of_any_width_give_the_closed_form(sd, n):
    model, rng = Model35(noise_sd=sd), np.random.default_rng(0)
    for rows in draw(model, n, 40):
        (x, y), (a, b) = rows.T, rows.std(axis=0) * np.exp(rng.uniform(-6, 2, 2))
        weights = stats.norm.pdf(x, x[:, None], a)
        weights /= weights.sum(axis=1, keepdims=True)
        own = weights @ stats.norm.pdf(y, y[:, None], b * np.sqrt(2))
        cross = stats.norm.pdf(y, 10 + 5 * x[:, None], np.hypot(b, sd))
        expected = np.vecdot(weights, own - 2 * cross).mean() + 1 / (2 * np.sqrt(np.pi) * sd)
        assert Aise(model, rows).at(GAUSSIAN, a, b)["ise"] == pytest.approx(expected, rel=0.005)


@pytest.mark.parametrize("case", ["wide", "cauchy", "jump", "pole", "atom", "count"])
def test_the_loss_of_auto_is_the_true_integral_plus_that_of_its_probabilities(case):
    model = MODELS[case]
    (rows,) = draw(model, 50, 1)
    data = model.as_data(rows)
    law = kcde.Auto().fit(data, [GAUSSIAN] * 2, None).estimate

    def at(method, y):
        return np.array([method(y, np.full((len(y), 1), x)) for x in rows[:, 0]])

    density = (lambda y: 0) if case == "count" else partial(at, law.pdf)
    expected = true_loss(model, rows, density, partial(at, law.pmf))
    assert Aise(model, data.values).of(law) == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("case", ["wide", "jump", "cauchy"])
@pytest.mark.parametrize("name", ["gaussian", "epanechnikov"])
def test_grid_aise_minimises_the_true_integral(case, name):
    model, kernel = MODELS[case], FAMILY.kernels[name]()
    (rows,) = draw(model, 30, 1)
    own = GridAise(pooled=False).replicate(model, kernel, rows, None)
    for found in (own, pool(model, name, [rows])[0]):
        a, b, ise = found["a"], found["b"], found["ise"]
        assert ise == pytest.approx(kernel_loss(model, rows, kernel, a, b), rel=0.01)
        assert all(ise < Aise(model, rows).at(kernel, a, b * k)["ise"] for k in (0.7, 1.4))


@pytest.mark.parametrize("name", ["gaussian", "epanechnikov"])
def test_a_search_on_fewer_rows_finds_as_good_an_optimum(name, monkeypatch):
    model, kernel = MODELS["branches"], FAMILY.kernels[name]()
    (rows,) = draw(model, 600, 1)
    found = GridAise(pooled=False).replicate(model, kernel, rows, None)["ise"]
    monkeypatch.setattr(aise, "_SKETCH_TARGETS", len(rows))
    assert found < 1.005 * GridAise(pooled=False).replicate(model, kernel, rows, None)["ise"]


def test_amise_is_scored_by_the_true_integral():
    model = MODELS["wide"]
    (rows,) = draw(model, 30, 1)
    found = AmiseOracle().replicate(model, GAUSSIAN, rows, None)
    expected = kernel_loss(model, rows, GAUSSIAN, found["a"], found["b"])
    assert found["ise"] == pytest.approx(expected, rel=0.01)


def test_records_tell_a_default_grid_from_the_same_one_asked_for():
    mine = plug_in(stats.expon)
    default, asked = Entry("", mine()), Entry("", mine.model_validate({"y_grid": [0, 8, 41]}))
    assert default.record.options == {"y_grid": None}
    assert asked.record.options == {"y_grid": [0, 8, 41]}
    assert default.digest != asked.digest


@pytest.mark.parametrize("law", [stats.gamma(0.5), stats.gamma(0.3), stats.beta(2, 0.4)])
def test_an_infinite_loss_is_refused(law):
    with pytest.raises(kcde.InputError, match="no finite integral near y"):
        plug_in(lambda x: law)().check_options()


@pytest.mark.parametrize(("case", "oracle"), [("count", GridAise()), ("atom", AmiseOracle())])
def test_an_oracle_refuses_a_model_that_it_has_no_optimum_for(case, oracle):
    with pytest.raises(kcde.InputError, match="atoms"):
        check_cell(MODELS[case], GAUSSIAN, oracle)


@pytest.mark.parametrize("name", ["model-3.5", "skewed-x"])
def test_runs_of_rows_stand_for_a_large_sample(name, monkeypatch):
    model = FAMILY.models[name]()
    (rows,) = draw(model, 12_000, 1)
    a, b = 0.1 * rows.std(axis=0)
    found = Aise(model, rows).at(GAUSSIAN, a, b)
    monkeypatch.setattr(aise, "_MOST_TARGETS", len(rows))
    assert found == pytest.approx(Aise(model, rows).at(GAUSSIAN, a, b), rel=0.005)


@pytest.mark.parametrize("name", ["gaussian", "epanechnikov"])
def test_the_loss_needs_little_memory_for_many_rows(name):
    (rows,) = draw(Model35(), 100_000, 1)
    tracemalloc.start()
    Aise(Model35(), rows).at(FAMILY.kernels[name](), 0.3, 2.0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6  # one array of rows × nodes would take 200 MB
