"""Cost-complexity pruning of one tree, in a single pass from the leaves up, as rpart defines it."""

from foldwise.arrays import Array
from foldwise.compiling import kernel
from foldwise.models.trees.layout import LEAF


@kernel("tree pruning")
def add_up(nodes: Array, sums: Array) -> None:
    """Give each split the sums of its two children. A child always comes after its parent."""
    for node in range(len(nodes) - 1, -1, -1):
        if nodes[node].column != LEAF:
            for j in range(sums.shape[1]):
                sums[node, j] = sums[nodes[node].child, j] + sums[nodes[node].child + 1, j]


@kernel("tree pruning")
def prune(
    nodes: Array, risk: Array, prices: Array, complexities: Array, answering: Array, kept: Array
) -> None:
    """For each price of a split, fill a row of `complexities` and of `answering`.

    A node's complexity is the risk saved for each split under it: the price at which it collapses.
    `answering` maps every node to the leaf of the pruned tree that holds it.
    """
    for row in range(len(prices)):
        complexity, price = complexities[row], prices[row]
        for node in range(len(nodes) - 1, -1, -1):
            complexity[node], kept[node, 0], kept[node, 1] = 0.0, risk[node], 0.0
            if nodes[node].column == LEAF:
                continue
            weak, strong = nodes[node].child, nodes[node].child + 1
            if complexity[weak] >= complexity[strong]:
                weak, strong = strong, weak
            left, splits = kept[weak, 0] + kept[strong, 0], kept[weak, 1] + kept[strong, 1] + 1
            # A child that would collapse before this node does counts as a leaf.
            for child in (weak, strong):
                if (risk[node] - left) / splits > complexity[child]:
                    left, splits = left - kept[child, 0] + risk[child], splits - kept[child, 1]
            if (risk[node] - left) / splits > price:
                complexity[node] = (risk[node] - left) / splits
                kept[node, 0] = left
                kept[node, 1] = splits
        answering[row, 0] = 0
        for node in range(len(nodes)):
            for child in range(
                nodes[node].child, nodes[node].child + 2 * (nodes[node].column != LEAF)
            ):
                complexity[child] = min(complexity[child], complexity[node])
                answering[row, child] = child if complexity[node] else answering[row, node]
