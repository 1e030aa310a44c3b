"""Kernels for an x column of categories. They are R np's defaults, so its bandwidths compare."""

from abc import abstractmethod

import numpy as np

from kcde_cli.arrays import Floats
from kcde_cli.data.variable import Variable
from kcde_cli.kernels.base import TunableKernel

_LEAST_RATIO = 1e-10  # stands for 0, whose logarithm cannot be followed downhill


class LevelKernel(TunableKernel):
    """A row's weight falls by one ratio for each step between its level and the target's."""

    levels: int

    width_power = 2  # h is a weight that moves to other levels, and so acts as a variance

    @property
    @abstractmethod
    def greatest(self) -> float:
        """The bandwidth at which all levels weigh the same."""

    @abstractmethod
    def steps(self, targets: Floats, observed: Floats) -> Floats:
        """The distance between two levels. The arguments broadcast."""

    @abstractmethod
    def ratio(self, h: Floats | float) -> Floats:
        """That of the weights one step apart."""

    @abstractmethod
    def ratio_slope(self, h: float) -> float:
        """∂ log ratio / ∂ log h."""

    @abstractmethod
    def at_ratio(self, ratio: float) -> float:
        """The bandwidth that has this ratio."""

    def precision(self, h: Floats | float) -> Floats:
        """What each step takes off the log of a weight. It stays finite at h = 0."""
        return np.asarray(-np.log(self.ratio(h) + 1e-300))

    def log_density(self, targets: Floats, observed: Floats, h: Floats | float) -> Floats:
        """Up to a term that the levels do not change, and that the estimator cancels."""
        return np.asarray(-self.steps(targets, observed) * self.precision(h))

    def search_range(self, observed: Floats, floor: float) -> Floats:
        return np.asarray(self.greatest * np.array([_LEAST_RATIO, 0.01, 1, 1]))


class Unordered(LevelKernel):
    """DirDU: 1 − h for the same level, and h / (c − 1) for each of the others."""

    @property
    def greatest(self) -> float:
        return 1 - 1 / self.levels

    def steps(self, targets: Floats, observed: Floats) -> Floats:
        return np.asarray(targets != observed, dtype=observed.dtype)

    def ratio(self, h: Floats | float) -> Floats:
        return np.asarray(h / (self.levels - 1) / (1 - h))

    def ratio_slope(self, h: float) -> float:
        return 1 / (1 - h)

    def at_ratio(self, ratio: float) -> float:
        others = ratio * (self.levels - 1)
        return others / (1 + others)


class Ordered(LevelKernel):
    """h to the power of the difference in rank."""

    @property
    def greatest(self) -> float:
        return 1.0

    def steps(self, targets: Floats, observed: Floats) -> Floats:
        return np.asarray(np.abs(targets - observed))

    def ratio(self, h: Floats | float) -> Floats:
        return np.asarray(h)

    def ratio_slope(self, h: float) -> float:
        return 1.0

    def at_ratio(self, ratio: float) -> float:
        return ratio


def x_kernel(variable: Variable, kernel: TunableKernel) -> TunableKernel:
    """The kernel that a column's kind asks for, `kernel` being that of numbers and dates."""
    if variable.levels is None:
        return kernel
    kind = Ordered if variable.kind == "ordered" else Unordered
    return kind(levels=max(len(variable.levels), 2))
