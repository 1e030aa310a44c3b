"""Values that JSON lacks, such as the dates and intervals that may be levels, as JSON."""

import datetime as dt
from collections.abc import Callable
from decimal import Decimal
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from scipy import sparse


class Form(NamedTuple):
    """How one type is taken apart into simpler values, and put together from them."""

    kind: type
    apart: Callable[[Any], list[Any]]
    together: Callable[..., Any]


def _zone_name(moment: dt.datetime) -> str | None:
    """The name that zoneinfo or pytz gives the time zone. Any other is kept as its offset."""
    return getattr(moment.tzinfo, "key", None) or getattr(moment.tzinfo, "zone", None)


def _in_zone(moment: dt.datetime, zone: str | None) -> Any:
    return moment.astimezone(ZoneInfo(zone)) if zone else moment


def _row_labels(index: pd.Index) -> list[Any]:
    """Labels other than numbers and plain dates only ever appear in messages, so text will do."""
    is_plain = isinstance(index.dtype, np.dtype) and not index.dtype.hasobject
    return [index.to_numpy() if is_plain else [f"{label}" for label in index], index.name]


def _sparse_apart(matrix: Any) -> list[Any]:
    if matrix.format == "coo":
        return ["coo", matrix.shape, (matrix.data, matrix.coords)]
    return [matrix.format, matrix.shape, (matrix.data, matrix.indices, matrix.indptr)]


def _sparse(layout: str, shape: tuple[int, int], entries: Any) -> Any:
    kinds = {"coo": sparse.coo_array, "csc": sparse.csc_array, "csr": sparse.csr_array}
    matrix = kinds[layout](entries, shape=shape)
    if layout != "coo":  # which checks its indices unasked
        matrix.check_format(full_check=True)
    return matrix


def _generator(state: Any) -> np.random.Generator:
    source = np.random.PCG64()
    source.state = state
    return np.random.Generator(source)


# A subclass stands before its base, as the first that fits is used.
FORMS = {
    "tuple": Form(tuple, list, lambda *items: items),
    "dict": Form(dict, lambda pairs: list(map(list, pairs.items())), lambda *pairs: dict(pairs)),
    "numpy scalar": Form(np.generic, lambda v: [np.array(v)], lambda array: array[()]),
    "float": Form(float, lambda v: [repr(v)], float),  # inf, -inf and nan
    "bytes": Form(bytes, lambda v: [v.hex()], bytes.fromhex),
    "decimal": Form(Decimal, lambda v: [str(v)], Decimal),
    "range": Form(range, lambda v: [v.start, v.stop, v.step], range),
    "pandas timestamp": Form(
        pd.Timestamp,
        lambda v: [v.isoformat(), v.unit, _zone_name(v)],
        lambda text, unit, zone: _in_zone(pd.Timestamp(text).as_unit(unit), zone),
    ),
    "datetime": Form(
        dt.datetime,
        lambda v: [v.isoformat(), _zone_name(v)],
        lambda text, zone: _in_zone(dt.datetime.fromisoformat(text), zone),
    ),
    "date": Form(dt.date, lambda v: [v.isoformat()], dt.date.fromisoformat),
    "time": Form(dt.time, lambda v: [v.isoformat()], dt.time.fromisoformat),
    "pandas timedelta": Form(pd.Timedelta, lambda v: [v.to_timedelta64()], pd.Timedelta),
    "timedelta": Form(dt.timedelta, lambda v: [v.days, v.seconds, v.microseconds], dt.timedelta),
    "period": Form(
        pd.Period,
        lambda v: [v.ordinal, v.freqstr],
        lambda ordinal, unit: pd.Period(ordinal=ordinal, freq=unit),
    ),
    "interval": Form(pd.Interval, lambda v: [v.left, v.right, v.closed], pd.Interval),
    "range index": Form(
        pd.RangeIndex,
        lambda v: [v.start, v.stop, v.step, v.name],
        lambda start, stop, step, name: pd.RangeIndex(start, stop, step, name=name),
    ),
    "index": Form(pd.Index, _row_labels, lambda labels, name: pd.Index(labels, name=name)),
    "series": Form(pd.Series, lambda v: [v.tolist()], pd.Series),  # bandwidths may be given so
    "sparse": Form(sparse.sparray, _sparse_apart, _sparse),
    "generator": Form(np.random.Generator, lambda v: [v.bit_generator.state], _generator),
}
