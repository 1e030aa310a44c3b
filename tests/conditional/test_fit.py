import pickle

import numpy as np
import pytest
from scipy import stats

import kcde_cli as kcde
from tests.conditional import literal, samples
from tests.families import CONDITIONAL as FAMILY


@pytest.fixture(
    scope="module",
    params=[(kernel, (0.5, 0.6)) for kernel in FAMILY.kernels]
    + [("gaussian", None), ("epanechnikov", None)],
    ids=str,
)
def fit(request):
    """Two modes that move with x, by each kernel and by the default."""
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 4, 300)
    y = x + rng.choice([-3, 3], 300) + rng.normal(0, 0.5, 300)
    return kcde.fit_conditional(x, y, request.param[0], bandwidth=request.param[1])


pytestmark = pytest.mark.filterwarnings("ignore:.*is an extrapolation")
GRID = np.linspace(-8, 12, 8001)


def test_cdf_and_mean_are_integrals_of_the_density(fit):
    density = fit.pdf(GRID, 2)
    assert np.cumsum(density) * 0.0025 == pytest.approx(fit.cdf(GRID, 2), abs=2e-3)
    assert fit.cdf([-np.inf, np.inf], 2) == pytest.approx([0, 1])
    assert fit.mean(2) == pytest.approx(density @ GRID / density.sum(), abs=5e-3)


def test_quantile_inverts_the_cdf(fit):
    p, x = np.array([0, 1e-6, 0.1, 0.5, 0.77, 1]), np.array([[0.0], [1.5], [4.0]])
    assert fit.cdf(fit.quantile(p, x), x) == pytest.approx(p + 0 * x, abs=1e-7)


@pytest.mark.parametrize("level", [0.2, 0.9, 0.999])
@pytest.mark.parametrize("x", [0, 2])
def test_regions_are_ordered_hold_their_mass_and_are_shortest(fit, level, x):
    intervals = fit.hdr(level, x)
    assert (np.diff(intervals.ravel()) > 0).all()
    assert np.diff(fit.cdf(intervals, x)).sum() == pytest.approx(level, abs=2e-3)
    cumulated = np.cumsum(np.sort(fit.pdf(GRID, x))[::-1])
    on_grid = np.diff(fit.cdf(GRID[[0, -1]], x))[0]
    shortest = 0.0025 * np.searchsorted(cumulated / cumulated[-1] * on_grid, level)
    assert np.diff(intervals).sum() == pytest.approx(shortest, rel=0.04, abs=0.01)


def test_modes(fit):
    modes = fit.modes(2)
    assert fit.pdf(modes[0], 2) > 0.95 * fit.pdf(GRID, 2).max()
    assert np.abs(modes[:, None] - [-1, 5]).min(axis=0).max() < 0.5
    assert np.abs(modes[:, None] - [-1, 5]).min(axis=1).max() < 1.2


@pytest.mark.parametrize("x", [np.full(1500, 2.0), np.linspace(0, 4, 1500)])
def test_samples_follow_the_cdf(fit, x):
    assert stats.kstest(fit.cdf(fit.sample(x, rng=1), x), "uniform").pvalue > 1e-3


@pytest.mark.parametrize(("kernel", "at"), [("gaussian", 3.5), ("triweight", 0.97)])
def test_samples_weigh_one_near_row_against_a_far_crowd(kernel, at):
    rng = np.random.default_rng(0)
    x, y = np.append(rng.normal(0, 0.01, 2000), at), np.append(rng.normal(size=2000), 10)
    fit = kcde.fit_conditional(x, y, kernel, bandwidth=(1, 1))
    assert 0.1 < fit.cdf(5, at) < 0.9
    assert stats.kstest(fit.cdf(fit.sample(at, 3000, rng=1), at), "uniform").pvalue > 1e-3


def test_shapes_and_missing_values(fit):
    assert isinstance(fit.pdf(1, 2), float)
    assert fit.cdf([1, 2, 3], [[1], [2]]).shape == (2, 3)
    assert fit.sample(2, 5).shape == (5,)
    assert fit.sample(2) != fit.sample(2)
    assert fit.pdf([], 2).shape == (0,)
    assert len(fit.hdr(0.5, [1, 2, 3])) == 3
    assert np.isnan(fit.pdf([1, np.nan, 1], [2, 2, np.nan])).tolist() == [False, True, True]


def test_fits_pickle(fit):
    assert pickle.loads(pickle.dumps(fit)).pdf(1, 2) == fit.pdf(1, 2)


