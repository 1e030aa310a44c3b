"""What a finished study gives: its tables of numbers, and the record of how they were made."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

if TYPE_CHECKING:
    from pandas import DataFrame

FORMAT_VERSION = 1
CELL_KEYS = ["model", "kernel", "selector", "n"]
Key = tuple[str, str, str, int]  # their values
NOT_MEASURES = (*CELL_KEYS, "replication", "status", "message")  # in replications.csv
SUMMARY_COLUMNS = [*CELL_KEYS, "quantity", "value", "mcse", "used"]
TIMING_COLUMNS = [*CELL_KEYS, "replications", "cpu_seconds"]
BANDWIDTH = re.compile(r"a\d*|b|h\d*")  # the names of the measures that are bandwidths
DIAGNOSTICS = ("acceptance", "rhat", "ess", "converged", "mass")
# The endings of the quantities that the summary derives from a measure.
DERIVED = ("_diff", "_vs_baseline", "_vs_oracle", "_infinite")
_ORACLES = ("grid-aise", "amise")


def swept_label(label: str, sweep: dict[str, str]) -> str:
    """As in "model-3.5 (noise_sd=5)"."""
    values = ", ".join(f"{option}={value}" for option, value in sweep.items())
    return f"{label} ({values})" if sweep else label


def bandwidth_names(x_columns: int) -> list[str]:
    """What a conditional estimate's bandwidths are called: a and b, or a1, a2, … and b."""
    return [*(f"a{place if x_columns > 1 else ''}" for place in range(1, x_columns + 1)), "b"]


def by_number(name: str) -> tuple[str, int]:
    """A key that sorts measures by name, with a2 before a10."""
    stem = name.rstrip("0123456789")
    return stem, int(name[len(stem) :] or 0)


class PartRecord(BaseModel):
    """A model, kernel or selector of a study, with every option filled in."""

    name: str
    label: str
    options: dict[str, Any]
    sweep: dict[str, str] = {}  # each swept option's value as typed; the label ends in these

    @property
    def stem(self) -> str:
        """The label that all the parts of one sweep share."""
        return self.label.removesuffix(swept_label("", self.sweep))

    @property
    def is_common(self) -> bool:
        """Whether this is a selector that keeps a = b."""
        return bool(self.options.get("common"))


class MeasureRecord(PartRecord):
    """A measure. It is a loss unless it has a `target`, the value for a perfect fit."""

    title: str
    target: float | None = None


ISE_RECORD = MeasureRecord(name="ise", label="ise", options={}, title="ISE")


class OwnRow(BaseModel):
    """One number of a user's printed table, with the digits that it was written with."""

    model: str
    kernel: str
    selector: str
    n: int
    quantity: str
    published: str
    line: int


class OwnTable(BaseModel):
    """A copy of a user's printed table, so that the results need no other file."""

    m: int
    digest: str  # of the file
    rows: list[OwnRow]


class ResolvedConfig(BaseModel):
    """A config after defaults and the command line's overrides."""

    models: list[PartRecord]
    kernels: list[PartRecord]
    selectors: list[PartRecord]
    n: list[int]
    m: int
    seed: int
    measures: list[MeasureRecord] = [ISE_RECORD]
    printed: str | None = None  # a shipped table's name, or a path from the config
    own_table: OwnTable | None = None
    baseline: str | None = None
    oracle: str | None = None
    plugins: dict[str, str] = {}  # file name -> digest of its code

    @property
    def recorded_measures(self) -> list[MeasureRecord]:
        """Those that were asked for, and the ISE, which is always recorded."""
        return [ISE_RECORD, *(one for one in self.measures if one != ISE_RECORD)]

    @property
    def axes(self) -> dict[str, list[str]]:
        """The values of each of CELL_KEYS, as text."""
        parts = (self.models, self.kernels, self.selectors)
        labels = [[part.label for part in axis] for axis in parts]
        return dict(zip(CELL_KEYS, [*labels, list(map(str, self.n))], strict=True))

    @property
    def rivals(self) -> list[str]:
        """The labels of the selectors that choose from the data alone."""
        return [
            s.label for s in self.selectors if s.name not in _ORACLES and s.label != self.oracle
        ]

    def is_within(self, other: "ResolvedConfig") -> bool:
        """Whether `other` has every replication that this one has."""
        axes = ("models", "kernels", "selectors", "n", "recorded_measures")
        return (
            self.seed == other.seed
            and self.m <= other.m
            and self.plugins.items() <= other.plugins.items()
            and all(item in getattr(other, axis) for axis in axes for item in getattr(self, axis))
        )


class Manifest(BaseModel):
    """The content of manifest.json."""

    format_version: int
    name: str
    complete: bool  # false until a run has written its tables
    source: str | None  # the config's path from the results folder; None for a shipped one
    family: str
    config: ResolvedConfig
    versions: dict[str, str]
    machine: dict[str, str | int]
    # A model's label -> the name and kind of each x, in order, unless x is a single number.
    x_columns: dict[str, dict[str, str]] = {}
    warnings: list[str] = []
    tables: dict[str, str] = {}  # a CSV file -> digest of its content; kcde 0.1.0 recorded none
    report: dict[str, str] = {}  # a file that `kcde report` wrote here -> digest of its content


@dataclass(frozen=True)
class Results:
    """A study's results. Each frame starts with CELL_KEYS, whose names are the labels."""

    manifest: Manifest
    replications: "DataFrame"  # then replication, the measures, status ("ok" or "failed"), message
    summary: "DataFrame"  # SUMMARY_COLUMNS
    timings: "DataFrame"  # TIMING_COLUMNS; the seconds are those of all the cell's replications

    @property
    def failures(self) -> "DataFrame":
        """The replications that failed."""
        return self.replications[self.replications["status"] != "ok"]

    @property
    def errors(self) -> "DataFrame":
        """Those, and the replications in which only a measure failed."""
        return self.replications[self.replications["message"].notna()]


@dataclass(frozen=True)
class Printed:
    """A table as its source prints it."""

    title: str
    m: int
    # CELL_KEYS, quantity, published, its text as printed; and for a known difference, else
    # missing: reason, long_run, long_run_mcse, long_run_m.
    values: "DataFrame"
    times: "DataFrame"  # CELL_KEYS, then seconds for the m replications of the cell
    reasons: dict[str, str]  # a reason's short name -> the explanation
