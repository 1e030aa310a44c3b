"""Writing a results folder, without harm to anything else that is in it."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from kcde_cli.errors import InputError
from kcde_cli.files.results import MANIFEST, read_manifest
from kcde_cli.files.store import WorkStore
from kcde_cli.study.results import Manifest, Results

if TYPE_CHECKING:
    from pandas import DataFrame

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
    """Two configs of one name are two studies while both files exist; else one was moved."""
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
        raise InputError(f"another run is using {folder}. Wait for it, or use --out.") from None
    with lock:
        check_folder(folder, manifest)  # again, as a run may have ended here since the first look
        yield


def open_store(folder: Path, manifest: Manifest, fresh: bool) -> WorkStore:
    """Mark a claimed folder as this study's, and open its saved work."""
    _stage(folder, ".gitignore", "*\n")  # results may be committed; the saved work need not be
    if not (folder / MANIFEST).exists():
        _stage(folder, MANIFEST, _as_json(manifest)).replace(folder / MANIFEST)
    return WorkStore(folder / WORK / "work.sqlite", fresh)


def write_results(folder: Path, results: Results, table: str) -> None:
    """Replace the results. Wherever this stops, old and new files never pass for one study."""
    contents: Mapping[str, str | DataFrame] = {
        "replications.csv": results.replications,
        "summary.csv": results.summary,
        "timings.csv": results.timings,
        "table.txt": table,
        MANIFEST: _as_json(results.manifest),
    }
    staged = {name: _stage(folder, name, content) for name, content in contents.items()}
    unfinished = results.manifest.model_copy(update={"complete": False})
    _stage(folder, "unfinished.json", _as_json(unfinished)).replace(folder / MANIFEST)
    (folder / COMPARISON).unlink(missing_ok=True)  # it was about the old results
    for name, path in staged.items():
        path.replace(folder / name)


def write_csv(table: "DataFrame", path: Path) -> None:
    """Write a table with every digit, and the same bytes on any system."""
    table.to_csv(path, index=False, lineterminator="\n", encoding="utf-8")


def _stage(folder: Path, name: str, content: "str | DataFrame") -> Path:
    path = folder / WORK / name
    try:
        if isinstance(content, str):
            path.write_bytes(content.encode())
        else:
            write_csv(content, path)
    except OSError as error:
        path.unlink(missing_ok=True)
        raise InputError(
            f"cannot write {folder / name}: {error.strerror}. "
            "What was saved is kept, and the same command resumes from it."
        ) from None
    return path


def _as_json(manifest: Manifest) -> str:
    return manifest.model_dump_json(indent=2) + "\n"
