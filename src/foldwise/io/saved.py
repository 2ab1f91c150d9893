"""What every class needs to turn itself into arrays and JSON, and to write those to a file."""

import platform
import sys
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

from foldwise.arrays import Settings
from foldwise.io import container
from foldwise.io.container import is_plain
from foldwise.io.replacing import FilePath, replacing
from foldwise.version import __version__

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

# Arrays and JSON, as `to_saved` gives them and `from_saved` takes them.
type Saved = dict[str, Any]
# The code that the user vouches for, by full name: the thing itself, or None if only named.
type Trusted = Mapping[str, object]
_LIBRARIES = ("numpy", "scipy", "polars", "numba", "sklearn", "lightgbm", "xgboost", "optuna")


def versions() -> dict[str, str]:
    """Of Python, foldwise, and the libraries that this process has used."""
    used = {name: sys.modules[name].__version__ for name in _LIBRARIES if name in sys.modules}
    return {"foldwise": __version__, "python": platform.python_version(), **used}


def write_saved(path: FilePath, kind: str, content: Saved) -> None:
    with replacing(path) as stream:
        container.write(stream, {"kind": kind, "versions": versions(), **content})


def attributes(record: DataclassInstance) -> Saved:
    """A dataclass as a dict, with nothing copied."""
    return {field.name: getattr(record, field.name) for field in fields(record)}


def full_name(code: Any) -> str:
    """The name by which a class or function is trusted."""
    return f"{code.__module__}.{code.__name__}"


def shown(value: object) -> str:
    """A parameter's value on one line."""
    return value if isinstance(value, str) else " ".join(repr(value).split())


@dataclass(frozen=True, repr=False)
class Shown:
    """A parameter's value that was an object, of which only the look is kept."""

    text: str

    def __repr__(self) -> str:
        return self.text


def save_params(params: Settings) -> Saved:
    return {k: {"value": v} if is_plain(v) else {"shown": shown(v)} for k, v in params.items()}


def load_params(saved: Saved) -> Settings:
    return {k: v["value"] if "value" in v else Shown(v["shown"]) for k, v in saved.items()}
