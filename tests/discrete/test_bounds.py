"""Bounds on counts: given by the user for any selector, or found by `auto`."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize

from kcde_cli import InputError, fit_pmf
from kcde_cli.report.fit import pmf_summary
from tests.discrete import literal

pytestmark = pytest.mark.filterwarnings("error")
FIVE_POINTS = np.repeat([1, 2, 3, 4, 5], [10, 7, 8, 8, 7])
RNG = np.random.default_rng(0)
ROWS = pd.DataFrame({"mark": 2 + RNG.binomial(4, 0.6, 60), "visits": RNG.poisson(3, 60)})
CHOICES = [
    *({"selector": name} for name in ("auto", "lscv", "local-bayes")),
    *({"bandwidth": h} for h in (0, 0.3, 1)),
]


def truncated(x, y, h):
    """The binomial kernel, given that y is from 2 to 6."""
    inside = sum(literal.binomial(x, count, h) for count in range(2, 7))
    return np.where((x >= 2) & (x <= 6), literal.binomial(x, y, h) / np.maximum(inside, 1e-300), 0)


@pytest.mark.parametrize("choice", CHOICES, ids=str)
def test_no_mass_lies_outside_given_bounds(choice):
    fit = fit_pmf(ROWS, bounds={"mark": (2, 6), "visits": (None, None)}, **choice)
    assert fit.bounds == {"mark": (2, 6), "visits": (0, None)}
    assert [kernel.name for kernel in fit.kernels] == ["binomial"] * 2
    margin = fit.pmf(literal.box([0, 0], [12, 60])).reshape(12, 60).sum(axis=1)
    assert np.flatnonzero(margin).tolist() == fit.marginal("mark").index.tolist() == [2, 3, 4, 5, 6]
    assert margin.sum() == pytest.approx(1)
    assert set(fit.sample(2000)[:, 0]) == {2, 3, 4, 5, 6}
    assert fit.quantile([0, 1], "mark").tolist() == [2, 6]


def test_named_selectors_use_the_truncated_kernel():
    rows, kernels, options = ROWS.to_numpy(), [truncated, literal.binomial], {"normalise": False}
    options["bounds"] = {"mark": (2, 6)}
    fit = fit_pmf(ROWS, selector="lscv", **options)
    assert_allclose(fit.pmf(rows), literal.estimate(kernels, rows, rows, fit.bandwidth))
    search = minimize(
        lambda h: 100 * literal.lscv(kernels, rows, h), [0.3] * 2, bounds=[(1e-6, 0.999)] * 2
    )
    assert 100 * literal.lscv(kernels, rows, fit.bandwidth) <= search.fun + 1e-6
    local = fit_pmf(ROWS, selector="local-bayes", **options).local_bandwidth(rows[:5])
    assert_allclose(local, literal.local_bandwidths(kernels, rows, rows[:5], 0.5, 15), rtol=1e-8)


def test_a_flat_sample_does_not_sag_at_its_bounds():
    fit = fit_pmf([3, 4, 5, 6] * 5, bandwidth=0.4, bounds=(3, 6), normalise=False)
    assert_allclose(fit.pmf([3, 4, 5, 6]), 0.25)


def test_auto_stops_at_the_ends_of_a_scale():
    fit = fit_pmf(FIVE_POINTS)
    assert fit.bounds == {"x1": (1, 5)}
    assert fit.pmf([1, 2, 3, 4, 5]).sum() == pytest.approx(1)
    capped = fit_pmf(pd.DataFrame({"capped": [*range(4)] * 30, "free": [*ROWS["visits"]] * 2}))
    assert capped.bounds["capped"] == (0, 3)


def test_given_bounds_overrule_auto_either_way():
    opened = fit_pmf(FIVE_POINTS, bounds=(None, np.inf))
    assert opened.bounds == {"x1": (0, None)} and (opened.pmf([0, 6]) > 1e-3).all()
    wider = fit_pmf(FIVE_POINTS, bounds=[1, 7])
    assert (wider.pmf([0, 6, 7, 8]) > 0).tolist() == [False, True, True, False]


@pytest.mark.parametrize("n", [15, 100, 2000])
@pytest.mark.parametrize("size", [2, 1e6], ids=["overdispersed", "Poisson"])
def test_auto_leaves_a_tail_open(n, size):
    """The test of an end has a level of about 1%."""
    rng = np.random.default_rng(n)
    means = np.repeat([0.5, 1, 4, 30], 25)
    samples = [rng.negative_binomial(size, size / (size + mean), n) for mean in means]
    assert sum(fit_pmf(rows).bounds["x1"] != (0, None) for rows in samples) <= 3


@pytest.mark.parametrize("selector", ["auto", "lscv"])
def test_bounds_hold_for_huge_and_far_counts(selector):
    rows = [*ROWS["visits"], 10**12, 10**12 + 5]
    fit = fit_pmf(rows, selector=selector, bounds=(0, 10**12 + 5))
    assert fit.quantile(1) == 10**12 + 5 and fit.cdf(10**12 + 5) == pytest.approx(1)


def test_the_summary_states_the_bounds():
    fit = fit_pmf(ROWS.assign(side=["l", "r"] * 30), bounds={"mark": (1, 7)})
    summary = pmf_summary.summarise(fit, True)
    assert summary["bounds"] == {"mark": [1, 7], "visits": [0, None]}
    text = pmf_summary.as_text(summary, fit.table())
    assert "1 to 7" in text and "0 or more" in text


@pytest.mark.parametrize(
    ("bounds", "message"),
    [
        ({"mark": (0, 5)}, "'mark': the count 6 is beyond its upper bound, 5"),
        ({"mark": (3, None)}, "the count 2 is beyond its lower bound, 3"),
        ({"mark": (6, 2)}, "must be below the upper"),
        ({"mark": (-1, 9)}, "must be a count .* not -1"),
        ({"mark": (0, 6.5)}, "not 6.5"),
        ({"mark": (np.nan, 9)}, "not nan"),
        ({"mark": (0, "9")}, "not '9'"),
        ({"mark": (0, "")}, "not ''"),
        ({"mark": 6}, "must be a pair"),
        ({"marks": (2, 6)}, "did you mean 'mark'"),
        ({"side": (0, 1)}, "'side' holds categories"),
        ((2, 6), "must map a column's name"),
    ],
)
def test_wrong_bounds_get_a_message(bounds, message):
    with pytest.raises(InputError, match=message):
        fit_pmf(ROWS.assign(side=["l", "r"] * 30), bounds=bounds)
