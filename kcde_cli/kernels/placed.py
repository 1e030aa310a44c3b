"""A `BoundedKernel` in the units of one sample's y, with the quadrature that all else rests on."""

from collections.abc import Iterator

import numpy as np

from kcde_cli.arrays import Floats
from kcde_cli.errors import InputError
from kcde_cli.kernels.base import ResponseKernel
from kcde_cli.kernels.continuous import ConditionalKernel, Gaussian
from kcde_cli.kernels.for_y import BoundedKernel, SmoothedY
from kcde_cli.numerics.bands import band
from kcde_cli.numerics.panels import gauss_rule

NARROWEST = 1e-5  # times the mean distance from the bound: a narrower kernel would lose its digits
_REACH, _PANEL = 8, 4  # in widths: where a kernel ends, and a panel for a product of two kernels
_TOWARDS_BOUND = 4.0 ** -np.arange(1, 4)  # the panel at a bound is cut at these shares of it
_DISTANCES = np.geomspace(1e-14, 1e14, 1200)  # from a bound, at which the width is tabulated
_LOG_FLOOR = -300.0  # in a criterion, as for the Gaussian kernel: a far row's loss stays finite
_BLOCK_PAIRS, _BLOCK_ROWS = 2**17, 1024


class Placed(ResponseKernel):
    """Its bandwidth means what that of `base` does: times base.sd, it is the sd at y's mean."""

    shape: BoundedKernel
    base: ConditionalKernel
    low: float
    high: float
    origin: float  # the bound from which the shape measures y
    unit: float  # from there to the mean of y; negative from an upper bound
    extremes: tuple[float, float]

    model_config = ResponseKernel.model_config | {"allow_inf_nan": True}

    @staticmethod
    def of(y: SmoothedY, base: ConditionalKernel) -> "Placed":
        """A kernel of two bounds starts from the one that is nearer to the mean."""
        low, high = y.bounds or y.kernel.bounds
        has_two = np.isfinite(y.kernel.bounds).all()
        origin = high if np.isinf(low) or (has_two and high - y.mean < y.mean - low) else low
        place = {"low": low, "high": high, "origin": origin, "unit": y.mean - origin}
        return Placed(shape=y.kernel, base=base, extremes=y.extremes, **place)

    def log_density(self, targets: Floats, observed: Floats, h: Floats | float) -> Floats:
        return np.maximum(self.unfloored(targets, observed, h), _LOG_FLOOR - np.log(h))

    def unfloored(self, targets: Floats, observed: Floats, h: Floats | float) -> Floats:
        """The log-density however small it is. The targets lie within the bounds."""
        y, at = self._scaled(targets), self._scaled(observed)
        logs = self.shape.log_pdf(y, at, self._b(h), self._top)
        return np.asarray(logs - np.log(abs(self.unit)))

    def masses(self, observed: Floats, h: float) -> Floats:
        values, back = np.unique(observed, return_inverse=True)
        nodes, weights = self.quadrature(values, h)
        blocks = self.blocks(nodes, values, h)
        found = np.concatenate([kernels @ weights[near] for _, near, kernels in blocks])
        if not (np.isfinite(found) & (found > 0)).all():
            raise InputError(
                f"the y kernel {type(self.shape).__name__} must give each row a positive, finite "
                f"mass, and does not for y = {values[~(np.isfinite(found) & (found > 0))][0]:g}"
            )
        return np.asarray(found[back])

    def blocks(
        self, nodes: Floats, values: Floats, h: float
    ) -> Iterator[tuple[slice, slice, Floats]]:
        """For runs of sorted values: the run, the sorted nodes in reach, and its kernels there."""
        ruler = self._ruler(h)
        places = np.interp(values, *ruler), np.interp(nodes, *ruler)
        for rows, near in band(*places, _REACH, _BLOCK_PAIRS, _BLOCK_ROWS):
            yield rows, near, np.exp(self.log_density(nodes[near], values[rows, None], h))

    def edges(self, observed: Floats, h: float, panel: float) -> Floats:
        """The ends of panels of about so many widths. One panel spans each gap in the values."""
        y, widths = self._ruler(h)
        reached = np.unique(np.interp(observed, y, widths) // panel)
        places = np.unique(reached[:, None] + np.arange(-_REACH // panel, _REACH / panel + 2))
        edges = np.unique(np.interp(places * panel, widths, y))
        # Kernels near a bound can fall much faster than their width says.
        ends = [(edges[0], edges[1], self.low), (edges[-1], edges[-2], self.high)]
        cuts = [end + (inner - end) * _TOWARDS_BOUND for end, inner, bound in ends if end == bound]
        return np.unique(np.concatenate([edges, *cuts]))

    def quadrature(self, observed: Floats, h: float) -> tuple[Floats, Floats]:
        return gauss_rule(self.edges(observed, h, _PANEL))

    def quadrature_reach(self, h: float) -> float:
        y, widths = self._ruler(h)
        values = np.linspace(*self.extremes, 9)
        ends = np.interp(np.add.outer([-_REACH, _REACH], np.interp(values, y, widths)), widths, y)
        return float(np.abs(ends - values).max())

    def widening(self, y: float, h: float) -> float:
        """The kernel's width at y, over that of `base`."""
        b = float(self._b(h))
        return float(self.shape.width(self._scaled(np.array(y)), b, self._top) / b)

    def search_range(self, observed: Floats, floor: float) -> Floats:
        return self.base.search_range(observed, max(floor, 2 * NARROWEST * abs(self.unit)))

    def lattice_mass(self, step: float, h: Floats) -> Floats:
        return Gaussian().lattice_mass(step, h * self.base.sd)

    @property
    def _top(self) -> float:
        return (self.high - self.low) / abs(self.unit)

    def _b(self, h: Floats | float) -> Floats | float:
        return h * self.base.sd / abs(self.unit)

    def _scaled(self, y: Floats) -> Floats:
        return np.asarray((y - self.origin) / self.unit).clip(0, self._top)

    def _ruler(self, h: float) -> tuple[Floats, Floats]:
        """Rising values of y, and how many of the kernel's widths each lies above the origin."""
        top, sign = self._top, np.sign(self.unit)
        near = np.append(0, _DISTANCES[top / 2 > _DISTANCES])
        y = near if np.isinf(top) else np.union1d(near, top - near)
        width = self.shape.width((y[1:] + y[:-1]) / 2, float(self._b(h)), top)
        widths, y = sign * np.append(0, np.cumsum(np.diff(y) / width)), self.origin + self.unit * y
        if np.isfinite(top):  # exactly, whatever the rounding
            y[-1] = self.high if sign > 0 else self.low
        order = slice(None, None, int(sign))
        return y[order].clip(self.low, self.high), widths[order]
