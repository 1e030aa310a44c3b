"""The eight kernels of Table 1.1, exactly as printed: they do not share one variance."""

import math
from abc import abstractmethod
from functools import cache
from typing import ClassVar

import numpy as np

from kcde_cli.arrays import Floats
from kcde_cli.errors import InputError
from kcde_cli.kernels.base import TunableKernel, sd_range

_KNOTS = 2**14  # linear interpolation on this many steps is right to about 1e-8
_FINE_LATTICE = 2000  # with more steps of a rounded column under the kernel, its mass on them is 1

_FEWEST_NODES = 12  # of a quadrature, for a kernel that is wide beside the space between two bounds
_REACH_SDS = 6  # where it ends: the Gaussian kernel has 2e-9 of its mass farther out


class ConditionalKernel(TunableKernel):
    """A symmetric density K on [−radius, radius], for a continuous column.

    A kernel of your own sets `name` and `radius`, and defines `pdf`. All else is derived from
    those. Any annotated attribute becomes an option.

    Example:
        >>> class Tent(kcde.ConditionalKernel):
        ...     name, radius = "tent", 2.0
        ...     def pdf(self, u):
        ...         return (2 - u) / 4
        >>> round(Tent().sd, 3)
        0.816
    """

    radius: ClassVar[float]
    has_edge = True
    _node_step: ClassVar[float] = 1 / 8  # of `quadrature`, in standard deviations

    @abstractmethod
    def pdf(self, u: Floats) -> Floats:
        """K(u). It need only be right for 0 ≤ u ≤ radius."""

    def log_density(self, targets: Floats, observed: Floats, h: Floats | float) -> Floats:
        return self.log_at_square((targets - observed) ** 2, h) - np.log(h)

    def reach_from(self, h: float, nearest: Floats) -> Floats:
        return np.full(len(nearest), self.radius * h)

    def search_range(self, observed: Floats, floor: float) -> Floats:
        return sd_range(observed, floor) / self.sd

    def lattice_mass(self, step: float, h: Floats) -> Floats:
        mass = np.ones(len(h))
        for i in np.flatnonzero(h * self.radius < _FINE_LATTICE * step):
            steps = step * np.arange(1, self.radius * h[i] / step + 1)
            mass[i] = step / h[i] * (self.peak + 2 * self.at_square(steps**2, h[i]).sum())
        return mass

    def quadrature(
        self, observed: Floats, h: float, low: float = -np.inf, high: float = np.inf
    ) -> tuple[Floats, Floats]:
        """The midpoint rule between two bounds, on the steps that some value reaches."""
        reach, widest_step = self.quadrature_reach(h), h * self.sd * self._node_step
        low, high = max(low, observed.min() - reach), min(high, observed.max() + reach)
        step = (high - low) / max(np.ceil((high - low) / widest_step), _FEWEST_NODES)
        steps_reached = min(reach, high - low) / step
        spread = np.arange(-np.ceil(steps_reached), steps_reached + 2)
        places = np.unique(np.unique((observed - low) // step)[:, None] + spread)
        nodes = low + step * (places + 0.5)
        nodes = nodes[(nodes > low) & (nodes < high)]
        return nodes, np.full(len(nodes), step)

    def quadrature_reach(self, h: float) -> float:
        return min(self.radius, _REACH_SDS * self.sd) * h

    def relative_at_square(self, d2: Floats, h: float) -> Floats:
        """K(d/h) / K(0), in the precision of d²."""
        values = self.at_square(d2, float(h)).astype(d2.dtype, copy=False)
        values *= 1 / self.peak
        return values

    def at_square(self, d2: Floats, h: float | Floats) -> Floats:
        """K(d/h) from the squared distances d², which many bandwidths share. Broadcasts."""
        u = np.sqrt(d2) / h
        return np.where(u <= self.radius, self.pdf(np.minimum(u, self.radius)), 0.0)

    def log_at_square(self, d2: Floats, h: float | Floats) -> Floats:
        """log K(d/h)."""
        with np.errstate(divide="ignore"):
            return np.log(self.at_square(d2, h))

    def take_out_nearest(self, d2: Floats) -> Floats:
        """Lower each row of d² in place, if that only changes the row's kernels by one factor.

        Gives what was taken off each row. It keeps the kernels of a far row from underflowing.
        """
        return np.zeros(len(d2))

    def convolved_at_square(self, d2: Floats, h: float | Floats) -> Floats:
        """(K∗K)(d/h), where K∗K(u) = ∫ K(t) K(u − t) dt."""
        return _look_up(_convolution(self), np.sqrt(d2) * (0.5 / (self.radius * h)))

    def cdf(self, u: Floats) -> Floats:
        """The integral of K up to u."""
        return 0.5 + np.copysign(_look_up(_half_cdf(self), np.abs(u) / self.radius), u)

    def first_moment(self, u: Floats) -> Floats:
        """The integral of t K(t) up to u."""
        t, heights, step = _midpoint_values(self)
        beyond = np.append(np.cumsum((t * heights)[::-1])[::-1], 0) * step
        return -_look_up(beyond, np.abs(u) / self.radius)

    @property
    def peak(self) -> float:
        """K(0)."""
        return _peak(self)

    @property
    def jumps(self) -> bool:
        """Whether K is discontinuous at its edge."""
        return bool(self.pdf(np.array([self.radius]))[0] > 1e-9)

    @property
    def sd(self) -> float:
        """σ_K, the square root of ∫ u² K."""
        return math.sqrt(_integrals(self)[1])

    @property
    def roughness(self) -> float:
        """R(K) = ∫ K²."""
        return _integrals(self)[2]

    def verify(self) -> None:
        """Raise InputError unless K is a density."""
        if not 0 < getattr(self, "radius", 0) < math.inf:
            raise InputError(f"kernel {self.name!r} needs a finite `radius`, where it ends")
        mass = _integrals(self)[0]
        if not abs(mass - 1) < 1e-3:
            raise InputError(f"kernel {self.name!r} integrates to {mass:.4g}, not to 1")
        if self.pdf(np.linspace(0, self.radius, 1001)).min() < -1e-12:
            raise InputError(f"kernel {self.name!r} takes negative values")


def _look_up(table: Floats, fraction: Floats) -> Floats:
    """Interpolate a table on [0, 1], constant beyond. Several times faster than np.interp."""
    position = fraction.clip(0.0, 1.0) * _KNOTS
    knot = position.astype(np.intp)
    table = table.astype(position.dtype, copy=False)
    position -= np.floor(position)
    below = table.take(knot, mode="clip")
    position *= table[1:].take(knot, mode="clip") - below
    return np.asarray(position + below)


@cache
def _midpoint_values(kernel: ConditionalKernel) -> tuple[Floats, Floats, float]:
    step = kernel.radius / _KNOTS
    u = (np.arange(_KNOTS) + 0.5) * step
    return u, kernel.at_square(u * u, 1.0), step


@cache
def _peak(kernel: ConditionalKernel) -> float:
    return float(kernel.at_square(np.zeros(1), 1.0)[0])


@cache
def _integrals(kernel: ConditionalKernel) -> tuple[float, float, float]:
    """∫ K, ∫ u² K and ∫ K²."""
    u, k, step = _midpoint_values(kernel)
    return 2 * step * float(k.sum()), 2 * step * float(k @ (u * u)), 2 * step * float(k @ k)


@cache
def _half_cdf(kernel: ConditionalKernel) -> Floats:
    """∫₀ᵘ K on [0, radius]."""
    cumulated = np.concatenate([[0.0], np.cumsum(_midpoint_values(kernel)[1])])
    return np.asarray(cumulated / (2 * cumulated[-1]))


@cache
def _convolution(kernel: ConditionalKernel) -> Floats:
    """K∗K on [0, 2 radius], by the midpoint rule."""
    _, half, step = _midpoint_values(kernel)
    spectrum = np.fft.rfft(np.concatenate([half[::-1], half]), 4 * _KNOTS)
    lags = np.fft.irfft(np.abs(spectrum) ** 2)[: 2 * _KNOTS : 2]
    return np.append(np.maximum(lags, 0) * step, 0.0)


class Gaussian(ConditionalKernel):
    """The standard normal density; variance 1."""

    name = "gaussian"
    radius = 8.5  # beyond this, K is below a rounding error of K(0)
    has_edge = False
    _node_step = 0.7  # with no kinks, this gives eight digits

    def pdf(self, u: Floats) -> Floats:
        return self.at_square(u * u, 1.0)

    def reach_from(self, h: float, nearest: Floats) -> Floats:
        return np.hypot(self.radius * h, nearest)

    def take_out_nearest(self, d2: Floats) -> Floats:
        nearest = np.nan_to_num(d2.min(axis=1), posinf=0)
        d2 -= nearest[:, None]
        return np.asarray(nearest)

    def log_at_square(self, d2: Floats, h: float | Floats) -> Floats:
        exponent = d2 * (-0.5 / (h * h))
        exponent -= 0.5 * math.log(2 * math.pi)
        return exponent

    def at_square(self, d2: Floats, h: float | Floats) -> Floats:
        # The floor keeps products of two values clear of subnormal numbers, which are slow.
        exponent = self.log_at_square(d2, h)
        return np.exp(exponent.clip(-340.0, 0.0, out=exponent), out=exponent)

    def convolved_at_square(self, d2: Floats, h: float | Floats) -> Floats:
        return self.at_square(d2, h * math.sqrt(2)) / math.sqrt(2)

    def cdf(self, u: Floats) -> Floats:
        from scipy.special import ndtr

        return np.asarray(ndtr(u))


class _Power(ConditionalKernel):
    """K(u) ∝ (1 − u²/radius²)^power."""

    power: ClassVar[int]

    def pdf(self, u: Floats) -> Floats:
        return self.at_square(u * u, 1.0)

    def at_square(self, d2: Floats, h: float | Floats) -> Floats:
        edge = (self.radius * h) ** 2
        peak = math.gamma(self.power + 1.5) / math.factorial(self.power)
        peak /= math.sqrt(math.pi) * self.radius
        if self.power == 0:
            return np.asarray((d2 <= edge) * peak)
        values = edge - d2
        values.clip(0.0, np.inf, out=values)  # twice as fast as np.maximum
        values *= peak ** (1 / self.power) / edge
        return values if self.power == 1 else math.prod([values] * (self.power - 1), start=values)


class Epanechnikov(_Power):
    """3/(4√5) (1 − u²/5) on |u| ≤ √5; variance 1."""

    name = "epanechnikov"
    radius = math.sqrt(5)
    power = 1


class Uniform(_Power):
    """1/2 on |u| ≤ 1."""

    name = "uniform"
    radius = 1.0
    power = 0


class Box(_Power):
    """1/(2√3) on |u| ≤ √3; variance 1."""

    name = "box"
    radius = math.sqrt(3)
    power = 0


class Biweight(_Power):
    """15/16 (1 − u²)² on |u| ≤ 1."""

    name = "biweight"
    radius = 1.0
    power = 2


class Triweight(_Power):
    """35/32 (1 − u²)³ on |u| ≤ 1."""

    name = "triweight"
    radius = 1.0
    power = 3


class Triangular(ConditionalKernel):
    """1 − |u| on |u| ≤ 1."""

    name = "triangular"
    radius = 1.0

    def pdf(self, u: Floats) -> Floats:
        return np.asarray(np.maximum(1 - np.abs(u), 0.0))


class Cosine(ConditionalKernel):
    """π/4 cos(πu/2) on |u| ≤ 1."""

    name = "cosine"
    radius = 1.0

    def pdf(self, u: Floats) -> Floats:
        # As a sine, so that it is exactly zero at the edge.
        return np.asarray(np.pi / 4 * np.sin(np.pi / 2 * np.maximum(1 - np.abs(u), 0.0)))


TABLE_1_1 = (Gaussian, Epanechnikov, Uniform, Box, Triangular, Cosine, Biweight, Triweight)
