"""`kcde fit`: the law of one column given another, from the user's data."""

import math
import warnings
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from kcde_cli import progress
from kcde_cli.cli import data_options
from kcde_cli.errors import EstimateWarning, InputError

if TYPE_CHECKING:
    from kcde_cli.data.reading.data_file import Dialect
    from kcde_cli.data.variable import Variable

_SHARE = click.FloatRange(0, 1, min_open=True, max_open=True)


def _once(context: click.Context, option: click.Parameter, names: Sequence[str]) -> str:
    """Left to itself, click would take the last of several in silence."""
    if len(names) > 1:
        raise InputError(f"{option.opts[0]} takes one column, not {' and '.join(map(repr, names))}")
    return names[0]


_COLUMN: dict[str, Any] = {"metavar": "COL", "required": True, "multiple": True, "callback": _once}


@click.command()
@click.argument("data")
@click.option("--x", "x_name", help="The column to condition on: numbers or dates.", **_COLUMN)
@click.option("--y", "y_name", help="The column to estimate: numbers or labels.", **_COLUMN)
@click.option(
    "--bounds",
    type=(str, str),
    metavar="LO HI",
    help="The least and greatest possible y; none for an open end.  [default: auto finds them]",
)
@click.option(
    "--y-type",
    type=click.Choice(["continuous", "count", "category"]),
    help="What y is.  [default: auto decides]",
)
@click.option("--labels", metavar="COL", help="Take y's column as categories, as written.")
@click.option("--kernel", default="gaussian", metavar="K", show_default=True)
@click.option("--selector", metavar="S", help="How to choose the bandwidths.  [default: auto]")
@click.option("--bandwidth", type=(float, float), metavar="A B", help="Fixed, for x and for y.")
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
    x_name: str,
    y_name: str,
    bounds: tuple[str, str] | None,
    y_type: str | None,
    labels: str | None,
    kernel: str,
    selector: str | None,
    bandwidth: tuple[float, float] | None,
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
    from kcde_cli.conditional.registry import KERNELS, SELECTORS
    from kcde_cli.data.reading.data_file import read_pairs
    from kcde_cli.data.variable import Variable, holds_dates
    from kcde_cli.report.fit.fit_grid import grid_csv
    from kcde_cli.report.fit.fit_summary import summarise
    from kcde_cli.report.fit.fit_text import as_text

    if not all(map(math.isfinite, [*probabilities, *exceed, level])):
        raise InputError("--quantile, --exceed and --level take finite numbers")
    ends = (_end(bounds[0]), _end(bounds[1])) if bounds else None
    data_options.check_outputs(data, plot, grid)
    smoother = KERNELS.resolve(kernel)
    chooser = data_options.build_selector(SELECTORS, selector, options, bool(bandwidth))

    x, y, notes = read_pairs(data, x_name, y_name, dialect, y_type, labels)
    files: dict[Path, bytes] = {}
    try:
        xs = [_point(text, Variable(x_name, "date" if holds_dates(x) else "number")) for text in at]
        if y.dtype == object:  # the reader has decided that these are labels
            y_type = y_type or "category"
        if y.dtype == object and (probabilities or exceed):
            raise InputError(f"column {y.name!r} holds labels; drop --quantile and --exceed")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", EstimateWarning)  # the summary has each x's caveat
            with progress.shown("Fitting"):
                estimate = fit_conditional(
                    x, y, smoother, chooser, bandwidth, seed, bounds=ends, y_type=y_type
                )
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


def _end(text: str) -> float | None:
    try:
        return None if text.lower() == "none" else float(text)
    except ValueError:
        raise InputError(f"--bounds takes two numbers, or none for either, not {text!r}") from None


def _point(text: str, x: "Variable") -> float:
    """A value of --at, as the number that kcde holds for it."""
    with suppress(InputError):
        # Digits alone would pass as a year, or as a date, where the user may mean neither.
        if math.isfinite(value := float(x.encode(text))) and (x.kind != "date" or "-" in text[1:]):
            return value
    wanted = "ISO dates, such as 2020-01-31" if x.kind == "date" else "finite numbers"
    raise InputError(f"--at takes values of {x}, which are {wanted}, not {text!r}")
