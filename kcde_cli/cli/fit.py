"""`kcde fit`: a conditional density from the user's data."""

import math
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

import click

from kcde_cli import progress
from kcde_cli.cli import data_options
from kcde_cli.errors import EstimateWarning, InputError

if TYPE_CHECKING:
    from kcde_cli.data.reading.data_file import Dialect

_SHARE = click.FloatRange(0, 1, min_open=True, max_open=True)


@click.command()
@click.argument("data")
@click.option("--x", "x_name", metavar="COL", required=True, help="The column to condition on.")
@click.option("--y", "y_name", metavar="COL", required=True, help="The column to estimate.")
@click.option("--kernel", default="gaussian", metavar="K", show_default=True)
@click.option("--selector", metavar="S", help="How to choose the bandwidths.  [default: auto]")
@click.option("--bandwidth", type=(float, float), metavar="A B", help="Fixed, for x and for y.")
@click.option("--at", type=float, metavar="X", multiple=True, help="An x to report. Repeatable.")
@click.option(
    "--quantile",
    "probabilities",
    type=_SHARE,
    metavar="P",
    multiple=True,
    default=(0.05, 0.25, 0.5, 0.75, 0.95),
    help="A quantile to report. Repeatable.",
)
@click.option(
    "--level",
    type=_SHARE,
    metavar="P",
    default=0.95,
    help="Mass of the highest-density region, shown beside 0.5.  [default: 0.95]",
)
@click.option("--grid", type=data_options.OUTPUT, help="Write the density and the CDF as CSV.")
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
    x_name: str,
    y_name: str,
    kernel: str,
    selector: str | None,
    bandwidth: tuple[float, float] | None,
    at: tuple[float, ...],
    probabilities: tuple[float, ...],
    level: float,
    grid: Path | None,
    grid_size: tuple[int, int],
    options: tuple[str, ...],
    seed: int | None,
    as_json: bool,
    plot: Path | None,
    dialect: "Dialect",
) -> None:
    """Estimate the density of y given x from a CSV file, or from standard input if DATA is -.

    \b
    Examples:
      kcde fit geyser.csv --x waiting --y duration --plot geyser.pdf
      kcde fit geyser.csv --x waiting --y duration --at 60 --at 80 --json
      kcde fit geyser.csv --x waiting --y duration --selector mh -o iterations=40000
      kcde sample model-3.6 -n 500 | kcde fit - --x x --y y
    """
    from kcde_cli.conditional.api import fit_conditional
    from kcde_cli.conditional.registry import KERNELS, SELECTORS
    from kcde_cli.data.reading.data_file import read_pairs
    from kcde_cli.report.fit import fit_summary

    if not all(map(math.isfinite, [*at, *probabilities, level])):
        raise InputError("--at, --quantile and --level take finite numbers")
    data_options.check_outputs(data, plot, grid)
    smoother = KERNELS.resolve(kernel)
    chooser = data_options.build_selector(SELECTORS, selector, options, bool(bandwidth))

    x, y, notes = read_pairs(data, x_name, y_name, dialect)
    names = (str(x.name), str(y.name))
    data_options.show_notes(notes)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", EstimateWarning)  # the summary has each x's caveat
        with progress.shown("Fitting"):
            estimate = fit_conditional(x, y, smoother, chooser, bandwidth, rng=seed)
            summary = fit_summary.summarise(estimate, names, at, probabilities, level)
        summary["notes"] = [*notes, *estimate.notes]
        data_options.show_notes(estimate.notes)
        if as_json:
            data_options.show_json(summary)
        else:
            click.echo(fit_summary.as_text(summary))
        data_options.show_notes(filter(None, (row["caveat"] for row in summary["at"])))
        if grid:
            grid.write_bytes(fit_summary.grid_csv(estimate, names, at, grid_size).encode())
        if plot:
            from kcde_cli.report.fit.fit_figure import fit_figure

            data_options.save_plot(plot, lambda: fit_figure(estimate, names, level, at))
