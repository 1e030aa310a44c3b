"""Puts the cells' results together as a study's."""

import os
import platform
from importlib.metadata import version

import numpy as np

from kcde_cli import __version__
from kcde_cli.results.records import CELL_KEYS, FORMAT_VERSION, TIMING_COLUMNS, Manifest, Results
from kcde_cli.results.summary import summarise
from kcde_cli.study.design import Design
from kcde_cli.study.protocol import CellResult

_WARNINGS_OF_A_CELL = 3


def start_manifest(design: Design, name: str, source: str | None) -> Manifest:
    """The manifest of a run that is yet to finish."""
    versions = {"kcde": __version__, "Python": platform.python_version()}
    return Manifest(
        format_version=FORMAT_VERSION,
        name=name,
        complete=False,
        source=source,
        family=design.family,
        config=design.resolved(),
        versions=versions | {library: version(library) for library in ("NumPy", "SciPy", "pandas")},
        machine={
            "platform": f"{platform.system()} {platform.machine()}",
            "cores": os.cpu_count() or 1,
        },
    )


def assemble(design: Design, manifest: Manifest, results: list[CellResult]) -> Results:
    """Build the tables from the results of `design.cells`."""
    import pandas as pd

    m, cells = design.m, list(zip(design.cells, results, strict=True))
    keys = pd.DataFrame([cell.key for cell in design.cells], columns=CELL_KEYS)
    columns = {"replication": np.tile(np.arange(1, m + 1), len(cells))}
    absent = np.full(m, np.nan)
    for name in dict.fromkeys([*(name for result in results for name in result.measures), "ise"]):
        columns[name] = np.concatenate([result.measures.get(name, absent) for result in results])
    messages = [result.errors.get(number) for result in results for number in range(1, m + 1)]
    replications = pd.concat(
        [keys.loc[keys.index.repeat(m)].reset_index(drop=True), pd.DataFrame(columns)], axis=1
    ).assign(status=["failed" if message else "ok" for message in messages], message=messages)

    pooled = {cell.key: result.pooled for cell, result in cells}
    timings = [(*cell.key, m, round(result.seconds, 6)) for cell, result in cells]
    warnings = [
        f"{cell}: {text} ({count} time{'s' * (count > 1)})"
        for cell, result in cells
        for text, count in result.warnings.most_common(_WARNINGS_OF_A_CELL)
    ]
    return Results(
        manifest.model_copy(update={"complete": True, "warnings": warnings}),
        replications,
        summarise(replications, pooled, design.baseline, design.oracle),
        pd.DataFrame(timings, columns=TIMING_COLUMNS),
    )
