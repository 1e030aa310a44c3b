"""Turns the cells of a user's column into dates, and asks where they could be read in two ways."""

import re
from collections.abc import Sequence

import pandas as pd

from kcde_cli.data.reading.cells import TextColumn, is_missing_number, is_number
from kcde_cli.errors import InputError

_TIMES = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
# Dates that are also numbers: YYYYMM, YYYYMMDD with or without a time, and 0M.YYYY.
_DIGITS = re.compile(
    r"(1[89]|20)\d\d(0[1-9]|1[0-2])((0[1-9]|[12]\d|3[01])(([01]\d|2[0-3])([0-5]\d){0,2})?)?([.,]0+)?"
    r"|0[1-9]\.(19|20)\d\d"
)
_YEAR_LAST = re.compile(r"\d{3,4}(1[89]|20)\d\d([.,]0+)?")  # as 31012019; it needs --dates
_WHOLE = re.compile(r"(\d{6,})(?:[.,]0+)?")  # pandas adds .0 in a column with a missing value
_QUARTER = re.compile(r"([12]\d{3})[-: ]?Q([1-4])", re.IGNORECASE)
_NO_DATE = re.compile(r"-?[09]+(\.0+)?|.*\b(0000|9999)\b.*")  # as 99999999 or 0000-00-00
_SPELT = re.compile(
    r"\d+([-/.])\d+\1\d|\d{4}[-/]\d\d?$|\d\d?[-/]\d{4}$"
    r"|(\d\d?[- ])?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[- ]\d",
    re.IGNORECASE,
)
_TIME_ZONE = re.compile(r":.*(Z|[-+]\d\d:?\d*)$")
_SHORTEST = len("201901")  # pandas would also take "2019", "now" and "today"
_YEARS = (1000, 2999)  # others, as in 9999-12-31, stand for no date
_DOUBTFUL_YEARS = (2050, 2068)  # what pandas makes of the years 50 to 68
_DATE_NAME = re.compile(r"(.*[ _.])?(date|day|jour|datum|fecha)([ _.].*)?", re.IGNORECASE)
# A spreadsheet counts days from here. These counts, 1982 to 2036, are not those of R, Stata or SAS.
_SERIAL_ORIGIN, _SERIALS = pd.Timestamp("1899-12-30"), (30_000, 50_000)
_FROM_NUMBERS = "column {!r} was read as dates; add --dates none if it holds numbers"


def _formats(dates: Sequence[str], signs: str) -> list[str]:
    """Each date with each of the signs in place of its hyphens, and with each kind of time."""
    return [date.replace("-", sign) + time for date in dates for sign in signs for time in _TIMES]


# A column keeps to one style. The keys of _ORDERS are the values of --dates.
_PLAIN_STYLES = {
    "ISO": ["ISO8601", "%Y%m", "%Y%m%d%H", "%Y%m%d%H%M", "%Y%m%d%H%M%S"],
    "month and year": ["%m/%Y", "%m-%Y", "%m.%Y"],
    "month names": _formats(
        ["%d-%b-%Y", "%d-%B-%Y", "%d-%b-%y", "%b-%d,-%Y", "%B-%d,-%Y", "%b-%Y", "%B-%Y"], " -"
    ),
}
_ORDERS = {
    "day-first": _formats(["%d-%m-%Y", "%d-%m-%y"], "/.-"),
    "month-first": _formats(["%m-%d-%Y", "%m-%d-%y"], "/.-"),
    "year-first": _formats(["%y-%m-%d"], "/-"),
}
# These are read only if --dates states their order. Jan-19 could also be a day without its year.
_ON_REQUEST = {
    "day-first": ["%d%m%Y"],
    "month-first": ["%m%d%Y", "%b-%y", "%b %y"],
    "year-first": _formats(["%y-%m-%d"], "."),
}


def holds_dates(column: TextColumn, missing: Sequence[str], order: str | None = None) -> bool:
    """Whether most of a column's values look like dates. `order` is the value of --dates."""

    def is_date(cell: str) -> bool:
        in_digits = _DIGITS.fullmatch(cell) or (order and _YEAR_LAST.fullmatch(cell))
        return bool(
            in_digits or _QUARTER.fullmatch(cell) or (_SPELT.match(cell) and not is_number(cell))
        )

    cells = column.sample(missing)
    return 2 * sum(map(is_date, cells)) > len(cells)


