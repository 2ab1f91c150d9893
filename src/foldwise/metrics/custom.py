"""Metrics of the user's own, and finding a metric by name."""

import inspect
from annotationlib import Format
from collections.abc import Callable
from functools import cache, partial
from typing import Any, Literal

import numpy as np
lazy from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from foldwise.arrays import Array
from foldwise.data.sample import Label
from foldwise.errors import FoldwiseError, choices_of, unknown
from foldwise.metrics.draws import Draws
from foldwise.metrics.metric import METRICS, Better, Function, Metric
from foldwise.metrics.predictions import Predictions, Truth, all_classes

type PredictionKind = Literal["number", "label", "score", "probability"]
# A metric's name, the metric, or a scikit-learn scorer.
type MetricLike = str | Metric | Callable[..., float]


def custom(
    function: Callable[..., float],
    *,
    needs: PredictionKind | None = None,
    better: Better | None = None,
    name: str | None = None,
) -> Metric:
    """Make a metric of `function(truth, prediction)`, which may also take `weights=`.

    Args:
        function: Returns one number. Labels reach it as they are in the table. Scores and
            probabilities are one array for the positive class, or a dict keyed by label.
        needs: The kind of prediction: `"number"`, `"label"`, `"score"` or `"probability"`.
        better: `"higher"` or `"lower"`.
        name: What to call it in tables. By default, the function's name.

    Examples:
        >>> def worst(truth, predicted):
        ...     return abs(truth - predicted).max()
        >>> metric = fw.metrics.custom(worst, needs="number", better="lower")
        >>> metric([1, 2, 3], [1, 2, 5])
        2.0
    """
    name = name or getattr(function, "__name__", "custom").strip("<>")
    if (
        better not in ("higher", "lower")
        or needs is None
        or needs not in choices_of(PredictionKind)
    ):
        raise FoldwiseError(
            f'The metric "{name}" must declare its direction and what it scores: '
            'fw.metrics.custom(function, better="higher" or "lower", '
            'needs="number", "label", "score" or "probability").'
        )

    def score(truth: Truth, predictions: Predictions) -> float:
        given = {} if truth.weights is None else {"weights": truth.weights}
        return function(_labelled(truth, truth.y), _as_given(truth, predictions, needs), **given)

    # Its annotations may name what only a type checker imports.
    weighted = "weights" in inspect.signature(function, annotation_format=Format.STRING).parameters
    return Metric(
        name,
        one_at_a_time(score),
        needs,
        better,
        uses_positive=needs in ("score", "probability"),
        uses_weights=weighted,
    )


def _labelled(truth: Truth, values: Array) -> Array:
    return np.array(truth.labels)[values] if truth.labels else values


def _as_given(
    truth: Truth, predictions: Predictions, needs: PredictionKind
) -> Array | dict[Label, Array]:
    if needs in ("number", "label"):
        return _labelled(truth, predictions.response[0])
    values = getattr(predictions, needs)[0]
    return values if values.ndim == 1 else dict(zip(truth.labels, values.T, strict=True))


def one_at_a_time(score: Callable[[Truth, Predictions], float]) -> Function:
    def guarded(truth: Truth, predictions: Predictions) -> float:
        try:
            return score(truth, predictions)
        except ValueError, ZeroDivisionError:
            # A draw may lack a class, or every row.
            return np.nan

    def function(truth: Truth, predictions: Predictions, draws: Draws | None) -> Array:
        each = [predictions.candidates([i]) for i in range(len(predictions.response))]
        if draws is None:
            return np.array([score(truth, one) for one in each])
        rows = np.arange(len(truth.y))
        drawn = (np.repeat(rows, counts[draws.unit].astype(np.intp)) for counts in draws.counts.T)
        return np.array(
            [
                [guarded(truth.rows(r), one.rows(r)) if len(r) else np.nan for one in each]
                for r in drawn
            ]
        ).T

    return function


@cache
def _replays() -> tuple[type, ...]:
    """A scorer wants an estimator. These give back whatever answers they are passed."""
    return tuple(
        type("Replay", (kind, BaseEstimator), {}) for kind in (RegressorMixin, ClassifierMixin)
    )


def replayed(
    scorer: Callable[..., float], truth: Truth, predictions: Predictions, decisions: bool = False
) -> float:
    """A scikit-learn scorer's value for one candidate. With `decisions`, it may use the scores."""
    replay = _replays()[bool(truth.labels)]()

    def predict(_: object) -> Array:
        return _labelled(truth, predictions.response[0])

    # A scorer goes by a method's own name, so these cannot be lambdas.
    replay.predict = predict
    if truth.labels:
        order = np.argsort(np.array(truth.labels))
        replay.classes_ = np.array(truth.labels)[order]
    if (shares := predictions.probability) is not None:

        def predict_proba(_: object) -> Array:
            return all_classes(shares[0], truth.positive)[:, order]

        replay.predict_proba = predict_proba
    if decisions and (scores := predictions.score) is not None and scores is not shares:

        def decision_function(_: object) -> Array:
            return scores[0]

        replay.decision_function = decision_function
    given = {} if truth.weights is None else {"sample_weight": truth.weights}
    return float(scorer(replay, None, _labelled(truth, truth.y), **given))


def _from_scorer(scorer: Any) -> Metric:
    score = partial(replayed, scorer)
    name = scorer._score_func.__name__
    return Metric(
        name if scorer._sign > 0 else f"neg_{name}", one_at_a_time(score), "any", "higher"
    )


def as_metric(metric: MetricLike) -> Metric:
    """A metric from a name, a `Metric` or a scikit-learn scorer."""
    if isinstance(metric, Metric):
        return metric
    if hasattr(metric, "_score_func"):
        return _from_scorer(metric)
    if callable(metric):
        return custom(metric)
    if str(metric).lower() not in METRICS:
        raise unknown("metric", metric, METRICS)
    return METRICS[str(metric).lower()]
