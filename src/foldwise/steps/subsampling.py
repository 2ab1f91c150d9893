"""Fit on some of the rows, where time does not allow all."""

from dataclasses import replace
from typing import TYPE_CHECKING, Self

import numpy as np

from foldwise.arrays import Settings
from foldwise.components import Parameter, Run, Spec, Tunable
from foldwise.data.sample import Sample
from foldwise.data.table import Table
from foldwise.steps.step import Stateless, Step, registered

# A class keeps this many rows, or all that it has, however rare it is.
_LEAST_OF_A_CLASS = 50


class Subsample(Step[Stateless]):
    """Fit on a random sample of the rows. Every row is still predicted.

    A rare class keeps more than its share of rows, and they count for less to make up for it.

    Args:
        rows: About how many to keep.
    """

    name = "subsample"
    parameters = (Parameter("rows", 10_000, "whole", low=1, log=True, simpler="lower"),)

    if TYPE_CHECKING:

        def __call__(self, rows: Tunable[int] = ...) -> Spec[Self]: ...

    def fit(self, sample: Sample, settings: Settings, run: Run) -> tuple[Stateless, Sample]:
        return {}, some_rows(sample, settings["rows"], run.seed)


def some_rows(sample: Sample, rows: int, seed: int) -> Sample:
    """About this many rows that stand for all, in a table of their own."""
    if rows >= len(sample):
        return sample
    strata = sample.y if sample.classes else np.zeros(len(sample), np.intp)
    sizes = np.bincount(strata)
    share = rows / len(sample)
    least = min(_LEAST_OF_A_CLASS, rows // np.count_nonzero(sizes) or 1)
    counts = np.maximum(np.ceil(share * sizes), np.minimum(sizes, least)).astype(np.intp)
    rng = np.random.default_rng(seed)
    drawn = [
        rng.choice(np.flatnonzero(strata == stratum), counts[stratum], replace=False)
        for stratum in np.flatnonzero(sizes)
    ]
    positions = np.sort(np.concatenate(drawn))
    some = sample.take(positions)
    weights = some.weights
    if (counts > np.ceil(share * sizes)).any():
        weights = some.row_weights * (sizes / np.maximum(counts, 1))[strata[positions]]
    return replace(some, x=Table(some.x.values, some.x.columns), weights=weights)


subsample = registered(Subsample())
