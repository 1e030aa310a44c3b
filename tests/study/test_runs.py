"""What a run computes, reuses and records."""

import io
import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kcde_cli
from kcde_cli import fingerprint
from tests.study.helpers import PROBES, calls, probe, result_bytes, table, write_config

KEYS = ["model", "kernel", "selector", "n"]


def test_adding_and_reordering_changes_no_other_cell(kcde):
    kcde("run", write_config(selectors=["probe", "grid-aise"]))
    wider = write_config(
        "wider.yaml",
        models=["model-3.6", "model-3.5"],
        kernels=["epanechnikov", "gaussian"],
        n=[20, 15, 10],
        selectors=["grid-aise", "pooled-probe", "probe"],
    )
    kcde("run", wider)
    for small, large in zip(result_bytes(), result_bytes("results/wider"), strict=True):
        assert set(small.splitlines()) < set(large.splitlines())


def test_all_kernels_and_selectors_see_the_same_samples(kcde):
    selectors = ["probe", {"name": "probe", "factor": 2, "label": "twice"}]
    kcde("run", write_config(kernels=["gaussian", "box"], selectors=selectors))
    rows = table("replications")
    assert (rows.groupby(["n", "replication"])["a"].agg(["nunique", "size"]) == [1, 4]).all(
        axis=None
    )
    assert rows["a"].nunique() == 2 * 6


def test_a_replications_sample_can_be_written_again(kcde):
    config = write_config(models=[{"name": "model-3.5", "x_sd": 1, "label": "tight"}])
    kcde("run", config)
    written = kcde("sample", "tight", "--config", config, "-n", 20, "--replication", 4).stdout
    x = pd.read_csv(io.StringIO(written))["x"].to_numpy()
    row = table("replications").query("selector == 'probe' and n == 20 and replication == 4")
    assert (row["a"].item(), row["ise"].item()) == (x[0], pytest.approx(x.var()))


@pytest.mark.parametrize("name", ["probe", "pooled-probe"])
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("raise", r"ArithmeticError: no optimum \(probes.py, line \d+\)"),
        ("exit", "SystemExit"),
        ("nan", "ValueError"),
    ],
)
def test_a_failure_is_a_row_and_is_not_redrawn(kcde, name, fault, message):
    kcde("run", write_config("sound.yaml", selectors=["probe"], n=[10], m=12))
    first_x = table("replications", "results/sound")["a"]
    config = write_config(selectors=[probe(name, above=10, fault=fault)], n=[10], m=12)
    result = kcde("run", config, status=1)

    rows, failed = table("replications"), first_x > 10
    assert 0 < failed.sum() < 12
    assert (rows["status"] == np.where(failed, "failed", "ok")).all()
    assert rows["message"][failed].str.match(message).all()
    assert rows["ise"].isna().equals(failed)
    summary = table("summary").set_index("quantity")
    assert (summary["used"] == (~failed).sum()).all()
    assert summary["value"]["a"] == pytest.approx(first_x[~failed].mean())
    assert f"--replication {failed.idxmax() + 1}" in result.stderr


@pytest.mark.parametrize("label", ["tight", "it's (a & b)", "$b_1$ 50%"])
def test_the_advised_command_is_the_same_in_every_shell(kcde, label):
    models = ["model-3.6", {"name": "model-3.5", "label": label}]
    config = write_config("my studies/a.yaml", models=models, selectors=[probe(above=5)])
    command = kcde("run", config, status=1).stderr.partition("sample: ")[2].splitlines()[0]
    # cmd.exe keeps single quotes, and the shells disagree on the others even in double quotes.
    assert re.fullmatch(r"""([\w ./-]|"[^"$`%!\\]*")+""", command)
    first = kcde(*shlex.split(command)[1:]).stdout.splitlines()[1]
    assert float(first.split(",")[0]) > 5


def test_a_failure_is_tried_again(kcde):
    cure = Path("cure").resolve()
    config = write_config(selectors=[probe(above=10, cure=str(cure))])
    kcde("run", config, status=1)
    failed = (table("replications")["status"] == "failed").sum()
    cure.touch()
    kcde("run", config)
    assert len(calls()) == 12 + failed + 2  # and one stored replication of each cell is checked


@pytest.mark.parametrize(
    ("options", "message"),
    [({"fault": "pilot"}, "no range"), ({"moves": 99}, "no pooled"), ({"above": -99}, "no opt")],
)
def test_a_pooled_cell_that_fails_whole_keeps_its_rows(kcde, options, message):
    kcde("run", write_config(selectors=["probe", probe("pooled-probe", **options)]), status=1)
    rows = table("replications").query("selector == 'pooled-probe'")
    assert len(rows) == 12
    assert rows["message"].str.contains(message).all()
    assert table("summary").query("selector == 'pooled-probe'")["used"].tolist() == [0, 0]


def test_a_pooled_cell_reports_its_own_estimates_from_its_last_grid(kcde):
    kcde("run", write_config(selectors=[probe("pooled-probe", moves=3)], n=[10]))
    summary = table("summary").set_index("quantity")
    assert (summary["mcse"]["a"], summary["value"]["b"]) == (0.125, 3)
    assert len(calls()) == 4 * 6


def test_a_workers_warning_reaches_the_user_also_on_resuming(kcde):
    config = write_config(selectors=[probe(above=-99, fault="warn")], n=[10])
    for _ in range(2):
        assert "UserWarning: a rough criterion (6 times)" in kcde("run", config).stderr


def test_workers_have_one_blas_thread(kcde):
    kcde("run", write_config(selectors=["threads"]))
    assert (table("replications")["ise"] == 1).all()


