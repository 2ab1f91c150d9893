"""Exact interventional Shapley values of a sum of trees (Lundberg and others 2020).

A hybrid of a row and a background row reaches a leaf if some players, a of them, take the row's
values and b others the background's. The leaf's value then goes to the first kind and is taken from
the second, in shares that depend only on a and b. Up to 64 background rows go down a tree together,
as the bits of one word, and part only where the splits part them.
"""

import numpy as np
from numba import uint64

from foldwise.arrays import Array
from foldwise.compiling import inline, kernel
from foldwise.intrinsics import trailing_zeros
from foldwise.models.trees.layout import LEAF
from foldwise.models.trees.routing import child_of

WORD = 64
_FREE, _ROW, _BACKGROUND = 0, 1, 2

# A branch still to be walked. On entering it, `player` is tied to `side`, unless that is _FREE.
BRANCH = np.dtype(
    [
        ("others", "u8"),  # the background rows that come this way
        ("node", "u4"),
        ("player", "u4"),
        ("side", "u4"),
        ("tied", "u4"),  # how many players were tied before
        ("to_row", "u4"),  # how many are tied to the row, once it is entered
    ],
    align=True,
)
# A tied player, and the running total of its side when it was tied.
TIE = np.dtype([("since", "f8"), ("player", "u4")], align=True)


@kernel("explanations of trees")
def mark_right(nodes: Array, levels: Array, background: Array, right: Array) -> None:
    """For each split, set the bits of the background rows that it sends right."""
    for at in range(len(nodes)):
        split = nodes[at]
        word = uint64(0)
        if split.column != LEAF:
            for other in range(len(background)):
                side = child_of(split, background[other, split.column], levels) - split.child
                word |= uint64(side) << uint64(other)
        right[at] = word


@inline
def _sum_over(others: int, weights: Array) -> float:
    total = 0.0
    while others:
        total += weights[trailing_zeros(others)]
        others &= others - uint64(1)
    return total


@inline
def _push(
    waiting: Array, top: int, others: int, node: int, player: int, side: int, tied: int, to_row: int
) -> int:
    """Add a branch, which counts only if some background row takes it."""
    branch = waiting[uint64(top)]
    branch.others = others
    branch.node = node
    branch.player = player
    branch.side = side
    branch.tied = tied
    branch.to_row = to_row
    return top + int(others != 0)


@inline
def _untie(ties: Array, tied: int, keep: int, sides: Array, totals: Array, values: Array) -> None:
    """Pay the players tied last for the leaves that were reached since."""
    for place in range(keep, tied):
        tie = ties[uint64(place)]
        values[tie.player] += totals[sides[tie.player]] - tie.since
        sides[tie.player] = _FREE


@kernel("explanations of trees")
def add_values(
    nodes: Array,
    levels: Array,
    outputs: Array,
    roots: Array,
    right: Array,
    players: Array,
    rows: Array,
    weights: Array,
    chances: Array,
    waiting: Array,
    ties: Array,
    sides: Array,
    totals: Array,
    values: Array,
) -> None:
    """Add to `values`, rows by players. `weights` is rows by outputs by background rows."""
    everyone = ~uint64(0) >> uint64(WORD - weights.shape[2])
    for root in roots:
        for i in range(len(rows)):
            row = rows[i]
            totals[_ROW] = totals[_BACKGROUND] = 0.0
            tied = 0
            top = _push(waiting, 0, everyone, root, 0, _FREE, 0, 0)
            while top:
                top -= 1
                branch = waiting[uint64(top)]
                _untie(ties, tied, int(branch.tied), sides, totals, values[i])
                tied = int(branch.tied)
                if branch.side != _FREE:
                    sides[branch.player] = branch.side
                    ties[uint64(tied)].player = branch.player
                    ties[uint64(tied)].since = totals[branch.side]
                    tied += 1
                others = branch.others
                to_row = int(branch.to_row)
                at = uint64(branch.node)
                while nodes[at].column != LEAF:
                    split = nodes[at]
                    player = players[uint64(split.column)]
                    near = child_of(split, row[uint64(split.column)], levels)
                    far = 2 * split.child + 1 - near
                    parting = others & (right[at] if near == split.child else ~right[at])
                    at = uint64(near)
                    if not parting or sides[player] == _ROW:
                        continue
                    others ^= parting
                    if sides[player] == _FREE:
                        top = _push(waiting, top, parting, far, player, _BACKGROUND, tied, to_row)
                        top = _push(waiting, top, parting, near, player, _ROW, tied, to_row + 1)
                    else:
                        top = _push(waiting, top, parting, far, player, _FREE, tied, to_row)
                    if not others:
                        break
                if others and tied:
                    worth = 0.0
                    for entry in range(uint64(nodes[at].first), uint64(nodes[at].last)):
                        output = outputs[entry]
                        worth += output.value * _sum_over(others, weights[i, uint64(output.label)])
                    # A side with no player adds to a total that nobody reads.
                    totals[_ROW] += worth * chances[to_row - 1, tied - to_row]
                    totals[_BACKGROUND] -= worth * chances[to_row, tied - to_row - 1]
            _untie(ties, tied, 0, sides, totals, values[i])
