"""`kcde report` draws the numbers of the study, whatever its shape."""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from matplotlib.figure import Figure

from kcde_cli.cli.main import main
from kcde_cli.report.kernel_figure import kernel_figure

CELL_KEYS = ["model", "kernel", "selector", "n"]
AWKWARD = "$b_1$ & 50%"


def made_up(
    models=("model-3.5",),
    kernels=("gaussian",),
    selectors=("grid-aise", "h"),
    n=(50, 100, 1000),
    family="conditional",
    rng=None,
    printed=None,
    failed=(),
):
    """Write a study of 21 replications whose ISE is n^(−1/2) times a known or a random factor."""
    axes = [models, kernels, selectors, n]
    index = pd.MultiIndex.from_product([*axes, range(21)], names=[*CELL_KEYS, "replication"])
    rows = index.to_frame(index=False)
    factor = rng.gamma(4, size=len(rows)) if rng else 0.5 + rows["replication"] / 20
    rows = rows.assign(ise=factor / np.sqrt(rows["n"]), status="ok")
    rows.loc[rows["model"].isin(failed), ["ise", "status"]] = np.nan, "failed"
    summary = rows.groupby(CELL_KEYS)["ise"].agg(value="mean", mcse="sem", used="count")
    summary = summary.reset_index().assign(quantity="ise")
    timings = summary[CELL_KEYS].assign(replications=21, cpu_seconds=21e-3 * summary["n"])
    config = {
        axis: [{"name": label, "label": label, "options": {}} for label in labels]
        for axis, labels in zip(["models", "kernels", "selectors"], axes, strict=False)
    } | {"n": n, "m": 21, "seed": 1, "printed": printed}
    manifest = {"format_version": 1, "name": "made-up", "complete": True, "source": None}
    manifest |= {"family": family, "config": config, "versions": {}, "machine": {}}
    Path("manifest.json").write_text(json.dumps(manifest))
    for name, table in {"replications": rows, "summary": summary, "timings": timings}.items():
        table.to_csv(f"{name}.csv", index=False)


@pytest.fixture
def figures(tmp_path, monkeypatch):
    """Report a made-up study, and give the figures that were saved, by name."""
    monkeypatch.chdir(tmp_path)
    saved, save = [], Figure.savefig
    monkeypatch.setattr(Figure, "savefig", lambda *a, **k: (saved.append(a[0]), save(*a, **k)))

    def report(**design):
        made_up(**design)
        result = CliRunner().invoke(main, ["report", ".", "--format", "svg", "--replication", "0"])
        assert (result.exit_code, result.stderr) == (0, "")
        return dict(zip(["ise", "time", "boxes", "rate"], saved, strict=False))

    return report


def has_line(axes, x, y):
    wanted = np.column_stack([x, y])
    drawn = [line.get_xydata() for line in axes.lines]
    return any(
        points.shape == wanted.shape and np.allclose(points, wanted, rtol=1e-3, equal_nan=True)
        for points in drawn
    )


def test_errors_and_times_are_drawn_beside_the_printed_ones(figures):
    drawn, n = figures(printed="table31"), np.array([50, 100, 1000])
    [errors], [times] = drawn["ise"].axes, drawn["time"].axes
    assert has_line(errors, n, n**-0.5)
    assert has_line(errors, n, [0.0028, 0.0022, 0.0007])
    assert has_line(errors, n, [0.0071, 0.0055, 0.0018])
    factor = np.exp(1.96 * np.std(np.arange(21) / 20, ddof=1) / np.sqrt(21))
    bars = np.array(errors.collections[0].get_segments())[..., 1]
    assert bars == pytest.approx(np.outer(n**-0.5, [1 / factor, factor]))
    assert has_line(times, n, n / 1000)
    assert has_line(times, n, np.array([19.2417, 41.0333, 511.1093]) * 60 / 50)


def test_a_box_spans_the_quartiles(figures):
    [axes] = figures(n=[100])["boxes"].axes
    for box in axes.containers[0]:
        assert box.get_bbox().intervalx == pytest.approx([0.075, 0.125])
    assert [label.get_text() for label in axes.get_yticklabels()] == ["grid-aise", "h"]


