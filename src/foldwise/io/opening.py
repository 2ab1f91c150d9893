"""From a path to the bytes of a table: standard input, compression, and the limit on size."""

import bz2
import gzip
import io
import lzma
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from compression import zstd
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Literal, cast

import polars as pl

from foldwise.errors import FoldwiseError, listing
from foldwise.io.replacing import FilePath, is_held_open
from foldwise.limits import memory_limit, require_memory

type FileKind = Literal["Parquet", "workbook", "text"]
WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
# Text can start with PAR1 too, but no control character follows it.
_PARQUET = re.compile(rb"PAR1.{0,60}[\x00-\x08\x0e-\x1f]", re.DOTALL)
_ZIP = b"PK\x03\x04"
_OLD_WORKBOOK = b"\xd0\xcf\x11\xe0"
_WORKBOOK_PARTS = {"[Content_Types].xml", "META-INF/manifest.xml"}
_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], io.BufferedIOBase]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P\x90)": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    rb"\x28\xb5\x2f\xfd": zstd.open,
}
_OTHER_PACKERS = {b"7z\xbc\xaf": "7-Zip", b"Rar!\x1a": "RAR"}
_ENCRYPTED = 1  # among the flags of a zip's member
_BLOCK_BYTES = 1 << 26
_DAMAGE = (
    pl.exceptions.PolarsError,
    zipfile.BadZipFile,
    lzma.LZMAError,
    zstd.ZstdError,
    zlib.error,
    EOFError,
)


@contextmanager
def explaining(path: FilePath) -> Iterator[None]:
    """Whatever stops a file being read becomes one refusal that names it."""
    name = "standard input" if str(path) == "-" else f'"{path}"'
    try:
        yield
    except FoldwiseError as error:
        raise FoldwiseError(f"Cannot read {name}. {error}") from None
    except OSError as error:
        if is_held_open(error, path):
            raise FoldwiseError(
                f"Cannot read {name}: another program, such as Excel, has it open or access is "
                "denied. Close it there, or read a copy."
            ) from None
        cause = error.strerror or error
        raise FoldwiseError(f"Cannot read {name}: {cause}. Check the path.") from None
    except _DAMAGE as error:
        cause = str(error).splitlines()[0]
        raise FoldwiseError(f"Cannot read {name}: {cause}. Export or copy it again.") from None


@contextmanager
def opened(path: FilePath) -> Iterator[tuple[FileKind, IO[bytes]]]:
    """The kind of file, and a stream of it, unpacked."""
    with ExitStack() as stack:
        stream: IO[bytes] = (
            sys.stdin.buffer
            if str(path) == "-"
            else stack.enter_context(Path(path).expanduser().open("rb"))
        )
        if not isinstance(stream, io.BufferedReader):
            stream = io.BufferedReader(stream)  # type: ignore[type-var]
        start = stream.peek(64)
        if _PARQUET.match(start):
            yield "Parquet", _seekable(stream)
        elif start.startswith(_OLD_WORKBOOK):
            yield "workbook", stream
        elif start.startswith(_ZIP):
            stream = _seekable(stream)
            archive = stack.enter_context(zipfile.ZipFile(stream))
            if _WORKBOOK_PARTS.isdisjoint(archive.namelist()):
                yield "text", stack.enter_context(_only_member(archive))
            else:
                stream.seek(0)
                yield "workbook", stream
        else:
            yield "text", _unpacked(stream, start, stack)


def _seekable(stream: IO[bytes]) -> IO[bytes]:
    return stream if stream.seekable() else io.BytesIO(everything(stream))


def _unpacked(stream: IO[bytes], start: bytes, stack: ExitStack) -> IO[bytes]:
    for magic, name in _OTHER_PACKERS.items():
        if start.startswith(magic):
            raise FoldwiseError(f"It is packed with {name}. Unpack it, or use gzip or zip.")
    for magic, unpack in _DECOMPRESSORS.items():
        if re.match(magic, start):
            return cast("IO[bytes]", stack.enter_context(unpack(stream)))
    return stream


def _only_member(archive: zipfile.ZipFile) -> IO[bytes]:
    files = [name for name in archive.namelist() if name[-1] != "/" and "__MACOSX" not in name]
    if len(files) != 1:
        raise FoldwiseError(
            f"It is an archive of {listing(files, 4)}. Unpack the table that you want."
        )
    member = archive.getinfo(files[0])
    if member.flag_bits & _ENCRYPTED:
        raise FoldwiseError("It is an encrypted zip. Unpack it with its password first.")
    if Path(member.filename).suffix.lower() in (*WORKBOOKS, ".parquet"):
        raise FoldwiseError(f'It is an archive of "{member.filename}". Unpack it first.')
    try:
        return archive.open(member)
    except NotImplementedError:
        method = "Deflate64" if member.compress_type == 9 else f"method {member.compress_type}"
        raise FoldwiseError(
            f"It is a zip compressed by {method}, which Python cannot unpack. Unpack it first."
        ) from None


def require_room_for_bytes(size: int) -> None:
    """Parsing needs as much again as the bytes, and that counts against the limit."""
    require_memory(2 * size, "Reading it", "Use a sample of its rows, or save it as Parquet.")


def require_room_for_cells(cells: int) -> None:
    require_memory(8 * cells, f"About {cells:,} cells", "Use a sample of its rows.")


def measured(stream: IO[bytes]) -> tuple[IO[bytes], int]:
    """The stream and its size, if that is allowed. An unpacked or piped one is read to find out."""
    if isinstance(getattr(stream, "raw", None), io.FileIO) and stream.seekable():
        require_room_for_bytes(size := os.fstat(stream.fileno()).st_size)
        return stream, size
    data = everything(stream)
    return io.BytesIO(data), len(data)


def everything(stream: IO[bytes]) -> bytes:
    """The rest of a stream."""
    blocks = []
    size = 0
    while block := stream.read(min(_BLOCK_BYTES, memory_limit())):
        blocks.append(block)
        require_room_for_bytes(size := size + len(block))
    return b"".join(blocks)
