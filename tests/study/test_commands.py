"""The small commands, and what all commands share."""

import io
import os
from pathlib import Path

import pandas as pd
import pytest

from kcde_cli import __version__
from kcde_cli.cli.main import COMMANDS, main
from kcde_cli.study.families import FAMILIES, load_family
from tests.study.helpers import kcde_process


def test_help_and_version(kcde):
    assert "Examples:" in kcde("--help").stdout
    assert kcde("--version").stdout == f"kcde {__version__}\n"
    assert "did you mean 'compare'" in kcde("compair", status=2).stderr


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_loads(kcde, name):
    assert f"{main.name} {name}" in kcde(name, "--help").stdout


def test_list_shows_every_part_with_its_options(kcde):
    words = kcde("list").stdout.split()
    assert "table31" in words
    for family in map(load_family, FAMILIES):
        for registry in (family.models, family.kernels, family.selectors):
            for name, part in registry.items():
                assert {name, *(f"{option}:" for option in part.model_fields)} <= set(words)


def test_output_survives_a_narrow_code_page():
    result = kcde_process("list", env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert "√5" in result.stdout


def test_a_notebooks_back_end_does_not_stop_a_plot(kcde):
    Path("d.csv").write_text(kcde("sample", "F1", "-n", 30).stdout)
    notebook = os.environ | {"MPLBACKEND": "module://matplotlib_inline.backend_inline"}
    assert kcde_process("pmf", "d.csv", "--plot", "p.png", env=notebook).returncode == 0
    assert Path("p.png").read_bytes()[1:4] == b"PNG"


def test_a_sample_repeats_and_follows_its_model(kcde):
    first = kcde("sample", "model-3.5", "-n", 4000).stdout
    assert first == kcde("sample", "model-3.5", "-n", 4000, "--seed", 2018).stdout
    assert first != kcde("sample", "model-3.5", "-n", 4000, "--seed", 0).stdout
    rows = pd.read_csv(io.StringIO(first))
    assert (rows["y"] - 10 - 5 * rows["x"]).std() == pytest.approx(10, rel=0.05)
    counts = pd.read_csv(io.StringIO(kcde("sample", "F1", "-n", 9).stdout))
    assert (counts.shape, set(counts.dtypes.astype(str))) == ((9, 2), {"int64"})
    assert "did you mean 'model-3.6'" in kcde("sample", "model3.6", "-n", 9, status=2).stderr
