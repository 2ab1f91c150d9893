"""The edge between users' tables and polars, in both directions. pandas stays optional."""

import os
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol, TypeGuard

import numpy as np
import polars as pl
lazy import pandas as pd

from foldwise.arrays import Array
from foldwise.errors import FoldwiseError, listing, unknown
from foldwise.forking import refuse_if_forked
from foldwise.io.grid import check_name, comparable


class SupportsArray(Protocol):
    """A NumPy array, or a pandas or polars series or frame."""

    def __array__(self) -> Array: ...


class ArrowStream(Protocol):
    def __arrow_c_stream__(self) -> object: ...


# One value for each row, as a user gives them.
type ColumnLike = Sequence[object] | SupportsArray
# Columns by name. A mapping's keys are invariant, so no narrower type admits every kind of name.
type NamedColumns = Mapping[Any, object]
# A table as a user gives it: a path, a frame, a dict of columns, records or a 2-D array.
type TableLike = str | os.PathLike[str] | pl.LazyFrame | NamedColumns | ColumnLike | ArrowStream
# A table as a user gets it: pandas if their data came as pandas, and otherwise polars.
type Frame = pl.DataFrame | pd.DataFrame


def is_pandas(value: object) -> TypeGuard[pd.DataFrame | pd.Series]:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, pandas.DataFrame | pandas.Series)


def is_numeric_matrix(source: object) -> TypeGuard[Array]:
    return isinstance(source, np.ndarray) and source.ndim == 2 and source.dtype.kind in "biuf"


def index_of(source: object) -> pd.Index | None:
    """The labels of a pandas frame's rows. A series is one row, and its index names columns."""
    return source.index if is_pandas(source) and source.ndim == 2 else None


def is_records(source: object) -> bool:
    """Whether it is a list of rows, each a dict or a named tuple."""
    if not isinstance(source, list | tuple) or not source:
        return False
    return all(isinstance(row, Mapping) or hasattr(row, "_asdict") for row in source)


def _as_columns(source: object) -> object:
    """Records, or one row as a dict or a pandas series, as a dict of columns."""
    if is_pandas(source) and source.ndim == 1 and source.index.inferred_type == "string":
        source = source.to_dict()
    if isinstance(source, Mapping) and source and all(map(_is_cell, source.values())):
        source = [source]
    if not isinstance(source, Sequence) or not is_records(source):
        return source
    rows = [row if isinstance(row, Mapping) else row._asdict() for row in source]
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: [row.get(name) for row in rows] for name in names}


def _is_cell(value: object) -> bool:
    return isinstance(value, str | bytes) or not isinstance(value, Iterable)


def to_frame(source: object) -> pl.DataFrame:
    """A pandas, polars or Arrow table, a dict, records or a 2-D array, as polars."""
    refuse_if_forked()
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return source if isinstance(source, pl.DataFrame) else source.collect()
    source = _as_columns(source)
    if isinstance(source, Mapping):
        return _of_columns(source.items())
    if is_pandas(source) and source.ndim == 2:
        return _of_columns(_pandas_columns(source))
    if hasattr(source, "__arrow_c_stream__") and not is_pandas(source):
        return pl.DataFrame(source)
    matrix = np.asarray(source)
    if matrix.ndim != 2:
        raise FoldwiseError(
            "A table is a path, a pandas, polars or Arrow table, a dict of columns, a list of "
            "records, or a dense 2-D array; "
            f"this is a {type(source).__name__} with {matrix.ndim} dimensions."
        )
    return pl.DataFrame([to_series(matrix[:, j], f"x{j}") for j in range(matrix.shape[1])])


def _of_columns(pairs: Iterable[tuple[object, object]]) -> pl.DataFrame:
    columns = [to_series(values, str(name)) for name, values in pairs]
    if twice := [name for name, n in Counter(c.name for c in columns).items() if n > 1]:
        raise FoldwiseError(f"The table has more than one column {listing(twice)}. Rename them.")
    if len({len(column) for column in columns}) > 1:
        raise FoldwiseError("The table's columns differ in length. Give each one value a row.")
    return pl.DataFrame(columns)


def _pandas_columns(frame: pd.DataFrame) -> Iterator[tuple[object, object]]:
    """A pandas series is dear to make, so plain numbers are taken a block at a time."""
    dtypes = list(frame.dtypes)
    numeric = {dtype for dtype in dtypes if isinstance(dtype, np.dtype) and dtype.kind in "biuf"}
    plain: dict[int, Array] = {}
    for dtype in numeric:
        places = [j for j, own in enumerate(dtypes) if own is dtype or own == dtype]
        block = frame if len(places) == len(dtypes) else frame.iloc[:, places]
        plain |= dict(zip(places, block.to_numpy().T, strict=True))
    return ((name, plain[j] if j in plain else frame.iloc[:, j]) for j, name in enumerate(frame))


