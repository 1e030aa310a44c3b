"""What differs on Windows, imitated on any system."""

import errno
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import click
import psutil
import pytest

from kcde_cli.cli.main import COMMANDS, main
from tests.study.helpers import (
    calls,
    is_running,
    kcde_process,
    probe,
    table,
    wait_until,
    write_config,
)

COARSE_CLOCK = """
import time
from kcde_cli.study.oracles.base import Oracle

now = 0.0

def elapse(seconds=1e-6):
    global now
    now += seconds
    return now

time.perf_counter = elapse
time.thread_time = lambda: elapse() * 64 // 1 / 64

class Busy(Oracle):
    name = "busy"
    seconds: float

    def replicate(self, model, kernel, rows, rng):
        elapse(self.seconds)
        return {"ise": 1}
"""
NO_STREAMS = """
import os, sys

def refuse(*descriptors):
    raise OSError(9, "Bad file descriptor")

os.dup2 = refuse
sys.stdin = sys.stdout = sys.stderr = None
"""


def in_every_process(code):
    """An environment in which Python runs this code as it starts."""
    Path("site").mkdir()
    Path("site/sitecustomize.py").write_text(code)
    paths = [str(Path("site").resolve()), *filter(None, [os.environ.get("PYTHONPATH")])]
    return os.environ | {"PYTHONPATH": os.pathsep.join(paths)}


def test_work_shorter_than_a_tick_of_the_cpu_clock_is_timed():
    Path("clock.py").write_text(COARSE_CLOCK)
    seconds = [0.0007, 0.0005, 0.1]
    selectors = [{"name": "busy", "seconds": each, "label": f"s{each}"} for each in seconds]
    config = write_config(plugins=["clock.py"], selectors=selectors, n=[5], m=20)
    assert kcde_process("run", config, "--jobs", "1").returncode == 0
    assert list(table("timings")["cpu_seconds"] / 20) == pytest.approx(seconds, rel=0.01)


def test_a_study_runs_with_no_standard_streams():
    config = write_config(selectors=[probe(above=10)])
    code = f"import kcde_cli; kcde_cli.run_study({config!r}, jobs=1)"
    subprocess.run([sys.executable, "-c", code], env=in_every_process(NO_STREAMS), check=True)
    assert set(table("replications")["status"]) == {"ok", "failed"}


def test_workers_end_with_a_killed_run_though_their_parents_number_stays(start):
    environment = in_every_process("import os; os.getppid = lambda first=os.getppid(): first")
    run = start("run", write_config(selectors=[probe(sleep=600)]), "--jobs", "1", env=environment)
    wait_until(calls)
    worker = psutil.Process(calls()[0])
    run.kill()
    try:
        wait_until(lambda: not is_running(worker), seconds=30)
    finally:
        if is_running(worker):
            worker.kill()


def test_brackets_in_a_name_are_not_expanded(monkeypatch, capsys):
    write_config("study1.yaml", models=["model-3.6"])
    write_config("study[1].yaml", models=[{"name": "model-3.5", "label": "?"}])
    Path("x").touch()
    monkeypatch.setattr(click.core, "os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    monkeypatch.setattr(
        sys, "argv", ["kcde", "sample", "?", "-n", "3", "--config", "study[1].yaml"]
    )
    main(standalone_mode=False)
    assert len(capsys.readouterr().out.splitlines()) == 4


def test_a_closed_pipe_is_quiet(kcde, monkeypatch):
    def write(*arguments, **options):
        raise OSError(errno.EINVAL, "Invalid argument")

    windows = SimpleNamespace(platform="win32", stdout=None, stderr=None)
    monkeypatch.setattr("kcde_cli.cli.main.sys", windows)
    monkeypatch.setattr("csv.writer", write)
    assert kcde("sample", "F1", "-n", 3, status=1).output == ""


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_the_examples_in_the_help_suit_every_shell(kcde, command):
    lines = [line.strip() for line in kcde(*command.split(), "--help").stdout.splitlines()]
    for example in (line for line in lines if line.startswith("kcde ")):
        assert not set(example.partition("   ")[0]) & set("'&$`\\<")
