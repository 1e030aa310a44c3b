"""The weights of a blend: none negative, and summing to 1."""

import numpy as np

from kcde_cli.arrays import Floats

_EM_STEPS = 500
PRIOR_ROWS = 100  # the sample size at which cross-validation and the guess count equally
# Leave-one-out likelihoods are noisy, and no candidate is the true law, so they are tempered.
TEMPERING = 0.5


def guess(prior: Floats, held_out: Floats, counts: Floats) -> Floats:
    """Weights in proportion to prior × (leave-one-out likelihood)^TEMPERING.

    `held_out` is candidates × observed cells, and `counts` says how often each cell was seen. One
    observation's worth of the mean candidate is added, so that no single row rules one out.
    """
    n = counts.sum()
    mixed = (n - 1) * held_out + held_out.mean(axis=0) + 1e-300
    logs = TEMPERING * (np.log(mixed / mixed.max(axis=0)) @ counts)
    weights = prior * np.exp(logs - logs.max())
    return np.asarray(weights / weights.sum())


def shrunk(gram: Floats, cross: Floats, centre: Floats, n: float) -> Floats:
    """Minimise the cross-validated squared error + (PRIOR_ROWS / n) Σₓ (f̂(x) − f̂₀(x))².

    f̂ is the blend, and f̂₀ the blend with the weights `centre`. `gram` holds Σₓ f̂ₖ f̂ₗ for the
    candidates k and l, and `cross` the cross-validated estimates of Σₓ f̂ₖ f.
    """
    return least_squares(gram, (n * cross + PRIOR_ROWS * gram @ centre) / (n + PRIOR_ROWS))


def least_squares(gram: Floats, cross: Floats) -> Floats:
    """Minimise wᵀ gram w − 2 wᵀ cross, by an active-set method."""
    size, scale = len(cross), gram.diagonal().min()
    # The ridge separates candidates that coincide. The border holds the constraint Σw = 1.
    system = np.ones((size + 1, size + 1))
    system[:size, :size], system[size, size] = gram / scale * (1 + 1e-10 * np.eye(size)), 0
    target = np.append(cross / scale, 1)
    weights, active = np.zeros(size + 1), np.arange(size + 1) == size
    entering = (gram.diagonal() - 2 * cross).argmin()
    active[entering], weights[entering] = True, 1
    for _ in range(10 * size):
        best = np.zeros(size + 1)
        best[active] = np.linalg.solve(system[active][:, active], target[active])
        falling = np.flatnonzero(best[:size] < 0)
        if len(falling):  # go as far as is allowed, and drop the weight that reaches 0
            room = weights[falling] / (weights[falling] - best[falling])
            weights += room.min() * (best - weights)
            active[falling[room.argmin()]] = False
            continue
        weights, slopes = best, np.where(active, 0, system @ best - target)
        if slopes.min() > -1e-12:
            break
        active[slopes.argmin()] = True
    return without_traces(weights[:size])


def likelihood(values: Floats, shares: Floats) -> Floats:
    """Maximise Σₐ sharesₐ log(wᵀ values[:, a]), by EM."""
    values = values / values.max(axis=0)
    weights = np.full(len(values), 1 / len(values))
    for _ in range(_EM_STEPS):
        weights *= values @ (shares / (weights @ values))
    return without_traces(weights / weights.sum())


def without_traces(weights: Floats) -> Floats:
    """Drop the candidates that would cost time and change nothing."""
    kept = np.where(weights > 1e-6, weights, 0)
    return np.asarray(kept / kept.sum())
