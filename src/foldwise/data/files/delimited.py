"""CSV and its kin: find the separator, the header and the types from the first lines."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice

import polars as pl

from foldwise.data.files.decoding import Text
from foldwise.data.files.grid import (
    Body,
    filled,
    filled_rows,
    find_header,
    name_columns,
)
from foldwise.data.files.parsing import parse_rows, records, refuse_ragged_rows
from foldwise.errors import FoldwiseError

_HEAD_ROWS, _HEAD_CELLS, _FEWEST_ROWS = 200, 4000, 12
_SEPARATORS = ",;\t|"
_DECIMAL_COMMA = re.compile(r"\d,\d")


def read_delimited(
    text: Text, separator: str | None, decimal: str | None, as_text: Callable[[str], bool]
) -> Body:
    """Parse the rows under the header. Columns that are not plain numbers stay text."""
    if declared := re.match(rb'"?sep=(.)', text.start):
        separator = separator or declared[1].decode()
    separator = _separator(text, separator)
    head = list(_first_records(text, separator, _HEAD_ROWS))
    if declared:
        head[0] = 1, []
    place = find_header([cells for _, cells in head])
    (line, header), below = head[place], [cells for _, cells in head[place + 1 :] if filled(cells)]
    header = _fit_header(header, below)
    # Where 1.234 may be a thousand, every number has to go through the careful reading.
    careful = (
        decimal == ","
        or separator == ";"
        or any(_DECIMAL_COMMA.search(" ".join(cells)) for cells in below)
    )
    types = [
        pl.String if careful or as_text(name.strip()) else _plain_type(below, j)
        for j, name in enumerate(header)
    ]

    def data_lines() -> Iterator[int]:
        return (
            number for number, cells in records(text, separator) if number > line and filled(cells)
        )

    frame = parse_rows(text, separator, line, types)
    if (keep := filled_rows(frame)) is not None:
        frame = frame.filter(keep)
    if frame.height and frame[:, -1].has_nulls():
        refuse_ragged_rows(text, separator, line, len(header), len(header) - _unnamed_tail(header))
    suggested = None if careful and separator in ";\t" else "."
    named = name_columns(frame, header, line)

    def line_of(row: int) -> int:
        return next(islice(data_lines(), row, None))

    return Body(named, line_of, suggested, f"{text.encoding} text", line, separator)


def cells_in(data: bytes) -> int:
    """Roughly, before the separator is known."""
    return data.count(b"\n") + max(data.count(separator.encode()) for separator in _SEPARATORS)


def _first_records(text: Text, separator: str, most: int) -> Iterator[tuple[int, list[str]]]:
    """Enough to show the layout.

    Of a wide table that is few, counted from its last emptier line.
    """
    cells = rows = widest = 0
    for line, record in islice(records(text, separator), most):
        yield line, record
        if (width := filled(record)) > 2 * widest:
            cells = rows = 0
        cells, rows, widest = cells + width, rows + bool(width), max(width, widest)
        if cells > _HEAD_CELLS and rows > _FEWEST_ROWS:
            return


def _separator(text: Text, given: str | None) -> str:
    if given is not None:
        given = "\t" if given in ("tab", "\\t") else given
        if len(given.encode()) != 1:
            raise FoldwiseError(f'The separator must be one plain character, not "{given}".')
        return given

    def regularity(separator: str) -> tuple[float, bool, int]:
        widths = Counter(len(cells) for _, cells in _first_records(text, separator, 50) if cells)
        width, times = widths.most_common(1)[0] if widths else (0, 0)
        return (times / widths.total() if width > 1 else 0.0, separator != ",", width)

    best = max((s for s in _SEPARATORS if s.encode() in text.start), key=regularity, default=",")
    return best if regularity(best)[0] else ","


def _fit_header(header: list[str], below: list[list[str]]) -> list[str]:
    """Allow for a separator at the end of each row, and for R's header with no row-name cell."""
    if below and all(len(cells) == len(header) + 1 for cells in below):
        if not any(cells[-1].strip() for cells in below):
            return [*header, ""]
        if len({cells[0] for cells in below}) == len(below):
            return ["", *header]
    return header


def _unnamed_tail(header: list[str]) -> int:
    return next((i for i, name in enumerate(reversed(header)) if name.strip()), 0)


def _plain_type(rows: list[list[str]], j: int) -> type[pl.DataType]:
    cells = [row[j] for row in rows if j < len(row) and row[j]]
    if not cells:
        return pl.String
    for convert, dtype in ((int, pl.Int64), (float, pl.Float64)):
        try:
            list(map(convert, cells))
        except ValueError:
            continue
        return dtype
    return pl.String
