"""A conditional fit as one record of plain values, which is what --json prints."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from kcde_cli.conditional.fit import ConditionalFit
from kcde_cli.report.fit import views
from kcde_cli.selection import Selection

QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
_MOST_COUNTS = 1000  # whose probabilities are listed


def summarise(
    fit: ConditionalFit,
    at: Sequence[float],
    probabilities: Sequence[float],
    exceed: Sequence[float],
    level: float,
) -> dict[str, Any]:
    """The fit, and the law of y at each x, with None for what is undefined. A date is in days."""
    (x, y), (a, b), coded = fit.data.variables, fit.bandwidth, views.in_codes(fit)
    xs = np.array(at) if at else views.quartiles_and_tails(fit)
    atoms = np.union1d(coded.atoms[:_MOST_COUNTS], fit.law.atoms)
    shares, limits = np.unique([] if y.levels else probabilities or QUANTILES), np.unique(exceed)
    keyed = {
        "quantiles": (shares.tolist(), coded.quantile(shares, xs[:, None])),
        "pmf": ([views.exact(y, atom) for atom in atoms], coded.pmf(atoms, xs[:, None])),
        "exceed": ([views.exact(y, limit) for limit in limits], coded.sf(limits, xs[:, None])),
    }
    means, modes = np.full(len(xs), np.nan) if y.levels else coded.mean(xs), coded.modes(xs)
    regions = {str(mass): coded.hdr(mass, xs) for mass in sorted({0.5, level})}

    def plain(codes: Any) -> Any:
        """Values of y as the user has them."""
        if y.levels:
            return y.decode(codes).tolist()
        return (codes.astype(np.int64) if fit.y_type == "count" else codes).tolist()

    rows = [
        {
            "x": x.shown(code) if x.kind == "date" else float(code),
            "mean": _finite(means[row]),
            **{
                name: dict(zip(map(str, keys), map(_finite, values[row]), strict=True))
                for name, (keys, values) in keyed.items()
            },
            "modes": plain(modes[row]),
            "hdr": {mass: plain(region[row]) for mass, region in regions.items()},
            "caveat": fit.caveat(x.decode(code)),
        }
        for row, code in enumerate(xs)
    ]
    return {
        "x": x.name,
        "y": y.name,
        "n": fit.n,
        "kernel": fit.kernel.name,
        "a": _finite(a),
        "b": _finite(b),
        "y_type": fit.y_type,
        "bounds": None if fit.y_type == "category" else list(map(_finite, fit.bounds)),
        "atoms": plain(atoms),
        "method": fit.selection.method,
        "blend": list(fit.selection.blend),
        **_evidence(fit.selection),
        "at": rows,
    }


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def _evidence(selection: Selection) -> dict[str, Any]:
    evidence: dict[str, Any] = {}
    if posterior := selection.posterior:
        evidence["posterior"] = {
            name: {
                "mean": float(posterior.mean[row]),
                "sd": float(posterior.sd[row]),
                "interval": posterior.interval[row].tolist(),
            }
            for row, name in enumerate("ab")
        }
    if chain := selection.chain:
        evidence["chain"] = {
            "chains": chain.draws.shape[0],
            "steps": chain.draws.shape[1],
            "burn_in": chain.burn_in,
            "acceptance": float(chain.acceptance),
            "rhat": _finite(chain.rhat),
            "ess": _finite(chain.ess),
            "mcse": dict(zip("ab", map(_finite, chain.mcse), strict=True)),
            "converged": bool(chain.converged),
        }
    return evidence
