"""The estimator (1.6) with a `BoundedKernel` in y: Σⱼ wⱼ(x) K(y; yⱼ), scaled to mass 1 at each x.

Scaling each row's kernel instead would overstate the density at a bound, however many the rows.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kcde_cli.arrays import Floats, Ints, Mask
from kcde_cli.conditional.mixtures import first_reaching, log_mixture, places
from kcde_cli.conditional.several.estimate import ProductEstimator
from kcde_cli.data.sample import Sample
from kcde_cli.data.variable import Variable
from kcde_cli.errors import InputError
from kcde_cli.kernels.for_y import BoundedKernel, SmoothedY, Unbounded, YKernel
from kcde_cli.kernels.placed import Placed
from kcde_cli.numerics.panels import PanelCurves, gauss_rule

_PANEL = 1  # of the kernel's widths: a polynomial then gives the density to about 1e-8
_BATCH_NUMBERS = 2**22
_MOST_KEPT = 2**17  # distinct values whose kernels stay in memory
_TAIL = 1e-5  # times 1/b: a lower density is taken again, in logs, if its log is wanted
_FARTHEST = 300  # standard deviations from the bound to the mean; beyond, kernels lose digits


def with_y_kernel(data: Sample, choice: YKernel | None) -> Sample:
    """The sample, with a y from which `kernel_for` makes the chosen kernel."""
    if choice is None:
        return data
    y, name = data.variables[-1], getattr(choice, "name", type(choice).__name__)
    if y.discrete:
        raise InputError(f"y_kernel is for a continuous y, and {y} is a {y.kind}")
    if isinstance(choice, Unbounded):
        return _with_y(data, replace(y, bounds=None))
    natural = choice.bounds if isinstance(choice, BoundedKernel) else (-np.inf, np.inf)
    low, high = y.bounds or natural
    if np.isfinite([low, high]).sum() < max(np.isfinite(natural).sum(), 1):
        wanted = "both bounds" if np.isfinite(natural).all() else "a bound"
        raise InputError(f"the y kernel {name} needs {wanted} of {y} to be stated")
    if not isinstance(choice, BoundedKernel):
        return data
    for row in np.flatnonzero((data.y < low) | (data.y > high))[:1]:
        raise InputError(
            f"{y} is {data.y[row]:g} at {data.row_name(row)}, and the y kernel {name} takes "
            f"[{low:g}, {high:g}] unless other bounds are stated"
        )
    mean, extremes = float(np.average(data.y, weights=data.weights)), (data.y.min(), data.y.max())
    if min(mean - low, high - mean) > _FARTHEST * data.sds()[-1]:
        raise InputError(
            f"{y} lies over {_FARTHEST} standard deviations from its bound, where the y kernel "
            f"{name} is as good as Gaussian; leave that option out"
        )
    smoothed = SmoothedY(
        y.name, y.kind, None, (low, high), kernel=choice, mean=mean, extremes=extremes
    )
    return _with_y(data, smoothed)


def _with_y(data: Sample, y: Variable) -> Sample:
    return replace(data, variables=(*data.variables[:-1], y))


@dataclass(frozen=True, eq=False)
class BoundedRows:
    """A `law.RowwiseDensity`. `plain` gives the weights of the rows."""

    plain: ProductEstimator
    kernel: Placed

    @property
    def bounds(self) -> tuple[float, float]:
        return self.kernel.low, self.kernel.high

    @property
    def b(self) -> float:
        return float(self.plain.bandwidth[-1])

    @property
    def batch_rows(self) -> int:
        return min(self.plain.batch_rows, 1 + _BATCH_NUMBERS // len(self.rule[0]))

    def given(self, x: Floats) -> "BoundedCurves":
        shares, (nodes, weights) = self.plain.level_shares(x), self.rule
        heights = np.zeros((len(x), len(nodes)))
        for rows, near, kernels in self._kept or self._blocks():
            heights[:, near] += shares[:, rows] @ kernels
        scale = 1 / (heights @ weights)[:, None]
        return BoundedCurves(self, shares * scale, PanelCurves(self._edges, heights * scale))

    def reaches(self, x: Floats) -> Mask:
        return self.plain.reaches(x)

    @cached_property
    def values(self) -> Floats:
        """The distinct values of y."""
        return np.unique(self.plain.rows[:, -1])

    @cached_property
    def rule(self) -> tuple[Floats, Floats]:
        """The nodes at which the density is held, and their weights in an integral."""
        return gauss_rule(self._edges)

    @cached_property
    def _edges(self) -> Floats:
        return self.kernel.edges(self.values, self.b, _PANEL)

    @cached_property
    def _kept(self) -> list[tuple[slice, slice, Floats]] | None:
        return list(self._blocks()) if len(self.values) <= _MOST_KEPT else None

    def _blocks(self) -> Iterable[tuple[slice, slice, Floats]]:
        return self.kernel.blocks(self.rule[0], self.values, self.b)


@dataclass(frozen=True, eq=False)
class BoundedCurves:
    """A `law.Density` whose x is a row of `shares`, which has a factor for each value's kernel."""

    whole: BoundedRows
    shares: Floats
    curves: PanelCurves

    @property
    def bounds(self) -> tuple[float, float]:
        return self.whole.bounds

    def evaluate(self, y: Floats, x: Floats, with_cdf: bool) -> Floats:
        return self.curves.at(y, places(x)).clip(0)

    def log_density(self, y: Floats, x: Floats) -> Floats:
        whole, density = self.whole, self.evaluate(y, x, with_cdf=False)[0]
        inside = (y.clip(*self.bounds) == y) & np.isfinite(y)
        faint = (density * whole.b < _TAIL) & inside

        def log_kernels(points: Ints) -> Floats:
            return whole.kernel.unfloored(y[points, None], whole.values, whole.b)

        return log_mixture(density, faint, self.shares, x, log_kernels)

    def survival(self, y: Floats, x: Floats) -> Floats:
        return np.asarray(self.curves.mirrored.at(-y, places(x))[1].clip(0))

    def mean(self, x: Floats) -> Floats:
        return np.asarray((self.curves.heights @ np.multiply(*self.whole.rule))[places(x)])

    def guess(self, p: Floats, x: Floats) -> tuple[Floats, Floats]:
        """The middle and the length of the panel that holds each quantile."""
        edges, panel = self.curves.edges, first_reaching(self.curves.integrals[:, 1:], p, x)
        return (edges[panel] + edges[panel + 1]) / 2, np.diff(edges)[panel]

    def reaches(self, x: Floats) -> Mask:
        return np.asarray(~np.isnan(self.shares[places(x), 0]))
