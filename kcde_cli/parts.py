"""What can be named in a config or on the command line, and the registries of those names."""

from abc import ABC
from collections.abc import Iterable
from typing import ClassVar, TypeVar

from pydantic import BaseModel, ConfigDict

from kcde_cli.errors import InputError, unknown_name


class Part(BaseModel, ABC):
    """A model, kernel, selector or oracle. Its fields are its options, in Python and YAML alike.

    `kcde list` shows the first line of the docstring and each field's description.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)
    name: ClassVar[str]


P = TypeVar("P", bound=Part)


class Registry(dict[str, type[P]]):
    """The classes of one kind, by name."""

    def __init__(
        self, kind: str, base: type[Part] | tuple[type[Part], ...], classes: Iterable[type[P]]
    ) -> None:
        super().__init__({part.name: part for part in classes})
        self.kind = kind
        self.base = base  # what a plug-in of this kind derives from

    def resolve(self, choice: str | P) -> P:
        """Give the named part with its default options, or the object itself."""
        if isinstance(choice, str) and choice in self:
            return self[choice]()
        if isinstance(choice, str) or not isinstance(choice, self.base):
            raise InputError(unknown_name(self.kind, choice, self))
        return choice
