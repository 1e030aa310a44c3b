"""Columns of every kind are read as they were meant, for a fit and for new rows."""

import numpy as np
import pandas as pd
import pytest

from kcde_cli.data.reading.data_file import Dialect
from kcde_cli.data.reading.fit_columns import Roles, read_columns
from kcde_cli.data.reading.new_rows import read_new_rows
from kcde_cli.data.variable import Variable
from kcde_cli.errors import InputError

TABLE = """day;age;sex;zip;grade;w;y
31/01/2020;40,5;f;01;low;1;3,5
01/02/2020;NA;m;10;high;2,5;4
02/02/2020;38;;2;mid;0;6
03/02/2020;51;f;01;low;1;2
"""


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "data.csv").write_text(text, encoding="utf-8")
        return str(tmp_path / "data.csv")

    return save


@pytest.fixture
def column(saved):
    def read(cells, **roles):
        text = pd.DataFrame({"x": cells, "y": 1.5}).to_csv(index=False)
        return read_columns(saved(text), Roles("y", ["x"], **roles), Dialect()).x["x"]

    return read


def test_each_column_has_its_kind_and_every_row_is_kept(saved):
    order = {"Grade": ["low", "mid", "high", "top"]}
    roles = Roles("y", ["grade", "AGE", "day", "sex", "zip"], ["zip"], order, "w", "day")
    found = read_columns(saved(TABLE), roles, Dialect())
    x = found.x
    assert (list(x), list(x.index)) == (["grade", "age", "day", "sex", "zip"], [2, 3, 4, 5])
    assert (x["grade"].cat.codes.tolist(), x["grade"].cat.ordered) == ([0, 2, 1, 0], True)
    np.testing.assert_array_equal(x["age"], [40.5, np.nan, 38, 51])
    assert list(x["day"]) == list(found.time) == list(pd.date_range("2020-01-31", periods=4))
    assert (x["sex"].cat.codes.tolist(), x["sex"].cat.ordered) == ([0, 1, -1, 0], False)
    assert list(x["zip"].cat.categories) == ["01", "2", "10"]
    assert (list(found.weights), list(found.y)) == ([1, 2.5, 0, 1], [3.5, 4, 6, 2])


@pytest.mark.parametrize(
    ("roles", "message"),
    [
        ({"x": ["age", "Age"]}, "gives the column 'age' twice"),
        ({"x": ["age", "Y"]}, "--x and --y are the same"),
        ({"time": "y"}, "--time and --y are the same"),
        ({"x": ["age"], "labels": ["zip"]}, "add --x zip"),
        ({"x": ["grade"], "ordered": {"grade": []}}, "'high', 'low', 'mid'; state their order"),
        ({"x": ["grade"], "ordered": {"grade": ["low", "high"]}}, "line 4, .*'mid' is not among"),
        ({"weights": "sex"}, "line 2, column 'sex'"),
        ({"time": "grade"}, "line 2, column 'grade'"),
    ],
)
def test_roles_that_do_not_fit_are_refused(saved, roles, message):
    with pytest.raises(InputError, match=message):
        read_columns(saved(TABLE), Roles("y", **roles), Dialect())


def test_a_negative_weight_names_its_line(saved):
    with pytest.raises(InputError, match="line 3, column 'w': '-2,5' is negative"):
        read_columns(saved(TABLE.replace("2,5", "-2,5")), Roles("y", weights="w"), Dialect())


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1.5", "2.5", "3.O", "4", "5"], "line 4, column 'x': '3.O' is not a number"),
        (["0", "1", "2", "3+", "1"], "line 5.*--labels x"),
        (["?", "?", "7", "?", "?"], "line 2.*plain numbers"),
        ([f"{k} kg" for k in range(20)] * 3, "line 2.*plain numbers"),
        (["2020-01-01", "2020-01-02", "soon", "2020-01-04"], "line 4.*not a date"),
        (["male", "female", "male", "Male"], "line 5.*'Male' looks like 'male'"),
        ([f"P{k}" for k in range(30)], "30 different texts in 30 rows"),
    ],
)
def test_a_mistyped_column_does_not_become_categories(column, cells, message):
    with pytest.raises(InputError, match=message):
        column(cells)
    assert column(cells, labels=["x"]).tolist() == cells


def test_codes_are_categories_and_spaces_make_no_new_one(column):
    assert column([f"S{k}" for k in range(300)] * 3).cat.codes.tolist() == [*range(300)] * 3
    assert column(["New York", " New  York ", "New\xa0York", "Rome"]).nunique() == 2


@pytest.mark.parametrize(
    "levels", [["2", "2.5", "10"], ["stage 2", "stage 3", "stage 10"], ["A", "B", "C"]]
)
def test_an_evident_order_need_not_be_stated(column, levels):
    cells = [levels[k] for k in (2, 0, 1, 0)]
    assert column(cells, ordered={"x": []}).cat.codes.tolist() == [2, 0, 1, 0]
    assert column(cells, ordered={"x": levels[::-1]}).cat.codes.tolist() == [0, 2, 1, 2]


def test_stated_levels_settle_the_letter_case(column):
    cells = column(["LOW", "high", "Low"], ordered={"x": ["low", "high"]})
    assert cells.tolist() == ["low", "high", "low"]


def test_a_quarter_is_its_first_day(column):
    days = column(["2019Q4", "2020 Q1", "2020-q3"]).astype(str)
    assert days.tolist() == ["2019-10-01", "2020-01-01", "2020-07-01"]


def test_an_order_of_dates_leaves_columns_of_numbers_alone(saved):
    path, dialect = saved("a,b,y\n1022019,5,1\n31012019,7,2\n"), Dialect(dates="day-first")
    x = read_columns(path, Roles("y", ["a", "b"]), dialect).x
    assert (list(x["a"].dt.day), list(x["b"])) == ([1, 31], [5, 7])
    with pytest.raises(InputError, match="no x holds dates"):
        read_columns(path, Roles("a", ["b", "y"]), dialect)


def test_new_rows_are_read_as_the_fit_had_them(saved):
    text = "id;zip;Day;n;ok;k;y;\n007;01;31/01/2020;20190131;TRUE;2,0;;\nb c;99;;1,5;;NA;;\n"
    needed = [
        Variable("zip", "category", ("01", "2")),
        Variable("day", "date"),
        Variable("n"),
        Variable("ok", "category", (False, True)),
        Variable("k", "category", (1, 2)),
    ]
    rows = read_new_rows(saved(text), needed, Dialect(), [Variable("y"), Variable("absent")])
    assert rows.cells.to_csv(sep=rows.separator, index=False).splitlines() == [
        line[:-1] for line in text.splitlines()
    ]
    assert list(rows.values) == ["zip", "day", "n", "ok", "k", "y"]
    assert rows.values.iloc[0, :5].tolist() == ["01", pd.Timestamp("2020-01-31"), 20190131, True, 2]
    assert rows.values.iloc[1].dropna().to_dict() == {"zip": "99", "n": 1.5}
    assert rows.decimal == ","
    assert read_new_rows(saved("n\tid\n40\t1\n"), [Variable("n")], Dialect()).decimal == "."
    with pytest.raises(InputError, match="unknown column 'age'"):
        read_new_rows(saved(text), [Variable("age")], Dialect())
