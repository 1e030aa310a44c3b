"""YAML as plain values that remember their lines, free of PyYAML's surprises.

PyYAML only parses here. Its own typing reads 1e-3 as text, 010 as 8 and `no` as false, and lets a
repeated key win in silence. Here a decimal number is a number, and any other word stays text
until the option that it is given to reads it.
"""

import re
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import yaml

from kcde_cli.data.reading.text import NOT_TEXT, decoded
from kcde_cli.errors import InputError

MAX_BYTES = 200_000
MAX_VALUES = 50_000  # with aliases written out
MAX_DEPTH = 20
_INTEGER = re.compile(r"[-+]?[0-9]{1,100}")
_DECIMAL = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_PLAIN_TAGS = {f"tag:yaml.org,2002:{kind}" for kind in ("str", "seq", "map")}
_TOO_DEEP = f"values are nested over {MAX_DEPTH} deep, or an alias contains itself"
COMMA_ADVICE = "write a number as 0.5 or 1000, and put a space after a comma between values"


@dataclass(frozen=True)
class Node:
    """A value and where it stands."""

    content: "dict[str, Node] | list[Node] | str | int | float | None"
    key: str  # as in selectors[2].common
    line: int
    text: str = ""  # a scalar, as typed

    def plain(self) -> Any:
        """The value without its places."""
        if isinstance(self.content, dict):
            return {name: node.plain() for name, node in self.content.items()}
        if isinstance(self.content, list):
            return [node.plain() for node in self.content]
        return self.content

    def items(self) -> list["Node"]:
        """The items of a list. One value alone stands for a list of one."""
        if isinstance(self.content, list):
            return self.content
        return [] if self.content is None else [self]


class Problems:
    """Everything that is wrong with a file, to be told at once."""

    _SHOWN = 50

    def __init__(self, path: Path) -> None:
        self._path = path
        self._found: dict[tuple[int, str], None] = {}

    def add(self, node: Node, message: str) -> None:
        """Note a problem with a value."""
        self._found[node.line, f"{node.key}: {message}" if node.key else message] = None

    def raise_if_any(self) -> None:
        """Raise InputError with the problems in the order of their lines."""
        if not (found := sorted(self._found, key=lambda problem: problem[0])):
            return
        lines = [f"  line {line}: {message}" for line, message in found[: self._SHOWN]]
        if len(found) > self._SHOWN:
            lines.append(f"  and {len(found) - self._SHOWN} more")
        count = "1 problem" if len(found) == 1 else f"{len(found)} problems"
        raise InputError("\n".join([f"{self._path} has {count}:", *lines]))


def read_tree(path: Path, problems: Problems) -> Node:
    """Parse a file. What stops the parsing is raised, and the rest is added to `problems`."""
    with path.open("rb") as stream:
        raw = stream.read(MAX_BYTES + 1)
    if len(raw) > MAX_BYTES:
        raise InputError(f"{path} is over {MAX_BYTES // 1000} kB, the limit for a config")
    if (text := decoded(raw)) is None:
        raise InputError(f"{path} is {NOT_TEXT}")
    # Text copied from a page or a PDF has no-break spaces, which look like any other.
    text = text.replace("\u00a0", " ").replace("\u202f", " ")
    # YAML allows a tab after a word, though PyYAML does not.
    text = re.sub(r"(?<=\S)[ \t]+", lambda gap: gap[0].replace("\t", " "), text)
    try:
        root = yaml.compose(text, yaml.BaseLoader)
        return _Walk(problems).node(root, "", 0) if root else Node(None, "", 1)
    except yaml.MarkedYAMLError as error:
        raise InputError(f"{path}, {_syntax_message(error)}") from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise InputError(
            f"{path}, line {line}: a control character; is this a text file?"
        ) from None
    except RecursionError:
        raise InputError(f"{path}: {_TOO_DEEP}") from None
    except (ValueError, OverflowError) as error:
        raise InputError(f"{path}: {error}") from None


def _syntax_message(error: yaml.MarkedYAMLError) -> str:
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    if "'\\t'" in str(error.problem):
        return f"line {line}: YAML is not indented with tabs; use spaces"
    context = ""
    if error.context and error.context_mark:
        context = f" ({error.context}, from line {error.context_mark.line + 1})"
    return f"line {line}: not valid YAML: {error.problem}{context}"


class _Walk:
    """Copies PyYAML's graph into a tree, within limits, as aliases can multiply without end."""

    def __init__(self, problems: Problems) -> None:
        self._problems = problems
        self._values = 0

    def node(self, source: yaml.Node, key: str, depth: int, line: int | None = None) -> Node:
        self._values += 1
        if self._values > MAX_VALUES:
            raise InputError(f"over {MAX_VALUES:,} values, aliases included, which is the limit")
        if depth > MAX_DEPTH:
            raise InputError(_TOO_DEEP)
        place = Node(None, key, line or source.start_mark.line + 1)
        if source.tag not in _PLAIN_TAGS:
            self._problems.add(place, f"a config takes no tags such as {source.tag!r}")
        if isinstance(source, yaml.MappingNode):
            return replace(place, content=self._mapping(source, key, depth))
        if isinstance(source, yaml.SequenceNode):
            if _has_doubtful_comma(source.value):
                self._problems.add(place, f"a comma between digits is ambiguous: {COMMA_ADVICE}")
            numbered = enumerate(source.value, 1)
            items = [self.node(item, f"{key}[{i}]", depth + 1) for i, item in numbered]
            return replace(place, content=items)
        assert isinstance(source, yaml.ScalarNode)
        value = source.value if source.style else typed(source.value)
        return replace(place, content=value, text=source.value)

    def _mapping(self, source: yaml.MappingNode, key: str, depth: int) -> dict[str, Node]:
        entries: dict[str, Node] = {}
        for name_node, value in source.value:
            name = name_node.value if isinstance(name_node.value, str) else "?"
            shown = name if name.isprintable() else repr(name)
            line = name_node.start_mark.line + 1
            child = self.node(value, f"{key}.{shown}" if key else shown, depth + 1, line)
            if name in entries:
                self._problems.add(child, f"given twice; first on line {entries[name].line}")
            entries[name] = child
        for merged in entries.pop("<<").items() if "<<" in entries else []:
            if isinstance(merged.content, dict):
                entries = merged.content | entries
            else:
                self._problems.add(merged, "only a mapping can be merged")
        return entries


def typed(text: str) -> str | int | float | None:
    """The number or the null that some text spells, or else the text."""
    if _INTEGER.fullmatch(text):
        return int(text)
    if len(text) < 100 and _DECIMAL.fullmatch(text):
        return float(text)
    return None if text in ("", "~", "null", "Null", "NULL") else text


def _has_doubtful_comma(items: list[yaml.Node]) -> bool:
    """Whether a list may hold 0,5 or 1,000. With no space anywhere, [50,100,150] is plain."""
    tight = [
        (left.value, right.value)
        for left, right in pairwise(items)
        if isinstance(left, yaml.ScalarNode)
        and isinstance(right, yaml.ScalarNode)
        and right.start_mark.index == left.end_mark.index + 1
    ]
    in_digits = [
        (left, right) for left, right in tight if re.fullmatch(r"[-+]?\d+,\d+", f"{left},{right}")
    ]
    return any(
        len(tight) < len(items) - 1 or re.match(r"0\d", right) or (left == "0" and len(items) == 2)
        for left, right in in_digits
    )
