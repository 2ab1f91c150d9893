"""Learn how a table's columns become features of one byte, which is all that the trees see."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from foldwise.arrays import Array
from foldwise.components import Run
from foldwise.data.sample import Sample
from foldwise.data.strata import start_times
from foldwise.data.table import Table
from foldwise.models.boosting.binning import cuts_of, encode
from foldwise.models.boosting.state import FEATURE, Coding

_ROWS_FOR_CUTS = 100_000
_CELLS_AT_A_TIME = 1 << 18
# Of so few levels, any set is one or two against the rest.
_FEW_LEVELS = 4
_STRAY_SHARE = 0.01
# A level's mean needs about so many rows, or groups, before a row's own part in it is harmless.
_UNITS_TO_TRUST = 30
# Put in order of their means, more levels than this fit noise better than a number can. Then the
# means must vary so many times as much as chance would make them.
_HARMLESS_LEVELS = 12
_LEAST_VARIANCE_RATIO = 10
_MOST_SINGLED_OUT = 63
_MOST_CLASSES = 7
# A level's mean is drawn towards the table's by this many rows.
_PRIOR_ROWS = 2.0
# Finer bins of a noisy mean would only tell the rows apart.
_MEAN_BINS = 32


class _Feature(NamedTuple):
    """See `FEATURE`."""

    column: int
    bins: int
    blank: int
    offset: int = 0
    ordered: bool = True
    cuts: Array = np.empty(0)
    levels: Array = np.empty(0, np.uint8)
    # The codes of the training rows, if they are not those of their levels.
    training: Array | None = None


def learn_coding(sample: Sample, bins: int, run: Run) -> tuple[Coding, Array]:
    """The coding, and the codes that the training rows are learned from."""
    features = [*_of_numbers(sample.x, bins, run), *_Categories(sample, bins, run).features()]
    # Neighbours share a block of the histogram, which is as long as the one with the most bins.
    features.sort(key=lambda feature: -feature.bins)
    features = [feature for feature in features if feature.bins > 1] or features[:1]
    coding = _assemble(features)
    codes = encode(coding, sample.x, run)
    for line, feature in zip(codes, features, strict=True):
        if feature.training is not None:
            line[:] = feature.training
    return coding, codes


def _assemble(features: list[_Feature]) -> Coding:
    table = np.zeros(len(features), FEATURE)
    for name in ("column", "bins", "offset", "blank", "ordered"):
        table[name] = [getattr(feature, name) for feature in features]
    cuts, levels = [f.cuts for f in features], [f.levels for f in features]
    cut_counts, level_counts = (np.array([len(own) for own in lists]) for lists in (cuts, levels))
    table["categorical"] = level_counts > 0
    table["last"] = np.where(level_counts, level_counts.cumsum(), cut_counts.cumsum())
    table["first"] = table["last"] - cut_counts - level_counts
    return {"features": table, "cuts": np.concatenate(cuts), "lookup": np.concatenate(levels)}


def _each_column(x: Table, columns: Array, run: Run) -> Iterator[tuple[int, Array]]:
    """Each column's place and values. Only a few are copied at a time."""
    step = max(_CELLS_AT_A_TIME // len(x), 1)
    for start in range(0, len(columns), step):
        run.check_stop()
        chosen = columns[start : start + step]
        yield from zip(chosen.tolist(), x.select(chosen).values.T, strict=True)


def _of_numbers(x: Table, bins: int, run: Run) -> Iterator[_Feature]:
    """A column with blanks gives two features, so that a split can send them to either side."""
    if len(x) > _ROWS_FOR_CUTS:
        drawn = np.random.default_rng(run.seed).choice(len(x), _ROWS_FOR_CUTS, replace=False)
        x = x.take(np.sort(drawn))
    for column, values in _each_column(x, np.flatnonzero(~x.categorical), run):
        ordered = np.sort(values)
        known = ordered.searchsorted(np.nan)
        if known == len(x):
            cuts = cuts_of(ordered, bins)
            median = int(cuts.searchsorted(ordered[known // 2]))
            yield _Feature(column, len(cuts) + 1, blank=median, cuts=cuts)
        else:
            cuts = cuts_of(ordered[:known], bins - 1)
            yield _Feature(column, len(cuts) + 2, blank=0, offset=1, cuts=cuts)
            if len(cuts):
                yield _Feature(column, len(cuts) + 2, blank=len(cuts) + 1, cuts=cuts)


class _Categories:
    """Makes the features of each category in some training rows."""

    def __init__(self, sample: Sample, bins: int, run: Run) -> None:
        self.sample = sample
        self.bins = bins
        self.run = run

    def features(self) -> Iterator[_Feature]:
        x = self.sample.x
        for column, values in _each_column(x, np.flatnonzero(x.categorical), self.run):
            places = x.columns[column].places(values)
            yield from self._of_column(column, places, len(x.columns[column].levels) + 2)

    def _of_column(self, column: int, places: Array, size: int) -> Iterator[_Feature]:
        """Each level against the rest; and, with more than a few, levels in order of mean.

        Where those means are not sure, a training row is given the mean of the rows before it.
        """
        counts = np.bincount(places, minlength=size)
        seen = int(np.count_nonzero(counts))
        commonest = np.argsort(-counts, kind="stable")
        singled_out = min(seen, _MOST_SINGLED_OUT, self.bins - 1)
        yield _by_level(column, np.minimum(np.argsort(commonest), singled_out), ordered=False)
        strays = counts[commonest[_FEW_LEVELS:]].sum()
        if seen == singled_out and strays <= _STRAY_SHARE * len(places):
            return
        if self._has_sure_means(places, size, seen):
            for target in self._targets:
                yield _by_level(column, _ranges(self._means(places, size, target), self.bins))
            return
        bins = min(self.bins, _MEAN_BINS)
        yield _by_level(column, _ranges(counts.astype(float), bins))
        past = self._past(places)
        weights = past.sums(self._weights)
        for target in self._targets:
            earlier = past.sums(self._weights * target) / (weights + _PRIOR_ROWS)
            cuts = cuts_of(np.sort(earlier), bins)
            codes = cuts.searchsorted(self._means(places, size, target))
            training = cuts.searchsorted(earlier).astype(np.uint8)
            yield _by_level(column, codes)._replace(bins=len(cuts) + 1, training=training)

    def _has_sure_means(self, places: Array, size: int, seen: int) -> bool:
        """Whether the order of the levels' means owes little to chance."""
        if seen > _MOST_SINGLED_OUT or self._units.max() < _UNITS_TO_TRUST * seen:
            return False
        if seen <= _HARMLESS_LEVELS:
            return True
        between = total = 0.0
        for target in self._targets:
            between += self._weights @ self._means(places, size, target)[places] ** 2
            total += self._weights @ target**2
        return between / seen > _LEAST_VARIANCE_RATIO * total / len(places)

    @cached_property
    def _weights(self) -> Array:
        """The median row counts as 1, so that heavy rows do not leave the rest to the prior."""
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
    def _units(self) -> Array:
        """Each row's group, counted from 0. With no groups, the copies of a row are one."""
        sample = self.sample
        units = sample.rows if sample.groups is None else sample.groups
        return np.unique(units, return_inverse=True)[1]

    @cached_property
    def _moments(self) -> tuple[Array, Array]:
        """For each row: when its target is known, and before when it may know those of others.

        Without a time, groups take their turns in a random order.
        """
        if self.sample.time is not None:
            times, known = np.unique(self.sample.time, return_inverse=True)
            return known, np.searchsorted(times, start_times(self.sample))
        turns = np.random.default_rng(self.run.seed).permutation(self._units.max() + 1)
        return turns[self._units], turns[self._units]

    def _past(self, places: Array) -> _Past:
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


def _by_level(column: int, codes: Array, ordered: bool = True) -> _Feature:
    """`codes` has one for each level, then for an unknown one, then for a blank."""
    levels = codes[:-1].astype(np.uint8)
    return _Feature(column, int(codes.max()) + 1, blank=codes[-1], ordered=ordered, levels=levels)


def _ranges(values: Array, bins: int) -> Array:
    return cuts_of(np.sort(values), bins).searchsorted(values)
