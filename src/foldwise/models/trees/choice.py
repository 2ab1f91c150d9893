"""Choose a node's split among its columns.

Where a node's rows crowd into a few bins that hold unlike values, the search among bins gives way
to the exact one. So a tree can still part any two values.
"""

from numba import uint32, uint64

from foldwise.arrays import LANES, Array
from foldwise.compiling import inline
from foldwise.models.trees.binned_splits import (
    apply_binned_cut,
    coarseness,
    fill_bins,
    locate,
)
from foldwise.models.trees.histogram import fill_histogram, link_rows, midpoint, moments
from foldwise.models.trees.lane_splits import (
    CONSTANT,
    TOO_COARSE,
    fill_block,
    lane_gain,
    pack_rows,
    scan_block,
)
from foldwise.models.trees.layout import (
    BLANK,
    LEAF,
    LEFT,
    MOST_LEVELS_TO_ENUMERATE,
    MOST_ROWS_IN_LANES,
    RIGHT,
    ROW_BITS,
    SURROGATES,
    Binned,
    Bins,
    Node,
    Ranks,
    Rules,
    Work,
)
from foldwise.models.trees.splits import (
    NO_GAIN,
    best_cut,
    cut_ordered_levels,
    enumerate_levels,
    heavier,
    make_room,
    order_levels,
    own_sum,
    put_missing_left,
    score_cuts,
    score_cuts_by_row,
)

# A later split must beat an earlier one by more than rounding.
CLEARLY_MORE, _MORE_IN_A_LANE = 1 + 1e-12, 1 + 1e-6
_SUMS_FOR_A_ROW = 4
_FEWEST_BINS = 4  # with fewer in use, the exact search takes over
_EXACT = -1  # in place of the coarseness of a search among bins
# In place of a cut: the split was on bins, and the rows have their sides already.
APPLIED = -1


@inline
def random_below(state: Array, limit: int) -> int:
    """SplitMix64 (Steele, Lea and Flood 2014), scaled to 0 .. limit - 1."""
    state[0] += uint64(0x9E3779B97F4A7C15)
    bits = (state[0] ^ (state[0] >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> uint64(27))) * uint64(0x94D049BB133111EB)
    return ((bits >> uint64(32)) * uint64(limit)) >> uint64(32)


@inline
def choose_split(
    ranks: Ranks,
    binned: Binned | None,
    rules: Rules,
    items: Array,
    classes: int,
    node: Node,
    rivals: Array | None,
    bins: Bins,
    work: Work,
) -> tuple[float, int]:
    """Give the node its best split among `mtry` columns, or more until one of them varies.

    Only CART has `rivals`, which gets the best columns.
    Returns the gain, and the last rank that goes left: for categories, the count of levels; for a
    split on bins, `APPLIED`.
    """
    # A forest takes a split that gains nothing, since the next may gain; CART does not.
    best, varies, columns = -1e-300, False, work.columns
    last_left = first_right = step = total = drawn = first_lane = lane_shift = 0
    rows, best_shift, in_lanes, unit = len(items), _EXACT, False, 0.0
    if binned is not None and binned.rows:
        step = locate(binned, items, rules.mtry, bins)
        in_lanes = classes <= 2 and rows <= MOST_ROWS_IN_LANES
        if in_lanes:
            total, unit = pack_rows(rows, classes, bins, work.block)
    if rivals is not None:
        best = 1e-12 * (bins.mass[0] >> ROW_BITS)
    width, min_leaf = moments(classes), rules.min_leaf
    for tried in range(len(columns)):
        if tried >= rules.mtry and varies:
            break
        if binned is not None and tried == drawn:
            wanted = min(max(rules.mtry - tried, 1), LANES)
            first_lane, drawn = tried, min(tried + wanted, len(columns))
            for place in range(tried, drawn):
                _draw_column(work, place)
            chosen = columns[tried:drawn]
            if in_lanes and _has_numbers(ranks, chosen):
                lane_shift = _search_block(binned, chosen, step, rows, total, min_leaf, bins, work)
        column = columns[uint64(tried)]
        count, shift, by_row = 0, _EXACT, False
        if binned is not None and step and not ranks.categorical[column]:
            if in_lanes:
                lane = uint64(tried - first_lane)
                gain = lane_gain(binned, column, lane, rows, work.block)
                if (gain >= 0) & (gain * unit > best * _MORE_IN_A_LANE):
                    best, best_shift, node.column = gain * unit, lane_shift, column
                    last_left, node.missing = work.block.cuts[lane] >> 1, work.block.cuts[lane] & 1
                if gain != TOO_COARSE:
                    varies |= gain != CONSTANT
                    continue
            else:
                shift = coarseness(binned.mixed[column], rows)
                if min(rows, BLANK >> shift) * classes <= _SUMS_FOR_A_ROW * rows:
                    count = fill_bins(binned.codes[column * step :], shift, rows, classes, bins)
        blank = BLANK >> max(shift, 0)
        if count < _FEWEST_BINS:
            shift, blank = _EXACT, ranks.distinct[column]
            by_row = _is_sparse(ranks, column, rows, classes)
            if by_row:
                count = link_rows(ranks, column, items, bins)
            else:
                count = fill_histogram(ranks, column, items, classes, bins, False)
        missing = bins.used[uint64(count - 1)] == blank
        if rivals is not None:
            count, missing = count - missing, False
        if count < 2:
            continue
        varies = True
        if ranks.categorical[column]:
            if rivals is not None and width > 1 and count <= MOST_LEVELS_TO_ENUMERATE:
                gain = enumerate_levels(bins, count, width, min_leaf)
            else:
                gain = _split_levels(bins, count, width, min_leaf, best)
            if rivals is not None:
                _enter_rival(rivals, column, gain)
            if gain > best * CLEARLY_MORE:
                best, last_left, best_shift, node.column = gain, count, _EXACT, column
                _keep_levels(node, count, missing, bins, work)
            continue
        for side in range(RIGHT, LEFT - 1 if missing else LEFT, -1):
            totals, listed = bins.running, count - (side == LEFT)
            if by_row:
                gain = score_cuts_by_row(bins, rows, count, classes, side == LEFT, min_leaf)
            else:
                if side == LEFT:
                    put_missing_left(bins, count, width)
                    totals = bins.arranged
                gain = score_cuts(totals, listed, width, min_leaf, bins.gains)
            if rivals is not None:
                _enter_rival(rivals, column, gain)
            if gain > best * CLEARLY_MORE:
                cut = uint64(best_cut(bins.gains, listed))
                best, best_shift, node.column = gain, shift, column
                last_left, first_right = bins.used[cut], bins.used[cut + uint64(1)]
                node.missing = side if missing else heavier(totals[0, cut], totals[0, count - 1])
    if binned is not None and best_shift != _EXACT:
        codes, last_code = binned.codes[node.column * step :], (last_left + 1 << best_shift) - 1
        apply_binned_cut(codes, binned.ranges[node.column], last_code, rows, node, bins, work.side)
        return best, APPLIED
    if node.column != LEAF and not ranks.categorical[node.column]:
        below, above = uint32(last_left), uint32(first_right)
        node.threshold = midpoint(ranks, uint32(node.column), below, above, items)
    return best, last_left


