import errno
import os
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import psutil
import pytest
import yaml

PROBES = Path(__file__).with_name("probes.py")
ROOT = Path(__file__).parents[2]
KCDE = [sys.executable, "-m", "kcde_cli"]
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals, links or limits")


def write_config(path="study.yaml", **changes):
    """A small config on the probes. A key set to None is left out."""
    keys = {
        "plugins": [str(PROBES)],
        "models": ["model-3.5"],
        "kernels": ["gaussian"],
        "n": [10, 20],
        "m": 6,
        "seed": 7,
        "selectors": ["probe", "pooled-probe"],
    } | changes
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(yaml.safe_dump({k: v for k, v in keys.items() if v is not None}))
    return str(path)


def probe(name="probe", **options):
    """A probe that logs its calls to calls.log in the current folder."""
    return {"name": name, "log": str(Path("calls.log").resolve()), **options}


def calls():
    """The pid of each logged call."""
    log = Path("calls.log")
    return [int(line) for line in log.read_text(encoding="utf-8").split()] if log.exists() else []


def table(name, folder="results/study"):
    return pd.read_csv(Path(folder, f"{name}.csv"))


def result_bytes(folder="results/study"):
    return [Path(folder, name).read_bytes() for name in ("replications.csv", "summary.csv")]


def snapshot(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def lock_like_windows(monkeypatch, name):
    """Files of this name cannot be replaced or removed, as when Excel has them open."""

    def guarded(act):
        def call(*paths, **options):
            if name in [Path(path).name for path in paths]:
                raise PermissionError(errno.EACCES, "Access is denied")
            return act(*paths, **options)

        return call

    monkeypatch.setattr(os, "replace", guarded(os.replace))
    monkeypatch.setattr(os, "unlink", guarded(os.unlink))
    monkeypatch.setattr("kcde_cli.writing._PAUSES", (0,))


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.01)


def is_running(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def kcde_process(*arguments, timeout=120, **options):
    """Run the real command to its end."""
    return subprocess.run(
        [*KCDE, *arguments],
        capture_output=True,
        encoding="utf-8",
        timeout=timeout,
        check=False,
        **options,
    )
