"""Write frames to a file, one after another."""

from collections.abc import Iterable
from pathlib import Path
from typing import IO

import polars as pl

from foldwise.errors import FoldwiseError
from foldwise.io.opening import WORKBOOKS
from foldwise.io.replacing import FilePath

_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
_NUMBER = r"^[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?$"


def format_of(path: FilePath) -> str:
    """From the extension; CSV by default."""
    suffix = Path(path).suffix.lower()
    if suffix in (*WORKBOOKS, ".gz", ".bz2", ".xz", ".zst", ".zip"):
        raise FoldwiseError(f"Cannot write {suffix} files. Use .csv, .tsv, .json or .parquet.")
    return suffix[1:] if suffix in (".tsv", ".json", ".parquet") else "csv"


def _inert(text: pl.Series) -> pl.Series:
    """An apostrophe keeps a spreadsheet from running a cell as a formula."""
    risky = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
    return (
        ("'" + text).zip_with(risky.fill_null(False), text).alias(text.name)
        if risky.any()
        else text
    )


def _joined(lists: pl.Series) -> pl.Series:
    return lists.cast(pl.List(pl.String)).list.join("|")


def write_frames(frames: Iterable[pl.DataFrame], stream: IO[bytes], kind: str) -> None:
    if kind == "parquet":
        return pl.concat(frames, how="vertical_relaxed").write_parquet(stream)
    started = False
    for frame in frames:
        if kind == "json":
            stream.write((b"," if started else b"[") + frame.write_json().encode()[1:-1])
        else:
            frame = frame.with_columns(_joined(c) for c in frame if c.dtype == pl.List)
            text = (c for c in frame if isinstance(c.dtype, pl.String | pl.Categorical | pl.Enum))
            safe = frame.with_columns(_inert(column.cast(pl.String)) for column in text)
            safe.columns = _inert(pl.Series(frame.columns)).to_list()
            rows = safe.write_csv(
                include_header=not started, separator="\t" if kind == "tsv" else ","
            )
            stream.write(rows.encode())
        started = True
    stream.write(b"]\n" * (kind == "json"))
    return None
