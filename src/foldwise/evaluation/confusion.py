"""`fw.confusion`: the confusion matrix and its statistics."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
lazy from matplotlib.axes import Axes
lazy from scipy import special
lazy from scipy.sparse import csr_array

from foldwise.arrays import Array
from foldwise.data.frames import ColumnLike, Frame, to_user
from foldwise.data.sample import Label
from foldwise.data.target import label_names, positive_label
from foldwise.display.document import Block, Grid, Result, number
from foldwise.errors import FoldwiseError, require_choice, unknown
from foldwise.evaluation.rates import (
    BY_CLASS,
    OVERALL,
    PROPORTIONS,
    Average,
    at_prevalence,
    averaged,
)
from foldwise.evaluation.scored import DRAWS, Scored, estimate_columns
from foldwise.inference.intervals import (
    LEVEL,
    Estimate,
    checked_level,
    effective_trials,
    exact_proportion,
    undefined,
)
from foldwise.metrics.arguments import require_positive
from foldwise.metrics.classes import Counts, Statistic, count
from foldwise.metrics.draws import Draws
from foldwise.metrics.metric import METRICS, row_weights
from foldwise.metrics.predictions import Predictions, Truth
from foldwise.metrics.sums import magnitude
lazy from foldwise.display.plots.diagnostics import heat_map

# The positive class's share, or each class's by its label.
type Prevalence = float | Mapping[str, float] | Mapping[int, float] | Mapping[Label, float]
_SHOWN = (
    "sensitivity",
    "specificity",
    "ppv",
    "npv",
    "f1",
    "prevalence",
    "detection_rate",
    "detection_prevalence",
    "balanced_accuracy",
)


class Confusion(Result):
    """Index it by a statistic's name, or by a name and a class, to get an `Estimate`.

    Attributes:
        counts: The matrix, with the truth in rows and predictions in columns.
        labels: The classes, in the matrix's order.
    """

    def __init__(
        self, scored: Scored, prevalence: Prevalence | None = None, tabled: bool = False
    ) -> None:
        truth, classes = scored.truth, scored.truth.classes
        self._scored = scored
        self.labels = list(truth.labels)
        cells = truth.y.astype(np.intp) * classes + scored.predictions.response[0]
        self.counts = np.bincount(cells, truth.weights, classes**2).reshape(classes, classes)
        self._exact = scored.plain or tabled
        if self._exact:
            self.counts = self.counts.astype(np.int64)
        self._prevalence = None if prevalence is None else self._class_shares(prevalence)
        margins = self.counts.diagonal(), self.counts.sum(1), self.counts.sum(0)
        unit = 1.0 if self._exact else magnitude(self.counts.ravel())
        hits, actual, called = (margin[None] / unit for margin in margins)
        self._counts = Counts(hits, actual, called, truth.positive)
        self._class_estimates: dict[str, list[Estimate]] = {}

    @property
    def positive(self) -> Label | None:
        """The positive class, or None."""
        known = self._scored.named and len(self.labels) == 2
        return self.labels[self._scored.truth.positive] if known else None

    def __getitem__(self, key: str | tuple[str, Label]) -> Estimate:
        if isinstance(key, tuple):
            name, label = key
            if label not in self.labels:
                raise unknown("class", label, self.labels)
            return self._by_class(name)[self.labels.index(label)]
        if key in OVERALL:
            return self._estimates(key, OVERALL[key])[0]
        if len(self.labels) > 2 or key not in BY_CLASS:
            return self.average(key)
        require_positive(key, self.labels, self._scored.named)
        return self._by_class(key)[self._scored.truth.positive]

    def average(self, name: str, how: Average = "macro") -> Estimate:
        """A class statistic over all classes.

        Args:
            name: The statistic, such as `"f1"`.
            how: `"macro"`, `"weighted"` by rows, or `"micro"`.
        """
        require_choice("average", how, Average)
        return self._estimates(f"{how} {name}", lambda c: averaged(self._rate(name), c, how))[0]

    @property
    def p_no_information(self) -> float:
        """The one-sided binomial test that accuracy beats always answering the commonest class."""
        accuracy, commonest = (self._value(name) for name in ("accuracy", "no_information_rate"))
        rows = self.counts.sum() if self._exact else self._effective_trials("accuracy")[0]
        if not accuracy:
            return 1.0
        return float(special.betainc(accuracy * rows, (1 - accuracy) * rows + 1, commonest))

    @property
    def p_mcnemar(self) -> float:
        """McNemar's test that errors go both ways equally; Bowker's for more than two classes."""
        upper = np.triu_indices(len(self.labels), 1)
        one_way, other_way = self.counts[upper], self.counts.T[upper]
        if not (one_way + other_way).all():
            return math.nan
        if not self._exact:
            return self._p_symmetry()
        gaps = np.abs(one_way - other_way)
        gaps = np.maximum(gaps - 1, 0) if len(self.labels) == 2 else gaps
        return float(special.chdtrc(len(gaps), (gaps**2.0 / (one_way + other_way)).sum()))

    def table(self) -> Frame:
        """Every statistic with its interval: overall, for each class, and averaged."""
        rows: dict[tuple[str, str | None], Estimate] = {
            (name, None): self[name] for name in OVERALL
        }
        for place, label in enumerate(label_names(self.labels)):
            rows |= {(name, label): self._by_class(name)[place] for name in BY_CLASS}
        rows |= {(name, "(average)"): self.average(name) for name in BY_CLASS}
        names, classes = zip(*rows, strict=True)
        columns = {"statistic": names, "class": classes, **estimate_columns(rows.values())}
        return to_user(columns, self._scored.pandas)

    def plot(self, ax: Axes | None = None) -> Axes:
        """A heat map, shaded by each cell's share of its true class."""
        return heat_map(self.counts, label_names(self.labels), ax)

    def matrix(self) -> Grid:
        """The counts, with both axes labelled."""
        names = label_names(self.labels)
        columns = {f"predicted {name}": self.counts[:, k].tolist() for k, name in enumerate(names)}
        return Grid({"truth": list(names), **columns})

    def blocks(self) -> list[Block]:
        total = number(self.counts.sum().item())
        title = f"Confusion matrix of {total} rows."
        if not self._exact and self._scored.truth.weights is not None:
            title = f"Confusion matrix of {len(self._scored):,} rows, whose weights total {total}."
        blocks: list[Block] = [
            title
            + (f' The positive class is "{self.positive}".' if self.positive is not None else ""),
            self.matrix(),
        ]
        shown = dict.fromkeys([*OVERALL, *(_SHOWN if self.positive is not None else ())])
        estimates = estimate_columns([self[name] for name in shown])
        blocks.append(Grid({"statistic": list(shown), **estimates}))
        if self.positive is None:
            values = {name: self._rate(name)(self._counts)[0].tolist() for name in _SHOWN}
            by_class = {name: [*v, self.average(name).value] for name, v in values.items()}
            blocks.append(Grid({"class": [*label_names(self.labels), "(average)"], **by_class}))
        blocks.append(
            f"Accuracy above the no-information rate: p = {number(self.p_no_information)}. "
            f"McNemar's test: p = {number(self.p_mcnemar)}."
        )
        return blocks

    def _value(self, name: str) -> float:
        return float(OVERALL[name](self._counts)[0])

    def _p_symmetry(self) -> float:
        """The same test, with the variance summed over units that each have a net error."""
        scored, classes = self._scored, len(self.labels)
        wrong = np.flatnonzero(scored.truth.y != scored.predictions.response[0])
        actual = scored.truth.y[wrong].astype(np.intp)
        called = scored.predictions.response[0][wrong].astype(np.intp)
        cells = np.minimum(actual, called) * classes + np.maximum(actual, called)
        pair = np.unique(cells, return_inverse=True)[1]
        unit = wrong if scored.units is None else scored.units[wrong]
        net = csr_array((np.sign(actual - called) * self._weights[wrong], (unit, pair)))
        gaps, covariance = net.sum(0), (net.T @ net).toarray()
        if not covariance.any():
            return 1.0
        if classes == 2:
            # The correction for continuity is one typical unit's net error.
            gaps = np.maximum(np.abs(gaps) - covariance[0] / abs(net).sum(), 0)
        solved, _, rank, _ = np.linalg.lstsq(covariance, gaps)
        return float(special.chdtrc(rank, gaps @ solved))

    @cached_property
    def _weights(self) -> Array:
        weights = self._scored.truth.weights
        return np.ones(len(self._scored)) if weights is None else weights / weights.max()

    @cached_property
    def _by_unit(self) -> Counts:
        """The counts within each unit that the bootstrap draws."""
        truth, response = self._scored.truth, self._scored.predictions.response[0]
        unit, shape = self._scored.draws.unit, (len(self._scored.draws.counts), truth.classes)

        def summed(places: Array, weights: Array) -> Array:
            return np.bincount(unit * shape[1] + places, weights, math.prod(shape)).reshape(shape)

        hits = summed(truth.y, self._weights * (truth.y == response))
        actual, called = summed(truth.y, self._weights), summed(response, self._weights)
        return Counts(hits, actual, called, truth.positive)

    def _effective_trials(self, name: str) -> list[float]:
        """For a proportion: overall, or for each class."""
        sides = np.broadcast_arrays(*PROPORTIONS[name](self._by_unit))
        parts, wholes = (side.reshape(len(side), -1).T for side in sides)
        # Differences of sums leave rounding where there should be nothing.
        wholes = np.where(wholes > 1e-12 * self._by_unit.rows, wholes, 0)
        columns = zip(parts, wholes, strict=True)
        return [effective_trials(part, whole, len(self._scored)) for part, whole in columns]

    def _proportion(self, share: float, trials: float) -> Estimate:
        method = "binomial, on the effective number of rows"
        method += " in whole groups" * (self._scored.units is not None)
        share = np.clip(share, 0, 1)
        found = exact_proportion(share * trials, trials, self._scored.level, method)
        return replace(found, value=float(share))

    def _rate(self, name: str) -> Statistic:
        if name not in BY_CLASS:
            raise unknown("statistic", name, {**OVERALL, **BY_CLASS})
        shares = self._prevalence
        if shares is not None and name in ("ppv", "npv", "prevalence"):
            return lambda counts: at_prevalence(name, counts, shares)
        return BY_CLASS[name]

    def _by_class(self, name: str) -> list[Estimate]:
        if name not in self._class_estimates:
            rate = self._rate(name)
            known_as = name if rate is BY_CLASS[name] else ""
            self._class_estimates[name] = self._estimates(known_as, rate)
        return self._class_estimates[name]

    def _estimates(self, name: str, statistic: Statistic) -> list[Estimate]:
        """One for an overall statistic, or one for each class."""
        level, known = self._scored.level, METRICS.get("precision" if name == "ppv" else name)
        lacking = undefined(known.undefined if known else "it would divide by no rows")
        with np.errstate(all="ignore"):
            values = statistic(self._counts).ravel()
            if self._exact and name in PROPORTIONS:
                parts = np.broadcast(*PROPORTIONS[name](self._counts))
                found = [exact_proportion(part, whole, level) for part, whole in parts]
            elif name in PROPORTIONS and name != "no_information_rate":
                found = list(
                    map(self._proportion, values, self._effective_trials(name), strict=True)
                )
            else:
                drawn = statistic(self._drawn).reshape(len(values), -1)
                found = list(map(self._scored.interval, values, drawn, strict=True))
        return [lacking if math.isnan(estimate.value) else estimate for estimate in found]

    @cached_property
    def _drawn(self) -> Counts:
        """Drawing counts for the cells is the same as drawing rows, and quicker if they are few."""
        truth, response = self._scored.truth, self._scored.predictions.response
        (actual, called), rows = np.nonzero(self.counts), int(self.counts.sum())
        thinly_spread = self._scored.plain and len(actual) > max(100, rows / 15)
        if thinly_spread or not self._exact:
            return count(truth, response, row_weights(truth, self._scored.draws))
        drawn = np.random.default_rng(0).multinomial(
            rows, self.counts[actual, called] / rows, DRAWS
        )
        return count(
            truth._replace(y=actual),
            called[None],
            Draws(np.arange(len(actual)), drawn.T.astype(float)),
        )

    def _class_shares(self, prevalence: Prevalence) -> Array:
        if isinstance(prevalence, Mapping):
            given = dict[object, float](prevalence.items())
            shares = np.array([given.get(label, np.nan) for label in self.labels], float)
        elif len(self.labels) == 2 and np.ndim(prevalence) == 0:
            require_positive("The prevalence", self.labels, self._scored.named)
            shares = np.where(
                np.arange(2) == self._scored.truth.positive, prevalence, 1 - prevalence
            )
        else:
            shares = np.array([np.nan])
        if not ((shares > 0) & (shares < 1)).all():
            raise FoldwiseError(
                "A prevalence is between 0 and 1: one number, or a dict with one for each class."
            )
        return shares


