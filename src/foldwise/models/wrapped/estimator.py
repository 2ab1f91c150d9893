"""Any scikit-learn estimator or pipeline as a model."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NotRequired, TypedDict

import numpy as np
from numpy.typing import ArrayLike
lazy from sklearn.base import OneToOneFeatureMixin, is_classifier, is_regressor
lazy from sklearn.utils.validation import has_fit_parameter

from foldwise.arrays import Array, ScikitEstimator, Settings
from foldwise.components import Choice, Run, Spec
from foldwise.data.sample import Sample
from foldwise.data.table import Table
from foldwise.data.target import CLASSIFICATION, REGRESSION
from foldwise.errors import FitError, FoldwiseError
from foldwise.metrics.predictions import Predictions
from foldwise.models.family import Family, Outputs
from foldwise.models.wrapped.pipelines import Head, WholePipeline, stage_names, within
from foldwise.models.wrapped.shortcuts import Shortcut, shortcut_of
from foldwise.models.wrapped.solvers import Answers, Problem
from foldwise.steps.step import Step
from foldwise.steps.wrapper import flattened


class Fitted(TypedDict):
    estimator: ScikitEstimator
    classes: int
    # For classes: what the estimator calls each one that it saw, and its place among them all.
    labels: NotRequired[Array]
    places: NotRequired[Array]
    # If one fit serves several settings, this answers for them all, and `estimator` is unfitted.
    answers: NotRequired[Answers]


class Wrapped(WholePipeline, Family[Fitted]):
    """A scikit-learn estimator. Of a plain pipeline it fits the last step, after the `Head`s."""

    # Whether the rows are a matrix of numbers, as some shortcuts need.
    has_matrix = True
    measures: tuple[str, ...] = ()

    def __init__(self, estimator: ScikitEstimator) -> None:
        super().__init__(estimator)
        # Some estimators, such as stacks, offer it only once they are fitted.
        if not hasattr(type(self.parts[-1]), "predict"):
            raise FoldwiseError(f"{self.name} does not predict. Pass a transformer in steps=.")
        self.ranks = hasattr(estimator, "predict_proba") or hasattr(estimator, "decision_function")
        if hasattr(estimator, "__sklearn_tags__") and (
            is_classifier(estimator) or is_regressor(estimator)
        ):
            self.tasks = (CLASSIFICATION,) if is_classifier(estimator) else (REGRESSION,)
        self.stages = stage_names(self.estimator, self.config)
        self._own_params: dict[ScikitEstimator, Settings] = {}
        shortcut = shortcut_of(self._last({})[1])
        self.releases_gil = bool(shortcut and shortcut.releases_gil and not self.may_crash)
        self.shared = self.shared_in({})
        if all(map(_keeps_columns, self.parts[:-1])):
            self.measures = _measures(self.parts[-1])

    @cached_property
    def heads(self) -> list[Head]:
        return [Head(self, stage) for stage in self.stages[:-1]]

    def preparation(self, settings: Settings) -> tuple[Choice[Step], ...]:
        return (*super().preparation(settings), *self.head_choices(settings))

    def head_choices(self, settings: Settings) -> list[Choice[Step]]:
        return [
            Choice(head, {k: v for k, v in settings.items() if k.partition("__")[0] == head.name})
            for head in (self.heads if self._last(settings)[0] else ())
        ]

    def shared_in(self, settings: Settings) -> frozenset[str]:
        stage, shortcut = self._last(settings)[0], self._shortcut(settings)[0]
        names = shortcut.shared if shortcut else ()
        return frozenset(f"{stage}__{name}" if stage else name for name in names)

    def work(self, rows: int, columns: int) -> float:
        """Nothing is known of it, so it counts as dearer than any built-in model."""
        return 1e30

    def accept(self, sample: Sample) -> None:
        self.fit_params(sample)

    def fit_params(self, sample: Sample) -> dict[str, object]:
        """The rows' weights, under the name by which the whole estimator takes them."""
        if sample.weights is None:
            return {}
        prefix, last = "", self.estimator
        while hasattr(last, "steps"):
            prefix, last = f"{prefix}{last.steps[-1][0]}__", last.steps[-1][1]
        if not has_fit_parameter(last, "sample_weight"):
            raise FitError(
                f"{self.name} cannot use weights. Choose another model, or leave out weights=."
            )
        return {f"{prefix}sample_weight": sample.weights}

    def target(self, sample: Sample) -> ArrayLike:
        return self._labels(sample)[sample.y] if sample.classes else sample.y

    def fit(self, sample: Sample, settings: Sequence[Settings], run: Run) -> list[Fitted]:
        common = Fitted(estimator=None, classes=sample.classes)
        if sample.classes:
            labels, present = self._labels(sample), np.flatnonzero(np.bincount(sample.y))
            places = present[np.argsort(labels[present])]
            common |= {"places": places, "labels": labels[places]}
        stage, last, own = self._last(settings[0])
        y, given = self.target(sample), self.fit_params(sample)
        given = within(stage, given) if stage else given
        shortcut = self._shortcut(settings[0])[0] if len(settings) > 1 and not run.kept else None
        with self.calling():
            if shortcut and given.keys() <= (
                {"sample_weight"} if shortcut.takes_weights else set()
            ):
                estimator = self.fresh(last, own, run)
                grid = [self._shortcut(setting)[1] for setting in settings]
                if shared := shortcut.fit(
                    Problem(estimator, grid, self.given(sample.x), y, given, run)
                ):
                    return [{**common, "estimator": estimator, "answers": shared}] * len(settings)
            states: list[Fitted] = []
            for setting in settings:
                run.check_stop()
                estimator = self.fresh(*self._last(setting)[1:], run)
                estimator.fit(self.given(sample.x), y, **given)
                states.append({**common, "estimator": estimator})
        return states

    def predict(self, states: Sequence[Fitted], x: Table, run: Run) -> Outputs | Predictions:
        first = states[0]
        estimator, last = first["estimator"], flattened(first["estimator"])[-1]
        ask, probability, score = self.asking(states, x), None, None
        if not first["classes"]:
            return Outputs(ask("predict").astype(float).reshape(len(states), -1, 1))
        if run.scores and hasattr(estimator, "predict_proba"):
            probability = score = _widened(ask("predict_proba"), first, 0.0)
            if first["classes"] == 2 and "Threshold" not in type(last).__name__:
                return Outputs(probability)
        elif run.scores and hasattr(estimator, "decision_function"):
            decision = ask("decision_function")
            if decision.ndim == 2:
                score = _widened(np.stack([-decision, decision], -1), first, -1e300)
            elif getattr(last, "decision_function_shape", "ovr") == "ovr":
                score = _widened(decision, first, -1e300)
        return Outputs(probability, score, called(ask("predict"), first))

    def asking(self, states: Sequence[Fitted], x: Table) -> Callable[[str], Array]:
        """A function from a method's name to every state's answer, in one array."""
        shared = states[0].get("answers")
        rows = self.given(x) if shared else ()

        def ask(method: str) -> Array:
            with self.calling():
                if shared:
                    return np.asarray(shared(rows, method))
                return np.array([getattr(s["estimator"], method)(self.given(x)) for s in states])

        return ask

    def importance(self, state: Fitted, measure: str, columns: int) -> Array:
        name = "coef_" if measure == "coefficient" else "feature_importances_"
        values = getattr(flattened(state["estimator"])[-1], name, None)
        if values is None or np.shape(values)[-1] != columns:
            raise FitError(f"{self.name} has no {name} for each column. Use permutation.")
        return np.abs(np.atleast_2d(values)).max(0)

    def _labels(self, sample: Sample) -> Array:
        """What the estimator is told each class is called.

        It sees the user's labels, so that settings such as `class_weight` apply. But scikit-learn
        takes fractions for amounts, and XGBoost wants classes numbered from 0 with none absent.
        """
        labels = np.array(sample.labels)
        if self.name.startswith("XGB") or (labels.dtype.kind == "f" and (labels % 1).any()):
            return np.cumsum(np.bincount(sample.y, minlength=sample.classes) > 0) - 1
        return labels

    def _last(self, settings: Settings) -> tuple[str, ScikitEstimator, Settings]:
        """What is left to fit after any heads: its name in the pipeline, itself, its settings."""
        if not self.stages or any(key.partition("__")[0] not in self.stages for key in settings):
            return "", self.estimator, settings
        stage, last = self.estimator.steps[-1]
        return stage, settings.get(stage, last), within(stage, settings)

    def _shortcut(self, settings: Settings) -> tuple[Shortcut | None, Settings]:
        """The shortcut that covers this setting, if any, and all its last step's parameters."""
        _, last, own = self._last(settings)
        shortcut = shortcut_of(last)
        if shortcut is None or (shortcut.needs_matrix and not self.has_matrix):
            return None, {}
        if last not in self._own_params:
            self._own_params[last] = last.get_params(deep=False)
        params = self._own_params[last] | own
        # A value of the wrong type is for the estimator itself to refuse.
        with suppress(TypeError, ValueError):
            if shortcut.covers(params):
                return shortcut, params
        return None, params


