from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import kcde_cli as kcde_api
from kcde_cli.conditional.selectors.base import Given
from kcde_cli.kernels.continuous import Gaussian
from kcde_cli.results.records import CELL_KEYS, ISE_RECORD, MeasureRecord
from kcde_cli.results.summary import summarise
from kcde_cli.study.measures.shipped import MEASURES
from kcde_cli.study.measures.trials import ConditionalTrial, DiscreteTrial
from tests.study.helpers import (
    calls,
    posix_only,
    probe,
    result_bytes,
    table,
    wait_until,
    write_config,
)

ALL = list(MEASURES)
GAUSSIAN = Gaussian()
OWN = """
import numpy as np
import kcde_cli as kcde

class MedianError(kcde.Measure):
    name = "median-error"
    fails: bool = False

    def score(self, trial, rng):
        if self.fails:
            raise ArithmeticError("no median")
        errors = trial.fit.quantile(0.5, trial.fit_x) - (10 + 5 * trial.x)
        return trial.shares @ np.abs(errors) + 1e-9 * rng.random()
"""
FLAKY = """
from pathlib import Path
import kcde_cli as kcde

class Flaky(kcde.Measure):
    name = "flaky"
    flag: Path

    def score(self, trial, rng):
        return float("nan") if self.flag.exists() and rng.random() < 0.5 else 1.0
"""


def scores(trial):
    return {name: kind().score(trial, None) for name, kind in MEASURES.items()}


def trial_of(model, selector, n=60, kernel=GAUSSIAN):
    rng = np.random.default_rng(3)
    return ConditionalTrial.of(model, kernel, selector, model.sample(n, rng), rng)


@pytest.mark.parametrize(("shift", "s", "b"), [(0.7, 1, 1.6), (-2, 3, 0.1), (5e3, 1e4, 3e4)])
def test_each_measure_has_its_closed_form_for_two_normal_laws(shift, s, b):
    # With a narrow a, the estimate at each x is the normal law about that row's own y.
    model, x = kcde_api.model("model-3.5", noise_sd=s), np.arange(5.0)
    rows = np.c_[x, 10 + 5 * x + shift]
    trial = ConditionalTrial.of(model, GAUSSIAN, Given(bandwidth=(1e-3, b)), rows, None)
    both, z = np.hypot(s, b), stats.norm.ppf(0.95)
    apart = stats.foldnorm.mean(abs(shift) / both, scale=both)
    expected = {
        "ise": (1 / s + 1 / b) / (2 * np.sqrt(np.pi)) - 2 * stats.norm.pdf(shift, 0, both),
        "kl": np.log(b / s) + (s**2 + shift**2) / (2 * b**2) - 0.5,
        "hellinger": 1 - np.sqrt(2 * s * b) / both * np.exp(-(shift**2) / (4 * both**2)),
        "crps": apart - (s + b) / np.sqrt(np.pi),
        "coverage": np.ptp(stats.norm.cdf(shift + b * z * np.array([-1, 1]), 0, s)),
    }
    assert scores(trial) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(
    ("name", "selector", "low", "high"),
    [
        ("claims", kcde_api.Auto(), -8, 72),
        ("claims", kcde_api.LSCV(), -8, 72),
        ("count-regression", kcde_api.Auto(), -1, 159),
        ("proportion", kcde_api.RuleNormal(), -1, 1),
        ("interacting-3", kcde_api.RuleNormal(), -8, 8),
    ],
)
def test_atoms_counts_bounds_and_several_x_agree_with_plain_sums(name, selector, low, high):
    model = kcde_api.model(name)
    trial = trial_of(model, selector)
    trial.__dict__["_targets"] = np.array([3, 30, 55]), np.array([0.5, 0.25, 0.25])
    fit, found = trial.fit, dict.fromkeys(ALL[1:], 0.0)
    edges, step = np.linspace(low, high, 16001, retstep=True)
    y, atoms = edges[1:] - step / 2, np.union1d(model.atoms, fit.atoms)
    for k, share in enumerate(trial.shares):
        x, at = trial.x[k], trial.fit_x[k : k + 1]
        f = np.r_[model.pdf(y, x) * step, model.probability(atoms, x)]
        rest = fit.pdf(y, at) * step * (fit.y_type == "continuous")
        g, values = np.r_[rest, fit.pmf(atoms, at) if len(atoms) else []], np.r_[y, atoms]
        true_cdf = f[: len(y)].cumsum() - f[: len(y)] / 2 + (y[:, None] >= atoms) @ f[len(y) :]
        first, last = fit.quantile([0.05, 0.95], at)
        with np.errstate(divide="ignore"):
            found["kl"] += share * f[f > 1e-12] @ np.log(f[f > 1e-12] / g[f > 1e-12])
        found["hellinger"] += share * (1 - np.sqrt(f * g).sum())
        found["crps"] += share * step * np.square(fit.cdf(y, at) - true_cdf).sum()
        found["coverage"] += share * f[(first <= values) & (values <= last)].sum()
    ours = {name: MEASURES[name]().score(trial, None) for name in found}
    assert ours == pytest.approx(found, rel=5e-3)


