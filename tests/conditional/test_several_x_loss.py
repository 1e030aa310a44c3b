"""The loss and the oracle for several x, against the literal sum and a search without slopes."""

from typing import ClassVar

import numpy as np
import pytest
from scipy import optimize, stats

import kcde_cli as kcde
from kcde_cli.models.several_x import HELD_OUT, TUNING
from kcde_cli.study.oracles.base import Pooled
from kcde_cli.study.oracles.grid_aise import GridAise
from kcde_cli.study.product_aise import AiseSketch, ProductAise, aise_at
from tests.families import CONDITIONAL

GAUSSIAN, EPANECHNIKOV = (CONDITIONAL.kernels[name]() for name in ("gaussian", "epanechnikov"))
SHAPES = {"gaussian": stats.norm.pdf, "epanechnikov": lambda u: (5 - u * u).clip(0) * 0.15 / 5**0.5}


class Mixed(kcde.ConditionalModel):
    """The level "never" is not drawn, so a fit may number the levels otherwise."""

    name = "mixed"
    x_columns: ClassVar = {
        "u": "number",
        "site": ("category", "z", "never", "a"),
        "grade": ("ordered", 1, 2, 3),
    }

    def law(self, x):
        return stats.norm(2 * x[..., 0] + x[..., 1] / 2 + x[..., 2] / 3, 0.5)

    def sample(self, n, rng):
        x = np.c_[rng.random(n), rng.choice([0, 2], n), rng.integers(3, size=n)]
        return np.c_[x, self.law(x).rvs(random_state=rng)]

    def pdf(self, y, x):
        return self.law(x).pdf(y)


MIXED = Mixed()


def drawn(seed, n=40):
    return MIXED.sample(n, np.random.default_rng(seed))


def literal(rows, h, kernel="gaussian", sites=3, nodes=150):
    (u, site, grade, y), shape = rows.T, SHAPES[kernel]
    at, step = np.linspace(-4, 8, nodes, retstep=True)
    weights = shape((u[:, None] - u) / h[0]) * h[2] ** np.abs(grade[:, None] - grade)
    weights *= np.where(site[:, None] == site, 1 - h[1], h[1] / (sites - 1))
    estimate = weights @ shape((at - y[:, None]) / h[3]) / h[3] / weights.sum(1)[:, None]
    truth = stats.norm.pdf(at, (2 * u + site / 2 + grade / 3)[:, None], 0.5)
    return step * np.square(estimate - truth).sum(axis=1).mean()


def literal_optimum(samples, **options):
    def mean(h):
        return np.mean([literal(rows, h, **options) for rows in samples])

    bounds = [(0.02, 9), (0, 2 / 3), (0, 1), (0.1, 3)]
    return optimize.minimize(mean, [0.3, 0.2, 0.5, 0.5], method="L-BFGS-B", bounds=bounds)


@pytest.mark.parametrize("kernel", SHAPES)
def test_the_loss_of_a_fit_is_the_literal_sum(kernel):
    rows, h = drawn(1), (0.3, 0.1, 0.4, 0.5)
    table = MIXED.table(rows)
    table["site"] = table["site"].astype(str)  # whose levels are then a and z
    fit = kcde.fit_conditional(table.drop(columns="y"), table["y"], kernel, bandwidth=h)
    wanted = literal(rows, h, kernel, sites=2, nodes=3000)
    assert ProductAise(MIXED, rows, fit.data).of(fit.law) == pytest.approx(wanted, rel=3e-3)


def test_a_density_loses_the_whole_square_of_an_atom():
    model = kcde.model("atom-4")
    rows, h = model.sample(30, np.random.default_rng(1)), (0.3, 1, 0.3, 0.3, 0.4)
    table, (at, step) = model.table(rows), np.linspace(-4, 25, 3000, retstep=True)
    fit = kcde.fit_conditional(table.drop(columns="y"), table["y"], bandwidth=h)
    errors = fit.pdf(at[:, None], table) - model.pdf(at[:, None], table)
    wanted = (step * np.square(errors).sum(axis=0) + model.pmf(0, table) ** 2).mean()
    assert ProductAise(model, rows, fit.data).of(fit.law) == pytest.approx(wanted, rel=3e-3)


def test_the_sketch_has_the_literal_loss_and_its_slopes():
    rows, h = drawn(1), np.array([0.3, 0.1, 0.4, 0.5])
    value, slopes = AiseSketch(MIXED, rows, GAUSSIAN, h).with_slopes(h)
    wanted = optimize.approx_fprime(np.log(h), lambda logs: literal(rows, np.exp(logs)))
    assert value == pytest.approx(literal(rows, h), rel=1e-4)
    assert slopes == pytest.approx(wanted, abs=1e-4 * value)


