"""What a metric is, and the register of the built-in ones."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, SupportsIndex, TypedDict, Unpack

import numpy as np

from foldwise.arrays import Array
from foldwise.data.frames import ColumnLike, NamedColumns
from foldwise.data.sample import Label
from foldwise.data.target import CLASSIFICATION, REGRESSION
from foldwise.errors import FoldwiseError, FoldwiseWarning
from foldwise.metrics.arguments import Needs, coded, require_positive
from foldwise.metrics.draws import Draws
from foldwise.metrics.predictions import Predictions, Truth
from foldwise.metrics.sums import Weights, magnitude

# (truth, predictions, draws) to a value for each candidate, and for each draw if there are any.
type Function = Callable[[Truth, Predictions, Draws | None], Array]
type Better = Literal["higher", "lower"]

METRICS: dict[str, Metric] = {}
OUT_OF_RANGE = "too large or too small to hold in a number. Rescale the values, or use mae."


class Facts(TypedDict, total=False):
    """The fields of a `Metric` that a built-in one declares beside its formula."""

    better: Better
    bounds: tuple[float, float]
    undefined: str
    uses_positive: bool


@dataclass(frozen=True, repr=False)
class Metric:
    """A score, with the facts that tuning needs about it."""

    name: str
    function: Function
    needs: Needs
    better: Better
    bounds: tuple[float, float] = (-np.inf, np.inf)
    undefined: str = "it is not a number"
    uses_positive: bool = False
    uses_weights: bool = True

    def __repr__(self) -> str:
        return f"<metric {self.name}: {self.better} is better>"

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[object, ...]:
        """A built-in metric is the same object in every process."""
        return (_built_in, (self.name,)) if self.builtin else super().__reduce_ex__(protocol)

    @property
    def sign(self) -> int:
        """Multiply by this, and higher is better."""
        return 1 if self.better == "higher" else -1

    @property
    def perfect(self) -> float:
        """The best score that there can be. It is infinite if no bound is known."""
        return self.bounds[1] if self.better == "higher" else self.bounds[0]

    @property
    def builtin(self) -> bool:
        return METRICS.get(self.name) is self

    @property
    def task(self) -> str | None:
        return {"number": REGRESSION, "any": None}.get(self.needs, CLASSIFICATION)

    def values(self, truth: Truth, predictions: Predictions, draws: Draws | None = None) -> Array:
        """Score each candidate; with `draws`, in each draw."""
        with np.errstate(all="ignore"):
            return np.asarray(self.function(truth, predictions, draws), dtype=float)

    def value(self, truth: Truth, predictions: Predictions) -> float:
        """One candidate's score, refused if no float can hold it."""
        value = float(self.values(truth, predictions)[0])
        if self.builtin and np.isinf(value):
            raise FoldwiseError(f"{self.name} is {OUT_OF_RANGE}")
        return value

    def __call__(
        self,
        truth: ColumnLike,
        prediction: ColumnLike | NamedColumns,
        *,
        positive: Label | None = None,
        weights: ColumnLike | None = None,
    ) -> float:
        """Score plain arrays. An undefined score is NaN, with a warning that gives the reason.

        Args:
            truth: The true numbers or labels.
            prediction: Numbers or labels. Scores and probabilities are one array for the positive
                class, or a frame or dict keyed by label.
            positive: Which of two classes is the event.
            weights: How much each row counts.

        Examples:
            >>> fw.metrics.auc([0, 0, 1, 1], [0.1, 0.6, 0.4, 0.9])
            0.75
        """
        known, predictions, named = coded(truth, prediction, self.needs, positive, weights)
        if self.uses_positive or self.needs in ("score", "probability"):
            require_positive(self.name, known.labels, named)
        if known.weights is not None:
            counted = np.flatnonzero(known.weights)
            known, predictions = known.rows(counted), predictions.rows(counted)
        value = self.value(known, predictions)
        if np.isnan(value):
            warnings.warn(f"{self.name} is undefined: {self.undefined}.", FoldwiseWarning, 2)
        return value


def _built_in(name: str) -> Metric:
    return METRICS[name]


def register(
    name: str, doc: str | None, function: Function, needs: Needs, **facts: Unpack[Facts]
) -> Metric:
    """Add a built-in metric."""
    METRICS[name] = metric = Metric(name, function, needs, **facts)
    object.__setattr__(metric, "__doc__", doc)
    return metric


def row_weights(truth: Truth, draws: Draws | None) -> Weights:
    """The rows' own weights, times their counts in each draw."""
    if truth.weights is None:
        return draws
    each = truth.weights / magnitude(truth.weights)
    return each if draws is None else replace(draws, each=each)
