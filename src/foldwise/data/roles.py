"""Give each column of a user's table its role, and build the sample that models learn from."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from foldwise.arrays import Array
from foldwise.data import columns
from foldwise.data.files.grid import ROW_NAMES
from foldwise.data.frames import check_alignment, find_column, to_series
from foldwise.data.sample import Sample
from foldwise.data.table import Column, Table
from foldwise.data.target import Target
from foldwise.errors import FoldwiseError
from foldwise.limits import require_memory

IDENTIFIER = "different in every row, so it is an identifier"


@dataclass(frozen=True)
class Predictors:
    """The coded predictors, and the columns left out with the reason for each."""

    table: Table
    excluded: dict[str, str]


def as_names(names: str | Iterable[Any] | None) -> list[str]:
    return [] if names is None else [names] if isinstance(names, str) else [str(n) for n in names]


def is_name(value: object) -> bool:
    return isinstance(value, str | int)


def role_column(
    value: Any, role: str, source: Any, frame: pl.DataFrame | None, rows: int
) -> pl.Series:
    """The column that plays a role, given by name or as values."""
    if is_name(value):
        if frame is None:
            raise FoldwiseError(f"An array has no column names. Give {role}= as an array.")
        return to_series(frame[name := find_column(value, frame.columns)], name)
    check_alignment(source, value, f"the table and of the {role}")
    own_name = getattr(value, "name", None)
    series = to_series(value, own_name if isinstance(own_name, str) and own_name else role)
    if len(series) != rows:
        raise FoldwiseError(
            f"The table has {rows:,} rows and the {role} has {len(series):,}. "
            "Give one for each row."
        )
    return series


def code_predictors(frame: pl.DataFrame, names: list[str], categorical: set[str]) -> Predictors:
    """Type and code the named columns, leaving out those that cannot predict."""
    require_room(frame.height, len(names))
    kept: list[Column] = []
    values: list[pl.Series] = []
    excluded, given = {}, frame.to_dict()
    for name in names:
        series, declared = to_series(given[name], name), name in categorical
        plain = not declared and columns.is_plain(series)
        if not (plain or declared or name == ROW_NAMES):
            series = columns.interpret(series, ", or declare the column categorical, or drop it")
        present = len(series) - series.null_count()
        if name == ROW_NAMES:
            excluded[name] = "row names"
        elif not present:
            excluded[name] = "blank in every row"
        elif not (plain or declared) and _is_identifier(series, present):
            excluded[name] = IDENTIFIER
        else:
            kept.append(Column(name) if plain else columns.describe(series, declared))
            values.append(series)
    return Predictors(Table(columns.encode_all(values, kept, frame.height), kept), excluded)


def _is_identifier(series: pl.Series, present: int) -> bool:
    if not columns.is_text(series) or present <= len(series) / 2:
        return False
    return all(
        part.n_unique() == len(part)
        for part in (series.head(200).drop_nulls(), series.drop_nulls())
    )


def array_predictors(matrix: Array) -> Predictors:
    """A numeric array needs no typing, so it skips the frame."""
    names = [f"x{j}" for j in range(matrix.shape[1])]
    columns.refuse_infinity(matrix, names)
    return Predictors(
        Table(np.array(matrix, np.float64, order="C"), [Column(n) for n in names]), {}
    )


def require_room(rows: int, width: int) -> None:
    what = f"A table of {rows:,} rows by {width:,} columns"
    require_memory(8 * rows * width, what, "Use a sample of its rows, or fewer columns.")


def build_sample(
    table: Table, target: Target, roles: dict[str, pl.Series]
) -> tuple[Sample, list[str]]:
    """Join predictors, target and roles, leaving out rows that can teach nothing; and say so."""
    y = target.encode(roles["target"])
    usable, notes = ~np.isnan(y), []
    if not usable.all():
        notes.append(f'Left out {(~usable).sum():,} rows whose "{target.name}" is blank.')
    coded = {role: _role_values(role, roles[role], usable) for role in roles.keys() - {"target"}}
    if "weights" in coded and (weightless := usable & (coded["weights"] == 0)).any():
        notes.append(f"Left out {weightless.sum():,} rows whose weight is 0.")
        usable &= ~weightless
    if not usable.any():
        raise FoldwiseError(f'No row has both a "{target.name}" and a weight. Fill them in.')
    y = np.where(usable, y, 0).astype(np.intp) if target.labels else y
    sample = Sample(table, y, target.labels, target.positive_place, np.arange(len(y)), **coded)
    if not usable.all():
        sample = sample.take(np.flatnonzero(usable))
    return sample, notes


def _role_values(role: str, series: pl.Series, usable: Array) -> Array:
    if role == "groups":
        values = (series.cast(pl.String) if columns.is_text(series) else series).rank("dense").cast(
            pl.Float64
        ).to_numpy() - 1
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
    return np.nan_to_num(values).astype(np.intp) if role == "groups" else values
