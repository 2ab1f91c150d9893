"""Any scikit-learn estimator or pipeline as a model."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from foldwise.arrays import Array, Settings, State
from foldwise.components import Run, Spec
from foldwise.data.sample import Sample
from foldwise.data.target import CLASSIFICATION, REGRESSION
from foldwise.errors import FitError, FoldwiseError, blaming
from foldwise.models.family import Family, Outputs
from foldwise.steps.wrapped import Wrapper, flattened


class Wrapped(Wrapper, Family):
    """A scikit-learn estimator, fitted once for each setting."""

    def __init__(self, estimator: Any) -> None:
        super().__init__(estimator)
        from sklearn.base import is_classifier, is_regressor

        if not hasattr(estimator, "predict"):
            raise FoldwiseError(f"{self.name} does not predict. Pass a transformer in steps=.")
        self.ranks = hasattr(estimator, "predict_proba") or hasattr(estimator, "decision_function")
        if hasattr(estimator, "__sklearn_tags__") and (
            is_classifier(estimator) or is_regressor(estimator)
        ):
            self.tasks = (CLASSIFICATION,) if is_classifier(estimator) else (REGRESSION,)

    def work(self, rows: int, columns: int) -> float:
        """Nothing is known of it, so it counts as dearer than any built-in model."""
        return 1e30

    def weight_argument(self) -> str:
        """The name under which `fit` takes row weights."""
        from sklearn.utils.validation import has_fit_parameter

        prefix, last = "", self.estimator
        while hasattr(last, "steps"):
            prefix, last = f"{prefix}{last.steps[-1][0]}__", last.steps[-1][1]
        if not has_fit_parameter(last, "sample_weight"):
            raise FitError(
                f"{self.name} cannot use weights. Choose another model, or leave out weights=."
            )
        return f"{prefix}sample_weight"

    def accept(self, sample: Sample) -> None:
        if sample.weights is not None:
            self.weight_argument()

    def _labels(self, sample: Sample) -> Array:
        """What the estimator is told each class is called.

        It sees the user's labels, so that settings such as `class_weight` apply. But scikit-learn
        takes fractions for amounts, and XGBoost wants classes numbered from 0 with none absent.
        """
        labels = np.array(sample.labels)
        if self.name.startswith("XGB") or (labels.dtype.kind == "f" and (labels % 1).any()):
            return np.cumsum(np.bincount(sample.y, minlength=sample.classes) > 0) - 1
        return labels

    def fit(self, sample: Sample, settings: Sequence[Settings], run: Run) -> list[State]:
        y, common = sample.y, dict[str, Any](classes=sample.classes)
        if sample.classes:
            labels, present = self._labels(sample), np.unique(y)
            y, places = labels[y], present[np.argsort(labels[present])]
            common |= {"places": places, "labels": labels[places]}
        given = {} if sample.weights is None else {self.weight_argument(): sample.weights}
        with blaming(self.name):
            fitted = [self.fresh(s, run).fit(self.given(sample.x), y, **given) for s in settings]
        return [{**common, "estimator": estimator} for estimator in fitted]

    def predict(self, states: Sequence[State], x: Any, run: Run) -> Outputs:
        with blaming(self.name):
            each = [_outputs(state, self.given(x), run) for state in states]
        parts = zip(*each, strict=True)
        return Outputs(*(None if part[0] is None else np.array(part) for part in parts))


def _outputs(state: State, x: Any, run: Run) -> tuple[Array | None, Array | None, Array | None]:
    """Values, scores and labels, as `Outputs` holds them."""
    estimator, last = state["estimator"], flattened(state["estimator"])[-1]
    if not state["classes"]:
        return np.asarray(estimator.predict(x), float).reshape(-1, 1), None, None
    probability = score = None
    if run.scores and hasattr(estimator, "predict_proba"):
        probability = score = _widened(estimator.predict_proba(x), state, 0.0)
        if state["classes"] == 2 and "Threshold" not in type(last).__name__:
            return probability, None, None
    elif run.scores and hasattr(estimator, "decision_function"):
        decision = estimator.decision_function(x)
        if decision.ndim == 1:
            score = _widened(np.column_stack([-decision, decision]), state, -1e300)
        elif getattr(last, "decision_function_shape", "ovr") == "ovr":
            score = _widened(decision, state, -1e300)
    called = np.searchsorted(state["labels"], np.ravel(estimator.predict(x)))
    return probability, score, state["places"][called].astype(np.int16)


def _widened(values: Array, state: State, absent: float) -> Array:
    """Columns for all the classes, including those that training lacked."""
    wide = np.full((len(values), state["classes"]), absent)
    wide[:, state["places"]] = values[:, : len(state["places"])]
    return wide


def wrap(estimator: Any, **grid: Any) -> Spec:
    """A scikit-learn estimator or pipeline as a model, with values or grids for its parameters.

    Categories become indicators and blanks are filled inside each fold, unless the estimator can
    do that itself. A pipeline with a `ColumnTransformer` or an encoder gets the columns by name.
    """
    return Wrapped(estimator)(**grid)
