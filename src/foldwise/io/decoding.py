"""A text file as blocks of whole lines, in UTF-8 with LF line ends."""

import codecs
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, NamedTuple

import webencodings

from foldwise.errors import FoldwiseError
from foldwise.io.opening import require_room_for_bytes

PIECE_BYTES = 1 << 24


class Text(NamedTuple):
    blocks: Iterator[bytes]
    encoding: str  # what it was saved in


def decoded(stream: IO[bytes], encoding: str | None) -> Text:
    """The encoding is that of the byte order mark, or else the one given, or else UTF-8.

    None is guessed: the same bytes are good text in several code pages, so a guess can garble.
    """
    codec = _codec(encoding or "utf-8")
    blocks = iter(partial(stream.read, PIECE_BYTES), b"")
    with _refusing_bad_bytes(codec.name, lines_before=0):
        text, used = webencodings.iter_decode(blocks, codec, errors="strict")
    return Text(_whole_lines(text, used.name), used.name.upper())


def _codec(name: str) -> webencodings.Encoding:
    try:
        "a".encode(name)
    except (LookupError, TypeError, ValueError):
        raise FoldwiseError(
            f'There is no encoding "{name}". Use one of Python\'s names, such as cp1252.'
        ) from None
    return webencodings.Encoding(name, codecs.lookup(name))


@contextmanager
def _refusing_bad_bytes(encoding: str, lines_before: int) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError as error:
        line = lines_before + error.object.count(b"\n", 0, error.start) + 1
        raise FoldwiseError(
            f"Line {line} has the byte 0x{error.object[error.start]:02X}, which is not text in "
            f"the encoding {encoding}. Correct a stray byte; or if the file has another encoding, "
            "name it with --encoding, or fw.read(path, encoding=). Excel's plain CSV is "
            '"cp1252" in Western Europe and the Americas.'
        ) from None
    except UnicodeError as error:
        raise FoldwiseError(f"{error}. Name another encoding.") from None


def _whole_lines(text: Iterator[str], encoding: str) -> Iterator[bytes]:
    held: list[bytes] = []
    lines = 0
    while True:
        with _refusing_bad_bytes(encoding, lines):
            data = next(text, "").encode()
        if not data:
            break
        # A CR at the very end may be the first half of a line end.
        end = (data.rfind(b"\n") + 1) or (data.rstrip(b"\r").rfind(b"\r") + 1)
        if end:
            block = _with_line_feeds(b"".join([*held, memoryview(data)[:end]]))
            lines += block.count(b"\n")
            held = []
            yield block
        held.append(data[end:])
        require_room_for_bytes(sum(map(len, held)))
    if rest := _with_line_feeds(b"".join(held)):
        yield rest.removesuffix(b"\n") + b"\n"


def _with_line_feeds(data: bytes) -> bytes:
    if b"\r" not in data:
        return data
    # Python's csv writer ends lines with two CRs on Windows, unless it is told not to.
    return data.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")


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
