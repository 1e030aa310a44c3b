"""`kcde pmf` from the file to what it prints and writes."""

import errno
import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from kcde_cli import fit_pmf

COUNTS = Path(__file__).parents[1] / "data/f1_n100.csv"
ANSWERS = "answer\n" + "yes\n" * 6 + "no\n" * 2
SCORES = "score\n1\n2\n2\n3\n3\n3\n4\n4\n5\n"


def estimates(result):
    return {tuple(row["cell"]): row["estimate"] for row in json.loads(result.stdout)["cells"]}


def test_the_default_is_that_of_the_python_api(kcde):
    found = estimates(kcde("pmf", COUNTS, "--json"))
    assert list(found.values()) == pytest.approx(fit_pmf(pd.read_csv(COUNTS)).pmf(list(found)))
    assert sum(found.values()) == pytest.approx(1, abs=1e-3)


def test_a_frequency_table_gives_the_raw_rows_result(kcde):
    table = pd.read_csv(COUNTS).value_counts().rename("Effectif").to_csv(sep=";")
    result = kcde("pmf", "-", "--json", stdin=table)
    assert "frequency table" in result.stderr
    assert json.loads(result.stdout)["n"] == 100
    assert estimates(result) == pytest.approx(estimates(kcde("pmf", COUNTS, "--json")))


def test_declared_levels_get_their_share_in_their_order(kcde):
    levels = ["--levels", "ANSWER=yes, maybe, no", "--bandwidth", 0.2]
    found = estimates(kcde("pmf", "-", "--json", *levels, stdin=ANSWERS))
    assert list(found) == [("yes",), ("maybe",), ("no",)]
    assert list(found.values()) == pytest.approx([0.625, 0.1, 0.275])


@pytest.mark.parametrize(
    ("yes", "no", "options"),
    [
        (1000, 0, ["--kernel", "dirdu"]),
        (0.5, -1, ["--kernel", "dirdu"]),
        (10, 9, ["--labels", "answer"]),
        (1.0, 0, ["--levels", "answer=0,1"]),
    ],
)
def test_the_codes_of_categories_do_not_matter(kcde, yes, no, options):
    coded = ANSWERS.replace("yes", str(yes)).replace("no", str(no))
    as_text = estimates(kcde("pmf", "-", "--json", stdin=ANSWERS))
    as_codes = estimates(kcde("pmf", "-", "--json", *options, stdin=coded))
    assert list(as_codes.values()) == pytest.approx(list(as_text.values()))


def test_the_text_has_each_cell_and_missing_rows_are_counted(kcde):
    result = kcde("pmf", "-", "--bandwidth", 0.2, stdin=ANSWERS + "NA\n")
    assert "yes 6 0.7500 0.6500" in " ".join(result.stdout.split())
    assert "missing value: 1" in result.stderr


@pytest.mark.parametrize(("option", "ends"), [("Score=1,5", (1, 5)), ("score=1,", (1, None))])
def test_bounds_are_those_of_the_python_api(kcde, option, ends):
    found = estimates(kcde("pmf", "-", "--json", "--bounds", option, stdin=SCORES))
    fit = fit_pmf(list(map(int, SCORES.split()[1:])), bounds=ends)
    assert list(found.values()) == pytest.approx(fit.pmf(list(found)))
    assert found.get((0,), 0) == 0
    assert (found.get((6,), 0) > 0) == (ends[1] is None)


def test_files_are_written_though_the_output_has_no_reader(tmp_path):
    """As under Jupyter's `!kcde ... | head`, whose plotting back end is not installed here."""
    reader, writer = os.pipe()
    os.close(reader)
    files = [tmp_path / "cells.csv", tmp_path / "cells.svg"]
    table = pd.read_csv(COUNTS).value_counts().to_csv()  # which has a note
    subprocess.run(
        [sys.executable, "-m", "kcde_cli", "pmf", "-", "--grid", files[0], "--plot", files[1]],
        input=table.encode(),
        stdout=writer,
        stderr=writer,
        cwd=Path(__file__).parents[2],
        env=os.environ | {"MPLBACKEND": "module://matplotlib_inline.backend_inline"},
        check=False,
    )
    os.close(writer)
    assert pd.read_csv(files[0])["count"].sum() == 100
    assert files[1].read_bytes().rstrip().endswith(b"</svg>")


@pytest.mark.parametrize(("option", "name"), [("--grid", "cells.csv"), ("--plot", "cells.svg")])
def test_a_full_disk_leaves_the_old_file(kcde, monkeypatch, option, name):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    Path(name).write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    result = kcde("pmf", "-", option, name, stdin=ANSWERS, status=2)
    assert name in result.stderr
    assert (Path(name).read_text(), result.stdout) == ("old", "")


def test_names_and_labels_stay_text(kcde):
    content = "=name,count\n" + "=1+1,2\n\x1b[31mred,1\n" * 3
    result = kcde("pmf", "-", "--grid", "cells.csv", "--encoding", "utf-8", stdin=content)
    assert r"\x1b[31mred" in result.stdout
    cells = pd.read_csv("cells.csv")
    assert list(cells) == ["'=name", "count", "cell_count", "cell_observed", "cell_estimate"]
    assert cells.groupby("'=name")["cell_count"].sum()["'=1+1"] == 3


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("k\n1\n2\n-3\n", [], "line 4, column 'k': '-3' is not a count"),
        ("k\n1\n2.5\n3\n", [], "line 3, column 'k': '2.5' is not a count"),
        (ANSWERS, ["--levels", "answer=yes,maybe"], "line 8, column 'answer': 'no' is not among"),
        ("k\n1\n2\n2\n", ["--levels", "k=1,2,3", "--kernel", "binomial"], "needs dirdu"),
        (ANSWERS, ["--levels", "answer"], "--levels takes COL=A,B"),
        ("answer\nyes\nyes\nyes\n", [], "one level"),
        (ANSWERS, ["--kernel", "binomial"], "'yes' is not a count"),
        (ANSWERS, ["--selector", "local-bayes", "-o", "beta=-1"], "beta"),
        (ANSWERS, ["--selector", "lscv", "--bandwidth", 0.1], "nothing to select"),
        (SCORES, ["--bounds", "score=1"], "--bounds takes COL=LO,HI"),
        (SCORES, ["--bounds", "score=1,4"], "beyond its upper bound"),
        (SCORES, ["--bounds", "scor=1,5"], "did you mean 'score'"),
        (ANSWERS, ["--raw", "--frequency", "answer"], "not both"),
    ],
)
def test_bad_input_is_refused_with_the_cause(kcde, content, options, message):
    result = kcde("pmf", "-", *options, stdin=content, status=2)
    assert message in result.stderr
    assert result.stdout == ""


def test_a_plot_that_cannot_be_written_leaves_the_old_grid_too(kcde, monkeypatch):
    room = [True]

    def fsync(_):
        if not room:
            raise OSError(errno.ENOSPC, "No space left on device")
        room.pop()

    Path("cells.csv").write_text("old")
    monkeypatch.setattr(os, "fsync", fsync)
    result = kcde("pmf", "-", "--grid", "cells.csv", "--plot", "cells.svg", stdin=ANSWERS, status=2)
    assert "cannot write cells.svg" in result.stderr
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"cells.csv": "old"}
