"""Workers on a dask.distributed cluster.

This uses dask's own client, which raises when a task keeps killing its worker. joblib's dask
back end would wait for ever.
"""

import logging
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from typing import Any

from threadpoolctl import threadpool_limits

from kcde_cli.errors import InputError
from kcde_cli.fingerprint import code_digest
from kcde_cli.study.workers import ONE_THREAD, WorkerError, Workers, reuse_freed_memory

_POLL_SECONDS = 1  # between asking the scheduler how many workers it has
_LOG = logging.getLogger("distributed.client")


@contextmanager
def cluster_workers(address: str) -> Iterator[Workers]:
    """The workers of a running scheduler. They may come and go."""
    try:
        dask, distributed = import_module("dask"), import_module("distributed")
    except ImportError:
        raise InputError("--scheduler needs dask: pip install distributed") from None
    # dask's own setting, 30 s unless changed, is also how long to wait for a worker.
    patience = dask.utils.parse_timedelta(dask.config.get("distributed.comm.timeouts.connect"))
    try:
        # First, as a client that is refused a malformed address hangs when it is collected.
        distributed.comm.resolve_address(address)
        client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"cannot reach a dask scheduler at {address}: {error}") from None
    executor = client.get_executor(pure=False)
    threads, last_poll, last_worker = 0, 0.0, 0.0

    def submit(task: Callable[..., Any], *arguments: Any) -> Any:
        # As one partial, so that dask does not search the arguments for tasks of its own.
        return executor.submit(partial(_run_like_local, code_digest(), task, *arguments))

    def count() -> int:
        nonlocal threads, last_poll, last_worker
        if (now := time.monotonic()) - last_poll > _POLL_SECONDS:
            try:
                threads, last_poll = sum(client.nthreads().values()), now
            except Exception as error:
                raise WorkerError(f"lost the dask scheduler at {address}") from error
            if threads or not last_worker:
                last_worker = now
            elif now - last_worker > patience:
                raise WorkerError(
                    f"the dask scheduler at {address} has had no worker for "
                    f"{patience:g} s: none was started, or the study has killed them all"
                )
        return max(threads, 1)

    _LOG.addFilter(_is_plain)
    try:
        yield Workers(submit, count)
    finally:
        client.close()  # the scheduler drops our tasks, and the cluster stays up
        _LOG.removeFilter(_is_plain)


def _is_plain(record: logging.LogRecord) -> bool:
    """dask logs tracebacks for a lost connection, which we report in a line."""
    return not record.exc_info


def _run_like_local(digest: str, task: Callable[..., Any], *arguments: Any) -> Any:
    """Run a task as a local worker would, or refuse if the result could differ."""
    if code_digest() != digest:
        raise WorkerError(
            "a dask worker has another version of kcde, NumPy, SciPy or scikit-learn; "
            "install the same on all, and restart the workers"
        )
    os.environ.update(ONE_THREAD)  # for libraries that are yet to be loaded
    threadpool_limits(1)  # not undone, as another thread may be in the middle of a task
    reuse_freed_memory()
    return task(*arguments)