def to_series(values: object, name: str) -> pl.Series:
    """One column of any kind, with every spelling of a missing value made null."""
    refuse_if_forked()
    check_name(name)
    if isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype.kind in "biuf":
        return pl.Series(name, values, nan_to_null=True)
    if isinstance(values, pl.Series):
        series = values if values.name == name else values.alias(name)
    elif is_pandas(values) and values.ndim == 1:
        series = _from_pandas(values, name)
    elif hasattr(values, "categories") and hasattr(values, "codes"):
        series = _from_pandas(sys.modules["pandas"].Series(values), name)
    else:
        array = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
        array = array[:, 0] if array.ndim == 2 and array.shape[1] == 1 else array
        if array.ndim != 1:
            raise FoldwiseError(f'"{name}" must have one value a row, but has shape {array.shape}.')
        series = _from_array(array, name)
    return without_nan(series)


def without_nan(series: pl.Series) -> pl.Series:
    """Any NaN makes the sum NaN, which is the quickest way to look for one."""
    total = series.sum() if series.dtype.is_float() else 0
    return series if total == total else series.fill_nan(None)


def _from_array(array: Array, name: str) -> pl.Series:
    if array.dtype.kind == "M":
        return pl.Series(name, array.astype("datetime64[us]"))
    if array.dtype.kind == "m":
        return pl.Series(name, array.astype("timedelta64[us]"))
    if array.dtype.kind == "S":
        return pl.Series(name, array).cast(pl.String)
    if array.dtype != object:
        return pl.Series(name, array)
    cells = array.tolist()
    kinds = set(map(type, cells))
    if kinds != {str} and kinds != {int}:
        cells = list(map(_plain_cell, cells))
    if set(map(type, cells)) - {type(None)} == {int} and any(c and abs(c) >= 2**63 for c in cells):
        return pl.Series(name, [None if cell is None else str(cell) for cell in cells])
    series = pl.Series(name, cells, strict=False)
    return series if series.dtype != pl.Object else pl.Series(name, [str(cell) for cell in cells])


def _plain_cell(cell: object) -> object:
    if isinstance(cell, np.datetime64):
        cell = cell.astype("datetime64[us]")
    cell = cell.item() if isinstance(cell, np.generic) else cell
    if isinstance(cell, float):
        return None if cell != cell else cell
    pandas = sys.modules.get("pandas")
    return None if pandas and (cell is pandas.NA or cell is pandas.NaT) else cell


def _from_pandas(values: pd.Series, name: str) -> pl.Series:
    if values.dtype == "category":
        levels = _from_array(values.cat.categories.to_numpy(), name)
        codes = pl.Series(values.cat.codes.to_numpy()).cast(pl.Int64).replace(-1, None)
        if levels.dtype == pl.String:
            return levels.cast(pl.Enum(levels)).gather(codes)
        return levels.gather(codes)
    if (zone := getattr(values.dtype, "tz", None)) is not None:
        named = "UTC" if str(zone) == "UTC" else getattr(zone, "key", getattr(zone, "zone", None))
        if named:
            times = _from_array(values.dt.tz_convert(None).to_numpy(), name)
            return times.dt.replace_time_zone("UTC").dt.convert_time_zone(named)
        values = values.dt.strftime("%Y-%m-%dT%H:%M:%S.%f%z")  # polars has only named zones.
    if isinstance(values.dtype, np.dtype) and values.dtype != object:
        return _from_array(values.to_numpy(), name)
    return _from_array(values.to_numpy(dtype=object, na_value=None), name)


def declared_categories(source: object) -> list[str]:
    """The columns that pandas marks as categories, whatever their values are."""
    if not is_pandas(source) or source.ndim != 2:
        return []
    return [str(name) for name, dtype in source.dtypes.items() if dtype == "category"]


def check_alignment(first: object, second: object, what: str) -> None:
    """Rows are paired by position, so refuse pandas objects whose labels pair them otherwise."""
    if not (is_pandas(first) and is_pandas(second)) or first.index.equals(second.index):
        return
    if len(first) == len(second) and first.index.isin(second.index).all():
        raise FoldwiseError(
            f"The index of {what} has the same labels in a different order. Align the two with "
            ".loc[index], or pass .to_numpy() to pair rows by position."
        )


def match_column(name: object, names: Iterable[str]) -> str | None:
    """The column with this name, or the only one that differs from it in case or spacing."""
    known = list(names)
    if str(name) in known:
        return str(name)
    alike = [other for other in known if comparable(other) == comparable(str(name))]
    return alike[0] if len(alike) == 1 else None


def find_column(name: object, names: Iterable[str]) -> str:
    known = list(names)
    if (found := match_column(name, known)) is None:
        raise unknown("column", name, known)
    return found


def to_user(
    columns: Mapping[str, ColumnLike] | pl.DataFrame, pandas: bool, index: pd.Index | None = None
) -> Frame:
    """A result table: a pandas frame if the user's data came as one, and polars otherwise."""
    refuse_if_forked()
    frame = columns if isinstance(columns, pl.DataFrame) else pl.DataFrame(columns, strict=False)
    if not pandas:
        return frame
    values = {c.name: c.to_numpy() if c.dtype.is_numeric() else c.to_list() for c in frame}
    return pd.DataFrame(values, index=index)
