"""Discrete associated kernels K_{x,h}(y): x is the target, y an observation."""

from abc import abstractmethod
from dataclasses import replace
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from kcde_cli.arrays import Floats, Ints
from kcde_cli.data.variable import MAX_COUNT
from kcde_cli.errors import InputError
from kcde_cli.kernels.base import Kernel
from kcde_cli.kernels.support import Support, expand

MAX_TARGETS = 1_000_000  # of one column
_TINY = 1e-300  # stands in for 0 under a logarithm, so that 0⁰ = 1


class DiscreteKernel(Kernel):
    """A kernel for one column. A kernel of your own needs only `name` and `pmf`.

    Args:
        **options: a value for any annotated attribute of the subclass.

    Example:
        >>> class Neighbours(kcde.DiscreteKernel):
        ...     name = "neighbours"
        ...     def pmf(self, x, y, h):
        ...         return (1 - h) * (x == y) + h / 2 * (abs(x - y) == 1)
        >>> kcde.fit_pmf([4, 4, 4], Neighbours(), bandwidth=0.2).pmf([3, 4, 5])
        array([0.1, 0.8, 0.1])
    """

    ordered: ClassVar[bool] = True  # for counts; False for categories
    degree: ClassVar[int] = 32  # of a polynomial in h that follows K² closely within `bounds`

    @abstractmethod
    def pmf(self, x: Ints, y: Ints, h: Floats) -> Floats:
        """K_{x,h}(y). The arguments broadcast."""

    def log_density(self, targets: Floats, observed: Floats, h: Floats | float) -> Floats:
        x, y = targets.astype(np.int64), observed.astype(np.int64)
        with np.errstate(divide="ignore"):
            return np.log(self.pmf(x, y, np.asarray(h)))

    def bounds(self) -> tuple[float, float]:
        """The range in which to search for h."""
        return 1e-6, 1.0

    def reach(self, y: Ints) -> tuple[Ints, Ints]:
        """The first and last targets where y's kernel is not negligible. Both rise with y."""
        spread = (30 + 12 * np.sqrt(y)).astype(np.int64)  # beyond any Poisson-like tail
        return np.maximum(y - spread, 0), y + spread

    def for_column(self, values: Ints) -> tuple["DiscreteKernel", Support]:
        """The kernel as it applies to a column with these sorted values, and its targets."""
        first, last = self.reach(values)
        first = np.maximum(first, np.concatenate([[0], last[:-1] + 1]))
        widths = last + 1 - first
        if widths.sum() > MAX_TARGETS:
            raise InputError(
                f"the {self.name} kernel spreads these counts over {widths.sum():,} values; "
                f"the limit is {MAX_TARGETS:,}"
            )
        return self, Support.of(expand(first, widths))

    def prior_moments(self, x: Ints, y: Ints, alpha: float, beta: float) -> Floats:
        """E K and E hK for h ~ Beta(α, β), stacked; here by Gauss–Jacobi quadrature."""
        from scipy.special import roots_sh_jacobi

        nodes, weights = roots_sh_jacobi(self.degree, alpha + beta - 1, alpha)
        moments = sum(
            np.multiply.outer([w, w * h], self.pmf(x, y, h))
            for h, w in zip(nodes, weights / weights.sum(), strict=True)
        )
        return np.asarray(moments)


