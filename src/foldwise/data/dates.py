"""Dates and times as people write them, with their centuries and zones."""

import datetime
from decimal import Decimal
from typing import NamedTuple

import polars as pl

from foldwise.data.table import Conventions
from foldwise.errors import FoldwiseError

_TIMES = ["", " %H:%M:%S%.f", "T%H:%M:%S%.f", " %H:%M", "T%H:%M", " %I:%M %p", " %I:%M:%S %p"]
_ZONED = [f"%Y-%m-%d{gap}%H:%M{seconds}%#z" for seconds in (":%S%.f", "") for gap in "T "]
_PLAIN = ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d %B %Y", "%d-%B-%Y", "%B %d, %Y", "%B %d %Y"]
_YEAR = r"((?:1[89]|2[01])\d\d)"
_MONTH = r"((?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]{0,6})"
# Months and compact dates, and how to spell each as one of the forms above.
_SHORT = {
    rf"^{_YEAR}[-/M](\d\d)$": "${1}-${2}-01",
    rf"^(\d\d?)[-/]{_YEAR}$": "${2}-${1}-01",
    rf"^{_MONTH}[-/ ]{_YEAR}$": "01 ${1} ${2}",
    rf"^{_YEAR}[-/ ]{_MONTH}$": "01 ${2} ${1}",
    rf"^{_MONTH}-(\d\d)$": "01-${1}-${2}",
    rf"^{_YEAR}(\d\d)(\d\d)$": "${1}-${2}-${3}",
    rf"^{_YEAR}(\d\d)(\d\d)[T ]?(\d\d):?(\d\d):?(\d\d)(\.\d+)?(Z|[-+][\d:]+)?$": (
        "${1}-${2}-${3}T${4}:${5}:${6}${7}${8}"
    ),
}
SHORT_SHAPE = "|".join(_SHORT)
FULL_SHAPE = (
    r"^(\d{1,4}[-/. ](\d{1,2}|[A-Za-z]{3,9})[-/. ]\d{2,4}"
    r"|\d{4}[-/.]\d\d?[-/.]\d|[A-Za-z]{3,9} \d\d?,? \d{4})"
)
STARTS_WITH_MONTH = rf"{_MONTH}[-/ ]\d\d?"
_DAY_AND_MONTH = r"^\d\d?[-/.]\d\d?[-/.]"
_COMPACT_RANGES = (1900_01_01, 2099_12_31), (1900_01_01_000000, 2099_12_31_235959)
# One zone for each of the common patterns of summer time.
_CLOCKS = (
    *("Atlantic/Azores", "Europe/London", "Europe/Berlin", "Europe/Athens", "Europe/Moscow"),
    *("America/St_Johns", "America/Halifax", "America/New_York", "America/Chicago"),
    *("America/Denver", "America/Los_Angeles", "America/Anchorage", "America/Mexico_City"),
    *("America/Santiago", "America/Sao_Paulo", "Africa/Cairo", "Asia/Jerusalem", "Asia/Tehran"),
    *("Australia/Adelaide", "Australia/Sydney", "Pacific/Auckland"),
)
_MICROSECONDS = pl.Datetime("us")


class Dates(NamedTuple):
    """A column read as dates. What is not one is null."""

    values: pl.Series
    first_year: int | None = None  # if any year had two digits
    offsets: tuple[int, ...] = ()
    all_years_short: bool = False
    clock: str | None = None


def is_dated(series: pl.Series) -> bool:
    return isinstance(series.dtype, pl.Date | pl.Datetime)


def has_day_and_month(text: pl.Series) -> bool:
    """Whether the order of day and month can matter."""
    return bool(text.str.contains(_DAY_AND_MONTH).any())


def _formats(day_first: bool) -> list[str]:
    order = "%d{0}%m{0}" if day_first else "%m{0}%d{0}"
    ordered = [order.format(mark) + year for mark in "/.-" for year in ("%y", "%Y")]
    days = [_PLAIN[0], *ordered, "%d-%b-%y", "%d %b %y", *_PLAIN[1:]]
    return [day + time for time in _TIMES for day in days] + _ZONED


def _in_format(text: pl.Series, form: str) -> pl.Series:
    read = text.str.to_datetime(form, time_unit="us", strict=False).dt.replace_time_zone(None)
    return pl.select(pl.when(read.dt.year() >= 1000).then(read)).to_series()


def _spelled_out(text: pl.Series) -> pl.Series:
    if text.str.contains(SHORT_SHAPE).any():
        for pattern, full in _SHORT.items():
            text = text.str.replace(pattern, full)
    return text


