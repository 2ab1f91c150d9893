"""Values that mean blank: those named with `missing=`, and codes such as -999 that are found."""

import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import product
from numbers import Real

import numpy as np
import polars as pl

from foldwise.arrays import Array
from foldwise.data.frames import find_column
from foldwise.data.text import blanked
from foldwise.errors import FoldwiseError

type Values = Iterable[str | float] | str | float
type Missing = Values | Mapping[str, Values]
# How far a code lies from the other values, in multiples of their range.
_FAR = 1.5
# Less will do where many values end abruptly. Those under a top code thin out towards it.
_FAR_FROM_AN_EDGE = 0.75
_MANY_VALUES = 20
# And less for -99 or below, since nothing is capped there.
_FAR_BELOW = 0.5
# The most codes at each end of a column, as in 996 to 999 for four reasons not to answer.
_MOST_CODES = 4

_NINES = [10.0**digits - 1 for digits in range(2, 11)]
_FRACTIONS = [round(nines + part, 3) for nines in _NINES[:5] for part in (0.9, 0.99, 0.999)]
_REPEATED_DIGITS = [nines / 9 * digit for nines in _NINES[1:] for digit in (7, 8)]
_LIMITS_OF_TYPES = [2.0**15 - 1, 2.0**15, 2.0**16 - 1, 2.0**31 - 1, 2.0**31, 2.0**32 - 1]
# Codes that are written with either sign. Well logs use 999.25.
_UNSIGNED = [*_NINES, *_FRACTIONS, *_REPEATED_DIGITS, *_LIMITS_OF_TYPES, 999.25]
# What netCDF files and rasters are filled with.
_FILLS = [9.969209968386869e36, 9.96921e36, -3.4028234663852886e38, -3.4028235e38, 1e20, -1e30]
_SMALL = [-1.0, -9.0, -77.0, -88.0]
# Surveys count down from a code. These are codes only beside one.
_NEIGHBOURS = [nines - step for nines in _NINES for step in (1, 2, 3)] + [77, 88, 8, 7, 3, 2]


@dataclass(frozen=True)
class Markers:
    """`missing=`, as text. None stands for the usual markers."""

    everywhere: tuple[str, ...] | None = None
    by_column: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    @classmethod
    def of(cls, missing: Missing | None, names: list[str]) -> Markers:
        if isinstance(missing, Mapping):
            return cls(None, {find_column(n, names): _as_text(v) for n, v in missing.items()})
        return cls(None if missing is None else _as_text(missing))

    def after(self, earlier: Mapping[str, tuple[str, ...] | None]) -> Markers:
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


def _in_both_precisions(values: list[float]) -> Array:
    """float32 rounds 99999.999 to 100000, which is no code."""
    single = np.array(values, np.float32).astype(float)
    return np.union1d(values, single[(single % 10 != 0) | (np.abs(single) > 1e15)])


_CODES = _in_both_precisions([*_UNSIGNED, *(-code for code in _UNSIGNED), *_FILLS, *_SMALL])
_POSSIBLE = np.union1d(_CODES, [*(n for n in _NEIGHBOURS if n > 9), *(-n for n in _NEIGHBOURS)])


def looks_like_code(values: Array) -> Array:
    """A quick test for a column's least and greatest values, which few columns pass."""
    return np.isin(values, _POSSIBLE)


def find_codes(column: Array) -> tuple[float, ...]:
    """The values that look like codes for missing, are repeated, and lie far from all others."""
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    possible = looks_like_code(values)
    convincing = np.isin(values, _CODES) & (counts > 1)
    choices = product(range(_leading(possible) + 1), range(_leading(possible[::-1]) + 1))
    for below, above in sorted(choices, key=sum, reverse=True):
        end = len(values) - above
        rest = values[below:end]
        # With one other value there is no scale to judge by: 0 and 999 may be two prices.
        if len(rest) < 2:
            continue
        low = not below or (convincing[:below].any() and _far_below(values[below - 1], rest))
        high = not above or (convincing[end:].any() and _far_above(values[end], rest))
        if low and high:
            return tuple(np.concatenate([values[:below], values[end:]]).tolist())
    return ()


def _far_below(code: float, rest: Array) -> bool:
    gap, spread = rest[0] - code, rest[-1] - rest[0]
    if code > -99:
        return bool(gap > _FAR * spread)
    # Among amounts that are never negative, -999 is out of place however large they are.
    return bool(rest[0] >= 0 or gap > _FAR_BELOW * spread)


def _far_above(code: float, rest: Array) -> bool:
    gap, spread = code - rest[-1], rest[-1] - rest[0]
    tail = rest[-1] - np.quantile(rest, 0.95)
    abrupt = len(rest) >= _MANY_VALUES and gap > 6 * tail
    return bool(gap > (_FAR_FROM_AN_EDGE if abrupt else _FAR) * spread)


def codes_in_words(codes: Iterable[float]) -> str:
    return ", ".join(f"{code:.7g}" if code % 1 else f"{code:.10g}" for code in codes)


def _leading(flags: Array) -> int:
    return int(np.cumprod(flags[:_MOST_CODES]).sum())
