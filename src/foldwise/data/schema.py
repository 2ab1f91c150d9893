"""The roles and types of a table's columns, and new data read to match them."""

import os
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
import polars as pl

from foldwise.data import columns, wording
from foldwise.data.cells import Rules, type_table
from foldwise.data.frames import is_pandas, is_records, match_column, to_frame
from foldwise.data.reading import Options, read_and_describe, typing_of
from foldwise.data.table import UNKNOWN, Column, Conventions, Learned, Table
from foldwise.data.target import Target
from foldwise.errors import FoldwiseError, listing
from foldwise.io.grid import comparable
from foldwise.io.saved import (
    Saved,
    attributes,
)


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
    conventions: dict[str, Conventions] = field(default_factory=dict)  # of columns with roles

    def __post_init__(self) -> None:
        # Texts are the rows themselves, so a schema never holds them, and nor does a saved file.
        features = (replace(c, levels=()) if c.spelling == "text" else c for c in self.features)
        object.__setattr__(self, "features", tuple(features))

    def learned(self, with_roles: bool = True) -> Learned:
        """How training read each column that must be numbers or dates."""
        known = {c.name: c.conventions for c in self.features if c.kind != "category"}
        roles = self.time, self.weights, None if self.target.labels else self.target.name
        for name in roles if with_roles else ():
            if name:
                known.setdefault(name, self.conventions.get(name, UNKNOWN))
        words = {column.name for column in self.features} - known.keys()
        alike = cache(lambda: {comparable(name): own for name, own in known.items()})

        def learned(name: str) -> Conventions | None:
            if name in known or name in words:
                return known.get(name)
            return alike().get(comparable(name))

        return learned

    def options(self, options: Options, with_roles: bool = True) -> Options:
        """The options to read a file of new rows with."""
        return replace(options, learned=self.learned(with_roles), blank_rows=not with_roles)

    def typed(self, cells: pl.DataFrame, with_roles: bool = True) -> pl.DataFrame:
        """New rows with their numbers and dates read, by what training showed where they do not."""
        return type_table(cells, Rules(learned=self.learned(with_roles))).frame

    def frame(self, source: object, with_roles: bool = True) -> pl.DataFrame:
        """Open and type new data."""
        if isinstance(source, str | os.PathLike):
            frame, how = read_and_describe(source, self.options(Options(), with_roles))
            return frame if how.typed else self.typed(frame, with_roles)
        frame = to_frame(source)
        if earlier := typing_of(frame):
            frame = pl.DataFrame([column.cells for column in earlier.columns.values()])
        # An array as wide as the training one has the same columns, unused ones included.
        nameless = isinstance(source, np.ndarray | list) and not is_records(source)
        if nameless and frame.width != self.array_width:
            if frame.width != len(self.features):
                raise FoldwiseError(
                    f"The array has {frame.width} columns and the model has {len(self.features)} "
                    "predictors. Give one column for each in order, or a table with names."
                )
            frame.columns = [column.name for column in self.features]
        return self.typed(frame, with_roles)

    def predictors(self, source: object) -> Table:
        """New data in any form. Numbers that are laid out as the predictors are need no frame."""
        names = [column.name for column in self.features if column.kind == "number"]
        if len(names) == len(self.features) and _is_matrix_of(source, names):
            matrix = columns.without_codes(np.asarray(source, float), self.features)
            columns.refuse_infinity(matrix, names)
            return Table(matrix, self.features)
        return self.coded(self.frame(source, with_roles=False))

    def coded(self, frame: pl.DataFrame, new_levels: bool = False) -> Table:
        """The predictors of new rows that are typed already, matched by name.

        Values that training lacked become further levels of text and labels; with `new_levels`, of
        every category.
        """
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
        matrix = columns.encode_all(series, self.features, frame.height)
        features = list(self.features)
        for j, column in enumerate(self.features):
            if column.spelling or (new_levels and column.kind == "category"):
                matrix[:, j], features[j] = wording.with_new_levels(matrix[:, j], series[j], column)
        return Table(matrix, features)

    def to_saved(self) -> Saved:
        """Most columns are read alike, so each way of reading is saved once."""
        own = [column.conventions for column in self.features]
        places = {way: j for j, way in enumerate(dict.fromkeys([*own, *self.conventions.values()]))}
        return attributes(self) | {
            "features": [column.to_json() for column in self.features],
            "target": attributes(self.target),
            "conventions": {
                "distinct": [attributes(conventions) for conventions in places],
                "features": [places[conventions] for conventions in own],
                "roles": {name: places[way] for name, way in self.conventions.items()},
            },
            "codes": {column.name: column.codes for column in self.features if column.codes},
        }

    @classmethod
    def from_saved(cls, saved: Saved) -> Schema:
        saved = dict(saved)
        ways, codes = saved.pop("conventions"), saved.pop("codes")
        distinct = [Conventions(**fields) for fields in ways["distinct"]]
        saved["features"] = tuple(
            Column.from_json(fields, codes.get(fields[0], ()), distinct[place])
            for fields, place in zip(saved["features"], ways["features"], strict=True)
        )
        saved["target"] = Target(**saved["target"])
        saved["conventions"] = {name: distinct[place] for name, place in ways["roles"].items()}
        return cls(**saved)


def _is_matrix_of(source: object, names: list[str]) -> bool:
    if getattr(source, "shape", ())[1:] != (len(names),):
        return False
    if is_pandas(source):
        dtypes = set(source.dtypes) if source.columns.tolist() == names else {None}
        return all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes)
    return type(source) is np.ndarray and source.dtype.kind in "biuf"
