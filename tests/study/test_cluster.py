"""Studies on a real dask scheduler and workers, all on the loopback interface."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from kcde_cli.errors import InputError
from kcde_cli.study.run import run_study
from kcde_cli.study.workers import WorkerError
from tests.study.helpers import (
    PROBES,
    calls,
    kcde_process,
    probe,
    result_bytes,
    wait_until,
    write_config,
)

dask = pytest.importorskip("dask")
pytest.importorskip("distributed")

LOOPBACK = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


@pytest.fixture
def cluster(start):
    """Start a scheduler, and give its address, its process and those of its workers."""

    def up(workers, **environment):
        Path("node").mkdir()
        options = {"command": [sys.executable, "-m", "dask"], "cwd": "node", **QUIET}
        options["env"] = os.environ | environment
        found = ["--scheduler-file", "found.json"]
        scheduler = start("scheduler", "--port", "0", *found, *LOOPBACK, **options)
        path = Path("node/found.json")
        wait_until(
            lambda: path.exists() and path.read_text(encoding="utf-8").rstrip().endswith("}")
        )
        address = json.loads(path.read_text(encoding="utf-8"))["address"]
        worker = ["worker", address, "--no-nanny", "--nthreads", "2", "--local-directory", "."]
        return address, scheduler, [start(*worker, *LOOPBACK, **options) for _ in range(workers)]

    return up


def test_a_cluster_gives_the_same_bytes_though_a_worker_is_killed(
    kcde, cluster, start, monkeypatch
):
    address, scheduler, (first, _) = cluster(2, OPENBLAS_NUM_THREADS="2")
    plugin = Path("mine.py")
    plugin.write_bytes(PROBES.read_bytes())
    selectors = [probe(sleep=0.05), "pooled-probe", "grid-aise", "threads"]
    config = write_config(plugins=["mine.py"], selectors=selectors, n=[10, 20, 30], m=40)
    run = start("run", config, "--scheduler", address)
    wait_until(calls)
    plugin.unlink()  # the workers share no disk with us
    wait_until(lambda: first.pid in calls())
    first.kill()
    _, errors = run.communicate(timeout=120)
    assert run.returncode == 0, errors
    selectors[0] = "probe"
    kcde("run", write_config("local.yaml", selectors=selectors, n=[10, 20, 30], m=40))
    assert result_bytes() == result_bytes("results/local")

    with monkeypatch.context() as patch, pytest.raises(WorkerError, match="another version"):
        patch.setattr("kcde_cli.study.cluster.code_digest", lambda: "of an older kcde")
        run_study(write_config("newer.yaml"), scheduler=address)

    before = len(calls())
    config = write_config("orphan.yaml", selectors=[probe(sleep=60)])
    impatient = os.environ | {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "2s"}
    run = start("run", config, "--scheduler", address, env=impatient)
    wait_until(lambda: len(calls()) > before)
    scheduler.kill()
    _, errors = run.communicate(timeout=120)
    assert run.returncode == 1
    assert "scheduler" in errors
    assert "Traceback" not in errors


def test_a_task_that_kills_its_workers_ends_in_an_error(cluster):
    address, _, _ = cluster(1, DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES="0")
    config = write_config(selectors=[probe(above=-99, fault="kill")], n=[10])
    with pytest.raises(WorkerError, match="killed every worker that tried it"):
        run_study(config, scheduler=address)
    with (
        dask.config.set({"distributed.comm.timeouts.connect": "2s"}),
        pytest.raises(WorkerError, match="no worker for 2 s"),
    ):
        run_study(config, scheduler=address)


def test_a_malformed_address_ends_the_process():
    result = kcde_process("run", "table31", "--scheduler", "tpc://127.0.0.1:1", timeout=30)
    assert result.returncode == 2
    assert "unknown address scheme" in result.stderr


def test_an_unreachable_scheduler_is_bad_input():
    with socket.socket() as deaf, dask.config.set({"distributed.comm.timeouts.connect": "0.5s"}):
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="cannot reach a dask scheduler"):
            run_study(write_config(), scheduler=f"tcp://127.0.0.1:{deaf.getsockname()[1]}")
    assert not Path("results").exists()
