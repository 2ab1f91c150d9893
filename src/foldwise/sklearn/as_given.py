"""A wrapped estimator that is used exactly as it was given: no encoding, seed or thread limit."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import cached_property
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator

from foldwise.arrays import Array, Settings
from foldwise.components import Choice, Parameter, Run
from foldwise.data.sample import Sample
from foldwise.data.table import Table
from foldwise.errors import blaming
from foldwise.metrics.predictions import Predictions
from foldwise.models.wrapped.estimator import Fitted, Wrapped, called
from foldwise.steps.step import Step
from foldwise.steps.wrapper import Rows, configured, simpler_direction


def fit_arguments(sample: Sample) -> Rows:
    """The arguments of a search's `fit`, as the user gave them."""
    assert isinstance(sample.x, Rows)
    return sample.x


class AsGiven(Wrapped):
    """`wanted` has, for each scorer, the methods that would serve it, best first."""

    def __init__(
        self,
        estimator: BaseEstimator,
        wanted: Sequence[tuple[str, ...]],
        raises: bool,
        has_matrix: bool,
    ) -> None:
        self.wanted = wanted
        self.raises = raises
        self.has_matrix = has_matrix
        super().__init__(estimator)
        # scikit-learn's own searches do not survive a crash either.
        self.may_crash = False

    @cached_property
    def identity(self) -> str:
        return self.name

    def parameter(self, name: str) -> Parameter:
        return Parameter(name, None, "any", simpler=simpler_direction(name))

    def preparation(self, settings: Settings) -> tuple[Choice[Step], ...]:
        return tuple(self.head_choices(settings))

    @contextmanager
    def calling(self) -> Iterator[None]:
        with config_context(**self.config), nullcontext() if self.raises else blaming(self.name):
            yield

    def fresh(self, estimator: BaseEstimator, settings: Settings, run: Run) -> BaseEstimator:
        return configured(estimator, settings)

    def fit_params(self, sample: Sample) -> Settings:
        return dict(fit_arguments(sample).fit_params)

    def target(self, sample: Sample) -> Any:
        return fit_arguments(sample).target

    def _labels(self, sample: Sample) -> Array:
        return np.array(sample.labels)

    def predict(self, states: Sequence[Fitted], x: Table, run: Run) -> Predictions:
        """Only what the scorers would ask for."""
        first, ask = states[0], self.asking(states, x)
        if not first["classes"]:
            return Predictions(ask("predict").reshape(len(states), -1))
        offered = (
            [m for m in methods if hasattr(first["estimator"], m)] for methods in self.wanted
        )
        found = {
            method: ask(method)
            for method in {methods[0] for methods in offered if methods} or {"predict"}
        }
        shares, decisions = found.get("predict_proba"), found.get("decision_function")
        if "predict" in found:
            labels = called(found["predict"], first)
        else:
            ranked = found["predict_proba"] if decisions is None else decisions
            labels = (ranked > 0 if ranked.ndim == 2 else ranked.argmax(-1)).astype(np.int16)
        if shares is not None and first["classes"] == 2:
            shares = shares[..., 1].copy()
        return Predictions(labels, shares if decisions is None else decisions, shares)
