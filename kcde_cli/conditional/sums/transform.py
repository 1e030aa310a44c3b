"""Kernel sums for one x, in time linear in n, by the fast transform of `numerics.gauss_transform`.

`TransformValues` evaluates an estimate, and `TransformSums` gives the sums of `pairs`.

The transform sums over all rows. What a row must leave out, a weight rᵢ at its own y, is then
subtracted. The subtraction uses the same polynomials as the sum, so their errors cancel. A row
with few neighbours would be left with rounding errors alone, and is summed pair by pair.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from kcde_cli import progress
from kcde_cli.arrays import Floats, Ints
from kcde_cli.conditional.sums.choice import Accuracy
from kcde_cli.conditional.sums.isolated import Neighbours
from kcde_cli.data.leave_out import LeaveOut
from kcde_cli.kernels.continuous import ConditionalKernel
from kcde_cli.numerics.gauss_transform import Axis, Cells, Sites, correlate, move, transfer


@dataclass(frozen=True)
class Expansion:
    """How a kernel is laid on boxes of one width, which serve a run of bandwidths."""

    kernel: ConditionalKernel
    bandwidths: Floats
    accuracy: Accuracy

    @property
    def width(self) -> float:
        return float(self.accuracy.width * self.kernel.sd * self.bandwidths[0])

    def reach(self, convolved: bool = False) -> int:
        """How many boxes away K, or K∗K, still counts."""
        edge, cut = self.kernel.radius, self.accuracy.reach * self.kernel.sd
        radius = min(2 * edge, math.sqrt(2) * cut) if convolved else min(edge, cut)
        return math.ceil(radius * float(self.bandwidths[-1]) / self.width - 1e-9)

    def matrices(self, h: float, convolved: bool = False) -> Floats:
        """The expansion of K(d/h), or of K∗K(d/h), on each box within reach."""
        function = self.kernel.convolved_at_square if convolved else self.kernel.at_square
        smooth = not self.accuracy.blurs
        return transfer(lambda d: function(d * d, h / self.width), self.reach(convolved), smooth)


class TransformValues:
    """The density, the CDF and the mean of an estimate at many points.

    The moments of the rows serve any number of points. Each method also gives Σⱼ K((x − xⱼ)/a) at
    each x. Where that is small, so is the accuracy.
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
        weights = cells.column_totals(reached, moved)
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
        weights, sums = (cells.column_totals(reached, m) for m in (moved, totals))
        return self._centre[1] + sums / np.maximum(weights, self._accuracy.weak), weights

    def _moved_to(self, x: Floats, y_axis: Axis) -> tuple[Cells, Sites, Floats]:
        """The points' cells, the cells in their columns that rows reach, and the moments there."""
        cells = Cells(Axis.cut(x - self._centre[0], self._in_x.width), y_axis)
        reached, sources = self._sites.beside(cells.sites.x, self._in_x.reach())
        return cells, reached, move(self._moments, sources, self._in_x.matrices(self._a))


