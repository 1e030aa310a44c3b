"""What a worker does. It imports little, as every worker pays for what is imported here."""

import json
import pickle
import time
import warnings
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from functools import cache, lru_cache
from importlib import import_module
from typing import Any, NamedTuple

from kcde_cli.study.design import Cell
from kcde_cli.study.families import load_family
from kcde_cli.study.plugins import Plugin, explain
from kcde_cli.study.seeds import draw_sample

BATCH_SECONDS = 0.25  # a batch reports back after this long, so a kill loses little work
WHOLE_CELL = 0  # stands for a replication's number, in work that is done once for a cell
# The estimators import these on first use, which takes far longer than a small replication.
_LATE_IMPORTS = ("scipy.optimize", "scipy.sparse", "scipy.special")

# The key under which a replication's answer tells of the measures that failed. The rest stands.
FAILED_MEASURES = "message"

_warned: ContextVar[list[str]] = ContextVar("warned")


class Stage(NamedTuple):
    """One kind of work in a cell.

    `work` is called with the cell, then a replication's sample and number; or for WHOLE_CELL,
    with the cell alone. It returns what JSON can hold.
    """

    cell: Cell
    work: Callable[..., Any]
    key: str | None = None  # the name that its outcomes are saved under, if they are


class Outcome(NamedTuple):
    """The result of a stage for one replication."""

    payload: bytes  # JSON; empty if the work failed
    seconds: float  # of CPU
    warning: str = ""
    error: str = ""  # beside a payload, that of the measures which failed


def run_batch(
    plugins: Sequence[Plugin], pickled_stage: bytes, replications: Sequence[int]
) -> list[Outcome]:
    """Work through the replications in order until the time is up; always do the first.

    The stage comes pickled because its classes may exist only once the plug-ins are loaded.
    """
    for plugin in plugins:
        plugin.load()
    stage = _loaded(pickled_stage)
    _catch_warnings()
    deadline = time.monotonic() + BATCH_SECONDS
    outcomes = []
    for replication in replications:
        outcomes.append(_attempt(stage, replication))
        if time.monotonic() > deadline:
            break
    return outcomes


@lru_cache(maxsize=8)
def _loaded(pickled_stage: bytes) -> Stage:
    """Unpickle a stage, and import what it needs before any work is timed.

    It is kept between batches, and so is whatever its model has cached.
    """
    stage: Stage = pickle.loads(pickled_stage)
    load_family(stage.cell.family)
    if stage.cell.pooling is None:  # a pooled oracle runs no selector
        for name in _LATE_IMPORTS:
            import_module(name)
    return stage


def _attempt(stage: Stage, replication: int) -> Outcome:
    """Do the work and time it. Drawing the sample is not timed."""
    cell = stage.cell
    warned: list[str] = []
    token = _warned.set(warned)
    payload, error = b"", ""
    stopwatch = _stopwatch()
    try:
        if replication == WHOLE_CELL:
            answer = stage.work(cell)
        else:
            rows = draw_sample(cell.model.part, cell.n, cell.seed, replication)
            stopwatch = _stopwatch()
            answer = stage.work(cell, rows, replication)
        if isinstance(answer, dict):
            error = answer.pop(FAILED_MEASURES, "")
        payload = json.dumps(answer, default=float).encode()
    except (Exception, SystemExit) as failure:
        error = explain(failure)
    finally:
        _warned.reset(token)
    return Outcome(payload, stopwatch(), "".join(warned), error)


def _stopwatch() -> Callable[[], float]:
    """Start timing, and give a function that reads this thread's CPU seconds since then.

    A coarse CPU clock cannot time short work. So this reads the elapsed time, but never more than
    one tick above the CPU clock's reading.
    """
    tick, wall, cpu = _cpu_tick(), time.perf_counter(), time.thread_time()
    return lambda: min(time.perf_counter() - wall, time.thread_time() - cpu + tick)


@cache
def _cpu_tick() -> float:
    """The step of the CPU clock: 15.6 ms on Windows, whatever `get_clock_info` says."""
    start = time.thread_time()
    while (now := time.thread_time()) == start:
        pass
    return now - start


@cache
def _catch_warnings() -> None:
    """Keep each attempt's first warning. `catch_warnings` would mix those of several threads."""
    show = warnings.showwarning

    def keep(message: Warning, *details: Any) -> None:
        warned = _warned.get(None)
        if warned is None:
            show(message, *details)
        elif not warned:
            warned.append(explain(message))

    warnings.showwarning = keep  # type: ignore[assignment]
    warnings.simplefilter("always", append=True)
