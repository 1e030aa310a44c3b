"""What an oracle is, and how one chooses a single bandwidth for all of a cell's replications."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kcde_cli.arrays import Floats, Rows
from kcde_cli.parts import Part
from kcde_cli.results.records import bandwidth_names

Measures = dict[str, float]  # one replication's bandwidths, losses and diagnostics
Grid = tuple[float, ...]  # where a pooled oracle evaluates every sample; only it reads the numbers


def named_bandwidths(bandwidth: Sequence[float] | Floats) -> Measures:
    """A conditional estimate's bandwidths, under the names of their columns in the results."""
    return dict(zip(bandwidth_names(len(bandwidth) - 1), map(float, bandwidth), strict=True))


@dataclass(frozen=True)
class Pooled:
    """The outcome of a pooled cell."""

    estimates: dict[str, tuple[float, float]]  # quantity -> value, Monte Carlo standard error
    replications: list[Measures]  # at the pooled bandwidths, in the order of the surfaces


class Pooling(ABC):
    """Chooses one bandwidth from surfaces of the loss that the replications compute apart.

    Every step is deterministic. A surface depends on its sample and its grid alone, so a stored
    one still serves when m is raised.
    """

    @abstractmethod
    def first_grid(self) -> Grid:
        """Place the grid from a pilot, which depends on neither m nor the study's seed."""

    @abstractmethod
    def surface(self, rows: Rows, grid: Grid) -> Floats:
        """One sample's loss at every node of the grid, as a flat array."""

    @abstractmethod
    def pool(self, grid: Grid, surfaces: Floats) -> Pooled | Grid:
        """From all surfaces (m × nodes), give the outcome, or another grid to evaluate first."""


class Oracle(Part):
    """Stands among a config's selectors, but is shown the true model."""

    @abstractmethod
    def replicate(self, model: Any, kernel: Any, rows: Rows, rng: np.random.Generator) -> Measures:
        """Choose bandwidths for one sample, and give them with their loss."""

    def check(self, model: Any, n: int) -> None:
        """Raise InputError if this oracle cannot take the model, or n rows of it."""

    def pooling(self, model: Any, kernel: Any, n: int) -> Pooling | None:
        """How to pool, if the oracle chooses one bandwidth for all the replications of a cell."""
        return None
