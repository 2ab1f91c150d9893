"""Check and code the plain arrays that a user passes to a metric."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from foldwise.arrays import Array
from foldwise.data import columns
from foldwise.data.frames import ColumnLike, NamedColumns, check_alignment, to_frame, to_series
from foldwise.data.sample import Label
from foldwise.data.target import class_labels, label_names, positive_label, yes_no_pair
from foldwise.errors import FoldwiseError, listing
from foldwise.metrics.predictions import Predictions, Truth

type Needs = Literal["number", "label", "score", "probability", "any"]


class Coded(NamedTuple):
    """The truth and one candidate's predictions."""

    truth: Truth
    predictions: Predictions
    named: bool  # whether the positive class was named, or is plain from the labels


def require_positive(what: str, labels: Sequence[Label], named: bool) -> None:
    if len(labels) == 2 and not named:
        raise FoldwiseError(
            f"{what} depends on which class is positive: {listing(labels[:1])} or "
            f"{listing(labels[1:])}. Say which with positive= (--positive)."
        )


def coded(
    truth: ColumnLike,
    prediction: ColumnLike | NamedColumns,
    needs: Needs,
    positive: Label | None,
    weights: ColumnLike | None,
) -> Coded:
    """Check a user's arrays, and turn their labels into places."""
    check_alignment(truth, prediction, "the truth and of the prediction")
    check_alignment(truth, weights, "the truth and of the weights")
    actual = complete(truth, "truth")
    each = None if weights is None else checked_weights(weights, len(actual))
    if needs == "number":
        predicted = as_numbers(prediction, "prediction", len(actual))
        known = Truth(columns.numbers(actual), weights=each)
        return Coded(known, Predictions(predicted[None]), named=False)
    if needs in ("score", "probability"):
        return _coded_scores(actual, prediction, needs, positive, each)
    called = complete(prediction, "prediction", len(actual))
    labels, place = _classes([actual, called], positive)
    known = Truth(places(actual, labels), labels, 1 if place is None else place, each)
    return Coded(known, Predictions(places(called, labels)[None]), named=place is not None)


def complete(values: ColumnLike | NamedColumns, name: str, rows: int | None = None) -> pl.Series:
    """A column with no blanks, of the right length."""
    series = to_series(values, name)
    if rows is not None and len(series) != rows:
        raise FoldwiseError(
            f"The truth has {rows:,} rows and the {name} has {len(series):,}. Match them."
        )
    if not len(series):
        raise FoldwiseError(f"The {name} is empty. Give at least one row.")
    if series.has_nulls():
        raise FoldwiseError(
            f"The {name} is missing in row {series.is_null().arg_true()[0] + 1}. Fill it in, or "
            "leave such rows out of both the truth and the prediction."
        )
    return series


def as_numbers(values: ColumnLike | NamedColumns, name: str, rows: int) -> Array:
    return columns.numbers(complete(values, name, rows))


def _as_scores(values: ColumnLike | NamedColumns, rows: int) -> Array:
    """An infinite score, such as the log-odds of a certainty, has a rank like any other."""
    series = complete(values, "prediction", rows)
    return (
        series.cast(pl.Float64).to_numpy() if series.dtype.is_float() else columns.numbers(series)
    )


def checked_weights(weights: ColumnLike, rows: int) -> Array:
    values = as_numbers(weights, "weight", rows)
    if values.min() < 0 or not values.any():
        raise FoldwiseError("Row weights cannot be negative, or all zero. Correct them.")
    return values


def places(series: pl.Series, labels: tuple[Label, ...]) -> Array:
    """Each value's place among the labels."""
    if series.dtype.is_integer() and labels == tuple(range(len(labels))):
        return series.to_numpy()
    if series.dtype == pl.Boolean and labels == (False, True):
        return series.to_numpy().view(np.uint8)
    return columns.level_codes(_alike(series, labels), label_names(labels)).astype(np.intp)


def _alike(series: pl.Series, labels: Sequence[Label]) -> pl.Series:
    """True and 1 are one label."""
    return (
        series.cast(pl.Int8)
        if series.dtype == pl.Boolean and not isinstance(labels[0], bool | str)
        else series
    )


