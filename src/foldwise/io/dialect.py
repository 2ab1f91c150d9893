"""How delimited text is laid out, from its first lines: its separator, header and plain types."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import polars as pl

from foldwise.errors import FoldwiseError
from foldwise.io.grid import NUMBER, check_header, filled, find_header, unnamed
from foldwise.io.records import Piece, Record, records, squeezed

SEPARATORS = ",;\t|"
_HEAD_ROWS, _HEAD_CELLS, _FEWEST_ROWS = 200, 4000, 12
_ROWS_FOR_SEPARATOR = 50
_DECIMAL_COMMA = re.compile(r"\d,\d")
_DECLARED = re.compile(rb'"?sep=([ -~\t])')
_ARFF = re.compile(rb"(\s++|%.*+)*+@relation\s", re.IGNORECASE)
_WORDED_DATE = re.compile(r"(\d\d? [^\W\d]{3,9}|[^\W\d]{3,9} \d\d?,?) \d{4}")


@dataclass(frozen=True)
class Layout:
    separator: str
    names: list[str]
    types: list[type[pl.DataType]]
    header_line: int  # its last, if a name has several; 0 if there is no header
    first_line: int  # of the rows
    decimal: str | None  # what the kind of file suggests

    @property
    def width(self) -> int:
        return len(self.names)

    @property
    def named_width(self) -> int:
        """Without the unnamed columns at the end."""
        return max((j for j, name in enumerate(self.names, 1) if name.strip()), default=0)


def refuse_other_formats(start: bytes) -> None:
    if b"\0" in start[:4096]:
        raise FoldwiseError("It is not text, Excel or Parquet. Save it as CSV.")
    if _ARFF.match(start):
        raise FoldwiseError("It is an ARFF file. Save it as CSV, as Weka and OpenML can.")


def find_separator(start: bytes, given: str | None) -> str:
    """The one given or declared; or the one that gives the most lines the same width."""
    if given is not None:
        given = {"tab": "\t", "\\t": "\t", "space": " "}.get(given, given)
        if len(given.encode()) != 1 or given in '"\r\n':
            raise FoldwiseError(f'The separator must be one plain character, not "{given}".')
        return given
    if declared := _DECLARED.match(start):
        return declared[1].decode()

    def regularity(separator: str) -> tuple[float, bool, int]:
        head = _head(records(Piece(start), separator), _ROWS_FOR_SEPARATOR)
        widths = Counter(len(record.cells) for record in head if record.cells)
        width, times = widths.most_common(1)[0] if widths else (0, 0)
        return (times / widths.total() if width > 1 else 0.0, separator != ",", width)

    present = [separator for separator in SEPARATORS if separator.encode() in start[: 1 << 16]]
    best = max(present, key=regularity, default=",")
    best = best if regularity(best)[0] else ","
    first = next((record.cells for record in records(Piece(start), best) if record.cells), [])
    return " " if len(first) == 1 and _has_spaces_between(start) else best


def _first_lines(start: bytes) -> Piece:
    lines = start.split(b"\n", _ROWS_FOR_SEPARATOR)[:-1]
    return Piece(b"".join(line + b"\n" for line in lines))


def _spaced_table(piece: Piece) -> list[list[str]]:
    """The header and rows, if spaces give all one width. R's header has a cell fewer."""
    table = [record.cells for record in records(piece, " ") if record.cells]
    widths = {len(cells) for cells in table[1:]}
    regular = len(widths) == 1 and max(widths) > 1 and max(widths) - len(table[0]) in (0, 1)
    return table if regular else []


def _has_spaces_between(start: bytes) -> bool:
    """One column of names or dates has spaces too, so it takes quotes or numbers to show it."""
    piece = _first_lines(start)
    if not (table := _spaced_table(squeezed(piece)) or _spaced_table(piece)):
        return False
    header, *rows = table
    if start.startswith(b'"'):
        return len(header) > 1
    if all(_WORDED_DATE.match(" ".join(cells)) for cells in rows):
        return False
    numeric = sum(
        2 * sum(bool(NUMBER.fullmatch(cell)) for cell in column) > len(rows)
        for column in zip(*rows, strict=True)
    )
    return len(header) > 1 and numeric > len(rows[0]) - len(header)


def is_aligned(start: bytes, separator: str) -> bool:
    """Whether a run of spaces is one separator. In pandas's files, it has empty cells within."""
    if separator != " ":
        return False
    piece = _first_lines(start)
    return bool(_spaced_table(squeezed(piece))) or not _spaced_table(piece)


def find_layout(
    start: Piece,
    separator: str,
    has_header: bool | None,
    decimal: str | None,
    as_text: Callable[[str], bool],
) -> Layout:
    head = list(_head(records(start, separator), _HEAD_ROWS))
    if _DECLARED.match(start.data):
        del head[0]
    if has_header is False:
        rows = [record for record in head if filled(record.cells)]
        below = [record.cells for record in rows]
        names = unnamed(Counter(map(len, below)).most_common(1)[0][0] if rows else 1)
        header_line = 0
        first_line = next((record.line for record in head if record.cells), 1)
    else:
        place = find_header([record.cells for record in head])
        below = [record.cells for record in head[place + 1 :] if filled(record.cells)]
        names = _fit_header(head[place].cells, below)
        header_line = head[place].last_line
        first_line = header_line + 1
        if has_header is None:
            check_header(names, below, header_line)
    # Where 1.234 may be a thousand, every number has to go through the careful reading.
    careful = (
        decimal == ","
        or separator == ";"
        or any(_DECIMAL_COMMA.search(" ".join(cells)) for cells in below)
    )
    types = [
        pl.String if careful or as_text(name.strip()) else _plain_type(below, j)
        for j, name in enumerate(names)
    ]
    suggested = None if careful and separator != "," else "."
    return Layout(separator, names, types, header_line, first_line, suggested)


def _head(coming: Iterable[Record], most: int) -> Iterator[Record]:
    """Enough to show the layout.

    Of a wide table that is few, counted from its last emptier line.
    """
    cells = rows = widest = 0
    for record in islice(coming, most):
        yield record
        if (width := filled(record.cells)) > 2 * widest:
            cells = rows = 0
        cells += width
        rows += bool(width)
        widest = max(width, widest)
        if cells > _HEAD_CELLS and rows > _FEWEST_ROWS:
            return


def _fit_header(header: list[str], below: list[list[str]]) -> list[str]:
    """Allow for a separator at the end of each row, and for R's header with no row-name cell."""
    if below and all(len(cells) == len(header) + 1 for cells in below):
        if not any(cells[-1].strip() for cells in below):
            return [*header, ""]
        if len({cells[0] for cells in below}) == len(below):
            return ["", *header]
    return header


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