def confusion(
    truth: ColumnLike | None = None,
    predicted: ColumnLike | None = None,
    *,
    positive: Label | None = None,
    prevalence: Prevalence | None = None,
    weights: ColumnLike | None = None,
    groups: ColumnLike | None = None,
    counts: ArrayLike | None = None,
    labels: Sequence[Label] | None = None,
    rows: Literal["truth", "predicted"] | None = None,
    level: float = LEVEL,
) -> Confusion:
    """The confusion matrix and its statistics, from labels or from a table of counts.

    Args:
        truth: The true labels.
        predicted: The predicted labels.
        positive: Which of two classes is the event.
        prevalence: The positive class's share where the model will be used, or a dict by class.
            The predictive values are then given for it.
        weights: How much each row counts.
        groups: Rows that belong together. Intervals then resample whole groups.
        counts: A square table, in place of `truth` and `predicted`.
        labels: The classes of `counts`, in order.
        rows: What the rows of `counts` are: `"truth"` as in scikit-learn, or `"predicted"` as in R.
        level: The level of the intervals.

    Examples:
        >>> table = fw.confusion(["yes", "yes", "no", "no"], ["yes", "no", "no", "no"])
        >>> table["sensitivity"].value, table["specificity"].value
        (0.5, 1.0)
    """
    if counts is None and truth is not None and predicted is not None:
        return Confusion(
            Scored.from_arrays(truth, predicted, "label", positive, weights, groups, level),
            prevalence,
        )
    if counts is None or labels is None or rows not in ("truth", "predicted"):
        raise FoldwiseError(
            "Give the truth and the predicted labels; "
            'or counts=, labels= and rows="truth" or "predicted".'
        )
    table = np.asarray(counts, dtype=float)
    if (
        table.shape != (len(labels),) * 2
        or (table < 0).any()
        or (table % 1 != 0).any()
        or not table.any()
    ):
        raise FoldwiseError(
            f"The counts must be {len(labels)} by {len(labels)} whole numbers, 0 or more."
        )
    chosen = positive_label(labels, positive)
    (actual, called) = np.indices(table.shape).reshape(2, -1)
    place = 1 if chosen is None else list(labels).index(chosen)
    known = Truth(actual, tuple(labels), place, (table if rows == "truth" else table.T).ravel())
    scored = Scored(
        known, Predictions(called[None]), chosen is not None, level=checked_level(level)
    )
    return Confusion(scored, prevalence, tabled=True)
