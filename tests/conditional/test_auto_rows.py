"""The default on rows that have weights, or that depend on each other in time."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import kcde_cli as kcde
from kcde_cli.numerics.splines import Spline

pytestmark = pytest.mark.filterwarnings("ignore::kcde_cli.EstimateWarning")
DAYS = pd.date_range("2020-01-01", periods=420)


def test_heavy_rows_set_the_mean():
    x, y = np.repeat([1, 2, 3, 4], 3), np.tile([1, 2, 3], 4)
    fit = kcde.fit_conditional(x, y, weights=np.tile([100, 1, 1], 4))
    assert fit.pmf(0, 2) == 0
    assert fit.mean(2) == pytest.approx(105 / 102, abs=0.03)


def test_one_heavy_row_makes_no_bound():
    y = np.append(1, np.random.default_rng(5).poisson(2, 60) + 2)
    assert kcde.fit_conditional(np.arange(61), y, weights=[50] + [1] * 60).bounds[0] == 0


@pytest.mark.parametrize("columns", [1, 2])
def test_weights_undo_a_biased_sample_whatever_their_scale(columns):
    rng = np.random.default_rng(1)
    x, noise = rng.random((300, columns)), rng.normal(0.6, 1, 300)
    y, weights = 2 * x[:, 0] + noise, np.exp(-0.6 * noise)  # they tilt the noise to a mean of 0
    tilted = np.average(noise, weights=weights)
    first, second = (kcde.fit_conditional(x, y, weights=weights * k) for k in (1, 1024))
    assert np.mean(first.mean(x) - 2 * x[:, 0]) == pytest.approx(tilted, abs=0.1)
    assert second.pdf(y, x) == pytest.approx(first.pdf(y, x), rel=1e-9)


def test_a_weight_makes_no_heap_and_no_comb():
    rng = np.random.default_rng(2)
    x, y = rng.normal(size=(2, 200))
    fit = kcde.fit_conditional(x, y, weights=np.where(np.arange(200) % 10, 1, 30))
    assert len(fit.atoms) == 0
    assert len(fit.modes(0)) == 1


@pytest.mark.parametrize("rho", [0, 0.5, 0.9])
def test_the_noises_correlation_is_told_from_a_season(rho):
    time = np.arange(1000)
    noise = lfilter([1], [1, -rho], np.random.default_rng(3).normal(size=1000))
    found = Spline(time * 1.0, 100).persistence(20 * np.sin(time / 40) + noise, time)
    assert found == pytest.approx(rho, abs=0.08)


def test_lasting_noise_is_not_taken_for_a_trend():
    held, moved = [], []
    for seed in range(12):
        y = lfilter([1], [1, -0.9], np.random.default_rng(seed).normal(size=420))
        fit = kcde.fit_conditional(DAYS[:400], y[:400])
        low, high = fit.quantile([[0.05], [0.95]], DAYS[400:])
        held.append((low <= y[400:]) & (y[400:] <= high))
        moved.append(np.std(fit.quantile(0.5, DAYS[:400])) / y.std())
    assert np.mean(held) > 0.8
    assert np.mean(moved) < 0.4


def test_a_season_with_independent_noise_is_fitted_as_if_x_were_no_time():
    day = np.arange(420.0)
    y = 10 * np.sin(day / 6) + np.random.default_rng(4).normal(size=420)
    dated, plain = kcde.fit_conditional(day, y, time=day), kcde.fit_conditional(day, y)
    assert dated.data.memory
    assert dated.pdf(y, day) == pytest.approx(plain.pdf(y, day))