def as_dates(text: pl.Series, day_first: bool, known: Conventions) -> Dates:
    """Read each value in the format that fits it. Times with offsets come back in UTC."""
    written = text.drop_nulls().unique(maintain_order=True)
    left = pl.DataFrame({"written": written, "full": _spelled_out(written)})
    formats = _formats(day_first)
    # Nearly every column has one format, and trying the others on all its rows is dear.
    usual = next((f for f in formats if _in_format(left["full"].head(1), f).count()), formats[0])
    parts = []
    for form in dict.fromkeys([usual, *formats]):
        read = _in_format(left["full"], form)
        fits = read.is_not_null()
        if form == usual or fits.any():
            marked = left.with_columns(date=read, short="%y" in form, zoned=form in _ZONED)
            parts.append(marked.filter(fits))
            left = left.filter(~fits)
        if left.is_empty():
            break
    found = pl.concat(parts)
    dates, first_year = _with_centuries(found["date"], found["short"], known.first_year)
    minutes = _offsets(found["full"].filter(found["zoned"]))
    offsets = tuple(minutes.unique().sort())
    clock = _clock(dates.filter(found["zoned"]), minutes) if len(offsets) > 1 else None
    if offsets and not found["zoned"].all():
        zoned = known if known.zone or known.offsets else Conventions(offsets=offsets)
        dates = dates.zip_with(found["zoned"], in_utc(dates.alias(text.name), zoned))
    values = text.replace_strict(found["written"], dates, default=None).cast(_MICROSECONDS)
    if offsets:
        values = values.dt.replace_time_zone("UTC")
    elif (dates.dt.truncate("1d") == dates).all():
        values = values.dt.date()
    return Dates(values, first_year, offsets, bool(found["short"].all()), clock)


def _offsets(text: pl.Series) -> pl.Series:
    """Each time's minutes east of UTC."""
    written, minutes = text.str.extract(r"([-+]\d\d(?::?\d\d)?)$").fill_null("+00"), {}
    for offset in written.unique():
        digits = offset[1:].replace(":", "").ljust(4, "0")
        size = 60 * int(digits[:2]) + int(digits[2:])
        minutes[offset] = -size if offset[0] == "-" else size
    return written.replace_strict(minutes, return_dtype=pl.Int64)


def _clock(instants: pl.Series, minutes: pl.Series) -> str | None:
    """A zone that had these offsets at these instants, if one with summer time did."""

    def fits(zone: str, count: int) -> bool:
        local = instants.head(count).dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
        own = (local.dt.base_utc_offset() + local.dt.dst_offset()).dt.total_minutes()
        return bool((own == minutes.head(count)).all())

    return next((zone for zone in _CLOCKS if fits(zone, 1) and fits(zone, len(instants))), None)


def _with_centuries(
    dates: pl.Series, short: pl.Series, first_year: int | None
) -> tuple[pl.Series, int | None]:
    if not short.any():
        return dates, None
    years = dates.dt.year()
    if first_year is None:
        first_year = _likeliest_century(sorted(set((years.filter(short) % 100).to_list())))
    shift = (first_year + (years - first_year) % 100 - years) * short
    return dates.dt.offset_by(shift.cast(pl.String) + "y"), first_year


def this_year() -> int:
    return datetime.date.today().year


def _likeliest_century(years: list[int]) -> int:
    """The century in which these two-digit years span the least, and end nearest today."""
    today = this_year()
    spans = []
    for last, first in zip(years, [*years[1:], years[0]], strict=True):
        end = last + 100 * round((today - last) / 100)
        spans.append(((last - first) % 100, abs(end - today), end))
    span, _, end = min(spans)
    return century_around(end - span, end)


def century_around(first: int, last: int) -> int:
    """The first of the hundred years that have these in their middle."""
    return (first + last) // 2 - 49


def are_seasons(text: pl.Series) -> bool:
    """Whether values such as 2010-11 and 2011-12 are spans of two years, and not months."""
    values = text.drop_nulls()
    if not values.str.contains(r"^\d{4}[-/]\d\d$").all() or values.n_unique() < 2:
        return False
    following = (values.str.head(4).cast(pl.Int32) + 1) % 100
    return bool((following == values.str.tail(2).cast(pl.Int32)).all())


def from_whole_numbers(series: pl.Series) -> pl.Series:
    """Numbers such as 20240131 as dates, if every one is a date. Otherwise they are unchanged."""
    first = series[0] if len(series) else None
    first = series.max() if first is None else first
    if not isinstance(first, int | float | Decimal):
        return series
    if not any(low <= first <= high for low, high in _COMPACT_RANGES):
        return series
    whole = series.cast(pl.Int64, strict=False)
    if not whole.eq_missing(series).all():
        return series
    text = whole.cast(pl.String)
    for part in (text.drop_nulls().head(20), text):
        dates = as_dates(part, True, Conventions()).values
        if dates.null_count() > part.null_count():
            return series
    return dates


def in_utc(dates: pl.Series, conventions: Conventions) -> pl.Series:
    """Dates with no zone of their own are in the zone that the column is known to have."""
    zoned = conventions.zone or conventions.offsets
    if not zoned or getattr(dates.dtype, "time_zone", None) or not dates.count():
        return dates
    dates = dates.cast(_MICROSECONDS)
    if conventions.zone:
        hour = datetime.timedelta(hours=1)
        local, before = (
            times.dt.replace_time_zone(conventions.zone, ambiguous="earliest", non_existent="null")
            for times in (dates, dates - hour)
        )
        # A time that the clocks skipped is read as if they had not yet gone forward.
        return local.fill_null(before + hour).dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    if len(conventions.offsets) > 1:
        raise FoldwiseError(
            f'Column "{dates.name}" has times with no zone, and its other times, here or in '
            "training, have several offsets from UTC. Give each its offset, as in "
            "2024-01-31T09:00+01:00."
        )
    return dates - datetime.timedelta(minutes=conventions.offsets[0])
