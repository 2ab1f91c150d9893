"""Type a table's cells: by what they show, and for new rows by what training showed."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import polars as pl

from foldwise.data import dates, text
from foldwise.data.frames import match_column, without_nan
from foldwise.data.missing import Markers, without
from foldwise.data.table import UNKNOWN, Conventions, Learned
from foldwise.data.text import Readings
from foldwise.errors import FoldwiseError


@dataclass(frozen=True)
class Rules:
    """What is known of a table before its cells are read.

    Attributes:
        given: The decimal mark and the order of dates, if the user gave them.
        suggested: The decimal mark that this kind of source has, when nothing else settles it.
        separator: That of a text file.
        in_file: Whether `NA` and its kin are blank among words. A frame has blanks of its own.
        markers: The values that the user named as blank.
        as_text: Says, given a column's name, whether to leave it as text.
        target: The column whose values may be class labels.
        learned: For new rows: how training read each column. Other columns are left untouched.
        lenient: Whether a column that cannot be typed stays text, and is listed in `refusals`.
    """

    given: Conventions = UNKNOWN
    suggested: str | None = "."
    separator: str | None = None
    in_file: bool = False
    markers: Markers = field(default_factory=Markers)
    as_text: Callable[[str], bool] | None = None
    target: str | None = None
    learned: Learned | None = None
    lenient: bool = False


class TypedColumn(NamedTuple):
    """`cells` keeps what typing guessed at or dropped, so that a model can read it its own way."""

    values: pl.Series
    cells: pl.Series
    conventions: Conventions


@dataclass(frozen=True)
class Typed:
    """A typed table. `settled` is what it showed that holds for any further rows of its source."""

    columns: dict[str, TypedColumn]
    settled: Conventions
    refusals: dict[str, str] = field(default_factory=dict)

    @property
    def frame(self) -> pl.DataFrame:
        return pl.DataFrame([column.values for column in self.columns.values()])


def type_table(frame: pl.DataFrame, rules: Rules) -> Typed:
    """Read as numbers, dates or truth values each column that is wholly those."""
    target = None if rules.target is None else match_column(rules.target, frame.columns)
    cells: dict[str, pl.Series] = {}
    known: dict[str, Conventions] = {}
    readings: dict[str, Readings] = {}
    for series in frame.get_columns():
        name = series.name
        markers = rules.markers[name]
        learned = rules.learned(name) if rules.learned else UNKNOWN
        cells[name] = without(series, markers)
        if learned is None:
            continue
        known[name] = learned if markers is None else replace(learned, missing=markers)
        if rules.learned:
            cells[name] = _as_new_cells(cells[name], known[name])
        if cells[name].dtype == pl.String and not (rules.as_text and rules.as_text(name)):
            readings[name] = text.readings_of(cells[name], known[name], codes=not rules.learned)
    pointed = rules.in_file and any(dtype.is_float() for dtype in frame.dtypes)
    source = _Source(rules, readings, known, pointed)
    columns = {name: TypedColumn(series, series, UNKNOWN) for name, series in cells.items()}
    refusals = {}
    for name in known:
        try:
            columns[name] = source.typed(cells[name], name == target)
        except FoldwiseError as error:
            if not rules.lenient:
                raise
            refusals[name] = str(error)
    return Typed(columns, source.settled, refusals)


def _as_new_cells(series: pl.Series, known: Conventions) -> pl.Series:
    declared = isinstance(series.dtype, pl.Categorical | pl.Enum)
    return without(series.cast(pl.String) if declared else series, known.missing)


def _only[T](values: Iterable[T | None]) -> T | None:
    distinct = set(values) - {None}
    return distinct.pop() if len(distinct) == 1 else None


def _first[T](*values: T | None) -> T | None:
    return next((value for value in values if value is not None), None)


class _Source:
    """Settles a column that has two readings, by the rest of what is known of its table."""

    def __init__(
        self,
        rules: Rules,
        readings: dict[str, Readings],
        known: dict[str, Conventions],
        pointed: bool,
    ) -> None:
        self.rules = rules
        self.readings = readings
        self.known = known
        shown = {name: column.shown for name, column in readings.items()}
        decimal = _only([*(c.decimal for c in shown.values()), "." if pointed else None])
        day_first = _only(c.day_first for c in shown.values())
        self.shown = Conventions(decimal, day_first)
        # A column that is written as it was in training says nothing new about the others.
        new_mark = any(c.decimal not in (None, known[n].decimal) for n, c in shown.items())
        new_order = any(c.day_first not in (None, known[n].day_first) for n, c in shown.items())
        self.settled = Conventions(
            _first(rules.given.decimal, decimal if new_mark else None),
            _first(rules.given.day_first, day_first if new_order else None),
        )
        self._usual: dict[Conventions, Conventions] = {}

    def typed(self, cells: pl.Series, is_target: bool) -> TypedColumn:
        readings, known = self.readings.get(cells.name), self.known[cells.name]
        if readings and readings.numbers:
            column = self._numbers(cells, readings, known, is_target)
        elif readings and readings.dates:
            column = self._dates(cells, readings, known, is_target)
        elif cells.dtype == pl.String:
            return TypedColumn(self._words(cells, known, is_target), cells, self.usual(known))
        else:
            column = TypedColumn(without_nan(cells), cells, self.usual(known))
        wanted = known.dated if self.rules.learned else not is_target
        if not wanted or not column.values.dtype.is_numeric():
            return column
        if self.rules.as_text and self.rules.as_text(cells.name):
            return column
        return column._replace(values=dates.from_whole_numbers(column.values))

    def usual(self, known: Conventions) -> Conventions:
        """The conventions of a column that shows none of its own."""
        if known not in self._usual:
            self._usual[known] = replace(
                known,
                decimal=_first(self.settled.decimal, known.decimal, self.shown.decimal),
                day_first=_first(self.settled.day_first, known.day_first, self.shown.day_first),
            )
        return self._usual[known]

    def _numbers(
        self, cells: pl.Series, readings: Readings, known: Conventions, is_target: bool
    ) -> TypedColumn:
        decimal = _first(readings.shown.decimal, self.usual(known).decimal)
        guessed = False
        if readings.doubtful_row is not None and not self.rules.given.decimal:
            guessed = decimal is None
            decimal = self._mark_in_doubt(readings, known, decimal)
        values = without(without_nan(readings.as_numbers(decimal)), known.missing)
        kept = text.blanked(cells, values.is_null()) if guessed or is_target else values
        return TypedColumn(values, kept, replace(self.usual(known), decimal=decimal))

    def _mark_in_doubt(
        self, readings: Readings, known: Conventions, decimal: str | None
    ) -> str | None:
        rules = self.rules
        if decimal is None:
            return rules.suggested
        marked = readings.text.str.contains(decimal, literal=True).any()
        if rules.in_file and rules.separator is None and not marked:
            return "."  # A workbook's own numbers have points, whatever its text cells have.
        if rules.learned or decimal == rules.suggested or not marked:
            return decimal
        # The other column may hold lists such as "1,2", or versions such as 1.2.
        return None if decimal == rules.separator or readings.looks_grouped(decimal) else decimal

    def _dates(
        self, cells: pl.Series, readings: Readings, known: Conventions, is_target: bool
    ) -> TypedColumn:
        day_first = _first(readings.shown.day_first, self.usual(known).day_first)
        read = readings.as_dates(day_first)
        values = without(read.values, known.missing)
        if not is_target and dates.has_day_and_month(readings.text):
            # The order is settled now, and some of the rows alone might not settle it again.
            named_month = "%d-%b-%y %H:%M:%S%.f"
            times = values.cast(pl.Datetime("us"))
            cells = times.dt.to_string(named_month) if read.all_years_short else values
        conventions = replace(
            self.usual(known),
            day_first=day_first,
            first_year=read.first_year,
            offsets=read.offsets,
            clock=read.clock,
        )
        return TypedColumn(values, cells, conventions)

    def _words(self, cells: pl.Series, known: Conventions, is_target: bool) -> pl.Series:
        rules, readings = self.rules, self.readings.get(cells.name)
        if rules.learned and readings and not readings.text.count():
            return readings.text
        if is_target and not rules.in_file:
            return text.blanked(cells, cells.str.strip_chars() == "")
        usual = (rules.in_file or rules.learned) and known.missing is None
        words = text.tidy(cells, text.ALWAYS_MISSING if usual else [""])
        if readings is None:
            return words
        if (
            usual
            or known.missing == ()
            or not words.head(50).str.contains("^(?i)(tru|fals)e$").any()
        ):
            return text.truth_values(words)
        truths = text.truth_values(text.tidy(words))
        return truths if truths.dtype == pl.Boolean else words
