"""CSV and its kin. This finds the layout from the first lines, and polars parses the rest."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice
from typing import Any

import polars as pl

from foldwise.data.files.decoding import Text
from foldwise.data.files.grid import (
    Body,
    filled,
    filled_rows,
    find_header,
    name_columns,
    skip_advice,
)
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
    suggested = {",": ".", "\t": None, ";": None}.get(separator, ".")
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
            number for number, cells in _records(text, separator) if number > line and filled(cells)
        )

    frame = _parse(text, separator, line, types)
    if (keep := filled_rows(frame)) is not None:
        frame = frame.filter(keep)
    if frame.height and frame[:, -1].has_nulls():
        _refuse_ragged_rows(text, separator, line, len(header), len(header) - _unnamed_tail(header))
    if suggested is None and not careful:
        suggested = "."
    named = name_columns(frame, header, line)

    def line_of(row: int) -> int:
        return next(islice(data_lines(), row, None))

    return Body(named, line_of, suggested, f"{text.encoding} text", line, separator)


def _records(text: Text, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each record's last line and its cells."""
    pieces = (io.TextIOWrapper(io.BytesIO(data), "utf-8", "replace", "") for data in text)
    reader = csv.reader(chain.from_iterable(pieces), delimiter=separator, skipinitialspace=True)
    line = 0
    try:
        for cells in reader:
            line = reader.line_num
            yield line, cells
    except csv.Error:
        raise FoldwiseError(f"A quote on line {line + 1} is never closed. Close it.") from None


def _first_records(text: Text, separator: str, most: int) -> Iterator[tuple[int, list[str]]]:
    """Enough to show the layout.

    Of a wide table that is few, counted from its last emptier line.
    """
    cells = rows = widest = 0
    for line, record in islice(_records(text, separator), most):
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


def _parse(text: Text, separator: str, line: int, types: list[type[pl.DataType]]) -> pl.DataFrame:
    """Parse strictly with the types of the first rows; then with floats; then as text."""
    floats = [pl.Float64 if dtype == pl.Int64 else dtype for dtype in types]
    attempts: list[list[Any]] = [types, floats, [pl.String] * len(types)]
    for attempt in attempts:
        try:
            frame = _parse_as(text, separator, line, attempt)
        except pl.exceptions.PolarsError:
            continue
        if attempt is not floats:
            return frame
        return frame.with_columns(
            column.cast(pl.Int64)
            for column, guessed in zip(frame, types, strict=True)
            if guessed == pl.Int64 and ((column % 1 == 0) & (column.abs() < 2**53)).all()
        )
    # What polars cannot follow, such as a stray quote or empty cells past the last column.
    _refuse_ragged_rows(text, separator, line, len(types), len(types))
    rows = [cells for number, cells in _records(text, separator) if number > line]
    padded = [(cells + [""] * len(types))[: len(types)] for cells in rows]
    return pl.DataFrame(padded, schema={str(j): pl.String for j in range(len(types))}, orient="row")


def _parse_as(text: Text, separator: str, line: int, types: list[Any]) -> pl.DataFrame:
    schema = {f"column_{j + 1}": dtype for j, dtype in enumerate(types)}
    spaced = f'{separator} "'.encode() in text.start

    def parse(data: bytes) -> pl.DataFrame:
        if spaced:
            # Spaces before a quoted field hide its quotes. Those within one are its own.
            data = re.sub(rb'(?:(?<=%s) +)?("[^"]*")' % re.escape(separator.encode()), rb"\1", data)
        return pl.read_csv(
            data, has_header=False, separator=separator, schema=schema, raise_if_empty=False
        )

    with ThreadPoolExecutor(2) as pool:
        return pl.concat(pool.map(parse, _below(text, line)))


def _below(text: Text, line: int) -> Iterator[bytes]:
    """The pieces without the file's first lines."""
    for data in text:
        *passed, rest = data.split(b"\n", line)
        line -= len(passed)
        yield b"" if line else rest


def _refuse_ragged_rows(
    text: Text, separator: str, header_line: int, most: int, least: int
) -> None:
    """Find short rows too, because polars pads them in silence."""
    if all(_has_width(data, separator, most) for data in _below(text, header_line) if data):
        return
    first = header_line + 1
    for line, cells in _records(text, separator):
        if line > header_line and filled(cells) and (len(cells) < least or filled(cells[most:])):
            raise FoldwiseError(
                f"Line {first} has {len(cells)} fields, and the header on line {header_line} has "
                f"{least}. Correct it (put quotes around "
                f"a value that holds the separator), or {skip_advice(first)}."
            )
        first = line + 1


def _has_width(data: bytes, separator: str, width: int) -> bool:
    """The quick answer for text with no quotes."""
    if b'"' in data:
        return False
    lines = pl.read_csv(data, has_header=False, separator="\0", quote_char=None, infer_schema=False)
    return (lines[:, 0].str.count_matches(separator, literal=True) == width - 1).all()
