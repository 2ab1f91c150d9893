"""Turn columns of text into numbers and dates, as people write them."""

import unicodedata
from dataclasses import dataclass

import polars as pl

from foldwise.errors import FoldwiseError

# Missing in any column of a file.
ALWAYS_MISSING = ["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "?", "<NA>", "\\N"]
# Missing among numbers or dates, in any letter case. Among words, `None` is a word.
_MISSING = (
    r"(?i)^(|\?+|n\.?/?a\.?|-?nan|nat|<na>|none|null|nil|missing|\\n|\.+|[-\u2013\u2014]+"
    r"|#(n/a|nv|div/0!|value!|ref!|num!|null!|name\?))$"
)
_CURRENCY = "[$€£¥₹]"
_SPACES = "[ \u00a0\u202f'\u2019]"
_TIMES = ["", " %H:%M", " %H:%M:%S%.f", "T%H:%M", "T%H:%M:%S%.f", " %I:%M %p", " %I:%M:%S %p"]
_ZONED = ["%Y-%m-%dT%H:%M:%S%.f%#z", "%Y-%m-%d %H:%M:%S%.f%#z"]
_PLAIN_DATES = ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d %B %Y", "%d-%B-%Y", "%B %d, %Y", "%B %d %Y"]
_DATE_SHAPE = (
    r"^(\d{1,4}[-/. ](\d{1,2}|[A-Za-z]{3,9})[-/. ]\d{2,4}"
    r"|\d{4}[-/.]\d\d?[-/.]\d|[A-Za-z]{3,9} \d\d?,? \d{4})"
)
# How a number or a date can start. Text that does not is spared the dear readings.
_COULD_BE = (
    rf"^\s*([-+(\u2212]*{_CURRENCY}?[-+\s]*([.,]?\d|(?i:inf))|[A-Za-z]{{3,9}} \d\d?,? \d{{4}})"
)


@dataclass(frozen=True)
class Conventions:
    """What is known of how a source writes numbers and dates. None means not known."""

    decimal: str | None = None
    day_first: bool | None = None


def comparable(text: str) -> str:
    """Text with what typing varies taken out: case, outer spaces, composed accents."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def tidy(column: pl.Series) -> pl.Series:
    """Strip spaces, compose accents, and blank the usual spellings of a missing value."""
    repetitive = len(column) > 20_000 and column.head(1000).n_unique() < 500
    if repetitive and _tidied(values := column.unique()).equals(values):
        return column
    return _tidied(column)


def _tidied(column: pl.Series) -> pl.Series:
    text = column.str.strip_chars().str.normalize("NFC")
    return text.set(text.is_in(ALWAYS_MISSING).fill_null(False), None)


def _present(column: pl.Series) -> pl.Series:
    text = column.str.strip_chars()
    return text.set(text.str.contains(_MISSING).fill_null(False), None)


def _as_numbers(text: pl.Series, decimal: str) -> pl.Series:
    """Read numbers with this decimal mark. What is not one becomes null."""
    mark, group = (r"\.", ",") if decimal == "." else (",", r"\.")
    bare = (
        text.str.replace("\u2212", "-", literal=True)
        .str.replace(r"^\((.*)\)$", "-${1}")
        .str.replace(rf"^([-+]?){_CURRENCY}\s*", "${1}")
        .str.replace(rf"\s*({_CURRENCY}|%)$", "")
    )
    whole = (
        rf"(\d*|[1-9]\d{{0,2}}(({group}|{_SPACES})\d{{3}})+|[1-9]\d?({group}\d\d)+{group}\d{{3}})"
    )
    valid = bare.str.contains(rf"(?i)^[-+]?({whole}({mark}\d*)?(e[-+]?\d+)?|inf|infinity)$")
    digits = bare.str.replace_all(f"{group}|{_SPACES}", "").str.replace(",", ".", literal=True)
    digits = digits.set(~valid.fill_null(True), None)
    percent = text.str.ends_with("%").fill_null(False)
    if not percent.any():
        integers = digits.cast(pl.Int64, strict=False)
        if integers.null_count() == digits.null_count():
            return integers
    numbers = digits.cast(pl.Float64, strict=False)
    return numbers.zip_with(~percent, numbers / 100)


def _complete(parsed: pl.Series, text: pl.Series) -> bool:
    return parsed.null_count() == text.null_count()


def _number_readings(text: pl.Series) -> dict[str, pl.Series]:
    first = text.drop_nulls().head(20)
    marks = [mark for mark in ".," if _complete(_as_numbers(first, mark), first)]
    readings = {mark: _as_numbers(text, mark) for mark in marks}
    return {mark: read for mark, read in readings.items() if _complete(read, text)}


def _day_month_formats(day_first: bool) -> list[str]:
    order = "%d{0}%m{0}" if day_first else "%m{0}%d{0}"
    return [order.format(mark) + year for mark in "/.-" for year in ("%y", "%Y")]


def _as_dates(text: pl.Series, day_first: bool) -> pl.Series:
    """Read dates, each in the first format that fits it. What is not one becomes null."""
    days = [*_day_month_formats(day_first), "%d-%b-%y", *_PLAIN_DATES]
    left = text.drop_nulls().unique()
    keys, dates = [], []
    for form in [day + time for time in _TIMES for day in days] + _ZONED:
        read = left.str.to_datetime(form, time_unit="us", strict=False).dt.replace_time_zone(None)
        fits = (read.dt.year() >= 1000).fill_null(False)
        keys.append(left.filter(fits))
        dates.append(read.filter(fits))
        left = left.filter(~fits)
        if left.is_empty():
            break
    read = text.replace_strict(pl.concat(keys), pl.concat(dates), default=None)
    read = read.cast(pl.Datetime("us"))
    return read.dt.date() if (read.dt.truncate("1d") == read).all() else read


def _date_readings(text: pl.Series) -> dict[bool, pl.Series]:
    if not text.drop_nulls().head(20).str.contains(_DATE_SHAPE).all():
        return {}
    readings = {day_first: _as_dates(text, day_first) for day_first in (True, False)}
    return {order: read for order, read in readings.items() if _complete(read, text)}


def evidence(columns: list[pl.Series]) -> Conventions:
    """The conventions shown by those columns that can be read in only one way."""
    marks: set[str] = set()
    orders: set[bool] = set()
    for column in columns:
        text = _present(column.head(2000))
        if len(numbers := _number_readings(text)) == 1:
            marks.update(numbers)
        elif len(dates := _date_readings(text)) == 1:
            orders.update(dates)
    return Conventions(
        marks.pop() if len(marks) == 1 else None, orders.pop() if len(orders) == 1 else None
    )


def may_be_typed(column: pl.Series) -> bool:
    """Whether its first values could all be numbers, dates or missing."""
    first = column.head(500).drop_nulls().head(50).str.strip_chars()
    return bool((first.str.contains(_COULD_BE) | first.str.contains(_MISSING)).all())


def parse(column: pl.Series, conventions: Conventions) -> pl.Series:
    """The column as numbers or dates if all of it is; otherwise unchanged."""
    if not may_be_typed(column):
        return column
    text = _present(column)
    if text.null_count() == len(text):
        return column
    if numbers := _number_readings(text):
        problem = (
            'has a decimal mark or a thousands mark. Say which with decimal="." or "," (--decimal)'
        )
        return _settle(text, numbers, conventions.decimal, problem)
    if dates := _date_readings(text):
        problem = "has the day or the month first. Say which with day_first=True or False"
        return _settle(
            text, dates, conventions.day_first, f"{problem} (--day-first, --month-first)"
        )
    return column


def _settle(
    text: pl.Series,
    readings: dict[str, pl.Series] | dict[bool, pl.Series],
    known: object,
    problem: str,
) -> pl.Series:
    for convention, read in readings.items():
        if convention == known:
            return read
    first, *others = readings.values()
    if others and len(differ := first.ne_missing(others[0]).arg_true()):
        raise FoldwiseError(
            f'Cannot tell whether "{text[differ[0]]}" in row {differ[0] + 1} of column '
            f'"{text.name}" {problem}; in Python these are options of fw.read.'
        )
    return first


def odd_one_out(column: pl.Series) -> tuple[str, int] | None:
    """If text is mostly numbers or dates: which of the two, and the first row that is not."""
    if not (likely := column.str.contains(_COULD_BE).sum()):
        return None
    text = _present(column)
    present = len(text) - text.null_count()
    if likely * 2 <= present:
        return None
    readings = [("numbers", _as_numbers(text, mark)) for mark in ".,"]
    if text.str.contains(_DATE_SHAPE).sum() * 2 > present:
        readings += [("dates", _as_dates(text, day_first)) for day_first in (True, False)]
    kind, read = min(readings, key=lambda reading: reading[1].null_count())
    odd = (read.is_null() & text.is_not_null()).arg_true()
    return (kind, int(odd[0])) if 0 < 2 * len(odd) < present else None
