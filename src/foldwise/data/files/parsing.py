"""Parse delimited text whose layout is known. polars does it, and Python's `csv` finds faults."""

import csv
import io
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import Any

import polars as pl

from foldwise.data.files.decoding import Text
from foldwise.data.files.grid import filled, skip_advice
from foldwise.errors import FoldwiseError


def records(text: Text, separator: str) -> Iterator[tuple[int, list[str]]]:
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


def parse_rows(
    text: Text, separator: str, line: int, types: list[type[pl.DataType]]
) -> pl.DataFrame:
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
    refuse_ragged_rows(text, separator, line, len(types), len(types))
    rows = [cells for number, cells in records(text, separator) if number > line]
    padded = [(cells + [""] * len(types))[: len(types)] for cells in rows]
    return pl.DataFrame(padded, schema={str(j): pl.String for j in range(len(types))}, orient="row")


def _parse_as(text: Text, separator: str, line: int, types: list[Any]) -> pl.DataFrame:
    schema = {f"column_{j + 1}": dtype for j, dtype in enumerate(types)}
    spaced = f'{separator} "'.encode() in text.start

    def parse(data: bytes) -> pl.DataFrame:
        if spaced:
            # Spaces before a quoted field hide its quotes. Those within one are its own.
            data = re.sub(rb'(?:(?<=%s) +)?("[^"]*")' % re.escape(separator.encode()), rb"\1", data)
        return _read(data, separator=separator, schema=schema)

    with ThreadPoolExecutor(2) as pool:
        return pl.concat(pool.map(parse, _below(text, line)))


def _read(data: bytes, **options: Any) -> pl.DataFrame:
    # polars takes text such as "x^2" for the start of a zlib stream, so a line goes before it.
    lead = int(data.startswith(b"x"))
    return pl.read_csv(
        b"\n" * lead + data, has_header=False, skip_lines=lead, raise_if_empty=False, **options
    )


def _below(text: Text, line: int) -> Iterator[bytes]:
    """The pieces without the file's first lines."""
    for data in text:
        *passed, rest = data.split(b"\n", line)
        line -= len(passed)
        yield b"" if line else rest


def refuse_ragged_rows(text: Text, separator: str, header_line: int, most: int, least: int) -> None:
    """Find short rows too, because polars pads them in silence."""
    if all(_has_width(data, separator, most) for data in _below(text, header_line)):
        return
    first = header_line + 1
    for line, cells in records(text, separator):
        if line > header_line and filled(cells) and (len(cells) < least or filled(cells[most:])):
            raise FoldwiseError(
                f"Line {first} has {len(cells)} fields, and the header on line {header_line} has "
                f"{least}. Correct it (put quotes around a value that holds the separator), "
                f"or {skip_advice(first)}."
            )
        first = line + 1


def _has_width(data: bytes, separator: str, width: int) -> bool:
    """The quick answer for text with no quotes."""
    if b'"' in data:
        return False
    lines = _read(data, separator="\0", quote_char=None, schema={"line": pl.String})
    return (lines[:, 0].str.count_matches(separator, literal=True) == width - 1).all()
