"""`fw.read`: from a path to a typed polars frame."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import IO, Any

import polars as pl

from foldwise.data.files.delimited import read_delimited
from foldwise.data.files.grid import Body
from foldwise.data.files.opening import explaining, measured, opened, require_room_for_cells
from foldwise.data.frames import without_nan
from foldwise.data.text import Conventions, evidence, may_be_typed, parse, tidy
from foldwise.errors import FoldwiseError
from foldwise.writing import FilePath

Missing = Iterable[str | float] | Mapping[str, Iterable[str | float]]
_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", " ": "spaces"}


@dataclass(frozen=True)
class Options:
    """Those of `read`."""

    sheet: str | int | None = None
    separator: str | None = None
    decimal: str | None = None
    day_first: bool | None = None
    skip_lines: Sequence[int] = ()
    as_text: Callable[[str], bool] | None = None
    encoding: str | None = None
    header: bool | None = None
    missing: Missing | None = None
    target: str | None = None  # a column whose spellings may be class labels
    blank_rows: bool = False  # whether a line of separators between rows is a row

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise FoldwiseError(f'The decimal mark is "." or ",", not "{self.decimal}".')

    def keeps_text(self, name: str) -> bool:
        return self.as_text is not None and self.as_text(name)


@dataclass(frozen=True)
class HowRead:
    """What was found out about a file. None is not known, or does not apply."""

    kind: str
    header_line: int = 0
    separator: str | None = None
    decimal: str | None = None
    day_first: bool | None = None

    def __str__(self) -> str:
        facts = [self.kind]
        if self.separator:
            facts.append(f"with {_SEPARATORS.get(self.separator, self.separator)} between fields")
        if self.header_line:
            facts.append(f"the header on line {self.header_line}")
        if self.decimal:
            facts.append(f"decimal {'points' if self.decimal == '.' else 'commas'}")
        if self.day_first is not None:
            facts.append(f"the {'day' if self.day_first else 'month'} first in dates")
        return ", ".join(facts)


def read(
    path: FilePath,
    *,
    sheet: str | int | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    day_first: bool | None = None,
    skip_lines: Iterable[int] = (),
    as_text: Callable[[str], bool] | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    missing: Missing | None = None,
) -> pl.DataFrame:
    """Read a CSV, TSV, compressed CSV, Excel or Parquet file; `"-"` is standard input.

    The options are needed only when a file is ambiguous, and then the refusal names the one to use.

    Args:
        path: The file.
        sheet: The name of a workbook's sheet, or its number from 1.
        separator: The character between fields.
        decimal: `"."` or `","`.
        day_first: Whether 01/02/2024 is the first of February.
        skip_lines: Lines to leave out, counted from 1, such as a row of units or totals.
        as_text: Says, given a column's name, whether to leave it as text.
        encoding: That of a text file which is not UTF-8 and has no byte order mark, such as
            `"cp1252"`.
        header: False if no row names the columns, which are then `x0`, `x1` and so on. True if the
            names look like values.
        missing: The values that mean blank, in place of the usual ones: a list, or a list for each
            column by name. With `[]`, only an empty cell is blank.
    """
    options = Options(
        sheet=sheet,
        separator=separator,
        decimal=decimal,
        day_first=day_first,
        skip_lines=list(skip_lines),
        as_text=as_text,
        encoding=encoding,
        header=header,
        missing=missing,
    )
    return read_and_describe(path, options)[0]


def read_and_describe(path: FilePath, options: Options) -> tuple[pl.DataFrame, HowRead]:
    with explaining(path), opened(path) as (kind, stream):
        return whole(kind, stream, options)


def whole(kind: str, stream: Any, options: Options) -> tuple[pl.DataFrame, HowRead]:
    if kind == "Parquet":
        table = pl.scan_parquet(stream)
        rows = table.select(pl.len()).collect().item()
        require_room_for_cells(rows * len(table.collect_schema()))
        return table.collect(), HowRead(kind)
    if kind == "text":
        return _typed(read_delimited(stream, options), options)
    return _typed(read_workbook(stream, options), options)


def read_workbook(stream: IO[bytes], options: Options) -> Body:
    from foldwise.data.files.workbook import read_sheet

    return read_sheet(measured(stream)[0].read(), options)


def _typed(body: Body, options: Options) -> tuple[pl.DataFrame, HowRead]:
    text = [tidy(column) for column in body.frame if column.dtype == pl.String]
    wanted = [column for column in text if not options.keeps_text(column.name)]
    shown = evidence([column for column in wanted if may_be_typed(column)])
    decimal = options.decimal or shown.decimal or body.decimal
    day_first = shown.day_first if options.day_first is None else options.day_first
    typed = [_truth_values(parse(column, Conventions(decimal, day_first))) for column in wanted]
    changed = {column.name: column for column in (*text, *typed)}
    frame = pl.DataFrame([without_nan(changed.get(column.name, column)) for column in body.frame])
    return frame, HowRead(body.kind, body.header_line, body.separator, decimal, day_first)


def _truth_values(column: pl.Series) -> pl.Series:
    if column.dtype != pl.String or column.null_count() == len(column):
        return column
    if str(column.drop_nulls()[0]).lower() not in ("true", "false"):
        return column
    lower = column.str.to_lowercase()
    return lower == "true" if lower.drop_nulls().is_in(["true", "false"]).all() else column
