"""Progress on standard error. Under pythonw.exe there is no such stream, and nothing is shown."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any

_LOGGED_SECONDS = 10  # between the states of a bar in a log file, so that the file stays short
_on_step: ContextVar[Callable[[], object]] = ContextVar("on_step", default=lambda: None)


def bar(title: str, **options: Any) -> Any:
    """A tqdm bar that leaves no line behind."""
    from tqdm import tqdm

    if sys.stderr and not sys.stderr.isatty():
        options = {"delay": _LOGGED_SECONDS, "mininterval": _LOGGED_SECONDS} | options
    return tqdm(desc=title, leave=False, disable=not sys.stderr, **options)


def tell(line: str) -> None:
    """Print a line above any bar. A closed stream does not stop the work."""
    from tqdm import tqdm

    if sys.stderr:
        with suppress(OSError):
            tqdm.write(line, sys.stderr)


def step() -> None:
    """Count one pass of a fit over its data, if inside a `shown` block."""
    _on_step.get()()


@contextmanager
def shown(title: str) -> Iterator[None]:
    """Show the steps on standard error, once the work has lasted two seconds."""
    layout = "{desc}: {n} passes over the data [{elapsed}]"
    with bar(title, bar_format=layout, delay=2, mininterval=1) as steps:
        token = _on_step.set(steps.update)
        try:
            yield
        finally:
            _on_step.reset(token)
