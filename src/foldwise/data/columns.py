"""Decide what kind of predictor a column is, and code its values as floats."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np
import polars as pl

from foldwise.arrays import Array
from foldwise.data import missing as markers
from foldwise.data.dates import in_utc, is_dated
from foldwise.data.table import UNKNOWN, Column, Conventions
from foldwise.data.text import ALWAYS_MISSING, is_digit_code, odd_one_out, parse, tidy
from foldwise.errors import FoldwiseError
from foldwise.io.grid import comparable

_FEW_ROWS = 500
_MICROSECONDS_A_DAY = 86_400e6
_PLAIN = pl.Float64, pl.Float32, pl.Int64, pl.Int32, pl.Int16, pl.Int8, pl.UInt8


def is_text(series: pl.Series) -> bool:
    return isinstance(series.dtype, pl.String | pl.Categorical | pl.Enum)


def interpret(series: pl.Series, way_out: str = "") -> pl.Series:
    """Text that is all numbers or dates becomes those. Text that only nearly is, is refused.

    Codes, such as 00412, stay text.
    """
    if series.dtype != pl.String:
        return series
    parsed = parse(series, Conventions(decimal="."))
    if parsed.dtype == pl.String:
        refuse_odd_cell(parsed, way_out)
    return parsed


def refuse_odd_cell(series: pl.Series, way_out: str = "", known: Conventions = UNKNOWN) -> None:
    if odd := odd_one_out(series, known):
        kind, row = odd
        raise FoldwiseError(
            f'Column "{series.name}" holds {kind}, but row {row + 1} is "{series[row]}". '
            f"Correct or blank that cell{way_out}."
        )


def describe(series: pl.Series, categorical: bool) -> Column:
    """The kind of predictor that a column is, with its levels."""
    if categorical or is_text(series):
        return Column(series.name, "category", tuple(level_names(distinct(series))))
    return Column(series.name, "date" if is_dated(series) else "number")


def distinct(series: pl.Series) -> pl.Series:
    """The values that occur: in their declared order if they have one, and otherwise sorted."""
    if series.dtype.is_integer() and len(series) > 1000 and (series.min(), series.max()) == (0, 1):
        return pl.Series(series.name, [0, 1], series.dtype)  # The common case needs no hashing.
    values = series.drop_nulls().unique()
    return (values.cast(pl.String) if isinstance(values.dtype, pl.Categorical) else values).sort()


def level_names(values: pl.Series) -> list[str]:
    """Levels as text. 3 and 3.0 are one level."""
    if values.dtype == pl.String:
        return values.to_list()
    return [
        str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)
        for value in values.to_list()
    ]


def twins(names: Iterable[str]) -> tuple[str, str] | None:
    """The first two names that differ only as typing varies: in case, spacing or a full stop."""
    seen: dict[str, str] = {}
    for name in names:
        if (twin := seen.setdefault(comparable(name).rstrip("."), name)) != name:
            return twin, name
    return None


def _loosely(level: str) -> str | float:
    try:
        return float(level) + 0.0 if len(level) < 16 else comparable(level)
    except ValueError:
        return comparable(level)


# Both are kept, so that one new row does not cost as much as all of a column's levels.
@lru_cache(maxsize=32)
def _places(levels: tuple[str, ...]) -> dict[str, int]:
    return {level: place for place, level in enumerate(levels)}


@lru_cache(maxsize=32)
def _loose_places(levels: tuple[str, ...]) -> dict[str | float, int]:
    forms = list(map(_loosely, levels))
    alike = Counter(forms)
    return {form: place for place, form in enumerate(forms) if alike[form] == 1}


def level_places(
    names: list[str], levels: tuple[str, ...], missing: tuple[str, ...] | None = None
) -> list[float]:
    """Each name's place in `levels`: NaN if it means missing, and `len(levels)` if it is new.

    `Yes ` is taken for `yes`, and `7` for `007`, unless more than one level is as close. `NA` is
    missing unless it is a level, or the user named the values that are.
    """
    exact = _places(levels)
    if exact.keys() >= set(names):
        return [exact[name] for name in names]
    loose = _loose_places(levels)
    markers = set(ALWAYS_MISSING if missing is None else ("", *missing))

    def place(name: str, tidied: str) -> float:
        if name in exact or tidied in exact:
            return exact[name if name in exact else tidied]
        if tidied in markers:
            return np.nan
        return loose.get(_loosely(tidied), len(levels)) if loose else len(levels)

    return list(map(place, names, tidy(pl.Series(names, dtype=pl.String), ()), strict=True))


def level_codes(
    series: pl.Series, levels: tuple[str, ...], missing: tuple[str, ...] | None = None
) -> Array:
    """Each value's place in `levels`, as `level_places` gives it."""
    if len(series) <= _FEW_ROWS and is_text(series):
        # Each call of polars costs as much as hundreds of cells do in Python.
        cells = series.to_list()
        names = [name for name in dict.fromkeys(cells) if name is not None]
        known = dict(zip(names, level_places(names, levels, missing), strict=True))
        return np.array([known.get(cell, np.nan) for cell in cells], np.float64)
    values = distinct(series)
    places = level_places(level_names(values), levels, missing)
    if not places:
        return np.full(len(series), np.nan)
    if is_text(series):
        found = series.cast(pl.String).cast(pl.Enum(values.cast(pl.String))).to_physical()
        return np.array([*places, np.nan])[found.cast(pl.Int64).fill_null(len(places)).to_numpy()]
    codes = pl.Series(places, dtype=pl.Float64)
    return series.replace_strict(values, codes, default=None, return_dtype=pl.Float64).to_numpy()


