"""The reference rules of section 1.3.2: the asymptotic optimum of a fitted normal linear model."""

from abc import abstractmethod

import numpy as np
from pydantic import Field

from kcde_cli.arrays import Floats
from kcde_cli.conditional.asymptotics import Amise, normal_reference, uniform_reference
from kcde_cli.conditional.atoms import apart_from_atoms
from kcde_cli.conditional.selectors.base import Common, ConditionalSelector
from kcde_cli.data.sample import Sample
from kcde_cli.errors import InputError
from kcde_cli.kernels.continuous import ConditionalKernel
from kcde_cli.kernels.response import kernel_for
from kcde_cli.selection import Selection


class _Rule(ConditionalSelector):
    handles_atoms = True
    common: Common = False

    @abstractmethod
    def _reference(self, x: Floats, y: Floats) -> tuple[Amise, str]:
        """The constants, and the model in words."""

    def select(
        self, data: Sample, kernel: ConditionalKernel, rng: np.random.Generator
    ) -> Selection:
        # A rule gives b as a width.
        if kernel_for(data.y, data.variables[-1], kernel).width_power != 1:
            raise InputError(
                "a reference rule is for a continuous y; use auto, lscv, mlcv or bayes"
            )
        data = apart_from_atoms(data)[0]
        # In units of their spread, so that high powers neither overflow nor vanish.
        units = np.array([data.y.std() if self.common else data.x.std(), data.y.std()])
        x, y = (data.x - data.x.mean()) / units[0], (data.y - data.y.mean()) / units[1]
        amise, model = self._reference(x, y)
        floors = data.leave_out.floors / kernel.sd
        optimum = units * amise.optimum(kernel, data.effective_size, self.common)
        bandwidth = np.maximum(optimum, floors[1] if self.common else floors)
        method = f"the reference rule for {model}" + " with a = b" * self.common
        return Selection.conditional(bandwidth, method)


class RuleNormal(_Rule):
    """Reference rule for a normal x, and a normal y with linear mean.

    Args:
        common: use one bandwidth for both directions, a = b.
        k: the error is integrated over x within k standard deviations of its mean.

    Example:
        >>> x, noise = np.random.default_rng(1).normal(size=(2, 50))
        >>> np.round(kcde.fit_conditional(x, x + noise, selector=kcde.RuleNormal()).bandwidth, 1)
        array([0.4, 0.5])
    """

    name = "rule-normal"
    k: float = Field(default=3.0, gt=0, le=8, description="x is cut at its mean ± k sd")

    def _reference(self, x: Floats, y: Floats) -> tuple[Amise, str]:
        return normal_reference(*_line(x, y), float(x.std(ddof=1)), self.k), "a normal x"


class RuleUniform(_Rule):
    """Reference rule for a uniform x, and a normal y with linear mean.

    Args:
        common: use one bandwidth for both directions, a = b.
        linear_sd: let the standard deviation of y be a straight line in x, and not a constant.

    Example:
        >>> x, y = np.random.default_rng(1).random(size=(2, 50))
        >>> kcde.fit_conditional(x, y, selector=kcde.RuleUniform(linear_sd=True)).selection.method
        'the reference rule for a uniform x and a linear sd'
    """

    name = "rule-uniform"
    linear_sd: bool = Field(default=False, description="let the sd of y be p + qx, with q ≠ 0")

    def _reference(self, x: Floats, y: Floats) -> tuple[Amise, str]:
        (slope, sd), length = _line(x, y), float(np.ptp(x))
        if self.linear_sd:
            return uniform_reference(
                *_widening_line(x, y, sd), length
            ), "a uniform x and a linear sd"
        return uniform_reference(slope, sd, sd, length), "a uniform x"


def _line(x: Floats, y: Floats) -> tuple[float, float]:
    """The least-squares slope and residual standard deviation of centred data."""
    slope = float(x @ y / (x @ x))
    sd = float(np.sqrt(np.square(y - slope * x).sum() / (len(x) - 2)))
    if sd < 1e-12:
        raise InputError("y is exactly linear in x, so a reference rule has no spread to go by")
    return slope, sd


def _widening_line(x: Floats, y: Floats, sd: float) -> tuple[float, float, float]:
    """The slope, and the sd at each end of x, by maximum likelihood in (1.14)."""
    position = (x - x.min()) / np.ptp(x)
    design, ends = np.column_stack([1 - position, position]), np.array([sd, sd])
    for _ in range(100):  # Fisher scoring, damped
        spread = design @ ends
        weighted = design.T / spread**2
        solve = np.linalg.pinv(weighted @ design)
        mean = solve @ (weighted @ y)
        scored = solve @ (weighted @ ((y - design @ mean) ** 2 / spread + spread)) / 2
        # The likelihood is unbounded as the sd vanishes at the first or last row.
        previous, ends = ends, (ends + np.maximum(scored, sd / 10)) / 2
        if np.abs(ends - previous).max() < 1e-9 * sd:
            break
    return float((mean[1] - mean[0]) / np.ptp(x)), float(ends[0]), float(ends[1])
