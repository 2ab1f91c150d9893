"""Predict a file a piece at a time."""

from collections.abc import Callable, Iterator, Sequence
from typing import IO

import polars as pl

from foldwise.data.frames import find_column
from foldwise.data.reading import Options, Rows, pieces, renumbered
from foldwise.errors import FoldwiseError, listing
from foldwise.io.exporting import write_frames
from foldwise.io.replacing import FilePath


def write_with_answers(
    source: FilePath,
    options: Options,
    keep: Sequence[str],
    stream: IO[bytes],
    kind: str,
    answer: Callable[[pl.DataFrame], dict[str, pl.Series]],
) -> None:
    """Write the columns to `keep` (`"*"` for all) beside the answers to each piece."""

    def frames() -> Iterator[pl.DataFrame]:
        done = 0
        for rows in pieces(source, options):
            with renumbered(done):
                added = answer(rows.frame)
            done += rows.frame.height
            kept = _kept(rows, keep, has_types=kind in ("json", "parquet"))
            if taken := [name for name in kept if name in added]:
                raise FoldwiseError(
                    f"The output has its own column {listing(taken)}. Do not keep that one."
                )
            yield pl.DataFrame(kept | added)

    write_frames(frames(), stream, kind)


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
