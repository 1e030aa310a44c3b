"""The values of x at which a fit is reported: as the user types them, or by default."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from kcde_cli.arrays import Floats
from kcde_cli.conditional.effects import typical
from kcde_cli.conditional.fit import ConditionalFit
from kcde_cli.data.reading.layout import folded
from kcde_cli.data.reading.new_rows import level_named
from kcde_cli.data.variable import Variable
from kcde_cli.errors import InputError, unknown_name
from kcde_cli.report.fit import views

NEXT = "next"
_VARIED_COLUMNS = 3  # that get default rows of their own, if there are several
_LEVELS_ALONE, _LEVELS_AMONG_OTHERS = 12, 4
_LAST_DATES = 12  # of a series, which show its step
_LOW_AND_HIGH = (0.1, 0.9)  # quantiles


@dataclass(frozen=True)
class Place:
    """Values of some x columns, by position and as kcde's numbers. The others are held.

    At a place that `is_next`, the lagged columns are held at the latest values of the series, and
    a column of times one step after its last. All others are held at their typical values.
    """

    given: dict[int, float] = field(default_factory=dict)
    is_next: bool = False

    def label(self, fit: ConditionalFit) -> str:
        """As --at would give it."""
        variables = fit.data.variables
        if len(fit.columns) == 1 and self.given:
            return views.exact(variables[0], self.given[0])
        pairs = [
            f"{variables[k].name}={views.exact(variables[k], v)}" for k, v in self.given.items()
        ]
        return ",".join([NEXT] * self.is_next + pairs) or "typical"


def rows_at(fit: ConditionalFit, places: Sequence[Place]) -> Floats:
    """places × columns: every x at each place."""
    rows = np.tile(typical(fit.data), (len(places), 1))
    for row, place in zip(rows, places, strict=True):
        values = (next_values(fit) if place.is_next else {}) | place.given
        row[list(values)] = list(values.values())
    return rows


def next_values(fit: ConditionalFit) -> dict[int, float]:
    """The x columns that are known for the next value of a series, by position."""
    series, xs = fit.series, fit.data.variables[:-1]
    assert series is not None
    values = {}
    for k, x in enumerate(xs):
        if x.name == series.time.name if series.time else x.kind == "date":
            values[k] = _next_time(x, np.unique(views.seen(fit, k)), series.working_days)
    return values | dict(enumerate(series.upcoming, len(xs) - len(series.lags)))


def _next_time(x: Variable, times: Floats, working_days: bool) -> float:
    """One step after the last time. Months and working days are steps of uneven length."""
    if x.kind == "date" and len(times) > 2:
        dates = pd.DatetimeIndex(x.decode(times[-_LAST_DATES:]))
        if step := "B" if working_days else pd.infer_freq(dates):
            return float(x.encode(pd.date_range(dates[-1], periods=2, freq=step))[1])
    return float(times[-1] + np.quantile(np.diff(times), 0.5, method="lower"))


def table_places(fit: ConditionalFit, given: Sequence[Place]) -> list[Place]:
    """The user's places or else the default ones, and for a series its next value after them."""
    places = list(given) or _default_places(fit)
    lacks_forecast = fit.series is not None and not any(place.is_next for place in places)
    return places + [Place(is_next=True)] * lacks_forecast


def _default_places(fit: ConditionalFit) -> list[Place]:
    """Values across one x. Of several, those that matter most leave the typical row in turn."""
    if len(fit.columns) == 1:
        return across_column(fit, 0)
    places, usual = [Place()], typical(fit.data)
    for k in views.by_effect(fit)[:_VARIED_COLUMNS]:
        if fit.columns[k] in fit.smoothed_away and len(places) > 1:
            break
        if fit.data.variables[k].levels:
            values = views.levels_to_show(fit, k, _LEVELS_AMONG_OTHERS)
        else:
            ends = np.quantile(views.seen(fit, k), _LOW_AND_HIGH, method="nearest")
            values = views.rounded(ends, fit, k)
        places += [Place({k: value}) for value in values.tolist() if value != usual[k]]
    return places


def across_column(fit: ConditionalFit, k: int) -> list[Place]:
    """The commonest levels of a column, or else its quartiles and a value far into each tail."""
    if fit.data.variables[k].levels:
        values = views.levels_to_show(fit, k, _LEVELS_ALONE)
    else:
        values = views.quartiles_and_tails(fit, k)
    return [Place({k: value}) for value in values.tolist()]


def column_named(name: str, variables: Sequence[Variable]) -> int:
    """The position of an x column. Letter case and accents count only where they must."""
    if (k := _position(name, variables)) is None:
        raise InputError(unknown_name("x column", name, [one.name for one in variables]))
    return k


def read_place(text: str, variables: Sequence[Variable], has_lags: bool) -> Place:
    """From a value of --at: COL=VALUE pairs with commas between them, or the value of a lone x.

    A name or a label may hold commas and equals signs, as the longest known one is taken.
    """
    first, _, rest = text.partition(",")
    is_next = has_lags and first.strip() == NEXT
    rest = rest if is_next else text
    given: dict[int, float] = {}
    if len(variables) == 1 and not is_next:
        is_label = level_named(text, variables[0]) is not None
        if is_label or _named_start(text, variables) is None:
            return Place({0: _value(text, variables[0])})
    while rest.strip() or not (given or is_next):
        if (cut := _named_start(rest, variables)) is None:
            if "=" in rest:
                column_named(rest.partition("=")[0].strip(), variables)  # raises, with a hint
            raise InputError(
                f"--at takes COL=VALUE for any of the x columns, with commas between the pairs, "
                f"as in {variables[0].name}=...; {rest!r} is no such pair"
            )
        k, rest = column_named(rest[:cut], variables), rest[cut + 1 :]
        ends = [comma.start() for comma in re.finditer(",|$", rest)]
        known = (end for end in ends if level_named(rest[:end], variables[k]) is not None)
        end = max(known, default=ends[0])
        if k in given:
            raise InputError(f"--at {text!r} gives {variables[k]} twice")
        given[k], rest = _value(rest[:end].strip(), variables[k]), rest[end + 1 :]
    return Place(given, is_next)


def _position(name: str, variables: Sequence[Variable]) -> int | None:
    names = [variable.name for variable in variables]
    alike = [k for k, other in enumerate(names) if folded(other) == folded(name)]
    return names.index(name) if name in names else alike[0] if len(alike) == 1 else None


def _named_start(text: str, variables: Sequence[Variable]) -> int | None:
    """Where the = stands that follows a column's name at the start of the text."""
    signs = (sign.start() for sign in re.finditer("=", text))
    return max((at for at in signs if _position(text[:at], variables) is not None), default=None)


def _value(text: str, x: Variable) -> float:
    """One value, as the number that kcde holds for it."""
    if x.levels is not None:
        if (level := level_named(text, x)) is None:
            raise InputError("--at: " + unknown_name(f"level of {x}", text, map(str, x.levels)))
        return float(x.levels.index(level))
    with suppress(InputError):
        # Digits alone would pass as a year, or as a date, where the user may mean neither.
        if math.isfinite(value := float(x.encode(text))) and (x.kind != "date" or "-" in text[1:]):
            return value
    wanted = "ISO dates, such as 2020-01-31" if x.kind == "date" else "finite numbers"
    raise InputError(f"--at takes values of {x}, which are {wanted}, not {text!r}")
