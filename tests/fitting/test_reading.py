"""A file as people save it gives the clean file's numbers, or a message that names the cause."""

import re

import numpy as np
import pytest

from kcde_cli.data.reading.data_file import Dialect
from kcde_cli.errors import InputError
from tests.fitting.pairs import read_pairs

X, Y = [79, 54.5, -7, 62], [3.6, 1.8, 3.333, 2]
CLEAN = "âge,durée\n79,3.6\n54.5,1.8\n-7,3.333\n62,2\n"
FRENCH = CLEAN.replace(",", ";").replace(".", ",")


def each_line(text, change):
    return "".join(change(place, line) + "\n" for place, line in enumerate(text.splitlines()))


def quoted(text):
    return re.sub(r"[^;\n]+", r'"\g<0>"', text)


@pytest.fixture
def read(tmp_path):
    def read(content, x="âge", y="durée", **dialect):
        path = tmp_path / "data.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_pairs(str(path), x, y, Dialect(**dialect))

    return read


FORMS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": FRENCH,
    "decimal commas in quotes": quoted(FRENCH).replace(";", ","),
    "decimal commas and tabs": FRENCH.replace(";", "\t"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned with spaces": each_line(CLEAN, lambda _, line: f"  {line.replace(',', '    ')} "),
    "numpy's savetxt": "# " + CLEAN.replace(",", " "),
    "numpy's savetxt with commas": "# " + CLEAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows": FRENCH.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "doubled line ends": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.rstrip(),
    "capitals": CLEAN.upper(),
    "separate accents": CLEAN.replace("é", "e\u0301"),
    "no accents": CLEAN.replace("â", "a").replace("é", "e"),
    "spaces around cells": CLEAN.replace(",", " , ").replace("\n", " \n"),
    "spaces around quotes": quoted(FRENCH).replace(";", " ; ").replace("\n", " \n"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n  \n,\n"),
    "title": "Mesures, été 2024\n\n" + FRENCH,
    "titles as wide as the table": "Site,Biskra\nYear,2018\n" + CLEAN,
    "title in quotes": '"Old" Faithful\n' + CLEAN,
    "comments": "# one\n" + CLEAN + "# two, three, four\n",
    "code fence": f"```csv\n{CLEAN}```\n",
    "excel's hint": "sep=;\n" + FRENCH,
    "R's write.csv": each_line(CLEAN, lambda place, line: f'"{place or ""}",{line}'),
    "R's write.table": each_line(
        CLEAN, lambda place, line: f'"{place}" ' * bool(place) + line.replace(",", " ")
    ),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator on data": each_line(CLEAN, lambda place, line: line + "," * bool(place)),
    "semicolons in a text": each_line(
        CLEAN, lambda place, line: line + ",a;b"[: 4 if place else 2]
    ),
    "two lines in a text": each_line(CLEAN, lambda _, line: line + ',"a,\n""b"""'),
    "typeset minus": CLEAN.replace("-", "−"),
    "exponents": FRENCH.replace("54,5", "5,45E+01"),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_saved_form_gives_the_clean_numbers(read, form):
    x, y, _ = read(FORMS[form])
    assert (x.tolist(), y.tolist()) == (X, Y)


@pytest.mark.parametrize("mark", ".,")
def test_floats_keep_their_last_digit(read, mark):
    rng = np.random.default_rng(1)
    values = rng.normal(size=(500, 2)) * 10.0 ** rng.integers(-200, 200, size=(500, 2))
    text = "x;y\n" + "".join(f"{x!r};{y!r}\n" for x, y in values.tolist())
    x, y, _ = read(text.replace(".", mark), "x", "y")
    assert np.array_equal(np.column_stack([x, y]), values)


def test_rows_are_known_by_their_line(read):
    x, y, notes = read('title\nx,y,z\n1,NA,"a\nb"\n\n2,5\n,6,c\n# 4,7\n', "x", "y")
    assert x.index.tolist() == [3, 6, 7]
    assert (x.isna().tolist(), y.isna().tolist()) == ([False, False, True], [True, False, False])
    assert "line 2" in notes[0]
    assert "from line 8" in notes[1]


@pytest.mark.parametrize(
    ("cells", "dialect", "expected"),
    [
        (["1,234", "2,5"], {}, [1.234, 2.5]),
        (["1,234", "0,500"], {}, [1.234, 0.5]),
        (["1,234", "1,234.5"], {}, [1234, 1234.5]),
        (["1.234", "1.234,5"], {}, [1234, 1234.5]),
        (["1,234", "1,234,567"], {}, [1234, 1234567]),
        (["1\u202f234,5", "12 345"], {}, [1234.5, 12345]),
        (["1,234", "5"], {"decimal": ","}, [1.234, 5]),
        (["1,234", "5"], {"decimal": "."}, [1234, 5]),
        (["1.234", "5"], {"decimal": ","}, [1234, 5]),
        (["-999.0", "?", "NA", "5"], {"missing": ("-999", "?")}, [np.nan, np.nan, np.nan, 5]),
    ],
)
def test_marks_are_read_as_the_column_or_an_option_settles(read, cells, dialect, expected):
    _, y, _ = read("x;y\n" + "".join(f"1;{cell}\n" for cell in cells), "x", "y", **dialect)
    np.testing.assert_array_equal(y, expected)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('x,y\n1,5\n2,"1,234"\n', r"line 3, column 'y': '1,234' could be 1.234 or 1234.*--decimal"),
        ("x;y\n1;1,234\n2;5\n", "line 2, column 'y': '1,234' could be"),
        ("x;y\n1;1.234\n2;5\n", "line 2, column 'y': '1.234' could be"),
        ("x\ty\n1,5\t1.234\n2,5\t5\n", "line 2, column 'y': '1.234' could be"),
        ("x;y\n1;1.5\n2;3,125\n", "line 3, column 'y': '3,125' could be"),
        ("x;y\n1;1.5\n2;3,5\n", "column 'y': .* another decimal mark"),
        ("x,y\n1,2\n3,about 4\n", "line 3, column 'y': 'about 4' is not a number"),
        ("x,y\n1,2\n3,1_000\n", "line 3, column 'y': '1_000' is not a number"),
        ("x,y\n1,2\n3,1 2\n", "line 3, column 'y': '1 2' is not a number"),
        ("x,y\n1,2\n3,#DIV/0!\n", "line 3, column 'y': '#DIV/0!' is not a number"),
        ("x,y\n1,2\n3,1e999\n", "line 3, column 'y': '1e999' is not a finite"),
        ("x,y\nmin,kg\n1,2\n", "line 2, column 'x': 'min' is not a number"),
        ("x,y\n1,2\n3;4\n5,6\n", "line 3, column 'x': '3;4' is not a number"),
        ("x,y\n1,2,5\n2,3,5\n3,4,5\n", "line 2 has 3 cells, but the table has 2 columns"),
        ("x y z\n1 2 3\n4 5\n6 7 8\n", "line 3 has 2 cells, but the table has 3 columns"),
        ('x,y,z\n1,2,"a\n3,4,b\n5,6,"c\n7,8,d\n', "line 2 has a quote that is not closed"),
        ('x,y,z\n1,2,a\n3,4,"b\n5,6,c\n', "line 3 has a quote that is not closed"),
        ("x,y,y\n1,2,3\n", "columns 2 and 3 are both named 'y'"),
        ("x,yy\n1,2\n", "unknown column 'y'; did you mean 'yy'"),
        ("1,2\n3,4\n", "line 1 holds numbers .* --no-header"),
        ("x,y\n1,\n2,\n", "column 'y' has no values"),
        ("x,y,\n1,2,\n2,3,5,\n", "line 3 has 4 cells.*comma without quotes"),
        ("x,y\n", "no data below the header"),
        ("", "empty"),
        (bytes(range(256)), "not text.*--encoding"),
        (b"PK\x03\x04\x14\x00\x06\x00\x08\x00", "cannot be unpacked"),
    ],
)
def test_a_doubtful_file_is_refused_with_the_cause(read, content, message):
    with pytest.raises(InputError, match=r"data\.csv: .*" + message):
        read(content, "x", "y")


