"""A YAML file as plain values, and the problems found in it, each with its key and line.

PyYAML only parses here. Its own typing reads 1e-3 as text, 010 as 8 and `no` as false, and keeps
the last of two equal keys. Here a decimal number is a number, and any other word stays text until
the option that it is given to reads it.
"""

import re
from itertools import pairwise
from pathlib import Path
from typing import Any

import yaml

from kcde_cli.data.reading.text import decoded
from kcde_cli.errors import InputError
from kcde_cli.study.config.options import COMMA_ADVICE, Place, typed

MAX_BYTES = 200_000
MAX_VALUES = 50_000  # with aliases written out, as aliases of aliases multiply
_LABEL_KEYS = ("label", "baseline", "oracle")  # their values stay as typed: 1.10 is not 1.1


class ConfigFile:
    """`values` holds the file's content. Problems are collected, so as to tell them all at once."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.lines: dict[Place, int] = {(): 1}
        self._problems: dict[tuple[int, str], None] = {}  # an ordered set
        self._count = 0
        text = _read_text(path)
        try:
            root = yaml.compose(text, yaml.BaseLoader)
            self.values: Any = root and self._plain(root, ())
        except yaml.MarkedYAMLError as error:
            raise InputError(f"{path}, {_syntax_message(error)}") from None
        except yaml.reader.ReaderError as error:
            line = text.count("\n", 0, error.position) + 1
            raise InputError(f"{path}, line {line}: a control character; is this text?") from None
        except RecursionError:
            raise InputError(f"{path}: nested too deeply, or an alias contains itself") from None
        except (ValueError, OverflowError) as error:
            raise InputError(f"{path}: {error}") from None

    def report(self, place: Place, message: str) -> None:
        """Note a problem with the value at a place."""
        # Pydantic's places also name the members of a union, which the file does not have.
        known: Place = ()
        for step in place:
            known += (step,) if (*known, step) in self.lines else ()
        steps = [f"[{step + 1}]" if isinstance(step, int) else f".{step}" for step in known]
        key = repr("".join(steps))[2:-1]  # with control characters escaped
        self._problems[self.lines[known], f"{key}: {message}" if key else message] = None

    def raise_problems(self) -> None:
        """Raise InputError with the problems in the order of their lines, if there are any."""
        if found := sorted(self._problems, key=lambda problem: problem[0]):
            count = "1 problem" if len(found) == 1 else f"{len(found)} problems"
            lines = [f"  line {line}: {message}" for line, message in found]
            raise InputError("\n".join([f"{self.path} has {count}:", *lines]))

    def _plain(self, node: yaml.Node, place: Place) -> Any:
        """The dict, list or scalar of a node. Its line is recorded, unless its key's is."""
        self._count += 1
        if self._count > MAX_VALUES:
            raise InputError(f"over {MAX_VALUES:,} values, aliases included, which is the limit")
        self.lines.setdefault(place, node.start_mark.line + 1)
        if isinstance(node, yaml.ScalarNode):
            value = node.value if node.style else typed(node.value)
            is_label = value is not None and place and place[-1] in _LABEL_KEYS
            return node.value if is_label else value
        if isinstance(node, yaml.SequenceNode):
            if _has_doubtful_comma(node.value):
                self.report(place, f"a comma between digits is ambiguous: {COMMA_ADVICE}")
            return [self._plain(item, (*place, i)) for i, item in enumerate(node.value)]

        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key, value in node.value:
            name = key.value if isinstance(key.value, str) else "?"
            first = self.lines.get((*place, name))
            self.lines[*place, name] = key.start_mark.line + 1
            if name in own:
                self.report((*place, name), f"given twice; first on line {first}")
            own[name] = self._plain(value, (*place, name))
        for other in as_list(own.pop("<<", None)):
            if isinstance(other, dict):
                merged = other | merged
            else:
                self.report(place, "only a mapping can be merged")
        return merged | own


def as_list(value: Any) -> list[Any]:
    """The items of a list. One value alone stands for a list of one, and null for none."""
    if isinstance(value, list):
        return value
    return [] if value is None else [value]


def _read_text(path: Path) -> str:
    with path.open("rb") as stream:
        raw = stream.read(MAX_BYTES + 1)
    if len(raw) > MAX_BYTES:
        raise InputError(f"{path} is over {MAX_BYTES // 1000} kB, the limit for a config")
    try:
        text, _ = decoded(raw, "Save it as UTF-8")
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    # Text copied from a page or a PDF has no-break spaces, which look like any other.
    text = text.replace("\u00a0", " ").replace("\u202f", " ")
    # YAML allows a tab after a word, though PyYAML does not.
    return re.sub(r"(?<=\S)[ \t]+", lambda gap: gap[0].replace("\t", " "), text)


def _syntax_message(error: yaml.MarkedYAMLError) -> str:
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    if "'\\t'" in str(error.problem):
        return f"line {line}: YAML is not indented with tabs; use spaces"
    start = error.context_mark
    context = f" ({error.context}, from line {start.line + 1})" if start else ""
    return f"line {line}: not valid YAML: {error.problem}{context}"


def _has_doubtful_comma(items: list[yaml.Node]) -> bool:
    """Whether a list may hold 0,5 or 1,000. With no space anywhere, [50,100,150] is plain."""
    unspaced = [
        f"{left.value},{right.value}"
        for left, right in pairwise(items)
        if isinstance(left.value, str) and isinstance(right.value, str)
        if right.start_mark.index == left.end_mark.index + 1
    ]
    has_spaces = len(unspaced) < len(items) - 1
    return any(
        has_spaces or re.search(r",0\d", pair) or (pair.startswith("0,") and len(items) == 2)
        for pair in unspaced
        if re.fullmatch(r"[-+]?\d+,\d+", pair)
    )
