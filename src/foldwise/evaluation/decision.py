"""From a model's probabilities to its answers: a calibration, then a cutoff that may be tuned."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import NamedTuple, Self, TypedDict, cast

import numpy as np

from foldwise.arrays import Array
from foldwise.errors import FoldwiseError, choices_of, unknown
from foldwise.evaluation import calibration
from foldwise.evaluation.calibration import CalibrationMap
from foldwise.evaluation.curve import Curve
from foldwise.evaluation.cutoffs import CutoffMethod, best_places, labelled_at
from foldwise.io.bounds import require, within
from foldwise.io.saved import Saved
from foldwise.metrics import sensitivity, specificity
from foldwise.metrics.classes import FORMULAS
from foldwise.metrics.metric import METRICS, Metric
from foldwise.metrics.predictions import Predictions, Truth
from foldwise.metrics.sums import sketch_places


class CutoffOptions(TypedDict, total=False):
    """The arguments of `Roc.best_cutoff`. A cost can also be two: a miss's and a false alarm's."""

    method: CutoffMethod
    cost: float | tuple[float, float]
    prevalence: float
    sensitivity: float


# A probability, or how to choose one: a method, a metric of labels or its name, or options.
type CutoffLike = float | str | Metric | CutoffOptions


@dataclass(frozen=True)
class Goal:
    """What a cutoff is tuned for: a metric of labels, or else the options of `Roc.best_cutoff`."""

    metric: Metric | None = None
    method: CutoffMethod | None = None
    miss: float | None = None
    false_alarm: float = 1.0
    prevalence: float | None = None
    sensitivity: float | None = None

    @property
    def has_costs(self) -> bool:
        return self.miss is not None or self.prevalence is not None

    def __str__(self) -> str:
        if self.sensitivity is not None:
            return f"a sensitivity of at least {self.sensitivity:g}"
        if self.has_costs:
            return f"a cost of {self.miss or 1:g} a miss and {self.false_alarm:g} a false alarm"
        return self.metric.name if self.metric else self.method or "youden"


def as_goal(wanted: CutoffLike) -> Goal | float:
    """Check a user's cutoff, which is a probability or else something to tune for."""
    if isinstance(wanted, Real | float | int):
        if not 0 <= float(wanted) <= 1:
            raise FoldwiseError(f"A cutoff is a probability from 0 to 1, not {wanted}.")
        return float(wanted)
    if isinstance(wanted, Mapping):
        return _goal_of_options(wanted)
    if wanted in choices_of(CutoffMethod):
        return Goal(method=cast(CutoffMethod, wanted))
    metric = wanted if isinstance(wanted, Metric) else METRICS.get(str(wanted).lower())
    if metric is None:
        raise unknown("cutoff method", wanted, [*choices_of(CutoffMethod), *FORMULAS])
    if metric.needs not in ("label", "any"):
        raise FoldwiseError(
            f"A cutoff cannot change {metric.name}. Tune it for a metric of labels, such as f1."
        )
    return Goal(metric=metric)


def _goal_of_options(options: CutoffOptions) -> Goal:
    for name in options.keys() - CutoffOptions.__annotations__.keys():
        raise unknown("cutoff option", name, CutoffOptions.__annotations__)
    given = options.get("cost")
    costs = [] if given is None else list(given) if isinstance(given, tuple | list) else [given]
    if len(costs) > 2 or not all(isinstance(c, Real) and 0 < float(c) < np.inf for c in costs):
        raise FoldwiseError(
            "A cost is above 0: that of a miss in false alarms, or a pair, those of a miss and of "
            f"a false alarm. Correct {given!r}."
        )
    return Goal(
        method=options.get("method"),
        miss=costs[0] if costs else None,
        false_alarm=costs[1] if len(costs) == 2 else 1.0,
        prevalence=options.get("prevalence"),
        sensitivity=options.get("sensitivity"),
    )


class TunedCutoff(NamedTuple):
    """What a cutoff was tuned for, and its scores on rows that had no say in it."""

    goal: str
    scores: dict[str, float]


class Decision(NamedTuple):
    """The cutoff is on the calibrated scale."""

    calibration: list[CalibrationMap]
    cutoff: float | None
    tuned: TunedCutoff | None


