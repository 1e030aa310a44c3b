"""Writing a results folder, without harm to anything else that is in it."""

import io
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
from filelock import FileLock, Timeout

from kcde_cli.errors import InputError
from kcde_cli.fingerprint import contents_digest, files_digest
from kcde_cli.results.reading import MANIFEST, WORK, read_manifest
from kcde_cli.results.records import Manifest, Results
from kcde_cli.writing import write_together, write_whole

COMPARISON = "comparison.csv"
_SPARE = f"{WORK}/study.json"  # a copy of the manifest, in case that is lost
_OUTPUTS = ["replications.csv", "summary.csv", "timings.csv", "table.txt", COMPARISON]
_ELSEWHERE = "Name another folder with --out, or move that one away."


def check_folder(folder: Path, manifest: Manifest) -> None:
    """Refuse a folder where this study would overwrite what is not its own."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, not a folder for results")
    if not (name := _manifest_name(folder)):
        if foreign := _outputs(folder):
            raise InputError(f"{folder} has a {foreign[0]} of no known study. {_ELSEWHERE}")
        return
    try:
        owner = read_manifest(folder, name)
    except InputError as error:
        is_spared = name == MANIFEST and (folder / _SPARE).exists()
        advice = "If it is damaged, delete it and the run resumes." if is_spared else _ELSEWHERE
        raise InputError(f"{str(error).rstrip('.')}. {advice}") from None
    if not _is_same_study(folder, owner, manifest) and not owner.config.is_within(manifest.config):
        source = f" (from {os.path.normpath(folder / owner.source)})" if owner.source else ""
        raise InputError(f"{folder} holds another study, {owner.name}{source}. {_ELSEWHERE}")


def _manifest_name(folder: Path) -> str | None:
    """The folder's manifest or, if only that is lost and not the tables, its spare copy."""
    if os.path.lexists(folder / MANIFEST):
        return MANIFEST
    return _SPARE if _outputs(folder) and (folder / _SPARE).exists() else None


def _outputs(folder: Path) -> list[str]:
    return [name for name in _OUTPUTS if os.path.lexists(folder / name)]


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
        write_whole(folder / WORK / ".gitignore", b"*\n")  # results may be committed, not work
        yield


def mark_folder(folder: Path, manifest: Manifest) -> None:
    """Mark a claimed folder as this study's, before any work is saved in it."""
    name = _manifest_name(folder)
    write_together(_manifest_files(folder, read_manifest(folder, name) if name else manifest))


def write_results(folder: Path, results: Results, table: str, recomputed: bool) -> bool:
    """Replace the results, and return whether a report of earlier results had to be removed.

    The manifest goes first, with the tables' digests. So if a kill leaves a mix of old and new
    tables, they are refused.
    """
    contents = {
        "replications.csv": as_csv(results.replications),
        "summary.csv": as_csv(results.summary),
        "timings.csv": as_csv(results.timings),
    }
    old = read_manifest(folder)
    digests = {name: contents_digest([content]) for name, content in contents.items()}
    new = results.manifest.model_copy(update={"tables": digests})
    files: dict[Path, bytes | None] = {}
    report = []
    if not recomputed and (old.config, old.versions) == (new.config, new.versions):
        new.report = old.report
    else:
        report = _untouched(folder, old.report)
        files |= {folder / name: None for name in [*report, COMPARISON]}
    files |= _manifest_files(folder, new) | {folder / "table.txt": table.encode()}
    write_together(files | {folder / name: content for name, content in contents.items()})
    return bool(report)


def write_report(folder: Path, files: Mapping[str, bytes]) -> None:
    """Put a report's files into a claimed folder, unless one would replace the user's own."""
    manifest = read_manifest(folder)
    digests = {name: contents_digest([content]) for name, content in files.items()}
    ours = {*_untouched(folder, manifest.report), *_untouched(folder, digests)}
    if theirs := [name for name in files if name not in ours and os.path.lexists(folder / name)]:
        raise InputError(
            f"{folder / theirs[0]} was edited, or kcde did not write it. Move it away or delete it."
        )
    manifest.report |= digests
    report = {folder / name: content for name, content in files.items()}
    write_together(report | _manifest_files(folder, manifest))


def as_csv(table: pd.DataFrame) -> bytes:
    """A table with every digit, in the same bytes on any system."""
    content = io.BytesIO()
    table.to_csv(content, index=False, lineterminator="\n", encoding="utf-8")
    return content.getvalue()


def _untouched(folder: Path, digests: Mapping[str, str]) -> list[str]:
    """The folder's files that have the content recorded for them."""
    found = (path for path in folder.iterdir() if path.name in digests)
    return [path.name for path in found if files_digest([path]) == digests[path.name]]


def _manifest_files(folder: Path, manifest: Manifest) -> dict[Path, bytes]:
    content = (manifest.model_dump_json(indent=2) + "\n").encode()
    return {folder / _SPARE: content, folder / MANIFEST: content}
