"""`kcde fit`: the law of one column given another, from the user's data."""

import math
import warnings
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from kcde_cli import progress
from kcde_cli.cli import data_options
from kcde_cli.cli.fit_options import FitCommand, FitRequest, fit_options
from kcde_cli.errors import EstimateWarning, InputError

if TYPE_CHECKING:
    from kcde_cli.data.reading.data_file import Dialect
    from kcde_cli.data.variable import Variable

_SHARE = click.FloatRange(0, 1, min_open=True, max_open=True)


@click.command(cls=FitCommand)
@click.argument("data")
@fit_options
@click.option("--selector", metavar="S", help="How to choose the bandwidths.  [default: auto]")
@click.option("--at", metavar="X", multiple=True, help="An x or an ISO date to report. Repeatable.")
@click.option(
    "--quantile",
    "probabilities",
    type=_SHARE,
    metavar="P",
    multiple=True,
    help="A quantile to report. Repeatable.",
)
@click.option(
    "--exceed", type=float, metavar="T", multiple=True, help="Report P(y > T). Repeatable."
)
@click.option(
    "--level",
    type=_SHARE,
    metavar="P",
    default=0.95,
    help="Mass of the highest-density region, shown beside 0.5.  [default: 0.95]",
)
@click.option("--grid", type=data_options.OUTPUT, help="Write the estimate on a grid as CSV.")
@click.option(
    "--grid-size",
    type=(click.IntRange(2, 1000), click.IntRange(2, 2000)),
    metavar="NX NY",
    default=(50, 200),
    help="Points in x (unless --at gives them) and in y.  [default: 50 200]",
)
@data_options.shared_options
def fit(
    data: str,
    request: FitRequest,
    selector: str | None,
    at: tuple[str, ...],
    probabilities: tuple[float, ...],
    exceed: tuple[float, ...],
    level: float,
    grid: Path | None,
    grid_size: tuple[int, int],
    options: tuple[str, ...],
    seed: int | None,
    as_json: bool,
    plot: Path | None,
    dialect: "Dialect",
) -> None:
    """Estimate the law of y given x from a table (- for stdin).

    DATA is a CSV file or a workbook. The result is a density, with a probability for each value
    that many rows share, or a mass function if y holds counts or categories.

    \b
    Examples:
      kcde fit geyser.csv --x waiting --y duration --plot geyser.pdf
      kcde fit geyser.csv --x waiting --y duration --at 60 --at 80 --json
      kcde fit geyser.csv --x waiting --y duration --selector mh -o iterations=40000
      kcde fit rain.csv --x date --y mm --bounds 0 none --exceed 10 --at 2024-06-01
      kcde sample model-3.6 -n 500 | kcde fit - --x x --y y
    """
    from kcde_cli.conditional.api import fit_conditional
    from kcde_cli.report.fit.fit_grid import grid_csv
    from kcde_cli.report.fit.fit_summary import summarise
    from kcde_cli.report.fit.fit_text import as_text

    if not all(map(math.isfinite, [*probabilities, *exceed, level])):
        raise InputError("--quantile, --exceed and --level take finite numbers")
    data_options.check_outputs(data, plot, grid)
    bandwidth = request.bandwidth
    chooser = data_options.build_selector(request.selectors, selector, options, bool(bandwidth))

    arguments, notes = request.read(data, dialect)
    y = arguments["y"]
    files: dict[Path, bytes] = {}
    try:
        if y.dtype == "category" and (probabilities or exceed):
            raise InputError(f"column {y.name!r} holds labels; drop --quantile and --exceed")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", EstimateWarning)  # the summary has each x's caveat
            with progress.shown("Fitting"):
                estimate = fit_conditional(
                    **arguments, selector=chooser, bandwidth=bandwidth, rng=seed
                )
                xs = [_point(text, estimate.data.variables[0]) for text in at]
                summary = summarise(estimate, xs, probabilities, exceed, level)
                text = "" if as_json else as_text(estimate, summary)
            summary["notes"] = notes = [*notes, *estimate.notes]
            if grid:
                files[grid] = grid_csv(estimate, xs, grid_size).encode()
            if plot:
                from kcde_cli.report.fit.fit_figure import fit_figure

                files[plot], on_plot = data_options.draw_plot(
                    plot, lambda: fit_figure(estimate, level, xs, exceed)
                )
                notes = [*notes, *on_plot]
        data_options.write_outputs(files)
    finally:
        data_options.show_notes(notes)  # those on the file may explain an error
    if as_json:
        data_options.show_json(summary)
    else:
        click.echo(text)
    data_options.show_notes(filter(None, (row["caveat"] for row in summary["at"])))


def _point(text: str, x: "Variable") -> float:
    """A value of --at, as the number that kcde holds for it."""
    with suppress(InputError):
        # Digits alone would pass as a year, or as a date, where the user may mean neither.
        if math.isfinite(value := float(x.encode(text))) and (x.kind != "date" or "-" in text[1:]):
            return value
    wanted = "ISO dates, such as 2020-01-31" if x.kind == "date" else "finite numbers"
    raise InputError(f"--at takes values of {x}, which are {wanted}, not {text!r}")
