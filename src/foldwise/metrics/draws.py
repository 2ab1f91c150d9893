"""Bootstrap draws, as weights. A metric then scores all the draws in one pass."""

from dataclasses import dataclass, replace

import numpy as np
lazy from scipy.sparse import csr_array

from foldwise.arrays import Array
from foldwise.seeds import Stream, generator

# Past this many rows or groups, they are dealt at random into this many lots, and lots are drawn.
MOST_UNITS = 20_000
_FEW_UNITS = 2000
# Poisson counts with mean 1, one for each value of a random byte.
_POISSON = np.repeat(np.arange(6, dtype=np.float32), [94, 94, 48, 15, 4, 1])


@dataclass(frozen=True)
class Draws:
    """Row i counts `counts[unit[i], draw]` times in a draw, multiplied by its own weight."""

    unit: Array
    counts: Array
    each: Array | None = None

    def __len__(self) -> int:
        return self.counts.shape[1]

    def __getitem__(self, rows: Array | slice) -> Draws:
        return Draws(self.unit[rows], self.counts, None if self.each is None else self.each[rows])

    def compact(self) -> Draws:
        """The same draws, without the units that have no row here."""
        used, unit = np.unique(self.unit, return_inverse=True)
        return self if len(used) == len(self.counts) else Draws(unit, self.counts[used], self.each)

    def left_out(self) -> Draws:
        """The rows that each draw missed."""
        return replace(self, counts=(self.counts == 0).astype(np.float32))

    def total(self, values: Array) -> Array:
        """The weighted sum over the last axis, for each draw."""
        flat = np.atleast_2d(values if self.each is None else values * self.each)
        by_unit = np.array([np.bincount(self.unit, row, len(self.counts)) for row in flat])
        if len(self.counts) > _FEW_UNITS:
            # Each candidate has its own scale, or a wild one would round the rest to 0.
            size = np.abs(by_unit).max(1, keepdims=True)
            size[size == 0] = 1
            sums = ((by_unit / size).astype(np.float32) @ self.counts) * size
        else:
            sums = by_unit @ self.counts
        return sums.reshape(*values.shape[:-1], len(self))

    def histogram(self, places: Array, size: int, repeats: int) -> Array:
        """The weight at each of `size` places, for each draw.

        `places` lists the rows `repeats` times.
        """
        units, unit = len(self.counts), np.tile(self.unit, repeats)
        each = None if self.each is None else np.tile(self.each, repeats)
        if size * units <= 24 * len(places):
            dense = np.bincount(places * units + unit, each, size * units).reshape(size, units)
            return dense.astype(np.float32) @ self.counts
        values = np.ones(len(places), np.float32) if each is None else each.astype(np.float32)
        return csr_array((values, (places, unit)), (size, units)) @ self.counts


def units_of(rows: int, groups: Array | None, time: Array | None) -> Array:
    """What is drawn whole: a group, a block of time, or a row."""
    if groups is not None:
        return np.unique(groups, return_inverse=True)[1]
    if time is None:
        return np.arange(rows)
    # Blocks of about the cube root of the number of times keep nearby rows' likeness.
    place = np.unique(time, return_inverse=True)[1]
    return place // max(1, round((place.max() + 1) ** (1 / 3)))


def draw(units: Array, times: int, seed: int = 0) -> Draws:
    """Draw units with replacement."""
    rng, count = generator(seed, Stream.DRAWS), int(units.max()) + 1
    if count > MOST_UNITS:
        units, count = (rng.permutation(count) % MOST_UNITS)[units], MOST_UNITS
    if count > _FEW_UNITS // 4:
        # Among many units, independent Poisson counts are as good, and far quicker to make.
        random_bytes = rng.bit_generator.random_raw(-(-count * times // 8)).view(np.uint8)
        return Draws(units, _by_byte(random_bytes)[: count * times].reshape(count, times))
    picks = rng.integers(count, size=(count, times)) * times + np.arange(times)
    counts = np.bincount(picks.ravel(), minlength=count * times)
    return Draws(units, counts.reshape(count, times).astype(np.float32))


def jackknife(units: Array, most: int) -> Draws:
    """Leave out each unit in turn, or each of `most` lots if there are more."""
    lots = min(int(units.max()) + 1, most)
    return Draws(units % lots, 1 - np.eye(lots, dtype=np.float32))


def _by_byte(random_bytes: Array) -> Array:
    """Look up two bytes at a time, in blocks that stay in the cache."""
    table = (
        np.stack(np.broadcast_arrays(_POISSON, _POISSON[:, None]), -1).reshape(-1).view(np.uint64)
    )
    pairs = random_bytes.view(np.uint16)
    counts = np.empty(len(pairs), np.uint64)
    for start in range(0, len(pairs), 1 << 15):
        block = slice(start, start + (1 << 15))
        table.take(pairs[block], out=counts[block], mode="wrap")
    return counts.view(np.float32)
