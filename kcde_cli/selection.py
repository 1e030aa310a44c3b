"""What a selector is and what it returns, for conditional densities and mass functions alike."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np

from kcde_cli.arrays import Floats
from kcde_cli.data.sample import Sample
from kcde_cli.numerics.settings import on_one_thread
from kcde_cli.parts import Part

E = TypeVar("E")


@dataclass(frozen=True)
class CriterionGrid:
    """A criterion around its optimum, lower being better.

    `values[i, j]` is at (`a[i]`, `b[j]`). For a = b, `a` equals `b` and `values` is a vector.
    A value is infinite where the likelihood is zero.
    """

    criterion: str
    a: Floats
    b: Floats
    values: Floats


Surface = CriterionGrid | tuple[CriterionGrid, ...]  # over a and b, or along each bandwidth in turn


@dataclass(frozen=True)
class Posterior:
    """The posterior of the bandwidths. Each array has a row for each bandwidth."""

    mean: Floats
    sd: Floats
    interval: Floats  # bandwidths × 2: the 95% equal-tailed credible intervals

    @staticmethod
    def of(draws: Floats, weights: Floats) -> "Posterior":
        """From draws × bandwidths, whose weights sum to 1."""
        mean = weights @ draws
        ends = np.quantile(draws, [0.025, 0.975], axis=0, weights=weights, method="inverted_cdf")
        return Posterior(mean, np.sqrt(weights @ (draws - mean) ** 2), ends.T)


@dataclass(frozen=True)
class Chain:
    """Metropolis–Hastings draws, and diagnostics of those that follow the burn-in."""

    draws: Floats  # chains × steps × bandwidths, burn-in included
    burn_in: int  # steps to drop from the start of each chain
    acceptance: float
    rhat: float  # split R-hat, the worst of the bandwidths'
    ess: float  # effective sample size, the smallest of the bandwidths'
    mcse: Floats  # Monte Carlo standard errors of the posterior means
    converged: bool


@dataclass(frozen=True)
class Selection:
    """A bandwidth for each column, and the evidence for them.

    Args:
        a: the bandwidth of x, or one for each x column. A mass function has no x.
        b: the bandwidth of y, or one for each column of a mass function.
        method: how they were chosen. It completes the words "chosen by …".
        draw_surface: gives `surface` or `profiles`. It is called on first use, as it can be slow.
        posterior: their posterior mean, standard deviation and interval, if there is one.
        chain: the draws from that posterior, if there are any.
        notes: what a reader of the result should know.
        blend: for `auto`, a record of each part of its estimate.

    Example:
        >>> kcde.Selection(a=0.5, b=2.0).bandwidth
        (0.5, 2.0)
    """

    a: float | Sequence[float] = ()
    b: float | Sequence[float] = ()
    method: str = "a selector of your own"
    draw_surface: Callable[[], Surface] | None = field(default=None, repr=False)
    posterior: Posterior | None = field(default=None, repr=False)
    chain: Chain | None = field(default=None, repr=False)
    notes: tuple[str, ...] = ()
    blend: tuple[dict[str, Any], ...] = field(default=(), repr=False)

    @staticmethod
    def conditional(bandwidth: Floats, method: str, **evidence: Any) -> "Selection":
        """From a vector whose last entry is the bandwidth of y."""
        *a, b = bandwidth.tolist()
        return Selection(a[0] if len(a) == 1 else tuple(a), b, method, **evidence)

    @property
    def surface(self) -> CriterionGrid | None:
        """The criterion around a and b, if one chose them for one numeric x."""
        return self._drawn if isinstance(self._drawn, CriterionGrid) else None

    @property
    def profiles(self) -> tuple[CriterionGrid, ...]:
        """For other x, the criterion along each bandwidth, the others staying as they are."""
        return self._drawn if isinstance(self._drawn, tuple) else ()

    @cached_property
    @on_one_thread
    def _drawn(self) -> Surface | None:
        return self.draw_surface() if self.draw_surface else None

    @property
    def bandwidth(self) -> tuple[float, ...]:
        """All the bandwidths, in the order of the columns."""
        return tuple(np.append(self.a, self.b).astype(float).tolist())


@dataclass(frozen=True)
class Fitted(Generic[E]):
    """A family's estimate, and the selection that made it."""

    estimate: E
    selection: Selection


class Selector(Part):
    """Makes an estimate from the data alone. It never sees a true model or a loss."""

    # Whether, given several x, it can use a row that lacks some of them. It then gets NaN there.
    takes_missing_x: ClassVar[bool] = False

    @abstractmethod
    def fit(self, data: Sample, kernels: Sequence[Any], rng: np.random.Generator) -> Fitted[Any]:
        """Choose the smoothing, given a kernel for each column of the sample."""