@dataclass(frozen=True)
class Outcomes:
    """Held-out rows of two classes, with their probabilities. All that a cutoff is tuned on.

    Attributes:
        lots: Each row's lot. A lot is scored at the cutoff that the other lots choose.
        in_time: Whether the lots are in order of time, so that only earlier ones choose.
    """

    truth: Truth
    probability: Array
    lots: Array
    in_time: bool

    def tune(self, goal: Goal, maps: list[CalibrationMap]) -> tuple[float, TunedCutoff]:
        """The best cutoff on the scale that a calibration gives, and what to expect of it."""
        calibrated = calibration.apply(maps, self.probability) if maps else self.probability
        cutoff = _best_cutoff(goal, self.truth, calibrated)
        if cutoff is None:
            raise FoldwiseError(
                "No cutoff is better than another: on held-out rows, this model's probabilities do "
                "not tell the classes apart. Leave out cutoff=, or give it a number."
            )
        # A calibration keeps the rows' order and has seen every lot, so it stays out of the score.
        rows, labels = self.cross_fitted(goal)
        scores = _scores(goal, self.truth.rows(rows), labels) if len(rows) else {}
        return cutoff, TunedCutoff(str(goal), scores)

    def cross_fitted(self, goal: Goal) -> tuple[Array, Array]:
        """The rows that others can choose a cutoff for, and their labels at that cutoff."""
        cutoffs = np.full(len(self.lots), np.nan)
        for lot in np.unique(self.lots):
            others = np.flatnonzero(self.lots < lot if self.in_time else self.lots != lot)
            if len(others):
                best = _best_cutoff(goal, self.truth.rows(others), self.probability[others])
                cutoffs[self.lots == lot] = 0.5 if best is None else best
        rows, positive = np.flatnonzero(~np.isnan(cutoffs)), self.truth.positive
        return rows, np.where(self.probability[rows] >= cutoffs[rows], positive, 1 - positive)

    def merged(self) -> Self:
        """Few enough to save: one weighted row for each lot, class and band of probabilities."""
        ordered = np.sort(self.probability)
        edges = np.unique(ordered[sketch_places(len(ordered))])
        bands = np.searchsorted(edges, self.probability, "right") - 1
        shape = len(edges), int(self.lots.max()) + 1, 2
        cells = np.ravel_multi_index((bands, self.lots, self.truth.y), shape)
        weights = np.bincount(cells, self.truth.weights).astype(float)
        band, lot, y = np.unravel_index(np.flatnonzero(weights), shape)
        truth = self.truth._replace(y=y, weights=weights[weights > 0], positions=None)
        return replace(self, truth=truth, probability=edges[band], lots=lot)

    def to_saved(self) -> Saved:
        return {
            "y": self.truth.y.astype(np.int8),
            "weights": self.truth.weights,
            "probability": self.probability,
            "lots": self.lots.astype(np.int8),
            "in_time": self.in_time,
        }

    @classmethod
    def from_saved(cls, saved: Saved, classes: Truth) -> Self:
        y, weights, probability, lots = (saved[k] for k in ("y", "weights", "probability", "lots"))
        require(y.shape == weights.shape == probability.shape == lots.shape, "an outcome")
        require(within(y, 0, 2), "a class")
        return cls(classes._replace(y=y, weights=weights), probability, lots, saved["in_time"])


def _best_cutoff(goal: Goal, truth: Truth, probability: Array) -> float | None:
    """None if these rows give no ground for one cutoff over another."""
    if np.ptp(truth.y) == 0:
        return None
    curve = Curve.of(probability, truth.y == truth.positive, truth.weights)
    gains = curve.tpr - curve.fpr
    if goal.metric is None:
        cost = None if goal.miss is None else goal.miss / goal.false_alarm
        place = best_places(curve, goal.method, cost, goal.prevalence, goal.sensitivity)[0][0]
        if not goal.has_costs and goal.sensitivity is None and gains[place] <= 1e-12:
            return None
    else:
        merits = goal.metric.sign * _at_each_cutoff(goal.metric, curve, truth, probability)
        if np.isnan(merits).all():
            return None
        ties = np.flatnonzero(merits >= np.nanmax(merits) - 1e-13)
        place = ties[gains[ties].argmax()]
    # A goal can call for every row, or for none.
    return float(np.clip(curve.thresholds[place], 0, 1))


def _at_each_cutoff(metric: Metric, curve: Curve, truth: Truth, probability: Array) -> Array:
    """A built-in metric needs only the counts. Another is called at some of the cutoffs."""
    if metric.builtin:
        with np.errstate(all="ignore"):
            return FORMULAS[metric.name](curve.counts())
    values, plain = np.full(len(curve.cutoff), np.nan), Predictions(truth.y[None])
    for place in sketch_places(len(values)):
        labels = labelled_at(curve.cutoff[place], plain, probability[None], truth)
        values[place] = metric.values(truth, labels)[0]
    return values


def _scores(goal: Goal, truth: Truth, labels: Array) -> dict[str, float]:
    metrics = [*filter(None, [goal.metric]), sensitivity, specificity]
    scores = {metric.name: metric.value(truth, Predictions(labels[None])) for metric in metrics}
    if not goal.has_costs:
        return scores
    share = goal.prevalence or float(np.average(truth.y == truth.positive, weights=truth.weights))
    of_misses = (goal.miss or 1) * share * (1 - scores["sensitivity"])
    of_alarms = goal.false_alarm * (1 - share) * (1 - scores["specificity"])
    return {"cost": of_misses + of_alarms, **scores}


def decided(
    predictions: Predictions, truth: Truth, maps: list[CalibrationMap], cutoff: float | None
) -> Predictions:
    """Predictions after calibration, then with the labels that a cutoff gives."""
    probability = predictions.probability
    if probability is None or (not maps and cutoff is None):
        return predictions
    if maps:
        probability = calibration.apply(maps, probability)
        predictions = predictions._replace(score=probability, probability=probability)
    if truth.classes > 2:
        return predictions._replace(response=probability.argmax(-1))
    return labelled_at(0.5 if cutoff is None else cutoff, predictions, probability, truth)
