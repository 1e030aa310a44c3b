"""Simulated files with zeros, codes, skew and counts, whose true laws are known."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.discrete.discrete_model import Logit

import kcde_cli as kcde

FOLDER = Path(__file__).parents[1] / "data" / "default"
pytestmark = pytest.mark.filterwarnings("ignore:.*is an extrapolation", "error::RuntimeWarning")


def columns(name):
    return np.loadtxt(FOLDER / f"{name}.csv", delimiter=",", skiprows=1).T


@cache
def fit_of(name):
    return kcde.fit_conditional(*columns(name))


def test_a_fifth_of_zeros_is_an_atom():
    fit = fit_of("fifth-zeros")
    assert fit.atoms.tolist() == [0]
    assert fit.pmf(0, 0.5) == pytest.approx(0.2, abs=0.04)
    assert fit.mean(0.5) == pytest.approx(16, abs=0.8)
    assert fit.quantile(0.05, 0.5) == 0
    assert fit.hdr(0.95, 0.5)[0].tolist() == [0, 0]


def test_claims_follow_the_cover_and_are_never_negative():
    """The 144 claims have a mean that is uncertain by a fifth, and few are at a low cover."""
    fit = fit_of("claims-with-zeros")
    assert 380 / 2 < fit.mean(0.5) < 380 * 2
    assert fit.mean(100) == pytest.approx(18_200, rel=0.4)
    assert fit.bounds == (0, np.inf)
    assert fit.cdf(-1e-9, [0.5, 100]).tolist() == [0, 0]


def test_a_turbine_stands_still_or_follows_its_curve():
    fit = fit_of("turbine")
    assert fit.atoms.tolist() == [0]
    assert fit.modes(10) == pytest.approx([2400], abs=60)


def test_two_codes_are_two_atoms():
    fit = fit_of("rain-two-codes")
    assert fit.atoms.tolist() == [-1, 0]
    assert fit.quantile(0.95, 10096) == pytest.approx(116, rel=0.15)
    assert fit.cdf(-1e-6, 10096) == pytest.approx(fit.pmf(-1, 10096))


def test_counts_stay_whole():
    fit = fit_of("overdispersed-counts")
    assert fit.y_type == "count"
    assert fit.quantile(0.95, 50) == pytest.approx(128, rel=0.15)
    values = [fit.quantile([0.1, 0.5, 0.9], 50), fit.hdr(0.9, 50).ravel(), fit.sample(50, 99)]
    assert (np.concatenate(values) % 1 == 0).all()
    assert fit.pmf(2.5, 50) == 0


@pytest.mark.parametrize("name", ["turbine", "rain-two-codes", "overdispersed-counts"])
def test_the_region_holds_new_rows(name):
    x, y = columns(f"{name}.heldout")
    regions = fit_of(name).hdr(0.95, x)
    held = [((r[:, 0] <= v) & (v <= r[:, 1])).any() for r, v in zip(regions, y, strict=True)]
    assert np.mean(held) == pytest.approx(0.95, abs=3 * np.sqrt(0.95 * 0.05 / len(y)))


def test_an_exponential_law_peaks_at_its_bound():
    fit = fit_of("exponential")
    assert fit.modes(0.5) == pytest.approx([0], abs=0.1)
    assert fit.hdr(0.95, 0.5) == pytest.approx(np.array([[0, 3.0]]), rel=0.1)


def test_a_lognormal_law_has_one_mode_and_its_median():
    fit, x = fit_of("lognormal"), np.array([0.1, 0.5, 0.9])
    assert [len(modes) for modes in fit.modes(x)] == [1, 1, 1]
    assert fit.quantile(0.5, x) == pytest.approx(np.exp(x), rel=0.15)


def test_a_changing_spread_makes_no_modes():
    assert [len(modes) for modes in fit_of("changing-spread").modes([22, 35])] == [1, 1]


def test_a_binary_y_gets_its_probability():
    fit, x = fit_of("binary"), np.linspace(0.05, 0.95, 10)
    regression = Logit(fit.y, np.vander(fit.x, 2)).fit(disp=False)  # in the true family
    assert fit.pmf(1, x) == pytest.approx(regression.predict(np.vander(x, 2)), abs=0.02)
    assert fit.pmf(1, x) == pytest.approx(1 / (1 + np.exp(4 - 8 * x)), abs=0.08)
    assert fit.pdf(1, x) == pytest.approx(fit.mean(x))
    assert fit.pdf(0.55, 0.5) == 0


def test_a_trend_goes_on_past_the_edge_and_is_marked():
    fit = fit_of("trend")
    assert fit.mean(10.9) == pytest.approx(32.7, abs=0.3)
    assert "extrapolation" in fit.caveat(10.9)
    assert "extrapolation" in fit.caveat(fit.x[-1] + 1e-6)
    assert fit.caveat(fit.x[-1]) is None


def draw(n=600, seed=0):
    rng = np.random.default_rng(seed)
    return rng, rng.random(n)


def test_heaps_give_a_smooth_density():
    rng, x = draw(5000)
    y = rng.lognormal(6 + x, 0.5)
    step = rng.choice([1, 50, 100], len(x), p=[0.3, 0.3, 0.4])
    fit, grid = kcde.fit_conditional(x, step * np.maximum((y / step).round(), 1)), np.arange(5000.0)
    assert len(fit.atoms) == 0 and len(fit.modes(0.5)) == 1
    assert np.abs(fit.pdf(grid, 0.5) - stats.lognorm.pdf(grid, 0.5, scale=np.exp(6.5))).sum() < 0.1


def test_a_cap_is_an_atom_and_a_bound():
    rng, x = draw()
    fit = kcde.fit_conditional(x, np.minimum(rng.normal(40 + 20 * x, 5), 58.5))
    assert (fit.atoms.tolist(), fit.bounds[1]) == ([58.5], 58.5)
    assert fit.pmf(58.5, 0.9) == pytest.approx(stats.norm.sf(58.5, 58, 5), abs=0.1)
    assert fit.sf(58.5, 0.9) == 0


def test_bounds_are_found_and_can_be_overruled_either_way():
    rng, x = draw()
    y = rng.beta(0.8 + x, 1.2)
    assert kcde.fit_conditional(x, y).bounds == (0, 1)
    free = kcde.fit_conditional(x, y, bounds=(None, None))
    assert free.bounds == (-np.inf, np.inf) and free.cdf(0, 0.1) > 1e-3
    assert kcde.fit_conditional(x, y + 5, bounds=(5, 6)).cdf([5, 6], 0.5) == pytest.approx([0, 1])


def test_a_rounded_measurement_stays_continuous_unless_it_is_called_a_count():
    rng, x = draw()
    y = rng.normal(160 + 20 * x, 6).round()
    assert kcde.fit_conditional(x, y).y_type == "continuous"
    assert kcde.fit_conditional(x, y, y_type="count").pmf(
        np.arange(400), 0.5
    ).sum() == pytest.approx(1, abs=1e-4)
    counts = rng.poisson(3, len(x))
    assert len(kcde.fit_conditional(x, counts, y_type="continuous").atoms) == 0


@pytest.mark.parametrize("scale", [0.3, 3, 20])
def test_poisson_counts_get_their_mass_function(scale):
    rng, x = draw(1000)
    fit, k = kcde.fit_conditional(x, rng.poisson(scale * np.exp(x - 1))), np.arange(80)
    for at in (0.2, 0.8):
        assert np.abs(fit.pmf(k, at) - stats.poisson.pmf(k, scale * np.exp(at - 1))).sum() < 0.15


def test_labels_get_their_probabilities():
    rng, x = draw(1500)
    y = np.where(rng.random(len(x)) < x, "high", rng.choice(["low", "middle"], len(x)))
    fit = kcde.fit_conditional(x, pd.Series(y, name="grade"))
    assert fit.atoms.tolist() == ["high", "low", "middle"]
    assert fit.pmf(fit.atoms, 0.6) == pytest.approx([0.6, 0.2, 0.2], abs=0.06)
    assert fit.modes(0.9).tolist() == ["high"]
    assert np.mean(fit.sample(0.6, 4000) == "high") == pytest.approx(fit.pmf("high", 0.6), abs=0.03)
    with pytest.raises(kcde.InputError, match="did you mean 'high'"):
        fit.pmf("hihg", 0.5)
    with pytest.raises(kcde.InputError, match="holds labels"):
        fit.mean(0.5)


def test_real_modes_stay():
    rng, x = draw(1000)
    fit = kcde.fit_conditional(x, rng.normal(rng.choice([0, 100, 1000], len(x)), 10))
    assert np.sort(fit.modes(0.5)) == pytest.approx([0, 100, 1000], abs=15)


@pytest.mark.parametrize("as_dates", [np.asarray, pd.Series, pd.DatetimeIndex, np.ndarray.tolist])
def test_dates_are_an_x_like_their_days(as_dates):
    rng, _ = draw()
    days = np.arange(18_000, 18_300)
    y = days / 50 + rng.normal(size=300)
    fit = kcde.fit_conditional(as_dates(days.astype("datetime64[D]")), y)
    assert fit.mean("2019-06-01") == pytest.approx(kcde.fit_conditional(days, y).mean(18_048))
    assert "run from 2019-04-14 to 2020-02-07" in fit.caveat(pd.Timestamp("2021-01-01"))
    with pytest.raises(kcde.InputError, match="takes dates"):
        fit.mean(2019)


def test_more_rows_than_score_the_candidates_give_the_true_law():
    rng, x = draw(120_000)
    y = np.where(rng.random(len(x)) < 0.5, rng.normal(3 * x, 0.3), rng.normal(-1, 0.5, len(x)))
    fit, grid = kcde.fit_conditional(x, y), np.linspace(-4, 5, 901)
    truth = (stats.norm.pdf(grid, 1.5, 0.3) + stats.norm.pdf(grid, -1, 0.5)) / 2
    assert np.abs(fit.pdf(grid, 0.5) - truth).sum() * 0.01 < 0.04


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bounds": (2, None)}, r"y is 1 at row 2, which is outside its bounds \[2, inf\]"),
        ({"bounds": (5, 1)}, "lower bound must be under"),
        ({"bounds": 0}, "two numbers or None"),
        ({"y_type": "count"}, "y is 5.5 at row 3, which is no count"),
        ({"y_type": "counts"}, "did you mean 'count'"),
        ({"y_type": "category", "bounds": (0, 9)}, "a category has no bounds"),
        ({"y_type": "category", "selector": "rule-normal"}, "for a continuous y"),
    ],
)
def test_what_is_stated_of_y_must_hold(options, message):
    with pytest.raises(kcde.InputError, match=message):
        kcde.fit_conditional([1, 2, 3], [2, 1, 5.5], **options)


def test_an_atom_that_is_common_at_one_x_alone_has_its_share_there():
    rng, _ = draw()
    x = np.where(rng.random(2500) < 0.1, 0, rng.gamma(4, 5000, 2500))
    y = np.where(rng.random(2500) < np.where(x == 0, 0.65, 0.03), 0, rng.gamma(4, 5000, 2500))
    chances = kcde.fit_conditional(x, y).pmf(0, [0, 20_000])
    assert chances == pytest.approx([0.65, 0.03], abs=0.08)


def test_the_median_does_not_chase_the_lone_rows_of_a_long_tail_of_x():
    rng, _ = draw()
    x = rng.lognormal(0, 2.5, 3000)
    short = rng.random(3000) < 0.4 / (1 + x)  # a second mode that fades, so that a must be small
    fit = kcde.fit_conditional(x, rng.normal(np.where(short, -5, 0)))
    assert np.abs(fit.quantile(0.5, np.sort(x)[-30:])).max() < 0.5


@pytest.mark.parametrize("seed", range(4))
def test_one_wild_row_moves_the_mean_no_more_than_its_share(seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 10, 300)
    y = np.append(2.5e6, rng.normal(20 + x[1:]))
    assert 24 < kcde.fit_conditional(x, y).mean(5) < 2 * y.mean()


def test_the_mean_of_small_values_is_not_swamped_by_large_ones_at_another_x():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, 300)
    fit = kcde.fit_conditional(x, rng.poisson(np.exp(2 * x)))
    assert fit.mean(2) == pytest.approx(np.exp(4), rel=0.3)


def test_a_count_that_x_determines_follows_x():
    x = np.arange(1000) % 5
    assert kcde.fit_conditional(x, x).pmf([0, 4], [0, 4]).min() > 0.9


def test_tiny_distinct_values_are_no_atom():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, 300)
    fit = kcde.fit_conditional(x, 10 ** -rng.exponential(1 + x))
    assert len(fit.atoms) == 0
    assert fit.cdf(10 ** (-10 * np.log([4, 2])), 9) == pytest.approx([0.25, 0.5], abs=0.15)


@pytest.mark.parametrize("codes", [[-1], [99], [-9, -8], [98, 99]])
def test_codes_beside_counts_are_atoms(codes):
    rng, x = draw(1000)
    counts = rng.poisson(1 + x)
    fit = kcde.fit_conditional(x, np.where(rng.random(1000) < 0.1, rng.choice(codes, 1000), counts))
    assert fit.y_type == "count"
    assert fit.pmf(codes, 0.5).sum() == pytest.approx(0.1, abs=0.03)
    assert fit.pmf(np.arange(12), 0.5).sum() == pytest.approx(0.9, abs=0.03)
    assert fit.pmf(fit.atoms, 0.5).sum() == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("n", [6, 14])
def test_a_few_rows_on_a_line_give_that_line(n):
    x = np.arange(1.0, n + 1)
    fit = kcde.fit_conditional(x, np.random.default_rng(0).normal(10 + 3 * x, 0.3))
    assert fit.mean([1, n]) == pytest.approx([13, 10 + 3 * n], abs=1)


def test_a_named_selector_says_that_two_values_need_a_category():
    rng, x = draw(100)
    fit = kcde.fit_conditional(x, 1.0 * (rng.random(100) < x), selector="lscv")
    assert "only two values" in fit.notes[0]


def test_beyond_a_cycle_the_interval_widens_and_beyond_a_line_it_hardly_does():
    rng, x = draw(1000)
    cycle = kcde.fit_conditional(x, rng.normal(10 * np.sin(4 * np.pi * x)))
    low, high = cycle.quantile([0.025, 0.975], 2)
    assert low < 0 < high
    line = kcde.fit_conditional(x, rng.normal(10 * x))
    assert np.ptp(line.quantile([0.025, 0.975], 2)) == pytest.approx(3.92, rel=0.3)
