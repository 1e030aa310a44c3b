"""The normal reference rule for several x: the best bandwidths for a fitted normal linear model.

In that model the numeric columns are jointly normal, each category adds a constant to y, and the
noise has the variance σ². With Gaussian kernels, the estimate's mean is then a normal density too.
Its centre is off by a mean square m², and its variance is s² = σ² + b² + what the kernels in x let
in. With R(v) = 1/√(2πv), and N the effective number of rows under the kernels at a typical x, the
mean integrated squared error is

    R(2σ²) + R(2s²) − 2 R(σ² + s² + m²) + (R(2b²) − R(2s²)) / N.
"""

from dataclasses import dataclass

import numpy as np

from kcde_cli.arrays import Floats
from kcde_cli.conditional.plain import kernels_of
from kcde_cli.conditional.several.axes import Axes
from kcde_cli.data.sample import Sample
from kcde_cli.errors import InputError
from kcde_cli.kernels.continuous import ConditionalKernel, Gaussian
from kcde_cli.kernels.levels import LevelKernel

_ROUNDS = 20  # in which the slopes and each category's constants are fitted in turn
_TARGETS = 200  # levels, drawn by their frequency, at which a category's error is taken
_STEP = 1e-8  # for slopes by differences
_FINELY = 1e-11  # a gain that ends the search


@dataclass(frozen=True)
class _Category:
    kernel: LevelKernel
    shares: Floats  # of each level in the rows
    effects: Floats  # of each level on y

    def errors(self, h: float) -> Floats:
        """The squared bias, the added variance, and the log of the share of the rows that count."""
        targets = np.searchsorted(np.cumsum(self.shares), (np.arange(_TARGETS) + 0.5) / _TARGETS)
        levels = np.arange(len(self.shares), dtype=float)
        heights = np.exp(self.kernel.log_density(levels[targets, None], levels, h))
        totals, distances = heights @ self.shares, self.effects - self.effects[targets, None]
        bias, square = ((heights * distances**k) @ self.shares / totals for k in (1, 2))
        kept = np.log(totals**2 / (heights**2 @ self.shares))
        return np.asarray(np.mean([bias**2, square - bias**2, kept], axis=1))


def normal_reference_bandwidths(data: Sample, kernel: ConditionalKernel) -> Floats:
    """One for each column. Another kernel gets the Gaussian kernel's standard deviations."""
    axes = Axes(data.values, kernels_of(data, Gaussian()), data.leave_out.floors)
    numbers, shares = np.flatnonzero(axes.widths)[:-1], data.weights / data.weights.sum()
    scaled = (data.values - shares @ data.values) / axes.spread
    x, n = scaled[:, numbers], data.effective_size
    covariance = x.T * shares @ x
    slopes, categories, noise = _fitted(data, axes, x, scaled[:, -1], covariance)

    def log_error(m2: float, let_in: float, kept: float, log_b: float) -> float:
        b2 = np.exp(2 * log_b)
        s2 = noise + b2 + let_in
        r = np.array([2 * noise, 2 * s2, noise + s2 + m2, 2 * b2]) ** -0.5
        bias, variance = r[0] + r[1] - 2 * r[2], r[3] - r[1]
        log_variance = np.log(variance + 1e-300) - np.log(n) - kept
        return float(np.logaddexp(np.log(max(bias, 1e-300)), log_variance))

    def with_slopes(h: Floats) -> tuple[float, Floats]:
        """By the chain rule, through the arguments of `log_error`."""
        widths, terms, changes = h / axes.spread, np.zeros(4), np.zeros((4, len(h)))
        terms[:3], changes[:3, numbers] = _numbers_errors(widths[numbers], slopes, covariance)
        terms[3], changes[3, -1] = np.log(widths[-1]), 1
        for k, one in categories.items():
            terms[:3] += (own := one.errors(h[k]))
            changes[:3, k] = h[k] * (one.errors(h[k] + _STEP) - own) / _STEP
        value, steps = log_error(*terms), _STEP * np.diag([noise, noise, 1, 1])
        rises = np.array([log_error(*(terms + step)) - value for step in steps])
        return value, rises / steps.diagonal() @ changes

    best = axes.descend(with_slopes, axes.start(n), _FINELY)[0]
    return np.asarray(best / np.where(axes.widths, kernel.sd, 1))


def _numbers_errors(h: Floats, slopes: Floats, covariance: Floats) -> tuple[Floats, Floats]:
    """For the numeric columns: the terms of `_Category.errors`, and their slopes in each log h."""
    squares = h * h
    wide, half = (np.linalg.inv(covariance + np.diag(squares / k)) for k in (1, 2))
    # The kernels flatten the line: its slopes split into a part that is seen, and one that is not.
    seen, missed = wide @ (covariance @ slopes), wide @ (squares * slopes)
    # The share of the rows that count is (E K)² / E K². Its log is averaged over x.
    kept = np.log(2 * squares).sum() / 2 + np.sum((half / 2 - wide) * covariance)
    kept += np.linalg.slogdet(wide)[1] - np.linalg.slogdet(half)[1] / 2
    of_wide, of_half = (np.diag(one @ covariance @ one - one) for one in (wide, half))
    in_squares = [
        2 * (wide @ (covariance @ missed)) * seen,
        seen**2,
        1 / (2 * squares) + of_wide - of_half / 4,
    ]
    terms = [missed @ covariance @ missed, slopes @ covariance @ missed, kept]
    return np.array(terms), 2 * squares * np.array(in_squares)


def _fitted(
    data: Sample, axes: Axes, x: Floats, y: Floats, covariance: Floats
) -> tuple[Floats, dict[int, _Category], float]:
    """By least squares: the slopes, the categories by their column, and σ²."""
    shares, inverse = data.weights / data.weights.sum(), np.linalg.pinv(covariance, hermitian=True)
    kernels = {k: one for k, one in enumerate(axes.kernels) if isinstance(one, LevelKernel)}
    codes = {k: data.values[:, k].astype(np.int64) for k in kernels}
    totals = {
        k: np.bincount(codes[k], shares, one.levels).astype(float) for k, one in kernels.items()
    }
    slopes, effects = np.zeros(x.shape[1]), {k: 0 * total for k, total in totals.items()}
    errors = y.copy()
    for _ in range(_ROUNDS if kernels else 1):
        slopes += (step := inverse @ (x.T @ (shares * errors)))
        errors -= x @ step
        for k, total in totals.items():
            effects[k] += (
                step := np.bincount(codes[k], shares * errors, len(total)) / total.clip(1e-300)
            )
            errors -= step[codes[k]]
    used = 1 + x.shape[1] + sum(np.count_nonzero(total) - 1 for total in totals.values())
    noise = float(shares @ errors**2) * data.n / max(data.n - used, 1)
    if used >= data.n or noise < 1e-24:
        raise InputError("a line in x fits y exactly, so a reference rule has no spread to go by")
    for k, total in totals.items():
        # Noise alone spreads the levels' constants this much, so only the rest is their effect.
        by_chance = noise * (np.count_nonzero(total) - 1) / data.effective_size
        effects[k] *= np.sqrt(1 - by_chance / max(total @ effects[k] ** 2, by_chance, 1e-300))
    return slopes, {k: _Category(one, totals[k], effects[k]) for k, one in kernels.items()}, noise
