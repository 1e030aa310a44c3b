"""The three selectors of Bashtannyk and Hyndman (2001), for one numeric x and a continuous y."""

from abc import abstractmethod
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pydantic import Field

from kcde_cli.arrays import Floats
from kcde_cli.conditional.atoms import apart_from_atoms
from kcde_cli.conditional.selectors.base import ConditionalSelector
from kcde_cli.conditional.selectors.rules import RuleNormal
from kcde_cli.conditional.sums.spectra import MergedRows, frequencies
from kcde_cli.data.leave_out import LeaveOut
from kcde_cli.data.sample import Sample
from kcde_cli.errors import InputError
from kcde_cli.kernels.base import sd_range
from kcde_cli.kernels.continuous import ConditionalKernel, Gaussian
from kcde_cli.numerics.search import Landscape, Limits, Loss, Problem, refine
from kcde_cli.selection import Selection

_ROUGHNESS = 1 / (2 * np.sqrt(np.pi))  # of the Gaussian kernel
_REACH = 6  # standard deviations, beyond which a normal law counts as 0
_LEAST_GAPS, _MOST_STEPS = 0.3, 2000  # the least a: in gaps between x, or so many span the rows
_B_IN_SDS = np.array([0.02, 4])  # the range of the bootstrap's b, over the sd of the errors
_B_NODES = 30
_STEP, _FLAT_NODES = 0.25, 6  # of the scan in logs, and from the spread of x to the widest a
# A row's mean weight at its own x. Under the first, the regression criterion can be trusted. Above
# the second, the estimate only copies the rows.
_SAFE_OWN, _MOST_OWN = 0.15, 0.5


def _axis_of_a(points: LeaveOut) -> Floats:
    """The logs of a that are scanned."""
    _, half_gap, spread, widest = sd_range(points.x, 0)
    least = 2 * half_gap * max(_LEAST_GAPS, len(np.unique(points.x)) / _MOST_STEPS)
    ends = np.log(np.maximum.accumulate([max(least, points.floors[0]), spread, widest]))
    return np.union1d(
        np.arange(ends[0], ends[1], _STEP), np.linspace(ends[1], ends[2], _FLAT_NODES)
    )


def _scanned(loss: Loss, axes: list[Floats]) -> tuple[Problem, Landscape]:
    """Each a is taken by itself, so that it merges as many rows as it can."""
    values = np.concatenate([loss([a, *axes[1:]]) for a in axes[0][:, None]])
    bounds = Limits(*np.transpose([axis[[0, -1]] for axis in axes]))
    return Problem(loss, loss, bounds), Landscape(axes, values)


