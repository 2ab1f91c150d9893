"""`FittedModel`: a recipe fitted to all its rows, ready to predict."""

import warnings
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import IO, Any, Self, overload

import numpy as np
import polars as pl

from foldwise.arrays import Array, Settings
from foldwise.components import Run
from foldwise.data.dataset import Dataset, Role
from foldwise.data.frames import Frame, TableLike, index_of, is_pandas, to_user
from foldwise.data.reading import Options
from foldwise.data.roles import as_names
from foldwise.data.sample import Label, Sample, digest, row_hashes
from foldwise.data.schema import Schema
from foldwise.data.table import Absent, Table
from foldwise.display.details import detail_blocks
from foldwise.display.document import Block, Result, number
from foldwise.display.naming import described
from foldwise.engine.parallel.budget import WorkersLike, run_alone
from foldwise.errors import FoldwiseError, FoldwiseWarning, unknown, whole_number
from foldwise.evaluation.decision import CutoffLike
from foldwise.evaluation.evaluation import Evaluation
from foldwise.evaluation.subgroups import Subgroups
from foldwise.explanation.drift import Drift
from foldwise.explanation.reasons import Explanation, ScaleName
from foldwise.explanation.shifts import Expected
from foldwise.fitted import new_rows
from foldwise.fitted.explaining import Explained, drift_of, explain_rows, reason_columns
from foldwise.fitted.labelling import Labelling
from foldwise.fitted.new_rows import prediction_columns
from foldwise.fitted.refitting import refitted, with_columns_of
from foldwise.fitted.streaming import write_with_answers
from foldwise.fitted.track_record import TrackRecord, require_probabilities
from foldwise.fitted.training import Training
from foldwise.io.exporting import format_of
from foldwise.io.replacing import FilePath, check_destinations, replacing
from foldwise.io.saved import (
    Saved,
    Trusted,
    attributes,
    load_params,
    save_params,
    write_saved,
)
from foldwise.metrics.metric import METRICS, Metric
from foldwise.metrics.predictions import Predictions
from foldwise.models.constant import baseline
from foldwise.models.family import Details
from foldwise.pipeline.predictor import Opening, Predictor, load_predictor, save_predictor
from foldwise.pipeline.recipe import Pipeline, Recipe, sole_pipeline
from foldwise.process_state import PROCESS
lazy from foldwise.engine.engine import fit_predictor


