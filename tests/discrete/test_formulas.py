"""The fast sums against the literal formulas, on every path that they can take."""

import re
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize

from kcde_cli import Binomial, DirDU, DiscreteKernel, DiscreteLSCV, InputError, LocalBayes, fit_pmf
from kcde_cli.discrete.selectors import local_bayes
from tests.discrete import literal

KERNELS = {"binomial": Binomial(), "dirdu": DirDU(levels="range")}
SAMPLES = {
    "one column": lambda rng: rng.poisson(4, (60, 1)),
    "two columns": lambda rng: rng.poisson([3, 9], (80, 2)),
    "a full grid of three": lambda rng: rng.binomial(3, 0.4, (200, 3)),
    "a sparse grid of six": lambda rng: rng.poisson(2 + rng.gamma(2, size=(70, 1)), (70, 6)),
    "a sparse grid of twelve": lambda rng: rng.binomial([1, 2] * 6, rng.random((150, 1))),
    "gaps": lambda rng: rng.poisson([[2, 200], [400, 3]] * 20),
    "near 5000": lambda rng: rng.poisson(5000, (40, 2)),
}
every_sample = pytest.mark.parametrize("sample", SAMPLES)
every_kernel = pytest.mark.parametrize("kernel", KERNELS)


def draw(sample):
    rng = np.random.default_rng(7)
    rows = SAMPLES[sample](rng)
    return rows, np.maximum(rows + rng.integers(-1, 4, rows.shape), 0)


@every_sample
@every_kernel
def test_estimate_and_criterion(sample, kernel):
    rows, points = draw(sample)
    h, formulas = np.linspace(0.1, 0.6, rows.shape[1]), literal.kernels(kernel, rows)
    fit = fit_pmf(rows, KERNELS[kernel], bandwidth=h, normalise=False)
    assert_allclose(fit.pmf(points), literal.estimate(formulas, rows, points, h), 1e-9, 1e-19)
    criterion = DiscreteLSCV.criterion(literal.counted(rows, kernel), h)
    assert criterion == pytest.approx(literal.lscv(formulas, rows, h), rel=1e-9)


@every_sample
@every_kernel
def test_no_direct_search_beats_lscv(sample, kernel):
    rows, _ = draw(sample)
    data, found = literal.counted(rows, kernel), fit_pmf(rows, KERNELS[kernel], "lscv").bandwidth
    value = DiscreteLSCV.criterion(data, found)
    search = minimize(
        lambda h: DiscreteLSCV.criterion(data, h) / abs(value),
        np.full(len(found), 0.3),
        bounds=[axis.kernel.bounds() for axis in data.axes],
        options={"maxfun": 100},
    )
    assert value / abs(value) <= search.fun + 1e-6


@pytest.mark.parametrize("d", [2, 3])
def test_lscv_is_optimal_with_mixed_kernels(d):
    rng = np.random.default_rng(3)
    rows = np.column_stack([rng.integers(0, 3, 90), rng.poisson(1.5, (90, d - 1))])
    formulas = [literal.kernels("dirdu", rows)[0], *[literal.binomial] * (d - 1)]
    found = fit_pmf(rows, ["dirdu", *["binomial"] * (d - 1)], "lscv").bandwidth
    bounds = [(1e-6, 2 / 3), *[(1e-6, 1)] * (d - 1)]
    search = minimize(lambda h: 100 * literal.lscv(formulas, rows, h), [0.3] * d, bounds=bounds)
    assert 100 * literal.lscv(formulas, rows, found) <= search.fun + 1e-6


@pytest.mark.parametrize("sample", [name for name in SAMPLES if "sparse" not in name])
@pytest.mark.parametrize("prior", [(0.5, 15), (3, 2)])
@every_kernel
def test_local_bayes_equals_quadrature(sample, kernel, prior):
    rows, _ = draw(sample)
    formulas, points = literal.kernels(kernel, rows), rows[:4] + (kernel == "binomial")
    selector = LocalBayes(alpha=prior[0], beta=prior[1])
    fit = fit_pmf(rows, KERNELS[kernel], selector, normalise=False)
    expected = literal.local_bandwidths(formulas, rows, points, *prior, size=12)
    assert_allclose(fit.local_bandwidth(points), expected, rtol=1e-9)
    assert_allclose(fit.pmf(points), literal.estimate(formulas, rows, points, expected), rtol=1e-9)


