"""Finds the options of a part that a config gives several values, and names each combination."""

import json
import math
from itertools import product
from typing import Any

from kcde_cli.errors import InputError
from kcde_cli.parts import Part
from kcde_cli.study.config.options import build_part
from kcde_cli.study.design import MAX_CELLS

_TRIED = 3  # of a list's values, to see whether the option takes them one at a time


def combinations(kind: type[Part], options: dict[str, Any]) -> list[dict[str, Any]]:
    """Each choice of one value for every swept option. With no sweep, that is one empty choice."""
    swept = {
        key: value["sweep"]
        for key, value in options.items()
        if isinstance(value, dict) and list(value) == ["sweep"]
    }
    for key, values in swept.items():
        if not (isinstance(values, list) and values):
            raise InputError(f"{key}: give the values as a list, as in {{sweep: [1, 2]}}")
    settled = options | {key: values[0] for key, values in swept.items()}
    lists = {key: value for key, value in options.items() if isinstance(value, list)}
    if lists and _faults(kind, settled):
        # An option that takes the list as it stands, as a pair or a mixture's means, keeps it.
        rest = {key: value for key, value in settled.items() if key not in lists}
        for key, values in lists.items():
            whole = _faults(kind, rest | {key: values})
            if any(_faults(kind, rest | {key: value}) < whole for value in values[:_TRIED]):
                swept[key] = values
    if (count := math.prod(map(len, swept.values()))) > MAX_CELLS:
        raise InputError(f"a sweep of {count:,} values is too large; the limit is {MAX_CELLS:,}")
    keys = [key for key in options if key in swept]
    for key in keys:
        if len(set(map(shown, swept[key]))) < len(swept[key]):
            raise InputError(f"{key} has a value twice")
    return [dict(zip(keys, one, strict=True)) for one in product(*(swept[key] for key in keys))]


def shown(value: Any) -> str:
    """An option's value, much as it was typed."""
    return json.dumps(value, ensure_ascii=False).replace('"', "")


def _faults(kind: type[Part], options: dict[str, Any]) -> int:
    return len(build_part(kind, options)[1])
