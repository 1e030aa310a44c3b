"""The reference rules of section 1.3.2: the asymptotic optimum of a fitted normal linear model."""

from abc import abstractmethod

import numpy as np
from pydantic import Field

from kcde_cli.arrays import Floats
from kcde_cli.conditional.asymptotics import Amise, normal_reference, uniform_reference
from kcde_cli.conditional.atoms import apart_from_atoms
from kcde_cli.conditional.selectors.base import Common, ConditionalSelector
from kcde_cli.conditional.several.reference import normal_reference_bandwidths
from kcde_cli.data.sample import Sample
from kcde_cli.errors import InputError
from kcde_cli.kernels.continuous import ConditionalKernel
from kcde_cli.kernels.response import kernel_for
from kcde_cli.selection import Selection


class _Rule(ConditionalSelector):
    handles_atoms = True
    common: Common = False

    @abstractmethod
    def _reference(self, x: Floats, y: Floats, weights: Floats) -> tuple[Amise, str]:
        """The constants, and the model in words. The weights have a mean of 1."""

    def select(
        self, data: Sample, kernel: ConditionalKernel, rng: np.random.Generator
    ) -> Selection:
        # A rule gives b as a width.
        if kernel_for(data.y, data.variables[-1], kernel).width_power != 1:
            raise InputError(
                "a reference rule is for a continuous y; use auto, lscv, mlcv or bayes"
            )
        data = apart_from_atoms(data)[0].evened()
        if not data.one_number:  # which only the normal rule takes
            method = "the reference rule for a normal linear model"
            return Selection.conditional(normal_reference_bandwidths(data, kernel), method)
        # In units of their spread, so that high powers neither overflow nor vanish.
        units, weights = data.sds()[[-1 if self.common else 0, -1]], data.weights
        x, y = ((data.values - np.average(data.values, axis=0, weights=weights)) / units).T
        amise, model = self._reference(x, y, weights)
        floors = data.leave_out.floors / kernel.sd
        optimum = units * amise.optimum(kernel, data.effective_size, self.common)
        bandwidth = np.maximum(optimum, floors[1] if self.common else floors)
        method = f"the reference rule for {model}" + " with a = b" * self.common
        return Selection.conditional(bandwidth, method)


class RuleNormal(_Rule):
    """Reference rule for a normal x, and a normal y with linear mean.

    Args:
        common: use one bandwidth for both directions, a = b.
        y_kernel: as for `ConditionalSelector`.
        k: the error is integrated over x within k standard deviations of its mean. It plays no
            part with several x.

    Example:
        >>> x, noise = np.random.default_rng(1).normal(size=(2, 50))
        >>> np.round(kcde.fit_conditional(x, x + noise, selector=kcde.RuleNormal()).bandwidth, 1)
        array([0.4, 0.5])
    """

    name = "rule-normal"
    k: float = Field(default=3.0, gt=0, le=8, description="x is cut at its mean ± k sd")

    def _reference(self, x: Floats, y: Floats, weights: Floats) -> tuple[Amise, str]:
        sd = float(np.sqrt(weights @ x**2 / (len(x) - 1)))
        return normal_reference(*_line(x, y, weights), sd, self.k), "a normal x"


class RuleUniform(_Rule):
    """Reference rule for a uniform x, and a normal y with linear mean.

    Args:
        common: use one bandwidth for both directions, a = b.
        y_kernel: as for `ConditionalSelector`.
        linear_sd: let the standard deviation of y be a straight line in x, and not a constant.

    Example:
        >>> x, y = np.random.default_rng(1).random(size=(2, 50))
        >>> kcde.fit_conditional(x, y, selector=kcde.RuleUniform(linear_sd=True)).selection.method
        'the reference rule for a uniform x and a linear sd'
    """

    name = "rule-uniform"
    needs_one_number = True
    linear_sd: bool = Field(default=False, description="let the sd of y be p + qx, with q ≠ 0")

    def _reference(self, x: Floats, y: Floats, weights: Floats) -> tuple[Amise, str]:
        (slope, sd), length = _line(x, y, weights), float(np.ptp(x))
        if self.linear_sd:
            return uniform_reference(
                *_widening_line(x, y, weights, sd), length
            ), "a uniform x and a linear sd"
        return uniform_reference(slope, sd, sd, length), "a uniform x"


def _line(x: Floats, y: Floats, weights: Floats) -> tuple[float, float]:
    """The least-squares slope and residual standard deviation of centred data."""
    slope = float(weights @ (x * y) / (weights @ x**2))
    sd = float(np.sqrt(weights @ (y - slope * x) ** 2 / (len(x) - 2)))
    if sd < 1e-12:
        raise InputError("y is exactly linear in x, so a reference rule has no spread to go by")
    return slope, sd


def _widening_line(x: Floats, y: Floats, weights: Floats, sd: float) -> tuple[float, float, float]:
    """The slope, and the sd at each end of x, by maximum likelihood in (1.14)."""
    position = (x - x.min()) / np.ptp(x)
    design, ends = np.column_stack([1 - position, position]), np.array([sd, sd])
    for _ in range(100):  # Fisher scoring, damped
        spread = design @ ends
        weighted = design.T * weights / spread**2
        solve = np.linalg.pinv(weighted @ design)
        mean = solve @ (weighted @ y)
        scored = solve @ (weighted @ ((y - design @ mean) ** 2 / spread + spread)) / 2
        # The likelihood is unbounded as the sd vanishes at the first or last row.
        previous, ends = ends, (ends + np.maximum(scored, sd / 10)) / 2
        if np.abs(ends - previous).max() < 1e-9 * sd:
            break
    return float((mean[1] - mean[0]) / np.ptp(x)), float(ends[0]), float(ends[1])
