"""`kcde compare`: that it passes what is right, and above all that it can fail."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
import yaml

from kcde_cli.results import printed_tables as printed
from kcde_cli.study.comparison import allowance
from kcde_cli.study.config.reader import read_config
from kcde_cli.study.config.shipped import shipped_configs
from tests.study.helpers import table, write_config

# Table 3.2 as format 1 wrote it. Never write it anew: it stands for the folders that users keep.
FORMAT_1 = Path(__file__).with_name("format_1")
NARROW = """
import kcde_cli

class Narrow(kcde_cli.ConditionalKernel):
    name = "narrow"
    radius = 1.0

    def pdf(self, u):
        return 0.75 * (1 - u**2)
"""


@pytest.fixture
def kept():
    return Path(shutil.copytree(FORMAT_1, "results/table32"))


def variant(name, **changes):
    """A shipped config, changed, under the same labels and the same printed table."""
    keys = yaml.safe_load(shipped_configs()[name].read_text(encoding="utf-8"))
    return write_config(**{"plugins": None} | keys | changes)


def edit_summary(folder, change):
    """Change the numbers, and drop the digests that would show it."""
    change(table("summary", folder)).to_csv(Path(folder, "summary.csv"), index=False)
    manifest = json.loads(Path(folder, "manifest.json").read_bytes())
    Path(folder, "manifest.json").write_text(json.dumps(manifest | {"tables": {}}))


def verdicts(folder="results/study"):
    """Of the cells that were run."""
    return table("comparison", folder).query("verdict != 'missing'")


def test_a_folder_of_format_1_is_compared_and_reported(kcde, kept):
    assert "25 of 25 numbers match" in kcde("compare").stdout
    header = (kept / "comparison.csv").read_text(encoding="utf-8").partition("\n")[0]
    assert header.startswith("model,kernel,selector,n,quantity,published,value,mcse,verdict")
    kcde("report", kept)
    assert list(kept.glob("*.tex"))


@pytest.mark.parametrize(
    ("name", "departure"),
    [
        ("table32", {"kernels": [{"name": "narrow", "label": "epanechnikov"}], "plugins": "k.py"}),
        ("table31", {"models": [{"name": "model-3.5", "noise_sd": 12}]}),
    ],
)
def test_a_departure_from_the_printed_design_is_rejected(kcde, name, departure):
    Path("k.py").write_text(NARROW)
    kcde("run", variant(name, n=[50, 100]))
    kcde("compare", status=1)  # for the missing n
    assert verdicts()["verdict"].tolist() == ["match"] * 10

    kcde("run", variant(name, n=[50, 100], **departure))
    assert not Path("results/study/comparison.csv").exists()
    assert "UNEXPLAINED" in kcde("compare", status=1).stdout
    assert verdicts().query("quantity == 'b'")["verdict"].tolist() == ["differs"] * 2


def test_the_rule_allows_for_rounding_and_both_errors():
    assert allowance("0.0028", 0, 50, 50) == pytest.approx(0.00005)
    assert allowance("0.30", 0.01, 50, 50) == pytest.approx(0.005 + 0.04 * 2**0.5)
    # Four times the source's m: its error is twice ours.
    assert allowance("8.7e-03", 1e-4, 400, 100) == pytest.approx(5e-5 + 4e-4 * 5**0.5)


@pytest.mark.parametrize(("share", "status"), [(0.99, 0), (-0.99, 0), (1.01, 1), (-1.01, 1)])
def test_one_number_decides_the_exit_status(kcde, kept, share, status):
    def move(summary):  # the first row is a at n = 50, printed as 0.8877
        summary.loc[0, "value"] = 0.8877 + share * (0.00005 + 4 * 2**0.5 * summary["mcse"][0])
        return summary

    edit_summary(kept, move)
    kcde("compare", status=status)


def test_a_missing_cell_fails(kcde):
    kcde("run", variant("table32", n=[50]))
    assert "5 of 25 numbers match, 20 MISSING" in kcde("compare", status=1).stdout


@pytest.mark.parametrize("name", ["replications.csv", "summary.csv", "timings.csv"])
@pytest.mark.parametrize("is_old", [True, False])
def test_a_cut_table_is_refused(kcde, name, is_old):
    folder = Path("results/study")
    if is_old:
        shutil.copytree(FORMAT_1, folder)
    else:
        kcde("run", variant("table32", n=[50], m=3))
    header, *rows = (folder / name).read_bytes().splitlines(keepends=True)
    whole = b"".join(rows)
    for rest in (b"", rows[0], b"".join(rows[:-1]), b"".join(rows[1:]), whole[:-2]):
        (folder / name).write_bytes(header + rest)
        assert name in kcde("compare", status=2).stderr
        assert name in kcde("report", folder, status=2).stderr
    (folder / name).write_bytes((header + whole).replace(b"\n", b"\r\n"))  # as Git may on Windows
    assert "numbers match" in kcde("compare", status=0 if is_old else 1).stdout


def test_a_table_of_another_run_is_refused_and_a_run_mends_it(kcde):
    config = variant("table32", n=[50], m=3)
    kcde("run", config)
    kcde("run", config, "--seed", 1, "--out", "other")
    shutil.copy("other/summary.csv", "results/study")
    assert "summary.csv has been cut or changed" in kcde("compare", status=2).stderr
    assert "6 of them from saved work" in kcde("run", config).stderr
    kcde("compare", status=1)  # for the missing n


def test_no_results_fail_and_the_reference_copy_does_not_stand_in(kcde):
    kcde("compare", status=1)
    kcde("compare", "nowhere", status=1)
    shutil.copytree(FORMAT_1, "results/reference/table32")
    kcde("run", write_config())
    assert "Skipped" in kcde("compare", status=1).stderr
    kcde("compare", "results/reference", "results/study")


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("manifest.json", lambda text: text[:50], "damaged"),
        ("manifest.json", lambda text: json.dumps({"format_version": 2}), "Upgrade kcde"),
        ("summary.csv", lambda text: text.replace(",", ";"), "not as kcde wrote it"),
        ("summary.csv", lambda text: text.replace("mcse", "se"), "no column 'mcse'"),
        ("summary.csv", lambda text: text + text.splitlines()[1], "a row twice"),
        ("timings.csv", lambda text: "", "not as kcde wrote it"),
    ],
)
def test_a_damaged_folder_is_bad_input(kcde, kept, name, change, message):
    (kept / name).write_text(change((kept / name).read_text(encoding="utf-8")))
    assert message in kcde("compare", status=2).stderr


def test_a_known_difference_passes_only_near_its_long_run_value(kcde):
    kcde("run", variant("table1", models=["F1"], n=[20]))
    kcde("compare", status=1)  # for the missing cells
    rows = verdicts()
    assert rows["verdict"].tolist() == ["differs", "below-bound", "match", "below-bound"]
    assert rows["passed"].all()
    assert rows["bound"].tolist() == pytest.approx([1.066e-3] * 4, rel=1e-3)

    # Neither noise nor agreement with the print excuses a move from the long-run value.
    edit_summary("results/study", lambda s: s.assign(value=s["value"] * 1.5, mcse=s["mcse"] * 99))
    assert "OFF its long-run value" in kcde("compare", status=1).stdout
    assert not verdicts().dropna(subset="reason")["passed"].any()


def test_times_get_no_verdict_but_must_be_there(kcde):
    assert "(7.453, 5.567)" in kcde("run", "table2", "--m", 1).stdout
    assert "12 times shown" in kcde("compare").stdout
    kcde("run", variant("table2", n=[20], m=1))
    assert "8 times MISSING" in kcde("compare", "results/study", status=1).stdout


def test_running_needs_no_printed_table(kcde, monkeypatch):
    monkeypatch.setattr(printed, "FOLDER", Path("nowhere"))
    kcde("run", variant("table31", n=[50], m=2))
    assert len(table("summary")) == 6


@pytest.mark.parametrize("name", printed.PRINTED_TABLES)
def test_each_printed_table_is_whole_and_its_config_covers_it(name):
    source, design = printed.read_printed(name), read_config(shipped_configs()[name])
    counts = {"table31": 35, "table32": 25, "model36": 2, "bh2001": 28, "table1": 32, "table2": 0}
    assert (design.printed, len(source.values)) == (name, counts[name])
    keys = pd.concat([source.values, source.times]).iloc[:, :4].itertuples(index=False)
    assert set(keys) <= {cell.key for cell in design.cells}
    known = source.values[["reason", "long_run", "long_run_mcse", "long_run_m"]].dropna(how="all")
    assert known.notna().all(axis=None)
    assert set(known["reason"]) == set(source.reasons)
