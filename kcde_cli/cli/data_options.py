"""What the commands on a user's data share: the options on files and selectors, and the output."""

import csv
import functools
import json
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from kcde_cli import progress
from kcde_cli.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from kcde_cli.parts import Registry

_SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "space": " "}
_MARKS = {"point": ".", "comma": ",", ".": ".", ",": ","}
_PLOT_KINDS = ("png", "pdf", "svg")
SHARE = click.FloatRange(0, 1, min_open=True, max_open=True)
_CONFIDENCE = 0.95
OUTPUT = click.Path(dir_okay=False, writable=True, readable=False, path_type=Path)


def shared_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options on the selector, the output and the file."""
    options = [
        click.option(
            "-o",
            "--option",
            "options",
            metavar="NAME=VALUE",
            multiple=True,
            help="An option of the selector; `kcde list` shows them. Repeatable.",
        ),
        click.option(
            "--seed", type=click.IntRange(min=0), help="For random steps; fixed by default."
        ),
        click.option("--json", "as_json", is_flag=True, help="Print one JSON object."),
        click.option("--plot", type=OUTPUT, help="Draw the result, as .png, .pdf or .svg."),
    ]
    return with_options(options, file_options(command))


def result_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add --save, and the options on bands. Those reach the command as a `confidence`, or None."""

    @click.option("--bands", is_flag=True, help="Add confidence intervals to the estimates.")
    @click.option(
        "--confidence", type=SHARE, metavar="P", help=f"Their level.  [default: {_CONFIDENCE}]"
    )
    @click.option("--save", type=OUTPUT, help="Save the fit, with its rows, for kcde predict.")
    @functools.wraps(command)
    def with_confidence(bands: bool, confidence: float | None, **others: Any) -> None:
        command(confidence=confidence or (_CONFIDENCE if bands else None), **others)

    return with_confidence


def with_options(options: Sequence[Any], command: Callable[..., None]) -> Callable[..., None]:
    """Add options to a command, so that its help lists them in this order."""
    for option in reversed(options):
        command = option(command)
    return command


def file_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options on how to read the file. They reach the command as one `dialect`."""

    @click.option("--separator", metavar="SEP", help="comma, semicolon, tab, space or a character.")
    @click.option(
        "--decimal",
        type=click.Choice(list(_MARKS)),
        metavar="point|comma",
        help="The decimal mark, where the file leaves it in doubt.",
    )
    @click.option(
        "--header-line", type=click.IntRange(1, 10_000), metavar="N", help="The line of the names."
    )
    @click.option("--no-header", is_flag=True, help="There are no names; call them V1, V2, ...")
    @click.option(
        "--missing", metavar="TEXT", multiple=True, help="Stands for no value. Repeatable."
    )
    @click.option(
        "--keep",
        type=float,
        metavar="NUMBER",
        multiple=True,
        help="Is data, though it looks like a code for no value. Repeatable.",
    )
    @click.option(
        "--dates",
        type=click.Choice(["day-first", "month-first", "year-first", "none"]),
        metavar="ORDER",
        help="day-first, month-first or year-first; none if 20190131 is a number.",
    )
    @click.option("--encoding", metavar="NAME", help="Such as cp1252.  [default: detected]")
    @click.option("--sheet", metavar="NAME", help="The sheet of an .xlsx workbook.")
    @functools.wraps(command)
    def with_dialect(
        separator: str | None,
        decimal: str | None,
        header_line: int | None,
        no_header: bool,
        **others: Any,
    ) -> None:
        from kcde_cli.data.reading.data_file import Dialect

        if no_header and header_line:
            raise InputError("give --header-line or --no-header, not both")
        if separator is not None:
            separator = _SEPARATORS.get(separator, separator)
            if len(separator) != 1 or separator in '"\r\n':
                raise InputError("--separator takes comma, semicolon, tab, space or one character")
        mark = decimal and _MARKS[decimal]
        as_given = {
            name: others.pop(name) for name in ("missing", "keep", "dates", "encoding", "sheet")
        }
        dialect = Dialect(separator, mark, 0 if no_header else header_line, **as_given)
        command(dialect=dialect, **others)

    return with_dialect


def build_selector(
    selectors: "Registry[Any]", name: str | None, options: Sequence[str], has_bandwidth: bool
) -> Any:
    """The named selector with NAME=VALUE options, or None. A value with commas is a list."""
    if has_bandwidth:
        if name or options:
            raise InputError("--bandwidth leaves nothing to select; drop --selector and --option")
        return None
    return selector_of(type(selectors.resolve(name or "auto")), options)


def selector_of(kind: Any, options: Sequence[str], **fixed: Any) -> Any:
    """A selector of this class, with NAME=VALUE options and those that are `fixed`."""
    from kcde_cli.study.config.options import build_part, typed

    values = {}
    for option in options:
        key, equals, text = option.partition("=")
        if not equals:
            raise InputError(f"--option takes NAME=VALUE, not {option!r}")
        items = [typed(item.strip(" []()")) for item in text.split(",")]
        values[key.strip().replace("-", "_")] = items if len(items) > 1 else items[0]
    selector, problems = build_part(kind, values | fixed)
    if problems:
        told = [": ".join([*map(str, place[:1]), problem]) for place, problem in problems]
        raise InputError(f"selector {kind.name}: {'; '.join(told)}")
    return selector


def listed(text: str, option: str, whole: str) -> list[str]:
    """The levels in A,B,C, which is part of an option's `whole` value. Quotes keep a comma."""
    levels = next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True))
    if len(levels) < 2 or not all(map(str.strip, levels)):
        raise InputError(f"{option} takes COL=A,B,... with two levels or more, not {whole!r}")
    return levels


