"""Awkward samples that the property tests and the benchmarks share."""

import numpy as np


def _normal(n, rng):
    x = rng.normal(10, 3, n)
    return x, 10 + 5 * x + rng.normal(0, 10, n)


def _skewed(n, rng):
    x = rng.lognormal(0, 1, n)
    return x, np.sqrt(x) + rng.exponential(1, n) * (1 + x) / 3


def _clustered(n, rng):
    x = rng.choice([0.0, 40.0, 300.0], n) + rng.normal(0, 1, n)
    return x, np.sin(x) + rng.choice([-2.0, 2.0], n) + rng.normal(0, 0.4, n)


def _heavy(n, rng):
    x = rng.standard_t(2, n)
    return x, x + rng.standard_cauchy(n)


def _outlier(n, rng):
    x, y = _normal(n, rng)
    y[0] *= 1000
    x[1] *= 100
    return x, y


def _exact(n, rng):
    x = rng.uniform(0, 1, n)
    return x, np.exp(x) + rng.normal(0, 0.003, n)


def _unrelated(n, rng):
    return rng.normal(size=n), rng.normal(size=n)


def _rounded(n, rng):
    x, y = _normal(n, rng)
    return x.round(), y.round()


UNTIED = {
    "normal": _normal,
    "skewed": _skewed,
    "clustered": _clustered,
    "heavy": _heavy,
    "outlier": _outlier,
    "exact": _exact,
    "unrelated": _unrelated,
}
KINDS = UNTIED | {"rounded": _rounded}


def draw(kind, n, seed=0):
    return KINDS[kind](n, np.random.default_rng(seed))
