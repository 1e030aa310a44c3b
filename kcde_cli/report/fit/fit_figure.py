"""Lays the panels of a conditional fit out: as an overview, or as the kinds that are asked for."""

import math
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from kcde_cli.conditional.fit import ConditionalFit
from kcde_cli.errors import EstimateWarning
from kcde_cli.report.canvas import WIDTH, short
from kcde_cli.report.fit import views
from kcde_cli.report.fit.captions import Caption, set_captions, wrap
from kcde_cli.report.fit.curve_panels import has_events
from kcde_cli.report.fit.figure_kinds import (
    OF_THE_LAW,
    FigureOptions,
    Panel,
    lacks,
    main_section,
    panels_of,
)
from kcde_cli.report.fit.places import Place, rows_at
from kcde_cli.report.fit.section import AxisStyle, Section

_OVERVIEW_PANELS = 9  # for several x
_MOST_IN_PAIRS = 6  # more panels stand three abreast
_ONE_PANEL = (4.6, 3.2)  # inches
_ROW_HEIGHTS = {2: 2.3, 3: 2.0}  # inches, by the number of panels across
_TRACE_HEIGHT = 1.3
_COLOUR_BAR = (1.03, 0, 0.04, 1)  # left, bottom, width and height, as shares of its panel
_MINOR = 0.1  # of the greatest effect: a column with less gets no panel in the overview


def fit_figure(fit: ConditionalFit, kinds: Sequence[str], options: FigureOptions) -> Figure:
    """These kinds in one figure; with none, an overview of all that the fit has to show."""
    section, figure = main_section(fit, options), Figure(layout="constrained")
    if not kinds and len(fit.columns) == 1:
        panels, axes = _overview_of_one(figure, section)
    else:
        panels = [panel for kind in kinds for panel in panels_of(kind, section, options.by)]
        panels = panels or _overview_of_several(section, options.by)
        axes = grid_for(figure, panels)
    draw_panels(panels, axes, options, is_own=True)
    return figure


def shape_of(panels: Sequence[Panel]) -> tuple[int, int]:
    """The rows and the columns of a grid for these panels."""
    count = len(panels)
    if all(panel.kind == "traces" for panel in panels):
        return count, 1
    runs = Counter((panel.kind, panel.section.column) for panel in panels).values()
    in_threes = all(run in (3, 5, 6) for run in runs)
    across = 3 if count > _MOST_IN_PAIRS or in_threes else min(count, 2)
    return math.ceil(count / across), across


def grid_for(figure: Figure, panels: Sequence[Panel]) -> list[Axes]:
    """Size an empty figure for these panels, and give it axes for each."""
    down, across = shape_of(panels)
    height = _ROW_HEIGHTS.get(across, _TRACE_HEIGHT)
    figure.set_size_inches(_ONE_PANEL if len(panels) == 1 else (WIDTH, 0.4 + down * height))
    grid = figure.add_gridspec(down, across)
    return [figure.add_subplot(grid[k], label=panel.kind) for k, panel in enumerate(panels)]


def draw_panels(
    panels: Sequence[Panel], axes: Sequence[Axes], options: FigureOptions, is_own: bool
) -> None:
    """Draw each panel on its axes. A figure that `is_own` may get a title and a footnote."""
    figure = axes[0].get_figure(root=True)
    assert figure is not None
    if options.size and is_own:
        figure.set_size_inches(options.size)
    with warnings.catch_warnings(action="ignore", category=EstimateWarning):  # the panels mark them
        captions = [panel.draw(one, panel.section) for panel, one in zip(panels, axes, strict=True)]
    _share_scales(panels, axes)

    kinds = [panel.kind for panel in panels]
    is_overview = len({panel.section.column for panel in panels}) > 1
    has_heading = is_own and len(panels) > 1
    has_heading &= len(set(kinds)) == 1 or is_overview or bool(options.title)
    heading = captions[0].title if options.title is None else options.title
    legends = [[key.get_label() for key in caption.keys] for caption in captions]
    for k, (panel, caption) in enumerate(zip(panels, captions, strict=True)):
        is_first = kinds.index(panel.kind) == k
        title = caption.title if options.title is None else options.title * (k == 0)
        title *= is_first and not (has_heading and k == 0)
        title = "\n".join(filter(None, [title, _group_name(panel.section)]))
        remarks = [] if options.title == "" else caption.remarks
        is_served = not is_first and legends[k] == legends[kinds.index(panel.kind)]
        captions[k] = Caption(title, remarks, () if is_served else caption.keys, is_served)
    texts = (
        [figure.suptitle(heading, x=0.01, ha="left", size=9.5)] if has_heading and heading else []
    )
    if (footnote := _footnote(panels)) and is_own and options.title != "":
        texts.append(figure.supxlabel(footnote, x=0.01, ha="left", size=7))
    # What matplotlib warns of here, such as a missing letter, it repeats when the figure is drawn.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        for text in texts:
            wrap(text, 0.98 * figure.bbox.width)
        set_captions(figure, dict(zip(axes, captions, strict=True)), is_own and not options.size)


