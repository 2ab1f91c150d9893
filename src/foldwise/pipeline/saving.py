"""A model or a step, with its settings and what it has learned, as arrays and JSON.

It is saved by name if it is built in, and by skops if it wraps an estimator. Of a user's own, the
class's name is saved, and opening it needs `trusted=`.
"""

import pkgutil
from collections.abc import Mapping
from typing import Any

from foldwise.components import Choice, Component
from foldwise.errors import FoldwiseError
from foldwise.io.container import is_plain
from foldwise.io.estimators import seal, unseal
from foldwise.io.saved import Saved, Trusted, full_name, shown
from foldwise.models.combination import COMBINATIONS
from foldwise.models.family import FAMILIES
from foldwise.models.wrapped.estimator import Wrapped
from foldwise.models.wrapped.pipelines import Head
from foldwise.steps.encoding import encode
from foldwise.steps.step import STEPS
from foldwise.steps.wrapped import WrappedStep
from foldwise.steps.wrapper import Wrapper

_WRAPPERS = {"model": Wrapped, "step": WrappedStep}


def _built_in(name: str) -> Component | None:
    known: Mapping[str, Component] = {**FAMILIES, **COMBINATIONS, **STEPS, encode.name: encode}
    return known.get(name)


def is_built_in(component: Component) -> bool:
    return type(_built_in(component.name)) is type(component)


def look(choice: Choice) -> str:
    """What a user would need to make it again."""
    name = shown(getattr(choice.component, "estimator", choice.component.name))
    values = ", ".join(f"{key} = {shown(value)}" for key, value in choice.settings.items())
    return f"{name} ({values})" if values else name


def save_choice(choice: Choice) -> Saved:
    component = choice.component
    if is_built_in(component) and is_plain(choice.settings):
        return {"name": component.name, "settings": choice.settings}
    for role, wrapper in _WRAPPERS.items():
        if isinstance(component, Wrapper) and type(component) is wrapper:
            sealed = seal((component.estimator, choice.settings), look(choice))
            return {"wraps": role, "sealed": sealed}
    own = {name: value for name, value in vars(component).items() if name != "revision"}
    is_ours = type(component).__module__.partition(".")[0] == "foldwise"
    if is_ours or not is_plain([own, choice.settings]):
        raise FoldwiseError(
            f"{component.name} cannot be saved, as it holds more than arrays and JSON. Keep its "
            "parameters and attributes plain, or make it a scikit-learn estimator and wrap that."
        )
    return {"class": full_name(type(component)), "attributes": own, "settings": choice.settings}


def load_choice(saved: Saved, trusted: Trusted) -> Choice[Any]:
    if "wraps" in saved:
        estimator, settings = unseal(saved["sealed"], trusted)
        return Choice(_WRAPPERS[saved["wraps"]](estimator), settings)
    if "class" in saved:
        own = object.__new__(_trusted_class(saved["class"], trusted))
        vars(own).update(saved["attributes"])
        return own.choose(**saved["settings"])
    if (component := _built_in(saved["name"])) is None:
        raise FoldwiseError(
            f'It needs "{saved["name"]}", which is not installed. Upgrade foldwise.'
        )
    return component.choose(**saved["settings"])


def _trusted_class(name: str, trusted: Trusted) -> type[Component]:
    """Nothing is imported unless the user named it."""
    if name not in trusted:
        raise FoldwiseError(
            f"It needs the class {name!r}, which is not foldwise's own and could run code. If you "
            f"trust the file, open it with trusted={[name]} (--trust)."
        )
    try:
        found = trusted[name] or pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise FoldwiseError(
            f"Its class {name!r} cannot be imported ({error}). Put the class itself in trusted=."
        ) from None
    if not (isinstance(found, type) and issubclass(found, Component)):
        raise FoldwiseError(f"{name!r} is neither a model nor a step. Trust the class that is.")
    return found


def save_state(state: object, choice: Choice) -> Saved:
    """What is not arrays and JSON is sealed by skops."""
    component = choice.component
    if is_built_in(component) or (is_plain(state) and not isinstance(component, Wrapper | Head)):
        return {"state": state}
    return {"sealed_state": seal(state, look(choice))}


def load_state(saved: Saved, choice: Choice, trusted: Trusted) -> object:
    if is_built_in(choice.component):
        return saved["state"]
    if "sealed_state" in saved or isinstance(choice.component, Wrapper | Head):
        return unseal(saved["sealed_state"], trusted)
    return saved["state"]
