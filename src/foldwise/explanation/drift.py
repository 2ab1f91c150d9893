"""`Drift`: how new rows differ from those that a model learned from."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
lazy from matplotlib.axes import Axes

from foldwise.arrays import Array
from foldwise.data.frames import Frame, to_user
from foldwise.data.schema import Schema
from foldwise.data.table import Column
from foldwise.display.document import Block, Bullets, Grid, Result, Values, number
from foldwise.errors import whole_number
from foldwise.explanation.shifts import (
    LEVEL_OF_COLUMNS,
    LEVEL_OF_PREDICTIONS,
    Expected,
    NewRows,
    Scale,
    Shift,
    find_shifts,
    p_value_of_mean,
)
from foldwise.explanation.subject import Subject, output_names, shown
from foldwise.explanation.summary import (
    Histogram,
    Summary,
    histograms,
    is_free_text,
    made_up_rows,
)
lazy from foldwise.display.plots import explanations

_MOST_SHOWN = 20
_MOST_PREDICTED = 5000
_MOST_WEIGHED, _ROWS_TO_WEIGH = 100, 64


class ColumnDrift(NamedTuple):
    """A row of `Drift.table()`."""

    feature: str
    shifted: bool
    size: float
    importance: float | None
    p_value: float
    change: str


class PredictionDrift(NamedTuple):
    """The mean prediction; of many classes, that of the one that moved most.

    `before` and `p_value` are None for a model that has no held-out predictions.
    """

    meaning: str
    shifted: bool
    before: float | None
    after: float
    p_value: float | None


@dataclass(frozen=True, repr=False, eq=False)
class Drift(Result):
    """New rows against a model's training rows.

    Attributes:
        features: What was found of each column, the most important shift first.
        predictions: What was found of the mean prediction.
    """

    features: list[ColumnDrift]
    predictions: PredictionDrift
    rows: int
    pandas: bool

    @property
    def shifted(self) -> list[str]:
        """The columns that have shifted, the most important first."""
        return [found.feature for found in self.features if found.shifted]

    @property
    def drifted(self) -> bool:
        """Whether a column or the mean prediction has shifted."""
        return bool(self.shifted) or self.predictions.shifted

    def table(self) -> Frame:
        """`feature`, `shifted`, `size`, `importance`, `p_value`, and the `change` in words.

        `size` is the most that the share of rows in a range, a level or the blanks has moved.
        `importance` is `size` times how far predictions move when the column gets training values.
        """
        return to_user(self.columns(), self.pandas)

    def columns(self) -> dict[str, Values]:
        return {
            name: [getattr(found, name) for found in self.features] for name in ColumnDrift._fields
        }

    def plot(self, *, top: int = _MOST_SHOWN, ax: Axes | None = None) -> Axes:
        """The size of the first `top` columns' shifts, on `ax` if it is given."""
        first = self.features[: whole_number("top", top, 1, 1000)]
        return explanations.shifts(
            names=[found.feature for found in first],
            sizes=np.array([found.size for found in first]),
            shifted=np.array([found.shifted for found in first]),
            ax=ax,
        )

    def blocks(self) -> list[Block]:
        count, rows = len(self.shifted), f"{self.rows:,} row{'s' * (self.rows != 1)}"
        if not count:
            verdict = f"In {rows}, no column differs from training by more than chance would."
            return [verdict, self._of_predictions()]
        first = self.features[: min(count, _MOST_SHOWN)]
        rest = [f"{count - len(first):,} more are in table()."] if count > len(first) else []
        sizes: dict[str, Values] = {
            "feature": [found.feature for found in first],
            "size": [found.size for found in first],
            "importance": [found.importance for found in first],
        }
        return [
            f"In {rows}, {count:,} of {len(self.features):,} columns "
            f"{'has' if count == 1 else 'have'} shifted since training:",
            Bullets([*(f'"{found.feature}": {found.change}.' for found in first), *rest]),
            Grid(sizes),
            "The size is the share of rows that has moved. The importance is that times how much "
            "the predictions lean on the column.",
            self._of_predictions(),
        ]

    def _of_predictions(self) -> str:
        found = self.predictions
        start = f"The mean of {found.meaning} is {number(found.after)}"
        if found.before is None:
            return (
                f"{start}. To test it, a model needs held-out predictions: get one from fw.tune "
                "and study.fit()."
            )
        verdict = "it has shifted" if found.shifted else "that is no clear shift"
        return f"{start}, against {number(found.before)} in training: {verdict}."