def _measures(estimator: ScikitEstimator) -> tuple[str, ...]:
    """Whether it has coefficients shows only once it is fitted."""
    return ("impurity",) if hasattr(type(estimator), "feature_importances_") else ("coefficient",)


def _keeps_columns(step: ScikitEstimator) -> bool:
    return isinstance(step, OneToOneFeatureMixin) or type(step).__name__.endswith("Imputer")


def called(labels: Array, state: Fitted) -> Array:
    """Predicted labels, as places among all the classes."""
    flat = labels.reshape(len(labels), -1)
    found = np.minimum(np.searchsorted(state["labels"], flat), len(state["labels"]) - 1)
    if len(strange := flat[state["labels"][found] != flat]):
        raise FitError(f'The estimator predicted "{strange[0]}", which is not one of the classes.')
    return state["places"][found].astype(np.int16)


def _widened(values: Array, state: Fitted, absent: float) -> Array:
    """A last axis for all the classes, including those that training lacked."""
    wide = np.full((*values.shape[:-1], state["classes"]), absent)
    wide[..., state["places"]] = values[..., : len(state["places"])]
    return wide


def wrap(estimator: ScikitEstimator, **grid: object) -> Spec[Family]:
    """A scikit-learn estimator or pipeline as a model, with values or grids for its parameters.

    Categories become indicators and blanks are filled inside each fold, unless the estimator can
    do that itself. A pipeline with a `ColumnTransformer` or an encoder gets the columns by name.

    Args:
        estimator: An instance, which is cloned for every fit.
        **grid: For any of its parameters: a value, a list of values or a span.
    """
    return Wrapped(estimator)(**grid)