@pytest.mark.parametrize("selector", ["lscv", "mlcv", "bayes"])
def test_the_surface_comes_with_the_fit_and_is_least_near_the_bandwidths(selector):
    fit = pickle.loads(
        pickle.dumps(kcde.fit_conditional(*samples.draw("normal", 300), selector=selector))
    )
    surface = fit.selection.surface
    i, j = np.unravel_index(surface.values.argmin(), surface.values.shape)
    assert (surface.a[i], surface.b[j]) == pytest.approx(fit.bandwidth, rel=0.2)


@pytest.mark.parametrize("kind", samples.KINDS)
def test_many_points_at_once_equal_the_formula(kind):
    xs, ys = samples.draw(kind, 3000)
    a, b = (0.1 * np.ptp(np.quantile(values, [0.3, 0.7])) for values in (xs, ys))
    fit = kcde.fit_conditional(xs, ys, bandwidth=(a, b))
    ours = np.array([fit.pdf(ys + b, xs), fit.cdf(ys + b, xs), fit.mean(xs)])[:, :60]
    for x, y, (pdf, cdf, mean) in zip(xs, ys + b, ours.T, strict=False):
        weights = literal.kernel("gaussian", (x - xs) / a)
        assert pdf == pytest.approx(literal.density("gaussian", xs, ys, a, b, y, x), rel=1e-6)
        assert cdf == pytest.approx(np.average(stats.norm.cdf(y, ys, b), weights=weights), abs=1e-7)
        assert mean == pytest.approx(np.average(ys, weights=weights), abs=1e-6 * ys.std())


def test_a_compact_kernel_at_very_many_points_is_near_the_formula():
    xs, ys = samples.draw("normal", 19_000)
    ours = kcde.fit_conditional(xs, ys, "epanechnikov", bandwidth=(3, 4)).pdf(ys, xs)[:40]
    expected = [literal.density("epanechnikov", xs, ys, 3, 4, ys[i], xs[i]) for i in range(40)]
    assert ours == pytest.approx(expected, rel=1e-3)
    assert ours != pytest.approx(expected, rel=1e-12)  # so the fast transform was used


@pytest.mark.parametrize("selector", ["auto", "lscv"])
@pytest.mark.parametrize("x", [40, -1e6, 1e200])
def test_far_from_the_data_a_gaussian_gives_a_proper_density_marked_as_such(selector, x):
    fit = kcde.fit_conditional(*samples.draw("normal", 200), selector=selector)
    with pytest.warns(kcde.EstimateWarning, match="extrapolation"):
        grid = np.linspace(*fit.quantile([0.01, 0.99], x), 50_000)
        assert np.trapezoid(fit.pdf(grid, x), grid) == pytest.approx(0.98, abs=1e-3)
    assert fit.caveat(10) is None


@pytest.mark.parametrize("selector", ["auto", "lscv"])
def test_in_a_gap_a_compact_kernel_is_undefined_and_says_why(selector):
    fit = kcde.fit_conditional(*samples.draw("clustered", 200), "epanechnikov", selector)
    with pytest.warns(kcde.EstimateWarning, match="reaches no row"):
        values = [fit.pdf(0, 170), fit.cdf(0, 170), fit.quantile(0.5, 170), fit.mean(170)]
        assert np.isnan([*values, fit.sample(170)]).all()
        assert len(fit.hdr(0.9, 170)) == len(fit.modes(170)) == 0


def test_a_density_that_peaks_at_the_edge_of_the_data():
    rng = np.random.default_rng(0)
    fit = kcde.fit_conditional(rng.random(500), rng.exponential(size=500))
    intervals = fit.hdr(0.5, 0.5)
    assert intervals[0, 0] < 0.1 < intervals[0, 1]
    assert np.diff(fit.cdf(intervals, 0.5)).sum() == pytest.approx(0.5, abs=1e-3)


@pytest.mark.parametrize(
    ("model", "most"), [("model-3.5", 0.4), ("widening", 0.5), ("switching", 1.25)]
)
def test_the_default_against_lscv(model, most):
    model, kernel = FAMILY.models[model](), FAMILY.kernels["gaussian"]()
    drawn = [model.sample(200, np.random.default_rng(seed)) for seed in range(6)]
    auto, lscv = (
        sum(FAMILY.trial.of(model, kernel, selector, rows, None).ise for rows in drawn)
        for selector in (kcde.Auto(), kcde.LSCV())
    )
    assert auto < most * lscv
