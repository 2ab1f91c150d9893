"""Where the records of delimited text begin and end, which turns on what each quote means.

A quote opens a cell only at the cell's start, and only if another closes it at a cell's end. Any
other, such as an inch mark, is text. polars takes every quote to open or close, so each piece is
first rewritten to make that true.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from foldwise.arrays import Array
from foldwise.errors import FoldwiseError
from foldwise.io.decoding import count_lines
from foldwise.io.opening import require_room_for_bytes

_QUOTE, _LINE_END = b'"\n'
_WITHIN_QUOTES = rb'(?:[^"]++|"")*+'


class Piece(NamedTuple):
    """Whole records, in which each quote opens a cell, closes one, or is doubled."""

    data: bytes
    line: int = 1  # of the file, on which it starts


class Record(NamedTuple):
    cells: list[str]
    line: int
    last_line: int


class Shapes(NamedTuple):
    """For each record of a piece: its first byte, the byte after it, its line and its width."""

    starts: Array
    ends: Array
    lines: Array
    widths: Array


def _cell(separator: str) -> bytes:
    """Matches one cell. `quoted` is what a pair of quotes holds; `open` is never closed."""
    mark = re.escape(separator.encode())
    spaces = b"" if separator == " " else b" *+"
    return rb'%b"(?:(?P<quoted>%b)"%b(?=[%b\n])|(?P<open>%b)\Z)|[^%b\n]*+' % (
        spaces, _WITHIN_QUOTES, spaces, mark, _WITHIN_QUOTES, mark,
    )  # fmt: skip


def records(piece: Piece, separator: str) -> Iterator[Record]:
    """One at a time, so it is for a few. The quotes need not have been rewritten."""
    data, line = piece
    cell = re.compile(_cell(separator))
    start = 0
    while start < len(data):
        end = data.index(b"\n", start)
        if data.find(b'"', start, end) < 0:
            cells = data[start:end].decode().split(separator) if end > start else []
        else:
            cells = []
            for found in _cells_from(start, data, cell):
                quoted = found["quoted"]
                cells.append((found[0] if quoted is None else quoted.replace(b'""', b'"')).decode())
                end = found.end()
        last_line = line + data.count(b"\n", start, end)
        yield Record(cells, line, last_line)
        start = end + 1
        line = last_line + 1


def _cells_from(start: int, data: bytes, cell: re.Pattern[bytes]) -> Iterator[re.Match[bytes]]:
    while found := cell.match(data, start):
        yield found
        if found.end() == len(data) or data[found.end()] == _LINE_END:
            return
        start = found.end() + 1


def in_pieces(blocks: Iterable[bytes], separator: str) -> Iterator[Piece]:
    """Blocks of lines, cut again where records end."""
    held: list[bytes] = []
    line = 1
    for block in blocks:
        held.append(block)
        require_room_for_bytes(sum(map(len, held)))
        if len(held) > 1 and b'"' not in block:
            continue
        data = _requoted(b"".join(held), separator)
        end = _end_of_last_record(data)
        held = [data[end:]] if end < len(data) else []
        if end:
            yield (piece := Piece(data[:end], line))
            line += count_lines(piece.data)
    if held:
        raise FoldwiseError(f"A quote on line {line} is never closed. Close it, or delete it.")


def _requoted(data: bytes, separator: str) -> bytes:
    """Put quotes around a cell with a quote of its own, and drop the spaces around quoted ones."""
    if b'"' not in data or _is_plainly_quoted(data, separator):
        return data

    def rewritten(found: re.Match[bytes]) -> bytes:
        if found["open"] is not None:
            return found[0]
        quoted = found["quoted"]
        return b'"%b"' % (found[0].replace(b'"', b'""') if quoted is None else quoted)

    mark = re.escape(separator.encode())
    with_a_quote = rb'(?<![^%b\n])(?=[^%b\n"]*+")(?:%b)' % (mark, mark, _cell(separator))
    return re.sub(with_a_quote, rewritten, data)


def _is_plainly_quoted(data: bytes, separator: str) -> bool:
    codes = np.frombuffer(data, np.uint8)
    quotes = np.flatnonzero(codes == _QUOTE)
    bounds = np.zeros(256, bool)
    bounds[[_QUOTE, _LINE_END, ord(separator)]] = True
    # Before the first byte comes the last, which is a line end.
    return bool(bounds[codes[quotes[::2] - 1]].all() and bounds[codes[quotes[1::2] + 1]].all())


def _end_of_last_record(data: bytes) -> int:
    end = len(data)
    quotes = data.count(b'"') if b'"' in data else 0
    while quotes % 2:
        start = data.rfind(b"\n", 0, data.rindex(b'"', 0, end)) + 1
        quotes -= data.count(b'"', start, end)
        end = start
    return end


def squeezed(piece: Piece) -> Piece:
    """Without the spaces that only line columns up."""
    return piece._replace(data=re.sub(rb'("[^"]*")|(?<![^ \n]) +| +(?=\n)', rb"\1", piece.data))


def below(pieces: Iterable[Piece], line: int) -> Iterator[Piece]:
    """The pieces without the file's lines up to this one."""
    for piece in pieces:
        if piece.line > line:
            yield piece
        elif rest := piece.data.split(b"\n", line - piece.line + 1)[-1]:
            yield Piece(rest, line + 1)


def shapes(piece: Piece, separator: str) -> Shapes:
    codes = np.frombuffer(piece.data, np.uint8)
    outside = ~np.logical_xor.accumulate(codes == _QUOTE)
    line_ends = np.flatnonzero(codes == _LINE_END)
    closing = np.flatnonzero(outside[line_ends])
    ends = line_ends[closing] + 1
    separators = np.flatnonzero((codes == ord(separator)) & outside)
    return Shapes(
        starts=np.r_[0, ends[:-1]],
        ends=ends,
        lines=piece.line + np.r_[0, closing[:-1] + 1],
        widths=np.diff(np.searchsorted(separators, ends), prepend=0) + 1,
    )
