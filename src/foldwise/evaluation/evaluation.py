"""A model's predictions, scored; and several models on one test set, with paired tests."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations, product
from typing import Literal

import numpy as np
lazy from matplotlib.axes import Axes

from foldwise.arrays import Array
from foldwise.data.frames import Frame, to_user
from foldwise.display.document import Block, Bullets, Columns, Grid, Result, Values, number
from foldwise.errors import FoldwiseError, unknown
from foldwise.evaluation.benefit import DecisionCurve, is_rare_event, rare_event_blocks
from foldwise.evaluation.calibration import calibration_intercept, calibration_slope
from foldwise.evaluation.confusion import Confusion
from foldwise.evaluation.roc import CurveKind, MulticlassRoc, Roc, plot_curves, roc_of
from foldwise.evaluation.scored import Scored, estimate_columns
from foldwise.inference.intervals import Estimate, critical, two_sided, undefined
from foldwise.inference.paired import adjusted
from foldwise.metrics.arguments import require_positive
from foldwise.metrics.custom import MetricLike, as_metric
from foldwise.metrics.metric import METRICS, Metric
from foldwise.metrics.predictions import Predictions
from foldwise.metrics.sums import magnitude
lazy from foldwise.display.plots import decisions, diagnostics

type PlotKind = Literal[CurveKind, "confusion", "decision", "observed", "residuals", "fit"]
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
    model: Result | None = None  # the `FittedModel` that was scored, if there was one
    cutoff: float | None = None  # of two classes, where the label changes
    _estimates: dict[Metric, Estimate] = field(default_factory=dict, init=False)

    def __getitem__(self, key: MetricLike) -> Estimate:
        metric = self.metric(key)
        if metric not in self._estimates:
            self._estimates[metric] = self._estimate(metric)
        return self._estimates[metric]

    def metric(self, key: MetricLike) -> Metric:
        """A name can be that of a custom metric of the model's study."""
        own = {metric.name: metric for metric in self.first}
        return as_metric(own.get(key, key) if isinstance(key, str) else key)

    def part(self, places: Array) -> Evaluation:
        """The evaluation of some of its rows."""
        name, values = self.predictor or ("", None)
        return replace(
            self,
            scored=self.scored.rows(places),
            rows=None if self.rows is None else self.rows[places],
            baseline=self.baseline and self.baseline.rows(places),
            predictor=None if values is None else (name, values[places]),
        )

    @cached_property
    def confusion(self) -> Confusion:
        """The confusion matrix and its statistics."""
        self._require("label", "A confusion matrix")
        return Confusion(self.scored)

    @cached_property
    def roc(self) -> Roc | MulticlassRoc:
        """The ROC analysis."""
        self._require("score", "A ROC curve")
        return roc_of(self.scored)

    @cached_property
    def calibration_slope(self) -> Estimate:
        """1 if the probabilities are right; lower if they are too extreme, higher if too timid."""
        return calibration_slope(self._two_classes("A calibration slope"))

    @cached_property
    def calibration_intercept(self) -> Estimate:
        """0 if the probabilities are right on average; higher if they are too low."""
        return calibration_intercept(self._two_classes("A calibration intercept"))

    @cached_property
    def decision_curve(self) -> DecisionCurve:
        """The net benefit of acting on the probabilities, at each threshold."""
        return DecisionCurve(self._two_classes("A decision curve"))

    @property
    def has_event_probability(self) -> bool:
        """Whether there are two classes, with a probability for a known positive one."""
        return self.scored.truth.classes == 2 and self.scored.named and self._has("probability")

    @property
    def calibration_faults(self) -> str:
        """How the probabilities are wrong beyond chance, such as `too extreme`; or nothing."""
        if not self.has_event_probability or math.isnan(self.calibration_slope.value):
            return ""
        slope, intercept = self.calibration_slope, self.calibration_intercept
        faults = {
            "too extreme": slope.high < 1,
            "too timid": slope.low > 1,
            "too low on average": intercept.low > 0,
            "too high on average": intercept.high < 0,
        }
        return " and ".join(fault for fault, holds in faults.items() if holds)

    @property
    def calibration_remark(self) -> str:
        """The slope and intercept in a sentence, or nothing if there are none."""
        if not self.has_event_probability or math.isnan(self.calibration_slope.value):
            return ""
        slope, intercept = self.calibration_slope, self.calibration_intercept
        found = self.calibration_faults
        verdict = f"are {found}" if found else "are within chance of the ideal 1 and 0"
        subject = "The probabilities" if found else "These"
        return f"Calibration slope {slope}, intercept {intercept}. {subject} {verdict}."

    @property
    def rare_event(self) -> list[Block]:
        """If the event is rare: average precision, and what catching it costs in false alarms."""
        return rare_event_blocks(self.scored)

    @property
    def metrics(self) -> list[Metric]:
        """The metrics that `table` shows."""
        usual = (
            METRICS[name] for name in (_FOR_CLASSES if self.scored.truth.classes else _FOR_NUMBERS)
        )
        named = self.scored.named or self.scored.truth.classes != 2
        rare = [METRICS["average_precision"]] if is_rare_event(self.scored) else []
        shown = {metric.name: metric for metric in (*self.first, *usual, *rare)}.values()
        return [m for m in shown if self._has(m.needs) and (named or not m.uses_positive)]

    def table(self) -> Frame:
        """A row for each metric: its value and interval, and the baseline's value if known."""
        return to_user(self.columns(), self.scored.pandas)

    def columns(self) -> Columns:
        metrics = self.metrics
        columns = estimate_columns([self[metric] for metric in metrics])
        method = columns.pop("method")
        if self.baseline is not None:
            plain = replace(self.scored, predictions=self.baseline)
            columns["baseline"] = [plain.value(metric) for metric in metrics]
        return {"metric": [metric.name for metric in metrics], **columns, "method": method}

    def influential(self, count: int = 5) -> Frame:
        """The rows that weigh most on the squared error, and the RMSE without each.

        Args:
            count: How many rows.
        """
        return to_user(self._influential(count), self.scored.pandas)

    def plot(self, kind: PlotKind | None = None, *, ax: Axes | None = None) -> Axes:
        """For classes, `"confusion"`, `"decision"` or a curve of `Roc.plot`.

        For numbers, `"observed"`, `"residuals"` or `"fit"`.
        """
        if not self.scored.truth.classes:
            return plot_numbers({self.name: self}, kind, ax)
        kind = kind or (
            "roc" if self.scored.truth.classes == 2 and self._has("score") else "confusion"
        )
        if kind == "confusion":
            return self.confusion.plot(ax)
        if kind == "decision":
            return self.decision_curve.plot(ax=ax)
        return plot_curves(self.roc.by_name, kind, None, None, ax)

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
        if 0 < truth.classes <= 12:
            blocks.append(self.confusion.matrix())
        return [*blocks, *self.rare_event, *filter(None, [self.calibration_remark])]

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

    def _influential(self, count: int) -> dict[str, Array]:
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

    @property
    def _binary_roc(self) -> Roc:
        assert isinstance(self.roc, Roc)
        return self.roc

    def _two_classes(self, what: str) -> Scored:
        if self.scored.truth.classes != 2:
            raise FoldwiseError(f"{what} is for a target of two classes.")
        self._require("probability", what)
        require_positive(what, self.scored.truth.labels, self.scored.named)
        return self.scored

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


