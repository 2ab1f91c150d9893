"""`Comparison`: the best of each model, side by side, with tests that can be trusted."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Literal, NamedTuple

import numpy as np
lazy from matplotlib.axes import Axes

from foldwise.arrays import Array
from foldwise.data.frames import Frame, to_user
from foldwise.display.document import Block, Columns, Grid, Result
from foldwise.errors import FoldwiseError, listing, require_choice, unknown
from foldwise.inference.cross_validation import error_of_gap
from foldwise.inference.intervals import LEVEL, checked_level, critical
from foldwise.inference.paired import (
    TESTS,
    Adjustment,
    Difference,
    Test,
    adjusted,
    paired_difference,
    quartiles,
)
from foldwise.metrics.sums import deviation
from foldwise.results.candidate import Candidate
from foldwise.results.results import Results
from foldwise.search.rules import ROUNDING, best
from foldwise.study.correction import Correction
lazy from foldwise.display.plots import comparisons, tuning

type PlotKind = Literal["dot", "box", "density", "scatter", "paired", "differences"]
# With fewer rows, groups or members of a class in a split, draws within it vary too little.
_FEWEST_IN_A_SPLIT = 10


@dataclass(frozen=True)
class Entrant:
    """A model's best candidate, and the study that it came from."""

    name: str
    candidate: Candidate
    correction: Correction

    @property
    def results(self) -> Results:
        return self.correction.results

    def place(self, metric: str) -> int:
        return [one.name for one in self.results.metrics].index(metric)

    def value(self, metric: str) -> float:
        return float(self.results.outcome(self.candidate).values[self.place(metric)])

    def has_spread(self, metric: str) -> bool:
        return self.results.has_spread(self.place(metric))

    def scores(self, metric: str) -> Array:
        return self.results.outcome(self.candidate).scores[:, self.place(metric)]

    def luck(self, metric: str) -> float:
        return self.correction.luck(self.candidate.model, self.place(metric))


def entrants(corrections: Sequence[Correction]) -> list[Entrant]:
    """The best of each model of each study, under distinct names."""
    found, seen = [], Counter[str]()
    for correction in corrections:
        for model in dict.fromkeys(candidate.model for candidate in correction.results.finished()):
            seen[model] += 1
            name = model if seen[model] == 1 else f"{model}_{seen[model]}"
            found.append(Entrant(name, best(correction.results, model), correction))
    return found


def difference(a: Entrant, b: Entrant, metric: str, test: Test = "corrected") -> Difference:
    """`a` less `b`, with its standard error."""
    resamples, value = a.results.resamples, a.value(metric) - b.value(metric)
    has_spread = a.has_spread(metric) and b.has_spread(metric)
    # A custom metric is slow to call in every draw, and a saved study lacks its code.
    builtin = a.results.metrics[a.place(metric)].builtin
    if test == "corrected" and (builtin or not has_spread):
        return _difference_over_rows(a, b, metric)
    if not has_spread:
        raise FoldwiseError(
            f'The {test} test needs a score for each of several splits. Use test="corrected".'
        )
    gaps = a.scores(metric) - b.scores(metric)
    over_splits = paired_difference(gaps, test, resamples.independent, resamples.held_out_ratio)
    return replace(over_splits, value=value)


def tuned_difference(a: Entrant, b: Entrant, metric: str) -> Difference:
    """The same, with the part of it that may come from the two models' tuning."""
    return replace(difference(a, b, metric), luck=a.luck(metric) - b.luck(metric))


