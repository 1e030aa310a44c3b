"""Workbooks and compressed files give the result of the plain file, and have its limits."""

import bz2
import datetime
import gzip
import io
import json
import lzma
import tarfile
import zipfile
from pathlib import Path

import openpyxl
import pytest

from kcde_cli.data.reading import data_file, source, workbook
from tests.fitting.pairs import read_pairs

ROWS = [["site", "x", "y"], ["a", 1, 2.125], ["b", 2, 1.5], ["a", 3, 950], ["a", 5, 0.1]]
PLAIN = "".join(",".join(map(str, row)) + "\n" for row in ROWS).encode()
FIT = ["--x", "x", "--y", "y", "--bandwidth", 1, 1]


def zipped(content, names=("data.csv",), method=zipfile.ZIP_DEFLATED):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", method) as archive:
        for name in names:
            archive.writestr(name, content)
    return packed.getvalue()


def book(hidden=(), **sheets):
    made = openpyxl.Workbook()
    made.remove(made.active)
    for title, rows in sheets.items():
        sheet = made.create_sheet(title)
        sheet.sheet_state = "hidden" if title in hidden else "visible"
        for row in rows:
            sheet.append(row)
    made.save(packed := io.BytesIO())
    return packed.getvalue()


PACKERS = [gzip.compress, bz2.compress, lzma.compress, zipped]
SAME = {
    **{f"packed by {pack.__module__}": pack(PLAIN) for pack in PACKERS[:3]},
    "zip from macOS": zipped(PLAIN, ["d/", "d/data.csv", "__MACOSX/d/._data.csv"]),
    "workbook": book(data=ROWS),
    "title and margin": book(data=[["Rents\nof 2019"], [], *([None, *row] for row in ROWS)]),
    "note at the side": book(data=[*ROWS[:2], [*ROWS[2], None, "check, this"], *ROWS[3:]]),
    "numbers as text": book(data=[list(map(str, row)) for row in ROWS]),
    "cover sheet": book(
        cover=[["Rents"], ["x is the area"], ["y is the rent"]], data=ROWS, empty=[]
    ),
    "hidden twin": book(data=ROWS, old=ROWS[:4], hidden=["old"]),
}


@pytest.mark.parametrize("form", SAME)
def test_a_packed_file_gives_the_plain_file_s_result(kcde, form):
    Path("data").write_bytes(SAME[form])
    expected = kcde("fit", "-", *FIT, stdin=PLAIN).stdout
    assert kcde("fit", "data", *FIT).stdout == expected
    assert kcde("fit", "-", *FIT, stdin=SAME[form]).stdout == expected


def test_a_stated_decimal_mark_leaves_a_workbook_s_numbers_alone(kcde):
    mixed = book(data=[*ROWS[:4], ["a", 5, "0,1"]])
    found = kcde("fit", "-", *FIT, "--decimal", "comma", stdin=mixed)
    assert found.stdout == kcde("fit", "-", *FIT, stdin=PLAIN).stdout


def test_two_likely_sheets_need_the_option(kcde):
    two = book(North=ROWS, South=ROWS[:4])
    assert "--sheet: 'North', 'South'" in kcde("fit", "-", *FIT, stdin=two, status=2).stderr
    found = kcde("pmf", "-", "--column", "site", "--sheet", "south", "--json", stdin=two)
    assert json.loads(found.stdout)["n"] == 3
    assert "did you mean 'South'" in kcde("pmf", "-", "--sheet", "Suth", stdin=two, status=2).stderr
    assert "is for .xlsx" in kcde("pmf", "-", "--sheet", "South", stdin=PLAIN, status=2).stderr


def test_a_workbook_s_dates_are_dates(tmp_path):
    days = [datetime.datetime(2019, 2, 1), datetime.datetime(2019, 3, 1, 12, 30)]
    (path := tmp_path / "a.xlsx").write_bytes(book(data=[["x", "y"], *([day, 1] for day in days)]))
    assert read_pairs(str(path), "x", "y", data_file.Dialect())[0].tolist() == days


REFUSALS = {
    "line 7, column 'y': '#DIV/0!'": book(data=[*ROWS, [], ["b", 6, "#DIV/0!"]]),
    "'11' is the sum": book(data=[*ROWS, ["Total", 11, None]]),
    "formulas that were never": book(data=[["x", "y"], [1, "=A2"], [2, "=A3"], [3, "=A4"]]),
    "sheets are empty": book(data=[]),
    "a damaged workbook": zipped(b"<", ["xl/workbook.xml", "[Content_Types].xml"]),
    "Save it as .xlsx": b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1",
    "an archive of 2 files": zipped(PLAIN, ["a.csv", "b.csv"]),
    "a tar archive": gzip.compress(tarfile.TarInfo("data.csv").tobuf() + PLAIN),
    "unusual method": zipped(PLAIN, method=zipfile.ZIP_BZIP2),
    "more than 16,384 cells": b"x,y" + b",z" * 16_383 + b"\n1,2\n",
    "line 6 is longer than 1,000,000 bytes": PLAIN + b"1" * 1_000_001 + b"\n",
    "line 1 is longer": gzip.compress(b"1," * 600_000),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_refusals_name_their_cause(kcde, message):
    assert message in kcde("fit", "-", *FIT, stdin=REFUSALS[message], status=2).stderr


@pytest.mark.parametrize("pack", PACKERS)
def test_a_cut_archive_is_never_read_in_part(kcde, pack):
    cut = pack(PLAIN * 50)[:-6]
    assert "damaged" in kcde("fit", "-", *FIT, stdin=cut, status=2).stderr


def test_a_table_at_the_limits_on_a_line_and_on_columns_is_read(kcde):
    spare = 16_384 - 3
    header, *rows = PLAIN.splitlines()
    wide = [header + (b"," + b"z" * 60) * spare, *(row + b",0" * spare for row in rows)]
    wide[0] = wide[0].ljust(1_000_000)
    found = kcde("fit", "-", *FIT, stdin=b"\n".join(wide))
    assert found.stdout == kcde("fit", "-", *FIT, stdin=PLAIN).stdout


@pytest.mark.parametrize(
    ("limit", "size", "pack"),
    [
        ("MAX_BYTES", 20_000, bytes),
        ("MAX_LINES", 100, bytes),
        *[("MAX_UNPACKED_BYTES", 20_000, pack) for pack in PACKERS],
    ],
)
def test_a_file_past_a_limit_on_size_is_refused(kcde, monkeypatch, limit, size, pack):
    monkeypatch.setattr(source, limit, size)
    padding = size - (PLAIN.count(b"\n") if limit == "MAX_LINES" else len(PLAIN))
    for extra, status in [(0, 0), (1, 2)]:
        Path("data").write_bytes(content := pack(PLAIN + b"\n" * (padding + extra)))
        for result in [
            kcde("fit", "data", *FIT, status=status),
            kcde("fit", "-", *FIT, stdin=content, status=status),
        ]:
            assert ("the limit" in result.stderr) == bool(extra)


@pytest.mark.parametrize(
    ("module", "limit", "size"),
    [
        (source, "MAX_UNPACKED_BYTES", 1000),
        (workbook, "MAX_UNPACKED_BYTES", 20),
        (data_file, "MAX_ROWS", 3),
    ],
)
def test_a_workbook_has_the_limits_too(kcde, monkeypatch, module, limit, size):
    monkeypatch.setattr(module, limit, size)
    assert "the limit" in kcde("fit", "-", *FIT, stdin=SAME["workbook"], status=2).stderr
