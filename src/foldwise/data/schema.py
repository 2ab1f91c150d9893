"""The roles and types of a table's columns, and new data read to match them."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from foldwise.data import columns
from foldwise.data.frames import is_pandas, match_column, to_frame
from foldwise.data.table import Column, Table
from foldwise.data.target import Target
from foldwise.data.text import comparable
from foldwise.errors import FoldwiseError, listing


@dataclass(frozen=True)
class Schema:
    """What a `Dataset` fixed about its table. `groups`, `time` and `weights` are names."""

    features: tuple[Column, ...]
    target: Target
    groups: str | None = None
    time: str | None = None
    weights: str | None = None
    pandas: bool = False
    array_width: int | None = None  # if the table was an array

    def as_text(self, with_roles: bool = True) -> Callable[[str], bool]:
        """In a file of new data, only the columns that must be numbers or dates are parsed."""
        parsed = [column.name for column in self.features if column.kind != "category"]
        roles = self.time, self.weights, None if self.target.labels else self.target.name
        wanted = {comparable(name) for name in (*parsed, *roles * with_roles) if name}
        return lambda name: comparable(name) not in wanted

    def frame(self, source: Any, with_roles: bool = True) -> pl.DataFrame:
        """Open new data."""
        in_file = isinstance(source, str | os.PathLike)
        frame = to_frame(source, self.as_text(with_roles) if in_file else None)
        # An array as wide as the training one has the same columns, unused ones included.
        if isinstance(source, np.ndarray | list) and frame.width != self.array_width:
            if frame.width != len(self.features):
                raise FoldwiseError(
                    f"The array has {frame.width} columns and the model has {len(self.features)} "
                    "predictors. Give one column for each in order, or a table with names."
                )
            frame.columns = [column.name for column in self.features]
        return frame

    def predictors(self, source: Any) -> Table:
        """New data in any form. Numbers that are laid out as the predictors are need no frame."""
        names = [column.name for column in self.features if column.kind == "number"]
        if len(names) == len(self.features) and _is_matrix_of(source, names):
            matrix = np.asarray(source, float)
            columns.refuse_infinity(matrix, names)
            return Table(matrix, self.features)
        return self.encode(self.frame(source, with_roles=False))

    def encode(self, frame: pl.DataFrame) -> Table:
        """The predictors of new data, matched by name."""
        present = set(frame.columns)
        found = [
            c.name if c.name in present else match_column(c.name, present) for c in self.features
        ]
        if absent := [c.name for c, name in zip(self.features, found, strict=True) if name is None]:
            raise FoldwiseError(
                f"The data lacks the predictor {listing(absent)}. Add it; it may be blank."
            )
        given = frame.to_dict()
        series = [given[str(name)] for name in found]
        return Table(columns.encode_all(series, self.features, frame.height), self.features)


def _is_matrix_of(source: Any, names: list[str]) -> bool:
    if getattr(source, "shape", ())[1:] != (len(names),):
        return False
    if is_pandas(source):
        dtypes = set(source.dtypes) if source.columns.tolist() == names else {None}
        return all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes)
    return type(source) is np.ndarray and source.dtype.kind in "biuf"
