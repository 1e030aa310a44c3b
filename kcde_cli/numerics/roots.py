"""Inverting many increasing functions at once."""

from collections.abc import Callable

import numpy as np

from kcde_cli.arrays import Floats, Ints


def invert(
    slope_and_value: Callable[[Floats, Ints], Floats], goal: Floats, start: Floats, scale: Floats
) -> Floats:
    """Solve Fᵢ(y) = goalᵢ by Newton's method, held inside a bracket.

    `slope_and_value(y, i)` gives Fᵢ′(y) and Fᵢ(y) for the problems i not yet solved. `scale` is
    the length over which F′ changes. A problem whose F is NaN gets NaN.
    """
    y, active = start.copy(), np.arange(len(start))
    low, high = np.full(len(y), -np.inf), np.full(len(y), np.inf)
    stride, last_step = 4.0 * scale, np.full(len(y), np.inf)
    for _ in range(400):
        if not len(active):
            break
        here, length = y[active], scale[active]
        slope, value = slope_and_value(here, active)
        short = goal[active] - value
        low, high = np.where(short > 0, here, low), np.where(short > 0, high, here)
        newton = short / np.maximum(slope, 1e-300)
        ahead = here + newton.clip(-stride, stride)
        stride = np.where(np.abs(newton) > stride, 3 * stride, stride)
        # Newton's error is about the square of its step, so a short one needs no check.
        done = ~(np.abs(newton) > 1e-6 * length) | (high - low < 1e-9 * length) | (ahead == here)
        # Inside a bracket, steps that do not shrink may be going to and fro.
        circling = (np.abs(newton) > last_step / 2) & np.isfinite(high - low)
        stray = ~done & ((ahead <= low) | (ahead >= high) | circling)
        ahead[stray] = (low[stray] + high[stray]) / 2
        y[active] = ahead.clip(low, high)
        last_step, stride = np.abs(ahead - here)[~done], stride[~done]
        active, low, high = active[~done], low[~done], high[~done]
    return y
