"""The squared error of a conditional estimate, integrated over y and averaged over the sample's x.

The thesis's (3.1) is AISE = Δ/n Σᵢ Σⱼ [f̂(y′ⱼ | xᵢ) − f(y′ⱼ | xᵢ)]², with y′ a grid and Δ its step.
Unless a config gives that grid, the sum over j is an integral over all of y. Values that have a
probability of their own, in the model or in the estimate, add the squared errors of those.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from kcde_cli.arrays import Floats, Ints
from kcde_cli.conditional.law import Law
from kcde_cli.models.conditional import ConditionalModel, on_grid
from kcde_cli.models.quadrature import edges_around, integrate

_MAX_POINTS = 2**16  # at which a law is evaluated at once
_PANEL, _REACH = 8, 3  # a first panel's width, and how far from a row they go, in sds of the kernel
_MOST_COUNTS = 10_000  # that are summed, beyond those that the model lists


class SquaredError:
    """The loss of any law that is fitted to one sample.

    Args:
        model, rows: the truth, and the sample that it drew.
        given: the x of those rows as the law takes them, which may number the levels otherwise.
        targets, shares: the rows at which the error is taken, and the share that each stands for.
    """

    def __init__(
        self, model: ConditionalModel, rows: Floats, given: Floats, targets: Ints, shares: Floats
    ) -> None:
        self._model, self._grid = model, model.asked_grid()
        x, y = model.x_and_y(rows)
        self._y, self._at, self._given = y.copy(), x[targets], given[targets]
        self._targets, self._shares = targets, shares
        # What an estimate with no atoms loses on the model's.
        self._missed = self._errors(model.probability, None, np.unique(model.atoms)).sum()

    def of(self, estimate: Law) -> float:
        """The loss of an estimate from this sample."""
        atoms = np.union1d(self._model.atoms, estimate.atoms)
        if estimate.kind == "count":
            atoms = np.union1d(atoms, np.arange(min(2 * self._y.max() + 10, _MOST_COUNTS)))
        density = estimate.pdf if estimate.kind == "continuous" else None
        rest = self._integral(partial(self._errors, self._model.pdf, density), self._y.std())
        return rest + float(self._errors(self._model.probability, estimate.pmf, atoms).sum())

    def _integral(self, errors: Callable[[Floats], Floats], sd: float) -> float:
        """For an estimate that is no rougher than a kernel of this sd."""
        if self._grid:
            return float(errors(self._grid.nodes) @ self._grid.weights)
        return integrate(errors, self._edges(sd))[0]

    def _edges(self, sd: float) -> Floats:
        """Panels that show each row's kernel, and the true density."""
        sd = sd or 1.0  # a small sample of counts may have one value
        near = [edges_around(self._y + side * sd, _PANEL * sd) for side in (-_REACH, _REACH)]
        peaks = self._model.edges(self._y[self._targets], self._at)
        return np.unique(np.concatenate([*near, peaks]))

    def _errors(
        self, truth: Callable[..., Floats], estimate: Callable[..., Floats] | None, y: Floats
    ) -> Floats:
        """The mean squared error at each y. No estimate stands for one of zero."""
        means, most = np.empty(len(y)), _MAX_POINTS // len(self._at)
        for start in range(0, len(y), most):
            part = y[start : start + most]
            errors = on_grid(truth, part, self._at)
            if estimate:
                values = estimate(np.tile(part, len(self._at)), self._given.repeat(len(part), 0))
                errors = errors - np.where(np.isinf(values), 0, values).reshape(errors.shape)
            means[start : start + most] = self._shares @ np.square(errors)
        return means
