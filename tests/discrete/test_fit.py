"""`fit_pmf` on data as people have it, and the methods of a fit."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from kcde_cli import DirDU, InputError, fit_pmf
from tests.discrete import literal
from tests.families import DISCRETE as FAMILY

pytestmark = pytest.mark.filterwarnings("error")
every_selector = pytest.mark.parametrize("selector", FAMILY.selectors)

RNG = np.random.default_rng(11)
COUNTS = RNG.poisson(RNG.gamma(4, 1, (150, 1)) * [1, 2])
GROUP = RNG.choice(3, 150, p=[0.6, 0.3, 0.1])
MIXED = pd.DataFrame(
    {"site": np.array(["c", "a", "b"])[GROUP], "nests": RNG.poisson(2 + 3 * GROUP)}
)
BOX = literal.box([0, 0], [70, 70])


@every_selector
def test_every_method_agrees_with_the_pmf(selector):
    fit = pickle.loads(pickle.dumps(fit_pmf(COUNTS, selector=selector)))
    grid = fit.pmf(BOX.reshape(70, 70, 2))
    assert grid.min() >= 0 and grid.sum() == pytest.approx(1, abs=1e-10)
    assert_allclose(fit.cdf([[3, 5.5], [-1, 9], [np.inf, np.inf]]), [grid[:4, :6].sum(), 0, 1])

    margin = fit.marginal("x2")
    assert_allclose(margin["estimate"], grid.sum(axis=0)[margin.index], atol=1e-12)
    assert margin["count"].tolist() == [(COUNTS[:, 1] == x).sum() for x in margin.index]
    swapped = fit.marginal("x2", "x1")["estimate"]
    assert swapped[5, 3] == pytest.approx(grid[3, 5])
    levels = [0.1, 0.5, 0.99]
    assert (fit.quantile(levels, "x2") == grid.sum(axis=0).cumsum().searchsorted(levels)).all()

    assert fit.modes().index[0] == np.unravel_index(grid.argmax(), grid.shape)
    region = fit.hdr(0.8)["estimate"]
    assert_allclose(region, np.sort(grid.ravel())[::-1][: len(region)])
    assert region.iloc[:-1].sum() < 0.8 <= region.sum()

    drawn = fit.sample(100_000, rng=1)
    shares = np.bincount(drawn @ [70, 1], minlength=70**2) / len(drawn)
    assert (np.abs(shares - grid.ravel()) < 5 * np.sqrt(grid.ravel() / len(drawn)) + 3e-5).all()


def test_draws_differ_from_call_to_call_and_repeat_from_fit_to_fit():
    fit = fit_pmf(COUNTS)
    first = fit.sample(20)
    assert (first != fit.sample(20)).any()
    assert (first == fit_pmf(COUNTS).sample(20)).all()


def test_modes_are_the_peaks_and_not_the_flat_tail():
    rng = np.random.default_rng(0)
    assert len(fit_pmf(rng.poisson(30, 12)).modes()) <= 2
    modes = fit_pmf(rng.poisson([3.5, 40.5] * 3000)).modes().index
    assert modes[0] == 3 and all(abs(mode - 40) <= 3 for mode in modes[1:]) and len(modes) > 1


@every_selector
def test_the_form_and_order_of_the_rows_do_not_matter(selector):
    expected = fit_pmf(COUNTS, selector=selector).pmf(BOX)
    cells, frequencies = np.unique(COUNTS, axis=0, return_counts=True)
    fits = [
        fit_pmf(rows, selector=selector)
        for rows in (COUNTS[::-1].tolist(), COUNTS * 1.0, pd.DataFrame(COUNTS, dtype="UInt8"))
    ]
    fits.append(fit_pmf([*cells, [50, 50]], None, selector, frequencies=[*frequencies, 0]))
    for fit in fits:
        assert fit.n == 150
        assert_allclose(fit.pmf(BOX), expected, rtol=1e-12)


@every_selector
def test_categories_do_not_depend_on_their_codes(selector):
    other = (COUNTS[:, 0] > 3 + GROUP).astype(int)
    codings = [
        ([0, 1, 2], [0, 1]),
        ([1000, 0, -7.5], [1000, 0]),
        (["z", "é", "a"], ["yes", "no"]),
        (pd.Categorical(["b", "c", "a"]), [True, False]),
    ]
    results = []
    for first, second in codings:
        rows = pd.DataFrame({"u": pd.Series(first)[GROUP].array, "v": np.array(second)[other]})
        fit = fit_pmf(rows, "dirdu", selector)
        results.append(fit.pmf([[u, v] for u in first for v in second]))
    assert_allclose(results, [results[0]] * 4, rtol=1e-9)
    assert results[0].sum() == pytest.approx(1)


@every_selector
def test_mixed_columns_get_a_kernel_each(selector):
    fit = fit_pmf(MIXED, selector=selector)
    assert [kernel.name for kernel in fit.kernels] == ["dirdu", "binomial"]
    assert fit.levels == {"site": ("a", "b", "c")}
    table = fit.table()
    assert table.attrs["complete"] and table["count"].sum() == 150
    assert table["estimate"].sum() == pytest.approx(1, abs=1e-3)
    assert fit.pmf(["a", 5]) == pytest.approx(table["estimate"]["a", 5])
    assert fit.pmf(["c", 1]) > 3 * fit.pmf(["a", 1]) and fit.pmf(["c", 7]) < fit.pmf(["a", 7])
    assert_allclose(fit.pmf(MIXED[["nests", "site"]]), fit.pmf(MIXED.to_numpy()))
    assert_allclose(fit.pmf([["?", 1], ["a", -1], ["a", 1.5], [None, 1]]), [0, 0, 0, np.nan])
    assert set(fit.sample(500)[:, 0]) == {"a", "b", "c"}
    with pytest.raises(InputError, match="'site' holds categories"):
        fit.cdf(["a", 1])


@every_selector
def test_declared_levels(selector):
    with pytest.raises(InputError, match="one level 'yes'; declare"):
        fit_pmf(["yes"] * 9, selector=selector)
    declared = fit_pmf(["yes"] * 9, selector=selector, levels={"x1": ["yes", "no"]})
    categorical = fit_pmf(pd.Categorical(["yes"] * 9, ["yes", "no"]), selector=selector)
    assert declared.table().index.tolist() == ["yes", "no"]
    assert_allclose(declared.pmf(["yes", "no"]), categorical.pmf(["yes", "no"]))
    assert declared.pmf("yes") > 0.9


def test_dirdu_levels_as_a_number():
    fit = fit_pmf([0, 0, 0, 5], DirDU(levels=10**9 + 1), bandwidth=0.2)
    assert_allclose(fit.pmf([0, 7, 10**9, 10**9 + 1]), [0.6 + 0.05e-9, 0.2e-9, 0.2e-9, 0])
    assert fit.quantile(0.9) == pytest.approx(5e8, rel=1e-6)


def test_rows_with_a_missing_value_are_dropped_and_counted():
    holes = pd.DataFrame({"site": [None, "a"], "nests": [3, np.nan]})
    fit = fit_pmf(pd.concat([holes, MIXED]))
    assert (fit.n, fit.dropped) == (150, 2) and "2" in fit.notes[0]
    assert_allclose(fit.pmf(MIXED), fit_pmf(MIXED).pmf(MIXED))


@every_selector
@pytest.mark.parametrize("outlier", [4000, 10**9, 10**15])
def test_a_far_count_hardly_moves_the_rest(selector, outlier):
    clean, fit = (fit_pmf([*COUNTS, *more], selector=selector) for more in ([], [[outlier, 4]]))
    assert np.abs(fit.pmf(BOX) - clean.pmf(BOX)).sum() < 0.06
    assert fit.pmf([outlier, 4]) > 0
    assert fit.quantile(0.999, "x1") > 1000


@every_selector
def test_the_table_of_a_huge_grid_keeps_to_the_observed_cells(selector):
    rows = np.random.default_rng(0).poisson(3, (60, 10))
    fit = fit_pmf(rows, selector=selector)
    table = fit.table()
    assert not table.attrs["complete"] and set(table.index) == set(map(tuple, rows))
    assert fit.marginal("x3", "x7")["estimate"].sum() == pytest.approx(1, abs=1e-3)
    with pytest.raises(InputError, match="fewer columns"):
        fit.hdr(0.5)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ([1, 2, -3], {}, "'x1': -3 is not a count"),
        ([[1, 1], [2, 2.5], [3, 3]], {"kernel": "binomial"}, "'x2': 2.5 is not a count"),
        ([1, 2, np.inf], {}, "inf is not a count"),
        ([1, 2, 10**30], {}, "is not a count"),
        (["1", "2", "many"], {"kernel": "binomial"}, "'many' is not a count"),
        ([1, 2], {}, "at least 3 complete rows, not 2"),
        ([], {}, "not 0"),
        (7, {}, "n values or an n × d table"),
        ([[1, 2], [3], [4, 5], [6, 7]], {}, "differ in length"),
        ([[1, 4], [2, 4], [3, 4]], {}, "'x2' is constant"),
        (np.eye(51), {}, "1 to 50 columns"),
        ([1, 2, 3], {"kernel": "binomal"}, "did you mean 'binomial'"),
        ([1, 2, 3], {"kernel": ["binomial"] * 2}, "one kernel"),
        ([1, 2, 3], {"selector": "mh"}, "unknown selector"),
        ([1, 2, 3], {"bandwidth": 1.5}, "from 0 to 1, not 1.5"),
        ([1, 2, 3], {"bandwidth": np.nan}, "not nan"),
        ([1, 2, 3], {"bandwidth": (0.1, 0.2)}, "one bandwidth"),
        ([1, 2, 3], {"bandwidth": 0.1, "selector": "lscv"}, "not both"),
        ([1, 2, 3], {"frequencies": [1, 2]}, "one frequency for each"),
        ([1, 2, 3], {"frequencies": [1, 0.5, 4]}, "not 0.5"),
        ([1, 2, 3], {"kernel": DirDU(levels=3)}, "3 is not among"),
        (["a", "b", "c"], {"levels": ["a", "b"]}, "'c' is not among its declared levels"),
        (["a", "b", "c"], {"levels": {"x": ["a"]}}, "unknown column 'x'"),
        (["a", "b", "a"], {"levels": ["a", "b", "a"]}, "twice"),
    ],
)
def test_bad_input_gets_a_message_that_names_the_cause(rows, options, message):
    with pytest.raises(InputError, match=message):
        fit_pmf(rows, **options)


def test_frequencies_whose_labels_disagree_with_the_rows_are_refused():
    rows, counts = pd.Series([0, 1, 2], list("abc")), pd.Series([50, 9, 1], list("abc"))
    for given in (rows, rows.to_frame(), {"x": rows}):
        for labelled in (counts[::-1], counts.set_axis(list("bcd"))):
            with pytest.raises(InputError, match="index in different orders"):
                fit_pmf(given, frequencies=labelled)
        assert fit_pmf(given, frequencies=counts).table()["count"][0] == 50
    assert fit_pmf(counts[::-1].index, frequencies=counts[::-1]).table()["count"]["a"] == 50


def test_a_labelled_point_is_matched_by_name():
    fit = fit_pmf(COUNTS)
    point = pd.Series({"x2": 9, "note": "unused", "x1": 3})
    assert fit.pmf(point) == fit.pmf([3, 9]) != fit.pmf([9, 3])
    assert fit.cdf(point) == fit.cdf([3, 9])
    assert fit.pmf(pd.Series([3, 9])) == fit.pmf([3, 9])
    for partly in (pd.Series({"x2": 9, "X1": 3}), pd.DataFrame({"x2": [9], "X1": [3]})):
        with pytest.raises(InputError, match="each of x1, x2"):
            fit.pmf(partly)
