"""Rows that a fitted model is given, coded as its training rows were; and its answers to them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from foldwise.arrays import Array
from foldwise.data import roles
from foldwise.data.dataset import Dataset
from foldwise.data.frames import TableLike, match_column, to_series
from foldwise.data.missing import without
from foldwise.data.sample import Label, Sample
from foldwise.data.schema import Schema
from foldwise.data.table import UNKNOWN, Table
from foldwise.data.target import label_names, refuse_missing_codes
from foldwise.data.text import tidy
from foldwise.errors import FoldwiseError, listing
from foldwise.evaluation.scored import Scored
from foldwise.metrics.draws import units_of
from foldwise.metrics.predictions import Predictions, Truth, all_classes
from foldwise.pipeline.predictor import Predictor


def coded(source: object, schema: Schema, predictor: Predictor) -> Table:
    """The predictors of a table, a file or a `Dataset`. A test set is new rows like any other."""
    if isinstance(source, Dataset):
        if source.schema.features == schema.features:
            table: Table = source.sample.x
            return table
        source = source.as_given()
    if not predictor.reads_text:
        return schema.predictors(source)
    return of_frame(schema.frame(source, with_roles=False), schema, predictor)


def of_frame(frame: pl.DataFrame, schema: Schema, predictor: Predictor) -> Table:
    """The same, of rows that are typed already."""
    return schema.coded(frame, new_levels=predictor.reads_text)


def scored_rows(sample: Sample, predictions: Predictions, named: bool, pandas: bool) -> Scored:
    independent = sample.groups is None and sample.time is None
    units = None if independent else units_of(len(sample), sample.groups, sample.time)
    if sample.classes == 2 and predictions.probability is not None:
        # The two rank alike, and a cutoff is of use only on the scale that `predict` gives.
        predictions = predictions._replace(score=predictions.probability)
    return Scored(Truth.of(sample), predictions, named, units, pandas)


def labelled_rows(
    data: Dataset | TableLike, schema: Schema, predictor: Predictor
) -> tuple[Sample, list[str]]:
    """The rows in the model's own coding, and notes on any left out."""
    target = schema.target
    if isinstance(data, Dataset):
        y = data.sample.y
        if data.schema.target.labels != target.labels:
            y = target.encode(schema.typed(data.as_given())[data.target])
        sample = replace(
            data.sample,
            x=coded(data, schema, predictor),
            y=y,
            labels=target.labels,
            positive=target.positive_place,
        )
        labelled = np.flatnonzero(~np.isnan(y))
        if len(labelled) < len(y):
            sample = sample.take(labelled)
        return replace(sample, y=sample.y.astype(np.intp)) if target.labels else sample, []
    frame = schema.frame(data)
    names = {
        "target": schema.target.name,
        "groups": schema.groups,
        "time": schema.time,
        "weights": schema.weights,
    }
    found = {role: match_column(name, frame.columns) for role, name in names.items() if name}
    if absent := [names[role] for role in ("target", "weights") if found.get(role, "") is None]:
        raise FoldwiseError(
            f"The rows to score lack the column {listing(absent)}. Add it, or pass a fw.Dataset."
        )
    markers = {role: schema.conventions.get(str(names[role]), UNKNOWN).missing for role in found}
    series = {
        role: without(to_series(frame[name], name), markers[role])
        for role, name in found.items()
        if name
    }
    if "groups" in series and series["groups"].dtype == pl.String:
        series["groups"] = tidy(series["groups"], [""])
    if markers["target"] is None and not target.labels:
        refuse_missing_codes(series["target"], target.task)
    x = of_frame(frame, schema, predictor)
    return roles.build_sample(x, target, series)


def labelled(values: Array, labels: Sequence[Label]) -> pl.Series:
    """Numbers as they are, and places as their labels."""
    return pl.Series(list(labels)).gather(values) if labels else pl.Series(values)


def prediction_columns(
    predictions: Predictions, labels: Sequence[Label], positive: int
) -> dict[str, pl.Series]:
    """`predicted` and `p_<label>` for one candidate."""
    columns = {"predicted": labelled(predictions.response[0], labels)}
    if predictions.probability is not None:
        shares = all_classes(predictions.probability[0], positive)
        columns |= {
            f"p_{name}": pl.Series(shares[:, k]) for k, name in enumerate(label_names(labels))
        }
    return columns
