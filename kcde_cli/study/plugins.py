"""Users' Python files that add models, kernels, selectors or measures."""

import ast
import inspect
import secrets
import sys
import threading
import traceback
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from kcde_cli.arrays import DEFAULT_SEED
from kcde_cli.errors import InputError
from kcde_cli.fingerprint import digest, files_digest
from kcde_cli.inner_parts import with_inner
from kcde_cli.models.base import Model
from kcde_cli.parts import Part, Registry
from kcde_cli.study.families import Family
from kcde_cli.study.seeds import draw_sample, stream

_PREFIX = "kcde_plugin_"  # of the name of a plug-in's module
_TRIAL_ROWS = 100  # enough that two samples are never equal by chance
_LONGEST_MESSAGE = 500  # characters; it is repeated in each failed row of replications.csv
_loading = threading.Lock()  # a dask worker runs tasks in several threads


@dataclass(frozen=True)
class Plugin:
    """A plug-in's source. It travels with each task, so workers need no copy of the file."""

    path: str
    source: bytes
    digest: str  # of its code, without comments, and of the modules that it imports
    # Each run loads the file anew, even on a dask worker, as it may read data that has changed.
    run: str = field(default_factory=secrets.token_hex)

    @classmethod
    def read(cls, path: Path) -> "Plugin":
        """Read a file, without running it."""
        source = path.read_bytes()
        tree = ast.parse(source, path.name)
        return cls(str(path.resolve()), source, digest(ast.dump(tree), _imports_digest(tree)))

    @property
    def name(self) -> str:
        """The file's name."""
        return Path(self.path).name

    def load(self) -> ModuleType:
        """Run the source once in this process, as a module in which pickle finds its classes."""
        name = f"{_PREFIX}{self.digest}@{self.run}"
        with _loading:
            if name not in sys.modules:
                module = sys.modules[name] = ModuleType(name)
                module.__file__ = self.path
                try:
                    exec(compile(self.source, self.path, "exec"), vars(module))
                except BaseException:
                    del sys.modules[name]
                    raise
            return sys.modules[name]

    def parts(self) -> list[type[Part]]:
        """The classes that the file defines and names. Those without a name are its helpers."""
        module = self.load()
        parts = []
        for item in dict.fromkeys(filter(inspect.isclass, vars(module).values())):
            if not (issubclass(item, Part) and item.__module__ == module.__name__):
                continue
            if "name" in item.model_fields or not isinstance(vars(item).get("name", ""), str):
                raise InputError(f'{item.__name__} must be named with no annotation: name = "..."')
            if "name" in vars(item):
                if inspect.isabstract(item):
                    lacking = ", ".join(sorted(item.__abstractmethods__))
                    raise InputError(f"{item.__name__} must define {lacking}")
                parts.append(item)
        if not parts:
            raise InputError(
                'it defines no model, kernel, selector or other part with a name = "..."'
            )
        return parts


def is_plugged_in(part: Part) -> bool:
    """Whether a user's file defines this part, or one that it takes as an option."""
    return any(type(one).__module__.startswith(_PREFIX) for one in with_inner(part))


def origin(part: Part) -> str:
    """The modules that define a part and those in it. A plug-in's changes only with its code."""
    return " ".join(type(one).__module__.partition("@")[0] for one in with_inner(part))


def check_model(model: Model) -> None:
    """Raise InputError unless the model is sound, and one seed always gives one sample."""
    model = model.model_copy()
    first, second = (draw_sample(model, _TRIAL_ROWS, DEFAULT_SEED, 0) for _ in range(2))
    if not np.array_equal(np.asarray(first, float), np.asarray(second, float), equal_nan=True):
        raise InputError(
            f"model {model.name!r}: one seed gives it different samples. Draw only from the rng "
            "that sample(n, rng) is given, as in rng.normal(...) or rvs(..., random_state=rng)"
        )
    model.check(stream(DEFAULT_SEED, 0, "check", model.name))


def extended(family: Family, parts: list[type[Part]]) -> Family:
    """A copy of the family, with those of the parts that derive from its bases."""

    def grown(registry: Registry[Any]) -> Registry[Any]:
        classes = dict(registry)
        for part in parts:
            if issubclass(part, registry.base) and classes.setdefault(part.name, part) is not part:
                raise InputError(
                    f"{part.__name__}: the {registry.kind} name {part.name!r} is taken"
                )
        return Registry(registry.kind, registry.base, classes.values())

    return replace(
        family,
        models=grown(family.models),
        kernels=grown(family.kernels),
        selectors=grown(family.selectors),
        measures=grown(family.measures),
    )


def explain(error: BaseException) -> str:
    """An exception in one line, with the place in a plug-in that it came from, if any."""
    place = ""
    for frame, line in traceback.walk_tb(error.__traceback__):
        if frame.f_globals.get("__name__", "").startswith(_PREFIX):
            place = f" ({Path(frame.f_code.co_filename).name}, line {line})"
    text = " ".join(str(error).split())[:_LONGEST_MESSAGE]
    return f"{type(error).__name__}{': ' if text else ''}{text}{place}"


def _imports_digest(tree: ast.AST) -> str:
    """A digest of the code that a plug-in imports, so that a change there is noticed too."""
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names |= {alias.name.partition(".")[0] for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and node.module:
            names.add(node.module.partition(".")[0])
    files = []
    for name in names - sys.stdlib_module_names - {"kcde_cli", "numpy", "scipy", "__main__"}:
        if spec := find_spec(name):
            folders = map(Path, spec.submodule_search_locations or [])
            files += [path for folder in folders for path in folder.rglob("*.py")]
            files.append(Path(spec.origin or ""))
    return files_digest(files)
