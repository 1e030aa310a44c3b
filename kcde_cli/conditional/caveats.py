"""Which new rows a fit cannot answer for, or answers for with little to go by."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from kcde_cli.arrays import Floats, Mask, distinct_rows, evenly
from kcde_cli.conditional.covariates import NewRows
from kcde_cli.conditional.law import Law
from kcde_cli.conditional.several.product import ProductKernel
from kcde_cli.data.sample import Sample
from kcde_cli.kernels.continuous import ConditionalKernel, Gaussian
from kcde_cli.kernels.levels import LevelKernel, x_kernel
from kcde_cli.numerics.bands import gap_to_nearest
from kcde_cli.numerics.gauss_transform import slabs

_WIDE_GAP = 0.1  # an x this share of the range away from every row is an extrapolation
_CHANCE_ROWS = 40  # fewer rows leave wider gaps by chance
_FIRST_ROWS = 1000  # are tried first as a new row's neighbour; most new rows need no more
# A row is remote at this multiple of the distance within which nearly all rows have a neighbour,
# and never within half a standard deviation of one.
_REMOTE, _NEARLY_ALL, _NEAR = 1.5, 0.99, 0.5
_LEVEL_BANDWIDTH = 0.8  # of the greatest: another level is then about as far as a typical value


@dataclass(frozen=True, eq=False)
class Caveats:
    """Judges new rows by the rows that were fitted."""

    data: Sample
    kernel: ConditionalKernel
    law: Law

    def undefined(self, x: Floats) -> Mask:
        """A trend would bridge any gap, but a compact kernel is a wish to stay near the rows."""
        if not self.kernel.has_edge:
            return np.zeros(len(x), dtype=bool)
        return np.asarray(~self.law.reaches(x) if self.law.local else self._far(x).any(axis=1))

    def of(self, rows: NewRows, most: int | None = None) -> tuple[Mask, NDArray[np.object_]]:
        """Where the estimate is undefined, and each row's caveat or None, up to `most` of them."""
        x, asked = rows.values, ~rows.blank
        undefined = asked.copy()
        undefined[asked] = self.undefined(x[asked])
        low, high = np.transpose([column[[0, -1]] for column in self._seen])
        # The first of these that holds gives the caveat, for its first column.
        faults = {
            "undefined": undefined[:, None],
            "unseen": rows.unseen.astype(bool),
            "outside": (x < low) | (x > high),
            "gap": self._far(x),
            "empty": self._empty_levels(x),
            "missing": np.isnan(x) & asked[:, None],
        }
        texts, left = np.full(len(x), None), asked.copy()
        for fault, where in faults.items():
            found = np.flatnonzero(left & where.any(axis=1))
            for row in found[:most]:
                texts[row] = self._text(fault, rows, row, int(where[row].argmax()))
            left[found] = False
            if most and len(found):
                return undefined, texts
        if x.shape[1] > 1:
            remote = "this row is an extrapolation: no fitted row has such values together"
            texts[np.flatnonzero(left)[self._remote(x[left])]] = remote
        return undefined, texts

    def _text(self, fault: str, rows: NewRows, row: int, k: int) -> str:
        variable, value = self.data.variables[k], rows.values[row, k]
        if fault == "unseen":
            return (
                f"{variable} is {rows.unseen[row, k]}, which no fitted row has; "
                "the estimate does not use that column"
            )
        if fault == "empty":
            return (
                f"{variable} is {variable.shown(value)!r}, which no fitted row has; "
                "the estimate comes from the levels around it"
            )
        if fault == "missing":
            return f"{variable} is missing; the estimate does not use that column"
        one = self.data.one_number
        if fault == "undefined":
            where = f"x = {variable.shown(value)}" if one else "this row"
            return (
                f"the estimate is undefined at {where}: the {self.kernel.name} kernel "
                "reaches no row from there; the Gaussian kernel has no such gaps"
            )
        first, last = map(variable.shown, self._seen[k][[0, -1]])
        reason = f"the data run from {first} to {last}"
        if fault == "gap":
            reason = "it lies in a wide gap between rows"
        name = "x" if one else variable.name
        return f"{name} = {variable.shown(value)} is an extrapolation: {reason}"

    @cached_property
    def _seen(self) -> list[Floats]:
        return [np.sort(column[~np.isnan(column)]) for column in self.data.given.T]

    def _far(self, x: Floats) -> Mask:
        """k × p: which values are far from all of their column's."""
        far = np.zeros(x.shape, dtype=bool)
        for k, (seen, values) in enumerate(zip(self._seen, x.T, strict=True)):
            inside = (seen[0] < values) & (values < seen[-1])
            wide = np.where(inside, max(1, _CHANCE_ROWS / len(seen)), 1) * _WIDE_GAP * np.ptp(seen)
            far[:, k] = gap_to_nearest(values, seen) > wide
        return far & ~self._has_levels

    def _empty_levels(self, x: Floats) -> Mask:
        """k × p: which values are levels that an ordered column declares, and no row has."""
        empty = np.zeros(x.shape, dtype=bool)
        for k in np.flatnonzero(self._has_levels):
            empty[:, k] = gap_to_nearest(x[:, k], self._seen[k]) > 0
        return empty

    @cached_property
    def _has_levels(self) -> Mask:
        return np.array([variable.levels is not None for variable in self.data.variables[:-1]])

    def _remote(self, x: Floats) -> Mask:
        """Which rows are far from every fitted row, when all columns are taken together."""
        few, everything, h, limit = self._neighbourhood
        remote = _nearest(few, x, h) > limit
        remote[remote] = _nearest(everything, x[remote], h) > limit
        return np.asarray(remote | self._new_combinations(x))

    def _new_combinations(self, x: Floats) -> Mask:
        """Which rows combine levels as no fitted row does, where that is unusual."""
        if self._has_levels.sum() < 2:
            return np.zeros(len(x), dtype=bool)
        seen, lone_share = self._combinations
        place = distinct_rows(np.vstack([seen, x[:, self._has_levels]]))[1]
        return ~np.isin(place[len(seen) :], place[: len(seen)]) & (lone_share <= 1 - _NEARLY_ALL)

    @cached_property
    def _combinations(self) -> tuple[Floats, float]:
        """Those of the fitted rows' levels, and the share of rows that are alone in theirs."""
        seen, place = distinct_rows(self.data.given[:, self._has_levels])
        return seen, float((np.bincount(place) == 1).sum() / len(place))

    @cached_property
    def _neighbourhood(self) -> tuple[ProductKernel, ProductKernel, Floats, float]:
        """Some rows and all rows, a unit for each column, and the distance that is remote."""
        kernels = [x_kernel(variable, Gaussian()) for variable in self.data.variables[:-1]]
        h = np.array(
            [
                one.greatest * _LEVEL_BANDWIDTH if isinstance(one, LevelKernel) else seen.std() or 1
                for one, seen in zip(kernels, self._seen, strict=True)
            ]
        )
        middles = [seen[len(seen) // 2] for seen in self._seen]
        rows = distinct_rows(np.where(np.isnan(self.data.given), middles, self.data.given))[0]
        some = rows[evenly(len(rows), _FIRST_ROWS)]
        few, everything = (ProductKernel(kernels, one, dtype=np.float32) for one in (some, rows))
        others = few.weigh(few.targets(some), h, (slice(None), 1 - np.eye(len(some))))
        usual = np.sqrt(np.quantile(-2 * others.log_greatest(), _NEARLY_ALL).clip(0))
        return few, everything, h, max(_REMOTE * float(usual), _NEAR)


def _nearest(rows: ProductKernel, x: Floats, h: Floats) -> Floats:
    """The distance from each x to the nearest row, in bandwidths."""
    parts = slabs(len(x), len(rows) // 4)
    logs = [rows.weigh(rows.targets(x[part]), h).log_greatest() for part in parts]
    return np.asarray(np.sqrt((-2 * np.concatenate([[], *logs])).clip(0)))
