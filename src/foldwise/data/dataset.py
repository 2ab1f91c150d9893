"""`Dataset`: a table with its roles and types fixed."""

import copy
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from itertools import compress

import numpy as np
import polars as pl
lazy import pandas as pd

from foldwise.arrays import Array
from foldwise.calls import call, unwritten
from foldwise.data import columns, roles, wording
from foldwise.data.frames import ColumnLike, TableLike, find_column, index_of, is_pandas
from foldwise.data.missing import Missing
from foldwise.data.request import Request, take_apart
from foldwise.data.sample import Label, Sample, digest, row_hashes
from foldwise.data.schema import Schema
from foldwise.data.strata import holdout
from foldwise.data.table import UNKNOWN, Table
from foldwise.data.target import (
    CLASSIFICATION,
    REGRESSION,
    Target,
    Task,
    describe_target,
    refuse_missing_codes,
)
from foldwise.errors import FoldwiseError, listing
from foldwise.seeds import Stream, generator
from foldwise.terminal import printable

# A column's name, or one value for each row.
type Role = str | int | ColumnLike


class Dataset:
    """A table to learn from, with its roles, types and classes fixed once.

    Args:
        source: A path, a pandas, polars or Arrow table, a dict of columns, a list of records, or a
            2-D array.
        target: The column to predict, by name or as an array.
        features: The predictors, all of which are kept. By default, every column that has no other
            role and is not an identifier.
        drop: Columns to leave out.
        categorical: Columns whose values are categories, though they look like numbers or text.
        text: Columns of free text, if they are not taken for that unasked. The default run and the
            step `text` use their words.
        positive: Which of two classes is the event. Needed unless they are like no and yes.
        task: `"classification"` or `"regression"`. Needed only for a few whole numbers.
        groups: Rows that belong together. No split parts a group.
        time: When each row happened. Models then learn from the past and meet the future.
        weights: How much each row counts, in fitting and in scoring.
        missing: The values that mean blank, as a list or as a list for each column. They replace
            the usual markers, such as `NA` and a far-out -999. With `[]`, only an empty cell is.

    Examples:
        >>> table = {"id": [1, 2, 3, 4, 5, 6], "age": [31, 45, 28, 52, 39, 45]}
        >>> fw.Dataset(table | {"left": ["no", "yes"] * 3}, "left")
        Dataset: 6 rows, 1 predictor, target "left" ("no", "yes"; positive is "yes")
        Left out "id": it numbers the rows.
    """

    sample: Sample
    schema: Schema
    notes: list[str]
    is_test: bool
    call: str = unwritten("the rows")  # how to make it again, in Python
    split_by: tuple[float, int] | None = None  # the `test` and `seed` of the split that it is from

    def __init__(
        self,
        source: TableLike,
        target: Role,
        *,
        features: str | Iterable[str] | None = None,
        drop: str | Iterable[str] | None = None,
        categorical: str | Iterable[str] | None = None,
        text: str | Iterable[str] | None = None,
        positive: Label | None = None,
        task: Task | None = None,
        groups: Role | None = None,
        time: Role | None = None,
        weights: Role | None = None,
        missing: Missing | None = None,
    ) -> None:
        others = {"groups": groups, "time": time, "weights": weights}
        request = Request(
            roles={"target": target} | {k: v for k, v in others.items() if v is not None},
            features=roles.as_names(features),
            drop=roles.as_names(drop),
            categorical=roles.as_names(categorical),
            text=roles.as_names(text),
            task=task,
            missing=missing,
        )
        parts = take_apart(source, request)
        series, predictors = parts.roles, parts.predictors
        described = describe_target(series["target"], task, positive, parts.classes_declared)
        if parts.conventions.get(described.name, UNKNOWN).missing is None:
            refuse_missing_codes(series["target"], described.task)
        self.sample, notes = roles.build_sample(predictors.table, described, series)
        if np.ptp(self.sample.y) == 0:
            raise FoldwiseError(
                f'The target "{described.name}" has one value in the rows whose weight is not 0. '
                "Give other rows a weight."
            )
        self.schema = Schema(
            predictors.table.columns,
            described,
            pandas=is_pandas(source),
            array_width=source.shape[1] if isinstance(source, np.ndarray) else None,
            conventions=parts.conventions,
            **{role: column.name for role, column in series.items() if role != "target"},
        )
        self.notes = predictors.notes() + notes
        self.is_test = False
        self.call = request.as_call(positive)
        self._set_aside = parts.set_aside
        self._unused = parts.unused
        self._cells = parts.cells
        self._raw = parts.raw
        self._index = index_of(source)
        self._origin: str | None = None

    @classmethod
    def restored(cls, schema: Schema, sample: Sample, fingerprint: str = "") -> Dataset:
        """From rows that are coded already, such as a saved study's."""
        data = object.__new__(cls)
        data.schema = schema
        data.sample = sample
        data.notes = []
        data.is_test = False
        data.fingerprint = data._origin = fingerprint
        data._set_aside = data._unused = data._cells = pl.DataFrame()
        data._raw = wording.RawColumns()
        data._index = None
        return data

    def __len__(self) -> int:
        return len(self.sample)

    def __repr__(self) -> str:
        return printable("\n".join([f"Dataset: {self.summary()}", *self.notes]), keep="\n")

    @property
    def features(self) -> list[str]:
        """The names of the predictors."""
        return [column.name for column in self.schema.features]

    @property
    def target(self) -> str:
        """The name of the target."""
        return self.schema.target.name

    @property
    def task(self) -> Task | None:
        """`"classification"` or `"regression"`; None while whole numbers could be either."""
        return self.schema.target.task

    @property
    def classes(self) -> list[Label]:
        """The class labels; empty for regression."""
        return list(self.schema.target.labels) if self.task else []

    @property
    def positive(self) -> Label | None:
        """The positive class, or None."""
        return self.schema.target.positive

    @property
    def positions(self) -> Array:
        """Where these rows are in the table as it was given, from 0."""
        return self.sample.rows.copy()

    @property
    def index(self) -> pd.Index | None:
        """The index of these rows, if the table came from pandas; otherwise None."""
        return None if self._index is None else self._index[self.sample.rows]

    def summary(self) -> str:
        """The rows, predictors and target in a sentence."""
        return summarise(self.schema, self.sample)

    def rows(self, positions: ColumnLike | range) -> Dataset:
        """A subset of the rows.

        Args:
            positions: Their positions from 0, or a mask with one value for each row.

        Examples:
            >>> data = fw.Dataset({"x": [3, 1, 4, 1], "y": [0.5, 1.5, 2.5, 3.5]}, "y")
            >>> data.rows([0, 2]).frame().rows()
            [(3.0, 0.5), (4.0, 2.5)]
        """
        chosen = np.asarray(positions)
        if chosen.dtype == bool and chosen.shape == (len(self),):
            chosen = np.flatnonzero(chosen)
        whole = chosen.ndim == 1 and len(chosen) and chosen.dtype.kind in "iu"
        if not whole or chosen.min() < -len(self) or chosen.max() >= len(self):
            raise FoldwiseError(
                f"Rows are chosen by whole numbers from 0 to {len(self) - 1}, or by a mask with "
                "one value a row. Give at least one."
            )
        made = call(f"{self.call}.rows", unwritten(f"{len(chosen):,} positions"))
        return self._part(chosen.astype(np.intp) % len(self), call=made)

    def split(self, test: float = 0.2, seed: int = 0) -> tuple[Dataset, Dataset]:
        """Set rows aside for one final test. Returns `(train, test)`.

        Classes keep their shares and groups stay whole. With `time`, the latest rows are the test.

        Args:
            test: The share of the rows to set aside.
            seed: Fixes which rows they are.

        Examples:
            >>> data = fw.Dataset({"x": range(20), "y": ["no", "yes"] * 10}, "y")
            >>> train, test = data.split(test=0.2)
            >>> len(train), sorted(test.frame()["y"])
            (16, ['no', 'no', 'yes', 'yes'])
        """
        fit, held = holdout(self.sample, test, generator(seed, Stream.TEST_SPLIT))
        notes = list(self.notes)
        if unused := len(self) - len(fit) - len(held):
            notes.append(
                f"Left out {unused:,} late rows of groups that began before the test period."
            )
        made = call(f"{self.call}.split", test=test, seed=seed)
        return (
            self._part(fit, notes=notes, call=f"{made}[0]", split_by=(test, seed)),
            self._part(held, notes=notes, call=f"{made}[1]", is_test=True),
        )

    def with_task(self, task: Task) -> Dataset:
        """This dataset with an undecided task settled.

        Args:
            task: What a target of a few whole numbers is to be taken for.
        """
        if self.task is not None:
            return self
        sample = self.sample
        target = replace(self.schema.target, task=task)
        if task == REGRESSION:
            target = Target(target.name, task)
            sample = replace(sample, y=np.array(sample.labels, float)[sample.y], labels=())
        return self._changed(sample=sample, schema=replace(self.schema, target=target))

    def with_features(self, names: Iterable[str]) -> Dataset:
        """The same rows, with only some of the predictors.

        Args:
            names: The predictors to keep, in the order that they are to have.

        Examples:
            >>> data = fw.Dataset({"a": [1, 2], "b": [3, 5], "y": ["no", "yes"]}, "y")
            >>> data.with_features(["b"]).features
            ['b']
        """
        places = {name: j for j, name in enumerate(self.features)}
        known = dict.fromkeys([*places, *self._raw.names])
        wanted = [find_column(name, known) for name in roles.as_names(names)]
        x = self.sample.x.select([places[name] for name in wanted if name in places])
        made = call(f"{self.call}.with_features", wanted)
        return self._with_predictors(x, _raw=self._raw.only(wanted), call=made)

    def with_raw_columns(self, time: bool = True, text: bool = True) -> Dataset:
        """The same rows, as the default run sees them. `tune` and `fit` call this themselves.

        Args:
            time: Whether the `time=` column is a predictor, as for the step `calendar`.
            text: Whether free text is, and labels are read by their spelling, as for the step
                `text`.
        """
        x, raw, present = self.sample.x, self._raw, set(self.features)
        texts = {column.name for column in raw.text}
        marked = [wording.marked(c, texts) if text else wording.unmarked(c) for c in x.columns]
        added = [(self.sample.time, c) for c in raw.time if time and c.name not in present]
        added += [
            wording.coded_text(self._set_aside[column.name].gather(self.sample.rows), column)
            for column in raw.text
            if text and column.name not in present
        ]
        if added:
            values, extra = zip(*added, strict=True)
            x = Table(np.column_stack([x.values, *values]), [*marked, *extra])
        elif tuple(marked) != x.columns:
            x = x.with_columns(marked)
        else:
            return self
        outdated = {roles.left_out(name, wording.FREE_TEXT) for name in x.names}
        notes = [note for note in self.notes if note not in outdated]
        notes += [wording.cut_note(c.name, n) for c in x.columns if (n := len(wording.too_long(c)))]
        return self._with_predictors(x, notes=list(dict.fromkeys(notes)))

    def as_seen_by(self, schema: Schema) -> Dataset:
        """The same rows, with the time and text columns that a study or a model had.

        Args:
            schema: That of the study or model.
        """
        return self.with_raw_columns(
            time=any(column.name == schema.time for column in schema.features),
            text=any(column.spelling for column in schema.features),
        )

    @property
    def left_out(self) -> list[str]:
        """The names of the columns that have no role and are no predictors."""
        schema = self.schema
        used = {*self.features, self.target, schema.groups, schema.time, schema.weights}
        names = dict.fromkeys([*self._set_aside.columns, *self._unused.columns])
        return [name for name in names if name not in used]

    def column(self, name: str) -> pl.Series:
        """One column of the table, in these rows.

        Args:
            name: A predictor, or a column that was left out, was dropped or has a role.
        """
        self.sample.require_predictors()
        x = self.sample.x
        others = self._unused.to_dict() | self._set_aside.to_dict()
        name = find_column(name, dict.fromkeys([*x.names, *others]))
        if name in others:
            return others[name].gather(self.sample.rows)
        place = x.names.index(name)
        return columns.decode(x.select([place]).values[:, 0], x.columns[place])

    def frame(self) -> pl.DataFrame:
        """The predictors and the target as a polars frame, with any identifiers."""
        self.sample.require_predictors()
        sample = self.sample
        values = sample.x.values
        decoded = [columns.decode(values[:, j], c) for j, c in enumerate(sample.x.columns)]
        truth = (
            pl.Series(list(sample.labels)).gather(sample.y)
            if sample.labels
            else pl.Series(sample.y)
        )
        kept = {c.name: c for c in [*decoded, *(c.gather(sample.rows) for c in self._set_aside)]}
        return pl.DataFrame({**kept, self.target: truth})

    def as_given(self) -> pl.DataFrame:
        """These rows with their cells as the source had them, for a model to read as new rows."""
        cells = {column.name: column.gather(self.sample.rows) for column in self._cells}
        return pl.DataFrame(self.frame().to_dict() | cells)

    def coded_as(self, schema: Schema) -> Dataset:
        """These rows as another schema reads them, such as that of a saved study.

        Args:
            schema: The roles, types and levels to read them by.
        """
        cells = self.as_given()
        typed = schema.typed(cells)
        y = schema.target.encode(typed[self.target])
        if np.isnan(y).any():
            raise FoldwiseError(f'The target "{self.target}" has blanks where it had none.')
        sample = replace(
            self.sample,
            x=schema.coded(typed),
            y=y.astype(np.intp) if schema.target.labels else y,
            labels=schema.target.labels,
            positive=schema.target.positive_place,
        )
        if schema.time is not None and schema.time in self._cells.columns:
            sample = replace(sample, time=columns.numbers(typed[schema.time]))
        return self._changed(sample=sample, schema=schema)

    @cached_property
    def row_hashes(self) -> Array:
        return row_hashes(self.sample.x, self.sample.y)

    @cached_property
    def fingerprint(self) -> str:
        """Changes if any value, role or type does."""
        sample = self.sample
        meaning = repr((self.schema.features, self.schema.target))
        return digest(self.row_hashes, sample.weights, sample.groups, sample.time, meaning)

    @property
    def origin(self) -> str:
        """The fingerprint of the whole table that these rows came from."""
        return self._origin or self.fingerprint

    def _part(self, positions: Array, **fields: object) -> Dataset:
        """Some rows, which know only their own levels: a test set's must come as a surprise."""
        sample = self.sample.take(positions)
        if sample.x.has_matrix:
            sample = sample.with_x(_without_absent_levels(sample.x))
        schema = replace(self.schema, features=sample.x.columns)
        return self._changed(sample=sample, schema=schema, **fields)

    def _with_predictors(self, x: Table, **fields: object) -> Dataset:
        schema = replace(self.schema, features=x.columns)
        return self._changed(sample=self.sample.with_x(x), schema=schema, **fields)

    def _changed(self, **fields: object) -> Dataset:
        origin = self.origin
        other = copy.copy(self)
        for cached in ("row_hashes", "fingerprint"):
            other.__dict__.pop(cached, None)
        other.__dict__.update(fields, _origin=origin)
        return other


