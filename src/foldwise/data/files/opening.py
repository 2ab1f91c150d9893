"""From a path to the bytes of a table: standard input, compression, and the limit on size."""

import bz2
import gzip
import io
import lzma
import os
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from foldwise.errors import FoldwiseError, listing
from foldwise.limits import memory_limit, require_memory
from foldwise.writing import FilePath

WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_DECOMPRESSORS: dict[bytes, Any] = {b"\x1f\x8b": gzip, b"BZh91AY": bz2, b"\xfd7zXZ": lzma}
_BLOCK_BYTES = 1 << 26
_DAMAGE = (pl.exceptions.PolarsError, zipfile.BadZipFile, lzma.LZMAError, zlib.error, EOFError)


@contextmanager
def explaining(path: FilePath) -> Iterator[None]:
    """Whatever stops a file being read becomes one refusal that names it."""
    name = "standard input" if str(path) == "-" else f'"{path}"'
    try:
        yield
    except FoldwiseError as error:
        raise FoldwiseError(f"Cannot read {name}. {error}") from None
    except OSError as error:
        cause = error.strerror or error
        raise FoldwiseError(f"Cannot read {name}: {cause}. Check the path.") from None
    except _DAMAGE as error:
        cause = str(error).splitlines()[0]
        raise FoldwiseError(f"Cannot read {name}: {cause}. Export or copy it again.") from None


@contextmanager
def opened(path: FilePath) -> Iterator[tuple[str, Any]]:
    """The kind of file (`"Parquet"`, `"workbook"` or `"text"`), and a stream of it, unpacked."""
    with ExitStack() as stack:
        stream: Any = sys.stdin.buffer
        if str(path) != "-":
            stream = stack.enter_context(Path(path).expanduser().open("rb"))
        stream = stream if hasattr(stream, "peek") else io.BufferedReader(stream)
        start = stream.peek(8)
        if start.startswith(b"PAR1"):
            yield "Parquet", _seekable(stream)
        elif Path(path).suffix.lower() in WORKBOOKS and start.startswith((b"PK", b"\xd0\xcf")):
            yield "workbook", stream
        elif start.startswith(b"PK\x03\x04"):
            archive = stack.enter_context(zipfile.ZipFile(_seekable(stream)))
            yield "text", stack.enter_context(archive.open(_only_member(archive)))
        else:
            packers = [
                packer for magic, packer in _DECOMPRESSORS.items() if start.startswith(magic)
            ]
            yield "text", stack.enter_context(packers[0].open(stream)) if packers else stream


def _seekable(stream: Any) -> Any:
    return stream if stream.seekable() else io.BytesIO(everything(stream))


def _only_member(archive: zipfile.ZipFile) -> str:
    files = [name for name in archive.namelist() if name[-1] != "/" and "__MACOSX" not in name]
    if len(files) != 1:
        raise FoldwiseError(
            f"It is an archive of {listing(files, 4)}. Unpack the table that you want, "
            "or, if it is a workbook, end its name with .xlsx."
        )
    return files[0]


def require_room_for_bytes(size: int) -> None:
    """Parsing needs as much again as the bytes, and that counts against the limit."""
    require_memory(2 * size, "Reading it", "Use a sample of its rows, or save it as Parquet.")


def measured(stream: Any) -> tuple[Any, int]:
    """The stream and its size, if that is allowed. An unpacked or piped one is read to find out."""
    if isinstance(getattr(stream, "raw", None), io.FileIO) and stream.seekable():
        require_room_for_bytes(size := os.fstat(stream.fileno()).st_size)
        return stream, size
    data = everything(stream)
    return io.BytesIO(data), len(data)


def everything(stream: Any) -> bytes:
    """The rest of a stream."""
    blocks, size = [], 0
    while block := stream.read(min(_BLOCK_BYTES, memory_limit())):
        blocks.append(block)
        require_room_for_bytes(size := size + len(block))
    return b"".join(blocks)
