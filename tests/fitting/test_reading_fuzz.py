"""Damaged files are read or refused, and never give a traceback.

For a long run, give a reader's name and a number of seconds:
`python tests/fitting/test_reading_fuzz.py pairs 600`.
"""

import gzip
import io
import random
import sys
import tempfile
import time
import warnings
import zipfile
from pathlib import Path

import openpyxl
import pytest

from kcde_cli import InputError
from kcde_cli.data.reading.counts import Categories, read_counts, read_wide_counts
from kcde_cli.data.reading.data_file import DataFile, Dialect
from kcde_cli.study.config.reader import read_config
from tests.fitting.pairs import read_pairs

TABLES = [
    "x,y\n1,2.5\n2,3.5\n3,1\n4,7\n5,2\n6,3\n7,5\n",
    'Title\n\nx;y;z\n1,5;1 234,5;é\n2;3;"a\nb"\n3;NA;c\n\nSource: none\n',
    "# x y\n1 2.500\n2 3.125\n3 0.5\n",
    'sep=\t\n""\t"x"\t"y"\n"1"\t31/01/2019\t4\n"2"\t01/02/2019 10:30\t5\n',
    "x,y\n2019-01-31T10:00Z,1\n2019-02-01T11:00+01:00,2\n",
    "x|y\n20190131|1\n20190228|-99\n20190331|3\n",
    "x,y,Freq\nu,0,3\nu,1,4\nv,0,1\nv,1,2\n",
    "x\\y,0,1,All\nu,3,2,5\nv,5,1,6\nAll,8,3,11\n",
    ",count\nu,3\nv,4\n",
]
CONFIG = """\
models:
  - &base {name: model-3.5, noise_sd: 5e0, label: a}
  - {<<: *base, label: "b"}
kernels: [gaussian]
n: [50, 100]
m: 10
selectors: [lscv, {name: mh, iterations: 1000}]
baseline: lscv
"""
PIECES = [
    *"\"',;|.:-/\\#\n\r\t \0\xa0−é09e%[]{}&*!?",
    *["\n\n", "Total", "NA", "999", "1e999", "1e308", "x,y\n", "# ", "Jan ", "<<: ", "null", "٣"],
]
DIALECTS = [
    *[Dialect()] * 4,
    Dialect(decimal=",", missing=("u", "1")),
    Dialect(header_line=0, dates="day-first"),
    Dialect(header_line=2, separator=",", encoding="latin-1"),
]


def damaged(text, rng):
    for _ in range(rng.randint(0, 5)):
        start = rng.randrange(len(text) + 1)
        copied = text[rng.randrange(len(text) + 1) :][: rng.randint(0, 20)]
        new = rng.choice([rng.choice(PIECES), rng.choice(PIECES), copied, ""])
        text = text[:start] + new + text[start + rng.choice([0, 0, 1, 2, 9, 30]) :]
    return text


def table(rng):
    encoding = rng.choice(["utf-8"] * 4 + ["cp1252", "utf-16"])
    return damaged(rng.choice(TABLES), rng).encode(encoding, "replace")


def packed(rng):
    """A compressed table or a workbook, with damage to one of its parts or to its own bytes."""
    book = openpyxl.Workbook()
    for row in [["x", "y"], [1, 2.5], ["2", True], [3, "=A2"], [4, 7]][: rng.randint(2, 5)]:
        book.active.append(row)
    book.save(saved := io.BytesIO())
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(changed := io.BytesIO(), "w") as new:
        victim = rng.choice(["xl/worksheets/sheet1.xml", rng.choice(old.namelist())])
        for name in old.namelist():
            part = old.read(name).decode()
            new.writestr(zipfile.ZipInfo(name), damaged(part, rng) if name == victim else part)
    content = bytearray(rng.choice([changed.getvalue(), gzip.compress(table(rng), mtime=0)]))
    for _ in range(rng.choice([0, 0, 2])):
        content[-rng.randint(1, min(len(content), 800))] = rng.randrange(256)
    return content


def pairs(path, rng):
    dialect = rng.choice(DIALECTS)
    read_pairs(str(path), *(("V1", "V2") if dialect.header_line == 0 else "xy"), dialect)


def counts(path, rng):
    is_wide, columns = rng.random() < 0.3, rng.choice([[], [], ["x"]])
    file = DataFile(str(path), [] if is_wide else columns, rng.choice(DIALECTS), is_wide)
    categories = Categories(rng.choice([[], [], ["x"]]), {}, rng.random() < 0.3)
    if is_wide:
        read_wide_counts(file, categories)
    else:
        read_counts(file, columns, rng.choice([None, None, "y"]), rng.random() < 0.3, categories)


READERS = {
    "pairs": (table, pairs),
    "counts": (table, counts),
    "packed": (packed, pairs),
    "config": (lambda rng: damaged(CONFIG, rng).encode(), lambda path, _: read_config(path)),
}


def is_read(reader, seed, folder):
    """Whether the reader takes the file of this seed. It may also refuse it, and nothing else."""
    make, read = READERS[reader]
    rng, path = random.Random(seed), Path(folder, "input")
    path.write_bytes(content := make(rng))
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            read(path, rng)
    except InputError:
        return False
    except Exception as error:
        error.add_note(f"seed {seed}: {bytes(content[:500])!r}")
        raise
    return True


@pytest.mark.parametrize(
    ("reader", "files"), [("pairs", 150), ("counts", 300), ("packed", 40), ("config", 100)]
)
def test_a_damaged_file_is_read_or_refused(tmp_path, reader, files):
    assert {is_read(reader, seed, tmp_path) for seed in range(files)} == {True, False}


if __name__ == "__main__":
    name, end = sys.argv[1], time.process_time() + float(sys.argv[2])
    outcomes, slowest = [], 0.0
    with tempfile.TemporaryDirectory() as scratch:
        while (start := time.process_time()) < end:
            outcomes.append(is_read(name, len(outcomes), scratch))
            slowest = max(slowest, time.process_time() - start)
    print(
        f"{name}: {len(outcomes):,} files, {sum(outcomes):,} read, the slowest in {slowest:.2f} s"
    )
