"""A text file as blocks of whole lines, in UTF-8 with LF line ends."""

from collections.abc import Collection, Iterable, Iterator
from itertools import chain
from typing import IO, NamedTuple

import chardet
import numpy as np

from foldwise.errors import FoldwiseError
from foldwise.io.opening import everything, require_room_for_bytes

PIECE_BYTES = 1 << 24
# With more code pages to choose from, a Western file that has few accents is taken for another.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
_WAY_OUT = "Save it as UTF-8 CSV, or name its encoding with --encoding or fw.read(encoding=)."


class _Piece(NamedTuple):
    text: str
    encoding: str


class Text(NamedTuple):
    blocks: Iterator[bytes]
    encoding: str  # what it was saved in


def decoded(stream: IO[bytes], encoding: str | None) -> Text:
    """The text in the encoding given, or else in that which chardet finds for each block."""
    if encoding is not None:
        _require_known(encoding)
    pieces = _pieces(stream, encoding)
    first = next(pieces, _Piece("", "utf-8"))
    texts = chain([first.text.removeprefix("\ufeff")], (piece.text for piece in pieces))
    blocks = (_with_line_feeds(text.encode()) for text in texts if text)
    return Text(blocks, first.encoding.upper())


def _require_known(encoding: str) -> None:
    try:
        "a".encode(encoding)
    except LookupError, TypeError, ValueError:
        raise FoldwiseError(
            f'There is no encoding "{encoding}". Use one of Python\'s names, such as cp1252.'
        ) from None


def _pieces(stream: IO[bytes], given: str | None) -> Iterator[_Piece]:
    lines = 0
    while data := _next_lines(stream):
        encoding = given or _detected(data)
        # A line end of several bytes cannot be cut after its first.
        if len("\n\n".encode(encoding)) > len("\n".encode(encoding)) + 1:
            data += everything(stream)
        try:
            yield _Piece(data.decode(encoding), encoding)
        except UnicodeDecodeError as error:
            line = lines + data.count(b"\n", 0, error.start) + 1
            raise FoldwiseError(
                f"Line {line} has the byte 0x{data[error.start]:02X}, which is not text in the "
                f"encoding {encoding}. {_WAY_OUT}"
            ) from None
        lines += count_lines(data)


def count_lines(data: bytes) -> int:
    """Several times as quick as `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))


def _detected(data: bytes) -> str:
    found = chardet.detect(data, include_encodings=_ENCODINGS, max_bytes=len(data))["encoding"]
    if found is None:
        raise FoldwiseError(f"It is not text, Excel or Parquet. {_WAY_OUT}")
    return found


def _next_lines(stream: IO[bytes]) -> bytes:
    """About a piece of bytes. It ends with a line, so that no character is cut in two."""
    data = stream.read(PIECE_BYTES)
    while not data.endswith(b"\n") and (more := stream.readline(PIECE_BYTES)):
        data += more
        require_room_for_bytes(len(data))
    return data


def _with_line_feeds(data: bytes) -> bytes:
    if b"\r" in data:
        # Python's csv writer ends lines with two CRs on Windows, unless it is told not to.
        data = data.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return data if data.endswith(b"\n") else data + b"\n"


def skipping(blocks: Iterable[bytes], skipped: Collection[int]) -> Iterator[bytes]:
    """Skipped lines are emptied rather than removed, so that the rest keep their numbers."""
    last = max(skipped, default=0)
    first = 1
    for block in blocks:
        if first <= last:
            lines = block.split(b"\n")
            block = b"\n".join(b"" if n in skipped else line for n, line in enumerate(lines, first))
            first += len(lines) - 1
        yield block
