"""Give each column of a user's table its role, and build the sample that models learn from."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from foldwise.arrays import Array
from foldwise.data import columns, missing, wording
from foldwise.data.dates import is_dated
from foldwise.data.frames import check_alignment, find_column, to_series
from foldwise.data.identifiers import ALL_DIFFERENT, NAMED_AS_ONE, ROW_NUMBERS, why_identifier
from foldwise.data.sample import Sample
from foldwise.data.table import Column, Table
from foldwise.data.target import Target
from foldwise.errors import FoldwiseError, listing
from foldwise.io.grid import ROW_NAMES
from foldwise.limits import require_memory

# The largest size, and the inverse of the smallest. Other libraries' models work in float32, which
# ends near 1e38 and 1e-38.
_LARGEST = 1e30
_MOST_LEVELS_COMPARED = 1000
_NAMES_ROWS = "row names"
_ALL_BLANK = "blank in every row"
_OF_NO_USE = (_NAMES_ROWS, _ALL_BLANK, ROW_NUMBERS, ALL_DIFFERENT, NAMED_AS_ONE)


@dataclass(frozen=True)
class Predictors:
    """The coded predictors, and what was done to them."""

    table: Table
    excluded: dict[str, str]  # the columns left out, with the reason for each
    text: tuple[str, ...] = ()  # the columns of free text, left out or not

    def without(self, name: str, reason: str) -> Predictors:
        others = [j for j, column in enumerate(self.table.columns) if column.name != name]
        text = tuple(other for other in self.text if other != name)
        return Predictors(self.table.select(others), self.excluded | {name: reason}, text)

    def notes(self) -> list[str]:
        notes = [left_out(name, reason) for name, reason in self.excluded.items()]
        columns_with: dict[tuple[float, ...], list[str]] = {}
        for column in self.table.columns:
            if column.codes:
                columns_with.setdefault(column.codes, []).append(column.name)
        notes += [
            f"Took {missing.codes_in_words(codes)} in {listing(names, 6)} for a blank: it is "
            "repeated, and far from the other values. If it is real, say what is blank with "
            "missing=."
            for codes, names in columns_with.items()
        ]
        return notes + [note for column in self.table.columns if (note := _twin_levels(column))]


def left_out(name: str, reason: str) -> str:
    return f'Left out "{name}": {reason}.'


def is_routine(note: str) -> bool:
    """Whether a note only says that a column of no use to any model was left out."""
    return note.endswith(tuple(f'": {reason}.' for reason in _OF_NO_USE))


def _twin_levels(column: Column) -> str | None:
    """Levels are never merged, since AA and Aa can be two. But one may be a slip, so say so."""
    if len(column.levels) > _MOST_LEVELS_COMPARED or not (pair := columns.twins(column.levels)):
        return None
    return (
        f'"{column.name}" has both "{pair[0]}" and "{pair[1]}", which count as two levels. '
        "If they are one, spell them alike."
    )


def as_names(names: str | Iterable[object] | None) -> list[str]:
    if names is None:
        return []
    return [names] if isinstance(names, str) else [str(name) for name in names]


def is_name(value: object) -> bool:
    return isinstance(value, str | int)


def name_of(values: object, role: str) -> str:
    """What to call a role that was given as values."""
    name = getattr(values, "name", None)
    return name if isinstance(name, str) and name else role


def role_column(
    value: object, role: str, source: object, frame: pl.DataFrame | None, rows: int
) -> pl.Series:
    """The column that plays a role, given by name or as values."""
    if is_name(value):
        if frame is None:
            raise FoldwiseError(f"An array has no column names. Give {role}= as an array.")
        return to_series(frame[name := find_column(value, frame.columns)], name)
    check_alignment(source, value, f"the table and of the {role}")
    series = to_series(value, name_of(value, role))
    if len(series) != rows:
        raise FoldwiseError(
            f"The table has {rows:,} rows and the {role} has {len(series):,}. "
            "Give one for each row."
        )
    return series


def code_predictors(
    frame: pl.DataFrame,
    names: list[str],
    categorical: set[str],
    keep_all: bool = False,
    missing_given: Callable[[str], bool] = lambda name: False,
    remembered: Callable[[Column], Column] = lambda column: column,
    text: Collection[str] = (),
) -> Predictors:
    """Type and code the named columns.

    Args:
        frame: The table.
        names: The columns to code.
        categorical: Those that are declared to be categories.
        keep_all: Whether to keep identifiers and blank columns too.
        missing_given: Whether the user said what is blank in a column, so that nothing is guessed.
        remembered: Adds to a column how it was read.
        text: Those that are declared to be free text.
    """
    require_room(frame.height, len(names))
    kept: list[Column] = []
    values: list[pl.Series] = []
    excluded: dict[str, str] = {}
    free_text = []
    given = frame.to_dict()
    for name in names:
        if name == ROW_NAMES and not keep_all:
            excluded[name] = _NAMES_ROWS
            continue
        series = to_series(given[name], name)
        declared = name in categorical or name in text
        plain = not declared and columns.is_plain(series)
        if not (plain or declared):
            series = columns.interpret(series, ", or declare the column categorical, or drop it")
        reason = None if keep_all else _why_left_out(series, declared, len(names) == 1)
        if series.count() and (name in text or (not declared and wording.is_free_text(series))):
            free_text.append(name)
            # Sentences that repeat are a category to a model that has no step for text.
            reason = wording.FREE_TEXT if reason or (name in text and not keep_all) else None
        if reason:
            excluded[name] = reason
        else:
            kept.append(remembered(Column(name) if plain else columns.describe(series, declared)))
            values.append(series)
    matrix = columns.encode_all(values, kept, frame.height)
    return replace(_screened(matrix, kept, excluded, missing_given), text=tuple(free_text))


def _why_left_out(series: pl.Series, declared: bool, only_predictor: bool) -> str | None:
    if series.null_count() == len(series):
        return _ALL_BLANK
    return None if declared else why_identifier(series, only_predictor)


def array_predictors(matrix: Array, described: list[Column] | None = None) -> Predictors:
    """The columns of a numeric array: unless they are described, `x0`, `x1` and so on."""
    described = described or [Column(f"x{j}") for j in range(matrix.shape[1])]
    columns.refuse_infinity(matrix, [column.name for column in described])
    copy = np.array(matrix, np.float64, order="C")
    return _screened(copy, described, {}, lambda name: False)


def _screened(
    matrix: Array,
    kept: list[Column],
    excluded: dict[str, str],
    missing_given: Callable[[str], bool],
) -> Predictors:
    """Blank the codes for missing, in place, and refuse numbers of an unworkable size."""
    low, high = _ends(matrix)
    for j in np.flatnonzero(missing.looks_like_code(np.array([low, high])).any(0)):
        column, values = kept[j], matrix[:, j]
        if column.kind != "number" or missing_given(column.name):
            continue
        if found := missing.find_codes(values):
            kept[j] = replace(column, codes=found)
            values[np.isin(values, found)] = np.nan
            low[j], high[j] = _ends(values)
    _refuse_extremes(low, high, [column.name for column in kept])
    return Predictors(Table(matrix, kept), excluded)


def _ends(values: Array) -> tuple[Array, Array]:
    """Each column's least and greatest value, blanks aside."""
    if values.ndim == 2 and 0 < values.shape[1] < 50 and len(values) > 10_000:
        # NumPy takes a step for each row, so short rows are laid side by side.
        cut = len(values) // 64 * 64
        ends = np.reshape(_ends(values[:cut].reshape(cut // 64, -1)), (128, values.shape[1]))
        values = np.vstack([ends, values[cut:]])
    return np.fmin.reduce(values, initial=np.nan), np.fmax.reduce(values, initial=np.nan)


def require_room(rows: int, width: int) -> None:
    what = f"A table of {rows:,} rows by {width:,} columns"
    require_memory(8 * rows * width, what, "Use a sample of its rows, or fewer columns.")


def build_sample(
    table: Table, target: Target, roles: dict[str, pl.Series]
) -> tuple[Sample, list[str]]:
    """Join predictors, target and roles, leaving out rows that can teach nothing; and say so."""
    y = target.encode(roles["target"])
    usable = ~np.isnan(y)
    notes = []
    if not usable.all():
        notes.append(f'Left out {(~usable).sum():,} rows whose "{target.name}" is blank.')
    coded = {role: role_values(role, roles[role], usable) for role in roles.keys() - {"target"}}
    if "weights" in coded and (weightless := usable & (coded["weights"] == 0)).any():
        notes.append(f"Left out {weightless.sum():,} rows whose weight is 0.")
        usable &= ~weightless
    if not usable.any():
        raise FoldwiseError(f'No row has both a "{target.name}" and a weight. Fill them in.')
    if target.labels:
        y = np.where(usable, y, 0).astype(np.intp)
    else:
        y = y.copy()  # It may share memory with the user's table, which may be edited later.
        _refuse_extremes(*_ends(y[:, None]), [target.name])
    sample = Sample(
        x=table,
        y=y,
        labels=target.labels,
        positive=target.positive_place,
        rows=np.arange(len(y)),
        weights=coded.get("weights"),
        groups=coded.get("groups"),
        time=coded.get("time"),
    )
    if "time" in roles:
        sample = replace(sample, dated=is_dated(columns.interpret(roles["time"])))
    if not usable.all():
        sample = sample.take(np.flatnonzero(usable))
    return sample, notes


def role_values(role: str, series: pl.Series, usable: Array) -> Array:
    if role == "groups":
        names = series.cast(pl.String) if columns.is_text(series) else series
        values = names.rank("dense").cast(pl.Float64).to_numpy() - 1
    else:
        values = columns.numbers(columns.interpret(series))
    wrong = usable & (np.isnan(values) | ((values < 0) & (role == "weights")))
    if wrong.any():
        row = int(wrong.argmax())
        raise FoldwiseError(
            f'The {role} column "{series.name}" is '
            f"{'blank' if np.isnan(values[row]) else 'negative'} "
            f"in row {row + 1}. Correct it, or leave the row out."
        )
    if role == "groups":
        return np.nan_to_num(values).astype(np.intp)
    return _in_a_safe_unit(values) if role == "weights" else values.copy()


def _refuse_extremes(low: Array, high: Array, names: list[str]) -> None:
    """Given each column's least and greatest value. A few tiny values among others are fine."""
    largest = np.where(np.abs(low) > np.abs(high), low, high)
    size = np.abs(largest)
    for j in np.flatnonzero((size > _LARGEST) | ((size < 1 / _LARGEST) & (low < high))):
        if size[j] > _LARGEST:
            raise FoldwiseError(
                f'Column "{names[j]}" has the value {largest[j]:g}, which is too large to compute '
                f"with: the limit is {_LARGEST:g}. Rescale the column or take its logarithm; if "
                "the value stands for a blank, name it in missing=."
            )
        raise FoldwiseError(
            f'The values of column "{names[j]}" are too small to compute with: the largest is '
            f"{largest[j]:g}, and the limit is {1 / _LARGEST:g}. Rescale the column or take its "
            "logarithm."
        )


def _in_a_safe_unit(weights: Array) -> Array:
    """A copy of the weights. Their unit means nothing, so an extreme one is changed, exactly."""
    largest = np.fmax.reduce(weights, initial=0.0)
    if 1 / _LARGEST <= largest <= _LARGEST:
        return weights.copy()
    return np.ldexp(weights, -np.frexp(largest)[1])