@inline
def _has_numbers(ranks: Ranks, columns: Array) -> bool:
    found = False
    for column in columns:
        found |= not ranks.categorical[column]
    return found


@inline
def _search_block(
    binned: Binned,
    columns: Array,
    step: int,
    rows: int,
    total: int,
    min_leaf: int,
    bins: Bins,
    work: Work,
) -> int:
    """Leave the columns' best cuts in `work.block`. Returns their coarseness."""
    mixed = uint64(0)
    for lane in range(LANES):
        column = columns[uint64(min(lane, len(columns) - 1))]
        work.block.starts[lane], mixed = column * step, mixed | binned.mixed[column]
    shift = coarseness(mixed, rows)
    marks = fill_block(binned.codes, len(columns), shift, rows, bins, work.block)
    scan_block(marks, shift, total, min_leaf, work.block)
    return shift


@inline
def _draw_column(work: Work, place: int) -> None:
    """One step of Fisher and Yates's shuffle."""
    here = uint64(place)
    other = here + random_below(work.random, len(work.columns) - place)
    work.columns[here], work.columns[other] = work.columns[other], work.columns[here]


@inline
def _enter_rival(rivals: Array, column: int, gain: float) -> None:
    place = make_room(rivals, gain)
    if place < SURROGATES:
        rivals[place].column = column


@inline
def _is_sparse(ranks: Ranks, column: int, rows: int, classes: int) -> bool:
    """Whether a sum for each class at each rank would be more work than a walk along the rows."""
    sums = min(ranks.distinct[column], rows) * classes
    return bool(sums > _SUMS_FOR_A_ROW * rows and not ranks.categorical[column])


@inline
def _split_levels(bins: Bins, count: int, width: int, min_leaf: int, bar: float) -> float:
    """The best gain over the orderings. If it is above `bar`, `bins.sides` has its split."""
    best = NO_GAIN
    for by in range(1, width + 1):
        order_levels(bins, count, width, by)
        gain = score_cuts(bins.arranged, count, width, min_leaf, bins.gains)
        if gain > max(best, bar):
            best = gain
            cut_ordered_levels(bins, count, best_cut(bins.gains, count))
    return best


@inline
def _keep_levels(node: Node, count: int, missing: bool, bins: Bins, work: Work) -> None:
    left = 0
    for j in range(count):
        work.levels[j] = bins.sides[j]
        left += own_sum(bins.running, 0, j) if bins.sides[j] & 1 == LEFT else 0
    total = bins.running[0, count - 1]
    node.missing = bins.sides[count - 1] & 1 if missing else heavier(left, total)
