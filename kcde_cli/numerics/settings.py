"""Settings of BLAS and NumPy that hold for the length of one call."""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar

import numpy as np

P = ParamSpec("P")
R = TypeVar("R")


@cache
def _controller() -> Any:
    """Kept, as finding the libraries takes milliseconds."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def on_one_thread(function: Callable[P, R]) -> Callable[P, R]:
    """Run a function with one BLAS thread.

    A fit's matrix products are many and small. More threads gain nothing on them, change the last
    bits, and on a busy machine make them a hundred times slower.
    """

    @wraps(function)
    def limited(*args: P.args, **kwargs: P.kwargs) -> R:
        with _controller().limit(limits=1, user_api="blas"):
            return function(*args, **kwargs)

    return limited


def unbuffered(function: Callable[P, R]) -> Callable[P, R]:
    """Run a function with a short NumPy buffer.

    NumPy copies any broadcast row that is much shorter than its buffer, at three times the cost.
    """

    @wraps(function)
    def with_short_buffer(*args: P.args, **kwargs: P.kwargs) -> R:
        with np.errstate():  # restores the size
            np.setbufsize(512)
            return function(*args, **kwargs)

    return with_short_buffer
