"""Smoothing by penalised broken lines, with the penalty averaged over its posterior."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from kcde_cli.arrays import Floats, Ints

_STIFFNESS = 100.0  # of the penalty that is factorised; it only sets the rounding errors
_OUTER, _CONTINUED = 0.2, 10  # in ranges of x: what sets the slope at an end, and how far it runs
_CORRELATIONS = 1 - np.geomspace(1, 0.01, 16)  # of the noise, that are tried
_INDEPENDENT = 20.0  # the prior odds of the first of them, 0, against all the others
_MANY = 15  # values, for a running median of nine


def running_median(values: Floats) -> Floats:
    """Of nine values at a time, or three if they are few: a rough curve that no outlier moves."""
    side = 4 if len(values) >= _MANY else 1
    return np.pad(np.median(sliding_window_view(values, 2 * side + 1), axis=1), side, mode="edge")


class Spline:
    """Curves that are linear between knots at quantiles of x. Straight lines go unpenalised."""

    def __init__(self, x: Floats, knots: int) -> None:
        distinct = np.unique(x)
        places = np.linspace(0, len(distinct) - 1, min(knots, len(distinct)))
        even, steps = np.interp(places, np.arange(len(distinct)), distinct), np.diff(distinct)
        # A wide gap gets a knot on either side, and counts for no more than the bulk's width,
        # so that a far row has no lever on the rest.
        bulk = np.ptp(np.quantile(distinct, [0.1, 0.9], method="nearest"))
        wide = np.flatnonzero(steps > bulk / 2) if len(distinct) > knots else np.empty(0, int)
        wide = wide[np.argsort(steps[wide])[-knots:]]
        outside = ~np.isin(np.floor(places), np.concatenate([wide - 1, wide, wide + 1]))
        ends = distinct[np.concatenate([[0, -1], wide, wide + 1])]
        self.knots = np.union1d(even[outside], ends)
        self._left = np.searchsorted(self.knots[1:-1], x, side="right")
        self._share = (x - self.knots[self._left]) / np.diff(self.knots)[self._left]
        self.gaps = np.minimum(np.diff(self.knots), bulk)
        gaps = self.gaps / np.median(self.gaps)
        slopes = np.diff(np.eye(len(self.knots)), axis=0) / gaps[:, None]
        # The power is midway between that of ∫ m″² (−1/2) and of its twin in the ranks of x (1).
        self._bends = np.diff(slopes, axis=0) * ((gaps[1:] + gaps[:-1]) / 2)[:, None] ** 0.25

    def at_rows(self, at_knots: Floats) -> Floats:
        return np.asarray(
            at_knots[self._left] * (1 - self._share) + at_knots[self._left + 1] * self._share
        )

    def continued(self, at_knots: Floats) -> tuple[Floats, Floats]:
        """The knots and the curve, with one more knot far beyond each end.

        The curve goes on at its mean slope over the outer part of the range on that side.
        """
        ends, width = self.knots[[0, -1]], np.ptp(self.knots)
        outward = np.array([-width, width])
        rise = at_knots[[0, -1]] - np.interp(ends - _OUTER * outward, self.knots, at_knots)
        (first, last), far = (
            ends + _CONTINUED * outward,
            at_knots[[0, -1]] + _CONTINUED * rise / _OUTER,
        )
        return np.hstack([first, self.knots, last]), np.hstack([far[0], at_knots, far[1]])

    def persistence(self, y: Floats, time: Ints) -> float:
        """The correlation of the noise about a curve from one time to the next.

        The means of y at the times 0, 1, … are taken as a curve plus first-order autoregressive
        noise. This is the posterior median of that correlation, by the restricted likelihood.
        """
        from scipy.linalg import eigh
        from scipy.sparse import csr_array

        size, each = len(self.knots), 1 / np.bincount(time)[time]
        columns = np.concatenate([self._left, self._left + 1, np.full(len(y), size)])
        entries = np.array([1 - self._share, self._share, (y - y.mean()) / (y.std() or 1)]) * each
        table = csr_array((entries.ravel(), (np.tile(time, 3), columns)))  # the basis, and then y
        now, before, first = table[1:], table[:-1], table[:1]
        pairs = (now, now), (now, before), (before, before), (first, first)
        own, cross, earlier, start = ((a.T @ b).toarray() for a, b in pairs)
        penalty = self._bends.T @ self._bends + 1e-9 * np.eye(size)
        penalties, posterior = np.geomspace(1e-4, size**4, 40)[:, None], []
        for rho in _CORRELATIONS:
            sums = own - rho * (cross + cross.T) + rho**2 * earlier + (1 - rho**2) * start
            gram = sums[:-1, :-1]
            seen, basis = eigh(gram, gram + penalty)
            precisions = seen.clip(1e-14, 1) + penalties * (1 - seen).clip(0)
            misfit = sums[-1, -1] - ((basis.T @ sums[:-1, -1]) ** 2 / precisions).sum(axis=1)
            deviance = np.log(precisions).sum(axis=1) - (size - 2) * np.log(penalties[:, 0])
            deviance += np.linalg.slogdet(gram + penalty)[1] - np.log(1 - rho**2)
            deviance += (table.shape[0] - 2) * np.log(np.maximum(misfit, 1e-9))
            posterior.append(np.logaddexp.reduce(-deviance / 2))
        odds = np.exp(posterior - np.max(posterior))
        odds[0] *= _INDEPENDENT * (len(odds) - 1)
        return float(_CORRELATIONS[np.searchsorted(np.cumsum(odds), odds.sum() / 2)])

    def fit(
        self, y: Floats, weights: Floats, n: float | None, pilot: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """Weighted least squares on rows that are worth n independent ones.

        With no n, the weights are the exact inverse variances of the rows.

        Gives the curve at the knots, and its variance at the rows: times a row's weight, that is
        the row's leverage. Where a `pilot` curve bends far more than elsewhere, as at a jump, the
        penalty gives way.
        """
        bends = self._bends
        if pilot is not None and len(bends):
            sizes = np.square(bends @ pilot)
            bends = bends / np.sqrt(1 + sizes / (sizes.mean() + 1e-300))[:, None]
        size, left, t = len(self.knots), self._left, self._share

        def spread(on_left: Floats, on_right: Floats) -> Floats:
            sums = np.bincount(left, on_left, size) + np.bincount(left + 1, on_right, size)
            return sums.astype(float)

        beside = np.bincount(left, weights * t * (1 - t), size - 1)
        gram = np.diag(spread(weights * (1 - t) ** 2, weights * t**2))
        gram += np.diag(beside, 1) + np.diag(beside, -1)
        # A basis in which both the Gram matrix and the penalty are diagonal.
        both = gram + bends.T @ bends * (_STIFFNESS * np.trace(gram) / size)
        root = np.linalg.inv(np.linalg.cholesky(both + 1e-11 * np.diag(both.diagonal())))
        seen, rotation = np.linalg.eigh(root @ gram @ root.T)
        basis, seen = root.T @ rotation, seen.clip(1e-14, 1)
        rough = np.append(1 - seen[:-2], [0, 0])
        scores = basis.T @ spread(weights * y * (1 - t), weights * y * t)

        # The restricted likelihood of each penalty, with the noise's variance integrated out.
        penalties = np.geomspace(1e-5, 1e3 * size**4, 60)[:, None] / _STIFFNESS
        precisions = seen + penalties * rough
        total = weights @ y**2
        misfit = np.maximum(total - (scores**2 / precisions).sum(axis=1), 1e-13 * total + 1e-300)
        occam = np.log(precisions[:, :-2] / penalties).sum(axis=1)
        deviance = occam + (misfit if n is None else max(n - 2, 1) * np.log(misfit))
        posterior = np.exp((deviance.min() - deviance) / 2)
        inverse = posterior @ (1 / precisions) / posterior.sum()

        at_knots, scaled = basis @ (inverse * scores), basis * inverse
        own, next_one = (scaled * basis).sum(axis=1), (scaled[:-1] * basis[1:]).sum(axis=1)
        variance = (
            own[left] * (1 - t) ** 2 + 2 * next_one[left] * t * (1 - t) + own[left + 1] * t**2
        )
        return at_knots, variance
