"""What takes the place of code in a loaded fit: a drawn criterion, and a user's own parts."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from kcde_cli.data.sample import Sample
from kcde_cli.errors import InputError
from kcde_cli.kernels.continuous import ConditionalKernel
from kcde_cli.kernels.for_y import BoundedKernel
from kcde_cli.parts import Part
from kcde_cli.saving.classes import MODULES
from kcde_cli.selection import Fitted, Selector, Surface

OwnParts = Sequence[Part | type[Part]]  # a user's kernels and selectors, as objects or as classes


@dataclass(frozen=True)
class DrawnSurface:
    """A `Selection.draw_surface` whose work was done when the fit was saved."""

    grid: Surface

    def __call__(self) -> Surface:
        return self.grid


class AbsentSelector(Selector):
    """A user's own selector that was not passed to `load`. Only fitting again needs it."""

    name = "absent"
    described: dict[str, Any]

    def fit(self, data: Sample, kernels: Sequence[Any], rng: np.random.Generator) -> Fitted[Any]:
        raise _not_given(self.described)


def describe(part: Part) -> dict[str, Any]:
    """What is saved of a user's own kernel or selector, in place of its code."""
    if isinstance(part, AbsentSelector):
        return part.described
    options: dict[str, Any] = {}
    for name in type(part).model_fields:
        with suppress(ValueError):  # one that is not plain data is taken from the part given later
            options |= part.model_dump(mode="json", include={name})
    return {
        "role": "selector" if isinstance(part, Selector) else "kernel",
        "class_name": type(part).__name__,
        "options": options,
        "shape": _shape(part),
    }


def own_part(described: dict[str, Any], own: OwnParts) -> Part:
    """The part that was described, from among those that the user gives, with its saved options."""
    for given in own:
        kind, options = (given, {}) if isinstance(given, type) else (type(given), dict(given))
        if kind.__name__ == described["class_name"]:
            with suppress(Exception):  # it may no longer take those options, or may fail
                part = kind(**options | described["options"])
                if np.allclose(_shape(part), described.get("shape", _shape(part)), 1e-9, 0):
                    return part
            raise InputError(
                f"the {described['role']} {kind.__name__} has changed since the fit was saved"
            )
    if described["role"] == "selector":
        return AbsentSelector(described=described)
    raise _not_given(described)


def _shape(part: Part) -> list[float]:
    """Numbers that tell apart two kernels of one name, which would give other predictions."""
    if isinstance(part, BoundedKernel):
        return list(map(float, part.log_pdf(np.array([0.5, 1, 1.5]), np.ones(3), 0.5, 2)))
    return [part.radius, part.sd, part.roughness] if isinstance(part, ConditionalKernel) else []


def _not_given(described: dict[str, Any]) -> InputError:
    role, name = described["role"], described["class_name"]
    whose = "has a part of your own" if name in MODULES else "is your own"
    return InputError(
        f"the fit's {role} {name} {whose}, and the file does not hold its code; give it, as "
        f"in kcde.load(path, {role}={name}()) or with --plugin FILE"
    )
