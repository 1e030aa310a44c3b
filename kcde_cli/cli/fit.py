"""`kcde fit`: the law of one column given another, from the user's data."""

import warnings
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from kcde_cli import progress
from kcde_cli.cli import data_options
from kcde_cli.cli.fit_options import FitCommand, FitRequest, fit_options
from kcde_cli.errors import EstimateWarning, InputError

if TYPE_CHECKING:
    from kcde_cli.conditional.fit import ConditionalFit
    from kcde_cli.data.reading.data_file import Dialect
    from kcde_cli.data.variable import Variable
    from kcde_cli.report.fit.fit_summary import Quantities
    from kcde_cli.report.fit.places import Place

_EACH_KIND = "{kind}"  # in the name of the plot, it gives each figure a file of its own
_OF_Y_KERNEL = ("y_kernel", "y-kernel")  # how the options start that --bandwidth allows
_SCALE = click.Choice(["linear", "log"])
_INCHES = click.FloatRange(2, 30)


@click.command(cls=FitCommand)
@click.argument("data")
@fit_options
@click.option("--selector", metavar="S", help="How to choose the bandwidths.  [default: auto]")
@click.option(
    "--at",
    metavar="X",
    multiple=True,
    help='An x to report, or some of several, as in "age=40,sex=f". Repeatable.',
)
@click.option(
    "--quantile",
    "quantiles",
    type=data_options.SHARE,
    metavar="P",
    multiple=True,
    help="A quantile to report. Repeatable.",
)
@click.option(
    "--exceed", type=float, metavar="T", multiple=True, help="Report P(y > T). Repeatable."
)
@click.option(
    "--density", type=float, metavar="Y", multiple=True, help="Report the density at Y. Repeatable."
)
@click.option(
    "--level",
    type=data_options.SHARE,
    metavar="P",
    default=0.95,
    help="Mass of the highest-density region, shown beside 0.5.  [default: 0.95]",
)
@data_options.result_options
@click.option("--grid", type=data_options.OUTPUT, help="Write the estimate on a grid as CSV.")
@click.option(
    "--grid-size",
    type=(click.IntRange(2, 1000), click.IntRange(2, 2000)),
    metavar="NX NY",
    default=(50, 200),
    help="Points in x (unless --at gives them) and in y.  [default: 50 200]",
)
@click.option(
    "--figure",
    "kinds",
    metavar="KIND",
    multiple=True,
    help="What --plot draws: regions, centiles, mean, probabilities, slices, stack, surface, "
    "effects, criterion, traces or posterior. Repeatable.  [default: an overview]",
)
@click.option("--along", metavar="COL", help="The x that the plot and the grid follow.")
@click.option("--by", metavar="COL", help="A category with a panel for each level.")
@click.option("--x-label", metavar="TEXT", help="The plot's name for x.")
@click.option("--y-label", metavar="TEXT", help="The plot's name for y.")
@click.option("--x-scale", type=_SCALE, help="[default: log if x is very skewed]")
@click.option("--y-scale", type=_SCALE, help="[default: log if y is very skewed]")
@click.option("--title", metavar="TEXT", help="The plot's title; --title= leaves it bare.")
@click.option("--plot-size", type=(_INCHES, _INCHES), metavar="W H", help="In inches.")
@data_options.shared_options
def fit(
    data: str,
    request: FitRequest,
    selector: str | None,
    at: tuple[str, ...],
    quantiles: tuple[float, ...],
    exceed: tuple[float, ...],
    density: tuple[float, ...],
    level: float,
    confidence: float | None,
    save: Path | None,
    grid: Path | None,
    grid_size: tuple[int, int],
    kinds: tuple[str, ...],
    options: tuple[str, ...],
    seed: int | None,
    as_json: bool,
    plot: Path | None,
    dialect: "Dialect",
    **look: Any,
) -> None:
    """Estimate the law of y given one x or several, from a table (- for stdin).

    DATA is a CSV file or a workbook. The result is a density, with a probability for each value
    that many rows share, or a mass function if y holds counts or categories.

    \b
    Examples:
      kcde fit geyser.csv --x waiting --y duration --plot geyser.pdf
      kcde fit geyser.csv --x waiting --y duration --at 60 --at 80 --json
      kcde fit geyser.csv --x waiting --y duration --selector mh -o iterations=40000
      kcde fit rain.csv --x date --y mm --bounds 0 none --exceed 10 --at 2024-06-01
      kcde fit pay.csv --y wage --x age --x sex --at "age=40,sex=f" --bands --save pay.kcde
      kcde fit pay.csv --y wage --x age --x sex --figure centiles --plot centiles.pdf
      kcde fit river.csv --y flow --time date --lag 1 --lag 2
      kcde sample model-3.6 -n 500 | kcde fit - --x x --y y
    """
    from kcde_cli.conditional.api import fit_conditional
    from kcde_cli.conditional.selectors.base import Given
    from kcde_cli.data.variable import Variable
    from kcde_cli.report.fit.fit_summary import Quantities, summarise
    from kcde_cli.report.fit.fit_text import as_text
    from kcde_cli.report.fit.places import column_named, read_place, table_places

    asked = Quantities(quantiles, exceed, density, level, confidence)
    asked.check(Variable("y"))
    plots = _plots(plot, kinds, look)
    for path in plots or [None]:
        data_options.check_outputs(data, path, grid, save)
    bandwidth = request.bandwidth
    if bandwidth and not selector and all(one.startswith(_OF_Y_KERNEL) for one in options):
        chooser = data_options.selector_of(Given, options, bandwidth=bandwidth)
    else:
        chooser = data_options.build_selector(request.selectors, selector, options, bool(bandwidth))

    arguments, notes = request.read(data, dialect)
    files: dict[Path, bytes] = {}
    try:
        *xs, y = _variables(arguments)  # so that a slip in an option does not cost a whole fit
        asked.check(y)
        for text in at:
            read_place(text, xs, bool(request.lags))
        for name in filter(None, [look["along"], look["by"]]):
            column_named(name, xs)
        with warnings.catch_warnings(action="ignore", category=EstimateWarning):  # rows are marked
            with progress.shown("Fitting"):
                estimate = fit_conditional(**arguments, selector=chooser, rng=seed)
                xs = list(estimate.data.variables[:-1])
                given = [read_place(text, xs, bool(request.lags)) for text in at]
                places = table_places(estimate, given)
                summary = summarise(estimate, places, asked)
                text = "" if as_json else as_text(estimate, summary, places)
                if grid:
                    along = look["along"] and column_named(look["along"], xs)
                    files[grid] = _grid(estimate, given, along, grid_size, confidence)
            summary["notes"] = notes = [*notes, *estimate.notes]
            for path, drawn in plots.items():
                draw = partial(_figure, estimate, drawn, given, asked, **look)
                files[path], on_plot = data_options.draw_plot(path, draw)
                notes = [*notes, *on_plot]
        data_options.write_outputs(files | data_options.saved(estimate, save))
        notes = [*notes, *data_options.on_saving(save)]
    finally:
        data_options.show_notes(dict.fromkeys(notes))  # those on the file may explain an error
    if as_json:
        data_options.show_json(summary)
    else:
        click.echo(text)
    data_options.show_notes(dict.fromkeys(filter(None, (row["caveat"] for row in summary["at"]))))


