"""Settings of BLAS and NumPy that hold for the length of one call, and one of memory."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController


@cache
def _controller(with_scipy: bool) -> ThreadpoolController:
    """Kept, as finding the libraries takes milliseconds. SciPy loads a BLAS of its own."""
    return ThreadpoolController()


@contextmanager
def one_thread() -> Iterator[None]:
    """Run a function with one BLAS thread.

    A fit's matrix products are many and small. More threads gain nothing on them, change the last
    bits, and on a busy machine make them a hundred times slower.
    """
    with _controller("scipy.linalg" in sys.modules).limit(limits=1, user_api="blas"):
        yield


@contextmanager
def _short_buffer() -> Iterator[None]:
    """Run a function with a short NumPy buffer.

    NumPy copies any broadcast row that is much shorter than its buffer, at three times the cost.
    """
    with np.errstate():  # restores the size
        np.setbufsize(512)
        yield


on_one_thread, unbuffered = one_thread(), _short_buffer()  # to be used as decorators

# Once it has freed a block this large, Linux's allocator keeps smaller ones for reuse. Otherwise it
# hands each temporary array back to the system, and getting fresh memory doubles the time of a sum.
np.empty(2**24, dtype=np.uint8)