@dataclass(frozen=True, repr=False, eq=False)
class FittedModel(Result):
    """A model with its preparation, as `study.fit()` and `fw.fit` return it.

    Attributes:
        model: Its name.
        params: The parameters that were given or tuned.
    """

    model: str
    params: Settings
    schema: Schema
    predictor: Predictor
    training: Training
    plain_answer: Array  # what the baseline would say
    seed: int
    workers: WorkersLike = None
    metrics: Sequence[Metric] = ()  # those of its study, which an evaluation shows first
    expected: Expected | None = None  # of its mean prediction, from its study
    track_record: TrackRecord = field(default_factory=TrackRecord)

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
        return self.predictor.cutoff if self.predictor.classes == 2 else None

    @property
    def cutoff_scores(self) -> dict[str, float]:
        """If the cutoff was tuned, its scores on held-out rows that had no say in it."""
        return dict(self.track_record.tuned.scores) if self.track_record.tuned else {}

    @property
    def pipeline(self) -> Pipeline:
        """Its steps and its model, unless it is made of several."""
        return sole_pipeline(self.predictor)

    @cached_property
    def identity(self) -> Hashable:
        """The same for two fits that must predict alike."""
        rows = self.training.origin, self.training.rows.tobytes()
        return self.predictor.key, self.seed, hash(rows)

    def predict(self, source: Dataset | TableLike, *, interval: float | None = None) -> Frame:
        """A frame of `predicted` and `p_<label>`, with one row for each row given, in order.

        Columns are matched by name. A blank where training had none gets a middling answer. Unseen
        levels and numbers far outside the training range are predicted, and counted in a warning.

        Args:
            source: The new rows: a table, an array, a file or a `Dataset`.
            interval: A level such as 0.9. Adds `low` and `high`, which hold the truth in that share
                of new rows; or for classes `possible`, a list of labels that does.

        Examples:
            >>> cars = fw.Dataset("data/mtcars.csv", "am", task="classification", features=["wt"])
            >>> fw.fit("logistic", cars).predict({"wt": [2.0, 4.0]})["predicted"].to_list()
            [1, 0]
        """
        x = self.encode(source)
        for note in self.training.surprises(x):
            warnings.warn(note, FoldwiseWarning, stacklevel=2)
        columns = self._answers(x, interval)
        return to_user(
            columns,
            is_pandas(source) or (self.schema.pandas and isinstance(source, Dataset)),
            source.index if isinstance(source, Dataset) else index_of(source),
        )

    @overload
    def evaluate(self, data: Dataset | TableLike) -> Evaluation: ...
    @overload
    def evaluate(self, data: Dataset | TableLike, *, by: Role) -> Subgroups: ...
    def evaluate(
        self, data: Dataset | TableLike, *, by: Role | None = None
    ) -> Evaluation | Subgroups:
        """Score labelled rows: a `Dataset`, or a table or file that has the target.

        The result says if the model was trained on these rows, or if they have scored other models.

        Args:
            data: The rows to score.
            by: A column, which need not be a predictor, or a value for each row. Each of its values
                is scored apart, and so are its blanks. Numbers and dates are cut into five bands.
        """
        labelling = None if by is None else Labelling.of(data, by, self.schema)
        whole = evaluate_together({self.name: self}, data)[self.name]
        return whole if labelling is None else labelling.subgroups(whole)

    def refit(self, data: Dataset) -> FittedModel:
        """The same model, learned from other rows: usually every row, once the test is over.

        It keeps its settings, an ensemble's weights, its calibration and its cutoff.

        Args:
            data: The rows to learn from, with the same target and predictors.

        Examples:
            >>> cars = fw.Dataset("data/mtcars.csv", "mpg", features=["wt"])
            >>> train, test = cars.split()
            >>> tested = fw.fit("linear", train)
            >>> round(tested.refit(cars).predict({"wt": [3.0]})["predicted"][0], 2)
            21.25
        """
        data = with_columns_of(self.schema, data)
        predictor = refitted(self.predictor, data.sample, self.seed, self.workers)
        model = as_model(self.model, self.params, predictor, data, self.seed, self.workers)
        return replace(
            model, metrics=self.metrics, expected=self.expected, track_record=self.track_record
        )

    def with_cutoff(self, cutoff: CutoffLike) -> FittedModel:
        """The same model of two classes at another cutoff. It needs no refit and no rows.

        Args:
            cutoff: A probability, or what to tune one for, as in `study.fit`.

        Examples:
            >>> cars = fw.Dataset("data/mtcars.csv", "am", task="classification", features=["wt"])
            >>> model = fw.tune("lda", cars, folds=4).fit()
            >>> model.with_cutoff({"cost": 10}).cutoff < model.with_cutoff(0.5).cutoff
            True
        """
        predictor, record = self.track_record.with_cutoff(
            cutoff, self.predictor, self.schema.target
        )
        require_probabilities(self.predictions(self.training.typical_row(self.schema.features)))
        return replace(self, predictor=predictor, track_record=record)

    def explain(
        self,
        source: Dataset | TableLike,
        *,
        background: Dataset | TableLike | None = None,
        label: Label | None = None,
        scale: ScaleName = "prediction",
        orders: int = 2,
    ) -> Explanation:
        """What each column adds to each row's prediction: its interventional Shapley value.

        Args:
            source: The rows to explain.
            background: Rows to set them against. By default, some made up to be like training's.
            label: Of more than two classes, the one to explain. By default, the predicted one.
            scale: With `"raw"`, explain the score before any log, logistic curve or calibration.
            orders: Where values are sampled: more lower the error, and take longer.

        Examples:
            >>> model = fw.fit("linear", fw.Dataset("data/mtcars.csv", "mpg", features=["wt"]))
            >>> why = model.explain({"wt": [2.0]}, background={"wt": [3.0]})
            >>> round(why.base, 1), why.contributions.round(1).tolist()
            (21.3, [[5.3]])
        """
        return explain_rows(self._explained, self.encode(source), background, label, scale, orders)

    def drift(self, source: Dataset | TableLike) -> Drift:
        """Whether new rows differ from the training rows, by column and in their predictions.

        Args:
            source: The new rows. They need no target.

        Examples:
            >>> model = fw.fit("linear", fw.Dataset("data/mtcars.csv", "mpg", features=["wt"]))
            >>> model.drift({"wt": [2620, 3440, 1835, 5250, 3150, 2770]}).shifted
            ['wt']
        """
        return drift_of(self._explained, source)

    def predict_file(
        self,
        source: FilePath,
        output: FilePath,
        *,
        keep: Sequence[str] = (),
        interval: float | None = None,
        reasons: int = 0,
        **reading: Any,
    ) -> None:
        """Predict a file of any size, a piece at a time, into a CSV, TSV, JSON or Parquet file.

        Args:
            source: The rows to predict.
            output: Where to write one row for each of them.
            keep: Columns of the source to put before the predictions, or `"*"` for all.
            interval: As for `predict`. In CSV and TSV, `|` parts the possible labels.
            reasons: How many of the main reasons to put after each prediction.
            **reading: The options of `fw.read`.
        """
        check_destinations([output], [source])
        kind, options = format_of(output), Options(**reading)
        with replacing(output) as stream:
            notes = self.write_predictions(
                source, options, as_names(keep), stream, kind, reasons, interval
            )
        for note in notes:
            warnings.warn(note, FoldwiseWarning, stacklevel=2)

    def write_predictions(
        self,
        source: FilePath,
        options: Options,
        keep: Sequence[str],
        stream: IO[bytes],
        kind: str,
        reasons: int = 0,
        interval: float | None = None,
    ) -> list[str]:
        """`predict_file` to an open stream. Returns notes on values unlike those of training."""
        whole_number("reasons", reasons, 0, 1000)
        strange = np.zeros(len(self.features), np.int64)

        def answer(frame: pl.DataFrame) -> dict[str, pl.Series]:
            x = self.encode(frame)
            strange[:] += self.training.strange_rows(x)
            return self._answers(x, interval) | reason_columns(self._explained, x, reasons)

        options = self.schema.options(options, with_roles=False)
        write_with_answers(source, options, keep, stream, kind, answer)
        return self.training.in_words(strange, self.schema.features)

    def save(self, path: FilePath) -> None:
        """Write the model to one file, for `fw.load`.

        Args:
            path: Where to write it. A file that is there is replaced whole, or not at all.
        """
        write_saved(path, "model", self.to_saved())

    def table(self, name: str | None = None) -> Frame:
        """What the model has learned, such as `"coefficients"`.

        Args:
            name: Which table; by default, its first.
        """
        tables = {key: value for key, value in self.details.items() if isinstance(value, dict)}
        if (name := name or next(iter(tables), "coefficients")) not in tables:
            error = unknown(f"{self.model} table", name, tables)
            way = ' For a member\'s tables, fit it alone, as with study.fit("elastic_net").'
            raise FoldwiseError(f"{error}{way}") if "members" in tables else error
        return to_user(tables[name], self.schema.pandas)

    @cached_property
    def details(self) -> Details:
        """Everything that the model shows of itself, by name."""
        return dict(self.predictor.details(self.schema.target.labels))

    def encode(self, source: Dataset | TableLike) -> Table:
        """New rows, coded as the training rows were."""
        return new_rows.coded(source, self.schema, self.predictor)

    def labelled_rows(self, data: Dataset | TableLike) -> tuple[Sample, list[str]]:
        """Rows that have the target, in the model's own coding; and notes on any left out."""
        return new_rows.labelled_rows(data, self.schema, self.predictor)

    def predictions(self, x: Table, run: Run | None = None) -> Predictions:
        """Predict coded rows, with the model's calibration and cutoff."""
        if not len(x):
            return self.baseline_predictions(0)
        work = partial(self.predictor.predict, x)
        predictions = work(run) if run else run_alone(work, self.seed, self.workers)
        if not np.isfinite(predictions.response).all():
            raise FoldwiseError(
                f"{self.model} predicted a value that is not a finite number. "
                "Check the rows' values."
            )
        return predictions

    def _answers(self, x: Table, interval: float | None) -> dict[str, pl.Series]:
        target, predictions = self.schema.target, self.predictions(x)
        columns = prediction_columns(predictions, target.labels, target.positive_place)
        if interval is None:
            return columns
        conformal = self.track_record.for_interval(interval, self.predictor)
        return columns | conformal.columns(x, predictions, interval, target.labels)

    @cached_property
    def _explained(self) -> Explained:
        return Explained(
            schema=self.schema,
            predictor=self.predictor,
            training=self.training,
            baseline=self.baseline_predictions(1),
            expected=self.expected,
            seed=self.seed,
            workers=self.workers,
        )

    def baseline_predictions(self, rows: int) -> Predictions:
        x = Absent(rows, self.schema.features)
        outputs = baseline.predict([{"answer": self.plain_answer}], x, Run())
        return outputs.predictions(self.predictor.classes, self.predictor.positive)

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
        title = " ".join(filter(None, [title, self.predictor.remark, self.track_record.remark]))
        return [title, *detail_blocks(self.details)]

    def to_saved(self) -> Saved:
        return {
            "model": self.model,
            "params": save_params(self.params),
            "seed": self.seed,
            "schema": self.schema.to_saved(),
            "predictor": save_predictor(self.predictor),
            "training": attributes(self.training),
            "baseline": self.plain_answer,
            "metrics": [metric.name for metric in self.metrics if metric.builtin],
            "expected": self.expected,
            "track_record": self.track_record.to_saved(),
        }

    @classmethod
    def from_saved(cls, saved: Saved, trusted: Trusted) -> Self:
        """It is tried on a few rows, so that damage shows now."""
        schema = Schema.from_saved(saved["schema"])
        opening = Opening(len(schema.target.labels), schema.target.positive_place, trusted)
        model = cls(
            model=saved["model"],
            params=load_params(saved["params"]),
            schema=schema,
            predictor=load_predictor(saved["predictor"], opening),
            training=Training(**saved["training"]),
            plain_answer=saved["baseline"],
            seed=saved["seed"],
            metrics=[METRICS[name] for name in saved["metrics"]],
            expected=saved.get("expected"),
            track_record=TrackRecord.from_saved(saved["track_record"], schema.target),
        )
        trial = model.training.trial_rows(schema.features)
        model.baseline_predictions(1)
        with np.errstate(all="ignore"):
            model.training.surprises(trial)
            model.predictor.verify(trial)
            model.track_record.verify(trial)
        return model