def numbers(series: pl.Series) -> Array:
    """A column of numbers, truth values, dates or durations as floats. Dates count days."""
    if series.null_count() == len(series):
        return np.full(len(series), np.nan)
    if is_dated(series):
        series = series.dt.epoch("us") / _MICROSECONDS_A_DAY
    elif isinstance(series.dtype, pl.Duration):
        series = series.dt.total_microseconds() / _MICROSECONDS_A_DAY
    elif series.dtype == pl.String and is_digit_code(series):
        series = tidy(series).cast(pl.Float64, strict=False)
    elif is_text(series):
        row = int(series.is_not_null().arg_true()[0])
        raise FoldwiseError(
            f'Column "{series.name}" should hold numbers or dates, but row {row + 1} is '
            f'"{series[row]}". Correct or blank such cells.'
        )
    elif not (series.dtype.is_numeric() or isinstance(series.dtype, pl.Boolean | pl.Time)):
        raise FoldwiseError(
            f'Column "{series.name}" holds values of type {series.dtype}. Convert it to numbers or '
            "text, or drop it."
        )
    values = series.cast(pl.Float64).to_numpy()
    refuse_infinity(values[:, None], [series.name])
    return values


def refuse_infinity(matrix: Array, names: list[str]) -> None:
    if (infinite := np.isinf(matrix)).any():
        row, j = np.argwhere(infinite)[0]
        raise FoldwiseError(
            f'Column "{names[j]}" has the value {matrix[row, j]} in row {row + 1}. '
            "Replace it with a finite number, or blank it."
        )


def encode(series: pl.Series, column: Column) -> Array:
    """A typed column's values, coded as the predictor `column` is."""
    conventions = column.conventions
    if column.kind == "category":
        return level_codes(series, column.levels, conventions.missing)
    if is_text(series):
        refuse_odd_cell(series.cast(pl.String), known=conventions)
    dated = is_dated(series)
    if (
        dated != (column.kind == "date")
        and not is_text(series)
        and series.null_count() < len(series)
    ):
        raise FoldwiseError(
            f'Column "{series.name}" held {column.kind}s in training, but here it holds values '
            f'like "{series.drop_nulls()[0]}". Give it {column.kind}s.'
        )
    return numbers(in_utc(series, conventions) if dated else series)


def is_plain(series: pl.Series) -> bool:
    return isinstance(series.dtype, _PLAIN)


def encode_all(series: Sequence[pl.Series], columns: Sequence[Column], rows: int) -> Array:
    """A matrix of the predictors. Plain numbers, which a wide table is made of, go straight in."""
    pairs = zip(series, columns, strict=True)
    matrix = _stack(
        [s.to_numpy() if c.kind == "number" and is_plain(s) else encode(s, c) for s, c in pairs],
        rows,
    )
    matrix = without_codes(matrix, columns, copy=False)
    refuse_infinity(matrix, [column.name for column in columns])
    return matrix


def without_codes(matrix: Array, columns: Sequence[Column], copy: bool = True) -> Array:
    """The matrix with a blank for each number that means one in its column."""
    for j, column in enumerate(columns):
        if column.kind == "number" and (column.codes or column.conventions.missing):
            codes = [*column.codes, *markers.as_numbers(column.conventions.missing)]
            if (coded := np.isin(matrix[:, j], codes)).any():
                matrix, copy = matrix.copy() if copy else matrix, False
                matrix[coded, j] = np.nan
    return matrix


def decode(values: Array, column: Column) -> pl.Series:
    """The inverse of `encode`. A level that training lacked comes back as missing."""
    series = pl.Series(column.name, values, nan_to_null=True)
    if column.kind == "category":
        return pl.Series(column.name, [*column.levels, None], pl.String).gather(
            series.cast(pl.Int64)
        )
    if column.kind == "date":
        zone = column.conventions.zone or ("UTC" if column.conventions.offsets else None)
        return (series * _MICROSECONDS_A_DAY).round().cast(pl.Int64).cast(pl.Datetime("us", zone))
    return series


def _stack(columns: list[Array], rows: int) -> Array:
    """Columns side by side, row-major. Copying in blocks keeps the writes in the cache."""
    matrix = np.empty((rows, len(columns)))
    step = max(2048, (1 << 17) // max(len(columns), 1))
    for start in range(0, rows if columns else 0, step):
        matrix[start : start + step] = np.array(
            [column[start : start + step] for column in columns]
        ).T
    return matrix
