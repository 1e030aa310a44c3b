"""Reading a config into a design, or into a list of all that is wrong with it."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from difflib import get_close_matches
from functools import partial
from itertools import product
from numbers import Real
from pathlib import Path
from typing import Any

from kcde_cli.arrays import DEFAULT_SEED
from kcde_cli.errors import InputError, unknown_name
from kcde_cli.parts import Part
from kcde_cli.study import design
from kcde_cli.study.config.entries import got, label_of, name_of, read_entries
from kcde_cli.study.config.yaml_tree import Node, Problems, read_tree, typed
from kcde_cli.study.design import Design, Entry
from kcde_cli.study.families import FAMILIES, Family, check_cell, load_family
from kcde_cli.study.plugins import Plugin, check_model, explain, extended, is_plugged_in
from kcde_cli.study.seeds import MAX_SEED

Built = list[tuple[Node, Entry[Any]]]
_AXES = ("models", "kernels", "selectors")
_REQUIRED = (*_AXES, "n", "m")
_KEYS = (*_REQUIRED, "seed", "plugins", "printed", "baseline", "oracle")
_RANGES = {"n": (3, design.MAX_N), "m": (1, design.MAX_M), "seed": (0, MAX_SEED)}


def read_config(path: Path, m: int | None = None, seed: int | None = None) -> Design:
    """Read and check a config. `m` and `seed` replace the file's."""
    for key, value in [("m", m), ("seed", seed)]:
        if value is not None and (complaint := _complaint(key, value)):
            raise InputError(f"{key} {complaint}, not {value!r}")
    reader = _Reader(path)
    sizes = reader.sizes()
    own_m, own_seed = reader.number("m", 1), reader.number("seed", DEFAULT_SEED)
    m, seed = int(m or own_m), int(own_seed if seed is None else seed)
    is_small = reader.check_size(m)
    labels = [label.text for label in map(label_of, reader.items("selectors")) if label]

    plugins, parts = reader.plugins()
    family_name, family = reader.family(parts)
    models, kernels, selectors = (
        read_entries(reader.items(axis), getattr(family, axis), reader.problems) for axis in _AXES
    )
    if is_small:
        reader.check_parts(models, kernels, selectors)
    printed = reader.choice("printed", "printed table", design.PRINTED_TABLES)
    baseline = reader.choice("baseline", "selector label", labels)
    oracle = reader.choice("oracle", "selector label", labels)
    reader.problems.raise_if_any()

    return Design(
        family_name,
        [entry for _, entry in models],
        [entry for _, entry in kernels],
        [entry for _, entry in selectors],
        sizes,
        m,
        seed,
        plugins,
        printed,
        baseline,
        oracle,
    )


def _complaint(key: str, value: Any) -> str | None:
    low, high = _RANGES[key]
    is_number = isinstance(value, Real)
    if is_number and low <= value <= high and value == int(value):
        return None
    return f"should be a whole number from {low} to {high:,}"


def _fault_of(check: Callable[[], None]) -> str | None:
    try:
        check()
    except InputError as error:
        return str(error)
    except (Exception, SystemExit) as error:
        return explain(error)
    return None


