"""The real command, with its own workers, under signals and other mishaps."""

import os
import random
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.study.helpers import (
    calls,
    is_running,
    kcde_process,
    posix_only,
    probe,
    result_bytes,
    wait_until,
    write_config,
)


def test_any_number_of_jobs_gives_the_same_bytes(kcde):
    selectors = ["grid-aise", {"name": "grid-aise", "pooled": False, "label": "own"}, "probe"]
    config = write_config(n=[20, 300], m=5, selectors=selectors)
    kcde("run", config)
    for jobs in ("1", "4"):
        many_threads = os.environ | {"OPENBLAS_NUM_THREADS": jobs}
        result = kcde_process("run", config, "--jobs", jobs, "--out", jobs, env=many_threads)
        assert result.stdout == Path(jobs, "table.txt").read_text(encoding="utf-8")
        assert result_bytes(jobs) == result_bytes()


@posix_only
def test_a_run_stopped_again_and_again_ends_as_an_unbroken_one(kcde, start):
    selectors = [probe(sleep=0.01), probe("pooled-probe", sleep=0.01)]
    config, total = write_config(selectors=selectors, m=120), 2 * 120 * 3
    moments = random.Random(1)
    for number in [signal.SIGINT, signal.SIGKILL, signal.SIGTERM, signal.SIGKILL]:
        goal = len(calls()) + moments.randrange(70, 130)
        run = start("run", config, "--jobs", "2")
        wait_until(lambda goal=goal: len(calls()) >= goal)
        children = psutil.Process(run.pid).children(recursive=True)
        assert set(calls()[-10:]) <= {child.pid for child in children}
        # A terminal sends Ctrl-C to the workers too; the other signals reach the parent alone.
        (os.killpg if number == signal.SIGINT else os.kill)(run.pid, number)
        _, errors = run.communicate(timeout=60)
        wait_until(lambda children=children: not any(map(is_running, children)))
        if number != signal.SIGKILL:
            assert run.returncode == 130
            # Now and then, joblib's resource tracker adds a warning of its own as it exits.
            assert errors.strip().startswith("Interrupted. Finished work is saved; run it again")
            assert "Traceback" not in errors

    before = len(calls())
    kcde("run", config)
    assert len(calls()) - before < total - 100
    unbroken = write_config("unbroken.yaml", m=120)  # sleeping and logging change no number
    kcde("run", unbroken)
    assert result_bytes() == result_bytes("results/unbroken")


@posix_only
@pytest.mark.parametrize("limit", [100_000, 600_000])
def test_a_full_disk_loses_nothing(kcde, limit):
    """The lower limit stops the saving of work. The higher, with all saved, stops the tables."""

    import resource

    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    config = write_config(selectors=[{"name": "probe", "label": "x" * 60}], n=[5], m=100)
    kcde("run", config, *(["--m", 5000] if limit > 100_000 else []))
    kcde("run", config)
    before = result_bytes()
    result = kcde_process("run", config, "--m", "5000", "--jobs", "1", preexec_fn=fill_disk)
    assert result.returncode == 2
    assert ("cannot write" if limit > 100_000 else "cannot save work") in result.stderr
    assert "Traceback" not in result.stderr
    assert result_bytes() == before
    assert "from saved work" in kcde("run", config, "--m", 5000).stderr
    kcde("run", config, "--m", 5000, "--out", "unbroken")
    assert result_bytes() == result_bytes("unbroken")


def test_a_worker_that_dies_ends_the_run_with_a_message():
    config = write_config(selectors=[probe(above=-99, fault="kill")], n=[10])
    result = kcde_process("run", config, "--jobs", "1")
    assert result.returncode == 1
    assert "a worker process died" in result.stderr
    assert "probe, n = 10" in result.stderr
    assert "Traceback" not in result.stderr


def test_a_failure_is_printed_while_the_run_goes_on(start):
    selectors = [probe(above=-99, label="typo"), probe(sleep=600, label="slow")]
    run = start("run", write_config(selectors=selectors, n=[10], m=1), "--jobs", "2")
    line = next(line for line in run.stderr if "Failed" in line)
    assert "typo, n = 10, replication 1: ArithmeticError: no optimum (probes.py, line" in line
    assert run.poll() is None


def test_a_closed_pipe_costs_no_file(start):
    configs = [write_config(f"{name}.yaml", printed="table31", n=[10]) for name in "ab"]
    commands = {
        "summary.csv": ["run", *configs, "--jobs", "1"],
        "comparison.csv": ["compare"],
        "tables.tex": ["report", "results", "--format", "svg"],
    }
    for name, command in commands.items():
        reader, writer = os.pipe()
        os.close(reader)
        start(*command, stdout=writer, stderr=writer).wait(timeout=120)
        os.close(writer)
        assert len(list(Path("results").glob(f"*/{name}"))) == 2


def test_a_closed_pipe_is_quiet(start):
    sampling = start("sample", "model-3.5", "-n", "50000")
    assert sampling.stdout.readline() == "x,y\n"
    sampling.stdout.close()
    assert sampling.stderr.read() == ""


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [("cli.main", "numpy pydantic yaml"), ("study.stages", "pandas scipy yaml matplotlib click")],
)
def test_help_and_workers_import_little(module, unwanted):
    code = f"import sys, kcde_cli.{module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not set(unwanted.split()) & set(loaded)
