"""The x columns that a conditional model declares, and the check that its rows fit them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from kcde_cli.arrays import Floats
from kcde_cli.data.variable import Variable
from kcde_cli.errors import InputError

XColumns = Mapping[str, str | Sequence[Any]]
_FORM = 'map each name to "number", ("category", "a", "b", …) or ("ordered", "low", "high", …)'


def variables_of(columns: XColumns, model: str) -> tuple[Variable, ...]:
    """A variable for each of a model's `x_columns`."""
    if not (isinstance(columns, Mapping) and columns) or "y" in columns:
        raise InputError(f"model {model!r}: x_columns must {_FORM}, and leave y out")
    variables = []
    for name, declared in columns.items():
        match declared:
            case "number":
                variables.append(Variable(str(name)))
            case ["category" | "ordered" as kind, *levels] if 1 < len(set(levels)) == len(levels):
                variables.append(Variable(str(name), kind, tuple(levels)))
            case _:
                raise InputError(
                    f"model {model!r}: x_columns has {declared!r} for {name!r}. It must {_FORM}, "
                    "with two or more different levels"
                )
    return tuple(variables)


def checked_rows(rows: Any, n: int, variables: Sequence[Variable], model: str) -> Floats:
    """What a model's `sample` gave, if it is n rows of these x and then y."""
    wanted = f"model {model!r}: sample(n, rng) must give n × {len(variables) + 1} finite numbers"
    try:
        numbers = np.asarray(rows, dtype=float)
    except (TypeError, ValueError):
        raise InputError(f"{wanted}, with a label as its place among the levels, from 0") from None
    if numbers.shape != (n, len(variables) + 1) or not np.isfinite(numbers).all():
        raise InputError(f"{wanted}: the x that its `x_columns` names, and then y")
    for variable, values in zip(variables, numbers.T, strict=False):
        if variable.levels and len(wrong := np.setdiff1d(values, range(len(variable.levels)))):
            raise InputError(
                f"model {model!r}: its sample has {wrong[0]:g} for {variable.name}, whose levels "
                f"are written as 0 to {len(variable.levels) - 1}"
            )
    return numbers
