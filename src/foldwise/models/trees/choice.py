"""Choose a node's split among its columns."""

from numba import uint32, uint64

from foldwise.arrays import Array
from foldwise.compiling import inline
from foldwise.models.trees.binned_splits import (
    CONSTANT,
    FEWEST_BINS,
    TOO_COARSE,
    apply_binned_cut,
    best_binned_cut,
    coarseness,
    fetch,
    fill_class_bins,
    locate,
)
from foldwise.models.trees.histogram import fill_histogram, link_rows, midpoint, moments
from foldwise.models.trees.layout import (
    BLANK,
    LEAF,
    LEFT,
    MOST_LEVELS_TO_ENUMERATE,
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
CLEARLY_MORE = 1 + 1e-12
_SUMS_FOR_A_ROW = 4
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
    Returns the gain, and the last rank that goes left (for categories, the count of levels).
    """
    # A forest takes a split that gains nothing, since the next may gain; CART does not.
    best, varies, columns = -1e-300, False, work.columns
    last_left = first_right = step = mass = moment = 0
    rows, best_shift = len(items), _EXACT
    if binned is not None and binned.rows:
        step, mass, moment = locate(binned, items, classes, bins)
    if rivals is not None:
        best = 1e-12 * (bins.mass[0] >> ROW_BITS)
    width, min_leaf = moments(classes), rules.min_leaf
    if rivals is None:
        _draw_column(work, 0)
    for tried in range(len(columns)):
        if tried >= rules.mtry and varies:
            break
        if rivals is None and tried >= rules.mtry:
            _draw_column(work, tried)
        elif binned is not None and tried + 1 < rules.mtry:
            # The next column is drawn now, so that its codes are on their way.
            _draw_column(work, tried + 1)
            fetch(binned, columns[uint64(tried + 1)] * step, rows, bins)
        column = columns[uint64(tried)]
        count, shift, by_row = 0, _EXACT, False
        if binned is not None and step and not ranks.categorical[column]:
            codes, shift = binned.codes[column * step :], coarseness(binned, column, rows)
            if classes <= 2:
                gain, code, side = best_binned_cut(
                    codes, binned.mixed[column], shift, classes, mass, moment, min_leaf, bins
                )
                if gain > best * CLEARLY_MORE:
                    best, last_left, best_shift = gain, code, shift
                    node.column, node.missing = column, side
                if gain != TOO_COARSE:
                    varies = varies or gain != CONSTANT
                    continue
            elif min(rows, BLANK >> shift) * classes <= _SUMS_FOR_A_ROW * rows:
                count = fill_class_bins(codes, shift, rows, classes, bins)
        blank = BLANK >> max(shift, 0)
        if count < FEWEST_BINS:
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
        apply_binned_cut(codes, binned.ranges[node.column], last_code, node, bins, work.side[:rows])
        return best, APPLIED
    if node.column != LEAF and not ranks.categorical[node.column]:
        below, above = uint32(last_left), uint32(first_right)
        node.threshold = midpoint(ranks, uint32(node.column), below, above, items)
    return best, last_left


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
