"""Dates in any usual spelling give the same x, or a question."""

from pathlib import Path

import pandas as pd
import pytest

from kcde_cli import InputError
from kcde_cli.data.reading.data_file import Dialect
from tests.fitting.pairs import read_pairs

FILES = Path(__file__).parents[1] / "data/files"
TIMES = pd.to_datetime(["2019-01-02 03:04:00", "2019-05-31 15:30:00", "2020-02-29 00:00:00"])


@pytest.fixture
def read(tmp_path):
    def read(cells, name="x", **dialect):
        path = tmp_path / "data.csv"
        pd.DataFrame({name: cells, "y": 1.5}).to_csv(path, index=False)
        x, _, notes = read_pairs(str(path), name, "y", Dialect(**dialect))
        return x, notes

    return read


@pytest.mark.parametrize(
    ("form", "unit"),
    [
        *[(form, "D") for form in ["%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d/%m/%Y", "%m/%d/%Y"]],
        *[(form, "D") for form in ["%d.%m.%Y", "%d-%m-%Y", "%m/%d/%y", "%d.%m.%y", "%d %b %Y"]],
        *[(form, "D") for form in ["%d-%b-%y", "%B %d, %Y", "%d %B %Y"]],
        *[(form, "M") for form in ["%Y-%m", "%Y/%m", "%Y%m", "%m/%Y", "%b %Y", "%B %Y"]],
        *[(form, "s") for form in ["%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M:%S.%f", "%d/%m/%Y %H:%M"]],
        *[(form, "s") for form in ["%m/%d/%Y %I:%M:%S %p", "%Y-%m-%dT%H:%M:%SZ"]],
        *[("%Y%m%d.0", "D"), ("%m.%Y", "M"), ("%Y%m%d%H", "h"), ("%Y%m%d%H%M", "m")],
        ("%Y%m%d%H%M%S", "s"),
    ],
)
def test_a_spelling_gives_the_dates(read, form, unit):
    x, _ = read(TIMES.strftime(form))
    assert x.dtype.kind == "M"
    assert (x.to_numpy() == TIMES.to_numpy().astype(f"datetime64[{unit}]")).all()


def test_digits_give_the_dates_of_the_iso_file():
    iso, *_ = read_pairs(str(FILES / "dates-iso.csv"), "date", "temp", Dialect())
    digits, _, notes = read_pairs(str(FILES / "dates-as-digits.csv"), "YYYYMMDD", "temp", Dialect())
    assert digits.tolist() == iso.tolist() == pd.date_range("2019", periods=366, freq="3D").tolist()
    assert "--dates none" in notes[0]


def test_numbers_stay_numbers(read):
    assert read([20190101, 20190230], dates="none")[0].tolist() == [20190101, 20190230]
    for cells in ([1990, 1991], [2019.01, 2019.02], [201901, 254300, 187654], [20190101, 31000000]):
        assert read(cells)[0].tolist() == cells
    assert read([1.2019, 10.2019])[0].tolist() == [1.2019, 10.2019]


def test_a_spreadsheet_s_serial_numbers_are_dates_under_a_date_s_name(read):
    x, notes = read([43468, 43477.5], "Start date")
    assert x.tolist() == [pd.Timestamp("2019-01-03"), pd.Timestamp("2019-01-12T12")]
    assert "--dates none" in notes[0]
    assert read([43468, 43477.5], "salary")[0].tolist() == [43468, 43477.5]
    assert read([1, 365], "day")[0].tolist() == [1, 365]


def test_an_option_settles_day_and_month(read):
    cells = ["01/01/2019", "1/2/2019", "01/03/2019"]
    choices = r"2019-02-01 \(--dates day-first\) or 2019-01-02 \(--dates month-first\)"
    with pytest.raises(InputError, match=f"line 3, column 'x': '1/2/2019' could be {choices}"):
        read(cells)
    assert read(cells, dates="day-first")[0].dt.month.tolist() == [1, 2, 3]
    assert read(cells, dates="month-first")[0].dt.day.tolist() == [1, 2, 3]
    assert read(["19/01/31"], dates="year-first")[0].tolist() == [pd.Timestamp("2019-01-31")]


