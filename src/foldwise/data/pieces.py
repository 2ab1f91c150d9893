"""A file of any size, as one frame after another."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import IO, NamedTuple

import polars as pl

from foldwise.data.reading import Options, of_parquet, read_workbook, typed_body
from foldwise.errors import FoldwiseError
from foldwise.forking import refuse_if_forked
from foldwise.io.delimited import read_in_pieces
from foldwise.io.grid import Body
from foldwise.io.opening import explaining, opened
from foldwise.io.replacing import FilePath

PIECE_ROWS = 50_000


class Rows(NamedTuple):
    frame: pl.DataFrame
    as_written: Callable[[], pl.DataFrame]  # the same rows, with each cell as the file has it


@contextmanager
def renumbered(rows: int) -> Iterator[None]:
    """A refusal of a later piece gives its rows as they are in the whole file."""
    try:
        yield
    except FoldwiseError as error:
        message = re.sub(r"(?<=\b[Rr]ow )\d+", lambda row: str(int(row[0]) + rows), str(error))
        raise FoldwiseError(message) from None


def pieces(path: FilePath, options: Options) -> Iterator[Rows]:
    """A workbook comes whole."""
    refuse_if_forked()
    with explaining(path), opened(path) as (kind, stream):
        if kind == "Parquet":
            yield from _of_parquet(stream, options)
        elif kind == "workbook":
            yield from _of_cells([read_workbook(stream, options)], options)
        else:
            yield from _of_cells(read_in_pieces(stream, options), options)


def _of_parquet(stream: IO[bytes], options: Options) -> Iterator[Rows]:
    table = pl.scan_parquet(stream)
    for start in range(0, table.select(pl.len()).collect().item() or 1, PIECE_ROWS):
        frame = table.slice(start, PIECE_ROWS).collect()
        yield Rows(of_parquet(frame, options), frame.clone)


def _of_cells(bodies: Iterable[Body], options: Options) -> Iterator[Rows]:
    """Each piece is read by the conventions that those before it showed."""
    done = 0
    for body in bodies:
        with renumbered(done):
            frame, how = typed_body(body, options)
        settled = how.typed.settled if how.typed else options
        options = replace(options, decimal=settled.decimal, day_first=settled.day_first)
        done += frame.height
        yield Rows(frame, body.as_written)
