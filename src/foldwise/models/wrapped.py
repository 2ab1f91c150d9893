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
from foldwise.steps.wrapped import Wrapper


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

    def fit(self, sample: Sample, settings: Sequence[Settings], run: Run) -> list[State]:
        # The estimator sees the user's labels, so that settings such as class_weight apply.
        # XGBoost alone wants classes numbered from 0 with none absent.
        labels = np.array(sample.labels)
        if self.name.startswith("XGB") or (labels.dtype.kind == "f" and (labels % 1).any()):
            labels = (
                np.cumsum(np.bincount(sample.y, minlength=sample.classes) > 0) - 1
                if sample.classes
                else labels
            )
        y = labels[sample.y] if sample.classes else sample.y
        present = np.unique(sample.y) if sample.classes else np.empty(0, np.intp)
        given = {} if sample.weights is None else {self.weight_argument(): sample.weights}
        states = []
        for setting in settings:
            with blaming(self.name):
                estimator = self.fresh(setting, run).fit(self.given(sample.x), y, **given)
            order = present[np.argsort(labels[present])]
            states.append(
                {
                    "estimator": estimator,
                    "classes": sample.classes,
                    "places": order,
                    "labels": labels[order],
                }
            )
        return states

    def predict(self, states: Sequence[State], x: Any, run: Run) -> Outputs:
        with blaming(self.name):
            each = [
                _outputs(state, self.given(x), run, "Threshold" in self.name) for state in states
            ]
        return Outputs(
            *(None if part[0] is None else np.array(part) for part in zip(*each, strict=True))
        )


def _outputs(
    state: State, x: Any, run: Run, own_threshold: bool
) -> tuple[Array | None, Array | None, Array | None]:
    estimator = state["estimator"]
    if not state["classes"]:
        return np.asarray(estimator.predict(x), float).reshape(-1, 1), None, None
    probability = score = label = None
    if hasattr(estimator, "predict_proba") and run.scores:
        probability = score = _widened(estimator.predict_proba(x), state, 0.0)
    if probability is not None and state["classes"] == 2 and not own_threshold:
        return probability, None, None
    label = state["places"][
        np.searchsorted(state["labels"], np.ravel(estimator.predict(x)))
    ].astype(np.int16)
    if score is None and run.scores and hasattr(estimator, "decision_function"):
        decision = estimator.decision_function(x)
        decision = np.column_stack([-decision, decision]) if decision.ndim == 1 else decision
        score = _widened(decision, state, -1e300)
    return probability, score, label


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
