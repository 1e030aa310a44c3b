"""Spreads a design's missing work over the workers, and saves each batch as it comes back."""

import math
import pickle
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, CancelledError, Future, wait
from dataclasses import dataclass, field

from kcde_cli.progress import tell
from kcde_cli.study.design import Cell, Design
from kcde_cli.study.plugins import explain
from kcde_cli.study.stages import CellResult, Steps
from kcde_cli.study.store import WorkStore
from kcde_cli.study.tasks import WHOLE_CELL, Outcome, run_batch
from kcde_cli.study.workers import WorkerError, Workers

_LARGEST_BATCH = 2000  # replications; more than the quickest selector does in BATCH_SECONDS
_TASKS_PER_WORKER = 2  # one in hand and one queued; further cells are not yet in memory
_MOST_TOLD = 5  # different failures, or cells, that are named on the screen
_WAKE_SECONDS = 0.5  # how often to look for workers that have joined or died


@dataclass
class _Job:
    """A cell's current stage."""

    cell: Cell
    steps: Steps
    counted: int = 0  # how many of its replications the progress includes
    key: str | None = None
    pickled_stage: bytes = b""
    wanted: Sequence[int] = ()
    outcomes: dict[int, Outcome] = field(default_factory=dict)
    unchecked: dict[int, Outcome] = field(default_factory=dict)  # stored, and perhaps stale
    is_stale: bool = False  # whether the store still holds outcomes that failed that check


class Runner:
    """One run of a design. `progress` gets the number of replications newly done."""

    def __init__(
        self, design: Design, store: WorkStore, workers: Workers, progress: Callable[[int], object]
    ) -> None:
        self.reused = 0  # replications found in the store
        self._design = design
        self._store = store
        self._workers = workers
        self._progress = progress
        self._told: set[str] = set()
        self._waiting: deque[tuple[_Job, Sequence[int]]] = deque()
        self._running: dict[Future[list[Outcome]], tuple[_Job, Sequence[int]]] = {}

    def run(self) -> list[CellResult]:
        """Give the result of each of the design's cells."""
        results = [CellResult(cell, self._design.m) for cell in self._design.cells]
        # The largest n goes first, so that the run ends on short tasks.
        unstarted = sorted(results, key=lambda result: result.cell.n)
        while unstarted or self._waiting or self._running:
            room = _TASKS_PER_WORKER * self._workers.count()
            while len(self._running) < room and (self._waiting or unstarted):
                if self._waiting:
                    self._submit(*self._waiting.popleft())
                else:
                    result = unstarted.pop()
                    self._advance(_Job(result.cell, result.steps()), None)
            for future in wait(self._running, _WAKE_SECONDS, FIRST_COMPLETED).done:
                self._collect(future)
        return results

    def _advance(self, job: _Job, outcomes: list[Outcome] | None) -> None:
        """Take a cell on to its next stage, or to its end."""
        try:
            stage, job.wanted = job.steps.send(outcomes)  # type: ignore[arg-type]
        except StopIteration:
            self._progress(self._design.m - job.counted)
            return
        job.key, job.pickled_stage = stage.key, pickle.dumps(stage)
        job.outcomes, job.is_stale = {}, False
        stored = self._store.load(job.key, job.wanted[-1]) if job.key else {}
        if stored and job.cell.has_plugin:
            # A plug-in may read a file that has changed, so one outcome is computed again first.
            job.unchecked = stored
            self._queue(job, [min(stored)])
        else:
            self._resume(job, stored)

    def _resume(self, job: _Job, stored: dict[int, Outcome]) -> None:
        """Take these outcomes as done, and queue the rest of the stage."""
        job.outcomes |= stored
        found = self._newly_counted(job)
        self.reused += found if stored else 0
        self._progress(found)
        if missing := [number for number in job.wanted if number not in job.outcomes]:
            self._queue(job, missing)
        else:
            self._advance(job, [job.outcomes[number] for number in job.wanted])

    def _queue(self, job: _Job, replications: Sequence[int]) -> None:
        """Share replications out. What a worker has no time for comes back to be split again."""
        size = min(math.ceil(len(replications) / self._workers.count()), _LARGEST_BATCH)
        for start in range(0, len(replications), size):
            self._waiting.append((job, replications[start : start + size]))

    def _submit(self, job: _Job, replications: Sequence[int]) -> None:
        try:
            future = self._workers.submit(
                run_batch, self._design.plugins, job.pickled_stage, replications
            )
        except Exception as error:
            raise self._broken(job, error) from error
        self._running[future] = job, replications

    def _collect(self, future: Future[list[Outcome]]) -> None:
        job, replications = self._running.pop(future)
        try:
            outcomes = dict(zip(replications, future.result(), strict=False))
        except Exception as error:
            raise self._broken(job, error) from error
        stored, job.unchecked = job.unchecked, {}
        if stored and all(done.payload == stored[i].payload for i, done in outcomes.items()):
            self._resume(job, stored)
            return
        job.is_stale |= bool(stored)
        self._record(job, outcomes)
        job.outcomes |= outcomes
        self._progress(self._newly_counted(job))
        if stored:
            self._resume(job, {})
        elif left := replications[len(outcomes) :]:
            self._queue(job, left)
        elif len(job.outcomes) >= len(job.wanted) and all(i in job.outcomes for i in job.wanted):
            self._advance(job, [job.outcomes[number] for number in job.wanted])

    def _record(self, job: _Job, outcomes: dict[int, Outcome]) -> None:
        """Store the successes. A failure is printed and not stored, as its cause may pass."""
        successes = {i: done for i, done in outcomes.items() if not done.error}
        if job.key and successes:
            if job.is_stale:  # not before a success, so that a passing fault costs no saved work
                self._store.discard(job.key)
                job.is_stale = False
                self._tell_once("A plug-in now gives other results, so its saved work is redone.")
            self._store.save(job.key, successes)
        for number, done in outcomes.items():
            if done.error:
                place = f", replication {number}" if number != WHOLE_CELL else ""
                self._tell_once(done.error, f"Failed in {job.cell}{place}: ")

    def _tell_once(self, message: str, lead: str = "") -> None:
        if message not in self._told and len(self._told) < _MOST_TOLD:
            self._told.add(message)
            tell(lead + message)

    def _newly_counted(self, job: _Job) -> int:
        """How many more replications are done. A pooled cell repeats them, but each counts once."""
        new = max(0, len(job.outcomes) - (WHOLE_CELL in job.outcomes) - job.counted)
        job.counted += new
        return new

    def _broken(self, job: _Job, error: Exception) -> WorkerError:
        """Describe a worker's failure. An exception in the work itself never comes here."""
        if isinstance(error, WorkerError):
            return error
        if type(error).__name__ == "KilledWorker":  # dask's, and dask may not be installed
            return WorkerError(f"a task of ({job.cell}) killed every worker that tried it")
        if isinstance(error, BrokenExecutor):
            cells = {f"({other.cell})" for other, _ in [(job, ()), *self._running.values()]}
            return WorkerError(
                "a worker process died, from a crash or for lack of memory (fewer --jobs use "
                f"less). It was at work on {' or '.join(sorted(cells)[:_MOST_TOLD])}"
            )
        if isinstance(error, CancelledError):
            return WorkerError("the scheduler dropped the study's tasks, or was stopped")
        return WorkerError(f"a worker could not run ({job.cell}): {explain(error)}")
