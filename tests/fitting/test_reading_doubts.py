"""A file that could be misread gets a question, and each option that it names settles it."""

import json
from pathlib import Path

import pytest

FILES = Path(__file__).parents[1] / "data/files"
ROWS = "".join(f"{k},{350 + k % 7}.5\n" for k in range(1, 21))


@pytest.fixture
def fit(kcde):
    """The JSON of a fit to a file or a text, or with `status=2` the message."""

    def run(data, *options, x="x", y="y", status=0):
        source, stdin = (data, None) if isinstance(data, Path) else ("-", data)
        fixed = ["--x", x, "--y", y, "--bandwidth", 30, 1, "--json"]
        result = kcde("fit", source, *fixed, *options, stdin=stdin, status=status)
        return result.stderr if status else json.loads(result.stdout)

    return run


@pytest.fixture
def pmf(kcde):
    """The observed count of each cell, or with `status=2` the message."""

    def run(data, *options, status=0):
        source, stdin = (data, None) if isinstance(data, Path) else ("-", data)
        result = kcde("pmf", source, "--json", *options, stdin=stdin, status=status)
        if status:
            return result.stderr
        cells = json.loads(result.stdout)["cells"]
        return {tuple(row["cell"]): row["count"] for row in cells if row["count"]}

    return run


def test_points_that_may_group_thousands_need_the_decimal_mark(fit):
    path, names = FILES / "thousands-tabs.txt", {"x": "Flaeche", "y": "Miete"}
    assert "'1.330' could be 1.330 or 1330. State" in fit(path, **names, status=2)
    clean = path.read_text("utf-16").replace(".", "")
    assert fit(path, "--decimal", "comma", **names) == fit(clean, **names)


@pytest.mark.parametrize(
    "rows", ["1.125 2.250\n3.500 4.125\n5.375 1.500\n", "1 2.250\n3 4.125\n5 0.500\n"]
)
@pytest.mark.parametrize("separator", "\t| ")
def test_three_decimals_alone_raise_no_doubt(fit, rows, separator):
    table = "x y\n" + rows
    assert fit(table.replace(" ", separator)) == fit(table.replace(" ", ","))


def test_ditto_marks_join_no_rows(fit, pmf):
    assert "line 3 has a quote" in fit(FILES / "ditto-marks.csv", status=2)
    assert "line 3 has a quote" in fit('site,x,y\na,1,2\n",2,3\n",3,5\nb,4,4\n', status=2)
    assert "line 3 has a quote" in fit('a,b,x,y,z\nu,v,1,2,3\n",",2,3,4\nu,w,3,5,6\n', status=2)
    assert "line 3 has a quote" in pmf('site\na\n"\n"\nb\nb\n', status=2)
    assert "line 3, column 'site': '\"' is a ditto" in pmf('site\na\n""""\nb\nb\n', status=2)


def test_a_text_of_two_lines_is_no_stray_quote(pmf):
    table = 'place,k\n"12 High St,\nLeeds, UK",1\nYork,1\nYork,2\n'
    assert pmf(table, "--column", "place") == {("12 High St, Leeds, UK",): 1, ("York",): 2}


@pytest.mark.parametrize(
    ("name", "column", "label"),
    [
        ("arabic", "الجنس", "أنثى"),
        ("french-mac", "qualité", "très bon"),
        ("german-dos", "Größe", "Ärger"),
        ("polish", "płeć", "mężczyzna"),
        ("russian", "ответ", "не знаю"),
        ("turkish", "şehir", "Muğla"),
    ],
)
def test_names_and_labels_come_out_as_written(kcde, name, column, label):
    found = json.loads(kcde("pmf", FILES / f"encodings/{name}.csv", "--json").stdout)
    assert label in found["margins"][column]["levels"]
    assert "--encoding" in found["notes"][0]


def test_a_stated_encoding_overrules_the_guess(pmf):
    table = "答え\nはい\nはい\nいいえ\n".encode("cp932")
    assert pmf(table, "--encoding", "cp932") == {("はい",): 2, ("いいえ",): 1}
    assert "if its letters are wrong, give --encoding" in pmf(table, "--column", "答え", status=2)
    assert "not text in utf-8" in pmf(table, "--encoding", "utf-8", status=2)
    assert "unknown encoding 'ansii'" in pmf(table, "--encoding", "ansii", status=2)


def test_the_whole_file_decides_its_encoding(pmf):
    assert pmf("a\n" + "no\n" * 80_000 + "déjà\n") == {("no",): 80_000, ("déjà",): 1}


