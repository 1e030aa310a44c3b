"""From a fit to a flat list of records and a list of arrays, and back.

A record is {"class": name, "fields": {name: value}}, and the last one is the fit. A value is plain
JSON, or a mapping with one key: {"record": place}, {"array": place}, or one of `values.FORMS`. An
object that is held twice is stored once, and a record refers only to earlier ones.
"""

import dataclasses
import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kcde_cli.errors import InputError
from kcde_cli.inner_parts import is_shipped, with_inner
from kcde_cli.kernels.for_y import YKernel
from kcde_cli.parts import Part
from kcde_cli.saving.classes import class_named, is_listed
from kcde_cli.saving.stand_ins import AbsentSelector, DrawnSurface, OwnParts, describe, own_part
from kcde_cli.saving.values import FORMS
from kcde_cli.selection import Selection, Selector

Record = dict[str, Any]
_OWN_PART = "own part"  # the class of a record that describes a user's kernel or selector


class Flattened:
    """An object's `records` and `arrays`."""

    def __init__(self, whole: object) -> None:
        self.records: list[Record] = []
        self.arrays: list[NDArray[Any]] = []
        # By id. The object is kept too, so that no other is given its id meanwhile.
        self._stored: dict[int, tuple[object, dict[str, int]]] = {}
        self._value(whole)

    def _value(self, item: Any) -> Any:
        kind = type(item)
        if item is None or kind in (bool, int, str) or (kind is float and math.isfinite(item)):
            return item
        if kind is list:
            return list(map(self._value, item))
        if id(item) not in self._stored:
            if kind is np.ndarray and not item.dtype.hasobject:
                self.arrays.append(item)
                self._stored[id(item)] = item, {"array": len(self.arrays) - 1}
            elif is_listed(kind) or _is_own(item):
                self.records.append(self._record(item))
                self._stored[id(item)] = item, {"record": len(self.records) - 1}
            else:
                return self._by_form(item)
        return self._stored[id(item)][1]

    def _record(self, item: Any) -> Record:
        kind = type(item)
        name, fields = (
            (_OWN_PART, describe(item)) if _is_own(item) else (kind.__name__, _fields(item))
        )
        return {"class": name, "fields": {key: self._value(one) for key, one in fields.items()}}

    def _by_form(self, item: Any) -> Any:
        for name, form in FORMS.items():
            # A named tuple, say, would come back as a plain one.
            is_subclass = form.kind in (tuple, dict, float) and type(item) is not form.kind
            if isinstance(item, form.kind) and not is_subclass:
                return {name: self._value(form.apart(item))}
        raise InputError(
            f"this fit cannot be saved, as it holds a {type(item).__name__}, which is not plain "
            "data. Levels may be text, numbers, booleans, dates, times, periods or intervals"
        )


def _is_own(item: object) -> bool:
    """Whether it is a user's part, stands for one, or has one as its prior or proposal."""
    if not isinstance(item, Part):
        return False
    # A kernel in y is needed for predictions too, so it is described in a record of its own.
    inner = with_inner(item)[1:] if isinstance(item, Selector) else []
    parts = [item, *(part for part in inner if not isinstance(part, YKernel))]
    return isinstance(item, AbsentSelector) or not all(is_shipped(type(one)) for one in parts)


def rebuilt(records: Sequence[Record], arrays: Sequence[NDArray[Any]], own: OwnParts) -> Any:
    """The object that was flattened."""
    objects: list[Any] = []

    def value(stored: Any) -> Any:
        if isinstance(stored, list):
            return list(map(value, stored))
        if not isinstance(stored, dict):
            return stored
        ((key, content),) = stored.items()
        if key in ("array", "record"):
            return (arrays if key == "array" else objects)[content]
        return FORMS[key].together(*value(content))

    for record in records:
        name, fields = record["class"], {key: value(one) for key, one in record["fields"].items()}
        objects.append(own_part(fields, own) if name == _OWN_PART else _built(name, fields))
    return objects[-1]


def saved_fields(kind: type) -> list[str] | None:
    """The fields that are saved of a class; None if it declares none, and all attributes are."""
    if issubclass(kind, Part):
        return list(kind.model_fields)
    if not dataclasses.is_dataclass(kind):
        return None
    # A field that is no argument is a cache, which fills again, or the generator of `sample`.
    return [f.name for f in dataclasses.fields(kind) if f.init or f.type is np.random.Generator]


def _fields(item: Any) -> dict[str, Any]:
    kind = type(item)
    if (names := saved_fields(kind)) is None:
        names = [
            key for key in vars(item) if not isinstance(getattr(kind, key, None), cached_property)
        ]
    fields = {name: getattr(item, name) for name in names}
    if kind is Selection:
        drawn = item.surface or item.profiles
        fields["draw_surface"] = DrawnSurface(drawn) if drawn else None
    return fields


def _built(name: str, fields: dict[str, Any]) -> Any:
    kind = class_named(name)
    if (names := saved_fields(kind)) is not None and set(names) != set(fields):
        raise ValueError(f"{name} has other fields")
    if issubclass(kind, Part):
        return kind(**fields)
    item: object
    if dataclasses.is_dataclass(kind):
        item = kind(**{f.name: fields.pop(f.name) for f in dataclasses.fields(kind) if f.init})
    else:  # its constructor would fit it again
        item = object.__new__(kind)
    vars(item).update(fields)
    return item
