"""Text that stands for a value or for code, so that equal work can be told in any process."""

import copyreg
import dis
import inspect
import operator
import secrets
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from types import CodeType, FunctionType, LazyImportType
lazy import pickle

lazy import joblib
lazy from joblib.externals.loky.backend.reduction import dumps

# Code whose source cannot be read matches nothing that another process stored.
_THIS_PROCESS = secrets.token_hex(8)

# A user's function may name a lazy import that is still pending, which cloudpickle refuses.
copyreg.pickle(LazyImportType, lambda pending: (operator.getitem, ([pending.resolve()], 0)))


def content_key(value: object) -> str:
    """Text that is equal for equal values, in any process."""
    if value is None or isinstance(value, bool | int | float | str):
        return repr(value)
    if isinstance(value, tuple):
        return f"({','.join(map(content_key, value))})"
    try:
        return str(joblib.hash(value))
    except pickle.PicklingError, TypeError, AttributeError:
        # A lambda or a local class has no name to be hashed by, so hash its code.
        return str(joblib.hash(bytes(dumps(value))))


def code_in(value: object) -> list[object]:
    """The classes and functions that a value is made of."""
    held = [value]
    if hasattr(value, "get_params") and not isinstance(value, type):
        held += value.get_params().values()
    found: list[object] = []
    for one in held:
        found.append(one if hasattr(one, "__code__") or isinstance(one, type) else type(one))
        if isinstance(one, partial):
            found += code_in(one.func)
    return found


def code_version(code: object) -> str:
    """The version of the installed package that a class, function or module is in.

    For the user's own code, it is the source, with that of the code and the constants it names.
    """
    return "|".join(_versions(code, {}))


def _versions(code: object, seen: dict[int, object]) -> Iterator[str]:
    if id(code) in seen:
        return
    seen[id(code)] = code
    module = code.__name__ if inspect.ismodule(code) else getattr(code, "__module__", None)
    if release := _release(str(module).partition(".")[0]):
        yield release
        return
    try:
        yield inspect.getsource(code)  # type: ignore[arg-type]
    except OSError, TypeError:
        yield _THIS_PROCESS + str(id(code))
    for value in _named_by(code):
        if inspect.ismodule(value) or isinstance(value, type | FunctionType):
            yield from _versions(value, seen)
        elif _is_constant(value):
            yield repr(value)


def _release(package: str) -> str | None:
    if package in sys.stdlib_module_names and package != "__main__":
        return package
    module = sys.modules.get(package)
    version, file = getattr(module, "__version__", None), getattr(module, "__file__", None)
    # A package that is being worked on changes while its version stays.
    if version and (package == "foldwise" or (file and _is_installed(file))):
        return f"{package} {version}"
    return None


@cache
def _is_installed(file: str) -> bool:
    path = Path(file)
    folder = path.parent.parent if path.stem == "__init__" else path.parent
    return any(folder.glob("*.dist-info"))


def _named_by(code: object) -> Iterator[object]:
    """A class's bases and methods, or the values that a function takes from outside itself."""
    if isinstance(code, type):
        yield from code.__bases__
        for member in vars(code).values():
            method = member.fget if isinstance(member, property) else member
            if isinstance(method := getattr(method, "__func__", method), FunctionType):
                yield method
    elif isinstance(code, FunctionType):
        steps = list(_instructions(code.__code__))
        read = {step.argval for step in steps if step.opname == "LOAD_GLOBAL"}
        # What it assigns to, such as a count of its calls, is no constant.
        read -= {step.argval for step in steps if step.opname == "STORE_GLOBAL"}
        for name in sorted(read & code.__globals__.keys()):
            value = code.__globals__[name]
            yield value.resolve() if isinstance(value, LazyImportType) else value
        yield from code.__defaults__ or ()
        for cell in code.__closure__ or ():
            # A cell may be empty.
            with suppress(ValueError):
                yield cell.cell_contents


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _instructions(inner)


def _is_constant(value: object) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_constant, value))
    return value is None or isinstance(value, int | float | str | bytes)
