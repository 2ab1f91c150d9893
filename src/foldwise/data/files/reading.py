"""`fw.read`: from a path to a typed polars frame."""

import bz2
import gzip
import io
import lzma
import os
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

import polars as pl

from foldwise.data.files.delimited import read_delimited
from foldwise.data.files.grid import Body, check_edges
from foldwise.data.files.workbook import read_sheet
from foldwise.data.text import Conventions, evidence, parse, tidy
from foldwise.errors import FoldwiseError, listing

_WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_DECOMPRESSORS: dict[bytes, Callable[[bytes], bytes]] = {
    b"\x1f\x8b": gzip.decompress,
    b"BZh91AY": bz2.decompress,
    b"\xfd7zXZ": lzma.decompress,
}


def read(
    path: str | os.PathLike[str],
    *,
    sheet: str | int | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    day_first: bool | None = None,
    skip_lines: Iterable[int] = (),
    as_text: Callable[[str], bool] | None = None,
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
    """
    if decimal not in (None, ".", ","):
        raise FoldwiseError(f'The decimal mark is "." or ",", not "{decimal}".')
    name = "standard input" if str(path) == "-" else f'"{path}"'
    keep_text, skipped = as_text or (lambda _: False), frozenset(skip_lines)
    try:
        data = _contents(path)
        if data.startswith(b"PAR1"):
            return pl.read_parquet(io.BytesIO(data))
        if Path(path).suffix.lower() in _WORKBOOKS and data.startswith((b"PK", b"\xd0\xcf")):
            body = read_sheet(data, sheet, skipped)
        else:
            body = read_delimited(_unpacked(data), separator, decimal, skipped, keep_text)
        check_edges(body)
        return _typed(body, Conventions(decimal, day_first), keep_text)
    except FoldwiseError as error:
        raise FoldwiseError(f"Cannot read {name}. {error}") from None
    except OSError as error:
        raise FoldwiseError(
            f"Cannot read {name}: {error.strerror or error}. Check the path."
        ) from None
    except (
        pl.exceptions.PolarsError,
        zipfile.BadZipFile,
        lzma.LZMAError,
        zlib.error,
        EOFError,
    ) as error:
        cause = str(error).splitlines()[0]
        raise FoldwiseError(f"Cannot read {name}: {cause}. Export or copy it again.") from None


def _contents(path: str | os.PathLike[str]) -> bytes:
    return sys.stdin.buffer.read() if str(path) == "-" else Path(path).expanduser().read_bytes()


def _unpacked(data: bytes) -> bytes:
    if data.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            files = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
            if len(files) != 1:
                raise FoldwiseError(
                    f"It is an archive of {listing(files, 4)}. Unpack the table that you want, "
                    "or, if it is a workbook, end its name with .xlsx."
                )
            return archive.read(files[0])
    for magic, decompress in _DECOMPRESSORS.items():
        if data.startswith(magic):
            return decompress(data)
    return data


def _typed(body: Body, given: Conventions, as_text: Callable[[str], bool]) -> pl.DataFrame:
    text = [tidy(column) for column in body.frame if column.dtype == pl.String]
    wanted = [column for column in text if not as_text(column.name)]
    shown = evidence([column for column in wanted if column.head(50).str.contains(r"\d").any()])
    conventions = replace(
        given,
        decimal=given.decimal or shown.decimal or body.decimal,
        day_first=shown.day_first if given.day_first is None else given.day_first,
    )
    typed = [_truth_values(parse(column, conventions)) for column in wanted]
    return body.frame.with_columns(text).with_columns(typed).fill_nan(None)


def _truth_values(column: pl.Series) -> pl.Series:
    if column.dtype != pl.String or column.null_count() == len(column):
        return column
    if str(column.drop_nulls()[0]).lower() not in ("true", "false"):
        return column
    lower = column.str.to_lowercase()
    return lower == "true" if lower.drop_nulls().is_in(["true", "false"]).all() else column
