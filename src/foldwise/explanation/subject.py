"""A predictor as every explanation sees it: a function from rows to a few numbers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from foldwise.arrays import Array
from foldwise.components import Run
from foldwise.data.columns import decode
from foldwise.data.table import Column, Table
from foldwise.data.target import Target, label_names
from foldwise.display.document import number
from foldwise.errors import FoldwiseError
from foldwise.metrics.predictions import Predictions
from foldwise.pipeline.predictor import Predictor

BLANK = "(blank)"


@dataclass(frozen=True)
class Subject:
    """Its outputs are the number, or the positive class's probability, or each class's."""

    predictor: Predictor
    columns: Sequence[Column]
    run: Run

    def predictions(self, rows: Array) -> Predictions:
        self.run.check_stop()
        return self.predictor.predict(Table(rows, self.columns), self.run)

    def outputs(self, predictions: Predictions) -> Array:
        outputs = outputs_of(predictions, self.predictor.classes, self.predictor.positive)
        if not np.isfinite(outputs).all():
            raise FoldwiseError(
                "The model predicted a value that is not a finite number. Check the rows' values."
            )
        return outputs

    def respond(self, rows: Array) -> Array:
        """Rows by outputs."""
        return self.outputs(self.predictions(rows))


def outputs_of(predictions: Predictions, classes: int, positive: int) -> Array:
    """Rows by outputs. A model that gives only labels is certain of them."""
    if predictions.probability is not None:
        return predictions.probability[0].reshape(predictions.response.shape[1], -1)
    response = predictions.response[0][:, None]
    if not classes:
        return response
    return (response == (positive if classes == 2 else np.arange(classes))).astype(float)


def output_names(target: Target) -> list[str]:
    """What each output is, in words."""
    if not target.labels:
        return [f'the predicted "{target.name}"']
    names = label_names(target.labels)
    chosen = [names[target.positive_place]] if len(names) == 2 else names
    return [f'the probability of "{name}"' for name in chosen]


def written(values: Array, column: Column, rounded: bool = False) -> list[str | None]:
    """Coded values as text. A blank is None."""
    series = decode(values, column)
    if column.kind == "category":
        return series.fill_null("(unseen level)").set(pl.Series(np.isnan(values)), None).to_list()
    if column.kind == "date":
        return series.dt.to_string("%F %T").str.strip_suffix(" 00:00:00").to_list()
    return [
        None if value is None else number(value, 6) if rounded else f"{value:.15g}"
        for value in series
    ]


def shown(values: Array, column: Column, most: int = 40) -> list[str]:
    """Coded values for reading: rounded, and cut short."""
    texts = [BLANK if text is None else text for text in written(values, column, rounded=True)]
    return [text if len(text) <= most else f"{text[: most - 1]}…" for text in texts]


def stacked(values: Sequence[Array], columns: Sequence[Column]) -> pl.Series:
    """Several columns' values, end to end: numbers if all are, and otherwise text."""
    if all(column.kind == "number" for column in columns):
        return pl.Series(np.concatenate(values), nan_to_null=True)
    return pl.concat(
        pl.Series(written(own, column), dtype=pl.String)
        for own, column in zip(values, columns, strict=True)
    )


def signed(value: float) -> str:
    return f"{'+' * (value > 0)}{number(value, 3)}"