def _difference_over_rows(a: Entrant, b: Entrant, metric: str) -> Difference:
    """From draws of the held-out rows, which say far more than a few splits' scores do."""
    resamples, value = a.results.resamples, a.value(metric) - b.value(metric)
    # Two studies may differ in whether they pooled the metric. Then it is pooled for both.
    pooled = [e.results.is_pooled(e.place(metric)) for e in (a, b)]
    if pooled[0] != pooled[1]:
        ours, theirs = (e.results.pooled_value(e.candidate, e.place(metric)) for e in (a, b))
        value = ours - theirs
    if a.correction is b.correction:
        first, second = a.correction.drawn([a.candidate, b.candidate], a.place(metric))
    else:
        first, second = (
            e.results.redrawn([e.candidate], e.place(metric), a.correction.draws, any(pooled))[0]
            for e in (a, b)
        )
    error = float(deviation(first - second))
    freedom = a.correction.freedom(a.place(metric))
    thin = freedom < _FEWEST_IN_A_SPLIT * resamples.independent
    if (
        a.has_spread(metric)
        and b.has_spread(metric)
        and (thin or a.results.sample.time is not None)
    ):
        over_splits = deviation(a.scores(metric) - b.scores(metric))
        error = float(np.fmax(error, over_splits / math.sqrt(resamples.independent)))
    if len(resamples) > 1 or len(resamples.scored_rows) == resamples.rows:
        # The rows that are scored were fitted too, in other splits.
        noise = sum(e.correction.noise(e.candidate) for e in (a, b)) / 2
        error = error_of_gap(error, noise)
    return Difference(value, error, freedom)


class Pair(NamedTuple):
    """Two models, and the first one's score less the second's."""

    a: str
    b: str
    difference: float
    low: float
    high: float
    p: float
    t: float
    df: float