@pytest.mark.parametrize(
    ("changes", "computed"),
    [
        ({}, 0),
        ({"m": 9}, 3 * 2 * 3),
        ({"m": 4}, 0),
        ({"n": [20, 30, 10]}, 6 * 3),
        ({"seed": 8}, 36),
    ],
)
def test_only_what_is_missing_is_computed(kcde, changes, computed):
    selectors = [probe(), probe("pooled-probe")]  # three calls a sample
    kcde("run", write_config(selectors=selectors))
    config = Path(write_config(selectors=selectors, **changes))
    config.write_text(config.read_text(encoding="utf-8") + "# a new comment\n")
    kcde("run", config)
    assert len(calls()) == 36 + computed + (
        0 if "seed" in changes else 6
    )  # one stored sample is checked
    kcde("run", config, "--out", "unbroken")
    assert result_bytes() == result_bytes("unbroken")


def test_raising_m_gives_the_pooled_oracle_of_an_unbroken_run(kcde):
    config = write_config(plugins=None, selectors=["grid-aise"], n=[30], m=3)
    kcde("run", config)
    assert "3 of them from saved work" in kcde("run", config, "--m", 8).stderr
    kcde("run", config, "--m", 8, "--out", "unbroken")
    assert result_bytes() == result_bytes("unbroken")


def test_a_changed_option_is_computed_anew_and_a_changed_label_is_not(kcde):
    kcde("run", write_config(selectors=[probe()]))
    kcde("run", write_config(selectors=[probe(label="renamed"), probe(factor=3)]))
    assert len(calls()) == 24 + 2  # one stored replication of each cell is checked
    ise = table("replications").groupby("selector")["ise"].sum()
    assert ise["probe"] == pytest.approx(3 * ise["renamed"])


def test_a_changed_plugin_is_computed_anew_and_its_comments_do_not_count(kcde):
    plugin = Path(shutil.copy(PROBES, "mine.py"))
    config = write_config(plugins=["mine.py"], selectors=[probe()])
    kcde("run", config)
    before = table("replications")["ise"]
    plugin.write_text("# A comment.\n" + plugin.read_text("utf-8"))
    kcde("run", config)
    assert len(calls()) == 12 + 2
    plugin.write_text(plugin.read_text("utf-8").replace("SCALE = 1.0", "SCALE = 2.0"))
    kcde("run", config)
    np.testing.assert_allclose(table("replications")["ise"], 2 * before)


@pytest.mark.parametrize("name", ["probe", "pooled-probe"])
@pytest.mark.parametrize("when", ["at import", "at each call"])
def test_a_plugins_edited_data_file_gives_fresh_results(kcde, name, when):
    data = Path("scale.txt").resolve()
    read = f"float(Path({str(data)!r}).read_text())"
    scale = f"SCALE = {read}" if when == "at import" else "SCALE = 1.0"
    source = PROBES.read_text("utf-8").replace("SCALE = 1.0", scale)
    factor = "SCALE" if when == "at import" else read
    Path("mine.py").write_text(source.replace("return SCALE", f"return {factor}"), "utf-8")
    config = write_config(plugins=["mine.py"], selectors=[name])
    data.write_text("1")
    kcde("run", config)
    before = table("replications")["ise"]

    data.write_text("2")
    assert "from saved work" not in kcde("run", config, "--m", 3).stderr
    assert "6 of them from saved work" in kcde("run", config).stderr
    np.testing.assert_allclose(table("replications")["ise"], 2 * before)

    data.unlink()  # a fault that passes costs no saved work
    kcde("run", config, status=2 if when == "at import" else 1)
    data.write_text("2")
    assert "12 of them from saved work" in kcde("run", config).stderr


def test_a_changed_kcde_is_computed_anew(kcde, monkeypatch):
    package = Path(shutil.copytree(Path(kcde_cli.__file__).parent, "copy")).resolve()
    monkeypatch.setattr(fingerprint, "__file__", str(package / "fingerprint.py"))
    monkeypatch.setattr("kcde_cli.study.design.code_digest", fingerprint.code_digest.__wrapped__)
    config = write_config(selectors=[probe()])
    for edited, total in [(None, 12), ("cli/run.py", 14), ("kernels/continuous.py", 26)]:
        if edited:
            (package / edited).write_text("CHANGED = True\n")
        kcde("run", config)
        assert len(calls()) == total


def test_fresh_starts_again(kcde):
    config = write_config(selectors=[probe()])
    kcde("run", config)
    kcde("run", config, "--fresh")
    assert len(calls()) == 24


def test_the_manifest_records_the_resolved_config(kcde):
    kcde("run", write_config(), "--m", 2, "--seed", 0)
    manifest = json.loads(Path("results/study/manifest.json").read_text(encoding="utf-8"))
    config = manifest["config"]
    assert (manifest["format_version"], config["m"], config["seed"]) == (1, 2, 0)
    assert config["models"][0]["options"]["noise_sd"] == 10
    assert manifest["versions"]["NumPy"] == np.__version__
    assert table("timings")[KEYS].equals(table("summary")[KEYS].drop_duplicates(ignore_index=True))


def test_run_study_returns_the_summary_and_warns_of_failures():
    config = write_config(selectors=["probe", probe(above=10, label="frail")])
    with pytest.warns(RuntimeWarning, match="replications failed"):
        summary = kcde_cli.run_study(config, jobs=1, m=5)
    pd.testing.assert_frame_equal(summary, table("summary"))
    assert summary["used"].max() == 5
