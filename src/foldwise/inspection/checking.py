"""What a table holds, before any model is fitted to it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from foldwise.data import roles
from foldwise.data.dataset import Dataset
from foldwise.data.reading import HowRead
from foldwise.display.document import Block, Bullets, Columns, Grid, Heading, Result
from foldwise.errors import listing
from foldwise.study import findings


@dataclass(frozen=True, repr=False, eq=False)
class Check(Result):
    """How a file was read, each column's role and type, and the findings. `data` needs a target."""

    frame: pl.DataFrame
    how: HowRead
    data: Dataset | None

    @cached_property
    def columns(self) -> Columns:
        frame = self.frame
        named: dict[str | None, str] = {}
        if self.data is None:
            features = roles.code_predictors(frame, frame.columns, set()).table.columns
        else:
            schema, features = self.data.schema, self.data.schema.features
            named = {schema.groups: "groups", schema.time: "time", schema.weights: "weights"}
            named[schema.target.name] = "target"
        kinds = {column.name: column.kind for column in features}
        return {
            "column": frame.columns,
            "role": [
                named.get(n, "predictor" if n in kinds else "left out") for n in frame.columns
            ],
            "type": [kinds.get(column.name) or _kind(column) for column in frame],
            "blank": [column.null_count() for column in frame],
            "distinct": [column.drop_nulls().n_unique() for column in frame],
            "examples": [_examples(column) for column in frame],
        }

    @cached_property
    def findings(self) -> list[str]:
        if (data := self.data) is None:
            return []
        found = [*findings.giveaways(data), *findings.duplicates(data, None)]
        counts = np.bincount(data.sample.y) if data.classes else np.empty(0)
        if rare := [label for label, n in zip(data.classes, counts, strict=False) if n < 10]:
            found.append(f"The class {listing(rare)} has under 10 rows, too few for 10 folds.")
        if data.task is None:
            found.append("The target could be classes or amounts. Say which with --task.")
        return found

    def blocks(self) -> list[Block]:
        size = f"It has {self.frame.height:,} rows and {self.frame.width:,} columns."
        blocks: list[Block] = [f"Read as {self.how}. {size}", Grid(self.columns)]
        if self.data is None:
            return [*blocks, "Name the --target to see the findings too."]
        found = Bullets(self.findings) if self.findings else "None."
        return [
            *blocks,
            f"{self.data.summary()}.",
            Bullets(self.data.notes),
            Heading("Findings"),
            found,
        ]


def _kind(column: pl.Series) -> str:
    return (
        "number" if column.dtype.is_numeric() else "date" if column.dtype.is_temporal() else "text"
    )


def _examples(column: pl.Series) -> str:
    text = ", ".join(map(str, column.drop_nulls().head(200).unique(maintain_order=True).head(3)))
    return text if len(text) <= 36 else f"{text[:35]}…"
