"""Users' own models, kernels and selectors."""

from pathlib import Path

import pytest

from kcde_cli.study.plugins import Plugin
from tests.families import CONDITIONAL as FAMILY
from tests.study.helpers import ROOT, table, write_config

EXAMPLE = ROOT / "docs" / "example"


def test_the_worked_example_runs_and_leaves_the_registries_alone(kcde):
    kcde("run", EXAMPLE / "study.yaml", "--m", 4)
    ratios = table("summary").query("quantity == 'ise_vs_oracle' and selector != 'best'")
    assert len(ratios) == 8
    assert ratios["value"].between(1, 3).all()
    assert "funnel" not in FAMILY.models


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (" * np.sqrt(2 * np.pi))", ")", "integrates to 2.5"),
        ("rng.normal(x, self.sd(x))", "rng.normal(x, 2 * self.sd(x))", "does not follow its pdf"),
        ("rng.uniform(0, 4, n)", "np.random.uniform(0, 4, n)", "Draw only from the rng"),
        ("rng.uniform(0, 4, n)", "rng.unifrom(0, 4, n)", "(mine.py, line 18)"),
        ("70 / 81 * (", "(", "integrates to 1.157"),
        ("def select(", "def choose(", "Scott must define select"),
        ('name = "scott"', 'name = "grid-aise"', "the selector name 'grid-aise' is taken"),
        ('name = "scott"', 'name: str = "scott"', "Scott must be named with no annotation"),
        ("factor: float = 1.0", "factor: float", "needs the option factor"),
        ("import numpy as np", "import numpy as", "SyntaxError: invalid syntax (mine.py, line 3)"),
        ("import numpy as np", "import no_such_module", "No module named 'no_such_module'"),
        ("import numpy as np", "raise SystemExit", "failed to load: SystemExit"),
    ],
)
@pytest.mark.filterwarnings("ignore:Field name")
def test_a_faulty_plugin_is_refused_before_the_run(kcde, old, new, message):
    source = (EXAMPLE / "parts.py").read_text(encoding="utf-8")
    assert old in source
    Path("mine.py").write_text(source.replace(old, new), encoding="utf-8")
    uses_model = "rng." in old or "np.pi" in old
    config = write_config(
        plugins=["mine.py"],
        models=["funnel" if uses_model else "model-3.5"],
        kernels=["tricube"],
        selectors=["scott"],
    )
    assert message in kcde("run", config, status=2).stderr
    assert not Path("results").exists()


def test_the_documented_count_model_runs(kcde):
    page = (ROOT / "docs" / "extending.md").read_text(encoding="utf-8")
    Path("mine.py").write_text(page.split("```python")[1].split("```")[0], encoding="utf-8")
    parts = {"models": ["visits"], "selectors": ["lscv", "auto"], "baseline": "lscv"}
    kcde("run", write_config(plugins=["mine.py"], kernels=["gaussian"], n=[100], m=2, **parts))
    (ratio,) = table("summary").query("quantity == 'ise_vs_baseline' and selector == 'auto'").value
    assert ratio < 0.2


def test_a_default_grid_counts_only_if_the_config_asks_for_it(kcde):
    source = (EXAMPLE / "parts.py").read_text(encoding="utf-8")
    default = 'name = "funnel"\n    y_grid: tuple[float, float, int] = (0.0, 10.0, 51)'
    Path("mine.py").write_text(source.replace('name = "funnel"', default), encoding="utf-8")
    losses = []
    for model in ("funnel", {"name": "funnel", "y_grid": [0, 10, 51]}):
        parts = {"models": [model], "kernels": ["gaussian"], "selectors": ["scott"]}
        kcde("run", write_config(plugins=["mine.py"], n=[50], m=2, **parts))
        losses.append(table("replications")["ise"])
    assert (losses[1] < 0.99 * losses[0]).all()  # the grid omits y < 0, and no saved work is reused


def test_a_missing_plugin_is_named(kcde):
    assert "no Python file" in kcde("run", write_config(plugins=["lost.py"]), status=2).stderr


def test_a_change_in_a_module_that_a_plugin_imports_is_noticed(monkeypatch):
    Path("mine.py").write_text("def f():\n    from my_helpers import SCALE\n")
    Path("my_helpers.py").write_text("SCALE = 1\n")
    monkeypatch.syspath_prepend(Path.cwd())
    before = Plugin.read(Path("mine.py")).digest
    Path("my_helpers.py").write_text("SCALE = 2\n")
    assert Plugin.read(Path("mine.py")).digest != before
