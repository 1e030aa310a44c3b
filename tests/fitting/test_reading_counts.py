"""Counts and categories are told from frequency tables, and no typing slip makes a category."""

import pytest

from kcde_cli.data.reading.counts import Categories, read_counts
from kcde_cli.data.reading.data_file import DataFile, Dialect
from kcde_cli.errors import InputError

TWO_WAY = "hair,eye,Freq\ndark,blue,3\nfair,blue,5\ndark,grey,2\nfair,grey,0\n"


@pytest.fixture
def read(tmp_path):
    def read(
        content, missing=(), header_line=None, columns=(), frequency=None, raw=False, labels=()
    ):
        path = tmp_path / "data.csv"
        path.write_text(content, encoding="utf-8")
        dialect = Dialect(missing=missing, header_line=header_line)
        file = DataFile(str(path), [*columns, *filter(None, [frequency])], dialect)
        rows, seen = read_counts(file, columns, frequency, raw, Categories(labels, {}, False))
        rows = rows.astype(object).where(rows.notna(), None).to_dict("list")
        return rows, None if seen is None else seen.tolist()

    return read


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("count\n3\n0\n3\n", {"count": [3, 0, 3]}),
        ("Visits in 2024\n\ncount\n3\n0.0\n3\n", {"count": [3, 0, 3]}),
        ('"","k"\n"1",3\n"2",0\n', {"k": [3, 0]}),
        ("k,site\n3,Biskra\n0,Biskra\n3,Biskra\n", {"k": [3, 0, 3]}),
        ("id,count\n1,3\n2,0\n3,3\n", {"count": [3, 0, 3]}),
        ("spray,count\nA,3\nA,3\nB,1\n", {"spray": ["A", "A", "B"], "count": [3, 3, 1]}),
        ("a,b\n5012,7\n4990,3\n5100,4\n", {"a": [5012, 4990, 5100], "b": [7, 3, 4]}),
        ("eye colour\ndark blue\nlight grey\n", {"eye colour": ["dark blue", "light grey"]}),
        ("Survey,\n,\na,b\nu,v\nt,w\n", {"a": ["u", "t"], "b": ["v", "w"]}),
        ("Exported,today\n\na,b\nu,v\nt,v\nu,w\n", {"a": list("utu"), "b": list("vvw")}),
        ("a,b\n\nu,v\nt,w\n", {"a": ["u", "t"], "b": ["v", "w"]}),
        ("a\n thé \nthe\u0301\nNone\nNA\n", {"a": ["thé", "thé", "None", None]}),
    ],
)
def test_raw_rows_are_read_as_they_are(read, content, rows):
    assert read(content) == (rows, None)


@pytest.mark.parametrize("name", ["Freq", "count", "n", "Effectif", "Fréquence"])
def test_an_evident_frequency_table_is_read_as_one(read, name):
    assert read(f"k;{name}\n0;12\n1;7\n4;1\n") == ({"k": [0, 1, 4]}, [12, 7, 1])
    assert read(f"{name};k\n12;0\n7;1\n1;4\n") == ({"k": [0, 1, 4]}, [12, 7, 1])


def test_unnamed_row_names_can_be_the_cells_of_a_table(read):
    assert read(",count\nu,3\nv,4\n") == ({"V1": ["u", "v"]}, [3, 4])
    assert read(",Freq\n0,3\n1,4\n") == ({"V1": [0, 1]}, [3, 4])


@pytest.mark.parametrize("columns", [[], ["# of kids", "pets"]])
def test_a_header_may_look_like_a_comment(read, columns):
    rows, _ = read("# of kids,pets\n1,0\n3,2\n1,0\n", columns=columns)
    assert list(rows.values()) == [[1, 3, 1], [0, 2, 0]]


def test_a_margin_of_a_table_keeps_its_frequencies(read):
    assert read(TWO_WAY, columns=["eye"]) == ({"eye": ["blue"] * 2 + ["grey"] * 2}, [3, 5, 2, 0])


@pytest.mark.parametrize(
    "content",
    [
        "children,families\n0,12\n1,7\n2,9\n3,2\n",
        "children,families,so far\n0,12,12\n1,7,19\n2,9,28\n3,2,30\n",
        "a,b,pupils\n0,0,4\n0,1,7\n1,0,9\n1,1,2\n",
        TWO_WAY.replace("Freq", "pupils"),
        TWO_WAY + "dark,blue,1\n",
    ],
)
def test_a_possible_frequency_table_needs_an_option(read, content):
    with pytest.raises(InputError, match=r"may be a frequency table.*--frequency.*--raw"):
        read(content)
    assert read(content, raw=True)[1] is None


def test_naming_the_columns_settles_what_they_are(read):
    content = "day,count\n1,12\n2,7\n3,9\n"
    assert read(content, columns=["count"]) == ({"count": [12, 7, 9]}, None)
    assert read("name,k,age\nAl,1,30\nBo,4,41\n", columns=["k"]) == ({"k": [1, 4]}, None)
    assert read("k,homes\n0,5\n1,2\n", frequency="homes") == ({"k": [0, 1]}, [5, 2])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("k\n1\n2\n1\ntwo\n", "line 5, column 'k': 'two' is not a number.*--labels"),
        ("c\nBrown\nBrown\nbrown\n", "line 4, column 'c': 'brown' looks like 'Brown'"),
        ("c\nBrown.\nBrown\nBrown\n", "line 2, column 'c': 'Brown.' looks like 'Brown'"),
        ("dark,blue\nfair,blue\ndark,grey\n", "line 3.*also the column's name.*--no-header"),
        ("dark,17\nfair,2\ndark,2\nfair,2\n", "line 3.*also the column's name"),
        ("3\n1\n2\n", "line 1 holds numbers.*--no-header"),
        ("k,Freq\n0,0.25\n1,0.75\n", "line 2, column 'Freq': '0.25' is not a frequency"),
        ("k,Freq\n0,4\n1,-1\n", "line 3, column 'Freq': '-1' is not a frequency"),
        ("c,n\nu,4\nv,1\nTotal,5\n", "line 4, column 'c': 'Total' is the sum"),
        ("a,a\nu,v\nu,v\n", "column 'a' is there twice"),
    ],
)
def test_a_doubtful_file_is_refused_with_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_options_keep_labels_as_written(read):
    assert read("g\nAA\nAa\naa\n", labels=["g"])[0] == {"g": ["AA", "Aa", "aa"]}
    assert read("d\n01\n1\n2A\n", labels=["d"])[0] == {"d": ["01", "1", "2A"]}
    assert read("land\nNA\n?\nFR\n", missing=("?",))[0] == {"land": ["NA", None, "FR"]}
    assert read("3\n1\n", header_line=0)[0] == {"V1": [3, 1]}
