"""Sum up the target in one node: before the search for a split, and as a leaf's answer."""

import numpy as np
from numba import uint64

from foldwise.arrays import Array
from foldwise.compiling import inline
from foldwise.models.trees.layout import (
    NUMBERS,
    ROW_BITS,
    ROW_MASK,
    WEIGHT_BITS,
    Bins,
    Node,
    Rows,
    Trees,
    Work,
)


@inline
def _position(item: int) -> int:
    return item >> uint64(32)


@inline
def _mass_and_class(tag: int) -> tuple[int, int]:
    return tag & ~ROW_MASK | 1, tag & ROW_MASK


@inline
def weigh(
    rows: Rows, items: Array, tags: Array, bins: Bins, work: Work
) -> tuple[int, float, float]:
    """Ready the node's rows in `bins`.

    Returns the classes to sum, the node's risk (squared error, or weight in error) and the factor
    that turns a gain into the fall in impurity. Risk and gain are in the integer units of weight.
    """
    if rows.classes == NUMBERS:
        return _weigh_numbers(rows, items, tags, bins, work)
    if rows.classes <= 2:
        return _weigh_two_classes(tags, bins)
    return _weigh_classes(rows, tags, bins, work)


@inline
def _weigh_numbers(
    rows: Rows, items: Array, tags: Array, bins: Bins, work: Work
) -> tuple[int, float, float]:
    """Each node centres and scales the target anew, so an outlier elsewhere costs no precision."""
    weight, total, low, high = 0, 0.0, np.inf, -np.inf
    for i in range(uint64(len(items))):
        target, mass = rows.target[_position(items[i])], _mass_and_class(tags[i])[0]
        bins.mass[i], work.target[i] = mass, target
        weight, total = weight + (mass >> ROW_BITS), total + (mass >> ROW_BITS) * target
        low, high = min(low, target), max(high, target)
    if low == high:
        return NUMBERS, 0.0, 0.0
    step = (high - low) * 2.0 ** (WEIGHT_BITS - 60)
    mean, per_step, risk = total / weight, 1 / step, 0.0
    for i in range(uint64(len(items))):
        error = work.target[i] - mean
        moment = error * (bins.mass[i] >> ROW_BITS)
        bins.moment[i] = int(moment * per_step)
        risk += moment * error
    return NUMBERS, risk, step * step


@inline
def _weigh_two_classes(tags: Array, bins: Bins) -> tuple[int, float, float]:
    """The common case, whose sums stay in registers."""
    total = second = 0
    for i in range(uint64(len(tags))):
        mass, label = _mass_and_class(tags[i])
        bins.channel[i], bins.mass[i] = label, mass
        total, second = total + mass, second + (-label & mass)
    return 2, float(min(second, total - second) >> ROW_BITS), 2.0


@inline
def _weigh_classes(rows: Rows, tags: Array, bins: Bins, work: Work) -> tuple[int, float, float]:
    """Only the classes that occur in the node get a sum."""
    for i in range(uint64(len(tags))):
        bins.mass[i], bins.channel[i] = _mass_and_class(tags[i])
        work.class_mass[bins.channel[i]] += bins.mass[i]
    present = total = most = 0
    for label in range(uint64(rows.classes)):
        mass = work.class_mass[label]
        work.class_channel[label], work.class_mass[label] = present, 0
        present, total, most = present + (mass > 0), total + mass, max(most, mass)
    for i in range(uint64(len(tags))):
        bins.channel[i] = work.class_channel[bins.channel[i]]
    return present, float((total - most) >> ROW_BITS), 2.0 if present == 2 else 1.0


@inline
def make_leaf(
    node: Node, rows: Rows, items: Array, tags: Array, is_pure: bool, trees: Trees, work: Work
) -> None:
    """Store the leaf's mean, or the share of each class that it holds."""
    node.first = node.last = trees.sizes[2]
    if is_pure and rows.classes != NUMBERS:
        output = trees.outputs[uint64(node.last)]
        output.label, output.value = _mass_and_class(tags[0])[1], 1.0
        trees.sizes[2] = node.last = node.first + 1
        return
    weight = 0.0
    for item in items:
        target, row_weight = rows.target[_position(item)], work.weight[_position(item)]
        weight += row_weight
        if rows.classes == NUMBERS:
            work.class_weight[0] += row_weight * target
        else:
            work.class_weight[uint64(target)] += row_weight
    for label in range(uint64(max(rows.classes, 1))):
        output = trees.outputs[uint64(node.last)]
        output.label, output.value = label, work.class_weight[label] / weight
        node.last += work.class_weight[label] != 0
        work.class_weight[label] = 0.0
    trees.sizes[2] = node.last
