"""Turn a column of text into numbers or dates, as people write them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from foldwise.data import dates
from foldwise.data.dates import Dates
from foldwise.data.table import UNKNOWN, Conventions
from foldwise.errors import FoldwiseError

# Missing in any column of a file.
ALWAYS_MISSING = ["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "?", "<NA>", "\\N"]
# Missing among numbers or dates, in any letter case. Among words, `None` is a word.
_MISSING = (
    r"(?i)^(|\?+|\*+|n\.?/?a\.?|-?nan|nat|<na>|none|null|nil|missing|\\n|\.+|[-\u2013\u2014]+"
    r"|#(n/a|nv|div/0!|value!|ref!|num!|null!|name\?))$"
)
_CURRENCY = "[$€£¥₹]"
_SPACES = "[ \u00a0\u202f'\u2019]"
# As ledgers write a negative amount. A lone digit before it is rather a grade, such as 2-.
_TRAILING_MINUS = r"^(\d[\d., ]*\d)-$"
_NO_CENTS = r"(\d[.,])[-\u2013]$"  # as in the price 12,-
# How a number or a date can start. Text that does not is spared the dear readings.
_COULD_BE = rf"^\s*([-+(\u2212]*{_CURRENCY}?[-+\s]*([.,]?\d|(?i:inf))|{dates.STARTS_WITH_MONTH})"
# PC 17599, A/5 21171, a123, 85123A and 3f2a; but not "about 12", "12 kg" or 15K.
_LETTERED_CODE = (
    r"^([A-Z][A-Z./\d].*\d|[A-Z][- ]?\d|[A-Za-z]{1,4}[-_/]?\d|\d+-?[A-JLN-Za-f]$|\d+[A-Za-z]+\d)"
)
_SAMPLE = 200


def blanked(column: pl.Series, where: pl.Series) -> pl.Series:
    where = where.fill_null(False)
    return pl.select(pl.when(~where).then(column)).to_series() if where.any() else column


def tidy(column: pl.Series, markers: Sequence[str] = ALWAYS_MISSING) -> pl.Series:
    """Strip spaces, compose accents, and blank these spellings of a missing value."""
    repetitive = len(column) > 20_000 and column.head(1000).n_unique() < 500
    if repetitive and _tidied(values := column.unique(), markers).equals(values):
        return column
    return _tidied(column, markers)


def _tidied(column: pl.Series, markers: Sequence[str]) -> pl.Series:
    text = column.str.strip_chars()
    if not text.str.len_bytes().equals(text.str.len_chars()):
        text = text.str.normalize("NFC")
    return blanked(text, text.is_in(list(markers)))


def _present(column: pl.Series, known: Conventions = UNKNOWN) -> pl.Series:
    text = column.str.strip_chars()
    return blanked(text, text == "" if known.missing == () else text.str.contains(_MISSING))


def _complete(parsed: pl.Series, text: pl.Series) -> bool:
    return parsed.null_count() == text.null_count()


def _cast(digits: pl.Series) -> pl.Series:
    integers = digits.cast(pl.Int64, strict=False)
    return integers if _complete(integers, digits) else digits.cast(pl.Float64, strict=False)


def _as_numbers(text: pl.Series, decimal: str) -> pl.Series:
    """Read numbers with this decimal mark. What is not one becomes null."""
    if decimal == "." or not text.str.contains(".", literal=True).any():
        plain = _cast(text if decimal == "." else text.str.replace(",", ".", literal=True))
        if _complete(plain, text):
            return plain
    mark, group = (r"\.", ",") if decimal == "." else (",", r"\.")
    bare = (
        text.str.replace("\u2212", "-", literal=True)
        .str.replace(r"^\((.*)\)$", "-${1}")
        .str.replace(_TRAILING_MINUS, "-${1}")
        .str.replace(_NO_CENTS, "${1}00")
        .str.replace(rf"^([-+]?){_CURRENCY}\s*", "${1}")
        .str.replace(rf"\s*({_CURRENCY}|%)$", "")
    )
    whole = (
        rf"(\d*|[1-9]\d{{0,2}}(({group}|{_SPACES})\d{{3}})+|[1-9]\d?({group}\d\d)+{group}\d{{3}})"
    )
    valid = bare.str.contains(rf"(?i)^[-+]?({whole}({mark}\d*)?(e[-+]?\d+)?|inf|infinity)$")
    digits = bare.str.replace_all(f"{group}|{_SPACES}", "").str.replace(",", ".", literal=True)
    numbers = _cast(blanked(digits, ~valid))
    percent = text.str.ends_with("%").fill_null(False)
    return numbers.cast(pl.Float64).zip_with(~percent, numbers / 100) if percent.any() else numbers


def _sample(text: pl.Series) -> pl.Series:
    values = text.drop_nulls()
    return values.gather_every(len(values) // _SAMPLE + 1)


def _number_readings(text: pl.Series) -> dict[str, pl.Series]:
    sample = _sample(text)
    marks = [mark for mark in ".," if _complete(_as_numbers(sample, mark), sample)]
    readings = {mark: _as_numbers(text, mark) for mark in marks}
    return {mark: read for mark, read in readings.items() if _complete(read, text)}


def _date_readings(text: pl.Series, known: Conventions) -> dict[bool, Dates]:
    sample = _sample(text)
    if not sample.str.contains(f"{dates.FULL_SHAPE}|{dates.SHORT_SHAPE}").all():
        return {}
    if not known.dated and dates.are_seasons(text):
        return {}
    if not dates.has_day_and_month(text):
        read = dates.as_dates(text, True, known)
        return dict.fromkeys((True, False), read) if _complete(read.values, text) else {}
    readings = {}
    for day_first in (True, False):
        if len(text) <= _SAMPLE or _complete(dates.as_dates(sample, day_first, known)[0], sample):
            readings[day_first] = dates.as_dates(text, day_first, known)
    return {order: read for order, read in readings.items() if _complete(read.values, text)}


def is_digit_code(column: pl.Series) -> bool:
    """Whether it is all digits, and a number would lose some: leading zeros, or too many."""
    suspect = column.str.starts_with("0") & (column.str.len_bytes() > 1)
    suspects = column.filter(suspect | (column.str.len_bytes() > 18))
    lossy = suspects.str.starts_with("0") | suspects.cast(pl.Int64, strict=False).is_null()
    if not suspects.filter(lossy).str.contains(r"^[0-9]+$").any():
        return False
    return bool(_present(column).str.contains(r"^[0-9]+$").all())


@dataclass(frozen=True)
class Readings:
    """Every way in which all of a column can be read: by decimal mark, or by day first or not."""

    text: pl.Series
    numbers: dict[str, pl.Series] = field(default_factory=dict)
    dates: dict[bool, Dates] = field(default_factory=dict)

    @property
    def shown(self) -> Conventions:
        """What the column shows of its source, by having only one reading."""
        return Conventions(
            decimal=next(iter(self.numbers)) if len(self.numbers) == 1 else None,
            day_first=next(iter(self.dates)) if len(self.dates) == 1 else None,
        )

    @cached_property
    def doubtful_row(self) -> int | None:
        """The first row on which two readings differ."""
        values = [*self.numbers.values(), *(read.values for read in self.dates.values())]
        if len(values) < 2 or values[0] is values[1]:
            return None
        differ = values[0].ne_missing(values[1]).arg_true()
        return int(differ[0]) if len(differ) else None

    def looks_grouped(self, mark: str) -> bool:
        """Whoever writes 950 with no decimals does not write 1,250 for one and a quarter."""
        marked = self.text.str.contains(mark, literal=True)
        return not marked.all() and bool((marked & self.text.str.ends_with("0")).any())

    def as_numbers(self, decimal: str | None) -> pl.Series:
        if decimal not in self.numbers:
            self._refuse_doubt(
                'has a decimal mark or a thousands mark. Say which with decimal="." or "," '
                "(--decimal)"
            )
        return self.numbers.get(str(decimal), next(iter(self.numbers.values())))

    def as_dates(self, day_first: bool | None) -> Dates:
        if day_first is not None and day_first in self.dates:
            return self.dates[day_first]
        self._refuse_doubt(
            "has the day or the month first. Say which with day_first=True or False "
            "(--day-first, --month-first)"
        )
        return next(iter(self.dates.values()))

    def _refuse_doubt(self, problem: str) -> None:
        if (row := self.doubtful_row) is not None:
            raise FoldwiseError(
                f'Cannot tell whether "{self.text[row]}" in row {row + 1} of column '
                f'"{self.text.name}" {problem}; in Python these are options of fw.read.'
            )


def may_be_typed(column: pl.Series) -> bool:
    """Whether its first values could all be numbers, dates or missing."""
    first = column.head(500).drop_nulls().head(50).str.strip_chars()
    return bool(first.str.contains(f"{_COULD_BE}|{_MISSING}").all())


def readings_of(column: pl.Series, known: Conventions = UNKNOWN, codes: bool = True) -> Readings:
    """How a column can be read. With `codes`, digits that a number would change stay text."""
    integers = column.head(20).cast(pl.Int64, strict=False)
    if _complete(integers, column.head(20)):
        integers = column.cast(pl.Int64, strict=False)
    if len(integers) == len(column) and _complete(integers, column):
        text, numbers = column, dict.fromkeys(".,", integers)
    elif may_be_typed(column):
        text = _present(column, known)
        numbers = _number_readings(text)
    else:
        return Readings(column)
    if not text.count() or (numbers and codes and is_digit_code(text)):
        return Readings(text)
    return Readings(text, numbers) if numbers else Readings(text, dates=_date_readings(text, known))


def truth_values(column: pl.Series) -> pl.Series:
    """True and false in any letter case, if that is all that it holds; otherwise unchanged."""
    if not column.count() or str(column.drop_nulls()[0]).lower() not in ("true", "false"):
        return column
    lower = column.str.to_lowercase()
    return lower == "true" if lower.drop_nulls().is_in(["true", "false"]).all() else column


def parse(column: pl.Series, conventions: Conventions) -> pl.Series:
    """A lone column as numbers or dates if all of it is; otherwise unchanged."""
    readings = readings_of(column, conventions)
    if readings.numbers:
        return readings.as_numbers(conventions.decimal)
    return readings.as_dates(conventions.day_first).values if readings.dates else column


def odd_one_out(column: pl.Series, known: Conventions = UNKNOWN) -> tuple[str, int] | None:
    """If text is mostly numbers or dates: which of the two, and the first row that is not."""
    if not (likely := column.str.contains(_COULD_BE).sum()):
        return None
    text = _present(column, known)
    present = text.count()
    if likely * 2 <= present:
        return None
    readings = [("numbers", _as_numbers(text, mark)) for mark in ".,"]
    if text.str.contains(dates.FULL_SHAPE).sum() * 2 > present:
        readings += [("dates", dates.as_dates(text, first, known)[0]) for first in (True, False)]
    kind, read = min(readings, key=lambda reading: reading[1].null_count())
    odd = (read.is_null() & text.is_not_null()).arg_true()
    if not 0 < 2 * len(odd) < present:
        return None
    return None if kind == "numbers" and _are_codes(text, text.gather(odd)) else (kind, int(odd[0]))


def _are_codes(text: pl.Series, odd: pl.Series) -> bool:
    """Whether the cells that are not numbers show the column to be codes, and are not slips."""
    lettered = odd.filter(odd.str.contains(_LETTERED_CODE))
    if 2 * len(lettered) <= len(odd):
        return False
    kinds = lettered.n_unique()
    common = kinds >= 2 and 10 * len(lettered) >= text.count()
    return common or kinds >= 10 or bool(text.str.contains(r"^0\d+$").any())
