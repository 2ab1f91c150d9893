"""Calls written out as Python, so that a report can say how to make a result again."""

import json
from collections.abc import Mapping
from datetime import timedelta

import numpy as np

_MOST_VALUES = 200


class Code(str):
    """Text that is Python already."""


def unwritten(what: str) -> Code:
    """A gap for the reader to fill. Python refuses it, so it cannot be run by mistake."""
    return Code(f"<{what}>")


def call(function: str, /, *arguments: object, **options: object) -> Code:
    """Such as `fw.folds.vfold(5, repeats=2)`."""
    given = [*map(literal, arguments), *(f"{k}={literal(v)}" for k, v in options.items())]
    return Code(f"{function}({', '.join(given)})")


def given(**options: object) -> dict[str, object]:
    """The options that are not None."""
    return {name: value for name, value in options.items() if value is not None}


def literal(value: object) -> str:
    """A value as Python, or a gap if it cannot be written in short."""
    match value:
        case Code():
            return value
        case str():
            return json.dumps(value, ensure_ascii=False)
        case np.generic():
            return literal(value.item())
        case None | int() | float() | range() | timedelta():
            return repr(value)
        case Mapping():
            return "{" + ", ".join(f"{literal(k)}: {literal(v)}" for k, v in value.items()) + "}"
        case list() | tuple() | np.ndarray() if len(value) > _MOST_VALUES:
            return unwritten(f"{len(value):,} values")
        case tuple():
            return f"({', '.join(map(literal, value))}{',' * (len(value) == 1)})"
        case list() | np.ndarray():
            return f"[{', '.join(map(literal, value))}]"
    return unwritten(f"your {type(value).__name__}")
