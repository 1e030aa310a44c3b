"""The mean integrated squared error for large n, and the bandwidths that minimise it.

It is c₁/(nab) + c₃a⁴ + c₄b⁴ + c₅a²b², the thesis's (1.12): a variance, and three terms of squared
bias. The constants (1.13) are integrals of the true density's derivatives.
"""

import math
from dataclasses import dataclass

from kcde_cli.kernels.continuous import ConditionalKernel


@dataclass(frozen=True)
class Amise:
    """The constants for a kernel of variance 1, with c₁ = R(K)² × `length`, the range of x."""

    length: float
    c3: float
    c4: float
    c5: float

    def optimum(self, kernel: ConditionalKernel, n: float, common: bool) -> tuple[float, float]:
        """The best (a, b) for n rows, as in the thesis's section 1.3.1.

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
        for _ in range(30):  # a fixed point: the best b at the a that covers all x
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
