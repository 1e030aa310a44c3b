"""Worker processes on this machine, and what the runner asks of any set of workers."""

import ctypes
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from typing import Any

# The number of BLAS threads changes the last bits of a sum, so it is one everywhere.
ONE_THREAD = dict.fromkeys(
    [
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "MKL_NUM_THREADS",
        "BLIS_NUM_THREADS",
        "VECLIB_MAXIMUM_THREADS",
    ],
    "1",
)
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h


class WorkerError(RuntimeError):
    """The workers cannot finish the study. The command line prints the message and exits with 1."""


@dataclass(frozen=True)
class Workers:
    """Somewhere to run tasks."""

    submit: Callable[..., Future[Any]]  # starts a function on its arguments
    count: Callable[[], int]  # how many run at once; raises WorkerError if none ever will


@contextmanager
def local_workers(jobs: int | None) -> Iterator[Workers]:
    """joblib's loky processes. Even one job gets its own, so that every run computes alike."""
    from joblib.externals.loky import ProcessPoolExecutor, cpu_count

    count: int = jobs or cpu_count()
    executor = ProcessPoolExecutor(
        count, initializer=_start_worker, initargs=(os.getpid(),), env=ONE_THREAD
    )
    try:
        # The first task starts every process, and they import while the parent reads the config.
        with _interrupts_held():
            executor.submit(int)
        yield Workers(executor.submit, lambda: count)
    finally:
        # This is why kcde depends on psutil: with neither it nor pgrep, loky hangs here.
        executor.shutdown(kill_workers=True)


def reuse_freed_memory() -> None:
    """Stop glibc from handing each large temporary array back to the system.

    The limits are those that it would grow to by itself. dask pins them far lower in its workers,
    where page faults then make the estimators three times slower.
    """
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 64 << 20)


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """Processes started here inherit a block on Ctrl-C, so none dies noisily while importing."""
    if not hasattr(signal, "pthread_sigmask"):  # Windows
        yield
        return
    # Start the workers' resource tracker first, as starting it unblocks the signal.
    import_module("multiprocessing.resource_tracker").ensure_running()
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _start_worker(parent: int) -> None:
    def follow_parent() -> None:  # it cannot stop its workers if it gets SIGKILL
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":  # on Windows a launcher may stand between the two
        threading.Thread(target=follow_parent, daemon=True).start()
    os.dup2(2, 1)  # what a plug-in prints must not land among the results
    reuse_freed_memory()
    import_module("kcde_cli.study.stages")
