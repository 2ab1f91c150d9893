"""One evaluation, taken apart by the values of a column."""

import math
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
lazy from matplotlib.axes import Axes

from foldwise.arrays import Array
from foldwise.data.frames import Frame, to_user
from foldwise.data.text import tidy
from foldwise.display.document import Block, Bullets, Columns, Grid, Result, Values, number
from foldwise.errors import FoldwiseError, listing, unknown
from foldwise.evaluation.evaluation import Evaluation
from foldwise.inference.intervals import Estimate, critical
from foldwise.metrics.custom import MetricLike
from foldwise.metrics.metric import Metric
lazy from foldwise.display.plots import decisions

MOST_SUBGROUPS = 200
_BLANK = "(blank)"
# Numbers and dates with more values than this are cut into so many bands of equal size.
_MOST_NUMBERS, _BANDS = 12, 5
_ROWS_FOR_AN_INTERVAL, _ROWS_TO_JUDGE = 5, 30
_METRICS_PRINTED = 3


class Partition(NamedTuple):
    """For each subgroup, by its name, the places of its rows. Blank is named None."""

    column: str
    places: dict[str | None, Array]

    @classmethod
    def of(cls, values: pl.Series, categorical: bool = False) -> Partition:
        """With `categorical`, even numbers are names, and are never cut into bands."""
        is_amount = values.dtype.is_numeric() or values.dtype.is_temporal()
        if not is_amount and values.dtype != pl.Boolean:
            values = tidy(values.cast(pl.String))
        rows = pl.DataFrame({"value": values}).with_row_index("place")
        key, distinct = pl.col("value"), values.drop_nulls().n_unique()
        if is_amount and not categorical and distinct > _MOST_NUMBERS:
            key = (key.rank("min") - 1).cast(pl.Int64) * _BANDS // values.count()
        elif distinct > MOST_SUBGROUPS:
            raise FoldwiseError(
                f'"{values.name}" has {distinct:,} values, and the most subgroups is '
                f"{MOST_SUBGROUPS}. Merge some, or choose another column."
            )
        parts = rows.group_by(key.alias("key")).agg(
            "place", low=pl.col("value").min(), high=pl.col("value").max()
        )
        parts = parts.sort("key", nulls_last=True)
        names = _names(parts["low", "high"].rows())
        places = [own.to_numpy().astype(np.intp) for own in parts["place"]]
        return cls(values.name, dict(zip(names, places, strict=True)))


def _names(ends: list[tuple[object, ...]]) -> list[str | None]:
    """From each one's least and greatest value. Bands get the fewest digits that part them."""
    values = {value for pair in ends for value in pair}
    digits = next(
        (d for d in range(3, 17) if len({_name(v, d) for v in values}) == len(values)), 17
    )

    def named(low: object, high: object) -> str:
        return _name(low) if low == high else f"{_name(low, digits)} to {_name(high, digits)}"

    return [None if low is None else named(low, high) for low, high in ends]


def _name(value: object, digits: int | None = None) -> str:
    if isinstance(value, float):
        return str(value).removesuffix(".0") if digits is None else number(value, digits)
    return value if isinstance(value, str) else str(value).removesuffix(" 00:00:00")


