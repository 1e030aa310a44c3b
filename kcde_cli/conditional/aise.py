"""The loss (3.1) of the estimator (1.6), on a grid of bandwidths.

AISE = Δ/n Σᵢ Σⱼ [f̂(y′ⱼ | xᵢ) − f(y′ⱼ | xᵢ)]², with y′ the model's grid and Δ its step.
"""

from collections.abc import Callable, Iterator

import numpy as np

from kcde_cli.arrays import Floats
from kcde_cli.conditional.bands import band, squared_distances
from kcde_cli.conditional.expansion import FINE, expansions
from kcde_cli.conditional.kernels import ConditionalKernel
from kcde_cli.conditional.models import ConditionalModel
from kcde_cli.numerics.boxes import Axis, Cells, move

_MAX_NUMBERS = 2**22  # in an array of rows × bandwidths × grid points
_FEW_ROWS = 120  # up to here, summing pair by pair is the faster way for the Gaussian too


class Aise:
    """The loss of one sample."""

    def __init__(self, model: ConditionalModel, rows: Floats) -> None:
        self._x, self._y = rows[np.argsort(rows[:, 0])].T.copy()
        self._grid, step = np.linspace(*model.y_grid, retstep=True)
        self._scale = float(step) / len(rows)
        truth = model.pdf(self._grid[None, :], self._x[:, None])
        self._truth = np.broadcast_to(truth, (len(rows), len(self._grid)))

    def of(self, pdf: Callable[[Floats, Floats], Floats]) -> float:
        """The loss of any estimate pdf(y, x)."""
        errors = pdf(self._grid[None, :], self._x[:, None]) - self._truth
        return float(np.square(errors).sum() * self._scale)

    def surface(self, kernel: ConditionalKernel, a: Floats, b: Floats | None) -> Floats:
        """The loss at every (a[i], b[j]) or, without `b`, at every (a[i], a[i]). Both sorted."""
        most = max(1, _MAX_NUMBERS // self._truth.size)
        if b is None and len(a) > most:
            return np.append(*(self.surface(kernel, part, None) for part in (a[:most], a[most:])))
        if b is not None and len(b) > most:
            return np.hstack([self.surface(kernel, a, part) for part in (b[:most], b[most:])])
        widths = (a if b is None else b)[:, None]
        bumps = kernel.at_square(squared_distances(self._y, self._grid)[:, None], widths) / widths
        # Which of the bumps' bandwidths go with each a.
        partners = [slice(i, i + 1) if b is None else slice(None) for i in range(len(a))]
        by_boxes = kernel.smooth and len(self._x) > _FEW_ROWS
        errors = (self._by_boxes if by_boxes else self._by_pairs)(kernel, a, bumps, partners)
        return np.array(list(errors)).reshape(len(a), *np.shape(b)) * self._scale

    def _by_pairs(
        self, kernel: ConditionalKernel, a: Floats, bumps: Floats, partners: list[slice]
    ) -> Iterator[Floats]:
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
        return iter(totals)

    def _by_boxes(
        self, kernel: ConditionalKernel, a: Floats, bumps: Floats, partners: list[slice]
    ) -> Iterator[Floats]:
        """In a box the estimate is a polynomial in x, so the loss is a quadratic form in it."""
        ones, points = np.ones(len(self._x)), len(self._grid)
        centred, constant = self._x - np.median(self._x), np.square(self._truth).sum()
        for run, expansion in expansions(kernel, a, FINE):
            axis = Axis.cut(centred, expansion.width)
            cells = Cells(axis, Axis.groups(np.zeros_like(axis.index)))
            sources, basis = axis.around(axis.boxes, expansion.reach()), cells.x_basis
            counts, truth = cells.moments(ones), cells.pack(self._truth)
            moments = cells.products(basis, ones, cells.pack(bumps.reshape(len(ones), -1)))
            moments = moments.reshape(*moments.shape[:2], -1, points)
            for h, partner in zip(a[run], partners[run], strict=True):
                matrices = expansion.matrices(h)
                inverse = 1 / cells.evaluate(move(counts, sources, matrices))
                chosen = moments[:, :, partner].reshape(*moments.shape[:2], -1)
                sums = move(chosen, sources, matrices)
                form = cells.products(basis, inverse**2, basis) @ sums
                shape = (*sums.shape[:2], -1, points)
                form = form.reshape(shape) - 2 * cells.products(basis, inverse, truth)[:, :, None]
                yield np.einsum("ctbg,ctbg->b", sums.reshape(shape), form) + constant