class _Reader:
    """Reads each key as far as it can, so that one mistake hides no other."""

    def __init__(self, path: Path) -> None:
        self._folder = path.parent
        self.problems = Problems(path)
        root = read_tree(path, self.problems)
        if not isinstance(root.content, dict):
            raise InputError(f"{path} is no config: it should have the keys {', '.join(_REQUIRED)}")
        self._keys = root.content
        for key, node in self._keys.items():
            if key not in _KEYS:
                self.problems.add(node, unknown_name("key", key, _KEYS))
        for key in _REQUIRED:
            if key not in self._keys:
                self.problems.add(root, f"the key {key!r} is missing")
            elif not self.items(key):
                self.problems.add(self._keys[key], "is empty")

    def items(self, key: str) -> list[Node]:
        return self._keys[key].items() if key in self._keys else []

    def number(self, key: str, default: int) -> int:
        return (self._whole(key, self._keys[key]) or 0) if self.items(key) else default

    def sizes(self) -> list[int]:
        sizes: dict[int, None] = {}
        for node in self.items("n"):
            if (size := self._whole("n", node)) in sizes:
                self.problems.add(node, f"{size} is given twice")
            elif size:
                sizes[size] = None
        return list(sizes)

    def choice(self, key: str, kind: str, known: Iterable[str]) -> str | None:
        if not self.items(key):
            return None
        node = self._keys[key]
        if not node.text:
            self.problems.add(node, f"should be one {kind}")
        elif node.text not in known:
            self.problems.add(node, unknown_name(kind, node.text, known))
        return node.text

    def check_size(self, m: int) -> bool:
        cells = math.prod(len(self.items(key)) for key in (*_AXES, "n"))
        if cells <= design.MAX_CELLS and cells * m <= design.MAX_REPLICATIONS:
            return True
        self.problems.add(
            self._keys.get("m", self._keys["n"]),
            f"{cells:,} cells of {m:,} replications are too many; the limits are "
            f"{design.MAX_CELLS:,} cells and {design.MAX_REPLICATIONS:,} replications in all",
        )
        return False

    def plugins(self) -> tuple[tuple[Plugin, ...], list[type[Part]]]:
        plugins = []
        parts: list[type[Part]] = []
        for node in self.items("plugins"):
            path = self._folder / node.text
            if not node.text.endswith(".py") or not path.is_file():
                self.problems.add(node, f"there is no Python file at {str(path)!r}")
                continue
            try:
                plugin = Plugin.read(path)
                found = plugin.parts()
                for name in FAMILIES:
                    extended(load_family(name), parts + found)  # raises if a name is taken
            except InputError as error:
                self.problems.add(node, f"{node.text}: {error}")
            except (Exception, SystemExit) as error:
                self.problems.add(node, f"{node.text} failed to load: {explain(error)}")
            else:
                plugins.append(plugin)
                parts += found
        return tuple(plugins), parts

    def family(self, parts: list[type[Part]]) -> tuple[str, Family]:
        """The family that has most of the models, misspelt or not; in a tie, of the other names."""
        named = {axis: [n.text for n in map(name_of, self.items(axis)) if n] for axis in _AXES}
        families, scores = {}, {}
        for key in FAMILIES:
            family = families[key] = extended(load_family(key), parts)
            if all(name in getattr(family, axis) for axis in _AXES for name in named[axis]):
                return key, family
            scores[key] = [
                sum(bool(get_close_matches(name, getattr(family, axis))) for name in named[axis])
                for axis in _AXES
            ]
        best = max(scores, key=lambda key: scores[key])
        for key, axis in product(families.keys() - {best}, _AXES):
            self._drop_strangers(axis, families[best], families[key])
        return best, families[best]

    def check_parts(self, models: Built, kernels: Built, selectors: Built) -> None:
        """Ask users' models to check themselves, and each selector if it suits each cell.

        Copies are asked, so that what they cache meanwhile need not be sent to the workers.
        """
        for node, model in models:
            if is_plugged_in(model.part) and (fault := _fault_of(partial(check_model, model.part))):
                self.problems.add(node, fault)
        told = set()  # a kernel's fault would come back with every model and selector
        for (_, model), (_, kernel), (node, selector) in product(models, kernels, selectors):
            parts = [entry.part.model_copy() for entry in (model, kernel, selector)]
            if (fault := _fault_of(partial(check_cell, *parts))) and fault not in told:
                told.add(fault)
                self.problems.add(node, f"with {model.label} and {kernel.label}: {fault}")

    def _drop_strangers(self, axis: str, family: Family, other: Family) -> None:
        """Tell a name of the other family from a misspelt one."""
        kept = []
        for item in self.items(axis):
            name = name_of(item)
            if (
                name
                and name.text in getattr(other, axis)
                and name.text not in getattr(family, axis)
            ):
                self.problems.add(
                    name,
                    f"{name.text!r} belongs to another family ({other.title}) than this study "
                    f"({family.title}), whose {axis} are: {', '.join(getattr(family, axis))}",
                )
            else:
                kept.append(item)
        if axis in self._keys:
            self._keys[axis] = replace(self._keys[axis], content=kept)

    def _whole(self, key: str, node: Node) -> int | None:
        value: Any = typed(node.text.strip())  # quoted or not
        if complaint := _complaint(key, value):
            self.problems.add(node, complaint + got(node))
            return None
        return int(value)
