"""How large a row's error is likely to be, from its prediction and from a few of its columns.

The spread is a product of factors, each a smooth of the held-out errors' sizes along one column.
A factor is judged, and each error is scaled, by a smooth that left out that error's own row, group
or block of time. So the scaled errors are as those of new rows will be.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from foldwise.arrays import Array
from foldwise.data.sample import Sample
from foldwise.data.table import Column, Table
from foldwise.io.bounds import require
from foldwise.io.saved import Saved, attributes

_PREDICTION = -1  # in place of a column's position
_NUMBER = Column("")
_POWERS = (0.0, 0.25, 0.5, 0.75, 1.0)
_ROWS_FOR_A_KNOT, _MOST_KNOTS, _MOST_LEVELS = 150, 8, 16
_COLUMNS_TRIED = 6
_BAND_EDGES = (0.1, 0.35, 0.65, 0.9)
_SCREENED_CELLS, _LEAST_SCREENED = 200_000, 100
# Each knot is drawn towards a factor of 1 by this many typical rows.
_PRIOR_ROWS = 15
# The log likelihood that a factor must gain to be used.
_PRICE = 2.0
# Sizes are held within this range about their mean, so that a few rows cannot settle a factor.
_LEAST_SIZE, _MOST_SIZE = 0.02, 6.0


class Factor(NamedTuple):
    """`effects` are at a number's knots or a category's levels; at any other; at a blank."""

    column: int
    knots: Array
    levels: tuple[str, ...]
    effects: Array

    def at(self, values: Array, meaning: Column) -> Array:
        if meaning.kind != "category":
            known = np.interp(values, self.knots, self.effects[:-2])
            return np.where(np.isnan(values), self.effects[-1], known)
        places = {level: place for place, level in enumerate(self.levels)}
        by_code = [*(places.get(level, -2) for level in meaning.levels), -2, -1]
        return self.effects[by_code][meaning.places(values)]


@dataclass(frozen=True)
class Spread:
    """`unit * (1 + prediction / base) ** power`, times each of the factors."""

    unit: float
    base: float
    power: float
    factors: list[Factor]

    def of(self, x: Table, predicted: Array) -> Array:
        spread = self.unit * _growth(predicted, self.base, self.power)
        for factor in self.factors:
            if factor.column == _PREDICTION:
                spread *= factor.at(predicted, _NUMBER)
            else:
                spread *= factor.at(x.column(factor.column), x.columns[factor.column])
        return spread

    def to_saved(self) -> Saved:
        return attributes(self) | {"factors": [factor._asdict() for factor in self.factors]}

    @classmethod
    def from_saved(cls, saved: Saved) -> Self:
        factors = [Factor(**factor) for factor in saved["factors"]]
        for factor in factors:
            places = len(factor.knots) + len(factor.levels) + 2
            require(len(factor.effects) == places and factor.effects.min() > 0, "a spread's factor")
        require(saved["unit"] > 0 and saved["base"] > 0, "the spread")
        return cls(saved["unit"], saved["base"], saved["power"], factors)


def learn_spread(rows: Sample, predicted: Array, units: Array) -> tuple[Spread, Array]:
    """The spread, and each row's error in units of it. `units` count from 0, with no gap."""
    errors, weights = rows.y - predicted, rows.row_weights
    unit = float(np.average(np.abs(errors), weights=weights))
    if not unit:
        return Spread(unit=1.0, base=1.0, power=0.0, factors=[]), errors
    base, power = _choose_growth(rows, predicted, np.abs(errors) / unit)
    smoother = _Smoother(errors / unit / _growth(predicted, base, power), weights, units)
    factors = [smoother.smooth(_PREDICTION, predicted)]
    for j in _promising_columns(rows.x, smoother.sizes(), weights):
        factors.append(smoother.smooth(j, rows.x.column(j), rows.x.columns[j]))
    if rows.time is not None and (trend := smoother.smooth(_PREDICTION, rows.time)):
        # New rows come after all of these. Errors that were growing are taken one step further.
        latest = trend.effects[: len(trend.knots)][-2:]
        unit *= float(latest[-1] * max(latest[-1] / latest[0], 1))
    kept = [factor for factor in factors if factor is not None]
    return Spread(unit=unit, base=base, power=power, factors=kept), smoother.scaled


def _growth(predicted: Array, base: float, power: float) -> Array:
    return (1 + np.maximum(predicted, 0) / base) ** power


def _choose_growth(rows: Sample, predicted: Array, sizes: Array) -> tuple[float, float]:
    """The errors of an amount grow with it, and go on growing past the amounts seen so far."""
    weights = rows.row_weights
    if rows.y.min() < 0 or not rows.y.any():
        return 1.0, 0.0
    base = float(np.average(rows.y, weights=weights)) / 20
    logs = np.log(_growth(predicted, base, 1))
    losses = [
        np.log(weights @ (sizes * np.exp(-power * logs))) * len(sizes) + power * (weights @ logs)
        for power in _POWERS
    ]
    losses[0] -= _PRICE
    return base, _POWERS[np.argmin(losses)]