def training_data(data: object, action: str) -> Dataset:
    if not isinstance(data, Dataset):
        raise FoldwiseError(
            f"Cannot {action} on a {type(data).__name__}. "
            'Make it a fw.Dataset(table, target="...").'
        )
    if data.is_test:
        raise FoldwiseError(
            f"Cannot {action} on a test set: it could then no longer give an honest score. Use the "
            "training part, the first of `train, test = data.split()`."
        )
    data.sample.require_predictors()
    return data


def _without_absent_levels(x: Table) -> Table:
    categories = np.flatnonzero(x.categorical)
    occurring = {}
    for j, values in zip(categories, x.select(categories).values.T, strict=True):
        levels = len(x.columns[j].levels)
        occurs = np.bincount(x.columns[j].places(values), minlength=levels)[:levels] > 0
        if not occurs.all():
            occurring[j] = occurs
    if not occurring:
        return x
    matrix, narrowed = x.copy_values(), list(x.columns)
    for j, occurs in occurring.items():
        column = x.columns[j]
        recoded = np.array([*(np.cumsum(occurs) - 1), occurs.sum(), np.nan])
        matrix[:, j] = recoded[column.places(matrix[:, j])]
        narrowed[j] = replace(column, levels=tuple(compress(column.levels, occurs)))
    return Table(matrix, narrowed)


def summarise(schema: Schema, sample: Sample) -> str:
    """The rows, predictors and target in a sentence."""
    target, count = schema.target, len(schema.features)
    text = f'{len(sample):,} rows, {count:,} predictor{"s" * (count != 1)}, target "{target.name}"'
    if target.task == CLASSIFICATION:
        text += f" ({listing(target.labels, 6)}"
        text += ")" if target.positive is None else f'; positive is "{target.positive}")'
    named = {"grouped by": schema.groups, "ordered by": schema.time, "weighted by": schema.weights}
    return text + "".join(f', {verb} "{name}"' for verb, name in named.items() if name)
