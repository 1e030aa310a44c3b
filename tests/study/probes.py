"""A plug-in of cheap methods that tell what the runner did with them, or misbehave on demand."""

import os
import time
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil
from threadpoolctl import threadpool_info

from kcde_cli.study.oracles.base import Oracle, Pooled, Pooling

SCALE = 1.0


class Probe(Oracle):
    name = "probe"
    log: str = ""  # a file that gets the worker's pid at each call
    factor: float = 1.0
    sleep: float = 0.0
    above: float = 1e9  # misbehave on samples whose first x is above this
    fault: str = "raise"
    cure: str = ""  # no fault once this file exists

    def visit(self, rows):
        if self.log:
            with Path(self.log).open("a") as log:
                print(os.getpid(), file=log)
        if self.sleep:
            time.sleep(self.sleep)
        if rows[0, 0] <= self.above or (self.cure and Path(self.cure).exists()):
            return SCALE
        if self.fault == "raise":
            raise ArithmeticError("no optimum")
        if self.fault == "exit":
            raise SystemExit(3)
        if self.fault == "kill":
            psutil.Process().kill()
        if self.fault == "warn":
            warnings.warn("a rough criterion", stacklevel=1)
        return np.nan if self.fault == "nan" else 1.0

    def replicate(self, model, kernel, rows, rng):
        ise = self.visit(rows) * self.factor * rows[:, 0].var()
        return {"a": rows[0, 0], "b": rng.random(), "ise": ise}


class Threads(Oracle):
    name = "threads"

    def replicate(self, model, kernel, rows, rng):
        import scipy.linalg  # noqa: F401  It has a BLAS of its own, loaded late.

        return {"ise": max(pool["num_threads"] for pool in threadpool_info())}


class PooledProbe(Probe):
    """Asks for `moves` further grids, then pools the samples' first x."""

    name = "pooled-probe"
    moves: int = 1

    def pooling(self, model, kernel, n):
        return Walk(self)


@dataclass
class Walk(Pooling):
    probe: PooledProbe

    def first_grid(self):
        if self.probe.fault == "pilot":
            raise ArithmeticError("no range")
        return (0.0,)

    def surface(self, rows, grid):
        return np.array([self.probe.visit(rows) * rows[0, 0], grid[0]])

    def pool(self, grid, surfaces):
        if grid[0] < self.probe.moves:
            return (grid[0] + 1,)
        x, at = surfaces.T
        rows = [{"a": x.mean(), "b": at.mean(), "ise": value} for value in x]
        return Pooled({"a": (x.mean(), 0.125)}, rows)
