"""`fw.read`: from a path to a typed polars frame, whole or a piece at a time."""

import os
import re
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import IO, Literal, NamedTuple

import polars as pl

from foldwise.data.cells import Rules, Typed, type_table
from foldwise.data.frames import to_frame
from foldwise.data.missing import Markers, Missing
from foldwise.data.stray_rows import check_rows
from foldwise.data.table import Conventions, Learned
from foldwise.errors import FoldwiseError
from foldwise.forking import refuse_if_forked
from foldwise.io.delimited import read_delimited, read_in_pieces
from foldwise.io.grid import Body, FileOptions, comparable
from foldwise.io.opening import FileKind, explaining, measured, opened, require_room_for_cells
from foldwise.io.replacing import FilePath
lazy from foldwise.io.workbook import read_sheet

# How each frame that was handed out was typed, by its id and for as long as it lives.
_HANDED_OUT: dict[int, Typed] = {}
_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", " ": "spaces"}
PIECE_ROWS = 50_000


@dataclass(frozen=True, kw_only=True)
class Options(FileOptions):
    """Those of a file, and how to type its cells."""

    day_first: bool | None = None
    missing: Missing | None = None
    target: str | None = None  # a column whose spellings may be class labels
    learned: Learned | None = None  # for new rows
    lenient: bool = False  # for a description, which lists the columns that cannot be typed

    def keeps_text(self, name: str) -> bool:
        if self.learned and ((known := self.learned(name)) is None or known.decimal == ","):
            return True
        if self.target is not None and comparable(name) == comparable(self.target):
            return True
        return super().keeps_text(name)

    def rules(self, names: list[str]) -> Rules:
        return Rules(
            given=Conventions(self.decimal, self.day_first),
            markers=Markers.of(self.missing, names),
            as_text=self.as_text,
            target=self.target,
            learned=self.learned,
            lenient=self.lenient,
        )


