"""`Evaluation`: one model's predictions, scored."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from foldwise.arrays import Array
from foldwise.data.frames import to_user
from foldwise.display.document import Block, Bullets, Grid, Result, number
from foldwise.errors import FoldwiseError, unknown
from foldwise.evaluation.confusion import Confusion
from foldwise.evaluation.rocs import roc_of
from foldwise.evaluation.scored import Scored, estimate_columns
from foldwise.inference.intervals import Estimate, undefined
from foldwise.metrics.arguments import require_positive
from foldwise.metrics.custom import as_metric
from foldwise.metrics.metric import METRICS, Metric
from foldwise.metrics.predictions import Predictions
from foldwise.metrics.sums import magnitude

_FOR_NUMBERS = ("rmse", "mae", "rse", "r2", "r2_corr")
_FOR_CLASSES = (
    "auc",
    "accuracy",
    "kappa",
    "balanced_accuracy",
    "sensitivity",
    "specificity",
    "precision",
    "f1",
    "log_loss",
    "brier",
)


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation(Result):
    """Index it by a metric or its name to get an `Estimate`.

    Attributes:
        kind: `"test"`; `"training"` if the model learned from these rows; or `"held-out"`.
        notes: What to know before trusting the figures.
        uses: How many times its test set has been used, in this process.
    """

    scored: Scored
    name: str = "the predictions"
    kind: str = "test"
    notes: Sequence[str] = ()
    rows: Array | None = None  # positions in the user's table
    first: Sequence[Metric] = ()  # metrics to show before the usual ones
    baseline: Predictions | None = None
    predictor: tuple[str, Array] | None = None  # the only one, if it is a number
    uses: int = 1
    _estimates: dict[Metric, Estimate] = field(default_factory=dict, init=False)

    def __getitem__(self, metric: Any) -> Estimate:
        own = {one.name: one for one in self.first}
        metric = own[metric] if isinstance(metric, str) and metric in own else as_metric(metric)
        if metric not in self._estimates:
            self._estimates[metric] = self._estimate(metric)
        return self._estimates[metric]

    @cached_property
    def confusion(self) -> Confusion:
        """The confusion matrix and its statistics."""
        self._require("label", "A confusion matrix")
        return Confusion(self.scored)

    @cached_property
    def roc(self) -> Any:
        """The ROC analysis."""
        self._require("score", "A ROC curve")
        return roc_of(self.scored)

    @property
    def metrics(self) -> list[Metric]:
        """The metrics that `table` shows."""
        usual = (
            METRICS[name] for name in (_FOR_CLASSES if self.scored.truth.classes else _FOR_NUMBERS)
        )
        named = self.scored.named or self.scored.truth.classes != 2
        shown = {metric.name: metric for metric in (*self.first, *usual)}.values()
        return [m for m in shown if self._has(m.needs) and (named or not m.uses_positive)]

    def table(self) -> Any:
        """A row for each metric: its value and interval, and the baseline's value if known."""
        return to_user(self.columns(), self.scored.pandas)

    def columns(self) -> dict[str, list[Any]]:
        columns = estimate_columns({metric.name: self[metric] for metric in self.metrics}, "metric")
        if self.baseline is not None:
            plain, method = replace(self.scored, predictions=self.baseline), columns.pop("method")
            columns |= {
                "baseline": [plain.value(metric) for metric in self.metrics],
                "method": method,
            }
        return columns

    def influential(self, count: int = 5) -> Any:
        """The rows that weigh most on the squared error, and the RMSE without each."""
        return to_user(self._influential(count), self.scored.pandas)

    def plot(self, kind: str | None = None, *, ax: Any = None) -> Any:
        """For classes, `"confusion"` or a curve of `Roc.plot`.

        For numbers, `"observed"`, `"residuals"` or `"fit"`.
        """
        if not self.scored.truth.classes:
            return plot_numbers({self.name: self}, kind, ax)
        kind = kind or (
            "roc" if self.scored.truth.classes == 2 and self._has("score") else "confusion"
        )
        return self.confusion.plot(ax) if kind == "confusion" else self.roc.plot(kind, ax=ax)

    def blocks(self) -> list[Block]:
        truth = self.scored.truth
        title = (
            f"{self.kind.capitalize()} score of {self.name}, on {len(self.scored):,} rows, with "
            f"{self.scored.level:.0%} intervals."
        )
        if truth.classes == 2 and self.scored.named:
            title += f' The positive class is "{truth.labels[truth.positive]}".'
        reasons = [
            f"{m.name} is {self[m].method}." for m in self.metrics if math.isnan(self[m].value)
        ]
        columns = {name: values for name, values in self.columns().items() if name != "method"}
        blocks: list[Block] = [
            title,
            Bullets([*self.notes, *self.outliers(), *reasons]),
            Grid(columns),
        ]
        return [*blocks, self.confusion.matrix()] if 0 < truth.classes <= 12 else blocks

    def outliers(self) -> list[str]:
        """A note, if one row makes much of the error."""
        if self.scored.truth.classes or len(self.scored) < 8:
            return []
        top = {name: values[0] for name, values in self._influential(1).items()}
        if not top["share"] > max(0.3, 6 / len(self.scored)):
            return []
        return [
            f"The row at position {top['row']} makes {top['share']:.0%} of the squared error of "
            f"{self.name}. Without it the RMSE would be {number(top['rmse_without'])}."
        ]

    def _influential(self, count: int) -> dict[str, Any]:
        self._require("number", "The influence of rows")
        truth, predicted = self.scored.truth, self.scored.predictions.response[0]
        weights = np.ones(len(predicted)) if truth.weights is None else truth.weights
        errors, weights = truth.y - predicted, weights / weights.max()
        unit = magnitude(errors)
        squares = weights * (errors / unit) ** 2
        rows = truth.positions if self.rows is None else self.rows
        top = np.argsort(-squares, kind="stable")[:count]
        with np.errstate(invalid="ignore"):
            return {
                "row": top if rows is None else rows[top],
                "truth": truth.y[top],
                "predicted": predicted[top],
                "share": squares[top] / squares.sum(),
                "rmse_without": unit
                * np.sqrt(
                    np.maximum(squares.sum() - squares[top], 0) / (weights.sum() - weights[top])
                ),
            }

    def _has(self, needs: str) -> bool:
        if needs in ("score", "probability"):
            return getattr(self.scored.predictions, needs) is not None
        return needs == "any" or (needs == "label") == bool(self.scored.truth.classes)

    def _require(self, needs: str, what: str) -> None:
        if not self._has(needs):
            raise FoldwiseError(
                f"{what} needs a {needs} for each row, which {self.name} did not give."
            )

    def _estimate(self, metric: Metric) -> Estimate:
        scored = self.scored
        self._require(metric.needs, metric.name)
        if metric.uses_positive:
            require_positive(metric.name, scored.truth.labels, scored.named)
        if metric.builtin and metric.needs == "label":
            return self.confusion[metric.name]
        if metric.builtin and metric.name == "auc" and scored.truth.classes == 2:
            return undefined(metric.undefined) if np.ptp(scored.truth.y) == 0 else self.roc.auc
        return scored.estimate(metric)


def plot_numbers(evaluations: dict[str, Evaluation], kind: str | None, ax: Any) -> Any:
    from foldwise.display.plots import numbers

    first = next(iter(evaluations.values()))
    truth = first.scored.truth
    predicted = {name: one.scored.predictions.response[0] for name, one in evaluations.items()}
    kind = kind or ("fit" if first.predictor else "observed")
    if kind not in ("observed", "residuals", "fit"):
        raise unknown("plot", kind, ["observed", "residuals", "fit"])
    if kind != "fit":
        return numbers.against_predicted(truth.y, predicted, kind == "residuals", ax, truth.weights)
    if first.predictor is None:
        raise FoldwiseError(
            'The "fit" plot needs a model with one numeric predictor. Use "observed".'
        )
    return numbers.fitted_lines(*first.predictor, truth.y, predicted, ax, truth.weights)
