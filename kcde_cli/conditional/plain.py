"""The sources' estimator at given bandwidths, as a law, for each kind of kernel in y."""

from dataclasses import dataclass, replace

import numpy as np

from kcde_cli.arrays import Floats, Mask, distinct_rows
from kcde_cli.conditional.bounded import BoundedRows
from kcde_cli.conditional.estimator import Estimator
from kcde_cli.conditional.law import Law
from kcde_cli.conditional.several.estimate import Mixture, ProductEstimator
from kcde_cli.data.sample import Sample
from kcde_cli.errors import InputError
from kcde_cli.kernels.base import TunableKernel
from kcde_cli.kernels.continuous import ConditionalKernel
from kcde_cli.kernels.levels import LevelKernel, x_kernel
from kcde_cli.kernels.placed import NARROWEST, Placed
from kcde_cli.kernels.response import OnValues, Reflected, kernel_for

_LEAST, _GREATEST = 1e-100, 1e100  # bandwidths whose squares a float holds with room to spare
_ROUNDED_UP = 1.001  # a category's greatest bandwidth may be typed as 0.667 for 2/3


def kernels_of(data: Sample, kernel: ConditionalKernel) -> list[TunableKernel]:
    """The kernel of each column, given that of numbers."""
    in_x = [x_kernel(variable, kernel) for variable in data.variables[:-1]]
    return [*in_x, kernel_for(data.y, data.variables[-1], kernel)]


def check_bandwidth(bandwidth: tuple[float, ...], data: Sample, kernel: ConditionalKernel) -> None:
    """Raise InputError unless the estimator is defined at these bandwidths."""
    shown, y = ", ".join(f"{h:g}" for h in bandwidth), data.variables[-1]
    if len(bandwidth) != len(data.variables):
        wanted = "two numbers (a, b)"
        if len(data.variables) > 2:
            wanted = f"{len(data.variables)} numbers, one for each x column and then b"
        raise InputError(f"bandwidth must be {wanted}, not ({shown})")
    columns = zip(bandwidth, data.variables, kernels_of(data, kernel), strict=True)
    for h, variable, one in columns:
        if not isinstance(one, LevelKernel):
            if not _LEAST < h < _GREATEST:
                raise InputError(f"bandwidths must be positive and finite, not ({shown})")
        elif not 0 <= h <= one.greatest * _ROUNDED_UP:
            raise InputError(
                f"the bandwidth of {variable} must be from 0 to {one.greatest:.4g}, at which all "
                f"its levels weigh the same, not {h:g}"
            )
    if y.discrete and bandwidth[-1] >= 1:
        raise InputError(f"b must be under 1 for a count or a category, not {bandwidth[-1]:g}")


def plain_law(data: Sample, kernel: ConditionalKernel, bandwidth: tuple[float, ...]) -> Law:
    """The estimator (1.6), with the kernel in y that the last variable asks for."""
    check_bandwidth(bandwidth, data, kernel)
    for width, variable, values in zip(bandwidth, data.variables, data.values.T, strict=True):
        if width < 8 * np.spacing(np.median(np.abs(values))) and not variable.levels:
            raise InputError(f"a bandwidth of {width:g} is below the precision of {variable}")
    (*in_x, in_y), h = kernels_of(data, kernel), np.array(bandwidth)
    if isinstance(in_y, Placed):
        if h[-1] * kernel.sd < NARROWEST * abs(in_y.unit):
            raise InputError(f"b = {h[-1]:g} is below the precision of this kernel in y")
        in_y.masses(np.array(in_y.extremes), h[-1])  # which refuses a faulty kernel
        rows = BoundedRows(_product_estimator(data, (*in_x, kernel), h), in_y)
        return Law(rows, bounds=rows.bounds)
    estimator: Estimator | ProductEstimator
    if data.one_number:
        estimator = Estimator(data.values, data.weights, kernel, h)
    else:
        estimator = _product_estimator(data, (*in_x, kernel), h)
    if in_y is kernel:
        return Law(estimator)
    if isinstance(in_y, Reflected):
        bounds = (in_y.low, in_y.high)
        if isinstance(estimator, ProductEstimator):
            return Law(ReflectedRows(estimator, in_y), bounds=bounds)
        return Law(ReflectedEstimator.of(estimator, in_y), bounds=bounds)
    assert isinstance(in_y, OnValues)
    atoms, kind = np.array(in_y.values), data.variables[-1].kind
    masses = np.exp(in_y.log_density(atoms, np.unique(data.y)[:, None], h[-1]))
    return Law(None, kind, (atoms[0], atoms[-1]), atoms, KernelChances(estimator, masses))


def _product_estimator(
    data: Sample, kernels: tuple[TunableKernel, ...], h: Floats
) -> ProductEstimator:
    by_y = data.subset(np.argsort(data.y, kind="stable"))
    return ProductEstimator(by_y.values, by_y.weights, kernels, h)


@dataclass(frozen=True, eq=False)
class KernelChances:
    """The probabilities of a discrete y. `masses` has the kernel of each value that was seen."""

    estimator: Estimator | ProductEstimator
    masses: Floats

    def __call__(self, x: Floats) -> Floats:
        return np.asarray(self.estimator.level_shares(x) @ self.masses)


@dataclass(frozen=True, eq=False)
class ReflectedRows:
    """A `law.RowwiseDensity` that gives a `ReflectedEstimator` at each batch of rows."""

    plain: ProductEstimator
    kernel: Reflected

    @property
    def bounds(self) -> tuple[float, float]:
        return self.kernel.low, self.kernel.high

    @property
    def batch_rows(self) -> int:
        return self.plain.batch_rows

    def given(self, x: Floats) -> "ReflectedEstimator":
        plain = self.plain.given(x)
        images = np.concatenate(self.kernel.images(plain.centres))
        order, mass = np.argsort(images), self.kernel.mass(plain.centres, plain.b)
        shares = (plain.shares / mass).take(order % len(mass), axis=1)
        shares /= shares.sum(axis=1, keepdims=True)
        mirrored = replace(plain, shares=shares, centres=images[order])
        return ReflectedEstimator(plain, mirrored, self.kernel)

    def reaches(self, x: Floats) -> Mask:
        return self.plain.reaches(x)


@dataclass(frozen=True)
class ReflectedEstimator:
    """A `law.Density`: the estimator of the rows and their mirror images, cut to the bounds."""

    plain: Estimator | Mixture
    mirrored: Estimator | Mixture
    kernel: Reflected

    @staticmethod
    def of(plain: Estimator, kernel: Reflected) -> "ReflectedEstimator":
        y, b = plain.centres, plain.b
        images = np.transpose(kernel.images(y))
        rows = np.c_[plain.rows[:, :-1].repeat(images.shape[1], axis=0), images.ravel()]
        weights = (plain.weights / kernel.mass(y, b)).repeat(images.shape[1])
        mirrored = Estimator(np.asfortranarray(rows), weights, plain.kernel, plain.bandwidth)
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
        return self.plain.averages(self.kernel.means(self.plain.centres, self.plain.b), x)

    def guess(self, p: Floats, x: Floats) -> tuple[Floats, Floats]:
        return self.plain.guess(p, x)

    def reaches(self, x: Floats) -> Mask:
        return self.plain.reaches(x)

    def _below_and_inside(self, x: Floats) -> tuple[Floats, Floats]:
        distinct, back = distinct_rows(x)
        ends = (np.full(len(distinct), end) for end in self.bounds)
        low, high = (self.mirrored.evaluate(end, distinct, True)[1][back] for end in ends)
        return low, high - low
