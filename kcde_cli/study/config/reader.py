"""Reads a config into a design, or into a list of all that is wrong with it."""

import math
import pickle
import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from difflib import get_close_matches
from itertools import product
from numbers import Real
from pathlib import Path
from typing import Any

from kcde_cli.arrays import DEFAULT_SEED
from kcde_cli.errors import InputError, unknown_name
from kcde_cli.parts import Part
from kcde_cli.results import records
from kcde_cli.results.printed_tables import PRINTED_TABLES, TIMES
from kcde_cli.study import design
from kcde_cli.study.config.config_file import ConfigFile, as_list
from kcde_cli.study.config.options import Place, build_part, not_this, typed
from kcde_cli.study.config.sweeps import combinations, shown
from kcde_cli.study.design import Design, Entry
from kcde_cli.study.families import FAMILIES, Family, check_cell, load_family
from kcde_cli.study.plugins import Plugin, check_model, explain, extended, is_plugged_in
from kcde_cli.study.seeds import MAX_SEED

MAX_LABEL = 60  # characters, so that a table stays readable
_AXES = ("models", "kernels", "selectors")
_REQUIRED = (*_AXES, "n", "m")
_KEYS = (*_REQUIRED, "seed", "measures", "plugins", "printed", "printed_m", "baseline", "oracle")
_RANGES = {"n": (3, design.MAX_N), "m": (1, design.MAX_M), "seed": (0, MAX_SEED)}
_RANGES["printed_m"] = _RANGES["m"]
Entries = list[tuple[Place, Entry[Any]]]  # the parts of one sweep share a place


