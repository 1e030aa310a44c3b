"""The tutorial's commands run as its page gives them, and find the law that made its file."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from kcde_cli.errors import shell_words

DOCS = Path(__file__).parents[2] / "docs"
BLOCKS = re.findall(r"^```(\w*)\n(.*?)^```", (DOCS / "tutorial.md").read_text("utf-8"), re.M | re.S)
COMMANDS = [line for language, text in BLOCKS if not language for line in text.splitlines()]


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_is_quoted_for_every_shell(command):
    assert shell_words(*shlex.split(command)) == command
    assert "'" not in command


def test_the_page_runs_from_top_to_bottom(kcde):
    for name in ("rain.csv", "outlook.csv"):
        shutil.copy(DOCS / "example" / name, name)
    fitted, checked, *_ = [kcde(*shlex.split(command)[1:]).stdout for command in COMMANDS]
    assert ("P(rain = 0)" in fitted, "category (3)" in fitted, "PASS" in checked) == (True,) * 3
    assert Path("rain.png").read_bytes().startswith(b"\x89PNG")

    forecast = pd.read_csv("forecast.csv")
    assert forecast["caveat"].notna().tolist() == [False, False, False, True]
    known = forecast[:3]
    wetness = (1012 - known["pressure"]) / 8 + [0, 0.8, -0.6]
    wet = special.expit(0.5 + 1.5 * wetness)
    heavy = wet * stats.gamma.sf(10, 2, scale=2 * np.exp(0.5 * wetness))
    assert known[["p_0", "p_above_10"]].values == pytest.approx(np.c_[1 - wet, heavy], abs=0.15)

    names = {}
    exec(next(text for language, text in BLOCKS if language == "python"), names)
    assert names["wet"] == pytest.approx(known["p_above_10"].to_numpy())
