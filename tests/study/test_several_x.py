"""A study whose models differ in their x columns, from the config to the report."""

import io
from pathlib import Path

import pandas as pd
import pytest

from kcde_cli import fit_conditional
from tests.study.helpers import ROOT, result_bytes, table, write_config

PLUGIN = str(ROOT / "docs" / "example" / "several.py")


def config(**changes):
    keys = {"plugins": [PLUGIN], "models": ["model-3.5", "trial", "irrelevant-10"], "m": 2}
    return write_config(**keys | {"n": [30, 40], "selectors": ["simple", "lscv"]} | changes)


def test_each_bandwidth_has_a_column_in_the_results_and_a_row_in_the_report(kcde):
    kcde("run", config())
    rows = table("replications").set_index("model")
    several = [f"a{place}" for place in range(1, 11)]
    assert list(rows)[4:-2] == ["a", *several, "b", "ise"]
    filled = rows[["a", *several, "b"]].notna().sum(axis=1).groupby("model").unique()
    assert filled.to_dict() == {"model-3.5": [2], "trial": [4], "irrelevant-10": [11]}

    sample = kcde("sample", "trial", "--config", "study.yaml", "-n", 30).stdout
    drawn = pd.read_csv(io.StringIO(sample)).astype({"stage": pd.CategoricalDtype(ordered=True)})
    assert set(drawn["sex"]) == {"f", "m"}
    fit = fit_conditional(drawn.drop(columns="y"), drawn["y"], selector="lscv")
    first = rows.query("model == 'trial' and selector == 'lscv'").iloc[0]
    assert first[["a1", "a2", "a3", "b"]].tolist() == pytest.approx(fit.bandwidth, rel=1e-3)

    kcde("report", "results/study", "--format", "svg")
    for name in ("table.txt", "tables.md", "tables.tex"):
        assert "stage (ordered)" in Path("results/study", name).read_text(encoding="utf-8")
    assert Path("results/study/figure-rate.svg").exists()


def test_the_pooled_oracle_gives_the_same_bytes_when_m_is_raised(kcde):
    path = config(plugins=None, models=["interacting-3"], n=[30], selectors=["grid-aise"])
    kcde("run", path)
    kcde("run", path, "--m", 3)
    kcde("run", path, "--m", 3, "--out", "unbroken")
    assert result_bytes() == result_bytes("unbroken")
    assert table("summary")["quantity"].tolist() == ["a1", "a2", "a3", "b", "ise"]


def test_oracles_that_do_not_suit_several_x_are_refused(kcde):
    selectors = ["amise", {"name": "grid-aise", "common": True, "label": "h"}, "grid-aise"]
    path = config(plugins=None, models=["spread-4"], n=[60_000], selectors=selectors)
    errors = kcde("run", path, status=2).stderr
    assert all(words in errors for words in ("use grid-aise", "a = b needs", "up to 50,000"))


@pytest.mark.parametrize(
    ("model", "selector", "complaint"),
    [
        ("positive", {"name": "lscv", "y_kernel": "beta"}, "beta needs both bounds"),
        ("arch", {"name": "bayes", "y_kernel": "gamma"}, "gamma takes [0, inf]"),
        ("arch", {"name": "mlcv", "y_kernel": "reflected"}, "reflected needs a bound"),
        ("arch", {"name": "bayes", "prior_scale": [0.1, 1, 10]}, "write {sweep: [...]}"),
        ("arch", {"name": "mh", "prior_shape": [1, 2, 3]}, "1 or 2 numbers, not 3"),
        ("branches-3", "bootstrap", "bootstrap needs one x"),
        ("branches-3", "rule-uniform", "rule-uniform needs one x"),
        ("branches-3", {"name": "lscv", "common": True}, "a = b needs one x"),
    ],
)
def test_a_selector_that_cannot_serve_a_model_is_refused_before_the_run(
    kcde, model, selector, complaint
):
    study = config(plugins=None, models=[model], selectors=[selector])
    told = kcde("run", study, status=2).stderr
    assert f"with {model} and gaussian: " in told and complaint in told
    assert not Path("results").exists()
