"""Several models on one test set, with paired tests."""

import math
from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from foldwise.data.frames import to_user
from foldwise.display.document import Block, Bullets, Grid, Result
from foldwise.errors import FoldwiseError, unknown
from foldwise.evaluation.evaluation import Evaluation, plot_numbers
from foldwise.evaluation.roc import plot_curves
from foldwise.inference.intervals import Estimate, critical, two_sided, undefined
from foldwise.inference.paired import adjusted
from foldwise.metrics.custom import as_metric
from foldwise.metrics.metric import METRICS, Metric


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
        if not all(np.array_equal(np.asarray(own), np.asarray(weights[0])) for own in weights):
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

    def table(self) -> Any:
        """A row for each model and metric."""
        rows = [
            (name, m.name, one[m]) for name, one in self.evaluations.items() for m in self.metrics
        ]
        columns = {"model": [row[0] for row in rows], "metric": [row[1] for row in rows]}
        columns |= {
            field: [getattr(row[2], field) for row in rows] for field in ("value", "low", "high")
        }
        return to_user(columns, self._first.scored.pandas)

    def compare(self, metric: Any = None) -> Any:
        """A row for each pair: `a` less `b`, its interval, and a Holm-adjusted p-value.

        The AUC of two classes gets DeLong's paired test, and the rest a paired bootstrap.
        """
        return to_user(
            self._pairs(self.metrics[0] if metric is None else as_metric(metric)),
            self._first.scored.pandas,
        )

    def plot(self, kind: str | None = None, *, ax: Any = None) -> Any:
        """The models' curves or fits, overlaid. The kinds are those of `Evaluation.plot`."""
        classes = self._first.scored.truth.classes
        if classes > 2:
            raise FoldwiseError(
                "Curves overlay for two classes only. Plot each model's own evaluation."
            )
        if classes:
            return plot_curves(
                {name: one.roc for name, one in self.evaluations.items()},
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

    def _pairs(self, metric: Metric) -> dict[str, Any]:
        pairs = list(combinations(self.evaluations, 2))
        tests = [_paired(self[a], self[b], metric) for a, b in pairs]
        columns: dict[str, Any] = {"a": [a for a, _ in pairs], "b": [b for _, b in pairs]}
        for name, field in (("difference", "value"), ("low", "low"), ("high", "high")):
            columns[name] = [getattr(gap, field) for gap, _ in tests]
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
        test = a.roc.test(b.roc, paired=True)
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
