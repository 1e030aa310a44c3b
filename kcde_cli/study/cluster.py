"""Workers on a dask.distributed cluster.

This uses dask's own client, which raises when a task keeps killing its worker. joblib's dask
back end would wait for ever.
"""

import logging
import os
import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from importlib import import_module
from typing import Any

from threadpoolctl import threadpool_limits

from kcde_cli.errors import InputError
from kcde_cli.fingerprint import code_digest
from kcde_cli.study.workers import ONE_THREAD, WorkerError, reuse_freed_memory

_POLL_SECONDS = 1
_LOG = logging.getLogger("distributed.client")


class ClusterWorkers:
    """The workers of a running scheduler. They may come and go."""

    def __init__(self, address: str) -> None:
        try:
            dask, distributed = import_module("dask"), import_module("distributed")
        except ImportError:
            raise InputError("--scheduler needs dask: pip install distributed") from None
        self._address = address
        # dask's own setting, 30 s unless changed, is also how long to wait for a worker.
        timeout = dask.config.get("distributed.comm.timeouts.connect")
        self._patience = dask.utils.parse_timedelta(timeout)
        try:
            # First, as a client that is refused a malformed address hangs when it is collected.
            distributed.comm.resolve_address(address)
            self._client = distributed.Client(address, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise InputError(f"cannot reach a dask scheduler at {address}: {error}") from None
        self._executor = self._client.get_executor(pure=False)
        self._threads = 0
        self._polled = -float("inf")
        self._staffed: float | None = None  # when a worker was last seen

    def __enter__(self) -> "ClusterWorkers":
        _LOG.addFilter(_is_plain)
        return self

    def __exit__(self, *exception: object) -> None:
        self._client.close()  # the scheduler drops our tasks, and the cluster stays up
        _LOG.removeFilter(_is_plain)

    def submit(self, task: Callable[..., Any], *arguments: Any) -> Future[Any]:
        # As one partial, so that dask does not search the arguments for tasks of its own.
        call = partial(_as_at_home, code_digest(), task, *arguments)
        future: Future[Any] = self._executor.submit(call)
        return future

    def count(self) -> int:
        now = time.monotonic()
        if now - self._polled > _POLL_SECONDS:
            try:
                self._threads = sum(self._client.nthreads().values())
            except Exception as error:
                raise WorkerError(f"lost the dask scheduler at {self._address}") from error
            self._polled = now
            if self._threads or self._staffed is None:
                self._staffed = now
            elif now - self._staffed > self._patience:
                raise WorkerError(
                    f"the dask scheduler at {self._address} has had no worker for "
                    f"{self._patience:g} s: none was started, or the study has killed them all"
                )
        return max(self._threads, 1)


def _is_plain(record: logging.LogRecord) -> bool:
    """dask logs tracebacks for a lost connection, which we report in a line."""
    return not record.exc_info


def _as_at_home(digest: str, task: Callable[..., Any], *arguments: Any) -> Any:
    """Run a task as a local worker would, or refuse if the result could differ."""
    if code_digest() != digest:
        raise WorkerError(
            "a dask worker has another version of kcde, NumPy or SciPy than this machine; "
            "install the same on all, and restart the workers"
        )
    os.environ.update(ONE_THREAD)  # for libraries that are yet to be loaded
    threadpool_limits(1)  # not undone, as another thread may be in the middle of a task
    reuse_freed_memory()
    return task(*arguments)
