"""How a column is written: what a source shows, and a model remembers for its new rows."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Conventions:
    """How to read a column's cells. None means not known.

    Attributes:
        decimal: The decimal mark.
        day_first: Whether 01/02/2024 is the first of February.
        dated: Whether it holds dates, so that 20240131 is one.
        first_year: The first of the hundred years that a two-digit year can mean.
        zone: The name of its time zone.
        offsets: If its times gave offsets and no name: those, in minutes east of UTC.
        missing: The values that mean blank, if the user named them.
    """

    decimal: str | None = None
    day_first: bool | None = None
    dated: bool = False
    first_year: int | None = None
    zone: str | None = None
    offsets: tuple[int, ...] = ()
    missing: tuple[str, ...] | None = None


UNKNOWN = Conventions()
# Given a column's name: how training read it as numbers or dates, or None if it did not.
Learned = Callable[[str], Conventions | None]
