"""The sources' printed tables, which are data files in the folder printed/."""

import tomllib
from pathlib import Path
from typing import Any

import pandas as pd

from kcde_cli.errors import InputError, unknown_name
from kcde_cli.results.records import CELL_KEYS, Printed, ResolvedConfig

FOLDER = Path(__file__).parent / "printed"
_INDEX = tomllib.loads((FOLDER / "index.toml").read_text(encoding="utf-8"))
PRINTED_TABLES = tuple(_INDEX)
TIMES = ("cell_minutes", "replication_seconds")  # quantities that get no verdict


def printed_of(config: ResolvedConfig) -> Printed | None:
    """The table that a study names, if any: a shipped one, or its copy of the user's."""
    if config.printed and (own := config.own_table):
        cells = pd.DataFrame([row.model_dump() for row in own.rows])
        return _printed(cells, {"title": Path(config.printed).name, "m": own.m})
    return read_printed(config.printed) if config.printed else None


def read_printed(name: str) -> Printed:
    """Read a shipped table."""
    if name not in _INDEX:
        raise InputError(unknown_name("printed table", name, _INDEX))
    # As text, because the last printed digit sets the allowance for rounding.
    return _printed(pd.read_csv(FOLDER / f"{name}.csv", dtype={"published": "str"}), _INDEX[name])


def _printed(cells: pd.DataFrame, about: dict[str, Any]) -> Printed:
    known = ["reason", "long_run", "long_run_mcse", "long_run_m"]  # absent from most tables
    cells = cells.reindex(columns=[*CELL_KEYS, "quantity", "published", *known])
    cells = cells.assign(text=cells["published"], published=cells["published"].map(float))

    to_seconds = cells["quantity"].map(dict(zip(TIMES, (60, about["m"]), strict=True)))
    times = cells[CELL_KEYS].assign(seconds=cells["published"] * to_seconds).dropna()
    values = cells[to_seconds.isna()]
    return Printed(about["title"], about["m"], values, times, about.get("reasons", {}))
