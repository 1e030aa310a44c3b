"""The weights of a blend: none negative, and summing to 1."""

import numpy as np

from kcde_cli.arrays import Floats

_EM_STEPS = 500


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