class Comparison(Result):
    """Models compared on the same splits.

    Its methods take a metric's name; by default, the first.
    """

    def __init__(
        self,
        corrections: Sequence[Correction],
        *,
        test: Test = "corrected",
        adjust: Adjustment = "none",
        margin: float | None = None,
        level: float = LEVEL,
        pandas: bool = False,
    ) -> None:
        self.test = test
        self.adjust = adjust
        self.margin = margin
        self.level = checked_level(level)
        self._entrants = entrants(corrections)
        self._pandas = pandas
        shared = set.intersection(*({m.name for m in c.results.metrics} for c in corrections))
        self._metrics = {m.name: m for m in corrections[0].results.metrics if m.name in shared}
        if not self._metrics:
            raise FoldwiseError(
                "The studies have no metric in common. Tune them with the same one."
            )
        if test not in TESTS:
            raise unknown("test", test, TESTS)
        if margin is not None and not margin > 0:
            raise FoldwiseError(f"The margin must be above 0, not {margin}.")
        self._first = self._pairs(self._name(None))

    @property
    def models(self) -> list[str]:
        return [entrant.name for entrant in self._entrants]

    @property
    def best(self) -> str:
        """The winner: the model with the best score, after any head start that its study gave."""
        metric = self._name(None)
        standings = [e.results.standing(e.candidate, e.place(metric)) for e in self._entrants]
        top = max(standings)
        level = [
            entrant
            for entrant, standing in zip(self._entrants, standings, strict=True)
            if not standing < top - ROUNDING * abs(top)
        ]
        # A study has already settled a tie among its own models.
        return max(level, key=lambda e: e.candidate.model == best(e.results).model).name

    @property
    def tied(self) -> list[str]:
        """The models that could be the best, which are those that no other is clearly ahead of.

        The winner comes first.
        """
        top, behind = self.best, self.behind
        return [top, *(name for name in self.models if name != top and name not in behind)]

    @property
    def behind(self) -> list[str]:
        """The models that some other is clearly ahead of."""
        sign = self._metrics[self._name(None)].sign
        clear = (pair for pair in self._first if pair.p < 1 - self.level)
        beaten = {pair.b if sign * pair.difference > 0 else pair.a for pair in clear}
        return [name for name in self.models if name in beaten and name != self.best]

    @property
    def verdict(self) -> str:
        """The best model, its ties and the rest, in words."""
        (top, *tied), behind = self.tied, self.behind
        sentences = [f'"{top}" is the pick by {self._name(None)}.']
        if tied:
            sentences.append(f"It cannot be told from {listing(tied)}.")
        if behind:
            sentences.append(f"{listing(behind)} {'are' if behind[1:] else 'is'} clearly behind.")
        return " ".join(sentences)

    def table(self, metric: str | None = None) -> Frame:
        """A row for each pair of models: `a` less `b`, its interval and its p-value."""
        pairs = self._first if metric is None else self._pairs(self._name(metric))
        return to_user(self._columns(pairs), self._pandas)

    def summary(self) -> Frame:
        """For each metric and model, the spread of its scores over the splits."""
        return to_user(self._summary(list(self._metrics)), self._pandas)

    def plot(
        self, kind: PlotKind = "dot", *, metric: str | None = None, ax: Axes | None = None
    ) -> Axes | Array:
        """A `"dot"`, `"box"`, `"density"`, `"scatter"`, `"paired"` or `"differences"` plot."""
        name, everyone = self._name(metric), self._entrants
        require_choice("plot", kind, PlotKind)
        if kind == "dot":
            everyone = sorted(everyone, key=lambda e: -self._metrics[name].sign * e.value(name))
            values = np.array([entrant.value(name) for entrant in everyone])
            errors = np.array(
                [e.results.standard_error(e.candidate, metric=e.place(name)) for e in everyone]
            )
            half = critical(self.level) * errors
            label = f"{name}, ± {critical(self.level):.0f} standard errors"
            return tuning.intervals(
                [e.name for e in everyone], values, values - half, values + half, label, ax
            )
        if kind in ("differences", "scatter") and len(everyone) < 2:
            raise FoldwiseError(f'The "{kind}" plot needs two models or more. Use "dot" or "box".')
        if kind == "differences":
            pairs = self._pairs(name)
            return tuning.intervals(
                [f"{pair.a} - {pair.b}" for pair in pairs],
                [pair.difference for pair in pairs],
                [pair.low for pair in pairs],
                [pair.high for pair in pairs],
                f"difference in {name}",
                ax,
                0,
            )
        if not all(entrant.has_spread(name) for entrant in everyone):
            raise FoldwiseError(
                f'The "{kind}" plot needs a score for each of several splits. Use "dot".'
            )
        scores = {entrant.name: entrant.scores(name) for entrant in everyone}
        if kind == "scatter":
            return comparisons.scatter_matrix(scores, name, ax)
        draw = {
            "box": comparisons.box,
            "density": comparisons.density,
            "paired": comparisons.paired,
        }
        return draw[kind](scores, name, ax)

    def blocks(self) -> list[Block]:
        name, summary = self._name(None), Grid(self._summary(list(self._metrics)))
        if len(self._entrants) < 2:
            return [f"There is one model, {self.best}, and so nothing to compare.", summary]
        pairs = self._columns(self._first)
        adjustment = (
            "" if self.adjust == "none" else f", with {self.adjust.capitalize()}-adjusted p-values"
        )
        return [
            self.verdict,
            summary,
            f"Differences in {name}, by {TESTS[self.test]}{adjustment}:",
            Grid({key: values for key, values in pairs.items() if key not in ("t", "df")}),
        ]

    def _name(self, metric: str | None) -> str:
        if metric is not None and metric not in self._metrics:
            raise unknown("metric in this comparison", metric, self._metrics)
        return metric or next(iter(self._metrics))

    def _pairs(self, metric: str) -> list[Pair]:
        pairs = list(combinations(self._entrants, 2))
        if self.test == "corrected":
            gaps = [tuned_difference(a, b, metric) for a, b in pairs]
        else:
            gaps = [difference(a, b, metric, self.test) for a, b in pairs]
        p_values = adjusted(np.array([gap.p for gap in gaps]), self.adjust).tolist()
        level = 1 - (1 - self.level) / (max(len(pairs), 1) if self.adjust == "bonferroni" else 1)
        return [
            Pair(a.name, b.name, gap.value, *gap.interval(level), p, gap.statistic, gap.freedom)
            for (a, b), gap, p in zip(pairs, gaps, p_values, strict=True)
        ]

    def _columns(self, pairs: list[Pair]) -> Columns:
        columns = {name: [getattr(pair, name) for pair in pairs] for name in Pair._fields}
        if (margin := self.margin) is not None:
            columns["equivalent"] = [-margin < pair.low and pair.high < margin for pair in pairs]
        return columns

    def _summary(self, metrics: list[str]) -> Columns:
        rows = [
            {
                "model": e.name,
                "metric": metric,
                **quartiles(
                    e.scores(metric) if e.has_spread(metric) else np.array([e.value(metric)])
                ),
            }
            for metric in metrics
            for e in self._entrants
        ]
        return {key: [row[key] for row in rows] for key in rows[0]}
