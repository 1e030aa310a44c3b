"""The fast sums against the literal ones, and the searches against brute force."""

from itertools import product

import numpy as np
import pytest

import kcde_cli as kcde
from tests.conditional import literal, samples
from tests.families import CONDITIONAL as FAMILY

each_kind = pytest.mark.parametrize("kind", samples.UNTIED)
each_kernel = pytest.mark.parametrize("name", FAMILY.kernels)


def typical_bandwidths(x, y, factor):
    return [factor * np.ptp(np.quantile(values, [0.3, 0.7])) for values in (x, y)]


@each_kind
@pytest.mark.parametrize("n", [40, 400])
@pytest.mark.parametrize("factor", [0.003, 0.15, 2])
def test_gaussian_criteria(kind, n, factor):
    x, y = samples.draw(kind, n)
    h = typical_bandwidths(x, y, factor)
    assert kcde.lscv_criterion(x, y, h) == pytest.approx(literal.lscv("gaussian", x, y, *h), 1e-6)
    expected = literal.log_likelihood("gaussian", x, y, *h)
    assert kcde.log_likelihood(x, y, h) == pytest.approx(expected, rel=1e-6)


@each_kernel
@pytest.mark.parametrize("kind", ["normal", "skewed", "clustered", "heavy"])
def test_criteria_of_every_kernel(name, kind):
    x, y = samples.draw(kind, 90)
    for h in (typical_bandwidths(x, y, 0.3), (0.7 * np.ptp(x), 0.9 * np.ptp(y))):
        expected = literal.lscv(name, x, y, *h), literal.log_likelihood(name, x, y, *h)
        ours = kcde.lscv_criterion(x, y, h, name), kcde.log_likelihood(x, y, h, name)
        assert ours == pytest.approx(expected, rel=1e-6)


def tied_sample(n):
    """Heaps, copies and rounding, so that every correction is at work."""
    x, y = samples.draw("normal", n)
    x, y = x.round(1), y.round()
    y[: n // 3] = 10 * (y[: n // 3] / 10).round()
    x[-n // 8 :], y[-n // 8 :] = x[: n // 8], y[: n // 8]
    return x, y


@pytest.mark.parametrize("n", [160, 1600])  # by pairs, and by the fast transform
@pytest.mark.parametrize("selector", ["lscv", "mlcv"])
def test_with_ties_the_surface_is_the_corrected_formula(selector, n):
    x, y = tied_sample(n)
    surface = kcde.fit_conditional(x, y, selector=selector).selection.surface
    for i, j in [(7, 7), (3, 10)]:
        expected = literal.with_ties(selector, x, y, surface.a[i], surface.b[j], step=1)
        assert surface.values[i, j] == pytest.approx(expected, rel=2e-4)


@pytest.mark.parametrize(("selector", "n"), [("lscv", 1500), ("mlcv", 3200)])
def test_a_compact_kernel_s_search_by_the_fast_transform_ends_near_the_exact_optimum(selector, n):
    x, y = FAMILY.models["model-3.6"]().sample(n, np.random.default_rng(0)).T
    exact = {"lscv": kcde.lscv_criterion, "mlcv": lambda *rest: -kcde.log_likelihood(*rest) / n}
    best = np.array(kcde.fit_conditional(x, y, "epanechnikov", selector).bandwidth)
    ours, *rivals = (
        exact[selector](x, y, best * 1.15 ** np.array(step), "epanechnikov")
        for step in [(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)]
    )
    assert ours < min(rivals)


def test_a_search_that_scans_only_some_of_the_rows_ends_at_the_optimum_of_all():
    x, y = samples.draw("normal", 140_000)
    best = np.array(kcde.fit_conditional(x, y, selector="lscv").bandwidth)
    steps = [(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)]
    ours, *rivals = (kcde.lscv_criterion(x, y, best * 1.05 ** np.array(step)) for step in steps)
    assert ours < min(rivals)


@pytest.mark.parametrize("name", ["gaussian", "epanechnikov", "box"])
@pytest.mark.parametrize("kind", ["normal", "skewed", "clustered", "heavy", "unrelated"])
@pytest.mark.parametrize("n", [50, 300])
def test_no_bandwidth_at_random_beats_the_likelihood_s_optimum(name, kind, n):
    x, y = samples.draw(kind, n, seed=3)
    best = np.array(kcde.fit_conditional(x, y, name, "mlcv").bandwidth)
    ours = literal.log_likelihood(name, x, y, *best)
    steps = np.random.default_rng(0).normal(size=(40, 2)) * np.geomspace(0.01, 1.5, 40)[:, None]
    others = [literal.dense_log_likelihood(name, x, y, *h) for h in best * np.exp(steps)]
    # Each pair that a box kernel reaches makes a jump, so its optima are beyond counting.
    assert ours >= max(others) - (1e-3 if name == "box" else 1e-4) * n


@pytest.mark.parametrize(
    ("kind", "n", "seed"),
    [("skewed", 200, 1), ("normal", 100, 1027), ("skewed", 300, 1001), ("skewed", 300, 1002)],
)
def test_the_best_of_a_gaussian_likelihood_s_several_optima_is_found(kind, n, seed):
    x, y = samples.draw(kind, n, seed)
    a, b = kcde.fit_conditional(x, y, selector="mlcv").bandwidth
    grid = product(a * np.geomspace(0.08, 5, 19), b * np.geomspace(0.5, 2.2, 15))
    rival = max(literal.dense_log_likelihood("gaussian", x, y, *h) for h in grid)
    assert literal.dense_log_likelihood("gaussian", x, y, a, b) >= rival - 1e-6 * n


@each_kernel
@pytest.mark.parametrize("common", [False, True])
def test_no_bandwidth_at_random_beats_lscv_s_optimum(name, common):
    x, y = samples.draw("skewed", 40, seed=3)
    best = np.array(kcde.fit_conditional(x, y, name, kcde.LSCV(common=common)).bandwidth)
    assert (best[0] == best[1]) == common
    steps = np.random.default_rng(0).normal(size=(25, 1 if common else 2))
    rivals = best * np.exp(steps * np.geomspace(0.01, 1.5, 25)[:, None])
    ours = literal.lscv(name, x, y, *best)
    assert ours <= min(literal.lscv(name, x, y, *h) for h in rivals) + 1e-4 * abs(ours)


def test_a_fine_pattern_that_a_subsample_cannot_see_is_found():
    rng = np.random.default_rng(0)
    x = rng.random(4000)
    y = np.sin(300 * x) + rng.normal(0, 0.3, len(x))
    assert kcde.fit_conditional(x, y, selector="lscv").bandwidth[0] < 0.002
