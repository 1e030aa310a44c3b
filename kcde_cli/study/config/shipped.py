"""The configs that come with kcde, which are found by name from any folder."""

from pathlib import Path

from kcde_cli.errors import InputError, unknown_name

_PACKAGE = Path(__file__).resolve().parents[2]
# A wheel has them inside the package. In a clone they are beside it.
FOLDER = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


def shipped_configs() -> dict[str, Path]:
    """Each shipped config, by name."""
    return {path.stem: path for path in sorted(FOLDER.glob("*.yaml"), key=lambda path: path.stem)}


def find_config(config: str | Path) -> Path:
    """The file at this path if there is one, else the shipped config of this name."""
    path, shipped = Path(config), shipped_configs()
    if path.exists() and not path.is_dir():
        return path
    if str(config) in shipped:
        return shipped[str(config)]
    if path.is_dir():
        raise InputError(f"{config} is a folder, not a config")
    if path.stem in shipped:
        raise InputError(
            f"there is no file {config}; did you mean {path.stem!r}, the shipped config?"
        )
    nearby = [str(other) for other in sorted(path.parent.glob("*.y*ml"))]
    raise InputError(unknown_name("config", str(config), [*nearby, *shipped]))
