"""Whether Markov chains have mixed. `draws` is chains × steps, of one variable."""

import numpy as np

from kcde_cli.arrays import Floats


def _halves(draws: Floats) -> Floats:
    half = draws.shape[1] // 2
    return np.concatenate([draws[:, :half], draws[:, -half:]])


def _stuck(halves: Floats) -> bool:
    return bool((np.ptp(halves, axis=1) == 0).any())


def _variances(halves: Floats) -> tuple[float, float]:
    """The variance within chains, and the overestimate that adds the one between them."""
    within, steps = halves.var(axis=1, ddof=1).mean(), halves.shape[1]
    return within, within * (steps - 1) / steps + halves.mean(axis=1).var(ddof=1)


def split_rhat(draws: Floats) -> float:
    """Gelman and Rubin's ratio on half-chains; infinite if one of them never moved."""
    halves = _halves(draws)
    within, total = _variances(halves)
    return np.inf if _stuck(halves) else float(np.sqrt(total / within))


def effective_size(draws: Floats) -> float:
    """Draws ÷ autocorrelation time, by Geyer's initial monotone sequence; 1 for a stuck chain."""
    halves = _halves(draws)
    if _stuck(halves):
        return 1.0
    steps, (within, total) = halves.shape[1], _variances(halves)
    spectrum = np.fft.rfft(halves - halves.mean(axis=1, keepdims=True), 2 * steps)
    covariance = np.fft.irfft(np.abs(spectrum) ** 2)[:, : steps // 2 * 2].mean(axis=0) / steps
    pairs = (1 - (within - covariance) / total).reshape(-1, 2).sum(axis=1)
    time = 2 * np.minimum.accumulate(pairs).clip(min=0).sum() - 1
    return float(halves.size / max(time, 1.0))