def plot_numbers(
    evaluations: dict[str, Evaluation], kind: PlotKind | None, ax: Axes | None
) -> Axes:
    first = next(iter(evaluations.values()))
    truth = first.scored.truth
    predicted = {name: one.scored.predictions.response[0] for name, one in evaluations.items()}
    kind = kind or ("fit" if first.predictor else "observed")
    if kind not in ("observed", "residuals", "fit"):
        raise unknown("plot", kind, ["observed", "residuals", "fit"])
    if kind != "fit":
        return diagnostics.against_predicted(
            truth.y, predicted, kind == "residuals", ax, truth.weights
        )
    if first.predictor is None:
        raise FoldwiseError(
            'The "fit" plot needs a model with one numeric predictor. Use "observed".'
        )
    return diagnostics.fitted_lines(*first.predictor, truth.y, predicted, ax, truth.weights)


class Evaluations(Result):
    """Index it by a model's name to get its `Evaluation`."""

    def __init__(self, evaluations: Mapping[str, Evaluation]) -> None:
        self.evaluations = _with_shared_units(evaluations)
        self._first = next(iter(self.evaluations.values()))
        if any(
            one.scored.truth.labels != self._first.scored.truth.labels
            or one.scored.truth.positive != self._first.scored.truth.positive
            for one in self.evaluations.values()
        ):
            raise FoldwiseError(
                "The models differ in their classes or positive class. Evaluate them apart."
            )
        weights = [one.scored.truth.weights for one in self.evaluations.values()]
        if not all(np.array_equal(np.asarray(each), np.asarray(weights[0])) for each in weights):
            raise FoldwiseError(
                "The models weight the rows differently, so their scores cannot be paired. "
                "Give the rows as one fw.Dataset, or evaluate them apart."
            )

    def __getitem__(self, name: str) -> Evaluation:
        if name not in self.evaluations:
            raise unknown("model", name, self.evaluations)
        return self.evaluations[name]

    @property
    def metrics(self) -> list[Metric]:
        """The metrics that every model has."""
        return [
            m
            for m in self._first.metrics
            if all(m in one.metrics for one in self.evaluations.values())
        ]

    def table(self) -> Frame:
        """A row for each model and metric."""
        rows = list(product(self.evaluations, self.metrics))
        columns = {
            "model": [name for name, _ in rows],
            "metric": [metric.name for _, metric in rows],
            **estimate_columns([self[name][metric] for name, metric in rows]),
        }
        del columns["method"]
        return to_user(columns, self._first.scored.pandas)

    def compare(self, metric: MetricLike | None = None) -> Frame:
        """A row for each pair: `a` less `b`, its interval, and a Holm-adjusted p-value.

        The AUC of two classes gets DeLong's paired test, and the rest a paired bootstrap.

        Args:
            metric: By default, the first that the table shows.
        """
        return to_user(
            self._pairs(self.metrics[0] if metric is None else self._first.metric(metric)),
            self._first.scored.pandas,
        )

    def plot(self, kind: PlotKind | None = None, *, ax: Axes | None = None) -> Axes:
        """The models' curves or fits, overlaid. The kinds are those of `Evaluation.plot`."""
        classes = self._first.scored.truth.classes
        if classes > 2:
            raise FoldwiseError(
                "Curves overlay for two classes only. Plot each model's own evaluation."
            )
        if kind == "decision":
            curves = {name: one.decision_curve.columns for name, one in self.evaluations.items()}
            return decisions.net_benefit(curves, ax)
        if classes:
            return plot_curves(
                {name: one._binary_roc for name, one in self.evaluations.items()},
                kind or "roc",
                None,
                None,
                ax,
            )
        return plot_numbers(self.evaluations, kind, ax)

    def blocks(self) -> list[Block]:
        first, everyone = self._first, self.evaluations.values()
        notes = dict.fromkeys(note for one in everyone for note in (*one.notes, *one.outliers()))
        values = {
            name: [one.scored.value(m) for m in self.metrics]
            for name, one in self.evaluations.items()
        }
        kind = "training" if any(one.kind == "training" for one in everyone) else first.kind
        return [
            f"{kind.capitalize()} scores of {len(everyone)} models on the same "
            f"{len(first.scored):,} rows.",
            Bullets(list(notes)),
            Grid({"metric ": [metric.name for metric in self.metrics], **values}),
            f"Paired differences in {self.metrics[0].name}, with Holm-adjusted p-values:",
            Grid(self._pairs(self.metrics[0])),
        ]

    def _pairs(self, metric: Metric) -> Columns:
        pairs = list(combinations(self.evaluations, 2))
        tests = [_paired(self[a], self[b], metric) for a, b in pairs]
        columns: dict[str, Values] = {"a": [a for a, _ in pairs], "b": [b for _, b in pairs]}
        for name, part in (("difference", "value"), ("low", "low"), ("high", "high")):
            columns[name] = [getattr(gap, part) for gap, _ in tests]
        return {**columns, "p": adjusted(np.array([p for _, p in tests]), "holm").tolist()}


