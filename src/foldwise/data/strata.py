"""Share rows out at random, keeping classes balanced, groups whole and time in order."""

import math

import numpy as np

from foldwise.arrays import Array
from foldwise.data.coverage import spread_classes
from foldwise.data.sample import Sample
from foldwise.errors import FoldwiseError


def generator(seed: int, *purpose: int) -> np.random.Generator:
    """Random numbers that follow from a seed and a purpose, never from the order of work."""
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise FoldwiseError(f"The seed must be a whole number, 0 or more, not {seed!r}.")
    return np.random.default_rng(np.random.SeedSequence(int(seed), spawn_key=purpose))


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
