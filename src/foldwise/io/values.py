"""Python values as JSON, with their arrays set aside.

What JSON lacks is a tag: `{"$tuple": []}`.
"""

import math
from typing import Any

import numpy as np

from foldwise.arrays import Array

_SCALARS = (type(None), bool, int, float, str)
_ARRAY_KINDS = "biufU"


def is_plain(value: Any) -> bool:
    """Whether `Packer` can hold it."""
    if isinstance(value, np.ndarray | np.generic):
        return _holds_no_objects(value.dtype)
    if type(value) is dict:
        return is_plain(list(value.items()))
    return all(map(is_plain, value)) if type(value) in (list, tuple) else type(value) in _SCALARS


def _holds_no_objects(dtype: np.dtype[Any]) -> bool:
    parts = [dtype[name] for name in dtype.names] if dtype.names else [dtype]
    return all(part.kind in _ARRAY_KINDS for part in parts)


class Packer:
    """Turns values into JSON's types. An array that occurs twice is kept once."""

    def __init__(self) -> None:
        self.arrays: list[Array] = []
        self._places: dict[int, int] = {}

    def pack(self, value: Any) -> Any:
        if value is None or type(value) is str:
            return value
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
        case str() | None:
            return value
        case list():
            return [unpack(item, arrays) for item in value]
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


def describe_type(dtype: np.dtype[Any]) -> Any:
    """A type code, or the fields of a record."""
    return [[name, dtype[name].str] for name in dtype.names] if dtype.names else dtype.str


def read_type(described: Any) -> np.dtype[Any]:
    fields = described if isinstance(described, str) else [tuple(pair) for pair in described]
    dtype = np.dtype(fields, align=True)
    if not _holds_no_objects(dtype):
        raise ValueError(f"an array has the type {dtype}")
    return dtype
