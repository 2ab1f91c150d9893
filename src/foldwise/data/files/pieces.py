"""A file of any size, as one frame after another."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import polars as pl

from foldwise.data.files.decoding import Piece, Text, decoded
from foldwise.data.files.opening import explaining, opened
from foldwise.data.files.reading import Options, from_text, whole
from foldwise.errors import FoldwiseError
from foldwise.writing import FilePath

PIECE_ROWS = 50_000


@contextmanager
def renumbered(rows: int, lines: int = 0, header_line: int = 0) -> Iterator[None]:
    """A refusal of a later piece gives its rows and lines as they are in the whole file."""

    def moved(found: re.Match[str]) -> str:
        number = int(found[2])
        shift = rows if found[1].lower() == "row " else lines * (number > header_line)
        return f"{found[1]}{number + shift}"

    try:
        yield
    except FoldwiseError as error:
        raise FoldwiseError(
            re.sub(r"(\b[Rr]ow |\b[Ll]ine |lines=\[)(\d+)", moved, str(error))
        ) from None


def pieces(path: FilePath, options: Options) -> Iterator[pl.DataFrame]:
    """Workbooks and UTF-16 text come whole."""
    with explaining(path), opened(path) as (kind, stream):
        if kind == "Parquet":
            table = pl.scan_parquet(stream)
            for start in range(0, table.select(pl.len()).collect().item() or 1, PIECE_ROWS):
                yield table.slice(start, PIECE_ROWS).collect()
        elif kind == "workbook":
            yield whole(kind, stream, options)[0]
        else:
            yield from _of_text(stream, options)


def _of_text(stream: Any, options: Options) -> Iterator[pl.DataFrame]:
    """Each later piece is read under the first one's header, and by its conventions."""
    coming = decoded(stream)
    first = next(coming, Piece(b"", "UTF-8"))
    frame, how = from_text(Text([first], options.skip_lines), options)
    rows, lines = frame.height, first.data.count(b"\n")
    header = b"".join(first.data.splitlines(keepends=True)[: how.header_line])
    settled = replace(
        options, separator=how.separator, decimal=how.decimal, day_first=how.day_first
    )
    yield frame
    for data, encoding in coming:
        shift = lines - how.header_line
        skipped = [line - shift for line in options.skip_lines if line > lines]
        lines += data.count(b"\n")
        if data.strip(b' \t\n",;|'):
            with renumbered(rows, shift, how.header_line):
                text = Text(
                    [Piece(header + data, encoding)], [*range(1, how.header_line), *skipped]
                )
                frame, _ = from_text(text, settled)
            rows += frame.height
            yield frame
