"""Parts that a selector takes as an option: priors, proposals and kernels for y."""

from typing import Any, ClassVar, Self

from pydantic import GetCoreSchemaHandler, ValidationError
from pydantic_core import CoreSchema, core_schema

from kcde_cli.errors import InputError, unknown_name
from kcde_cli.parts import Part


class InnerPart(Part):
    """Its direct subclasses are the kinds. Any class of a kind can be named once it is defined."""

    kind: ClassVar[str]  # what a message calls it
    named: ClassVar[dict[str, type["InnerPart"]]]

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if InnerPart in cls.__bases__:
            cls.named = {}
        if isinstance(name := vars(cls).get("name"), str):
            # A user's class gives way to a later one, as when a plug-in is edited and loaded again.
            if name in cls.named and is_shipped(cls.named[name]):
                raise InputError(f"{cls.__name__}: the {cls.kind} name {name!r} is taken")
            cls.named[name] = cls

    @classmethod
    def chosen(cls, choice: Any, **more: Any) -> Any:
        """The part that a name, a mapping with a name, or an object gives, with `more` options."""
        if isinstance(choice, cls):
            return type(choice)._with(dict(choice) | more) if more else choice
        options = (choice if isinstance(choice, dict) else {"name": choice}) | more
        name = options.pop("name", None)
        if not isinstance(name, str) or name not in cls.named:
            raise InputError(unknown_name(cls.kind, name, cls.named))
        return cls.named[name]._with(options)

    @classmethod
    def _with(cls, options: dict[str, Any]) -> Self:
        whose = f"the {cls.kind} {getattr(cls, 'name', cls.__name__)}"
        for key in options.keys() - cls.model_fields:
            known = ", ".join(cls.model_fields) or "none"
            raise InputError(f"{whose} has no option {key!r}; it has {known}")
        try:
            return cls.model_validate(options)
        except ValidationError as invalid:
            error = invalid.errors()[0]
            option = "".join(f"{key} of " for key in error["loc"][:1])
            raise InputError(f"{option}{whose}: {error['msg'].removeprefix('Input ')}") from None


class ByName:
    """Annotates a field that holds an inner part, so that it is read and written by its name."""

    def __get_pydantic_core_schema__(self, kind: Any, _: GetCoreSchemaHandler) -> CoreSchema:
        def written(part: InnerPart) -> Any:
            options = part.model_dump(mode="json")
            name = getattr(part, "name", type(part).__name__)
            return {"name": name, **options} if options else name

        return core_schema.no_info_plain_validator_function(
            kind.chosen, serialization=core_schema.plain_serializer_function_ser_schema(written)
        )


def spread_options(options: Any, field: str, kind: type[InnerPart], default: str | None) -> Any:
    """A selector's options, with each like `prior_shape` handed to the part in that `field`."""
    if not isinstance(options, dict):
        return options
    inner = {key: key.removeprefix(f"{field}_") for key in map(str, options)}
    more = {short: options[key] for key, short in inner.items() if short != key}
    if not more and options.get(field) is None:
        return options
    rest = {key: value for key, value in options.items() if inner[str(key)] == str(key)}
    return rest | {field: kind.chosen(options.get(field, default), **more)}


def with_inner(part: Part) -> list[Part]:
    """A part, and those among its options."""
    return [part, *(value for _, value in part if isinstance(value, InnerPart))]


def is_shipped(kind: type) -> bool:
    """Whether kcde defines the class, and not a user."""
    return kind.__module__.startswith("kcde_cli.")
