"""A text file as UTF-8 with LF line ends, in pieces that each end with a record.

A piece is decoded while it is in the cache, and while polars parses the one before it.
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import chardet

from foldwise.data.files.opening import everything, require_room_for_bytes
from foldwise.errors import FoldwiseError

PIECE_BYTES = 1 << 24
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp1252"]


class Piece(NamedTuple):
    data: bytes
    encoding: str  # what it was saved in


def decoded(stream: Any) -> Iterator[Piece]:
    while data := _next_records(stream):
        found = chardet.detect(data, include_encodings=_ENCODINGS, max_bytes=len(data))["encoding"]
        if found is None:
            raise FoldwiseError("It is not text, Excel or Parquet. Save it as CSV.")
        encoding = found.upper()
        # Its line ends take two bytes, so it cannot be cut.
        if encoding == "UTF-16":
            data += everything(stream)
        if encoding != "UTF-8":
            data = data.decode(encoding, errors="replace").encode()
        # polars reads a file with bare CR line ends as one line.
        if b"\r" in data:
            data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        yield Piece(data, encoding)


def _next_records(stream: Any) -> bytes:
    """A line end within quotes does not end a record."""
    parts, size, quotes, step = [], 0, 0, PIECE_BYTES
    while part := stream.read(step) + stream.readline(PIECE_BYTES):
        require_room_for_bytes(size := size + len(part))
        parts.append(part)
        quotes += b'"' in part and part.count(b'"')
        if part.endswith(b"\n") and not quotes % 2:
            break
        step = PIECE_BYTES >> 12
    return b"".join(parts)


class Text:
    """Pieces that can be gone through more than once. Each is fetched when it is first reached.

    Skipped lines are emptied rather than removed, so that the rest keep their numbers.
    """

    def __init__(self, pieces: Iterable[Piece], skipped: Iterable[int]) -> None:
        self._coming, self._skipped = iter(pieces), set(skipped)
        self._held: list[bytes] = []
        self.encoding = "UTF-8"
        self.start = next(iter(self), b"")[: 1 << 16]

    def __iter__(self) -> Iterator[bytes]:
        place = 0
        while place < len(self._held) or self._fetch():
            yield self._held[place]
            place += 1

    def _fetch(self) -> bool:
        if (piece := next(self._coming, None)) is None:
            return False
        data = piece.data
        if self._skipped:
            lines = data.split(b"\n", max(self._skipped))
            data = b"\n".join(
                b"" if n in self._skipped else line for n, line in enumerate(lines, 1)
            )
            passed = data.count(b"\n")
            self._skipped = {number - passed for number in self._skipped if number > passed}
        if piece.encoding != "UTF-8":
            self.encoding = piece.encoding
        self._held.append(data)
        return True
