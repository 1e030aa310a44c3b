"""The asymptotic loss (1.12), c₁/(nab) + c₃a⁴ + c₄b⁴ + c₅a²b², and its constants (1.13)."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from kcde_cli.conditional.kernels import ConditionalKernel
from kcde_cli.conditional.models import ConditionalModel


@dataclass(frozen=True)
class Amise:
    """The constants for a kernel of variance 1, with c₁ = R(K)² × `length`, the range of x."""

    length: float
    c3: float
    c4: float
    c5: float

    def optimum(self, kernel: ConditionalKernel, n: int, common: bool) -> tuple[float, float]:
        """a* and b* of section 1.3.1.

        As y ceases to depend on x, a* grows without bound and b* goes to zero, as if the variance
        went on falling. It stops once the kernel covers all x, so b is chosen for that a.
        """
        c1 = (kernel.roughness * self.length * kernel.roughness) / kernel.sd**4
        if common:
            h = (c1 / (2 * n * (self.c3 + self.c4 + self.c5))) ** (1 / 6)
            return h, h
        covering, ratio = kernel.roughness * self.length, (self.c3 / self.c4) ** 0.25  # b*/a*
        bias = 4 * self.c4 * ratio**5 + 2 * self.c5 * ratio**3
        a = (c1 / (n * bias)) ** (1 / 6) if bias > 0 else math.inf
        if a <= covering:
            return a, a * ratio
        b = (c1 / (4 * n * covering * self.c4)) ** 0.2
        for _ in range(30):
            b = (
                c1 / (n * covering * (4 * self.c4 + 2 * max(self.c5, 0) * (covering / b) ** 2))
            ) ** 0.2
        return min(a, 10 * covering), b


def uniform_reference(v: float, sd_low: float, sd_high: float, length: float) -> Amise:
    """For x uniform, and y normal with slope v and a standard deviation linear between its ends."""
    q = (sd_high - sd_low) / length
    # The mean of sd⁻⁵ over the range, in a form that holds at q = 0 too.
    j = (sd_low + sd_high) * (sd_low**2 + sd_high**2) / (4 * (sd_low * sd_high) ** 4)
    factor = 3 * j / (32 * math.sqrt(math.pi))
    c3 = factor * (4 * v**4 + 28 * q**2 * v**2 + 19 * q**4) / 4
    return Amise(length, c3, factor, factor * (2 * v**2 - 3 * q**2))


def normal_reference(v: float, p: float, sigma: float, k: float) -> Amise:
    """For x normal with sd σ, on its mean ± kσ, and y normal with slope v and sd p."""
    mass = math.erf(k / math.sqrt(2))
    moment = mass - k * math.sqrt(2 / math.pi) * math.exp(-k * k / 2)
    factor = 1 / (32 * p**5 * math.sqrt(math.pi))
    c3 = factor * v**2 * (3 * v**2 * mass + 8 * moment * (p / sigma) ** 2)
    return Amise(2 * k * sigma, c3, 3 * factor * mass, 6 * factor * v**2 * mass)


@lru_cache(maxsize=64)
def of_model(model: ConditionalModel, k: float) -> Amise:
    """(1.13) by quadrature, with derivatives by central differences."""
    low, high = model.x_range(k)
    nodes, weights = np.polynomial.legendre.leggauss(100)
    x, dx = (low + (high - low) * (nodes + 1) / 2)[:, None], (high - low) * 5e-5
    first, last, _ = model.y_grid
    y, dy = np.linspace(2 * first - last, 2 * last - first, 9001, retstep=True)
    before, f, after = (model.pdf(y[None, :], x + step) + 0 * x for step in (-dx, 0, dx))
    marginal = model.x_pdf(x)
    score = (model.x_pdf(x + dx) - model.x_pdf(x - dx)) / (2 * dx * marginal)
    in_x = (score * (after - before) / dx + (after - 2 * f + before) / dx**2)[:, 1:-1]
    in_y = np.diff(f, 2) / dy**2
    measure = weights * marginal[:, 0] * (high - low) / 2 * dy
    c3, c4, c5 = (measure @ g.sum(axis=1) for g in (in_x**2 / 4, in_y**2 / 4, in_x * in_y / 2))
    return Amise(high - low, float(c3), float(c4), float(c5))