def fit_model(
    label: str, params: Settings, recipe: Recipe, data: Dataset, seed: int, workers: WorkersLike
) -> FittedModel:
    """Fit a recipe on all of a dataset's rows."""
    recipe.model.component.accept(data.sample)
    predictor = fit_predictor(recipe, data.sample, seed, workers)
    return as_model(label, params, predictor, data, seed, workers)


def as_model(
    label: str,
    params: Settings,
    predictor: Predictor,
    data: Dataset,
    seed: int,
    workers: WorkersLike,
) -> FittedModel:
    """A predictor, with what it needs to know of the rows that it learned from."""
    return FittedModel(
        model=label,
        params=params,
        schema=data.schema,
        predictor=predictor,
        training=Training.of(data),
        plain_answer=baseline.fit(data.sample, [{}], Run())[0]["answer"],
        seed=seed,
        workers=workers,
    )


def evaluate_together(
    models: Mapping[str, FittedModel], data: Dataset | TableLike
) -> dict[str, Evaluation]:
    """One use of a test set. Each result tells of the other models that these rows have scored."""
    evaluations, keys = {}, {}
    for name, model in models.items():
        evaluations[name], keys[name] = _evaluation(model, data)
    if all(evaluation.kind == "training" for evaluation in evaluations.values()):
        return evaluations
    rows_key = next(iter(keys.values()))
    uses, note = PROCESS.record_test_use(
        rows_key, {model.identity: model.name for model in models.values()}
    )
    if note is None:
        return evaluations
    return {
        name: replace(one, notes=[note, *one.notes], uses=uses) for name, one in evaluations.items()
    }


