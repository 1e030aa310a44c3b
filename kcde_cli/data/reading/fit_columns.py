"""Reads the columns of a conditional fit: y, any number of x, and the rows' weights and times."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from kcde_cli.data.reading.cells import (
    TextColumn,
    clean_label,
    in_natural_order,
    is_number,
    mostly_numbers,
    read_labels,
    with_levels,
)
from kcde_cli.data.reading.data_file import DataFile, Dialect, naming
from kcde_cli.data.reading.dates import holds_dates
from kcde_cli.data.reading.layout import folded
from kcde_cli.errors import InputError, shell_words

_FEW_LABELS = 12  # more texts than this with digits in them are likely amounts or dates
_FEW_NAMES, _ROWS_A_LABEL = 20, 2  # more labels than this, with fewer rows each, name the rows
_CODE = re.compile(r"[^\W\d]+[-_]?\d\w*")  # as S012 or site_7, which is no amount
_WHOLE_NUMBER = re.compile(r"\d+")


@dataclass(frozen=True)
class Roles:
    """The columns that the user names, and what each is for."""

    y: str
    x: Sequence[str] = ()
    labels: Sequence[str] = ()  # those to take as categories, exactly as written
    ordered: Mapping[str, Sequence[str]] = field(default_factory=dict)  # with any stated levels
    weights: str | None = None
    time: str | None = None
    y_type: str | None = None


@dataclass(frozen=True)
class FitColumns:
    """Columns by line, with every row of the file, and notes for the user.

    Numbers are floats, dates datetime64, and labels pandas categoricals.
    """

    x: pd.DataFrame | None
    y: pd.Series
    weights: pd.Series | None
    time: pd.Series | None
    notes: list[str]


def read_columns(source: str, roles: Roles, dialect: Dialect) -> FitColumns:
    """Read the columns that `roles` names from a file, or from standard input if it is "-"."""
    with naming(source):
        names = [*roles.x, roles.y, *filter(None, [roles.weights, roles.time])]
        file = DataFile(source, names, dialect)
        place = {name: file.place(name) for name in [*names, *roles.labels, *roles.ordered]}
        _check_roles(roles, place)
        used = list(dict.fromkeys(place[name] for name in names))
        texts = dict(zip(used, file.columns(used), strict=True))
        exact = {place[name] for name in roles.labels}
        ordered = {place[name]: levels for name, levels in roles.ordered.items()}

        values: dict[int, pd.Series] = {}
        for at in (place[name] for name in [*roles.x, roles.y]):
            if at in ordered:
                values[at] = _ordered(file, texts[at], ordered[at], at in exact)
            elif at in exact:
                values[at] = _category(file, texts[at], exact=True)
            elif at == place[roles.y]:
                values[at] = _y(file, texts[at], roles.y_type)
            else:
                values[at] = _x(file, texts[at])
        x, y = [values[place[name]] for name in roles.x], values[place[roles.y]]
        weights = time = None
        if roles.weights:
            weights = values[place[roles.weights]] = _weights(file, texts[place[roles.weights]])
        if roles.time:
            time = values[place[roles.time]] = file.numbers_or_dates(texts[place[roles.time]])
        file.refuse_summary_rows([texts[at] for at in values], list(values.values()))
        file.refuse_idle_date_order(
            [texts[place[name]] for name in filter(None, [roles.time, *roles.x])], values.values()
        )
    notes = list(dict.fromkeys(file.notes))  # the time may also be an x, and is then read twice
    return FitColumns(pd.concat(x, axis=1) if x else None, y, weights, time, notes)


def _check_roles(roles: Roles, place: Mapping[str, int]) -> None:
    """An x may also be the weights or the time. No other column has two roles."""
    xs = [place[name] for name in roles.x]
    for name in roles.x:
        if xs.count(place[name]) > 1:
            raise InputError(f"--x gives the column {name!r} twice")
    others = [*(("--x", x) for x in roles.x), ("--weights", roles.weights), ("--time", roles.time)]
    for option, other in others:
        if other and place[other] == place[roles.y]:
            raise InputError(f"{option} and --y are the same column, {other!r}")
    for option, names in [("--labels", roles.labels), ("--ordered", roles.ordered)]:
        for name in names:
            if place[name] not in [*xs, place[roles.y]]:
                raise InputError(
                    f"{option} names {name!r}, which is neither an x nor y; add "
                    + shell_words("--x", name)
                )


def _x(file: DataFile, column: TextColumn) -> pd.Series:
    """Numbers, dates or categories, as most of the cells are."""
    missing, option = file.dialect.missing, shell_words("--labels", column.name)
    cells = column.sample(missing)
    if not cells or mostly_numbers(cells) or holds_dates(column, missing):
        hint = f" If the column holds categories, add {option}."
        return file.numbers_or_dates(column, hint if len(set(cells)) <= _FEW_NAMES else "")
    _refuse_amounts(column, [cell for cell in cells if not _CODE.fullmatch(cell)], option)
    values = _category(file, column, exact=False)
    if (count := values.nunique()) > max(_FEW_NAMES, values.count() / _ROWS_A_LABEL):
        raise InputError(
            f"column {column.name!r} has {count:,} different texts in {values.count():,} rows, "
            f"as if it named them. Leave it out, or add {option} if they are categories"
        )
    return values


def _y(file: DataFile, column: TextColumn, y_type: str | None) -> pd.Series:
    """Numbers or labels, as most of the cells are, unless `y_type` says that they are numbers."""
    cells = column.sample(file.dialect.missing)
    if not cells or mostly_numbers(cells) or y_type in ("continuous", "count"):
        hint = " If it is a category, add --labels COL."
        return file.numbers(column, hint if y_type == "category" else "")
    if y_type is None:
        _refuse_amounts(column, cells, "--y-type category")
    return _category(file, column, exact=False)


def _refuse_amounts(column: TextColumn, cells: list[str], option: str) -> None:
    """Raise if these cells may be amounts, such as `12 kg` or `$5`, and not labels."""
    numerals = [cell for cell in dict.fromkeys(cells) if any(map(str.isdigit, cell))]
    is_varied = len(numerals) > min(_FEW_LABELS, len(column.cells) / 2)
    if is_varied or any(map(is_number, numerals)):
        odd = next(cell for cell in [*numerals, *cells, *column.cells] if not is_number(cell))
        raise column.error(
            column.cells.index(odd),
            "is not a number, and nor are most cells of its column. Write amounts as plain "
            f"numbers, or add {option} if they are labels",
        )


def _category(file: DataFile, column: TextColumn, exact: bool) -> pd.Series:
    labels = read_labels(column, file.dialect.missing, exact)
    return labels.astype(pd.CategoricalDtype(in_natural_order(labels)))


def _ordered(file: DataFile, column: TextColumn, stated: Sequence[str], exact: bool) -> pd.Series:
    """An ordered category: in the stated order, or else in that of its numbers or letters."""
    missing = file.dialect.missing
    is_numeric = all(map(is_number, stated)) and mostly_numbers(column.sample(missing))
    advice = "state their order, as in " + shell_words("--ordered", f"{column.name}=A,B,C")
    if is_numeric and not exact:
        values = file.numbers(column, f" If it is one of the levels, {advice}.")
        levels = [float(level.replace(",", ".")) for level in stated] or sorted({*values.dropna()})
        whole = [int(level) if level.is_integer() else level for level in levels]
        return with_levels(column, values, whole, "--ordered levels").cat.as_ordered()
    values = read_labels(column, missing, exact or bool(stated))
    labels = list(map(clean_label, stated)) or in_natural_order(values)
    if len(by_folded := {folded(label): label for label in labels}) == len(labels):
        # With the levels stated, "Low" can only be "low".
        spelt = {text: by_folded.get(folded(text), text) for text in values.dropna().unique()}
        values = values.map(spelt)
    # The alphabet would give high, low, medium.
    differ_by_number = len({_WHOLE_NUMBER.sub("0", label) for label in labels}) == 1
    if not (stated or differ_by_number or all(len(label) == 1 for label in labels)):
        shown = ", ".join(map(repr, labels[:_FEW_LABELS])) + ", …" * (len(labels) > _FEW_LABELS)
        raise InputError(f"column {column.name!r} has the labels {shown}; {advice}")
    return with_levels(column, values, labels, "--ordered levels").cat.as_ordered()


def _weights(file: DataFile, column: TextColumn) -> pd.Series:
    weights = file.numbers(column)
    if (is_negative := (weights < 0).to_numpy()).any():
        raise column.error(int(is_negative.argmax()), "is negative, which no weight can be")
    return weights
