"""One sheet of an Excel or OpenDocument workbook."""

import fastexcel
import polars as pl

from foldwise.data.files.grid import Body, filled_rows, find_header, name_columns
from foldwise.data.text import comparable
from foldwise.errors import FoldwiseError, listing, unknown


def read_sheet(data: bytes, sheet: str | int | None, skipped: frozenset[int]) -> Body:
    """Read the sheet asked for, or the only one that holds anything."""
    try:
        book = fastexcel.read_excel(data)
        names = book.sheet_names if sheet is None else [_find(book.sheet_names, sheet)]
        grids = {name: _cells(book, name) for name in names}
    except fastexcel.FastExcelError as error:
        raise FoldwiseError(f"{str(error).splitlines()[0]}. Save the workbook again.") from None
    used = [name for name, grid in grids.items() if grid.height > 1 and grid.width > 1] or names[:1]
    if len(used) > 1:
        raise FoldwiseError(
            f"It has the sheets {listing(used)}. Choose one with --sheet, or fw.read(path, sheet=)."
        )
    grid = grids[used[0]]
    lines = pl.int_range(1, grid.height + 1, eager=True)
    wanted = ~lines.is_in(list(skipped))
    grid, lines = grid.filter(wanted), lines.filter(wanted)
    head = [[cell or "" for cell in row] for row in grid.head(200).rows()]
    header = find_header(head)
    frame = name_columns(grid[header + 1 :], head[header], lines[header])
    below = lines[header + 1 :]
    if (keep := filled_rows(frame)) is not None:
        frame, below = frame.filter(keep), below.filter(keep)
    return Body(frame, lambda row: int(below[row]), ".", f'the sheet "{used[0]}"', lines[header])


def _find(names: list[str], sheet: str | int) -> str:
    for name in names:
        if comparable(name) == comparable(str(sheet)):
            return name
    if str(sheet).isdigit() and 1 <= int(sheet) <= len(names):
        return names[int(sheet) - 1]
    raise unknown("sheet", sheet, names)


def _cells(book: fastexcel.ExcelReader, name: str) -> pl.DataFrame:
    """Every cell as text. Numbers are read apart, because the reader's own text rounds them."""
    text, numbers = (
        book.load_sheet(name, header_row=None, skip_rows=0, dtypes=kind).to_polars()
        for kind in ("string", "float")
    )
    columns = []
    for shown, exact in zip(text, numbers, strict=True):
        fraction = (
            shown.cast(pl.Float64, strict=False).is_not_null() & (exact % 1 != 0)
        ).fill_null(False)
        columns.append(exact.cast(pl.String).zip_with(fraction, shown))
    return pl.DataFrame(columns)
