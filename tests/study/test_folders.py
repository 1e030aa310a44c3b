"""A run harms nothing that it finds in its folder."""

from pathlib import Path

import pytest

from tests.study.helpers import (
    calls,
    lock_like_windows,
    probe,
    snapshot,
    table,
    wait_until,
    write_config,
)


@pytest.mark.parametrize("name", ["summary.csv", "table.txt", "comparison.csv", "manifest.json"])
@pytest.mark.parametrize("flags", [[], ["--fresh"]])
def test_a_users_file_of_the_same_name_is_refused(kcde, name, flags):
    Path("mine").mkdir()
    Path("mine", name).write_text('{"mine": 1}')
    assert name in kcde("run", write_config(), "--out", "mine", *flags, status=2).stderr
    assert snapshot("mine") == {Path("mine", name): b'{"mine": 1}'}


def test_a_users_other_files_are_left_alone(kcde):
    Path("notes.txt").write_text("mine")
    for flags in [[], ["--fresh"]]:
        kcde("run", write_config(), "--out", ".", *flags)
    assert Path("notes.txt").read_text(encoding="utf-8") == "mine"


@pytest.mark.parametrize("other", ["other.yaml", "elsewhere/study.yaml"])
def test_another_studys_folder_is_refused(kcde, other):
    kcde("run", write_config())
    before = snapshot("results")
    result = kcde("run", write_config(other, n=[30]), "--out", "results/study", "--fresh", status=2)
    assert "holds another study" in result.stderr
    assert snapshot("results") == before


def test_a_moved_or_a_wider_config_takes_its_folder_along(kcde):
    kcde("run", write_config(selectors=[probe()]))
    Path("study.yaml").unlink()
    kcde("run", write_config("moved/study.yaml", selectors=[probe()], n=[10]))
    kcde("run", write_config("wider.yaml", selectors=[probe()], m=7), "--out", "results/study")
    assert len(calls()) == 14 + 3  # one stored replication of each cell is checked


def test_two_runs_cannot_share_a_folder(kcde, start):
    config = write_config(selectors=[probe(sleep=60)], printed="table31")
    start("run", config, "--jobs", "1")
    wait_until(calls)
    before = snapshot("results")
    assert "another run is using" in kcde("run", config, "--fresh", status=2).stderr
    assert snapshot("results") == before
    assert "has not finished" in kcde("compare", "results/study", status=1).output


def test_one_wrong_config_stops_all_before_any_work(kcde):
    kcde("run", write_config(selectors=[probe()]), write_config("bad.yaml", m=0), status=2)
    assert not calls()
    assert not Path("results").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["study.yaml", "a/study.yaml"], "both write to"),
        (["study.yaml", "table31", "--out", "x"], "--out takes one config"),
        (["study.yaml", "--out", "study.yaml"], "is a file"),
        (["study.yaml", "--out", "study.yaml/inside"], "Not a directory"),
        (["tabel31"], "did you mean 'table31'"),
        (["configs/table31.yaml"], "did you mean 'table31'"),
        (["study.yml"], "did you mean 'study.yaml'"),
        (["study.yaml", "--m", 0], "m should be a whole number from 1"),
        (["study.yaml", "--seed", -1], "seed should be a whole number from 0"),
    ],
)
def test_bad_arguments(kcde, arguments, message):
    write_config(), write_config("a/study.yaml")
    assert message in kcde("run", *arguments, status=2).stderr


def test_damaged_work_is_named_and_fresh_mends_it(kcde):
    kcde("run", write_config())
    Path("results/study/.kcde/work.sqlite").write_bytes(b"not a database" * 100)
    assert "--fresh" in kcde("run", "study.yaml", status=2).stderr
    kcde("run", "study.yaml", "--fresh")
    assert len(table("replications")) == 24


def test_labels_that_look_like_numbers_or_gaps_are_read_back(kcde):
    labels = ["NA", "010", 'a, "b"', "é"]
    kcde("run", write_config(selectors=[{"name": "probe", "label": text} for text in labels]))
    kcde("report", "results/study", "--format", "svg")
    lines = Path("results/study/tables.md").read_text(encoding="utf-8").splitlines()
    assert [line.split("|")[2].strip() for line in lines[4:8]] == labels


@pytest.fixture
def reported(kcde, monkeypatch):
    """A study with a report of tables alone, which is quick."""
    monkeypatch.setattr("kcde_cli.cli.report.study_figures", lambda *_: [])
    kcde("run", write_config())
    kcde("report", "results")
    return Path("results/study")


@pytest.mark.parametrize("change", [["--m", 7], ["--m", 5], ["--seed", 8], ["--fresh"]])
def test_a_report_lasts_as_long_as_its_results(kcde, reported, change):
    assert "Removed" not in kcde("run", "study.yaml").stderr
    assert (reported / "tables.tex").exists()
    assert "kcde report results/study" in kcde("run", "study.yaml", *change).stderr
    assert not [*reported.glob("tables.*"), *reported.glob("rates.*")]


@pytest.mark.parametrize(
    "name", ["summary.csv", "replications.csv", "manifest.json", "table.txt", "tables.md"]
)
def test_a_file_open_in_excel_costs_nothing(kcde, reported, monkeypatch, name):
    def visible():
        return {path: data for path, data in snapshot(reported).items() if "work" not in path.name}

    before = visible()
    with monkeypatch.context() as patch:
        lock_like_windows(patch, name)
        message = kcde("run", "study.yaml", "--m", 7, status=2).stderr
    assert name in message
    assert "close the file" in message
    assert visible() == before
    kcde("report", reported)
    assert "28 of them from saved work" in kcde("run", "study.yaml", "--m", 7).stderr


def test_a_run_resumes_without_its_manifest(kcde, reported):
    manifest = reported / "manifest.json"
    manifest.write_bytes(manifest.read_bytes()[:99])
    assert "delete it" in kcde("run", "study.yaml", status=2).stderr
    manifest.unlink()
    assert f"{reported} holds no results" in kcde("report", "results", status=2).stderr
    other = write_config("other.yaml", n=[30])
    assert "holds another study" in kcde("run", other, "--out", reported, status=2).stderr
    assert "24 of them from saved work" in kcde("run", "study.yaml").stderr
    assert "Removed" in kcde("run", "study.yaml", "--m", 7).stderr  # it still knows its report


def test_an_edited_report_is_neither_replaced_nor_removed(kcde, reported):
    (reported / "tables.tex").write_text("my caption")
    assert "tables.tex was edited" in kcde("report", reported, status=2).stderr
    kcde("run", "study.yaml", "--m", 7)
    assert "tables.tex was edited" in kcde("report", reported, status=2).stderr
    assert (reported / "tables.tex").read_text(encoding="utf-8") == "my caption"
    (reported / "tables.tex").unlink()
    kcde("report", reported)
    assert "m = 7" in (reported / "tables.tex").read_text(encoding="utf-8")
