"""The default run as a scikit-learn estimator."""

from abc import abstractmethod
from contextlib import suppress
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from joblib import effective_n_jobs
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from foldwise.arrays import Array
from foldwise.data.dataset import Dataset
from foldwise.data.frames import ColumnLike, is_pandas, to_frame
from foldwise.data.sample import Label
from foldwise.data.strata import Units
from foldwise.data.target import CLASSIFICATION, REGRESSION, Task
from foldwise.errors import FoldwiseError
from foldwise.fitted.model import FittedModel
from foldwise.metrics.arguments import checked_weights
from foldwise.sklearn.fitted import as_estimator, with_raw_input
from foldwise.study.arguments import MetricsLike
from foldwise.study.study import Study
from foldwise.study.tuning import fit, tune

# With fewer rows, groups, or rows outside the commonest class, folds would choose by luck.
_FEWEST_ROWS, _FEWEST_GROUPS, _FEWEST_OF_A_CLASS = 30, 3, 5
_SIMPLE_MODEL = "elastic_net"
_TARGET = "(target)"


class _Automatic(BaseEstimator):  # type: ignore[misc]
    _task: ClassVar[Task]
    _constant: ClassVar[type[BaseEstimator]]

    def __init__(
        self,
        *,
        metric: MetricsLike | None = None,
        seconds: float | None = None,
        random_state: int | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.metric = metric
        self.seconds = seconds
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(
        self,
        X: Any,
        y: ColumnLike,
        sample_weight: ColumnLike | None = None,
        groups: ColumnLike | None = None,
    ) -> Self:
        """Tune on these rows, and fit the winner.

        Args:
            X: A frame, which may have text, dates and blanks; or an array.
            y: The target.
            sample_weight: How much each row counts.
            groups: Rows that belong together, which no inner fold will part.
        """
        table = self._table(X, reset=True)
        if y is None:
            raise ValueError("This estimator requires y to be passed, but the target y is None.")
        target = self._target(column_or_1d(check_array(y, ensure_2d=False, dtype=None), warn=True))
        check_consistent_length(table, target, sample_weight, groups)
        weights = None if sample_weight is None else checked_weights(sample_weight, len(target))
        self.study_: Study | None = None
        if np.ptp(target if weights is None else target[weights > 0]) == 0:
            self.estimator_ = self._constant().fit(table, self._labelled(target), weights)
        else:
            data = self._dataset(table, target, weights, groups)
            self.estimator_ = as_estimator(self._fitted(data))
        return self

    @property
    def model_(self) -> FittedModel | None:
        """The fitted model, for its intervals and reasons; None if the target was constant."""
        return getattr(self.estimator_, "model", None)

    @abstractmethod
    def _target(self, y: Array) -> Array:
        """As numbers."""

    def _labelled(self, target: Array) -> Array | list[Label]:
        """Those numbers as the model is to know them."""
        return target

    def _fitted(self, data: Dataset) -> FittedModel:
        seed = self.random_state
        if seed is None or isinstance(seed, np.random.RandomState):
            seed = int(check_random_state(seed).randint(2**31 - 1))
        workers = effective_n_jobs(self.n_jobs)
        if _is_too_small(data):
            return fit(_SIMPLE_MODEL, data, seed=seed, workers=workers)
        self.study_ = tune(
            "auto",
            data,
            metric=self.metric,
            seconds=self.seconds,
            seed=seed,
            workers=workers,
            progress=False,
        )
        return self.study_.fit()

    def _dataset(
        self, table: Any, target: Array, weights: Array | None, groups: ColumnLike | None
    ) -> Dataset:
        """As in any `Dataset`, identifiers are left out; but never every column."""
        roles: dict[str, Any] = {"task": self._task, "weights": weights, "groups": groups}
        named = pl.Series(_TARGET, self._labelled(target))
        if self._task == CLASSIFICATION and target.max() == 1:
            roles["positive"] = named[int(target.argmax())]
        try:
            return Dataset(table, named, missing={_TARGET: []}, **roles)
        except FoldwiseError:
            return Dataset(
                table, named, missing={_TARGET: []}, features=to_frame(table).columns, **roles
            )

    def _table(self, X: Any, reset: bool) -> Any:
        """A frame stays as it is. Anything else is checked as scikit-learn's estimators do."""
        if isinstance(X, pl.DataFrame) or (is_pandas(X) and X.ndim == 2):
            return validate_data(self, X, reset=reset, skip_check_array=True)
        return validate_data(self, X, reset=reset, dtype=None, ensure_all_finite="allow-nan")

    def _checked(self, X: Any) -> Any:
        check_is_fitted(self)
        return self._table(X, reset=False)

    def __sklearn_tags__(self) -> Tags:
        return with_raw_input(super().__sklearn_tags__())

    def __getstate__(self) -> dict[str, Any]:
        """The study holds the training rows, so it stays behind."""
        state = dict(super().__getstate__())
        return state | {"study_": None} if "study_" in state else state


def _is_too_small(data: Dataset) -> bool:
    sample = data.sample
    if sample.classes and len(sample) - np.bincount(sample.y).max() < _FEWEST_OF_A_CLASS:
        return True
    return len(sample) < _FEWEST_ROWS or len(Units(sample)) < _FEWEST_GROUPS


class AutoRegressor(RegressorMixin, _Automatic):  # type: ignore[misc]
    """The default run, `fw.tune("auto")`, for numbers. A tiny table gets one elastic net.

    Args:
        metric: What picks the winner, as in `fw.tune`.
        seconds: The time for `fit`.
        random_state: Fixes the folds, the search and every fit.
        n_jobs: How many cores to use: by default one, and with -1 all.

    Attributes:
        model_: The `FittedModel`.
        study_: The `Study`; None if the table was too small to tune on, or after pickling.

    Examples:
        >>> from foldwise.sklearn import AutoRegressor
        >>> cars = fw.read("data/mtcars.csv")
        >>> AutoRegressor().fit(cars[["wt", "hp"]], cars["mpg"]).model_.features
        ['wt', 'hp']
    """

    _task = REGRESSION
    _constant = DummyRegressor

    def predict(self, X: Any) -> Array:
        """A number for each row.

        Args:
            X: Rows with the columns that `fit` had.
        """
        table = self._checked(X)
        return self.estimator_.predict(table)

    def _target(self, y: Array) -> Array:
        return y.astype(float)


class AutoClassifier(ClassifierMixin, _Automatic):  # type: ignore[misc]
    """The default run, `fw.tune("auto")`, for classes. A tiny table gets one elastic net.

    Of two classes, the second of `classes_` is the positive one.

    Args:
        metric: What picks the winner, as in `fw.tune`.
        seconds: The time for `fit`.
        random_state: Fixes the folds, the search and every fit.
        n_jobs: How many cores to use: by default one, and with -1 all.

    Attributes:
        model_: The `FittedModel`.
        study_: The `Study`; None if the table was too small to tune on, or after pickling.
    """

    _task = CLASSIFICATION
    _constant = DummyClassifier

    def predict(self, X: Any) -> Array:
        """A label for each row.

        Args:
            X: Rows with the columns that `fit` had.
        """
        likeliest = self.predict_proba(X).argmax(1)
        return self.classes_[likeliest]

    def predict_proba(self, X: Any) -> Array:
        """A column for each of `classes_`.

        Args:
            X: Rows with the columns that `fit` had.
        """
        table = self._checked(X)
        known = self.estimator_.predict_proba(table)
        places = {label: place for place, label in enumerate(self._names)}
        shares = np.zeros((len(known), len(self.classes_)))
        shares[:, [places[label] for label in self.estimator_.classes_.tolist()]] = known
        return shares

    def _target(self, y: Array) -> Array:
        check_classification_targets(y)
        self.classes_, places = np.unique(y, return_inverse=True)
        self._names = _names_of(self.classes_.tolist())
        return places

    def _labelled(self, target: Array) -> list[Label]:
        return [self._names[place] for place in target.tolist()]


def _names_of(labels: list[Label]) -> list[Label]:
    """The classes themselves, or their places if a `Dataset` would read them otherwise."""
    table = {"x": range(2 * len(labels)), _TARGET: labels * 2}
    with suppress(FoldwiseError):
        if set(Dataset(table, _TARGET, features="x", task=CLASSIFICATION).classes) == set(labels):
            return labels
    return list(range(len(labels)))