class Subgroups(Result):
    """Index it by a subgroup, or by None for the blanks, to get that subgroup's `Evaluation`.

    Attributes:
        whole: The evaluation of all the rows.
        by: The name of the column.
        counts: Each subgroup's number of rows.
    """

    def __init__(self, whole: Evaluation, partition: Partition) -> None:
        self.whole, self.by, self._places = whole, partition.column, partition.places
        self.counts = {name: len(places) for name, places in self._places.items()}
        self._estimates: dict[Metric, list[Estimate]] = {}

    def __getitem__(self, subgroup: object) -> Evaluation:
        name = None if subgroup is None else _name(subgroup)
        if name not in self._places:
            raise unknown("subgroup", subgroup, self._places)
        return self.whole.part(self._places[name])

    def table(self) -> Frame:
        """A row for each subgroup: its count, and each metric with its `_low` and `_high`.

        `observed` and `predicted` are the mean target and prediction; with two classes, the shares
        of the rows that are positive and that are called so.
        """
        return to_user(self.columns(), self.whole.scored.pandas)

    def columns(self) -> Columns:
        columns = self._sizes() | self._means()
        for metric, estimates in self._estimated(self.whole.metrics).items():
            for suffix, part in (("", "value"), ("_low", "low"), ("_high", "high")):
                columns[metric.name + suffix] = [getattr(one, part) for one in estimates]
        return columns

    def plot(self, metric: MetricLike | None = None, *, ax: Axes | None = None) -> Axes:
        """Each subgroup's score and interval, beside the score of all the rows.

        Args:
            metric: By default, the first.
            ax: The matplotlib axes to draw on. By default, new ones.
        """
        chosen = self.whole.metrics[0] if metric is None else self.whole.metric(metric)
        names = [f"{name or _BLANK} ({count:,})" for name, count in self.counts.items()]
        estimates = dict(zip(names, self._estimated([chosen])[chosen], strict=True))
        return decisions.subgroups(estimates, self.whole.scored.value(chosen), chosen.name, ax)

    @cached_property
    def verdict(self) -> str:
        """Whether any subgroup scores worse than the rest, by more than chance among so many."""
        metric = self.whole.metrics[0]
        judged = {
            name: estimate
            for name, estimate in zip(self.counts, self._estimated([metric])[metric], strict=True)
            if self.counts[name] >= _ROWS_TO_JUDGE and math.isfinite(estimate.low)
        }
        if not judged or len(self.counts) < 2:
            return f"There are too few rows or subgroups to tell whether {metric.name} differs."
        overall, level = self.whole.scored.value(metric), self.whole.scored.level

        def reach(estimate: Estimate, direction: int) -> float:
            """The standard error that the interval shows on one side."""
            end = estimate.high if direction > 0 else estimate.low
            return max(abs(end - estimate.value) / critical(level), 1e-300)

        sign = metric.sign
        name = max(
            judged, key=lambda n: sign * (overall - judged[n].value) / reach(judged[n], sign)
        )
        others = np.delete(np.arange(len(self.whole.scored)), self._places[name])
        own, rest = judged[name], self.whole.part(others)[metric]
        error = math.hypot(reach(own, sign), reach(rest, -sign))
        if not sign * (rest.value - own.value) > error * critical(1 - (1 - level) / len(judged)):
            return f"No subgroup's {metric.name} is worse than the rest's by more than chance."
        which = "is blank" if name is None else f'is "{name}"'
        return (
            f'Where "{self.by}" {which}, {metric.name} is {own}, against {number(rest.value)} '
            "elsewhere. That is more than chance."
        )

    def blocks(self) -> list[Block]:
        whole, scored = self.whole, self.whole.scored
        title = (
            f"{whole.kind.capitalize()} score of {whole.name}, on {len(scored):,} rows, by "
            f'"{self.by}", with {scored.level:.0%} intervals.'
        )
        notes = list(whole.notes)
        if small := [name or _BLANK for name, n in self.counts.items() if n < _ROWS_TO_JUDGE]:
            notes.append(f"With under {_ROWS_TO_JUDGE} rows, too few to judge: {listing(small)}.")
        columns = self._sizes() | {"subgroup": [name or _BLANK for name in self.counts]}
        for metric, estimates in self._estimated(self._printed).items():
            columns[metric.name] = [_with_interval(one) for one in estimates]
        return [title, Bullets(notes), Grid(columns | self._means()), self.verdict]

    @property
    def _printed(self) -> list[Metric]:
        """Of two classes, who is missed and who is wrongly flagged matter more than accuracy."""
        first, *others = self.whole.metrics
        rates = [metric for metric in others if metric.name in ("sensitivity", "specificity")]
        more = rates if self.whole.scored.truth.classes == 2 and rates else others[:1]
        return [first, *more][:_METRICS_PRINTED]

    def _sizes(self) -> dict[str, Values]:
        return {"subgroup": list(self.counts), "rows": list(self.counts.values())}

    def _means(self) -> dict[str, Values]:
        scored, truth = self.whole.scored, self.whole.scored.truth
        if truth.classes > 2 or (truth.classes and not scored.named):
            return {}
        both = {"observed": truth.y, "predicted": scored.predictions.response[0]}
        if truth.classes:
            both = {name: values == truth.positive for name, values in both.items()}
        return {
            name: [
                float(np.average(values[own], weights=truth.rows(own).weights))
                for own in self._places.values()
            ]
            for name, values in both.items()
        }

    def _estimated(self, metrics: list[Metric]) -> dict[Metric, list[Estimate]]:
        """A subgroup's bootstrap draws are large, so they serve every metric and are let go."""
        if missing := [metric for metric in metrics if metric not in self._estimates]:
            each = [_estimates(self[name], missing) for name in self.counts]
            self._estimates |= {m: [own[j] for own in each] for j, m in enumerate(missing)}
        return {metric: self._estimates[metric] for metric in metrics}


def _estimates(part: Evaluation, metrics: list[Metric]) -> list[Estimate]:
    estimates = [part[metric] for metric in metrics]
    if len(part.scored) >= _ROWS_FOR_AN_INTERVAL:
        return estimates
    return [replace(estimate, low=math.nan, high=math.nan) for estimate in estimates]


def _with_interval(estimate: Estimate) -> str:
    if math.isnan(estimate.low):
        return number(estimate.value, 3)
    return f"{number(estimate.value, 3)} ({number(estimate.low, 3)} to {number(estimate.high, 3)})"
