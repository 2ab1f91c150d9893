"""`FittedModel`: a recipe fitted to all its rows, ready to predict."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from foldwise.arrays import Array, State
from foldwise.components import Run
from foldwise.data.dataset import Dataset
from foldwise.data.frames import is_pandas, to_user
from foldwise.data.roles import as_names
from foldwise.data.schema import Schema
from foldwise.data.table import Table
from foldwise.display.document import Block, Grid, Lines, Result, number
from foldwise.engine.engine import fit_pipeline
from foldwise.engine.parallel.budget import run_alone
from foldwise.errors import FoldwiseError, FoldwiseWarning, unknown
from foldwise.evaluation.decision import decided
from foldwise.fitted import new_rows
from foldwise.fitted.training import Training
from foldwise.io.replacing import FilePath, check_destinations, replacing
from foldwise.metrics.metric import Metric
from foldwise.metrics.predictions import Predictions, Truth
from foldwise.models.constant import baseline
from foldwise.pipeline.recipe import Pipeline, Recipe
from foldwise.study.tables import described, prediction_columns

_MOST_SHOWN = 60


@dataclass(frozen=True, repr=False, eq=False)
class FittedModel(Result):
    """A model with its preparation, as `study.fit()` and `fw.fit` return it.

    Attributes:
        model: Its name.
        params: The parameters that were given or tuned.
    """

    model: str
    params: dict[str, Any]
    schema: Schema
    pipeline: Pipeline
    training: Training
    plain_answer: Array  # what the baseline would say
    seed: int
    workers: Any = None
    metrics: Sequence[Metric] = ()  # those of its study, which an evaluation shows first
    chosen_cutoff: float | None = None
    calibration: list[State] = field(default_factory=list)

    @property
    def name(self) -> str:
        return described(self.model, self.params)

    @property
    def features(self) -> list[str]:
        """The predictors that new data must have."""
        return [column.name for column in self.schema.features]

    @property
    def cutoff(self) -> float | None:
        """With two classes, the probability of the positive one above which a row is called it."""
        if self.pipeline.classes != 2 or self.chosen_cutoff is not None:
            return self.chosen_cutoff
        return 0.5 if self.calibration else self.pipeline.cutoff

    @cached_property
    def identity(self) -> tuple[Any, ...]:
        """The same for two fits that must predict alike."""
        rows = self.training.origin, self.training.rows.tobytes()
        return (
            self.pipeline.recipe.key,
            self.seed,
            hash(rows),
            self.chosen_cutoff,
            repr(self.calibration),
        )

    def predict(self, source: Any) -> Any:
        """A frame of `predicted` and `p_<label>`, with one row for each row given, in order.

        Columns are matched by name. A blank where training had none gets a middling answer. Unseen
        levels and numbers far outside the training range are predicted, and counted in a warning.
        """
        x = self.encode(source)
        for note in self.training.surprises(x):
            warnings.warn(note, FoldwiseWarning, stacklevel=2)
        target = self.schema.target
        columns = prediction_columns(self.predictions(x), target.labels, target.positive_place)
        return to_user(
            columns,
            is_pandas(source) or (self.schema.pandas and isinstance(source, Dataset)),
            source.index if is_pandas(source) else None,
        )

    def evaluate(self, data: Any) -> Any:
        """Score labelled rows: a `Dataset`, or a table or file that has the target.

        The result says if the model was trained on these rows, or if they have scored other models.
        """
        from foldwise.fitted.testing import evaluate_model

        return evaluate_model(self, data)

    def predict_file(
        self, source: FilePath, output: FilePath, *, keep: Sequence[str] = (), **reading: Any
    ) -> None:
        """Predict a file of any size, a piece at a time, into a CSV, TSV, JSON or Parquet file.

        Args:
            source: The rows to predict.
            output: Where to write one row for each of them.
            keep: Columns of the source to put before the predictions, or `"*"` for all.
            **reading: The options of `fw.read`.
        """
        from foldwise.data.reading import Options
        from foldwise.fitted.streaming import write_predictions
        from foldwise.io.exporting import format_of

        check_destinations([output], [source])
        kind, options = format_of(output), Options(**reading)
        with replacing(output) as stream:
            notes = write_predictions(self, source, options, as_names(keep), stream, kind)
        for note in notes:
            warnings.warn(note, FoldwiseWarning, stacklevel=2)

    def save(self, path: FilePath) -> None:
        """Write the model to one file, for `fw.load`."""
        from foldwise.persistence import model, parts

        parts.write(path, "model", model.save_model(self))

    def table(self, name: str | None = None) -> Any:
        """What the model has learned, such as `"coefficients"`. By default, its first table."""
        tables = {key: value for key, value in self.details.items() if isinstance(value, dict)}
        if (name := name or next(iter(tables), "coefficients")) not in tables:
            raise unknown(f"{self.model} table", name, tables)
        return to_user(tables[name], self.schema.pandas)

    @cached_property
    def details(self) -> dict[str, Any]:
        """Everything that the model shows of itself, by name."""
        return dict(
            self.pipeline.recipe.model.component.details(
                self.pipeline.state, self.schema.target.labels
            )
        )

    def encode(self, source: Any) -> Table:
        """New rows, coded as the training rows were."""
        return new_rows.coded(source, self.schema, self.pipeline.recipe)

    def predictions(self, x: Table, run: Run | None = None) -> Predictions:
        """Predict coded rows, with the model's calibration and cutoff."""
        if not len(x):
            return self.baseline_predictions(0)
        work = partial(self.pipeline.predict, x)
        predictions = work(run) if run else run_alone(work, self.seed, self.workers)
        if not np.isfinite(predictions.response).all():
            raise FoldwiseError(
                f"{self.model} predicted a value that is not a finite number. "
                "Check the rows' values."
            )
        return self.decided(predictions)

    def decided(self, predictions: Predictions) -> Predictions:
        target = self.schema.target
        truth = Truth(np.empty(0), target.labels, target.positive_place)
        return decided(predictions, truth, self.calibration, self.chosen_cutoff)

    def baseline_predictions(self, rows: int) -> Predictions:
        outputs = baseline.predict([{"answer": self.plain_answer}], range(rows), Run())
        return outputs.predictions(self.pipeline.classes, self.pipeline.positive)

    def blocks(self) -> list[Block]:
        target = self.schema.target
        title = (
            f'{self.name}, fitted to {len(self.training.rows):,} rows to predict "{target.name}".'
        )
        if self.cutoff is not None:
            label = target.labels[target.positive_place]
            title += (
                f' A row is called "{label}" when its probability is above {number(self.cutoff)}.'
            )
        if self.calibration:
            title += " Its probabilities are calibrated."
        elif self.pipeline.classes > 2 and self.pipeline.adjustment:
            title += (
                " Its labels are for balanced classes, and its probabilities for the true ones."
            )
        return [title, *(block for item in self.details.items() for block in _shown(*item))]


def _shown(name: str, detail: Any) -> list[Block]:
    """A number, or the start of a list of lines or of a table."""
    heading = name.replace("_", " ").capitalize()
    if isinstance(detail, list):
        rows, body = len(detail), list[Block]([Lines(detail[:_MOST_SHOWN])])
    elif isinstance(detail, dict):
        rows = len(next(iter(detail.values())))
        body = [Grid({key: values[:_MOST_SHOWN] for key, values in detail.items()})]
    else:
        return [f"{heading}: {number(detail)}"]
    cut = f" (the first {_MOST_SHOWN} of {rows:,})" if rows > _MOST_SHOWN else ""
    return [f"{heading}{cut}:", *body]


def fit_model(
    label: str, params: dict[str, Any], recipe: Recipe, data: Dataset, seed: int, workers: Any
) -> FittedModel:
    """Fit a recipe on all of a dataset's rows."""
    recipe.model.component.accept(data.sample)
    pipeline = fit_pipeline(recipe, data.sample, seed, workers)
    answer = baseline.fit(data.sample, [{}], Run())[0]["answer"]
    return FittedModel(
        label, params, data.schema, pipeline, Training.of(data), answer, seed, workers
    )
