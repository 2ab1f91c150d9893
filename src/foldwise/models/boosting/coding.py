"""Learn how a table becomes features of one byte, and apply that to rows."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from foldwise.arrays import Array
from foldwise.components import Run
from foldwise.data.sample import Sample
from foldwise.data.table import Table
from foldwise.models.boosting.categories import Categories
from foldwise.models.boosting.cuts import cuts_of, write_codes
from foldwise.models.boosting.layout import FEATURE, Coding

_ROWS_FOR_CUTS = 100_000
_NO_CUTS, _NO_LEVELS = np.empty(0), np.empty(0, np.uint8)


class _Feature(NamedTuple):
    column: int
    bins: int
    blank: int
    base: int = 0
    ordered: bool = True
    cuts: Array = _NO_CUTS
    levels: Array = _NO_LEVELS
    training: Array | None = None


def encode(coding: Coding, x: Table, run: Run) -> Array:
    """The codes of these rows, as features by rows."""
    codes = np.empty((len(coding["features"]), len(x)), np.uint8)
    for rows, values in x.blocks():
        run.check_stop()
        write_codes(coding["features"], coding["cuts"], coding["lookup"], values, rows.start, codes)
    return codes


def learn_coding(sample: Sample, bins: int, run: Run) -> tuple[Coding, Array]:
    """The coding, and the codes that the training rows are learned from."""
    features = [*_of_numbers(sample.x, bins, run), *_of_categories(sample, bins, run)]
    # Neighbours share a block of the histogram, which is as long as the one with the most bins.
    features.sort(key=lambda feature: -feature.bins)
    features = [feature for feature in features if feature.bins > 1] or features[:1]
    coding = _assemble(features)
    codes = encode(coding, sample.x, run)
    for line, feature in zip(codes, features, strict=True):
        if feature.training is not None:
            line[:] = feature.training
    return coding, codes


def _by_column(x: Table, columns: Array) -> Array:
    values = np.empty((len(columns), len(x)))
    for rows, block in x.blocks():
        values[:, rows] = block.T[columns]
    return values


def _of_numbers(x: Table, bins: int, run: Run) -> Iterator[_Feature]:
    """A column with blanks gives two features, so that a split can send them to either side."""
    if len(x) > _ROWS_FOR_CUTS:
        drawn = np.random.default_rng(run.seed).choice(len(x), _ROWS_FOR_CUTS, replace=False)
        x = x.take(np.sort(drawn))
    columns = np.flatnonzero(~x.categorical)
    values = _by_column(x, columns)
    values.sort()
    counts = len(x) - np.isnan(values).sum(1)
    for column, ordered, count in zip(columns.tolist(), values, counts.tolist(), strict=True):
        if count == len(x):
            cuts = cuts_of(ordered, bins)
            median = int(cuts.searchsorted(ordered[count // 2]))
            yield _Feature(column, len(cuts) + 1, blank=median, cuts=cuts)
        else:
            cuts = cuts_of(ordered[:count], bins - 1)
            yield _Feature(column, len(cuts) + 2, blank=0, base=1, cuts=cuts)
            if len(cuts):
                yield _Feature(column, len(cuts) + 2, blank=len(cuts) + 1, cuts=cuts)


def _of_categories(sample: Sample, bins: int, run: Run) -> Iterator[_Feature]:
    x: Table = sample.x
    columns, categories = np.flatnonzero(x.categorical), Categories(sample, run.seed)
    if not len(columns):
        return
    for column, values in zip(columns.tolist(), _by_column(x, columns), strict=True):
        run.check_stop()
        own = x.columns[column]
        for view in categories.views(own.places(values), len(own.levels) + 2, bins):
            top = max(view.codes.max(), 0 if view.training is None else view.training.max())
            yield _Feature(
                column,
                int(top) + 1,
                blank=view.codes[-1],
                ordered=view.ordered,
                levels=view.codes[:-1].astype(np.uint8),
                training=view.training,
            )


def _assemble(features: list[_Feature]) -> Coding:
    table = np.zeros(len(features), FEATURE)
    for name in ("column", "bins", "base", "blank", "ordered"):
        table[name] = [getattr(feature, name) for feature in features]
    cuts, levels = [f.cuts for f in features], [f.levels for f in features]
    cut_counts, level_counts = (np.array([len(own) for own in lists]) for lists in (cuts, levels))
    table["categorical"] = level_counts > 0
    table["last"] = np.where(level_counts, level_counts.cumsum(), cut_counts.cumsum())
    table["first"] = table["last"] - cut_counts - level_counts
    return {"features": table, "cuts": np.concatenate(cuts), "lookup": np.concatenate(levels)}
