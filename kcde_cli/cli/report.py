"""`kcde report`: a finished study's figures and tables."""

from pathlib import Path

import click

from kcde_cli.report.canvas import render, styled
from kcde_cli.report.study import tables
from kcde_cli.report.study.study_figures import study_figures
from kcde_cli.results.folder import as_csv, claimed, write_report
from kcde_cli.results.printed_tables import read_printed
from kcde_cli.results.reading import find_studies, read_manifest, read_results
from kcde_cli.results.summary import fitted_rates


@click.command()
@click.argument(
    "folders", nargs=-1, required=True, type=click.Path(path_type=Path), metavar="DIR..."
)
@click.option(
    "--format",
    "kinds",
    type=click.Choice(["png", "pdf", "svg"], case_sensitive=False),
    multiple=True,
    default=("png", "pdf"),
    help="Of the figures. Repeatable.  [default: png and pdf]",
)
def report(folders: tuple[Path, ...], kinds: tuple[str, ...]) -> None:
    """Write a study's figures, and its tables in LaTeX and Markdown, into its folder.

    DIR is a results folder, or a folder of them.

    \b
    Examples:
      kcde report results/table31
      kcde report results --format svg
    """
    written, notes = [], set[str]()
    try:
        for given in folders:
            for folder in find_studies(given):
                with claimed(folder, read_manifest(folder)):
                    files = _report_files(folder, kinds, notes)
                    write_report(folder, files)
                written.append(f"{folder}: {' '.join(files)}\n")
    finally:  # printing comes last, so that a closed pipe costs no file
        click.echo("".join(f"Note: {note}\n" for note in sorted(notes)), nl=False, err=True)
        click.echo("".join(written), nl=False)


def _report_files(folder: Path, kinds: tuple[str, ...], notes: set[str]) -> dict[str, bytes]:
    """The content of each file of the report. What the user should know is added to `notes`."""
    results = read_results(folder)
    source = results.manifest.config.printed
    printed = read_printed(source) if source else None
    rates = fitted_rates(results)
    latex, remarks = tables.latex_tables(results)
    notes.update(remarks)
    files = {"tables.tex": latex.encode(), "tables.md": tables.markdown_tables(results).encode()}
    if len(rates):
        files["rates.csv"] = as_csv(rates)
    with styled():
        for name, figure in study_figures(results, printed, rates):
            for kind in kinds:
                files[f"figure-{name}.{kind}"], remarks = render(figure, kind)
                notes.update(remarks)
    return files
