"""Surrogate splits: other columns' best imitations of a split, for rows that lack its value."""

from numba import uint32, uint64

from foldwise.arrays import Array
from foldwise.compiling import callee, inline
from foldwise.models.trees.histogram import fill_histogram, midpoint
from foldwise.models.trees.layout import (
    LEFT,
    RIGHT,
    ROW_BITS,
    ROW_MASK,
    SURROGATES,
    UNDECIDED,
    Bins,
    Node,
    Ranks,
    Trees,
    Work,
)
from foldwise.models.trees.routing import side_by_surrogates
from foldwise.models.trees.splits import make_room, own_sum

MIN_ROWS = 2


@callee
def use_surrogates(
    ranks: Ranks, items: Array, split: Node, best: Array, trees: Trees, bins: Bins, work: Work
) -> None:
    """Fill `best` with the splits that agree most with `work.side`, and beat the majority.

    Then give each undecided row the side of the first of them that has its value.
    A surrogate's `gain` is its adjusted agreement: the share of the minority that it wins back.
    """
    total, right, undecided = _weigh_sides(items, bins, work)
    majority = max(right, total - right)
    for column in work.columns:
        if column == split.column:
            continue
        count = fill_histogram(ranks, column, items, 2, bins, undecided)
        count -= count > 0 and bins.used[count - 1] == ranks.distinct[column]
        if ranks.categorical[column]:
            agreed, cut, flipped = _agreement_of_levels(bins, count), 0, False
        else:
            agreed, cut, flipped = _agreement_of_numbers(bins, count)
        place = make_room(best, (agreed - majority) / (total - majority))
        if place < SURROGATES:
            found = best[place]
            found.column, found.flipped = column, flipped
            found.first = found.last = trees.sizes[1]
            if ranks.categorical[column]:
                _list_levels(found, split.missing, trees, bins, count)
            else:
                found.threshold = midpoint(ranks, column, bins.used[cut - 1], bins.used[cut], items)
    for i in range(len(items) if undecided else 0):
        if work.side[i] == UNDECIDED:
            work.side[i] = side_by_surrogates(best, ranks.table[uint32(items[i])], trees.levels)


@inline
def _weigh_sides(items: Array, bins: Bins, work: Work) -> tuple[int, int, bool]:
    """Make the side the target. Rows that have no side weigh nothing."""
    total, right, undecided = 0, 0, False
    for i in range(uint64(len(items))):
        mass = 0 if work.side[i] == UNDECIDED else bins.mass[i]
        bins.mass[i], bins.channel[i] = mass, work.side[i] == RIGHT
        total, undecided = total + (mass >> ROW_BITS), undecided or not mass
        right += (mass >> ROW_BITS) * bins.channel[i]
    return total, right, undecided


@inline
def _sides(bins: Bins, j: int) -> tuple[int, int, int]:
    """The weight that the j-th listed rank sends left and right, and its rows."""
    mass, right = own_sum(bins.running, 0, j), own_sum(bins.running, 1, j)
    return (mass >> ROW_BITS) - right, right, mass & ROW_MASK


@inline
def _agreement_of_numbers(bins: Bins, count: int) -> tuple[int, int, bool]:
    weight = agreed = rows = 0
    for j in range(count):
        left, right, size = _sides(bins, j)
        weight, agreed, rows = weight + left + right, agreed + right, rows + size
    best, best_cut, flipped, below = 0, 0, False, 0
    for j in range(count - 1):
        left, right, size = _sides(bins, j)
        agreed, below = agreed + left - right, below + size
        if max(agreed, weight - agreed) > best and MIN_ROWS <= below <= rows - MIN_ROWS:
            best, best_cut, flipped = max(agreed, weight - agreed), j + 1, weight - agreed > agreed
    return best, best_cut, flipped


@inline
def _agreement_of_levels(bins: Bins, count: int) -> int:
    agreed = 0
    for j in range(count):
        left, right, _ = _sides(bins, j)
        agreed += max(left, right)
    return agreed


@inline
def _list_levels(found: Node, majority: int, trees: Trees, bins: Bins, count: int) -> None:
    for j in range(count):
        left, right, rows = _sides(bins, j)
        if rows:
            side = majority if left == right else LEFT if left > right else RIGHT
            trees.levels[found.last] = 2 * bins.used[j] + side
            found.last += 1
    trees.sizes[1] = found.last
