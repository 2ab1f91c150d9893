"""Take a user's table apart, into predictors and the columns with roles, as they asked."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np
import polars as pl

from foldwise.arrays import Array
from foldwise.calls import Code, call, given, unwritten
from foldwise.data import columns, roles
from foldwise.data.dates import is_dated
from foldwise.data.frames import (
    declared_categories,
    find_column,
    is_numeric_matrix,
    match_column,
    to_series,
)
from foldwise.data.measurements import set_apart
from foldwise.data.missing import Markers, Missing, without
from foldwise.data.roles import Predictors
from foldwise.data.source import Source, open_source
from foldwise.data.table import Column, Conventions
from foldwise.data.target import Task
from foldwise.data.wording import RawColumns
from foldwise.errors import FoldwiseError, listing
from foldwise.io.grid import comparable


@dataclass(frozen=True)
class Request:
    """The arguments of `Dataset`. Each of the `roles` is a column's name, or values."""

    roles: Mapping[str, object]
    features: list[str]
    drop: list[str]
    categorical: list[str]
    text: list[str]
    task: Task | None
    missing: Missing | None

    @property
    def names_columns(self) -> bool:
        listed = self.features or self.drop or self.categorical or self.text
        return bool(listed) or any(map(roles.is_name, self.roles.values()))

    @property
    def target_column(self) -> str | None:
        """The target's name, if it was given by name."""
        target = self.roles["target"]
        return str(target) if roles.is_name(target) else None

    def as_call(self, positive: object) -> str:
        """The call of `Dataset` on a `table`. It holds no row's values."""
        named = {
            role: value if roles.is_name(value) else unwritten(f"your {role}")
            for role, value in self.roles.items()
        }
        options = given(
            features=self.features or None,
            drop=self.drop or None,
            categorical=self.categorical or None,
            text=self.text or None,
            positive=positive,
            task=self.task,
            missing=self.missing,
        )
        return call("fw.Dataset", Code("table"), **named, **options)

    @property
    def missing_in_table(self) -> Missing | None:
        """`missing`, less the entry for a target that was given as values."""
        if self.target_column is not None or not isinstance(self.missing, Mapping):
            return self.missing
        target = roles.name_of(self.roles["target"], "target")
        return {name: values for name, values in self.missing.items() if name != target}

    def markers_of(self, name: str) -> tuple[str, ...] | None:
        """For a column that is not in the table."""
        given = self.missing.get(name) if isinstance(self.missing, Mapping) else self.missing
        return Markers.of(given, []).everywhere


@dataclass(frozen=True)
class Parts:
    """A table, taken apart. No part but `roles` shares memory with the user's table."""

    predictors: Predictors
    roles: dict[str, pl.Series]
    conventions: dict[str, Conventions]  # of the columns with roles
    classes_declared: bool
    set_aside: pl.DataFrame  # the columns left out, typed
    unused: pl.DataFrame  # the columns that the user left out or gave a role, typed
    cells: pl.DataFrame  # as given: the columns that the coded rows cannot give back
    raw: RawColumns = field(default_factory=RawColumns)


def take_apart(source: object, request: Request) -> Parts:
    if is_numeric_matrix(source) and not request.names_columns and request.missing is None:
        parts = _of_array(source, request)
    else:
        parts = _of_wide_table(source, request)
    predictors = parts.predictors
    if not predictors.table.columns and not parts.raw.names:
        way_out = "Add a column" + ", or keep one with features=" * bool(predictors.excluded)
        raise FoldwiseError(
            " ".join(["The table has no predictors.", *predictors.notes(), f"{way_out}."])
        )
    return parts


def _of_array(matrix: Array, request: Request) -> Parts:
    """A numeric array needs no typing, so it skips the frame."""
    roles.require_room(*matrix.shape)
    series = _role_columns(matrix, None, len(matrix), request)
    predictors = roles.array_predictors(matrix)
    return Parts(
        predictors,
        series,
        conventions={},
        classes_declared=_is_categorical(request.roles["target"]),
        set_aside=pl.DataFrame(),
        unused=pl.DataFrame(),
        cells=pl.DataFrame(_with_their_codes(matrix, predictors.table.columns)),
    )


def _with_their_codes(matrix: Array, described: Iterable[Column]) -> list[pl.Series]:
    """As they were given, the columns in which a number was taken for a blank."""
    return [to_series(matrix[:, j].copy(), c.name) for j, c in enumerate(described) if c.codes]


def _of_wide_table(source: object, request: Request) -> Parts:
    """The same as `_of_table`, and quicker if many of the columns are plain measurements."""
    if request.features or request.missing is not None:
        return _of_table(source, request)
    named = [str(value) for value in request.roles.values() if roles.is_name(value)]
    named += [*request.drop, *request.categorical, *request.text]
    suspected = [roles.name_of(value, role) for role, value in request.roles.items()]
    rest, measured = set_apart(source, named, suspected)
    parts = _of_table(rest, request)
    if measured is None:
        return parts
    predictors = measured.joined(parts.predictors)
    described = dict(zip(predictors.table.names, predictors.table.columns, strict=True))
    blanked = _with_their_codes(measured.values, [described[name] for name in measured.names])
    cells = pl.DataFrame([*parts.cells, *blanked])
    return replace(parts, predictors=predictors, cells=cells)


