"""Predictors as models see them: one matrix of floats, and what each column means."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from threading import RLock
from typing import Any, Literal

import numpy as np

from foldwise.arrays import Array

_BLOCK_CELLS = 1 << 16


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
        clock: If those were several: a zone whose summer time accounts for them.
        missing: The values that mean blank, if the user named them.
    """

    decimal: str | None = None
    day_first: bool | None = None
    dated: bool = False
    first_year: int | None = None
    zone: str | None = None
    offsets: tuple[int, ...] = ()
    clock: str | None = None
    missing: tuple[str, ...] | None = None


UNKNOWN = Conventions()
# Given a column's name: how training read it as numbers or dates, or None if it did not.
type Learned = Callable[[str], Conventions | None]


@dataclass(frozen=True)
class Column:
    """A predictor. A category is stored as its place in `levels`; a date as days since 1970."""

    name: str
    kind: Literal["number", "category", "date", "indicator"] = "number"
    levels: tuple[str, ...] = ()
    made_from: str | None = None
    codes: tuple[float, ...] = field(default=(), repr=False)  # numbers that mean blank
    conventions: Conventions = field(default=UNKNOWN, repr=False)  # how training read it
    # Set for a category whose strings the step `text` will read, in new rows too.
    spelling: Literal["label", "text"] | None = field(default=None, repr=False)

    @property
    def source(self) -> str:
        """The user's column that this one is, or was made from."""
        return self.name if self.made_from is None else self.made_from

    def part(self, name: str) -> Column:
        """A number that is made from this column."""
        return Column(f"{self.name} ({name})", made_from=self.source)

    def places(self, values: Array) -> Array:
        """A category's values as whole numbers: its levels, then unknown, then blank."""
        return np.where(np.isnan(values), len(self.levels) + 1, values).astype(np.intp)

    def to_json(self) -> list[object]:
        return [self.name, self.kind, list(self.levels), self.made_from, self.spelling]

    @classmethod
    def from_json(
        cls,
        fields: Sequence[Any],
        codes: tuple[float, ...] = (),
        conventions: Conventions = UNKNOWN,
    ) -> Column:
        name, kind, levels, made_from, *spelling = fields
        return cls(name, kind, tuple(levels), made_from, codes, conventions, *spelling)


class _Base:
    """A matrix, and what has been derived from it for all of its views."""

    def __init__(self, values: Array) -> None:
        # Numba would compile again for a read-only array, as one from the network is.
        self.values = np.array(
            values, np.float64, order="C", copy=None if values.flags.writeable else True
        )
        self.derived: dict[str, Any] = {}
        self.lock = RLock()

    def __reduce__(self) -> tuple[type[_Base], tuple[Array]]:
        return _Base, (self.values,)


class Table:
    """Rows of predictors. NaN is missing; a level new to training is coded `len(levels)`.

    `take` copies nothing, so a fold is only a list of positions until `values` is read.
    """

    # False for a table that has only a shape, or that carries another library's rows unread.
    has_matrix = True

    def __init__(self, values: Array, columns: Sequence[Column]) -> None:
        self.columns = tuple(columns)
        self._base = _Base(values)
        self._rows: Array | None = None

    def __len__(self) -> int:
        return len(self._base.values if self._rows is None else self._rows)

    @property
    def values(self) -> Array:
        """The matrix of these rows. Treat it as read-only."""
        return self._base.values if self._rows is None else self._base.values.take(self._rows, 0)

    def copy_values(self) -> Array:
        """The matrix of these rows, free to be changed."""
        return self._base.values.copy() if self._rows is None else self.values

    def blocks(self) -> Iterator[tuple[slice, Array]]:
        """The matrix a few rows at a time, so that a fold of a large table is never copied."""
        step = max(16, _BLOCK_CELLS // max(len(self.columns), 1))
        for start in range(0, len(self), step):
            rows = slice(start, start + step)
            yield rows, self.block(rows)

    def block(self, rows: slice) -> Array:
        """The matrix of a run of these rows. Treat it as read-only."""
        whole = self._base.values
        return whole[rows] if self._rows is None else whole.take(self._rows[rows], 0)

    def totals(self, weights: Array) -> Array:
        """Each column's weighted sum, if the table is `complete`."""
        whole = self._base.values
        if self._rows is None or 4 * len(self) < len(whole):
            return np.asarray(weights @ self.values)
        # Giving the other rows no weight is quicker than copying these.
        return np.asarray(np.bincount(self._rows, weights, len(whole)) @ whole)

    @property
    def complete(self) -> bool:
        """Whether no row of the whole matrix has a blank."""
        return self.derived("complete", lambda values: not np.isnan(values.sum()))

    @property
    def positions(self) -> Array:
        """Where these rows are in the matrix that `derived` works on."""
        return np.arange(len(self)) if self._rows is None else self._rows

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def as_numbers(self) -> list[Column]:
        """The columns once their values have been transformed: dates are dates no longer."""
        return [replace(c, kind="number") if c.kind == "date" else c for c in self.columns]

    @cached_property
    def categorical(self) -> Array:
        return np.array([column.kind == "category" for column in self.columns], dtype=bool)

    def take(self, rows: Array) -> Table:
        view = object.__new__(Table)
        view.__dict__.update(self.__dict__)
        view._rows = rows if self._rows is None else self._rows[rows]
        return view

    def with_columns(self, columns: Sequence[Column]) -> Table:
        """The same values, with other meanings."""
        whole = Table(self._base.values, columns)
        return whole if self._rows is None else whole.take(self._rows)

    def column(self, j: int) -> Array:
        """One column's values. Treat them as read-only."""
        return self._base.values[slice(None) if self._rows is None else self._rows, j]

    def select(self, columns: Sequence[int] | Array) -> Table:
        chosen = np.asarray(columns, dtype=np.intp)
        whole = self._base.values
        if self._rows is not None and 8 * len(chosen) < len(self.columns):
            values = whole[np.ix_(self._rows, chosen)]
        else:
            values = np.empty((len(self), len(chosen)))
            for rows, block in self.blocks():
                values[rows] = block[:, chosen]
        return Table(values, [self.columns[j] for j in chosen.tolist()])

    def repays_deriving(self, name: str) -> bool:
        """Whether `derived` would cost little more than working on these rows alone."""
        return name in self._base.derived or 2 * len(self) >= len(self._base.values)

    def derived[T](self, name: str, build: Callable[[Array], T]) -> T:
        """Compute something of the whole matrix once, for every view of it.

        This crosses splits, so it is only for codings that cannot change a fit.
        """
        with self._base.lock:
            if name not in self._base.derived:
                self._base.derived[name] = build(self._base.values)
            result: T = self._base.derived[name]
            return result


class Absent(Table):
    """The shape of a table without its values, as in a study that was opened without them."""

    has_matrix = False

    def __init__(self, rows: int, columns: Sequence[Column]) -> None:
        self.columns = tuple(columns)
        self._count = rows

    def __len__(self) -> int:
        return self._count

    def take(self, rows: Array) -> Absent:
        return Absent(len(rows), self.columns)
