"""How `kcde fit` shows atoms, bounds, counts, labels and dates, and how it writes its files."""

import errno
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

FILES = Path(__file__).parents[1] / "data/files"
FIT = ("fit", "data.csv", "--x", "x", "--y", "y")
RNG = np.random.default_rng(1)
X, NOISE, CHANCE = RNG.uniform(0.004, 0.996, 600), RNG.normal(size=600), RNG.random(600)
OUTPUTS = ("--grid", "grid.csv", "--plot", "plot.svg")


@pytest.fixture
def fit(kcde):
    """Fits a y, and gives the text with single spaces, or the JSON."""

    def run(y, *options, x=X):
        pd.DataFrame({"x": x, "y": y}).to_csv("data.csv", index=False)
        printed = kcde(*FIT, *options).stdout
        return json.loads(printed) if "--json" in options else " ".join(printed.split())

    return run


def test_an_atom_has_its_probability_in_every_output(fit):
    y = np.where(CHANCE < X, 0, 20 + NOISE)
    summary = fit(y, "--at", 0.3, "--exceed", 20, "--json", "--grid", "grid.csv")
    [row] = summary["at"]
    zero, above = row["pmf"]["0"], row["exceed"]["20"]
    assert (summary["atoms"], summary["bounds"], row["hdr"]["0.95"][0]) == ([0], [0, None], [0, 0])
    assert (zero, above) == pytest.approx((0.3, 0.35), abs=0.06)
    assert sum(term["share"] for term in summary["blend"]) == pytest.approx(1)

    grid = pd.read_csv("grid.csv")
    assert grid[grid["probability"] > 0][["y", "probability"]].values.tolist() == [
        [0, pytest.approx(zero)]
    ]
    assert np.trapezoid(grid["density"], grid["y"]) == pytest.approx(1 - zero, abs=0.01)

    text = fit(y, "--at", 0.3, "--exceed", 20)
    for part in ["P(y = 0) P(y > 20)", f"0.3 {zero:.3f} {above:.3f}", "{0} [", "y >= 0 (found"]:
        assert part in text
    assert summary["method"] in text
    assert "share" not in text


@pytest.mark.parametrize(
    ("given", "bounds", "words"),
    [
        (["-0.5", "inf"], [-0.5, None], "y >= -0.5 (as given)"),
        (["-inf", "1"], [None, 1], "y <= 1 (as given)"),
        (["none", "None"], [None, None], "Bounds: none"),
        (["-1e-1", "1", "--selector", "lscv"], [-0.1, 1], "-0.1 <= y <= 1"),
    ],
)
def test_given_bounds_are_used_and_stated(fit, given, bounds, words):
    summary = fit(CHANCE, "--bounds", *given, "--exceed", 1, "--json")
    assert summary["bounds"] == bounds
    assert (summary["at"][2]["exceed"]["1"] == 0) == (bounds[1] == 1)
    assert words in fit(CHANCE, "--bounds", *given)


@pytest.mark.parametrize("options", [[], ["--selector", "mlcv", "--y-type", "count"]])
def test_counts_give_a_mass_function_on_whole_numbers(fit, options):
    y = np.random.default_rng(2).poisson(1 + 4 * X)
    [row] = fit(y, *options, "--at", 0.5, "--json", *OUTPUTS)["at"]
    assert row["pmf"]["2"] == pytest.approx(4.5 * np.exp(-3), abs=0.04)
    assert all(isinstance(end, int) for end in row["hdr"]["0.95"][0])
    grid = pd.read_csv("grid.csv")
    assert grid["y"].dtype == np.int64
    assert grid["probability"].cumsum().to_numpy() == pytest.approx(grid["cdf"], abs=1e-3)
    text = fit(y, *options, "--at", 0.5)
    assert f"P(y = 2) {row['pmf']['2']:.3f}" in text
    assert " ".join(f"{q:.0f}" for q in row["quantiles"].values()) in text


