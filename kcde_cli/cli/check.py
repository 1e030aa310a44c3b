"""`kcde check`: how well a fit to the user's data predicts rows that it has not seen."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from kcde_cli.cli import data_options
from kcde_cli.cli.fit_options import FitCommand, FitRequest, fit_options
from kcde_cli.errors import InputError

if TYPE_CHECKING:
    from kcde_cli.data.reading.data_file import Dialect


@click.command(cls=FitCommand)
@click.argument("data")
@fit_options
@click.option(
    "--selector",
    "names",
    metavar="S",
    multiple=True,
    help="A selector to test. Repeatable.  [default: auto, also beside --bandwidth]",
)
@click.option(
    "--folds",
    type=int,
    metavar="K",
    default=5,
    show_default=True,
    help="Into how many parts the rows are split.",
)
@data_options.shared_options
def check(
    data: str,
    request: FitRequest,
    names: tuple[str, ...],
    folds: int,
    options: tuple[str, ...],
    seed: int | None,
    as_json: bool,
    plot: Path | None,
    dialect: "Dialect",
) -> None:
    """Test a fit on rows that it has not seen, and give a verdict.

    DATA is read as by `kcde fit`. Each part of the rows tests a fit to the others; in time, a fit
    to the earlier ones. The exit status is 1 if every selector, or the given bandwidth, fails.

    \b
    Examples:
      kcde check geyser.csv --x waiting --y duration --plot check.png
      kcde check geyser.csv --x waiting --y duration --selector auto --selector lscv
      kcde check geyser.csv --x waiting --y duration --bandwidth 4 0.2
      kcde check rain.csv --y mm --time date --lag 1 --json
    """
    from kcde_cli.conditional.checking.api import run_checkup, score_table
    from kcde_cli.report.fit.check_text import check_summary, check_text

    data_options.check_outputs(data, plot, None)
    if options and len(names) > 1:
        raise InputError(
            "--option is for one selector; to compare several with options, use Python"
        )
    selectors = [
        data_options.build_selector(request.selectors, name, options, has_bandwidth=False)
        for name in dict.fromkeys(names or ["auto"])
    ]
    arguments, notes = request.read(data, dialect)
    try:
        checkup = run_checkup(
            **arguments, selectors=selectors, bandwidth=request.bandwidth, folds=folds, rng=seed
        )
        table = score_table(checkup)
        notes += table.attrs["notes"]
        summary = check_summary(checkup, table) | {"notes": list(notes)}
        if plot:
            from kcde_cli.report.fit.check_figure import check_figure

            picture, on_plot = data_options.draw_plot(plot, lambda: check_figure(checkup, table))
            data_options.write_outputs({plot: picture})
            notes += on_plot
    finally:
        data_options.show_notes(notes)  # those on the file may explain an error
    if as_json:
        data_options.show_json(summary)
    else:
        click.echo(check_text(checkup, table))
    judged = ["given"] if request.bandwidth else checkup.selectors
    if set(table["verdict"][judged]) == {"fail"}:
        click.get_current_context().exit(1)