def test_the_fitted_rate_is_the_true_one_and_its_error_is_its_spread(tmp_path, monkeypatch):
    def fitted(**design):
        monkeypatch.chdir(tempfile.mkdtemp(dir=tmp_path))
        made_up(**design)
        assert CliRunner().invoke(main, ["report", "."]).exit_code == 0
        return pd.read_csv("rates.csv")

    monkeypatch.setattr("kcde_cli.cli.report.study_figures", lambda *_: [])
    assert fitted()["rate"].tolist() == pytest.approx([-0.5, -0.5])
    rates = fitted(selectors=[f"s{number}" for number in range(400)], rng=np.random.default_rng(1))
    assert rates["rate"].std() == pytest.approx(rates["mcse"].mean(), rel=0.12)


@pytest.mark.parametrize(
    ("design", "panels", "has_rate"),
    [
        ({"n": [100], "kernels": ["gaussian", "box"]}, 2, False),
        ({"family": "discrete"}, 1, False),
        ({"selectors": ["lscv"], "kernels": ["gaussian", "box", "cosine"]}, 1, True),
        ({"models": [f"{AWKWARD} and a long name {k}" for k in range(10)]}, 10, True),
        ({"selectors": [f"_selector number {k}" for k in range(12)]}, 1, True),
    ],
)
def test_any_design_is_drawn_within_its_page(figures, design, panels, has_rate):
    drawn = figures(**design)
    assert ("rate" in drawn) == has_rate
    for figure in drawn.values():
        assert len(figure.axes) == panels
        used = figure.get_tightbbox()
        assert (used.min >= 0).all()
        assert (used.max <= figure.get_size_inches()).all()


@pytest.mark.parametrize("failed", [["F2"], ["F1", "F2"]])
def test_failed_cells_leave_a_panel_that_says_so(figures, failed):
    for name, figure in figures(models=["F1", "F2"], failed=failed).items():
        assert name == "time" or figure.axes[1].texts[0].get_text() == "no results"


def test_the_kernels_are_drawn_with_mass_one():
    panels = kernel_figure().axes
    assert len(panels) == 8
    for axes in panels:
        u, height = axes.lines[0].get_data()
        assert np.trapezoid(height, u) == pytest.approx(1, abs=0.005)


@pytest.fixture(scope="module")
def reported(tmp_path_factory):
    root = tmp_path_factory.mktemp("report")
    rest = f"n: [20, 40]\nm: 3\nseed: 1\nselectors: [{{label: '{AWKWARD}', name: "
    studies = {
        "density": f"models: [model-3.5]\nkernels: [gaussian]\n{rest}grid-aise}}]",
        "mass": f"models: [F1]\nkernels: [binomial]\n{rest}lscv}}]",
    }
    for name, config in studies.items():
        path = root / f"{name}.yaml"
        path.write_text(config)
        run = ["run", str(path), "--jobs", "1", "--out", str(root / name)]
        assert CliRunner().invoke(main, run).exit_code == 0
    result = CliRunner().invoke(main, ["report", str(root / "density"), str(root / "mass")])
    assert (result.exit_code, result.stderr) == (0, "")
    return root


def test_report_writes_into_each_folder(reported):
    for study in ("density", "mass"):
        for name in ("ise", "time", "boxes"):
            assert (reported / study / f"figure-{name}.png").read_bytes()[1:4] == b"PNG"
            assert (reported / study / f"figure-{name}.pdf").read_bytes()[1:4] == b"PDF"
        assert "seed 1" in (reported / study / "tables.md").read_text(encoding="utf-8")
    assert pd.read_csv(reported / "density/rates.csv")["selector"].tolist() == [AWKWARD]
    assert not list((reported / "mass").glob("*rate*"))


def test_a_second_report_has_the_same_bytes(reported):
    files = sorted((reported / "mass").glob("figure-*"))
    before = [path.read_bytes() for path in files]
    assert CliRunner().invoke(main, ["report", str(reported / "mass")]).exit_code == 0
    assert [path.read_bytes() for path in files] == before


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_tables_and_figures_go_into_a_latex_document(reported):
    (reported / "thesis.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
        r"\input{density/tables}\input{mass/tables}"
        r"\includegraphics[width=\linewidth]{density/figure-ise}\end{document}"
    )
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "thesis.tex"]
    done = subprocess.run(command, cwd=reported, capture_output=True, check=False)
    assert done.returncode == 0, done.stdout[-2000:]


def test_a_folder_without_results_is_refused(tmp_path):
    result = CliRunner().invoke(main, ["report", str(tmp_path)])
    assert result.exit_code == 2
    assert "holds no results" in result.stderr
    assert not list(tmp_path.iterdir())
