"""`kcde run`."""

import os
import shlex
from pathlib import Path

import click

from kcde_cli.study.run import Finished, open_workers, plan, run_studies
from kcde_cli.study.workers import ONE_THREAD, WorkerError

_SHOWN = 5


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
    resume = f"Finished work is saved; run it again{' without --fresh' if fresh else ''} to resume."
    failed = False
    with open_workers(jobs, scheduler) as workers:
        studies = plan(configs, out, m, seed)
        try:
            for index, done in enumerate(run_studies(studies, workers, fresh)):
                click.echo(("\n" if index else "") + done.table, nl=False)
                click.echo("\n".join(_notes(done)), err=True)
                failed |= not done.results.failures.empty
        except KeyboardInterrupt as interrupt:
            interrupt.add_note(resume)
            raise
        except WorkerError as error:
            raise click.ClickException(f"{error}. {resume}") from None
    if failed:
        raise SystemExit(1)


def _notes(done: Finished) -> list[str]:
    study, results = done.study, done.results
    total, failures, warnings = (
        len(results.replications),
        results.failures,
        results.manifest.warnings,
    )
    notes = [f"Warning in {warning}" for warning in warnings[:_SHOWN]]
    if len(warnings) > _SHOWN:
        notes.append(f"{len(warnings) - _SHOWN} more warnings are in manifest.json.")
    if not failures.empty:
        notes.append(f"{len(failures)} of {total} replications failed; replications.csv has each:")
        for row in failures.drop_duplicates("message").head(_SHOWN).itertuples():
            cell = f"{row.model}, {row.kernel}, {row.selector}, n = {row.n}"
            notes.append(f"  {cell}, replication {row.replication}: {row.message}")
        first = next(failures.itertuples())
        command = ["kcde", "sample", first.model, "--config", study.config, "-n", first.n]
        command += ["--seed", study.design.seed, "--replication", first.replication]
        notes.append(f"To see the first one's sample: {shlex.join(map(str, command))}")
    if done.lost_report:
        again = shlex.join(["kcde", "report", str(study.folder)])
        notes.append(f"Removed the report of the earlier results; `{again}` writes a new one.")
    reused = f", {done.reused} of them from saved work" if done.reused else ""
    return [*notes, f"Wrote {study.folder} ({total} replications{reused})."]
