"""`Comparison`: the best of each model, side by side, with tests that can be trusted."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np

from foldwise.arrays import Array
from foldwise.data.frames import to_user
from foldwise.display.document import Block, Grid, Result
from foldwise.errors import FoldwiseError, listing, unknown
from foldwise.inference.intervals import checked_level, critical
from foldwise.inference.paired import TESTS, Difference, adjusted, paired_difference, quartiles
from foldwise.metrics.sums import deviation
from foldwise.results.candidate import Candidate
from foldwise.results.results import Results
from foldwise.search.rules import best
from foldwise.study.correction import Correction

_PLOTS = ("dot", "box", "density", "scatter", "paired", "differences")
# Leave-one-out's training sets overlap as 10 folds' do, and more, so its errors grow as theirs do.
_OVERLAP = math.sqrt(1 + 10 / 9)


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


def difference(a: Entrant, b: Entrant, metric: str, test: str) -> Difference:
    """`a` less `b`, with its standard error."""
    resamples, value = a.results.resamples, a.value(metric) - b.value(metric)
    if a.has_spread(metric) and b.has_spread(metric):
        gaps = a.scores(metric) - b.scores(metric)
        return replace(
            paired_difference(gaps, test, resamples.independent, resamples.held_out_ratio),
            value=value,
        )
    if test != "corrected":
        raise FoldwiseError(
            f'The {test} test needs a score for each of several splits. Use test="corrected".'
        )
    # Two studies may differ in whether they pooled the metric. Then it is pooled for both.
    pooled = [e.results.is_pooled(e.place(metric)) for e in (a, b)]
    if pooled[0] != pooled[1]:
        ours, theirs = (e.results.pooled_value(e.candidate, e.place(metric)) for e in (a, b))
        value = ours - theirs
    first, second = (
        e.results.redrawn([e.candidate], e.place(metric), a.correction.draws, any(pooled))[0]
        for e in (a, b)
    )
    overlaps = len(resamples) > 1 or len(resamples.scored_rows) == resamples.rows
    error = float(deviation(first - second)) * (_OVERLAP if overlaps else 1.0)
    return Difference(value, error, a.correction.units - 1)


class Comparison(Result):
    """Models compared on the same splits.

    Its methods take a metric's name; by default, the first.
    """

    def __init__(
        self,
        corrections: Sequence[Correction],
        test: str,
        adjust: str,
        margin: float | None,
        level: float,
        pandas: bool,
    ) -> None:
        self._entrants, self._pandas = entrants(corrections), pandas
        self.test, self.adjust, self.margin, self.level = test, adjust, margin, checked_level(level)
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
        """The model with the best score."""
        metric = self._metrics[self._name(None)]
        return max(
            self._entrants, key=lambda entrant: metric.sign * entrant.value(metric.name)
        ).name

    @property
    def tied(self) -> list[str]:
        """The best model, and those that cannot be told from it."""
        top = self.best
        pairs = zip(self._first["a"], self._first["b"], self._first["p"], strict=True)
        return [
            top,
            *(
                b if a == top else a
                for a, b, p in pairs
                if top in (a, b) and not p < 1 - self.level
            ),
        ]

    @property
    def verdict(self) -> str:
        """The best model and its ties, in words."""
        top, *tied = self.tied
        rest = (
            f"It cannot be told from {listing(tied)}."
            if tied
            else "It is clearly ahead of the rest."
        )
        return f'"{top}" has the best {self._name(None)}. {rest}'

    def table(self, metric: str | None = None) -> Any:
        """A row for each pair of models: `a` less `b`, its interval and its adjusted p-value."""
        return to_user(
            self._first if metric is None else self._pairs(self._name(metric)), self._pandas
        )

    def summary(self) -> Any:
        """For each metric and model, the spread of its scores over the splits."""
        return to_user(self._summary(list(self._metrics)), self._pandas)

    def plot(self, kind: str = "dot", *, metric: str | None = None, ax: Any = None) -> Any:
        """A `"dot"`, `"box"`, `"density"`, `"scatter"`, `"paired"` or `"differences"` plot."""
        from foldwise.display.plots import comparisons, tuning

        name, everyone = self._name(metric), self._entrants
        if kind not in _PLOTS:
            raise unknown("plot", kind, _PLOTS)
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
            names = [f"{a} - {b}" for a, b in zip(pairs["a"], pairs["b"], strict=True)]
            return tuning.intervals(
                names,
                pairs["difference"],
                pairs["low"],
                pairs["high"],
                f"difference in {name}",
                ax,
                0,
            )
        if not all(entrant.has_spread(name) for entrant in everyone):
            raise FoldwiseError(
                f'The "{kind}" plot needs a score for each of several splits. Use "dot".'
            )
        draw = comparisons.scatter_matrix if kind == "scatter" else getattr(comparisons, kind)
        return draw({entrant.name: entrant.scores(name) for entrant in everyone}, name, ax)

    def blocks(self) -> list[Block]:
        name, summary = self._name(None), Grid(self._summary(list(self._metrics)))
        if len(self._entrants) < 2:
            return [f"There is one model, {self.best}, and so nothing to compare.", summary]
        adjustment = (
            "" if self.adjust == "none" else f", with {self.adjust.capitalize()}-adjusted p-values"
        )
        return [
            self.verdict,
            summary,
            f"Differences in {name}, by {TESTS[self.test]}{adjustment}:",
            Grid({key: values for key, values in self._first.items() if key not in ("t", "df")}),
        ]

    def _name(self, metric: str | None) -> str:
        if metric is not None and metric not in self._metrics:
            raise unknown("metric in this comparison", metric, self._metrics)
        return metric or next(iter(self._metrics))

    def _pairs(self, metric: str) -> dict[str, list[Any]]:
        pairs = list(combinations(self._entrants, 2))
        luck = {
            e.name: e.luck(metric) if self.test == "corrected" and pairs else 0.0
            for e in self._entrants
        }
        gaps = [
            replace(difference(a, b, metric, self.test), luck=luck[a.name] - luck[b.name])
            for a, b in pairs
        ]
        level = 1 - (1 - self.level) / (max(len(pairs), 1) if self.adjust == "bonferroni" else 1)
        ends = [gap.interval(level) for gap in gaps]
        columns: dict[str, list[Any]] = {
            "a": [a.name for a, _ in pairs],
            "b": [b.name for _, b in pairs],
            "difference": [gap.value for gap in gaps],
            "low": [low for low, _ in ends],
            "high": [high for _, high in ends],
            "p": adjusted(np.array([gap.p for gap in gaps]), self.adjust).tolist(),
            "t": [gap.statistic for gap in gaps],
            "df": [gap.freedom for gap in gaps],
        }
        if self.margin is not None:
            columns["equivalent"] = [
                -self.margin < low and high < self.margin for low, high in ends
            ]
        return columns

    def _summary(self, metrics: list[str]) -> dict[str, list[Any]]:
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
