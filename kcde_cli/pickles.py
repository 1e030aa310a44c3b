"""Opens a fit that was pickled by version 0.1.0, without running anything that the file names.

The file's objects are read as inert records. The fit is then made again from what they hold.
"""

import ast
import bz2
import datetime
import io
import lzma
import math
import os
import pickle
import re
import zlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from typing import IO, Any

import numpy as np
import pandas as pd

from kcde_cli.conditional import registry as conditional
from kcde_cli.conditional.api import fit_conditional
from kcde_cli.conditional.fit import ConditionalFit
from kcde_cli.conditional.tuning import Tuning
from kcde_cli.data.leave_out import LeaveOut
from kcde_cli.discrete import registry as discrete
from kcde_cli.discrete.api import fit_pmf
from kcde_cli.discrete.fit import MassFit
from kcde_cli.discrete.selectors.local_bayes import LocalBayes
from kcde_cli.errors import InputError
from kcde_cli.parts import Registry
from kcde_cli.saving.stand_ins import OwnParts, own_part
from kcde_cli.selection import Chain, CriterionGrid, Posterior

MAX_BYTES = 10**9  # once unpacked
_REFITTED = "this fit was pickled by kcde 0.1.0, whose auto has changed, so it was fitted again"
_JOBLIB_ARRAY = "NumpyArrayWrapper"
_TIME_UNITS: dict[int, Any] = {7: "s", 8: "ms", 9: "us", 10: "ns"}  # by NumPy's numbers for them
# By the first bytes of what they unpack. pandas and joblib write all four.
_UNPACKERS: dict[bytes, Callable[[], Any]] = {
    b"\x1f\x8b": partial(zlib.decompressobj, 16 + zlib.MAX_WBITS),  # gzip
    b"BZh": bz2.BZ2Decompressor,
    b"\xfd7zXZ": lzma.LZMADecompressor,
    b"x": zlib.decompressobj,
}
_PERIOD_UNITS = {
    name: getattr(pd.offsets, name)
    for name in ("YearEnd", "QuarterEnd", "MonthEnd", "Week", "Day", "Hour", "Minute", "Second")
}


