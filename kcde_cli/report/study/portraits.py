"""One replication in pictures: the true law against each selector's estimate, and the chains."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from kcde_cli.arrays import Floats
from kcde_cli.report.canvas import WIDTH, series_style, short
from kcde_cli.report.fit.selection_panels import draw_chains
from kcde_cli.results.records import bandwidth_names
from kcde_cli.selection import Chain

_TRUTH: dict[str, Any] = {"color": "0.78", "linewidth": 3.2, "zorder": 1}
_SLICES = (0.15, 0.5, 0.85)  # how far along the grid of x they lie
_MARK_STEP = 40  # points of a curve
_MOST_TRACES = 3  # bandwidths of one chain: the first ones, and b
_HIGHEST = 2  # times the true peak, where an axis ends, as an estimate may have a pole


@dataclass(frozen=True)
class Portrait:
    """Laws on a grid. For a mass function, x and y are its first two columns.

    Attributes:
        title: which replication this is.
        names: of x, of y and of the height.
        x, y: the grid.
        true, estimates: x × y, by the selector's label.
        atoms: the values of y that have a probability of their own. These follow the columns of
            the grid in `true` and `estimates`.
        chains: by the selector's label.
    """

    title: str
    names: tuple[str, str, str]
    x: Floats
    y: Floats
    atoms: Floats
    true: Floats
    estimates: dict[str, Floats]
    chains: dict[str, Chain]

    @property
    def top(self) -> float:
        """The greatest height to show."""
        highest = max(np.nan_to_num(one).max() for one in (self.true, *self.estimates.values()))
        return float(min(highest, _HIGHEST * self.true.max()))


def portrait_figures(portrait: Portrait) -> Iterator[tuple[str, Figure]]:
    """Each figure with its kind."""
    yield "slices", _slices(portrait)
    if len(portrait.x) > 1:
        yield "surface", _surfaces(portrait)
    if portrait.chains:
        yield "traces", _traces(portrait)


def _page(portrait: Portrait, height: float, layout: Any = "constrained") -> Figure:
    figure = Figure(figsize=(WIDTH, height), layout=layout)
    figure.suptitle(short(portrait.title, 100), x=0.01, y=1 - 0.06 / height, ha="left", size=9)
    if engine := figure.get_layout_engine():
        engine.set(rect=(0, 0, 1, 1 - 0.28 * (1 + (len(portrait.title) > 100)) / height))  # type: ignore[call-arg]
    return figure


def _slices(portrait: Portrait) -> Figure:
    x_name, y_name, height = portrait.names
    places = sorted({int(share * len(portrait.x)) for share in _SLICES})
    names = ["true", *(short(label, 32, 1) for label in portrait.estimates)]
    abreast = min(len(names), 100 // (8 + max(map(len, names))))
    figure = _page(portrait, 2.7 + 0.17 * math.ceil(len(names) / abreast))
    panels = figure.subplots(1, len(places), sharey=True, squeeze=False)[0]
    laws = [(portrait.true, _TRUTH | {"marker": "o" if len(portrait.atoms) else "", "ms": 7})]
    laws += [(one, series_style(k)) for k, one in enumerate(portrait.estimates.values())]
    for axes, place in zip(panels, places, strict=True):
        keys = []
        for rank, (law, style) in enumerate(laws):
            curve, chances = np.split(law[place], [len(portrait.y)])
            # Marks stand for probabilities if there are any, and else tell the curves apart.
            every = slice(_MARK_STEP * rank // len(laws), None, _MARK_STEP)
            is_marked = rank > 0 and not len(portrait.atoms)
            keys += axes.plot(portrait.y, curve, **style, markevery=every if is_marked else [])
            marks = np.where(chances > 0, chances, np.nan)
            axes.plot(portrait.atoms, marks, **style | {"linestyle": ""})
        title = f"{short(x_name, 16, 1)} = {portrait.x[place]:.3g}" if len(portrait.x) > 1 else ""
        axes.set(title=title, xlabel=y_name)
    shown = max(np.nan_to_num(law[places]).max() for law, _ in laws)
    panels[0].set(ylim=(0, 1.05 * min(shown, portrait.top)), ylabel=height)
    figure.legend(keys, names, loc="outside lower center", ncols=abreast, handlelength=3)
    return figure


def _surfaces(portrait: Portrait) -> Figure:
    laws = [("true", portrait.true), *portrait.estimates.items()]
    abreast = 2 if len(laws) in (2, 4) else 3
    rows = math.ceil(len(laws) / abreast)
    height = 0.6 + rows * 0.88 * WIDTH / abreast
    figure = _page(portrait, height, None)
    figure.subplots_adjust(0, 0.25 / height, 0.96, 1 - 0.45 / height, 0.05, 0.15)
    # A law that has atoms alone is drawn through their probabilities.
    y = portrait.y if len(portrait.y) else portrait.atoms
    grid = np.meshgrid(portrait.x, y, indexing="ij")
    shown = [law[:, : len(y)] for _, law in laws]
    top = min(max(np.nan_to_num(law).max() for law in shown), _HIGHEST * shown[0].max())
    for place, ((label, _), law) in enumerate(zip(laws, shown, strict=True), 1):
        axes: Any = figure.add_subplot(rows, abreast, place, projection="3d")
        shading = {"cmap": "Blues", "vmin": -0.15 * top, "vmax": top, "ec": "0.25", "lw": 0.12}
        axes.plot_surface(*grid, np.minimum(law, top), rcount=30, ccount=60, **shading)
        axes.set(zlim=(0, top))
        axes.set_title(short(label, 32, 1), loc="center", y=0.98)
        axes.set_xlabel(short(portrait.names[0], 16, 1), labelpad=-7)
        axes.set_ylabel(portrait.names[1], labelpad=-7)
        axes.view_init(35, -25)
        axes.tick_params(labelsize=6, pad=-3)
        axes.tick_params(axis="z", pad=0)
        axes.locator_params(nbins=4)
    return figure


def _traces(portrait: Portrait) -> Figure:
    count = next(iter(portrait.chains.values())).draws.shape[2]
    shown = [*range(min(count, _MOST_TRACES) - 1), count - 1]
    figure = _page(portrait, 0.7 + 1.35 * len(portrait.chains))
    rows = figure.subplots(len(portrait.chains), len(shown), squeeze=False)
    for panels, (label, chain) in zip(rows, portrait.chains.items(), strict=True):
        for axes, k in zip(panels, shown, strict=True):
            draw_chains(axes, chain, k)
            axes.set(ylabel=bandwidth_names(count - 1)[k], xlabel="")
        panels[0].set_title(short(label, 44, 1))
        diagnostics = f"R-hat {chain.rhat:.3f}, effective size {chain.ess:,.0f}"
        panels[-1].set_title(diagnostics, loc="right")
    for axes in rows[-1]:
        axes.set_xlabel("step (burn-in shaded)")
    return figure
