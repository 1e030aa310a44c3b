"""The ways in which a Markov chain on positive variables can propose its next point."""

import math
from abc import abstractmethod
from statistics import NormalDist

from pydantic import Field

from kcde_cli.inner_parts import InnerPart

_NORMAL = NormalDist()
_WIDEST_LOG_STEP = 20.0  # as a standard deviation; a wider one could overflow
_LOGISTIC_SD = math.pi / math.sqrt(3)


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
    """A draw from one log-logistic law like the posterior, wherever the chain is."""

    name = "independence"
    spread: float = Field(
        default=1.2, ge=0.1, le=10, description="its sd in logs, over the posterior's"
    )

    def propose(
        self, h: float, gamma: float, mean: float, sd: float, u: float
    ) -> tuple[float, float]:
        # Its tails are heavier than a log-normal law's, in which a chain could stick.
        log_sd = _log_sd(mean, sd)
        centre, scale = math.log(mean) - log_sd**2 / 2, self.spread * log_sd / _LOGISTIC_SD

        def log_density(log_h: float) -> float:
            z = abs(log_h - centre) / scale
            return -z - 2 * math.log1p(math.exp(-z)) - log_h

        log_new = centre + scale * math.log(u / (1 - u))
        return math.exp(log_new), log_density(math.log(h)) - log_density(log_new)


def _log_sd(mean: float, sd: float) -> float:
    """The standard deviation of the log of a log-normal variable with these moments."""
    return math.sqrt(math.log1p((sd / mean) ** 2))
