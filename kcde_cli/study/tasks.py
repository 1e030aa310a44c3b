"""What a worker does. It imports little, as every worker pays for what is imported here."""

import json
import math
import pickle
import sys
import time
import warnings
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple, cast

import numpy as np

from kcde_cli.arrays import Floats, Rows
from kcde_cli.fingerprint import digest
from kcde_cli.results.records import NOT_MEASURES
from kcde_cli.study.design import Cell
from kcde_cli.study.families import load_family
from kcde_cli.study.oracles.base import Grid, Measures, Pooled, Pooling
from kcde_cli.study.plugins import Plugin, explain
from kcde_cli.study.seeds import draw_sample, stream

# A batch reports back after this long, which bounds the work that a kill can lose.
BATCH_SECONDS = 0.25
_QUICK_SECONDS = 2


class Outcome(NamedTuple):
    """What came of one piece of work."""

    payload: bytes  # empty if it failed
    seconds: float  # of CPU
    warning: str = ""
    error: str = ""


@dataclass(frozen=True)
class Stage:
    """One kind of work in a cell, done once for each of some replications."""

    cell: Cell

    @property
    def key(self) -> str | None:
        """The name that its outcomes are stored under; None if they are not worth storing."""
        return None

    def prepare(self, replication: int) -> Callable[[], bytes]:
        """Draw what the work needs, which is not timed, and give the work."""
        raise NotImplementedError

    def _sample(self, replication: int) -> Rows:
        return draw_sample(self.cell.model.part, self.cell.n, self.cell.seed, replication)

    def _pooling(self) -> Pooling:
        pooling = self.cell.pooling
        assert pooling is not None
        return pooling


class Replicate(Stage):
    """Select, estimate and score on one sample. The payload is the measures, in JSON."""

    @property
    def key(self) -> str:
        return self.cell.digest

    def prepare(self, replication: int) -> Callable[[], bytes]:
        cell, rows = self.cell, self._sample(replication)
        model, kernel, method = cell.model.part, cell.kernel.part, cell.selector.part
        rng = stream(cell.seed, replication, "selector", model.name, cell.n, method.name)
        replicate = partial(load_family(cell.family).replicate, model, kernel, method, rows, rng)
        return lambda: json.dumps(_checked(replicate())).encode()


class Pilot(Stage):
    """Place a pooled cell's first grid. The payload is the grid, in JSON."""

    @property
    def key(self) -> str:
        return f"{self.cell.digest} pilot"

    def prepare(self, replication: int) -> Callable[[], bytes]:
        return lambda: json.dumps(list(map(float, self._pooling().first_grid()))).encode()


@dataclass(frozen=True)
class Surface(Stage):
    """One sample's loss over a grid. The payload is little-endian doubles."""

    grid: Grid

    @property
    def key(self) -> str:
        return f"{self.cell.digest} {digest(self.grid)}"

    def prepare(self, replication: int) -> Callable[[], bytes]:
        return partial(self._evaluate, self._pooling(), self._sample(replication))

    def _evaluate(self, pooling: Pooling, rows: Rows) -> bytes:
        surface = np.asarray(pooling.surface(rows, self.grid), "<f8")
        if np.isnan(surface).any():
            raise ValueError("the loss is not a number somewhere on the grid")
        return surface.tobytes()


@dataclass(frozen=True)
class Pool(Stage):
    """Pool the surfaces. The payload is JSON: a further grid, or the estimates and the rows."""

    grid: Grid
    surfaces: Floats

    def prepare(self, replication: int) -> Callable[[], bytes]:
        return self._evaluate

    def _evaluate(self) -> bytes:
        outcome = self._pooling().pool(self.grid, self.surfaces)
        if not isinstance(outcome, Pooled):
            return json.dumps({"grid": outcome}, default=float).encode()
        rows = [_checked(measures) for measures in outcome.replications]
        return json.dumps({"estimates": outcome.estimates, "rows": rows}, default=float).encode()


def run_batch(
    plugins: Sequence[Plugin], pickled_stage: bytes, replications: Sequence[int]
) -> list[Outcome]:
    """Work through the replications in order until the time is up; always do the first.

    The stage comes pickled because its classes may exist only once the plug-ins are loaded.
    """
    for plugin in plugins:
        plugin.load()
    stage = _unpickled(pickled_stage)
    _catch_warnings()
    deadline = time.monotonic() + BATCH_SECONDS
    outcomes = []
    for replication in replications:
        modules = len(sys.modules)
        outcome = _attempt(stage, replication)
        if len(sys.modules) > modules and not outcome.error and outcome.seconds < _QUICK_SECONDS:
            # A deferred import can take a hundred times as long as the work that set it off.
            outcome = outcome._replace(seconds=_attempt(stage, replication).seconds)
        outcomes.append(outcome)
        if time.monotonic() > deadline:
            break
    return outcomes


@lru_cache(maxsize=8)
def _unpickled(stage: bytes) -> Stage:
    """Kept between batches, with whatever its model has been slow to work out and has cached."""
    return cast(Stage, pickle.loads(stage))


_warned: ContextVar[list[str]] = ContextVar("warned")


def _attempt(stage: Stage, replication: int) -> Outcome:
    warned: list[str] = []
    token = _warned.set(warned)
    payload, error = b"", ""
    start = time.thread_time()
    try:
        work = stage.prepare(replication)
        start = time.thread_time()
        payload = work()
    except (Exception, SystemExit) as failure:
        error = explain(failure)
    finally:
        _warned.reset(token)
    return Outcome(payload, time.thread_time() - start, "".join(warned), error)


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


def _checked(measures: Measures) -> Measures:
    """The measures as plain floats, if they can be a row of replications.csv."""
    for name in measures:
        if not name.isidentifier() or name in NOT_MEASURES:
            raise ValueError(f"a measure cannot be called {name!r}")
    if not math.isfinite(measures["ise"]):
        raise ValueError(f"the ISE is {measures['ise']}")
    return {name: float(value) for name, value in measures.items()}
