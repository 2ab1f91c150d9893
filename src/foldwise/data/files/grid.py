"""Find the table in a grid of cells: its header, its columns, and rows that are not data."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import polars as pl

from foldwise.data.frames import check_name
from foldwise.data.text import odd_one_out
from foldwise.errors import FoldwiseError, listing

# The name given to an unnamed first column, which is how R and pandas write row names.
ROW_NAMES = "(row names)"
_TOTAL = re.compile(r"(grand |sub-?)?(totals?|sum|summe|gesamt|totale|totaal)\s*:?", re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?\d*[.,]?\d+(e[-+]?\d+)?", re.IGNORECASE)


@dataclass(frozen=True)
class Body:
    """The rows under the header, and the line of the file that each is on."""

    frame: pl.DataFrame
    line_of: Callable[[int], int]
    decimal: str | None  # what the kind of file suggests, when no value settles it
    kind: str
    header_line: int
    separator: str | None = None


def skip_advice(line: int) -> str:
    return f"leave it out with --skip-line {line}, or fw.read(path, skip_lines=[{line}])"


def filled(cells: Sequence[str]) -> int:
    return sum(map(bool, map(str.strip, cells)))


def find_header(rows: Sequence[Sequence[str]]) -> int:
    """The first row that is about as full as the table below it. A title or a note is emptier."""
    counts = [filled(row) for row in rows]
    if not any(counts):
        raise FoldwiseError("It is empty. It needs a header and rows of data.")
    usual = Counter(count for count in counts if count).most_common()
    width = max(count for count, times in usual if times == usual[0][1])
    # A header may lack one name: that of a column of row names.
    header = next(i for i, count in enumerate(counts) if count >= max(width - 1, min(width, 2)))
    # A block of export details can be as wide as a narrow table, but a blank line ends it.
    for i in range(header + 1, min(header + 12, len(rows) - 1)):
        if not counts[i] and counts[i + 1] >= width > max(counts[header:i]):
            return i + 1
    full = next((i for i in range(header, len(rows)) if counts[i] >= width), header)
    details = all(
        not filled(cells) or (cells[0].strip() and filled(cells) <= 2)
        for cells in rows[header:full]
    )
    return (
        full
        if details and not any(_NUMBER.fullmatch(cell.strip()) for cell in rows[full])
        else header
    )


def name_columns(frame: pl.DataFrame, header: Sequence[str], line: int) -> pl.DataFrame:
    """Name the columns, leaving out those with neither a name nor a value."""
    names = [unicodedata.normalize("NFC", cell.strip()) for cell in header]
    named = [name for name in names if name]
    numbers = [name for name in named if _NUMBER.fullmatch(name)]
    if any(not name.isdigit() for name in numbers) and 2 * len(numbers) > len(named):
        raise FoldwiseError(
            f"Line {line} holds numbers where the column names should be. Add a header line."
        )
    if twice := [name for name, times in Counter(named).items() if times > 1]:
        raise FoldwiseError(
            f"The header on line {line} names {listing(twice)} more than once. Give each column "
            f"its own name; if the header has two rows, {skip_advice(line)}."
        )
    kept: list[pl.Series] = []
    for number, (name, column) in enumerate(zip(names, frame, strict=True), 1):
        check_name(name)
        if not name and _blank(column).all():
            continue
        if not name and kept:
            raise FoldwiseError(
                f"Column {number} has values but no name on line {line}. Name it; if that line "
                f"is not the header, {skip_advice(line)}."
            )
        kept.append(column.alias(name or ROW_NAMES))
    return pl.DataFrame(kept)


def _blank(column: pl.Series) -> pl.Series:
    if column.dtype != pl.String:
        return column.is_null()
    return (column.str.strip_chars() == "").fill_null(True)


def filled_rows(frame: pl.DataFrame) -> pl.Series | None:
    """Which rows hold anything; None if all do."""
    empty = pl.repeat(True, frame.height, eager=True)
    for column in sorted(frame, key=lambda column: column.dtype == pl.String):
        empty &= _blank(column)
        if not empty.any():
            return None
    return ~empty


def check_edges(body: Body) -> None:
    """Refuse a first or last row that is not data, and a header that comes again."""
    frame = body.frame
    if not frame.height:
        raise FoldwiseError("It has a header but no rows.")
    text = [column for column in frame if column.dtype == pl.String]
    if len(text) > 1 and frame.width > 2:
        # Stripping whole columns is slow, so only the rows that hold the name are compared.
        rows = text[0].str.contains(text[0].name, literal=True).arg_true()
        for column in (text[0], text[-1]):
            rows = rows.filter(column.gather(rows).str.strip_chars() == column.name)
        if len(rows):
            _refuse(body, rows[0], "repeats the header")
    if frame.height < 4:
        return
    last = frame.height - 1
    odd = [odd_one_out(column.head(30)) for column in text]
    if sum(found is not None and found[1] == 0 for found in odd) >= 2:
        _refuse(body, 0, "has words where the rest has numbers, like units or a second header")
    for row in range(last, max(last - 3, 1), -1):
        if _is_total(frame, row):
            _refuse(body, row, "looks like a row of totals")
    cells = [cell for cell in frame.row(last) if cell is not None and str(cell).strip()]
    note = cells[0] if len(cells) == 1 and frame.width > 2 else None
    if isinstance(note, str) and " " in note.strip() and (frame[:, 0] == note).sum() == 1:
        _refuse(body, last, f'looks like a note ("{note}")')


def _is_total(frame: pl.DataFrame, row: int) -> bool:
    for column in frame[:, :2]:
        cell = column[row]
        if isinstance(cell, str) and _TOTAL.fullmatch(cell.strip()) and (column == cell).sum() == 1:
            return True
    numbers = [column for column in frame if column.dtype.is_numeric() and column[row]]
    return len(numbers) > 1 and all(_sums_up(column, row) for column in numbers)


def _sums_up(column: pl.Series, row: int) -> bool:
    above = column.head(row)
    return abs(above.sum() - column[row]) <= 1e-6 * abs(column[row]) and (above != 0).sum() > 2


def _refuse(body: Body, row: int, problem: str) -> None:
    line = body.line_of(row)
    raise FoldwiseError(f"Line {line} {problem}. Delete it, or {skip_advice(line)}.")
