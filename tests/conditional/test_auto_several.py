"""The default when x is several columns, or one category."""

import os
import subprocess
import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import approx_fprime
from scipy.special import expit
from scipy.stats import norm, poisson
from sklearn.tree import ExtraTreeRegressor
from threadpoolctl import threadpool_limits

import kcde_cli as kcde
from kcde_cli.conditional.auto.learned import covariance, process
from kcde_cli.conditional.auto.learned.features import Examples
from kcde_cli.conditional.auto.learned.forest import grow

pytestmark = pytest.mark.filterwarnings("ignore::kcde_cli.EstimateWarning")
TAILS = np.array([[0.05], [0.95]])


def draw(n, seed=0):
    """x, y, and y's mean and sd. The column `idle` plays no part."""
    rng = np.random.default_rng(seed)
    x = pd.DataFrame({"u": rng.normal(size=n), "v": rng.random(n), "idle": rng.normal(size=n)})
    x["site"] = rng.choice(["wood", "marsh", "heath"], n)
    mean = (x.u + np.sin(4 * x.v) + (x.site == "wood") - 1).to_numpy()
    sd = 0.2 + 0.4 * x.v.to_numpy()
    return x, mean + sd * rng.normal(size=n), mean, sd


X, Y, MEAN, SD = draw(250)
NEW, NEW_Y, NEW_MEAN, NEW_SD = draw(400, 1)


@cache
def plain():
    return kcde.fit_conditional(X, Y)


def covered(fit, x=NEW, y=NEW_Y):
    low, high = fit.quantile(TAILS, x)
    return np.mean((low <= y) & (y <= high))


def shortfall(fit, x=NEW):
    """The Kullback–Leibler divergence from the true law."""
    return np.mean(norm.logpdf(NEW_Y, NEW_MEAN, NEW_SD) - fit.logpdf(NEW_Y, x))


def test_it_comes_near_the_true_law():
    assert shortfall(plain()) < 0.12  # the marginal law falls short by 1.2
    assert covered(plain()) == pytest.approx(0.9, abs=0.05)
    assert plain().effects["idle"] < 0.05 < 0.3 < plain().effects["site"]
    assert len(plain().bandwidth) == 5
    assert sum(term["share"] for term in plain().selection.blend) == pytest.approx(1)


def test_the_methods_describe_one_law():
    y, row = np.linspace(-8, 8, 4001), NEW[:1]
    density = plain().pdf(y, row)
    below = np.append(0, np.cumsum(density[1:] + density[:-1])) * 0.002
    assert plain().cdf(y, row) == pytest.approx(below, abs=1e-3)
    assert plain().mean(row) == pytest.approx(np.trapezoid(y * density, y), abs=2e-3)
    assert plain().cdf(plain().quantile(0.3, NEW), NEW) == pytest.approx(0.3, abs=1e-6)


@pytest.mark.parametrize("labels", [False, True])
def test_order_units_signs_codes_and_copied_columns_change_nothing(labels):
    def recoded(x):
        site = x.site.map({"wood": "a", "marsh": "z", "heath": "m"})
        return x.assign(u=3e6 - 1000 * x.u, site=site, twin=x.v / 7).iloc[:, ::-1]

    x, y, order = X[:80], Y[:80], np.random.default_rng(1).permutation(80)
    other, at, other_at = y, 0.1, 0.1
    if labels:
        y, other = (np.array(list(names))[np.digitize(y, [-1, 0])] for names in ("abc", "qpo"))
        at, other_at = "a", "q"
    first = kcde.fit_conditional(x, y)
    second = kcde.fit_conditional(recoded(x).iloc[order], other[order])
    assert second.pdf(other_at, recoded(NEW)) == pytest.approx(first.pdf(at, NEW), rel=1e-6)
    assert second.bandwidth[4] == pytest.approx(1000 * first.bandwidth[0])


