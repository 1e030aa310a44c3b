"""`kcde run`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from kcde_cli.study.run import open_workers
from kcde_cli.study.workers import ONE_THREAD, WorkerError
from kcde_cli.writing import WriteError


@click.command()
@click.argument("configs", nargs=-1, required=True, metavar="CONFIG...")
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Folder for one config's results.  [default: results/<config name>]",
)
@click.option("--jobs", type=int, metavar="N", help="Worker processes.  [default: one per core]")
@click.option("--m", type=int, metavar="M", help="Replications, in place of the config's.")
@click.option("--seed", type=int, metavar="S", help="Seed, in place of the config's.")
@click.option("--fresh", is_flag=True, help="Discard the saved work and start again.")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this dask.distributed cluster.")
def run(
    configs: tuple[str, ...],
    out: Path | None,
    jobs: int | None,
    m: int | None,
    seed: int | None,
    fresh: bool,
    scheduler: str | None,
) -> None:
    """Run simulation studies, or resume them.

    CONFIG is a YAML file, or the name of a shipped one (see `kcde list`). Work is saved as it
    finishes, and only what is missing is computed.

    \b
    Examples:
      kcde run table31 table32
      kcde run my-study.yaml --m 500 --jobs 8
      kcde run my-study.yaml --scheduler tcp://127.0.0.1:8786
    """
    os.environ.update(ONE_THREAD)  # this process does no algebra, and idle BLAS threads spin
    done = []
    try:
        with open_workers(jobs, scheduler) as workers:
            from kcde_cli.study.planned import planned  # here, so that the workers start meanwhile

            with planned(configs, out, m, seed) as studies, _resumable(fresh):
                for study in studies:
                    done.append((study, study.run(workers, fresh).errors.empty))
    finally:  # printing comes last, so that a closed pipe costs no study
        for index, (study, _) in enumerate(done):
            click.echo(("\n" if index else "") + study.table, nl=False)
            click.echo("\n".join(study.notes), err=True)
    if not all(is_sound for _, is_sound in done):
        raise SystemExit(1)


@contextmanager
def _resumable(fresh: bool) -> Iterator[None]:
    """Add to whatever stops a run that its work is saved."""
    resume = f"Finished work is saved; run it again{' without --fresh' if fresh else ''} to resume."
    try:
        yield
    except KeyboardInterrupt as interrupt:
        interrupt.add_note(resume)
        raise
    except WriteError as error:
        raise WriteError(f"{error} {resume}") from None
    except WorkerError as error:
        raise click.ClickException(f"{error}. {resume}") from None
