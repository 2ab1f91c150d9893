"""Interventional Shapley values of any function: by every coalition, or by sampled orders.

A coalition takes its columns from the row, and the other columns from a background row.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from foldwise.arrays import Array

# From a matrix of rows to a matrix of rows by outputs.
type Respond = Callable[[Array], Array]

MOST_ENUMERATED = 7
_BLOCK_CELLS = 1 << 21


class Game(NamedTuple):
    """The rows to explain, and what they are set against."""

    rows: Array
    background: Array
    shares: Array  # of the background rows; they add up to 1
    outputs: Array  # for each row, the output that is explained


class Shapley(NamedTuple):
    """Matrices of rows by columns. Values that were not sampled have no standard errors."""

    values: Array
    errors: Array | None = None


def shapley_values(respond: Respond, game: Game, orders: int, seed: int) -> Shapley:
    """Exact for a few columns. For more, each background row gets `orders` and their reverses."""
    width = game.rows.shape[1]
    if width <= MOST_ENUMERATED or 2**width <= 2 * orders * width:
        return _enumerated(respond, game)
    return _sampled(respond, game, orders, seed)


def coalition_weights(most: int) -> Array:
    """At [a, b], the chance that a given players all come before one more, and b others after."""
    log_factorials = np.array([math.lgamma(n + 1) for n in range(2 * most + 2)])
    a, b = np.ogrid[: most + 1, : most + 1]
    return np.exp(log_factorials[a] + log_factorials[b] - log_factorials[a + b + 1])


def _enumerated(respond: Respond, game: Game) -> Shapley:
    width, size = game.rows.shape[1], len(game.background)
    members = (np.arange(2**width)[:, None] >> np.arange(width) & 1).astype(bool)
    inside = members.sum(1, keepdims=True)
    weights = coalition_weights(width)
    signed = np.where(
        members, weights[inside - 1, width - inside], -weights[inside, width - inside - 1]
    )
    values = np.empty(game.rows.shape)
    for lot in lots(len(game.rows), len(members) * size * width):
        row, coalition, other = np.indices((len(lot), len(members), size)).reshape(3, -1)
        differs = _differs(game.rows[lot], game.background)
        # Coalitions that differ only in columns where the two rows agree make the same hybrid.
        same_as = coalition & (differs @ (1 << np.arange(width)))[row, other]
        new = same_as == coalition
        worth = np.empty((len(lot), len(members), size))
        mixes = partial(members[coalition[new]].take, axis=0)
        worth.ravel()[new] = _worth(respond, game, lot[row[new]], other[new], mixes)
        values[lot] = worth[row, same_as, other].reshape(worth.shape) @ game.shares @ signed
    return Shapley(values)


def _sampled(respond: Respond, game: Game, orders: int, seed: int) -> Shapley:
    """Every row gets the same orders, so its values do not depend on the rows beside it."""
    size, width = game.background.shape
    turns = np.random.default_rng(seed).permuted(
        np.tile(np.arange(width), (size, orders, 1)), axis=-1
    )
    # An order and its reverse together are exact for interactions of two columns.
    turns = np.concatenate([turns, width - 1 - turns], axis=1)
    values, errors = np.empty((2, *game.rows.shape))
    starts = respond(game.background)
    for lot in lots(len(game.rows), turns.size * width):
        gains = _gains(respond, game, lot, turns, starts)
        paired = (gains[:, :, :orders] + gains[:, :, orders:]) / 2
        values[lot] = game.shares @ paired.mean(2)
        errors[lot] = np.sqrt(game.shares**2 @ paired.var(2, ddof=1) / orders)
    return Shapley(values, errors)


def _gains(respond: Respond, game: Game, lot: Array, turns: Array, starts: Array) -> Array:
    """What each column adds at its turn: rows by background rows by orders by columns."""
    width = turns.shape[-1]
    differs = _differs(game.rows[lot], game.background)[:, :, None]
    changes = np.take_along_axis(differs, np.argsort(turns)[None], -1)
    row, other, order, turn = np.nonzero(changes)
    worth = np.empty((*changes.shape[:-1], width + 1))
    worth[..., 0] = starts[:, game.outputs[lot]].T[..., None]
    worth[row, other, order, turn + 1] = _worth(
        respond, game, lot[row], other, lambda at: turns[other[at], order[at]] <= turn[at, None]
    )
    # A turn that changes nothing leaves the worth as it was.
    latest = np.maximum.accumulate(changes * np.arange(1, width + 1), axis=-1)
    steps = np.diff(np.take_along_axis(worth, latest, -1), prepend=worth[..., :1])
    return np.take_along_axis(steps, turns[None], -1)


def _worth(
    respond: Respond, game: Game, rows: Array, others: Array, members: Callable[[Array], Array]
) -> Array:
    """The output for each hybrid of a row and a background row. `members` says how they mix."""
    worth = np.empty(len(rows))
    for at in lots(len(rows), game.rows.shape[1]):
        hybrids = np.where(members(at), game.rows[rows[at]], game.background[others[at]])
        worth[at] = respond(hybrids)[np.arange(len(at)), game.outputs[rows[at]]]
    return worth


def _differs(rows: Array, background: Array) -> Array:
    """Rows by background rows by columns."""
    return (rows[:, None] != background) & ~(np.isnan(rows)[:, None] & np.isnan(background))


def lots(count: int, cells_each: int) -> list[Array]:
    step = max(_BLOCK_CELLS // cells_each, 1)
    return [np.arange(start, min(start + step, count)) for start in range(0, count, step)]
