"""The stages that take one cell from nothing to its rows.

Each cell is a generator. It yields a stage with the replications to do, and is sent their
outcomes, in that order. Where and when the work happens is the runner's business.
"""

import json
from collections import Counter
from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from kcde_cli.arrays import Floats
from kcde_cli.study.design import Cell
from kcde_cli.study.oracles.base import Measures
from kcde_cli.study.tasks import Outcome, Pilot, Pool, Replicate, Stage, Surface

MAX_GRIDS = 12
_ONCE = (0,)  # for a stage that belongs to no one replication


@dataclass
class CellResult:
    """A cell's measures and errors, by replication, and what they cost."""

    measures: dict[str, Floats] = field(default_factory=dict)  # NaN where there is none
    errors: dict[int, str] = field(default_factory=dict)
    pooled: dict[str, tuple[float, float]] = field(default_factory=dict)
    seconds: float = 0
    warnings: Counter[str] = field(default_factory=Counter)


Request = tuple[Stage, Sequence[int]]
Steps = Generator[Request, list[Outcome], None]


def cell_steps(cell: Cell, m: int, result: CellResult) -> Steps:
    """Fill `result` with the cell's replications 1 to m."""
    if cell.pooling is not None:
        yield from _pooled_steps(cell, m, result)
        return
    payloads = yield from _for_each(Replicate(cell), range(1, m + 1), result)
    _keep(result, m, ((number, json.loads(payload)) for number, payload in payloads.items()))


def _pooled_steps(cell: Cell, m: int, result: CellResult) -> Steps:
    usable: Sequence[int] = range(1, m + 1)
    if not (payload := (yield from _for_all(Pilot(cell), usable, result))):
        return
    grid = tuple(json.loads(payload))
    for _ in range(MAX_GRIDS):
        payloads = yield from _for_each(Surface(cell, grid), usable, result)
        if not (usable := list(payloads)):
            return
        surfaces = np.stack([np.frombuffer(payload, "<f8") for payload in payloads.values()])
        if not (payload := (yield from _for_all(Pool(cell, grid, surfaces), usable, result))):
            return
        answer = json.loads(payload)
        if "grid" not in answer:
            result.pooled = {name: tuple(pair) for name, pair in answer["estimates"].items()}
            _keep(result, m, zip(usable, answer["rows"], strict=True))
            return
        grid = tuple(answer["grid"])
    result.errors |= dict.fromkeys(usable, f"no pooled optimum was found in {MAX_GRIDS} grids")


def _for_each(
    stage: Stage, replications: Sequence[int], result: CellResult
) -> Generator[Request, list[Outcome], dict[int, bytes]]:
    """Do a stage for each replication, and return the payloads of those that succeed."""
    outcomes = dict(zip(replications, (yield stage, replications), strict=True))
    result.seconds += sum(outcome.seconds for outcome in outcomes.values())
    result.warnings.update(outcome.warning for outcome in outcomes.values() if outcome.warning)
    result.errors |= {number: done.error for number, done in outcomes.items() if done.error}
    return {number: done.payload for number, done in outcomes.items() if not done.error}


def _for_all(
    stage: Stage, replications: Sequence[int], result: CellResult
) -> Generator[Request, list[Outcome], bytes | None]:
    """Do a stage once. If it fails, so do all the replications that wait on it."""
    payloads = yield from _for_each(stage, _ONCE, result)
    if not payloads:
        result.errors |= dict.fromkeys(replications, result.errors.pop(_ONCE[0]))
    return payloads.get(_ONCE[0])


def _keep(result: CellResult, m: int, rows: Iterable[tuple[int, Measures]]) -> None:
    for number, measures in rows:
        for name, value in measures.items():
            if name not in result.measures:
                result.measures[name] = np.full(m, np.nan)
            result.measures[name][number - 1] = value
