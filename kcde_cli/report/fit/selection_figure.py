"""Panels that show how the bandwidths were chosen: a criterion, or a Metropolis–Hastings run."""

import numpy as np
from matplotlib.axes import Axes

from kcde_cli.report.canvas import DARK, INK, label_log_axis, short
from kcde_cli.selection import Chain, CriterionGrid

_MOST_DRAWS = 3000


def _mark_choice(axes: Axes, bandwidth: tuple[float, ...], names: tuple[str, str]) -> None:
    """Name the axes a and b, and put a cross on the chosen pair."""
    axes.plot(*bandwidth, "X", color="white", mec="black", ms=8, mew=0.9, clip_on=False)
    axes.set(xlabel=f"a ({short(names[0], 24, 1)})", ylabel=f"b ({short(names[1], 24, 1)})")


def draw_surface(
    axes: Axes, surface: CriterionGrid, bandwidth: tuple[float, ...], names: tuple[str, str]
) -> None:
    """The criterion around the chosen bandwidths, which a cross marks."""
    values = np.ma.masked_invalid(surface.values)
    title = short(surface.criterion[:1].upper() + surface.criterion[1:], 34)
    axes.set_xscale("log")
    if values.ndim == 1:
        axes.plot(surface.a, values, color=INK)
        axes.axvline(bandwidth[0], color="black", linestyle=":")
        axes.set(title=title, xlabel="a = b", ylabel="criterion (lower is better)")
    else:
        # Levels at quantiles, as a criterion is flat at its optimum and steep far from it.
        shares = np.linspace(0, 1, 9) ** 2
        levels = np.unique(np.quantile(values.compressed() if values.count() else 0, shares))
        if len(levels) > 1:
            shades = [str(grey) for grey in np.linspace(0.45, 0.97, len(levels) - 1)]
            filled = axes.contourf(surface.a, surface.b, values.T, levels, colors=shades)
            axes.contour(filled, colors="0.25", linewidths=0.3, linestyles="-")
        if values.count() < values.size:
            axes.patch.set(hatch="xx", edgecolor="0.75")  # shows where the contours leave a hole
            title += ": darker is better\n(hatched: zero likelihood)"
        else:
            title += ": darker is better"
        _mark_choice(axes, bandwidth, names)
        axes.set(title=title, yscale="log")
        label_log_axis(axes, "y")
    label_log_axis(axes, "x")


def draw_chain(
    a_axes: Axes,
    b_axes: Axes,
    posterior_axes: Axes,
    chain: Chain,
    bandwidth: tuple[float, ...],
    names: tuple[str, str],
) -> None:
    """The traces of a and b with the burn-in shaded, and the draws after it with their mean."""
    chains, steps, _ = chain.draws.shape
    shown = np.arange(0, steps, 1 + steps * chains // (4 * _MOST_DRAWS))
    for coordinate, axes in enumerate([a_axes, b_axes]):
        for number, draws in enumerate(chain.draws):
            colour = (INK, DARK, "0.55", "0.2")[number % 4]
            axes.plot(shown, draws[shown, coordinate], color=colour, linewidth=0.3, alpha=0.8)
        axes.axvspan(0, chain.burn_in, color="0.9", zorder=0)
        axes.set(ylabel="ab"[coordinate], xlim=(0, steps))
    a_axes.set_title(f"Trace (R-hat {chain.rhat:.3f}, effective size {chain.ess:,.0f})")
    a_axes.tick_params(labelbottom=False)
    b_axes.set_xlabel("step of each chain (burn-in shaded)")

    kept = chain.draws[:, chain.burn_in :].reshape(-1, 2)
    if np.array_equal(kept[:, 0], kept[:, 1]):
        posterior_axes.hist(kept[:, 0], bins=40, density=True, color=DARK)
        posterior_axes.axvline(bandwidth[0], color="black", linestyle=":")
        posterior_axes.set(xlabel="a = b", ylabel="density")
    else:
        thinned = kept[:: 1 + len(kept) // _MOST_DRAWS]
        posterior_axes.plot(*thinned.T, "o", color=INK, ms=2, mew=0, alpha=0.3)
        _mark_choice(posterior_axes, bandwidth, names)
    posterior_axes.locator_params(axis="x", nbins=5)
    posterior_axes.set_title("Posterior and its mean")
