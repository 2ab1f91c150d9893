"""How far the prediction moves as a column runs over its range (Cortez and Embrechts 2013)."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from foldwise.arrays import Array
from foldwise.components import Run
from foldwise.data.table import Column, Table
from foldwise.errors import FoldwiseError, choices_of, unknown, whole_number
from foldwise.metrics.predictions import Predictions, all_classes
from foldwise.metrics.sums import quantiles

type Predict = Callable[[Table, Run], Predictions]
MOST_BASE_ROWS = 1000
_MOST_POINTS, _MOST_CELLS = 1_000_000, 1 << 20
# Each takes curves with the column's values along axis 0.
MEASURES: dict[str, Callable[[Array], Array]] = {
    "deviation": lambda y: np.abs(y - np.median(y, 0)).mean(0),
    "variance": lambda y: y.var(0, ddof=1),
    "range": lambda y: np.ptp(y, axis=0),
    "gradient": lambda y: np.abs(np.diff(y, axis=0)).mean(0),
}
type SensitivityMeasure = Literal["deviation", "variance", "range", "gradient"]
type Design = Literal["single", "data", "global"]
type Spacing = Literal["even", "quantile"]
type Centre = Literal["mean", "median"]
_CHOICES = {
    "measure": MEASURES,
    "design": choices_of(Design),
    "spacing": choices_of(Spacing),
    "centre": choices_of(Centre),
}


class Curve(NamedTuple):
    """For each value: each class's mean probability; or the least, mean and greatest number."""

    column: Column
    values: Array
    responses: Array


@dataclass(frozen=True)
class Sensitivity:
    """The options are those of `fw.importance`."""

    measure: str = "deviation"
    design: Design = "single"
    levels: int = 7
    spacing: Spacing = "even"
    centre: Centre = "mean"

    def __post_init__(self) -> None:
        whole_number("levels", self.levels, 2, 1000)
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                raise unknown(f"sensitivity {name}", getattr(self, name), choices)

    def curves(
        self,
        predict: Predict,
        x: Table,
        weights: Array | None,
        varied: Sequence[int],
        classes: int,
        positive: int,
        run: Run,
    ) -> list[Curve]:
        values = x.values

        def respond(rows: Array) -> Array:
            predictions = predict(Table(rows, x.columns), run)
            if not classes:
                return predictions.response[0][:, None]
            if predictions.probability is None:
                return np.eye(classes)[predictions.response[0]]
            return all_classes(predictions.probability[0], positive)

        grids = [self._grid(values[:, j], x.columns[j], weights) for j in varied]
        base_weights = None
        if self.design == "data":
            chosen = np.random.default_rng(run.seed).permutation(len(values))[:MOST_BASE_ROWS]
            base, base_weights = values[chosen], None if weights is None else weights[chosen]
        else:
            columns = zip(values.T, x.categorical, strict=True)
            base = np.array([[self._typical(*column, weights) for column in columns]])
        each = (_over_grid if self.design == "global" else _along)(respond, base, varied, grids)
        summaries = (_summary(responses, classes, base_weights) for responses in each)
        return list(map(Curve, (x.columns[j] for j in varied), grids, summaries, strict=True))

    def size(self, curve: Curve, shares: Array | None, ordered: bool) -> float:
        """Classes count by their shares. A category has no order, so its responses are sorted."""
        if len(curve.values) < 2:
            return 0.0
        responses = curve.responses if ordered else np.sort(curve.responses, 0)
        return float(np.average(MEASURES[self.measure](responses), weights=shares))

    def _grid(self, values: Array, column: Column, weights: Array | None) -> Array:
        present, weights = _present(values, weights)
        if not len(present):
            return values[:1]
        if column.spelling:  # It has too many values to try them all.
            codes, counts = np.unique(present, return_counts=True)
            return np.sort(codes[np.argsort(-counts, kind="stable")[: self.levels]])
        if column.kind == "category":
            return np.unique(present)
        if self.spacing == "quantile":
            return np.unique(quantiles(present, np.linspace(0, 1, self.levels), weights))
        return np.unique(np.linspace(present.min(), present.max(), self.levels))

    def _typical(self, column: Array, categorical: bool, weights: Array | None) -> float:
        present, weights = _present(column, weights)
        if not len(present):
            return math.nan
        if categorical:
            return float(np.bincount(present.astype(np.intp), weights).argmax())
        if self.centre == "median":
            return float(quantiles(present, np.array([0.5]), weights)[0])
        return float(np.average(present, weights=weights))


def _present(column: Array, weights: Array | None) -> tuple[Array, Array | None]:
    known = ~np.isnan(column)
    return column[known], None if weights is None else weights[known]


def _along(
    respond: Callable[[Array], Array], base: Array, varied: Sequence[int], grids: list[Array]
) -> list[Array]:
    """For each column: its values by base rows by outputs."""
    sizes, parts = [len(grid) for grid in grids], []
    columns, values = np.repeat(varied, sizes), np.concatenate(grids)
    step = max(_MOST_CELLS // base.size, 1)
    for lot in (slice(start, start + step) for start in range(0, len(values), step)):
        rows = np.tile(base, (count := len(values[lot]), 1, 1))
        rows[np.arange(count), :, columns[lot]] = values[lot, None]
        parts.append(respond(rows.reshape(-1, base.shape[1])).reshape(count, len(base), -1))
    return np.split(np.concatenate(parts), np.cumsum(sizes)[:-1])


def _over_grid(
    respond: Callable[[Array], Array], base: Array, varied: Sequence[int], grids: list[Array]
) -> list[Array]:
    shape = [len(grid) for grid in grids]
    if (points := math.prod(shape)) > _MOST_POINTS:
        raise FoldwiseError(
            f"A global analysis of {len(shape)} columns is over the limit of {_MOST_POINTS:,} "
            'points. Name a few in columns=, or use fewer levels, or design="data".'
        )
    parts = []
    for lot in np.array_split(np.arange(points), 1 + points * base.size // _MOST_CELLS):
        rows = np.tile(base, (len(lot), 1))
        for j, grid, places in zip(varied, grids, np.unravel_index(lot, shape), strict=True):
            rows[:, j] = grid[places]
        parts.append(respond(rows))
    cube = np.concatenate(parts).reshape(*shape, -1)
    return [np.moveaxis(cube, i, 0).reshape(n, -1, cube.shape[-1]) for i, n in enumerate(shape)]


def _summary(responses: Array, classes: int, weights: Array | None) -> Array:
    means = np.average(responses, 1, weights)
    return means if classes else np.hstack([responses.min(1), means, responses.max(1)])
