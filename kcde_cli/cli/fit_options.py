"""What `kcde fit` and `kcde check` share: the options that say what to fit, and with what."""

import functools
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from kcde_cli.cli.data_options import listed, with_options
from kcde_cli.errors import InputError

if TYPE_CHECKING:
    from kcde_cli.data.reading.data_file import Dialect
    from kcde_cli.data.reading.fit_columns import Roles
    from kcde_cli.kernels.continuous import ConditionalKernel
    from kcde_cli.parts import Part, Registry


@dataclass(frozen=True)
class FitRequest:
    """The options, checked as far as they can be without the file."""

    roles: "Roles"
    lags: tuple[int, ...]
    bounds: tuple[float | None, float | None] | None
    kernel: "ConditionalKernel"
    bandwidth: tuple[float, ...] | None
    selectors: "Registry[Any]"  # with those of any plug-in

    def read(self, source: str, dialect: "Dialect") -> tuple[dict[str, Any], list[str]]:
        """The arguments of `fit_conditional` but `selector`, `bandwidth` and `rng`; and notes."""
        from kcde_cli.data.reading.fit_columns import read_columns

        found = read_columns(source, self.roles, dialect)
        y, y_type = found.y, self.roles.y_type
        if y.dtype == "category":  # the reader has decided that these are labels
            y, y_type = y.cat.rename_categories(str), y_type or "category"
        arguments = {"x": found.x, "y": y, "weights": found.weights, "time": found.time}
        stated = {"kernel": self.kernel, "bounds": self.bounds, "y_type": y_type, "lags": self.lags}
        return arguments | stated, found.notes


class FitCommand(click.Command):
    """A command whose --bandwidth takes all the numbers that follow it, which click cannot do."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        words, rest = [], list(args)
        while rest:
            words.append(rest.pop(0))
            option, _, first = words[-1].partition("=")
            if option == "--bandwidth" and (numbers := list(takewhile(_is_number, rest))):
                words[-1] = f"--bandwidth={first} {' '.join(numbers)}"
                del rest[: len(numbers)]
        return super().parse_args(ctx, words)


def _once(context: click.Context, option: click.Parameter, names: Sequence[str]) -> str | None:
    """Left to itself, click would take the last of several in silence."""
    if len(names) > 1:
        raise InputError(f"{option.opts[0]} takes one column, not {' and '.join(map(repr, names))}")
    return names[0] if names else None


_COLUMNS: dict[str, Any] = {"metavar": "COL", "multiple": True}
_COLUMN: dict[str, Any] = _COLUMNS | {"callback": _once}
plugin_option = click.option(
    "--plugin",
    "plugins",
    type=click.Path(path_type=Path),
    metavar="FILE",
    multiple=True,
    help="A Python file with a kernel or a selector of your own.",
)
_OPTIONS = [
    click.option("--y", required=True, help="What to estimate: numbers or labels.", **_COLUMN),
    click.option(
        "--x", help="What it depends on: numbers, dates or labels. Repeatable.", **_COLUMNS
    ),
    click.option("--labels", help="Take a column as categories, as written.", **_COLUMNS),
    click.option(
        "--ordered",
        metavar="COL[=A,B,C]",
        multiple=True,
        help="Take a column as ordered categories, with the least first.",
    ),
    click.option("--weights", help="How much each row counts.", **_COLUMN),
    click.option("--time", help="The dates or numbers that put the rows in order.", **_COLUMN),
    click.option(
        "--lag",
        "lags",
        type=click.IntRange(min=1),
        metavar="K",
        multiple=True,
        help="Take y from K steps earlier as an x. Repeatable.",
    ),
    click.option(
        "--bounds",
        type=(str, str),
        metavar="LO HI",
        help="The least and greatest possible y; none for an open end.  [default: auto finds them]",
    ),
    click.option(
        "--y-type",
        type=click.Choice(["continuous", "count", "category"]),
        help="What y is.  [default: auto decides]",
    ),
    click.option("--kernel", default="gaussian", metavar="K", show_default=True),
    click.option("--bandwidth", metavar="A... B", help="Fixed: one for each x and lag, then y's."),
    plugin_option,
]


def fit_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options to a `FitCommand`. They reach it as one `request`."""

    @functools.wraps(command)
    def with_request(
        x: tuple[str, ...],
        lags: tuple[int, ...],
        ordered: tuple[str, ...],
        bounds: tuple[str, str] | None,
        kernel: str,
        bandwidth: str | None,
        plugins: tuple[Path, ...],
        **others: Any,
    ) -> None:
        from kcde_cli.data.reading.fit_columns import Roles

        if not x and not lags:
            raise InputError("give --x COL, or --lag K to take earlier values of y as x")
        if len(set(lags)) < len(lags):
            raise InputError(f"--lag {max(lags, key=lags.count)} is given twice")
        named = {name: others.pop(name) for name in ("y", "labels", "weights", "time", "y_type")}
        levels = dict(_levels(option, [*x, named["y"]]) for option in ordered)
        ends = (_end(bounds[0]), _end(bounds[1])) if bounds else None
        widths = None if bandwidth is None else _bandwidths(bandwidth, len(x) + len(lags))
        kernels, selectors = _registries(plugins)
        with _explaining(plugins):
            roles, smoother = Roles(x=x, ordered=levels, **named), kernels.resolve(kernel)
            command(request=FitRequest(roles, lags, ends, smoother, widths, selectors), **others)

    return with_options(_OPTIONS, with_request)


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def _end(text: str) -> float | None:
    if text.lower() != "none" and not _is_number(text):
        raise InputError(f"--bounds takes two numbers, or none for either, not {text!r}")
    return None if text.lower() == "none" else float(text)


