"""The search's last step on three variables or more, where a grid would have too many nodes."""

from collections.abc import Callable

from kcde_cli.arrays import Floats

_SETTLED = 1e-10  # a step that lowers the loss by less than this share of it is the last


def descend(
    value_and_slopes: Callable[[Floats], tuple[float, Floats]],
    start: Floats,
    low: Floats,
    high: Floats,
) -> Floats:
    """Follow a smooth loss downhill from `start` by L-BFGS-B, between `low` and `high`."""
    from scipy.optimize import minimize  # here, as the import takes longer than most searches

    unit = abs(value_and_slopes(start)[0]) or 1.0  # L-BFGS-B's tolerances suit a loss near 1

    def scaled(point: Floats) -> tuple[float, Floats]:
        value, slopes = value_and_slopes(point)
        return value / unit, slopes / unit

    bounds, options = list(zip(low, high, strict=True)), {"ftol": _SETTLED, "gtol": 1e-7}
    best: Floats = minimize(scaled, start, jac=True, bounds=bounds, options=options).x
    return best
