"""`kcde fit` with several x, categories, weights, lags, bands, plug-ins and a saved fit."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from kcde_cli import fit_conditional, fit_pmf, load
from kcde_cli.data.variable import Variable
from kcde_cli.errors import InputError
from kcde_cli.report.fit.places import read_place

PARTS = Path(__file__).parents[2] / "docs/example/parts.py"
RNG, N = np.random.default_rng(1), 120
TABLE = pd.DataFrame(
    {
        "age": RNG.integers(20, 60, N),
        "city": RNG.choice(["Paris, TX", "=b", "Rome"], N, p=[0.3, 0.2, 0.5]),
        "noise": RNG.normal(size=N).round(3),
        "w": RNG.uniform(0.5, 2, N).round(2),
    }
)
TABLE["pay"] = (TABLE["age"] / 4 + 5 * (TABLE["city"] == "Rome") + RNG.normal(size=N)).round(3)
A, H, B = 3, 0.1, 0.8
FIXED = ("--x", "age", "--x", "city", "--x", "noise", "--bandwidth", A, H, 1e6, B)


def weights(age, city):
    raw = norm.pdf(TABLE["age"], age, A) * np.where(TABLE["city"] == city, 1 - H, H / 2)
    return raw / raw.sum()


@pytest.fixture
def fit(kcde):
    TABLE.to_csv("data.csv", index=False)

    def run(*options, status=0):
        result = kcde("fit", "--y", "pay", *options, "data.csv", status=status)
        if status:
            return result.stderr
        return json.loads(result.stdout) if "--json" in options else " ".join(result.stdout.split())

    return run


def test_json_has_the_literal_product_estimator_at_the_given_and_the_held_values(fit):
    at = ["--at", "city=Paris, TX,AGE=40", "--at", "age=25"]
    summary = fit(*FIXED, *at, "--exceed", 12, "--density", 10, "--json")
    assert (summary["x"], summary["a"], summary["b"]) == (["age", "city", "noise"], [A, H, 1e6], B)
    assert [row["held"] for row in summary["at"]] == [["noise"], ["city", "noise"]]
    for row, (age, city) in zip(summary["at"], [(40, "Paris, TX"), (25, "Rome")], strict=True):
        assert row["x"] == {
            "age": age,
            "city": city,
            "noise": TABLE["noise"].quantile(0.5, "lower"),
        }
        shares = weights(age, city)
        assert row["mean"] == pytest.approx(shares @ TABLE["pay"], rel=1e-5)
        assert row["exceed"]["12"] == pytest.approx(shares @ norm.sf(12, TABLE["pay"], B), rel=1e-4)
        assert row["density"]["10"] == pytest.approx(shares @ norm.pdf(10, TABLE["pay"], B), 1e-4)
    described = [(one["kind"], one["smoothed_away"]) for one in summary["columns"]]
    assert described == [("number", False), ("category", False), ("number", True)]


def test_the_text_lists_the_columns_and_varies_those_that_matter(fit):
    text = fit(*FIXED)
    assert "city category (3) Rome 0.1 " in text
    assert text.count("smoothed away") == 1
    age = TABLE["age"].quantile(0.5, "lower")
    assert f"city=Paris, TX {weights(age, 'Paris, TX') @ TABLE['pay']:.2f} " in text
    assert ("age=" in text, "noise=" in text, "*" in text) == (True, False, False)
    far = fit(*FIXED, "--at", "age=90")
    assert ("age=90* " in far, "held at city = Rome, noise = " in far) == (True, True)


def test_a_lone_category_gets_a_row_for_each_level_with_its_weighted_mean(fit):
    rows = fit("--x", "city", "--weights", "w", "--bandwidth", 1e-9, B, "--json")["at"]
    means = {k: np.average(own["pay"], weights=own["w"]) for k, own in TABLE.groupby("city")}
    assert {row["x"]: row["mean"] for row in rows} == pytest.approx(means, rel=1e-6)


def test_the_grid_follows_one_column_and_keeps_labels_text(fit):
    fit(*FIXED, "--grid", "g.csv", "--grid-size", 3, 20, "--along", "age", "--at", "city==b")
    grid = pd.read_csv("g.csv")
    assert (list(grid), len(grid)) == (["age", "city", "noise", "pay", "density", "cdf"], 60)
    assert (set(grid["city"]), grid["age"].nunique()) == ({"'=b"}, 3)
    literal = [weights(r.age, "=b") @ norm.pdf(r.pay, TABLE["pay"], B) for r in grid.itertuples()]
    assert grid["density"].tolist() == pytest.approx(literal, abs=1e-5)


@pytest.mark.parametrize(
    ("text", "given"),
    [
        ("a=1.5", {0: 1.5}),
        (" A = 2 , b,c=d=x,a=1", {0: 2, 1: 1}),
        ("b,c=d=x,a=3", {1: 0, 0: 3}),
        ("t=1970-01-03,b,c=d=x", {2: 2, 1: 0}),
        ("a=1,a=2", "twice"),
        ("a=1,5", "'5' is no such pair"),
        ("aa=1", "did you mean 'a'"),
        ("b,c=d=y", "unknown level"),
        ("t=2020", "ISO dates"),
        ("", "COL=VALUE"),
    ],
)
def test_names_and_labels_may_hold_commas_and_equals_signs(text, given):
    xs = [Variable("a"), Variable("b,c=d", "category", ("x", "x,a=1")), Variable("t", "date")]
    if isinstance(given, dict):
        assert read_place(text, xs, False).given == given
    else:
        with pytest.raises(InputError, match=given):
            read_place(text, xs, False)


@pytest.mark.parametrize(("step", "then"), [("B", "2021-01-04"), ("MS", "2021-02-01")])
def test_a_series_gets_the_forecast_of_its_next_value(kcde, step, then):
    days = pd.date_range(end="2021-01-01", periods=N, freq=step)  # a Friday
    series = pd.DataFrame({"day": days, "y": TABLE["pay"]})
    series.sample(frac=1, random_state=0).to_csv("series.csv", index=False)
    command = ("fit", "series.csv", "--y", "y", "--time", "day", "--lag", 2, "--json")
    row, y = json.loads(kcde(*command, "--bandwidth", 2, 1).stdout)["at"][-1], series["y"].values
    assert (row["next"], row["x"]) == (True, y[-2])
    assert row["mean"] == pytest.approx(np.average(y[2:], weights=norm.pdf(y[:-2], y[-2], 2)))
    dated = kcde(*command, "--x", "day", "--bandwidth", 50, 2, 1, "--at", "next").stdout
    assert [row["x"] for row in json.loads(dated)["at"]] == [{"day": then, "y_lag2": y[-2]}]


def test_bands_are_those_of_the_python_api_in_every_output(fit):
    options = ["--x", "age", "--bandwidth", A, B, "--at", 40, "--exceed", 12, "--confidence", 0.9]
    [row] = fit(*options, "--json", "--grid", "g.csv", "--grid-size", 2, 9)["at"]
    same = fit_conditional(TABLE["age"], TABLE["pay"], bandwidth=(A, B))
    bands, grid = row["bands"], pd.read_csv("g.csv")
    assert bands["mean"] == pytest.approx(same.bands("mean", 40, level=0.9))
    assert bands["quantiles"]["0.75"] == pytest.approx(same.bands("quantile", 0.75, 40, level=0.9))
    low, high = same.bands("sf", 12, 40, level=0.9)
    assert f"40 {row['exceed']['12']:.3f} low {low:.3f} high {high:.3f}" in fit(*options)
    low, high = same.bands("pdf", grid["pay"], 40, level=0.9)
    assert grid[["density_low", "density_high"]].values == pytest.approx(np.c_[low, high])


def test_a_saved_fit_gives_the_printed_numbers(fit, kcde):
    result = kcde("fit", "data.csv", "--y", "pay", *FIXED, "--json", "--save", "pay.kcde")
    row = json.loads(result.stdout)["at"][1]
    assert load("pay.kcde").mean(row["x"]) == pytest.approx(row["mean"])
    assert "holds the fitted rows" in result.stderr
    assert "is the data file" in fit(*FIXED, "--save", "data.csv", status=2)


def test_a_mass_function_is_saved_and_has_intervals(fit, kcde):
    command = ("pmf", "data.csv", "--column", "city", "--bands")
    cells = json.loads(kcde(*command, "--json", "--save", "city.kcde").stdout)["cells"]
    table = fit_pmf(TABLE["city"]).table(level=0.95)
    assert [cell["low"] for cell in cells] == pytest.approx(table["low"].tolist())
    assert load("city.kcde").pmf("Rome") == pytest.approx(table["estimate"]["Rome"])
    assert f"{table['high']['Rome']:.4f}" in kcde(*command, "--plot", "city.svg").stdout


def test_a_plug_in_gives_its_kernel_and_its_selector(fit):
    own = ["--x", "age", "--kernel", "tricube", "--selector", "scott", "-o", "factor=2", "--json"]
    summary = fit(*own, "--plugin", PARTS)
    expected = 2 * N ** (-1 / 6) * TABLE["age"].std(ddof=0) / np.sqrt(35 / 243)
    assert (summary["kernel"], summary["a"]) == ("tricube", pytest.approx(expected))
    Path("broken.py").write_text(PARTS.read_text("utf-8").replace("data.n ", "(1 / 0) "), "utf-8")
    assert "by zero (broken.py, line" in fit(*own, "--plugin", "broken.py", status=2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--figure", "regions"], "add --plot FILE"),
        (["--y-scale", "log"], "--y-scale is for a plot"),
        (["--figure", "centile", "--plot", "a.png"], "did you mean 'centiles'"),
        (["--figure", "traces", "--plot", "a.png"], "only the selector mh"),
        (["--by", "town", "--plot", "a.png"], "unknown x column 'town'"),
        (["--at", "40"], "COL=VALUE"),
    ],
)
def test_a_wish_that_cannot_be_met_writes_nothing(fit, options, message):
    assert message in fit(*FIXED, *options, "--grid", "g.csv", status=2)
    assert [path.name for path in Path().iterdir()] == ["data.csv"]


def test_each_figure_may_have_a_file_of_its_own(fit):
    kinds = ["--figure", "mean", "--figure", "effects"]
    fit(*FIXED, *kinds, "--at", "city=Rome", "--plot", "{kind}.svg", "--y-label", "Pay ($)")
    assert ["Pay ($)" in Path(f"{kind}.svg").read_text() for kind in kinds[1::2]] == [True, False]