def test_copied_rows_do_not_leak():
    rows = np.random.default_rng(2).integers(0, len(Y), 3 * len(Y))
    assert covered(kcde.fit_conditional(X.iloc[rows], Y[rows])) > 0.85
    coins = np.random.default_rng(3).choice(["heads", "tails"], len(Y))
    chances = kcde.fit_conditional(X.iloc[rows], coins[rows]).pmf("heads", X)
    assert np.abs(chances - 0.5).mean() < 0.12


def test_wild_values_hardly_move_the_fit():
    x, y = X.copy(), Y.copy()
    x.loc[:1, "u"], y[5:8] = 1e6, [1e5, -3e4, 40]
    assert shortfall(kcde.fit_conditional(x, y)) < shortfall(plain()) + 0.12


def test_thirty_rows_of_twenty_columns_are_not_overfitted():
    found = []
    for seed in range(4):
        x = np.random.default_rng(seed).normal(size=(230, 21))
        x, y = x[:, 1:], x[:, 0] + x[:, 1]
        found.append(covered(kcde.fit_conditional(x[:30], y[:30]), x[30:], y[30:]))
    assert 0.83 < np.mean(found) < 0.97


def test_rows_that_lack_some_x_are_used():
    lacking = X.mask(np.random.default_rng(4).random(X.shape) < 0.1)
    fit = kcde.fit_conditional(lacking, Y)
    assert fit.n == len(Y)
    assert shortfall(fit) < 0.3


def test_an_unknown_value_is_averaged_over():
    assert covered(plain(), NEW.assign(u=np.nan)) == pytest.approx(0.9, abs=0.06)
    without_site = NEW_MEAN - (NEW.site == "wood") + 1 / 3
    assert np.abs(plain().mean(NEW.assign(site="moor")) - without_site).mean() < 0.2


def test_a_hundred_levels_each_get_their_effect():
    rng = np.random.default_rng(5)
    effects, level, u = rng.normal(size=100), np.arange(400) % 100, rng.normal(size=400)
    x = pd.DataFrame({"level": pd.Categorical(level), "u": u})
    fit = kcde.fit_conditional(x, effects[level] + u + 0.3 * rng.normal(size=400))
    assert np.std(fit.mean(x[:100].assign(u=0.0)) - effects) < 0.2  # four rows give 0.15


def test_branches_are_two_modes():
    rng = np.random.default_rng(6)
    x = rng.random((400, 3))
    y = x[:, 0] + rng.choice([-1, 1], 400) * (1 + x[:, 1]) + 0.15 * rng.normal(size=400)
    modes = kcde.fit_conditional(x, y).modes(np.array([[0.5, 0.5, 0.5]]))[0]
    assert np.sort(modes) == pytest.approx([-1, 2], abs=0.25)


def test_the_law_at_a_fitted_row_has_no_bump_at_its_y():
    rng = np.random.default_rng(12)
    x = rng.random((500, 4))
    upper, centres = rng.random((2, 500)) < x[:, 2], (2 + x[:, 0], -x[:, 1])
    own, fresh = np.where(upper, *centres) + 0.3 * rng.normal(size=(2, 500))
    fit = kcde.fit_conditional(x, own)
    assert fit.pdf(own, x).mean() < 1.3 * fit.pdf(fresh, x).mean()


@pytest.mark.parametrize("idle", [False, True])
def test_rows_that_share_their_x_do_not_give_their_y_away(idle):
    rng = np.random.default_rng(13)
    x = pd.DataFrame({"dose": rng.integers(0, 3, 400), "arm": rng.choice(["u", "v"], 400)})
    if idle:
        x["idle"] = rng.integers(0, 3, 400)
    ends = kcde.fit_conditional(x, x.dose + rng.normal(size=400)).quantile(TAILS, x)
    assert np.diff(norm.cdf(ends, x.dose), axis=0) == pytest.approx(0.9, abs=0.08)


def test_the_number_of_threads_changes_nothing():
    script = (
        "import numpy as np, kcde_cli as k; x = np.random.default_rng(0).normal(size=(200, 3));"
        "print(k.fit_conditional(x[:, :2], x.prod(axis=1)).mean(x[:1, :2]).item())"
    )
    two = os.environ | {"OPENBLAS_NUM_THREADS": "2"}
    found = float(subprocess.check_output([sys.executable, "-c", script], env=two))
    x = np.random.default_rng(0).normal(size=(200, 3))
    with threadpool_limits(1):
        mean = kcde.fit_conditional(x[:, :2], x.prod(axis=1)).mean(x[:1, :2])
    assert mean == pytest.approx(found, abs=1e-9)


