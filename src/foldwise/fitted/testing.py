"""Score fitted models on labelled rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, overload

from foldwise.data.columns import distinct
from foldwise.data.dataset import Dataset
from foldwise.data.frames import ColumnLike, TableLike, to_series
from foldwise.data.sample import Label
from foldwise.data.target import TASKS, implied_task
from foldwise.errors import FoldwiseError, unknown
from foldwise.evaluation.evaluation import Evaluation, Evaluations
from foldwise.evaluation.scored import Scored
from foldwise.fitted.model import FittedModel, evaluate_together
from foldwise.inference.intervals import LEVEL


def _task_of(truth: ColumnLike, prediction: ColumnLike) -> str:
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


@overload
def evaluate(subject: FittedModel, against: Dataset | TableLike) -> Evaluation: ...
@overload
def evaluate(  # type: ignore[overload-overlap]  # A list of models is a sequence too.
    subject: Sequence[FittedModel] | Mapping[str, FittedModel], against: Dataset | TableLike
) -> Evaluations: ...
@overload
def evaluate(
    subject: ColumnLike,
    against: ColumnLike,
    *,
    task: str | None = None,
    positive: Label | None = None,
    weights: ColumnLike | None = None,
    groups: ColumnLike | None = None,
    level: float = LEVEL,
) -> Evaluation: ...
def evaluate(
    subject: Any,
    against: Any,
    *,
    task: str | None = None,
    positive: Label | None = None,
    weights: ColumnLike | None = None,
    groups: ColumnLike | None = None,
    level: float = LEVEL,
) -> Evaluation | Evaluations:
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
    given = list(subject.values()) if isinstance(subject, Mapping) else subject
    listed = given if isinstance(given, list | tuple) else [given]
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
    if level != LEVEL or any(option is not None for option in (task, positive, weights, groups)):
        raise FoldwiseError(
            "task=, positive=, weights=, groups= and level= are for arrays. To score a model with "
            "weights or groups, give it a fw.Dataset that has them."
        )
    if isinstance(subject, FittedModel):
        return subject.evaluate(against)
    names = (
        list(map(str, subject))
        if isinstance(subject, Mapping)
        else [model.model for model in listed]
    )
    if len(set(names)) < len(names):
        names = [f"{name}_{i}" for i, name in enumerate(names, 1)]
    named = evaluate_together(dict(zip(names, listed, strict=True)), against)
    return Evaluations({name: replace(one, name=name) for name, one in named.items()})
