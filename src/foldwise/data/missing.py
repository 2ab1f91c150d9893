"""The values that a user names as blank, with `missing=`."""

import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from numbers import Real

import polars as pl

from foldwise.data.frames import find_column
from foldwise.data.text import blanked
from foldwise.errors import FoldwiseError

Values = Iterable[str | float] | str | float
Missing = Values | Mapping[str, Values]


@dataclass(frozen=True)
class Markers:
    """`missing=`, as text. None stands for the usual markers."""

    everywhere: tuple[str, ...] | None = None
    by_column: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    @classmethod
    def of(cls, missing: Missing | None, names: list[str]) -> "Markers":
        if isinstance(missing, Mapping):
            return cls(None, {find_column(n, names): _as_text(v) for n, v in missing.items()})
        return cls(None if missing is None else _as_text(missing))

    def after(self, earlier: Mapping[str, tuple[str, ...] | None]) -> "Markers":
        """These, with those that were named when the table was read."""
        joined = {
            name: tuple(dict.fromkeys((*before, *(self[name] or ()))))
            for name, before in earlier.items()
            if before is not None
        }
        return Markers(self.everywhere, {**self.by_column, **joined})

    def __getitem__(self, name: str) -> tuple[str, ...] | None:
        return self.by_column.get(name, self.everywhere)


def _as_text(values: object) -> tuple[str, ...]:
    listed = list(values) if isinstance(values, Iterable) and not isinstance(values, str) else None
    spellings = []
    for value in [values] if listed is None else listed:
        if isinstance(value, bool) or not isinstance(value, str | Real):
            raise FoldwiseError(
                f"missing= takes text and numbers, not {value!r}. Give a list such as "
                '["-", -999], or a list for each column, such as {"age": [-1]}.'
            )
        if isinstance(value, str):
            spellings.append(value.strip())
        elif float(value).is_integer():
            spellings += [f"{value:.0f}", f"{value:.1f}"]
        else:
            spellings.append(str(value))
    return tuple(dict.fromkeys(spellings))


def as_numbers(markers: Iterable[str] | None) -> list[float]:
    """Those of the markers that are numbers."""
    numbers = []
    for marker in markers or ():
        with suppress(ValueError):
            numbers.append(float(marker))
    return [number for number in numbers if not math.isnan(number)]


def without(series: pl.Series, markers: tuple[str, ...] | None) -> pl.Series:
    """The column with these values blank. Among numbers, -999 is also -999.00."""
    if not markers or series.dtype.is_nested() or series.dtype == pl.Duration:
        return series
    if series.dtype.is_numeric():
        precision = pl.Float32 if series.dtype == pl.Float32 else pl.Float64
        numbers = pl.Series(as_numbers(markers), dtype=precision)
        return blanked(series, series.cast(precision).is_in(numbers.implode()))
    text = series.cast(pl.String).str.strip_chars()
    if series.dtype == pl.Datetime:
        text = text.str.replace(r"( 00:00:00)?\.0+$", "")
    return blanked(series, text.is_in(list(markers)))