def _overview_of_one(figure: Figure, section: Section) -> tuple[list[Panel], list[Axes]]:
    left = ["regions"] * (not lacks("regions", section)) + ["probabilities"] * has_events(section)
    has_chain = not lacks("traces", section)
    left += ["criterion"] * (not has_chain and not lacks("criterion", section))
    mosaic, heights = [[kind, "stack"] for kind in left], [3.3, 1.9, 1.9][: len(left)]
    if has_chain:
        mosaic, heights = [*mosaic, ["a", "posterior"], ["b", "posterior"]], [*heights, 1.3, 1.3]
    figure.set_size_inches(WIDTH, sum(heights))
    axes = figure.subplot_mosaic(mosaic, height_ratios=heights, width_ratios=[1.15, 1])  # type: ignore[arg-type]
    others = ["stack", *["posterior"] * has_chain]
    kinds = [*left, *others, *["traces"] * has_chain]
    panels = [panel for kind in kinds for panel in panels_of(kind, section, None)]
    return panels, [axes[name] for name in [*left, *others, *"ab" * has_chain]]


def _overview_of_several(section: Section, by: str | None) -> list[Panel]:
    """The main column with a panel for each category, the next columns alone, and the effects."""
    fit = section.fit
    kind = "probabilities" if fit.y_type == "category" else "regions"
    panels = panels_of(kind, section, by)
    last = ["probabilities"] * (kind == "regions" and has_events(section))
    shown, effects = (section.column, panels[0].section.group), list(fit.effects.values())
    others = [
        k for k in views.by_effect(fit) if k not in shown and effects[k] >= _MINOR * max(effects)
    ]
    for k in others[: max(_OVERVIEW_PANELS - len(panels) - len(last) - 1, 0)]:
        panels += panels_of(kind, replace(section, column=k, x_style=AxisStyle()), None, False)
    for extra in [*last, "effects"]:
        panels += panels_of(extra, section, None, may_split=False)
    return panels


def _share_scales(panels: Sequence[Panel], axes: Sequence[Axes]) -> None:
    """Panels of one kind get one scale of y and of colour, so that they can be compared."""
    for kind in OF_THE_LAW:
        alike = [one for panel, one in zip(panels, axes, strict=True) if panel.kind == kind]
        for which in ["y", "x"][: 2 if kind in ("slices", "stack") else 1] if alike[1:] else []:
            _share_axis(alike, which)
        meshes = [one.collections[0] for one in alike if kind == "surface"]
        for mesh in meshes:
            mesh.set_clim(0, max(other.get_clim()[1] for other in meshes))
        for mesh, last in zip(meshes[-1:], alike[-1:], strict=False):
            last.figure.colorbar(mesh, last.inset_axes(_COLOUR_BAR), label=mesh.get_label())


def _share_axis(panels: list[Axes], which: str) -> None:
    """Give the panels limits that hold all of theirs, and the ticks of the longest."""
    limits = np.array([getattr(one, f"get_{which}lim")() for one in panels])
    longest = getattr(panels[int(np.ptp(limits, axis=1).argmax())], f"{which}axis")
    for one in panels:
        if longest.get_scale() != "linear":  # then its ticks are fixed
            labels = [label.get_text() for label in longest.get_ticklabels()]
            getattr(one, f"set_{which}ticks")(longest.get_ticklocs(), labels)
        one.set(**{f"{which}lim": (limits.min(), limits.max())})


def _group_name(section: Section) -> str:
    if section.group is None:
        return ""
    x = section.fit.data.variables[section.group]
    level = views.brief(x, section.held.given[section.group])
    return f"{short(x.name, 30, 1)} = {short(level, 30, 1)}"


def _footnote(panels: Sequence[Panel]) -> str:
    """At which values the other columns are held, and what the marks mean."""
    laws = [panel for panel in panels if panel.kind in OF_THE_LAW]
    if not laws:
        return ""
    fit, sections = laws[0].section.fit, [panel.section for panel in laws]
    curves = [panel for panel in laws if panel.kind not in ("slices", "stack")]
    sentences = []
    values: dict[int, float] = {}
    for panel in laws:
        section = panel.section
        held, free = section.held, {section.column, section.group}
        if section.places and panel not in curves:  # each of those laws is named by its own values
            held = Place(is_next=held.is_next)
            free = {section.group} | set.intersection(*(set(one.given) for one in section.places))
        row = rows_at(fit, [held])[0]
        values |= {k: row[k] for k in views.by_effect(fit) if k not in free}
    if values:
        pairs = views.listed_values(fit, values, lambda text: short(text, 24, 1))
        sentences.append(f"Held where not shown: {pairs}.")
        if any(panel.kind != "surface" for panel in curves):
            sentences.append("Dots are from the rows nearest to those values.")
    if any(panel.section.is_remote.any() for panel in curves):
        sentences.append("Faded: far from every row.")
    for k, count in _levels_left_out(sections).items():
        sentences.append(f"{count:,} levels of {short(fit.columns[k], 24, 1)} are not shown.")
    confidence = sections[0].asked.confidence
    if confidence and any(panel.kind not in ("stack", "surface") for panel in laws):
        sentences.append(f"Curves are on their {100 * confidence:g}% pointwise confidence bands.")
    return " ".join(sentences)


def _levels_left_out(sections: Sequence[Section]) -> dict[int, int]:
    """How many levels of each column on an axis or across panels had no room."""
    shown = {one.column: len(one.along.labels) for one in sections if one.along.labels}
    for k in {one.group for one in sections if one.group is not None}:
        shown[k] = len({one.held.given[k] for one in sections if one.group == k})
    counts = {k: len(set(views.seen(sections[0].fit, k))) - count for k, count in shown.items()}
    return {k: count for k, count in counts.items() if count}
