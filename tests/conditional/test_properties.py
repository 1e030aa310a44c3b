"""Seeded mixtures of awkward shapes. Whatever the default makes of one must be a proper law."""

import numpy as np
import pytest
from scipy import stats

import kcde_cli as kcde

pytestmark = pytest.mark.filterwarnings("error")


def awkward_sample(seed):
    """A law of x, a law of y, and then any of: rounding, heaps, a floor, a cap, a code, copies."""
    rng = np.random.default_rng(seed)
    n = int(rng.choice([4, 12, 40, 150, 600]))
    x = [rng.random(n), rng.lognormal(0, 2, n), np.arange(n) % 3.0][rng.integers(3)]
    t = stats.rankdata(x) / n * rng.choice([0, 1, 4])
    y = [
        rng.normal(t, 1),
        rng.lognormal(t, 1.5),
        t + rng.standard_cauchy(n),
        rng.beta(0.5 + t, 0.7),
        rng.poisson(np.exp(t) / 2) * 1.0,
        rng.normal(t + rng.choice([0, 30], n), 0.2),
        -rng.exponential(1 + t),
    ][rng.integers(7)]
    step, chosen = np.ptp(np.quantile(y, [0.2, 0.8])) / 4 or 1, rng.random(7) < 0.25
    y = step * (y / step).round() if chosen[0] else y
    y = np.where(chosen[1] & (rng.random(n) < 0.4), 2 * step * (y / step / 2).round(), y)
    y = np.maximum(y, np.quantile(y, 0.3)) if chosen[2] else y
    y = np.minimum(y, np.quantile(y, 0.8)) if chosen[3] else y
    y = np.where(chosen[4] & (rng.random(n) < rng.random()), rng.choice([0, -99]), y)
    y[0] += np.ptp(y) == 0
    rows = rng.integers(n, size=n * chosen[5])
    return np.append(x, x[rows]), np.append(y, y[rows]) * (1e6 if chosen[6] else 1)


def check(fit, x):
    low, high = fit.bounds
    assert low <= fit.y.min() and fit.y.max() <= high
    assert fit.cdf([np.nextafter(low, -np.inf), high], x) == pytest.approx([0, 1], abs=1e-9)

    p = np.linspace(0.0005, 0.9995, 1000)
    quantiles = fit.quantile(p, x)
    at_most, exactly = fit.cdf(quantiles, x), fit.pmf(quantiles, x)
    assert (np.diff(quantiles) >= 0).all()
    assert (at_most - exactly - 1e-5 <= p).all() and (p <= at_most + 1e-5).all()
    assert fit.sf(quantiles, x) == pytest.approx(1 - at_most, abs=1e-9)

    mass = fit.pmf(fit.atoms, x).sum()
    if fit.y_type == "continuous":  # by the midpoint rule, between quantiles
        ends = np.unique(np.append(quantiles, [end for end in fit.bounds if np.isfinite(end)]))
        grid = np.linspace(ends[:-1], ends[1:], 101)
        density = fit.pdf((grid[1:] + grid[:-1]) / 2, x)
        mass += (density * np.diff(grid, axis=0)).sum()
        assert np.exp(fit.logpdf(quantiles, x)) == pytest.approx(fit.pdf(quantiles, x), rel=1e-6)
    assert mass == pytest.approx(1, abs=0.01)

    region = fit.hdr(0.8, x)
    inside = ((region[:, :1] <= quantiles) & (quantiles <= region[:, 1:])).any(axis=0)
    assert (np.diff(region.ravel()) >= 0).all()
    assert 0.79 < inside.mean() < 0.81 + exactly.max()
    assert low <= fit.mean(x) <= high


@pytest.mark.parametrize("seed", [*range(80), 409])
def test_the_default_is_a_proper_law(seed):
    x, y = awkward_sample(seed)
    fit = kcde.fit_conditional(x, y, "epanechnikov" if seed % 10 == 0 else "gaussian")
    check(fit, np.sort(x)[seed % len(x)])
    assert y.min() < 0 or fit.bounds[0] >= 0


@pytest.mark.parametrize("seed", range(24))
def test_a_named_selector_within_bounds_is_a_proper_law(seed):
    x, y = awkward_sample(seed)
    selector, kernel = ["lscv", "mlcv", "bayes"][seed % 3], ["gaussian", "biweight"][seed % 4 == 0]
    bounds = (y.min(), y.max() if seed % 2 else None)
    check(kcde.fit_conditional(x[:150], y[:150], kernel, selector, bounds=bounds), x[0])


@pytest.mark.parametrize("kind", ["gamma", "counts", "zeros"])
def test_the_mean_is_that_of_the_quantiles(kind):
    rng = np.random.default_rng(0)
    x, y = rng.random(400), rng.gamma(2, size=400)
    y = {"gamma": y, "counts": rng.poisson(y), "zeros": y * (rng.random(400) < x)}[kind]
    fit = kcde.fit_conditional(x, y)
    quantiles = fit.quantile((np.arange(200_000) + 0.5) / 200_000, 0.5)
    assert fit.mean(0.5) == pytest.approx(quantiles.mean(), rel=3e-3)
