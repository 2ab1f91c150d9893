"""Find the table in a grid of cells: its header and its columns."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import polars as pl

from foldwise.errors import FoldwiseError, listing

# The name given to an unnamed first column, which is how R and pandas write row names.
ROW_NAMES = "(row names)"
NUMBER = re.compile(r"[-+]?(\d*[.,]?\d+|\d+\.)(e[-+]?\d+)?", re.IGNORECASE)
_NO_VALUE = re.compile(r"[-?*.]*|n/?a|nan|null|none", re.IGNORECASE)
_YEARS = range(1800, 2200)


@dataclass(frozen=True, kw_only=True)
class FileOptions:
    """Where a file's table is, and how it is written. `fw.read` describes most of them."""

    sheet: str | int | None = None
    separator: str | None = None
    decimal: str | None = None
    skip_lines: Sequence[int] = ()
    as_text: Callable[[str], bool] | None = None
    encoding: str | None = None
    header: bool | None = None
    blank_rows: bool = False  # whether a line of separators between rows is a row

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise FoldwiseError(f'The decimal mark is "." or ",", not "{self.decimal}".')

    def keeps_text(self, name: str) -> bool:
        """Whether the parser must hand over this column as it is spelled."""
        return self.as_text is not None and self.as_text(name)


@dataclass(frozen=True)
class Body:
    """The rows under the header. Columns of plain numbers may be parsed; the rest are text."""

    frame: pl.DataFrame
    line_of: Callable[[int], int]  # the line of the file that a row starts on
    as_written: Callable[[], pl.DataFrame]  # the same rows, with every column as text
    decimal: str | None  # what the kind of file suggests, when no value settles it
    kind: str
    header_line: int  # 0 if there is none
    separator: str | None = None
    first: bool = True  # whether these rows begin the table
    last: bool = True  # and whether they end it


def comparable(text: str) -> str:
    """Text with what typing varies taken out: case, outer spaces, composed accents."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def check_name(name: str) -> None:
    if name == "*" or (name.startswith("^") and name.endswith("$")):
        raise FoldwiseError(f'polars takes the column name "{name}" for a pattern. Rename it.')


def skip_advice(*lines: int) -> str:
    options = " ".join(f"--skip-line {line}" for line in lines)
    them = "it" if len(lines) == 1 else "them"
    return f"leave {them} out with {options}, or fw.read(path, skip_lines={list(lines)})"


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
        if details and not any(NUMBER.fullmatch(cell.strip()) for cell in rows[full])
        else header
    )


def unnamed(width: int) -> list[str]:
    """The header of a file that has none. An array's columns have the same names."""
    return [f"x{j}" for j in range(width)]


def check_header(header: Sequence[str], below: Sequence[Sequence[str]], line: int) -> None:
    """Refuse a header that is like the rows below it: taking it for names would lose a row."""
    columns = [
        (name.strip(), [row[j].strip() for row in below if j < len(row)])
        for j, name in enumerate(header)
    ]
    if _is_data(columns):
        raise FoldwiseError(
            f"Line {line} holds values where the column names should be. Add a header line, or "
            "say that there is none with --no-header, or fw.read(path, header=False). If those "
            "are the names, use --header, or header=True."
        )


def _is_data(columns: list[tuple[str, list[str]]]) -> bool:
    numeric: dict[str, list[float]] = {}
    recurs: list[bool] = []
    for name, cells in columns:
        if _NO_VALUE.fullmatch(name):
            continue
        values = [cell for cell in cells if not _NO_VALUE.fullmatch(cell)]
        if NUMBER.fullmatch(name):
            numbers = filter(NUMBER.fullmatch, values)
            numeric.setdefault(name, []).extend(float(n.replace(",", ".")) for n in numbers)
        elif values and all(map(NUMBER.fullmatch, values)):
            return False
        else:
            recurs.append(name in values)
    if not any(numeric.values()):
        # Among words alone, a name that comes again may be a repeated header, or a coincidence.
        repeats = max((cells.count(name) for name, cells in columns), default=0)
        same = {tuple(cell == name for cell in cells) for name, cells in columns}
        return len(recurs) > 1 and all(recurs) and repeats > 1 and len(same) > 1
    return any(recurs) or not _are_labels(numeric, beside_words=bool(recurs))


def _are_labels(numeric: dict[str, list[float]], beside_words: bool) -> bool:
    """Whether numbers name their columns, as years, wavelengths and pandas's 0, 1, 2 do."""
    if not all(name.isdecimal() for name in numeric):
        return False
    labels = list(map(int, numeric))
    steps = {after - before for before, after in pairwise(labels)}
    if len(labels) > 4 and steps == {1}:
        return True
    fractions = any(value % 1 for values in numeric.values() for value in values)
    apart = [
        not values or not min(values) / 1.1 <= label <= max(values) * 1.1
        for label, values in zip(labels, numeric.values(), strict=True)
    ]
    if all(label in _YEARS for label in labels):
        years_below = all(value in _YEARS for values in numeric.values() for value in values)
        return fractions or all(apart) or (steps == {1} and not years_below)
    if steps == {1} and labels[0] == 0:
        return fractions or any(apart) or (beside_words and len(labels) > 2)
    return len(labels) > 2 and len(steps) == 1 and (fractions or (beside_words and all(apart)))


def name_columns(frame: pl.DataFrame, header: Sequence[str], line: int) -> pl.DataFrame:
    """Name the columns, leaving out those with neither a name nor a value."""
    names = [unicodedata.normalize("NFC", cell.strip()) for cell in header]
    named = [name for name in names if name]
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


def filled_rows(frame: pl.DataFrame) -> pl.Series:
    """Which rows hold anything."""
    empty = pl.repeat(True, frame.height, eager=True)
    for column in sorted(frame, key=lambda column: column.dtype == pl.String):
        empty &= _blank(column)
        if not empty.any():
            break
    return ~empty


def up_to_last(filled: pl.Series) -> pl.Series:
    """Every row but the blank ones at the end, with which a spreadsheet pads a table."""
    return filled.reverse().cum_sum().reverse() > 0
