"""From a user's x and y to a checked, sorted sample."""

from dataclasses import replace
from typing import Any, cast

import numpy as np

from kcde_cli.arrays import Floats, Mask
from kcde_cli.conditional.covariates import (
    MOST_COLUMNS,
    covariate,
    is_number,
    name_of,
    named_columns,
    text_levels,
)
from kcde_cli.data.sample import MAX_ROWS, MIN_ROWS, Sample
from kcde_cli.data.series import Timeline, memory_of
from kcde_cli.data.variable import Kind, Variable, holds_dates, is_count, labels_of
from kcde_cli.errors import InputError, unknown_name

MOST_LEVELS, MOST_X_LEVELS = 1000, 10_000
Y_TYPES = ("continuous", "count", "category")
_LARGEST = 1e60  # fourth powers of ratios of such numbers still fit in a float
_FEWEST_DATES = 20  # of an x column, for the rows to lie in time; fewer are more like groups


def sample_of(
    x: Any,
    y: Any,
    bounds: Any = None,
    y_type: str | None = None,
    *,
    weights: Any = None,
    time: Any = None,
    lags: Any = (),
    keep_missing_x: bool = False,
) -> Sample:
    """From lists, arrays or pandas objects, as `fit_conditional` describes them.

    Rows with a missing value are dropped. With `keep_missing_x` and several x, those that only
    lack some of the x are kept.
    """
    columns = {} if x is None else named_columns(x)
    width = len(columns) + np.size(lags)
    if not 0 < width <= MOST_COLUMNS:
        raise InputError(f"a fit takes from 1 to {MOST_COLUMNS} x columns, not {width:,}")
    variables = [covariate(name, column, width == 1) for name, column in columns.items()]
    response = _response(y, y_type)
    response = replace(response, bounds=_stated(bounds, response))
    weigher = Variable(name_of(weights, "weights"))
    clock = Variable(name_of(time, "time"), "date" if holds_dates(time) else "number")
    given = [*zip(variables, columns.values(), strict=True), (response, y)]
    given += [pair for pair in [(weigher, weights), (clock, time)] if pair[1] is not None]
    xs, labels = _aligned(given)
    xs, (ys, *others) = xs[: len(variables)], xs[len(variables) :]
    rows = np.arange(len(ys))
    times = rows.astype(float) if time is None else others[-1]
    shares = np.ones(len(ys)) if weights is None else others[0]
    incomplete, series, early = np.isnan([ys, times, shares]).any(axis=0), None, rows < 0
    if xs:
        unknown = np.isnan(xs)
        incomplete |= unknown.all(axis=0) if keep_missing_x else unknown.any(axis=0)
    if np.size(lags):
        past = np.where(shares == 0, np.nan, ys)
        series = Timeline.of(response, past, lags, None if time is None else clock, times)
        lagged = series.earlier(past, times)
        for name in columns.keys() & {variable.name for variable in series.variables}:
            raise InputError(f"x has a column {name!r}, which is the name of a lag")
        variables, xs = [*variables, *series.variables], [*xs, *lagged]
        early = np.isnan(lagged).any(axis=0) & ~incomplete & (shares != 0)
    whole = Sample((*variables, response), np.array([*xs, ys]).T, shares, rows, labels)
    _check_weights(whole, weigher)
    dropped, notes = int((incomplete & (shares != 0)).sum()), _early_notes(early)
    data = replace(whole, dropped=dropped, series=series, notes=notes)
    data = _with_seen_levels(data.subset(~incomplete & ~early).evened().sorted())
    _check_size(data, whole)
    _check(data)
    _check_response(data)
    return _in_time(data, times[data.order] if series or time is not None else None)


def _aligned(given: list[tuple[Variable, Any]]) -> tuple[list[Floats], Any]:
    """The columns as kcde's numbers, and the user's names for their rows."""
    columns, (first, _) = [_column(*pair) for pair in given], given[0]
    for (variable, _), values in zip(given, columns, strict=True):
        if len(values) != len(columns[0]):
            raise InputError(
                f"{first} has {len(columns[0])} values and {variable} has {len(values)}"
            )
    if len(columns[0]) > MAX_ROWS:
        raise InputError(f"{len(columns[0]):,} rows are more than the limit of {MAX_ROWS:,}")
    indexed = [(variable, column.index) for variable, column in given if hasattr(column, "iloc")]
    for variable, index in indexed[1:]:
        if _same_labels_reordered(indexed[0][1], index):
            raise InputError(f"{indexed[0][0]} and {variable} have their index in different orders")
    return columns, indexed[0][1] if indexed else None


def _early_notes(early: Mask) -> tuple[str, ...]:
    count = int(early.sum())
    rows = "1 row serves" if count == 1 else f"{count:,} rows serve"
    return (f"{rows} only as earlier values, at the start or after a gap",) * bool(count)


def _with_seen_levels(data: Sample) -> Sample:
    """A category of x keeps only the levels that its rows have. An ordered one keeps its ranks."""
    variables, own = list(data.variables), len(data.variables) - 1
    for k, variable in enumerate(variables[:own]):
        if variable.kind == "category" and variable.levels:
            column = data.values[:, k]
            known = ~np.isnan(column)
            seen, column[known] = np.unique(column[known], return_inverse=True)
            variables[k] = replace(variable, levels=tuple(variable.levels[int(i)] for i in seen))
    return replace(data, variables=tuple(variables))


