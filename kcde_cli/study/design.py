"""A study's design: the full cross of its models, kernels, selectors and sample sizes."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import Any, Generic

import numpy as np
from pydantic import ValidationError

from kcde_cli.fingerprint import code_digest, digest
from kcde_cli.kernels.base import Kernel
from kcde_cli.models.base import Model
from kcde_cli.parts import P
from kcde_cli.results.records import (
    Key,
    MeasureRecord,
    OwnTable,
    PartRecord,
    ResolvedConfig,
    Results,
)
from kcde_cli.study.families import FAMILIES, Method, load_family
from kcde_cli.study.measures.base import Measure
from kcde_cli.study.measures.shipped import ISE
from kcde_cli.study.oracles.base import Oracle, Pooling
from kcde_cli.study.plugins import Plugin, is_plugged_in, origin
from kcde_cli.study.seeds import stream

# Limits on a config, so that a typing mistake is refused and does not fill the memory.
MAX_N = 1_000_000
MAX_M = 1_000_000
MAX_CELLS = 10_000
MAX_REPLICATIONS = 10_000_000


@dataclass(frozen=True)
class Entry(Generic[P]):
    """A part, under the label that the results give it."""

    label: str
    part: P
    sweep: dict[str, str] = field(default_factory=dict)

    @cached_property
    def record(self) -> PartRecord:
        """Its record in the manifest."""
        options = self.part.model_dump(mode="json")
        return PartRecord(name=self.part.name, label=self.label, options=options, sweep=self.sweep)

    @cached_property
    def digest(self) -> str:
        """A digest of its options, and of a plug-in's code through its module's name."""
        return digest(origin(self.part), self.part.name, self.record.options)


@dataclass(frozen=True)
class Cell:
    """One combination of the design, which is replicated m times."""

    family: str
    model: Entry[Model]
    kernel: Entry[Kernel]
    selector: Entry[Method]
    n: int
    seed: int
    measures: tuple[Entry[Measure], ...] = ()  # beyond the ISE

    @property
    def key(self) -> Key:
        """Its labels and n."""
        return self.model.label, self.kernel.label, self.selector.label, self.n

    @property
    def digest(self) -> str:
        """A digest of all that its fits depend on. Labels and m are not in it."""
        parts = [entry.digest for entry in (self.model, self.kernel, self.selector)]
        return digest(code_digest(), parts, self.n, self.seed)

    @property
    def scored_digest(self) -> str:
        """The same for its fits and their measures, whose labels are in the saved work."""
        return digest(self.digest, {entry.label: entry.digest for entry in self.measures})

    def rng(self, replication: int, entry: "Entry[Method] | Entry[Measure]") -> np.random.Generator:
        """The random numbers of its selector, or of a measure."""
        role = "selector" if entry is self.selector else "measure"
        return stream(self.seed, replication, role, self.model.part.name, self.n, entry.part.name)

    @property
    def has_plugin(self) -> bool:
        """Whether a user's code takes part, which may depend on what no digest covers."""
        entries: list[Entry[Any]] = [self.model, self.kernel, self.selector, *self.measures]
        return any(is_plugged_in(entry.part) for entry in entries)

    @property
    def pooling(self) -> Pooling | None:
        """How its replications share one bandwidth, if they do."""
        method, model, kernel = self.selector.part, self.model.part, self.kernel.part
        return method.pooling(model, kernel, self.n) if isinstance(method, Oracle) else None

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
    measures: tuple[Entry[Measure], ...] = (Entry("ise", ISE()),)
    own_table: OwnTable | None = None

    @cached_property
    def cells(self) -> list[Cell]:
        """Every cell, in the order of the results."""
        crossed = product(self.models, self.kernels, self.n, self.selectors)
        further = tuple(entry for entry in self.measures if entry.label != "ise")
        return [
            Cell(self.family, model, kernel, method, n, self.seed, further)
            for model, kernel, n, method in crossed
        ]

    @property
    def x_columns(self) -> dict[str, dict[str, str]]:
        """The name and kind of each x, for the models whose x is not a single number."""
        kinds = {
            entry.label: {one.name: str(one.kind) for one in entry.part.x_variables}
            for entry in self.models
        }
        return {label: x for label, x in kinds.items() if list(x.values()) not in ([], ["number"])}

    def resolved(self) -> ResolvedConfig:
        """Its record in the manifest."""
        return ResolvedConfig(
            models=[entry.record for entry in self.models],
            kernels=[entry.record for entry in self.kernels],
            selectors=[entry.record for entry in self.selectors],
            n=self.n,
            m=self.m,
            seed=self.seed,
            measures=list(map(_measure_record, self.measures)),
            printed=self.printed,
            own_table=self.own_table,
            baseline=self.baseline,
            oracle=self.oracle,
            plugins={plugin.name: plugin.digest for plugin in self.plugins},
        )


def _measure_record(entry: Entry[Measure]) -> MeasureRecord:
    part = entry.part
    title = part.title if part.title and entry.label == part.name else entry.label
    return MeasureRecord(**dict(entry.record), title=title, target=part.target)


def rebuilt(results: Results, axis: str, design: Design | None = None) -> dict[str, Entry[Any]]:
    """The study's parts on one axis, by label. A plug-in's come only from a `design`.

    A results folder may be anyone's, so no code that it names is run.
    """
    manifest, entries = results.manifest, {}
    records: list[PartRecord] = getattr(manifest.config, axis)
    if design:
        return {entry.label: entry for entry in getattr(design, axis) if entry.record in records}
    is_known = manifest.family in FAMILIES
    known: Mapping[str, Any] = getattr(load_family(manifest.family), axis) if is_known else {}
    for record in records:
        with suppress(KeyError, ValidationError):
            part = known[record.name].model_validate(record.options)
            entries[record.label] = Entry(record.label, part)
    return entries
