"""Writing a results folder, without harm to anything else that is in it."""

import io
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
from filelock import FileLock, Timeout

from kcde_cli.errors import InputError
from kcde_cli.fingerprint import files_digest
from kcde_cli.results.reading import MANIFEST, read_manifest
from kcde_cli.results.records import Manifest, Results

WORK = ".kcde"
COMPARISON = "comparison.csv"
_OUTPUTS = ["replications.csv", "summary.csv", "timings.csv", "table.txt", COMPARISON]
_ELSEWHERE = "Name another folder with --out, or move that one away."


def check_folder(folder: Path, manifest: Manifest) -> None:
    """Refuse a folder where this study would overwrite what is not its own."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, not a folder for results")
    if not os.path.lexists(folder / MANIFEST):
        foreign = [name for name in _OUTPUTS if os.path.lexists(folder / name)]
        if foreign:
            raise InputError(f"{folder} has a {foreign[0]} of no known study. {_ELSEWHERE}")
        return
    try:
        owner = read_manifest(folder)
    except InputError as error:
        raise InputError(f"{error}. {_ELSEWHERE}") from None
    if not _is_same_study(folder, owner, manifest) and not owner.config.is_within(manifest.config):
        source = f" (from {os.path.normpath(folder / owner.source)})" if owner.source else ""
        raise InputError(f"{folder} holds another study, {owner.name}{source}. {_ELSEWHERE}")


def _is_same_study(folder: Path, owner: Manifest, new: Manifest) -> bool:
    """Whether the configs have one name, and are one file or the first has been moved."""
    if owner.name != new.name:
        return False
    if owner.source is None or new.source is None or owner.source == new.source:
        return True
    return not (folder / owner.source).exists()


@contextmanager
def claimed(folder: Path, manifest: Manifest) -> Iterator[None]:
    """Hold the folder for this run. The system drops the lock if the process is killed."""
    (folder / WORK).mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / WORK / "lock", timeout=0).acquire()
    except Timeout:
        raise InputError(f"another run is using {folder}. Wait for it to end.") from None
    with lock:
        check_folder(folder, manifest)  # again, as a run may have ended here since the first look
        _stage(folder, ".gitignore", b"*\n")  # results may be committed; saved work need not be
        yield


def mark_folder(folder: Path, manifest: Manifest) -> None:
    """Mark a claimed folder as this study's, before any work is saved in it."""
    if not (folder / MANIFEST).exists():
        _write_manifest(folder, manifest)


def write_results(folder: Path, results: Results, table: str, recomputed: bool) -> bool:
    """Replace the results, and return whether a report of earlier results had to be removed.

    The manifest says "not complete" meanwhile, so a mix of old and new files is never read.
    """
    contents = {
        "replications.csv": as_csv(results.replications),
        "summary.csv": as_csv(results.summary),
        "timings.csv": as_csv(results.timings),
        "table.txt": table.encode(),
    }
    staged = {name: _stage(folder, name, content) for name, content in contents.items()}
    old, new = read_manifest(folder), results.manifest
    is_same = not recomputed and (old.config, old.versions) == (new.config, new.versions)
    stale = [] if is_same else _untouched(folder, old.report)
    for name in [*stale, COMPARISON]:
        (folder / name).unlink(missing_ok=True)
    new = new.model_copy(update={"report": old.report if is_same else {}})
    _write_manifest(folder, new.model_copy(update={"complete": False}))
    for name, path in staged.items():
        path.replace(folder / name)
    _write_manifest(folder, new)
    return bool(stale)


def write_report(folder: Path, files: Mapping[str, bytes]) -> None:
    """Put a report's files into a claimed folder, unless one would replace the user's own."""
    manifest = read_manifest(folder)
    staged = {name: _stage(folder, name, content) for name, content in files.items()}
    digests = {name: files_digest([path]) for name, path in staged.items()}
    ours = {*_untouched(folder, manifest.report), *_untouched(folder, digests)}
    if theirs := [name for name in files if name not in ours and os.path.lexists(folder / name)]:
        raise InputError(
            f"{folder / theirs[0]} was edited, or kcde did not write it. Move it away or delete it."
        )
    for name in files:  # first, so that wherever this stops, the manifest knows each file left
        (folder / name).unlink(missing_ok=True)
    _write_manifest(folder, manifest.model_copy(update={"report": manifest.report | digests}))
    for name, path in staged.items():
        path.replace(folder / name)


def as_csv(table: pd.DataFrame) -> bytes:
    """A table with every digit, in the same bytes on any system."""
    content = io.BytesIO()
    table.to_csv(content, index=False, lineterminator="\n", encoding="utf-8")
    return content.getvalue()


def _untouched(folder: Path, digests: Mapping[str, str]) -> list[str]:
    """The folder's files that have the content recorded for them."""
    found = (path for path in folder.iterdir() if path.name in digests)
    return [path.name for path in found if files_digest([path]) == digests[path.name]]


def _stage(folder: Path, name: str, content: bytes) -> Path:
    path = folder / WORK / name
    try:
        path.write_bytes(content)
    except OSError as error:
        path.unlink(missing_ok=True)
        raise InputError(
            f"cannot write {folder / name}: {error.strerror}. "
            "What was saved is kept, and the same command resumes from it."
        ) from None
    return path


def _write_manifest(folder: Path, manifest: Manifest) -> None:
    content = manifest.model_dump_json(indent=2) + "\n"
    _stage(folder, MANIFEST, content.encode()).replace(folder / MANIFEST)
