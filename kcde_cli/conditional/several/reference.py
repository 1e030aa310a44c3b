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
_STEP = 1e-6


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

    def error(h: Floats) -> float:
        squares = np.diag((h / axes.spread)[numbers] ** 2)
        wide, half = (np.linalg.inv(covariance + squares / k) for k in (1, 2))
        missed, b2 = wide @ squares @ slopes, (h[-1] / axes.spread[-1]) ** 2
        # log (E K)² / E K², averaged over x.
        log_dets = [np.linalg.slogdet(one)[1] for one in (squares * 2, wide, half)]
        kept = (
            log_dets[0] / 2
            + log_dets[1]
            - log_dets[2] / 2
            + np.trace((half / 2 - wide) @ covariance)
        )
        terms = np.array([missed @ covariance @ missed, slopes @ covariance @ missed, kept])
        m2, let_in, kept = terms + sum(one.errors(h[k]) for k, one in categories.items())
        s2 = noise + b2 + let_in
        r = np.array([2 * noise, 2 * s2, noise + s2 + m2, 2 * b2]) ** -0.5
        return float(np.log(r[0] + r[1] - 2 * r[2] + (r[3] - r[1]) / (1 + (n - 1) * np.exp(kept))))

    def with_slopes(h: Floats) -> tuple[float, Floats]:
        value = error(h)
        return value, np.array([value - error(h * (1 - _STEP * k)) for k in np.eye(len(h))]) / _STEP

    best = axes.descend(with_slopes, axes.start(n))[0]
    return np.asarray(best / np.where(axes.widths, kernel.sd, 1))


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
    return slopes, {k: _Category(one, totals[k], effects[k]) for k, one in kernels.items()}, noise
