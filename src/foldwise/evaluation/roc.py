"""`fw.roc`: ROC analysis of a score for two classes, and for each class of several."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Protocol, overload

import numpy as np
lazy from matplotlib.axes import Axes

from foldwise.arrays import Array
from foldwise.data.frames import ColumnLike, Frame, NamedColumns, to_user
from foldwise.data.sample import Label
from foldwise.data.target import label_names
from foldwise.display.document import Block, Columns, Grid, Result, number
from foldwise.errors import FoldwiseError, listing, require_choice, unknown
from foldwise.evaluation.calibration import calibration_columns
from foldwise.evaluation.curve import ALIASES, Curve, area_between
from foldwise.evaluation.cutoffs import Cutoff, CutoffMethod, best_places, cutoff_at
from foldwise.evaluation.scored import Scored, estimate_columns
from foldwise.inference import delong
from foldwise.inference.intervals import LEVEL, Estimate, critical, two_sided, undefined
from foldwise.metrics import auc, average_precision, brier
from foldwise.metrics.arguments import require_positive
from foldwise.metrics.metric import row_weights
from foldwise.metrics.sums import histogram, ratio, running
lazy from foldwise.display.plots import diagnostics

type CurveKind = Literal["roc", "precision_recall", "lift", "gain", "calibration"]
type Alternative = Literal["two_sided", "greater", "less"]
_CURVES = {
    "roc": ("fpr", "tpr"),
    "precision_recall": ("tpr", "ppv"),
    "lift": ("rpp", "lift"),
    "gain": ("rpp", "tpr"),
}
_MOST_DRAWN_CUTOFFS = 1000


@dataclass(frozen=True, repr=False)
class RocTest(Result):
    """DeLong's test of two areas. `difference` is the first less the second."""

    difference: Estimate
    statistic: float
    freedom: float
    p: float
    paired: bool

    def blocks(self) -> list[Block]:
        kind = "paired" if self.paired else "unpaired"
        return [
            f"The AUCs differ by {self.difference}. DeLong's {kind} test: p = {number(self.p)}."
        ]


