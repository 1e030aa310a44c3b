"""Opens a fit that was pickled by version 0.1.0, without running anything that the file names.

The file's objects are read as inert records. The fit is then made again from what they hold.
"""

import datetime
import pickle
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from kcde_cli.conditional import registry as conditional
from kcde_cli.conditional.api import fit_conditional
from kcde_cli.conditional.fit import ConditionalFit
from kcde_cli.discrete import registry as discrete
from kcde_cli.discrete.api import fit_pmf
from kcde_cli.discrete.fit import MassFit
from kcde_cli.discrete.selectors.local_bayes import LocalBayes
from kcde_cli.errors import InputError
from kcde_cli.parts import Registry
from kcde_cli.selection import Chain, Posterior

_REFITTED = "this fit was pickled by kcde 0.1.0, whose auto has changed, so it was fitted again"
_TIME_UNITS: dict[int, Any] = {7: "s", 8: "ms", 9: "us", 10: "ns"}  # by NumPy's numbers for them


def load(path: str | Path) -> ConditionalFit | MassFit:
    """Open a conditional fit or a mass function that was pickled by kcde 0.1.0.

    It keeps its rows, kernels and bandwidths. A fit by `auto` is made again from its rows, and a
    note says so. No code from the file is run.

    Args:
        path: the file.

    Example:
        >>> kcde.load("no-such-file.pkl")
        Traceback (most recent call last):
        kcde_cli.errors.InputError: no-such-file.pkl cannot be read: No such file or directory
    """
    try:
        with Path(path).open("rb") as stream:
            record = _Reader(stream).load()
        return _mass(record.state) if record.kind == "MassFit" else _conditional(record.state)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except Exception:  # damaged bytes can fail in any way
        raise InputError(f"{path} is damaged, or is not a fit pickled by kcde 0.1.0") from None


class _Record:
    """Stands for any class or function that a pickle names. It keeps what it is given."""

    kind: str
    arguments: tuple[Any, ...] = ()
    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments
        if self.kind == "_reconstructor":  # how the oldest protocols name a class
            self.kind = arguments[0].kind

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Reader(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type[_Record]:
        return type("Record", (_Record,), {"kind": name})


def _plain(item: Any) -> Any:
    """A NumPy array or scalar from its record, a date from its own, and anything else as it is."""
    if not isinstance(item, _Record):
        return item
    match item.kind, item.arguments:
        case "encode", (text, _):  # how the oldest protocols write bytes
            return text.encode("latin-1")
        case "date", (data,):
            return datetime.date(_plain(data))  # type: ignore[call-arg]
        case "_unpickle_timestamp", (value, _, None, resolution):
            return pd.Timestamp(value, unit=_TIME_UNITS[resolution])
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


def _kernel(record: _Record, shipped: Registry[Any]) -> Any:
    kinds = {kind.__name__: kind for kind in shipped.values()}
    if record.kind not in kinds:
        raise InputError(f"its kernel {record.kind} is your own; fit its rows again with that")
    return kinds[record.kind](**record.state["__dict__"])


def _conditional(old: dict[str, Any]) -> ConditionalFit:
    data, chosen = old["data"].state, old["selection"].state
    # A name was stored as x, or as column 'name'.
    names = [name.removeprefix("column ").strip("'\"") for name in data["names"]]
    x, y = (pd.Series(_plain(data[key]), name=name) for key, name in zip("xy", names, strict=True))
    kernel = _kernel(old["kernel"], conditional.KERNELS)
    if chosen["method"].startswith("auto, "):
        fit = fit_conditional(x, y, kernel)
        selection = replace(fit.selection, notes=(*fit.selection.notes, _REFITTED))
    else:
        fit = fit_conditional(x, y, kernel, bandwidth=(_plain(chosen["a"]), _plain(chosen["b"])))
        selection = replace(
            fit.selection,
            method=chosen["method"],
            posterior=chosen["posterior"] and Posterior(**_fields(chosen["posterior"])),
            chain=chosen["chain"] and Chain(**_fields(chosen["chain"])),
            notes=chosen["notes"],
        )
    return replace(fit, data=replace(fit.data, dropped=data["dropped"]), selection=selection)


def _mass(old: dict[str, Any]) -> MassFit:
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
        [_kernel(kernel, discrete.KERNELS) for kernel in old["kernels"]],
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
