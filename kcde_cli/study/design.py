"""A study's design: the full cross of its models, kernels, selectors and sample sizes."""

from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from itertools import product
from typing import Generic

from kcde_cli.parts import Family, Kernel, Method, Model, P
from kcde_cli.study.fingerprint import code_digest, digest
from kcde_cli.study.plugins import Plugin
from kcde_cli.study.results import Choice, Key, ResolvedConfig

FAMILIES = ("conditional", "discrete")
PRINTED_TABLES = ("table31", "table32", "model36", "table1", "table2")
MAX_N = 1_000_000
MAX_M = 1_000_000
MAX_CELLS = 10_000
MAX_REPLICATIONS = 10_000_000


def load_family(name: str) -> Family:
    """Import one of FAMILIES. A study needs only one, and need not pay for the other."""
    family: Family = import_module(f"kcde_cli.{name}.family").FAMILY
    return family


@dataclass(frozen=True)
class Entry(Generic[P]):
    """A part, under the label that the results give it."""

    label: str
    part: P

    @cached_property
    def choice(self) -> Choice:
        """Its record in the manifest."""
        options = self.part.model_dump(mode="json")
        return Choice(name=self.part.name, label=self.label, options=options)

    @cached_property
    def digest(self) -> str:
        """Changes with its options, and with a plug-in's code, which names the module."""
        return digest(type(self.part).__module__, self.part.name, self.choice.options)


@dataclass(frozen=True)
class Cell:
    """One combination of the design, which is replicated m times."""

    model: Entry[Model]
    kernel: Entry[Kernel]
    selector: Entry[Method]
    n: int
    seed: int

    @property
    def key(self) -> Key:
        """Its labels and n."""
        return self.model.label, self.kernel.label, self.selector.label, self.n

    @property
    def digest(self) -> str:
        """Covers all that its replications depend on, and so neither labels nor m."""
        parts = [entry.digest for entry in (self.model, self.kernel, self.selector)]
        return digest(code_digest(), parts, self.n, self.seed)

    def __str__(self) -> str:
        return "{}, {}, {}, n = {}".format(*self.key)


@dataclass(frozen=True)
class Design:
    """What a config asks for."""

    family: str
    models: list[Entry[Model]]
    kernels: list[Entry[Kernel]]
    selectors: list[Entry[Method]]
    n: list[int]
    m: int
    seed: int
    plugins: tuple[Plugin, ...] = ()
    printed: str | None = None
    baseline: str | None = None
    oracle: str | None = None

    @cached_property
    def cells(self) -> list[Cell]:
        """Every cell, in the order of the results."""
        crossed = product(self.models, self.kernels, self.n, self.selectors)
        return [Cell(model, kernel, method, n, self.seed) for model, kernel, n, method in crossed]

    def resolved(self) -> ResolvedConfig:
        """Its record in the manifest."""
        return ResolvedConfig(
            models=[entry.choice for entry in self.models],
            kernels=[entry.choice for entry in self.kernels],
            selectors=[entry.choice for entry in self.selectors],
            n=self.n,
            m=self.m,
            seed=self.seed,
            printed=self.printed,
            baseline=self.baseline,
            oracle=self.oracle,
            plugins={plugin.name: plugin.digest for plugin in self.plugins},
        )
