"""Refuse rows that are not data: units, a repeated header, totals and notes."""

import re

import polars as pl

from foldwise.data.missing import Markers
from foldwise.data.text import odd_one_out
from foldwise.errors import FoldwiseError, listing
from foldwise.io.grid import NUMBER, Body, skip_advice

_TOTAL = re.compile(r"(grand |sub-?)?(totals?|sum|summe|gesamt|totale|totaal)\s*:?", re.IGNORECASE)
_UNIT = re.compile(r"[^\W\d]|[%°$€£¥]")
_NOTE_WORD = (
    r"(?i)^\s*(data |foot)?(sources?|notes?|quellen?|fuentes?|fontes?|bron)\s*\d*\s*:"
    r"|^\s*(©|(foot)?notes\s*$)"
)
_NOTE_MARK = r"^\s*([(\[]?\w{1,2}[)\]]|[*†‡#¹²³]+)(\s|$)"
_MOST_NOTES = 40
_FEWEST_ROWS = 4  # with fewer, nothing shows what a usual row is


def check_rows(body: Body, markers: Markers) -> None:
    """Refuse the first line that is no row, with the option that leaves it out."""
    frame = body.frame
    if body.first and body.last and not frame.height:
        raise FoldwiseError(
            "It has a header but no rows." if body.header_line else "It is empty. It needs rows."
        )
    if (row := _repeated_header(frame)) is not None:
        _refuse(body, [row], "repeats the header")
    if frame.height < _FEWEST_ROWS:
        return
    if body.first and (units := _units(frame, markers)):
        problem = f"has words ({listing(units, 3)}) where the rest has numbers"
        _refuse(
            body,
            [0],
            f"{problem}, like units or a second header. If they mean a blank, name them with "
            "--missing, or missing=",
        )
    if not body.last:
        return
    notes = _notes(frame)
    end = notes[0] if notes else frame.height
    for row in range(end - 1, max(end - 4, 1), -1):
        if _is_total(frame, row):
            _refuse(body, [row, *notes], "looks like a row of totals")
    if notes:
        _refuse(body, notes, f'looks like a note ("{" ".join(_cells(frame, end).values())}")')


def _refuse(body: Body, rows: list[int], problem: str) -> None:
    lines = [body.line_of(row) for row in rows]
    which = "it" if len(lines) == 1 else "it and the notes below it"
    raise FoldwiseError(f"Line {lines[0]} {problem}. Delete {which}, or {skip_advice(*lines)}.")


def _cells(frame: pl.DataFrame, row: int) -> dict[int, str]:
    """The cells that hold anything, by the column's place."""
    cells = ("" if cell is None else str(cell).strip() for cell in frame.row(row))
    return {place: cell for place, cell in enumerate(cells) if cell}


def _repeated_header(frame: pl.DataFrame) -> int | None:
    text = [column for column in frame if column.dtype == pl.String]
    if len(text) < 2:
        return None
    # Stripping whole columns is slow, so only the rows that hold the name are compared.
    rows = text[0].str.contains(text[0].name, literal=True).arg_true()
    for column in (text[0], text[-1]):
        rows = rows.filter(column.gather(rows).str.strip_chars() == column.name)
    return rows[0] if len(rows) else None


def _units(frame: pl.DataFrame, markers: Markers) -> list[str]:
    """The words of a first row that has no number, and several words above numbers."""
    cells = _cells(frame, 0)
    if any(map(NUMBER.fullmatch, cells.values())):
        return []
    words = [
        cell
        for place, cell in cells.items()
        if _UNIT.search(cell)
        and cell not in (markers[frame.columns[place]] or ())
        and _starts_oddly(frame[:, place])
    ]
    return words if len(words) > 1 else []


def _starts_oddly(column: pl.Series) -> bool:
    odd = odd_one_out(column.head(30)) if column.dtype == pl.String else None
    return odd is not None and odd[1] == 0


def _notes(frame: pl.DataFrame) -> list[int]:
    """The last rows, from the first of them that reads as a note."""
    tail: list[int] = []
    for row in range(frame.height - 1, max(frame.height - 1 - _MOST_NOTES, 1), -1):
        cells = _cells(frame, row)
        if not _is_short(cells, frame.width) and not re.match(_NOTE_WORD, cells.get(0, "")):
            break
        if cells:
            tail.insert(0, row)
    for place, row in enumerate(tail):
        if _is_note(_cells(frame, row), frame.head(row).tail(1000)):
            return tail[place:]
    return []


def _is_short(cells: dict[int, str], width: int) -> bool:
    """A note is a cell or two, at the left."""
    return not cells or (len(cells) <= 2 and max(cells) < min(3, width - 1))


def _is_note(cells: dict[int, str], above: pl.DataFrame) -> bool:
    """A mark that no row above has, or prose in a row that is emptier than any above."""
    place = min(cells)
    column = above[:, place].cast(pl.String)
    for mark in (_NOTE_WORD, _NOTE_MARK):
        if re.match(mark, cells[place]) and not column.str.contains(mark).any():
            return True
    rest = above[:, max(cells) + 1 :]
    if not rest.width or above.width < 3:
        return False
    blank = rest.select(pl.all_horizontal(pl.all().cast(pl.String).fill_null("") == "")).to_series()
    if (blank & column.is_not_null()).any():
        return False
    return any(_is_prose(cell, above[:, j].cast(pl.String)) for j, cell in cells.items())


def _is_prose(cell: str, above: pl.Series) -> bool:
    """Words that are not a value above, nor of one shape with all of those, as names are."""
    spaces = above.drop_nulls().str.strip_chars().str.count_matches(" ", literal=True)
    alike = len(spaces) > 0 and (spaces == cell.count(" ")).all()
    return " " in cell and not alike and not (above == cell).any()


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
