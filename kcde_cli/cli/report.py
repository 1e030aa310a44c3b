"""`kcde report`: a finished study's figures and tables."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import click
from matplotlib.figure import Figure

from kcde_cli.errors import InputError, unknown_name
from kcde_cli.report.canvas import render, styled
from kcde_cli.report.study import tables
from kcde_cli.report.study.markup import file_names
from kcde_cli.report.study.portraits import portrait_figures
from kcde_cli.report.study.study_figures import study_figures
from kcde_cli.results.folder import as_csv, claimed, write_report
from kcde_cli.results.printed_tables import printed_of
from kcde_cli.results.reading import find_studies, read_manifest, read_results
from kcde_cli.results.records import Results
from kcde_cli.results.summary import fitted_rates
from kcde_cli.study.design import Cell, Design, rebuilt
from kcde_cli.study.replay import portrait_of

_MOST_MODELS, _MOST_ROWS = 3, 1000  # that are fitted again, unless the user asks for others


class _Wanted(NamedTuple):
    """The replication to draw."""

    models: tuple[str, ...]
    kernel: str | None
    n: int | None
    number: int
    design: Design | None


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
@click.option(
    "--replication",
    type=click.IntRange(0),
    default=1,
    metavar="R",
    help="The sample whose estimates are drawn; 0 for none.  [default: 1]",
)
@click.option(
    "--model",
    "models",
    multiple=True,
    metavar="LABEL",
    help=f"Its model. Repeatable.  [default: the first {_MOST_MODELS}]",
)
@click.option("--kernel", metavar="LABEL", help="Its kernel.  [default: the first]")
@click.option(
    "-n", type=int, metavar="N", help=f"Its size.  [default: the largest up to {_MOST_ROWS}]"
)
@click.option(
    "--config", metavar="CONFIG", help="The study's config, to draw the parts of its plug-ins too."
)
def report(
    folders: tuple[Path, ...],
    kinds: tuple[str, ...],
    replication: int,
    models: tuple[str, ...],
    kernel: str | None,
    n: int | None,
    config: str | None,
) -> None:
    """Write a study's figures, and its tables in LaTeX and Markdown, into its folder.

    DIR is a results folder, or a folder of them.

    \b
    Examples:
      kcde report results/table31
      kcde report results --format svg
      kcde report results/selectors --model model-3.6 -n 100 --replication 7
    """
    design = None
    if config is not None:
        from kcde_cli.study.config.reader import read_config
        from kcde_cli.study.config.shipped import find_config

        design = read_config(find_config(config))
    wanted = _Wanted(models, kernel, n, replication, design)
    written, notes = [], set[str]()
    try:
        for given in folders:
            for folder in find_studies(given):
                with claimed(folder, read_manifest(folder)):
                    files = _report_files(folder, kinds, wanted, notes)
                    write_report(folder, files)
                written.append(f"{folder}: {' '.join(files)}\n")
    finally:  # printing comes last, so that a closed pipe costs no file
        click.echo("".join(f"Note: {note}\n" for note in sorted(notes)), nl=False, err=True)
        click.echo("".join(written), nl=False)


def _report_files(
    folder: Path, kinds: tuple[str, ...], wanted: _Wanted, notes: set[str]
) -> dict[str, bytes]:
    """The content of each file of the report. What the user should know is added to `notes`."""
    results = read_results(folder)
    printed, rates = printed_of(results.manifest.config), fitted_rates(results)
    texts, remarks = tables.report_tables(results)
    notes.update(remarks)
    files = {name: text.encode() for name, text in texts.items()}
    if len(rates):
        files["rates.csv"] = as_csv(rates)
    with styled():
        names: list[str] = []
        drawn = _replication_figures(results, wanted, notes) if wanted.number else ()
        for title, figure in chain(study_figures(results, printed, rates), drawn):
            name = (names := file_names([*names, title]))[-1]
            for kind in kinds:
                files[f"figure-{name}.{kind}"], remarks = render(figure, kind)
                notes.update(remarks)
    return files


def _replication_figures(
    results: Results, wanted: _Wanted, notes: set[str]
) -> Iterator[tuple[str, Figure]]:
    """The figures of one sample of each wanted model, which is drawn and fitted again."""
    manifest, config, known = (
        results.manifest,
        results.manifest.config,
        results.manifest.config.axes,
    )
    labels = wanted.models or known["model"][:_MOST_MODELS]
    kernel = wanted.kernel or known["kernel"][0]
    n = wanted.n or max((n for n in config.n if n <= _MOST_ROWS), default=min(config.n))
    for kind, value in [*(("model", label) for label in labels), ("kernel", kernel), ("n", str(n))]:
        if value not in known[kind]:
            raise InputError(f"{manifest.name}: {unknown_name(kind, value, known[kind])}")
    if wanted.number > config.m:
        raise InputError(f"{manifest.name} has only {config.m} replications")
    models, kernels, selectors = (
        rebuilt(results, axis, wanted.design) for axis in ("models", "kernels", "selectors")
    )
    has_all = (
        {*labels} <= {*models} and kernel in kernels and len(selectors) == len(config.selectors)
    )
    if not has_all and wanted.design:
        notes.add(f"the config lacks parts of {manifest.name}, so their estimates are not drawn")
    elif not has_all and config.plugins:
        notes.add("to draw a replication with a plug-in's parts, name the config with --config")
    for label in labels:
        if label not in models or kernel not in kernels or not selectors:
            continue
        cells = [
            Cell(manifest.family, models[label], kernels[kernel], selector, n, config.seed)
            for selector in selectors.values()
        ]
        portrait, changed = portrait_of(results, cells, wanted.number)
        notes.update(
            f"{name} no longer gives the bandwidths in {manifest.name}, so its estimate is not "
            "drawn; run the study again"
            for name in changed
        )
        for kind, figure in portrait_figures(portrait) if portrait else ():
            yield f"{kind} {label}", figure
