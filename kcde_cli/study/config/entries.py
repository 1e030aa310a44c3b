"""The models, kernels and selectors that a config names, built with their options."""

import pickle
import re
from typing import Any

from pydantic import ValidationError

from kcde_cli.errors import unknown_name
from kcde_cli.parts import Part, Registry
from kcde_cli.study.config.yaml_tree import COMMA_ADVICE, Node, Problems
from kcde_cli.study.design import Entry
from kcde_cli.study.plugins import explain

MAX_LABEL = 60


def name_of(item: Node) -> Node | None:
    """The name in an item, which is a name alone or a mapping with one."""
    name = item.content.get("name") if isinstance(item.content, dict) else item
    return name if name and name.text else None


def label_of(item: Node) -> Node | None:
    """What the results will call an item."""
    label = item.content.get("label") if isinstance(item.content, dict) else None
    return label or name_of(item)


def read_entries(
    items: list[Node], registry: Registry[Any], problems: Problems
) -> list[tuple[Node, Entry[Any]]]:
    """Build each item that can be built, and note what is wrong with the others."""
    entries = []
    lines: dict[str, int] = {}
    for item in items:
        name, label = name_of(item), label_of(item)
        if not name or not label:
            example = f"{{name: {next(iter(registry))}, option: value}}"
            problems.add(item, f"give a name alone, or a name with options, as in {example}")
            continue
        if name.text not in registry:
            problems.add(name, unknown_name(registry.kind, name.text, registry))
            continue
        if not _is_label(label.text):
            problems.add(
                label,
                f"a label is 1 to {MAX_LABEL} printable characters, and starts with none of "
                "= + - @, which a spreadsheet would take for a formula",
            )
        elif label.text in lines:
            first = lines[label.text]
            problems.add(label, f"{label.text!r} is on line {first} too; give one a new `label`")
        lines.setdefault(label.text, label.line)
        if (part := _build(registry[name.text], item, problems)) is not None:
            entries.append((item, Entry(label.text, part)))
    return entries


def got(node: Node) -> str:
    """The end of a message about a wrong value."""
    if isinstance(node.content, dict | list):
        return ""
    if not node.text:
        return ", and is empty"
    advice = f"; {COMMA_ADVICE}" if re.search(r"\d[, ]\d", node.text) else ""
    return f", not {node.text[:40]!r}{advice}"


def _is_label(text: str) -> bool:
    return text.isprintable() and len(text) <= MAX_LABEL and bool(re.match(r"[^\s=+@-]", text))


def _build(kind: type[Part], item: Node, problems: Problems) -> Part | None:
    given = item.content if isinstance(item.content, dict) else {}
    options = {}
    for name, node in given.items():
        if name in ("name", "label"):
            continue
        if name in kind.model_fields:
            options[name] = node.plain()
        elif name.isdigit():  # {sd: 0,5} is read as sd: 0, and a key 5
            problems.add(node, f"a comma between digits starts a new option: {COMMA_ADVICE}")
        else:
            problems.add(node, unknown_name("option", name, [*kind.model_fields, "label"]))
    try:
        part = kind.model_validate(options)
        # A plug-in that cannot reach a worker or the manifest should fail now, not in mid-run.
        pickle.dumps(part)
        part.model_dump_json()
        return part
    except ValidationError as invalid:
        # A value that fits no member of a union gets a message from each.
        messages: dict[str, tuple[Node, list[str]]] = {}
        for error in invalid.errors():
            node = _node_at(item, error["loc"])
            message = error["msg"].removeprefix("Value error, ").removeprefix("Input ")
            if error["type"] == "missing":
                lacking = error["loc"][-1]
                message = f"needs the option {lacking}" if node is item else "has too few values"
            messages.setdefault(node.key, (node, []))[1].append(message.partition(", unable")[0])
        for node, texts in messages.values():
            ending = "" if node is item else got(node)
            problems.add(node, ", or ".join(dict.fromkeys(texts)) + ending)
    except Exception as error:  # a plug-in's own validator may raise anything
        problems.add(item, explain(error))
    return None


def _node_at(node: Node, place: tuple[int | str, ...]) -> Node:
    """Follow pydantic's path as far as the file has it; some steps name types, not keys."""
    for step in place:
        if isinstance(node.content, dict) and isinstance(step, str):
            node = node.content.get(step, node)
        elif isinstance(node.content, list) and isinstance(step, int) and step < len(node.content):
            node = node.content[step]
    return node
