"""Panels on how the fit was chosen: the columns' effects, the criterion, and the chain."""

import numpy as np
from matplotlib.axes import Axes

from kcde_cli.conditional.fit import ConditionalFit
from kcde_cli.report.canvas import (
    DARK,
    INK,
    LIGHT,
    label_log_axis,
    series_style,
    short,
    short_apart,
)
from kcde_cli.report.fit import views
from kcde_cli.report.fit.captions import Caption
from kcde_cli.report.fit.section import Section
from kcde_cli.selection import Chain, CriterionGrid

_MOST_DRAWS = 3000
_MOST_BARS = 15
_LEAST_AXIS = 0.1  # of effects, so that one of next to nothing looks so
_PROFILE_REACH = 10  # times the chosen bandwidth, either way
_MOST_COLUMNS = 5  # whose bandwidths get a trace or a profile, beside b


def draw_effects(axes: Axes, section: Section) -> Caption:
    """A bar for each of the columns that matter most."""
    fit, away = section.fit, section.fit.smoothed_away
    names = [fit.columns[k] for k in views.by_effect(fit)[:_MOST_BARS]]
    shades = [LIGHT if name in away else DARK for name in names]
    axes.barh(range(len(names)), [fit.effects[name] for name in names], 0.7, color=shades)
    axes.set_yticks(range(len(names)), short_apart(names, 16))
    axes.tick_params(axis="y", labelsize=6.5 if len(names) > 10 else None)
    axes.set(xlabel="mean change in a probability", ylim=(len(names) - 0.4, -0.6))
    axes.set_xlim(0, max(_LEAST_AXIS, axes.get_xlim()[1]))
    axes.locator_params(axis="x", nbins=4)
    remarks = [f"{len(names)} of {len(fit.columns)}"] * (len(names) < len(fit.columns))
    return Caption("Effects", remarks + ["pale: smoothed away"] * (LIGHT in shades))


def main_bandwidths(fit: ConditionalFit) -> list[int]:
    """The positions of the bandwidths of the columns that matter most, and of b."""
    return [*sorted(views.by_effect(fit)[:_MOST_COLUMNS]), len(fit.columns)]


def _name(fit: ConditionalFit, k: int) -> str:
    return f"{'a' if k < len(fit.columns) else 'b'} ({short(fit.data.variables[k].name, 24, 1)})"


def _mark_choice(axes: Axes, fit: ConditionalFit, k: int) -> None:
    """Name the axes after an a and b, and put a cross on the chosen pair."""
    chosen = fit.bandwidth[k], fit.bandwidth[-1]
    axes.plot(*chosen, "X", color="white", mec="black", ms=8, mew=0.9, clip_on=False)
    axes.set(xlabel=_name(fit, k), ylabel=_name(fit, len(fit.columns)))


def _title(grid: CriterionGrid) -> str:
    return grid.criterion[:1].upper() + grid.criterion[1:]


def draw_criterion(axes: Axes, section: Section) -> Caption:
    """The criterion around the chosen bandwidths, which are marked."""
    fit, surface = section.fit, section.fit.selection.surface
    axes.set_xscale("log")
    if surface is None:
        return _draw_profiles(axes, fit)
    values, remarks = np.ma.masked_invalid(surface.values), []
    if values.ndim == 1:
        axes.plot(surface.a, values, color=INK)
        axes.axvline(fit.bandwidth[0], color="black", linestyle=":")
        axes.set(xlabel="a = b", ylabel="criterion (lower is better)")
    else:
        # Levels at quantiles, as a criterion is flat at its optimum and steep far from it.
        shares = np.linspace(0, 1, 9) ** 2
        levels = np.unique(np.quantile(values.compressed() if values.count() else 0, shares))
        if len(levels) > 1:
            shades = [str(grey) for grey in np.linspace(0.45, 0.97, len(levels) - 1)]
            filled = axes.contourf(surface.a, surface.b, values.T, levels, colors=shades)
            axes.contour(filled, colors="0.25", linewidths=0.3, linestyles="-")
        remarks.append("darker is better")
        if values.count() < values.size:
            axes.patch.set(hatch="xx", edgecolor="0.75")  # shows where the contours leave a hole
            remarks.append("hatched: zero likelihood")
        _mark_choice(axes, fit, 0)
        axes.set_yscale("log")
        label_log_axis(axes, "y")
    label_log_axis(axes, "x")
    return Caption(_title(surface), remarks)


