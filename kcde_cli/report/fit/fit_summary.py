"""A conditional fit as numbers: one record for JSON, the same as text, and a grid as CSV."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from tabulate import tabulate

from kcde_cli.conditional.fit import ConditionalFit
from kcde_cli.report.fit import views
from kcde_cli.report.fit.plain import in_csv, on_screen
from kcde_cli.selection import Selection


def summarise(
    fit: ConditionalFit,
    names: tuple[str, str],
    at: Sequence[float],
    probabilities: Sequence[float],
    level: float,
) -> dict[str, Any]:
    """The bandwidths and the law of y at each x, with None for what is undefined."""
    a, b = fit.bandwidth
    xs = np.array(at) if at else views.quartiles_and_tails(fit.x, a)
    shares = np.unique(probabilities)
    means, modes = fit.mean(xs), fit.modes(xs)
    quantiles = fit.quantile(shares, xs[:, None])
    regions = {str(mass): fit.hdr(mass, xs) for mass in sorted({0.5, level})}
    rows = [
        {
            "x": float(x),
            "mean": _finite(means[row]),
            "quantiles": dict(zip(map(str, shares), map(_finite, quantiles[row]), strict=True)),
            "modes": modes[row].tolist(),
            "hdr": {mass: region[row].tolist() for mass, region in regions.items()},
            "caveat": fit.caveat(x),
        }
        for row, x in enumerate(xs)
    ]
    return {
        "x": names[0],
        "y": names[1],
        "n": fit.n,
        "kernel": fit.kernel.name,
        "a": a,
        "b": b,
        "method": fit.selection.method,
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


def as_text(summary: dict[str, Any]) -> str:
    """The summary for a terminal."""
    x, y = on_screen(summary["x"]), on_screen(summary["y"])
    lines = [
        f"Density of {y} given {x}: {summary['n']:,} rows, {summary['kernel']} kernel",
        f"Bandwidths: a = {summary['a']:.4g} for {x}, b = {summary['b']:.4g} for {y}",
        f"Chosen by {summary['method']}",
    ]
    for name, law in summary.get("posterior", {}).items():
        low, high = law["interval"]
        lines.append(
            f"Posterior of {name}: mean {law['mean']:.4g}, sd {law['sd']:.2g}, "
            f"95% credible interval [{low:.4g}, {high:.4g}]"
        )
    if chain := summary.get("chain"):
        lines.append(
            f"Chains: {chain['chains']} of {chain['steps']:,} steps, "
            f"acceptance {chain['acceptance']:.2f}, R-hat {chain['rhat'] or math.inf:.3f}, "
            f"effective size {chain['ess'] or 0:,.0f}; "
            + ("converged" if chain["converged"] else "NOT converged")
        )
    return "\n\n".join(["\n".join(lines), *_tables(summary["at"], x, summary["b"])])


def _tables(rows: list[dict[str, Any]], x_name: str, b: float) -> list[str]:
    # Digits down to a tenth of b or less: the estimate resolves nothing finer.
    decimals = 1 - math.floor(math.log10(b))

    def number(value: float | None) -> str:
        if value is None:
            return "-"
        if abs(decimals) > 8 or abs(value) >= 1e13:
            digits = math.floor(math.log10(abs(value) or b)) + decimals
            return f"{value:.{min(max(digits, 0), 16)}e}"
        return f"{value:z.{max(decimals, 0)}f}"

    centres, shapes = [], []
    for row in rows:
        x = f"{row['x']:.15g}" + ("*" if row["caveat"] else "")
        centres.append([x, *map(number, [row["mean"], *row["quantiles"].values()])])
        regions = [
            _listed([f"[{number(low)}, {number(high)}]" for low, high in region], 2)
            for region in row["hdr"].values()
        ]
        shapes.append([x, _listed([number(mode) for mode in row["modes"]], 3), *regions])
    quantiles = [f"{100 * float(share):g}%" for share in rows[0]["quantiles"]]
    masses = [f"{100 * float(mass):g}% highest density" for mass in rows[0]["hdr"]]
    return [
        tabulate(centres, [x_name, "mean", *quantiles], disable_numparse=True, stralign="right"),
        tabulate(shapes, [x_name, "modes", *masses], disable_numparse=True, colalign=["right"]),
    ]


def _listed(items: list[str], abreast: int) -> str:
    """Modes or intervals, on a few short lines. JSON has them all."""
    lines = [" ".join(items[start : start + abreast]) for start in range(0, len(items), abreast)]
    if len(lines) > 3:
        lines[2:] = [f"and {len(items) - 2 * abreast} more"]
    return "\n".join(lines) or "-"


def grid_csv(
    fit: ConditionalFit, names: tuple[str, str], at: Sequence[float], size: tuple[int, int]
) -> str:
    """The density and the CDF, a row for each point of a grid. Undefined values are empty."""
    xs = np.array(at) if at else np.linspace(*views.frame(fit.x), size[0])
    # Wide enough for the tails of each density, but not for the bump of a far outlier.
    bottom, top = views.frame(fit.y)
    tails = fit.quantile(np.array([1e-4, 1 - 1e-4]), xs[:, None])
    reach = max(top - bottom, 10 * fit.bandwidth[1])
    ends = np.append(tails[np.abs(tails - np.clip(tails, bottom, top)) <= reach], [bottom, top])
    x, y = np.meshgrid(xs, np.linspace(ends.min(), ends.max(), size[1]), indexing="ij")
    grid = np.stack([x, y, fit.pdf(y, x), fit.cdf(y, x)], axis=-1).reshape(-1, 4)
    columns = [*map(in_csv, names), "density", "cdf"]
    return str(pd.DataFrame(grid, columns=columns).to_csv(index=False, lineterminator="\n"))
