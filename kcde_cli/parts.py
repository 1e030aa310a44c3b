"""What a study is made of: models, kernels and methods, and the registries that name them.

Both families of estimators implement these classes, and the runner knows nothing else of them.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from kcde_cli.arrays import Floats
from kcde_cli.errors import InputError, unknown_name

Rows = NDArray[Any]  # a sample, n × d
Measures = dict[str, float]  # one replication's bandwidths, "ise" and diagnostics
Grid = tuple[float, ...]  # where a pooled method evaluates every sample; only it reads the numbers


class Part(BaseModel, ABC):
    """A model, kernel or method. Its fields are its options, in Python and in YAML alike.

    `kcde list` shows the first line of the docstring and each field's description.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)
    name: ClassVar[str]


class Model(Part):
    """A known law that a study draws its samples from."""

    @property
    @abstractmethod
    def columns(self) -> tuple[str, ...]:
        """The names of a sample's columns."""

    @abstractmethod
    def sample(self, n: int, rng: np.random.Generator) -> Rows:
        """Draw n rows."""

    @abstractmethod
    def check(self, rng: np.random.Generator) -> None:
        """Raise InputError unless the density has mass 1 and agrees with the sampler."""

    def ise_bound(self, n: int) -> float | None:
        """The Cramér–Rao bound on the mean ISE from n rows, for models that know theirs."""
        return None


class Kernel(Part):
    """A smoothing kernel."""


class Method(Part):
    """An entry under `selectors:` in a config: a selector, or an oracle that sees the model."""

    @abstractmethod
    def replicate(self, model: Any, kernel: Any, rows: Rows, rng: np.random.Generator) -> Measures:
        """Estimate from one sample, and score the estimate against the model."""

    def check(self, model: Any, kernel: Any) -> None:
        """Raise InputError if this method has no meaning for the model or the kernel."""

    def pooling(self, model: Any, kernel: Any, n: int) -> "Pooling | None":
        """How to pool, if the method chooses one bandwidth for all the replications of a cell."""
        return None


@dataclass(frozen=True)
class Pooled:
    """The outcome of a pooled cell."""

    estimates: dict[str, tuple[float, float]]  # quantity -> value, Monte Carlo standard error
    replications: list[Measures]  # at the pooled bandwidths, in the order of the surfaces


class Pooling(ABC):
    """Chooses one bandwidth from surfaces that the replications compute apart.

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


P = TypeVar("P", bound=Part)


class Registry(Mapping[str, type[P]], Generic[P]):
    """The classes of one kind, by name."""

    def __init__(self, kind: str, base: type[Part], classes: Iterable[type[P]]) -> None:
        self.kind = kind
        self.base = base  # what a plug-in of this kind derives from
        self._classes = {part.name: part for part in classes}

    def __getitem__(self, name: str) -> type[P]:
        return self._classes[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._classes)

    def __len__(self) -> int:
        return len(self._classes)

    def resolve(self, choice: str | P) -> P:
        """Give the named part with its default options, or the object itself."""
        if isinstance(choice, str) and choice in self:
            return self[choice]()
        if isinstance(choice, str) or not isinstance(choice, self.base):
            raise InputError(unknown_name(self.kind, choice, self))
        return choice


@dataclass(frozen=True)
class Family:
    """The parts that work together: those of conditional densities, or of mass functions."""

    title: str
    models: Registry[Any]
    kernels: Registry[Any]
    selectors: Registry[Any]
