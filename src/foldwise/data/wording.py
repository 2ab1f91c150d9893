"""Columns that say something by how they are written: free text, and labels of many levels.

Both are categories whose levels are their strings, and new rows bring further levels of their own.
A model needs the step `text` to use them, so a `Dataset` offers them only when asked.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace

import polars as pl

from foldwise.arrays import Array
from foldwise.data import columns
from foldwise.data.identifiers import Evidence, name_evidence
from foldwise.data.table import Column
from foldwise.data.text import tidy

# The scripts that put no space between words, for a regular expression's class.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
LONGEST_TEXT = 10_000
# A category with more levels than this is a label.
MOST_LEVELS = 48
# The mean number of words that makes text of values that mostly differ, and of any that are many.
_PHRASE = 2.5
_SENTENCE = 8
_VALUES_READ = 300
FREE_TEXT = "it is free text, which only the default run and the step text can use"


@dataclass(frozen=True)
class RawColumns:
    """What a `Dataset` keeps for the steps `calendar` and `text`."""

    time: tuple[Column, ...] = ()  # at most one
    text: tuple[Column, ...] = ()

    @property
    def names(self) -> list[str]:
        return [column.name for column in (*self.time, *self.text)]

    def only(self, names: Collection[str]) -> RawColumns:
        return RawColumns(
            time=tuple(column for column in self.time if column.name in names),
            text=tuple(column for column in self.text if column.name in names),
        )


def is_free_text(series: pl.Series) -> bool:
    """Whether a column holds sentences or phrases, and not a few labels or an identifier."""
    if series.dtype != pl.String:
        return False
    present = series.drop_nulls()
    some = present.gather_every(1 + len(present) // _VALUES_READ).unique().str.head(1000)
    unspaced = some.str.count_matches(f"[{UNSPACED}]")
    # A word of an unspaced script has about two characters.
    counts = some.str.count_matches(r"\S*\p{L}\S*") + unspaced.clip(1) / 2 - 0.5
    words = counts.sum() / max(len(some), 1)
    if words < (_SENTENCE if name_evidence(series.name) is Evidence.STRONG else _PHRASE):
        return False
    distinct = present.n_unique()
    return 2 * distinct > len(present) or (words >= _SENTENCE and distinct > MOST_LEVELS)


def too_long(column: Column) -> list[int]:
    """The places of the texts that will be cut."""
    levels = column.levels if column.spelling else ()
    return [place for place, level in enumerate(levels) if len(level) > LONGEST_TEXT]


def cut_note(name: str, count: int) -> str:
    return (
        f'Only the first {LONGEST_TEXT:,} characters of a text are read, and "{name}" has '
        f"{count:,} longer. If the rest matters, split it among several columns."
    )


def with_new_levels(codes: Array, cells: pl.Series, column: Column) -> tuple[Array, Column]:
    """A category's codes and the category, with each value that is unknown as a further level."""
    new = codes == len(column.levels)
    if not new.any():
        return codes, column
    met = cells.filter(new)
    names = met.cast(pl.String) if columns.is_text(met) else pl.Series(columns.level_names(met))
    names = tidy(names, ())
    levels = names.unique().sort()
    codes = codes.copy()
    codes[new] += names.cast(pl.Enum(levels)).to_physical().to_numpy()
    return codes, replace(column, levels=(*column.levels, *levels.to_list()))


def coded_text(cells: pl.Series, column: Column) -> tuple[Array, Column]:
    """A column of text that is not in the table yet."""
    return with_new_levels(columns.encode(cells, column), cells, column)


def marked(column: Column, text: Collection[str]) -> Column:
    """A predictor as the step `text` is to take it, given the names of the columns of text."""
    if column.name in text:
        return replace(column, spelling="text")
    return replace(column, spelling="label") if len(column.levels) > MOST_LEVELS else column


def unmarked(column: Column) -> Column:
    """A predictor as a model with no step for text is to take it."""
    return replace(column, spelling=None) if column.spelling else column