def _in_time(data: Sample, times: Floats | None) -> Sample:
    """With each row's time: the one given, or else that of the first x that has many dates."""
    for variable, values in zip(data.variables, data.values.T, strict=True):
        dated = times is None and variable.kind == "date"
        if dated and len(np.unique(values)) >= _FEWEST_DATES:
            times = values
    if times is None:
        return data
    ranks = np.unique(times, return_inverse=True)[1]
    return replace(data, time=ranks, memory=memory_of(ranks, data.y))


def _response(y: Any, y_type: str | None) -> Variable:
    """Text is a category, unless it is all numbers. Numbers stay so, even as codes of levels."""
    if y_type is not None and y_type not in Y_TYPES:
        raise InputError(unknown_name("y type", y_type, Y_TYPES))
    name = name_of(y, "y")
    if y_type == "category":
        return Variable(name, "category", labels_of(y))
    if (levels := text_levels(name, y, 'give y_type="category"')) is None:
        return Variable(name, cast(Kind, y_type or "number"))
    if y_type is not None:
        word = next(level for level in levels if not is_number(level))
        raise InputError(f"{Variable(name)} holds labels such as {word!r}, so it is no {y_type} y")
    return Variable(name, "category", levels)


def _stated(bounds: Any, variable: Variable) -> tuple[float, float] | None:
    if bounds is None:
        return None
    if variable.kind == "category":
        raise InputError("a category has no bounds")
    try:
        low, high = (
            end if given is None else float(given)
            for given, end in zip(bounds, (-np.inf, np.inf), strict=True)
        )
    except (TypeError, ValueError):
        raise InputError(f"bounds must be two numbers or None, not {bounds!r}") from None
    if not low < high:
        raise InputError(f"the lower bound must be under the upper one, not ({low:g}, {high:g})")
    return low, high


def _column(variable: Variable, given: Any) -> Floats:
    plain = variable if variable.levels or variable.kind == "date" else Variable(variable.name)
    values = plain.encode_shaped(given)
    if values.ndim != 1 and values.shape[1:] != (1,):
        raise InputError(f"{variable} must be one column of numbers, but has shape {values.shape}")
    return values.ravel()


def _same_labels_reordered(first: Any, second: Any) -> bool:
    """Pairing by position would then be wrong. Shifted indexes, as in a lag, are fine."""
    return not first.equals(second) and bool(first.sort_values().equals(second.sort_values()))


def _check_weights(data: Sample, variable: Variable) -> None:
    for row in np.flatnonzero((data.weights < 0) | np.isinf(data.weights))[:1]:
        raise InputError(
            f"{variable} is {data.weights[row]:g} at {data.row_name(row)}; "
            "a weight must be finite, and 0 or more"
        )


def _check_size(data: Sample, whole: Sample) -> None:
    if data.n < MIN_ROWS:
        missing = np.isnan(whole.values).sum(axis=0)
        emptiest = whole.variables[missing.argmax()]
        cause = f"; {emptiest} is missing in {missing.max():,} of {len(whole.y):,} rows"
        raise InputError(
            f"a fit needs at least {MIN_ROWS} complete rows, and there are {data.n}"
            + cause * bool(missing.any())
        )


def _check(data: Sample) -> None:
    for variable, values in zip(data.variables, data.values.T, strict=True):
        if np.isnan(values).all():
            raise InputError(f"{variable} has no values")
        if len(variable.levels or ()) > MOST_X_LEVELS:
            raise InputError(
                f"{variable} has {len(variable.levels or ()):,} categories, "
                f"and the limit is {MOST_X_LEVELS:,}"
            )
        worst, extent = int(np.nanargmax(np.abs(values))), np.nanmax(values) - np.nanmin(values)
        if abs(values[worst]) > _LARGEST:
            raise InputError(
                f"{variable} is {values[worst]:g} at {data.row_name(worst)}; "
                f"values must be finite and within ±{_LARGEST:g}"
            )
        if extent <= 16 * np.spacing(abs(values[worst])):  # rounding errors alone
            only = variable.shown(values[worst])
            raise InputError(f"{variable} is constant: every value is {only}")
        if extent < 1 / _LARGEST:
            raise InputError(f"{variable} varies by less than {1 / _LARGEST:g}; change its unit")


def _check_response(data: Sample) -> None:
    """y must be what the user says that it is."""
    variable, (low, high) = data.variables[-1], data.variables[-1].bounds or (-np.inf, np.inf)
    faults = {f"outside its bounds [{low:g}, {high:g}]": (data.y < low) | (data.y > high)}
    if variable.kind == "count":
        faults["no count (0, 1, 2, …)"] = ~is_count(data.y)
    for fault, rows in faults.items():
        if rows.any():
            row = int(np.flatnonzero(rows)[data.order[rows].argmin()])
            raise InputError(
                f"{variable} is {data.y[row]:g} at {data.row_name(row)}, which is {fault}"
            )
    if variable.kind == "category" and (count := len(np.unique(data.y))) > MOST_LEVELS:
        raise InputError(f"{variable} has {count:,} categories, and the limit is {MOST_LEVELS:,}")
