"""Digests of what a result depends on, so that stale work is never taken for current."""

import hashlib
import json
from collections.abc import Iterable
from functools import cache
from pathlib import Path

# Folders of code that reads or shows things. A change there cannot alter a saved number.
_NO_BEARING = {"cli", "reading", "config", "results", "report", "saving"}


def digest(*items: object) -> str:
    """128 bits, in hexadecimal, that are the same for the same JSON values on any machine."""
    return hashlib.sha256(json.dumps(items, sort_keys=True).encode()).hexdigest()[:32]


def contents_digest(contents: Iterable[bytes]) -> str:
    """A digest of files' contents, whatever their order. Git may change their line endings."""
    uniform = (content.replace(b"\r\n", b"\n") for content in contents)
    return digest(sorted(hashlib.sha256(content).hexdigest() for content in uniform))


def files_digest(paths: Iterable[Path]) -> str:
    """The `contents_digest` of those of the paths that are files."""
    return contents_digest(path.read_bytes() for path in paths if path.is_file())


@cache
def code_digest() -> str:
    """A digest of kcde's own source, and of the versions of the libraries that it computes with."""
    from importlib.metadata import version

    package = Path(__file__).parent
    paths = package.rglob("*.py")
    sources = (path for path in paths if _NO_BEARING.isdisjoint(path.relative_to(package).parts))
    return digest(files_digest(sources), *map(version, ("numpy", "scipy", "scikit-learn")))