def _plots(
    plot: Path | None, kinds: Sequence[str], look: dict[str, Any]
) -> dict[Path, Sequence[str]]:
    """The kinds of figure in each file."""
    if plot is None:
        idle = [name for name, value in look.items() if value is not None and name != "along"]
        for name in ["figure"] * bool(kinds) + idle:
            raise InputError(f"--{name.replace('_', '-')} is for a plot; add --plot FILE")
        return {}
    from kcde_cli.report.fit.figure_kinds import check_kind

    for kind in kinds:
        check_kind(kind)
    if _EACH_KIND in plot.name and kinds:
        return {plot.with_name(plot.name.replace(_EACH_KIND, kind)): [kind] for kind in kinds}
    return {plot: list(dict.fromkeys(kinds))}


def _variables(arguments: dict[str, Any]) -> "list[Variable]":
    """The x columns and y, as the fit will have them but for levels whose rows it drops."""
    from kcde_cli.conditional.covariates import covariate
    from kcde_cli.data.series import Timeline

    x, y = arguments["x"], covariate(arguments["y"].name, arguments["y"], alone=True)
    own = [] if x is None else [covariate(name, x[name], alone=False) for name in x]
    return [*own, *Timeline(y, arguments["lags"], None).variables, y]


def _grid(
    estimate: "ConditionalFit",
    given: "list[Place]",
    along: int | None,
    size: tuple[int, int],
    confidence: float | None,
) -> bytes:
    from kcde_cli.report.fit.fit_grid import grid_csv, grid_places

    places = grid_places(estimate, given, along, size[0])
    return grid_csv(estimate, places, size[1], confidence).encode()


def _figure(
    estimate: "ConditionalFit",
    kinds: Sequence[str],
    given: "list[Place]",
    asked: "Quantities",
    **look: Any,
) -> Any:
    from kcde_cli.report.fit.figure_kinds import FigureOptions
    from kcde_cli.report.fit.fit_figure import fit_figure
    from kcde_cli.report.fit.section import AxisStyle

    x_style, y_style = (AxisStyle(look[f"{axis}_label"], look[f"{axis}_scale"]) for axis in "xy")
    options = FigureOptions(
        look["along"], look["by"], given, asked, x_style, y_style, look["title"], look["plot_size"]
    )
    return fit_figure(estimate, kinds, options)
