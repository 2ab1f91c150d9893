"""What saved models and saved studies both hold: a schema, recipes, and versions."""

import platform
import sys
from collections.abc import Collection
from dataclasses import dataclass, fields, replace
from typing import Any

import foldwise.models
import foldwise.steps
from foldwise.archive import container
from foldwise.archive.estimators import seal, unseal
from foldwise.archive.values import is_plain
from foldwise.components import Choice, Component
from foldwise.data.schema import Schema
from foldwise.data.table import Column
from foldwise.data.target import Target
from foldwise.errors import FoldwiseError
from foldwise.models.family import FAMILIES
from foldwise.models.wrapped.estimator import Wrapped
from foldwise.steps.encoding import encode
from foldwise.steps.step import STEPS
from foldwise.steps.wrapped import WrappedStep
from foldwise.study.tables import described, shown
from foldwise.writing import FilePath, replacing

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
    features = [column.to_json() for column in schema.features]
    return attributes(schema) | {"features": features, "target": attributes(schema.target)}


def load_schema(saved: Saved) -> Schema:
    features = tuple(map(Column.from_json, saved["features"]))
    return replace(Schema(**saved), features=features, target=Target(**saved["target"]))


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
