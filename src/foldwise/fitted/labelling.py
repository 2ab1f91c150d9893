"""From a user's `by=` to the subgroup of each row that was scored."""

from typing import NamedTuple

import numpy as np
import polars as pl

from foldwise.arrays import Array
from foldwise.data import roles
from foldwise.data.dataset import Dataset, Role
from foldwise.data.frames import TableLike, check_alignment, find_column, match_column, to_series
from foldwise.data.schema import Schema
from foldwise.errors import FoldwiseError
from foldwise.evaluation.evaluation import Evaluation
from foldwise.evaluation.subgroups import Partition, Subgroups


class Labelling(NamedTuple):
    """A value for each row given, of which those without a target or a weight are not scored."""

    values: pl.Series
    positions: Array  # of those rows, in the user's table
    categorical: bool

    @classmethod
    def of(cls, data: Dataset | TableLike, by: Role, schema: Schema) -> Labelling:
        if isinstance(data, Dataset):
            positions = data.positions
            column = data.column(str(by)) if roles.is_name(by) else None
        else:
            frame = schema.frame(data)
            positions = np.arange(frame.height)
            column = frame[find_column(by, frame.columns)] if roles.is_name(by) else None
        if column is None:
            check_alignment(data, by, "by")
            column = _given_values(by, len(positions))
        names = [feature.name for feature in schema.features if feature.kind == "category"]
        names += filter(None, [schema.groups])
        return cls(column, positions, match_column(column.name, names) is not None)

    def subgroups(self, whole: Evaluation) -> Subgroups:
        assert whole.rows is not None
        values = self.values
        if not np.array_equal(whole.rows, self.positions):
            order = np.argsort(self.positions)
            values = values.gather(order[np.searchsorted(self.positions[order], whole.rows)])
        return Subgroups(whole, Partition.of(values, self.categorical))


def of_predictions(whole: Evaluation, by: object, rows: int) -> Subgroups:
    """For an evaluation of so many rows of plain arrays."""
    values, counted = _given_values(by, rows), whole.scored.truth.positions
    return Subgroups(whole, Partition.of(values if counted is None else values.gather(counted)))


def _given_values(by: object, rows: int) -> pl.Series:
    values = to_series(by, roles.name_of(by, "subgroup"))
    if len(values) != rows:
        raise FoldwiseError(
            f"by= has {len(values):,} values, and there are {rows:,} rows. Give one for each row, "
            "or the name of a column."
        )
    return values
