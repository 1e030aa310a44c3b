"""Random-walk Metropolis–Hastings on positive variables, section 2.2.4.

`split_rhat` and `effective_size` tell whether chains have mixed, from one variable's draws as
chains × steps.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from kcde_cli.arrays import Floats

Point = Sequence[float]
Proposal = Callable[[Point, Point, Point], tuple[Point, float]]

_NORMAL = NormalDist()
_FIRST_K = 20  # from k = 1, a rejection would make the step of rule (2.5) negative
_WIDE_EVERY, _DRAW_EVERY = 3, 5


def truncated_normal(point: Point, steps: Point, uniforms: Point) -> tuple[Point, float]:
    """A normal step cut at zero, and the log of its Hastings ratio Π Φ(h/γ) / Φ(h̃/γ)."""
    proposed, log_ratio = [], 0.0
    for value, step, uniform in zip(point, steps, uniforms, strict=True):
        room = _NORMAL.cdf(value / step)
        proposed.append(value - step * _NORMAL.inv_cdf(uniform * room))
        log_ratio += math.log(room / _NORMAL.cdf(proposed[-1] / step))
    return proposed, log_ratio


@dataclass(frozen=True)
class Guide:
    """A cheap law close to a dear density: its log-density, and a way to draw from it."""

    log_density: Callable[[Point], float]
    draw: Callable[[], Point]


def run_chain(
    log_density: Callable[[Point], float],
    start: Point,
    scales: Point,
    steps: int,
    burn_in: int,
    target_acceptance: float,
    rng: np.random.Generator,
    propose: Proposal = truncated_normal,
    guide: Guide | None = None,
) -> tuple[Floats, float]:
    """Run one chain. Gives its draws (steps × variables), and its acceptance rate after burn-in.

    A step's size is γ times each variable's scale. During the burn-in, the thesis's rule (2.5)
    raises γ after an acceptance and lowers it after a rejection. γ is then fixed, so what follows
    is a true Markov chain. As γ shrinks to suit one mode, every third step has a fixed, wide size
    that can reach the others. Those steps are left out of the acceptance rate.

    With a guide, every fifth step is a draw from it instead. Any other step must first pass the
    test under the guide, and only then is the density computed, for a second test that corrects
    the first (Christen and Fox, 2005). The chain's law is the density's, however poor the guide.
    """
    first_test, every = (guide.log_density, _DRAW_EVERY) if guide else (log_density, _WIDE_EVERY)
    point, current, gamma = start, first_test(start), 2.4 / math.sqrt(len(start))
    excess = log_density(start) - current if guide else 0.0  # of the log-density over the guide's
    wide, draws, outcomes = 2 * gamma, [], []
    for k, (*uniforms, coin) in enumerate(rng.uniform(1e-16, 1, (steps, len(start) + 1)).tolist()):
        if guide and not k % every:
            candidate, log_chance = first_test(proposed := guide.draw()), 0.0
        else:
            size = gamma if k % every else wide
            proposed, log_ratio = propose(point, [size * scale for scale in scales], uniforms)
            candidate = first_test(proposed)
            log_chance = min(candidate - current + log_ratio, 0.0)
        accept, new_excess = math.log(coin) < log_chance, excess
        if accept and guide:
            new_excess = log_density(proposed) - candidate
            accept = math.log(coin) < log_chance + new_excess - excess
        if accept:
            point, current, excess = proposed, candidate, new_excess
        draws.append(point)
        if not k % every:
            continue
        if k >= burn_in:
            outcomes.append(accept)
        else:
            gain = 1 / target_acceptance if accept else -1 / (1 - target_acceptance)
            gamma += gamma * gain / (k - k // every + _FIRST_K)
    return np.array(draws), float(np.mean(outcomes))


def _halves(draws: Floats) -> tuple[Floats, float, float]:
    """Half-chains, the variance within them, and the overestimate that adds the one between."""
    steps = draws.shape[1] // 2
    halves = np.concatenate([draws[:, :steps], draws[:, -steps:]])
    within = halves.var(axis=1, ddof=1).mean()
    return halves, within, within * (steps - 1) / steps + halves.mean(axis=1).var(ddof=1)


def split_rhat(draws: Floats) -> float:
    """Gelman and Rubin's ratio on half-chains; infinite if one of them never moved."""
    halves, within, total = _halves(draws)
    return float(np.sqrt(total / within)) if np.ptp(halves, axis=1).all() else np.inf


def effective_size(draws: Floats) -> float:
    """Draws ÷ autocorrelation time, by Geyer's initial monotone sequence; 1 for a stuck chain."""
    halves, within, total = _halves(draws)
    if not np.ptp(halves, axis=1).all():
        return 1.0
    steps = halves.shape[1]
    spectrum = np.fft.rfft(halves - halves.mean(axis=1, keepdims=True), 2 * steps)
    covariance = np.fft.irfft(np.abs(spectrum) ** 2)[:, : steps // 2 * 2].mean(axis=0) / steps
    pairs = (1 - (within - covariance) / total).reshape(-1, 2).sum(axis=1)
    time = 2 * np.minimum.accumulate(pairs).clip(min=0).sum() - 1
    return float(halves.size / max(time, 1.0))