@pytest.mark.parametrize(
    ("cells", "order", "dates"),
    [
        ([5012019, 31012019], "day-first", ["2019-01-05", "2019-01-31"]),
        (["01052019", "01312019"], "month-first", ["2019-01-05", "2019-01-31"]),
        (["Jan-19", "Feb-19"], "month-first", ["2019-01-01", "2019-02-01"]),
        (["19.01.05", "19.01.31"], "year-first", ["2019-01-05", "2019-01-31"]),
    ],
)
def test_a_stated_order_reads_further_spellings(read, cells, order, dates):
    assert read(cells, dates=order)[0].tolist() == pd.to_datetime(dates).tolist()


@pytest.mark.parametrize("code", ["99999999", "0", "-999", "0000-00-00", "9999-12-31"])
def test_a_code_for_no_date_is_settled_by_missing(read, code):
    cells = ["20190131", "20190227", code]
    with pytest.raises(InputError, match=r"line 4.*those above it\. If it means no value"):
        read(cells)
    assert read(cells, missing=(code,))[0].isna().tolist() == [False, False, True]


def test_digits_that_pandas_wrote_beside_a_gap_give_the_fit_of_the_iso_file(kcde):
    table = pd.read_csv(FILES / "dates-as-digits.csv").set_axis(["date", "temp"], axis=1)
    table.loc[len(table)] = [float("nan"), 1.0]
    options = ("--x", "date", "--y", "temp", "--bandwidth", 15, 2)
    digits = kcde("fit", "-", *options, stdin=table.to_csv(index=False))
    assert digits.stdout == kcde("fit", FILES / "dates-iso.csv", *options).stdout


def test_missing_dates_keep_their_lines_and_times_may_be_left_out(read):
    x, _ = read(["31/01/2019", "", "NA", "?", "01/02/2019 12:00"], missing=("?",))
    assert x.dropna().to_dict() == {2: pd.Timestamp("2019-01-31"), 6: pd.Timestamp("2019-02-01T12")}


def test_time_zones_become_utc(read):
    x, notes = read(["2019-03-31T01:30+01:00", "2019-03-31T03:30+02:00"])
    assert x.dt.strftime("%H:%M").tolist() == ["00:30", "01:30"]
    assert "UTC" in notes[0]


@pytest.mark.parametrize(
    ("cells", "dialect", "message"),
    [
        (["2019-01-31", "2019-02-27", "2019-02-30"], {}, "line 4.*'2019-02-30' is not a date"),
        (["2019-01-31", "2019-02-27", "2019"], {}, "line 4.*is not a date"),
        (["2019-01-31", "2019-02-27", "today"], {}, "line 4.*is not a date"),
        (["2019-01-31", "2019-02-27", "9999-12-31"], {}, "line 4.*is not a date"),
        (["2019-01-02", "2019-02-02", "13/02/2019"], {}, "line 4.*like those above"),
        (["13/01/2019", "01/02/2019", "01/13/2019"], {}, "line 4.*like those above"),
        (["20190131", "20190227", "20190231"], {}, "line 4.*--dates none"),
        (["01/02/2019", "01/13/2019"], {"dates": "day-first"}, "line 3.*is not a date"),
        (["31/01/19", "28/02/19"], {}, "2019-01-31 .*day-first.* 2031-01-19 .*year-first"),
        (["Jan-19", "Feb-19"], {}, "line 2.*may be 2019-01-01. If so, add --dates month-first"),
        (["190131", "190228"], {"dates": "year-first"}, "line 2.*is not a date"),
        (["31.01.99", "28.02.55"], {}, "line 3.*1955 or 2055"),
        (["2019-01-31T10:00Z", "2019-01-31T11:00"], {}, "line 3.*no time zone"),
    ],
)
def test_a_doubtful_date_is_refused_with_its_line(read, cells, dialect, message):
    with pytest.raises(InputError, match=message):
        read(cells, **dialect)
