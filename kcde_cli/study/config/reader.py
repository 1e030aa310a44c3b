"""Reads a config into a design, or into a list of all that is wrong with it."""

import math
import pickle
import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from itertools import product
from numbers import Real
from pathlib import Path
from typing import Any

from kcde_cli.arrays import DEFAULT_SEED
from kcde_cli.errors import InputError, unknown_name
from kcde_cli.parts import Part
from kcde_cli.study import design
from kcde_cli.study.config.config_file import ConfigFile, as_list
from kcde_cli.study.config.options import Place, build_part, not_this, typed
from kcde_cli.study.design import Design, Entry
from kcde_cli.study.families import FAMILIES, Family, check_cell, load_family
from kcde_cli.study.plugins import Plugin, check_model, explain, extended, is_plugged_in
from kcde_cli.study.seeds import MAX_SEED

MAX_LABEL = 60  # characters, so that a table stays readable
_AXES = ("models", "kernels", "selectors")
_REQUIRED = (*_AXES, "n", "m")
_KEYS = (*_REQUIRED, "seed", "plugins", "printed", "baseline", "oracle")
_RANGES = {"n": (3, design.MAX_N), "m": (1, design.MAX_M), "seed": (0, MAX_SEED)}


def read_config(path: Path, m: int | None = None, seed: int | None = None) -> Design:
    """Read and check a config. `m` and `seed` replace the file's."""
    for key, value in [("m", m), ("seed", seed)]:
        if value is not None and (complaint := _complaint(key, value)):
            raise InputError(f"{key} {complaint}")
    config = _Config(path)
    sizes = config.sizes()
    own_m, own_seed = config.number("m", 1), config.number("seed", DEFAULT_SEED)
    m, seed = int(m or own_m), int(own_seed if seed is None else seed)
    labels = [label for _, _, label, _ in config.named("selectors")]

    plugins, parts = config.plugins()
    family_name, family = config.family(parts)
    models, kernels, selectors = (config.entries(axis, family) for axis in _AXES)
    if config.is_within_limits(m):
        config.check_cells(max(sizes, default=0), models, kernels, selectors)
    printed = config.choice("printed", "printed table", design.PRINTED_TABLES)
    baseline = config.choice("baseline", "selector label", labels)
    oracle = config.choice("oracle", "selector label", labels)
    config.raise_problems()
    axes = list(models.values()), list(kernels.values()), list(selectors.values())
    return Design(family_name, *axes, sizes, m, seed, plugins, printed, baseline, oracle)


def _complaint(key: str, value: Any) -> str | None:
    low, high = _RANGES[key]
    is_number = isinstance(value, Real)
    if is_number and low <= value <= high and value == int(value):
        return None
    return f"should be a whole number from {low} to {high:,}{not_this(value)}"