def _of_table(source: object, request: Request) -> Parts:
    as_text = text_columns(
        request.roles, request.features, request.drop, request.categorical, request.text
    )
    table = open_source(
        source, as_text, request.missing_in_table, request.target_column, request.task
    )
    frame = table.frame
    series = _role_columns(source, frame, frame.height, request)
    named = {role: series[role].name for role, v in request.roles.items() if roles.is_name(v)}
    names = _predictor_names(table, request, series)
    categories = {find_column(name, frame.columns) for name in request.categorical}
    text = {find_column(name, frame.columns) for name in request.text}
    if unfit := sorted(text - (set(names) - categories)):
        raise FoldwiseError(
            f"The column {listing(unfit)} is in text=, but it is declared categorical or is not "
            "among the predictors. Give it one role."
        )
    categories.update(declared_categories(source))
    predictors = roles.code_predictors(
        frame,
        names,
        categories,
        keep_all=bool(request.features),
        missing_given=table.missing_given,
        remembered=table.remembered,
        text=text,
    )

    target = series["target"].name
    target_markers = None if "target" in named else request.markers_of(target)
    if target in names:
        # A target such as log(table["price"]) has the name of the column that it was made from.
        if not request.features:
            predictors = predictors.without(target, "the target seems to be made from it")
        target = f"{target} (target)"
        series["target"] = series["target"].alias(target)
    conventions = table.conventions_of(column.name for column in series.values())
    if target_markers is not None:
        conventions[target] = Conventions(missing=target_markers)

    retyped = [named[role] for role in ("target", "time") if role in named]
    raw = RawColumns(
        time=_time_predictor(table, request, series, names),
        text=tuple(
            table.remembered(Column(name, "category", spelling="text")) for name in predictors.text
        ),
    )
    retyped += [column.name for column in raw.time]
    return Parts(
        predictors,
        series,
        conventions,
        classes_declared=target in categories or _is_categorical(request.roles["target"]),
        set_aside=_copied(frame, predictors.excluded),
        unused=_copied(frame, frame.drop(names).columns),
        cells=_copied(table.cells, [*_changed_by_coding(table, predictors), *retyped]),
        raw=raw,
    )


def _time_predictor(
    table: Source, request: Request, series: dict[str, pl.Series], predictors: list[str]
) -> tuple[Column, ...]:
    """The time as a predictor, if new rows will have it and the user has not ruled it out."""
    if "time" not in series or request.features:
        return ()
    name = series["time"].name
    dropped = [find_column(other, table.columns) for other in request.drop]
    if name not in table.columns or name in (*predictors, *dropped):
        return ()
    dated = is_dated(table.columns[name].values)
    return (table.remembered(Column(name, "date" if dated else "number")),)


def text_columns(
    given: Mapping[str, object], wanted: list[str], dropped: list[str], *declared: list[str]
) -> Callable[[str], bool]:
    """Which of a file's columns need no parsing: the unused ones, categories, text and groups."""
    named = {role: str(value) for role, value in given.items() if roles.is_name(value)}
    groups = named.pop("groups", "")
    # The time is read even if it is dropped, which only stops it from predicting.
    text = set(map(comparable, chain(dropped, *declared, [groups]))) - {
        comparable(name) for role, name in named.items() if role == "time" and name != groups
    }
    used = {comparable(name) for name in [*wanted, *named.values()]}
    return lambda name: comparable(name) in text or (bool(wanted) and comparable(name) not in used)


def _role_columns(
    source: object, frame: pl.DataFrame | None, rows: int, request: Request
) -> dict[str, pl.Series]:
    if not rows:
        raise FoldwiseError("The table has no rows. Add some.")
    series = {
        role: roles.role_column(value, role, source, frame, rows)
        for role, value in request.roles.items()
    }
    if request.target_column is None:
        series["target"] = without(series["target"], request.markers_of(series["target"].name))
    return series


def _is_categorical(values: object) -> bool:
    return str(getattr(values, "dtype", "")) == "category"


def _predictor_names(table: Source, request: Request, series: dict[str, pl.Series]) -> list[str]:
    present = list(table.columns)
    taken = {
        name
        for role, column in series.items()
        if (name := match_column(column.name, present)) is not None
        and (roles.is_name(request.roles[role]) or _is_column(column, table, name, request))
    }
    wanted = [find_column(name, present) for name in request.features]
    if series["target"].name in taken.intersection(wanted):
        raise FoldwiseError(
            f'The target "{series["target"].name}" cannot predict itself. Take it out of features=.'
        )
    left_out = {find_column(name, present) for name in request.drop}
    left_out |= taken - ({series["time"].name} if wanted and "time" in series else set())
    return [name for name in dict.fromkeys(wanted or present) if name not in left_out]


def _is_column(values: pl.Series, table: Source, name: str, request: Request) -> bool:
    """A role that is passed as values, such as `frame["y"]`, may still be a column of the table."""
    column, markers = table.columns[name], request.markers_of(name)
    values = without(values, markers)
    return any(
        without(form, markers).equals(values, check_dtypes=False)
        for form in (column.values, column.cells)
    )


def _changed_by_coding(table: Source, predictors: Predictors) -> list[str]:
    """Plain numbers are in the matrix as they were given, and need no second copy."""
    changed = [
        column.name
        for column in predictors.table.columns
        if column.kind != "number"
        or column.codes
        or not columns.is_plain(table.columns[column.name].cells)
    ]
    return [*changed, *predictors.excluded]


def _copied(frame: pl.DataFrame, names: Iterable[str]) -> pl.DataFrame:
    """A column may share memory with the user's array, which may be edited later."""
    everything = np.arange(frame.height)
    return pl.DataFrame([frame[name].gather(everything) for name in dict.fromkeys(names)])
