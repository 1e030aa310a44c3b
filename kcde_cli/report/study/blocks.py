"""The cells that share a table: those of one kernel, and of one model or one sweep of a model."""

from dataclasses import dataclass
from itertools import groupby, product

from kcde_cli.report.study.markup import Row
from kcde_cli.report.study.source_layouts import N
from kcde_cli.results.records import Key, PartRecord, ResolvedConfig


@dataclass(frozen=True)
class Block:
    """`rows` has each cell, with the start of its row: the swept options, n and the selector."""

    config: ResolvedConfig
    models: list[PartRecord]
    kernel: str

    @staticmethod
    def all_of(config: ResolvedConfig) -> list["Block"]:
        """Every block of a study, in the order of its results."""
        sweeps = [list(run) for _, run in groupby(config.models, lambda m: (m.stem, list(m.sweep)))]
        return [Block(config, models, k.label) for models in sweeps for k in config.kernels]

    def __str__(self) -> str:
        return f"{self.models[0].stem}, {self.kernel} kernel"

    @property
    def name(self) -> str:
        """What tells its tables' files from those of other blocks."""
        return f"{self.models[0].stem} {self.kernel}"

    def start(self, model: PartRecord) -> Row:
        """A cell for each swept option of the model."""
        # An option may have the name of another column.
        return {f"{option} ": value for option, value in model.sweep.items()}

    @property
    def rows(self) -> list[tuple[Row, Key]]:
        return [
            (
                self.start(model) | {N: str(n), "selector": selector.label},
                (model.label, self.kernel, selector.label, n),
            )
            for model, n, selector in product(self.models, self.config.n, self.config.selectors)
        ]
