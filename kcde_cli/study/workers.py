"""Worker processes on this machine, and what the runner asks of any set of workers."""

import ctypes
import io
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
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
_MOST_ON_WINDOWS = 60  # workers; it can wait for no more at once
_WATCH_SECONDS = 0.5  # between a worker's looks at whether the run is alive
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
    if sys.platform == "win32":
        count = min(count, _MOST_ON_WINDOWS)
    executor = ProcessPoolExecutor(
        count, initializer=_start_worker, initargs=(os.getpid(),), env=ONE_THREAD
    )
    try:
        # The first task starts every process, and they import while the parent reads the config.
        with (
            _interrupts_held(),
            redirect_stdout(sys.stdout or io.StringIO()),  # loky flushes both, even if None
            redirect_stderr(sys.stderr or io.StringIO()),
        ):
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
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    # pythonw.exe and IDLE give a worker no standard streams, and loky's fault handler needs one.
    sys.stderr = sys.stderr or Path(os.devnull).open("w", encoding="utf-8")  # noqa: SIM115
    # What a plug-in prints must not land among the results.
    sys.stdout = sys.stderr
    with suppress(OSError):
        os.dup2(2, 1)
    reuse_freed_memory()
    import_module("kcde_cli.study.stages")


def _end_with(pid: int) -> None:
    """End this process once that one has ended. A killed run cannot stop its workers itself."""
    import psutil

    # Not os.getppid, which on Windows goes on naming a parent that has ended.
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(pid)
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(_WATCH_SECONDS)
    os._exit(1)
