"""The default: exact cross-validation, a proper and consistent estimate, and its gain on LSCV."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize

from kcde_cli import Binomial, DiscreteAuto, DiscreteLSCV, fit_pmf
from kcde_cli.discrete.blend import joint, weights
from kcde_cli.discrete.blend.margins import CountMargin
from tests.discrete import small_laws
from tests.families import DISCRETE as FAMILY

pytestmark = pytest.mark.filterwarnings("error")


def mean_ise(selector, model, n, m):
    rng = np.random.default_rng(n)
    samples = [model.sample(n, rng) for _ in range(m)]
    return np.mean(
        [FAMILY.trial.of(model, Binomial(), selector, rows, rng).ise for rows in samples]
    )


@pytest.mark.parametrize("n", [100, 500])
def test_it_has_half_the_error_of_binomial_lscv(n):
    ratios = [
        mean_ise(DiscreteAuto(), model(), n, 12) / mean_ise(DiscreteLSCV(), model(), n, 12)
        for model in FAMILY.models.values()
    ]
    assert max(ratios) < 1.15
    assert np.exp(np.log(ratios).mean()) < 0.5


@pytest.mark.parametrize(
    ("group", "name", "n"),
    [
        ("counts", "uniform 1-5 ×1", 15),
        ("counts", "Poisson 0.3 ×1", 15),
        ("categories", "3×3", 15),
        ("irrelevant", "2×2 + 1", 500),
        ("irrelevant", "2×2 + 3", 500),
    ],
)
def test_it_keeps_up_with_lscv_on_few_rows_and_irrelevant_columns(group, name, n):
    ratio, error = small_laws.ratio(*small_laws.TUNING[group][name], n, 80)
    assert ratio < 1.1 + error


def test_a_small_sample_keeps_its_extra_zeros():
    rows = [0] * 10 + [2, 5, 6, 11, 25]
    assert fit_pmf(rows).pmf(0) > 0.55


def test_the_weights_move_from_the_guess_to_cross_validation_as_n_grows():
    gram, cross, centre = np.eye(2), np.array([1.0, 0.0]), np.array([0.0, 1.0])
    for n in (1, 100, 10**6):
        share = n / (n + 100)
        assert_allclose(weights.shrunk(gram, cross, centre, n), [share, 1 - share], atol=1e-8)


@pytest.mark.parametrize("name", ["F2", "heaped", "clusters", "competing", "large-counts"])
def test_it_is_consistent(name):
    """The frequencies' own mean ISE is just under 1/n, and that of two samples can be twice it."""
    assert mean_ise(DiscreteAuto(), FAMILY.models[name](), 100_000, 2) < 2e-5


def test_weights_solve_the_quadratic_programme():
    rng = np.random.default_rng(0)
    for size in [1, 2, 5, 9] * 5:
        laws = rng.random((size, 6))
        laws[-1] = laws[0]
        gram, cross = laws @ laws.T, laws @ rng.random(6)

        def loss(w, gram=gram, cross=cross):
            return w @ gram @ w - 2 * w @ cross

        total = {"type": "eq", "fun": lambda w: w.sum() - 1}
        search = minimize(loss, np.ones(size) / size, bounds=[(0, 1)] * size, constraints=total)
        found = weights.least_squares(gram, cross)
        assert found.min() >= 0 and found.sum() == pytest.approx(1)
        assert loss(found) <= search.fun + 1e-8


def test_kernels_keep_the_margin_and_leave_one_out_exactly():
    counts = np.array([9, 4, 0, 6, 12, 7, 3, 1])
    values, n = np.flatnonzero(counts), counts.sum()
    margin = CountMargin(values, counts[values] / n, n, (0, None))
    noise = margin._noise(0.35)

    def kernel(law):
        return law[:, None] * (noise / (law @ noise)) @ noise.T

    moves, g = margin.moves(0.35), margin.laws[-1]
    flow = moves.full[values] * g[values]
    assert_allclose(flow, flow.T)  # detailed balance
    assert_allclose(moves.full, kernel(g)[:, values])
    assert_allclose(moves.full.sum(axis=0), 1)
    for row, value in enumerate(values):
        assert_allclose(moves.held_out[row], kernel(margin.laws[row])[value, values])


AWKWARD = {
    "three rows": lambda rng: [[0, 1], [1, 0], [0, 0]],
    "nearly constant": lambda rng: [[7, 0]] * 500 + [[8, 1]],
    "two far values": lambda rng: rng.choice([0, 10**12], (50, 2)),
    "copied column": lambda rng: rng.poisson(4, (80, 1)).repeat(3, axis=1),
    "huge and narrow": lambda rng: 10**14 + rng.poisson(3, (80, 2)),
    "Zipf": lambda rng: rng.zipf(1.4, (300, 2)),
    "all distinct": lambda rng: rng.integers(0, 10**9, (40, 4)),
}


@pytest.mark.parametrize("sample", AWKWARD)
def test_it_is_a_proper_law_on_awkward_samples(sample):
    rows = np.array(AWKWARD[sample](np.random.default_rng(0)))
    fit = fit_pmf(rows)
    assert fit.mass == pytest.approx(1, abs=1e-9)
    assert (fit.pmf(rows) > 0).all() and (fit.pmf(fit.sample(200)) > 0).all()


def test_a_heap_among_widely_spread_counts_is_kept():
    rng = np.random.default_rng(0)
    rows = np.where(rng.random(4000) < 0.2, 50_000, rng.integers(0, 10**5, 4000))
    fit = fit_pmf(rows)
    assert fit.pmf(50_000) == pytest.approx((rows == 50_000).mean(), rel=0.02)
    assert fit.cdf(25_000) == pytest.approx(0.2, abs=0.02)


@pytest.mark.parametrize(("work", "share"), [(joint.WORK, 0.9), (2e6, 0.5)])
def test_it_finds_the_one_tied_pair_among_ten_columns(work, share, monkeypatch):
    """The common factor cannot catch this tie. With less work allowed, a subsample is used."""
    monkeypatch.setattr(joint, "WORK", work)
    rows = np.random.default_rng(0).poisson(4, (1000, 10))
    rows[:, 1] = np.abs(rows[:, 0] - 4)
    fit = fit_pmf(rows)
    table = fit.marginal("x1", "x2")
    assert table["estimate"][table["count"] > 0].sum() > share
    assert "of the columns" in fit.method


def test_a_small_far_cluster_keeps_its_mass():
    rng = np.random.default_rng(0)
    rows = rng.poisson([3] * 480 + [5000] * 20)
    assert 1 - fit_pmf(rows).cdf(2000) == pytest.approx(0.04, rel=0.15)