@dataclass(frozen=True)
class BootstrapLoss:
    """The mean ISE at the observed x, when y is drawn anew from normal laws of one sd.

    It is the squared bias ∫ (Σⱼ wⱼ φ_s(y − μⱼ) − φ_σ(y − μᵢ))² dy, where s² = σ² + b², plus the
    variance Σⱼ wⱼ² (1/b − 1/s) / 2√π, averaged over the rows i.
    """

    points: LeaveOut
    means: Floats
    sd: float

    @staticmethod
    def of(points: LeaveOut, max_degree: int) -> tuple["BootstrapLoss", int]:
        """From the least-squares polynomial of least AIC, whose degree it gives too."""
        n, shares = points.effective_size, points.count / points.count.sum()
        top = max(0, min(max_degree, len(np.unique(points.x)) - 1, int(n) - 3))
        x, y = (points.values - shares @ points.values).T
        powers = np.polynomial.legendre.legvander(2 * (x - x[0]) / np.ptp(x) - 1, top)
        # Orthonormal columns, of which the first k + 1 span the polynomials of degree k.
        basis = np.linalg.qr(powers * np.sqrt(shares)[:, None])[0] / np.sqrt(shares)[:, None]
        fits = np.cumsum(basis * (shares * y @ basis), axis=1)
        variances = shares @ (y[:, None] - fits) ** 2
        if variances[-1] < 1e-24 * (shares @ y**2):
            raise InputError(
                "y is exactly a polynomial in x, so the bootstrap has no errors to draw"
            )
        degree = int(np.argmin(n * np.log(variances) + 2 * np.arange(top + 1)))
        sd = float(np.sqrt(variances[degree] * n / max(n - degree - 1, 1)))
        return BootstrapLoss(points, fits[:, degree], sd), degree

    def __call__(self, axes: Sequence[Floats]) -> Floats:
        """On a grid of log a × log b."""
        (t, steps), b = self._frequencies, np.exp(axes[1])
        cells, steps = self._cells.merged(np.exp(axes[0][0])), steps * np.exp(-((self.sd * t) ** 2))
        kernels = np.exp(-(np.outer(t, b) ** 2) / 2)
        variance = _ROUGHNESS * (1 / b - 1 / np.hypot(b, self.sd))
        values = np.zeros((len(axes[0]), len(b)))
        for row, a in zip(values, np.exp(axes[0]), strict=True):
            for part in cells.smoothed(a):
                terms = np.array([part.power, part.cross, part.cell_power])
                power, cross, truth = steps * (part.shares @ terms)
                row += power @ kernels**2 - 2 * cross @ kernels + truth.sum()
                row += part.shares @ part.squared_weights * variance
        return values

    def optimum(self, a: float | None = None) -> Floats:
        """The best (a, b), or the best b beside a given a."""
        b = np.log(np.geomspace(self._b_range[0], self._b_range[1], _B_NODES))
        if a is None:
            problem, scanned = _scanned(self, [_axis_of_a(self.points), b])
            return np.exp(refine(problem, scanned.dips()))

        def at_a(axes: Sequence[Floats]) -> Floats:
            return np.asarray(self([np.log([a]), axes[0]])[0])

        problem = Problem(at_a, at_a, Limits(b[:1], b[-1:]))
        return np.append(a, np.exp(refine(problem, Landscape([b], at_a([b])).dips())))

    @property
    def _b_range(self) -> Floats:
        return np.asarray(np.maximum(self.sd * _B_IN_SDS, self.points.floors[1] * np.array([1, 2])))

    @cached_property
    def _frequencies(self) -> tuple[Floats, Floats]:
        widest = np.sqrt(2) * np.hypot(self.sd, self._b_range[1])  # the sd of two draws' distance
        return frequencies(self.sd, np.ptp(self.means) + _REACH * widest)

    @cached_property
    def _cells(self) -> MergedRows:
        least = np.exp(_axis_of_a(self.points)[0])
        return MergedRows.of(self.points, self.means, self._frequencies[0], least)


class RegressionLoss:
    """The mean of p(wᵢᵢ) ∫ (K_b(yᵢ − y) − f̂(y | xᵢ))² dy, where p(u) = (1 + u)/(1 − u)."""

    def __init__(self, points: LeaveOut, b: float) -> None:
        t, steps = frequencies(b, np.ptp(points.y) + _REACH * np.sqrt(2) * b)
        self._steps, self._axis = steps * np.exp(-((b * t) ** 2)), _axis_of_a(points)
        self._cells = MergedRows.of(points, points.y - points.y.mean(), t, np.exp(self._axis[0]))

    def __call__(self, axes: Sequence[Floats]) -> Floats:
        """At each log a."""
        cells, values = self._cells.merged(np.exp(axes[0][0])), np.zeros(len(axes[0]))
        for k, a in enumerate(np.exp(axes[0])):
            for part in cells.smoothed(a):
                errors = (1 - 2 * part.cross + part.power) @ self._steps
                values[k] += part.shares @ (errors * (1 + part.own) / (1 - part.own).clip(1e-8))
        return values

    def optimum(self) -> float | None:
        """The best interior minimum, if there is one. The loss also falls to 0 with a.

        A minimum does not count if the loss is lower at an a that can be trusted. Nor does one
        beyond the spread of x, which is where it lies whenever no two rows' kernels overlap.
        """
        problem, scanned = _scanned(self, [self._axis])
        safe = bisect_left(self._axis, True, key=lambda a: self._own(a) < _SAFE_OWN)
        least = scanned.values[safe:].min(initial=np.inf)
        dips = [
            d for d in scanned.dips() if d.value <= least and d.point < self._axis[-_FLAT_NODES]
        ]
        dips = [d for d in dips if self._own(*d.point) < _MOST_OWN]
        if dips and self._own(best := refine(problem, dips)[0]) < _MOST_OWN:
            return float(np.exp(best))
        return None

    def _own(self, log_a: float) -> float:
        a = np.exp(log_a)
        return float(sum(part.shares @ part.own for part in self._cells.merged(a).smoothed(a)))


