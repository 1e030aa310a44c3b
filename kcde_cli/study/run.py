"""`run_study`, and the choice of workers that it shares with `kcde run`."""

import warnings
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING

from kcde_cli.errors import InputError
from kcde_cli.study.workers import Workers, local_workers

if TYPE_CHECKING:
    from pandas import DataFrame

MAX_JOBS = 1024  # more is a typing mistake, which would fill the memory with processes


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
    """Run or resume a simulation study, write its results folder, and return its summary.

    The summary has the rows of summary.csv. A fit or a measure that fails is left out of its
    means, and causes a RuntimeWarning.

    Args:
        config: the path of a YAML file, or the name of a shipped config.
        out: the results folder; by default results/<the config's name>.
        jobs: the number of worker processes; by default one for each core.
        m: the number of replications, in place of the config's.
        seed: the seed, in place of the config's.
        fresh: whether to discard the folder's saved work first.
        scheduler: the address of a dask scheduler, whose workers then do the work.

    Example:
        >>> summary = kcde.run_study("table2", m=2, jobs=1)
        >>> list(summary.columns)
        ['model', 'kernel', 'selector', 'n', 'quantity', 'value', 'mcse', 'used']
    """
    with open_workers(jobs, scheduler) as workers:
        from kcde_cli.study.planned import planned  # here, so that the workers start meanwhile

        with planned([config], out, m, seed) as (study,):
            results = study.run(workers, fresh)
    if failed := len(results.errors):
        path = study.folder / "replications.csv"
        partly = " in the fit or in a measure" * (failed > len(results.failures))
        warnings.warn(f"{failed} replications failed{partly}; see {path}", RuntimeWarning, 2)
    return results.summary


def open_workers(jobs: int | None, scheduler: str | None) -> AbstractContextManager[Workers]:
    """Processes on this machine, by default one for each core, or a cluster's workers."""
    if scheduler is None:
        if jobs is not None and jobs not in range(1, MAX_JOBS + 1):
            raise InputError(f"jobs should be a whole number from 1 to {MAX_JOBS}, not {jobs!r}")
        return local_workers(jobs)
    if jobs is not None:
        raise InputError("--jobs and --scheduler exclude each other: a cluster has its own workers")
    if not scheduler.strip():
        raise InputError("--scheduler is empty; give an address such as tcp://127.0.0.1:8786")
    from kcde_cli.study.cluster import cluster_workers

    return cluster_workers(scheduler)
