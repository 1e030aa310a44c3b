import numpy as np
import pytest
from scipy.optimize import minimize

from kcde_cli.models.conditional import Model35
from kcde_cli.study.aise import Aise
from kcde_cli.study.oracles.base import Pooled
from kcde_cli.study.oracles.grid_aise import GridAise
from tests.conditional import literal
from tests.families import CONDITIONAL as FAMILY

each_kernel = pytest.mark.parametrize("name", FAMILY.kernels)
THESIS = Model35(y_grid=(-10, 130, 25))


def pool(model, name, samples, common=False, grid=None):
    pooling = GridAise(common=common).pooling(model, FAMILY.kernels[name](), len(samples[0]))
    step = grid or pooling.first_grid()
    while not isinstance(step, Pooled):
        step = pooling.pool(step, np.array([pooling.surface(rows, step) for rows in samples]))
    return {quantity: value for quantity, (value, _) in step.estimates.items()}, step


def draw(model, n, m, seed=0):
    rng = np.random.default_rng(seed)
    return [model.sample(n, rng) for _ in range(m)]


def mean_aise(model, name, samples, a, b):
    return np.mean([literal.dense_aise(name, model, rows, a, b) for rows in samples])


def direct_search(model, name, samples, start):
    def loss(logs):
        return mean_aise(model, name, samples, *np.exp(logs[[0, -1]]))

    simplex = np.log(start) + 0.3 * np.eye(len(start) + 1, len(start))
    options = {"xatol": 1e-4, "initial_simplex": simplex}
    found = minimize(loss, simplex[-1], method="Nelder-Mead", options=options)
    return np.exp(found.x[[0, -1]]), found.fun


@each_kernel
@pytest.mark.parametrize("model_name", ["model-3.5", "model-3.6", "skewed-x"])
def test_fast_aise_equals_the_literal_loop(name, model_name):
    model = FAMILY.models[model_name](y_grid=THESIS.y_grid if "3.5" in model_name else (-4, 9, 99))
    (rows,) = draw(model, 300, 1)
    a, b = rows.std(axis=0)[:, None] * [0.15, 0.4]
    loss, kernel = Aise(model, rows), FAMILY.kernels[name]()
    expected = [[literal.aise(name, model, rows, i, j) for j in b] for i in a]
    assert loss.surface(kernel, a, b) == pytest.approx(np.array(expected), rel=1e-6)
    expected = [literal.aise(name, model, rows, h, h) for h in a]
    assert loss.surface(kernel, a, None) == pytest.approx(expected, rel=1e-6)


@each_kernel
@pytest.mark.parametrize("common", [False, True])
def test_pooled_optimum_is_as_good_as_a_direct_search(name, common):
    model = THESIS
    samples = draw(model, 60, 8)
    ours, _ = pool(model, name, samples, common)
    start = np.array([2.0] if common else [1.0, 7.0]) / FAMILY.kernels[name]().sd
    bandwidths, least = direct_search(model, name, samples, start)
    there = mean_aise(model, name, samples, ours["a"], ours["b"])
    assert there <= least * (1.02 if name in ("box", "uniform") else 1.005)
    assert ours["ise"] == pytest.approx(there, rel=0.01)
    if name == "gaussian":
        assert (ours["a"], ours["b"]) == pytest.approx(bandwidths, rel=0.002)


def test_a_misplaced_grid_moves_to_the_optimum():
    model = THESIS
    samples = draw(model, 60, 4)
    expected, _ = pool(model, "gaussian", samples)
    moved, _ = pool(model, "gaussian", samples, grid=(8, -2.0, 3.5, 9.0, 9.0))
    assert moved == pytest.approx(expected, rel=1e-3)


def test_the_search_follows_the_units_of_the_model():
    small = Model35(intercept=0, slope=5000, x_mean=0, x_sd=0.003, y_grid=(-70, 70, 25))
    found, _ = pool(small, "gaussian", draw(small, 60, 4))
    expected, _ = pool(THESIS, "gaussian", draw(THESIS, 60, 4))
    assert (1000 * found["a"], found["b"]) == pytest.approx((expected["a"], expected["b"]), 1e-3)


def test_a_bandwidth_that_does_not_matter_ends_large():
    model = Model35(slope=0, y_grid=(-40, 60, 41))
    found, _ = pool(model, "gaussian", draw(model, 60, 30))
    assert 2 * model.x_sd < found["a"] < np.inf


def test_standard_errors_match_the_spread_between_runs():
    runs = [pool(THESIS, "gaussian", draw(THESIS, 30, 15, seed))[1] for seed in range(30)]
    for quantity in ("a", "b", "ise"):
        values, errors = np.transpose([run.estimates[quantity] for run in runs])
        assert errors.mean() == pytest.approx(values.std(ddof=1), rel=0.4)


@pytest.mark.parametrize("name", ["gaussian", "epanechnikov"])
def test_each_samples_own_optimum(name):
    model = THESIS
    (rows,) = draw(model, 150, 1)
    ours = GridAise(pooled=False).replicate(model, FAMILY.kernels[name](), rows, None)
    assert ours["ise"] == pytest.approx(literal.aise(name, model, rows, ours["a"], ours["b"]))
    assert ours["ise"] <= direct_search(model, name, [rows], [1.0, 7.0])[1] * 1.002
