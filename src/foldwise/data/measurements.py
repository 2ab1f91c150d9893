"""Take a wide table's measurements as one block, since typing costs as much for any column.

A column of floats that has fractions is no date, code or identifier, so there is nothing to find.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from foldwise.arrays import Array
from foldwise.data.frames import is_pandas
from foldwise.data.reading import typing_of
from foldwise.data.roles import Predictors, array_predictors, require_room
from foldwise.data.table import Column, Table
from foldwise.io.grid import ROW_NAMES, check_name, comparable

_MANY_COLUMNS = 20
_ROWS_LOOKED_AT = 20
# Past this, copying the block takes longer than typing its columns, and far more memory.
_MOST_ROWS = 5000
# These go the long way, and so show how the rest would have been read.
_TYPED_TOO = 2


class Measurements(NamedTuple):
    """Columns that were set apart from a table."""

    names: list[str]
    values: Array
    like: str  # one that is still in the table
    order: list[str]  # all of the table's columns

    def joined(self, others: Predictors) -> Predictors:
        """Those of the rest of the table, with these back in their places."""
        typed = others.table
        read = typed.columns[typed.names.index(self.like)].conventions
        own = array_predictors(self.values, [Column(name, conventions=read) for name in self.names])
        places = {name: j for j, name in enumerate(self.order)}
        columns = (*typed.columns, *own.table.columns)
        order = np.argsort([places[column.name] for column in columns])
        values = np.hstack([typed.values, own.table.values]).take(order, 1)
        return replace(others, table=Table(values, [columns[j] for j in order.tolist()]))


def set_apart(
    source: object, named: list[str], suspected: list[str]
) -> tuple[object, Measurements | None]:
    """The table without its measurements, and those.

    Args:
        source: The table.
        named: The columns that the user named. They stay in it.
        suspected: The names of roles that came as values. Any such column stays too.
    """
    if isinstance(source, pl.DataFrame) and typing_of(source) is None:
        order, is_float = source.columns, [dtype.is_float() for dtype in source.dtypes]
    elif is_pandas(source) and source.ndim == 2:
        order = list(map(str, source.columns.tolist()))
        is_float = [isinstance(t, np.dtype) and t.kind == "f" for t in source.dtypes.tolist()]
    else:
        return source, None
    if sum(is_float) < _MANY_COLUMNS or len(source) > _MOST_ROWS or len(set(order)) < len(order):
        return source, None
    forms = list(map(comparable, order))
    if not set(forms).issuperset(map(comparable, named)):
        return source, None  # The refusal lists every column.
    staying = set(map(comparable, [*named, *suspected, ROW_NAMES]))
    places = np.flatnonzero(np.array(is_float) & [form not in staying for form in forms])
    by_place = source if isinstance(source, pl.DataFrame) else source.iloc
    head = by_place[:_ROWS_LOOKED_AT, places].to_numpy().astype(float)
    places = places[(np.abs(np.modf(head)[0]) > 0).any(0)]
    if len(places) < _MANY_COLUMNS:
        return source, None
    like, places = order[places[0]], places[_TYPED_TOO:]
    names = [order[j] for j in places.tolist()]
    for name in names:
        check_name(name)
    require_room(len(source), len(order))
    rest = by_place[:, np.delete(np.arange(len(order)), places)]
    return rest, Measurements(names, by_place[:, places].to_numpy(), like, order)
