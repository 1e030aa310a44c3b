"""Real data is rounded, tied, shifted and mistyped. Every selector must stand it."""

import numpy as np
import pandas as pd
import pytest

import kcde_cli as kcde
from tests.conditional import samples
from tests.families import CONDITIONAL as FAMILY

SELECTORS = [n for n, c in FAMILY.selectors.items() if issubclass(c, kcde.ConditionalSelector)]
SELECTORS.remove("mh-thesis")  # it has the posterior of mh, and takes seconds a fit
each_selector = pytest.mark.parametrize("selector", SELECTORS)
cross_validated = pytest.mark.parametrize("selector", ["auto", "lscv", "mlcv", "bayes"])


def bandwidth(x, y, selector, kernel="gaussian"):
    return np.array(kcde.fit_conditional(x, y, kernel, selector).bandwidth)


@pytest.mark.parametrize("selector", ["auto", "lscv", "mlcv"])
def test_rounding_hardly_moves_b(selector):
    ratios = []
    for seed in range(9):
        x, y = samples.draw("normal", 300, seed)
        rounded = [(x, y.round()), (x, 5 * (y / 5).round()), (x.round(), 5 * (y / 5).round())]
        ratios.append(
            [bandwidth(*rows, selector)[1] for rows in rounded] / bandwidth(x, y, selector)[1]
        )
    assert np.median(ratios, axis=0) == pytest.approx(1, abs=0.25)


@each_selector
@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
def test_copies_hardly_move_the_bandwidths(selector, kernel):
    x, y = samples.draw("normal", 150)
    twice = bandwidth(np.tile(x, 2), np.tile(y, 2), selector, kernel)
    assert twice == pytest.approx(bandwidth(x, y, selector, kernel), rel=0.25)


@cross_validated
def test_heaps_do_not_collapse_b(selector):
    x, y = samples.draw("normal", 300)
    heaped = np.where(np.arange(300) % 3 == 0, 20 * (y / 20).round(), y)
    assert 0.5 < bandwidth(x, heaped, selector)[1] / bandwidth(x, y, selector)[1] < 2


def test_ties_that_differ_by_rounding_error_are_still_ties():
    x, y = samples.draw("normal", 200)
    clock = np.random.default_rng(0).uniform(0, 1000, 200)
    differences = (clock + y.round()) - clock
    assert len(set(differences)) > len(set(y.round()))
    assert bandwidth(x, differences, "lscv") == pytest.approx(bandwidth(x, y.round(), "lscv"), 0.05)


def test_untied_data_is_left_to_the_textbook():
    assert "ties" not in repr(kcde.fit_conditional(*samples.draw("normal", 50), selector="lscv"))
    assert "ties" in repr(kcde.fit_conditional(*samples.draw("rounded", 50), selector="lscv"))


@each_selector
@pytest.mark.parametrize(
    ("kind", "n", "kernel"),
    [
        ("skewed", 300, "gaussian"),
        ("heavy", 60, "epanechnikov"),
        ("clustered", 80, "gaussian"),
        ("rounded", 80, "biweight"),
    ],
)
def test_units_origin_sign_and_order_move_the_bandwidths_as_they_should(selector, kind, n, kernel):
    x, y = samples.draw(kind, n)
    expected, order = bandwidth(x, y, selector, kernel), np.random.default_rng(0).permutation(n)
    assert (bandwidth(x[order], y[order], selector, kernel) == expected).all()
    moved = bandwidth(-1000 * x, y + 3.5e6, selector, kernel)
    assert moved == pytest.approx(expected * [1000, 1], rel=1e-4)
    moved = bandwidth(x + 3.5e6, -y / 1000, selector, kernel)
    assert moved == pytest.approx(expected / [1, 1000], rel=1e-4)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("column", [0, 1])
def test_a_mistyped_value_hardly_moves_the_default(seed, column):
    x, y = samples.draw("normal", 300, seed)
    clean = kcde.fit_conditional(x, y)
    (x, y)[column][17] *= 1000
    grid, at = np.linspace(0, 120, 121), np.array([[7], [10], [13]])
    change = np.abs(kcde.fit_conditional(x, y).pdf(grid, at) - clean.pdf(grid, at))
    assert change.sum(axis=1).max() < 0.08


