"""What saved models and saved studies both hold: a schema, recipes, and versions."""

import platform
import sys
from collections.abc import Collection
from dataclasses import dataclass, fields, replace
from typing import Any

import foldwise.models
import foldwise.steps
from foldwise.components import Choice, Component
from foldwise.data.schema import Schema
from foldwise.data.table import Column, Conventions
from foldwise.data.target import Target
from foldwise.errors import FoldwiseError
from foldwise.io import container
from foldwise.io.container import is_plain
from foldwise.io.estimators import seal, unseal
from foldwise.io.replacing import FilePath, replacing
from foldwise.models.family import FAMILIES
from foldwise.models.wrapped.estimator import Wrapped
from foldwise.steps.encoding import encode
from foldwise.steps.step import STEPS
from foldwise.steps.wrapped import WrappedStep
from foldwise.study.tables import described, shown

Saved = dict[str, Any]
_WRAPPERS: dict[str, Any] = {"model": Wrapped, "step": WrappedStep}
_LIBRARIES = ("numpy", "scipy", "polars", "numba", "sklearn", "lightgbm", "xgboost", "optuna")


def versions() -> dict[str, str]:
    """Of Python, foldwise, and the libraries that this process has used."""
    used = {name: sys.modules[name].__version__ for name in _LIBRARIES if name in sys.modules}
    return {"foldwise": foldwise.__version__, "python": platform.python_version(), **used}


def write(path: FilePath, kind: str, content: Saved) -> None:
    with replacing(path) as stream:
        container.write(stream, {"kind": kind, "versions": versions(), **content})


def attributes(record: Any) -> Saved:
    """A dataclass as a dict, with nothing copied."""
    return {field.name: getattr(record, field.name) for field in fields(record)}


def save_schema(schema: Schema) -> Saved:
    """Most columns are read alike, so each way of reading is saved once."""
    own = [column.conventions for column in schema.features]
    places = {way: j for j, way in enumerate(dict.fromkeys([*own, *schema.conventions.values()]))}
    return attributes(schema) | {
        "features": [column.to_json() for column in schema.features],
        "target": attributes(schema.target),
        "conventions": {
            "distinct": [attributes(conventions) for conventions in places],
            "features": [places[conventions] for conventions in own],
            "roles": {name: places[way] for name, way in schema.conventions.items()},
        },
        "codes": {column.name: column.codes for column in schema.features if column.codes},
    }


def load_schema(saved: Saved) -> Schema:
    saved = dict(saved if "conventions" in saved else _from_format_1(saved))
    ways, codes = saved.pop("conventions"), saved.pop("codes")
    distinct = [Conventions(**fields) for fields in ways["distinct"]]
    features = tuple(
        replace(column, conventions=distinct[place], codes=codes.get(column.name, ()))
        for column, place in zip(
            map(Column.from_json, saved["features"]), ways["features"], strict=True
        )
    )
    return replace(
        Schema(**saved),
        features=features,
        target=Target(**saved["target"]),
        conventions={name: distinct[place] for name, place in ways["roles"].items()},
    )


def _from_format_1(schema: Saved) -> Saved:
    """Format 1 kept nothing of how a column was read, and took two-digit years from 1970."""
    ways = {
        "distinct": [{}, {"first_year": 1970}],
        "features": [int(Column.from_json(fields).kind == "date") for fields in schema["features"]],
        "roles": {schema["time"]: 1} if schema["time"] else {},
    }
    return schema | {"conventions": ways, "codes": {}}


@dataclass(frozen=True, repr=False)
class Shown:
    """A parameter's value that was an object, of which only the look is kept."""

    text: str

    def __repr__(self) -> str:
        return self.text


def save_params(params: dict[str, Any]) -> Saved:
    return {k: {"value": v} if is_plain(v) else {"shown": shown(v)} for k, v in params.items()}


def load_params(saved: Saved) -> dict[str, Any]:
    return {k: v["value"] if "value" in v else Shown(v["shown"]) for k, v in saved.items()}


def built_in(name: str) -> Component | None:
    return {**FAMILIES, **STEPS, encode.name: encode}.get(name)


def look(choice: Choice) -> str:
    """What a user would need to make it again."""
    estimator = getattr(choice.component, "estimator", None)
    return described(
        choice.component.name if estimator is None else shown(estimator), choice.settings
    )


def save_choice(choice: Choice) -> Saved:
    component: Any = choice.component
    name = component.name
    if type(built_in(name)) is type(choice.component) and is_plain(choice.settings):
        return {"name": name, "settings": choice.settings}
    for role, wrapper in _WRAPPERS.items():
        if type(component) is wrapper:
            return {
                "wraps": role,
                "sealed": seal((component.estimator, choice.settings), look(choice)),
            }
    raise FoldwiseError(
        f"{component.name} is neither built in nor wrapped, so it cannot be saved. "
        "Make it a scikit-learn estimator, and wrap that."
    )


def load_choice(saved: Saved, trusted: Collection[str]) -> Choice:
    if "wraps" in saved:
        estimator, settings = unseal(saved["sealed"], trusted)
        return Choice(_WRAPPERS[saved["wraps"]](estimator), settings)
    if (component := built_in(saved["name"])) is None:
        raise FoldwiseError(
            f'It needs "{saved["name"]}", which is not installed. Upgrade foldwise.'
        )
    return component.choose(**saved["settings"])
