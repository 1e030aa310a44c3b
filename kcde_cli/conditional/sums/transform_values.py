"""The density, the CDF and the mean of an estimate at many points, by the fast transform."""

import numpy as np

from kcde_cli.arrays import Floats
from kcde_cli.conditional.sums.choice import Accuracy
from kcde_cli.conditional.sums.expansion import Expansion
from kcde_cli.kernels.continuous import ConditionalKernel
from kcde_cli.numerics.gauss_transform import Axis, Cells, Sites, move, transfer


class TransformValues:
    """The moments of the rows, which serve any number of points.

    Each method also gives Σⱼ K((x − xⱼ)/a) at each x. Where that is small, so is the accuracy.
    """

    def __init__(
        self,
        rows: Floats,
        weights: Floats,
        kernel: ConditionalKernel,
        bandwidth: Floats,
        accuracy: Accuracy,
    ) -> None:
        self._kernel, self._accuracy, (self._a, self._b) = kernel, accuracy, bandwidth
        self._in_x, self._in_y = (Expansion(kernel, h, accuracy) for h in bandwidth[:, None])
        self._centre = np.median(rows, axis=0)
        x, y = (rows - self._centre).T
        cells = Cells(Axis.cut(x, self._in_x.width), Axis.cut(y, self._in_y.width))
        self._sites, self._moments = cells.sites, cells.moments(weights)

    def evaluate(self, y: Floats, x: Floats, with_cdf: bool) -> tuple[Floats, Floats]:
        """2 × len(y): the density and, if asked for, the CDF."""
        in_y, b, values = self._in_y, self._b, np.zeros((2, len(x)))
        cells, reached, moved = self._moved_to(x, Axis.cut(y - self._centre[1], in_y.width))
        if not len(moved):
            return values, np.zeros(len(x))
        weights = _column_totals(cells, reached, moved[..., :1])
        sources, across = reached.above_and_below(cells.sites, in_y.reach()), moved.swapaxes(1, 2)
        values[0] = cells.evaluate(move(across, sources, in_y.matrices(b)).swapaxes(1, 2))
        if with_cdf:
            smooth = not self._accuracy.blurs
            steps = transfer(lambda d: self._kernel.cdf(d * in_y.width / b), in_y.reach(), smooth)
            coefficients = move(across, sources, steps).swapaxes(1, 2)
            coefficients[..., 0] += reached.sums_below(moved[..., 0], cells.sites, in_y.reach())
            values[1] = cells.evaluate(coefficients)
        values /= np.maximum(weights, self._accuracy.weak) * [[b], [1.0]]
        return values.clip(0, [[np.inf], [1.0]]), weights

    def mean(self, x: Floats) -> tuple[Floats, Floats]:
        """The weighted mean of the rows' y."""
        cells, reached, moved = self._moved_to(x, Axis.groups(np.zeros(len(x), np.int64)))
        # In a box, y is its centre plus half its width times the first polynomial.
        centres = reached.y.boxes[reached.row, None, None] + 0.5
        totals = self._in_y.width * (centres * moved[..., :1] + moved[..., 1:2] / 2)
        weights, sums = (_column_totals(cells, reached, m) for m in (moved[..., :1], totals))
        return self._centre[1] + sums / np.maximum(weights, self._accuracy.weak), weights

    def _moved_to(self, x: Floats, y_axis: Axis) -> tuple[Cells, Sites, Floats]:
        """The points' cells, the cells in their columns that rows reach, and the moments there."""
        cells = Cells(Axis.cut(x - self._centre[0], self._in_x.width), y_axis)
        reached, sources = self._sites.beside(cells.sites.x, self._in_x.reach())
        return cells, reached, move(self._moments, sources, self._in_x.matrices(self._a))


def _column_totals(cells: Cells, reached: Sites, coefficients: Floats) -> Floats:
    return cells.evaluate(reached.column_sums(coefficients)[cells.sites.column])
