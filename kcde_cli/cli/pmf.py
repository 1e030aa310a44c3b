"""`kcde pmf`: a mass function from the user's counts or categories."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

import click

from kcde_cli import progress
from kcde_cli.cli import data_options
from kcde_cli.errors import InputError

if TYPE_CHECKING:
    from kcde_cli.data.reading.data_file import Dialect


@click.command()
@click.argument("data")
@click.option(
    "--column", "columns", metavar="COL", multiple=True, help="Repeatable.  [default: all]"
)
@click.option("--frequency", metavar="COL", help="The column that says how often a row was seen.")
@click.option("--raw", is_flag=True, help="Each row is one observation, whatever it looks like.")
@click.option("--wide", is_flag=True, help="The file is a two-way table of frequencies.")
@click.option(
    "--labels", metavar="COL", multiple=True, help="Take a column as categories, as written."
)
@click.option(
    "--levels", metavar="COL=A,B,...", multiple=True, help="All of a column's categories, in order."
)
@click.option(
    "--bounds",
    metavar="COL=LO,HI",
    multiple=True,
    help="The least and greatest possible counts; leave one out for an open end.",
)
@click.option(
    "--kernel",
    "kernels",
    metavar="K",
    multiple=True,
    help="Once, or once for each column.  [default: binomial for counts, dirdu for categories]",
)
@click.option("--selector", metavar="S", help="How to choose the smoothing.  [default: auto]")
@click.option(
    "--bandwidth",
    "bandwidths",
    type=float,
    metavar="H",
    multiple=True,
    help="Fixed: once, or once for each column.",
)
@click.option("--normalise/--no-normalise", default=True, help="Scale to mass 1.  [default: yes]")
@click.option("--grid", type=data_options.OUTPUT, help="Write the table of all cells as CSV.")
@data_options.result_options
@data_options.shared_options
def pmf(
    data: str,
    columns: tuple[str, ...],
    frequency: str | None,
    raw: bool,
    wide: bool,
    labels: tuple[str, ...],
    levels: tuple[str, ...],
    bounds: tuple[str, ...],
    kernels: tuple[str, ...],
    selector: str | None,
    bandwidths: tuple[float, ...],
    normalise: bool,
    grid: Path | None,
    confidence: float | None,
    save: Path | None,
    options: tuple[str, ...],
    seed: int | None,
    as_json: bool,
    plot: Path | None,
    dialect: "Dialect",
) -> None:
    """Estimate the joint mass function of counts or categories in a table (- for stdin).

    DATA is a CSV file or a workbook. It has a row for each observation, or a row for each cell
    with its frequency, or with --wide it is a two-way table.

    \b
    Examples:
      kcde pmf visits.csv --column doctor --column dentist --plot visits.pdf
      kcde pmf table.csv --frequency households
      kcde pmf hair-by-eye.xlsx --wide
      kcde pmf survey.csv --column answer --levels answer=no,maybe,yes --json
      kcde sample F1 -n 200 | kcde pmf - --selector local-bayes
    """
    from kcde_cli.data.reading.counts import Categories, read_counts, read_wide_counts
    from kcde_cli.data.reading.data_file import DataFile, naming
    from kcde_cli.discrete.api import fit_pmf
    from kcde_cli.discrete.registry import KERNELS, SELECTORS
    from kcde_cli.report.fit import pmf_summary

    if raw and frequency:
        raise InputError("give --frequency or --raw, not both")
    if wide and (raw or frequency or columns):
        raise InputError("--wide reads the whole table; drop --column, --frequency and --raw")
    data_options.check_outputs(data, plot, grid, save)
    smoothers = [KERNELS.resolve(name) for name in kernels]
    chooser = data_options.build_selector(SELECTORS, selector, options, bool(bandwidths))
    if chooser and "normalise" in chooser.model_fields_set:
        raise InputError("the option normalise is for studies; here, --no-normalise sets it")
    codes = not all(smoother.ordered for smoother in smoothers)
    categories = Categories(labels, dict(map(_levels, levels)), codes)
    ends = list(map(_bounds, bounds))

    with naming(data):
        file = DataFile(data, [*columns, *filter(None, [frequency])], dialect, wide)
        rows, frequencies = (
            read_wide_counts(file, categories)
            if wide
            else read_counts(file, columns, frequency, raw, categories)
        )
        names = list(rows)
        bounded = {names[file.place(name, names)]: pair for name, pair in ends}
    declared = rows.select_dtypes("category")
    with progress.shown("Fitting"):
        estimate = fit_pmf(
            rows,
            smoothers[0] if len(smoothers) == 1 else smoothers or None,
            chooser,
            bandwidths or None,
            frequencies=frequencies,
            levels={name: column.cat.categories.tolist() for name, column in declared.items()},
            bounds=bounded,
            normalise=normalise,
            rng=seed,
        )
        cells = estimate.table(level=confidence)
    summary = pmf_summary.summarise(estimate, normalise)
    if confidence:
        summary["confidence"] = confidence
    summary["notes"] = [*file.notes, *estimate.notes]

    files: dict[Path, bytes] = {}
    on_plot: list[str] = []
    if grid:
        files[grid] = pmf_summary.as_csv(cells).encode()
    if plot:
        from kcde_cli.report.fit.pmf_figure import pmf_figure

        files[plot], on_plot = data_options.draw_plot(
            plot, lambda: pmf_figure(estimate, cells, confidence)
        )
    data_options.write_outputs(files | data_options.saved(estimate, save))
    data_options.show_notes([*summary["notes"], *on_plot, *data_options.on_saving(save)])
    if grid and not cells.attrs["complete"]:
        data_options.show_notes([f"the full table is too large: {grid} has observed cells only"])
    if as_json:
        data_options.show_json(summary | pmf_summary.as_records(cells))
    else:
        click.echo(pmf_summary.as_text(summary, cells))


def _bounds(option: str) -> tuple[str, tuple[int | None, int | None]]:
    found = re.fullmatch(r"(.+)= *(\d{1,15})? *, *(?:(\d{1,15})|inf)? *", option)
    if not found:
        raise InputError(f"--bounds takes COL=LO,HI with counts, such as k=1,5, not {option!r}")
    low, high = (int(end) if end else None for end in found.groups()[1:])
    return found[1], (low, high)


def _levels(option: str) -> tuple[str, list[str]]:
    name, _, levels = option.partition("=")
    return name, data_options.listed(levels, "--levels", option)
