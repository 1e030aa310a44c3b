"""The paper's formulas as they are printed, one observation at a time."""

from functools import partial

import numpy as np
from scipy.special import gammaln, roots_jacobi, xlogy

from kcde_cli import DirDU, DiscreteSelector, fit_pmf


def binomial(x, y, h):
    failures = np.maximum(x + 1 - y, 0)
    ways = gammaln(x + 2) - gammaln(y + 1) - gammaln(failures + 1)
    logs = ways + xlogy(y, (x + h) / (x + 1)) + xlogy(failures, (1 - h) / (x + 1))
    return np.exp(np.where(y <= x + 1, logs, -np.inf))


def dirdu(x, y, h, c):
    return np.where(x == y, 1 - h, h / (c - 1)) * (x < c)


def kernels(name, rows):
    """A literal kernel for each column, with the levels that a study gives DirDU."""
    return [binomial if name == "binomial" else partial(dirdu, c=c) for c in rows.max(axis=0) + 1]


def terms(kernels, rows, points, h):
    """Πⱼ K at each point (a row) for each observation (a column); h is d or points × d."""
    h = np.broadcast_to(h, points.shape)
    factors = (k(points[:, [j]], rows[:, j], h[:, [j]]) for j, k in enumerate(kernels))
    return np.prod(list(factors), axis=0)


def estimate(kernels, rows, points, h):
    return terms(kernels, rows, points, h).mean(axis=1)


def box(low, high):
    """Every point with low ≤ x < high, as rows."""
    axes = np.meshgrid(*map(np.arange, low, high), indexing="ij")
    return np.stack([axis.ravel() for axis in axes], axis=1)


def lscv(kernels, rows, h):
    n, squares = len(rows), np.ones((len(rows), len(rows)))
    for kernel, column, width in zip(kernels, rows.T, h, strict=True):
        values = kernel(np.arange(column.max() + 30)[:, None], column, width)
        squares *= values.T @ values
    pairs = terms(kernels, rows, rows, h)
    return squares.mean() - 2 * (pairs.sum() - pairs.trace()) / (n * (n - 1))


def local_bandwidths(kernels, rows, points, alpha, beta, size=16):
    """The posterior mean of (9), by Gauss–Jacobi quadrature over all d bandwidths at once."""
    nodes, weights = roots_jacobi(size, beta - 1, alpha - 1)
    places = box([0] * rows.shape[1], [size] * rows.shape[1])
    h, prior = (nodes[places] + 1) / 2, weights[places].prod(axis=1)
    posteriors = [prior * estimate(kernels, rows, np.tile(x, (len(h), 1)), h) for x in points]
    return np.array([posterior @ h / posterior.sum() for posterior in posteriors])


def counted(rows, kernel):
    """What a selector's `select` receives, with the levels that a study gives DirDU."""
    received = []

    class Spy(DiscreteSelector):
        name = "spy"

        def select(self, data, rng):
            received.append(data)
            return 0.5

    fit_pmf(rows, DirDU(levels="range") if kernel == "dirdu" else kernel, Spy())
    return received[0]