def test_criterion_on_a_sparse_table_of_many_values():
    rows, h = np.random.default_rng(0).integers(0, 3000, (1500, 2)), [0.2, 0.5]
    rows[:, 1] = rows[:, 0] + rows[:, 1] % 5
    criterion = DiscreteLSCV.criterion(literal.counted(rows, "binomial"), h)
    assert criterion == pytest.approx(literal.lscv([literal.binomial] * 2, rows, h), rel=1e-9)


def test_local_bayes_is_zero_where_no_observation_reaches():
    fit = fit_pmf([[9, 1], [1, 9], [9, 9]], selector="local-bayes")
    assert fit.pmf([[1, 1], [500, 1]]).tolist() == [0, 0]
    assert_allclose(fit.local_bandwidth([[1, 1], [500, 1]]), 0.5 / 15.5)


def test_local_bayes_by_neighbourhoods_is_literal_and_has_mass_one():
    rows, _ = draw("near 5000")
    fit, points = fit_pmf(rows, selector="local-bayes"), literal.box([4750] * 2, [5250] * 2)
    values = fit.pmf(points)
    assert values.sum() == pytest.approx(1, abs=1e-10)
    some = np.flatnonzero(values > 1e-9)[::20]
    h = fit.local_bandwidth(points[some])
    expected = literal.estimate([literal.binomial] * 2, rows, points[some], h)
    assert_allclose(values[some] * fit.mass, expected, rtol=1e-9)


def test_local_bayes_from_a_sample_of_cells_agrees_with_all_of_them(monkeypatch):
    rows = np.random.default_rng(1).poisson(2, (100, 3))
    exact = fit_pmf(rows, selector="local-bayes")
    monkeypatch.setattr(local_bayes, "MAX_CELLS", 150)
    sampled = fit_pmf(rows, selector="local-bayes")
    assert not exact.notes and "random sample" in sampled.notes[0]
    error = float(re.search(r"± (.+?)\)", sampled.notes[0])[1])
    assert 0 < abs(sampled.mass - exact.mass) < 4 * error < 2e-3
    assert_allclose(sampled.cdf([[1, 9, 9], [2, 2, 2]]), exact.cdf([[1, 9, 9], [2, 2, 2]]), 2e-3)
    zeros = (sampled.sample(50_000)[:, 0] == 0).mean()
    assert zeros == pytest.approx(exact.marginal("x1")["estimate"][0], abs=0.006)


def test_binomial_keeps_its_digits_at_huge_counts():
    """Its number of failures tends to Poisson(1 − h)."""
    x, failures = 10**14, np.arange(4)
    expected = np.exp(-0.7) * 0.7**failures / [1, 1, 2, 6]
    assert_allclose(Binomial().pmf(x, x + 1 - failures, 0.3), expected, rtol=1e-12)


class OnlyItsFormula(DiscreteKernel):
    name = "formula"

    def pmf(self, x, y, h):
        return literal.binomial(x, y, h)


@pytest.mark.parametrize("selector", ["lscv", "local-bayes", "auto"])
def test_a_kernel_needs_only_its_formula(selector):
    rows, points = draw("two columns")
    own, shipped = (fit_pmf(rows, kernel, selector) for kernel in (OnlyItsFormula(), "binomial"))
    assert_allclose(own.pmf(points), shipped.pmf(points), rtol=1e-4)


@pytest.mark.parametrize("selector", ["lscv", "local-bayes", "auto"])
@pytest.mark.parametrize(("mean", "d"), [(5000, 2), (3, 5), (3, 12)])
def test_memory_follows_the_data(selector, mean, d):
    rows = np.random.default_rng(2).poisson(mean, (300, d))
    tracemalloc.start()
    fit = fit_pmf(rows, selector=selector)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 400e6
    assert fit.cdf([6000] * d) == pytest.approx(1)


def test_too_large_a_support_is_refused_and_auto_takes_it():
    rng = np.random.default_rng(4)
    for rows, cause in [
        (rng.integers(0, 10**6, (4000, 1)), "distinct values"),
        (rng.poisson(4, (12_000, 10)), "distinct rows"),
        (rng.integers(0, 2, (1000, 50)), "50 columns"),
    ]:
        with pytest.raises(InputError, match=f"{cause}.*'auto'"):
            fit_pmf(rows, selector="lscv")
        assert fit_pmf(rows).mass == pytest.approx(1)
