"""Subset search with no target: the columns that best stand for the whole table."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from foldwise.data.dataset import Dataset
from foldwise.data.sample import Sample
from foldwise.errors import FoldwiseError
from foldwise.feature_selection.criteria import Explained
from foldwise.feature_selection.finder import Finder, by_size, folds_or_default, winner
from foldwise.feature_selection.redundancy import predictors
from foldwise.feature_selection.selection import Selection
from foldwise.folds.supplied import as_scheme
from foldwise.inference.intervals import LEVEL, Estimate
from foldwise.inference.paired import paired_difference


@dataclass(frozen=True, repr=False, eq=False)
class _Summarising(Selection):
    """With no target, what is estimated is the share of variance explained."""

    explained: Estimate | None = None

    def estimate(self, metric: str | None = None, **options: Any) -> Any:
        return self.explained

    def _expectation(self) -> str:
        return f"Expect them to explain this share of the variance of new rows: {self.explained}."


def summarise(data: Any, finder: Finder, folds: Any) -> Selection:
    x, pandas = predictors(data)
    plain = Sample(x, np.zeros(len(x)), (), 1, np.arange(len(x)))
    sample = data.sample if isinstance(data, Dataset) else plain
    resamples = as_scheme(folds_or_default(folds, sample), sample.time is not None).draw(
        sample, finder.seed
    )
    if not resamples.has_spread:
        raise FoldwiseError(
            "The variance criterion needs several splits of several rows. Use vfold."
        )
    chosen, shares = [], []
    for split in resamples:
        criterion, found = finder.run(sample.take(split.fit_rows(len(sample))))
        assert isinstance(criterion, Explained)
        subset, held_out = winner(found), sample.take(split.held_out)
        chosen.append([x.columns[j].name for j in subset])
        shares.append(criterion.on_new_rows(subset, held_out.x, held_out.row_weights))
    mean = paired_difference(
        np.array(shares), "corrected", resamples.independent, resamples.held_out_ratio
    )
    low, high = mean.interval(LEVEL)
    explained = Estimate(mean.value, low, min(high, 1.0), f"from {resamples.name}")
    criterion, found = finder.run(sample)
    features, table = [x.columns[j].name for j in winner(found)], by_size(criterion, found, x.names)
    how = f"The {finder.search} search, by the variance explained,"
    return _Summarising(features, how, table, chosen, None, None, pandas, explained=explained)
