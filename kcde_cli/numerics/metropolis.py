"""Metropolis–Hastings on positive variables, section 2.2.4.

`split_rhat` and `effective_size` tell whether chains have mixed, from one variable's draws as
chains × steps.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from kcde_cli.arrays import Floats
from kcde_cli.numerics.proposals import Proposal

Point = Sequence[float]

_FIRST_K = 20  # from k = 1, a rejection would make the step of rule (2.5) negative
_WIDE_EVERY, _DRAW_EVERY = 3, 5


@dataclass(frozen=True)
class Guide:
    """A cheap law close to a dear density: its log-density, and a way to draw from it."""

    log_density: Callable[[Point], float]
    draw: Callable[[], Point]


@dataclass(frozen=True)
class Sampler:
    """Metropolis–Hastings for a density of positive variables.

    During the burn-in, the thesis's rule (2.5) raises the size γ of the steps after an acceptance,
    and lowers it after a rejection. γ is then fixed, so what follows is a true Markov chain.

    Attributes:
        log_density: of a point, up to a constant.
        means, sds: each variable's, roughly, for the proposal.
        target_acceptance: the rate τ that the rule aims at.
        wide_steps: whether every third step has a fixed, wide size. As γ shrinks to suit one mode,
            those can still reach the others. They are left out of the acceptance rate.
        guide: if there is one, every fifth step is a draw from it instead. Any other step must
            first pass the test under the guide, and only then is the density computed, for a second
            test that corrects the first (Christen and Fox, 2005). The chain's law is the density's,
            however poor the guide.
    """

    log_density: Callable[[Point], float]
    means: Point
    sds: Point
    proposal: Proposal
    target_acceptance: float
    wide_steps: bool = True
    guide: Guide | None = None

    def run(
        self, start: Point, steps: int, burn_in: int, rng: np.random.Generator
    ) -> tuple[Floats, float]:
        """One chain's draws (steps × variables), and its acceptance rate after the burn-in."""
        guide, target = self.guide, self.target_acceptance
        first_test = guide.log_density if guide else self.log_density
        every = _DRAW_EVERY if guide else _WIDE_EVERY if self.wide_steps else None
        point, current, gamma = start, first_test(start), 2.4 / math.sqrt(len(start))
        excess = self.log_density(start) - current if guide else 0.0  # of it over the guide's
        wide, adapted, draws, outcomes = 2 * gamma, 0, [], []
        chances = rng.uniform(1e-16, 1, (steps, len(start) + 1)).tolist()
        for k, (*uniforms, coin) in enumerate(chances):
            is_extra = every is not None and not k % every
            if guide and is_extra:
                candidate, log_chance = first_test(proposed := guide.draw()), 0.0
            else:
                proposed, log_ratio = self._proposed(point, wide if is_extra else gamma, uniforms)
                candidate = first_test(proposed) if min(proposed) > 0 else -math.inf
                log_chance = min(candidate - current + log_ratio, 0.0)
            accept, new_excess = math.log(coin) < log_chance, excess
            if accept and guide:
                new_excess = self.log_density(proposed) - candidate
                accept = math.log(coin) < log_chance + new_excess - excess
            if accept:
                point, current, excess = proposed, candidate, new_excess
            draws.append(point)
            if is_extra:
                continue
            if k >= burn_in:
                outcomes.append(accept)
            else:
                adapted += 1
                gain = 1 / target if accept else -1 / (1 - target)
                gamma += gamma * gain / (adapted + _FIRST_K)
        return np.array(draws), float(np.mean(outcomes))

    def _proposed(self, point: Point, gamma: float, uniforms: Point) -> tuple[Point, float]:
        proposed, log_ratio, propose = [], 0.0, self.proposal.propose
        for h, mean, sd, u in zip(point, self.means, self.sds, uniforms, strict=True):
            new, one_ratio = propose(h, gamma, mean, sd, u)
            proposed.append(new)
            log_ratio += one_ratio
        return proposed, log_ratio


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
