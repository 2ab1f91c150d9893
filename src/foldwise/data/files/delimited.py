"""CSV and its kin. This finds the layout from the first lines, and polars parses the rest."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import chardet
import polars as pl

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
    data: bytes,
    separator: str | None,
    decimal: str | None,
    skipped: frozenset[int],
    as_text: Callable[[str], bool],
) -> Body:
    """Parse the rows under the header. Columns that are not plain numbers stay text."""
    data, encoding = _as_utf8(data)
    data = _without_lines(data, skipped)
    if declared := re.match(rb'"?sep=(.)"?[^\n]*', data):
        separator, data = separator or declared[1].decode(), data[declared.end() :]
    separator = _separator(data, separator)
    head = list(_first_records(data, separator, _HEAD_ROWS))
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
            number for number, cells in _records(data, separator) if number > line and filled(cells)
        )

    frame = _parse(data, separator, line, types)
    if (keep := filled_rows(frame)) is not None:
        frame = frame.filter(keep)
    if frame.height and frame[:, -1].has_nulls():
        _refuse_ragged_rows(data, separator, line, len(header), len(header) - _unnamed_tail(header))
    if suggested is None and not careful:
        suggested = "."
    named = name_columns(frame, header, line)

    def line_of(row: int) -> int:
        return next(islice(data_lines(), row, None))

    return Body(named, line_of, suggested, f"{encoding} text", line, separator)


def _as_utf8(data: bytes) -> tuple[bytes, str]:
    encodings = ["utf-8", "utf-8-sig", "utf-16", "cp1252"]
    if not data:
        return data, "UTF-8"
    # More bytes under 128 can tell it nothing more.
    telling = min(len(data), 1 << 16) if data.isascii() else len(data)
    encoding = chardet.detect(data, include_encodings=encodings, max_bytes=telling)["encoding"]
    if encoding is None:
        raise FoldwiseError("It is not text, Excel or Parquet. Save it as CSV.")
    if encoding.lower() != "utf-8":
        data = data.decode(encoding, errors="replace").encode()
    # polars reads a file with bare CR line ends as one line.
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return data, encoding.upper()


def _without_lines(data: bytes, skipped: frozenset[int]) -> bytes:
    """Empty the lines rather than remove them, so that the rest keep their numbers."""
    if not skipped:
        return data
    lines = data.split(b"\n", max(skipped))
    return b"\n".join(b"" if number in skipped else line for number, line in enumerate(lines, 1))


def _records(data: bytes, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each record's last line and its cells."""
    text = io.TextIOWrapper(io.BytesIO(data), "utf-8", errors="replace", newline="")
    reader = csv.reader(text, delimiter=separator, skipinitialspace=True)
    line = 0
    try:
        for cells in reader:
            line = reader.line_num
            yield line, cells
    except csv.Error:
        raise FoldwiseError(f"A quote on line {line + 1} is never closed. Close it.") from None


def _first_records(data: bytes, separator: str, most: int) -> Iterator[tuple[int, list[str]]]:
    """Enough to show the layout.

    Of a wide table that is few, counted from its last emptier line.
    """
    cells = rows = widest = 0
    for line, record in islice(_records(data, separator), most):
        yield line, record
        if (width := filled(record)) > 2 * widest:
            cells = rows = 0
        cells, rows, widest = cells + width, rows + bool(width), max(width, widest)
        if cells > _HEAD_CELLS and rows > _FEWEST_ROWS:
            return


def _separator(data: bytes, given: str | None) -> str:
    if given is not None:
        given = "\t" if given in ("tab", "\\t") else given
        if len(given.encode()) != 1:
            raise FoldwiseError(f'The separator must be one plain character, not "{given}".')
        return given

    def regularity(separator: str) -> tuple[float, bool, int]:
        widths = Counter(len(cells) for _, cells in _first_records(data, separator, 50) if cells)
        width, times = widths.most_common(1)[0] if widths else (0, 0)
        return (times / widths.total() if width > 1 else 0.0, separator != ",", width)

    best = max(
        (s for s in _SEPARATORS if s.encode() in data[: 1 << 16]), key=regularity, default=","
    )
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


def _parse(data: bytes, separator: str, line: int, types: list[type[pl.DataType]]) -> pl.DataFrame:
    """Parse strictly with the types of the first rows; then with floats; then as text."""
    if b'"' in data and f'{separator} "'.encode() in data[: 1 << 16]:
        # Spaces before a quoted field hide its quotes. Those within one are its own.
        data = re.sub(rb'(?:(?<=%s) +)?("[^"]*")' % re.escape(separator.encode()), rb"\1", data)
    floats = [pl.Float64 if dtype == pl.Int64 else dtype for dtype in types]
    attempts: list[list[Any]] = [types, floats, [pl.String] * len(types)]
    for attempt in attempts:
        try:
            frame = pl.read_csv(
                data,
                has_header=False,
                skip_lines=line,
                separator=separator,
                schema={f"column_{j + 1}": dtype for j, dtype in enumerate(attempt)},
                raise_if_empty=False,
            )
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
    _refuse_ragged_rows(data, separator, line, len(types), len(types))
    rows = [cells for number, cells in _records(data, separator) if number > line]
    padded = [(cells + [""] * len(types))[: len(types)] for cells in rows]
    return pl.DataFrame(padded, schema={str(j): pl.String for j in range(len(types))}, orient="row")


def _refuse_ragged_rows(
    data: bytes, separator: str, header_line: int, most: int, least: int
) -> None:
    """Find short rows too, because polars pads them in silence."""
    if b'"' not in data:
        lines = pl.read_csv(
            data, has_header=False, separator="\0", quote_char=None, infer_schema=False
        )
        widths = lines[header_line:, 0].str.count_matches(separator, literal=True) + 1
        if (widths == most).all():
            return
    first = header_line + 1
    for line, cells in _records(data, separator):
        if line > header_line and filled(cells) and (len(cells) < least or filled(cells[most:])):
            raise FoldwiseError(
                f"Line {first} has {len(cells)} fields, and the header on line {header_line} has "
                f"{least}. Correct it (put quotes around "
                f"a value that holds the separator), or {skip_advice(first)}."
            )
        first = line + 1
