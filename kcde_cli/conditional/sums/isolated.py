"""Exact leave-one-out sums for rows with few neighbours, where the fast sums lose their digits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from kcde_cli.arrays import Floats, Ints, Mask
from kcde_cli.data.leave_out import LeaveOut
from kcde_cli.kernels.continuous import ConditionalKernel
from kcde_cli.numerics.bands import gaps_within, within_reach

# Rows so many places away, in the order of x and in that of y, are tried as the nearest neighbour.
_PROBES = np.array([-12, -8, -5, -3, -2, -1, 1, 2, 3, 5, 8, 12])
_MAX_PAIRS = 2**19  # held at once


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
    """A sample's rows and kernels. It finds the pairs that count, without looking at all pairs."""

    def __init__(self, points: LeaveOut, kernels: Sequence[Any]) -> None:
        self.points, self.jumps, self.y_kernel = points, kernels[0].jumps, kernels[-1]
        self.kernels: Sequence[ConditionalKernel] = kernels
        by_y = np.argsort(points.y, kind="stable")
        self._sorted_y, self._y_rank = points.y[by_y], np.argsort(by_y)
        self._orders = np.concatenate([np.arange(len(points)), by_y])  # by x, and then by y

    @cached_property
    def _gaps(self) -> tuple[Floats, Floats]:
        """Each row's distance from the nearest other, in x and in y."""
        return gaps_within(self.points.x), gaps_within(self._sorted_y)[self._y_rank]

    def lonely(self, a: float, b: float = np.inf) -> Mask:
        """The rows that a compact kernel barely joins to any other."""
        (in_x, in_y), half = self._gaps, self.kernels[0].radius / 2
        return (in_x > half * a) | (in_y > half * b)

    def log_densities(self, rows: Ints, a: float, b: float) -> Floats:
        """log Σⱼ wᵢⱼ K((yᵢ − yⱼ)/b) for some rows i, with the leave-one-out weights w."""
        return self.log_sums(rows, np.array([a, b])) - self.log_sums(rows, np.array([a]))

    def log_sums(self, rows: Ints, h: Floats) -> Floats:
        """log Σⱼ Πₖ K(dₖ/hₖ), over x if h is [a], and over x and y if it is [a, b]."""
        return np.concatenate([[], *(pairs.log_totals() for pairs in self.pairs(rows, h))])

    def pairs(self, rows: Ints, h: Floats) -> Iterator[Pairs]:
        """The terms of those sums, found along x or along y, whichever has fewer."""
        if not len(rows):
            return
        points, kernel = self.points, self.kernels[0]
        radius = kernel.reach_from(1, self._near_distance(rows, h))
        first, last = within_reach(points.x[rows], points.x, radius * h[0])
        size = last - first
        if len(h) == len(self.kernels):
            y_first, y_last = within_reach(points.y[rows], self._sorted_y, radius * h[-1])
            first = np.where(y_last - y_first < size, y_first + len(points), first)
            size = np.minimum(size, y_last - y_first)
        cuts = np.flatnonzero(np.diff(np.cumsum(size) // _MAX_PAIRS)) + 1
        for part in np.split(np.arange(len(rows)), cuts):
            owner = np.repeat(np.arange(len(part)), size[part])
            shift = first[part] - (np.cumsum(size[part]) - size[part])
            sources, targets = self._orders[np.arange(len(owner)) + shift[owner]], rows[part][owner]
            with np.errstate(divide="ignore"):
                logs = np.log(points.shares(targets, sources), dtype=float)
            for column, one, width in zip(points.values.T, self.kernels, h, strict=False):
                logs += one.log_at_square((column[targets] - column[sources]) ** 2, width)
            counted = logs > -np.inf
            yield Pairs(rows[part], owner[counted], sources[counted], logs[counted])

    def _near_distance(self, rows: Ints, h: Floats) -> Floats:
        """The distance, in bandwidths, from each row to the nearest of a few likely neighbours."""
        points, last, targets = self.points, len(self.points) - 1, rows[:, None]
        in_y = last + 1 + (self._y_rank[targets] + _PROBES).clip(0, last)
        probes = np.hstack([(targets + _PROBES).clip(0, last), self._orders[in_y]])
        columns = zip(points.values.T, h, strict=False)
        d2 = sum(((column[targets] - column[probes]) / width) ** 2 for column, width in columns)
        return np.asarray(np.where(points.shares(targets, probes), d2, np.inf).min(axis=1) ** 0.5)
