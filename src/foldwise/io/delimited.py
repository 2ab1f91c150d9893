"""CSV and its kin: from a stream to the rows under the header, whole or a piece at a time."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import IO, NamedTuple

import numpy as np
import polars as pl

from foldwise.io.decoding import decoded, skipping
from foldwise.io.dialect import (
    SEPARATORS,
    Layout,
    find_layout,
    find_separator,
    is_aligned,
    refuse_other_formats,
)
from foldwise.io.grid import Body, FileOptions, filled_rows, name_columns, up_to_last
from foldwise.io.opening import measured, require_room_for_cells
from foldwise.io.parsing import lines_of, parse_as_text, parse_rows
from foldwise.io.records import Piece, below, in_pieces, shapes, squeezed

# The layout is found from no less than this.
START_BYTES = 1 << 16


class _Opened(NamedTuple):
    layout: Layout
    pieces: Iterator[Piece]  # under the header
    encoding: str


def read_delimited(stream: IO[bytes], options: FileOptions) -> Body:
    """All the rows."""
    stream, size = measured(stream)
    table = _open(stream, options, size)
    return _body(list(table.pieces), table, options, first=True, last=True)


def read_in_pieces(stream: IO[bytes], options: FileOptions) -> Iterator[Body]:
    """The same rows, in little memory."""
    table = _open(stream, options, size=0)
    for place, (pieces, last) in enumerate(_runs(table)):
        yield _body(pieces, table, options, first=place == 0, last=last)


def _open(stream: IO[bytes], options: FileOptions, size: int) -> _Opened:
    """`size` is how many of its bytes will be held at once."""
    text = decoded(stream, options.encoding)
    blocks = skipping(text.blocks, frozenset(options.skip_lines))
    held = _start(blocks)
    start = b"".join(held)
    refuse_other_formats(start)
    require_room_for_cells(int(size * _cells_for_each_byte(start[:START_BYTES])))
    separator = find_separator(start, options.separator)
    pieces = in_pieces(chain(held, blocks), separator)
    if is_aligned(start, separator):
        pieces = map(squeezed, pieces)
    head = Piece(b"".join(_start(piece.data for piece in pieces)))
    layout = find_layout(head, separator, options.header, options.decimal, options.keeps_text)
    return _Opened(layout, below(chain([head], pieces), layout.first_line - 1), text.encoding)


def _start(blocks: Iterator[bytes]) -> list[bytes]:
    held: list[bytes] = []
    while sum(map(len, held)) < START_BYTES and (block := next(blocks, b"")):
        held.append(block)
    return held


def _cells_for_each_byte(data: bytes) -> float:
    """Roughly, before the separator is known."""
    separators = max(data.count(separator.encode()) for separator in SEPARATORS)
    return (data.count(b"\n") + separators) / max(len(data), 1)


def _runs(table: _Opened) -> Iterator[tuple[list[Piece], bool]]:
    """Pieces to parse together, and whether they are the last.

    Each run has a row that is not blank. The last has two pieces' worth, so that the notes at the
    end of a table are seen whole, and with rows above them.
    """
    blank = b' \t\n"' + table.layout.separator.encode()
    held: list[Piece] = []
    filled: list[int] = []
    for piece in table.pieces:
        if piece.data.strip(blank):
            filled.append(len(held))
        held.append(piece)
        if len(filled) > 2:
            cut = filled[1]
            yield held[:cut], False
            held = held[cut:]
            filled = [place - cut for place in filled[1:]]
    yield held, True


def _body(
    pieces: Sequence[Piece], table: _Opened, options: FileOptions, first: bool, last: bool
) -> Body:
    layout = table.layout
    parsed = parse_rows(pieces, layout)
    keep = filled = filled_rows(parsed)
    if options.blank_rows and not filled.all():
        keep = filled | _are_rows(pieces, layout, options.skip_lines)
        if last:
            keep &= up_to_last(filled)

    def named(frame: pl.DataFrame) -> pl.DataFrame:
        rows = frame if keep.all() else frame.filter(keep)
        return name_columns(rows, layout.names, layout.header_line)

    return Body(
        named(parsed),
        line_of=lambda row: lines_of(pieces, layout).filter(keep)[row],
        as_written=lambda: named(parse_as_text(pieces, layout)),
        decimal=layout.decimal,
        kind=f"{table.encoding} text",
        header_line=layout.header_line,
        separator=layout.separator,
        first=first,
        last=last,
    )


def _are_rows(pieces: Sequence[Piece], layout: Layout, skipped: Iterable[int]) -> pl.Series:
    """A line of separators is a row. An empty line is one only in a table of one column."""
    if layout.width == 1:
        return ~lines_of(pieces, layout).is_in(list(skipped))
    widths = [shapes(piece, layout.separator).widths for piece in pieces]
    return pl.Series(np.concatenate(widths) > 1)