def _bandwidths(text: str, columns: int) -> tuple[float, ...]:
    words = text.split()
    if len(words) != columns + 1 or not all(map(_is_number, words)):
        raise InputError(
            f"--bandwidth takes {columns + 1} numbers with spaces between them, one for "
            f"{'x' if columns == 1 else 'each x'} and then one for y, not {text.strip()!r}"
        )
    return tuple(map(float, words))


def _levels(option: str, columns: list[str]) -> tuple[str, list[str]]:
    """The column and the levels that --ordered gives. A column's name may itself hold a =."""
    starts = [name for name in columns if f"{option}=".startswith(f"{name}=")]
    name = max(starts, key=len, default=option.partition("=")[0])
    return name, [] if name == option else listed(option[len(name) + 1 :], "--ordered", option)


def _registries(plugins: Sequence[Path]) -> "tuple[Registry[Any], Registry[Any]]":
    """The kernels and the selectors, with those that the plug-ins define."""
    from kcde_cli.conditional.registry import KERNELS, SELECTORS

    if not plugins:
        return KERNELS, SELECTORS
    from kcde_cli.study.families import load_family
    from kcde_cli.study.plugins import extended

    family = replace(load_family("conditional"), selectors=SELECTORS)  # a user has no oracles
    family = extended(family, plugin_parts(plugins))
    return family.kernels, family.selectors


def plugin_parts(plugins: Sequence[Path]) -> "list[type[Part]]":
    """The classes that the files of --plugin define."""
    parts = []
    for path in plugins:
        from kcde_cli.study.plugins import Plugin, explain

        if path.suffix != ".py" or not path.is_file():
            raise InputError(f"--plugin: there is no Python file at {str(path)!r}")
        try:
            parts += Plugin.read(path).parts()
        except (Exception, SystemExit) as error:
            cause = error if isinstance(error, InputError) else explain(error)
            raise InputError(f"{path} failed to load: {cause}") from None
    return parts


@contextmanager
def _explaining(plugins: Sequence[Path]) -> Iterator[None]:
    """Report a failure inside a plug-in as bad input, with its line."""
    try:
        yield
    except Exception as error:
        files = {frame.f_code.co_filename for frame, _ in traceback.walk_tb(error.__traceback__)}
        if files.isdisjoint(str(path.resolve()) for path in plugins):
            raise
        from kcde_cli.study.plugins import explain

        raise InputError(f"the plug-in failed: {explain(error)}") from None