def test_cauchy_noise_does_not_flatten_the_default():
    x, y = samples.draw("heavy", 500)
    assert kcde.fit_conditional(x, y).pdf(0, 0) == pytest.approx(1 / np.pi, rel=0.25)


@pytest.mark.parametrize("selector", ["mlcv", "mh", "bayes"])
def test_likelihood_selectors_name_a_far_row(selector):
    x, y = samples.draw("normal", 100)
    assert not kcde.fit_conditional(x, y, selector=selector).notes
    y[17] *= 1000
    assert kcde.fit_conditional(x, y, selector=selector).notes[0].startswith("row 18 ")


@each_selector
@pytest.mark.parametrize("slope", ["by chance", "exactly zero"])
def test_y_unrelated_to_x(selector, slope):
    found = []
    for seed in range(5):
        x, y = samples.draw("unrelated", 200, seed)
        if slope == "exactly zero":
            y -= np.polyfit(x, y, 1)[0] * x
        found.append(bandwidth(x, y, selector))
    assert np.isfinite(found).all()
    a, b = np.median(found, axis=0)
    assert a > 0.7
    assert 0.15 < b < 1.1


@each_selector
def test_a_point_mass_gets_a_fit_and_a_note(selector):
    x, y = samples.draw("normal", 300)
    y[:240] = 0
    fit = kcde.fit_conditional(x, y, selector=selector)
    assert "80% of y equals 0" in fit.notes[0]
    assert 1 < fit.bandwidth[1] < 15
    assert np.diff(fit.cdf([-30, 30], 10)) == pytest.approx(0.8, abs=0.15)


@each_selector
@pytest.mark.parametrize("kernel", FAMILY.kernels)
def test_tiny_and_coarse_samples_give_proper_densities(selector, kernel):
    for x, y in [([1, 2, 4], [3, 1, 7]), ([0, 1] * 12, [0, 0, 1, 1, 1, 0] * 4)]:
        fit = kcde.fit_conditional(x, y, kernel, selector)
        assert fit.cdf([-1e9, 1e9], 1) == pytest.approx([0, 1])
        assert min(fit.bandwidth) > 0


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        ([1, 2], [1, 2], "at least 3 complete rows, and there are 2"),
        ([1, 2, 3], pd.Series([5, 5, 5], name="height"), "column 'height' is constant"),
        ([1, 2, 3], [1, 2], "x has 3 values and y has 2"),
        ([1, 2, np.inf], [1, 2, 3], "x is inf at row 3"),
        ([1j, 2j, 3j], [1, 2, 3], "x must hold real numbers"),
        (np.ones((3, 2, 2)), [1, 2, 3], "one column or rows × columns"),
        (pd.Series([1, 2, 3]), pd.Series([1, 2, 4], index=[2, 1, 0]), "different orders"),
        (np.zeros(2_000_001), np.zeros(2_000_001), "more than the limit"),
    ],
)
def test_bad_data_is_named(x, y, message):
    with pytest.raises(kcde.InputError, match=message):
        kcde.fit_conditional(x, y)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"selector": "lsvc"}, "did you mean 'lscv'"),
        ({"selector": "grid-aise"}, "unknown selector"),
        ({"kernel": "gausian"}, "did you mean 'gaussian'"),
        ({"bandwidth": (1, 0)}, "positive"),
        ({"bandwidth": 1}, "two numbers"),
        ({"bandwidth": (1, 1), "selector": "mh"}, "not both"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(kcde.InputError, match=message):
        kcde.fit_conditional([1, 2, 3], [2, 1, 5], **options)


def test_missing_values_are_dropped_and_counted():
    x = pd.Series([1, 2, None, 4, 5], dtype="Int64")
    fit = kcde.fit_conditional(x, [2, None, 1, 7, 3], bandwidth=(1, 1))
    assert (fit.n, fit.notes) == (3, ("dropped 2 rows with a missing value",))