def test_a_large_sample_is_scored_at_some_x_that_stand_for_all(monkeypatch):
    trial = trial_of(kcde_api.model("model-3.5"), kcde_api.RuleNormal(), n=700)
    some = scores(trial)
    assert len(trial.x) <= 200
    monkeypatch.setattr("kcde_cli.study.measures.trials._MOST_X", 700)
    assert some == pytest.approx(scores(replace(trial)), rel=0.02)


@pytest.mark.parametrize("normalise", [True, False])
def test_a_mass_function_is_scored_over_its_cells(normalise):
    model, rng = kcde_api.model("F1", dimension=1), np.random.default_rng(0)
    selector, counts = kcde_api.DiscreteLSCV(normalise=normalise), np.arange(80)
    trial = DiscreteTrial.of(model, kcde_api.Binomial(), selector, model.sample(300, rng), rng)
    f, g = stats.poisson.pmf(counts, 4), trial.fit.pmf(counts)
    kl = f[f > 1e-12] @ np.log(f[f > 1e-12] / g[f > 1e-12]) - 1 + g.sum()
    expected = {"kl": kl, "hellinger": np.square(f**0.5 - g**0.5).sum() / 2}
    assert {k: MEASURES[k]().score(trial, None) for k in expected} == pytest.approx(expected, 1e-4)


def test_an_infinite_value_makes_an_infinite_mean_and_is_counted():
    values = {"s": [1.0, np.inf, 2.0, np.nan], "base": [1.0, 2.0, 3.0, 4.0]}
    rows = [("f", "k", s, 9, 1.0, v) for s, found in values.items() for v in found]
    measures = [ISE_RECORD, MeasureRecord(name="kl", label="kl", options={}, title="KL")]
    rows = pd.DataFrame(rows, columns=[*CELL_KEYS, "ise", "kl"])
    summary = summarise(rows, {}, "base", None, measures).query("selector == 's'")
    found = summary.set_index("quantity")["value"]
    assert found[["kl", "kl_diff", "kl_vs_baseline"]].tolist() == [np.inf] * 3
    assert found["kl_infinite"] == pytest.approx(1 / 3)


def test_measures_follow_a_density_that_falls_to_zero_at_its_bounds():
    model = kcde_api.model("proportion")
    rows = model.sample(40, np.random.default_rng(5))
    selector = Given(bandwidth=(0.2, 0.1), y_kernel="beta")
    trial = ConditionalTrial.of(model, GAUSSIAN, selector, rows, None)
    y, x = (1 - np.cos(np.linspace(0, np.pi, 1001)[1:-1])) / 2, rows[:, :1]
    true, estimate = model.pdf(y, x), trial.fit.pdf(y, x)
    gaps = {"kl": true * np.log(true / estimate), "hellinger": (true**0.5 - estimate**0.5) ** 2 / 2}
    for name, gap in gaps.items():
        assert scores(trial)[name] == pytest.approx(np.trapezoid(gap, y).mean(), rel=1e-3)


