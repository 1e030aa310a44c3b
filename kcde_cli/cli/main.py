"""The `kcde` command: its subcommands, its help and its exit statuses."""

import errno
import io
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import click

from kcde_cli import __version__

# Each is a module here that defines a command of its own name. The summaries stand here so that
# `kcde --help` imports none of them.
COMMANDS = {
    "run": "Run simulation studies, or resume them.",
    "compare": "Set results beside the printed tables.",
    "report": "Draw a study's figures and write its LaTeX tables.",
    "list": "Show the configs, models, kernels and selectors.",
    "sample": "Write a sample from a model as CSV.",
    "fit": "Estimate a conditional density from your data.",
    "check": "Test a fit on rows that it has not seen.",
    "pmf": "Estimate a mass function from your counts or categories.",
    "predict": "Add a saved fit's predictions to new rows.",
}
BAD_INPUT = 2
INTERRUPTED = 130
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


@contextmanager
def _signals_as_interrupts() -> Iterator[None]:
    """Make SIGTERM unwind like Ctrl-C, so that work is saved and the workers are stopped."""
    received = []

    def interrupt(number: int, frame: object) -> None:
        received.append(number)
        raise KeyboardInterrupt

    previous = {number: signal.signal(number, interrupt) for number in _STOP_SIGNALS}
    try:
        yield
    except Exception:
        if received:  # in the middle of an import, an interrupt can come out as another error
            raise KeyboardInterrupt from None
        raise
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def _is_closed_pipe(error: Exception) -> bool:
    """Windows reports a write to a closed pipe as an invalid argument, with no file's name."""
    if sys.platform == "win32" and isinstance(error, OSError) and error.errno == errno.EINVAL:
        return error.filename is None
    return isinstance(error, BrokenPipeError)


class Commands(click.Group):
    """Loads a command when it is called, and turns what stops it into an exit status."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in COMMANDS:
            command: click.Command = getattr(import_module(f"kcde_cli.cli.{cmd_name}"), cmd_name)
            return command
        if ctx.resilient_parsing:  # the shell is completing a word
            return None
        from kcde_cli.errors import unknown_name

        ctx.fail(unknown_name("command", cmd_name, COMMANDS))

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def main(self, *arguments: Any, **options: Any) -> Any:
        # On Windows, click would expand *, ? and [...] even in quotes: data[1].csv to data1.csv.
        options.setdefault("windows_expand_args", False)
        return super().main(*arguments, **options)

    def invoke(self, ctx: click.Context) -> Any:
        from kcde_cli.errors import InputError

        # kcde draws only into files, and a notebook passes on a back end that may be absent here.
        os.environ["MPLBACKEND"] = "agg"
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                # Windows gives a file or a pipe a code page with no ≠ or Greek letters.
                encoding = None if stream.isatty() else "utf-8"
                stream.reconfigure(encoding=encoding, errors="backslashreplace")
        try:
            with _signals_as_interrupts():
                return super().invoke(ctx)
        except (InputError, OSError) as error:
            if _is_closed_pipe(error):  # as in `kcde sample ... | head`; click then ends quietly
                raise BrokenPipeError(errno.EPIPE, "the reader has gone") from None
            click.echo(f"Error: {error}", err=True)
            ctx.exit(BAD_INPUT)
        except KeyboardInterrupt as interrupt:
            click.echo(" ".join(["\nInterrupted.", *getattr(interrupt, "__notes__", [])]), err=True)
            ctx.exit(INTERRUPTED)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="kcde", message="%(prog)s %(version)s")
def main() -> None:
    """Kernel estimators of conditional densities and mass functions, and studies of them.

    \b
    Examples:
      kcde run table31                     reproduce a printed table
      kcde compare                         judge it against the print
      kcde run my-study.yaml --jobs 4      run a study of your own
      kcde report results/table31          its figures and LaTeX tables
      kcde fit data.csv --x waiting --y duration
      kcde sample model-3.6 -n 500 | kcde fit - --x x --y y

    Exit status: 0 done, 1 a check, comparison or replication failed, 2 bad input, 130 interrupted.
    """