class _Layout:
    """The rows in cells, for one run of a and one of b."""

    def __init__(self, points: LeaveOut, in_x: Expansion, in_y: Expansion) -> None:
        self.points, self.in_x, self.in_y = points, in_x, in_y
        x_axis = Axis.cut(points.x, in_x.width)
        self.cells = Cells(x_axis, Axis.cut(points.y, in_y.width))
        self.moments = self.cells.moments(points.count)
        self.reached, self.sources = self.cells.sites.beside(x_axis, in_x.reach())
        if points.tie_weight < 1:
            self.levels = Cells(x_axis, Axis.groups(points.level))
            self.level_moments = self.levels.moments(points.count)
            sites = self.levels.sites
            columns = x_axis.around(x_axis.boxes, in_x.reach())[sites.column]
            self.level_sources = sites.find(columns, sites.row[:, None])

    def smoothed_in_x(self, a: float) -> tuple[Floats, Floats, Floats]:
        """The moments moved along x, then each row's rᵢ and its sum of the remaining weights."""
        progress.step()
        points, cells, matrices = self.points, self.cells, self.in_x.matrices(a)
        moved = move(self.moments, self.sources, matrices)
        itself = cells.forms(cells.x_basis, matrices[len(matrices) // 2], cells.x_basis)
        removed = (points.count - points.own) * itself
        if points.tie_weight < 1:
            tied = self.levels.evaluate(move(self.level_moments, self.level_sources, matrices))
            removed += (1 - points.tie_weight) * (tied - points.count * itself)
        return moved, removed, cells.column_totals(self.reached, moved) - removed


@dataclass(frozen=True)
class TransformSums:
    """The methods of `PairSums`, for one x and for sorted bandwidths."""

    rows: Neighbours
    accuracy: Accuracy

    @property
    def kernel(self) -> ConditionalKernel:
        return self.rows.kernels[0]

    def _expansions(self, bandwidths: Floats) -> Iterator[tuple[slice, Expansion]]:
        """Cut sorted bandwidths into runs that can share boxes."""
        start = 0
        while start < len(bandwidths):
            run = slice(start, int((bandwidths <= bandwidths[start] * self.accuracy.span).sum()))
            yield run, Expansion(self.kernel, bandwidths[run], self.accuracy)
            start = run.stop

    def _layouts(self, a: Floats, b: Floats) -> Iterator[tuple[slice, slice, _Layout]]:
        for a_run, in_x in self._expansions(a):
            for b_run, in_y in self._expansions(b):
                yield a_run, b_run, _Layout(self.rows.points, in_x, in_y)

    def log_densities(self, a: Floats, b: Floats) -> Floats:
        total = np.empty((len(a), len(b)))
        count, peak, weak = self.rows.points.count, self.kernel.peak, self.accuracy.weak
        for a_run, b_run, layout in self._layouts(a, b):
            cells, in_y = layout.cells, layout.in_y
            sources = layout.reached.above_and_below(cells.sites, in_y.reach())
            y_matrices = [in_y.matrices(h) for h in b[b_run]]
            itself = [cells.forms(cells.y_basis, m[len(m) // 2], cells.y_basis) for m in y_matrices]
            for i in range(a_run.start, a_run.stop):
                moved, removed, weights = layout.smoothed_in_x(a[i])
                moved = np.ascontiguousarray(moved.swapaxes(1, 2))
                log_weights = self._logs(weights, weak * peak, a[[i]])
                for j, matrices, own in zip(range(len(b))[b_run], y_matrices, itself, strict=True):
                    sums = cells.evaluate(move(moved, sources, matrices).swapaxes(1, 2))
                    logs = self._logs(sums - removed * own, weak * peak**2, np.append(a[i], b[j]))
                    total[i, j] = count @ (logs - log_weights) if logs.min() > -np.inf else -np.inf
        return total

    def _logs(self, sums: Floats, least: float, h: Floats) -> Floats:
        """The logs of the rows' sums, with those under `least` taken again by pairs."""
        if self.accuracy.blurs:  # a blurred edge could give them neighbours that they lack
            sums[self.rows.lonely(*h)] = 0
        logs, weak = np.log(np.maximum(sums, least)), np.flatnonzero(sums < least)
        logs[weak] = self.rows.log_sums(weak, h)
        return logs

    def squares_and_densities(self, a: Floats, b: Floats) -> tuple[Floats, Floats]:
        """Both sums are linear in the y kernel, so each a gives them for every b at once."""
        squares, densities = np.empty((2, len(a), len(b)))
        for a_run, b_run, layout in self._layouts(a, b):
            cells, reached, in_y = layout.cells, layout.reached, layout.in_y
            kernels = np.array([in_y.matrices(h) for h in b[b_run]])
            convolved = np.array([in_y.matrices(h, convolved=True) for h in b[b_run]])
            near, far = in_y.reach(), in_y.reach(convolved=True)
            around_rows = reached.above_and_below(cells.sites, far)
            around_reached = reached.above_and_below(reached, far)
            x_basis, y_basis = cells.x_basis, cells.y_basis
            for i in range(a_run.start, a_run.stop):
                moved, removed, weights = layout.smoothed_in_x(a[i])
                strong = weights >= self.accuracy.weak * self.kernel.peak
                inverse = strong / np.where(strong, weights, 1.0)
                once, twice = self.rows.points.count * inverse, self.rows.points.count * inverse**2

                # With Sᵢ a row's full sum, its estimate is (Sᵢ − rᵢ K) / weight. The square of that
                # has three terms, and each is a sum over pairs of cells.
                cross = around_rows[:, far - near : far + near + 1]
                density = correlate(cells.moments(once), moved, cross)
                density[near] -= cells.products(y_basis, once * removed, y_basis).sum(axis=0)
                form = cells.sites.column_sums(cells.products(x_basis, twice, x_basis))
                square = correlate(form[reached.column] @ moved, moved, around_reached)
                square -= 2 * correlate(cells.moments(twice * removed), moved, around_rows)
                square[far] += cells.products(y_basis, twice * removed**2, y_basis).sum(axis=0)

                rest = self._weak_rows(np.flatnonzero(~strong), a[i], in_y)
                squares[i, b_run] = np.tensordot(convolved, square + rest[0], 3)
                densities[i, b_run] = np.tensordot(kernels, density, 3) + rest[1]
        return squares, densities

    def _weak_rows(self, rows: Ints, a: float, in_y: Expansion) -> tuple[Floats, Floats]:
        """The same two sums for rows with few neighbours, from their exact weights.

        Each row's neighbours are grouped by their y, so its square needs no pairs of neighbours.
        """
        square, densities = np.zeros(1), np.zeros(len(in_y.bandwidths))
        for pairs in self.rows.pairs(rows, np.array([a])):
            if not len(pairs.owner):
                continue
            weights = np.exp(pairs.log_weights - pairs.log_totals()[pairs.owner])
            targets, y = pairs.rows[pairs.owner], self.rows.points.y[pairs.sources]
            count, dy2 = self.rows.points.count[targets], (self.rows.points.y[targets] - y) ** 2
            densities += self.kernel.at_square(dy2, in_y.bandwidths[:, None]) @ (weights * count)
            cells = Cells(Axis.groups(pairs.owner), Axis.cut(y, in_y.width))
            moments = cells.moments(weights * np.sqrt(count))
            around = cells.sites.above_and_below(cells.sites, in_y.reach(convolved=True))
            square = square + correlate(moments, moments, around)
        return square, densities
