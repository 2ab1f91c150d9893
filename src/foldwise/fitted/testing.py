"""Score fitted models on labelled rows."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from foldwise.data import roles
from foldwise.data.columns import distinct
from foldwise.data.dataset import Dataset
from foldwise.data.frames import match_column, to_series
from foldwise.data.missing import without
from foldwise.data.sample import Sample, digest, row_hashes
from foldwise.data.table import UNKNOWN
from foldwise.data.target import TASKS, implied_task, refuse_missing_codes
from foldwise.data.text import tidy
from foldwise.errors import FoldwiseError, listing, unknown
from foldwise.evaluation.evaluation import Evaluation, Evaluations
from foldwise.evaluation.scored import Scored
from foldwise.fitted import new_rows
from foldwise.fitted.model import FittedModel
from foldwise.fitted.uses import record_use
from foldwise.inference.intervals import LEVEL
from foldwise.metrics.draws import units_of
from foldwise.metrics.predictions import Truth


def scored_rows(sample: Sample, predictions: Any, named: bool, pandas: bool) -> Scored:
    independent = sample.groups is None and sample.time is None
    units = None if independent else units_of(len(sample), sample.groups, sample.time)
    if sample.classes == 2 and predictions.probability is not None:
        # The two rank alike, and a cutoff is of use only on the scale that `predict` gives.
        predictions = predictions._replace(score=predictions.probability)
    return Scored(Truth.of(sample), predictions, named, units, pandas)


def labelled_rows(model: FittedModel, data: Any) -> tuple[Sample, list[str]]:
    """The rows in the model's own coding, and notes on any left out."""
    schema, target = model.schema, model.schema.target
    if isinstance(data, Dataset):
        y = data.sample.y
        if data.schema.target.labels != target.labels:
            y = target.encode(schema.typed(data.as_given())[data.target])
        sample = replace(
            data.sample,
            x=model.encode(data),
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
    x = new_rows.of_frame(frame, schema, model.pipeline.recipe)
    return roles.build_sample(x, target, series)


def _evaluation(model: FittedModel, data: Any) -> tuple[Evaluation, str]:
    sample, notes = labelled_rows(model, data)
    hashes, x = row_hashes(sample.x, sample.y), sample.x
    seen = model.training.seen(data if isinstance(data, Dataset) else None, hashes)
    if seen:
        share = (
            "all these rows" if seen == len(sample) else f"{seen:,} of these {len(sample):,} rows"
        )
        notes.append(
            f"The model was trained on {share}, so this is a training score: too good for new rows."
        )
    scored = scored_rows(
        sample, model.predictions(x), model.schema.target.positive is not None, model.schema.pandas
    )
    alone = (
        (x.columns[0].name, x.values[:, 0])
        if len(x.columns) == 1 and not x.categorical[0]
        else None
    )
    notes += model.training.surprises(x)
    plain, kind = model.baseline_predictions(len(sample)), "training" if seen else "test"
    key = (
        digest(data.origin, np.sort(data.positions))
        if isinstance(data, Dataset)
        else digest(np.sort(hashes))
    )
    return Evaluation(
        scored, model.name, kind, notes, sample.rows, model.metrics, plain, alone
    ), key


def _one_use(models: Mapping[str, FittedModel], data: Any) -> dict[str, Evaluation]:
    """Evaluate models together, and tell them of the other models that these rows have scored."""
    results = {name: _evaluation(model, data) for name, model in models.items()}
    evaluations = {name: evaluation for name, (evaluation, _) in results.items()}
    if all(evaluation.kind == "training" for evaluation in evaluations.values()):
        return evaluations
    rows = next(iter(results.values()))[1]
    uses, note = record_use(rows, {model.identity: model.name for model in models.values()})
    if note is None:
        return evaluations
    return {
        name: replace(one, notes=[note, *one.notes], uses=uses) for name, one in evaluations.items()
    }


def evaluate_model(model: FittedModel, data: Any) -> Evaluation:
    return _one_use({model.name: model}, data)[model.name]


def _task_of(truth: Any, prediction: Any) -> str:
    actual, predicted = to_series(truth, "truth"), to_series(prediction, "prediction")
    if not actual.dtype.is_numeric():
        return "classification"
    if predicted.dtype.is_float() and (predicted % 1 != 0).any():
        return "regression"
    if task := implied_task(distinct(actual), len(actual)):
        return task
    raise FoldwiseError(
        "The truth is a few whole numbers, which could be classes or amounts. "
        'Give task="classification" or task="regression".'
    )


def evaluate(
    subject: Any,
    against: Any,
    *,
    task: str | None = None,
    positive: Any = None,
    weights: Any = None,
    groups: Any = None,
    level: float = LEVEL,
) -> Any:
    """Score fitted models on a test set, or predictions from any source against the truth.

    `evaluate(models, test)` takes a list or dict of fitted models, and counts as one use of the
    test set. `evaluate(truth, predicted)` takes arrays of numbers or of labels, and the options.

    Args:
        subject: Fitted models, or the truth.
        against: The test set, or the predictions.
        task: For arrays. Needed only when both are a few whole numbers.
        positive: For arrays: which of two classes is the event.
        weights: For arrays: how much each row counts.
        groups: For arrays: rows that belong together. Intervals then resample whole groups.
        level: For arrays: the level of the intervals.
    """
    if isinstance(subject, FittedModel):
        return evaluate_model(subject, against)
    given = list(subject.values()) if isinstance(subject, Mapping) else subject
    listed = given if isinstance(given, list | tuple) else []
    if not listed or not isinstance(listed[0], FittedModel):
        task = task or ("classification" if positive is not None else _task_of(subject, against))
        if task not in TASKS:
            raise unknown("task", task, TASKS)
        regression = task == "regression"
        return Evaluation(
            Scored.from_arrays(
                subject,
                against,
                "number" if regression else "label",
                positive,
                weights,
                groups,
                level,
            )
        )
    names = (
        list(map(str, subject))
        if isinstance(subject, Mapping)
        else [model.model for model in listed]
    )
    if len(set(names)) < len(names):
        names = [f"{name}_{i}" for i, name in enumerate(names, 1)]
    named = _one_use(dict(zip(names, listed, strict=True)), against)
    return Evaluations({name: replace(one, name=name) for name, one in named.items()})
