"""Share rows out at random, keeping classes balanced, groups whole and time in order."""

import math

import numpy as np

from foldwise.arrays import Array, unique
from foldwise.data.sample import Sample
from foldwise.errors import FoldwiseError

# The groups tried on each side of a swap, and the steps without a gain that end the search.
_CANDIDATES = 16
_PATIENCE = 40


class Units:
    """What is drawn as one: a group, or else a row. Its stratum is the rarest class it holds."""

    def __init__(self, sample: Sample) -> None:
        n = len(sample)
        self.of_row = (
            np.arange(n)
            if sample.groups is None
            else np.unique(sample.groups, return_inverse=True)[1]
        )
        self.size = np.bincount(self.of_row)
        self._y = sample.y if sample.classes else None
        self.stratum = np.zeros(len(self.size), np.intp)
        if sample.classes:
            commonest_first = np.argsort(-np.bincount(sample.y), kind="stable")
            np.maximum.at(self.stratum, self.of_row, np.argsort(commonest_first)[sample.y])

    def __len__(self) -> int:
        return len(self.size)

    def shuffled(self, rng: np.random.Generator) -> list[Array]:
        """The units of each stratum, in random order."""
        order = rng.permutation(len(self))
        order = order[np.argsort(self.stratum[order], kind="stable")]
        return np.split(order, np.flatnonzero(np.diff(self.stratum[order])) + 1)

    def deal(self, v: int, rng: np.random.Generator) -> Array:
        """Each row's fold."""
        fold = self._dealt(v, rng)
        return self._with_every_class(fold, np.full(v, 1 / v), np.ones(v, bool), rng)

    def hold_out(self, share: float, rng: np.random.Generator) -> Array:
        """A mask of about this share of each class's rows. A class is never taken whole."""
        side = self._held_out(share, rng).astype(np.intp)
        shares, scored = np.array([1 - share, share]), np.array([False, True])
        return self._with_every_class(side, shares, scored, rng).astype(bool)

    def _with_every_class(
        self, part: Array, shares: Array, scored: Array, rng: np.random.Generator
    ) -> Array:
        """Each row's part, from each unit's. Strata alone are not enough for groups."""
        if self._y is not None and len(self) < len(self.of_row):
            part = spread_classes(part, self.of_row, self._y, shares, scored, rng)
        return part[self.of_row]

    def _dealt(self, v: int, rng: np.random.Generator) -> Array:
        fold, strata = np.empty(len(self), np.intp), self.shuffled(rng)
        if self.size.min() == self.size.max():
            fold[np.concatenate(strata)] = np.arange(len(self)) % v
            return fold
        load = np.zeros(v)
        for units in strata:
            # Large groups go first. The noise lets repeats differ when all sizes do.
            units = units[np.argsort(-self.size[units] * rng.uniform(1, 2, len(units)))]
            own = np.zeros(v)
            for start in range(0, len(units), v):
                hand = units[start : start + v]
                fold[hand] = lightest = np.lexsort((load, own))[: len(hand)]
                own[lightest] += self.size[hand]
            load += own
        return fold

    def _held_out(self, share: float, rng: np.random.Generator) -> Array:
        strata = self.shuffled(rng)
        exact = np.array([self.size[units].sum() for units in strata]) * share
        wanted = np.floor(exact + 1e-9)
        spare = math.ceil(exact.sum() - 1e-9) - int(wanted.sum())
        wanted[np.argsort(wanted - exact, kind="stable")[:spare]] += 1
        held, owed = np.zeros(len(self), bool), 0.0
        for units, rows in zip(strata, wanted, strict=True):
            taken = np.cumsum(self.size[units]) - self.size[units]
            count = int(np.abs(taken - rows - owed).argmin())
            held[units[:count]] = True
            owed = (owed + rows - taken[count]) if self.size.max() > 1 else 0.0
        return held


def start_times(sample: Sample) -> Array:
    """When each row's group begins; with no groups, the row's own time."""
    assert sample.time is not None
    if sample.groups is None:
        return sample.time
    first = np.full(sample.groups.max() + 1, np.inf)
    np.minimum.at(first, sample.groups, sample.time)
    return first[sample.groups]


def period_cuts(starts: Array, v: int) -> list[float]:
    """The times that cut the rows into `v + 1` periods. Ties can make them fewer."""
    return sorted({time_cut(starts, i / (v + 1)) for i in range(1, v + 1)})


def time_cut(starts: Array, share: float) -> float:
    """The time before which about this share of the rows start."""
    times, counts = np.unique(starts, return_counts=True)
    if len(times) < 2:
        raise FoldwiseError(
            "Cannot split by time: every row, or every group, starts at the same time. To predict "
            "the future of known groups, leave out groups=; to predict new groups, leave out time=."
        )
    before = np.cumsum(counts)[:-1]
    return float(times[1:][np.abs(before - math.floor(share * len(starts) + 1e-9)).argmin()])


def holdout(sample: Sample, share: float, rng: np.random.Generator) -> tuple[Array, Array]:
    """Rows to fit, and about `share` of the rows held out: the latest, if there is a time."""
    if not 0 < share < 1:
        raise FoldwiseError(f"The share to hold out must be between 0 and 1, not {share}.")
    if sample.time is None:
        held = Units(sample).hold_out(share, rng)
        fit = ~held
    else:
        starts = start_times(sample)
        cut = time_cut(starts, 1 - share)
        fit, held = sample.time < cut, starts >= cut
    if not held.any():
        units = "rows" if sample.groups is None else "groups"
        raise FoldwiseError(f"There are too few {units} to hold out {share:.0%}. Add more {units}.")
    return np.flatnonzero(fit), np.flatnonzero(held)


def spread_classes(
    part: Array, group: Array, y: Array, shares: Array, scored: Array, rng: np.random.Generator
) -> Array:
    """Each group's part. A split that has every class where it can is returned as it is.

    A group may hold several classes, which makes this a covering problem. It is solved by local
    search: take a class that a part lacks, and make the best move or swap that brings it there.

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
        self.holder, self.label = np.divmod(unique(group * classes + y), classes)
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
