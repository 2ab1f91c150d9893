"""Decide what kind of predictor a column is, and code its values as floats."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl

from foldwise.arrays import Array
from foldwise.data.table import Column
from foldwise.data.text import Conventions, comparable, odd_one_out, parse
from foldwise.errors import FoldwiseError

_MICROSECONDS_A_DAY = 86_400e6
_PLAIN = pl.Float64, pl.Float32, pl.Int64, pl.Int32, pl.Int16, pl.Int8, pl.UInt8


def is_text(series: pl.Series) -> bool:
    return isinstance(series.dtype, pl.String | pl.Categorical | pl.Enum)


def interpret(series: pl.Series, way_out: str = "") -> pl.Series:
    """Text that is all numbers or dates becomes those. Text that only nearly is, is refused."""
    if series.dtype != pl.String:
        return series
    parsed = parse(series, Conventions(decimal="."))
    if parsed.dtype == pl.String and (odd := odd_one_out(parsed)):
        kind, row = odd
        raise FoldwiseError(
            f'Column "{series.name}" holds {kind}, but row {row + 1} is "{series[row]}". '
            f"Correct or blank that cell{way_out}."
        )
    return parsed


def describe(series: pl.Series, categorical: bool) -> Column:
    """The kind of predictor that a column is, with its levels."""
    if categorical or is_text(series):
        return Column(series.name, "category", tuple(level_names(distinct(series))))
    return Column(
        series.name, "date" if isinstance(series.dtype, pl.Date | pl.Datetime) else "number"
    )


def distinct(series: pl.Series) -> pl.Series:
    """The values that occur: in their declared order if they have one, and otherwise sorted."""
    if series.dtype.is_integer() and len(series) > 1000 and (series.min(), series.max()) == (0, 1):
        return pl.Series(series.name, [0, 1], series.dtype)  # The common case needs no hashing.
    values = series.drop_nulls().unique()
    return (values.cast(pl.String) if isinstance(values.dtype, pl.Categorical) else values).sort()


def level_names(values: pl.Series) -> list[str]:
    """Levels as text. 3 and 3.0 are one level."""
    return [
        str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)
        for value in values.to_list()
    ]


def _loosely(level: str) -> str | float:
    try:
        return float(level) + 0.0 if len(level) < 16 else comparable(level)
    except ValueError:
        return comparable(level)


def level_codes(series: pl.Series, levels: tuple[str, ...]) -> Array:
    """Each value's place in `levels`: NaN if it is missing, and `len(levels)` if it is new.

    `Yes ` is taken for `yes`, and `007` for `7`, unless more than one level is as close.
    """
    values = distinct(series)
    exact = {level: place for place, level in enumerate(levels)}
    names = level_names(values)
    loose: dict[str | float, int] = {}
    if not exact.keys() >= set(names):
        alike = Counter(map(_loosely, levels))
        loose = {
            _loosely(level): place for level, place in exact.items() if alike[_loosely(level)] == 1
        }
    places = [
        exact[name] if name in exact else loose.get(_loosely(name), len(levels)) for name in names
    ]
    if not places:
        return np.full(len(series), np.nan)
    if is_text(series):
        found = series.cast(pl.String).cast(pl.Enum(values.cast(pl.String))).to_physical()
        return np.array([*places, np.nan])[found.cast(pl.Int64).fill_null(len(places)).to_numpy()]
    return series.replace_strict(values, places, default=None, return_dtype=pl.Float64).to_numpy()


def numbers(series: pl.Series) -> Array:
    """A column of numbers, truth values, dates or durations as floats. Dates count days."""
    if series.null_count() == len(series):
        return np.full(len(series), np.nan)
    if isinstance(series.dtype, pl.Date | pl.Datetime):
        series = series.dt.epoch("us") / _MICROSECONDS_A_DAY
    elif isinstance(series.dtype, pl.Duration):
        series = series.dt.total_microseconds() / _MICROSECONDS_A_DAY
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
    """A column's values, coded as the predictor `column` is."""
    if column.kind == "category":
        return level_codes(series, column.levels)
    series = interpret(series.cast(pl.String) if is_text(series) else series)
    dated = isinstance(series.dtype, pl.Date | pl.Datetime)
    if (
        dated != (column.kind == "date")
        and not is_text(series)
        and series.null_count() < len(series)
    ):
        raise FoldwiseError(
            f'Column "{series.name}" held {column.kind}s in training, but here it holds values '
            f'like "{series.drop_nulls()[0]}". Give it {column.kind}s.'
        )
    return numbers(series)


def is_plain(series: pl.Series) -> bool:
    return isinstance(series.dtype, _PLAIN)


def encode_all(series: Sequence[pl.Series], columns: Sequence[Column], rows: int) -> Array:
    """A matrix of the predictors. Plain numbers, which a wide table is made of, go straight in."""
    pairs = zip(series, columns, strict=True)
    matrix = _stack(
        [s.to_numpy() if c.kind == "number" and is_plain(s) else encode(s, c) for s, c in pairs],
        rows,
    )
    refuse_infinity(matrix, [column.name for column in columns])
    return matrix


def decode(values: Array, column: Column) -> pl.Series:
    """The inverse of `encode`. A level that training lacked comes back as missing."""
    series = pl.Series(column.name, values, nan_to_null=True)
    if column.kind == "category":
        return pl.Series(column.name, [*column.levels, None], pl.String).gather(
            series.cast(pl.Int64)
        )
    if column.kind == "date":
        return (series * _MICROSECONDS_A_DAY).round().cast(pl.Int64).cast(pl.Datetime("us"))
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
