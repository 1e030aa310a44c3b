"""Confidence bands for what a conditional fit estimates."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from operator import methodcaller
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np

from kcde_cli import progress
from kcde_cli.arrays import Floats, generator
from kcde_cli.conditional.law import Law
from kcde_cli.data.resampling import copies, halves, shuffled_runs, units
from kcde_cli.data.sample import Sample
from kcde_cli.errors import EstimateWarning, InputError, unknown_name
from kcde_cli.numerics import confidence
from kcde_cli.numerics.confidence import ANGLE, AS_IT_IS, HALVES, ROOT, SIMULATIONS, Refits
from kcde_cli.numerics.settings import on_one_thread

if TYPE_CHECKING:
    from kcde_cli.conditional.fit import ConditionalFit

# The scale on which each band is symmetric. The pdf of a continuous y takes ROOT instead.
_TRANSFORMS = {"mean": AS_IT_IS, "quantile": AS_IT_IS}
_TRANSFORMS |= dict.fromkeys(["cdf", "sf", "pdf", "pmf"], ANGLE)
_BATCH = 20_000  # rows
# Kept outside the fit, so that they are not saved with it, and go when it does.
_REFITS: "WeakKeyDictionary[ConditionalFit, Refits[ConditionalFit]]" = WeakKeyDictionary()


def bands(
    fit: "ConditionalFit", what: str, level: float, *arguments: Any, **named: Any
) -> tuple[Any, Any]:
    """See `ConditionalFit.bands`."""
    if not isinstance(what, str) or what not in _TRANSFORMS:
        raise InputError(unknown_name("band", what, _TRANSFORMS))
    confidence.check_level(level)
    value = methodcaller(what, *arguments, **named)
    estimate = value(fit)
    if fit not in _REFITS:
        _REFITS[fit] = _refits(fit)
    transform = ROOT if what == "pdf" and fit.y_type == "continuous" else _TRANSFORMS[what]
    with warnings.catch_warnings(action="ignore", category=EstimateWarning):
        low, high = _REFITS[fit].band(estimate, value, level, transform)
    if transform is AS_IT_IS:
        if what == "quantile":
            low, high = _possible_values(fit.law, low, high)
        low, high = low.clip(*fit.bounds), high.clip(*fit.bounds)
    elif transform is ANGLE and (what in ("cdf", "sf") or fit.y_type != "count"):
        # The refits all agree about an event that no row shows, but n rows cannot rule it out.
        size = fit.data.weights.sum() ** 2 / (fit.data.weights @ fit.data.weights)
        surest, open_ = ((1 - level) / 2) ** (1 / size), (estimate > 0) & (estimate < 1)
        low = np.where(open_, np.minimum(low, surest), low)
        high = np.where(open_, np.maximum(high, 1 - surest), high)
    return np.minimum(low, estimate)[()], np.maximum(high, estimate)[()]


def _possible_values(law: Law, low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """The ends of a quantile's band, moved outwards to values that a discrete y takes."""
    if law.kind == "count":
        return np.floor(low), np.ceil(high)
    if law.kind == "category":
        below = np.searchsorted(law.atoms, low, side="right") - 1
        above = np.searchsorted(law.atoms, high)
        return law.atoms.take(below, mode="clip"), law.atoms.take(above, mode="clip")
    return low, high


@on_one_thread
def _refits(fit: "ConditionalFit") -> "Refits[ConditionalFit]":
    data, rng = fit.data, generator(None)
    unit = units(data, rng)
    if data.time is None:
        confidence.check_size(unit.max() + 1, "distinct rows")
    else:
        confidence.check_size(len(np.unique(data.time)), "different times")
    *given, y = data.variables
    if y.kind == "number" and not fit.law.local and (fit.y_type != "count" or data.y.min() >= 0):
        # Every refit must take y as the fit did, or a density would be set against a probability.
        data = replace(data, variables=(*given, replace(y, kind=fit.law.kind)))

    def refit(sample: Sample) -> "ConditionalFit":
        progress.step()
        if not np.ptp(sample.y) or (sample.one_number and not np.ptp(sample.x)):
            raise InputError("x or y is constant in them")
        return replace(fit, law=fit.refit(sample).law)  # the law alone is kept, as it is small

    parts = (data.subset(rows) for rows in halves(unit, HALVES, rng))
    return Refits(
        confidence.fit_each(refit, parts, HALVES // 2),
        confidence.fit_each(refit, _simulated(data, fit.law, rng)),
        int(unit.max()) + 1,
    )


def _simulated(data: Sample, law: Law, rng: np.random.Generator) -> Iterator[Sample]:
    """The same x, with y drawn from the law. Copies of a row stay copies.

    Over the samples, a row has one draw from each equal slice of its law. Most of the noise then
    cancels in the mean of their fits.
    """
    row = copies(data)
    slices = shuffled_runs((row[-1] + 1) * SIMULATIONS, SIMULATIONS, rng).reshape(-1, SIMULATIONS)
    levels = ((slices + rng.random(slices.shape)) / SIMULATIONS)[row]
    draws = np.empty(levels.shape)
    for start in range(0, data.n, _BATCH):
        progress.step()
        rows = slice(start, start + _BATCH)
        x = data.given[rows].repeat(SIMULATIONS, axis=0)  # so that the work on an x is done once
        draws[rows] = law.quantile(levels[rows].ravel(), x).reshape(-1, SIMULATIONS)
    for y in draws.T:
        yield replace(data, values=np.asfortranarray(np.c_[data.given, y]))
