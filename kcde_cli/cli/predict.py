"""`kcde predict`: a saved fit's answers for new rows."""

import math
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from kcde_cli import progress
from kcde_cli.cli import data_options
from kcde_cli.cli.fit_options import plugin_option, plugin_parts
from kcde_cli.errors import InputError

if TYPE_CHECKING:
    from kcde_cli.conditional.fit import ConditionalFit
    from kcde_cli.data.reading.data_file import Dialect
    from kcde_cli.data.reading.new_rows import FileRows
    from kcde_cli.discrete.fit import MassFit


@click.command()
@click.argument("saved", metavar="FIT", type=click.Path(path_type=Path))
@click.argument("new_data")
@click.option(
    "--quantile",
    "probabilities",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    metavar="P",
    multiple=True,
    help="A quantile to add. Repeatable.  [default: 0.05, 0.5 and 0.95]",
)
@click.option("--exceed", type=float, metavar="T", multiple=True, help="Add P(y > T). Repeatable.")
@click.option("--out", type=data_options.OUTPUT, help="Write here, and not to standard output.")
@plugin_option
@data_options.file_options
def predict(
    saved: Path,
    new_data: str,
    probabilities: tuple[float, ...],
    exceed: tuple[float, ...],
    out: Path | None,
    plugins: tuple[Path, ...],
    dialect: "Dialect",
) -> None:
    """Add a saved fit's predictions to a table (- for stdin), and write it as CSV.

    FIT is a file from --save or fit.save. NEW_DATA has the fit's x columns, and is read as `kcde
    fit` reads its file. If it has y too, the density and the CDF at that y are added. For a fit
    with lags it has the series, and a last row with no y gets the forecast.

    \b
    Examples:
      kcde fit geyser.csv --x waiting --y duration --save geyser.kcde
      kcde predict geyser.kcde new.csv --quantile 0.1 --quantile 0.9 --exceed 4 --out next.csv
    """
    from kcde_cli.conditional.fit import ConditionalFit
    from kcde_cli.loading import load_with
    from kcde_cli.report.fit.prediction_csv import prediction_csv

    if not all(map(math.isfinite, [*probabilities, *exceed])):
        raise InputError("--quantile and --exceed take finite numbers")
    out = None if str(out) == "-" else out
    data_options.check_outputs(new_data, None, out)
    for needed in (saved, *plugins):
        if out and out.exists() and needed.exists() and out.samefile(needed):
            raise InputError(f"{out} is one of the inputs; give the output another name")

    fit = load_with(saved, plugin_parts(plugins))
    if isinstance(fit, ConditionalFit):
        rows, added = _of_conditional(fit, new_data, dialect, probabilities, exceed)
    elif probabilities or exceed:
        raise InputError(f"{saved} holds a mass function; drop --quantile and --exceed")
    else:
        rows, added = _of_mass(fit, new_data, dialect)
    text, notes = prediction_csv(rows, added)
    if out:
        data_options.write_outputs({out: text.encode()})
    if len(marked := added["caveat"].astype(bool).nonzero()[0]):
        line, first = rows.cells.index[marked[0]], added["caveat"][marked[0]]
        notes.append(f"rows with a caveat: {len(marked):,}. The first is on line {line}: {first}")
    data_options.show_notes([*rows.notes, *notes])
    if not out:
        sys.stdout.write(text)
        sys.stdout.flush()  # here, where a closed pipe is still handled


def _of_conditional(
    fit: "ConditionalFit",
    source: str,
    dialect: "Dialect",
    probabilities: Sequence[float],
    exceed: Sequence[float],
) -> tuple["FileRows", dict[str, Any]]:
    from kcde_cli.conditional.predictions import predictions
    from kcde_cli.data.reading.new_rows import read_new_rows

    *needed, y = fit.data.variables
    if series := fit.series:
        needed = [one for one in needed if one not in series.variables]
        needed += [one for one in (series.time, y) if one and one not in needed]
    rows = read_new_rows(source, needed, dialect, optional=[y])
    x, observed = dict(rows.values.items()), rows.values.get(y.name)
    if series:
        x |= series.columns(observed, x[series.time.name] if series.time else None)
        if rows.values[y.name].notna().all():
            rows.notes.append(f"to forecast the next value, add a row in which {y} is NA")
    with progress.shown("Predicting"):
        return rows, predictions(fit, x, observed, probabilities, exceed)


def _of_mass(fit: "MassFit", source: str, dialect: "Dialect") -> tuple["FileRows", dict[str, Any]]:
    import numpy as np

    from kcde_cli.data.reading.new_rows import read_new_rows
    from kcde_cli.data.variable import Variable

    variables = [
        Variable(name, "category" if name in fit.levels else "count", fit.levels.get(name))
        for name in fit.columns
    ]
    rows = read_new_rows(source, variables, dialect)
    caveats = np.full(len(rows.values), None)
    for one in reversed(variables):
        values, fault = rows.values[one.name], "an unknown level" if one.levels else "no count"
        caveats[np.isnan(one.encode(values))] = f"{one} holds {fault}"
        caveats[values.isna()] = f"there is no prediction, as {one} is missing"
    return rows, {"probability": fit.pmf(rows.values), "caveat": caveats}
