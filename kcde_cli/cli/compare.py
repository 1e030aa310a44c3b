"""`kcde compare`."""

from pathlib import Path

import click

from kcde_cli.fingerprint import files_digest
from kcde_cli.report.study.markup import as_text
from kcde_cli.report.study.verdicts import tally, time_table, verdict_table
from kcde_cli.results.folder import COMPARISON, as_csv
from kcde_cli.results.printed_tables import printed_of
from kcde_cli.results.reading import NoResults, find_studies, read_manifest, read_results
from kcde_cli.results.records import Manifest, Printed
from kcde_cli.study.comparison import COLUMNS, compare_times, compare_values, unmatched_rows
from kcde_cli.writing import write_whole


@click.command()
@click.argument("folders", nargs=-1, type=click.Path(path_type=Path), metavar="[DIR]...")
def compare(folders: tuple[Path, ...]) -> None:
    """Set results beside the printed tables.

    DIR is a results folder, or a folder of them; by default results/, without results/reference.
    A number matches if it is within rounding and four standard errors of the printed one. The exit
    status is 1 for an unexplained difference, a missing cell, or nothing to compare.

    \b
    Examples:
      kcde compare
      kcde compare results/table31
    """
    outcomes: list[tuple[str, bool]] = []
    tables: list[str] = []
    skipped = []
    for given in folders or [Path("results")]:
        for folder in find_studies(given):
            try:
                if printed := printed_of(read_manifest(folder).config):
                    outcomes.append(_compare(folder, printed, tables))
                else:
                    skipped.append(folder)
            except NoResults as error:
                outcomes.append((str(error), False))
    for folder in skipped:  # printing comes last, so that a closed pipe costs no file
        click.echo(f"Skipped {folder}: its config names no printed table.", err=True)
    for table in tables:
        click.echo(table)
    if not outcomes:
        raise click.ClickException("no results of a printed table. Try `kcde run table31` first.")
    for line, passed in outcomes:
        click.echo(f"{'ok    ' if passed else 'FAILED'}  {line}")
    if not all(passed for _, passed in outcomes):
        raise SystemExit(1)


def _compare(folder: Path, printed: Printed, tables: list[str]) -> tuple[str, bool]:
    """Write comparison.csv and add to `tables`. Return the tally, and whether all passed."""
    results = read_results(folder)
    if _was_edited(folder, results.manifest):
        return f"{folder}: {printed.title} has changed. `kcde run` reads it again.", False
    values, times = compare_values(results, printed), compare_times(results, printed)
    if len(values):
        tables.append(as_text(verdict_table(values, printed)))
    if len(times):
        tables.append(as_text(time_table(times, printed)))
    if unmatched := unmatched_rows(results):
        tables.append("\n".join(unmatched) + "\n")
    write_whole(folder / COMPARISON, as_csv(values[COLUMNS]))
    passed = values["passed"].all() and times["ours"].notna().all()
    return f"{folder}: {tally(values, times)}", bool(passed)


def _was_edited(folder: Path, manifest: Manifest) -> bool:
    """Whether the user's table is still beside its config, and is not the one that was copied."""
    config = manifest.config
    if not (manifest.source and config.printed and config.own_table):
        return False
    path = (folder / manifest.source).parent / config.printed
    return path.is_file() and files_digest([path]) != config.own_table.digest