def _classes(
    series: list[pl.Series], positive: Label | None
) -> tuple[tuple[Label, ...], int | None]:
    """The labels that occur, and the place of the positive one if it is known."""
    found = [columns.distinct(column) for column in series]
    if len({columns.is_text(values) for values in found}) > 1:
        raise FoldwiseError(
            f"The truth has labels like {listing(found[0], 3)} and the prediction "
            f"{listing(found[1], 3)}. This takes predicted labels of the same kind as the truth."
        )
    if any(
        values.dtype.is_float()
        and (values % 1 != 0).any()
        and not values.is_in(found[0].cast(pl.Float64).implode()).all()
        for values in found[1:]
    ):
        raise FoldwiseError(
            "The prediction holds fractions, and this takes labels. Apply a cutoff first."
        )
    merged = list(dict.fromkeys(label for values in found for label in values.to_list()))
    ordered = merged if isinstance(found[0].dtype, pl.Enum) else sorted(merged)
    # Spellings that differ only in case are classes of their own if the truth has them all.
    declared = len(merged) == len(found[0])
    labels = class_labels(pl.Series("truth", ordered, strict=False), declared)
    if len(labels) == 1:
        labels = yes_no_pair(labels[0], positive)
    chosen = positive_label(labels, positive)
    return labels, None if chosen is None else labels.index(chosen)


def _coded_scores(
    actual: pl.Series,
    prediction: ColumnLike | NamedColumns,
    needs: Needs,
    positive: Label | None,
    weights: Array | None,
) -> Coded:
    labels, place = _classes([actual], positive)
    if isinstance(prediction, Mapping) or hasattr(prediction, "columns"):
        labels, matrix = _by_label(prediction, actual)
        chosen = positive_label(labels, positive)
        place = None if chosen is None else labels.index(chosen)
        named = place is not None or matrix.shape[1] == 2
        score = matrix
        if len(labels) == 2:
            score = matrix[:, 1 if place is None else place]
    elif len(labels) > 2 or (_has_several_columns(prediction)):
        raise FoldwiseError(
            f"Cannot tell which of the classes {listing(labels)} the scores are for. Give a frame "
            "or dict keyed by label; with two classes, one array for the positive class will do."
        )
    else:
        named = place is not None
        score = _as_scores(prediction, len(actual))
    if needs == "probability":
        _check_probabilities(score)
    truth = Truth(places(actual, labels), labels, 1 if place is None else place, weights)
    scores = score[None]
    return Coded(truth, Predictions(np.zeros((1, len(actual)), np.int8), scores, scores), named)


def _has_several_columns(values: ColumnLike) -> bool:
    shape = np.asarray(values).shape
    return len(shape) == 2 and shape[1] > 1


def _by_label(
    prediction: ColumnLike | NamedColumns, actual: pl.Series
) -> tuple[tuple[Label, ...], Array]:
    """Columns named by label, or `p_<label>` as `predict` gives them."""
    frame = to_frame(prediction)
    occurring = class_labels(columns.distinct(actual), declared=True)
    names = label_names(occurring)
    prefix = "" if set(names) <= set(frame.columns) else "p_"
    keys = [name.removeprefix(prefix) for name in frame.columns if name.startswith(prefix)]
    if (absent := [name for name in names if name not in keys]) or len(keys) < 2:
        raise FoldwiseError(
            f"The prediction has no column for the class {listing(absent or ['not ' + names[0]])}. "
            "Give a column for each class, named by its label."
        )
    original = dict(zip(names, occurring, strict=True))
    labels = tuple(original.get(key, key) for key in keys)
    values = [_as_scores(frame[prefix + key], len(actual)) for key in keys]
    return labels, np.column_stack(values)


def _check_probabilities(probability: Array) -> None:
    if probability.min() < 0 or probability.max() > 1:
        raise FoldwiseError("Probabilities must be from 0 to 1. For other scores, use auc.")
    if probability.ndim == 2 and np.abs(probability.sum(1) - 1).max() > 0.02:
        raise FoldwiseError("Each row's probabilities must add up to 1. Give every class's column.")
