"""scikit-learn's scorers as metrics on stored predictions."""

import inspect
import warnings
from annotationlib import Format
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from sklearn import metrics as theirs
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics._scorer import _PassthroughScorer, _Scorer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing

from foldwise.arrays import Array, Settings
from foldwise.data.frames import ColumnLike
from foldwise.metrics.custom import one_at_a_time, replayed
from foldwise.metrics.draws import Draws
from foldwise.metrics.metric import METRICS, Metric
from foldwise.metrics.predictions import Predictions, Truth

# Ours score all of a split's candidates at once, and give the same numbers.
_TWINS = {
    theirs.accuracy_score: "accuracy",
    theirs.mean_absolute_error: "mae",
    theirs.mean_squared_error: "mse",
    theirs.r2_score: "r2",
    theirs.roc_auc_score: "auc",
    theirs.root_mean_squared_error: "rmse",
}
type ErrorScore = float | Literal["raise"]
_DEFAULTS = {
    ClassifierMixin.score: "accuracy",
    KNeighborsClassifier.score: "accuracy",
    RegressorMixin.score: "r2",
}


def on_predictions(
    scorer: Callable[..., float], estimator: BaseEstimator, candidates: list[Settings]
) -> _Scorer | None:
    """The scorer as one that needs only predictions; or None, if it needs the estimator."""
    if type(scorer) is not _PassthroughScorer:
        return scorer if type(scorer) is _Scorer else None
    finals, prefix = [estimator], ""
    while type(finals[0]) is Pipeline and len(finals) == 1:
        stage, last = finals[0].steps[-1]
        replaced = [c[prefix + stage] for c in candidates if prefix + stage in c]
        finals, prefix = [last, *replaced], f"{prefix}{stage}__"
    names = {_DEFAULTS.get(getattr(type(final), "score", None)) for final in finals}
    return theirs.get_scorer(names.pop()) if len(names) == 1 and None not in names else None


def methods_of(scorer: _Scorer) -> tuple[str, ...]:
    """The methods that it would ask of an estimator, in order of preference."""
    wanted = scorer._response_method
    return (wanted,) if isinstance(wanted, str) else tuple(wanted)


def takes_weights(scorer: _Scorer) -> bool:
    signature = inspect.signature(scorer._score_func, annotation_format=Format.STRING)
    return "sample_weight" in signature.parameters


def twin_of(scorer: _Scorer, classes: int) -> Metric | None:
    """Our own metric that is the same but for its sign."""
    twin = METRICS.get(_TWINS.get(scorer._score_func, ""))
    if twin is None or scorer._kwargs or (twin.needs == "number") == bool(classes):
        return None
    if twin.needs == "score":
        return twin if classes == 2 and methods_of(scorer)[0] == "decision_function" else None
    return twin if methods_of(scorer) == ("predict",) else None


@dataclass(frozen=True)
class Scoring:
    """A metric's function. A scorer that fails gives `error_score`, as in scikit-learn."""

    scorer: _Scorer
    error_score: ErrorScore
    twin: Metric | None
    # As the user gave them. A Series has an index, and its `std` is not NumPy's.
    y: ColumnLike | None = None
    weights: ColumnLike | None = None

    def __call__(self, truth: Truth, predictions: Predictions, draws: Draws | None) -> Array:
        if self.twin is not None:
            values = self.twin.values(truth, predictions, draws)
            if draws is not None or np.isfinite(values).all():
                return self.scorer._sign * values
        return one_at_a_time(self._one if draws is None else self._plain)(truth, predictions, draws)

    def _plain(self, truth: Truth, predictions: Predictions) -> float:
        def scorer(
            estimator: BaseEstimator, x: None, y: ColumnLike, **options: ColumnLike
        ) -> float:
            if self.y is not None and truth.positions is not None:
                y = _safe_indexing(self.y, truth.positions)
                if self.weights is not None:
                    options["sample_weight"] = _safe_indexing(self.weights, truth.positions)
            return self.scorer(estimator, x, y, **options)

        return replayed(scorer, truth, predictions, decisions=True)

    def _one(self, truth: Truth, predictions: Predictions) -> float:
        try:
            return self._plain(truth, predictions)
        except Exception as error:
            if self.error_score == "raise":
                raise
            warnings.warn(
                "Scoring failed. The score on this train-test partition for these parameters "
                f"will be set to {self.error_score}. Details: {error!r}",
                UserWarning,
                stacklevel=2,
            )
            return float(self.error_score)


def scorer_as_metric(
    name: str,
    scorer: _Scorer,
    error_score: ErrorScore,
    classes: int,
    y: ColumnLike | None,
    weights: ColumnLike | None = None,
) -> Metric:
    scoring = Scoring(scorer, error_score, twin_of(scorer, classes), y, weights)
    return Metric(name, scoring, "any", "higher")