def test_a_short_table_may_have_a_total_too(fit):
    assert "line 10, column 'y': '68' is the sum" in fit(FILES / "short-with-total.csv", status=2)
    assert fit("x,y\n1,2\n2,4\n3,6\n")["n"] == 3


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("a,1,-2\nb,2,7\nc,6,4\nTotal,3,9\n", "line 5, column 'x': '3' is the mean"),
        ("a,1,-2\nb,2,7\nc,6,4\nTOTAL:,,9\n", "line 5, column 'y': '9' is the sum"),
        (
            "a,1,2\nb,2,7\nc,7,4\nMoyenne,3.3,4.3\nSD,3.2,2.5\n",
            "line 5, column 'x': '3.3' is the mean",
        ),
        ("a,1,2\na,2,7\na Total,3,9\n" + "b,6,4\n" * 20, "line 4, column 'x': '3' is the sum"),
        ("All,9,13\na,1,2\nb,2,7\nc,6,4\n", "line 2, column 'x': '9' is the sum"),
    ],
)
def test_a_labelled_row_of_sums_or_means_is_refused(fit, table, message):
    assert message in fit("site,x,y\n" + table, status=2)


def test_a_label_that_is_also_a_summary_word_stays_data(fit, pmf):
    assert fit("rating,x,y\nAverage,1,2\nGood,3,6\nAverage,2,4\n")["n"] == 3
    assert fit("county,x,y\nAisne,1,2\nNord,3,6\nSomme,7,5\n")["n"] == 3
    assert "row of totals" in pmf("a,k\nu,1\nv,1\nu,1\nTotal,3\n", "--column", "a", status=2)
    assert pmf("a\nEsso\nEsso\nTotal\n", "--labels", "a") == {("Esso",): 2, ("Total",): 1}


def test_a_code_for_no_value_is_asked_about(fit):
    path, names = FILES / "missing-code.csv", {"x": "year", "y": "level"}
    message = fit(path, **names, status=2)
    assert "line 9, column 'level'" in message
    assert "--missing -99.99 if it is one, or --keep -99.99" in message
    assert fit(path, "--missing", "-99.99", **names)["n"] == 236
    assert fit(path, "--keep", "-99.99", **names)["n"] == 240


@pytest.mark.parametrize("row", ["5,-999", "5,9999.0", "5,99", "-9,351", "999.9,351"])
def test_other_runs_of_nines_are_asked_about(fit, row):
    assert "looks like a code" in fit(f"x,y\n{row}\n{ROWS}", status=2)


def test_nines_among_like_values_are_data(fit, pmf):
    assert fit("x,y\n" + "".join(f"{k},{-k}\n" for k in range(3, 100, 8)))["n"] == 13
    table = "k,Freq\n0,99\n1,9\n2,5\n3,3\n4,2\n5,1\n"
    assert pmf(table)[0,] == 99


@pytest.mark.parametrize("options", [[], ["--missing", "period", "--missing", "Yearly figures"]])
def test_a_second_table_is_never_pooled(fit, options):
    message = fit(FILES / "two-tables.csv", *options, x="period", y="market", status=2)
    assert "a second table starts on line 27" in message
    assert "--missing" not in message


@pytest.mark.parametrize(
    ("rest", "line"), [("x,y\n", 22), ("\nAnnual\nu,v\n", 23), ("\n,Annual\n", 23), ("\nu,v\n", 23)]
)
def test_a_second_table_may_have_any_heading(fit, rest, line):
    message = fit(f"x,y\n{ROWS}{rest}{ROWS}", status=2)
    assert f"second table starts on line {line}" in message
    assert "--missing" not in message


def test_a_second_table_of_labels_is_found(pmf):
    assert "second table starts on line 6" in pmf("a,b\nu,v\nu,w\nt,v\n\na,b\nu,v\n", status=2)


def test_footnotes_are_skipped(fit):
    found = fit(f"x,y\n{ROWS}\nSource: a survey of 2019,\n* provisional\n")
    assert found["at"] == fit(f"x,y\n{ROWS}")["at"]
    assert "from line 23" in found["notes"][0]


@pytest.mark.parametrize(
    ("cell", "is_advised"),
    [("?", True), ("#DIV/0!", True), ("<0.1", False), ("12 kg", False), ("Total", False)],
)
def test_missing_is_advised_only_for_a_cell_without_a_value(fit, cell, is_advised):
    message = fit(f"x,y\n{ROWS}{cell},4\n{ROWS}", status=2)
    assert f"line 22, column 'x': {cell!r}" in message
    assert ("--missing" in message) == is_advised


def test_group_names_above_the_header_are_asked_about(pmf):
    table = "Person,Year\nanswer,visits\nyes,1\nno,0\nyes,1\n"
    assert "add --header-line 2" in pmf(table, status=2)
    assert pmf(table, "--header-line", 2) == {("yes", 1): 2, ("no", 0): 1}


def test_yearly_counts_are_not_taken_for_frequencies(pmf):
    path = FILES / "yearly-counts.csv"
    assert all(option in pmf(path, status=2) for option in ("--frequency count", "--raw"))
    assert sum(pmf(path, "--raw", "--column", "count").values()) == 60


def test_a_count_of_claims_is_not_taken_for_frequencies(pmf):
    path, column = FILES / "claim-count-as-weight.csv", ["--column", "discount"]
    assert all(option in pmf(path, *column, status=2) for option in ("--frequency Freq", "--raw"))
    assert pmf(path, *column, "--raw") == {("no",): 26, ("yes",): 14}


