import subprocess
from contextlib import nullcontext

import pytest
from click.testing import CliRunner

from kcde_cli.cli.main import main
from kcde_cli.study.workers import local_workers
from tests.study.helpers import KCDE


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def workers():
    with local_workers(2) as pool:
        yield pool


@pytest.fixture
def kcde(workers, monkeypatch):
    """Call the command in this process, on two real workers that all tests share."""
    monkeypatch.setattr("kcde_cli.cli.run.open_workers", lambda *_: nullcontext(workers))

    def call(*arguments, status=0):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return call


@pytest.fixture
def start():
    """Start a process in a group of its own, as a terminal does, and end it with the test."""
    started = []

    def spawn(*arguments, command=KCDE, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
        process = subprocess.Popen([*command, *arguments], process_group=0, **pipes | options)
        started.append(process)
        return process

    yield spawn
    for process in started:
        process.kill()
        process.wait()
