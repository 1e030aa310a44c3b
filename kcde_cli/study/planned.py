"""From a config to its results folder."""

import os
import platform
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd

from kcde_cli import __version__, progress
from kcde_cli.errors import InputError, is_quotable, shell_words
from kcde_cli.report.study.tables import text_tables
from kcde_cli.results.folder import check_folder, claimed, mark_folder, write_results
from kcde_cli.results.reading import WORK
from kcde_cli.results.records import (
    BANDWIDTH,
    CELL_KEYS,
    FORMAT_VERSION,
    TIMING_COLUMNS,
    Manifest,
    Results,
    by_number,
)
from kcde_cli.results.summary import summarise
from kcde_cli.study.comparison import unmatched_rows
from kcde_cli.study.config import shipped
from kcde_cli.study.config.reader import read_config
from kcde_cli.study.runner import Runner
from kcde_cli.study.stages import CellResult
from kcde_cli.study.store import WorkStore
from kcde_cli.study.workers import Workers

_WARNINGS_OF_A_CELL = 3  # the commonest; a message that holds a number may differ every time
_LIBRARIES = ("NumPy", "SciPy", "pandas", "scikit-learn")  # whose versions the manifest records
_SHOWN = 5  # warnings or failures on the screen; the files have them all


class Study:
    """A checked config, and the folder that it may write to."""

    def __init__(
        self, config: str | Path, out: str | Path | None, m: int | None, seed: int | None
    ) -> None:
        path = shipped.find_config(config)
        self.config = Path(config).as_posix()  # Windows takes / too, and no shell acts on it
        self.design = read_config(path, m, seed)
        self.folder = Path("results", path.stem) if out is None else Path(out)
        versions = {"kcde": __version__, "Python": platform.python_version()}
        self.manifest = Manifest(
            format_version=FORMAT_VERSION,
            name=path.stem,
            complete=False,
            source=_source(path.resolve(), self.folder.resolve()),
            family=self.design.family,
            config=self.design.resolved(),
            x_columns=self.design.x_columns,
            versions=versions | {name: version(name) for name in _LIBRARIES},
            machine={
                "platform": f"{platform.system()} {platform.machine()}",
                "cores": os.cpu_count() or 1,
            },
        )
        check_folder(self.folder, self.manifest)
        # `run` sets these two.
        self.table = ""  # the content of table.txt
        self.notes: list[str] = []  # for the user: warnings, failures, and what was written

    def run(self, workers: Workers, fresh: bool) -> Results:
        """Compute what is missing, and write the folder, which the caller has claimed."""
        design = self.design
        mark_folder(self.folder, self.manifest)
        total = len(design.cells) * design.m
        with (
            closing(WorkStore(self.folder / WORK / "work.sqlite", fresh)) as store,
            progress.bar(self.manifest.name, total=total, unit=" replications") as bar,
        ):
            runner = Runner(design, store, workers, bar.update)
            cells = runner.run()
        results = self._assemble(cells)
        self.table = text_tables(results)
        lost_report = write_results(self.folder, results, self.table, runner.reused < total)
        self.notes = self._troubles(results) + unmatched_rows(results)
        if lost_report:
            again = shell_words("kcde", "report", self.folder.as_posix())
            self.notes += [f"Removed the earlier results' report; `{again}` writes a new one."]
        reused = f", {runner.reused} of them from saved work" if runner.reused else ""
        self.notes += [f"Wrote {self.folder} ({total} replications{reused})."]
        return results

    def _assemble(self, cells: list[CellResult]) -> Results:
        """Put the cells' results together as the study's tables."""
        m = self.design.m
        keys = pd.DataFrame([done.cell.key for done in cells], columns=CELL_KEYS)
        columns = {"replication": np.tile(np.arange(1, m + 1), len(cells))}
        measures = self.manifest.config.recorded_measures
        asked = [measure.label for measure in measures]
        names = dict.fromkeys([*(name for done in cells for name in done.measures), *asked])
        # Models differ in their number of bandwidths, which should still stand side by side.
        for name in dict.fromkeys(
            [*sorted(filter(BANDWIDTH.fullmatch, names), key=by_number), *names]
        ):
            columns[name] = np.concatenate([done.measures[name] for done in cells])
        messages = [done.errors.get(number) for done in cells for number in range(1, m + 1)]
        replications = pd.concat(
            [keys.loc[keys.index.repeat(m)].reset_index(drop=True), pd.DataFrame(columns)], axis=1
        ).assign(status=np.where(np.isnan(columns["ise"]), "failed", "ok"), message=messages)

        pooled = {done.cell.key: done.pooled for done in cells}
        timings = [(*done.cell.key, m, round(done.seconds, 6)) for done in cells]
        warnings = [
            f"{done.cell}: {text} ({count} time{'s' * (count > 1)})"
            for done in cells
            for text, count in done.warnings.most_common(_WARNINGS_OF_A_CELL)
        ]
        return Results(
            self.manifest.model_copy(update={"complete": True, "warnings": warnings}),
            replications,
            summarise(replications, pooled, self.design.baseline, self.design.oracle, measures),
            pd.DataFrame(timings, columns=TIMING_COLUMNS),
        )

    def _troubles(self, results: Results) -> list[str]:
        """The first few warnings and failures, and how to look into a failure."""
        failures, warnings = results.errors, results.manifest.warnings
        notes = [f"Warning in {warning}" for warning in warnings[:_SHOWN]]
        if len(warnings) > _SHOWN:
            notes.append(f"{len(warnings) - _SHOWN} more warnings are in manifest.json.")
        if failures.empty:
            return notes
        total, first = len(results.replications), next(failures.itertuples())
        failed = "failed" + " in the fit or in a measure" * (len(failures) > len(results.failures))
        notes.append(
            f"{len(failures)} of {total} replications {failed}; replications.csv has each:"
        )
        for row in failures.drop_duplicates("message").head(_SHOWN).itertuples():
            cell = f"{row.model}, {row.kernel}, {row.selector}, n = {row.n}"
            notes.append(f"  {cell}, replication {row.replication}: {row.message}")
        labels = [model.label for model in self.design.models]
        model = first.model if is_quotable(first.model) else f"#{labels.index(first.model) + 1}"
        command = ["kcde", "sample", model, "--config", self.config, "-n", first.n]
        command += ["--seed", self.design.seed, "--replication", first.replication]
        return [*notes, f"To see the first one's sample: {shell_words(*command)}"]


@contextmanager
def planned(
    configs: Sequence[str | Path], out: str | Path | None, m: int | None, seed: int | None
) -> Iterator[list[Study]]:
    """Check every config and every folder, and only then claim the folders for this block."""
    if out is not None and len(configs) > 1:
        raise InputError("--out takes one config, as each study needs a folder of its own")
    studies: dict[Path, Study] = {}
    errors = []
    for config in configs:
        try:
            study = Study(config, out, m, seed)
            if (first := studies.setdefault(study.folder, study)) is not study:
                errors.append(f"{first.config} and {config} both write to {study.folder}")
        except InputError as error:
            errors.append(str(error))
    if errors:
        raise InputError("\n".join(errors))
    with ExitStack() as locks:
        for study in studies.values():
            locks.enter_context(claimed(study.folder, study.manifest))
        yield list(studies.values())


def _source(config: Path, folder: Path) -> str | None:
    """Where the config is, in a way that survives moving the project."""
    if config.parent == shipped.FOLDER:
        return None
    path = os.path.relpath(config, folder) if config.drive == folder.drive else config
    return Path(path).as_posix()
