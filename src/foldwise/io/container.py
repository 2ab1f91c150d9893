"""A zip file of `manifest.json` and `arrays.bin`. Its checksums catch damage.

The manifest holds Python values as JSON, with their arrays set aside. What JSON lacks is a tag:
`{"$tuple": []}`.
"""

import json
import math
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from compression.zstd import ZstdError
from contextlib import contextmanager
from typing import IO, Any

import numpy as np

from foldwise.arrays import Array
from foldwise.errors import FoldwiseError
from foldwise.limits import require_memory

FORMAT = 2
_MANIFEST, _ARRAYS = "manifest.json", "arrays.bin"
_BLOCK_BYTES = 1 << 22
# Format 1 has Deflate, which is ten times as slow.
_METHODS = {zipfile.ZIP_STORED, zipfile.ZIP_ZSTANDARD, zipfile.ZIP_DEFLATED}
# Parsed JSON takes up to about this many times the room of its text.
_JSON_GROWTH = 30
_SIGNS_OF_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, ZstdError, EOFError, OSError, RuntimeError, MemoryError),
    *(ArithmeticError, AssertionError, AttributeError, LookupError, TypeError, ValueError),
)
_SCALARS = (type(None), bool, int, float, str)
_AS_THEY_ARE = frozenset({type(None), bool, int, str})
_ARRAY_KINDS = "biufU"


def write(stream: IO[bytes], content: Mapping[str, object], compress: bool = True) -> None:
    packer = Packer()
    manifest = {"format": FORMAT, **packer.pack(content)}
    manifest["arrays"] = [[describe_type(array.dtype), array.shape] for array in packer.arrays]
    method = zipfile.ZIP_ZSTANDARD if compress else zipfile.ZIP_STORED
    with zipfile.ZipFile(stream, "w", method, compresslevel=1) as archive:
        with archive.open(_MANIFEST, "w") as member:
            member.write(json.dumps(manifest, allow_nan=False).encode())
        with archive.open(_ARRAYS, "w", force_zip64=True) as member:
            for array in packer.arrays:
                for block in _blocks(np.ascontiguousarray(array)):
                    member.write(block.data)


def read(stream: IO[bytes]) -> dict[str, Any]:
    """The content. Call it, and whatever interprets the content, within `refusing_damage`."""
    with zipfile.ZipFile(stream) as archive:
        text, data = archive.getinfo(_MANIFEST), archive.getinfo(_ARRAYS)
        if {text.compress_type, data.compress_type} - _METHODS:
            raise ValueError("it is packed in an unknown way")
        needed = _JSON_GROWTH * text.file_size + data.file_size
        require_memory(needed, "Unpacked, it", "Open it on a larger machine.")
        with archive.open(text) as member:
            manifest = json.loads(member.read(text.file_size))
        if manifest["format"] not in range(1, FORMAT + 1):
            raise FoldwiseError(
                f"It is in format {manifest['format']}, and this release reads up to format "
                f"{FORMAT}. Upgrade foldwise."
            )
        layouts = [(read_type(dtype), shape) for dtype, shape in manifest.pop("arrays")]
        if (
            sum(dtype.itemsize * abs(math.prod(shape)) for dtype, shape in layouts)
            != data.file_size
        ):
            raise ValueError("its arrays are not the size that it declares")
        with archive.open(data) as member:
            arrays = [_read_array(member, dtype, shape) for dtype, shape in layouts]
    return dict(unpack(manifest, arrays))


def _blocks(array: Array) -> Iterator[Array]:
    raw = array.reshape(-1).view(np.uint8)
    return (raw[start : start + _BLOCK_BYTES] for start in range(0, len(raw), _BLOCK_BYTES))


def _read_array(member: IO[bytes], dtype: np.dtype, shape: list[int]) -> Array:
    array = np.empty(shape, dtype)
    for block in _blocks(array):
        block.data[:] = member.read(len(block))
    return array


@contextmanager
def refusing_damage() -> Iterator[None]:
    """A file can hold anything, so any failure to make sense of it is the file's fault."""
    try:
        yield
    except FoldwiseError:
        raise
    except _SIGNS_OF_DAMAGE as error:
        raise FoldwiseError(
            f"It is damaged, cut short, or not a file that foldwise saved ({error}). "
            "Copy it again, or save it again."
        ) from None


def is_plain(value: object) -> bool:
    """Whether `Packer` can hold it."""
    if isinstance(value, np.ndarray | np.generic):
        return _holds_no_objects(value.dtype)
    if type(value) is dict:
        return is_plain(list(value.items()))
    if type(value) is list or type(value) is tuple:
        return all(map(is_plain, value))
    return type(value) in _SCALARS


def _holds_no_objects(dtype: np.dtype) -> bool:
    parts = [dtype[name] for name in dtype.names] if dtype.names else [dtype]
    return all(part.kind in _ARRAY_KINDS for part in parts)


class Packer:
    """Turns values into JSON's types. An array that occurs twice is kept once."""

    def __init__(self) -> None:
        self.arrays: list[Array] = []
        self._places: dict[int, int] = {}

    def pack(self, value: object) -> Any:
        if type(value) in _AS_THEY_ARE:
            return value
        if type(value) is list:
            return [item if type(item) in _AS_THEY_ARE else self.pack(item) for item in value]
        if isinstance(value, np.ndarray) and _holds_no_objects(value.dtype):
            if self._places.setdefault(id(value), len(self.arrays)) == len(self.arrays):
                self.arrays.append(value)
            return {"$array": self._places[id(value)]}
        value = value.item() if isinstance(value, np.generic) else value
        if isinstance(value, float) and not math.isfinite(value):
            return {"$float": repr(value)}
        if isinstance(value, _SCALARS):
            return value
        if isinstance(value, list | tuple):
            items = [self.pack(item) for item in value]
            return items if isinstance(value, list) else {"$tuple": items}
        if not isinstance(value, dict):
            raise TypeError(f"A {type(value).__name__} is neither JSON nor a plain array.")
        if all(isinstance(key, str) and not key.startswith("$") for key in value):
            return {key: self.pack(item) for key, item in value.items()}
        return {"$dict": [[self.pack(key), self.pack(item)] for key, item in value.items()]}


def unpack(value: Any, arrays: list[Array]) -> Any:
    match value:
        case list():
            return [item if type(item) in _AS_THEY_ARE else unpack(item, arrays) for item in value]
        case {"$array": place}:
            return arrays[place]
        case {"$float": text}:
            return float(text)
        case {"$tuple": items}:
            return tuple(unpack(items, arrays))
        case {"$dict": pairs}:
            return dict(unpack(pairs, arrays))
        case dict():
            return {key: unpack(item, arrays) for key, item in value.items()}
    return value


def describe_type(dtype: np.dtype) -> str | list[list[str]]:
    """A type code, or the fields of a record."""
    return [[name, dtype[name].str] for name in dtype.names] if dtype.names else dtype.str


def read_type(described: str | list[list[str]]) -> np.dtype:
    fields = described if isinstance(described, str) else [tuple(pair) for pair in described]
    dtype = np.dtype(fields, align=True)
    if not _holds_no_objects(dtype):
        raise ValueError(f"an array has the type {dtype}")
    return dtype
