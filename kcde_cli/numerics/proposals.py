"""The ways in which a Markov chain on positive variables can propose its next point."""

import math
from abc import abstractmethod
from statistics import NormalDist

from pydantic import Field

from kcde_cli.inner_parts import InnerPart

_NORMAL = NormalDist()
_WIDEST_LOG_STEP = 20.0  # of a step, or of its sd; a wider one could overflow


class Proposal(InnerPart):
    """How `mh` proposes a new value of each bandwidth. They are accepted or rejected together.

    A proposal of your own sets `name` and defines `propose`. Any annotated attribute becomes an
    option.

    Example:
        >>> class Box(kcde.Proposal):
        ...     name = "box"
        ...     def propose(self, h, gamma, mean, sd, u):
        ...         return h + gamma * sd * (2 * u - 1), 0.0  # symmetric, so the ratio is 1
        >>> kcde.MH(proposal="box").proposal
        Box()
    """

    kind = "proposal"

    @abstractmethod
    def propose(
        self, h: float, gamma: float, mean: float, sd: float, u: float
    ) -> tuple[float, float]:
        """A candidate h̃, and the log of its Hastings ratio q(h | h̃) / q(h̃ | h).

        A candidate that is not positive is rejected.

        Args:
            h: the current value.
            gamma: the size of the step, of the order of 1, which the burn-in tunes.
            mean, sd: those of this bandwidth's posterior, roughly. They never change.
            u: a uniform random number between 0 and 1, the only source of chance.
        """


class TruncatedNormal(Proposal):
    """The thesis's: a normal step, cut at zero."""

    name = "truncated-normal"

    def propose(
        self, h: float, gamma: float, mean: float, sd: float, u: float
    ) -> tuple[float, float]:
        step = gamma * sd
        room = _NORMAL.cdf(h / step)
        new = h - step * _NORMAL.inv_cdf(u * room)
        return new, math.log(room / _NORMAL.cdf(new / step))


class LogNormalWalk(Proposal):
    """A normal step in the log of the bandwidth."""

    name = "log-normal"

    def propose(
        self, h: float, gamma: float, mean: float, sd: float, u: float
    ) -> tuple[float, float]:
        step = min(gamma * _log_sd(mean, sd), _WIDEST_LOG_STEP) * _NORMAL.inv_cdf(u)
        return h * math.exp(step), step


class Independence(Proposal):
    """A draw from one law like the posterior, wherever the chain is: Student's t in the logs.

    A chain sticks wherever the proposal's tail is lighter than the posterior's. As a goes to 0 the
    likelihood levels off, so in the logs the posterior falls only exponentially. The tails of t,
    here with 2 degrees of freedom, are heavier than that.
    """

    name = "independence"
    spread: float = Field(
        default=1.0, ge=0.1, le=10, description="its scale in logs, over the posterior's sd"
    )

    def propose(
        self, h: float, gamma: float, mean: float, sd: float, u: float
    ) -> tuple[float, float]:
        log_sd = _log_sd(mean, sd)
        centre, scale = math.log(mean) - log_sd**2 / 2, self.spread * log_sd

        def log_density(log_h: float) -> float:
            return -1.5 * math.log(2 + ((log_h - centre) / scale) ** 2) - log_h

        step = scale * (2 * u - 1) / math.sqrt(2 * u * (1 - u))  # from the quantile of t
        if abs(step) > _WIDEST_LOG_STEP:
            return 0.0, 0.0  # which is rejected
        return math.exp(centre + step), log_density(math.log(h)) - log_density(centre + step)


def _log_sd(mean: float, sd: float) -> float:
    """The standard deviation of the log of a log-normal variable with these moments."""
    return math.sqrt(math.log1p((sd / mean) ** 2))