@pytest.mark.parametrize(("kernel", "nodes"), [(GAUSSIAN, 150), (EPANECHNIKOV, 600)])
def test_a_samples_own_optimum_is_the_literal_one(kernel, nodes):
    rows = drawn(2)
    found = GridAise(pooled=False).replicate(MIXED, kernel, rows, None)
    least = literal_optimum([rows], kernel=kernel.name, nodes=nodes).fun
    assert list(found) == ["a1", "a2", "a3", "b", "ise"]
    assert found["ise"] == pytest.approx(least, rel=5e-3)


def pooled(samples):
    pooling = GridAise().pooling(MIXED, GAUSSIAN, len(samples[0]))
    outcome = pooling.first_grid()
    while not isinstance(outcome, Pooled):
        outcome = pooling.pool(outcome, np.array([pooling.surface(s, outcome) for s in samples]))
    return outcome


def test_the_pooled_optimum_is_that_of_the_literal_mean():
    samples = [drawn(seed) for seed in range(6)]
    outcome, best = pooled(samples), literal_optimum(samples)
    h, errors = np.transpose(list(outcome.estimates.values()))
    assert h == pytest.approx(best.x, rel=0.03, abs=1e-6)
    losses = [one["ise"] for one in outcome.replications]
    assert losses == pytest.approx([literal(rows, h) for rows in samples], rel=3e-3)
    assert losses[0] == aise_at(MIXED, samples[0], GAUSSIAN, h)
    # The error of a mean of 6 is about the spread of the samples' own optima over √6.
    own = np.std([literal_optimum([rows]).x for rows in samples], axis=0, ddof=1) / np.sqrt(6)
    inside = best.x > 0  # at a bound, the optimum of the mean does not move
    assert np.abs(np.log(errors[inside] / own[inside])).max() < np.log(2)


def test_the_oracle_smooths_irrelevant_columns_away():
    model = kcde.model("irrelevant-8")
    rows = model.sample(150, np.random.default_rng(1))
    found = GridAise(pooled=False).replicate(model, GAUSSIAN, rows, None)
    widths = np.array([found[f"a{k}"] for k in range(1, 6)]) / rows[:, :5].std(axis=0)
    assert widths[:2].max() < 0.6 and widths[2:].min() > 3


@pytest.mark.parametrize("kind", [*TUNING, *HELD_OUT])
def test_a_shipped_models_draws_have_its_mean_and_spread_at_every_x(kind):
    model, n = kind(), 3000
    x, y = model.x_and_y(model.sample(n, np.random.default_rng(1)))
    at, step = np.linspace(y.min() - 3, y.max() + 5, 300, retstep=True)
    heights = model.pdf(at, x[:, None]) * step  # an atom at 0 adds nothing to either moment
    mean = heights @ at
    scores = (y - mean) / np.sqrt(heights @ at**2 - mean**2)
    for values in (scores, scores**2 - 1):
        for column in (np.ones(n), *stats.zscore(stats.rankdata(x, axis=0)).T):
            assert stats.ttest_1samp(values * column, 0).pvalue > 1e-4
    assert model.name.endswith(f"-{x.shape[1]}")


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"x_columns": {"u": "number", "site": "category"}}, "'category' for 'site'"),
        ({"x_columns": {"u": "number", "y": "number"}}, "leave y out"),
        ({"x_columns": {"u": "number"}}, "n × 2 finite numbers"),
        ({"x_columns": Mixed.x_columns | {"site": ("category", "z", "a")}}, "has 2 for site"),
        # Right at the middle grade, and on the whole.
        ({"pdf": lambda self, y, x: self.law(x * [1, 1, 0] + [0, 0, 1]).pdf(y)}, "does not follow"),
    ],
)
def test_a_wrong_model_is_caught(changes, complaint):
    wrong = type("Wrong", (Mixed,), {"__module__": __name__, **changes})
    with pytest.raises(kcde.InputError, match=complaint):
        wrong().check(np.random.default_rng(0))


def test_a_model_by_name_checks_its_options():
    assert kcde.model("model-3.5", noise_sd=5).pdf(65, 10) == pytest.approx(stats.norm.pdf(5, 0, 5))
    with pytest.raises(kcde.InputError, match="did you mean 'noise_sd'"):
        kcde.model("model-3.5", noise=5)
    with pytest.raises(kcde.InputError, match="did you mean 'spread-4'"):
        kcde.model("spred-4")
    with pytest.raises(kcde.InputError, match="give family="):
        kcde.model("bounded")
    assert kcde.model("bounded", family="conditional").pdf(0.5, 0.5) == pytest.approx(140 / 64)
