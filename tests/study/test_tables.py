"""The layouts, and their three formats."""

import math
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from kcde_cli.report.study.estimates import SummaryValue
from kcde_cli.report.study.latex import latex_file
from tests.study.helpers import table, write_config

KEPT = Path(__file__).with_name("format_1")
AWKWARD = r"[f(y|x)] 5% a_b & \x{} $^~#<*> é α"


@pytest.fixture
def tables(kcde, monkeypatch):
    """Report a folder, with no figures to wait for, and give its tables by their suffix."""
    monkeypatch.setattr("kcde_cli.cli.report.study_figures", lambda *_: [])

    def report(folder="results/study"):
        kcde("report", folder)
        return {
            path.suffix: path.read_text("utf-8")
            for path in Path(folder).glob("table*.*")
            if "-" not in path.name
        }

    return report


@pytest.fixture
def awkward(kcde, tables):
    """A study with a baseline, two models, failures, and labels that are full of mark-up."""
    selectors = [
        {"name": "probe", "label": "1e3"},
        {"name": "probe", "label": AWKWARD, "factor": 1e-12},
        {"name": "probe", "label": "broken", "above": -99},
    ]
    models = ["model-3.5", {"name": "model-3.6", "label": AWKWARD}]
    sizes = list(range(10, 26))  # too many rows for one page
    config = write_config(models=models, selectors=selectors, n=sizes, m=3, baseline="1e3")
    kcde("run", config, status=1)
    return tables()


@pytest.mark.parametrize(
    ("value", "mcse", "shown"),
    [
        (0.93712, 0.0216, "0.937 ± 0.022"),
        (1234.5, 260, "1234 ± 260"),
        (-1e-6, 0.01, "0.000 ± 0.010"),
        (4.02e-10, 1.1e-11, "(4.02 ± 0.11)e-10"),
        (1e-6, 1e-23, "(1.000 ± 0.000)e-06"),
        (-3e-8, 2.5e-6, "(0.0 ± 2.5)e-06"),
        (1e-6, math.nan, "1.000e-06"),
        (0.8895, 1e-17, "0.8895 ± 0.0000"),
        (2.0, math.nan, "2.000"),
        (math.nan, math.nan, "-"),
    ],
)
def test_a_figure_is_rounded_to_its_error(value, mcse, shown):
    assert str(SummaryValue(value, mcse).inline()) == shown


def test_the_thesis_layout_puts_each_figure_above_its_error(kcde):
    lines = kcde("run", "table32", "--m", 9, "--out", "results/study").stdout.splitlines()
    assert re.search("a ≠ b.*a = b", lines[2])
    assert lines[3].split()[:4] == ["n", "(a*,", "b*)", "ISE"]
    values, errors = ([float(x) for x in re.findall(r"[\d.]+", line)] for line in lines[5:7])
    rows = table("summary").query("n == 50 and not (selector == 'h' and quantity == 'b')")
    assert [values[i] for i in (1, 2, 3, 6, 7)] == pytest.approx(list(rows["value"]), rel=0.01)
    assert errors == pytest.approx(list(rows["mcse"]), rel=0.05)
    seconds = list(table("timings")["cpu_seconds"][:2])
    assert [values[4], values[8]] == pytest.approx(seconds, rel=0.005)


def test_the_paper_layout_pairs_the_selectors(kcde):
    keys = {"models": ["F1"], "kernels": ["dirdu", "binomial"], "plugins": None, "n": [20]}
    config = write_config(**keys, selectors=["lscv", "local-bayes"], printed="table1")
    shown = kcde("run", config).stdout
    ise = table("summary").query("quantity == 'ise'")["value"]
    assert "F1 20 ({:.2e}, {:.2e}) 6 ({:.2e}, {:.2e}) 6".format(*ise) in " ".join(shown.split())


def test_labels_stay_text_and_failures_show(awkward):
    text, markdown = awkward[".txt"], awkward[".md"]
    assert AWKWARD in text
    assert re.search(r"10 +1e3 ", text)
    assert re.search(r"10 +broken +- +- +- +[\d.]+ +0\n", text)
    assert "geometric mean" in text
    for block in re.findall(r"(?m)(?:^\|.*\n)+", markdown):
        assert len({len(re.findall(r"(?<!\\)\|", line)) for line in block.splitlines()}) == 1
    assert r"f(y\|x)" in markdown
    paragraph = markdown.splitlines()[-1].replace("\\", "")
    assert all(fact in paragraph for fact in ["seed 7", "m = 3", "noise_sd = 10.0", "NumPy 2."])
    assert "96 failed" in paragraph


FRENCH, GREEK, CYRILLIC = "« écart-type » : l’œuvre !", "πυρήνας α", "ширина окна"


def compiled(engine, preamble, body):
    """Require that a document compiles, with no table running off the page."""
    if not shutil.which(engine):
        pytest.skip(f"needs {engine}")
    document = rf"\documentclass{{article}}{preamble}\begin{{document}}{body}\end{{document}}"
    Path("paper.tex").write_text(document, encoding="utf-8")
    command = [engine, "-interaction=nonstopmode", "-halt-on-error", "-draftmode", "paper.tex"]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    assert result.returncode == 0, result.stdout
    assert not re.search(r"Float too large|Overfull \\vbox", result.stdout)


def labelled(*labels, **keys):
    return write_config(selectors=[{"name": "probe", "label": text} for text in labels], **keys)


def test_the_latex_compiles(awkward, tables):
    body = awkward[".tex"] + tables(shutil.copytree(KEPT, "kept"))[".tex"]
    compiled("pdflatex", r"\usepackage{booktabs}", body)


def test_french_greek_and_mathematics_need_only_pdflatex(kcde, tables):
    kcde("run", labelled(FRENCH, GREEK, "h ≈ 1/√n", "e\u0301 --x"))
    latex = tables()[".tex"]
    assert latex.startswith("% Needs \\usepackage{booktabs}.")
    assert re.sub(r"\\setmainfont \w+", "", latex).isascii()
    # Every character that is said to need nothing more.
    known = [sign for sign in map(chr, range(0x20, 0x3000)) if not latex_file([], sign)[1]]
    compiled("pdflatex", r"\usepackage{booktabs}", latex + latex_file([], " ".join(known))[0])


def test_cyrillic_names_its_engine(kcde, tables):
    kcde("run", labelled(FRENCH, GREEK, CYRILLIC, "h ≈ 1/√n"))
    latex = tables()[".tex"]
    note = kcde("report", "results/study", "--replication", 0).stderr
    assert "tables.tex needs LuaLaTeX" in note
    assert "LuaLaTeX" in latex.splitlines()[0]
    if not shutil.which("fc-list") or b"CMU Serif" not in subprocess.check_output("fc-list"):
        pytest.skip("needs the font CMU Serif")
    compiled("lualatex", note.partition("as in ")[2], latex)


def test_many_tables_do_not_overflow_the_queue_of_floats(kcde, tables):
    models = [{"name": "model-3.5", "label": f"m{k}"} for k in range(8)]
    kernels = [{"name": "gaussian", "label": f"k{k}"} for k in range(8)]
    kcde("run", labelled("a", "b", models=models, kernels=kernels, m=2, baseline="a"))
    latex = tables()[".tex"]
    assert latex.count(r"\begin{table}") > 128
    assert max(part.count(r"\begin{table}") for part in latex.split(r"\clearpage")) <= 18
    compiled("pdflatex", r"\usepackage{booktabs}", latex)
