"""A file is written whole or not at all."""

import errno
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from kcde_cli import InputError
from kcde_cli.writing import write_together, write_whole
from tests.study.helpers import lock_like_windows, posix_only, snapshot


def test_a_full_disk_leaves_the_old_file_and_nothing_else(monkeypatch):
    def fail(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    write_whole(Path("g.csv"), b"old")
    monkeypatch.setattr(os, "fsync", fail)
    for name in ("g.csv", "new.csv"):
        with pytest.raises(InputError, match=f"cannot write {name}: No space left"):
            write_whole(Path(name), b"new")
    assert snapshot(".") == {Path("g.csv"): b"old"}


@pytest.mark.parametrize("name", ["nowhere/g.csv", ".", "x" * 300])
def test_an_impossible_path_is_named(name):
    with pytest.raises(InputError, match=re.escape(f"cannot write {Path(name)}: ")):
        write_whole(Path(name), b"new")
    assert not snapshot(".")


@pytest.mark.parametrize("locked", ["removed", "first", "last"])
def test_one_locked_file_leaves_them_all_as_they_were(monkeypatch, locked):
    for name in ("removed", "first", "last"):
        Path(name).write_bytes(b"old")
    before = snapshot(".")
    files = {Path("removed"): None} | {Path(name): b"new" for name in ("first", "added", "last")}
    with monkeypatch.context() as patch:
        lock_like_windows(patch, locked)
        with pytest.raises(InputError, match=f"cannot write {locked}: .*close the file"):
            write_together(files)
    assert snapshot(".") == before
    write_together(files)
    assert snapshot(".") == {path: content for path, content in files.items() if content}


def test_a_brief_lock_is_waited_out(monkeypatch):
    with monkeypatch.context() as patch:
        lock_like_windows(patch, "g.csv")
        patch.setattr("time.sleep", lambda seconds: patch.undo())
        write_whole(Path("g.csv"), b"new")
    assert snapshot(".") == {Path("g.csv"): b"new"}


@posix_only
def test_links_and_permissions_are_kept():
    real, link, plain = Path("real"), Path("link"), Path("plain")
    link.symlink_to(real)
    write_whole(link, b"first")
    plain.touch()
    assert real.stat().st_mode == plain.stat().st_mode
    real.chmod(0o640)
    write_whole(link, b"second")
    assert link.is_symlink()
    assert (real.read_bytes(), real.stat().st_mode & 0o777) == (b"second", 0o640)


@pytest.mark.parametrize(
    ("guarded", "ending"), [("g.csv", "denied."), pytest.param(".", "read-only.", marks=posix_only)]
)
def test_what_is_read_only_is_refused(guarded, ending):
    path = Path("g.csv")
    path.write_bytes(b"old")
    Path(guarded).chmod(0o555)
    if os.access(guarded, os.W_OK):
        pytest.skip("this user may write any file")
    with pytest.raises(InputError, match=f"cannot write g.csv: .*{ending}$"):
        write_whole(path, b"new")
    assert snapshot(".") == {path: b"old"}


@posix_only
def test_a_pipe_is_written_to_and_not_replaced():
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    write_whole(Path("pipe"), b"new")
    assert os.read(reader, 9) == b"new"
    os.close(reader)


@posix_only
def test_standard_output_keeps_its_order_when_it_is_a_file():
    code = (
        "import pathlib, kcde_cli.writing as w; print('before', flush=True);"
        "w.write_whole(pathlib.Path('/dev/stdout'), b'grid '); print('after')"
    )
    with Path("all.txt").open("wb") as output:
        subprocess.run([sys.executable, "-c", code], stdout=output, check=True)
    assert snapshot(".") == {Path("all.txt"): b"before\ngrid after\n"}
