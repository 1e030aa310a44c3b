"""Bands against known standard errors and known laws. Their coverage is in tests/benchmarks/."""

import gc
import weakref

import numpy as np
import pandas as pd
import pytest
from scipy import signal, stats

import kcde_cli as kcde
from kcde_cli.conditional.columns import sample_of
from kcde_cli.data.resampling import copies, halves, units

AT = np.linspace(0.1, 0.9, 9)
FLAT = (1e6, 0.05)  # every row has the same weight, so the mean is the sample's


def line(n, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.random(n)
    return x, 2 * x + rng.normal(size=n)


def half_width(*columns, **options):
    low, high = kcde.fit_conditional(*columns, bandwidth=FLAT, **options).bands("mean", 0.5)
    return (high - low) / 2


@pytest.fixture(scope="module")
def fit():
    return kcde.fit_conditional(*line(200), bandwidth=(0.1, 0.3))


def test_the_width_follows_the_standard_error_of_a_weighted_mean():
    ratios = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        x, y, weights = rng.random(300), rng.normal(size=300), rng.choice([1, 1, 1, 20], 300)
        error = np.sqrt(weights @ weights) / weights.sum()
        ratios.append(half_width(x, y, weights=weights) / (stats.t.ppf(0.975, 7) * error))
    assert 0.85 < np.mean(ratios) < 1.25  # without the weights it would be 0.57


def test_rows_that_share_an_x_are_halved_at_random():
    x, y = line(400)
    assert half_width((2 * x).round() / 2, y) > y.std() / np.sqrt(400)


def test_copied_rows_add_nothing():
    x, y = line(100)
    assert half_width(np.tile(x, 4), np.tile(y, 4)) == pytest.approx(half_width(x, y))


def test_a_dependent_series_gets_wider_bands():
    widths = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        y, t = signal.lfilter([1], [1, -0.8], rng.normal(size=600)), np.linspace(0, 1, 600)
        widths.append(half_width(t, y, time=t))
    # The mean's standard error is 1 / (0.2 √n). Taking the rows as independent gives a third of it.
    assert 0.7 < np.mean(widths) / (stats.t.ppf(0.975, 7) / 0.2 / np.sqrt(600)) < 1.4


def test_the_band_reaches_towards_the_truth_when_the_fit_is_oversmoothed():
    rng = np.random.default_rng(1)
    smooth = kcde.fit_conditional(rng.random(3000), rng.normal(size=3000), bandwidth=(1e6, 0.6))
    estimate, (low, high) = smooth.quantile(0.9, 0.5), smooth.bands("quantile", 0.9, 0.5)
    assert low < stats.norm.ppf(0.9) < estimate - 0.15
    assert high - estimate < (estimate - low) / 2


def test_arguments_broadcast_as_the_methods_do(fit):
    for what, first in [
        ("quantile", [0.1, 0.9]),
        ("cdf", [0, 9]),
        ("sf", [-9, 1]),
        ("pdf", [0, 9]),
    ]:
        estimate = getattr(fit, what)(first, AT[:, None])
        low, high = fit.bands(what, first, x=AT[:, None])
        assert low.shape == high.shape == (9, 2)
        assert ((low <= estimate) & (estimate <= high)).all()
        assert what == "quantile" or (low.min() >= 0 and (what == "pdf" or high.max() <= 1))
    assert np.isnan(fit.bands("mean", [np.nan, 0.5])).tolist() == [[True, False]] * 2
    assert fit.bands("quantile", 1, 0.5) == (np.inf, np.inf)
    inner, outer = fit.bands("mean", 0.5, level=0.5), fit.bands("mean", 0.5)
    assert outer[0] < inner[0] < inner[1] < outer[1]


def test_an_event_that_no_row_shows_is_not_ruled_out(fit):
    high = fit.bands("sf", fit.y.max() + 1, 0.9)[1]
    assert high == pytest.approx(stats.binomtest(0, 200).proportion_ci().high)


def test_calls_share_their_refits_which_repeat_and_go_with_the_fit():
    sizes = []

    class Counting(kcde.ConditionalSelector):
        name = "counting"

        def select(self, data, kernel, rng):
            sizes.append(len(np.unique(data.y)))
            return kcde.Selection(0.1, 0.3)

    x, y = line(60)
    first = kcde.fit_conditional(x, y, selector=Counting())
    band = first.bands("mean", AT)
    first.bands("cdf", 0, AT)
    assert sizes == [60] + [30] * 8 + [60] * 4  # and so no refit saw a tie
    again = kcde.fit_conditional(x[::-1], y[::-1], selector=Counting())
    np.testing.assert_array_equal(again.bands("mean", AT), band)
    gone = weakref.ref(first)
    del first
    gc.collect()
    assert gone() is None


def test_counts_get_whole_quantiles_and_their_true_law_is_covered():
    rng = np.random.default_rng(2)
    x = rng.random(300)
    counts, truth = kcde.fit_conditional(x, rng.poisson(1 + 4 * x)), stats.poisson(1 + 4 * AT)
    low, high = counts.bands("quantile", [[0.05], [0.9]], AT)
    assert low.min() == 0
    assert not (np.append(low, high) % 1).any()
    assert np.mean((low[1] <= truth.ppf(0.9)) & (truth.ppf(0.9) <= high[1])) > 0.75
    low, high = counts.bands("pmf", 2, AT)
    assert np.mean((low <= truth.pmf(2)) & (truth.pmf(2) <= high)) > 0.75
    assert (high - low).mean() < 0.15


def test_labels_given_several_x():
    rng = np.random.default_rng(3)
    x = pd.DataFrame({"u": rng.random(400), "group": rng.choice(["a", "b"], 400)})
    y = np.where(rng.random(400) < np.where(x.group == "a", 0.2, 0.7), "yes", "no")
    labels = kcde.fit_conditional(x, y, bandwidth=(1, 0.01, 0.01))
    low, high = labels.bands("pmf", "yes", {"u": [0.5, 0.5], "group": ["a", "b"]})
    assert low[0] < 0.2 < high[0] < low[1] < 0.7 < high[1]
    with pytest.raises(kcde.InputError, match="labels"):
        labels.bands("mean", x)


def test_bad_requests_are_refused(fit):
    with pytest.raises(kcde.InputError, match="did you mean 'quantile'"):
        fit.bands("quantiles", 0.5, 0.5)
    with pytest.raises(kcde.InputError, match="between 0 and 1, not 95"):
        fit.bands("mean", 0.5, level=95)
    with pytest.raises(kcde.InputError, match="at least 10 distinct rows, and there are 6"):
        kcde.fit_conditional(*line(6), bandwidth=FLAT).bands("mean", 0.5)


@pytest.mark.parametrize("n", [400, 4 * 10**9])
def test_a_cell_has_about_the_binomial_interval(n):
    shares = np.array([0.1, 0.2, 0.3, 0.4])
    mass = kcde.fit_pmf(list("abcd"), frequencies=(n * shares).round(), bandwidth=0)
    table = mass.table(level=0.95)
    np.testing.assert_allclose(mass.bands("pmf", list("abcd")), table[["low", "high"]].T)
    ratios = (table.high - table.low) / 2 / np.sqrt(shares * (1 - shares) / n)
    assert 0.7 < ratios.mean() / stats.t.ppf(0.975, 7) < 1.5


def test_a_smoothed_mass_function_covers_its_law():
    rows = np.random.default_rng(4).poisson([2, 5], (300, 2))
    mass = kcde.fit_pmf(pd.DataFrame(rows, columns=["a", "b"]))
    table = mass.marginal("b", level=0.95).iloc[:11]
    truth = stats.poisson.pmf(table.index, 5)
    assert np.mean((table.low <= truth) & (truth <= table.high)) > 0.8
    low, high = mass.bands("cdf", [2, 5])
    assert low < stats.poisson.cdf(2, 2) * stats.poisson.cdf(5, 5) < high < low + 0.2


def test_only_copies_are_kept_together():
    rng = np.random.default_rng(5)
    x, group = rng.random(300), rng.integers(0, 30, 300)
    columns = [(x, rng.normal(size=300)), (x, rng.integers(0, 2, 300)), (group, x)]
    for one, y in columns:
        assert copies(sample_of(np.tile(one, 2), np.tile(y, 2))).max() + 1 == 300
    by_chance = [(group, rng.integers(0, 2, 300)), (group % 3, rng.poisson(1 + 20 * (group % 3)))]
    for one, y in [*by_chance, (x.round(1), (3 * x + rng.normal(size=300)).round())]:
        assert copies(sample_of(one, y)).max() + 1 == 300


def test_a_heap_of_equal_rows_is_not_one_heavy_row():
    rng, heap = np.random.default_rng(6), np.zeros((2, 100))
    counts = rng.poisson([[3], [20]], (2, 400))
    assert copies(sample_of(*np.c_[counts, heap])).max() + 1 == 500
    twice = np.tile(rng.random((2, 200)), 2)
    assert copies(sample_of(*np.c_[twice, heap])).max() + 1 == 200 + 100


def test_halves_keep_blocks_whole_and_use_every_row_equally():
    x, y = line(200)
    data = sample_of(x, y, time=np.arange(200))
    rng = np.random.default_rng(0)
    parts = halves(units(data, rng), 8, rng)
    assert (np.bincount(np.concatenate(parts)) == 4).all()
    for rows in parts:
        assert np.isin(data.blocks, data.blocks[rows]).sum() == len(rows)
