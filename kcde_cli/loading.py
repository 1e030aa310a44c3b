"""`kcde.load`, for saved fits and for the pickles of version 0.1.0."""

import os
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from kcde_cli.errors import InputError
from kcde_cli.kernels.base import Kernel
from kcde_cli.kernels.for_y import BoundedKernel
from kcde_cli.saving import archive
from kcde_cli.saving.stand_ins import OwnParts
from kcde_cli.selection import Selector

if TYPE_CHECKING:
    from kcde_cli.conditional.fit import ConditionalFit
    from kcde_cli.discrete.fit import MassFit

_NO_FIT = (
    "is damaged, or is not a fit. `kcde fit --save` and fit.save(path) write one. Of pickles, only "
    "a fit that kcde 0.1.0 wrote by itself with pickle.dump opens here"
)


def load(
    path: str | os.PathLike[str],
    kernel: Kernel | BoundedKernel | Sequence[Kernel | BoundedKernel] = (),
    selector: Selector | None = None,
) -> "ConditionalFit | MassFit":
    """Open a fit that `fit.save` or `--save` wrote. No code from the file is run.

    It gives the same numbers as the fit that was saved. A fit that kcde 0.1.0 pickled opens too;
    if that was by `auto`, it is made again from its rows, and a note says so.

    Args:
        path: the file.
        kernel: a kernel of your own that the fit used, or a list of them. The file has only the
            name of its class and its options, and those options are kept.
        selector: likewise a selector of your own. Only `refit` and `bands` need it.

    Example:
        >>> kcde.fit_conditional([0, 1, 2], [0, 10, 20], bandwidth=(0.1, 1)).save("line.kcde")
        >>> float(kcde.load("line.kcde").mean(1))
        10.0
    """
    kernels: list[Any] = list(kernel) if isinstance(kernel, list | tuple) else [kernel]
    if not all(isinstance(one, Kernel | BoundedKernel) for one in kernels):
        raise InputError(f"kernel must be an object of your own kernel's class, not {kernel!r}")
    if not isinstance(selector, Selector | None):
        raise InputError(f"selector must be an object of your own class, not {selector!r}")
    return load_with(Path(path), [*kernels, selector] if selector else kernels)


def load_with(path: Path, own: OwnParts) -> "ConditionalFit | MassFit":
    """The same, given the user's own parts in one list."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from None
    with file:
        is_zip = file.peek().startswith(archive.ZIP_START)
        try:
            if is_zip:
                return _a_fit(archive.read(file if file.seekable() else BytesIO(file.read()), own))
            from kcde_cli import pickles

            return pickles.read(file, own)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        except Exception as error:  # damaged bytes can fail in any way
            fault = "is damaged or cut short" if is_zip else _NO_FIT
            raise InputError(f"{path} {fault}") from error


def _a_fit(item: Any) -> "ConditionalFit | MassFit":
    if type(item).__name__ not in ("ConditionalFit", "MassFit"):
        raise ValueError("the last record is no fit")
    return cast("ConditionalFit | MassFit", item)
