"""Parse pieces of delimited text whose layout is known, into one row for each record."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import compress

import numpy as np
import polars as pl

from foldwise.errors import FoldwiseError
from foldwise.io.dialect import Layout
from foldwise.io.grid import NUMBER, filled, skip_advice
from foldwise.io.records import Piece, records, shapes

# Parsing these as numbers could lose a leading zero, or the last digits.
_CODE = r"(?:0[0-9][0-9.]*|-?[0-9]{16,})"
_QUOTE_ADVICE = 'Delete that quote, or write it as two within a pair of quotes: """".'

type Types = Sequence[type[pl.DataType]]


def parse_rows(pieces: Sequence[Piece], layout: Layout) -> pl.DataFrame:
    """Parse strictly with the types of the first rows; then with floats; then as text."""
    try:
        frame = _with_numbers(pieces, layout)
        # polars refuses a long row, but pads a short one in silence.
        may_be_ragged = frame[:, -1].has_nulls()
    except pl.exceptions.PolarsError:
        frame = parse_as_text(pieces, layout)
        may_be_ragged = True
    if may_be_ragged:
        for piece in pieces:
            _refuse_ragged_rows(piece, layout)
    if any(b'"' in piece.data for piece in pieces):
        _refuse_swallowed_rows(frame, pieces, layout)
    return frame


def parse_as_text(pieces: Sequence[Piece], layout: Layout) -> pl.DataFrame:
    return _parse(pieces, layout, [pl.String] * layout.width, truncate=True)


def lines_of(pieces: Sequence[Piece], layout: Layout) -> pl.Series:
    """The line that each record starts on."""
    return pl.Series(np.concatenate([shapes(piece, layout.separator).lines for piece in pieces]))


def _with_numbers(pieces: Sequence[Piece], layout: Layout) -> pl.DataFrame:
    types = _sparing_codes(pieces, layout)
    try:
        return _parse(pieces, layout, types)
    except pl.exceptions.PolarsError:
        if pl.Int64 not in types:
            raise
    frame = _parse(pieces, layout, [pl.Float64 if dtype == pl.Int64 else dtype for dtype in types])
    return frame.with_columns(
        column.cast(pl.Int64)
        for column, guessed in zip(frame, types, strict=True)
        if guessed == pl.Int64 and ((column % 1 == 0) & (column.abs() < 2**53)).all()
    )


def _sparing_codes(pieces: Sequence[Piece], layout: Layout) -> Types:
    """The types of the first rows, but text for a column that has a code in any row."""
    types = list(layout.types)
    bound = rf"[\x{ord(layout.separator):02x}\n]"
    anywhere = rf'(?:^|{bound})[ "]*{_CODE}[ "]*{bound}'

    def has_code(piece: Piece) -> bool:
        return bool(pl.Series([piece.data]).cast(pl.String).str.contains(anywhere).item())

    if all(dtype == pl.String for dtype in types):
        return types
    with ThreadPoolExecutor(2) as pool:
        suspects = list(compress(pieces, pool.map(has_code, pieces)))
    for piece in suspects:
        if numeric := [j for j, dtype in enumerate(types) if dtype != pl.String]:
            text = parse_as_text([piece], layout)[:, numeric]
            coded = text.select(pl.all().str.contains(rf"^ *{_CODE} *$").any()).row(0)
            for j in np.compress(coded, numeric):
                types[j] = pl.String
    return types


def _parse(
    pieces: Sequence[Piece], layout: Layout, types: Types, truncate: bool = False
) -> pl.DataFrame:
    schema = {f"column_{j}": dtype for j, dtype in enumerate(types)}
    # Under a header, polars neither sizes the table by its first row nor takes it for compressed.
    header = layout.separator.join(f'"{name}"' for name in schema).encode() + b"\n"
    read = partial(
        pl.read_csv, separator=layout.separator, schema=schema, truncate_ragged_lines=truncate
    )
    if not pieces:
        return pl.DataFrame(schema=schema)
    with ThreadPoolExecutor(2) as pool:
        return pl.concat(pool.map(lambda piece: read(header + piece.data), pieces))


def _refuse_ragged_rows(piece: Piece, layout: Layout) -> None:
    """Empty cells past the last column do no harm, nor does a lack of the unnamed last ones."""
    found = shapes(piece, layout.separator)
    least = layout.named_width
    odd = (found.widths < least) | (found.widths > layout.width)
    for row in np.flatnonzero(odd & (found.ends - found.starts > found.widths)):
        one = Piece(piece.data[found.starts[row] : found.ends[row]], int(found.lines[row]))
        cells, line, last_line = next(records(one, layout.separator))
        if not filled(cells if len(cells) < least else cells[layout.width :]):
            continue
        usual = f"the header on line {layout.header_line}" if layout.header_line else "the table"
        problem = f"Line {line} has {len(cells)} fields, and {usual} has {least}."
        if last_line > line:
            raise FoldwiseError(f"{problem} A quote on it runs to line {last_line}. Correct it.")
        raise FoldwiseError(
            f"{problem} Correct it (put quotes around a value that holds the separator), "
            f"or {skip_advice(line)}."
        )


def _refuse_swallowed_rows(frame: pl.DataFrame, pieces: Sequence[Piece], layout: Layout) -> None:
    """Two stray quotes in a column, such as ditto marks, make one cell of the rows between."""
    for place, column in enumerate(frame):
        if column.dtype != pl.String:
            continue
        rows = column.str.contains("\n", literal=True).arg_true()
        separators = column.gather(rows).str.count_matches(layout.separator, literal=True)
        if layout.width > 1:
            rows = rows.filter((separators > 0) & (separators % (layout.width - 1) == 0))
        numeric = _numeric_places(frame) if len(rows) else []
        for row, cell in zip(rows, column.gather(rows), strict=True):
            if _holds_rows(cell, place, numeric, layout):
                line = lines_of(pieces, layout)[row]
                last_line = line + cell.count("\n")
                raise FoldwiseError(
                    f"A quote on line {line} is closed by one on line {last_line}, and the lines "
                    f"between look like rows. {_QUOTE_ADVICE}"
                )


def _numeric_places(frame: pl.DataFrame) -> list[int]:
    head = (column.head(200).drop_nulls().cast(pl.String).str.strip_chars() for column in frame)
    return [
        place
        for place, cells in enumerate(head)
        if 2 * sum(bool(NUMBER.fullmatch(cell)) for cell in cells) >= max(len(cells), 1)
    ]


def _holds_rows(cell: str, place: int, numeric: list[int], layout: Layout) -> bool:
    """Whether each line of a cell would be a row of the table, were its quotes only text."""
    mark = layout.separator
    whole = f'{mark * place}"{cell}"{mark * (layout.width - 1 - place)}'
    rows = [line.split(mark) for line in whole.split("\n") if line]
    if any(len(row) != layout.width for row in rows):
        return False
    if rows[0][place].strip() == rows[-1][place].strip() == '"':
        return True
    numbers = [row[j].strip(' "') for row in rows for j in numeric if row[j].strip(' "')]
    if not numbers:
        return layout.width > 2 and len(rows) > 2
    return 2 * sum(bool(NUMBER.fullmatch(cell)) for cell in numbers) > len(numbers)
