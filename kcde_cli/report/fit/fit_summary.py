"""A conditional fit as one record of plain values, which is what --json prints."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kcde_cli.arrays import Floats
from kcde_cli.conditional.effects import typical
from kcde_cli.conditional.fit import ConditionalFit
from kcde_cli.data.variable import Variable
from kcde_cli.errors import InputError
from kcde_cli.report.fit import views
from kcde_cli.report.fit.places import Place, rows_at
from kcde_cli.selection import Selection

QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
_MOST_COUNTS = 1000  # whose probabilities are listed


@dataclass(frozen=True)
class Quantities:
    """What to report of the law of y, in tables and figures alike."""

    quantiles: Sequence[float] = ()  # by default QUANTILES
    exceed: Sequence[float] = ()
    density: Sequence[float] = ()  # the values of y at which to give it
    level: float = 0.95  # of the outer highest-density region
    confidence: float | None = None  # of the bands, if there are to be any

    def check(self, y: Variable) -> None:
        """Raise InputError unless these can be given of y."""
        shares = [*self.quantiles, self.level, self.confidence or self.level]
        for share in (share for share in shares if not 0 < share < 1):
            raise InputError(f"a quantile or a level must be between 0 and 1, not {share:g}")
        if not all(map(math.isfinite, [*self.exceed, *self.density])):
            raise InputError("a value to exceed, or at which to give the density, must be finite")
        if y.levels and (self.quantiles or self.exceed or self.density):
            raise InputError(
                f"{y} holds labels, which have no quantiles, density or value to exceed"
            )


def summarise(fit: ConditionalFit, places: Sequence[Place], asked: Quantities) -> dict[str, Any]:
    """The fit, and the law of y at each place, with None for what is undefined."""
    y, (*a, b) = fit.data.variables[-1], fit.bandwidth
    atoms = fit.law.atoms if y.levels else np.union1d(fit.atoms[:_MOST_COUNTS], fit.law.atoms)
    return {
        "x": _one_or_list(list(fit.columns)),
        "y": y.name,
        "n": fit.n,
        "kernel": fit.kernel.name,
        "a": _one_or_list(list(map(_finite, a))),
        "b": _finite(b),
        **({} if fit.data.one_number else {"columns": _columns(fit)}),
        "y_type": fit.y_type,
        "bounds": None if fit.y_type == "category" else list(map(_finite, fit.bounds)),
        "atoms": _plain_ys(fit, views.y_values(fit, atoms)),
        "method": fit.selection.method,
        "blend": list(fit.selection.blend),
        **_evidence(fit.selection),
        "at": _laws(fit, places, asked, atoms),
    }


def _laws(
    fit: ConditionalFit, places: Sequence[Place], asked: Quantities, atoms: Floats
) -> list[dict[str, Any]]:
    y, codes = fit.data.variables[-1], rows_at(fit, places)
    rows, column = views.new_rows(codes), views.new_rows(codes[:, None])
    shares = np.unique([] if y.levels else asked.quantiles or QUANTILES)
    # Each of these has a value for each of its keys: its method, and that method's first argument.
    keyed = {
        "quantiles": ("quantile", shares),
        "pmf": ("pmf", atoms),
        "exceed": ("sf", np.unique(asked.exceed)),
        **({"density": ("pdf", np.unique(asked.density))} if asked.density else {}),
    }
    laws: list[dict[str, Any]] = [{"x": _plain_row(fit, row), "mean": None} for row in codes]
    bands: list[dict[str, Any]] = [{"level": asked.confidence, "mean": None} for _ in codes]
    if not y.levels:
        for law, mean in zip(laws, fit.mean(rows), strict=True):
            law["mean"] = _finite(mean)
        if asked.confidence:
            ends = np.transpose(fit.bands("mean", rows, level=asked.confidence))
            for band, pair in zip(bands, ends, strict=True):
                band["mean"] = list(map(_finite, pair))
    for name, (method, firsts) in keyed.items():
        keys = [str(v) if method == "quantile" else views.exact(y, v) for v in firsts.tolist()]
        values, ends = np.empty((len(codes), 0)), np.empty((len(codes), 0, 2))
        if keys:
            arguments = views.y_values(fit, firsts), column
            values = getattr(fit, method)(*arguments)
            if asked.confidence:
                ends = np.stack(fit.bands(method, *arguments, level=asked.confidence), axis=-1)
        for law, band, own, pairs in zip(laws, bands, values, ends, strict=True):
            law[name] = dict(zip(keys, map(_finite, own), strict=True))
            band[name] = {key: list(map(_finite, p)) for key, p in zip(keys, pairs, strict=False)}

    modes, caveats = fit.modes(rows), fit.caveats(rows)
    regions = {str(mass): fit.hdr(mass, rows) for mass in sorted({0.5, asked.level})}
    for k, (law, place) in enumerate(zip(laws, places, strict=True)):
        law["modes"] = _plain_ys(fit, modes[k])
        law["hdr"] = {mass: _plain_ys(fit, region[k]) for mass, region in regions.items()}
        law["caveat"] = caveats[k]
        if len(fit.columns) > 1:
            law["held"] = [name for j, name in enumerate(fit.columns) if j not in place.given]
        if fit.series:
            law["next"] = place.is_next
        if asked.confidence:
            law["bands"] = bands[k]
    return laws


def _columns(fit: ConditionalFit) -> list[dict[str, Any]]:
    described = zip(fit.data.variables[:-1], fit.bandwidth[:-1], typical(fit.data), strict=True)
    away = fit.smoothed_away
    return [
        {
            "name": x.name,
            "kind": x.kind,
            "levels": x.levels and list(x.levels),
            "bandwidth": _finite(bandwidth),
            "effect": _finite(fit.effects[x.name]),
            "smoothed_away": x.name in away,
            "typical": _plain_x(x, usual),
        }
        for x, bandwidth, usual in described
    ]


def _plain_row(fit: ConditionalFit, codes: Floats) -> Any:
    """A lone x as its value, and several by name."""
    values = list(map(_plain_x, fit.data.variables, codes))
    return values[0] if len(values) == 1 else dict(zip(fit.columns, values, strict=True))


def _plain_x(x: Variable, code: float) -> Any:
    if math.isnan(code):
        return None
    return x.levels[int(code)] if x.levels else x.shown(code) if x.kind == "date" else float(code)


def _plain_ys(fit: ConditionalFit, values: Any) -> Any:
    return (values.astype(np.int64) if fit.y_type == "count" else values).tolist()


def _one_or_list(values: list[Any]) -> Any:
    return values[0] if len(values) == 1 else values


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def _evidence(selection: Selection) -> dict[str, Any]:
    def a_and_b(values: list[Any]) -> dict[str, Any]:
        return {"a": _one_or_list(values[:-1]), "b": values[-1]}

    evidence: dict[str, Any] = {}
    if posterior := selection.posterior:
        laws = zip(posterior.mean, posterior.sd, posterior.interval, strict=True)
        evidence["posterior"] = a_and_b(
            [
                {"mean": _finite(mean), "sd": _finite(sd), "interval": list(map(_finite, ends))}
                for mean, sd, ends in laws
            ]
        )
    if chain := selection.chain:
        evidence["chain"] = {
            "chains": chain.draws.shape[0],
            "steps": chain.draws.shape[1],
            "burn_in": chain.burn_in,
            "acceptance": float(chain.acceptance),
            "rhat": _finite(chain.rhat),
            "ess": _finite(chain.ess),
            "mcse": a_and_b(list(map(_finite, chain.mcse))),
            "converged": bool(chain.converged),
        }
    return evidence
