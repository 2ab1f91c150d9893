"""The errors that foldwise raises on purpose."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from numbers import Integral
from typing import TypeAliasType, get_args


class FoldwiseError(ValueError):
    """The base of every refusal. The message gives the cause and the way out."""


class FitError(FoldwiseError):
    """One setting cannot be fitted to these rows. In a study it fails that candidate alone."""


def listing(values: Iterable[object], most: int = 12) -> str:
    """Quote values for a message, cutting a long list short."""
    quoted = [f'"{value}"' for value in values]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def unknown(kind: str, name: object, choices: Iterable[object]) -> FoldwiseError:
    """The refusal of a name that is not among the choices."""
    known = [str(choice) for choice in choices]
    close = get_close_matches(str(name), known, n=1)
    hint = f' Did you mean "{close[0]}"?' if close else ""
    options = f" Choose from {listing(known, 24)}." if known else " There is none to choose from."
    return FoldwiseError(f'There is no {kind} "{name}".{hint}{options}')


def choices_of(literal: TypeAliasType) -> tuple[str, ...]:
    """The words of a `Literal`, and of the aliases within it."""
    parts = get_args(literal.__value__)
    return sum(((one,) if isinstance(one, str) else choices_of(one) for one in parts), ())


def require_choice(kind: str, name: object, literal: TypeAliasType) -> None:
    if name not in choices_of(literal):
        raise unknown(kind, name, choices_of(literal))


def whole_number(name: str, value: object, low: int, high: int) -> int:
    """Check an argument that counts something."""
    if isinstance(value, Integral) and not isinstance(value, bool) and low <= int(value) <= high:
        return int(value)
    raise FoldwiseError(f"{name} must be a whole number from {low:,} to {high:,}, not {value!r}.")


class FoldwiseWarning(UserWarning):
    """A result is right, but something about it deserves a look."""


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Around a call into someone else's estimator: whatever it raises fails that fit alone."""
    try:
        yield
    except FitError:
        raise
    except Exception as error:
        raise FitError(f"{name} raised {type(error).__name__}: {error}") from error
