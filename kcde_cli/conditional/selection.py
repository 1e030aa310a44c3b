"""What a selector returns: the bandwidths, and the evidence for them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from kcde_cli.arrays import Floats
from kcde_cli.numerics.settings import on_one_thread


@dataclass(frozen=True)
class Surface:
    """A criterion around its optimum, lower being better.

    `values[i, j]` is at (`a[i]`, `b[j]`). For a = b, `a` equals `b` and `values` is a vector.
    A value is infinite where the likelihood is zero.
    """

    criterion: str
    a: Floats
    b: Floats
    values: Floats


@dataclass(frozen=True)
class Posterior:
    """The posterior of (a, b). Each array has a row for a and one for b, equal when a = b."""

    mean: Floats
    sd: Floats
    interval: Floats  # 2 × 2: the 95% equal-tailed credible intervals


@dataclass(frozen=True)
class Chain:
    """Metropolis–Hastings draws and their diagnostics, the latter from after the burn-in."""

    draws: Floats  # chains × steps × (a, b), burn-in included
    burn_in: int  # steps to drop from the start of each chain
    acceptance: float
    rhat: float  # split R-hat, the worse of a's and b's
    ess: float  # effective sample size, the smaller of a's and b's
    mcse: Floats  # of the posterior means
    converged: bool


@dataclass(frozen=True)
class Selection:
    """Bandwidths for x (`a`) and for y (`b`), and how they were chosen."""

    a: float
    b: float
    method: str = "a selector of your own"  # completes "chosen by …"
    draw_surface: Callable[[], Surface] | None = field(default=None, repr=False)
    posterior: Posterior | None = field(default=None, repr=False)
    chain: Chain | None = field(default=None, repr=False)
    notes: tuple[str, ...] = ()

    @cached_property
    @on_one_thread
    def surface(self) -> Surface | None:
        """The criterion around the bandwidths, if one chose them. Computed on first use."""
        return self.draw_surface() if self.draw_surface else None
