"""The ways in which a category is shown to the trees."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from foldwise.arrays import Array
from foldwise.data.sample import Sample
from foldwise.data.strata import start_times
from foldwise.models.boosting.cuts import cuts_of

# Of so few levels, any set is one or two against the rest.
_FEW_LEVELS = 4
# A level's mean needs about so many rows before a row's own part in it is harmless.
_ROWS_TO_TRUST = 30
_MOST_SINGLED_OUT = 63
_MOST_CLASSES = 7
# A level's mean is drawn towards the table's by this many rows.
_PRIOR_ROWS = 2.0
# Finer bins of a noisy mean would only tell the rows apart.
_MEAN_BINS = 32


class View(NamedTuple):
    """A code for each level, then for an unknown one, then for a blank."""

    codes: Array
    ordered: bool
    # The codes of the training rows, if they are not those of their levels.
    training: Array | None = None


class Categories:
    """Makes the views of each category in some training rows."""

    def __init__(self, sample: Sample, seed: int) -> None:
        self.sample, self.seed = sample, seed

    def views(self, places: Array, size: int, bins: int) -> Iterator[View]:
        """Each level against the rest; and, with more than a few, levels in order of their means."""
        counts = np.bincount(places, minlength=size)
        seen = np.count_nonzero(counts)
        ranks = np.argsort(np.argsort(-counts, kind="stable"))
        yield View(np.minimum(ranks, min(seen, _MOST_SINGLED_OUT, bins - 1)), ordered=False)
        if seen <= _FEW_LEVELS:
            return
        if seen <= _MOST_SINGLED_OUT and len(places) >= _ROWS_TO_TRUST * seen:
            for target in self._targets:
                yield _in_order(self._means(places, size, target), bins)
            return
        yield _in_order(counts.astype(float), min(bins, _MEAN_BINS))
        past = self._past(places)
        weights = past.sums(self._weights)
        for target in self._targets:
            earlier = past.sums(self._weights * target) / (weights + _PRIOR_ROWS)
            cuts = cuts_of(np.sort(earlier), min(bins, _MEAN_BINS))
            codes = np.searchsorted(cuts, self._means(places, size, target))
            yield View(codes, True, np.searchsorted(cuts, earlier).astype(np.uint8))

    @cached_property
    def _weights(self) -> Array:
        """The median row counts as 1, so that a few heavy rows do not leave the rest to the prior."""
        weights = self.sample.row_weights
        return weights / float(np.median(weights))

    @cached_property
    def _targets(self) -> list[Array]:
        """The target, or whether a row is of each of the commonest classes, less its mean."""
        y, targets = self.sample.y, [self.sample.y]
        if self.sample.classes > 2:
            counts = np.bincount(y)
            commonest = np.argsort(-counts, kind="stable")[:_MOST_CLASSES]
            targets = [y == label for label in commonest if counts[label]]
        return [target - np.average(target, weights=self._weights) for target in targets]

    def _means(self, places: Array, size: int, target: Array) -> Array:
        sums = np.bincount(places, self._weights * target, size)
        return sums / (np.bincount(places, self._weights, size) + _PRIOR_ROWS)

    @cached_property
    def _moments(self) -> tuple[Array, Array]:
        """For each row: when its target is known, and before when it may know those of others.

        Without a time, groups take their turns in a random order. Copies of a row are one group.
        """
        sample = self.sample
        if sample.time is not None:
            times, known = np.unique(sample.time, return_inverse=True)
            return known, np.searchsorted(times, start_times(sample))
        units = sample.rows if sample.groups is None else sample.groups
        distinct, unit = np.unique(units, return_inverse=True)
        turn = np.random.default_rng(self.seed).permutation(len(distinct))[unit]
        return turn, turn

    def _past(self, places: Array) -> "_Past":
        known, asked = self._moments
        origin = places * len(places)
        order = np.argsort(origin + known, kind="stable")
        keys = (origin + known)[order]
        return _Past(order, np.searchsorted(keys, origin), np.searchsorted(keys, origin + asked))


class _Past(NamedTuple):
    """The rows of its level that each row may learn from are `order[start:stop]`."""

    order: Array
    start: Array
    stop: Array

    def sums(self, values: Array) -> Array:
        running = np.concatenate([[0.0], np.cumsum(values[self.order])])
        return np.asarray(running[self.stop] - running[self.start])


def _in_order(values: Array, bins: int) -> View:
    return View(np.searchsorted(cuts_of(np.sort(values), bins), values), ordered=True)
