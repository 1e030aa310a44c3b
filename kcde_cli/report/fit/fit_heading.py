"""The text above a conditional fit's tables: what was fitted, and how."""

import math
import textwrap
from typing import Any

from tabulate import tabulate

from kcde_cli.conditional.effects import typical
from kcde_cli.conditional.fit import ConditionalFit
from kcde_cli.report.fit import views
from kcde_cli.report.fit.plain import on_screen

WIDTH = 80  # characters
_NAMED_COLUMNS = 3  # more are only counted in the first line
_EFFECT = (
    "The effect, from 0 to 1, is how far a probability of {} moves when that column takes a "
    "different value."
)


def heading(fit: ConditionalFit, summary: dict[str, Any]) -> list[str]:
    """Paragraphs and, unless x is one column of numbers or dates, a table of the columns."""
    y, b = on_screen(summary["y"]), fit.bandwidth[-1]
    names, posterior = list(map(on_screen, fit.columns)), fit.selection.posterior
    given = ", ".join(names) if len(names) <= _NAMED_COLUMNS else f"{len(names)} columns"
    what = "Density" if fit.y_type == "continuous" else "Mass function"
    weighted = "weighted " * bool((fit.data.weights != 1).any())
    lines = [f"{what} of {y} given {given}: {fit.n:,} {weighted}rows, {fit.kernel.name} kernel"]
    in_y = [f"b = {b:.4g} for {y}"] * (fit.law.local or fit.y_type != "category")
    if fit.data.one_number:
        lines.append("Bandwidths: " + ", ".join([f"a = {_width(fit, 0)} for {given}", *in_y]))
    else:
        lines += [f"Bandwidth: {text}" for text in in_y]
    lines.append(_support(fit, y))
    if posterior:
        lines += [
            f"Posterior of {name}: mean {posterior.mean[k]:.4g}, sd {posterior.sd[k]:.2g}, "
            "95% credible interval [{:.4g}, {:.4g}]".format(*posterior.interval[k])
            for name, k in [("a", 0)] * fit.data.one_number + [("b", -1)]
        ]
    if chain := summary.get("chain"):
        lines.append(
            f"Chains: {chain['chains']} of {chain['steps']:,} steps, "
            f"acceptance {chain['acceptance']:.2f}, R-hat {chain['rhat'] or math.inf:.3f}, "
            f"effective size {chain['ess'] or 0:,.0f}; "
            + ("converged" if chain["converged"] else "NOT converged")
        )
    parts = ["\n".join(lines), paragraph(f"Chosen by {summary['method']}.")]
    return parts if fit.data.one_number else [*parts, _columns(fit), paragraph(_EFFECT.format(y))]


def paragraph(text: str) -> str:
    """Text in lines that fit a terminal."""
    return textwrap.fill(on_screen(text), WIDTH, break_on_hyphens=False)


def _width(fit: ConditionalFit, k: int) -> str:
    h = fit.bandwidth[k]
    unit = " days" * (fit.data.variables[k].kind == "date")
    return f"{h:.4g}{unit}" if math.isfinite(h) else "-"


def _columns(fit: ConditionalFit) -> str:
    rows, posterior, away = [], fit.selection.posterior, fit.smoothed_away
    for k, (x, usual) in enumerate(zip(fit.data.variables[:-1], typical(fit.data), strict=True)):
        row = {
            "column": on_screen(x.name),
            "kind": x.kind + f" ({len(x.levels or ()):,})" * bool(x.levels),
            "typical": on_screen(views.brief(x, usual)),
            "bandwidth": _width(fit, k),
        }
        if posterior:
            row["sd"] = f"{posterior.sd[k]:.2g}"
            row["95% credible"] = "[{:.3g}, {:.3g}]".format(*posterior.interval[k])
        row["effect"] = f"{fit.effects[x.name]:.2f}" + " smoothed away" * (x.name in away)
        rows.append(row)
    return tabulate(rows, "keys", disable_numparse=True)


def _support(fit: ConditionalFit, name: str) -> str:
    """The values that y can take, and who says so."""
    y = fit.data.variables[-1]
    if fit.y_type == "category":
        return f"Values: {len(fit.atoms):,} categories"
    low, high = (views.exact(y, end) if math.isfinite(end) else "" for end in fit.bounds)
    ends = (
        f"{low} <= {name} <= {high}"
        if low and high
        else f"{name} >= {low}"
        if low
        else f"{name} <= {high}"
        if high
        else "none"
    )
    source = " (as given)" if y.bounds else " (found from the data)" * bool(low or high)
    if fit.law.density is None:  # a named selector lists the counts that it reaches
        source = " (the reach of the kernel in y)"
    return f"Bounds: {ends}{source}" + "; whole numbers" * (fit.y_type == "count")
