"""From configs to results folders: what `kcde run` and `run_study` share.

Imports are deferred, so that the workers start before this process has loaded everything else.
"""

import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from kcde_cli.errors import InputError
from kcde_cli.study.config import shipped
from kcde_cli.study.workers import MAX_JOBS, LocalWorkers, Workers

if TYPE_CHECKING:
    from pandas import DataFrame

    from kcde_cli.results.records import Manifest, Results
    from kcde_cli.study.design import Design


@dataclass(frozen=True)
class Study:
    """A checked config, and the folder that it may write to."""

    config: str
    design: "Design"
    folder: Path
    manifest: "Manifest"


@dataclass(frozen=True)
class Finished:
    """A study that has run to its end."""

    study: Study
    results: "Results"
    table: str
    reused: int  # replications found already saved
    lost_report: bool  # the folder had a report of its earlier results


def run_study(
    config: str | Path,
    out: str | Path | None = None,
    *,
    jobs: int | None = None,
    m: int | None = None,
    seed: int | None = None,
    fresh: bool = False,
    scheduler: str | None = None,
) -> "DataFrame":
    """Run or resume a study, write its folder, and return its summary.

    `config` is a path or a shipped config's name, and the options are those of `kcde run`.
    Failed replications are left out of `used`, and raise a RuntimeWarning.
    """
    with open_workers(jobs, scheduler) as workers:
        (done,) = run_studies(plan([config], out, m, seed), workers, fresh)
    if failed := len(done.results.failures):
        path = done.study.folder / "replications.csv"
        warnings.warn(f"{failed} replications failed; see {path}", RuntimeWarning, stacklevel=2)
    return done.results.summary


def open_workers(jobs: int | None, scheduler: str | None) -> AbstractContextManager[Workers]:
    """Processes on this machine, by default one for each core, or a cluster's workers."""
    if scheduler is None:
        if jobs is not None and jobs not in range(1, MAX_JOBS + 1):
            raise InputError(f"jobs should be a whole number from 1 to {MAX_JOBS}, not {jobs!r}")
        return LocalWorkers(jobs)
    if jobs is not None:
        raise InputError("--jobs and --scheduler exclude each other: a cluster has its own workers")
    if not scheduler.strip():
        raise InputError("--scheduler is empty; give an address such as tcp://127.0.0.1:8786")
    from kcde_cli.study.cluster import ClusterWorkers

    return ClusterWorkers(scheduler)


def plan(
    configs: Sequence[str | Path], out: str | Path | None, m: int | None, seed: int | None
) -> list[Study]:
    """Check every config and every folder. Nothing is written."""
    from kcde_cli.results.writing import check_folder
    from kcde_cli.study.assembly import start_manifest
    from kcde_cli.study.config.reader import read_config

    if out is not None and len(configs) > 1:
        raise InputError("--out takes one config, as each study needs a folder of its own")
    studies: dict[Path, Study] = {}
    errors = []
    for config in configs:
        try:
            path = shipped.find_config(config)
            design = read_config(path, m, seed)
            folder = Path("results", path.stem) if out is None else Path(out)
            if folder in studies:
                raise InputError(f"{studies[folder].config} and {config} both write to {folder}")
            manifest = start_manifest(design, path.stem, _source(path.resolve(), folder.resolve()))
            check_folder(folder, manifest)
            studies[folder] = Study(str(config), design, folder, manifest)
        except InputError as error:
            errors.append(str(error))
    if errors:
        raise InputError("\n".join(errors))
    return list(studies.values())


def run_studies(studies: Sequence[Study], workers: Workers, fresh: bool) -> Iterator[Finished]:
    """Run the studies in turn on the same workers, once all their folders are ours."""
    from kcde_cli.results.writing import claimed

    with ExitStack() as locks:
        for study in studies:
            locks.enter_context(claimed(study.folder, study.manifest))
        for study in studies:
            yield _run(study, workers, fresh)


def _source(config: Path, folder: Path) -> str | None:
    """Where the config is, in a way that survives moving the project."""
    if config.parent == shipped.FOLDER:
        return None
    return os.path.relpath(config, folder) if config.drive == folder.drive else str(config)


def _run(study: Study, workers: Workers, fresh: bool) -> Finished:
    from tqdm import tqdm

    from kcde_cli.report.study.tables import text_tables
    from kcde_cli.results.printed_tables import read_printed
    from kcde_cli.results.writing import WORK, mark_folder, write_results
    from kcde_cli.study.assembly import assemble
    from kcde_cli.study.runner import Runner
    from kcde_cli.study.store import WorkStore

    design = study.design
    mark_folder(study.folder, study.manifest)
    with (
        closing(WorkStore(study.folder / WORK / "work.sqlite", fresh)) as store,
        tqdm(
            desc=study.manifest.name,
            total=len(design.cells) * design.m,
            unit=" replications",
            leave=False,
            # In a log file, only a long run gets a bar, and seldom.
            delay=0 if sys.stderr.isatty() else 10,
            mininterval=0.1 if sys.stderr.isatty() else 10,
        ) as bar,
    ):
        runner = Runner(design, store, workers, bar.update)
        cells = runner.run()
    results = assemble(design, study.manifest, cells)
    # No result depends on a printed table. Table 2 prints only times, which go beside ours.
    table = text_tables(results, read_printed("table2") if design.printed == "table2" else None)
    recomputed = runner.reused < len(results.replications)
    lost_report = write_results(study.folder, results, table, recomputed)
    return Finished(study, results, table, runner.reused, lost_report)
