"""A fitted model as a scikit-learn estimator, for the tools that take only those."""

import io
from functools import cached_property
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from foldwise.arrays import Array
from foldwise.errors import FoldwiseError
from foldwise.fitted.model import FittedModel
from foldwise.io import container
from foldwise.metrics.predictions import Predictions, all_classes
from foldwise.persistence.migrations import migrated
from foldwise.pipeline.saving import is_built_in


def with_raw_input(tags: Tags) -> Tags:
    tags.input_tags.allow_nan = tags.input_tags.string = True
    return tags


class _Fitted(BaseEstimator):  # type: ignore[misc]
    """As with scikit-learn's `FrozenEstimator`, fitting and cloning leave it as it is."""

    def __init__(self, model: FittedModel) -> None:
        self.model = model

    # SHAP sets this on its copy of an estimator, so it cannot be a plain property.
    @cached_property
    def feature_names_in_(self) -> Array:
        return np.array(self.model.features, dtype=object)

    @property
    def n_features_in_(self) -> int:
        return len(self.model.features)

    def fit(self, X: object, y: object = None, **ignored: object) -> Self:
        """Nothing is learned."""
        return self

    def _predictions(self, X: Any) -> Predictions:
        """Such tools make up rows, so values unlike those of training get no warning."""
        return self.model.predictions(self.model.encode(X))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.model.name})"

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_clone__(self) -> Self:
        return self

    def __sklearn_tags__(self) -> Tags:
        return with_raw_input(super().__sklearn_tags__())

    def __getstate__(self) -> dict[str, Any]:
        """A built-in model goes as its saved file, which skops can hold and later releases open."""
        if not all(map(is_built_in, self.model.predictor.components)):
            return {"model": self.model}
        stream = io.BytesIO()
        container.write(stream, {"kind": "model", **self.model.to_saved()})
        return {"saved": stream.getvalue()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "model" in state:
            self.model = state["model"]
            return
        with container.refusing_damage():
            saved = migrated(container.read(io.BytesIO(state["saved"])))
            self.model = FittedModel.from_saved(saved, {})


class FittedRegressor(RegressorMixin, _Fitted):  # type: ignore[misc]
    """What `as_estimator` makes of a model of numbers."""

    def predict(self, X: object) -> Array:
        return self._predictions(X).response[0]


class FittedClassifier(ClassifierMixin, _Fitted):  # type: ignore[misc]
    """What `as_estimator` makes of a model of classes."""

    @property
    def classes_(self) -> Array:
        return np.sort(self._labels)

    @property
    def _labels(self) -> Array:
        return np.array(self.model.schema.target.labels)

    def predict(self, X: object) -> Array:
        """The labels at the model's own cutoff."""
        return self._labels[self._predictions(X).response[0]]

    def _has_probabilities(self) -> bool:
        typical = self.model.training.typical_row(self.model.schema.features)
        components = self.model.predictor.components
        return all(map(is_built_in, components)) or (
            self.model.predictions(typical).probability is not None
        )

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: object) -> Array:
        """A column for each of `classes_`."""
        probability = self._predictions(X).probability
        assert probability is not None
        shares = all_classes(probability[0], self.model.predictor.positive)
        return shares[:, np.argsort(self._labels)]


def as_estimator(model: FittedModel) -> FittedClassifier | FittedRegressor:
    """A fitted model as a scikit-learn estimator, for `partial_dependence`, SHAP or MLflow.

    It takes a frame by its columns' names, or an array in the order of `model.features`.

    Args:
        model: From `study.fit`, `fw.fit` or `fw.load`. Its calibration and cutoff are kept.

    Examples:
        >>> from foldwise.sklearn import as_estimator
        >>> model = fw.fit("linear", fw.Dataset("data/mtcars.csv", "mpg", features=["wt"]))
        >>> as_estimator(model).predict([[3.0]]).round(2).tolist()
        [21.25]
    """
    if not isinstance(model, FittedModel):
        raise FoldwiseError(
            f"as_estimator takes a fitted model, not a {type(model).__name__}. Of a study, give "
            "study.fit()."
        )
    return FittedClassifier(model) if model.predictor.classes else FittedRegressor(model)
