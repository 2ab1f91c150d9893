"""A user's table, opened for training: typed, with a record of how each column was read."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from foldwise.data import columns, dates, text
from foldwise.data.cells import Rules, Typed, TypedColumn, type_table
from foldwise.data.frames import match_column, to_frame
from foldwise.data.missing import Markers, Missing, without
from foldwise.data.reading import Options, read_and_describe, typing_of
from foldwise.data.table import UNKNOWN, Column, Conventions
from foldwise.data.target import FEW_VALUES, Task

# A float holds every whole number up to this, and merges some of those above it.
_EXACT = 2**53


@dataclass(frozen=True)
class Source:
    """A table's columns, by name."""

    columns: dict[str, TypedColumn]

    @cached_property
    def frame(self) -> pl.DataFrame:
        """The typed table. Codes and class labels that numbers would change are text."""
        return pl.DataFrame([column.values for column in self.columns.values()])

    @cached_property
    def cells(self) -> pl.DataFrame:
        """The table with nothing guessed, for a schema to read as it read its own rows."""
        return pl.DataFrame([column.cells for column in self.columns.values()])

    def missing_given(self, name: str) -> bool:
        return name in self.columns and self.columns[name].conventions.missing is not None

    def remembered(self, column: Column) -> Column:
        """The predictor, with how it was read."""
        conventions = self.conventions(column.name)
        if column.kind == "category":
            conventions = Conventions(missing=conventions.missing)
        return column if conventions == UNKNOWN else replace(column, conventions=conventions)

    def conventions_of(self, names: Iterable[str | None]) -> dict[str, Conventions]:
        return {name: self.conventions(name) for name in names if name and name in self.columns}

    def conventions(self, name: str) -> Conventions:
        values, _, conventions = self.columns[name]
        if not dates.is_dated(values) or not values.count():
            return conventions
        years = values.dt.year()
        first, last = years.drop_nulls().unique().sort()[[0, -1]]
        return replace(
            conventions,
            dated=True,
            first_year=conventions.first_year or dates.century_around(first, last),
            zone=None if conventions.offsets else getattr(values.dtype, "time_zone", None),
        )


def open_source(
    source: object,
    as_text: Callable[[str], bool] | None = None,
    missing: Missing | None = None,
    target: str | None = None,
    task: Task | None = None,
) -> Source:
    """Open a file or a frame. Text in either is typed by the same rules."""
    if isinstance(source, str | os.PathLike):
        options = Options(as_text=as_text, missing=missing, target=target)
        source = read_and_describe(source, options)[0]
    frame = to_frame(source)
    earlier = typing_of(frame)
    markers = Markers.of(missing, frame.columns)
    if earlier:
        markers = markers.after({n: c.conventions.missing for n, c in earlier.columns.items()})
    rules = Rules(markers=markers, as_text=as_text, target=target)
    typed = type_table(frame, rules).columns
    target = None if target is None else match_column(target, typed)
    for name, column in typed.items():
        if earlier:
            column = _continued(earlier, column)
        if name == target:
            in_file = earlier is not None and frame[name].dtype != pl.String
            column = column._replace(values=_labels(column, task, in_file))
        elif not (as_text and as_text(name)):
            column = _as_predictor(column)
        typed[name] = column
    return Source(typed)


def _continued(earlier: Typed, column: TypedColumn) -> TypedColumn:
    """A column of a frame that was read from a file keeps what that reading showed."""
    before, missing = earlier.columns[column.values.name], column.conventions.missing
    if before.values.dtype == pl.String != column.values.dtype:
        return column
    cells = before.cells
    if missing != before.conventions.missing:
        cells = text.blanked(without(cells, missing), column.values.is_null())
    return TypedColumn(column.values, cells, replace(before.conventions, missing=missing))


def _as_predictor(column: TypedColumn) -> TypedColumn:
    values, conventions = column.values, column.conventions
    if _is_long_code(values):
        return column._replace(values=values.cast(pl.String).cast(pl.Categorical))
    if values.dtype == pl.String and conventions.missing == ():
        # NA is not blank here, so a later look at the column must not take it for numbers.
        columns.refuse_odd_cell(values, ", or name it in missing=", conventions)
        if text.parse(values, Conventions(decimal=".", day_first=True)).dtype != pl.String:
            return column._replace(values=values.cast(pl.Categorical))
    return column


def _is_long_code(values: pl.Series) -> bool:
    if values.dtype not in (pl.Int64, pl.UInt64, pl.Int128):
        return False
    largest = values.max()
    if not isinstance(largest, int) or largest <= _EXACT:
        return False
    all_long = (values > _EXACT // 100).all()
    return all_long or values.cast(pl.Float64).n_unique() < values.n_unique()


def _labels(column: TypedColumn, task: Task | None, in_file: bool) -> pl.Series:
    """The target as typed, unless it holds classes whose spellings that would change."""
    values, cells, conventions = column
    if task == "regression":
        padded = values.dtype == pl.String and text.is_digit_code(values)
        return (
            pl.Series(values.name, columns.numbers(values), nan_to_null=True) if padded else values
        )
    if cells.dtype != pl.String or values.dtype in (pl.String, pl.Boolean):
        return values
    kinds = values.drop_nulls().n_unique()
    certain = task is not None or kinds <= 2
    if not certain and kinds > min(FEW_VALUES, values.count() / 2):
        return values
    written = text.blanked(text.tidy(cells) if in_file else cells, values.is_null())
    if dates.is_dated(values):
        return written if certain or written.str.contains(dates.SHORT_SHAPE).all() else values
    pairs = pl.DataFrame({"written": written, "value": values}).drop_nulls().unique()
    if pairs.height > kinds:
        return written
    mark = conventions.decimal or "."
    rewritten = any(v % 1 and cell.replace(mark, ".") != str(v) for cell, v in pairs.rows())
    if in_file:
        return written if certain and rewritten else values
    # A frame could have held numbers, so its few values that are text are meant as labels.
    return written if certain or rewritten or (values % 1 == 0).all() else values
