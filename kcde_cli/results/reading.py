"""Reading a results folder."""

import json
from collections import defaultdict
from pathlib import Path

import pandas as pd

from kcde_cli.errors import InputError
from kcde_cli.results.records import (
    CELL_KEYS,
    FORMAT_VERSION,
    SUMMARY_COLUMNS,
    TIMING_COLUMNS,
    Manifest,
    Results,
)

MANIFEST = "manifest.json"
_TEXT = ["model", "kernel", "selector", "quantity", "status", "message"]
_COUNTS = ["n", "replication", "replications", "used"]


class NoResults(InputError):
    """A folder holds no finished study."""


def find_studies(folder: Path) -> list[Path]:
    """The folders of results directly inside this one, or else the folder itself."""
    if (folder / MANIFEST).exists():
        return [folder]
    inside = sorted(path.parent for path in folder.glob(f"*/{MANIFEST}"))
    # results/reference is a copy for reading, and never stands in for a run.
    return [path for path in inside if path.name != "reference"] or [folder]


def read_manifest(folder: Path) -> Manifest:
    """Read a folder's manifest, whether or not its run has finished."""
    path = folder / MANIFEST
    if not path.is_file():
        raise NoResults(f"{folder} holds no results: it has no {MANIFEST}. `kcde run` writes them.")
    try:
        content = json.loads(path.read_bytes())
        if content["format_version"] <= FORMAT_VERSION:
            return Manifest.model_validate(content)
    except (ValueError, KeyError, TypeError, RecursionError):
        raise InputError(f"{path} is damaged, or kcde did not write it") from None
    raise InputError(
        f"{path} has format {content['format_version']}, and this kcde reads up to "
        f"{FORMAT_VERSION}. Upgrade kcde."
    )


def read_results(folder: Path) -> Results:
    """Read a finished study."""
    manifest = read_manifest(folder)
    if not manifest.complete:
        raise NoResults(f"the run in {folder} has not finished. Run it again to resume it.")
    return Results(
        manifest,
        _read_table(folder / "replications.csv", [*CELL_KEYS, "replication", "ise", "status"]),
        _read_table(folder / "summary.csv", SUMMARY_COLUMNS)[SUMMARY_COLUMNS],
        _read_table(folder / "timings.csv", TIMING_COLUMNS)[TIMING_COLUMNS],
    )


def _read_table(path: Path, columns: list[str]) -> pd.DataFrame:
    remedy = "Run the study again to write it anew."
    types = defaultdict(lambda: "float64", dict.fromkeys(_TEXT, "str"))
    types.update(dict.fromkeys(_COUNTS, "int64"))
    try:
        # Only an empty cell is missing: "NA" and "None" are labels like any other.
        table = pd.read_csv(path, dtype=types, keep_default_na=False, na_values=[""])
    except FileNotFoundError:
        raise NoResults(f"{path} is missing. {remedy}") from None
    except ValueError as error:
        raise InputError(f"{path} is not as kcde wrote it ({error}). {remedy}") from None
    if lost := [column for column in columns if column not in table]:
        raise InputError(f"{path} has no column {lost[0]!r}. {remedy}")
    keys = [column for column in [*CELL_KEYS, "replication", "quantity"] if column in table]
    if table.duplicated(keys).any():
        raise InputError(f"{path} has a row twice. {remedy}")
    return table