def _evaluation(model: FittedModel, data: Dataset | TableLike) -> tuple[Evaluation, str]:
    """With a key that is equal for the same rows."""
    sample, notes = model.labelled_rows(data)
    x, schema = sample.x, model.schema
    hashes = row_hashes(x, sample.y)
    seen = model.training.seen(data if isinstance(data, Dataset) else None, hashes)
    if seen:
        share = f"{seen:,} of these {len(sample):,}" if seen < len(sample) else "all these"
        notes.append(
            f"The model was trained on {share} rows, so this is a training score: too good for "
            "new rows."
        )
    notes += model.training.surprises(x)
    named = schema.target.positive is not None
    scored = new_rows.scored_rows(sample, model.predictions(x), named, schema.pandas)
    is_one_number = len(x.columns) == 1 and not x.categorical[0]
    evaluation = Evaluation(
        scored,
        model.name,
        "training" if seen else "test",
        notes,
        sample.rows,
        model.metrics,
        model.baseline_predictions(len(sample)),
        (x.columns[0].name, x.values[:, 0]) if is_one_number else None,
        model=model,
        cutoff=model.cutoff,
    )
    if isinstance(data, Dataset):
        return evaluation, digest(data.origin, np.sort(data.positions))
    return evaluation, digest(np.sort(hashes))