def test_the_type_of_y_can_be_overruled(fit):
    y = np.random.default_rng(2).poisson(2, 600)
    assert fit(y, "--y-type", "continuous", "--json")["y_type"] == "continuous"
    summary = fit(y, "--y-type", "category", "--json")
    assert (summary["y_type"], summary["atoms"]) == ("category", np.unique(y).tolist())
    assert summary["at"][2]["mean"] == pytest.approx(2, abs=0.3)
    assert fit(y, "--labels", "y", "--json")["atoms"] == np.unique(y).astype(str).tolist()


def test_labels_give_their_probabilities_and_stay_text(fit):
    y = np.where(CHANCE < X, "=yes", "no")
    [row] = fit(y, "--at", 0.8, "--json", *OUTPUTS)["at"]
    assert row["pmf"] == pytest.approx({"=yes": 0.8, "no": 0.2}, abs=0.06)
    assert (row["mean"], row["quantiles"], row["modes"]) == (None, {}, ["=yes"])
    grid = pd.read_csv("grid.csv")
    assert (list(grid), list(grid["y"])) == (["x", "y", "probability"], ["'=yes", "no"])
    assert "{=yes} {=yes, no}" in fit(y, "--at", 0.8)


def test_digits_follow_the_scale_of_y_at_each_x(fit):
    y, at = np.exp(16 * X - 8 + NOISE), ["--at", 0.1, "--at", 0.9]
    words = fit(y, *at).partition("95%")[2].split()[7:21]
    exact = [
        [row["x"], row["mean"], *row["quantiles"].values()] for row in fit(y, *at, "--json")["at"]
    ]
    assert list(map(float, words)) == pytest.approx(np.ravel(exact), rel=0.05)
    assert not any("." in word for word in words[-3:])


def test_default_rows_are_inside_the_data_and_others_are_marked(fit):
    x = np.clip(X, 0.104, 0.896)  # which would round to 0.1 and 0.9
    assert "*" not in fit(NOISE, x=x)
    text = fit(NOISE, "--at", 0.1, "--at", 0.5, x=x)
    assert (text.count("0.1*"), text.count("0.5*"), text.count("* outside the data")) == (2, 0, 1)


def test_two_spellings_of_dates_give_one_fit_with_dates_in_and_out(kcde):
    iso = ("fit", FILES / "dates-iso.csv", "--x", "date", "--y", "temp")
    digits = ("fit", FILES / "dates-as-digits.csv", "--x", "YYYYMMDD", "--y", "temp")
    text = kcde(*iso).stdout
    assert text.split() == kcde(*digits).stdout.replace("YYYYMMDD", "date").split()
    assert "\n2020-06-30 " in text

    result = kcde(*iso, "--at", "2020-07-15", "--at", "2030-01-01T12:30", "--json")
    summer, later = json.loads(result.stdout)["at"]
    assert (summer["x"], summer["caveat"], later["x"]) == ("2020-07-15", None, "2030-01-01T12:30")
    assert summer["mean"] > 17
    assert "the data run from 2019-01-01" in result.stderr
    kcde(*iso, "--grid", "grid.csv")
    assert pd.read_csv("grid.csv")["date"].str.fullmatch(r"20\d\d-\d\d-\d\d").all()


def test_a_full_disk_keeps_both_old_files_and_prints_nothing(fit, kcde, monkeypatch):
    fit(NOISE, *OUTPUTS)
    before, room = {path: path.read_bytes() for path in Path().iterdir()}, [True]

    def fsync(_):
        if not room:
            raise OSError(errno.ENOSPC, "No space left on device")
        room.pop()

    monkeypatch.setattr(os, "fsync", fsync)
    result = kcde(*FIT, *OUTPUTS, "--at", 0.5, status=2)
    assert ("cannot write plot.svg: No space" in result.stderr, result.stdout) == (True, "")
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_the_grid_is_written_though_nobody_reads_the_summary(fit):
    fit(NOISE)
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "kcde_cli", *FIT, "--grid", "grid.csv", "--json"]
    subprocess.run(command, stdout=writer, check=False)
    os.close(writer)
    assert len(pd.read_csv("grid.csv")) == 50 * 200
