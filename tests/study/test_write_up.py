import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats

import kcde_cli as kcde_api
from kcde_cli.study.seeds import draw_sample
from tests.study.helpers import ROOT, table, write_config
from tests.study.test_tables import KEPT, compiled


@pytest.fixture
def drawn(kcde, monkeypatch):
    """Report a study, and give the figures of its replication, which are not rendered."""
    figures = []
    monkeypatch.setattr("kcde_cli.cli.report.study_figures", lambda *_: [])
    monkeypatch.setattr(Figure, "savefig", lambda figure, *_, **__: figures.append(figure))

    def report(*options, folder="results/study"):
        figures.clear()
        notes = kcde("report", folder, "--format", "svg", *options).stderr
        return list(figures), notes

    return report


def test_the_slices_are_the_true_density_and_the_studys_own_estimates(kcde, drawn):
    selectors = [{"name": "mh", "iterations": 200}, "amise"]
    kcde("run", write_config(plugins=None, selectors=selectors, m=2))
    (slices, surfaces, traces), _ = drawn("-n", 10, "--replication", 2)
    assert (len(slices.axes), len(surfaces.axes), len(traces.axes)) == (3, 3, 2)
    rows = draw_sample(kcde_api.model("model-3.5"), 10, 7, 2)
    x = np.quantile(rows[:, 0], [0.02, 0.98]).mean()
    true, *estimates = (line.get_xydata().T for line in slices.axes[1].lines[::2])
    assert true[1] == pytest.approx(stats.norm.pdf(true[0], 10 + 5 * x, 10))
    recorded = table("replications").query("n == 10 and replication == 2")[["a", "b"]].to_numpy()
    for (y, density), bandwidth in zip(estimates, recorded, strict=True):
        fit = kcde_api.fit_conditional(*rows.T, bandwidth=bandwidth)
        assert density == pytest.approx(fit.pdf(y, x), abs=1e-6)
    assert "only 2 replications" in kcde("report", "results", "--replication", 3, status=2).stderr


def test_a_plug_in_is_drawn_only_if_its_config_is_named(kcde, drawn):
    config = ROOT / "docs/example/several.yaml"
    kcde("run", config, "--m", 1)
    figures, notes = drawn(folder="results/several")
    assert "name the config with --config" in notes
    assert len(drawn("--config", config, folder="results/several")[0]) > len(figures)


def test_a_selector_that_has_changed_is_not_drawn(kcde, drawn):
    kcde("run", write_config(plugins=None, selectors=["rule-normal"], m=1))
    manifest = Path("results/study/manifest.json")
    manifest.write_text(manifest.read_text("utf-8").replace('"seed": 7', '"seed": 8'), "utf-8")
    figures, notes = drawn()
    assert (figures, "rule-normal no longer gives" in notes) == ([], True)


def test_a_folder_of_format_1_is_drawn(drawn):
    assert len(drawn("-n", 50, folder=shutil.copytree(KEPT, "kept"))[0]) == 2


def test_each_table_compiles_alone_and_the_compact_one_marks_the_best(kcde, drawn):
    factors = {"worst": 9, "best": 2, "oracle": 1}
    selectors = [{"name": "probe", "label": k, "factor": v} for k, v in factors.items()]
    kcde("run", write_config(selectors=selectors, oracle="oracle"))
    drawn()
    files = {path: path.read_text("utf-8") for path in Path("results/study").glob("table-*.tex")}
    assert len(files) == 3
    for path, text in files.items():
        assert re.findall(r"\\label\{(.*)\}", text) == [path.stem.replace("table-", "tab:study:")]
    compact = files[Path("results/study/table-ise-model-3-5-gaussian.tex")].splitlines()
    marked = {line.split()[0]: line.count("boldmath") for line in compact if r"\pm" in line}
    assert marked.items() >= {"worst": 0, "best": 2, "oracle": 0}.items()
    inputs = "".join(rf"\input{{{path.as_posix()}}}" for path in files)
    compiled("pdflatex", r"\usepackage{booktabs}", inputs)
