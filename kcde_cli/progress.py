"""The progress of a long fit, whose number of steps is not known beforehand."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_on_step: ContextVar[Callable[[], object]] = ContextVar("on_step", default=lambda: None)


def step() -> None:
    """Count one pass over the data, if inside a `shown` block."""
    _on_step.get()()


@contextmanager
def shown(title: str) -> Iterator[None]:
    """Show the steps on standard error, once the work has lasted two seconds."""
    from tqdm import tqdm

    layout = "{desc}: {n} passes over the data [{elapsed}]"
    with tqdm(desc=title, bar_format=layout, delay=2, mininterval=1, leave=False) as bar:
        token = _on_step.set(bar.update)
        try:
            yield
        finally:
            _on_step.reset(token)
