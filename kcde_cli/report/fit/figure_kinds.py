"""The kinds of figure of a conditional fit, and the panels that each is made of."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from kcde_cli.conditional.fit import ConditionalFit
from kcde_cli.errors import InputError, unknown_name
from kcde_cli.report.fit import curve_panels, law_panels, selection_panels, views
from kcde_cli.report.fit.captions import Caption
from kcde_cli.report.fit.fit_summary import Quantities
from kcde_cli.report.fit.places import Place, column_named
from kcde_cli.report.fit.region_panel import draw_regions
from kcde_cli.report.fit.section import AxisStyle, Section

Draw = Callable[[Axes, Section], Caption]
# These show the law of y, and have a panel for each category.
OF_THE_LAW: dict[str, Draw] = {
    "regions": draw_regions,
    "centiles": curve_panels.draw_centiles,
    "mean": curve_panels.draw_mean,
    "probabilities": curve_panels.draw_chances,
    "slices": law_panels.draw_slices,
    "stack": law_panels.draw_stack,
    "surface": law_panels.draw_surface,
}
_OF_THE_CHOICE: dict[str, Draw] = {
    "effects": selection_panels.draw_effects,
    "criterion": selection_panels.draw_criterion,
    "posterior": selection_panels.draw_posterior,
}
KINDS = (*OF_THE_LAW, *_OF_THE_CHOICE, "traces")
_FEW_GROUPS, _MOST_GROUPS = 4, 12  # levels that get a panel each: unasked, and when asked


@dataclass(frozen=True)
class FigureOptions:
    """What the user wants of a figure. `ConditionalFit.plot` describes the fields."""

    along: str | None = None
    by: str | None = None
    at: Sequence[Place] = ()
    asked: Quantities = field(default_factory=Quantities)
    x_style: AxisStyle = field(default_factory=AxisStyle)
    y_style: AxisStyle = field(default_factory=AxisStyle)
    title: str | None = None
    size: tuple[float, float] | None = None


@dataclass(frozen=True)
class Panel:
    """One pair of axes, before it is drawn."""

    kind: str
    draw: Draw
    section: Section


def check_kind(kind: str) -> None:
    """Raise InputError unless there is such a kind of figure."""
    if kind not in KINDS:
        raise InputError(unknown_name("kind of figure", kind, KINDS))


def lacks(kind: str, section: Section) -> str | None:
    """Why a fit has no figure of this kind, if so."""
    fit, selection = section.fit, section.fit.selection
    if kind in ("regions", "centiles", "mean") and fit.y_type == "category":
        return f"{fit.data.variables[-1]} holds categories; draw its probabilities or its slices"
    if kind == "probabilities" and fit.y_type != "count" and not curve_panels.has_events(section):
        return "y has no atoms or categories; give a value for it to exceed"
    if kind in ("traces", "posterior") and selection.chain is None:
        return "only the selector mh runs a chain"
    if kind == "criterion" and not (selection.surface or selection.profiles):
        return "its bandwidths were not chosen by one criterion, as those of lscv and mlcv are"
    return None


def main_section(fit: ConditionalFit, options: FigureOptions) -> Section:
    """Along the column that the user names, or else the number or date that matters most."""
    xs, held = fit.data.variables[:-1], options.at[0] if options.at else Place()
    if options.along is not None:
        column = column_named(options.along, xs)
    else:
        by = None if options.by is None else column_named(options.by, xs)
        # A column that is fixed at one value is wanted as a condition, and not as an axis.
        fixed = [k for k, v in held.given.items() if all(p.given.get(k) == v for p in options.at)]
        column = views.main_column(fit, [by, *fixed])
    styles = options.x_style, options.y_style
    return Section(fit, column, held, None, options.at, options.asked, *styles)


def panels_of(kind: str, section: Section, by: str | None, may_split: bool = True) -> list[Panel]:
    """The panels of one kind. Unasked, a category splits it if that matters and `may_split`."""
    check_kind(kind)
    if reason := lacks(kind, section):
        raise InputError(f"this fit has no figure of {kind}: {reason}")
    if kind == "traces":
        shown = selection_panels.main_bandwidths(section.fit)
        return [Panel(kind, partial(selection_panels.draw_trace, k=k), section) for k in shown]
    if kind in _OF_THE_CHOICE:
        return [Panel(kind, _OF_THE_CHOICE[kind], section)]
    group = _named_group(section, by) if by else _likely_group(section) if may_split else None
    if group is None:
        return [Panel(kind, OF_THE_LAW[kind], section)]
    levels, held = views.levels_to_show(section.fit, group, _MOST_GROUPS).tolist(), section.held
    places = [replace(held, given=held.given | {group: level}) for level in levels]
    return [Panel(kind, OF_THE_LAW[kind], replace(section, held=p, group=group)) for p in places]


def _named_group(section: Section, name: str) -> int:
    xs = section.fit.data.variables[:-1]
    k = column_named(name, xs)
    if k == section.column:
        raise InputError(f"{xs[k]} is along the axis, so it cannot also split the panels")
    if not xs[k].levels and not views.has_few_values(views.seen(section.fit, k)):
        raise InputError(f"{xs[k]} has too many values for a panel each; hold it at one instead")
    return k


def _likely_group(section: Section) -> int | None:
    fit, named = section.fit, {k for place in section.places for k in place.given}
    for k in views.by_effect(fit):
        x = fit.data.variables[k]
        is_free = x.levels and k != section.column and k not in named
        if is_free and len(np.unique(views.seen(fit, k))) <= _FEW_GROUPS:
            return None if x.name in fit.smoothed_away else k
    return None
