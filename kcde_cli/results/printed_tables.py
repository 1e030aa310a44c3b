"""The sources' printed tables, which are data files in the folder printed/."""

import tomllib
from pathlib import Path

import pandas as pd

from kcde_cli.errors import InputError, unknown_name
from kcde_cli.results.records import CELL_KEYS, Printed

FOLDER = Path(__file__).parent / "printed"


def read_printed(name: str) -> Printed:
    """Read the table that a config names under `printed`."""
    index = tomllib.loads((FOLDER / "index.toml").read_text(encoding="utf-8"))
    if name not in index:
        raise InputError(unknown_name("printed table", name, index))
    about = index[name]
    # As text, because the last printed digit sets the allowance for rounding.
    cells = pd.read_csv(FOLDER / f"{name}.csv", dtype={"published": "str"})
    known = ["reason", "long_run", "long_run_mcse", "long_run_m"]  # absent from most tables
    cells = cells.reindex(columns=[*CELL_KEYS, "quantity", "published", *known])
    cells = cells.assign(text=cells["published"], published=cells["published"].map(float))

    to_seconds = cells["quantity"].map({"cell_minutes": 60, "replication_seconds": about["m"]})
    times = cells[CELL_KEYS].assign(seconds=cells["published"] * to_seconds).dropna()
    values = cells[to_seconds.isna()]
    return Printed(about["title"], about["m"], values, times, about.get("reasons", {}))
