"""Predict a file a piece at a time."""

from collections.abc import Iterator, Sequence
from typing import IO

import numpy as np
import polars as pl

from foldwise.data.frames import find_column
from foldwise.data.reading import Options, Rows, pieces, renumbered
from foldwise.errors import FoldwiseError, listing
from foldwise.fitted.model import FittedModel
from foldwise.io.exporting import write_frames
from foldwise.io.replacing import FilePath
from foldwise.study.tables import prediction_columns


def write_predictions(
    model: FittedModel,
    source: FilePath,
    options: Options,
    keep: Sequence[str],
    stream: IO[bytes],
    kind: str,
) -> list[str]:
    """Returns notes on values unlike those of training. `"*"` keeps every column."""
    schema = model.schema
    options = schema.options(options, with_roles=False)
    strange = np.zeros(len(model.features), np.int64)

    def frames() -> Iterator[pl.DataFrame]:
        done = 0
        for rows in pieces(source, options):
            with renumbered(done):
                x = model.encode(rows.frame)
            strange[:] += model.training.strange_rows(x)
            done += rows.frame.height
            target = schema.target
            added = prediction_columns(model.predictions(x), target.labels, target.positive_place)
            kept = _kept(rows, keep, has_types=kind in ("json", "parquet"))
            if taken := [name for name in kept if name in added]:
                raise FoldwiseError(
                    f"The output has its own column {listing(taken)}. Do not keep that one."
                )
            yield pl.DataFrame(kept | added)

    write_frames(frames(), stream, kind)
    return model.training.in_words(strange, schema.features)


def _kept(rows: Rows, keep: Sequence[str], has_types: bool) -> dict[str, pl.Series]:
    """Cells as they were written. In an output that has types, numbers and dates keep theirs."""
    if not keep:
        return {}
    frame = rows.frame
    written = rows.as_written()
    names = frame.columns if "*" in keep else [find_column(name, frame.columns) for name in keep]
    return {
        name: frame[name] if has_types and frame[name].dtype != pl.String else written[name]
        for name in names
    }