@pytest.mark.parametrize(
    "table",
    [
        "month,count\nJan,3\nFeb,5\nMar,3\n",
        "when,count\n2019Q1,3\n2019Q2,5\n2019Q3,3\n",
        "premium,Freq\n120,3\n4500,0\n980,1\n",
        "policy,Freq\n1001,3\n1002,0\n1003,1\n",
        "tree,count\n" + "".join(f"{k},{k % 4}\n" for k in range(1, 31)),
        "k,n,count\n0,10,3\n1,10,5\n2,20,3\n",
    ],
)
def test_rows_that_are_units_or_occasions_are_asked_about(pmf, table):
    assert "may be a frequency table" in pmf(table, status=2)


@pytest.mark.parametrize(
    "table",
    [
        "firm,year,value\nu,1,2.5\nu,2,3.5\nv,1,0.5\nv,2,1.5\n",
        "no,firm,staff\n1,u,20\n2,u,7\n3,v,31\n4,v,12\n",
    ],
)
def test_a_panel_or_numbered_rows_are_raw(pmf, table):
    assert pmf(table, "--column", "firm") == {("u",): 2, ("v",): 2}


def test_a_two_way_table_is_read_with_wide(pmf):
    message = pmf(FILES / "two-way.csv", status=2)
    assert "--wide" in message
    assert "--frequency" not in message
    cells = pmf(FILES / "two-way.csv", "--wide")
    assert (sum(cells.values()), cells[1, 0], cells[0, 1]) == (1210, 111, 61)


@pytest.mark.parametrize(
    ("table", "names"),
    [
        ("hair,blue,grey\ndark,3,2\nfair,5,\n", ["hair", "column"]),
        ("hair \\ eye;blue;grey\ndark;3;2\nfair;5;0\n", ["hair", "eye"]),
        ('"","blue","grey"\n"dark",3,2\n"fair",5,0\n', ["row", "column"]),
        ('"blue" "grey"\n"dark" 3 2\n"fair" 5 0\n', ["row", "column"]),
        ("hair,blue,grey\nColour,,\ndark,3,2\nfair,5,0\n", ["hair", "column"]),
        ("Survey\n\n,hair,blue,grey\n,dark,3,2\n,fair,5,0\n", ["hair", "column"]),
        ("hair,blue,grey,\ndark,3,2,5\nfair,5,0,5\n,8,2,10\n", ["hair", "column"]),
        ("hair,blue,grey,All\ndark,3,2,5\nfair,5,0,5\nAll,8,2,10\n", ["hair", "column"]),
    ],
)
def test_two_way_tables_as_people_save_them(kcde, pmf, table, names):
    assert "--wide" in pmf(table, status=2)
    assert pmf(table, "--wide") == {("dark", "blue"): 3, ("dark", "grey"): 2, ("fair", "blue"): 5}
    assert json.loads(kcde("pmf", "-", "--wide", "--json", stdin=table).stdout)["columns"] == names


def test_a_two_way_table_may_be_headed_by_numbers_alone(pmf):
    table = ",0,1\n0,3,2\n1,5,1\n"
    assert "--wide" in pmf(table, status=2)
    assert pmf(table, "--wide") == {(0, 0): 3, (0, 1): 2, (1, 0): 5, (1, 1): 1}
    assert pmf(table, "--wide", "--labels", "column")[1, "0"] == 5


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ("a,u,v\nr,1,2\ns,3,4\nRazem,4,6\n", [], "line 4: the frequencies of 'Razem' are the sums"),
        ("a,u,v\nr,1,2\ns,3,4\nTotal,4,7\n", [], "line 4: 'Total' is not the sum"),
        ("a,u,v\nr,0.1,0.2\ns,0.3,0.4\n", [], "line 2, column 'u': '0.1' is not a frequency"),
        ("a,0,1,2+\nr,1,2,5\ns,3,4,1\n", [], "line 1, column 'column': '2+' is not a number"),
        ("a,u,v,Total,%\nr,3,2,5,50\ns,4,1,5,50\n", [], "line 1: the column 'Total' is inside"),
        ("a,u,v\nr,1,2\ns,3,4\nSubtotal,4,6\nt,1,1\n", [], "line 4: the row 'Subtotal' is inside"),
        ("a,u,v\nr,1,2\ns,3,4\nr,1,1\n", [], "line 4: a second row is called 'r'"),
        ("a,u,v,\nr,3,2,4\ns,5,1,9\n", [], "line 1: a column of frequencies has no name"),
        ("a,u\nr,1\ns,3\n", [], "two or more columns"),
        ("a,u,v\nr,1,2\ns,3,4\n", ["--raw"], "drop --column"),
    ],
)
def test_what_is_no_two_way_table_is_refused(pmf, table, options, message):
    assert message in pmf(table, "--wide", *options, status=2)


def test_an_option_is_a_number_as_in_a_config(kcde):
    options = ["--x", "x", "--y", "y", "--selector", "mh", "--json", "-o"]
    short, full = (
        kcde("fit", "-", *options, f"iterations={n}", stdin=f"x,y\n{ROWS}") for n in ("1e3", 1000)
    )
    assert short.stdout == full.stdout
