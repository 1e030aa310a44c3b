"""The squared error of a conditional estimate, integrated over y and averaged over the sample's x.

The thesis's (3.1) is AISE = Δ/n Σᵢ Σⱼ [f̂(y′ⱼ | xᵢ) − f(y′ⱼ | xᵢ)]²,
with y′ the model's grid and Δ its step.
"""

import numpy as np

from kcde_cli.arrays import Floats
from kcde_cli.conditional.estimator import Estimator
from kcde_cli.conditional.law import Law
from kcde_cli.conditional.sums.choice import lattice_pays
from kcde_cli.kernels.continuous import ConditionalKernel
from kcde_cli.models.conditional import ConditionalModel
from kcde_cli.numerics.bands import band, squared_distances
from kcde_cli.numerics.settings import unbuffered

_MAX_NUMBERS = 2**22  # in an array of rows × bandwidths × grid points


class Aise:
    """The loss of one sample."""

    def __init__(self, model: ConditionalModel, rows: Floats) -> None:
        self._x, self._y = rows[np.argsort(rows[:, 0])].T.copy()
        self._grid, step = np.linspace(*model.y_grid, retstep=True)
        self._scale = float(step) / len(rows)
        truth = model.pdf(self._grid[None, :], self._x[:, None])
        self._truth = np.broadcast_to(truth, (len(rows), len(self._grid)))
        self._truth_squared = np.square(self._truth).sum()

    def of(self, estimate: Law) -> float:
        """The loss of any estimate from this sample."""
        if isinstance(estimate.density, Estimator):
            plain = estimate.density
            return self.at(plain.kernels[0], *plain.bandwidth)["ise"]
        y, x = (axis.ravel() for axis in np.meshgrid(self._grid, self._x))
        errors = estimate.pdf(y, x[:, None]) - self._truth.ravel()
        return float(np.square(errors).sum() * self._scale)

    def at(self, kernel: ConditionalKernel, a: float, b: float) -> dict[str, float]:
        """The bandwidths, with the loss of the estimator (1.6) that uses them."""
        ise = self.surface(kernel, np.array([a]), np.array([b])).item()
        return {"a": float(a), "b": float(b), "ise": ise}

    def surface(self, kernel: ConditionalKernel, a: Floats, b: Floats | None) -> Floats:
        """The loss at every (a[i], b[j]) or, without `b`, at every (a[i], a[i]). Both sorted."""
        most = max(1, _MAX_NUMBERS // self._truth.size)
        if b is None and len(a) > most:
            return np.hstack([self.surface(kernel, part, None) for part in (a[:most], a[most:])])
        if b is not None and len(b) > most:
            return np.hstack([self.surface(kernel, a, part) for part in (b[:most], b[most:])])
        widths = (a if b is None else b)[:, None]
        bumps = kernel.at_square(squared_distances(self._y, self._grid)[:, None], widths) / widths
        # Which of the bumps' bandwidths go with each a.
        partners = [slice(i, i + 1) if b is None else slice(None) for i in range(len(a))]
        if lattice_pays(kernel, len(self._lattice(a[0])[1]), len(self._x)):
            totals = [self._by_lattice(h, bumps[:, p]) for h, p in zip(a, partners, strict=True)]
        else:
            totals = list(self._by_pairs(kernel, a, bumps, partners))
        return np.reshape(totals, (len(a),) if b is None else (len(a), len(b))) * self._scale

    @unbuffered
    def _by_pairs(
        self, kernel: ConditionalKernel, a: Floats, bumps: Floats, partners: list[slice]
    ) -> Floats:
        totals = np.zeros((len(a), bumps[0, partners[0]].shape[0]))
        for rows, near in band(self._x, self._x, kernel.radius * a[-1], 2**17):
            d2 = squared_distances(self._x[rows], self._x[near])
            reach = kernel.radius * a * (1 + 1e-9)
            first = np.searchsorted(self._x[near], self._x[rows][0] - reach)
            last = np.searchsorted(self._x[near], self._x[rows][-1] + reach, side="right")
            for i, partner in enumerate(partners):
                weights = kernel.at_square(d2[:, first[i] : last[i]], a[i])
                weights /= weights.sum(axis=1, keepdims=True)
                sources = bumps[near][first[i] : last[i], partner]
                errors = weights @ sources.reshape(len(sources), -1)
                errors = errors.reshape(len(d2), -1, len(self._grid))
                errors -= self._truth[rows, None]
                totals[i] += np.einsum("rbg,rbg->b", errors, errors)
        return totals

    def _lattice(self, a: float) -> tuple[Floats, Floats]:
        """The rows in bandwidths, with wide gaps narrowed, and the lattice that spans them."""
        rows = np.append(0, np.cumsum(np.minimum(np.diff(self._x) / a, 9)))
        return rows, np.arange(-3, rows[-1] + 3.5, 0.55)

    def _by_lattice(self, a: float, bumps: Floats) -> Floats:
        """The Gaussian weights have low rank, which makes the loss a small quadratic form.

        exp(−(s − t)²/2) ∝ Σ exp(−(s − g)²) exp(−(t − g)²), to 2e-7, over g in steps of 0.55.
        """
        features = np.exp(-np.minimum(squared_distances(*self._lattice(a)), 100))
        sums = features.T @ bumps.reshape(len(bumps), -1)
        features /= (features @ features.sum(axis=0))[:, None]
        shape = (len(sums), *bumps.shape[1:])
        form = (features.T @ features @ sums).reshape(shape)
        form -= 2 * (features.T @ self._truth)[:, None]
        return np.asarray(np.einsum("lbg,lbg->b", sums.reshape(shape), form) + self._truth_squared)
