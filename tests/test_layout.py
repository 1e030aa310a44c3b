"""The package keeps to the layout of docs/architecture.md."""

import ast
import inspect
from collections import Counter
from pathlib import Path

import pytest

import kcde_cli as kcde

PACKAGE = Path(kcde.__file__).parent
TREES = {
    path.relative_to(PACKAGE).parts: ast.parse(path.read_text(encoding="utf-8"))
    for path in PACKAGE.rglob("*.py")
}
LAYERS = [["numerics"], ["data"], ["kernels"], ["saving"], ["conditional", "discrete"], ["models"]]
LAYERS += [["results"], ["report"], ["study"], ["cli"]]
RANK = {folder: rank for rank, folders in enumerate(LAYERS) for folder in folders}


def test_imports_run_one_way():
    for (folder, *rest), tree in TREES.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("kcde_cli.") and rest:
                other = node.module.split(".")[1]
                assert other == folder or RANK.get(other, -1) < RANK[folder], (folder, rest, other)


def test_no_two_public_classes_share_a_name():
    names = Counter(
        node.name for tree in TREES.values() for node in tree.body if isinstance(node, ast.ClassDef)
    )
    assert [name for name, count in names.items() if count > 1 and name[0] != "_"] == []


@pytest.mark.parametrize("name", kcde.__all__)
def test_a_public_name_lists_its_parameters_and_has_an_example(name):
    item = getattr(kcde, name)
    if inspect.isclass(item) and issubclass(item, BaseException):
        parameters = []
    else:
        parameters = getattr(item, "model_fields", None) or inspect.signature(item).parameters
    assert ">>>" in item.__doc__
    assert [one for one in parameters if one not in item.__doc__ and one != "data"] == []
