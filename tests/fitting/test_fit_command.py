"""`kcde fit` from the file to what it prints and writes."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr
from scipy.stats import gamma

from kcde_cli import MH, fit_conditional

SAMPLE = Path(__file__).parents[1] / "data/model35_n100.csv"
X, Y = np.loadtxt(SAMPLE, delimiter=",", skiprows=1).T
FIT = ("fit", SAMPLE, "--x", "x", "--y", "y")
PIPED = ("fit", "-", "--x", "x", "--y", "y")
A, B = 0.8, 6.5
FIXED = ("--bandwidth", A, B)


def weights(x):
    raw = np.exp(-0.5 * ((x - X) / A) ** 2)
    return raw / raw.sum()


def cdf(y, x):
    return ndtr((np.asarray(y)[..., None] - Y) / B) @ weights(x)


def pdf(y, x):
    return np.exp(-0.5 * ((np.asarray(y)[..., None] - Y) / B) ** 2) @ weights(x) / B / 2.50662827


def test_a_given_bandwidth_takes_a_kernel_for_y(kcde):
    summary = json.loads(kcde(*FIT, *FIXED, "-o", "y_kernel=gamma", "--at", 7, "--json").stdout)
    scale, ys = B**2 / Y.mean(), np.linspace(0, 200, 401)
    heights = gamma.pdf(Y, ys[:, None] / scale + 1, scale=scale) @ weights(7)
    assert summary["at"][0]["mean"] == pytest.approx(np.average(ys, weights=heights))


def test_json_has_the_literal_estimators_values(kcde):
    summary = json.loads(kcde(*FIT, *FIXED, "--at", 7, "--at", 13, "--level", 0.9, "--json").stdout)
    assert (summary["n"], summary["a"], summary["b"]) == (100, A, B)
    assert [row["x"] for row in summary["at"]] == [7, 13]
    for row in summary["at"]:
        x, ys = row["x"], np.linspace(0, 130, 13001)
        assert row["mean"] == pytest.approx(weights(x) @ Y)
        assert cdf(list(row["quantiles"].values()), x) == pytest.approx(
            [0.05, 0.25, 0.5, 0.75, 0.95]
        )
        assert row["modes"][0] == pytest.approx(ys[pdf(ys, x).argmax()], abs=0.02)
        masses = {level: np.diff(cdf(region, x)).sum() for level, region in row["hdr"].items()}
        assert masses == pytest.approx({"0.5": 0.5, "0.9": 0.9}, abs=1e-3)


def test_the_text_has_the_same_figures(kcde):
    text = " ".join(kcde(*FIT, *FIXED, "--at", 10).stdout.split())
    assert "100 rows" in text
    assert "a = 0.8 for x, b = 6.5 for y" in text
    assert f"10 {weights(10) @ Y:.1f} " in text


def test_the_default_is_that_of_the_python_api_at_x_values_across_the_data(kcde):
    summary = json.loads(kcde(*FIT, "--json").stdout)
    assert (summary["a"], summary["b"]) == pytest.approx(fit_conditional(X, Y).bandwidth)
    shares = [(row["x"] > X).mean() for row in summary["at"]]
    assert shares == pytest.approx([0.03, 0.25, 0.5, 0.75, 0.97], abs=0.04)


def test_options_and_the_seed_reach_the_selector(kcde):
    options = ["--selector", "mh", "-o", "iterations=2000", "-o", "common=true", "--seed", 5]
    summary = json.loads(kcde(*FIT, *options, "--json").stdout)
    expected = fit_conditional(X, Y, selector=MH(iterations=2000, common=True), rng=5)
    assert summary["a"] == summary["b"] == pytest.approx(expected.bandwidth[0], rel=1e-9)
    assert summary["chain"]["chains"] * summary["chain"]["steps"] == 2000
    assert "credible interval" in kcde(*FIT, *options).stdout


def test_a_french_file_with_a_hole_gives_the_clean_result(kcde):
    french = ("Été\n" + SAMPLE.read_text() + "3,\n").replace(",", ";").replace(".", ",")
    result = kcde(*PIPED, "--selector", "lscv", stdin=french.encode("cp1252"))
    assert result.stdout == kcde(*FIT, "--selector", "lscv").stdout
    assert "missing" in result.stderr


def test_an_x_without_data_is_marked_and_has_no_numbers(kcde):
    options = [*FIXED, "--kernel", "biweight", "--at", 10, "--at", 100]
    inside, outside = json.loads(kcde(*FIT, *options, "--json").stdout)["at"]
    assert inside["caveat"] is None
    assert (outside["mean"], outside["modes"], outside["hdr"]["0.95"]) == (None, [], [])
    result = kcde(*FIT, *options)
    assert "100*" in result.stdout
    assert outside["caveat"] in result.stderr


def test_the_grid_holds_whole_densities_under_plain_names(kcde):
    content = SAMPLE.read_text().replace("x,y", "=x,@y")
    names = ["--x", "=x", "--y", "@y"]
    kcde("fit", "-", *names, *FIXED, "--grid", "grid.csv", "--grid-size", 4, 150, stdin=content)
    grid = pd.read_csv("grid.csv")
    assert (list(grid), len(grid)) == (["'=x", "'@y", "density", "cdf"], 600)
    for x, rows in grid.groupby("'=x"):
        assert rows["density"].to_numpy() == pytest.approx(pdf(rows["'@y"], x), abs=1e-7)
        assert rows["cdf"].to_numpy() == pytest.approx(cdf(rows["'@y"], x), abs=1e-6)
        assert np.trapezoid(rows["density"], rows["'@y"]) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize(
    ("name", "start"), [("a.PNG", b"\x89PNG"), ("a.pdf", b"%PDF"), ("a.svg", b"<?xml")]
)
def test_the_plot_has_the_format_of_its_name(kcde, name, start):
    kcde(*FIT, *FIXED, "--plot", name)
    assert Path(name).read_bytes().startswith(start)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--plot", "a.jpg"], ".png, .pdf or .svg"),
        (["--grid", "absent/grid.csv"], "no folder"),
        (["--grid", "."], "is a directory"),
        (["--plot", "a.png", "--grid", "a.png"], "both"),
        (["--selector", "lscw"], "did you mean 'lscv'"),
        (["--selector", "?"], "rule-uniform\n"),  # and no oracle after it
        (["--kernel", "gausian"], "did you mean 'gaussian'"),
        (["--selector", "mh", "-o", "iteration=5"], "did you mean 'iterations'"),
        (["--selector", "mh", "-o", "iterations=many"], "iterations: "),
        (["--selector", "mh", "-o", "iterations"], "NAME=VALUE"),
        (["--selector", "mh", *FIXED], "nothing to select"),
        (["-o", "common=true", *FIXED], "nothing to select"),
        (["-o", "y_kernel=gama", *FIXED], "did you mean 'gamma'"),
        (["--exceed", "nan"], "finite"),
        (["--bounds", "0", "many"], "two numbers"),
        (["--y-type", "binary"], "continuous"),
        (["--y", "z"], "--y takes one column, not 'y' and 'z'"),
        (["--x", "z", *FIXED], "takes 3 numbers"),
        (["--bandwidth", "1,2"], "with spaces between them"),
        (["--lag", 1, "--lag", 1], "--lag 1 is given twice"),
        (["--ordered", "x=a"], "two levels or more"),
        (["--plugin", "absent.py"], "no Python file"),
        (["--separator", ";;"], "one character"),
    ],
)
def test_bad_options_are_refused_before_the_file_is_read(kcde, options, message):
    assert message in kcde("fit", "absent.csv", "--x", "x", "--y", "y", *options, status=2).stderr


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("x,y\n1,5\n2,5\n3,5\n4,5\n", [], "constant"),
        ("x,y\n1,5\n2,6\n", [], "3"),
        ("x,y\n1,5\n2,6\n3,8\n", ["--at", "nan"], "finite numbers, not 'nan'"),
        ("x,y\n1,5\n2,6\n3,8\n", ["--at", "2020-01-31"], "finite numbers"),
        ("x,y\n2020-01-31,5\n2020-02-03,6\n2020-02-09,8\n", ["--at", "2020"], "ISO dates"),
        ("x,y\n1,5\n2,6\n3,8\n", ["--bounds", "-1", "7"], "8 at line 4"),
        ("x,y\n1,5\n2,6\n3,8\n", ["--bounds", "9", "1"], "lower bound"),
        ("x,y\n1,5\n2,6.5\n3,8\n", ["--y-type", "count"], "6.5 at line 3"),
        ("x,y\n1,a\n2,b\n3,a\n", ["--exceed", "1"], "holds labels"),
        ("x,y\n1,a\n2,b\n3,a\n", ["--y-type", "count"], "line 2"),
        ("x,y\n1,$5\n2,$6\n3,$8\n", [], "plain numbers"),
        ("x,y\n1,?\n2,?\n3,8\n4,?\n5,?\n", [], "'?' is not a number"),
        ("x,y\n1,5\n2,6\n3,8\n", ["--selector", "grid-aise"], "grid-aise"),
        ("x,y\n1,5\n2,6\n3,8\n", ["--bandwidth", 0, 1], "bandwidth"),
    ],
)
def test_what_cannot_be_fitted_gets_one_line(kcde, content, options, message):
    [line] = kcde(*PIPED, *options, stdin=content, status=2).stderr.splitlines()
    assert message in line


def test_the_data_file_is_never_an_output(kcde):
    data = Path("data.csv")
    data.write_bytes(SAMPLE.read_bytes())
    Path("link.csv").hardlink_to(data)
    assert "is the data file" in kcde("fit", data, *FIT[2:], "--grid", "link.csv", status=2).stderr
    with data.open("rb") as redirected:
        command = [sys.executable, "-m", "kcde_cli", *PIPED, "--grid", data]
        done = subprocess.run(command, stdin=redirected, capture_output=True, check=False)
    assert done.returncode == 2
    assert data.read_bytes() == SAMPLE.read_bytes()
