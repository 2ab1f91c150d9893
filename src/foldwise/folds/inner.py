"""Splits inside one fit, for calibration and cross-fitting. They inherit its groups and time."""

from dataclasses import replace

import numpy as np

from foldwise.arrays import Array
from foldwise.data.sample import Sample
from foldwise.data.strata import Units, period_cuts, start_times
from foldwise.seeds import Stream, generator


def inner_splits(sample: Sample, v: int, seed: int) -> list[tuple[Array, Array]]:
    """Up to `v` pairs of rows to fit and to hold out. Copies of a row stay on one side."""
    if sample.time is not None:
        starts = start_times(sample)
        cuts = period_cuts(starts, v) if np.ptp(starts) else []
        ends = [*cuts[1:], np.inf][: len(cuts)]
        masks = [
            (sample.time < a, (starts >= a) & (starts < b)) for a, b in zip(cuts, ends, strict=True)
        ]
    else:
        whole = replace(sample, groups=sample.rows if sample.groups is None else sample.groups)
        fold = Units(whole).deal(v, generator(seed, Stream.INNER_FOLDS))
        masks = [(fold != k, fold == k) for k in range(v)]
    return [
        (np.flatnonzero(fit), np.flatnonzero(held))
        for fit, held in masks
        if fit.any() and held.any()
    ]
