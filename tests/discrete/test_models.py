"""Models, their ISE and bound, and the long-run means of the paper's Table 1."""

import subprocess
import sys

import numpy as np
import pytest
from pydantic import ValidationError
from scipy.special import gammaln

from kcde_cli import Binomial, DiscreteModel, DiscreteSelector, InputError, fit_pmf
from kcde_cli.models.discrete import F1, F2
from tests.discrete import literal
from tests.families import DISCRETE as FAMILY

# Mean ISE over 200 samples from an independent program, whose standard errors are 1–4%:
# DirDU with LSCV and with local Bayes, the binomial kernel likewise, and the Cramér–Rao bound.
INDEPENDENT = {
    ("F1", 20): (9.00e-3, 4.13e-2, 5.52e-3, 4.60e-3, 1.066e-3),
    ("F1", 100): (4.52e-3, 8.38e-3, 1.27e-3, 1.23e-3, 2.132e-4),
    ("F1", 200): (3.09e-3, 4.31e-3, 7.65e-4, 7.54e-4, 1.066e-4),
    ("F1", 500): (1.59e-3, 1.76e-3, 4.78e-4, 4.73e-4, 4.264e-5),
    ("F2", 20): (1.84e-3, 4.35e-2, 4.70e-3, 4.86e-3, 4.965e-4),
    ("F2", 100): (1.23e-3, 8.53e-3, 9.38e-4, 9.70e-4, 9.931e-5),
    ("F2", 200): (1.06e-3, 4.29e-3, 4.88e-4, 5.04e-4, 4.965e-5),
    ("F2", 500): (7.78e-4, 1.72e-3, 2.06e-4, 2.12e-4, 1.986e-5),
}


@pytest.mark.parametrize(("name", "n"), INDEPENDENT)
def test_table1_agrees_with_an_independent_program(name, n):
    model, rng, m = FAMILY.models[name](), np.random.default_rng(n), 60
    *means, bound = INDEPENDENT[name, n]
    assert model.ise_bound(n) == pytest.approx(bound, rel=5e-4)
    methods = [(k, s) for k in ("dirdu", "binomial") for s in ("lscv", "local-bayes")]
    for (kernel, selector), expected in zip(methods, means, strict=True):
        kernel, selector = FAMILY.kernels[kernel](), FAMILY.selectors[selector]()
        ise = [
            FAMILY.trial.of(model, kernel, selector, model.sample(n, rng), rng).ise
            for _ in range(m)
        ]
        assert abs(np.mean(ise) - expected) < 4 * np.std(ise) * np.sqrt(1 / m + 1 / 200)


@pytest.mark.parametrize("name", FAMILY.models)
def test_every_model_agrees_with_its_sampler(name):
    model = FAMILY.models[name]()
    DiscreteModel.check(model, np.random.default_rng(1))
    assert model.sample(5, np.random.default_rng(1)).shape == (5, len(model.columns))
    assert model == FAMILY.models[name]()


@pytest.mark.parametrize("model", [F2(means=(2, 9), weights=(3, 1)), FAMILY.models["dependent"]()])
@pytest.mark.parametrize("kernel", FAMILY.kernels)
@pytest.mark.parametrize("selector", FAMILY.selectors)
@pytest.mark.parametrize("normalise", [False, True])
def test_ise_is_the_sum_over_all_cells(model, kernel, selector, normalise):
    rng = np.random.default_rng(5)
    rows, points = model.sample(25, rng), literal.box([0, 0], [60, 60])
    kernel = FAMILY.kernels[kernel](**({"levels": "range"} if kernel == "dirdu" else {}))
    fit = fit_pmf(rows, kernel, selector, normalise=normalise)
    measures = FAMILY.trial.of(
        model, kernel, FAMILY.selectors[selector](normalise=normalise), rows, rng
    ).recorded()
    expected = ((fit.pmf(points) - model.pmf(points)) ** 2).sum()
    assert measures["ise"] == pytest.approx(expected, rel=1e-8)
    assert ("h2" in measures) == (selector == "lscv")


def test_options_set_means_weights_and_dimension():
    model, rng = F1(means=(2, 20), weights=(3, 1), dimension=8), np.random.default_rng(0)
    assert model.sample(5000, rng).mean(axis=0) == pytest.approx([6.5] * 8, abs=0.5)
    measures = FAMILY.trial.of(
        model, Binomial(), FAMILY.selectors["lscv"](), model.sample(50, rng), rng
    ).recorded()
    assert measures["ise"] > model.ise_bound(50) > 0
    with pytest.raises(ValidationError, match="2 weights"):
        F2(weights=(1,))


class Own(DiscreteModel):
    name = "own"
    drawn: float = 3
    mass: float = 1
    copied: bool = False

    def sample(self, n, rng):
        return rng.poisson(self.drawn, (n, 1 if self.copied else 2)).repeat(1 + self.copied, axis=1)

    def pmf(self, points):
        return self.mass * np.exp((points * np.log(3) - 3 - gammaln(points + 1)).sum(axis=1))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"mass": 0.9}, "sums to 0.9"),
        ({"drawn": 3.2}, "do not follow"),
        ({"copied": True}, "follow"),
    ],
)
def test_check_finds_a_wrong_model(options, cause):
    Own().check(np.random.default_rng(0))
    with pytest.raises(InputError, match=cause):
        Own(**options).check(np.random.default_rng(0))


def test_a_selector_needs_only_its_rule():
    class Rule(DiscreteSelector):
        name = "rule"

        def select(self, data, rng):
            return [1 / data.n] * 2

    rng = np.random.default_rng(0)
    assert (
        FAMILY.trial.of(Own(), Binomial(), Rule(), Own().sample(20, rng), rng).recorded()["h2"]
        == 0.05
    )


def test_a_replication_imports_neither_scipy_nor_pandas():
    code = """
import sys, numpy as np
from kcde_cli.study.families import load_family
F = FAMILY = load_family("discrete")
rng, model = np.random.default_rng(0), F.models["F2"]()
for kernel in F.kernels.values():
    for selector in F.selectors.values():
        FAMILY.trial.of(model, kernel(), selector(), model.sample(500, rng), rng).recorded()
sys.exit("scipy" in sys.modules or "pandas" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
