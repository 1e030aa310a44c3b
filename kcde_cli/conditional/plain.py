"""The sources' estimator at given bandwidths, as a law, for each kind of kernel in y."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from kcde_cli.arrays import Floats, Mask, distinct_rows
from kcde_cli.conditional.estimator import Estimator
from kcde_cli.conditional.law import Law
from kcde_cli.data.sample import Sample
from kcde_cli.data.variable import Variable
from kcde_cli.errors import InputError
from kcde_cli.kernels.continuous import ConditionalKernel
from kcde_cli.kernels.response import OnValues, Reflected, kernel_for

_LEAST, _GREATEST = 1e-100, 1e100  # bandwidths whose squares a float holds with room to spare


def check_bandwidth(bandwidth: tuple[float, ...], y: Variable) -> None:
    """Raise InputError unless the estimator is defined at these bandwidths."""
    if not all(_LEAST < h < _GREATEST for h in bandwidth):
        shown = ", ".join(f"{h:g}" for h in bandwidth)
        raise InputError(f"bandwidths must be positive and finite, not ({shown})")
    if y.discrete and bandwidth[-1] >= 1:
        raise InputError(f"b must be under 1 for a count or a category, not {bandwidth[-1]:g}")


def plain_law(data: Sample, kernel: ConditionalKernel, bandwidth: tuple[float, ...]) -> Law:
    """The estimator (1.6), with the kernel in y that the last variable asks for."""
    in_y = kernel_for(data.y, data.variables[-1], kernel)
    check_bandwidth(bandwidth, data.variables[-1])
    for h, variable, values in zip(bandwidth, data.variables, data.values.T, strict=True):
        if h < 8 * np.spacing(np.median(np.abs(values))):
            raise InputError(f"a bandwidth of {h:g} is below the precision of {variable}")
    kernels, b = [kernel] * len(bandwidth), bandwidth[-1]
    estimator = Estimator(data.values, data.weights, kernels, np.array(bandwidth))
    if in_y is kernel:
        return Law(estimator)
    if isinstance(in_y, Reflected):
        return Law(ReflectedEstimator.of(estimator, in_y), bounds=(in_y.low, in_y.high))
    if not isinstance(in_y, OnValues):
        raise NotImplementedError(f"plain_law has no law for the kernel {type(in_y).__name__}")
    atoms, kind = np.array(in_y.values), data.variables[-1].kind
    masses = np.exp(in_y.log_density(atoms, np.unique(data.y)[:, None], b))
    bounds = (atoms[0], atoms[-1])
    return Law(None, kind, bounds, atoms, partial(_chances, estimator, masses))


def _chances(estimator: Estimator, masses: Floats, x: Floats) -> Floats:
    return np.asarray(estimator.level_shares(x) @ masses)


@dataclass(frozen=True)
class ReflectedEstimator:
    """A `law.Density`: the estimator of the rows and their mirror images, cut to the bounds."""

    plain: Estimator
    mirrored: Estimator
    kernel: Reflected

    @staticmethod
    def of(plain: Estimator, kernel: Reflected) -> "ReflectedEstimator":
        y, b = plain.rows[:, -1], plain.bandwidth[-1]
        images = np.transpose(kernel.images(y))
        rows = np.c_[plain.rows[:, :-1].repeat(images.shape[1], axis=0), images.ravel()]
        weights = (plain.weights / kernel.mass(y, b)).repeat(images.shape[1])
        mirrored = Estimator(np.asfortranarray(rows), weights, plain.kernels, plain.bandwidth)
        return ReflectedEstimator(plain, mirrored, kernel)

    @property
    def bounds(self) -> tuple[float, float]:
        return self.kernel.low, self.kernel.high

    def evaluate(self, y: Floats, x: Floats, with_cdf: bool) -> Floats:
        inside, (below, mass) = y.clip(*self.bounds), self._below_and_inside(x)
        density, cdf = self.mirrored.evaluate(inside, x, with_cdf)
        return np.asarray(np.array([density * (inside == y), cdf - below]) / mass)

    def log_density(self, y: Floats, x: Floats) -> Floats:
        logs = self.mirrored.log_density(y, x) - np.log(self._below_and_inside(x)[1])
        return np.where(y.clip(*self.bounds) == y, logs, -np.inf)

    def survival(self, y: Floats, x: Floats) -> Floats:
        ends = y.clip(*self.bounds), np.full(len(y), self.kernel.high)
        above, beyond = (self.mirrored.survival(end, x) for end in ends)
        return np.asarray((above - beyond) / self._below_and_inside(x)[1])

    def mean(self, x: Floats) -> Floats:
        return self.plain.averages(
            self.kernel.means(self.plain.rows[:, -1], self.plain.bandwidth[-1]), x
        )

    def guess(self, p: Floats, x: Floats) -> tuple[Floats, Floats]:
        return self.plain.guess(p, x)

    def reaches(self, x: Floats) -> Mask:
        return self.plain.reaches(x)

    def _below_and_inside(self, x: Floats) -> tuple[Floats, Floats]:
        distinct, back = distinct_rows(x)
        ends = (np.full(len(distinct), end) for end in self.bounds)
        low, high = (self.mirrored.evaluate(end, distinct, True)[1][back] for end in ends)
        return low, high - low