def find_drift(
    subject: Subject,
    schema: Schema,
    summary: Summary,
    expected: Expected | None,
    values: Array,
    new: NewRows,
) -> Drift:
    """Test every column and the predictions of these coded rows."""
    columns, rng = schema.features, np.random.default_rng(0)
    known, scales = histograms(summary, columns), [_scale(c, schema) for c in columns]
    shifts = find_shifts(summary, known, scales, values, new)
    shifted = np.array([shift.evidence.p_value < LEVEL_OF_COLUMNS for shift in shifts])
    sizes = np.array([shift.size for shift in shifts])

    drawn = rng.permutation(len(values))[:_MOST_PREDICTED]
    few = values[drawn]
    weighed = np.lexsort((-sizes, ~shifted))[: min(shifted.sum(), _MOST_WEIGHED)]
    importance = np.full(len(columns), np.nan)
    importance[weighed] = sizes[weighed] * _reliance(subject, summary, schema, few, weighed)
    # Later dates alone are no shift, though a model with a trend answers them differently.
    for j in np.flatnonzero(np.equal(scales, "date")):
        dated = np.flatnonzero(~np.isnan(few[:, j]))
        few[dated, j] = known[j].quantiles(rng.permutation(len(dated)) / max(len(dated), 1))

    found = [
        ColumnDrift(
            feature=columns[j].name,
            shifted=bool(shifted[j]),
            size=float(sizes[j]),
            importance=None if np.isnan(importance[j]) else float(importance[j]),
            p_value=shifts[j].evidence.p_value,
            change=_in_words(shifts[j], known[j], columns[j], values[:, j]) if shifted[j] else "",
        )
        for j in np.lexsort((-sizes, -importance, ~shifted)).tolist()
    ]
    weights = None if new.weights is None else new.weights[drawn]
    overlap = new.overlap(summary["units"])
    predictions = _of_predictions(subject, schema, expected, few, weights, overlap)
    return Drift(found, predictions, len(values), schema.pandas)


def _scale(column: Column, schema: Schema) -> Scale:
    if is_free_text(column):
        return "text"
    if column.kind == "category":
        return "text" if column.name == schema.time else "category"
    return "date" if column.kind == "date" or column.name == schema.time else "number"


def _reliance(
    subject: Subject, summary: Summary, schema: Schema, rows: Array, columns: Array
) -> list[float]:
    """For each of these columns, how far predictions move when it gets training values."""
    if not len(columns):
        return []
    rows = np.resize(rows, (_ROWS_TO_WEIGH, rows.shape[1]))
    usual, before = made_up_rows(summary, schema.features, _ROWS_TO_WEIGH), subject.respond(rows)
    changed = (np.where(np.arange(rows.shape[1]) == j, usual, rows) for j in columns)
    return [abs(subject.respond(own) - before).max(1).mean() for own in changed]


def _of_predictions(
    subject: Subject,
    schema: Schema,
    expected: Expected | None,
    rows: Array,
    weights: Array | None,
    overlap: float,
) -> PredictionDrift:
    predictions, names = subject.predictions(rows), output_names(schema.target)
    if expected is not None and expected["of_labels"]:
        predictions = predictions._replace(probability=None)
    outputs = subject.outputs(predictions)
    means = np.average(outputs, 0, weights)
    if expected is None:
        place = int(means.argmax())
        return PredictionDrift(names[place], False, None, float(means[place]), None)
    place = int(abs(means - expected["mean"]).argmax())
    p_value = p_value_of_mean(expected, outputs, overlap)
    return PredictionDrift(
        meaning=names[place],
        shifted=p_value < LEVEL_OF_PREDICTIONS,
        before=float(expected["mean"][place]),
        after=float(means[place]),
        p_value=p_value,
    )


def _in_words(shift: Shift, histogram: Histogram, column: Column, values: Array) -> str:
    def text(value: float) -> str:
        return shown(np.array([value]), column)[0]

    change, cells = shift.evidence.change, shift.evidence.cells
    before, after = (_percent(shares[cells].sum()) for shares in (shift.before, shift.after))
    present = values[~np.isnan(values)]
    if change == "blank":
        return f"{after} of rows are blank, against {before} in training"
    if change == "new":
        return f"{after} of rows have a level that is new, or was very rare in training"
    if len(present) > 1 and present.min() == present.max() and shift.size > 0.1:
        return f"it is now always {text(present[0])}"
    if change in ("location", "spread"):
        places = np.array([0.25, 0.5, 0.75])
        weights = None if shift.weights is None else shift.weights[~np.isnan(values)]
        now = np.quantile(present, places, weights=weights, method="inverted_cdf")
        low, middle, high = map(text, now)
        was_low, was_middle, was_high = map(text, histogram.quantiles(places))
        if change == "location" and middle != was_middle:
            return f"its median is {middle}, against about {was_middle} in training"
        if (low, high) != (was_low, was_high):
            return (
                f"its middle half runs from {low} to {high}, against about {was_low} to "
                f"{was_high} in training"
            )
    if histogram.edges is None:
        level = np.arange(len(shift.before))[cells][0]
        return f'{after} of rows are "{text(level)}", against {before} in training'
    # The cells are the gaps between the edges and the edges themselves, in turn.
    if change == "tail" and isinstance(cells, slice):
        last = cells.stop - 1
    else:
        last = int(abs((shift.after - shift.before)[:-2].cumsum()).argmax())
    edge, is_low = text(histogram.edges[last // 2]), shift.before[: last + 1].sum() < 0.5
    if is_low:
        side, where = slice(0, last + 1), f"at most {edge}" if last % 2 else f"below {edge}"
    else:
        side, where = slice(last + 1, -1), f"above {edge}" if last % 2 else f"at least {edge}"
    before, after = (_percent(shares[side].sum()) for shares in (shift.before, shift.after))
    return f"{after} of rows are {where}, against {before} in training"


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.1 or not share else f"{100 * share:.2g}%"
