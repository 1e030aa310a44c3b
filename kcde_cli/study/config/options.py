"""Builds a model, kernel or selector from options that a user typed, in a config or after -o."""

import re
from typing import Any

from pydantic import ValidationError

from kcde_cli.errors import unknown_name
from kcde_cli.parts import P

Place = tuple[str | int, ...]  # the keys and list positions that lead to a value
COMMA_ADVICE = "write a number as 0.5 or 1000, and put a space after a comma between values"
_DECIMAL = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_MAX_DIGITS = 100  # longer text is not converted: int() is slow on it, or refuses it


def typed(text: str) -> str | int | float | None:
    """The decimal number or the null that some text spells, or else the text."""
    if len(text) <= _MAX_DIGITS and _DECIMAL.fullmatch(text):
        return int(text) if text.lstrip("+-").isdigit() else float(text)
    return None if text in ("", "~", "null", "Null", "NULL") else text


def not_this(value: object) -> str:
    """The end of a message about a wrong value."""
    if isinstance(value, dict | list):
        return ""
    advice = f"; {COMMA_ADVICE}" if re.search(r"\d[, ]\d", str(value)) else ""
    return ", and is empty" if value is None else f", not '{value!s:.40}'{advice}"


def build_part(kind: type[P], options: dict[str, Any]) -> tuple[P | None, list[tuple[Place, str]]]:
    """The part with these options, or else None and each problem with its place."""
    problems = []
    try:
        return kind.model_validate(options), []
    except ValidationError as invalid:
        for error in invalid.errors():
            place, message = error["loc"], error["msg"].partition(", unable")[0]
            if error["type"] == "missing":
                message = "has too few values" if place[1:] else f"needs the option {place[0]}"
            elif error["type"] != "extra_forbidden":
                message = re.sub("^Value error, |^Input ", "", message) + not_this(error["input"])
            elif str(place[-1]).isdigit():  # {sd: 0,5} is read as sd: 0, and a key 5
                message = f"a comma between digits starts a new option: {COMMA_ADVICE}"
            else:
                message = unknown_name("option", place[-1], kind.model_fields)
            problems.append((place, message))
    return None, problems