class Roc(Result):
    """The ROC curve of a score for two classes. A higher score means positive."""

    def __init__(self, scored: Scored) -> None:
        assert scored.predictions.score is not None
        self._scored = scored
        self._score = scored.predictions.score[0]
        self._is_positive = scored.truth.y == scored.truth.positive
        self.positive = scored.truth.labels[scored.truth.positive]
        if not 0 < np.count_nonzero(self._is_positive) < len(scored):
            raise FoldwiseError(
                f"A ROC curve needs rows of both classes, {listing(scored.truth.labels)}, and only "
                "one occurs. Score more rows."
            )

    @cached_property
    def curve(self) -> Curve:
        return Curve.of(self._score, self._is_positive, self._scored.truth.weights)

    @cached_property
    def _influences(self) -> tuple[float, Array]:
        return delong.influences(self._score, self._is_positive, self._scored.truth.weights)

    @cached_property
    def _area_and_variance(self) -> tuple[float, float]:
        if self._scored.plain:
            sides = (
                np.sort(self._score.compress(side))
                for side in (self._is_positive, ~self._is_positive)
            )
            return delong.area_and_variance(*sides)
        area, influence = self._influences
        return area, delong.variance(influence, self._is_positive, self._scored.units)

    @property
    def by_name(self) -> dict[str, Roc]:
        return {str(self.positive): self}

    @property
    def variance(self) -> float:
        """DeLong's variance of the area."""
        return self._area_and_variance[1]

    @property
    def auc(self) -> Estimate:
        """The area under the curve, with DeLong's interval."""
        area, level = self._area_and_variance[0], self._scored.level
        half = critical(level, self._scored.freedom) * math.sqrt(self.variance)
        method = "DeLong" if self._scored.units is None else "DeLong, by group"
        return Estimate(area, max(area - half, 0.0), min(area + half, 1.0), method, level)

    @property
    def average_precision(self) -> Estimate:
        """The area under the precision-recall curve, as steps."""
        return self._scored.estimate(average_precision)

    def partial_auc(
        self,
        *,
        specificity: tuple[float, float] | None = None,
        sensitivity: tuple[float, float] | None = None,
        corrected: bool = False,
    ) -> Estimate:
        """The area over a range of specificity or of sensitivity, with a bootstrap interval.

        Args:
            specificity: The range, such as `(0.9, 1)`.
            sensitivity: A range of sensitivity instead.
            corrected: Whether to rescale so that chance is 0.5 and perfect is 1 (McClish 1989).
        """
        low, high = sorted(specificity or sensitivity or (0, 0))
        if (specificity is None) == (sensitivity is None) or not 0 <= low < high <= 1:
            raise FoldwiseError("Give one range within 0 to 1, such as specificity=(0.9, 1).")
        chance = (high - low) * (1 - (low + high) / 2)

        def area(tpr: Array, fpr: Array) -> Array:
            raw = (
                area_between(tpr, 1 - fpr, low, high)
                if sensitivity
                else area_between(fpr, tpr, 1 - high, 1 - low)
            )
            return (1 + (raw - chance) / (high - low - chance)) / 2 if corrected else raw

        value = float(area(self.curve.tpr, self.curve.fpr))
        if corrected and value < 0.5 - 1e-12:
            return undefined("the correction does not apply under the diagonal")
        return self._scored.interval(value, area(*self._drawn_rates()))

    def best_cutoff(
        self,
        method: CutoffMethod | None = None,
        *,
        cost: float | None = None,
        prevalence: float | None = None,
        sensitivity: float | None = None,
    ) -> Cutoff:
        """Choose a cutoff. Its rates are a little too good, since it was chosen on these rows.

        Args:
            method: `"youden"` (the default) maximises sensitivity plus specificity; `"corner"` is
                the point nearest the top left.
            cost: What a missed positive costs, in false alarms. The cutoff minimises the cost.
            prevalence: The positive class's share, for `cost`. By default, its share here.
            sensitivity: The highest cutoff that gives at least this sensitivity.
        """
        places, rule = best_places(self.curve, method, cost, prevalence, sensitivity)
        return cutoff_at(self._scored, self.curve.thresholds[places].tolist(), rule)

    def test(
        self, other: Roc, *, paired: bool | None = None, alternative: Alternative = "two_sided"
    ) -> RocTest:
        """DeLong's test against another curve.

        Args:
            other: The curve to compare with.
            paired: Whether both are of the same rows. By default, if the truth is the same.
            alternative: `"two_sided"`, or that this area is `"greater"` or `"less"`.
        """
        same = np.array_equal(self._is_positive, other._is_positive)
        if paired and not same:
            raise FoldwiseError(
                "A paired test needs the same rows in the same order. Use paired=False."
            )
        require_choice("alternative", alternative, Alternative)
        paired = same if paired is None else paired
        gap = self.auc.value - other.auc.value
        freedom = math.inf
        if paired:
            # Rows that belong together do so for both curves, whichever was told.
            rows = other._scored if self._scored.units is None else self._scored
            influence, freedom = self._influences[1] - other._influences[1], rows.freedom
            variance = delong.variance(influence, self._is_positive, rows.units)
        elif variance := self.variance + other.variance:
            freedom = variance**2 / sum(
                roc.variance**2 / max((roc._scored.groups or len(roc._score)) - 1, 1)
                for roc in (self, other)
            )
        error, level = math.sqrt(variance), self._scored.level
        statistic = gap / error if error else math.copysign(math.inf, gap) if gap else 0.0
        p = two_sided(statistic, freedom)
        half = critical(level, freedom) * error
        if alternative != "two_sided":
            p = p / 2 if (statistic > 0) == (alternative == "greater") else 1 - p / 2
        return RocTest(
            difference=Estimate(gap, gap - half, gap + half, "DeLong", level),
            statistic=statistic,
            freedom=freedom,
            p=p,
            paired=paired,
        )

    def table(self, *, cost: float = 1.0, beta: float = 1.0) -> Frame:
        """Every measure at every cutoff. A row is called positive if its score is at least that.

        Args:
            cost: What a missed positive costs, in false alarms, for the column of that name.
            beta: The weight of recall in the column `f`.
        """
        chosen = {"cost": self.curve.cost(cost), "f": self.curve.f(beta)}
        return to_user(self._measures | chosen, self._scored.pandas)

    def calibration(self, bins: int = 10) -> Frame:
        """For bins of about equal size, the mean probability and the share of positives.

        Args:
            bins: How many bins.
        """
        return to_user(calibration_columns(self._scored, bins), self._scored.pandas)

    def points(
        self, kind: str = "roc", x: str | None = None, y: str | None = None
    ) -> dict[str, Array]:
        """The two measures that a plot of this kind shows."""
        if kind not in _CURVES:
            raise unknown("curve", kind, [*_CURVES, "calibration"])
        names = [ALIASES.get(name, name) for name in (x or _CURVES[kind][0], y or _CURVES[kind][1])]
        for name in names:
            if name not in self._measures:
                raise unknown("measure", name, self._measures)
        return {name: self._measures[name] for name in names}

    def plot(
        self,
        kind: CurveKind = "roc",
        *,
        x: str | None = None,
        y: str | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """The `"roc"`, `"precision_recall"`, `"lift"`, `"gain"` or `"calibration"` curve.

        Args:
            kind: Which curve.
            x: Any column of `table()`, in place of the curve's own.
            y: Likewise.
            ax: The matplotlib axes to draw on. By default, new ones.
        """
        return plot_curves(self.by_name, kind, x, y, ax)

    def blocks(self) -> list[Block]:
        positives = np.count_nonzero(self._is_positive)
        start = (
            f'ROC curve of {len(self._score):,} rows, of which {positives:,} are "{self.positive}".'
        )
        return [f"{start} AUC {self.auc}, by {self.auc.method}.", *self.best_cutoff().blocks()]

    @cached_property
    def _measures(self) -> dict[str, Array]:
        measures = self.curve.measures()
        measures["hull"] = np.isin(np.arange(len(self.curve.tp)), self.curve.hull())
        if self._score.min() >= 0 and self._score.max() <= 1:
            error = brier.values(
                self._scored.truth, self._scored.predictions._replace(probability=self._score[None])
            )
            measures["sar"] = (measures["accuracy"] + self.auc.value + 1 - np.sqrt(error)) / 3
        return measures

    def _drawn_rates(self) -> list[Array]:
        """Each draw's true and false positive rates, at no more than a thousand cutoffs."""
        cutoffs = -self.curve.cutoff[:: -(-len(self.curve.cutoff) // _MOST_DRAWN_CUTOFFS)]
        places = 1 + np.searchsorted(cutoffs[1:], -self._score)
        weights = row_weights(self._scored.truth, self._scored.draws)
        assert weights is not None
        sums = (
            running(histogram(places[side][None], len(cutoffs) + 1, weights[side]))[0]
            for side in (self._is_positive, ~self._is_positive)
        )
        return [ratio(side, side[-1]) for side in sums]


def plot_curves(
    rocs: dict[str, Roc], kind: str, x: str | None, y: str | None, ax: Axes | None
) -> Axes:
    """One curve coloured by cutoff, or several overlaid."""
    if len(rocs) > diagnostics.MOST_CURVES:
        # Only the first few are named, so the worst go first.
        rocs = dict(sorted(rocs.items(), key=lambda item: item[1].auc.value))
    if kind == "calibration":
        return diagnostics.calibration(
            {n: calibration_columns(r._scored, 10) for n, r in rocs.items()}, ax
        )
    curves = {
        f"{name} (AUC {roc.auc.value:.3f})": roc.points(kind, x, y) for name, roc in rocs.items()
    }
    first = next(iter(rocs.values())).curve
    return diagnostics.curves(
        curves, first.cutoff, first.tp[-1] / (first.tp[-1] + first.fp[-1]), ax
    )


class MulticlassRoc(Result):
    """A curve for each class against the rest. Index it by a class to get that `Roc`."""

    def __init__(self, scored: Scored) -> None:
        self._scored = scored
        self.curves = {
            scored.truth.labels[k]: Roc(scored.one_against_rest(k))
            for k in np.unique(scored.truth.y)
        }

    def __getitem__(self, label: Label) -> Roc:
        if label not in self.curves:
            raise unknown("class", label, self.curves)
        return self.curves[label]

    @property
    def by_name(self) -> dict[str, Roc]:
        return dict(zip(label_names(list(self.curves)), self.curves.values(), strict=True))

    @cached_property
    def auc(self) -> Estimate:
        """Hand and Till's mean area over pairs of classes, with a bootstrap interval."""
        return self._scored.estimate(auc)

    def table(self) -> Frame:
        """Each class's area against the rest."""
        return to_user(self._columns(), self._scored.pandas)

    def plot(
        self,
        kind: CurveKind = "roc",
        *,
        x: str | None = None,
        y: str | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """The classes' curves, overlaid. The kinds are those of `Roc.plot`."""
        return plot_curves(self.by_name, kind, x, y, ax)

    def blocks(self) -> list[Block]:
        return [
            f"AUC over all pairs of classes (Hand and Till): {self.auc}. "
            "Each class against the rest:",
            Grid(self._columns()),
        ]

    def _columns(self) -> Columns:
        areas = [curve.auc for curve in self.curves.values()]
        return {"class": list(self.curves), **estimate_columns(areas)}


def roc_of(scored: Scored) -> Roc | MulticlassRoc:
    return Roc(scored) if scored.truth.classes == 2 else MulticlassRoc(scored)


class _HasColumns(Protocol):
    @property
    def columns(self) -> object: ...
    def __array__(self) -> Array: ...


# A frame is an array too, so the first of these takes it.
@overload
def roc(  # type: ignore[overload-overlap]
    truth: ColumnLike,
    score: NamedColumns | _HasColumns,
    *,
    positive: Label | None = ...,
    weights: ColumnLike | None = ...,
    groups: ColumnLike | None = ...,
    level: float = ...,
) -> Roc | MulticlassRoc: ...
@overload
def roc(
    truth: ColumnLike,
    score: ColumnLike,
    *,
    positive: Label | None = ...,
    weights: ColumnLike | None = ...,
    groups: ColumnLike | None = ...,
    level: float = ...,
) -> Roc: ...
def roc(
    truth: ColumnLike,
    score: ColumnLike | NamedColumns,
    *,
    positive: Label | None = None,
    weights: ColumnLike | None = None,
    groups: ColumnLike | None = None,
    level: float = LEVEL,
) -> Roc | MulticlassRoc:
    """ROC analysis: a `Roc` for two classes, and a `MulticlassRoc` for more.

    Args:
        truth: The true labels.
        score: Higher means positive; the direction is never guessed. For more than two classes, a
            frame or dict keyed by label.
        positive: Which of two classes the score is for.
        weights: How much each row counts.
        groups: Rows that belong together. Intervals and tests then allow for that.
        level: The level of the intervals.

    Examples:
        >>> curve = fw.roc([0, 0, 0, 1, 1], [0.1, 0.2, 0.6, 0.4, 0.8])
        >>> round(curve.auc.value, 3), round(curve.best_cutoff().threshold, 3)
        (0.833, 0.3)
    """
    scored = Scored.from_arrays(truth, score, "score", positive, weights, groups, level)
    require_positive("A ROC curve", scored.truth.labels, scored.named)
    return roc_of(scored)
