"""Move whole groups between the parts of a split, until every part has every class that it can.

A group may hold several classes, which makes this a covering problem. It is solved by local search:
take a class that a part lacks, and make the best move or swap that brings it there.
"""

import numpy as np

from foldwise.arrays import Array

# The groups tried on each side of a swap, and the steps without a gain that end the search.
_CANDIDATES = 16
_PATIENCE = 40


def spread_classes(
    part: Array, group: Array, y: Array, shares: Array, scored: Array, rng: np.random.Generator
) -> Array:
    """Each group's part. A split that has every class where it can is returned as it is.

    Args:
        part: Each group's part so far.
        group: Each row's group.
        y: Each row's class.
        shares: The share of the rows that each part should have.
        scored: Which parts are scored by a model that is fitted on the others.
        rng: Chooses among moves.
    """
    split = _Split(part, group, y, shares, scored)
    best, lowest, idle = part, split.cost(), 0
    while idle < _PATIENCE and len(gaps := split.gaps()):
        needy, label = gaps[rng.integers(len(gaps))]
        split.bring(label, needy, rng)
        idle += 1
        if (cost := split.cost()) < lowest:
            best, lowest, idle = split.part.copy(), cost, 0
    return best


class _Split:
    """Groups in parts, with the number of each part's groups that hold each class."""

    def __init__(self, part: Array, group: Array, y: Array, shares: Array, scored: Array) -> None:
        classes = int(y.max()) + 1
        self.part = part.copy()
        self.size = np.bincount(group)
        # One entry for each class of each group, in the order of the groups.
        self.holder, self.label = np.divmod(np.unique(group * classes + y), classes)
        self.first_entry = np.searchsorted(self.holder, np.arange(len(part) + 1))
        self.count = np.zeros((len(shares), classes), np.intp)
        np.add.at(self.count, (part[self.holder], self.label), 1)
        self.total = self.count.sum(0)
        self.excess = np.bincount(part, self.size, len(shares)) - shares * len(y)
        # A class that a model is scored on but cannot learn is worse than any that is not scored.
        self.penalty = scored * self.count.size

    def cost(self) -> int:
        parts = np.arange(len(self.count))
        return int(self._costs(self.count, parts, self.total).sum())

    def gaps(self) -> Array:
        """The pairs of a part and a class that it lacks, and that another part could give it."""
        spare = (self.count > 1).any(0)
        only_scored = (self.penalty == 0)[:, None] & (self.total > 0)
        return np.argwhere((self.count == 0) & (spare | only_scored))

    def bring(self, label: int, needy: int, rng: np.random.Generator) -> None:
        """Move a group with this class to the needy part, in exchange for another if that helps."""
        holders = self.holder[self.label == label]
        spare = holders[self.count[self.part[holders], label] > 1]
        coming = rng.permutation(spare if len(spare) else holders)[:_CANDIDATES]
        leaving = rng.permutation(np.flatnonzero(self.part == needy))[:_CANDIDATES]
        donors = self.part[coming]

        # Rows are the groups that may come; columns those that may leave, and then none.
        labels, holds = self._classes_of(np.concatenate([coming, leaving]))
        lost = np.vstack([holds[len(coming) :], np.zeros(len(labels), np.intp)])
        gained = holds[: len(coming), None] - lost
        rows = self.size[coming, None] - np.append(self.size[leaving], 0)
        count, total = self.count[:, labels], self.total[labels]
        change = (
            self._costs(count[needy] + gained, np.array(needy), total)
            + self._costs(count[donors, None] - gained, donors[:, None], total)
            - self._costs(count[donors], donors, total)[:, None]
        ).astype(float)
        change[np.bincount(self.part)[donors] == 1, -1] = np.inf  # No part is left empty.
        imbalance = rows * (rows + self.excess[needy] - self.excess[donors, None])

        choice = np.lexsort((imbalance.ravel(), change.ravel()))[0]
        comer, leaver = np.unravel_index(choice, change.shape)
        self._move(coming[comer], needy)
        if leaver < len(leaving):
            self._move(leaving[leaver], donors[comer])

    def _costs(self, count: Array, parts: Array, total: Array) -> Array:
        """For each part: the classes that it lacks, and the penalty for those it has alone."""
        lacking = (count == 0).sum(-1)
        alone = ((count == total) & (total > 0)).sum(-1)
        return lacking + self.penalty[parts] * alone

    def _labels(self, group: int) -> Array:
        return self.label[self.first_entry[group] : self.first_entry[group + 1]]

    def _classes_of(self, groups: Array) -> tuple[Array, Array]:
        """The classes that these groups hold, and a row of 0s and 1s for each group."""
        held = [self._labels(group) for group in groups]
        labels = np.unique(np.concatenate(held))
        holds = np.zeros((len(groups), len(labels)), np.intp)
        for row, own in zip(holds, held, strict=True):
            row[np.searchsorted(labels, own)] = 1
        return labels, holds

    def _move(self, group: int, destination: int) -> None:
        for part, sign in ((self.part[group], -1), (destination, 1)):
            self.count[part, self._labels(group)] += sign
            self.excess[part] += sign * self.size[group]
        self.part[group] = destination