def read_dates(
    column: TextColumn, order: str | None, missing: Sequence[str]
) -> tuple[pd.Series, list[str]]:
    """Dates by line, NaT where one is missing; and notes. `order` is the value of --dates."""
    cells = pd.Series(list(map(_restored, column.cells)), dtype=object)
    cells = cells[[cell not in missing and not is_missing_number(cell) for cell in column.cells]]
    styles = _PLAIN_STYLES | ({order: _ORDERS[order] + _ON_REQUEST[order]} if order else _ORDERS)
    readings = {style: _parsed(cells, formats) for style, formats in styles.items()}
    whole = {style: dates for style, dates in readings.items() if dates.notna().all()}
    if not whole:
        raise _refusal(column, cells, max(dates.isna().idxmax() for dates in readings.values()))

    dates = next(iter(whole.values()))
    for other in whole.values():
        if (differs := dates != other).any():
            row = differs.idxmax()
            choices = [f"{whole[style][row]:%Y-%m-%d} (--dates {style})" for style in whole]
            raise column.error(row, f"could be {' or '.join(choices)}. Add the option that fits")
    for row, year in dates.dt.year[dates.dt.year.between(*_DOUBTFUL_YEARS)][:1].items():
        if str(year) not in cells[row]:
            raise column.error(row, f"could be in {year - 100} or {year}. Write the years in full")
    by_line = dates.reindex(range(len(column.cells))).set_axis(column.lines).rename(column.name)
    return by_line, _notes(column, missing)


def serials_as_dates(numbers: pd.Series) -> tuple[pd.Series, list[str]]:
    """Dates if these numbers are a spreadsheet's dates without their format, and notes."""
    if not (_DATE_NAME.fullmatch(str(numbers.name)) and numbers.dropna().between(*_SERIALS).all()):
        return numbers, []
    dates = _SERIAL_ORIGIN + pd.to_timedelta(numbers, "D").dt.round("s")
    return dates.astype("datetime64[us]"), [_FROM_NUMBERS.format(numbers.name)]


def _restored(cell: str) -> str:
    """A date in digits as it was before a program took it for a number: 5012019.0 is 05012019.

    A quarter becomes its first month.
    """
    if quarter := _QUARTER.fullmatch(cell):
        return f"{quarter[1]}-{3 * int(quarter[2]) - 2:02}"
    found = _WHOLE.fullmatch(cell)
    return "0" * (len(found[1]) % 2) + found[1] if found else cell


def _refusal(column: TextColumn, cells: pd.Series, row: int) -> InputError:
    """The error for the first cell that is no date, with the option that would read the column."""
    for order, formats in _ON_REQUEST.items():
        if (dates := _parsed(cells, formats)).notna().all():
            return column.error(row, f"may be {dates[row]:%Y-%m-%d}. If so, add --dates {order}")
    cell, problem = column.cells[row], "is not a date like 2019-01-31, or like those above it"
    if _NO_DATE.fullmatch(cell):
        return column.error(row, f"{problem}. If it means no value, name it with --missing")
    digits = is_number(cell) and is_number(cells.iloc[0])
    hint = " If the column holds plain numbers, add --dates none." if digits else ""
    return column.unreadable(row, problem, hint)


def _parsed(cells: pd.Series, formats: list[str]) -> pd.Series:
    """The dates in these formats. From the first cell that has none of them, some are NaT."""

    def parse(texts: pd.Series, form: str) -> pd.Series:
        found = pd.to_datetime(texts, format=form, errors="coerce", utc=True).dt.tz_localize(None)
        is_date = found.dt.year.between(*_YEARS) & (texts.map(len) >= _SHORTEST)
        if re.fullmatch("(%.)+", form):  # with no signs, only their width tells the fields apart
            is_date &= texts.map(len) == len(_SERIAL_ORIGIN.strftime(form))
        return found[is_date].astype("datetime64[us]")

    dates = pd.Series(pd.NaT, cells.index, "datetime64[us]")
    while len(left := cells[dates.isna()]):
        form = next((form for form in formats if len(parse(left[:1], form))), None)
        if form is None:
            break
        dates = dates.fillna(parse(left, form))
        formats = [other for other in formats if other != form]
    return dates


def _notes(column: TextColumn, missing: Sequence[str]) -> list[str]:
    cells = column.sample(missing)
    if is_number(cells[0]):
        return [_FROM_NUMBERS.format(column.name)]
    without_zone = [cell for cell in cells if not _TIME_ZONE.search(cell)]
    if without_zone and len(without_zone) < len(cells):
        raise column.error(column.cells.index(without_zone[0]), "has no time zone, unlike others")
    return [] if without_zone else [f"the times in column {column.name!r} were converted to UTC"]
