"""Reading a results folder."""

import io
import json
from collections import defaultdict
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from kcde_cli.errors import InputError
from kcde_cli.fingerprint import contents_digest
from kcde_cli.results.records import (
    CELL_KEYS,
    FORMAT_VERSION,
    NOT_MEASURES,
    SUMMARY_COLUMNS,
    TIMING_COLUMNS,
    Manifest,
    Results,
)

MANIFEST = "manifest.json"
WORK = ".kcde"  # the folder of saved work
_REMEDY = "Run the study again to write it anew."
_TEXT = ["model", "kernel", "selector", "quantity", "status", "message"]
_COUNTS = ["n", "replication", "replications", "used"]


class NoResults(InputError):
    """A folder holds no finished study."""


def find_studies(folder: Path) -> list[Path]:
    """The folders of results directly inside this one, or else the folder itself."""
    marks = (MANIFEST, "replications.csv")  # so a study that lost its manifest is not passed over
    if any((folder / mark).exists() for mark in marks):
        return [folder]
    inside = sorted({path.parent for mark in marks for path in folder.glob(f"*/{mark}")})
    # results/reference is a copy for reading, and never stands in for a run.
    return [path for path in inside if path.name != "reference"] or [folder]


def read_manifest(folder: Path, name: str = MANIFEST) -> Manifest:
    """Read a folder's manifest, whether or not its run has finished."""
    path = folder / name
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
    """Read a finished study, unless one of its tables is cut, edited or of another run."""
    manifest = read_manifest(folder)
    if not manifest.complete:
        raise NoResults(f"the run in {folder} has not finished. Run it again to resume it.")
    needed = [*CELL_KEYS, "replication", "ise", "status"]
    results = Results(
        manifest,
        _read_table(folder, manifest, "replications.csv", needed),
        _read_table(folder, manifest, "summary.csv", SUMMARY_COLUMNS)[SUMMARY_COLUMNS],
        _read_table(folder, manifest, "timings.csv", TIMING_COLUMNS)[TIMING_COLUMNS],
    )
    if name := _table_without_its_rows(results):
        raise InputError(f"{folder / name} does not have the rows of this study. {_REMEDY}")
    return results


def _table_without_its_rows(results: Results) -> str | None:
    """The first table that lacks rows of the config, or has others. This needs no digest."""
    config, rows = results.manifest.config, results.replications
    axes = (config.models, config.kernels, config.selectors)
    labels = ([part.label for part in axis] for axis in axes)
    cells = set(product(*labels, config.n))
    if rows.groupby(CELL_KEYS).size().to_dict() != dict.fromkeys(cells, config.m):
        return "replications.csv"
    if set(results.timings[CELL_KEYS].itertuples(index=False)) != cells:
        return "timings.csv"
    # Each cell has these quantities, and the mean of each measure that it has a value of.
    always = ["ise", *["ise_diff", "ise_vs_baseline"] * bool(config.baseline)]
    always += ["ise_vs_oracle"] * bool(config.oracle)
    measures = rows.drop(columns=list(NOT_MEASURES), errors="ignore")
    is_measured = np.isfinite(measures).groupby([rows[key] for key in CELL_KEYS]).any().stack()
    wanted = {
        *is_measured.index[is_measured],
        *((*cell, name) for cell in cells for name in always),
    }
    found = set(results.summary[[*CELL_KEYS, "quantity"]].itertuples(index=False))
    return None if wanted <= found and {key[:-1] for key in found} == cells else "summary.csv"


def _read_table(folder: Path, manifest: Manifest, name: str, columns: list[str]) -> pd.DataFrame:
    path = folder / name
    if not path.exists():
        raise NoResults(f"{path} is missing. {_REMEDY}")
    content = path.read_bytes()
    if name in manifest.tables and manifest.tables[name] != contents_digest([content]):
        raise InputError(f"{path} has been cut or changed since kcde wrote it. {_REMEDY}")
    types = defaultdict(lambda: "float64", dict.fromkeys(_TEXT, "str"))
    types.update(dict.fromkeys(_COUNTS, "int64"))
    try:
        # Only an empty cell is missing: "NA" and "None" are labels like any other.
        table = pd.read_csv(io.BytesIO(content), dtype=types, keep_default_na=False, na_values=[""])
    except ValueError as error:
        raise InputError(f"{path} is not as kcde wrote it ({error}). {_REMEDY}") from None
    if lost := [column for column in columns if column not in table]:
        raise InputError(f"{path} has no column {lost[0]!r}. {_REMEDY}")
    keys = [column for column in [*CELL_KEYS, "replication", "quantity"] if column in table]
    if table.duplicated(keys).any():
        raise InputError(f"{path} has a row twice. {_REMEDY}")
    if not content.endswith(b"\n"):
        raise InputError(f"{path} is cut off in its last line. {_REMEDY}")
    return table