@pytest.mark.parametrize("foot", ["Total,78,6\n", ",78,\n", "Somme,78,6\nMoyenne,6.5,0.5\n"])
def test_a_total_at_the_foot_is_no_observation(read, foot):
    rows = "site,x,y\n" + "".join(f"a,{k},{k % 2}\n" for k in range(1, 13))
    assert len(read(rows + "a,77,6\n", "x", "y")[0]) == 13
    with pytest.raises(InputError, match="line 14, column 'x': '78' is the sum"):
        read(rows + foot, "x", "y")


def test_letter_case_decides_between_two_columns(read):
    x, y, _ = read("t,T\n1,2\n3,4\n", "T", "t")
    assert (x.tolist(), y.tolist()) == ([2, 4], [1, 3])


def test_options_overrule_the_search(read):
    x, _, _ = read("1:2\n3:4\n", "V2", "V1", separator=":", header_line=0)
    assert x.tolist() == [2, 4]
    x, _, _ = read("x,y\nx,y\n1,2\n", "x", "y", header_line=2)
    assert x.tolist() == [1]


@pytest.mark.parametrize("name", ["absent.csv", "."])
def test_what_is_no_file_is_refused(tmp_path, name):
    with pytest.raises(InputError, match="cannot be read"):
        read_pairs(str(tmp_path / name), "x", "y", Dialect())