def read_config(path: Path, m: int | None = None, seed: int | None = None) -> Design:
    """Read and check a config. `m` and `seed` replace the file's."""
    for key, value in [("m", m), ("seed", seed)]:
        if value is not None and (complaint := _complaint(key, value)):
            raise InputError(f"{key} {complaint}")
    config = _Config(path)
    sizes = config.sizes()
    own_m, own_seed = config.number("m", 1), config.number("seed", DEFAULT_SEED)
    m, seed = int(m or own_m), int(own_seed if seed is None else seed)

    plugins, parts = config.plugins()
    family_name, family = config.family(parts)
    models, kernels, selectors = axes = [config.entries(axis, family) for axis in _AXES]
    measures = config.entries("measures", family)
    if config.is_within_limits(m, len(sizes), *axes):
        config.check_cells(max(sizes, default=0), models, kernels, selectors)
        config.check_measures(measures, models)
    baseline = config.choice("baseline", "selector label", config.labels["selectors"])
    oracle = config.choice("oracle", "selector label", config.labels["selectors"])
    printed, own_table = config.printed(sizes)
    config.raise_problems()
    built = ([entry for _, entry in axis] for axis in (*axes, measures))
    *crossed, asked = built
    study = Design(family_name, crossed[0], crossed[1], crossed[2], sizes, m, seed, plugins)
    study = replace(study, printed=printed, own_table=own_table, baseline=baseline, oracle=oracle)
    return replace(study, measures=tuple(asked)) if asked else study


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
        self.labels: dict[str, dict[str, Place]] = {}  # by axis, of parts that failed too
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

    def printed(self, sizes: list[int]) -> tuple[str | None, records.OwnTable | None]:
        """The value of `printed`, and the user's table if it names one."""
        name, m = self.values.get("printed"), self.number("printed_m", 0)
        path = self.path.parent / str(name).replace("\\", "/")
        if not self.items("printed") or name in PRINTED_TABLES:
            if m:
                self.report(("printed_m",), "is for a table of your own, as in printed: paper.csv")
            return name or None, None
        with self._reporting(("printed",)):
            if not path.is_file():
                nearby = [other.name for other in sorted(self.path.parent.glob("*.csv"))]
                raise InputError(unknown_name("printed table", name, [*PRINTED_TABLES, *nearby]))
            if not self.items("printed_m"):
                self.report(("printed",), "needs printed_m, the paper's number of replications")
            from kcde_cli.results.own_table import read_own_table  # the reader is slow to import

            labels = [list(self.labels[axis]) for axis in _AXES]
            known = dict(zip(records.CELL_KEYS, [*labels, list(map(str, sizes))], strict=True))
            usual = ["a", "b", "h1", "h2", *records.DIAGNOSTICS, *TIMES]
            for measure in dict.fromkeys(["ise", *self.labels["measures"]]):
                usual += [measure + ending for ending in ("", *records.DERIVED)]
            return str(name).replace("\\", "/"), read_own_table(
                path, m, known | {"quantity": usual}
            )
        return None, None

    def is_within_limits(self, m: int, sizes: int, *axes: Entries) -> bool:
        counts = (max(len(a), len(self.items(key))) for key, a in zip(_AXES, axes, strict=True))
        cells = sizes * math.prod(counts)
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

    def entries(self, axis: str, family: Family) -> Entries:
        """Build each item that can be built, and report what is wrong with the others."""
        registry = getattr(family, axis)
        entries: Entries = []
        labelled = self.labels[axis] = {}
        for place, name, label, options in self.named(axis):
            if name not in registry:
                self.report((*place, "name"), _unknown_part(name, axis, family))
                labelled.setdefault(label, place)
                continue
            # Python counts no-break spaces as unprintable, but French text has them.
            printable = all(c.isprintable() or unicodedata.category(c) == "Zs" for c in label)
            if not (printable and re.fullmatch(rf"[^\s=+@-].{{,{MAX_LABEL - 1}}}", label)):
                self.report(
                    (*place, "label"),
                    f"a label is 1 to {MAX_LABEL} printable characters, and starts with none of "
                    "= + - @, which a spreadsheet would take for a formula",
                )
            choices: list[dict[str, Any]] = []
            with self._reporting(place):  # a plug-in's own validator may raise anything
                choices = combinations(registry[name], options)
            if len(labelled) + len(choices) > design.MAX_CELLS and len(choices) > 1:
                self.report(place, f"the sweeps have over {design.MAX_CELLS:,} values, the limit")
                break
            if not choices:
                labelled.setdefault(label, place)
            for chosen in choices:
                sweep = {option: shown(value) for option, value in chosen.items()}
                full = records.swept_label(label, sweep)
                if labelled.setdefault(full, place) != place:
                    first = self.lines[labelled[full]]
                    self.report(place, f"{full!r} is on line {first} too; give one a new `label`")
                with self._reporting(place):
                    part, problems = build_part(registry[name], options | chosen)
                    for inner, problem in problems:
                        self.report(place + inner, problem)
                    if part is not None:
                        # A plug-in that cannot reach a worker or the manifest should fail now.
                        pickle.dumps(part)
                        part.model_dump_json()
                        entries.append((place, Entry(full, part, sweep)))
        return entries

    def check_measures(self, measures: Entries, models: Entries) -> None:
        """Each must have a column of its own in the results, and a meaning for every model."""
        taken = {*records.NOT_MEASURES, *records.DIAGNOSTICS, "seconds", *TIMES}
        for place, measure in measures:
            label = measure.label
            if (
                label in taken
                or records.BANDWIDTH.fullmatch(label)
                or label.endswith(records.DERIVED)
                or (label == "ise" != measure.part.name)
            ):
                self.report(place, f"the results use the name {label!r}; give it another `label`")
            for _, model in models:
                with self._reporting(place):
                    measure.part.check(model.part.model_copy())

    def check_cells(self, n: int, *axes: Entries) -> None:
        """Ask users' models to check themselves, and each selector if it suits each cell.

        Copies are asked, so that what they cache meanwhile need not be sent to the workers.
        """
        models, kernels, selectors = axes
        for place, model in models:
            if is_plugged_in(model.part):
                with self._reporting(place):
                    check_model(model.part)
        for (_, model), (_, kernel), (place, selector) in product(models, kernels, selectors):
            with self._reporting(place, f"with {model.label} and {kernel.label}: "):
                method = selector.part.model_copy()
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