def read(file: IO[bytes], own: OwnParts) -> ConditionalFit | MassFit:
    """Open a file from `pickle` or `joblib`, which may be packed.

    The fit keeps its rows, kernels and bandwidths, and the evidence for them. A fit by `auto` is
    made again from its rows, and a note says so.
    """
    content = file.read(min(os.fstat(file.fileno()).st_size or MAX_BYTES, MAX_BYTES) + 1)
    for start, unpacker in _UNPACKERS.items():
        if content.startswith(start) and len(content) <= MAX_BYTES:
            content = unpacker().decompress(content, MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise InputError(
            f"it is no saved fit, and a pickle may unpack to {MAX_BYTES:,} bytes at most"
        )
    record = _Reader(io.BytesIO(content)).load()
    return (_mass if record.kind == "MassFit" else _conditional)(record.state, own)


class _Record:
    """Stands for any class or function that a pickle names. It keeps what it is given."""

    module: str
    kind: str
    stream: io.BytesIO
    arguments: tuple[Any, ...] = ()
    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments
        if self.kind == "_reconstructor":  # how the oldest protocols name a class
            self.module, self.kind = arguments[0].module, arguments[0].kind

    def __call__(self, *arguments: Any) -> "_Record":
        """A record may stand for a method, such as the one that rebuilds a time zone."""
        return type(self)(self, *arguments)

    def __setstate__(self, state: Any) -> None:
        self.state = _joblib_array(state, self.stream) if self.kind == _JOBLIB_ARRAY else state


class _Reader(pickle.Unpickler):
    def __init__(self, stream: io.BytesIO) -> None:
        # With no `peek` it cannot read ahead, into the arrays that joblib puts between its steps.
        super().__init__(SimpleNamespace(read=stream.read, readline=stream.readline))
        self._stream = stream

    def find_class(self, module: str, name: str) -> type[_Record]:
        return type("Record", (_Record,), {"module": module, "kind": name, "stream": self._stream})


def _joblib_array(header: dict[str, Any], stream: io.BytesIO) -> Any:
    """Read the array that joblib wrote after this header."""
    dtype, shape = _dtype(header["dtype"]), header["shape"]
    if dtype.hasobject:
        return _Reader(stream).load()
    if header.get("numpy_array_alignment_bytes"):
        stream.read(stream.read(1)[0])  # one byte gives the length of the padding
    values = np.frombuffer(stream.read(math.prod(shape) * dtype.itemsize), np.uint8)
    return values.view(dtype).reshape(shape, order=header["order"]).copy()


def _plain(item: Any) -> Any:
    """An array, a number, a date, a period or an interval from its record; else the item."""
    if not isinstance(item, _Record):
        return item
    if item.kind == _JOBLIB_ARRAY:
        return _plain(item.state)
    match item.kind, item.arguments:
        case "encode", (text, _):  # how the oldest protocols write bytes
            return text.encode("latin-1")
        case "date", (data,):
            return datetime.date(_plain(data))  # type: ignore[call-arg]
        case "_unpickle_timestamp", (value, _, None, resolution):
            return pd.Timestamp(value, unit=_TIME_UNITS[resolution])
        case "Interval", (left, right, closed):
            return pd.Interval(_plain(left), _plain(right), closed)
        case "Period", (_, unit, ordinal) if unit.kind in _PERIOD_UNITS:
            return pd.Period(ordinal=ordinal, freq=_PERIOD_UNITS[unit.kind](*unit.arguments))
        case "scalar", (dtype, data):
            return np.frombuffer(_plain(data), _dtype(dtype))[0].item()
        case "_frombuffer", (data, dtype, shape, order):
            return np.frombuffer(data, _dtype(dtype)).reshape(shape, order=order).copy()
        case "_frombuffer", (data, dtype, shape, _, axes):
            return np.frombuffer(data, _dtype(dtype)).reshape(shape).transpose(axes).copy()
        case "_reconstruct", _:
            _, shape, dtype, by_column, data = item.state
            values = np.frombuffer(_plain(data), _dtype(dtype))
            return values.reshape(shape, order="F" if by_column else "C").copy()
    raise InputError(f"it holds a {item.kind}, which only pickle and kcde 0.1.0 can rebuild")


def _dtype(record: _Record) -> Any:
    return np.dtype(record.state[1] + record.arguments[0])  # the byte order, and as in "f8"


def _fields(record: _Record) -> dict[str, Any]:
    return {name: _plain(value) for name, value in record.state.items()}


def _kernel(record: _Record, shipped: Registry[Any], own: OwnParts) -> Any:
    options = record.state["__dict__"]
    if record.module.startswith("kcde_cli."):
        return {kind.__name__: kind for kind in shipped.values()}[record.kind](**options)
    plain = {name: value for name, value in options.items() if not isinstance(value, _Record)}
    return own_part({"role": "kernel", "class_name": record.kind, "options": plain}, own)


def _surface(draw: Any, kernel: Any) -> Callable[[], CriterionGrid] | None:
    """What draws the criterion. 0.1.0 stored it as partial(tuning.surface, best)."""
    match getattr(draw, "state", None):
        case _Record(arguments=(_Record(kind="Tuning", state=old), "surface")), (best,), *_:
            rows = np.column_stack([_plain(old["x"]), _plain(old["y"])])
            points = LeaveOut.with_ties(rows, np.ones(len(rows)))
            tuning = Tuning(old["name"], points, (kernel, kernel), old["common"])
            return partial(tuning.surface, _plain(best))
    return None


def _conditional(old: dict[str, Any], own: OwnParts) -> ConditionalFit:
    data, chosen = old["data"].state, old["selection"].state
    # A name was stored as x, or as column 'name'.
    names = [
        name if name in ("x", "y") else ast.literal_eval(name.removeprefix("column "))
        for name in data["names"]
    ]
    x, y = (pd.Series(_plain(data[key]), name=name) for key, name in zip("xy", names, strict=True))
    kernel = _kernel(old["kernel"], conditional.KERNELS, own)
    if chosen["method"].startswith("auto, "):
        fit = fit_conditional(x, y, kernel)
        selection = replace(fit.selection, notes=(*fit.selection.notes, _REFITTED))
    else:
        fit = fit_conditional(x, y, kernel, bandwidth=(_plain(chosen["a"]), _plain(chosen["b"])))
        selection = replace(
            fit.selection,
            method=chosen["method"],
            draw_surface=_surface(chosen["draw_surface"], kernel),
            posterior=chosen["posterior"] and Posterior(**_fields(chosen["posterior"])),
            chain=chosen["chain"] and Chain(**_fields(chosen["chain"])),
            notes=(*fit.selection.notes, *chosen["notes"]),
        )
    return replace(fit, data=replace(fit.data, dropped=data["dropped"]), selection=selection)


def _mass(old: dict[str, Any], own: OwnParts) -> MassFit:
    table, levels = old["_table"].state, old["levels"]
    levels = {name: list(map(_plain, listed)) for name, listed in levels.items()}
    rows = {}
    for name, values, places in zip(
        old["columns"], table["values"], _plain(table["index"]), strict=True
    ):
        codes = _plain(values)[places]
        rows[name] = [levels[name][code] for code in codes] if name in levels else codes
    selector = None
    if old["_estimate"].kind == "LocalEstimate":  # its prior was stored only in words
        alpha, beta = map(float, re.findall(r"Beta\((.+), (.+)\)", old["method"])[0])
        selector = LocalBayes(alpha=alpha, beta=beta)
    fit = fit_pmf(
        pd.DataFrame(rows),
        [_kernel(kernel, discrete.KERNELS, own) for kernel in old["kernels"]],
        selector,
        old["bandwidth"],
        frequencies=np.rint(_plain(table["weights"]) * old["n"]),
        levels=levels,
        normalise=_plain(old["_scale"]) != 1,
    )
    fit.dropped = old["dropped"]
    if selector or old["bandwidth"]:
        fit.method, fit.notes = old["method"], old["notes"]
    else:
        fit.notes = (*old["notes"], _REFITTED)
    return fit