@dataclass(frozen=True)
class HowRead:
    """What was found out about a file. None is not known, or does not apply."""

    kind: str
    header_line: int = 0
    separator: str | None = None
    decimal: str | None = None
    day_first: bool | None = None
    typed: Typed | None = field(default=None, repr=False, compare=False)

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
    decimal: Literal[".", ","] | None = None,
    day_first: bool | None = None,
    skip_lines: Iterable[int] = (),
    as_text: Callable[[str], bool] | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    missing: Missing | None = None,
) -> pl.DataFrame:
    r"""Read a CSV, TSV, compressed CSV, Excel or Parquet file; `"-"` is standard input.

    The options are needed only when a file is ambiguous, and then the refusal names the one to use.

    Args:
        path: The file.
        sheet: The name of a workbook's sheet, or its number from 1.
        separator: The character between fields.
        decimal: `"."` or `","`.
        day_first: Whether 01/02/2024 is the first of February.
        skip_lines: Lines to leave out, counted from 1, such as a row of units or totals.
        as_text: Says, given a column's name, whether to leave it as text.
        encoding: That of a text file which is not Unicode or Windows-1252, such as `"cp1251"`.
        header: False if no row names the columns, which are then `x0`, `x1` and so on. True if the
            names look like values.
        missing: The values that mean blank, in place of the usual ones: a list, or a list for each
            column by name. With `[]`, only an empty cell is blank.

    Examples:
        >>> import pathlib, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     path = pathlib.Path(folder, "sales.csv")
        ...     _ = path.write_text("day;amount\n01/02/2024;1.250,5\n02/02/2024;-999\n")
        ...     fw.read(path, day_first=True, missing=[-999]).rows()
        [(datetime.date(2024, 2, 1), 1250.5), (datetime.date(2024, 2, 2), None)]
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


def open_table(source: object, as_text: Callable[[str], bool] | None = None) -> pl.DataFrame:
    """A file, or a table in any form, as polars."""
    if isinstance(source, str | os.PathLike):
        return read(source, as_text=as_text)
    return to_frame(source)


def read_and_describe(path: FilePath, options: Options) -> tuple[pl.DataFrame, HowRead]:
    refuse_if_forked()
    with explaining(path), opened(path) as (kind, stream):
        frame, how = _whole(kind, stream, options)
        if how.typed is None:
            frame = _typed_parquet(frame, options)
    if how.typed is not None:
        _remember(frame, how.typed)
    return frame, how


def _remember(frame: pl.DataFrame, typed: Typed) -> None:
    _HANDED_OUT[id(frame)] = typed
    weakref.finalize(frame, _HANDED_OUT.pop, id(frame))


def part_of(frame: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    """Some columns of a frame that is as it was read, with the record of how they were typed."""
    part = pl.DataFrame([frame[name] for name in names])
    if typed := _HANDED_OUT.get(id(frame)):
        _remember(part, replace(typed, columns={name: typed.columns[name] for name in names}))
    return part


def typing_of(frame: pl.DataFrame) -> Typed | None:
    """How a frame was typed, if it was read from a file and has not been changed since.

    Options reach a `Dataset` through the frame that `read` returns, and its models need them too.
    """
    typed = _HANDED_OUT.get(id(frame))
    return typed if typed is not None and frame.equals(typed.frame) else None


def _typed_parquet(frame: pl.DataFrame, options: Options) -> pl.DataFrame:
    """Parquet has types of its own, so its cells are read again only if an option asks for it."""
    if options.missing is None and options.decimal is None and options.day_first is None:
        return frame
    typed = type_table(frame, options.rules(frame.columns))
    _remember(frame := typed.frame, typed)
    return frame


def _whole(kind: FileKind, stream: IO[bytes], options: Options) -> tuple[pl.DataFrame, HowRead]:
    if kind == "Parquet":
        table = pl.scan_parquet(stream)
        rows = table.select(pl.len()).collect().item()
        require_room_for_cells(rows * len(table.collect_schema()))
        return table.collect(), HowRead(kind)
    if kind == "text":
        return _typed_body(read_delimited(stream, options), options)
    return _typed_body(_read_workbook(stream, options), options)


def _read_workbook(stream: IO[bytes], options: Options) -> Body:
    return read_sheet(measured(stream)[0].read(), options)


def _typed_body(body: Body, options: Options) -> tuple[pl.DataFrame, HowRead]:
    rules = options.rules(body.frame.columns)
    check_rows(body, rules.markers)
    rules = replace(rules, suggested=body.decimal, separator=body.separator, in_file=True)
    typed = type_table(body.frame, rules)
    decimal = typed.settled.decimal or body.decimal
    how = HowRead(
        kind=body.kind,
        header_line=body.header_line,
        separator=body.separator,
        decimal=decimal,
        day_first=typed.settled.day_first,
        typed=typed,
    )
    return typed.frame, how


class Rows(NamedTuple):
    frame: pl.DataFrame
    as_written: Callable[[], pl.DataFrame]  # the same rows, with each cell as the file has it


@contextmanager
def renumbered(rows: int) -> Iterator[None]:
    """A refusal of a later piece gives its rows as they are in the whole file."""
    try:
        yield
    except FoldwiseError as error:
        message = re.sub(r"(?<=\b[Rr]ow )\d+", lambda row: str(int(row[0]) + rows), str(error))
        raise FoldwiseError(message) from None


def pieces(path: FilePath, options: Options) -> Iterator[Rows]:
    """A file of any size, as one frame after another. A workbook comes whole."""
    refuse_if_forked()
    with explaining(path), opened(path) as (kind, stream):
        if kind == "Parquet":
            yield from _of_parquet(stream, options)
        elif kind == "workbook":
            yield from _of_cells([_read_workbook(stream, options)], options)
        else:
            yield from _of_cells(read_in_pieces(stream, options), options)


def _of_parquet(stream: IO[bytes], options: Options) -> Iterator[Rows]:
    table = pl.scan_parquet(stream)
    for start in range(0, table.select(pl.len()).collect().item() or 1, PIECE_ROWS):
        frame = table.slice(start, PIECE_ROWS).collect()
        yield Rows(_typed_parquet(frame, options), frame.clone)


def _of_cells(bodies: Iterable[Body], options: Options) -> Iterator[Rows]:
    """Each piece is read by the conventions that those before it showed."""
    done = 0
    for body in bodies:
        with renumbered(done):
            frame, how = _typed_body(body, options)
        settled = how.typed.settled if how.typed else options
        options = replace(options, decimal=settled.decimal, day_first=settled.day_first)
        done += frame.height
        yield Rows(frame, body.as_written)