def real_study(path="study.yaml", **changes):
    selectors = [{"name": "mh", "iterations": 200}, "rule-normal", "amise", "grid-aise"]
    keys = {"plugins": None, "selectors": selectors, "n": [20], "m": 3, "baseline": "rule-normal"}
    return write_config(path, **keys | changes)


def test_adding_measures_changes_no_other_number(kcde):
    Path("own.py").write_text(OWN)
    kcde("run", real_study("few.yaml", measures=["ise", "crps"]))
    broken = {"name": "median-error", "fails": True, "label": "broken"}
    study = real_study(measures=[broken, "median-error", *ALL[::-1]], plugins=["own.py"])
    told = kcde("run", study, status=1).stderr
    assert "broken: ArithmeticError: no median (own.py, line 11)" in told
    few, many = table("summary", "results/few"), table("summary")
    assert few.equals(many[many["quantity"].isin(few["quantity"])].reset_index(drop=True))
    rows = table("replications")
    assert rows[[*ALL, "median-error"]].gt(0).all(axis=None)
    assert rows["broken"].isna().all()
    assert {"kl_vs_baseline", "coverage_diff"} <= set(many["quantity"])
    assert "coverage_vs_baseline" not in set(many["quantity"])


def test_a_failed_measure_is_told_in_its_row_and_tried_again_at_the_next_run(kcde):
    Path("own.py").write_text(FLAKY)
    selectors = ["rule-normal", "grid-aise"]
    flaky = {"name": "flaky", "flag": str(Path("broken").resolve())}
    study = real_study(measures=[flaky, "kl"], selectors=selectors, plugins=["own.py"])
    Path("broken").touch()
    assert (
        "of 6 replications failed in the fit or in a measure" in kcde("run", study, status=1).stderr
    )
    rows = table("replications")
    assert (rows["status"] == "ok").all() and rows[["ise", "kl"]].notna().all(axis=None)
    assert 0 < rows["flaky"].isna().sum() < len(rows)
    assert rows["message"].notna().equals(rows["flaky"].isna())
    Path("broken").unlink()
    kcde("run", study)
    assert table("replications")["flaky"].notna().all()


@posix_only
def test_measures_have_the_same_bytes_after_a_kill_and_on_other_jobs(kcde, start):
    keys = {"selectors": ["grid-aise", probe(sleep=0.02)], "measures": ALL, "n": [10], "m": 30}
    run = start("run", write_config(**keys), "--jobs", "1")
    wait_until(lambda: len(calls()) >= 20)
    run.kill()
    run.communicate(timeout=60)
    assert "from saved work" in kcde("run", "study.yaml").stderr
    kcde("run", "study.yaml", "--out", "unbroken")
    assert result_bytes("unbroken") == result_bytes()


def test_a_compact_kernel_shows_an_infinite_divergence(kcde):
    keys = {"kernels": ["epanechnikov"], "selectors": ["rule-normal", "lscv"], "measures": ["kl"]}
    assert "∞ (3/3)" in kcde("run", real_study(**keys)).stdout
    kcde("report", "results/study", "--format", "svg", "--replication", 0)
    assert "infinite, so not drawn" in Path("results/study/figure-kl.svg").read_text("utf-8")


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({"measures": ["helinger"]}, "did you mean 'hellinger'"),
        ({"measures": ["kl", "kl"]}, "give one a new `label`"),
        ({"measures": [{"name": "kl", "label": "ise"}]}, "the results use the name 'ise'"),
        ({"measures": [{"name": "kl", "label": "a1"}]}, "the results use the name 'a1'"),
        (
            {"measures": ["crps"], "models": ["F1"], "kernels": ["dirdu"], "selectors": ["lscv"]},
            "For a mass function the measures are ise, kl and hellinger",
        ),
    ],
)
def test_a_wrong_measure_is_refused(kcde, keys, complaint):
    assert complaint in kcde("run", real_study(baseline=None, **keys), status=2).stderr