class _Config(ConfigFile):
    """Reads each key as far as it can, so that one mistake hides no other."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._told: set[tuple[Place, str]] = set()
        if not isinstance(self.values, dict):
            raise InputError(f"{path} is no config: it should have the keys {', '.join(_REQUIRED)}")
        for key in self.values:
            if key not in _KEYS:
                self.report((key,), unknown_name("key", key, _KEYS))
        for key in _REQUIRED:
            if not self.items(key):
                self.report(
                    (key,), "is empty" if key in self.values else f"the key {key!r} is missing"
                )

    def items(self, key: str) -> list[tuple[Place, Any]]:
        """The place and the value of each item under a key."""
        value = self.values.get(key)
        listed = isinstance(value, list)
        return [((key, i) if listed else (key,), item) for i, item in enumerate(as_list(value))]

    def number(self, key: str, default: int) -> int:
        return self._whole((key,), self.values[key]) if self.items(key) else default

    def sizes(self) -> list[int]:
        sizes: list[int] = []
        for place, item in self.items("n"):
            if (size := self._whole(place, item)) and size in sizes:
                self.report(place, f"{size} is given twice")
            sizes.append(size)
        return sizes

    def choice(self, key: str, kind: str, known: Iterable[str]) -> Any:
        if self.items(key) and str(self.values[key]) not in known:
            self.report((key,), unknown_name(kind, self.values[key], known))
        return self.values.get(key) or None

    def is_within_limits(self, m: int) -> bool:
        cells = math.prod(len(self.items(key)) for key in (*_AXES, "n"))
        if cells <= design.MAX_CELLS and cells * m <= design.MAX_REPLICATIONS:
            return True
        self.report(
            ("m",),
            f"{cells:,} cells of {m:,} replications are too many; the limits are "
            f"{design.MAX_CELLS:,} cells and {design.MAX_REPLICATIONS:,} replications in all",
        )
        return False

    def plugins(self) -> tuple[tuple[Plugin, ...], list[type[Part]]]:
        plugins = []
        parts: list[type[Part]] = []
        for place, name in self.items("plugins"):
            path = self.path.parent / str(name)
            with self._reporting(place, f"{name} failed to load: "):
                if path.suffix != ".py" or not path.is_file():
                    raise InputError(f"there is no Python file at {str(path)!r}")
                plugin = Plugin.read(path)
                found = plugin.parts()
                for family in FAMILIES:
                    extended(load_family(family), parts + found)  # raises if a name is taken
                plugins.append(plugin)
                parts += found
        return tuple(plugins), parts

    def named(self, axis: str) -> Iterator[tuple[Place, str, str, dict[str, Any]]]:
        """The place, name, label and options of each model, kernel or selector."""
        for place, item in self.items(axis):
            options = dict(item) if isinstance(item, dict) else {"name": item}
            name = options.pop("name", None)
            label = options.pop("label", name)
            if all(isinstance(word, str | int | float) for word in (name, label)):
                yield place, str(name), str(label), options
            else:
                self.report(
                    place, "give a name alone, or a name with options: {name: N, option: V}"
                )

    def family(self, parts: list[type[Part]]) -> tuple[str, Family]:
        """The family that has most of the models, misspelt or not; in a tie, of the other names."""
        names = {axis: [name for _, name, _, _ in self.named(axis)] for axis in _AXES}
        scores = {}
        for key in FAMILIES:
            family = extended(load_family(key), parts)
            if all(name in getattr(family, axis) for axis in _AXES for name in names[axis]):
                return key, family
            scores[key] = [
                sum(bool(get_close_matches(name, getattr(family, axis))) for name in names[axis])
                for axis in _AXES
            ]
        best = max(scores, key=lambda key: scores[key])
        return best, extended(load_family(best), parts)

    def entries(self, axis: str, family: Family) -> dict[Place, Entry[Any]]:
        """Build each item that can be built, and report what is wrong with the others."""
        registry = getattr(family, axis)
        entries = {}
        labelled: dict[str, Place] = {}
        for place, name, label, options in self.named(axis):
            if name not in registry:
                self.report((*place, "name"), _unknown_part(name, axis, family))
                continue
            # Python counts no-break spaces as unprintable, but French text has them.
            printable = all(c.isprintable() or unicodedata.category(c) == "Zs" for c in label)
            if not (printable and re.fullmatch(rf"[^\s=+@-].{{,{MAX_LABEL - 1}}}", label)):
                self.report(
                    (*place, "label"),
                    f"a label is 1 to {MAX_LABEL} printable characters, and starts with none of "
                    "= + - @, which a spreadsheet would take for a formula",
                )
            if labelled.setdefault(label, place) != place:
                first = self.lines[labelled[label]]
                self.report(place, f"{label!r} is on line {first} too; give one a new `label`")
            with self._reporting(place):  # a plug-in's own validator may raise anything
                part, problems = build_part(registry[name], options)
                for inner, problem in problems:
                    self.report(place + inner, problem)
                if part is not None:
                    # A plug-in that cannot reach a worker or the manifest should fail now.
                    pickle.dumps(part)
                    part.model_dump_json()
                    entries[place] = Entry(label, part)
        return entries

    def check_cells(self, n: int, *axes: dict[Place, Entry[Any]]) -> None:
        """Ask users' models to check themselves, and each selector if it suits each cell.

        Copies are asked, so that what they cache meanwhile need not be sent to the workers.
        """
        models, kernels, selectors = axes
        for place, model in models.items():
            if is_plugged_in(model.part):
                with self._reporting(place):
                    check_model(model.part)
        for model, kernel, place in product(models.values(), kernels.values(), selectors):
            with self._reporting(place, f"with {model.label} and {kernel.label}: "):
                method = selectors[place].part.model_copy()
                check_cell(model.part.model_copy(), kernel.part.model_copy(), method, n)

    @contextmanager
    def _reporting(self, place: Place, start: str = "") -> Iterator[None]:
        """Report whatever the block raises, as it may run a user's code."""
        try:
            yield
        except (Exception, SystemExit) as error:
            fault = str(error) if isinstance(error, InputError) else explain(error)
            if (place, fault) not in self._told:  # a kernel's fault comes back with each model
                self._told.add((place, fault))
                self.report(place, start + fault)

    def _whole(self, place: Place, value: Any) -> int:
        """The value of n, m or the seed, quoted or not; 0 if it is wrong."""
        value = typed(value.strip()) if isinstance(value, str) else value
        if complaint := _complaint(str(place[0]), value):
            self.report(place, complaint)
        return 0 if complaint else int(value)


def _unknown_part(name: str, axis: str, family: Family) -> str:
    """The message for a name that is misspelt, or that belongs to the other family."""
    registry = getattr(family, axis)
    for other in map(load_family, FAMILIES):
        if name in getattr(other, axis):
            return (
                f"{name!r} belongs to another family ({other.title}) than this study "
                f"({family.title}), whose {axis} are: {', '.join(registry)}"
            )
    return unknown_name(registry.kind, name, registry)
