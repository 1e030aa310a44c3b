"""The stages of work that give one cell its results.

Most cells have one stage: fit and score each sample. A pooled oracle places a grid of bandwidths,
finds each sample's loss on it, and pools those losses, which may call for another grid.
Any further measures are then taken at the pooled bandwidths.

A cell is a generator. It yields a stage with the replications to do, and is sent their outcomes in
that order. The runner decides where and when the work is done.
"""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Generator, Sequence
from functools import partial
from typing import Any

import numpy as np

from kcde_cli.arrays import Floats, Rows
from kcde_cli.fingerprint import digest
from kcde_cli.results.records import NOT_MEASURES
from kcde_cli.study.design import Cell
from kcde_cli.study.families import load_family
from kcde_cli.study.measures.trials import ConditionalTrial, Trial
from kcde_cli.study.oracles.base import Grid, Measures, Oracle, Pooled, Pooling
from kcde_cli.study.plugins import explain
from kcde_cli.study.tasks import FAILED_MEASURES, WHOLE_CELL, Outcome, Stage

MAX_GRIDS = 12  # a search that has moved its grid this often is taken never to end
Steps = Generator[tuple[Stage, Sequence[int]], list[Outcome], Any]


class CellResult:
    """A cell's measures and errors, by replication, and their CPU time. `steps` fills it in."""

    def __init__(self, cell: Cell, m: int) -> None:
        self.cell = cell
        self.m = m
        self.measures: dict[str, Floats] = defaultdict(lambda: np.full(m, np.nan))
        self.errors: dict[int, str] = {}
        self.pooled: dict[str, tuple[float, float]] = {}  # quantity -> value, standard error
        self.seconds = 0.0
        self.warnings: Counter[str] = Counter()

    def steps(self) -> Steps:
        """Ask for each stage in turn, and keep the measures of replications 1 to m."""
        cell, numbers = self.cell, range(1, self.m + 1)
        if cell.pooling is None:
            rows = yield from self._each(Stage(cell, _replicate, cell.scored_digest), numbers)
        else:
            rows = yield from self._pooled(cell.pooling, numbers)
        for number, measures in rows:
            for name, value in measures.items():
                self.measures[name][number - 1] = value

    def _pooled(self, pooling: Pooling, usable: Sequence[int]) -> Steps:
        cell = self.cell
        pilot = Stage(cell, partial(_first_grid, pooling), f"{cell.digest} pilot")
        answer = yield from self._once(pilot, usable)
        for _ in range(MAX_GRIDS):
            if not answer:
                return []
            grid = tuple(answer["grid"])
            stage = Stage(cell, partial(_surface, pooling, grid), f"{cell.digest} {digest(grid)}")
            found = {i: np.array(losses) for i, losses in (yield from self._each(stage, usable))}
            if not (usable := list(found)):
                return []
            stage = Stage(cell, partial(_pool, pooling, grid, np.stack(list(found.values()))))
            answer = yield from self._once(stage, usable)
            if "rows" in answer:
                self.pooled = answer["estimates"]
                rows = dict(zip(usable, answer["rows"], strict=True))
                if cell.measures:
                    chosen = {name: value for name, (value, _) in self.pooled.items()}
                    key = digest(cell.scored_digest, chosen)
                    stage = Stage(cell, partial(_at_bandwidths, chosen), key)
                    for number, further in (yield from self._each(stage, usable)):
                        rows[number] |= further
                return rows.items()
        self.errors |= dict.fromkeys(usable, f"no pooled optimum was found in {MAX_GRIDS} grids")
        return []

    def _each(self, stage: Stage, replications: Sequence[int]) -> Steps:
        """Do a stage for each replication. Return the number and answer of each that succeeds."""
        outcomes = dict(zip(replications, (yield stage, replications), strict=True))
        self.seconds += sum(done.seconds for done in outcomes.values())
        self.warnings.update(done.warning for done in outcomes.values() if done.warning)
        self.errors |= {i: done.error for i, done in outcomes.items() if done.error}
        return ((i, json.loads(done.payload)) for i, done in outcomes.items() if done.payload)

    def _once(self, stage: Stage, replications: Sequence[int]) -> Steps:
        """Do a stage once, and return its answer. If it fails, so do all these replications."""
        answers = dict((yield from self._each(stage, [WHOLE_CELL])))
        if not answers:
            self.errors |= dict.fromkeys(replications, self.errors.pop(WHOLE_CELL))
        return answers.get(WHOLE_CELL, {})


# The rest is run by the workers.


def _replicate(cell: Cell, rows: Rows, number: int) -> dict[str, Any]:
    model, kernel, method = cell.model.part, cell.kernel.part, cell.selector.part
    rng = cell.rng(number, cell.selector)
    if isinstance(method, Oracle):
        found = _checked(method.replicate(model, kernel, rows, rng))
        return found | _at_bandwidths(found, cell, rows, number) if cell.measures else found
    trial = load_family(cell.family).trial.of(model, kernel, method, rows, rng)
    return _checked(trial.recorded()) | _scores(cell, trial, number)


def _at_bandwidths(chosen: Measures, cell: Cell, rows: Rows, number: int) -> dict[str, Any]:
    trial = ConditionalTrial.at(cell.model.part, cell.kernel.part, rows, chosen)
    return _scores(cell, trial, number)


def _scores(cell: Cell, trial: Trial, number: int) -> dict[str, Any]:
    """The value of each measure, and the errors of those that fail.

    Such an error does not fail the fit, as adding a measure must change no other number.
    """
    scores, errors = {}, []
    for entry in cell.measures:
        try:
            value = float(entry.part.score(trial, cell.rng(number, entry)))
            if math.isnan(value):
                raise ValueError("it is not a number")
        except (Exception, SystemExit) as error:
            value = math.nan
            errors.append(f"the measure {entry.label}: {explain(error)}")
        scores[entry.label] = value
    return {**scores, FAILED_MEASURES: "; ".join(errors)}


def _first_grid(pooling: Pooling, cell: Cell) -> dict[str, Any]:
    return {"grid": list(map(float, pooling.first_grid()))}


def _surface(pooling: Pooling, grid: Grid, cell: Cell, rows: Rows, number: int) -> list[float]:
    losses = np.asarray(pooling.surface(rows, grid), float)
    if np.isnan(losses).any():
        raise ValueError("the loss is not a number somewhere on the grid")
    return list(losses.ravel())


def _pool(pooling: Pooling, grid: Grid, surfaces: Floats, cell: Cell) -> dict[str, Any]:
    outcome = pooling.pool(grid, surfaces)
    if not isinstance(outcome, Pooled):
        return {"grid": outcome}
    return {"estimates": outcome.estimates, "rows": list(map(_checked, outcome.replications))}


def _checked(measures: Measures) -> Measures:
    """The measures as plain floats, if they can be a row of replications.csv."""
    for name in measures:
        if not name.isidentifier() or name in NOT_MEASURES:
            raise ValueError(f"a measure cannot be called {name!r}")
    if not math.isfinite(measures["ise"]):
        raise ValueError(f"the ISE is {measures['ise']}")
    return {name: float(value) for name, value in measures.items()}