class Binomial(DiscreteKernel):
    """For counts: the binomial law of x + 1 trials, with mean x + h.

    Belaid et al. (7). With N = x + 1 trials, k = N − y failures and u = 1 − h,
    K = [C(N, k) / Nᵏ] uᵏ (1 − u/N)ʸ. The bracket is below 1/k!, so nothing overflows, and K is
    taken as 0 past 20 failures, where it is below 2e-20. It has no options.

    Example:
        >>> kcde.Binomial().pmf(x=1, y=np.arange(4), h=0.2)
        array([0.16, 0.48, 0.36, 0.  ])
    """

    name = "binomial"
    degree = 9
    _FAILURES: ClassVar[int] = 20

    def pmf(self, x: Ints, y: Ints, h: Floats) -> Floats:
        x, u = np.asarray(x), 1 - np.asarray(h)
        coefficient, failures = self._coefficient(x, np.asarray(y))
        log_u, log_success = np.log(u + _TINY), np.log1p(-np.minimum(u / (x + 1), 1 - 1e-16))
        return np.asarray(coefficient * np.exp(failures * log_u + y * log_success))

    def reach(self, y: Ints) -> tuple[Ints, Ints]:
        return np.maximum(y - 1, 0), y - 1 + self._FAILURES

    def prior_moments(self, x: Ints, y: Ints, alpha: float, beta: float) -> Floats:
        """The closed form of section 3.1, expanded in u = 1 − h in place of h.

        E hʳK = [C(N, k) / Nᵏ] Σᵢ C(y, i) (−1/N)ⁱ B(α + r, β + k + i) / B(α, β). Term i is below
        1/i!, so 20 terms serve for any count.
        """
        coefficient, failures = self._coefficient(x, y)
        near = coefficient > 0
        trials, successes = (np.broadcast_to(a, near.shape)[near, None] for a in (x + 1, y))
        i = np.arange(self._FAILURES + 1)
        series = _running_product((i[:-1] - successes) / (trials * i[1:]))
        powers = np.arange(2 * self._FAILURES + 1)
        plain = _running_product((beta + powers[:-1]) / (alpha + beta + powers[:-1]))  # E uᵖ
        prior = np.array([plain, plain * alpha / (alpha + beta + powers)])  # and E h uᵖ
        moments = np.zeros((2, *near.shape))
        moments[:, near] = np.einsum("rpi,pi->rp", prior[:, failures[near, None] + i], series)
        return moments * coefficient

    def _coefficient(self, x: Ints, y: Ints) -> tuple[Floats, Ints]:
        """C(N, k) / Nᵏ, zero outside the kernel's reach; and k, clipped to it."""
        trials, which = np.unique(x + 1, return_inverse=True)
        i = np.arange(self._FAILURES)
        table = np.zeros((len(trials), self._FAILURES + 3))  # for k = −1 … 21
        table[:, 1:-1] = _running_product(np.maximum(1 - i / trials[:, None], 0) / (i + 1))
        failures = np.minimum(np.maximum(x + 1 - y, -1), self._FAILURES + 1)
        rows = which.reshape(x.shape) * table.shape[1] + 1
        return table.take(rows + failures), np.maximum(failures, 0)


def _running_product(factors: Floats) -> Floats:
    """1, f₀, f₀f₁, … along the last axis."""
    products = np.ones((*factors.shape[:-1], factors.shape[-1] + 1))
    np.cumprod(factors, axis=-1, out=products[..., 1:])
    return products


class DirDU(DiscreteKernel):
    """For categories: 1 − h on the observed level, and h shared among the other c − 1.

    The Dirac discrete uniform kernel, Belaid et al. (5), after Aitchison and Aitken.

    Args:
        levels: the categories of a numeric column: a number c for 0 to c − 1, "range" for 0 to
            the largest count, or "observed" for the values seen.

    Example:
        >>> kcde.DirDU(levels=3).pmf(x=0, y=np.arange(3), h=0.2)
        array([0.8, 0.1, 0.1])
    """

    name = "dirdu"
    ordered = False
    degree = 2
    levels: Annotated[int, Field(ge=2, le=MAX_COUNT)] | Literal["observed", "range"] | None = Field(
        default=None,
        description="the levels of a numeric column: a number c for 0 … c − 1, 'range' for 0 … "
        "the largest count (the default in studies), or 'observed' (the default in fits)",
    )

    @property
    def c(self) -> int:
        if not isinstance(self.levels, int):
            raise InputError("this needs the number of levels, as in DirDU(levels=4)")
        return self.levels

    def pmf(self, x: Ints, y: Ints, h: Floats) -> Floats:
        return np.where(np.equal(x, y), 1 - h, h / (self.c - 1))

    def bounds(self) -> tuple[float, float]:
        """Up to the uniform law; beyond it, the observed level would be the least likely."""
        return super().bounds()[0], 1 - 1 / self.c

    def reach(self, y: Ints) -> tuple[Ints, Ints]:
        return np.zeros_like(y), np.full_like(y, MAX_COUNT)

    def for_column(self, values: Ints) -> tuple[DiscreteKernel, Support]:
        if self.levels == "observed" and len(values) > 1:
            return DirDU(levels=len(values)), Support.of(values)
        c = self.levels if isinstance(self.levels, int) else max(int(values[-1]) + 1, 2)
        if values[-1] >= c:
            raise InputError(f"the count {values[-1]} is not among dirdu's levels, 0 to {c - 1}")
        runs = Support.between(np.concatenate([[0, c], values, values + 1]))
        return DirDU(levels=c), replace(runs, bounds=(0, c - 1))

    def prior_moments(self, x: Ints, y: Ints, alpha: float, beta: float) -> Floats:
        """The closed form of section 3.1: K is linear in h, so E h and E h² are enough."""
        mean, tilted_mean = alpha / (alpha + beta), (alpha + 1) / (alpha + beta + 1)
        plain, tilted = (self.pmf(x, y, np.asarray(h)) for h in (mean, tilted_mean))
        return np.array([plain, mean * tilted])
