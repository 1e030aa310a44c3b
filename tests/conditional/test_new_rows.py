"""What a fit on several columns takes, and what it says of rows unlike its own."""

import numpy as np
import pandas as pd
import pytest

import kcde_cli as kcde

RNG = np.random.default_rng(0)
AGE = RNG.uniform(20, 60, 300)
X = pd.DataFrame(
    {
        "age": AGE,
        "years": AGE - 20 + RNG.normal(0, 1, 300),
        "sex": RNG.choice(["f", "m"], 300),
        "grade": pd.Categorical(RNG.choice(["low", "high"], 300), ["low", "mid", "high"], True),
    }
)
Y = AGE / 10 + 3 * (X.sex == "m") + RNG.normal(size=300)
FIT = kcde.fit_conditional(X, Y, bandwidth=(3, 900, 0.01, 0.9, 0.4))
ROW = {"age": 40, "years": 20, "sex": "f", "grade": "low"}


def test_rows_may_be_tables_dicts_series_or_arrays():
    rows, expected = X[:3], FIT.mean(X[:3])
    for same in (rows.iloc[:, ::-1].assign(other=1), rows.to_dict("list"), rows.values.tolist()):
        assert FIT.mean(same) == pytest.approx(expected)
    assert FIT.mean(rows.iloc[1]) == FIT.mean(list(rows.iloc[1])) == pytest.approx(expected[1])
    assert FIT.quantile([[0.1], [0.9]], rows).shape == (2, 3)
    assert FIT.sample(rows, size=(4, 3)).shape == (4, 3)
    assert [len(FIT.hdr(0.9, rows)), FIT.hdr(0.9, ROW).shape[1]] == [3, 2]
    assert FIT.mean(ROW | {"age": [30, 50], "years": [10, 30]}) == pytest.approx([3, 5], abs=0.4)
    assert FIT.mean(rows[:0]).shape == (0,)


def test_a_row_with_integer_names_is_matched_by_name():
    x = X[["age", "years"]].set_axis([0, 1], axis=1)
    fit = kcde.fit_conditional(x, Y, bandwidth=(3, 9, 0.4))
    assert fit.mean(pd.Series({1: 20, 0: 40})) == fit.mean([40, 20])


def test_every_container_gives_the_same_fit():
    x = X[["age", "sex"]].assign(old=AGE > 50).convert_dtypes()
    x.loc[0, "age"] = x.loc[1, "old"] = pd.NA
    expected = kcde.fit_conditional(x, Y, bandwidth=(3, 0.1, 0.2, 0.4)).mean(x[2:5])
    forms = [x.astype(object), x.to_numpy(), x.to_dict("list"), x.to_dict("records")]
    for form in [*forms, x.to_records(index=False)]:
        fit = kcde.fit_conditional(form, Y, bandwidth=(3, 0.1, 0.2, 0.4))
        assert fit.n == 298 and fit.mean(x[2:5].to_dict("records")) == pytest.approx(expected)


def test_levels_that_never_go_together_are_marked():
    x = pd.DataFrame({"sex": X.sex, "pregnant": (X.sex == "f") & (AGE < 30)})
    fit = kcde.fit_conditional(x, Y, bandwidth=(0.1, 0.1, 0.4))
    woman, man = fit.caveats({"sex": ["f", "m"], "pregnant": True})
    assert woman is None and "no fitted row has such values together" in man


def test_it_says_which_columns_matter():
    assert FIT.smoothed_away == ("years", "grade")
    assert min(FIT.effects["age"], FIT.effects["sex"]) > 0.25 > 0.02 > FIT.effects["years"]
    assert FIT.typical["age"] == pytest.approx(np.median(AGE), abs=0.3)
    assert FIT.typical["sex"] == X.sex.mode()[0]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"sex": "x"}, "column 'sex' is 'x', which no fitted row has"),
        ({"grade": "mid"}, "column 'grade' is 'mid', which no fitted row has"),
        ({"age": pd.NA}, "column 'age' is missing"),
        ({"sex": None}, "column 'sex' is missing"),
        ({"age": 90}, "age = 90 is an extrapolation: the data run from 20"),
        ({"age": 22, "years": 38}, "no fitted row has such values together"),
    ],
)
def test_a_doubtful_row_is_marked(change, words):
    with pytest.warns(kcde.EstimateWarning, match=words):
        assert np.isfinite(FIT.mean(ROW | change))
    ordinary, doubtful = FIT.caveats(pd.DataFrame([ROW, ROW | change]))
    assert ordinary is None and words in doubtful


def test_an_unknown_value_leaves_its_column_out():
    without = kcde.fit_conditional(X.drop(columns="sex"), Y, bandwidth=(3, 900, 0.9, 0.4))
    with pytest.warns(kcde.EstimateWarning):
        assert FIT.cdf(5, ROW | {"sex": "x"}) == pytest.approx(without.cdf(5, ROW))
    assert np.isnan(FIT.mean(dict.fromkeys(ROW)))


def test_a_compact_kernel_is_undefined_beyond_its_reach():
    fit = kcde.fit_conditional(X, Y, "biweight", bandwidth=(3, 3, 0.1, 0.9, 1))
    with pytest.warns(kcde.EstimateWarning, match="undefined at this row"):
        assert np.isnan(fit.quantile(0.5, ROW | {"years": [20, 35]})).tolist() == [False, True]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: FIT.mean(X.rename(columns={"age": "Age"})), "no column 'age'.*mean 'Age'"),
        (lambda: FIT.mean([40, 20]), "needs 4 values"),
        (lambda: FIT.mean(ROW | {"age": "old"}), "'age' must hold real numbers"),
        (lambda: kcde.fit_conditional(X, Y, bandwidth=(1, 1)), "must be 5 numbers"),
        (lambda: kcde.fit_conditional(X, Y, bandwidth=(1, 1, 0.7, 1, 1)), "from 0 to 0.5"),
        (lambda: kcde.fit_conditional(X, Y, bandwidth=(1, np.inf, 0, 1, 1)), "must be finite"),
        (lambda: kcde.fit_conditional(X.assign(k=np.nan), Y, selector="mlcv"), "'k' is missing in"),
        (lambda: kcde.fit_conditional(X.assign(k=1), Y), "'k' is constant"),
        (lambda: kcde.fit_conditional(X[["age", "age"]], Y), "two columns named 'age'"),
        (lambda: kcde.fit_conditional(X.assign(k=X.index.map("id{}".format)), Y), "300 diff"),
        (lambda: kcde.fit_conditional(np.ones((5, 201)), range(5)), "1 to 200 x columns"),
        (lambda: kcde.fit_conditional(X, Y, selector=kcde.LSCV(common=True)), "a = b needs one x"),
        (lambda: kcde.fit_conditional(X, Y, selector="rule-uniform"), "use rule-normal"),
        (lambda: kcde.fit_conditional(X, Y, weights=-AGE), "a weight must be finite"),
        (lambda: kcde.fit_conditional(X, Y, weights=0 * AGE), "at least 3 complete rows"),
        (lambda: kcde.fit_conditional(X, Y, weights=X.age[::-1]), "index in different orders"),
    ],
)  # fmt: skip
def test_bad_input_is_named(call, words):
    with pytest.raises(kcde.InputError, match=words):
        call()
