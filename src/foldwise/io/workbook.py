"""One sheet of an Excel or OpenDocument workbook."""

import fastexcel
import polars as pl

from foldwise.errors import FoldwiseError, listing, unknown
from foldwise.io.grid import (
    Body,
    FileOptions,
    check_header,
    comparable,
    filled_rows,
    find_header,
    name_columns,
    unnamed,
    up_to_last,
)


def read_sheet(data: bytes, options: FileOptions) -> Body:
    """The rows under the header, as text."""
    name, grid = _chosen_sheet(data, options.sheet)
    lines = pl.int_range(1, grid.height + 1, eager=True)
    wanted = ~lines.is_in(list(options.skip_lines))
    grid = grid.filter(wanted)
    lines = lines.filter(wanted)
    if options.header is False:
        grid = pl.DataFrame([column for column in grid if column.null_count() < len(column)])
        header = unnamed(grid.width)
        header_line = 0
        first = filled_rows(grid).arg_max() or 0
    else:
        head = [[cell or "" for cell in row] for row in grid.head(200).rows()]
        place = find_header(head)
        header = head[place]
        header_line = lines[place]
        first = place + 1
        if options.header is None:
            check_header(header, head[first:], header_line)
    frame = name_columns(grid[first:], header, header_line)
    keep = up_to_last(filled_rows(frame)) if options.blank_rows else filled_rows(frame)
    frame = frame.filter(keep)
    return Body(
        frame,
        line_of=lambda row: lines[first:].filter(keep)[row],
        as_written=lambda: frame,
        decimal=".",
        kind=f'the sheet "{name}"',
        header_line=header_line,
    )


def _chosen_sheet(data: bytes, sheet: str | int | None) -> tuple[str, pl.DataFrame]:
    """The sheet asked for, or the only one that holds anything."""
    try:
        book = fastexcel.read_excel(data)
        names = book.sheet_names if sheet is None else [_find(book.sheet_names, sheet)]
        grids = {name: _cells(book, name) for name in names}
    except fastexcel.FastExcelError as error:
        raise FoldwiseError(f"{str(error).splitlines()[0]}. Save the workbook again.") from None
    tall = [name for name, grid in grids.items() if grid.height > 1]
    used = [name for name in tall if grids[name].width > 1] or tall or names[:1]
    if len(used) > 1:
        raise FoldwiseError(
            f"It has the sheets {listing(used)}. Choose one with --sheet, or fw.read(path, sheet=)."
        )
    return used[0], grids[used[0]]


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
        # A text cell such as "1.10" is read as a number too, and must keep its spelling.
        rounded = (shown.cast(pl.Float64, strict=False) != exact) & (exact % 1 != 0)
        columns.append(exact.cast(pl.String).zip_with(rounded.fill_null(False), shown))
    return pl.DataFrame(columns)
