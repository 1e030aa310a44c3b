"""The scores against closed forms, and the verdicts on fits that are known to be right or wrong."""

import json

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import signal, stats

import kcde_cli as kcde
from kcde_cli.cli.main import main
from kcde_cli.conditional.checking.folds import Folds
from kcde_cli.conditional.checking.means import Averager
from kcde_cli.conditional.checking.scores import Scorer
from kcde_cli.conditional.checking.verdict import Event
from kcde_cli.conditional.columns import sample_of
from kcde_cli.conditional.law import Law

NO_LABELS = np.empty(0)
# Every row has the same weight and next to the same y, so this law is N(0, 2²).
NORMAL = kcde.fit_conditional([0, 1, 2], [-1e-7, 0, 1e-7], bandwidth=(1e6, 2)).law


def on_values(values, chances):
    table = np.array([chances])
    bounds = (values[0], values[-1])
    return Law(None, "category", bounds, np.array(values, float), lambda x: table.repeat(len(x), 0))


def scored(law, y, step=0.0, labels=NO_LABELS):
    noise = np.random.default_rng(0).random((4, len(y)))
    return Scorer(step, labels).scores(law, np.array(y, float), np.ones((len(y), 1)), noise)


def line(n, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.random(n)
    return x, 4 * x + rng.normal(size=n)


def test_the_scores_of_a_normal_law():
    y = np.random.default_rng(1).normal(0.5, 3, 1000)
    scores, z = scored(NORMAL, y), y / 2
    crps = 2 * (z * (2 * stats.norm.cdf(z) - 1) + 2 * stats.norm.pdf(z) - 1 / np.sqrt(np.pi))
    np.testing.assert_allclose(scores.loss, crps, rtol=0.05)
    assert scores.loss.mean() == pytest.approx(crps.mean(), rel=2e-3)
    np.testing.assert_allclose(scores.log_score, -stats.norm.logpdf(y, 0, 2), rtol=1e-5)
    np.testing.assert_allclose(scores.pit, stats.norm.cdf(z), atol=1e-5)
    np.testing.assert_allclose(scores.region, 2 * stats.norm.cdf(np.abs(z)) - 1, atol=0.065)


def test_a_density_and_a_mass_function_get_the_same_log_score_if_they_agree():
    values = np.arange(-12, 13) / 2 * 2.5
    masses = np.diff(stats.norm.cdf(np.append(values - 0.625, np.inf), 0, 2))
    y = values[8:17]
    for law in NORMAL, on_values(values, masses):
        np.testing.assert_allclose(
            scored(law, y, 1.25).log_score, -np.log(masses[8:17] / 1.25), 1e-4
        )


def test_coverage_is_fair_to_a_count():
    law, values = stats.poisson(0.7), np.arange(15)
    y = law.rvs(20_000, np.random.default_rng(2))
    scores = scored(on_values(values, law.pmf(values)), y, 1)
    for level in 0.5, 0.9:  # the plain 50% interval, [0, 1], holds 84%
        assert np.mean(np.abs(2 * scores.pit - 1) < level) == pytest.approx(level, abs=0.012)
        assert np.mean(scores.region < level) == pytest.approx(level, abs=0.012)
    crps = np.square(law.cdf(values) - (values >= y[:, None])).sum(axis=1)
    assert scores.loss.mean() == pytest.approx(crps.mean(), rel=2e-3)


def test_coverage_is_fair_to_an_atom_beside_a_density():
    rng = np.random.default_rng(3)
    y = np.where(rng.random(4000) < 0.6, 1, rng.normal(0, 2, 4000))
    law = Law(NORMAL.density, atoms=np.ones(1), chances=lambda x: np.tile([0.6, 0.4], (len(x), 1)))
    scores = scored(law, y, 1e-3)
    assert stats.kstest(scores.pit, "uniform").pvalue > 0.01
    assert stats.kstest(scores.region, "uniform").pvalue > 0.01
    assert scores.region[y == 1].max() < 0.62  # the atom enters a region first


def test_the_scores_of_labels():
    scores = scored(on_values([0, 1, 2], [0.5, 0.2, 0.3]), [0, 1], 1, np.array([2.0]))
    np.testing.assert_allclose(scores.loss, [0.25 + 0.04 + 0.09, 0.25 + 0.64 + 0.09])
    np.testing.assert_allclose(scores.log_score, -np.log([0.5, 0.2]))
    np.testing.assert_allclose(scores.chances, 0.3)


def test_the_standard_error_of_a_mean():
    values = np.random.default_rng(4).normal(size=50)
    assert Averager(np.ones(50), np.arange(50)).error(values) == pytest.approx(stats.sem(values))
    thrice = Averager(np.ones(150), np.arange(50).repeat(3))
    assert thrice.error(values.repeat(3)) == pytest.approx(stats.sem(values))
    assert thrice.inflation(values.repeat(3)) == pytest.approx(3, rel=0.03)


@pytest.mark.parametrize(
    ("n", "share", "flawed"), [(10**6, 0.88, False), (10**6, 0.85, True), (40, 0.8, False)]
)
def test_a_flaw_must_be_both_sure_and_large(n, share, flawed):
    event = Event("", np.arange(n) < share * n, np.full(n, 0.9), "", "")
    assert (event.excess(Averager(np.ones(n), np.arange(n)), slice(None), 0.12, 5) > 1) == flawed


def test_wrong_bandwidths_fail_and_the_default_passes():
    class Fixed(kcde.ConditionalSelector):
        name = "fixed"
        a: float
        b: float

        def select(self, data, kernel, rng):
            return kcde.Selection(self.a, self.b)

    a, b = 0.05, 0.4
    wrong = [(10 * a, b), (a, 10 * b), (a, b / 10), (a / 10, b / 10)]
    table = kcde.check(*line(400), ["auto", *(Fixed(a=a, b=b) for a, b in wrong)], folds=3)
    assert table.verdict[:-1].tolist() == ["pass", "fail", "fail", "fail", "fail"]
    assert "Where x is" in table.reason.iloc[1]
    assert "too vague" in table.reason.iloc[2]
    assert "too sure" in table.reason.iloc[4]
    # For normal noise, the expected scores of the true law are 1/√π and log √(2πe).
    auto, baseline = table.loc["auto"], table.loc["ignoring x"]
    assert auto.crps == pytest.approx(1 / np.sqrt(np.pi), abs=3 * auto.crps_se)
    assert auto.log_score == pytest.approx(stats.norm.entropy(), abs=3 * auto.log_score_se)
    assert baseline.crps == pytest.approx(np.sqrt(1 + 16 / 12) / np.sqrt(np.pi), rel=0.1)
    assert baseline.crps_difference == pytest.approx(baseline.crps - auto.crps)


def test_twenty_rows_cannot_tell():
    table = kcde.check(*line(20), folds=2)
    assert table.verdict["auto"] == "cannot tell"
    assert "too few rows" in table.attrs["advice"]


def test_python_draws_the_picture_too():
    x, y = line(120)
    kcde.check({r"$\no$": np.where(x > 0.5, r"$\a$", r"$\b$")}, y, [], (0.1, 30), plot=True)
    figure = plt.gcf()
    figure.canvas.draw()  # which fails if a name is taken as mathematics
    plt.close(figure)
    pit, coverage, _ = figure.axes
    assert pit.get_title("left") == "given: fail"
    assert coverage.lines[-1].get_ydata().tolist() == [1, 1]  # so wide a law covers every row


def test_copies_order_and_the_scale_of_weights_change_nothing():
    x, y = line(80)
    weights, again = 1 + (x > 0.5), np.random.default_rng(5).permutation(160) % 80
    first = kcde.check(x, y, [], (0.01, 0.05), weights=weights, folds=2)
    second = kcde.check(x[again], y[again], [], (0.01, 0.05), weights=7 * weights[again], folds=2)
    copied = "rows taken as copies of another, and held out with it: 80"
    assert [copied in table.attrs["notes"] for table in (first, second)] == [False, True]
    columns = ["crps", "crps_se", "log_score", "interval_90", "rows"]
    np.testing.assert_allclose(*(t.loc["given", columns].astype(float) for t in (first, second)))


def test_weights_say_which_rows_count():
    x, y = line(200)
    y = np.where(x > 0.5, 10 * y, y)
    table = kcde.check(x, y, [], (0.05, 0.4), weights=np.where(x > 0.3, 1e-9, 1), folds=2)
    assert table.crps["given"] == pytest.approx(0.6, abs=0.2)


def test_a_series_is_tested_on_later_rows_only():
    rng = np.random.default_rng(6)
    y = signal.lfilter([1], [1, -0.9], rng.normal(size=600))
    data = sample_of(rng.random(600), y, time=np.arange(600))
    folds = Folds.of(data, 4, 10_000, rng)
    assert len(folds.splits) == 4
    for fitted, tested in folds.splits:
        assert len(fitted) == data.time[fitted].max() + 1 == data.time[tested].min()
    # The variance of this series' mean is 19 times that of as many independent rows.
    assert Averager(folds.weights, folds.batches).inflation(data.y[folds.tested]) > 5


def test_large_samples_need_fewer_folds():
    folds = Folds.of(sample_of(*line(1000)), 5, 250, np.random.default_rng(0))
    assert [(len(fitted), len(tested)) for fitted, tested in folds.splits] == [
        (800, 200),
        (800, 50),
    ]


def test_a_kernel_that_reaches_too_few_rows_fails():
    table = kcde.check(*line(60), [], (0.005, 1), kernel="uniform", folds=2)
    assert "undefined" in table.reason["given"]
    assert table.undefined["given"] > 30
    assert np.isfinite(table.log_score).all()


@pytest.mark.parametrize(
    ("n", "options", "message"),
    [
        (6, {}, "at least 10 rows, not 6"),
        (30, {"plot": "check.png"}, "True or False"),
        (30, {"folds": 1}, "from 2 to 100"),
        (30, {"selectors": []}, "from 1 to 20"),
        (30, {"selectors": ["lscw"]}, "did you mean 'lscv'"),
        (30, {"bandwidth": (-1, 1)}, "positive"),
    ],
)
def test_bad_requests_are_refused(n, options, message):
    with pytest.raises(kcde.InputError, match=message):
        kcde.check(*line(n), **options)


@pytest.fixture
def run(tmp_path):
    x, y = line(150)
    group = np.where(np.arange(150) % 2, "$a$", "b")
    group[0] = "once"
    table = pd.DataFrame({"x": x, "y": y, "group": group, "high": np.where(y > 2, "yes", "no")})
    table.to_csv(tmp_path / "data.csv", index=False)
    start = ["check", str(tmp_path / "data.csv"), "--folds", "2", "--x", "x"]
    return lambda words: CliRunner().invoke(main, [*start, *words.split()])


def test_the_command_ends_with_a_verdict_and_its_status_follows_it(run):
    result = run("--y y --bandwidth 5 5")
    assert result.exit_code == 1
    assert "given: FAIL." in result.stdout
    assert result.stdout.endswith("Verdict: Use auto.\n")


def test_the_command_on_labels_and_several_x(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = run("--y high --x group --bandwidth 0.1 0.3 0.01 --json --plot check.svg")
    summary = json.loads(result.stdout)
    assert (result.exit_code, summary["x"]) == (0, ["x", "group"])
    assert summary["selectors"][0]["brier"] < summary["baseline"]["brier"]
    assert summary["baseline"]["brier"] == pytest.approx(0.5, abs=0.03)
    assert "$a$" in (tmp_path / "check.svg").read_text(encoding="utf-8")
