"""`kcde predict` adds what the fit's methods give, and loses nothing of the user's."""

import csv
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from kcde_cli import fit_conditional
from tests import own_kernels
from tests.saving.fixtures import SEVERAL, WIDTHS, T, fitted

pytestmark = pytest.mark.filterwarnings("ignore::kcde_cli.errors.EstimateWarning")


@pytest.fixture
def predict(kcde):
    """Saves a fit and a text or a table, and runs the command on them."""

    def run(fit, rows, *options, status=0):
        fit.save("fit.kcde")
        text = rows if isinstance(rows, str) else rows.to_csv(index=False)
        Path("new.csv").write_text(text, encoding="utf-8")
        return kcde("predict", "fit.kcde", "new.csv", *options, status=status)

    return run


def read(result):
    return pd.read_csv(io.StringIO(result.stdout))


def line():
    """At x = 0, 1 and 2, y is normal with the mean 10 x and the sd 1."""
    return fit_conditional([0, 1, 2], [0, 10, 20], bandwidth=(0.01, 1))


def test_the_columns_are_those_of_a_known_law(predict):
    found = read(predict(line(), "x,y\n2,21\n0,-0.5\n1,\n", "--quantile", 0.9, "--exceed", 11))
    assert list(found) == ["x", "y", "mean", "q0.9", "p_above_11", "density", "cdf", "caveat"]
    law, y = stats.norm([20, 0, 10]), [21, -0.5, np.nan]
    wanted = [law.mean(), law.ppf(0.9), law.sf(11), law.pdf(y), law.cdf(y)]
    np.testing.assert_allclose(found.iloc[:, 2:7].T, wanted, atol=1e-7)


@pytest.mark.parametrize("name", ["auto-atom", "several-bounded", "lscv-bounded"])
def test_they_are_what_the_methods_give(predict, name):
    fit, rows = fitted(name), T[:15].sample(frac=1, random_state=1)
    found, y = read(predict(fit, rows, "--exceed", 0.3)), rows[fit.data.variables[-1].name]
    wanted = {"mean": fit.mean(rows), "p_above_0.3": fit.sf(0.3, rows), "cdf": fit.cdf(y, rows)}
    wanted |= {f"q{p}": fit.quantile(p, rows) for p in (0.05, 0.5, 0.95)}
    wanted |= {f"p_{atom:g}": fit.pmf(atom, rows) for atom in fit.atoms}
    for column, values in (wanted | {"density": fit.pdf(y, rows)}).items():
        np.testing.assert_allclose(found[column], values, 1e-9, 1e-12, err_msg=column)


def test_other_columns_stay_as_written_and_the_output_has_the_files_dialect(predict):
    text = 'id;X;note\n007;1,0;"a;b"\n1e3;2;-\n;;NA\n'
    rows = list(
        csv.reader(io.StringIO(predict(line(), text, "--exceed", 10).stdout), delimiter=";")
    )
    assert [row[:3] for row in rows] == list(csv.reader(io.StringIO(text), delimiter=";"))
    assert rows[1][-2] == "0,5"
    assert rows[3][3:] == [*[""] * 5, "there is no prediction, as x is missing"]


def test_spaces_between_cells_become_tabs(predict):
    assert predict(line(), "x id\n1.0 a\n").stdout.splitlines()[1].startswith("1.0\ta\t10\t")


def test_no_added_column_takes_the_name_of_one_of_the_users(predict):
    first = predict(line(), "x,Mean\n1,mine\n2,too\n")
    twice = read(predict(line(), first.stdout))
    assert "end in _2" in first.stderr
    assert twice["Mean"].tolist() == ["mine", "too"]
    assert twice["mean_2"].tolist() == twice["mean_3"].tolist() == [10, 20]


def test_text_does_not_become_a_formula(predict):
    cells = ["=1+1", "@SUM(A1)", "-cmd()", "-3", "-1e5", "+33 1 23"]
    result = predict(line(), pd.DataFrame({"x": 1, "note": cells}))
    assert read(result)["note"].tolist() == [*(f"'{cell}" for cell in cells[:3]), *cells[3:]]
    assert "formulas: 3" in result.stderr


