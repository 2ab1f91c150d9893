"""Text that stands for a value or for code, so that equal work can be told in any process."""

import inspect
import secrets
import sys
from typing import Any

# Code whose source cannot be read matches nothing that another process stored.
_THIS_PROCESS = secrets.token_hex(8)


def content_key(value: Any) -> str:
    """Text that is equal for equal values, in any process."""
    if value is None or isinstance(value, bool | int | float | str):
        return repr(value)
    if isinstance(value, tuple):
        return f"({','.join(map(content_key, value))})"
    import pickle

    import joblib
    from joblib.externals.loky.backend.reduction import dumps

    try:
        return str(joblib.hash(value))
    except (pickle.PicklingError, TypeError, AttributeError):
        # A lambda or a local class has no name to be hashed by, so hash its code.
        return str(joblib.hash(bytes(dumps(value))))


def code_in(value: Any) -> list[Any]:
    """The classes and functions that a value is made of."""
    nested = hasattr(value, "get_params") and not isinstance(value, type)
    held = [value, *(value.get_params().values() if nested else ())]
    return [one if hasattr(one, "__code__") or isinstance(one, type) else type(one) for one in held]


def code_version(code: Any) -> str:
    """The version of the package that a class, function or module is in, or else its source."""
    module = code.__name__ if inspect.ismodule(code) else getattr(code, "__module__", None)
    package = str(module).partition(".")[0]
    if package in sys.stdlib_module_names and package != "__main__":
        return package
    if version := getattr(sys.modules.get(package), "__version__", None):
        return f"{package} {version}"
    try:
        inherited = map(code_version, getattr(code, "__bases__", ()))
        return "|".join([inspect.getsource(code), *inherited])
    except (OSError, TypeError):
        return _THIS_PROCESS + str(id(code))