def _with_shared_units(evaluations: Mapping[str, Evaluation]) -> dict[str, Evaluation]:
    """Rows that belong together do so for every model, though only one was told of the groups."""
    known = (one.scored.units for one in evaluations.values() if one.scored.units is not None)
    units = next(known, None)
    return {
        name: one
        if units is None or len(units) != len(one.scored)
        else replace(one, scored=replace(one.scored, units=units))
        for name, one in evaluations.items()
    }


def _paired(a: Evaluation, b: Evaluation, metric: Metric) -> tuple[Estimate, float]:
    if math.isnan(gap := a[metric].value - b[metric].value):
        return undefined(metric.undefined), math.nan
    if metric is METRICS["auc"] and a.scored.truth.classes == 2:
        test = a._binary_roc.test(b._binary_roc, paired=True)
        return test.difference, test.p
    # The same rows give the same draws, so these are paired.
    gaps = a.scored.drawn(metric) - b.scored.drawn(metric)
    beyond = min((gaps <= 0).sum(), (gaps >= 0).sum())
    p = min(2 * (beyond + 1) / ((~np.isnan(gaps)).sum() + 1), 1.0)
    if (groups := a.scored.few_groups) is not None:
        # As for the interval: draws of few groups vary too little.
        deviate = critical(1 - p) * math.sqrt((groups - 1) / groups)
        p = two_sided(deviate, a.scored.freedom)
    return a.scored.interval(gap, gaps), float(p)
