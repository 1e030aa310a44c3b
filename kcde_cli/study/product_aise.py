"""The loss for several x, or for an x of labels, and its slopes in the bandwidths."""

import numpy as np

from kcde_cli.arrays import Floats, evenly
from kcde_cli.conditional.plain import kernels_of, plain_law
from kcde_cli.conditional.several.product import ProductKernel
from kcde_cli.data.sample import Sample
from kcde_cli.data.variable import Variable
from kcde_cli.kernels.continuous import ConditionalKernel, Gaussian
from kcde_cli.models.conditional import ConditionalModel, on_grid
from kcde_cli.models.quadrature import Rule, integrate
from kcde_cli.numerics.bands import squared_distances
from kcde_cli.study.squared_error import SquaredError

_MOST_TARGETS = 1000  # rows at which the error is taken
_BLOCK_PAIRS = 2**22  # of targets and rows, whose weights are held at once
# A sketch's nodes suit a Gaussian kernel so many times narrower, by whether the kernel has an edge.
_NARROWER = {False: 1.5, True: 3}


class ProductAise(SquaredError):
    """The loss of one sample: `rows` as the model drew them, and `data` as they were fitted."""

    def __init__(self, model: ConditionalModel, rows: Floats, data: Sample) -> None:
        targets = evenly(len(data.y), _MOST_TARGETS)
        shares = np.full(len(targets), 1 / len(targets))
        super().__init__(model, rows[data.order], data.given, targets, shares)


def with_all_levels(model: ConditionalModel, rows: Floats) -> Sample:
    """The rows with the model's own levels, seen or not, so that a bandwidth suits every sample."""
    return Sample.of([*model.x_variables, Variable("y")], rows.T).sorted()


def aise_at(model: ConditionalModel, rows: Floats, kernel: ConditionalKernel, h: Floats) -> float:
    """The loss of the product-kernel estimator with these bandwidths."""
    data = with_all_levels(model, rows)
    return ProductAise(model, rows, data).of(plain_law(data, kernel, tuple(h)))


class AiseSketch(ProductAise):
    """The same loss as a sum over fixed nodes in y, which suit the bandwidths `near`.

    It is quick, and smooth if the kernel is, so a search can follow it. With W the targets × rows
    of weights and B the rows × nodes of kernels in y, the estimate is the matrix product W B.
    """

    def __init__(
        self, model: ConditionalModel, rows: Floats, kernel: ConditionalKernel, near: Floats
    ) -> None:
        data = with_all_levels(model, rows)
        super().__init__(model, rows, data)
        self._kernel, self._product = (
            kernel,
            ProductKernel(kernels_of(data, kernel)[:-1], data.given),
        )
        count = len(self._given)
        self._blocks = [
            (part, self._product.targets(self._given[part]))
            for part in np.array_split(np.arange(count), 1 + count * data.n // _BLOCK_PAIRS)
        ]
        nodes, self._widths = self._grid or self._rule(near)
        self._truth = on_grid(model.pdf, nodes, self._at)
        self._squares, self._kept = squared_distances(self._y, nodes), (np.nan, np.empty(0))

    def value(self, h: Floats) -> float:
        """The loss."""
        return self.with_slopes(h, wanted=False)[0]

    def with_slopes(self, h: Floats, wanted: bool = True) -> tuple[float, Floats]:
        """The loss, and for the Gaussian kernel its slopes in the log bandwidths."""
        b, value, slopes = h[-1], self._missed, np.zeros(len(h))
        if self._kept[0] != b:  # most of a search's trials leave b as it is
            self._kept = b, self._kernel.at_square(self._squares, b) / b
        bumps = self._kept[1]
        for part, targets in self._blocks:
            pairs = self._product.weigh(targets, h[:-1])
            weights = pairs.values / pairs.values.sum(axis=1, keepdims=True)
            estimate = weights @ bumps
            errors = estimate - self._truth[part]
            pull = 2 * errors * self._widths * self._shares[part, None]  # ∂ loss / ∂ estimate
            value += np.vdot(pull, errors) / 2
            if wanted:
                # A row's larger weight moves the estimate towards that row's own kernel.
                on_rows = weights * (pull @ bumps.T - np.vecdot(pull, estimate)[:, None])
                slopes[:-1] += pairs.slopes(on_rows, np.ones(len(part)))
                slopes[-1] += np.vdot(pull, weights @ (bumps * self._squares) / b**2 - estimate)
        return float(value), slopes

    def _rule(self, h: Floats) -> Rule:
        """Nodes that follow the true density, and a narrow kernel on each row."""
        sd = h[-1] * self._kernel.sd / _NARROWER[self._kernel.has_edge]

        def squares(y: Floats) -> Floats:
            own = Gaussian().at_square(squared_distances(self._y[self._targets], y), sd) / sd
            return np.asarray(self._shares @ (own**2 + on_grid(self._model.pdf, y, self._at) ** 2))

        return integrate(squares, self._edges(sd))[1]
