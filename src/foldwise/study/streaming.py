"""Predict a file a piece at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import IO

import numpy as np
import polars as pl

from foldwise.data.files.pieces import pieces, renumbered
from foldwise.data.files.reading import Options
from foldwise.data.files.saving import write_frames
from foldwise.data.frames import find_column
from foldwise.errors import FoldwiseError, listing
from foldwise.study.fitted import FittedModel
from foldwise.study.tables import prediction_columns
from foldwise.writing import FilePath


def write_predictions(
    model: FittedModel,
    source: FilePath,
    options: Options,
    keep: Sequence[str],
    stream: IO[bytes],
    kind: str,
) -> list[str]:
    """Returns notes on values unlike those of training. `"*"` keeps every column."""
    schema, strange = model.schema, np.zeros(len(model.features), np.int64)

    def frames() -> Iterator[pl.DataFrame]:
        done = 0
        for frame in pieces(source, replace(options, as_text=schema.as_text(with_roles=False))):
            with renumbered(done):
                x = schema.encode(frame)
            strange[:] += model.training.strange_rows(x)
            target, done = schema.target, done + frame.height
            added = prediction_columns(model.predictions(x), target.labels, target.positive_place)
            names = frame.columns if "*" in keep else [find_column(n, frame.columns) for n in keep]
            if taken := [name for name in names if name in added]:
                raise FoldwiseError(
                    f"The output has its own column {listing(taken)}. Do not keep that one."
                )
            yield pl.DataFrame({name: frame[name] for name in names} | added)

    write_frames(frames(), stream, kind)
    return model.training.in_words(strange, schema.features)
