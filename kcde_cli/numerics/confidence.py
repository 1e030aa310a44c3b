"""Confidence bands from a few refits. docs/checking.md gives the method and its coverage."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from kcde_cli.arrays import Floats
from kcde_cli.errors import InputError

HALVES, SIMULATIONS = 8, 4
_FEWEST_ROWS = 10

E = TypeVar("E")
# To a scale on which the spread of an estimate hardly depends on its size, and back.
Transform = tuple[Callable[[Floats], Floats], Callable[[Floats], Floats]]
AS_IT_IS: Transform = (np.asarray, np.asarray)
ROOT: Transform = (lambda f: np.sqrt(f.clip(0)), lambda root: root.clip(0) ** 2)
ANGLE: Transform = (
    lambda p: np.arcsin(np.sqrt(p.clip(0, 1))),
    lambda angle: np.sin(angle.clip(0, np.pi / 2)) ** 2,
)


@dataclass(frozen=True)
class Refits(Generic[E]):
    """Estimates from halves of the rows, and from samples that were drawn from the fit itself.

    `units` counts the independent units that were halved: rows, or blocks of time.
    """

    halves: Sequence[E]
    simulated: Sequence[E]
    units: int

    def band(
        self, estimate: Any, value: Callable[[E], Any], level: float, transform: Transform
    ) -> tuple[Floats, Floats]:
        """estimate ± t × its standard error, stretched on one side by an allowance for its bias.

        A half-sample's estimate differs from the whole's as much as that does from its own mean,
        so the root mean square of those differences is the standard error. The bias is the mean
        difference of the simulated estimates. A refit that is undefined at a point is left out
        there, and with fewer than two halves left the band has no ends.
        """
        from scipy.special import stdtrit

        forward, back = transform
        estimate = np.asarray(estimate, dtype=float)
        centre = forward(estimate)

        def mean_power(refits: Sequence[E], power: int) -> tuple[Floats, Floats]:
            total, count = np.zeros((2, *estimate.shape))
            for refit in refits:
                difference = forward(np.asarray(value(refit), dtype=float)) - centre
                total = total + np.where(np.isfinite(difference), difference, 0) ** power
                count = count + np.isfinite(difference)
            return total / np.maximum(count, 1), count

        with np.errstate(invalid="ignore"):  # the quantiles 0 and 1 can be infinite
            variance, count = mean_power(self.halves, 2)
            bias = mean_power(self.simulated, 1)[0]
        freedom = np.minimum(np.arange(len(self.halves) + 1) - 1, self.units // 2)
        t = stdtrit(freedom, (1 + level) / 2)[count.astype(int)]
        margin = np.where(count > 1, t * np.sqrt(variance), np.where(np.isinf(centre), 0, np.inf))
        low, high = back(centre - margin - bias.clip(0)), back(centre + margin - bias.clip(max=0))
        return np.minimum(low, estimate)[()], np.maximum(high, estimate)[()]


def check_level(level: Any) -> None:
    """Raise InputError unless it is a confidence level."""
    if not isinstance(level, float | np.floating) or not 0 < level < 1:
        raise InputError(f"the level of a band must be one number between 0 and 1, not {level!r}")


def check_size(count: int, what: str) -> None:
    """Raise InputError unless there are enough rows to halve."""
    if count < _FEWEST_ROWS:
        raise InputError(f"bands need at least {_FEWEST_ROWS} {what}, and there are {count}")


def fit_each(fit: Callable[[Any], E], samples: Iterable[Any], fewest: int = 0) -> list[E]:
    """Fit the samples. Some may be refused, as when a rare value is missing."""
    fits = []
    for sample in samples:
        try:
            fits.append(fit(sample))
        except InputError as error:
            cause = error
    if len(fits) < fewest:
        raise InputError(f"bands need refits to resampled rows, and most of those fail: {cause}")
    return fits
