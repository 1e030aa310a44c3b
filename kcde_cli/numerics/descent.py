"""Searches that go downhill from a point, for more variables than a grid can take."""

from collections.abc import Callable, Sequence

import numpy as np

from kcde_cli.arrays import Floats
from kcde_cli.numerics.settings import on_one_thread

Sloped = Callable[[Floats], tuple[float, Floats]]  # a loss and its slopes

_MOST_STEPS, _MOST_TRIALS = 300, 8  # of a descent, and of the length of one step
_WALL = 0.1  # units above the least loss: what stands for an infinite one
_CLOSE = 0.1  # in every variable
_FIRST_REACH, _LEAST_REACH, _SHRINK = 0.2, 1e-3, 3  # of `walk`
_MOST_STRIDES = 6


def descend(
    loss: Sloped,
    start: Floats,
    low: Floats,
    high: Floats,
    tolerance: float = 1e-8,
    unit: float = 1.0,
    known: Sequence[Floats] = (),
    noise: float = 0.0,
) -> tuple[Floats, float]:
    """Follow a loss downhill by L-BFGS-B, between `low` and `high`. Gives the point and its loss.

    The loss is of the size of `unit`, and may be infinite away from the start. The descent ends
    when a step gains less than `tolerance` units, or close to a minimum that is `known`.
    Where the loss has rounding errors of `noise` units, smaller changes are taken from its slopes.
    """
    from scipy.optimize import minimize  # here, as the import takes longer than most searches

    best, least, its_slopes = start, np.inf, 0 * start

    def finite(point: Floats) -> tuple[float, Floats]:
        nonlocal best, least, its_slopes
        value, slopes = loss(point)
        by_slopes = least + float((point - best) @ (slopes + its_slopes)) / 2
        if least < np.inf and abs(value - by_slopes) < noise * unit:
            value = by_slopes
        if value < least:
            best, least, its_slopes = point.copy(), value, slopes
        # L-BFGS-B stops at an infinite value, but steps back from a high one.
        if value == np.inf and least < np.inf:
            return least / unit + _WALL, 0 * point
        return value / unit, slopes / unit

    def stop_if_known(point: Floats) -> None:
        if is_known(point, known):
            raise StopIteration

    options = {"ftol": tolerance, "gtol": np.sqrt(tolerance) / 10, "maxfun": _MOST_STEPS}
    options["maxls"] = _MOST_TRIALS
    first, bounds = start.clip(low, high), np.c_[low, high]
    on_one_thread(minimize)(
        finite, first, jac=True, bounds=bounds, callback=stop_if_known, options=options
    )
    return best, least


def is_known(point: Floats, known: Sequence[Floats]) -> bool:
    """Whether a point is so close to one of the known minima that it lies in the same valley."""
    return any(np.abs(point - other).max() < _CLOSE for other in known)


def walk(
    loss: Callable[[Floats], float], start: Floats, low: Floats, high: Floats, tolerance: float
) -> tuple[Floats, float]:
    """Step along one variable at a time, in ever shorter steps. This needs no slopes.

    A variable is left alone once neither of its steps changes the loss by `tolerance`.
    """
    point, least, reach = start, loss(start), np.full(len(start), _FIRST_REACH)
    while (open_variables := np.flatnonzero(np.abs(reach) > _LEAST_REACH)).size:
        for k in open_variables:
            before, change = least, 0.0
            for step in (reach[k], -reach[k]):
                for _ in range(_MOST_STRIDES):
                    trial = (point + step * (np.arange(len(point)) == k)).clip(low, high)
                    value = loss(trial) if trial[k] != point[k] else least
                    change = max(change, abs(value - least))
                    if value >= least:
                        break
                    point, least, reach[k], step = trial, value, step, 2 * step
                if least < before:
                    break
            if least > before - tolerance:
                reach[k] *= (change > tolerance) / _SHRINK
    return point, least
