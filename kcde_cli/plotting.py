"""Figures from Python: `fit.plot` and `kcde.check(plot=True)`, as `report/fit/` draws them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from kcde_cli.conditional.checking.checkup import Checkup
from kcde_cli.conditional.fit import ConditionalFit
from kcde_cli.errors import InputError, unknown_name
from kcde_cli.report.canvas import STYLE
from kcde_cli.report.fit.check_figure import check_figure
from kcde_cli.report.fit.figure_kinds import FigureOptions, Panel, main_section, panels_of
from kcde_cli.report.fit.fit_figure import draw_panels, grid_for, shape_of
from kcde_cli.report.fit.fit_summary import Quantities
from kcde_cli.report.fit.places import NEXT, Place, column_named
from kcde_cli.report.fit.ruler import SCALES
from kcde_cli.report.fit.section import AxisStyle


def plot(
    fit: ConditionalFit,
    kind: str,
    ax: Any,
    *,
    along: str | None = None,
    by: str | None = None,
    at: Any = None,
    quantiles: Any = (),
    exceed: Any = (),
    level: float = 0.95,
    bands: bool | float = False,
    xlabel: str | None = None,
    ylabel: str | None = None,
    xscale: str | None = None,
    yscale: str | None = None,
    title: str | None = None,
) -> Any:
    """Draw one kind of figure, and return its axes, or a list of them if it has several panels."""
    for scale in {xscale, yscale} - {None, *SCALES}:
        raise InputError(unknown_name("scale", scale, SCALES))
    shares, limits = (np.ravel(np.asarray(one, float)).tolist() for one in (quantiles, exceed))
    confidence = Quantities.level if bands is True else float(bands) or None
    asked = Quantities(shares, limits, (), level, confidence)
    asked.check(fit.data.variables[-1])
    styles = AxisStyle(xlabel, xscale), AxisStyle(ylabel, yscale)
    options = FigureOptions(along, by, _places(fit, at, along), asked, *styles, title)
    panels = panels_of(kind, main_section(fit, options), by, may_split=not isinstance(ax, Axes))
    if ax is not None:
        axes = _axes_for(panels, ax)
        draw_panels(panels, axes, options, is_own=False)
    else:
        # Mathematical text stays on, for labels that the user adds afterwards.
        with _new_figure(STYLE | {"text.parse_math": True}) as figure:
            draw_panels(panels, axes := grid_for(figure, panels), options, is_own=True)
    return axes if len(axes) > 1 else axes[0]


def plot_check(checkup: Checkup, table: pd.DataFrame) -> None:
    """Draw the picture of `kcde check --plot` as pyplot's current figure."""
    with _new_figure(STYLE) as figure:
        check_figure(checkup, table, figure)


@contextmanager
def _new_figure(style: dict[str, Any]) -> Iterator[Figure]:
    """One of pyplot's, which is closed again if the drawing fails."""
    with plt.style.context(style):
        figure = plt.figure(layout="constrained")
        try:
            yield figure
        except BaseException:
            plt.close(figure)
            raise


def _places(fit: ConditionalFit, at: Any, along: str | None) -> list[Place]:
    """From values of one column, or a table or a dict with some of the columns."""
    xs = fit.data.variables[:-1]
    if at is None:
        return []
    if fit.series and isinstance(at, str) and at == NEXT:
        return [Place(is_next=True)]
    if not (isinstance(at, Mapping) or hasattr(at, "columns")):
        if along is None and len(xs) > 1:
            raise InputError(f"with several x, `at` names its columns, as in {{{xs[0].name!r}: …}}")
        at = {along or xs[0].name: at}
    columns = [column_named(str(name), xs) for name in at]
    codes = [np.ravel(xs[k].encode_shaped(at[name])) for k, name in zip(columns, at, strict=True)]
    if len({len(values) for values in codes} - {1}) > 1:
        raise InputError("the columns of `at` differ in length")
    rows = np.transpose(np.broadcast_arrays(*codes))
    if not np.isfinite(rows).all():
        raise InputError("`at` has a missing or an infinite value")
    return [Place(dict(zip(columns, row, strict=True))) for row in rows.tolist()]


def _axes_for(panels: Sequence[Panel], given: Any) -> list[Axes]:
    """One for each panel. A lone pair of axes gives its place in the figure to several."""
    axes: list[Axes] = np.ravel(given).tolist()
    if not all(isinstance(one, Axes) for one in axes):
        raise InputError(f"ax must be matplotlib axes, or a list of them, not {given!r}")
    if len(axes) == len(panels):
        return axes
    if len(axes) != 1 or (place := axes[0].get_subplotspec()) is None:
        raise InputError(f"this figure has {len(panels)} panels, and `ax` has {len(axes)}")
    figure, grid = axes[0].figure, place.subgridspec(*shape_of(panels))
    axes[0].remove()
    return [figure.add_subplot(grid[k]) for k in range(len(panels))]
