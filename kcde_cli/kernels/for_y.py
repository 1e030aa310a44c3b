"""The choices of a selector's option `y_kernel`, for a continuous y with a bound."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from kcde_cli.arrays import Floats
from kcde_cli.data.variable import Variable
from kcde_cli.inner_parts import InnerPart


class YKernel(InnerPart):
    """How the estimate keeps within the bounds of y."""

    kind = "y kernel"


class Reflection(YKernel):
    """The study's or the fit's kernel, folded back at each bound. The default with bounds."""

    name = "reflected"


class Unbounded(YKernel):
    """That kernel as it is, which puts mass beyond the bounds."""

    name = "unbounded"


@dataclass(frozen=True, kw_only=True)
class SmoothedY(Variable):
    """y as a selector sees it, with what a `BoundedKernel` needs to know of the whole sample."""

    kernel: "BoundedKernel"
    mean: float
    extremes: tuple[float, float]


class BoundedKernel(YKernel):
    """A smooth kernel in y whose shape changes with the distance from a bound.

    A kernel of your own sets `name` and defines `log_pdf`, and `width` unless that is about b
    everywhere. It need not have mass 1, as the estimate is scaled to mass 1 at each x. Any
    annotated attribute becomes an option.

    Its methods see y as the distance from a bound, in units of the sample's mean distance. So y
    runs from 0 to `top`, which is infinite unless there is a second bound, and its mean is 1. b is
    in the same units, and should be about the kernel's standard deviation at y = 1.

    Example:
        >>> from scipy.stats import norm
        >>> class Renormalised(kcde.BoundedKernel):
        ...     name = "renormalised"
        ...     def log_pdf(self, y, observed, b, top):
        ...         inside = norm.cdf(top, y, b) - norm.cdf(0, y, b)
        ...         return norm.logpdf(observed, y, b) - np.log(inside)
        >>> x, y = np.random.default_rng(1).exponential(size=(2, 50))
        >>> kcde.fit_conditional(x, y, selector=kcde.MLCV(y_kernel="renormalised")).bounds
        (0.0, inf)
    """

    # Those of a y whose bounds are not stated. If both are finite, the kernel needs two.
    bounds: ClassVar[tuple[float, float]] = (0.0, math.inf)

    @abstractmethod
    def log_pdf(self, y: Floats, observed: Floats, b: Floats | float, top: float) -> Floats:
        """The log of what an observed value adds to the density at y. The arrays broadcast."""

    def width(self, y: Floats, b: float, top: float) -> Floats | float:
        """About the kernel's standard deviation near y. It must be negligible eight widths away."""
        return b


class GammaKernel(BoundedKernel):
    """Chen's (2000), for a positive y: the Gamma(y/λ + 1, λ) density at the observed value."""

    name = "gamma"

    def log_pdf(self, y: Floats, observed: Floats, b: Floats | float, top: float) -> Floats:
        from scipy.special import gammaln

        scale = b * b  # Chen's bandwidth λ
        y, observed = y / scale, observed / scale
        logs = y * _log(observed) - (gammaln(y + 1) + np.log(scale)) - observed
        # A row on the bound would add to no other y. It gets the kernel of y = 0 instead.
        return logs if observed.all() else np.where(observed == 0, -y - np.log(scale), logs)

    def width(self, y: Floats, b: float, top: float) -> Floats:
        return b * np.sqrt(y + b * b)


class BetaKernel(BoundedKernel):
    """Chen's (1999), for y in [0, 1]: the Beta(y/λ + 1, (1 − y)/λ + 1) density at that value."""

    name = "beta"
    bounds = (0.0, 1.0)

    def log_pdf(self, y: Floats, observed: Floats, b: Floats | float, top: float) -> Floats:
        from scipy.special import betaln

        power = (top - 1) / (b * b)  # 1/λ, such that the variance λ y (1 − y) is b² at the mean
        y, observed = y / top, observed / top
        logs = (y * power) * (_log(observed) - _log_rest(observed)) + power * _log_rest(observed)
        logs -= betaln(y * power + 1, (1 - y) * power + 1) + np.log(top)
        # A row on a bound would add to no other y. It gets the kernel of that bound instead.
        if (on_bound := (observed == 0) | (observed == 1)).any():
            own = power * _log_rest(np.abs(y - observed)) + np.log((power + 1) / top)
            return np.where(on_bound, own, logs)
        return np.asarray(logs)

    def width(self, y: Floats, b: float, top: float) -> Floats:
        scale = b * b / (top - 1)
        return np.asarray(np.sqrt(scale * (y * (top - y) + scale * top**2)) / (1 + 4 * scale))


def _log(values: Floats) -> Floats:
    """Finite at 0, so that 0 × log 0 is 0."""
    return np.log(np.maximum(values, 1e-300))


def _log_rest(shares: Floats) -> Floats:
    """log(1 − share), likewise, and with its digits for a tiny share."""
    return np.where(shares < 0.5, np.log1p(-shares.clip(max=0.5)), _log(1 - shares))
