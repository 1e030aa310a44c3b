"""Exact leave-one-out sums for rows with few neighbours, where the fast sums lose their digits."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from kcde_cli.arrays import Floats, Ints
from kcde_cli.data.leave_out import LeaveOut
from kcde_cli.kernels.continuous import ConditionalKernel
from kcde_cli.numerics.bands import gaps_within, within_reach

_PROBES = np.array([-12, -8, -5, -3, -2, -1, 1, 2, 3, 5, 8, 12])
_GAUSSIAN_REACH = 6.5
_MAX_PAIRS = 2**19


@dataclass(frozen=True)
class Pairs:
    """Some rows with all their neighbours, row after row."""

    rows: Ints
    owner: Ints  # each pair's place in `rows`
    sources: Ints
    log_weights: Floats  # of the pair's share times its kernels

    def log_totals(self) -> Floats:
        """log Σ weights for each row; −∞ without neighbours."""
        top = np.full(len(self.rows), -np.inf)
        np.maximum.at(top, self.owner, self.log_weights)
        relative = np.exp(self.log_weights - top[self.owner])
        with np.errstate(divide="ignore"):
            return np.asarray(top + np.log(np.bincount(self.owner, relative, len(self.rows))))


class Neighbours:
    """Finds the pairs that count, through whichever coordinate leaves fewer to look at."""

    def __init__(self, points: LeaveOut, kernel: ConditionalKernel) -> None:
        self._points, self._kernel = points, kernel
        n, by_y = len(points.x), np.argsort(points.y, kind="stable")
        self._sorted_y = points.y[by_y]
        self._orders = np.concatenate([np.arange(n), by_y])
        self._y_rank = np.argsort(by_y)

    @cached_property
    def _gaps(self) -> tuple[Floats, Floats]:
        """Each row's distance from the nearest other, in x and in y."""
        return gaps_within(self._points.x), gaps_within(self._sorted_y)[self._y_rank]

    def lonely(self, a: float, b: float | None) -> NDArray[np.bool_]:
        """The rows that a compact kernel barely joins to others: they set a likelihood's wall."""
        (in_x, in_y), half = self._gaps, self._kernel.radius / 2
        return (in_x > half * a) | (in_y > half * (b or np.inf))

    def log_sums(self, rows: Ints, a: float, b: float | None = None) -> Floats:
        """log Σⱼ K((xᵢ − xⱼ)/a) K((yᵢ − yⱼ)/b), or without the second factor."""
        return np.concatenate([[], *(pairs.log_totals() for pairs in self.pairs(rows, a, b))])

    def pairs(self, rows: Ints, a: float, b: float | None = None) -> Iterator[Pairs]:
        if not len(rows):
            return
        points, kernel = self._points, self._kernel
        radius = self._radius(rows, a, b) * (1 + 1e-9)
        first, size = _window(points.x, points.x[rows], radius * a)
        if b is not None:
            y_first, y_size = _window(self._sorted_y, points.y[rows], radius * b)
            first = np.where(y_size < size, y_first + len(points.x), first)
            size = np.minimum(size, y_size)
        cuts = np.flatnonzero(np.diff(np.cumsum(size) // _MAX_PAIRS)) + 1
        for part in np.split(np.arange(len(rows)), cuts):
            owner = np.repeat(np.arange(len(part)), size[part])
            shift = first[part] - (np.cumsum(size[part]) - size[part])
            sources, targets = self._orders[np.arange(len(owner)) + shift[owner]], rows[part][owner]
            dx = points.x[targets] - points.x[sources]
            near = np.abs(dx) <= a * radius[part][owner]
            owner, sources, targets, dx = owner[near], sources[near], targets[near], dx[near]
            with np.errstate(divide="ignore"):
                logs = np.log(points.shares(targets, sources)) + kernel.log_at_square(dx**2, a)
            if b is not None:
                logs += kernel.log_at_square((points.y[targets] - points.y[sources]) ** 2, b)
            counted = logs > -np.inf
            yield Pairs(rows[part], owner[counted], sources[counted], logs[counted])

    def _radius(self, rows: Ints, a: float, b: float | None) -> Floats:
        """In bandwidths. A Gaussian's reach starts from the nearest of a few likely neighbours."""
        if not self._kernel.smooth:
            return np.full(len(rows), self._kernel.radius)
        points, n, targets = self._points, len(self._points.x), rows[:, None]
        in_y = n + (self._y_rank[targets] + _PROBES).clip(0, n - 1)
        probes = np.hstack([(targets + _PROBES).clip(0, n - 1), self._orders[in_y]])
        d2 = ((points.x[targets] - points.x[probes]) / a) ** 2
        if b is not None:
            d2 += ((points.y[targets] - points.y[probes]) / b) ** 2
        d2[points.shares(targets, probes) == 0] = np.inf
        return np.asarray(np.sqrt(d2.min(axis=1) + _GAUSSIAN_REACH**2))


def _window(ordered: Floats, centres: Floats, reach: Floats) -> tuple[Ints, Ints]:
    first, last = within_reach(centres, ordered, reach)
    return first, last - first