class _Paper(ConditionalSelector):
    """They choose for the Gaussian kernel. Another gets the bandwidths that match for large n."""

    handles_atoms = True
    needs_one_number = True
    max_degree: int = Field(
        default=5, ge=0, le=20, description="of the bootstrap's polynomial, chosen by AIC"
    )

    @abstractmethod
    def _for_gaussian(self, data: Sample, rng: np.random.Generator) -> Selection:
        """The choice, given the rows that are no atom."""

    def select(
        self, data: Sample, kernel: ConditionalKernel, rng: np.random.Generator
    ) -> Selection:
        if data.variables[-1].discrete:
            raise InputError(f"{self.name} needs a continuous y; use auto, lscv, mlcv or bayes")
        chosen = self._for_gaussian(apart_from_atoms(data)[0].evened(), rng)
        if isinstance(kernel, Gaussian):
            return chosen
        # The variance goes as R(K)², and the squared bias as σ_K⁴: see `Amise`.
        factor = (kernel.roughness / _ROUGHNESS / kernel.sd**2) ** (1 / 3)
        method = f"{chosen.method}, for the Gaussian kernel and then rescaled"
        return Selection.conditional(
            factor * np.array(chosen.bandwidth), method, notes=chosen.notes
        )


class Bootstrap(_Paper):
    """The least mean ISE when y is redrawn from a polynomial fit with normal errors.

    That mean has a closed form, so nothing is drawn.

    Args:
        max_degree: the greatest degree of the polynomial, whose degree AIC chooses.
        y_kernel: as for `ConditionalSelector`.

    Example:
        >>> x, noise = np.random.default_rng(1).normal(size=(2, 200))
        >>> kcde.fit_conditional(x, x**2 + noise, selector=kcde.Bootstrap()).selection.method
        'the bootstrap from a polynomial of degree 2'
    """

    name = "bootstrap"

    def _for_gaussian(self, data: Sample, rng: np.random.Generator) -> Selection:
        loss, degree = BootstrapLoss.of(data.leave_out, self.max_degree)
        method = f"the bootstrap from a polynomial of degree {degree}"
        return Selection.conditional(loss.optimum(), method)


class Regression(_Paper):
    """b from rule-normal, then the a of least penalised error in predicting each row's kernel.

    Args:
        k: as for `RuleNormal`.
        max_degree, y_kernel: as for `Bootstrap`, whose a is taken if that error has no minimum.

    Example:
        >>> x, noise = np.random.default_rng(1).random(size=(2, 200))
        >>> np.round(kcde.fit_conditional(x, x + noise, selector=kcde.Regression()).bandwidth, 1)
        array([0.1, 0.1])
    """

    name = "regression"
    k: float = Field(default=3.0, gt=0, le=8, description="that of rule-normal, which gives b")

    def _for_gaussian(self, data: Sample, rng: np.random.Generator) -> Selection:
        b = RuleNormal(k=self.k).select(data, Gaussian(), rng).bandwidth[1]
        method = "the regression criterion for a, and the normal rule for b"
        if a := RegressionLoss(data.leave_out, b).optimum():
            return Selection(a, b, method)
        # The rule's a would not do: where the mean is U-shaped, it smooths x away.
        a = BootstrapLoss.of(data.leave_out, self.max_degree)[0].optimum()[0]
        note = "the regression criterion has no interior minimum, so a is the bootstrap's"
        return Selection(float(a), b, method, notes=(note,))


class Combination(Regression):
    """a from regression, then b from bootstrap at that a.

    Args:
        k, max_degree, y_kernel: as for `Regression`.

    Example:
        >>> x, noise = np.random.default_rng(1).random(size=(2, 200))
        >>> np.round(kcde.fit_conditional(x, x + noise, selector=kcde.Combination()).bandwidth, 1)
        array([0.1, 0.1])
    """

    name = "combination"

    def _for_gaussian(self, data: Sample, rng: np.random.Generator) -> Selection:
        first = super()._for_gaussian(data, rng)
        loss, degree = BootstrapLoss.of(data.leave_out, self.max_degree)
        method = (
            "the regression criterion for a, and for b the bootstrap from a polynomial of degree "
            f"{degree}"
        )
        return Selection.conditional(loss.optimum(first.bandwidth[0]), method, notes=first.notes)