class _Smoother:
    """Takes one factor after another out of the errors, which are then `scaled`."""

    def __init__(self, errors: Array, weights: Array, units: Array) -> None:
        self.scaled, self._weights, self._units = errors, weights, units
        # Uneven weights make the rows worth fewer.
        self._worth = weights * weights.sum() / (weights @ weights)

    def sizes(self) -> Array:
        """The sizes of the errors that are left, with a mean of 1."""
        sizes = np.abs(self.scaled)
        sizes = np.clip(sizes / np.average(sizes, weights=self._weights), _LEAST_SIZE, _MOST_SIZE)
        return sizes / np.average(sizes, weights=self._weights)

    def smooth(self, column: int, values: Array, meaning: Column = _NUMBER) -> Factor | None:
        """The factor along these values, if it foretells the sizes of errors that it left out."""
        knots = np.empty(0) if meaning.kind == "category" else _knots(values)
        levels = _commonest(values, meaning)
        if not len(knots) + len(levels):
            return None
        sizes, worth, count = self.sizes(), self._worth, len(knots) + len(levels) + 2
        # A row is shared between the knots on either side of its value.
        position = Factor(column, knots, levels, np.arange(count, dtype=float)).at(values, meaning)
        places = np.array([np.floor(position), np.ceil(position)], np.intp)
        shares = np.array([1 - position % 1, position % 1])
        cells = self._units * count + places

        def sums(each: Array) -> tuple[Array, Array]:
            """At each knot; and at each row's two knots, without its own unit."""
            parts = (shares * each).ravel()
            whole = np.bincount(places.ravel(), parts, count) + _PRIOR_ROWS
            return whole, whole[places] - np.bincount(cells.ravel(), parts)[cells]

        (total, others_total), (weight, others_weight) = sums(worth * sizes), sums(worth)
        left_out = (shares * others_total / others_weight).sum(0)
        if worth @ (sizes - sizes / left_out - np.log(left_out)) < _PRICE:
            return None
        self.scaled = self.scaled / left_out
        return Factor(column, knots, levels, total / weight)


def _knots(values: Array) -> Array:
    known = np.sort(values[~np.isnan(values)])
    count = min(2 + len(known) // _ROWS_FOR_A_KNOT, _MOST_KNOTS)
    places = np.linspace(0.02, 0.98, count) * len(known)
    return np.unique(known[places.astype(np.intp)]) if len(known) else known


def _commonest(values: Array, meaning: Column) -> tuple[str, ...]:
    if not (levels := meaning.levels):
        return ()
    counts = np.bincount(meaning.places(values), minlength=len(levels))[: len(levels)]
    return tuple(levels[code] for code in np.argsort(-counts, kind="stable")[:_MOST_LEVELS])


def _promising_columns(x: Table, sizes: Array, weights: Array) -> list[int]:
    """Those along which the sizes differ most, by a quick analysis of variance on some rows."""
    most = max(_SCREENED_CELLS // len(x.columns), _LEAST_SCREENED)
    some = np.arange(0, len(x), -(-len(x) // most))
    usable = np.flatnonzero([column.spelling != "text" for column in x.columns])
    width, bands = len(usable), _bands(x.take(some).select(usable))
    cells = (bands * width + np.arange(width)).ravel()
    terms = (weights * (sizes - 1))[some]
    sums, counts = (
        np.bincount(cells, np.repeat(each, width), (_MOST_LEVELS + 1) * width)
        for each in (terms, weights[some] ** 2)
    )
    each_band = (sums**2 / np.maximum(counts, 1e-300)).reshape(_MOST_LEVELS + 1, width)
    noise = (terms @ terms) / (weights[some] @ weights[some])
    # The best of many columns looks good by luck, and leaving a row out does not undo that.
    beyond_luck = each_band.sum(0) - noise * ((each_band > 0).sum(0) + 2 * np.log(width + 1))
    order = np.argsort(-beyond_luck, kind="stable")[:_COLUMNS_TRIED]
    return usable[order[beyond_luck[order] > 0]].tolist()


def _bands(x: Table) -> Array:
    """Each value as one of a few bands: of a number's quantiles, of levels, or for a blank."""
    values = x.values
    marks = np.sort(values[:: 1 + len(x) // 100], axis=0)
    known = (~np.isnan(marks)).sum(0, keepdims=True)
    bands = np.zeros(values.shape, np.int8)
    for share in _BAND_EDGES:
        bands += values > np.take_along_axis(marks, (share * known).astype(np.intp), 0)
    bands[:, x.categorical] = np.nan_to_num(values[:, x.categorical]) % _MOST_LEVELS
    bands[np.isnan(values)] = _MOST_LEVELS
    return bands.astype(np.intp)
