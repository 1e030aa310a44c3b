"""The true law and an estimate, as probabilities of cells so small that sums are integrals."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kcde_cli.arrays import Floats, Ints
from kcde_cli.conditional.law import Law
from kcde_cli.models.conditional import ConditionalModel, on_grid
from kcde_cli.models.quadrature import edges_around, fitted_panels

# Gauss's rule on [0, 1]. It has no node at an end, where a density may be 0 or infinite.
_POINTS = 8
_ROOTS, _SIZES = np.polynomial.legendre.leggauss(_POINTS)
_NODES, _WEIGHTS = (1 + _ROOTS) / 2, _SIZES / 2
# From a panel's masses to their sum up to each node, by the polynomial through the densities.
_POWERS = np.arange(1, _POINTS + 1)
_RUNNING = (_NODES[:, None] ** _POWERS / _POWERS) @ np.linalg.inv(np.vander(_NODES, None, True))
_RUNNING /= _WEIGHTS
_PANEL, _REACH = 8, 3  # a first panel's width, and how far from a row they go, in sds of the kernel
_TAIL_STEPS = 4.0 ** np.arange(-1, 8)  # edges beyond the rows, in spans of the rows
# Edges about a bound, in sds of the kernel. A density may behave like a root or a log there.
_BOUND_STEPS = np.r_[0, np.outer([-1, 1], 8.0 ** np.arange(-3, 1)).ravel()]
_TOLERANCE = 5e-4
_NEGLIGIBLE = 1e-12  # a true probability that cannot make the Kullback–Leibler divergence infinite
_FAINT = 1e-5  # of the true probability: a smaller estimate is taken again, in logs
_MOST_POINTS = 2**17  # at which a law is evaluated at once
_MOST_COUNTS = 10_000


@dataclass(frozen=True)
class CellMasses:
    """A row for each value of x, or one row for a mass function, and a column for each cell.

    Attributes:
        shares: the weight of each row. They sum to 1.
        true, estimated: the probabilities.
        exact_logs: from rows and columns to the logs of `estimated`, where that underflows.
        mass: the estimate's total, which includes what lies in no cell.
    """

    shares: Floats
    true: Floats
    estimated: Floats
    exact_logs: Callable[[Ints, Ints], Floats] | None
    mass: float

    @cached_property
    def log_ratios(self) -> Floats:
        """log(true / estimated), or 0 where the true probability is negligible."""
        counted = self.true > _NEGLIGIBLE
        with np.errstate(divide="ignore", invalid="ignore"):
            logs = np.log(self.estimated)
            if self.exact_logs and (faint := counted & (self.estimated < _FAINT * self.true)).any():
                logs[faint] = self.exact_logs(*np.nonzero(faint))
            return np.where(counted, np.log(self.true) - logs, 0)


class LineCells(CellMasses):
    """The cells of a conditional law: the nodes of a quadrature over y, and then the atoms.

    `y` has their values. Every atom and bound is the edge of a panel, so the distribution
    functions are smooth within each.
    """

    def __init__(
        self,
        model: ConditionalModel,
        law: Law,
        places: tuple[Floats, Floats, Floats],
        drawn: tuple[Floats, Floats],
        width: float,
    ) -> None:
        """`places` is x for the model, x for the law, and their shares. `drawn` is y for those
        x, and all y. The estimate has no feature much narrower than `width`."""
        self._model, self._law, (self._x, self._given, shares) = model, law, places
        self._atoms = np.union1d(model.atoms, law.atoms)
        if law.kind == "count":
            last = law.quantile(np.full(len(shares), 1 - 1e-9), self._given).max()
            self._atoms = np.union1d(self._atoms, np.arange(min(last, _MOST_COUNTS) + 1))
        self._edges = self._fitted_edges(shares, *drawn, width)
        lengths = np.diff(self._edges)[:, None]
        nodes = (self._edges[:-1, None] + lengths * _NODES).ravel()
        self._widths, self.y = (lengths * _WEIGHTS).ravel(), np.r_[nodes, self._atoms]
        true = np.c_[
            on_grid(model.pdf, nodes, self._x) * self._widths,
            on_grid(model.probability, self._atoms, self._x),
        ]
        estimated = np.c_[self._density(nodes) * self._widths, self._each(law.pmf, self._atoms)]
        # An error in either total, however small, would count all along the tails.
        true, estimated = (one / one.sum(axis=1, keepdims=True) for one in (true, estimated))
        super().__init__(shares, true, estimated, self._logs, 1.0)

    def squared_gaps(self) -> Floats:
        """∫ (F̂ − F)² dy at each x."""
        rest, atoms = self._parted(self.estimated - self.true)
        gaps = self._at_edges(rest, atoms)[:, :-1, None] + rest @ _RUNNING.T
        return np.asarray(np.square(gaps).reshape(len(gaps), -1) @ self._widths)

    def true_within(self, low: Floats, high: Floats) -> Floats:
        """The true probability of the closed interval at each x."""
        rest, atoms = self._parted(self.true)
        ends = np.c_[low, high].clip(self._edges[0], self._edges[-1])
        panel = np.searchsorted(self._edges, ends, "right") - 1
        start = self._edges[panel]
        nodes = start[..., None] + (ends - start)[..., None] * _NODES
        with np.errstate(all="ignore"):
            heights = np.nan_to_num(self._model.pdf(nodes, self._x[:, None, None]), posinf=0)
        below = np.take_along_axis(self._at_edges(rest, 0 * atoms), panel, axis=1)
        below += (ends - start) * (heights @ _WEIGHTS)
        inside = (low[:, None] <= self._atoms) & (self._atoms <= high[:, None])
        return np.asarray(below[:, 1] - below[:, 0] + np.vecdot(atoms, inside))

    def _fitted_edges(self, shares: Floats, own: Floats, y: Floats, width: float) -> Floats:
        """Of panels on which both densities are smooth, from the rows far into the tails."""
        bounds = np.array([*self._law.bounds, *(self._model.y_bounds or ())])
        known = [self._atoms, np.add.outer(bounds, width * _BOUND_STEPS).ravel()]
        near = [edges_around(y + side * width, _PANEL * width) for side in (-_REACH, _REACH)]
        edges = np.concatenate([*near, self._model.edges(own, self._x)])
        beyond = np.ptp(edges) * _TAIL_STEPS
        edges = np.concatenate([edges, edges.min() - beyond, edges.max() + beyond, *known])

        def squares(at: Floats) -> Floats:
            true = on_grid(self._model.pdf, at, self._x)
            return np.asarray(shares @ (true**2 + self._density(at) ** 2))

        return np.unique(
            fitted_panels(squares, np.unique(edges[np.isfinite(edges)]), _TOLERANCE)[1]
        )

    def _parted(self, masses: Floats) -> tuple[Floats, Floats]:
        """x × panels × nodes, and x × atoms."""
        rest, atoms = np.split(masses, [len(self._widths)], axis=1)
        return rest.reshape(len(rest), -1, _POINTS), atoms

    def _at_edges(self, rest: Floats, atoms: Floats) -> Floats:
        """x × edges: the mass up to and with each edge."""
        steps = np.pad(rest.sum(axis=2), [(0, 0), (1, 0)])
        steps[:, np.searchsorted(self._edges, self._atoms)] += atoms
        return steps.cumsum(axis=1)

    def _density(self, y: Floats) -> Floats:
        if self._law.kind != "continuous":
            return np.zeros((len(self._x), len(y)))
        return self._each(self._law.pdf, y)

    def _each(self, method: Callable[[Floats, Floats], Floats], y: Floats) -> Floats:
        """A method of the law, as x × y. A pole counts as 0."""
        values, most = np.empty((len(self._x), len(y))), max(_MOST_POINTS // max(len(y), 1), 1)
        for start in range(0, len(values) if len(y) else 0, most):
            given = self._given[start : start + most]
            found = method(np.tile(y, len(given)), given.repeat(len(y), axis=0))
            values[start : start + most] = found.reshape(len(given), -1)
        return np.where(np.isinf(values), 0, values).clip(0)

    def _logs(self, rows: Ints, columns: Ints) -> Floats:
        logs = np.log(self.estimated[rows, columns])
        if self._law.kind == "continuous" and (smooth := columns < len(self._widths)).any():
            at = columns[smooth]
            densities = self._law.log_pdf(self.y[at], self._given[rows[smooth]])
            logs[smooth] = densities + np.log(self._widths[at])
        return logs
