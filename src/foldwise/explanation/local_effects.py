"""Accumulated local effects (Apley and Zhu 2020).

Each row is moved only across the step of the column that it is in, and the mean changes are added
up. So no prediction is asked for a mix of values that the rows never have.
"""

from typing import NamedTuple

import numpy as np

from foldwise.arrays import Array
from foldwise.data.table import Table
from foldwise.explanation.shapley import Respond

MOST_LEVELS = 30
_MOST_COLUMNS_FOR_ORDER = 200
_NEAR = 0.02  # as a share of the rows


class Curve(NamedTuple):
    """A column's effect at some of its values. Over the rows, it averages 0."""

    values: Array  # numbers in order, or levels; then NaN, if there are blanks
    effects: Array  # values by outputs
    shares: Array  # the weight of the rows at or around each value

    @property
    def sizes(self) -> Array:
        """For each output, the standard deviation of the effect over the rows."""
        return np.sqrt(self.shares @ self.effects**2)


def local_effects(
    respond: Respond, x: Table, weights: Array, column: int, steps: int, moved: int
) -> Curve:
    """One column's curve, in up to so many `steps`. Of rows in random order, some are `moved`."""
    rows = x.values
    own = rows[:, column]
    blank = np.isnan(own)
    if blank.all():
        return Curve(own[:1], np.zeros_like(respond(rows[:1])), np.ones(1))
    if x.categorical[column]:
        values = _levels_in_order(x, weights, column)
        kept = np.isin(own, values)
        places = (own[kept, None] == values).argmax(1).astype(float)
    else:
        kept = ~blank
        values = _knots(own[kept], weights[kept], steps)
        places = np.interp(own[kept], values, np.arange(len(values)))
    effects = _accumulated(respond, rows[kept], weights[kept], column, values, places, moved)
    # A row between two values counts towards each.
    nearness = np.maximum(1 - abs(places[:, None] - np.arange(len(values))), 0)
    shares = weights[kept] @ nearness
    if blank.any():
        # Blank has no neighbour, so its rows are tried at values from across the column.
        first = np.flatnonzero(blank)[:moved]
        spread = (np.arange(len(first)) + 0.5) / len(first) * shares.sum()
        tried = np.random.default_rng(0).permutation(np.searchsorted(shares.cumsum(), spread))
        changes = respond(rows[first]) - respond(_with(rows[first], column, values[tried]))
        effect = np.average(changes + effects[tried], 0, weights[first])
        values, effects = np.append(values, np.nan), np.vstack([effects, effect])
        shares = np.append(shares, weights[blank].sum())
    shares /= shares.sum()
    return Curve(values, effects - shares @ effects, shares)


def with_followers(respond: Respond, rows: Array, column: int, followers: list[int]) -> Respond:
    """Some other columns always take their median among the rows nearest in this one."""
    known = rows[~np.isnan(rows[:, column])]

    def typical(value: float) -> Array:
        distances = abs(known[:, column] - value)
        near = known[distances <= np.quantile(distances, _NEAR)][:, followers]
        return np.sort(near, axis=0)[len(near) // 2]

    def following(changed: Array) -> Array:
        changed, own = changed.copy(), changed[:, column]
        for value in np.unique(own[~np.isnan(own)]):
            changed[np.flatnonzero(own == value)[:, None], followers] = typical(value)
        return respond(changed)

    return following if followers else respond


def _accumulated(
    respond: Respond,
    rows: Array,
    weights: Array,
    column: int,
    values: Array,
    places: Array,
    moved: int,
) -> Array:
    """A row that is on one of the values is in the steps on both sides of it."""
    if len(values) == 1:
        return np.zeros_like(respond(rows[:1]))
    inside = abs(places[:, None] - (np.arange(len(values) - 1) + 0.5)) <= 0.5
    row, step = np.nonzero(inside & (inside.cumsum(0) <= max(moved // inside.shape[1], 1)))
    ends = _with(rows[np.tile(row, 2)], column, values[np.r_[step, step + 1]])
    lower, upper = np.split(respond(ends), 2)
    shares = (step == np.arange(len(values) - 1)[:, None]) * weights[row]
    rises = shares @ (upper - lower) / shares.sum(1, keepdims=True)
    return np.vstack([np.zeros_like(rises[0]), rises.cumsum(0)])


def _with(rows: Array, column: int, values: Array) -> Array:
    changed = rows.copy()
    changed[:, column] = values
    return changed


def _knots(values: Array, weights: Array, steps: int) -> Array:
    if len(distinct := np.unique(values)) <= steps + 1:
        return distinct
    shares = np.linspace(0, 1, steps + 1)
    return np.unique(np.quantile(values, shares, weights=weights, method="inverted_cdf"))


def _levels_in_order(x: Table, weights: Array, column: int) -> Array:
    """The commonest levels, each beside those whose rows are most like its own."""
    rows = x.values
    own = rows[:, column]
    present = ~np.isnan(own)
    masses = np.bincount(own[present].astype(np.intp), weights[present])
    levels = np.argsort(-masses, kind="stable")[: min(MOST_LEVELS, np.count_nonzero(masses))]
    traits = [
        trait
        for j in [j for j in range(len(x.columns)) if j != column][:_MOST_COLUMNS_FOR_ORDER]
        for trait in _traits(rows[:, j], x.categorical[j])
    ]
    if not traits:
        return levels.astype(float)
    means = (own == levels[:, None]) * weights @ np.transpose(traits) / masses[levels, None]
    along = np.linalg.svd(means - means.mean(0), full_matrices=False)[0][:, 0]
    return levels[np.argsort(along, kind="stable")].astype(float)


def _traits(values: Array, categorical: bool) -> list[Array]:
    """Yes-or-no facts about a column: being of a common level, or above a quartile."""
    present = values[~np.isnan(values)]
    if not len(present):
        return []
    if categorical:
        return [values == level for level in np.argsort(-np.bincount(present.astype(np.intp)))[:3]]
    return [values > quartile for quartile in np.quantile(present, [0.25, 0.5, 0.75])]