def test_an_atom_follows_x():
    fit = kcde.fit_conditional(X, np.maximum(Y, 0))
    assert fit.bounds == (0, np.inf)
    assert np.abs(fit.pmf(0, NEW) - norm.cdf(0, NEW_MEAN, NEW_SD)).mean() < 0.09


def test_counts_have_their_probabilities():
    fit = kcde.fit_conditional(X, np.random.default_rng(7).poisson(np.exp(1 + MEAN / 2)))
    counts = np.arange(40)[:, None]
    truth = poisson.pmf(counts, np.exp(1 + NEW_MEAN / 2))
    assert np.abs(fit.pmf(counts, NEW) - truth).sum(axis=0).mean() / 2 < 0.14


def test_classes_have_their_probabilities():
    rng = np.random.default_rng(8)
    fit = kcde.fit_conditional(X, np.where(rng.random(len(Y)) < expit(2 * MEAN), "yes", "no"))
    assert np.abs(fit.pmf("yes", NEW) - expit(2 * NEW_MEAN)).mean() < 0.1
    many = kcde.fit_conditional(X, np.char.add("c", (X.v * 20).to_numpy(int).astype(str)))
    assert np.median(many.pmf(np.char.add("c", (NEW.v * 20).to_numpy(int).astype(str)), NEW)) > 0.5


def test_a_table_of_categories_gives_its_shares():
    cells = pd.DataFrame({"a": list("ppqq"), "b": list("rsrs"), "yes": [10, 50, 90, 30]})
    x = cells.loc[cells.index.repeat(100), ["a", "b"]]
    y = np.where(np.tile(np.arange(100), 4) < cells.yes.repeat(100), "yes", "no")
    found = kcde.fit_conditional(x, y).pmf("yes", cells[["a", "b"]])
    assert found == pytest.approx(cells.yes / 100, abs=0.04)


@pytest.mark.parametrize("ordered", [False, True])
def test_each_level_of_one_category_has_its_own_shape(ordered):
    rng = np.random.default_rng(9)
    noise = rng.normal(size=(3, 150))
    y = np.concatenate([noise[0], 0.2 * noise[1] + rng.choice([-1, 1], 150), 5 + 3 * noise[2]])
    x = pd.Series(pd.Categorical(np.repeat(list("abc"), 150), ordered=ordered))
    fit = kcde.fit_conditional(x, y)
    assert np.sort(fit.modes("b")) == pytest.approx([-1, 1], abs=0.2)
    assert fit.pdf(0, "a") == pytest.approx(norm.pdf(0), rel=0.3)
    assert fit.quantile([0.16, 0.84], "c") == pytest.approx([2, 8], abs=0.8)


def test_one_x_imports_no_learning_library():
    script = (
        "import sys, kcde_cli as k; y = [1, 5, 2, 7, 3, 9.5];"
        "k.fit_conditional(range(6), y); k.fit_conditional(list('ababab'), y);"
        "assert 'sklearn' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_later_dates_follow_the_trend_and_the_week():
    rng, day = np.random.default_rng(10), np.arange(280)
    x = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=280), "u": rng.normal(size=280)})
    mean = day / 30 + 2.0 * (day % 7 > 4) + x.u.to_numpy() - 5
    y = mean + 0.5 * rng.normal(size=280)
    fit = kcde.fit_conditional(x[:240], y[:240])
    assert np.abs(fit.quantile(0.5, x[240:]) - mean[240:]).mean() < 0.25