def _draw_profiles(axes: Axes, fit: ConditionalFit) -> Caption:
    """A curve along each bandwidth, with the others as chosen."""
    profiles, shown, keys = fit.selection.profiles, main_bandwidths(fit), []
    for place, k in enumerate(shown):
        style = series_style(place, marker="", label=_name(fit, k))
        tried = profiles[k].a  # the bandwidth of a column that is smoothed away lies beyond them
        chosen = np.clip(fit.bandwidth[k], tried.min(), tried.max())
        keys += axes.plot(tried / chosen, profiles[k].values, **style)
    axes.axvline(1, color="black", linestyle=":")
    axes.set(xlabel="bandwidth ÷ the chosen one", ylabel="criterion (lower is better)")
    axes.set_xlim(1 / _PROFILE_REACH, _PROFILE_REACH)
    # b's curve is far the steepest, and would flatten the others.
    of_x = np.ma.masked_invalid(np.concatenate([profiles[k].values for k in shown[:-1]]))
    if of_x.count() and (rise := of_x.max() - of_x.min()):
        axes.set_ylim(of_x.min() - 0.05 * rise, of_x.max() + 0.3 * rise)
    label_log_axis(axes, "x")
    return Caption(_title(profiles[0]), _some_columns(fit), keys)


def _some_columns(fit: ConditionalFit) -> list[str]:
    return [f"{_MOST_COLUMNS} of {len(fit.columns)} columns"] * (len(fit.columns) > _MOST_COLUMNS)


def _chain(section: Section) -> Chain:
    assert section.fit.selection.chain is not None
    return section.fit.selection.chain


def draw_chains(axes: Axes, chain: Chain, k: int) -> None:
    """The draws of one bandwidth, with the burn-in shaded."""
    chains, steps, _ = chain.draws.shape
    shown = np.arange(0, steps, 1 + steps * chains // (4 * _MOST_DRAWS))
    for number, draws in enumerate(chain.draws):
        colour = (INK, DARK, "0.55", "0.2")[number % 4]
        axes.plot(shown, draws[shown, k], color=colour, linewidth=0.3, alpha=0.8)
    axes.axvspan(0, chain.burn_in, color="0.9", zorder=0)
    axes.set(xlim=(0, steps), xlabel="step (burn-in shaded)")
    if chain.draws[..., k].max() > 10 * chain.draws[..., k].min() > 0:
        axes.set_yscale("log")
        label_log_axis(axes, "y")


def draw_trace(axes: Axes, section: Section, k: int) -> Caption:
    """The same for a fit, with its diagnostics above the first bandwidth."""
    draw_chains(axes, chain := _chain(section), k)
    axes.set_ylabel(_name(section.fit, k))
    if k != main_bandwidths(section.fit)[0]:
        return Caption("")
    diagnostics = f"R-hat {chain.rhat:.3f}, effective size {chain.ess:,.0f}"
    return Caption("Traces", [diagnostics, *_some_columns(section.fit)])


def draw_posterior(axes: Axes, section: Section) -> Caption:
    """The draws of one a and of b after the burn-in, with their mean."""
    chain, k = _chain(section), section.column
    a, b = chain.draws[:, chain.burn_in :, [k, -1]].reshape(-1, 2).T
    if np.array_equal(a, b):
        axes.hist(a, bins=40, density=True, color=DARK)
        axes.axvline(section.fit.bandwidth[0], color="black", linestyle=":")
        axes.set(xlabel="a = b", ylabel="density")
    else:
        stride = 1 + len(a) // _MOST_DRAWS
        axes.plot(a[::stride], b[::stride], "o", color=INK, ms=2, mew=0, alpha=0.3)
        _mark_choice(axes, section.fit, k)
    axes.locator_params(axis="x", nbins=5)
    return Caption("Posterior and its mean")
