"""The core takes any number of x columns, and weights. Here it meets the literal formulas."""

import numpy as np
import pytest
from scipy.optimize import minimize

import kcde_cli as kcde
from kcde_cli.data.sample import Sample
from kcde_cli.data.variable import Variable
from tests.conditional import literal
from tests.families import CONDITIONAL

RNG = np.random.default_rng(0)
X = RNG.normal(size=(300, 3)) * [1, 10, 0.1]
Y = np.sin(2 * X[:, 0]) + X[:, 1] / 10 + RNG.normal(0, 0.4, 300)  # the third is irrelevant
WEIGHTS = RNG.gamma(5, size=300)
WEIGHTS /= WEIGHTS.mean()


def fitted(selector, weights, kernel="gaussian"):
    data = Sample.of(list(map(Variable, "uvwy")), [*X.T, Y], weights).sorted()
    return selector.fit(data, [CONDITIONAL.kernels[kernel]()] * 4, RNG)


def row_weights(kernel, x, a, weights):
    return weights * literal.kernel(kernel, (x[:, None] - X) / a).prod(axis=2)


def criterion(name, h, weights):
    w, u = row_weights("gaussian", X, h[:3], weights) * (1 - np.eye(300)), (Y[:, None] - Y) / h[3]
    w /= w.sum(axis=1, keepdims=True)
    densities = (w * literal.kernel("gaussian", u)).sum(axis=1) / h[3]
    squares = (w @ literal.convolved("gaussian", u) * w).sum(axis=1) / h[3]
    return weights @ (squares - 2 * densities if name == "lscv" else -np.log(densities)) / 300


@pytest.mark.parametrize(("name", "weights"), [("lscv", np.ones(300)), ("mlcv", WEIGHTS)])
def test_no_direct_search_beats_ours(name, weights):
    ours = np.array(fitted(CONDITIONAL.selectors[name](), weights).selection.bandwidth)
    start, bounds = np.log([0.3, 4, 0.1, 0.3]), np.log([[0.05, 9], [0.5, 90], [0.01, 9], [0.05, 9]])
    rival = minimize(lambda logs: criterion(name, np.exp(logs), weights), start, bounds=bounds)
    assert criterion(name, ours, weights) <= rival.fun + 1e-6
    assert ours[2] / X[:, 2].std() > 4 * ours[0] / X[:, 0].std()


class Given(kcde.ConditionalSelector):
    name = "given"

    def select(self, data, kernel, rng):
        return kcde.Selection(a=(0.4, 5, 0.3), b=0.3)


@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
def test_the_estimate_is_the_product_formula(kernel):
    estimator = fitted(Given(), WEIGHTS, kernel).estimate.density
    x, y = X[:20] + 0.01, Y[:20] + 0.2
    w = row_weights(kernel, x, [0.4, 5, 0.3], WEIGHTS)
    w /= w.sum(axis=1, keepdims=True)
    expected = (w * literal.kernel(kernel, (y[:, None] - Y) / 0.3)).sum(axis=1) / 0.3
    assert np.exp(estimator.log_density(y, x)) == pytest.approx(expected, rel=1e-9)
    assert estimator.mean(x) == pytest.approx(w @ Y)