def test_doubtful_rows_are_marked(predict):
    fit = fit_conditional(T[SEVERAL], T["y"], bandwidth=WIDTHS)
    rows = T[:4].assign(x=[T["x"][0], 9, 0.5, None], site=[T["site"][0], "wood", "moor", "wood"])
    result = predict(fit, rows)
    found = read(result)
    assert found["mean"].notna().all()
    assert found["caveat"].isna().tolist() == [True, False, False, False]
    for caveat, word in zip(found["caveat"][1:], ["extrapolation", "moor", "missing"], strict=True):
        assert word in caveat
    assert "rows with a caveat: 3. The first is on line 3" in result.stderr
    assert "'grade'" in predict(fit, rows.drop(columns="grade"), status=2).stderr


def test_a_compact_kernel_gives_nothing_in_a_gap(predict):
    fit = fit_conditional([0, 1, 9], [0, 10, 20], "uniform", bandwidth=(0.5, 1))
    found = read(predict(fit, "x\n5\n9\n"))
    np.testing.assert_equal(found["mean"].to_numpy(), [np.nan, 20])
    assert "undefined" in found["caveat"][0]


def test_a_categorical_y_gets_the_probability_of_each_level(predict):
    fit, rows = fitted("labels"), T[:3].assign(sky=["wet", "dry", "snow"])
    found = read(predict(fit, rows))
    wet = fit.pmf("wet", rows)
    np.testing.assert_allclose(found[["p_wet", "p_dry"]].T, [wet, 1 - wet])
    np.testing.assert_allclose(found["density"], [wet[0], 1 - wet[1], np.nan])
    assert "level of column 'sky'" in found["caveat"][2]
    assert "holds labels" in predict(fit, rows, "--quantile", 0.5, status=2).stderr


def test_a_mass_function_gives_each_rows_probability(predict):
    fit = fitted("pmf-auto")
    found = read(predict(fit, "site,count\nwood,2\nmoor,2\nwood,\nwood,1.5\n"))
    np.testing.assert_allclose(found["probability"], [fit.pmf([2, "wood"]), 0, np.nan, 0])
    assert found["caveat"].isna().tolist() == [True, False, False, False]
    assert "mass function" in predict(fit, "count\n1\n", "--exceed", 1, status=2).stderr


def test_lags_come_from_the_new_file_in_the_order_of_time(predict):
    fit = fitted("series")
    text = "day,y\n2025-01-04,\n2025-01-02,2.5\n2025-01-03,3\n2025-01-09,2\n"
    found = read(predict(fit, text))
    assert found["mean"][0] == pytest.approx(fit.mean({"y_lag1": 3, "y_lag2": 2.5}))
    assert found["mean"].isna().tolist() == [False, True, False, True]
    assert "'y_lag2' is missing" in found["caveat"][2]
    assert "must hold the earlier values" in found["caveat"][1]
    assert "to forecast" in predict(fit, "day,y\n2025-01-02,2.5\n").stderr


def test_a_kernel_of_the_users_own_comes_from_its_plugin(predict):
    fit = fitted("own-kernel")
    assert "--plugin" in predict(fit, "x\n0.5\n", status=2).stderr
    found = read(predict(fit, "x\n0.5\n", "--plugin", own_kernels.__file__))
    assert found["q0.5"][0] == pytest.approx(fit.quantile(0.5, 0.5))


@pytest.mark.parametrize("name", ["new.csv", "fit.kcde", "parts.py", "link"])
def test_the_output_never_replaces_an_input(predict, name):
    Path("parts.py").write_bytes(Path(own_kernels.__file__).read_bytes())
    printed = predict(line(), "x\n1\n").stdout
    Path("link").hardlink_to("parts.py")
    before = Path(name).read_bytes()
    result = predict(line(), "x\n1\n", "--plugin", "parts.py", "--out", name, status=2)
    assert "another name" in result.stderr
    assert Path(name).read_bytes() == before
    assert predict(line(), "x\n1\n", "--out", "out.csv").stdout == ""
    assert Path("out.csv").read_text(encoding="utf-8") == printed


def test_the_arguments_the_wrong_way_round_are_told(predict, kcde):
    predict(line(), "x\n1\n")
    assert "is not a fit" in kcde("predict", "new.csv", "fit.kcde", status=2).stderr