# The learners, against their formulas.
def examples(n=60):
    rng = np.random.default_rng(11)
    values = np.c_[rng.normal(size=(n, 2)), rng.integers(0, 15, n)].astype(np.float32)
    rows = Examples(values, np.arange(3), np.array([0, 0, 15]), np.ones(n), np.arange(n) // 2)
    return rows, np.sin(values[:, :1] + values[:, 1:2]) + 0.3 * rng.normal(size=(n, 1))


def test_the_likelihood_has_the_slopes_that_the_search_follows(monkeypatch):
    rows, targets = examples()
    tuned = covariance.tune(rows, targets, 3, rich=True).covariance
    bases, count = tuned.bases(rows.values), len(tuned.logs)

    def at(vector):
        moved = replace(tuned, logs=vector[:count], turn=vector[count:].reshape(2, 2))
        return covariance._likelihood(moved, bases, targets, np.ones(len(rows)))

    start = np.append(tuned.logs, tuned.turn)
    in_singles = np.hstack(at(start))
    monkeypatch.setattr(covariance, "_AMPLE_NOISE", np.inf)
    numerical = approx_fprime(start, lambda vector: at(vector)[0], 1e-6)
    assert np.concatenate(at(start)[1:]) == pytest.approx(numerical, abs=1e-3)
    assert in_singles == pytest.approx(np.hstack(at(start)), abs=1e-2)


def test_held_out_values_are_those_of_a_fit_without_the_group():
    rows, targets = examples()
    tuned = covariance.tune(rows, targets, 3, rich=True).covariance
    matrix = tuned.between(*[tuned.at(rows.values)] * 2) + tuned.noise * np.eye(60)
    weights = np.linalg.solve(matrix[2:, 2:], matrix[2:, :2])
    exact, held_out = process.regress(tuned, rows, targets, 60, 60)
    assert held_out[:2] == pytest.approx(weights.T @ targets[2:], abs=1e-5)
    variances = (matrix[:2, :2] - matrix[:2, 2:] @ weights).diagonal()
    doubts = process.Doubt(tuned, rows.values)(rows.values, rows.groups)
    assert np.exp(2 * doubts[:2]) == pytest.approx(variances, rel=1e-3)
    through_centres, by_folds = process.regress(tuned, rows, targets, 59, 60)
    assert through_centres(rows.values) == pytest.approx(exact(rows.values), abs=0.1)
    assert np.std(targets - by_folds) == pytest.approx(np.std(targets - held_out), rel=0.2)


def test_rows_go_down_the_stored_trees_as_they_do_in_scikit_learn(monkeypatch):
    rows, targets = examples(300)
    reached, apply = [], ExtraTreeRegressor.apply
    monkeypatch.setattr(
        ExtraTreeRegressor, "apply", lambda *a: reached.append(apply(*a)) or reached[-1]
    )
    grown = grow(rows, targets, 1, 2)
    forest, leaves = grown.forest, grown.forest.leaves(rows.values).indices.reshape(300, -1)
    assert (leaves == forest.leaf[forest.roots + np.transpose(reached)]).all()
    near = (grown.outside @ grown.members).toarray()
    assert near.sum(axis=1) == pytest.approx(1)
    assert not near[rows.groups[:, None] == rows.groups].any()


def test_a_pruned_leaf_is_the_mean_of_a_whole_branch():
    rows, targets = examples(300)
    grown = grow(replace(rows, weights=np.linspace(0.5, 1.5, 300)), targets, 1, 1)
    pruned, merged = grown.pruned(20)
    forest, sizes = grown.forest, np.diff(grown.members.indptr)

    def branches(node):
        """The leaves below each highest node that has at most 20 rows."""
        if forest.leaf[node] >= 0:
            return [[forest.leaf[node]]]
        parts = [part for child in forest.children[node] for part in branches(child)]
        return [np.hstack(parts)] if sizes[np.hstack(parts)].sum() <= 20 else parts

    expected = [part for root in forest.roots for part in branches(root)]
    assert list(merged) == list(np.arange(len(expected)).repeat([len(one) for one in expected]))
    inside = grown.members[expected[0]].indices
    mean = np.average(targets[inside, 0], weights=np.linspace(0.5, 1.5, 300)[inside])
    assert pruned.means(targets)[0][0] == pytest.approx(mean)
