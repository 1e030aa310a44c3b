"""`bootstrap`, `regression` and `combination`, beside real resampling and the literal criterion."""

import numpy as np
import pytest
from scipy.optimize import minimize, minimize_scalar
from scipy.stats import norm

import kcde_cli as kcde
from kcde_cli.conditional.columns import sample_of
from kcde_cli.conditional.selectors.bashtannyk_hyndman import BootstrapLoss

each_selector = pytest.mark.parametrize("name", ["bootstrap", "regression", "combination"])


def curved(n, seed=0):
    rng = np.random.default_rng(seed)
    x = np.sort(rng.uniform(-2, 2, n))
    return x, x**2 + rng.normal(0, 0.6, n), rng.uniform(0.5, 2, n)


def row_weights(x, a, own):
    weights = norm.pdf(x[:, None], x, a) * own
    return weights / weights.sum(axis=1, keepdims=True)


def quadratic_fit(x, y, own):
    means = np.polyval(np.polyfit(x, y, 2, w=np.sqrt(own)), x)
    size = own.sum() ** 2 / (own @ own)
    return means, np.sqrt(np.average((y - means) ** 2, weights=own) * size / (size - 3))


def bandwidth(name, x, y, **options):
    return np.array(kcde.fit_conditional(x, y, selector=name, **options).bandwidth)


def test_the_closed_form_is_the_mean_of_real_resamples():
    (x, y, own), rng = curved(30), np.random.default_rng(1)
    loss, degree = BootstrapLoss.of(sample_of(x, y, weights=own).leave_out, 2)
    (means, sd), (grid, step) = quadratic_fit(x, y, own), np.linspace(-4, 8, 70, retstep=True)
    draws = rng.normal(means, sd, (1500, 30))
    for a, b in [(0.1, 0.6), (0.5, 0.25)]:
        estimates = row_weights(x, a, own) @ norm.pdf(grid, draws[..., None], b)
        errors = step * ((estimates - norm.pdf(grid, means[:, None], sd)) ** 2).sum(axis=2)
        ise = np.average(errors, axis=1, weights=own)
        error = ise.std() / np.sqrt(len(ise))
        assert abs(loss(np.log([[a], [b]])).item() - ise.mean()) < 3.5 * error < 0.03 * ise.mean()
    assert degree == 2


@pytest.mark.parametrize("n", [60, 330])  # the second is enough for rows to be merged
def test_the_bootstrap_minimises_the_literal_mean(n):
    x, y, own = curved(n)
    means, sd = quadratic_fit(x, y, own)

    def mean_ise(logs):
        (a, b), gaps = np.exp(logs), means[:, None] - means
        pairs = norm.pdf(gaps, 0, np.sqrt(2 * (b * b + sd * sd)))
        np.fill_diagonal(pairs, norm.pdf(0, 0, np.sqrt(2) * b))
        w = row_weights(x, a, own)
        return own @ (w * (w @ pairs - 2 * norm.pdf(gaps, 0, np.sqrt(b * b + 2 * sd * sd)))).sum(1)

    ours = bandwidth(kcde.Bootstrap(max_degree=2), x, y, weights=own)
    assert ours == pytest.approx(np.exp(minimize(mean_ise, [-2, -1], tol=1e-3).x), rel=2e-3)
    a, b = bandwidth(kcde.Combination(max_degree=2), x, y, weights=own)
    best = minimize_scalar(lambda log_b: mean_ise([np.log(a), log_b]), (-2, 0), tol=1e-4).x
    assert b == pytest.approx(np.exp(best), rel=2e-3)
    assert a == bandwidth(kcde.Regression(max_degree=2), x, y, weights=own)[0]


@pytest.mark.parametrize("n", [200, 330])
def test_regression_minimises_the_literal_criterion(n):
    x, y, own = curved(n)
    a, b = bandwidth("regression", x, y, weights=own)
    kernels = norm.pdf(np.linspace(-8, 12, 100), y[:, None], b)

    def criterion(a):
        w = row_weights(x, a, own)
        return own @ (
            ((kernels - w @ kernels) ** 2).sum(1) * (1 + w.diagonal()) / (1 - w.diagonal())
        )

    assert b == bandwidth("rule-normal", x, y, weights=own)[1]
    assert a == pytest.approx(minimize_scalar(criterion, bounds=(0.05, 1)).x, rel=0.01)


@pytest.mark.parametrize("noise", [1, 1e-4])
def test_with_no_interior_minimum_regression_takes_the_bootstraps_a(noise):
    """Here the criterion also dips at a = ∞, which would hide how y depends on x."""
    x, y, own = curved(60)
    y = y if noise == 1 else x + noise * y
    fit = kcde.fit_conditional(x, y, selector="regression", weights=own)
    assert fit.bandwidth[0] == bandwidth("bootstrap", x, y, weights=own)[0] < 0.3
    assert "no interior minimum" in fit.notes[0]


@each_selector
def test_units_copies_rounding_and_atoms_change_little(name):
    x, y, _ = curved(200)
    plain = bandwidth(name, x, y)
    assert bandwidth(name, 3e6 - 1e3 * x, 1e-4 * y) == pytest.approx(plain * [1e3, 1e-4], rel=1e-3)
    assert bandwidth(name, x.repeat(2), y.repeat(2)) == pytest.approx(plain, rel=0.01)
    assert bandwidth(name, x.round(1), y.round(1)) == pytest.approx(plain, rel=0.15)
    with_atom = np.append(x, x[::3]), np.append(y, np.full(67, -99))
    assert bandwidth(name, *with_atom) == pytest.approx(plain)


@each_selector
def test_an_unrelated_x_is_smoothed_away(name):
    x, y = np.random.default_rng(2).normal(size=(2, 200))
    a, b = bandwidth(name, x, y)
    assert a > 1 and 0.25 < b < 0.5


def test_another_kernel_is_rescaled_as_in_the_reference_rule():
    x, y = np.random.default_rng(0).normal(size=(2, 100)).cumsum(axis=0)
    ours, rule = (
        bandwidth(name, x, y, kernel="biweight") / bandwidth(name, x, y)
        for name in ("bootstrap", "rule-normal")
    )
    assert ours == pytest.approx(rule, rel=1e-5)


@each_selector
def test_data_for_which_they_have_no_meaning_are_refused(name):
    x, y, z = curved(30)
    with pytest.raises(kcde.InputError, match=f"{name} needs one x"):
        bandwidth(name, np.c_[x, z], y)
    with pytest.raises(kcde.InputError, match="a continuous y"):
        bandwidth(name, x, np.arange(30), y_type="count")
    with pytest.raises(kcde.InputError, match="y is exactly"):
        bandwidth(name, x, 2 * x)