def check_outputs(source: str, plot: Path | None, *others: Path | None) -> None:
    """Refuse, before any work, a path that cannot be written or that would replace the data."""
    if plot and plot.suffix[1:].lower() not in _PLOT_KINDS:
        raise InputError(f"--plot {plot}: the name must end in .png, .pdf or .svg")
    paths = list(filter(None, [plot, *others]))
    for path in paths:
        if [other.resolve() for other in paths].count(path.resolve()) > 1:
            raise InputError(f"{path} is given for both of two outputs")
        if str(path) == "-":
            raise InputError("standard output holds the summary; give each output a file's name")
        if not path.parent.is_dir():
            raise InputError(f"cannot write {path}: there is no folder {path.parent}")
        if not path.exists() and not os.access(path.parent, os.W_OK):
            raise InputError(f"cannot write {path}: the folder is read-only")
        if _is_source(path, source):
            raise InputError(f"{path} is the data file; give the output another name")


def _is_source(path: Path, source: str) -> bool:
    try:
        read = os.fstat(sys.stdin.fileno()) if source == "-" else Path(source).stat()
        return os.path.samestat(path.stat(), read)
    except OSError:  # one of them is not a file yet
        return False


def show_notes(notes: Iterable[str]) -> None:
    """Notes go to standard error, so that the results can be piped."""
    for note in notes:
        click.echo(f"Note: {note}", err=True)


def show_json(summary: dict[str, Any]) -> None:
    """Print the summary for a program."""
    click.echo(json.dumps(summary, indent=2, allow_nan=False))


def draw_plot(path: Path, draw: "Callable[[], Figure]") -> tuple[bytes, list[str]]:
    """A figure in the format that the name ends in, and notes for the user."""
    from kcde_cli.report.canvas import render, styled

    with styled(), progress.shown("Drawing"):
        return render(draw(), path.suffix[1:].lower())


def saved(estimate: Any, path: Path | None) -> dict[Path, bytes]:
    """The file of --save, if one is asked for."""
    if path is None:
        return {}
    from kcde_cli.saving.archive import as_bytes

    return {path: as_bytes(estimate)}


def on_saving(path: Path | None) -> list[str]:
    """The note for a fit that has been saved."""
    note = f"saved the fit as {path}. It holds the fitted rows, so share it only as you would them"
    return [note] * bool(path)


def write_outputs(files: dict[Path, bytes]) -> None:
    """Write all of the files or none. A link may be /dev/stdout, which cannot be taken back.

    Call this before printing, which ends the command if its reader has gone, as after `| head`.
    """
    from kcde_cli.writing import write_together, write_whole

    streams = [p for p in files if p.exists() and (p.is_symlink() or not p.is_file())]
    write_together({path: content for path, content in files.items() if path not in streams})
    for path in streams:
        write_whole(path, files[path])
