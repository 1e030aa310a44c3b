"""Lags, gaps in time, and cross-validation by blocks."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import kcde_cli as kcde
from kcde_cli.conditional.columns import sample_of
from kcde_cli.conditional.several.search import ProductTuning
from kcde_cli.kernels.continuous import Gaussian
from tests.conditional import literal

pytestmark = pytest.mark.filterwarnings("ignore::kcde_cli.errors.EstimateWarning")


def autoregression(n, seed, slope=0.9):
    return lfilter([1], [1, -slope], np.random.default_rng(seed).normal(size=n + 50))[50:]


def pairs(y, time, lags):
    fit = kcde.fit_conditional(None, y, bandwidth=(1, 1), time=time, lags=lags)
    return sorted(zip(fit.x.tolist(), fit.y.tolist(), strict=True))


@pytest.mark.parametrize(
    "times",
    [
        np.arange(30) / 10,
        pd.date_range("2020-01-01", periods=30, freq="MS"),
        pd.date_range("2020-03-20", periods=30, tz="Europe/Paris"),  # across a change of clocks
        pd.bdate_range("2020-01-01", periods=30),
        pd.period_range("2000", periods=30, freq="Q"),
    ],
)
@pytest.mark.parametrize("lag", [1, 3])
def test_no_pair_is_made_across_a_gap_whatever_the_order(times, lag):
    kept = np.random.default_rng(0).permutation(np.setdiff1d(range(30), [7, 20, 21]))
    assert pairs(kept, times[kept], lag) == [(k - lag, k) for k in sorted(kept) if k - lag in kept]


def test_a_missing_y_is_a_gap_and_the_notes_count_the_rows():
    fit = kcde.fit_conditional(None, [1, 2, 4, None, 5, 7, 9], bandwidth=(1, 1), lags=1)
    assert (fit.x.tolist(), fit.y.tolist()) == ([1, 2, 5, 7], [2, 4, 7, 9])
    assert fit.notes[0].startswith("dropped 1 row") and fit.notes[1].startswith("2 rows serve")
    assert fit.upcoming == {"y_lag1": 9}
    assert fit.series.columns([3, 8, None])["y_lag1"] == pytest.approx([np.nan, 3, 8], nan_ok=True)


def test_lags_of_labels_give_a_markov_chain():
    days = ["wet", "wet", "dry", "dry", "dry", "dry"] * 30
    fit = kcde.fit_conditional(None, days, selector="mlcv", lags=1)
    assert fit.pmf("wet", ["wet", "dry"]) == pytest.approx([0.5, 0.25], abs=0.05)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"lags": [0]}, "whole numbers from 1"),
        ({"lags": [1, 1]}, "different whole numbers"),
        ({"lags": 1.5}, "whole numbers"),
        ({"lags": 9}, "at least 3 complete rows"),
        ({"lags": 1, "time": [1, 2, 3, 3, 4, 5]}, "is 3 in 2 rows"),
        ({"lags": 1, "time": [1, 2]}, "has 2"),
        ({}, "from 1 to 200 x columns"),
    ],
)
def test_bad_lags_and_times_are_named(options, words):
    with pytest.raises(kcde.InputError, match=words):
        kcde.fit_conditional(None, [1, 4, 2, 8, 5, 7], **options)


@pytest.mark.parametrize(("name", "selector"), [("likelihood", "mlcv"), ("lscv", "lscv")])
def test_the_criterion_leaves_out_a_block_around_each_row(name, selector):
    y, t = autoregression(200, 1), np.random.default_rng(1).permutation(200)
    data = sample_of(pd.DataFrame({"t": t}), y[t], time=t)
    apart = np.abs(t[:, None] - t) > data.memory
    x, h = pd.DataFrame({"t": t}), np.array([20, 0.7])
    expected = literal.product_criterion(selector, "gaussian", x, y[t], h, left_in=apart)
    assert data.memory >= 4
    assert ProductTuning(name, data, Gaussian()).value(h) == pytest.approx(expected, rel=1e-5)


def test_a_trend_with_independent_noise_has_no_memory():
    t = np.arange(500)
    y = 5 * np.sin(t / 40) + np.random.default_rng(2).normal(size=500)
    assert sample_of(t, y, time=t).memory == 0


def test_with_dates_as_x_intervals_cover_the_next_values():
    dates, covered = pd.date_range("2020-01-01", periods=220), []
    for seed in range(30):
        y = autoregression(220, seed)
        fit = kcde.fit_conditional(dates[:200], y[:200], selector="mlcv")
        low, high = fit.quantile([[0.05], [0.95]], dates[200:])
        covered.append((low <= y[200:]) & (y[200:] <= high))
    assert np.mean(covered) > 0.75  # leaving out single rows gives about a half
